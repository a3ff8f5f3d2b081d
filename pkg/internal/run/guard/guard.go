// Package guard owns what has a say in each VM's move besides the gate: the user's hooks, and any check after a start.
// The engine makes the calls, and journals each.
package guard

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Guard has a say in each VM's move. Any of its calls may be nil.
type Guard struct {
	Name journal.Hook
	// Before prepares a VM for its stop, and so has an effect. If it fails, the VM is not stopped.
	Before Call
	// After waits until a VM is well. It has no effect, and is asked of a VM that has moved and of the partners of one that is about to.
	After Call
	// Undo takes back what Before did, however the move ended. After a crash it is owed, and comes once every VM is up.
	Undo Call
}

// Call is one of a guard's.
type Call func(ctx context.Context, about Details) error

// Details say what a call is about.
type Details struct {
	VM                 *fleet.VM
	Wave, HAGroup, Run string
	Direction          journal.Direction
	// Outcome is set for an Undo.
	Outcome journal.Outcome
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
func (l List) Prepares() bool { return len(l.At(journal.Before)) > 0 }

// Checks reports whether any guard can tell if a VM is well.
func (l List) Checks() bool { return len(l.At(journal.After)) > 0 }
