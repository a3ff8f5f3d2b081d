package request

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// layout is where a table begins and how its cells are separated.
type layout struct {
	// text starts at the header, which is on line firstLine.
	text      string
	firstLine int
	// above is the title rows.
	above string
	// separator is a space for the aligned table that gcloud prints.
	separator rune
	// ragged is set if cells past the last heading are no sign of a stray separator.
	ragged bool
}

const headerSearchLines = 200

var (
	// The last is that of the tables that gcloud draws boxes around.
	usualSeparators = []rune{',', ';', '\t', '|', '│'}
	separatorHint   = regexp.MustCompile(`(?i)^"?sep=(.)"?[,;\t]*$`)
	boxed           = regexp.MustCompile(`^ *[|│]`)
	alignedCell     = regexp.MustCompile(`\S+( \S+)*`)
)

// findHeader looks past title rows for the first line that has a name column.
func findHeader(content string) (layout, bool) {
	separators := usualSeparators
	offset, number := 0, 0
	for line := range strings.Lines(content) {
		number++
		if number > headerSearchLines || len(line) > maxRowBytes {
			break
		}
		here := layout{text: content[offset:], firstLine: number, above: content[:offset]}
		offset += len(line)
		if hint := separatorHint.FindStringSubmatch(strings.TrimRight(line, " \n")); hint != nil {
			separators = []rune(hint[1])
		}
		most := 0
		for _, separator := range slices.Concat(separators, []rune{' '}) {
			if separator == ' ' && boxed.MatchString(line) {
				continue
			}
			if cells := splitLine(line, separator); len(cells) > most && isHeader(cells) {
				here.separator, most = separator, len(cells)
			}
		}
		if most > 0 {
			return here, true
		}
	}
	return layout{}, false
}

var plainHeading = regexp.MustCompile(`^[^-\[{#:][^:]*$`)

func isHeader(cells []string) bool {
	ours, named := 0, false
	for _, cell := range cells {
		if column := columnOf(cell); column != "" && plainHeading.MatchString(text.Trim(cell)) {
			named = named || column.names()
			if !column.incidental() {
				ours++
			}
		}
	}
	// Without a name column it is still the header, and the lack is reported there.
	return named || ours > 1
}

