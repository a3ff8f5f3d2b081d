package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Progress follows one session's records.
type Progress struct {
	console *Console
	// events is set if each record is also printed as an event.
	events          bool
	runID           string
	items           map[string]plan.Item
	hasVMs          bool
	width           int
	began, deadline time.Time

	mu    sync.Mutex
	total int
	// done has the subjects whose attempts have ended, skipped those that got none, and down the VMs that are out of service.
	done, skipped, down map[string]bool
	passedOver          passedOver
	// going is set from the session's first record to its last.
	going, interrupted bool
	// active lists the subjects in flight, oldest first, and doing their steps.
	active []string
	doing  map[string]string
	// spent and timed give the mean time of the attempts that have ended.
	spent time.Duration
	timed int
	// widths has how many were in flight as each of the latest attempts began, and canaries how many go first, alone.
	widths   []int
	canaries int
}

// NewProgress returns the display of a session that is about to begin.
func NewProgress(out *Console, events bool, run *journal.Run, session journal.Session, deadline time.Time) *Progress {
	p := &Progress{
		console: out, events: events, runID: run.ID, hasVMs: len(run.Plan.Instances) > 0,
		items: map[string]plan.Item{}, began: time.Now(), deadline: deadline,
		done: map[string]bool{}, skipped: map[string]bool{}, down: map[string]bool{}, doing: map[string]string{},
	}
	for _, item := range run.Plan.Items() {
		p.items[item.Subject] = item
		p.notePower(item.Subject, run.Track(item.Subject))
	}
	for _, subject := range session.Subjects {
		if session.Direction == journal.Forward || run.Track(subject).Changed {
			p.total++
		}
	}
	p.width, p.canaries = session.Pace.Width(p.total), session.Pace.Canary
	return p
}

// resourceWords say what the steps of the other kinds do. A VM's are in the table of changes.
var resourceWords = map[plan.Step]string{
	plan.CopyTemplate: "creating template", plan.BeginRoll: "rolling to", plan.RestorePolicy: "setting the update policy",
	plan.RecreateMember: "recreating", plan.CreatePool: "creating pool", plan.SetAutoscaling: "setting the autoscaling of",
	plan.Cordon: "cordoning", plan.Uncordon: "uncordoning",
	plan.DrainNode: "draining", plan.DeletePool: "deleting",
	plan.CreateNodeTemplate: "creating node template", plan.CreateNodeGroup: "creating the group with", plan.AddNodes: "adding",
	plan.SetMinNodes: "setting the autoscaler's minimum", plan.DeleteNodes: "deleting", plan.DeleteNodeGroup: "deleting the group with",
	plan.DeleteNodeTemplate: "deleting node template",
}

// guardWords say what the checks that are not hooks wait for.
var guardWords = map[journal.Hook]string{journal.Boot: "booting", journal.LoadBalancer: "waiting for its load balancer", journal.Settle: "settling"}

func describeStep(record journal.Record) string {
	row, _ := change.Named(record.Step)
	words := cmp.Or(row.Doing, resourceWords[record.Step])
	if record.Step == plan.SetMinNodes && record.Detail != "" {
		words += ", for"
	}
	if record.Step == plan.RestorePolicy && record.Detail != "" {
		words += ", with template"
	}
	return strings.TrimSpace(words + " " + record.Detail)
}

// isFirstChange reports whether a step is the one that takes a VM away from how its owner had it.
func isFirstChange(step plan.Step, track journal.Track) bool {
	if track.Attempt == nil || track.Attempt.Adopted || track.Attempt.OnlyUnpins() || track.Phase != journal.Moving {
		return false
	}
	return step == plan.Stop || len(track.OwnSteps()) == 1 && !step.IsAside()
}

// Observe is told of each record, with its subject's state after it.
func (p *Progress) Observe(record journal.Record, track journal.Track) {
	item := p.items[record.Subject]
	if p.events && report.IsEvent(record) {
		p.console.Event(report.Event(p.runID, item, record, track))
	}
	log := func(format string, args ...any) { p.console.Log(item.Label() + ": " + fmt.Sprintf(format, args...)) }
	if record.Kind == journal.Begun || record.Kind == journal.Finished {
		p.update(func() { p.notePower(record.Subject, track) })
	}
	switch record.Kind {
	case journal.Invoked:
		p.console.Log(fmt.Sprintf("run %s: %s began", p.runID, record.Session.Command))
		p.update(func() { p.going = true })
	case journal.Intended:
		words := describeStep(record)
		if e := track.Attempt; e != nil && e.OnlyUnpins() && track.Phase == journal.Moving {
			words = "removing its pin"
		}
		if e := track.Attempt; isFirstChange(record.Step, track) {
			// If the journal is lost, this line is enough to put the VM back by hand.
			log("%s; it was %s in %s/%s with %s", words, e.Status, e.Project, e.Zone, e.Before)
		} else if !p.console.Animated() {
			log("%s", words)
		}
		p.update(func() {
			p.begin(record.Subject, words)
			p.notePower(record.Subject, track)
		})
	case journal.Finished:
		if record.Error != "" {
			log("%s failed: %s", record.Step, record.Error)
		}
	case journal.HookBegan:
		if _, moving := p.items[record.Subject]; moving && track.Phase.Open() {
			p.update(func() { p.begin(record.Subject, cmp.Or(guardWords[record.Hook], "in its "+string(record.Hook))) })
		}
	case journal.Reversing:
		if record.Cause == journal.Returned {
			log("%s; pinning it away again", record.Error)
		} else {
			log("%s", strings.TrimSuffix("putting it back: "+record.Error, ": "))
		}
	case journal.Concluded:
		var status string
		p.update(func() {
			p.end(record.Subject, track)
			status = p.status()
		})
		if !track.PassedOver() {
			log("%s (%s)", describeResult(track), status)
		}
	case journal.Ended:
		var lines []string
		p.update(func() { p.going, lines = false, p.passedOver.take() })
		for _, line := range lines {
			p.console.Log(line)
		}
	}
}

