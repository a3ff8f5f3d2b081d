package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file says how far a run is.

func (p *Progress) left() int { return p.total - len(p.done) - len(p.skipped) }

// status is for the end of a log line.
func (p *Progress) status() string {
	status := fmt.Sprintf("%d of %d", len(p.done), p.total) + p.exceptions()
	if remaining := p.measuredTimeLeft(); remaining > 0 {
		status += ", about " + text.Duration(remaining) + " left"
	}
	return status + p.untilDeadline()
}

func (p *Progress) exceptions() (words string) {
	if p.hasVMs {
		words += fmt.Sprintf(", %d down", len(p.down))
	}
	if len(p.skipped) > 0 {
		words += fmt.Sprintf(", %d skipped", len(p.skipped))
	}
	return words
}

// measuredTimeLeft goes by the VMs that have finished. It is 0 until one has.
func (p *Progress) measuredTimeLeft() time.Duration {
	if p.timed == 0 || p.interrupted {
		return 0
	}
	width := p.recentWidth()
	rounds := (p.left() + width - 1) / width
	return max(p.spent/time.Duration(p.timed)*time.Duration(rounds), p.timeForCalls())
}

// timeForCalls is how long the call budget holds the rest back, at the calls that a subject has taken so far.
func (p *Progress) timeForCalls() time.Duration {
	if p.callsPerMinute == 0 || p.left() == 0 {
		return 0
	}
	begun := int64(max(1, len(p.done)+len(p.active)))
	inAll := (p.console.calls.Load() - p.callsBefore) * int64(p.total-len(p.skipped)) / begun
	// Each minute's calls may be made at its very start.
	return time.Duration(inAll/p.callsPerMinute)*time.Minute - time.Since(p.began)
}

// recentWidth is how wide the run has been of late, which full nodes or partners can keep below what was asked.
func (p *Progress) recentWidth() int {
	if p.timed <= p.canaries {
		return p.width
	}
	return min(p.width, slices.Max(p.widths))
}

func (p *Progress) untilDeadline() string {
	if p.deadline.IsZero() || p.left() == 0 || p.interrupted {
		return ""
	}
	return ", deadline in " + text.Duration(max(0, time.Until(p.deadline)))
}

// block has the totals, and then a line for each subject in flight, the oldest first.
func (p *Progress) block() (lines []string) {
	const mostShown = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	totals := fmt.Sprintf("%s %d done, %d left%s", spinner(), len(p.done), p.left(), p.exceptions())
	remaining := p.measuredTimeLeft()
	if p.timed == 0 && !p.interrupted {
		remaining = p.estimate - time.Since(p.began)
	}
	if remaining >= time.Second {
		totals += ", about " + text.Duration(remaining) + " to go"
	}
	lines = append(lines, totals+p.untilDeadline())
	if p.interrupted {
		lines = append(lines, "  INTERRUPTED: finishing these. Ctrl-C again leaves at once.")
	}
	shown, widest := p.active[:min(len(p.active), mostShown)], 0
	for _, subject := range shown {
		widest = max(widest, len(p.names.Item(p.items[subject])))
	}
	for _, subject := range shown {
		doing := p.doing[subject]
		lines = append(lines, fmt.Sprintf("  %-*s  %s, %s", widest, p.names.Item(p.items[subject]), doing.words,
			time.Since(doing.since).Truncate(time.Second)))
	}
	if more := len(p.active) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more in flight", more))
	}
	return lines
}
