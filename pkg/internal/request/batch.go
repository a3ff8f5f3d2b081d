package request

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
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
	// Ignored lists the columns that are not ours.
	Ignored []string
}

// selfLink is gcloud's column, from which project and zone are taken.
const selfLink Column = "selflink"

// record is the filled cells of one row.
type record map[Column]string

// batchReader collects the rows and faults of a file in any format.
type batchReader struct {
	faults
	flags    plan.Want
	batch    Batch
	seen     map[fleet.Ref]int
	headings map[string]bool
	count    int
}

var yamlStart = regexp.MustCompile(`^(---|%YAML|-( |$)|[\[{]|["\w]+:( |$))`)

// ParseBatch reads a batch file, telling its format by content. A filled cell
// beats the flag; an empty one leaves it.
func ParseBatch(file File, flags plan.Want) (Batch, error) {
	r := &batchReader{faults: faults{file: file.Name}, flags: flags, seen: map[fleet.Ref]int{}, headings: map[string]bool{}}
	var err error
	// A title row can look like YAML, so a header row settles it.
	layout, isTable := findHeader(file.Text)
	isTable = isTable && !strings.ContainsAny(firstLine(file.Text)[:1], "[{-")
	switch {
	case !isTable && yamlStart.MatchString(firstLine(file.Text)):
		err = r.readStructured(file)
	case filledLines(file.Text) > maxRows+headerSearchLines:
		r.count = maxRows + 1
	case isTable:
		r.readTable(layout)
	default:
		r.readList(file.Text)
	}
	switch {
	case err != nil:
		return Batch{}, err
	case r.full():
		return Batch{}, fleet.BadInput("%s has more than the limit of %d rows. Split it.", file.Name, maxRows)
	case len(r.batch.Rows) == 0 && r.err() == nil:
		return Batch{}, fleet.BadInput("%s names no VMs. List one on each line, or under a `name` column.", file.Name)
	}
	return r.batch, r.err()
}

func isComment(line string) bool { return strings.HasPrefix(trim(line), "#") }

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

func (r *batchReader) full() bool { return r.count > maxRows }

// observed are headings that gcloud or our own output has, beside ours.
var observed = []string{
	"machinetype", "preemptible", "internalip", "externalip", "status", "id", "action", "outcome", "tenancy",
	"canmove", "serverid", "findings", "reason", "downtimeseconds", "before", "after",
}

// everyday words are one slip away from a short column, but are not typos of it.
var everyday = []string{"note", "done", "code", "mode", "none", "same", "save", "game", "have", "zoned"}

// columnOf returns the column that a heading names, or "".
func columnOf(heading string) Column {
	switch name := squash(heading); name {
	case "minnodecpu":
		return MinNodeCPUs
	case "vmname", "instancename":
		return Name
	case "projectid", "gcpproject":
		return Project
	case string(selfLink):
		return selfLink
	default:
		return squashedColumns[name]
	}
}

var squashedColumns = func() map[string]Column {
	columns := map[string]Column{}
	for _, column := range Columns {
		columns[squash(string(column))] = column
	}
	return columns
}()

// misspelt returns the column that a foreign heading looks like, or "".
func misspelt(heading string) Column {
	name := squash(heading)
	if slices.Contains(everyday, name) || len(name) > 30 {
		return ""
	}
	for _, column := range Columns {
		// "Target node group" is meant for us; "Time zone" and "Project owner" are not.
		known, telling := squash(string(column)), column == Wave || strings.Contains(string(column), "_")
		if text.Slips(name, known) <= 1+len(known)/9 || telling && strings.HasSuffix(name, known) {
			return column
		}
	}
	return ""
}

// foreign deals with a heading that is not ours, once for each spelling.
func (r *batchReader) foreign(line int, heading string) {
	name := squash(heading)
	if r.headings[name] || name == "" || slices.Contains(observed, name) || strings.HasPrefix(name, "current") {
		return
	}
	r.headings[name] = true
	if column := misspelt(heading); column != "" {
		r.add(line, "there is no column %s. Did you mean %s? If not, give it a name unlike ours.", quote(heading), column)
		return
	}
	r.batch.Ignored = append(r.batch.Ignored, trim(heading))
}

// row turns a record into a row, or into faults.
func (r *batchReader) row(line int, cells record) {
	if len(cells) == 0 {
		return
	}
	r.count++
	row := Row{Want: r.flags, Wave: NormalLabel(cells[Wave]), HAGroup: NormalLabel(cells[HAGroup]), File: r.file, Line: line}
	var problems []error
	row.Ref, problems = locate(cells)
	if cells[NodeGroup] != "" && cells[Node] != "" {
		problems = append(problems, errors.New("node_group and node are both filled. Keep one"))
	}
	for _, column := range Columns {
		if value := cells[column]; value != "" {
			if err := SetOption(&row.Want, column, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", column, err))
			}
		}
	}
	earlier, repeated := r.seen[row.Ref]
	switch {
	case len(problems) > 0:
	case repeated:
		problems = append(problems, row.Conflict(r.batch.Rows[earlier]))
	default:
		r.seen[row.Ref], r.batch.Rows = len(r.batch.Rows), append(r.batch.Rows, row)
	}
	for _, problem := range problems {
		if problem != nil {
			r.add(line, "%v.", problem)
		}
	}
}

// locate combines the cells that say which VM a row is about.
func locate(cells record) (ref fleet.Ref, problems []error) {
	name := cmp.Or(cells[Name], cells[selfLink])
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
		case *field != "" && *field != parsed:
			problems = append(problems, fmt.Errorf("the row gives both %s and %s as the %s. Correct one", *field, parsed, column))
		default:
			*field = parsed
		}
	}
	merge(&ref.Zone, Zone, cells[Zone], ParseZone)
	merge(&ref.Project, Project, fleet.Link(cells[Zone]).Part("projects"), ParseProject)
	merge(&ref.Project, Project, cells[Project], ParseProject)
	return ref, problems
}

// Where is the start of a message about the row: its file and line, if it has any.
func (r Row) Where() string {
	if r.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s, line %d: ", r.File, r.Line)
}
