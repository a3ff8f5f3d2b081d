// Package journal owns a run's append-only log: its records, the phases that
// they replay to, and what runs know of each other. Where the log is kept is a
// Backend's business.
package journal

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Version is the format of the records that this build writes. Each session
// states it, so that an earlier release refuses a run that this one has continued.
const Version = 3

// Kind says what a record tells.
type Kind string

// The kinds of record about a run as a whole.
const (
	// Opened is the first record, and holds the plan.
	Opened Kind = "run"
	// Invoked and Ended frame each command that works on the run.
	Invoked Kind = "session"
	Ended   Kind = "end"
	// Claimed replaces the claims with which the command began.
	Claimed Kind = "claims"
	// PartnersFound replaces the plan's sets of partners with those that a later command has found.
	PartnersFound Kind = "partners"
	// Applied begins a partial apply: from here on, its waves are no longer deferred.
	Applied Kind = "waves"
)

// The kinds of record about one item, in the order in which they usually appear.
const (
	Begun Kind = "begin"
	// Intended is synced before the call goes out.
	Intended Kind = "intent"
	Sent     Kind = "sent"
	Finished Kind = "done"
	// PowerObserved tells who last changed a VM's power state, as a read has shown.
	PowerObserved Kind = "seen"
	// Doubted means that no read has shown the effect of the step that finished last.
	Doubted Kind = "doubt"
	// Arrived means that no write is left, and the checks begin.
	Arrived   Kind = "arrived"
	Reversing Kind = "undo"
	Concluded Kind = "outcome"

	HookBegan Kind = "hook"
	HookEnded Kind = "hookDone"
	// Ready means that a VM has passed all its checks since it was last started.
	Ready Kind = "ready"
	// Borrowed replaces the item's borrowed settings.
	Borrowed Kind = "loans"
	// Bought replaces a node group's purchased nodes.
	Bought Kind = "nodes"
)

// Direction tells a move from its rollback.
type Direction string

// The directions.
const (
	Forward Direction = "forward"
	Back    Direction = "back"
)

// Success is the outcome that an attempt in this direction is after.
func (d Direction) Success() Outcome {
	if d == Back {
		return RolledBack
	}
	return Moved
}

// Record is one line of a journal.
type Record struct {
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Subject is the item that the record is about; for a VM, project/zone/name.
	Subject string `json:"subject,omitempty"`

	SchemaVersion int        `json:"schemaVersion,omitempty"`
	RunID         string     `json:"runId,omitempty"`
	Plan          *plan.Plan `json:"plan,omitempty"`

	Session *Session  `json:"session,omitempty"`
	Claims  *Claims   `json:"claims,omitempty"`
	Sets    plan.Sets `json:"partnerSets,omitempty"`
	// Waves are those that an Opened record defers, or that an Applied record applies.
	Waves []string `json:"waves,omitempty"`

	// A Begun record has what was approved: an Attempt for a VM, a NodeGroup, or else a Resource.
	Direction Direction             `json:"direction,omitempty"`
	Attempt   *plan.Entry           `json:"attempt,omitempty"`
	Resource  *plan.Resource        `json:"resource,omitempty"`
	NodeGroup *plan.NodeGroupChange `json:"nodeGroup,omitempty"`

	Step plan.Step `json:"step,omitempty"`
	// Detail is what the step acts on, where that is not the subject.
	Detail    string `json:"detail,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	Operation string `json:"operation,omitempty"`
	// User is the caller as Google saw it.
	User  string `json:"user,omitempty"`
	Cause Cause  `json:"cause,omitempty"`
	Error string `json:"error,omitempty"`
	// EndedAt is set if the step ended earlier, while no command was watching.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Unseen marks a step that left neither an operation nor an effect behind:
	// it was never sent, or it failed and its operation has expired.
	Unseen bool `json:"unseen,omitempty"`

	Timestamps
	Power Power `json:"power,omitempty"`

	Hook   Hook   `json:"hook,omitempty"`
	Moment Moment `json:"moment,omitempty"`
	// NeedsUndo makes a guard's undo owed, such as the post-move hook.
	NeedsUndo bool `json:"needsUndo,omitempty"`
	// ForPartner marks a check that a partner's gate has asked for.
	ForPartner bool `json:"forPartner,omitempty"`
	// Inconclusive marks a check that has found nothing either way. Evidence is in our own words, never the guest's.
	Inconclusive bool   `json:"inconclusive,omitempty"`
	Evidence     string `json:"evidence,omitempty"`
	// Baseline goes with a Begun record.
	Baseline *fleet.Baseline `json:"baseline,omitempty"`
	// Settings are the VM's when a hook began.
	Settings         *fleet.Settings   `json:"settings,omitempty"`
	BorrowedSettings *BorrowedSettings `json:"loans,omitempty"`
	Purchased        *Purchased        `json:"holding,omitempty"`

	Result *Result `json:"result,omitempty"`
	// Stranded, in the last record, counts the items whose attempts are open.
	Stranded int      `json:"stranded,omitempty"`
	Summary  *Summary `json:"summary,omitempty"`
}

// Timestamps are a VM's own, as last read. They show whether someone has started or stopped it since.
type Timestamps struct {
	LastStart time.Time `json:"lastStart,omitzero"`
	LastStop  time.Time `json:"lastStop,omitzero"`
}

// TimestampsOf reads them off a VM.
func TimestampsOf(vm *fleet.VM) Timestamps {
	return Timestamps{LastStart: vm.LastStart, LastStop: vm.LastStop}
}

// Session is one command's work on a run.
type Session struct {
	Command   string     `json:"command"`
	Direction Direction  `json:"direction"`
	Caller    string     `json:"caller,omitempty"`
	Host      string     `json:"host,omitempty"`
	PID       int        `json:"pid,omitempty"`
	Reason    string     `json:"reason,omitempty"`
	Pace      plan.Pace  `json:"pace"`
	Hooks     plan.Hooks `json:"hooks,omitzero"`
	// WaivesUndos is set if --no-hooks has let the command go without a post-move hook that may be owed.
	WaivesUndos bool `json:"waivesPostMove,omitempty"`
	// HealthTimeout is absent if an earlier release had no health check to time.
	HealthTimeout plan.Duration `json:"healthTimeout,omitzero"`
	// DeletesNodes is set for a rollback that was given --delete-nodes.
	DeletesNodes bool `json:"deletesNodes,omitempty"`
	// Only has the names that a rollback was given, if it was for only some VMs.
	Only []string `json:"only,omitempty"`
	// Waves are those that it applied or rolled back, if it was for only some.
	Waves []string `json:"waves,omitempty"`
	// Subjects are those that the command means to work on.
	Subjects []string  `json:"subjects,omitempty"`
	Began    time.Time `json:"began,omitzero"`
}
