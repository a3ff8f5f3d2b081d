package journal

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Loans are the owner's settings that we have changed for a while, and what they were.
// They are written down before the change, and stay on record until they are given back.
type Loans struct {
	// Serial orders an item's records across runs, which clocks cannot be trusted to do.
	Serial int         `json:"serial"`
	Policy *PolicyLoan `json:"updatePolicy,omitempty"`
	// Autoscaling has the owner's setting for each pool in which we turned it off.
	Autoscaling map[string]json.RawMessage `json:"autoscaling,omitempty"`
	// Cordons has, for each pool that we cordoned, the nodes that its owner had cordoned already.
	Cordons map[string][]string `json:"cordons,omitempty"`
	// Retiring lists the nodes that were cordoned only so that their pool could be deleted.
	Retiring []string `json:"retiring,omitempty"`
}

// PolicyLoan is a managed group's update policy.
type PolicyLoan struct {
	// GroupID keeps the loan from being applied to a later group of the same name.
	GroupID string          `json:"groupId"`
	Owners  json.RawMessage `json:"owners,omitempty"`
	// Rolling and Paused say which of our policies the group may have. Both are
	// set while a write from one to the other has not been read back.
	Rolling bool `json:"rolling,omitempty"`
	Paused  bool `json:"paused,omitempty"`
	// Stateful says which rolling policy is ours.
	Stateful bool `json:"stateful,omitempty"`
	// Presumed is set if no record has the loan, so that the policy may have been given back long ago.
	Presumed bool `json:"-"`
}

// Clone returns loans that can be changed without changing these.
func (l Loans) Clone() Loans {
	clone := Loans{Serial: l.Serial, Autoscaling: map[string]json.RawMessage{}, Cordons: map[string][]string{}, Retiring: l.Retiring}
	maps.Copy(clone.Autoscaling, l.Autoscaling)
	maps.Copy(clone.Cordons, l.Cordons)
	if l.Policy != nil {
		clone.Policy = new(*l.Policy)
	}
	return clone
}

// PresumedLoans are those that a move may have made if its journal is lost. The plan has the owner's values.
func PresumedLoans(r *plan.Resource) Loans {
	loans := Loans{}.Clone()
	switch {
	case r.Kind == plan.KindManagedGroup:
		rolls := r.Group.Rollout == plan.RolloutReplace
		loans.Policy = &PolicyLoan{GroupID: r.ID, Owners: r.Group.UpdatePolicy, Rolling: rolls, Paused: true, Stateful: r.Group.Stateful}
	case r.Kind == plan.KindPool && !r.Pool.SkipDrain && !r.Pool.Retire:
		loans.Cordons[r.Name] = r.Pool.Cordoned
		if r.Pool.Autoscaling != nil {
			loans.Autoscaling[r.Name] = r.Pool.Autoscaling
		}
	}
	return loans
}

// presume adds the loans that are missing from these.
func (l *Loans) presume(other Loans) {
	if l.Policy == nil && other.Policy != nil {
		l.Policy = other.Policy
		l.Policy.Presumed = true
	}
	maps.Copy(other.Autoscaling, l.Autoscaling)
	maps.Copy(other.Cordons, l.Cordons)
	l.Autoscaling, l.Cordons = other.Autoscaling, other.Cordons
}

func (t *Track) hasLaterLoansThan(other *Track) bool {
	if t.Loans == nil || other == nil {
		return t.Loans != nil
	}
	// Journals of version 1 have no serials.
	return cmp.Or(t.Loans.Serial-other.Loans.Serial, t.loansSince.Compare(other.loansSince)) >= 0
}

// Loans gives a resource's loans as whichever run last recorded them; own is the asking run's track.
// If the resource is adopted from a move that no record is about, the earlier plan fills the gaps.
func (h *History) Loans(r *plan.Resource, own Track, earlier *plan.Resource) Loans {
	latest := h.loans[string(r.Link)]
	if own.hasLaterLoansThan(latest) {
		latest = &own
	}
	loans, aboutThisMove := Loans{}.Clone(), own.Loans != nil
	if latest != nil {
		loans = latest.Loans.Clone()
		aboutThisMove = aboutThisMove || latest.loansDirection == Forward && latest.Resource != nil && latest.Resource.Copy == r.Copy
	}
	if r.Adopted && !aboutThisMove {
		loans.presume(PresumedLoans(earlier))
	}
	return loans
}