// Interrupted keeps the notice of a Ctrl-C on the progress line, where the log cannot push it out of view.
func (p *Progress) Interrupted() { p.update(func() { p.interrupted = true }) }

func (p *Progress) notePower(subject string, track journal.Track) {
	if track.OutOfService() {
		p.down[subject] = true
	} else {
		delete(p.down, subject)
	}
}

func describeResult(track journal.Track) string {
	words := string(track.Outcome)
	unpins := track.Attempt != nil && track.Attempt.OnlyUnpins()
	switch seen := track.Seen; {
	case unpins && track.HasPin():
		words = "its pin stays"
	case track.Outcome != journal.Moved:
	case track.NodeGroup != nil && track.NodeGroup.Drains:
		words = fmt.Sprintf("%s deleted, %d empty", text.Count(len(track.Deleted), "node"), len(track.Emptied))
	case track.NodeGroup != nil:
		words = text.Count(len(track.Purchased.Nodes), "new node") + " ready"
	case unpins:
		words = strings.TrimSuffix("pin removed, on "+seen.Node, ", on ")
	case seen != nil && seen.Node != "":
		words += " to " + seen.Node
	}
	if track.Downtime > 0 && !track.Outcome.Stranded() && !unpins {
		words += ", down " + text.Duration(track.Downtime)
		if track.UntilReady > 0 {
			words += ", ready after " + text.Duration(track.UntilReady)
		}
	}
	if track.Reason != "" && track.Outcome != journal.RolledBack {
		words += ": " + strings.TrimSuffix(track.Reason, ".")
	}
	if codes := track.Findings.Blockers(); len(codes) > 0 {
		words += ": " + strings.Join(codes, ", ")
	}
	return words
}

func (p *Progress) begin(subject, words string) {
	if _, known := p.doing[subject]; !known {
		p.active = append(p.active, subject)
		p.widths = append(p.widths[max(0, len(p.widths)-p.width):], len(p.active))
	}
	p.doing[subject] = words
	delete(p.done, subject)
	delete(p.skipped, subject)
}

func (p *Progress) end(subject string, track journal.Track) {
	if _, worked := p.doing[subject]; worked && p.sawWholeMove(track) {
		p.spent, p.timed = p.spent+track.Ended.Sub(track.Began), p.timed+1
	}
	delete(p.doing, subject)
	delete(p.done, subject)
	delete(p.skipped, subject)
	p.active = slices.DeleteFunc(p.active, func(s string) bool { return s == subject })
	p.notePower(subject, track)
	if track.Outcome == journal.Skipped || track.Outcome == journal.Blocked {
		p.skipped[subject] = true
	} else {
		p.done[subject] = true
	}
	if track.PassedOver() {
		p.passedOver.add(p.items[subject].Name, track)
	}
	// A rescue may go beyond what the session set out to do.
	p.total = max(p.total, len(p.done)+len(p.skipped))
}

// sawWholeMove reports whether an attempt's time says how long the others will take. A rescue's does not.
func (p *Progress) sawWholeMove(track journal.Track) bool {
	foundDown := track.Attempt != nil && track.Attempt.Down
	wasWorkedOn := track.Outcome != journal.Skipped && len(track.OwnSteps()) > 0
	return wasWorkedOn && !track.Began.Before(p.began) && !foundDown && track.NodeGroup == nil
}

// status counts, and estimates the time left from the VMs that have finished.
func (p *Progress) status() string {
	status, left := fmt.Sprintf("%d of %d", len(p.done), p.total), p.total-len(p.done)-len(p.skipped)
	if p.hasVMs {
		status += fmt.Sprintf(", %d down", len(p.down))
	}
	if len(p.skipped) > 0 {
		status += fmt.Sprintf(", %d skipped", len(p.skipped))
	}
	if p.interrupted {
		return status
	}
	if width := p.recentWidth(); left > 0 && p.timed > 0 {
		rounds := (left + width - 1) / width
		status += ", about " + text.Duration(p.spent/time.Duration(p.timed)*time.Duration(rounds)) + " left"
	}
	if !p.deadline.IsZero() && left > 0 {
		status += ", deadline in " + text.Duration(max(0, time.Until(p.deadline)))
	}
	return status
}

// recentWidth is how wide the run has been of late, which full nodes or partners can keep below what was asked.
func (p *Progress) recentWidth() int {
	if p.timed <= p.canaries {
		return p.width
	}
	return min(p.width, slices.Max(p.widths))
}

func (p *Progress) update(change func()) {
	p.mu.Lock()
	change()
	line, going := p.status(), p.going
	if p.interrupted {
		line = "INTERRUPTED, finishing (Ctrl-C again leaves): " + line
	}
	for _, subject := range p.active[:min(len(p.active), 4)] {
		line += "; " + p.items[subject].Name + " " + p.doing[subject]
	}
	p.mu.Unlock()
	if going {
		p.console.Progress(line)
	}
}
