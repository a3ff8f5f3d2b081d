package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file fits a table to a terminal. No name is ever cut.

const (
	columnGap    = "  "
	shortestCell = len("us-central1-a")
)

func (tb table) columnWidth(c int) int {
	widest := len(tb.Columns[c].Name)
	for _, row := range tb.Rows {
		widest = max(widest, utf8.RuneCountInString(row[c].Text))
	}
	return widest
}

func (tb table) width() int { return tb.widthWithin(math.MaxInt) }

func (tb table) without(c int) table {
	rows := make([][]cell, len(tb.Rows))
	for r, row := range tb.Rows {
		rows[r] = slices.Delete(slices.Clone(row), c, c+1)
	}
	tb.Columns, tb.Rows = slices.Delete(slices.Clone(tb.Columns), c, c+1), rows
	return tb
}

// table drops spare columns to fit, and then moves columns that say one thing above the table.
// If that is not enough, a table of VMs is squeezed, and the rows of any other run over several lines.
func (t *textWriter) table(original table) error {
	tb := original
	tb.Rows = nil
	for _, row := range original.Rows {
		cells := make([]cell, len(row))
		for c := range row {
			cells[c].Text = cmp.Or(text.Line(row[c].Text), "-")
		}
		tb.Rows = append(tb.Rows, cells)
	}
	for c := len(tb.Columns) - 1; c > 0 && tb.width() > t.Width; c-- {
		if tb.Columns[c].Spare {
			tb = tb.without(c)
		}
	}
	for c := 1; c < len(tb.Columns) && tb.width() > t.Width; c++ {
		first := tb.Rows[0][c].Text
		isAlwaysTheSame := !slices.ContainsFunc(tb.Rows, func(row []cell) bool { return row[c].Text != first })
		if isAlwaysTheSame && !tb.Columns[c].Toned && !tb.Columns[c].IsReadDown {
			t.wrap("", tb.Columns[c].Name+": "+first, "")
			tb, c = tb.without(c), c-1
		}
	}
	switch {
	case tb.width() <= t.Width:
		return t.aligned(tb)
	case tb.OfVMs:
		return t.squeezed(tb)
	}
	t.folded(tb)
	return nil
}

// leastNeeded are the columns that a table of VMs can do without, in the order in which they go.
var leastNeeded = []string{"FROM", "TENANCY", "PROJECT", "DOWNTIME", "NODE", "ZONE", "OUT", "START", "TO", "WAVE"}

// squeezed keeps the header and one line for each VM. Long values lose their
// middles, with a key below. Where that would leave too little of them, a column is left out.
func (t *textWriter) squeezed(tb table) error {
	var leftOut []string
	namesakes := tb.hasNamesakes()
	for _, name := range leastNeeded {
		c := slices.Index(tb.columnNames(), name)
		tellsApart := namesakes && (name == "PROJECT" || name == "ZONE")
		if c > 0 && !tellsApart && tb.widthWithin(shortestCell) > t.Width {
			tb, leftOut = tb.without(c), append(leftOut, name)
		}
	}
	limit := t.Width
	for limit > shortestCell && tb.widthWithin(limit) > t.Width {
		limit--
	}
	key := tb.shorten(max(limit, shortestCell))
	if err := t.aligned(tb); err != nil {
		return err
	}
	for _, entry := range key {
		t.wrap("  ", entry, "")
	}
	if len(leftOut) > 0 {
		t.wrap("  ", "There is no room for "+strings.Join(leftOut, ", ")+". Widen the terminal, or use --format markdown.", "")
	}
	return nil
}

func (tb table) hasNamesakes() bool {
	names := map[string]bool{}
	for _, row := range tb.Rows {
		names[row[0].Text] = true
	}
	return len(names) < len(tb.Rows)
}

// widthWithin is the table's width once every cell but the VM's name is within a limit.
func (tb table) widthWithin(limit int) int {
	total := tb.columnWidth(0)
	for c := 1; c < len(tb.Columns); c++ {
		total += len(columnGap) + min(limit, tb.columnWidth(c))
	}
	return total
}

// shorten takes the middle out of the values past a limit, and returns the key to them.
func (tb table) shorten(limit int) (key []string) {
	taken, shortForms := map[string]bool{}, map[string]string{}
	for _, row := range tb.Rows {
		for c := 1; c < len(row); c++ {
			whole := []rune(row[c].Text)
			if len(whole) <= limit {
				continue
			}
			// Values that differ only in their middles are told apart by a number.
			for n, mark := 2, "~"; shortForms[row[c].Text] == ""; n, mark = n+1, fmt.Sprintf("~%d~", n) {
				kept := limit - len(mark)
				if short := string(whole[:kept/2]) + mark + string(whole[len(whole)-(kept+1)/2:]); !taken[short] {
					taken[short], shortForms[row[c].Text] = true, short
					key = append(key, short+" is "+row[c].Text)
				}
			}
			row[c].Text = shortForms[row[c].Text]
		}
	}
	return key
}

func (t *textWriter) painted(col column, shown string) string {
	if col.Toned {
		return t.paint(shown, tones[firstWord(shown)])
	}
	return shown
}

func (t *textWriter) aligned(tb table) error {
	rows := tb.texts()
	for _, row := range rows {
		for c, col := range tb.Columns {
			row[c] = t.painted(col, row[c])
		}
	}
	lines, err := align(tb.columnNames(), rows, false)
	t.lines = append(t.lines, lines...)
	return err
}

// align gives a table's lines. header may be nil.
func align(header []string, rows [][]string, boxed bool) (lines []string, err error) {
	look := tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}}
	padding := tw.Padding{Right: columnGap, Overwrite: true}
	if boxed {
		look, padding = tw.Rendition{Symbols: tw.NewSymbols(tw.StyleLight)}, tw.PaddingDefault
	}
	var out strings.Builder
	writer := tablewriter.NewTable(&out,
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithRenderer(renderer.NewBlueprint(look)), tablewriter.WithPadding(padding),
		tablewriter.WithHeaderAlignment(tw.AlignLeft), tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	if header != nil {
		writer.Header(header)
	}
	err = cmp.Or(writer.Bulk(rows), writer.Render())
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines, err
}

// folded writes each row as its name and verdict, with the other cells beneath.
func (t *textWriter) folded(tb table) {
	for _, row := range tb.texts() {
		head, length := row[0], len(row[0])
		var rest []string
		for c, col := range tb.Columns[1:] {
			if cell := row[c+1]; col.Toned && !strings.Contains(col.Name, " ") && length+len(columnGap)+len(cell) <= t.Width {
				head, length = head+columnGap+t.painted(col, cell), length+len(columnGap)+len(cell)
			} else if cell != "-" {
				rest = append(rest, strings.ToLower(col.Name)+": "+cell)
			}
		}
		t.lines = append(t.lines, head)
		if len(rest) > 0 {
			t.wrap("  ", strings.Join(rest, ", "), "")
		}
	}
}
