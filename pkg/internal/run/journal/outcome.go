package journal

import (
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Outcome is where a run has left a resource.
type Outcome string

// The outcomes. docs/scripting.md defines them.
const (
	Moved      Outcome = "moved"
	Unchanged  Outcome = "unchanged"
	Pending    Outcome = "pending"
	Deferred   Outcome = "deferred"
	Blocked    Outcome = "blocked"
	Skipped    Outcome = "skipped"
	Failed     Outcome = "failed"
	RolledBack Outcome = "rolled-back"
	Incomplete Outcome = "incomplete"
	Down       Outcome = "down"
	Unknown    Outcome = "unknown"
)

// Outcomes lists them in the order in which reports count them.
var Outcomes = []Outcome{Moved, Unchanged, Pending, Deferred, Blocked, Skipped, Failed, RolledBack, Incomplete, Down, Unknown}

// Stranded reports whether the VM is, or may be, stopped against its owner's will.
func (o Outcome) Stranded() bool { return o == Down || o == Unknown }

// Untouched reports whether the attempt changed nothing.
func (o Outcome) Untouched() bool { return o == Failed || o == Skipped || o == Blocked }

// Cause is the code of why an attempt did not go as asked. Decisions go by it,
// never by the wording of a reason.
type Cause string

// The causes that lie with a step, a hook or the tool.
const (
	StopFailed    Cause = "stop-failed"
	StartFailed   Cause = "start-failed"
	StepFailed    Cause = "step-failed"
	NoEffect      Cause = "no-effect"
	NotSeen       Cause = "not-seen"
	Unreadable    Cause = "unreadable"
	Stalled       Cause = "stalled"
	NotOnNode     Cause = "not-on-node"
	Returned      Cause = "returned"
	PinStays      Cause = "pin-stays"
	PreStopFailed Cause = "pre-stop-failed"
	Unhealthy     Cause = "unhealthy"
	InternalError Cause = "internal-error"
	// Unrecorded is the cause of what a journal of version 1 gave only words for.
	Unrecorded Cause = "unrecorded"
)

// The causes that lie with someone else.
const (
	SomeoneStarted Cause = "someone-started"
	SomeoneStopped Cause = "someone-stopped"
	SomeoneChanged Cause = "someone-changed"
	Deleted        Cause = "deleted"
	AnotherRun     Cause = "another-run"
	InUse          Cause = "in-use"
)

// The causes for which a run holds back.
const (
	PartnerNotReady Cause = "partner-not-ready"
	HooksMissing    Cause = "hooks-missing"
	NotApproved     Cause = "not-approved"
	Deadline        Cause = "deadline"
	FailureBudget   Cause = "failure-budget"
	NoRoom          Cause = "no-room"
	Halted          Cause = "halted"
	Interrupted     Cause = "interrupted"
	RollbackAsked   Cause = "rollback-asked"
)

// Causes lists them all. docs/scripting.md defines them.
var Causes = []Cause{
	StopFailed, StartFailed, StepFailed, NoEffect, NotSeen, Unreadable, Stalled, NotOnNode, Returned, PinStays,
	PreStopFailed, Unhealthy, InternalError, Unrecorded,
	SomeoneStarted, SomeoneStopped, SomeoneChanged, Deleted, AnotherRun, InUse,
	PartnerNotReady, HooksMissing, NotApproved, Deadline, FailureBudget, NoRoom, Halted, Interrupted, RollbackAsked,
}

// Result is how an attempt ended.
type Result struct {
	Outcome  Outcome       `json:"outcome"`
	Cause    Cause         `json:"cause,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Seen     *Observation  `json:"seen,omitempty"`
	Findings diag.Findings `json:"findings,omitempty"`
	// Unfinished keeps an incomplete attempt open, for resume to take up.
	Unfinished bool `json:"unfinished,omitempty"`
	// NothingToPutBack is set if none of the run's settings remain, whatever the outcome; it does not count for Moved.
	NothingToPutBack bool `json:"nothingToPutBack,omitempty"`
	// Emptied lists those of a drained group's nodes that were seen empty, and Deleted those that were seen gone.
	Emptied []string `json:"emptied,omitempty"`
	Deleted []string `json:"deleted,omitempty"`
	// Excused marks an item that was blocked, and that --skip-blocked left out.
	Excused bool `json:"excused,omitempty"`
}

// Observation is a VM as it was read back.
type Observation struct {
	Status   fleet.Status   `json:"status"`
	Settings fleet.Settings `json:"settings"`
	plan.NodeLocation
	ExternalIPs []fleet.ExternalIP `json:"externalIps,omitempty"`
}

// Why is the reason, or for a blocked item its first finding.
func (r Result) Why() string {
	if r.Reason == "" && r.Outcome == Blocked && len(r.Findings) > 0 {
		return r.Findings[0].Message
	}
	return r.Reason
}
