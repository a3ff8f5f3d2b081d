package journal

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Outage is a VM that a run has asked to stop, and has not seen come up. Only a read can tell whether it has since.
type Outage struct {
	fleet.Ref
	Run string
	// IsOpen is set if resume would take it up. It would not if the run took the VM for deleted.
	IsOpen bool

	id    string
	since fleet.StartMark
}

// Lasts reports whether the VM is still off. One that has been started and stopped again is its owner's.
func (o Outage) Lasts(vm *fleet.VM) bool {
	return vm != nil && vm.ID == o.id && vm.Status != fleet.Running && !o.since.StartedSince(vm)
}

func (r *Run) outageOf(subject string) (outage Outage, isOut bool) {
	t := r.tracks[subject]
	if t.Attempt == nil || !t.OutOfService() && !t.WasGivenUpWhileDown() {
		return Outage{}, false
	}
	return Outage{Ref: t.Attempt.Ref, Run: r.ID, IsOpen: t.Phase.Open(), id: t.Attempt.ID, since: t.Mark}, true
}

// WasGivenUpWhileDown reports whether the run took the VM for deleted between its stop and its start.
func (t Track) WasGivenUpWhileDown() bool { return t.Cause == Deleted && t.Power == StoppedByUs }

// Outages lists the run's own.
func (r *Run) Outages() (outages []Outage) {
	for i := range r.Plan.Instances {
		if outage, isOut := r.outageOf(r.Plan.Instances[i].String()); isOut {
			outages = append(outages, outage)
		}
	}
	return outages
}

// LeftWrite is a step that may still be under way, though the command that sent it has ended.
type LeftWrite struct {
	Step
	Run string
}

// LeftWrites gives those of a template, managed group or pool. The asking run's own count
// only if they went unanswered, since its next attempt waits for an operation that is on record.
func (h *History) LeftWrites(subject string) []LeftWrite {
	var unanswered []LeftWrite
	if own := h.query.Own; own != nil {
		unanswered = slices.DeleteFunc(leftWritesOf(own.ID, own.Track(subject).Steps), func(w LeftWrite) bool { return w.Operation != "" })
	}
	return slices.Concat(h.leftWrites[subject], unanswered)
}

func leftWritesOf(run string, steps []Step) (writes []LeftWrite) {
	for _, step := range steps {
		if step.Ended.IsZero() || step.Unseen {
			writes = append(writes, LeftWrite{Step: step, Run: run})
		}
	}
	return writes
}
