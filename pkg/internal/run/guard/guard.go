// Package guard owns what has a say in each VM's move besides the gate: the checks after a start, and the user's hooks.
// The engine makes the calls, and journals each.
package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Guard has a say in each VM's move. Any of its calls may be nil.
type Guard struct {
	Name journal.Hook
	// Observe notes in a baseline how a VM is before its stop. It is called again after any Before.
	Observe func(ctx context.Context, about Details, baseline *fleet.Baseline)
	// Before prepares a VM for its stop, and so has an effect. If it fails, the VM is not stopped.
	Before Call
	// After waits until a VM is well. It has no effect, and is asked of a VM that has moved and of the partners of one that is about to.
	After Call
	// JudgesStart is set if After is only about a VM's latest start, so that one pass holds until the next.
	JudgesStart bool
	// Applies, if set, says whether After has anything to check.
	Applies func(about Details) bool
	// Undo follows a move, or a Before, however that ended. After a crash it is owed, and comes once every VM is up.
	Undo Call
}

// Call is one of a guard's.
type Call func(ctx context.Context, about Details) (Report, error)

// Report is what a call has found, short of a failure.
type Report struct {
	// Evidence says in a few words of our own what was seen.
	Evidence string
	// Inconclusive is set if that shows nothing either way.
	Inconclusive bool
	// OfCluster is set if it shows that the VM's cluster serves, and nothing of the VM.
	OfCluster bool
}

// The failures that say more than that a VM is not well.
var (
	// ErrStillBooting keeps a VM from being stopped again, since it may be installing updates.
	ErrStillBooting = errors.New("it may still be booting")
	// ErrBootFailed means that stopping the VM loses nothing.
	ErrBootFailed = errors.New("its boot failed")
)

var errCutShort = errors.New("the check was cut short")

// Details say what a call is about.
type Details struct {
	VM                 *fleet.VM
	Wave, HAGroup, Run string
	Direction          journal.Direction
	// Outcome is set for an Undo.
	Outcome journal.Outcome
	// Compute spends the calls that are kept for the move.
	Compute *gce.Client

	// Sets are those that the VM is in, and IsPrepared is set once a Before has run. Both are for Observe.
	Sets       []plan.Set
	IsPrepared bool

	// The rest is for After. IsOut is set if a run has stopped the VM, and Baseline is then how it was before.
	IsOut    bool
	Baseline fleet.Baseline
	// Stopped and Started are when it last was, by our clock.
	Stopped, Started time.Time
	// HasHook is set if the user's health check is yet to come, and HasEvidence once a check has found the VM well.
	HasHook, HasEvidence bool
	HasPartners          bool
}

// At gives the guard's call for a moment; nil if it has none.
func (g Guard) At(moment journal.Moment) Call {
	return map[journal.Moment]Call{journal.Before: g.Before, journal.After: g.After, journal.Undo: g.Undo}[moment]
}

// List is a command's guards, in the order in which they are called.
type List []Guard

// At keeps the guards that have a call for the moment.
func (l List) At(moment journal.Moment) List {
	return slices.DeleteFunc(slices.Clone(l), func(g Guard) bool { return g.At(moment) == nil })
}

// Prepares reports whether any guard is called before a stop.
func (l List) Prepares() bool {
	return slices.ContainsFunc(l, func(g Guard) bool { return g.Before != nil })
}

// Undoes reports whether any guard is called after a move.
func (l List) Undoes() bool {
	return slices.ContainsFunc(l, func(g Guard) bool { return g.Undo != nil })
}

// Checks reports whether any guard can tell if a VM is well after its start.
func (l List) Checks() bool {
	return slices.ContainsFunc(l, func(g Guard) bool { return g.After != nil })
}

// HasHook reports whether any guard can tell that at any time, as the user's health check does.
func (l List) HasHook() bool {
	return slices.ContainsFunc(l, func(g Guard) bool { return g.After != nil && !g.JudgesStart })
}
