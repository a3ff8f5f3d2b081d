// Package change owns the table of changes: each write of a VM's move, declared
// once. The executor, the rules, the estimate and the printed gcloud commands all
// read it, so a new setting is one row here and one call in run/vm.
package change

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Move is the way from one state of a VM to another.
type Move struct {
	Action plan.Action
	// Running says whether the VM runs at the outset.
	Running  bool
	From, To fleet.Settings
	// ReliesOnBestFit has a running VM restarted although no setting changes.
	ReliesOnBestFit bool
	// Reserve lists the addresses that are yet to be made static.
	Reserve []plan.Promotion
	Relabel *plan.Relabelling
}

// Of is the whole move that an entry plans, up to the removal of a pin.
func Of(e *plan.Entry) Move {
	running := e.Stops() || e.Action == plan.Live
	return Move{
		Action: e.ItemAction(), Running: running, From: e.Before, To: e.Move().After, ReliesOnBestFit: e.ReliesOnBestFit(),
		Reserve: e.Reserve, Relabel: e.Relabel,
	}
}

// Unpin is the move that gives a running VM its own affinities back, in place of its pin.
func Unpin(e *plan.Entry) Move {
	pinning, action := e.Pinning(), plan.Live
	if e.Eviction.PinStays {
		action = plan.Restart
	}
	return Move{Action: action, Running: true, From: pinning.After, To: pinning.Before}
}

func (m Move) doesAnything() bool { return m.ReliesOnBestFit || !m.From.Equal(m.To) }

// Change is one row of the table.
type Change struct {
	Step plan.Step
	// Doing is what the log says while the step runs.
	Doing  string
	Needed func(m Move) bool
	// Copy, for a change of settings, returns from with this change's fields as they are in to.
	Copy func(from, to fleet.Settings) fleet.Settings
	// NeedsStop says why the change cannot be made while the VM runs; nothing if it can.
	NeedsStop func(from, to fleet.Settings) []string
	// Permission is needed on the VM. It is empty for a change to something else.
	Permission fleet.Permission
	// Takes is what estimates assume until a run has measured its own.
	Takes time.Duration
	// WhileDown marks the changes that count towards a restart's downtime.
	WhileDown bool
	Gcloud    func(e *plan.Entry, m Move) []string
}

// Changes lists those that the move needs, in order.
func (m Move) Changes() []Change {
	var needed []Change
	for _, row := range Table {
		if m.Action.Moves() && row.Needed(m) {
			needed = append(needed, row)
		}
	}
	return needed
}

// Named finds the row of a step.
func Named(step plan.Step) (row Change, found bool) {
	at := slices.IndexFunc(Table, func(row Change) bool { return row.Step == step })
	if at < 0 {
		return Change{}, false
	}
	return Table[at], true
}

// Made reports whether the settings have this change's fields as the goal does.
func (c Change) Made(settings, goal fleet.Settings) bool {
	return c.Copy(settings, goal).Equal(settings)
}

// Between reports whether a move from a to b, or its undo, passes through the settings.
func Between(settings, a, b fleet.Settings) bool {
	for _, row := range Table {
		if row.Copy != nil && !row.Made(settings, a) && !row.Made(settings, b) {
			return false
		}
	}
	return true
}

// Partway reports whether settings have some of an entry's changes, but not all.
func Partway(settings fleet.Settings, e *plan.Entry) bool {
	return Between(settings, e.Before, e.After) && !settings.Equal(e.Before) && !settings.Equal(e.After)
}

// Midway reports whether the VM could be in the middle of the entry's move.
func Midway(e *plan.Entry, vm *fleet.VM) bool {
	powerFits := vm.Status == e.Status || e.Action == plan.Restart && vm.Status != fleet.Suspended
	return vm.ID == e.ID && powerFits && Between(vm.Settings, e.Before, e.Move().After) && len(e.ChangedTraits(vm)) == 0
}

// StopReasons says why the settings cannot be changed while the VM runs; nothing if they can.
func StopReasons(from, to fleet.Settings) []string {
	var reasons []string
	for _, row := range Table {
		if row.NeedsStop != nil {
			reasons = append(reasons, row.NeedsStop(from, to)...)
		}
	}
	return reasons
}

// Permissions lists what the move needs on the VM.
func (m Move) Permissions() []fleet.Permission { return permissionsOf(m.Changes()) }

// AllPermissions lists what any move may need on a VM.
func AllPermissions() []fleet.Permission { return permissionsOf(Table) }

func permissionsOf(rows []Change) []fleet.Permission {
	permissions := []fleet.Permission{fleet.MayGet}
	for _, row := range rows {
		if row.Permission != "" && !slices.Contains(permissions, row.Permission) {
			permissions = append(permissions, row.Permission)
		}
	}
	return permissions
}

// Estimate is how long an entry is expected to take, and for how much of that its VM is down.
func Estimate(e *plan.Entry) (total, downtime time.Duration) {
	for _, row := range Of(e).Changes() {
		takes := AssumedFor(e, row.Step)
		total += takes
		if row.WhileDown && e.Action == plan.Restart {
			downtime += takes
		}
	}
	return total, downtime
}

// AssumedBoot is how long estimates take a guest to need from its start until it serves.
var AssumedBoot = 45 * time.Second

// BootOf is how long the checks after an entry's start are expected to take.
func BootOf(e *plan.Entry, pace plan.Pace) time.Duration {
	if e.Action != plan.Restart || pace.SkipChecks.Boot && len(e.PartnerSets) == 0 {
		return 0
	}
	return AssumedBoot
}

// AssumedFor is how long estimates take one step of an entry to last. A stop includes the VM's grace period.
func AssumedFor(e *plan.Entry, step plan.Step) time.Duration {
	if step == plan.Stop {
		return Assumed(step) + e.Grace()
	}
	return Assumed(step)
}

// Assumed is how long estimates take the steps to last together.
func Assumed(steps ...plan.Step) (total time.Duration) {
	for _, step := range steps {
		row, _ := Named(step)
		total += row.Takes
	}
	return total
}

// UsualDowntime is the estimate for a restart that changes only the scheduling.
func UsualDowntime() time.Duration { return Assumed(plan.Stop, plan.SetScheduling, plan.Start) }

// Commands are the gcloud commands that make the move of the entry's VM.
func (m Move) Commands(e *plan.Entry) []string {
	var commands []string
	for _, row := range m.Changes() {
		commands = append(commands, row.Gcloud(e, m)...)
	}
	return commands
}
