package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

type mover struct {
	*resource.Job
	cluster google.Cluster
}

func (m *mover) connect(ctx context.Context) (err error) {
	if m.cluster.GKE != nil {
		return nil
	}
	cluster, err := m.Cloud.Cluster(ctx, m.Approved)
	if err == nil {
		m.cluster = google.Cluster{GKE: cluster.GKE.WithPatience(m.StepTimeout()), Kube: cluster.Kube}
	}
	return err
}

func (m *mover) await(ctx context.Context, operation fleet.Operation) (fleet.Operation, error) {
	if err := m.connect(ctx); err != nil {
		return operation, err
	}
	return m.cluster.GKE.Wait(ctx, operation)
}

// readOld gets the pool that the run began with. It is nil only if it has been retired as asked.
func (m *mover) readOld(ctx context.Context) (*fleet.Pool, error) {
	if err := m.connect(ctx); err != nil {
		return nil, err
	}
	r := m.Planned
	old, err := m.cluster.GKE.Pool(ctx, r.Name)
	switch {
	case err != nil, old == nil && m.Action == plan.Delete:
		return nil, err
	case old == nil:
		return nil, m.Drift("it no longer exists")
	case !old.Prototype.Settings.Equal(r.Before) || old.Prototype.MachineType != r.MachineType:
		return nil, m.Drift("its settings or machine type differ")
	}
	return old, nil
}

func (m *mover) Inspect(ctx context.Context) error {
	_, err := m.readOld(ctx)
	return err
}

func (m *mover) Move(ctx context.Context) (remark string, err error) {
	r := m.Planned
	old, err := m.readOld(ctx)
	if err != nil || old == nil {
		return "", err
	}
	if !r.Pool.SkipDrain {
		if err := m.confirmContext(ctx, old); err != nil {
			return "", err
		}
	}
	switch {
	case m.Action == plan.Restore:
		return "", m.stopRetiring(ctx)
	case m.Action == plan.Delete:
		return "", m.retire(ctx)
	case m.Direction == journal.Back && r.Pool.SkipDrain:
		return "pool " + r.Copy + " is left in place", nil
	case m.Direction == journal.Back:
		return "pool " + r.Copy + " is drained, and left in place", m.shift(ctx, r.Copy, r.Name)
	}
	if err := m.create(ctx, old); err != nil || r.Pool.SkipDrain {
		return "", err
	}
	if err := m.presumeCopyWasDrained(ctx, old); err != nil {
		return "", err
	}
	return "pool " + r.Name + " stays cordoned, with its autoscaling off, until it is retired or the run is rolled back", m.shift(ctx, r.Name, r.Copy)
}

// confirmContext keeps kubectl from draining another cluster.
func (m *mover) confirmContext(ctx context.Context, old *fleet.Pool) error {
	cluster, err := m.cluster.GKE.Cluster(ctx)
	if err != nil {
		return err
	}
	return m.cluster.Confirm(ctx, m.Compute, cluster, old)
}

// gkeStep declares a write whose effect shows on a pool, which is nil if it does not exist.
func (m *mover) gkeStep(name plan.Step, pool string, shows func(*fleet.Pool) bool) engine.Step {
	return engine.Step{Name: name, Detail: pool, Await: m.await, Took: func(ctx context.Context) (bool, error) {
		read, err := m.cluster.GKE.Pool(ctx, pool)
		return err == nil && shows(read), err
	}}
}

func (m *mover) create(ctx context.Context, old *fleet.Pool) error {
	r := m.Planned
	source := *old
	source.Autoscaling = m.ownersAutoscaling(old)
	step := m.gkeStep(plan.CreatePool, r.Copy, func(p *fleet.Pool) bool { return p != nil })
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return m.cluster.GKE.CopyPool(ctx, &source, r.Copy, r.After, m.Approved.Pool.Size, intent)
	}
	if err := m.Ensure(ctx, step, nil); err != nil {
		return err
	}
	var made *fleet.Pool
	for range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: m.StepTimeout()}) {
		var err error
		if made, err = m.cluster.GKE.Pool(ctx, r.Copy); err != nil {
			return err
		}
		if made == nil || !made.Prototype.Settings.Equal(r.After) {
			return fmt.Errorf("pool %s does not read back with (%s)", r.Copy, r.After.Affinities)
		}
		if made.Status == "RUNNING" {
			return nil
		}
		if made.Status != "PROVISIONING" && made.Status != "RECONCILING" {
			break
		}
	}
	return fmt.Errorf("pool %s is %s, so the old one is left alone. %s", r.Copy, made.Status, made.Message)
}

// retire cordons first, so that nothing can arrive between the last look and the deletion.
func (m *mover) retire(ctx context.Context) error {
	name := m.Planned.Name
	nodes, err := m.cluster.Kube.Nodes(ctx, name)
	if err != nil {
		return err
	}
	// A retirement that was cut short goes on without a fresh plan, perhaps from another machine.
	if rules.OwnNode(m.Host, m.Consented(), m.Planned.Project, nodes).Block() {
		return engine.Because(journal.NotApproved, "soletenant is running on one of its nodes (use another machine, or --allow-stop own-vm)")
	}
	if open := uncordoned(nodes); len(open) > 0 {
		m.BorrowedSettings.Retiring = slices.Concat(m.BorrowedSettings.Retiring, open)
		m.RecordBorrowed()
		if nodes, err = m.setCordon(ctx, name, open, true); err != nil {
			return err
		}
	}
	if pods := fleet.PodNames(nodes, nil); len(pods) > 0 {
		if err := m.stopRetiring(ctx); err != nil {
			return err
		}
		return fmt.Errorf("workloads have arrived on the pool, so it is not deleted: %s", text.List(pods, 10))
	}
	step := m.gkeStep(plan.DeletePool, name, func(p *fleet.Pool) bool { return p == nil })
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return m.cluster.GKE.DeletePool(ctx, name, intent)
	}
	if err := m.Ensure(ctx, step, nil); err != nil {
		return err
	}
	// What was borrowed from the pool has gone with it.
	m.BorrowedSettings = journal.BorrowedSettings{Serial: m.BorrowedSettings.Serial}
	m.RecordBorrowed()
	return nil
}

// stopRetiring uncordons the nodes that were cordoned only for the deletion.
func (m *mover) stopRetiring(ctx context.Context) error {
	name := m.Planned.Name
	nodes, err := m.cluster.Kube.Nodes(ctx, name)
	if err != nil {
		return err
	}
	ours := slices.DeleteFunc(cordoned(nodes), func(node string) bool { return !slices.Contains(m.BorrowedSettings.Retiring, node) })
	if _, err := m.setCordon(ctx, name, ours, false); err != nil {
		return err
	}
	m.BorrowedSettings.Retiring = nil
	m.RecordBorrowed()
	return nil
}