func newCSVReader(source io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func splitLine(line string, separator rune) []string {
	if separator == ' ' {
		return alignedCell.FindAllString(line, -1)
	}
	reader := newCSVReader(strings.NewReader(line), separator)
	reader.LazyQuotes = true
	cells, _ := reader.Read()
	return cells
}

func filledCells(line string, separator rune) []string {
	return slices.DeleteFunc(splitLine(line, separator), func(cell string) bool { return text.Trim(cell) == "" })
}

func (r *batchReader) readTable(l layout) {
	rows := r.delimited
	if l.separator == ' ' {
		rows = r.aligned
	}
	var header []string
	var columns []Column
	var comments commentFinder
	rows(l, func(line int, cells []string) bool {
		switch {
		case header == nil && listsNodes(cells):
			header = cells
		case listsNodes(header):
			r.nodeRow(line, header, cells)
		case header == nil:
			header, columns = cells, r.header(line, cells)
			comments = commentFinder{columns: columns, first: slices.IndexFunc(header, func(cell string) bool { return text.Trim(cell) != "" })}
			r.checkTitles(l, slices.Index(columns, Name))
			return columns != nil
		case slices.Equal(cells, header):
			// Listings of several projects, joined, repeat the header.
		case comments.finds(r, line, cells):
		case continuesHeader(columns, cells):
			r.add(line, "the header goes on in this row. Put all the headings in one row.")
		case l.ragged && len(cells) > len(columns):
			r.foreign(line, "those with no heading")
			r.tableRow(line, columns, cells[:len(columns)])
		default:
			r.tableRow(line, columns, cells)
		}
		return !r.full()
	})
	comments.settle(r)
}

// continuesHeader reports whether a row without a VM has a heading of ours, as under a merged "Target".
func continuesHeader(columns []Column, cells []string) bool {
	found := false
	for i, cell := range cells {
		if i < len(columns) && columns[i].names() && text.Trim(cell) != "" {
			return false
		}
		found = found || slices.Contains(Columns, columnOf(cell))
	}
	return found
}

// checkTitles refuses a row of data above the header, as sorting a sheet with its
// header leaves it. A title has capitals or spaces; a VM's name as listed has neither.
func (r *batchReader) checkTitles(l layout, nameColumn int) {
	for i, line := range strings.Split(l.above, "\n") {
		cells := splitLine(line, l.separator)
		if filled := filledCells(line, l.separator); len(filled) == 2 && slices.Contains(Columns, columnOf(filled[0])) {
			r.note("%s, line %d: %s is above the header, where it has no effect. Give it as a column, or as a flag.", r.file, i+1, text.Quote(text.Trim(filled[0])))
		}
		if nameColumn < 0 || nameColumn >= len(cells) {
			continue
		}
		name := fleet.Link(text.Trim(cells[nameColumn])).Name()
		hasZone := slices.ContainsFunc(cells, func(cell string) bool { return fleet.ZonePattern.MatchString(text.Trim(cell)) })
		if fleet.NamePattern.MatchString(name) && (hasZone || strings.ContainsAny(name, "-0123456789")) {
			r.add(i+1, "%s looks like a VM, but is above the header on line %d. Move the header to the top.", text.Quote(name), l.firstLine)
		}
	}
}

func (r *batchReader) header(line int, headings []string) []Column {
	if !slices.ContainsFunc(headings, func(heading string) bool { return columnOf(heading).names() }) {
		r.lacksNameColumn(line, headings)
		return nil
	}
	columns := make([]Column, len(headings))
	for i, heading := range headings {
		switch column := columnOf(heading); {
		case column == "":
			r.foreign(line, heading)
		case slices.Contains(columns, column) && column.incidental():
		case slices.Contains(columns, column):
			r.add(line, "there are two %s columns. Keep one.", column)
		default:
			columns[i] = column
		}
	}
	// Beside a name column, a display name is only a title.
	if at := slices.Index(columns, displayName); at >= 0 && slices.Contains(columns, Name) {
		columns[at] = ""
	}
	return columns
}

// listsNodes recognises the header of `soletenant nodes --format csv`.
func listsNodes(header []string) bool {
	return len(header) > 2 && header[0] == string(Project) && header[1] == string(Zone) &&
		slices.Contains(header, "free_cpus") && slices.Contains(header, "instances")
}

// nodeRow selects the VMs on a node. Its group and its name say where they are, and so are no target.
func (r *batchReader) nodeRow(line int, header, cells []string) {
	at := slices.Index(header, "instances")
	if at >= len(cells) || slices.Equal(cells, header) {
		return
	}
	for name := range strings.FieldsSeq(cells[at]) {
		if strings.Contains(name, "/") {
			r.row(line, record{Name: name})
		} else {
			r.row(line, record{Name: name, Project: cells[0], Zone: cells[1]})
		}
	}
}

// Spreadsheets mark text with ="..." or a leading apostrophe.
var textMarker = regexp.MustCompile(`^(?:="(.*)"|'(.*?)'?)$`)

// blanks are how people write "nothing".
var blanks = []string{"", "-", "–", "—", "n/a", "N/A"}

var ruleLine = regexp.MustCompile(`^:?-{2,}:?$`)

func (r *batchReader) tableRow(line int, columns []Column, cells []string) {
	filled := record{}
	for i, cell := range cells {
		cell = text.Trim(cell)
		if strings.HasPrefix(cell, "=") || strings.HasPrefix(cell, "'") {
			cell = text.Trim(textMarker.ReplaceAllString(cell, "$1$2"))
		}
		switch {
		case slices.Contains(blanks, cell), strings.Contains(cell, "--") && ruleLine.MatchString(cell):
		case i >= len(columns):
			r.add(line, "the row has %d cells and the header %d. Put quotes around a value that has the separator in it.", len(cells), len(columns))
			return
		case columns[i] != "":
			filled[columns[i]] = cell
		}
	}
	r.row(line, filled)
}

// delimited reads CSV. A quote inside a plain cell is text, but one that opens a
// cell must close: read leniently, it would swallow the rows that follow.
func (r *batchReader) delimited(l layout, visit func(line int, cells []string) bool) {
	source := &io.LimitedReader{R: strings.NewReader(l.text)}
	reader := newCSVReader(source, l.separator)
	for !r.full() {
		// The reader passes over empty lines, which are no part of the row.
		start := reader.InputOffset()
		empty := len(l.text[start:]) - len(strings.TrimLeft(l.text[start:], "\n"))
		source.N = int64(empty + maxRowBytes)
		cells, err := reader.Read()
		if source.N == 0 {
			r.rowTooLong(l.firstLine + strings.Count(l.text[:start], "\n") + empty)
			return
		}
		if errors.Is(err, io.EOF) {
			return
		}
		var line int
		if fault, faulty := errors.AsType[*csv.ParseError](err); faulty {
			line = l.firstLine + fault.StartLine - 1
			raw := strings.Trim(l.text[start:reader.InputOffset()], "\n")
			if fault.StartLine != fault.Line || strings.Count(raw, `"`)%2 == 1 && !errors.Is(err, csv.ErrBareQuote) {
				r.add(line, "a quote is not closed. Close it, and double any quote inside a value.")
				continue
			}
			cells = splitLine(spaceAfterQuote(l.separator).ReplaceAllString(raw, `"$1`), l.separator)
		} else if err != nil {
			r.add(l.firstLine, "%v.", err)
			return
		} else {
			line, _ = reader.FieldPos(0)
			line += l.firstLine - 1
		}
		if !visit(line, cells) {
			return
		}
	}
}

func spaceAfterQuote(separator rune) *regexp.Regexp {
	return regexp.MustCompile(`"[ \x{a0}]+(` + regexp.QuoteMeta(string(separator)) + `|$)`)
}

// aligned gives each run of words to the column under whose heading it starts.
func (r *batchReader) aligned(l layout, visit func(line int, cells []string) bool) {
	var starts []int
	number := l.firstLine - 1
	for line := range strings.Lines(l.text) {
		number++
		if len(line) > maxRowBytes {
			r.rowTooLong(number)
			return
		}
		if isPrompt(line) {
			continue
		}
		spans := alignedCell.FindAllStringIndex(line, -1)
		if starts == nil || isHeader(splitLine(line, ' ')) {
			starts = nil
			for _, span := range spans {
				starts = append(starts, span[0])
			}
		}
		cells := make([]string, len(starts))
		for _, span := range spans {
			column := max(0, sort.SearchInts(starts, span[0]+1)-1)
			cells[column] = text.Trim(cells[column] + " " + line[span[0]:span[1]])
		}
		if !visit(number, cells) {
			return
		}
	}
}
