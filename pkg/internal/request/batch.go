package request

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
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
	// hidden has the lines that a workbook hides or strikes out, hiddenLines those of them that have a VM, and commentedLines those behind a #.
	hidden                      map[int]bool
	hiddenLines, commentedLines []string
	hiddenPartners              []Row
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
func ReadBatch(path string, stdin io.Reader, flags plan.Want) (Batch, error) {
	name, content, err := load(path, stdin, MaxFileBytes)
	switch {
	case err != nil:
		return Batch{}, err
	case strings.HasPrefix(content, archiveStart):
		return readWorkbook(name, content, flags)
	case strings.HasPrefix(content, compoundStart):
		return Batch{}, fleet.BadInput("%s is an old .xls workbook, or has a password. %s", name, saveAgain)
	}
	file, err := decode(name, content, MaxFileBytes)
	if err != nil {
		return Batch{}, err
	}
	r := newBatchReader(name, flags)
	var batch Batch
	if err = r.readText(withoutRunOns(withoutPrompts(file.Text))); err == nil {
		batch, err = r.result()
	}
	if err != nil {
		return Batch{}, cmp.Or(strayMarkup(file), err)
	}
	return batch, nil
}

var (
	foreignComment = regexp.MustCompile(`^(//([^a-z]|[a-z]+( |$)|$)|/\*)`)
	markdownFence  = regexp.MustCompile("^(```|~~~)")
)

