// Package report turns plans, runs, nodes and sizes into one model, and that
// model into each output format. Text from users or the API is escaped by the
// format that writes it, and nowhere else.
package report

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// SchemaVersion is the format of the JSON of runs and listings. It rises whenever a field of theirs goes, or changes its meaning.
const SchemaVersion = 2

// Format is a value of --format.
type Format string

// The formats.
const (
	Table     Format = "table"
	JSON      Format = "json"
	NDJSON    Format = "ndjson"
	YAML      Format = "yaml"
	CSV       Format = "csv"
	Markdown  Format = "markdown"
	HTML      Format = "html"
	Terraform Format = "terraform"
	None      Format = "none"
)

// Formats lists them all.
var Formats = []Format{Table, JSON, NDJSON, YAML, CSV, Markdown, HTML, Terraform, None}

// Document is one result, ready for any format.
type Document struct {
	title string
	// event names the document in ndjson.
	event string
	// data is what JSON and YAML show.
	data func() (json.RawMessage, error)
	// rows is what a projection shows of that.
	rows rowSource
	// records is what CSV shows, header first.
	records func() [][]string
	// sections is what people read. review asks for those of a change review too.
	sections func(review bool) []section
	// summary is nil if a terminal gets those too.
	summary   *summary
	resources func() []resource
	// plain, if not nil, is lines that stand in for the table.
	plain []string
	// Simulated marks the result of the demo.
	Simulated bool
	// Flags are added to the commands that findings advise, so that those work when they are pasted.
	Flags []string
}

func marshal[T any](value T) func() (json.RawMessage, error) {
	return func() (json.RawMessage, error) { return json.Marshal(value) }
}

// section has a heading, and then whichever of its parts are set, in this order.
type section struct {
	// Heading is left out on a terminal.
	Heading  string
	Facts    []fact
	Table    *table
	Findings []findingGroup
	Text     []string
	Commands []string
	// Examples stand for AllCommands, which are too many to read. Only HTML has those.
	Examples    []example
	AllCommands []string
	Nodes       []plan.NodeLoad
	Timeline    []chart
	Alarm       bool
	// Opening sections make up a ticket's first screen, so nothing in them is folded.
	Opening bool
}

func (s section) empty() bool {
	parts := len(s.Facts) + len(s.Findings) + len(s.Text) + len(s.Commands) + len(s.Examples) + len(s.Nodes)
	return parts == 0 && (s.Table == nil || len(s.Table.Rows) == 0) && len(s.Timeline) == 0
}

type fact struct{ Name, Value string }

// tone is how good a word such as an outcome is.
type tone string

const (
	good    tone = "good"
	caution tone = "caution"
	bad     tone = "bad"
	chosen  tone = "chosen"
)

var tones = map[string]tone{
	"moved": good, "yes": good, "ok": good, "finished": good, "ready": good, "deleted": good,
	"skipped": caution, "rolled-back": caution, "incomplete": caution, "warning": caution, "unfinished": caution, "changed": caution,
	"blocked": bad, "blocker": bad, "failed": bad, "down": bad, "unknown": bad, "no": bad, "damaged": bad,
	"blockers": bad, "warnings": caution, "accepted": chosen,
}

const simulatedNotice = "Simulated: no real VM was touched, and the times are not Google Cloud's."

// Screen is where a table is going.
type Screen struct {
	Width  int
	Colour bool
	// Summarises is set for a terminal, where a long report would scroll away. Details asks that nothing be cut.
	Summarises, Details bool
}

// Write renders the document.
func (d *Document) Write(destination io.Writer, format Format, screen Screen) error {
	// The renderers leave errors to the buffer, which keeps the first.
	w := bufio.NewWriterSize(destination, 64<<10)
	var err error
	switch format {
	case JSON, NDJSON, YAML:
		err = d.writeData(w, format)
	case CSV:
		err = writeCSV(w, d.records())
	case None:
	case Markdown:
		_, _ = w.WriteString(d.markdown())
	case HTML:
		err = writeHTML(w, d.title, d.read(true))
	case Terraform:
		writeTerraform(w, d.resources())
	default:
		err = d.writeTable(w, screen)
	}
	if err != nil {
		return err
	}
	return w.Flush()
}

func (d *Document) read(review bool) []section { return d.completed(d.sections(review)) }

// completed adds what the document knows and its sections do not.
func (d *Document) completed(sections []section) []section {
	for _, s := range sections {
		for _, group := range s.Findings {
			for i, c := range group.Cases {
				group.Cases[i].Remedy = diag.Text{Words: c.Remedy, Commands: c.commands}.Render(d.Flags)
			}
		}
	}
	if d.Simulated {
		return append([]section{{Text: []string{simulatedNotice}, Opening: true}}, sections...)
	}
	return sections
}

// markdown fits a plan or a run into a comment. A listing is asked for to get its rows, so it is never cut.
func (d *Document) markdown() string {
	sections := d.read(true)
	whole := wholeMarkdown(d.title, sections)
	if isTicket := d.event == "plan" || d.event == "result"; !isTicket || len(whole) <= commentRoom {
		return whole
	}
	return cappedMarkdown(d.title, sections)
}

func (d *Document) writeTable(w *bufio.Writer, screen Screen) error {
	var lines []string
	var err error
	switch {
	case d.plain != nil:
		for _, line := range d.plain {
			lines = append(lines, text.Line(line))
		}
	case d.summary == nil || !screen.Summarises:
		lines, err = (&textWriter{Screen: screen}).write(d.read(false))
	case d.summary.hasMany:
		lines, err = summaryLines(d.completed(d.summary.sections()), screen)
	default:
		lines, err = (&textWriter{Screen: screen}).write(d.completed(d.summary.sections()))
	}
	for _, line := range lines {
		_, _ = w.WriteString(line + "\n")
	}
	return err
}
