package journal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

var (
	recordKinds = []Kind{
		Opened, Invoked, Claimed, PartnersFound, Applied, Ended,
		Begun, Intended, Sent, Finished, PowerObserved, Doubted, Arrived, Reversing, Concluded, HookBegan, HookEnded, Ready, Borrowed, Bought,
	}
	directions = []Direction{Forward, Back}
	powers     = []Power{StopInDoubt, StoppedByUs, StartedByUs, StartedByOthers}
	moments    = []Moment{Before, After, Undo}
)

// unknownValue names a value that is set, and is not one of those known.
func unknownValue[T ~string](what string, value T, known []T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("the %s %q", what, value)
}

// understand completes a decoded record, or names what in it this build would have to guess at.
func (r *Run) understand(record Record) error {
	problems := []error{
		unknownValue("record", record.Kind, recordKinds),
		unknownValue("direction", record.Direction, directions),
		unknownValue("cause", record.Cause, Causes),
		unknownValue("power state", record.Power, powers),
		unknownValue("hook", record.Hook, hooks),
		unknownValue("moment", record.Moment, moments),
	}
	kind := r.kinds[record.Subject]
	if record.Step != "" && !kind.HasStep(record.Step) {
		problems = append(problems, fmt.Errorf("the step %q", record.Step))
	}
	if record.Plan != nil && record.Plan.SchemaVersion > plan.Version {
		problems = append(problems, fmt.Errorf("a plan of format version %d", record.Plan.SchemaVersion))
	}
	if record.Plan != nil {
		problems = append(problems, record.Plan.Complete())
	}
	if record.Session != nil {
		problems = append(problems, unknownValue("direction", record.Session.Direction, directions))
	}
	if record.Attempt != nil {
		problems = append(problems, record.Attempt.Complete())
	}
	if record.NodeGroup != nil {
		problems = append(problems, record.NodeGroup.Validate())
	}
	if record.Resource != nil {
		problems = append(problems, record.Resource.Complete(kind))
	}
	if result := record.Result; result != nil {
		problems = append(problems, unknownValue("outcome", result.Outcome, Outcomes), unknownValue("cause", result.Cause, Causes))
	}
	return cmp.Or(problems...)
}

// canFollow reports whether a record is whole, and makes sense after those before it.
func (r *Run) canFollow(record Record) bool {
	if (record.Kind == Opened) != (r.Plan == nil) {
		return false
	}
	kind, planned := r.kinds[record.Subject]
	var track Track
	if known := r.tracks[record.Subject]; known != nil {
		track = *known
	}
	switch record.Kind {
	case Opened:
		return record.Plan != nil
	case Invoked:
		return record.Session != nil
	case Claimed, PartnersFound, Ended:
		return true
	case Applied:
		return len(r.Sessions) > 0
	case HookBegan:
		// The subject may be a partner that the plan does not move.
		return record.Settings != nil
	case HookEnded, Ready:
		return len(track.Hooks) > 0
	case Begun:
		suitsKind := (record.Attempt != nil) == (kind == plan.KindVM) && (record.NodeGroup != nil) == (kind == plan.KindNodeGroup)
		return planned && record.Direction != "" && suitsKind
	case Bought:
		return track.NodeGroup != nil && record.Purchased != nil
	case Intended:
		return planned && record.Step != "" && track.Phase != Waiting
	case Sent, Finished, Doubted:
		return len(track.Steps) > 0
	case Concluded:
		return planned && record.Result != nil
	case Borrowed:
		return planned && record.BorrowedSettings != nil
	}
	return planned && record.Kind != "" && track.Attempt != nil
}
