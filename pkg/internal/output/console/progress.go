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
	events bool
	runID  string
	items  map[string]plan.Item
	names  plan.Namer
	hasVMs bool
	// isBrief leaves all but the exceptions out of the log.
	isBrief bool
	// estimate is the plan's for the whole session; 0 if it has none.
	estimate time.Duration
	// callsBefore were made before the session, which may make callsPerMinute; 0 for any number.
	callsBefore, callsPerMinute int64
	width                       int
	began, deadline             time.Time

	mu    sync.Mutex
	total int
	// done has the subjects whose attempts have ended, skipped those that got none, and down the VMs that are out of service.
	done, skipped, down map[string]bool
	passedOver          passedOver
	// going is set from the session's first record to its last.
	going, interrupted bool
	// active lists the subjects in flight, oldest first, and doing their steps.
	active []string
	doing  map[string]activity
	// spent and timed give the mean time of the attempts that have ended.
	spent time.Duration
	timed int
	// widths has how many were in flight as each of the latest attempts began, and canaries how many go first, alone.
	widths   []int
	canaries int
}

// activity is what a subject in flight is at.
type activity struct {
	words string
	since time.Time
}

// NewProgress returns the display of a session that is about to begin.
func NewProgress(out *Console, events bool, run *journal.Run, session journal.Session, deadline time.Time) *Progress {
	p := &Progress{
		console: out, events: events, runID: run.ID, names: run.Plan.Namer(), hasVMs: len(run.Plan.Instances) > 0,
		items: map[string]plan.Item{}, began: time.Now(), deadline: deadline,
		done: map[string]bool{}, skipped: map[string]bool{}, down: map[string]bool{}, doing: map[string]activity{},
	}
	for _, item := range run.Plan.Items() {
		p.items[item.Subject] = item
		p.notePower(item.Subject, run.Track(item.Subject))
	}
	for _, subject := range session.Subjects {
		if p.counts(subject) && (session.Direction == journal.Forward || run.Track(subject).Changed) {
			p.total++
		}
	}
	p.width, p.canaries = session.Pace.Width(p.total), session.Pace.Canary
	p.callsBefore, p.callsPerMinute = out.calls.Load(), int64(session.Pace.RequestsPerMinute)
	p.isBrief = out.ErrScreen().Summarises && (out.Animated() || p.total > report.MostRows)
	if isWholePlan := len(run.Sessions) == 0 && len(run.DeferredWaves()) == 0; isWholePlan {
		p.estimate = time.Duration(run.Plan.Estimate.Seconds * float64(time.Second))
	}
	return p
}

// counts reports whether a subject is among the totals. Beside VMs, node groups are only a means.
func (p *Progress) counts(subject string) bool {
	return !p.hasVMs || p.items[subject].Kind != plan.KindNodeGroup
}

// LogRoutine writes a line that needs nobody's attention, unless the log is to have only the exceptions.
func (p *Progress) LogRoutine(line string) {
	if !p.isBrief {
		p.console.Log(line)
	}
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
	about := func(format string, args ...any) string {
		return p.names.Item(item) + ": " + fmt.Sprintf(format, args...)
	}
	log := func(format string, args ...any) { p.console.Log(about(format, args...)) }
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
			p.LogRoutine(about("%s; it was %s in %s/%s with %s", words, e.Status, e.Project, e.Zone, e.Before))
		} else {
			p.LogRoutine(about("%s", words))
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
		p.conclude(item, track)
	case journal.Ended:
		var lines []string
		p.update(func() { p.going, lines = false, p.passedOver.take() })
		p.console.EndProgress()
		for _, line := range lines {
			p.console.Log(line)
		}
	}
}

func (p *Progress) conclude(item plan.Item, track journal.Track) {
	var status string
	var endsATenth bool
	p.update(func() {
		tenth := func() int { return 10 * len(p.done) / max(1, p.total) }
		before := tenth()
		p.end(item.Subject, track)
		status, endsATenth = p.status(), tenth() > before
	})
	line := fmt.Sprintf("%s: %s (%s)", p.names.Item(item), describeResult(track), status)
	// A VM that has been put back has had its line, with the reason.
	isNews := !slices.Contains([]journal.Outcome{journal.Moved, journal.Unchanged, journal.RolledBack}, track.Outcome)
	switch {
	case track.PassedOver():
	case isNews, endsATenth && !p.console.Animated():
		// Without a live block, a few such lines are all that shows how far a brief log's run is.
		p.console.Log(line)
	default:
		p.LogRoutine(line)
	}
}

// Interrupted keeps the notice of a Ctrl-C in the live block, where the log cannot push it out of view.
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
	p.doing[subject] = activity{words: words, since: time.Now()}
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
	switch {
	case !p.counts(subject):
	case track.Outcome == journal.Skipped || track.Outcome == journal.Blocked:
		p.skipped[subject] = true
	default:
		p.done[subject] = true
	}
	if track.PassedOver() {
		p.passedOver.add(p.names.Item(p.items[subject]), track)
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

func (p *Progress) update(change func()) {
	p.mu.Lock()
	change()
	going := p.going
	p.mu.Unlock()
	if going {
		p.console.showBlock(p.block)
	}
}
