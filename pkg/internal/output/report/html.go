package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

var (
	//go:embed page.html
	page string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// longList is the length above which a timeline also gets an overview.
const longList = 60

// htmlPage is what the template is given.
type htmlPage struct {
	Title string
	// Opening is a ticket's first screen, and Sections are the rest.
	Opening, Sections []section
	Style             template.CSS
	Script            template.JS
	// ScriptHash lets the page's policy allow our script and no other.
	ScriptHash string
}

// HasContents reports whether some table is so long that the sections after it need links.
func (p htmlPage) HasContents() bool {
	return slices.ContainsFunc(p.Sections, func(s section) bool { return s.Table != nil && len(s.Table.Rows) > mostUnfolded })
}

func writeHTML(w *bufio.Writer, title string, sections []section) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"text": text.Line,
		"join": func(names []string) string { return strings.Join(names, ", ") },
		"tone": toneOf,
		"prose": func(s string) template.HTML {
			return template.HTML(prose(s, func(s string) string { return template.HTMLEscapeString(text.Line(s)) }, "<code>", "</code>"))
		},
		"cell":   htmlCell,
		"node":   nodeName,
		"gauges": gauges,
		"long":   func(n int) bool { return n > longList },
		"folds":  func(n int) bool { return n > mostUnfolded },
	}).Parse(page)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(pageScript))
	content := htmlPage{
		Title: title, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	for _, s := range sections {
		switch {
		case s.empty():
		case s.Opening:
			content.Opening = append(content.Opening, s)
		default:
			content.Sections = append(content.Sections, s)
		}
	}
	return parsed.Execute(w, content)
}

func toneOf(words string) tone { return tones[strings.ToLower(firstWord(words))] }

// tableCell is a cell with what the page needs to lay it out and sort it.
type tableCell struct{ Text, Class, SortValue string }

func htmlCell(c column, content cell) tableCell {
	// Only long words may break anywhere. If all could, a narrow page would break the short ones too.
	const longestUnbroken = 16
	shown := tableCell{Text: text.Line(content.Text)}
	switch {
	case slices.ContainsFunc(strings.Fields(shown.Text), func(word string) bool { return len(word) > longestUnbroken }):
		shown.Class = "long"
	case c.Toned:
		shown.Class = string(toneOf(content.Text))
	}
	if content.isAmount {
		shown.SortValue = strconv.FormatFloat(content.value, 'f', -1, 64)
	}
	return shown
}

// gauge is one bar of a node, in percent of its size.
type gauge struct {
	Before, After float64
	Label         string
	// Used is what it is sorted by.
	Used int
}

func gauges(l plan.NodeLoad) []gauge {
	one := func(before, after, size int) gauge {
		percent := func(part int) float64 { return float64(min(1000, 1000*part/max(1, size))) / 10 }
		return gauge{percent(before), percent(after), describeLoad(before, after, size), after}
	}
	return []gauge{one(l.Before.CPUs, l.After.CPUs, l.Size.CPUs), one(l.Before.MemoryMB/1024, l.After.MemoryMB/1024, l.Size.MemoryMB/1024)}
}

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

// timeline has one chart for each command that worked on the run, since a
// rollback a week later would otherwise squeeze the rest into nothing.
func (r *runResult) timeline() (charts []chart) {
	for i, session := range r.Sessions {
		next := r.Updated.Add(time.Nanosecond)
		if i+1 < len(r.Sessions) {
			next = r.Sessions[i+1].Began
		}
		if c := r.chart(session, next); len(c.Lanes) > 0 {
			charts = append(charts, c)
		}
	}
	return charts
}

func (r *runResult) chart(session journal.Session, next time.Time) chart {
	items := r.run.Plan.Items()
	steps := make([][]journal.Step, len(items))
	checks := make([][]journal.HookRun, len(items))
	length := time.Millisecond
	for i, item := range items {
		checks[i] = slices.DeleteFunc(slices.Clone(r.run.Track(item.Subject).Hooks), func(run journal.HookRun) bool {
			return run.ForPartner || run.Began.Before(session.Began) || !run.Ended.After(run.Began) || !run.Ended.Before(next)
		})
		for _, run := range checks[i] {
			length = max(length, run.Ended.Sub(session.Began))
		}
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
		for _, run := range checks[i] {
			took := run.Ended.Sub(run.Began)
			s := span{From: percent(run.Began.Sub(session.Began)), Width: percent(took), Class: "check", Title: string(run.Hook) + ", " + text.Duration(took)}
			if run.Result == journal.HookFailed {
				s.Class, s.Title = "fault", s.Title+" "+run.Error
			}
			l.Spans = append(l.Spans, s)
		}
		if len(l.Spans) > 0 {
			c.Lanes = append(c.Lanes, l)
		}
	}
	return c
}
