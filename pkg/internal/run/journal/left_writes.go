package journal

import "slices"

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
