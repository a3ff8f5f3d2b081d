package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// progress turns journal records into log lines, events and the spinner's line.
type progress struct {
	*app
	runID    string
	items    map[string]plan.Item
	width    int
	deadline time.Time

	mu    sync.Mutex
	total int
	done  map[string]bool
	// active lists the subjects in flight, oldest first, and doing their steps.
	active []string
	doing  map[string]string
	// spent and timed give the mean time of the attempts that have ended.
	spent time.Duration
	timed int
}

func newProgress(a *app, run *journal.Run, session journal.Session, deadline time.Time) *progress {
	p := &progress{
		app: a, runID: run.ID, items: map[string]plan.Item{}, deadline: deadline, done: map[string]bool{}, doing: map[string]string{},
	}
	for _, item := range run.Plan.Items() {
		p.items[item.Subject] = item
	}
	for _, subject := range session.Subjects {
		if session.Direction == journal.Forward || run.Track(subject).Changed {
			p.total++
		}
	}
	p.width = session.Pace.Width(p.total)
	return p
}

var stepWords = map[journal.StepName]string{
	journal.Reserve: "reserving address", journal.Stop: "stopping", journal.SetPlatform: "setting the minimum CPU platform",
	journal.SetScheduling: "setting scheduling", journal.Start: "starting", journal.MoveLive: "moving live",
	journal.CopyTemplate: "creating template", journal.BeginRoll: "rolling to", journal.RestorePolicy: "setting the update policy, with template",
	journal.CreatePool: "creating pool", journal.SetAutoscaling: "setting the autoscaling of", journal.Cordon: "cordoning", journal.Uncordon: "uncordoning",
	journal.Drain: "draining", journal.DeletePool: "deleting",
}

func (p *progress) observe(record journal.Record, track journal.Track) {
	item := p.items[record.Subject]
	if p.format == report.NDJSON {
		p.console.Event(report.Event(p.runID, item, record, track))
	}
	log := func(format string, args ...any) { p.console.Log(item.Name + ": " + fmt.Sprintf(format, args...)) }
	switch record.Kind {
	case journal.Invoked:
		p.console.Log(fmt.Sprintf("run %s: %s began", p.runID, record.Session.Command))
		p.update(func() {})
	case journal.Intended:
		words := strings.TrimSpace(cmp.Or(stepWords[record.Step], string(record.Step)) + " " + record.Detail)
		if e := track.Attempt; e != nil && !e.Adopted && track.Cause == "" && (record.Step == journal.Stop || len(track.Steps) == track.FirstStep+1 && record.Step != journal.Reserve) {
			// If the journal is lost, this line is enough to put the VM back by hand.
			log("%s; it was %s in %s/%s with %s", words, e.Status, e.Project, e.Zone, e.Before)
		} else if !p.console.Animated() {
			log("%s", words)
		}
		p.update(func() { p.begin(record.Subject, words) })
	case journal.Finished:
		if record.Error != "" {
			log("%s failed: %s", record.Step, record.Error)
		}
	case journal.Reversing:
		log("putting it back")
	case journal.Concluded:
		var status string
		p.update(func() { p.end(record.Subject, track); status = p.status() })
		log("%s (%s)", describeResult(track), status)
	}
}

func describeResult(track journal.Track) string {
	words := string(track.Outcome)
	if seen := track.Seen; seen != nil && seen.Node != "" && track.Outcome == journal.Moved {
		words += " to " + seen.Node
	}
	if track.Downtime > 0 && !track.Outcome.Stranded() {
		words += ", down " + text.Duration(track.Downtime)
	}
	if track.Reason != "" && track.Outcome != journal.RolledBack {
		words += ": " + strings.TrimSuffix(track.Reason, ".")
	}
	if codes := track.Findings.Blockers(); len(codes) > 0 {
		words += ": " + strings.Join(codes, ", ")
	}
	return words
}

func (p *progress) begin(subject, words string) {
	if _, known := p.doing[subject]; !known {
		p.active = append(p.active, subject)
	}
	p.doing[subject] = words
	delete(p.done, subject)
}

func (p *progress) end(subject string, track journal.Track) {
	if _, worked := p.doing[subject]; worked && track.Outcome != journal.Skipped && time.Since(track.Began) < 24*time.Hour {
		p.spent, p.timed = p.spent+track.Ended.Sub(track.Began), p.timed+1
	}
	delete(p.doing, subject)
	p.active, p.done[subject] = slices.DeleteFunc(p.active, func(s string) bool { return s == subject }), true
}

// status counts, and estimates the time left from the VMs that have finished.
func (p *progress) status() string {
	status, left := fmt.Sprintf("%d of %d", len(p.done), p.total), p.total-len(p.done)
	if rounds := (left + p.width - 1) / p.width; left > 0 && p.timed > 0 {
		status += ", about " + text.Duration(p.spent/time.Duration(p.timed)*time.Duration(rounds)) + " left"
	}
	if !p.deadline.IsZero() && left > 0 {
		status += ", deadline in " + text.Duration(max(0, time.Until(p.deadline)))
	}
	return status
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	change()
	line := p.status()
	for _, subject := range p.active[:min(len(p.active), 4)] {
		line += "; " + p.items[subject].Name + " " + p.doing[subject]
	}
	p.mu.Unlock()
	p.console.Progress(line)
}
