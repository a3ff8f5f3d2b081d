package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/soletenant/soletenant/pkg/internal/text"
)

const columnGap = "  "

var ansiColours = map[tone]string{good: "32", caution: "33", bad: "31"}

func firstWord(cell string) string {
	word, _, _ := strings.Cut(cell, " ")
	return word
}

func (s Screen) paint(cell string, t tone) string {
	if !s.Colour || t == "" {
		return cell
	}
	return "\x1b[" + ansiColours[t] + "m" + cell + "\x1b[0m"
}

// textWriter collects paragraphs, which it separates with empty lines.
type textWriter struct {
	Screen
	lines []string
}

func (t *textWriter) gap() {
	if len(t.lines) > 0 && t.lines[len(t.lines)-1] != "" {
		t.lines = append(t.lines, "")
	}
}

// wrap keeps prose to a readable width even on a wide terminal.
func (t *textWriter) wrap(indent, s string, colour tone) {
	for _, line := range text.Wrap(text.Line(s), min(t.Width, 100)-len(indent)) {
		t.lines = append(t.lines, indent+t.paint(line, colour))
	}
}

func writeText(w *bufio.Writer, sections []section, screen Screen) error {
	t := &textWriter{Screen: screen}
	for _, s := range sections {
		t.gap()
		for _, f := range s.Facts {
			t.wrap("", f.Name+": "+f.Value, "")
		}
		if s.Table != nil && len(s.Table.Rows) > 0 {
			if err := t.table(*s.Table); err != nil {
				return err
			}
		}
		for _, group := range s.Findings {
			t.findings(group)
		}
		for _, paragraph := range s.Text {
			colour := tone("")
			if s.Alarm {
				colour = bad
			}
			t.wrap("", paragraph, colour)
		}
		// A command stays on one line, to be copied.
		for _, command := range s.Commands {
			t.lines = append(t.lines, "  "+text.Line(command))
		}
	}
	_, _ = w.WriteString(strings.TrimRight(strings.Join(t.lines, "\n"), "\n") + "\n")
	return nil
}

func (t *textWriter) findings(group findingGroup) {
	const mostCases, mostNames = 12, 12
	t.gap()
	t.lines = append(t.lines, t.paint(text.Line(group.Title()), tones[group.Severity]))
	for i, c := range group.Cases {
		if i == mostCases {
			t.wrap("  ", fmt.Sprintf("... and %d more; --format json or markdown has them all.", len(group.Cases)-i), "")
			break
		}
		t.wrap("  ", text.List(c.Names, mostNames)+": "+c.Message, "")
		// Cases that share a remedy print it once, after the last of them.
		if last := i+1 == min(len(group.Cases), mostCases); c.Remedy != "" && (last || group.Cases[i+1].Remedy != c.Remedy) {
			t.wrap("    ", c.Remedy, "")
		}
	}
}

func (tb table) width() int {
	total := -len(columnGap)
	for c, col := range tb.Columns {
		widest := len(col.Name)
		for _, row := range tb.Rows {
			widest = max(widest, utf8.RuneCountInString(row[c]))
		}
		total += widest + len(columnGap)
	}
	return total
}

func (tb table) without(c int) table {
	rows := make([][]string, len(tb.Rows))
	for r, row := range tb.Rows {
		rows[r] = slices.Delete(slices.Clone(row), c, c+1)
	}
	return table{Columns: slices.Delete(slices.Clone(tb.Columns), c, c+1), Rows: rows}
}

// table never cuts a cell. To fit, it drops spare columns, then moves columns
// that say one thing above the table, and at last lets rows run over lines.
func (t *textWriter) table(original table) error {
	tb := table{Columns: original.Columns}
	for _, row := range original.Rows {
		cells := make([]string, len(row))
		for c, cell := range row {
			cells[c] = cmp.Or(text.Line(cell), "-")
		}
		tb.Rows = append(tb.Rows, cells)
	}
	for c := len(tb.Columns) - 1; c > 0 && tb.width() > t.Width; c-- {
		if tb.Columns[c].Spare {
			tb = tb.without(c)
		}
	}
	for c := 1; c < len(tb.Columns) && tb.width() > t.Width; c++ {
		if !tb.Columns[c].Toned && !strings.HasPrefix(tb.Rows[0][c], "[") && !slices.ContainsFunc(tb.Rows, func(row []string) bool { return row[c] != tb.Rows[0][c] }) {
			t.wrap("", tb.Columns[c].Name+": "+tb.Rows[0][c], "")
			tb, c = tb.without(c), c-1
		}
	}
	if tb.width() > t.Width {
		t.folded(tb)
		return nil
	}
	return t.aligned(tb)
}

func (t *textWriter) cell(col column, cell string) string {
	if col.Toned {
		return t.paint(cell, tones[firstWord(cell)])
	}
	return cell
}

func (t *textWriter) aligned(tb table) error {
	var out strings.Builder
	writer := tablewriter.NewTable(&out,
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}})),
		tablewriter.WithPadding(tw.Padding{Right: columnGap, Overwrite: true}),
		tablewriter.WithHeaderAlignment(tw.AlignLeft), tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	header := make([]string, len(tb.Columns))
	for c, col := range tb.Columns {
		header[c] = col.Name
		for _, row := range tb.Rows {
			row[c] = t.cell(col, row[c])
		}
	}
	writer.Header(header)
	if err := cmp.Or(writer.Bulk(tb.Rows), writer.Render()); err != nil {
		return err
	}
	for line := range strings.Lines(out.String()) {
		t.lines = append(t.lines, strings.TrimRight(line, " \n"))
	}
	return nil
}

// folded writes each row as its name and verdict, with the other cells beneath.
func (t *textWriter) folded(tb table) {
	for _, row := range tb.Rows {
		head, length := row[0], len(row[0])
		var rest []string
		for c, col := range tb.Columns[1:] {
			if cell := row[c+1]; col.Toned && !strings.Contains(col.Name, " ") && length+len(columnGap)+len(cell) <= t.Width {
				head, length = head+columnGap+t.cell(col, cell), length+len(columnGap)+len(cell)
			} else if cell != "-" {
				rest = append(rest, strings.ToLower(col.Name)+": "+cell)
			}
		}
		if t.lines = append(t.lines, head); len(rest) > 0 {
			t.wrap("  ", strings.Join(rest, ", "), "")
		}
	}
}
