// Package journal owns a run's locked, synced, append-only log. Replaying it
// gives the run's state, from which progress, status and reports are derived.
package journal

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Kind says what a record tells.
type Kind string

// The kinds of record, in the order in which they usually appear.
const (
	// Opened is the first record, and holds the plan.
	Opened Kind = "run"
	// Invoked and Ended frame each command that works on the run.
	Invoked Kind = "session"
	Begun   Kind = "begin"
	// Intended is synced before the call goes out.
	Intended  Kind = "intent"
	Sent      Kind = "sent"
	Finished  Kind = "done"
	Reversing Kind = "undo"
	Concluded Kind = "outcome"
	Ended     Kind = "end"
)

// Direction tells a move from its rollback.
type Direction string

// The directions.
const (
	Forward Direction = "forward"
	Back    Direction = "back"
)

// StepName names one write.
type StepName string

// The steps of a VM's move.
const (
	Reserve       StepName = "reserveAddress"
	Stop          StepName = "stop"
	SetPlatform   StepName = "setMinCpuPlatform"
	SetScheduling StepName = "setScheduling"
	Start         StepName = "start"
	MoveLive      StepName = "update"
)

// The steps of a template's, managed group's or pool's move.
const (
	CopyTemplate   StepName = "copyTemplate"
	BeginRoll      StepName = "beginRoll"
	RestorePolicy  StepName = "setTemplateAndPolicy"
	CreatePool     StepName = "createPool"
	SetAutoscaling StepName = "setAutoscaling"
	Cordon         StepName = "cordon"
	Uncordon       StepName = "uncordon"
	Drain          StepName = "drain"
	DeletePool     StepName = "deletePool"
)

// Record is one line of a journal.
type Record struct {
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Subject is the resource that the record is about; for a VM, project/zone/name.
	Subject string `json:"subject,omitempty"`

	SchemaVersion int        `json:"schemaVersion,omitempty"`
	RunID         string     `json:"runId,omitempty"`
	Plan          *plan.Plan `json:"plan,omitempty"`

	Session *Session `json:"session,omitempty"`

	Direction Direction   `json:"direction,omitempty"`
	Attempt   *plan.Entry `json:"attempt,omitempty"`

	Step StepName `json:"step,omitempty"`
	// Detail is what the step acts on, where that is not the subject.
	Detail    string `json:"detail,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	Operation string `json:"operation,omitempty"`
	// User is the caller as Google saw it.
	User  string `json:"user,omitempty"`
	Error string `json:"error,omitempty"`
	// EndedAt is set if the step ended earlier, while no command was watching.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Unseen marks a step that left neither an operation nor an effect behind:
	// it was never sent, or it failed and its operation has expired.
	Unseen bool `json:"unseen,omitempty"`

	Result *Result `json:"result,omitempty"`
	// Stranded, in the last record, counts the subjects left in mid-move.
	Stranded int `json:"stranded,omitempty"`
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
	// Subjects are those that the command means to work on.
	Subjects []string  `json:"subjects,omitempty"`
	Began    time.Time `json:"began,omitzero"`
}

// Outcome is where a run has left a resource.
type Outcome string

// The outcomes. docs/scripting.md defines them.
const (
	Moved      Outcome = "moved"
	Unchanged  Outcome = "unchanged"
	Pending    Outcome = "pending"
	Blocked    Outcome = "blocked"
	Skipped    Outcome = "skipped"
	Failed     Outcome = "failed"
	RolledBack Outcome = "rolled-back"
	Incomplete Outcome = "incomplete"
	Down       Outcome = "down"
	Unknown    Outcome = "unknown"
)

// Outcomes lists them in the order in which reports count them.
var Outcomes = []Outcome{Moved, Unchanged, Pending, Blocked, Skipped, Failed, RolledBack, Incomplete, Down, Unknown}

// Stranded reports whether the VM is, or may be, stopped against its owner's will.
func (o Outcome) Stranded() bool { return o == Down || o == Unknown }

// Result is how an attempt ended.
type Result struct {
	Outcome  Outcome       `json:"outcome"`
	Reason   string        `json:"reason,omitempty"`
	Seen     *Observation  `json:"seen,omitempty"`
	Findings plan.Findings `json:"findings,omitempty"`
	// Unfinished keeps an incomplete attempt open, for resume to take up.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Observation is a VM as it was read back.
type Observation struct {
	Status   fleet.Status   `json:"status"`
	Settings fleet.Settings `json:"settings"`
	plan.Whereabouts
	ExternalIPs []fleet.ExternalIP `json:"externalIps,omitempty"`
}
