package request

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Row is one VM that the user named. Its project and zone may be empty.
type Row struct {
	fleet.Ref
	Want          plan.Want
	Wave, HAGroup string
	// Listed is what else the row says of its VM; nil if nothing.
	Listed *Listed
	// Hidden is set for a row that a workbook hides. It selects nothing, but its VM is still a partner.
	Hidden bool
	// File is empty for a command-line argument.
	File string
	Line int
}

// Conflict returns an error if two rows for one VM ask for different things.
func (r Row) Conflict(earlier Row) error {
	if r.Wave == earlier.Wave && r.HAGroup == earlier.HAGroup && reflect.DeepEqual(r.Want, earlier.Want) {
		return nil
	}
	return fmt.Errorf("%s is also on line %d, with other values. Keep one of the two", r.Name, earlier.Line)
}

// Where is the start of a message about the row: its file and line, if it has any.
func (r Row) Where() string {
	if r.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s, line %d: ", r.File, r.Line)
}

// Batch is a batch file's rows, in order.
type Batch struct {
	Rows []Row
	// Notes tell of what was left out, or chosen.
	Notes []string
}

// record is the filled cells of one row.
type record map[Column]string

// batchReader collects the rows and faults of a file in any format.
type batchReader struct {
	faults
	flags    plan.Want
	batch    Batch
	seen     map[fleet.Ref]int
	headings map[string]bool
	ignored  []string
	// hidden has the lines that a workbook hides or strikes out, hiddenLines those of them that have a VM,
	// and commentedLines those behind a #.
	hidden                      map[int]bool
	hiddenLines, commentedLines []string
	hiddenPartners              []Row
	// runOns has, by the line of a row from the Console, the lines on which it goes on.
	runOns map[int][]string
	// count is of the rows so far, and otherAssets of the resources that are no VMs.
	count, otherAssets int
	// fatal ends the reading, and stands for all faults: a limit that the file is past, or the lack of names.
	fatal error
}

func newBatchReader(name string, flags plan.Want) *batchReader {
	return &batchReader{faults: faults{file: name}, flags: flags, seen: map[fleet.Ref]int{}, headings: map[string]bool{}}
}

// ReadBatch reads a batch file, or for "-" standard input, telling its format
// by content. A filled cell beats the flag; an empty one leaves it.
func ReadBatch(in Input, flags plan.Want) (Batch, error) {
	name, content := in.name, in.content
	switch {
	case strings.HasPrefix(content, archiveStart):
		return readWorkbook(name, content, flags)
	case strings.HasPrefix(content, compoundStart):
		return Batch{}, diag.BadInput("%s is an old .xls workbook, or has a password. %s", name, saveAgain)
	}
	file, err := in.Text()
	if err != nil {
		return Batch{}, err
	}
	r := newBatchReader(name, flags)
	var batch Batch
	if err = r.readText(r.withoutRunOns(withoutPrompts(file.Text))); err == nil {
		batch, err = r.result()
	}
	if err != nil {
		return Batch{}, cmp.Or(strayMarkup(file), err)
	}
	return batch, nil
}

var yamlStart = regexp.MustCompile(`^(---|%YAML|-( |$)|[\[{]|["\w]+:( |$))`)

func (r *batchReader) readText(content string) error {
	first := firstLine(content)
	// A title row can look like YAML, so a header row settles it.
	layout, isTable := findHeader(content)
	isTable = isTable && !strings.ContainsAny(first[:1], "[{-")
	switch {
	case inBlocks(content):
		r.readBlocks(content)
	case !isTable && yamlStart.MatchString(first):
		return r.readStructured(content)
	case filledLines(content) > maxRows+headerSearchLines:
		r.count = maxRows + 1
	case isTable:
		r.readTable(layout)
	case isFromConsole(content):
		r.readLines(content, r.consoleLine)
	default:
		r.readList(content)
	}
	return nil
}

func (r *batchReader) result() (Batch, error) {
	switch {
	case r.fatal != nil:
		return Batch{}, r.fatal
	case r.count > maxRows:
		return Batch{}, diag.BadInput("%s has more than the limit of %d rows. Split it.", r.file, maxRows)
	case r.err() != nil:
		return Batch{}, r.err()
	case len(r.batch.Rows) == 0 && len(r.hiddenLines) > 0:
		return Batch{}, diag.BadInput("%s hides or strikes out all of its VMs. Show those that are to move.", r.file)
	case len(r.batch.Rows) == 0 && len(r.commentedLines) > 0:
		return Batch{}, diag.BadInput("%s has all of its VMs in rows that begin with #, which are comments. Take the # off those that are to move.", r.file)
	case len(r.batch.Rows) == 0:
		return Batch{}, diag.BadInput("%s names no VMs. List one on each line, or under a `name` column.", r.file)
	}
	for _, row := range r.hiddenPartners {
		if _, isShownToo := r.seen[row.Ref]; !isShownToo {
			r.batch.Rows = append(r.batch.Rows, row)
		}
	}
	if err := r.checkPartnersAreKnown(); err != nil {
		return Batch{}, err
	}
	r.noteLeftOut(r.hiddenLines, "hidden or struck out")
	r.noteLeftOut(r.commentedLines, "behind a #")
	if len(r.ignored) > 0 {
		r.note("%s has columns that are ignored: %s.", r.file, text.List(r.ignored, 10))
	}
	if r.otherAssets > 0 {
		r.note("%s lists %s besides VMs, which are left out.", r.file, text.Count(r.otherAssets, "resource"))
	}
	return r.batch, nil
}

func (r *batchReader) noteLeftOut(lines []string, why string) {
	if len(lines) > 0 {
		r.note("%s has %s %s, left out: line %s.", r.file, text.Count(len(lines), "row"), why, text.List(lines, 10))
	}
}

func (r *batchReader) note(format string, args ...any) {
	r.batch.Notes = append(r.batch.Notes, fmt.Sprintf(format, args...))
}

// formulaError matches what a spreadsheet puts in place of a value, in the commonest languages.
var formulaError = regexp.MustCompile(
	`^(#[¡¿]?(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR|NAME|BEZUG|WERT|ZAHL|VALEUR|NOMBRE|NOM|VALOR|UNCALCULATED)[!?]|#(N/A|N/D|NV)\b|Err:\d{3}$)`)

func isComment(line string) bool {
	line = text.Trim(line)
	return strings.HasPrefix(line, "#") && !formulaError.MatchString(line) || isPrompt(line)
}

func firstLine(content string) string {
	for line := range strings.Lines(content) {
		if text.Trim(line) != "" && !isComment(line) {
			return text.Trim(line)
		}
	}
	return " "
}

// filledLines leaves out the million empty rows that a spreadsheet can save.
func filledLines(content string) (n int) {
	for line := range strings.Lines(content) {
		if strings.ContainsFunc(line, unicode.IsLetter) {
			n++
		}
	}
	return n
}

// full reports whether to stop reading.
func (r *batchReader) full() bool { return r.count > maxRows || r.fatal != nil || r.hopeless() }

func (r *batchReader) rowTooLong(line int) {
	r.fatal = diag.BadInput("%s, line %d: the row is longer than the limit of %d MiB. Check for a quote that is not closed.", r.file, line, maxRowBytes>>20)
}
