package journal

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// BorrowedSettings are the owner's settings that we have changed for a while, and what they were.
// They are written down before the change, and stay on record until they are given back.
type BorrowedSettings struct {
	// Serial orders an item's records across runs, which clocks cannot be trusted to do.
	Serial int             `json:"serial"`
	Policy *BorrowedPolicy `json:"updatePolicy,omitempty"`
	// Autoscaling has the owner's setting for each pool in which we turned it off.
	Autoscaling map[string]json.RawMessage `json:"autoscaling,omitempty"`
	// Cordons has, for each pool that we cordoned, the nodes that its owner had cordoned already.
	Cordons map[string][]string `json:"cordons,omitempty"`
	// Retiring lists the nodes that were cordoned only so that their pool could be deleted.
	Retiring []string `json:"retiring,omitempty"`
}

// BorrowedPolicy is a managed group's update policy.
type BorrowedPolicy struct {
	// GroupID keeps the borrowed setting from being applied to a later group of the same name.
	GroupID string          `json:"groupId"`
	Owners  json.RawMessage `json:"owners,omitempty"`
	// Rolling and Paused say which of our policies the group may have. Both are
	// set while a write from one to the other has not been read back.
	Rolling bool `json:"rolling,omitempty"`
	Paused  bool `json:"paused,omitempty"`
	// Stateful says which rolling policy is ours.
	Stateful bool `json:"stateful,omitempty"`
	// Presumed is set if no record has the borrowed setting, so that the policy may have been given back long ago.
	Presumed bool `json:"-"`
}

// Clone returns borrowed settings that can be changed without changing these.
func (b BorrowedSettings) Clone() BorrowedSettings {
	clone := BorrowedSettings{Serial: b.Serial, Autoscaling: map[string]json.RawMessage{}, Cordons: map[string][]string{}, Retiring: b.Retiring}
	maps.Copy(clone.Autoscaling, b.Autoscaling)
	maps.Copy(clone.Cordons, b.Cordons)
	if b.Policy != nil {
		clone.Policy = new(*b.Policy)
	}
	return clone
}

// PresumedBorrowed are those that a move may have made if its journal is lost. The plan has the owner's values.
func PresumedBorrowed(r *plan.Resource) BorrowedSettings {
	borrowed := BorrowedSettings{}.Clone()
	switch {
	case r.Kind == plan.KindManagedGroup:
		rolls := r.Group.Rollout == plan.RolloutReplace
		borrowed.Policy = &BorrowedPolicy{GroupID: r.ID, Owners: r.Group.UpdatePolicy, Rolling: rolls, Paused: true, Stateful: r.Group.Stateful}
	case r.Kind == plan.KindPool && !r.Pool.SkipDrain && !r.Pool.Retire:
		borrowed.Cordons[r.Name] = r.Pool.Cordoned
		if r.Pool.Autoscaling != nil {
			borrowed.Autoscaling[r.Name] = r.Pool.Autoscaling
		}
	}
	return borrowed
}

// presume adds the borrowed settings that are missing from these.
func (b *BorrowedSettings) presume(other BorrowedSettings) {
	if b.Policy == nil && other.Policy != nil {
		b.Policy = other.Policy
		b.Policy.Presumed = true
	}
	maps.Copy(other.Autoscaling, b.Autoscaling)
	maps.Copy(other.Cordons, b.Cordons)
	b.Autoscaling, b.Cordons = other.Autoscaling, other.Cordons
}

func (t *Track) hasBorrowedLaterThan(other *Track) bool {
	if t.BorrowedSettings == nil || other == nil {
		return t.BorrowedSettings != nil
	}
	// Journals of version 1 have no serials.
	return cmp.Or(t.BorrowedSettings.Serial-other.BorrowedSettings.Serial, t.borrowedSince.Compare(other.borrowedSince)) >= 0
}

// BorrowedSettings gives a resource's borrowed settings as whichever run last recorded them; own is the asking run's track.
// If the resource is adopted from a move that no record is about, the earlier plan fills the gaps.
func (h *History) BorrowedSettings(r *plan.Resource, own Track, earlier *plan.Resource) BorrowedSettings {
	latest := h.borrowed[string(r.Link)]
	if own.hasBorrowedLaterThan(latest) {
		latest = &own
	}
	borrowed, aboutThisMove := BorrowedSettings{}.Clone(), own.BorrowedSettings != nil
	if latest != nil {
		borrowed = latest.BorrowedSettings.Clone()
		aboutThisMove = aboutThisMove || latest.borrowedDirection == Forward && latest.Resource != nil && latest.Resource.Copy == r.Copy
	}
	if r.Adopted && !aboutThisMove {
		borrowed.presume(PresumedBorrowed(earlier))
	}
	return borrowed
}
