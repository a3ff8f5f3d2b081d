package report

import (
	"bufio"
	_ "embed"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

//go:embed page.html
var page string

// longList is the length above which audit detail starts folded.
const longList = 60

func writeHTML(w *bufio.Writer, title string, sections []section) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"text": text.Line,
		"join": func(names []string) string { return strings.Join(names, ", ") },
		"tone": func(cell string) tone { return tones[firstWord(cell)] },
		"prose": func(s string) template.HTML {
			return template.HTML(prose(s, func(s string) string { return template.HTMLEscapeString(text.Line(s)) }, "<code>", "</code>"))
		},
		"node":   nodeName,
		"gauges": gauges,
		"long":   func(n int) bool { return n > longList },
	}).Parse(page)
	if err != nil {
		return err
	}
	return parsed.Execute(w, struct {
		Title    string
		Sections []section
	}{title, slices.DeleteFunc(slices.Clone(sections), section.empty)})
}

// gauge is one bar of a node, in percent of its size.
type gauge struct {
	Before, After float64
	Label         string
}

func gauges(l plan.NodeLoad) []gauge {
	one := func(before, after, size int) gauge {
		percent := func(part int) float64 { return float64(min(1000, 1000*part/max(1, size))) / 10 }
		return gauge{percent(before), percent(after), describeLoad(before, after, size)}
	}
	return []gauge{one(l.Before.CPUs, l.After.CPUs, l.Size.CPUs), one(l.Before.MemoryMB/1024, l.After.MemoryMB/1024, l.Size.MemoryMB/1024)}
}

// timeline has one chart for each command that worked on the run, since a
// rollback a week later would otherwise squeeze the rest into nothing.
type timeline struct{ Charts []chart }

type chart struct {
	Title, Middle, Length string
	Lanes                 []lane
}

type lane struct {
	Name  string
	Spans []span
}

// span is a step, placed in percent of its chart.
type span struct {
	From, Width  float64
	Class, Title string
}

func (r *runResult) timeline() *timeline {
	var charts []chart
	for i, session := range r.Sessions {
		next := r.Updated.Add(time.Nanosecond)
		if i+1 < len(r.Sessions) {
			next = r.Sessions[i+1].Began
		}
		if c := r.chart(session, next); len(c.Lanes) > 0 {
			charts = append(charts, c)
		}
	}
	if charts == nil {
		return nil
	}
	return &timeline{charts}
}

func (r *runResult) chart(session journal.Session, next time.Time) chart {
	items := r.run.Plan.Items()
	steps := make([][]journal.Step, len(items))
	length := time.Millisecond
	for i, item := range items {
		steps[i] = slices.DeleteFunc(r.run.Track(item.Subject).Steps, func(s journal.Step) bool { return s.Began.Before(session.Began) || !s.Began.Before(next) })
		for k := range steps[i] {
			if step := &steps[i][k]; step.Ended.IsZero() || step.Ended.After(next) {
				step.Ended, step.Unseen = step.Began, true
			}
			length = max(length, steps[i][k].Ended.Sub(session.Began))
		}
	}
	c := chart{Title: session.Command + ", from " + stamp(session.Began), Middle: text.Duration(length / 2), Length: text.Duration(length)}
	percent := func(d time.Duration) float64 { return float64(10000*d.Microseconds()/length.Microseconds()) / 100 }
	for i, item := range items {
		l := lane{Name: item.Name}
		for _, step := range steps[i] {
			took := step.Ended.Sub(step.Began)
			s := span{From: percent(step.Began.Sub(session.Began)), Width: max(0.2, percent(took)), Class: "change", Title: string(step.Name) + ", " + text.Duration(took)}
			switch {
			case !step.Succeeded():
				s.Class, s.Title = "fault", s.Title+" "+step.Error
			case step.Undo && session.Direction == journal.Forward:
				s.Class = "undo"
			case step.Name == plan.Stop || step.Name == plan.Start:
				s.Class = string(step.Name)
			}
			l.Spans = append(l.Spans, s)
		}
		if len(l.Spans) > 0 {
			c.Lanes = append(c.Lanes, l)
		}
	}
	return c
}