// strayMarkup finds the real cause of a failure in what was copied from a program or a page.
func strayMarkup(file File) error {
	number := 0
	for line := range strings.Lines(file.Text) {
		number++
		switch line = trim(line); {
		case markdownFence.MatchString(line):
			return fleet.BadInput("%s, line %d: this is a Markdown fence. Keep only what is between the fences.", file.Name, number)
		case foreignComment.MatchString(line):
			return fleet.BadInput("%s, line %d: JSON and the other formats have no comments that begin with %s. Delete the comment.", file.Name, number, line[:2])
		}
	}
	return nil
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
		return Batch{}, fleet.BadInput("%s has more than the limit of %d rows. Split it.", r.file, maxRows)
	case r.err() != nil:
		return Batch{}, r.err()
	case len(r.batch.Rows) == 0 && len(r.hiddenLines) > 0:
		return Batch{}, fleet.BadInput("%s hides or strikes out all of its VMs. Show those that are to move.", r.file)
	case len(r.batch.Rows) == 0:
		return Batch{}, fleet.BadInput("%s names no VMs. List one on each line, or under a `name` column.", r.file)
	}
	for _, row := range r.hiddenPartners {
		if _, isShownToo := r.seen[row.Ref]; !isShownToo {
			r.batch.Rows = append(r.batch.Rows, row)
		}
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

// prompt matches a shell's, which is copied with a listing: "me@cloudshell:~ (project)$ gcloud ...".
var prompt = regexp.MustCompile(`^(\w[-\w.]*@\S+( \(\S+\))?)?\$( |$)`)

func isPrompt(line string) bool { return strings.Contains(line, "$") && prompt.MatchString(line) }

// withoutPrompts cuts off the prompts before and after a listing, and keeps the numbers of its lines.
func withoutPrompts(content string) string {
	if first, _, _ := strings.Cut(content, "\n"); isPrompt(first) {
		content = content[len(first):]
	}
	lastStart := strings.LastIndex(strings.TrimRight(content, "\n "), "\n") + 1
	if isPrompt(trim(content[lastStart:])) {
		content = content[:lastStart]
	}
	return content
}

// formulaError matches what a spreadsheet puts in place of a value, in the commonest languages.
var formulaError = regexp.MustCompile(
	`^(#[¡¿]?(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR|NAME|BEZUG|WERT|ZAHL|VALEUR|NOMBRE|NOM|VALOR|UNCALCULATED)[!?]|#(N/A|N/D|NV)\b|Err:\d{3}$)`)

func isComment(line string) bool {
	line = trim(line)
	return strings.HasPrefix(line, "#") && !formulaError.MatchString(line) || isPrompt(line)
}

func firstLine(content string) string {
	for line := range strings.Lines(content) {
		if trim(line) != "" && !isComment(line) {
			return trim(line)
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
	r.fatal = fleet.BadInput("%s, line %d: the row is longer than the limit of %d MiB. Check for a quote that is not closed.", r.file, line, maxRowBytes>>20)
}

const vmAssetType = "compute.googleapis.com/Instance"

var (
	assetTypeName = regexp.MustCompile(`^[a-z][-a-z0-9.]*\.[a-z]+/[A-Z]\w*$`)
	vmAssetName   = regexp.MustCompile(`^//compute\.googleapis\.com/.*zones/[^/]+/instances/[^/]+$`)
)

// isOtherAsset reports whether a row of an asset search is about something else, such as a disk with its VM's name.
func (cells record) isOtherAsset() bool {
	if kind := cells[assetType]; assetTypeName.MatchString(kind) {
		return kind != vmAssetType
	}
	service, _, _ := strings.Cut(strings.TrimPrefix(cells[Name], "//"), "/")
	return strings.HasPrefix(cells[Name], "//") && strings.HasSuffix(service, ".googleapis.com") && !vmAssetName.MatchString(cells[Name])
}

// unusable finds the cells of our own columns that hold no value at all.
func (cells record) unusable() (problems []error) {
	for _, column := range slices.Sorted(maps.Keys(cells)) {
		switch cell := cells[column]; {
		case column.incidental():
		case len(cell) > maxCellBytes:
			problems = append(problems, fmt.Errorf("%s is longer than the limit of %d bytes. Check the quotes around it", column, maxCellBytes))
		case cell == uncalculated:
			problems = append(problems, fmt.Errorf("%s has a formula whose result was not saved. Open the workbook in a spreadsheet program, and save it", column))
		case formulaError.MatchString(cell) || strings.HasPrefix(cell, "###"):
			problems = append(problems, fmt.Errorf("%s is %s, a spreadsheet's error. Repair the formula, or type the value", column, quote(cell)))
		}
	}
	return problems
}

// row turns a record into a row, or into faults.
func (r *batchReader) row(line int, cells record) {
	if cells.isOtherAsset() {
		r.otherAssets++
		return
	}
	if cells.isEmpty() {
		return
	}
	r.count++
	row, problems := r.parse(line, cells)
	earlier, repeated := r.seen[row.Ref]
	switch {
	case r.hidden[line]:
		r.hide(row, problems)
		return
	case len(problems) > 0:
	case repeated:
		problems = append(problems, row.Conflict(r.batch.Rows[earlier]))
	default:
		r.seen[row.Ref], r.batch.Rows = len(r.batch.Rows), append(r.batch.Rows, row)
	}
	r.addAll(line, problems)
}

func (cells record) isEmpty() bool {
	return cells[displayName] == "" && !slices.ContainsFunc(slices.Collect(maps.Keys(cells)), func(c Column) bool { return !c.incidental() })
}

// hide passes over the faults of a row that nobody sees.
func (r *batchReader) hide(row Row, problems []error) {
	r.hiddenLines = append(r.hiddenLines, strconv.Itoa(row.Line))
	if row.Hidden = true; len(problems) == 0 && row.HAGroup != "" {
		r.hiddenPartners = append(r.hiddenPartners, row)
	}
}

// Programs write these for a value that is missing.
var missingValues = []string{"NaN", "NaT", "<NA>", ".nan", ".NaN"}

// noGroup are what people write for a VM that has no partners.
var noGroup = []string{"none", "null", "nan", "no"}

func (r *batchReader) parse(line int, cells record) (row Row, problems []error) {
	row = Row{Want: r.flags, File: r.file, Line: line}
	if problems = cells.unusable(); len(problems) > 0 {
		return row, problems
	}
	maps.DeleteFunc(cells, func(column Column, cell string) bool { return !column.names() && slices.Contains(missingValues, cell) })
	// A part of the file's text would keep all of it in memory.
	for column, cell := range cells {
		cells[column] = strings.Clone(cell[:min(len(cell), maxCellBytes)])
	}
	if row.Wave, row.HAGroup = NormalLabel(cells[Wave]), NormalLabel(cells[HAGroup]); slices.Contains(noGroup, row.HAGroup) {
		row.HAGroup = ""
	}
	row.Ref, problems = locate(cells)
	row.Listed = listedIn(cells, row.Project != "")
	if cells[NodeGroup] != "" && cells[Node] != "" {
		problems = append(problems, errors.New("node_group and node are both filled. Keep one"))
	}
	if cells[NewMachineSeries] != "" && cells[NewMachineType] != "" {
		problems = append(problems, errors.New("new_machine_series and new_machine_type are both filled. Keep one"))
	}
	for _, column := range Columns {
		if value := cells[column]; value != "" {
			if err := SetOption(&row.Want, column, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", column, err))
			}
		}
	}
	return row, problems
}

func (r *batchReader) addAll(line int, problems []error) {
	for _, problem := range problems {
		if problem != nil {
			r.add(line, "%v.", problem)
		}
	}
}

// shortestProjectNumber tells Google's numbers from those that a company gives its own undertakings.
const shortestProjectNumber = 10

// locate combines the cells that say which VM a row is about.
func locate(cells record) (ref fleet.Ref, problems []error) {
	name := cmp.Or(cells[Name], cells[selfLink], cells[displayName])
	if name == "" {
		return ref, []error{errors.New("the row has no name. Fill it in, or delete the row")}
	}
	ref, err := ParseRef(name)
	if err != nil {
		problems = append(problems, err)
	}
	if linked, err := ParseRef(cells[selfLink]); err == nil && linked.Name == ref.Name {
		ref.Project, ref.Zone = cmp.Or(ref.Project, linked.Project), cmp.Or(ref.Zone, linked.Zone)
	}
	merge := func(field *string, column Column, value string, parse func(string) (string, error)) {
		if value == "" {
			return
		}
		switch parsed, err := parse(value); {
		case err != nil:
			problems = append(problems, fmt.Errorf("%s: %w", column, err))
		case *field != "" && fleet.IsProjectNumber(parsed) && !fleet.IsProjectNumber(*field):
			// An asset search gives the id in the name, and the number beside it.
		case *field != "" && *field != parsed && (!fleet.IsProjectNumber(*field) || fleet.IsProjectNumber(parsed)):
			problems = append(problems, fmt.Errorf("the row gives both %s and %s as the %s. Correct one", *field, parsed, column))
		default:
			*field = parsed
		}
	}
	merge(&ref.Zone, Zone, cells[Zone], ParseZone)
	merge(&ref.Project, Project, fleet.Link(cells[Zone]).Part("projects"), ParseProject)
	merge(&ref.Project, Project, cells[Project], ParseProject)
	if ref.Project == "" && fleet.IsProjectNumber(cells[projectNumber]) && len(cells[projectNumber]) >= shortestProjectNumber {
		ref.Project = cells[projectNumber]
	}
	if zone, _ := ParseZone(cells[location]); ref.Zone == "" && googleZone.MatchString(zone) {
		ref.Zone = zone
	}
	link := fleet.Link(cells[typeLink])
	project, projectErr := ParseProject(link.Part("projects"))
	if zone, err := ParseZone(link.Part("zones")); err == nil && projectErr == nil && (ref.Zone == "" || ref.Zone == zone) {
		ref.Project, ref.Zone = cmp.Or(ref.Project, project), zone
	}
	return ref, problems
}

// Where is the start of a message about the row: its file and line, if it has any.
func (r Row) Where() string {
	if r.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s, line %d: ", r.File, r.Line)
}
