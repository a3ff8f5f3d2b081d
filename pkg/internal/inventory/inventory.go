// Package inventory selects the VMs and fills the snapshot that a plan is made from. It plans nothing.
// Reads follow the work: a few VMs are read by name, and many by the page.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Inventory fills one snapshot. Only Refresh and ResidentNames are safe for concurrent use.
type Inventory struct {
	*fleet.Snapshot
	cloud *gce.Client

	// listed records the zones, and the projects, whose VMs have all been read.
	listed map[fleet.Place]fleet.Reading[[]*fleet.VM]
	// resting has the stopped VMs of other zones, growing each project's autoscaled groups, and growths what was read of those.
	resting map[fleet.Place]fleet.Reading[[]*fleet.VM]
	growing map[string]fleet.Reading[[]fleet.Link]
	growths map[fleet.Link]fleet.Reading[fleet.ManagedMembers]
	pools   map[poolInZone]fleet.Reading[*fleet.Pool]
	// projectIDs is keyed by number.
	projectIDs  map[string]fleet.Reading[string]
	unreachable map[string][]string
	inspected   map[fleet.Ref]bool
	// Named has the nodes that a selection by --on-node or --on-node-group has meant.
	Named fleet.NodeSet
	// unlisted says, by group, why that selection may lack some VMs.
	unlisted map[fleet.Ref]error
	// unreadProjects are those that a selection has done without, by consent.
	unreadProjects []string
	// leftOut are the rows that a filter or zone has excluded.
	leftOut []request.Row
	// passedOver are the stopped VMs that a search has not found, and might have before a move of theirs began.
	passedOver []fleet.Ref

	mu sync.Mutex
	// idle says, of the VMs that nodes have listed, which are stopped.
	idle map[fleet.Ref]bool
	// newcomers are the residents that arrived during a run.
	newcomers map[fleet.Ref]fleet.Resident
}

// New starts an empty inventory.
func New(cloud *gce.Client) *Inventory {
	return &Inventory{
		Snapshot: fleet.NewSnapshot(time.Now()), cloud: cloud,
		listed: map[fleet.Place]fleet.Reading[[]*fleet.VM]{}, unreachable: map[string][]string{},
		resting: map[fleet.Place]fleet.Reading[[]*fleet.VM]{}, growing: map[string]fleet.Reading[[]fleet.Link]{},
		growths: map[fleet.Link]fleet.Reading[fleet.ManagedMembers]{}, projectIDs: map[string]fleet.Reading[string]{},
		pools:     map[poolInZone]fleet.Reading[*fleet.Pool]{},
		inspected: map[fleet.Ref]bool{}, idle: map[fleet.Ref]bool{}, newcomers: map[fleet.Ref]fleet.Resident{},
	}
}

// SetPatience has later reads tried for that long, as a run needs.
func (s *Inventory) SetPatience(patience time.Duration) { s.cloud = s.cloud.WithPatience(patience) }

// Cloud is for reads that only one source of partners needs.
func (s *Inventory) Cloud() *gce.Client { return s.cloud }

const readsAtOnce = 16

// ReadAll makes the reads that the map does not have yet, several at once.
func ReadAll[K comparable, V any](ctx context.Context, into map[K]fleet.Reading[V], keys []K, read func(context.Context, K) (V, error)) {
	var missing []K
	for _, key := range keys {
		if _, done := into[key]; !done {
			into[key], missing = fleet.Reading[V]{}, append(missing, key)
		}
	}
	readings := make([]fleet.Reading[V], len(missing))
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i, key := range missing {
		group.Go(func() error {
			readings[i].Value, readings[i].Err = read(ctx, key)
			return nil
		})
	}
	_ = group.Wait()
	for i, key := range missing {
		into[key] = readings[i]
	}
}

// ReadEach is ReadAll into a new map.
func ReadEach[K comparable, V any](ctx context.Context, keys []K, read func(context.Context, K) (V, error)) map[K]fleet.Reading[V] {
	readings := map[K]fleet.Reading[V]{}
	ReadAll(ctx, readings, keys, read)
	return readings
}

// explainedError already says what was being read, and the way out.
type explainedError struct{ error }

func (e explainedError) Unwrap() error { return e.error }

// Explain adds the way out to a failed read that planning cannot do without.
func Explain(err error, attempt, project, role string) error {
	if _, isExplained := errors.AsType[explainedError](err); isExplained || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	wayOut := ""
	switch fleet.ClassOf(err) {
	case fleet.UnknownZone:
		return diag.BadInput("%v `gcloud compute zones list` shows the zones.", err)
	case fleet.APIDisabled:
		return explainedError{fmt.Errorf("an API is disabled for project %s: %w "+
			"Enable it, for Compute Engine with `gcloud services enable compute.googleapis.com --project %[1]s`", project, err)}
	case fleet.Forbidden:
		wayOut = " (ask for " + role + ")"
	case fleet.Unauthorized:
		wayOut = " (your credentials were refused: run `gcloud auth login`, or renew the token that you gave)"
	case fleet.NotFound:
		wayOut = " (check the name, and the project's id)"
	case fleet.NoAnswer, fleet.NotGoogles:
		wayOut = " (check your network and any endpoint override)"
	}
	return explainedError{fmt.Errorf("cannot %s project %s: %w%s", attempt, project, err, wayOut)}
}
