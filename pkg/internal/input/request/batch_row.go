package request

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file turns the cells of one row, from any format, into a Row.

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
		case column == displayName && cells[Name] == "" && cells[selfLink] == "":
			problems = append(problems, checkIsText(Name, cell))
		case column.incidental():
		case len(cell) > maxCellBytes:
			problems = append(problems, fmt.Errorf("%s is longer than the limit of %d bytes. Check the quotes around it", column, maxCellBytes))
		case cell == uncalculated:
			problems = append(problems, fmt.Errorf("%s has a formula whose result was not saved. Open the workbook in a spreadsheet program, and save it", column))
		case formulaError.MatchString(cell) || strings.HasPrefix(cell, "###"):
			problems = append(problems, fmt.Errorf("%s is %s, a spreadsheet's error. Repair the formula, or type the value", column, text.Quote(cell)))
		default:
			problems = append(problems, checkIsText(column, cell))
		}
	}
	return slices.DeleteFunc(problems, func(problem error) bool { return problem == nil })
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
	if r.hidden[line] {
		r.hide(line, cells)
		return
	}
	cells.addAddresses(strings.Join(r.runOns[line], ""))
	row, problems := r.parse(line, cells)
	for _, problem := range problems {
		r.add(line, "%v.", problem)
	}
	if len(problems) > 0 {
		return
	}
	if earlier, repeated := r.seen[row.Ref]; !repeated {
		r.seen[row.Ref], r.batch.Rows = len(r.batch.Rows), append(r.batch.Rows, row)
	} else if err := row.Conflict(r.batch.Rows[earlier]); err != nil {
		r.add(line, "%v.", err)
	}
}

func (cells record) isEmpty() bool {
	return cells[displayName] == "" && !slices.ContainsFunc(slices.Collect(maps.Keys(cells)), func(c Column) bool { return !c.incidental() })
}

// hide passes over the faults of a row that nobody sees.
func (r *batchReader) hide(line int, cells record) {
	ref, _ := locate(cells)
	r.hiddenLines = append(r.hiddenLines, describeLine(line, ref.Name))
	if haGroup := haGroupIn(cells); ref.Name != "" && haGroup != "" {
		r.hiddenPartners = append(r.hiddenPartners, Row{Ref: ref, HAGroup: haGroup, Hidden: true, File: r.file, Line: line})
	}
}

func describeLine(line int, name string) string {
	if name == "" {
		return strconv.Itoa(line)
	}
	return fmt.Sprintf("%d (%s)", line, name)
}

// Programs write these for a value that is missing.
var missingValues = []string{"NaN", "NaT", "<NA>", ".nan", ".NaN"}

// noGroup are what people write for a VM that has no partners.
var noGroup = []string{"none", "null", "nan", "no"}

func haGroupIn(cells record) string {
	if haGroup := NormalLabel(cells[HAGroup]); !slices.Contains(noGroup, haGroup) {
		return haGroup
	}
	return ""
}

func (r *batchReader) parse(line int, cells record) (row Row, problems []error) {
	row = Row{Want: r.flags, File: r.file, Line: line}
	problems = cells.unusable()
	if len(problems) > 0 {
		return row, problems
	}
	maps.DeleteFunc(cells, func(column Column, cell string) bool { return !column.names() && slices.Contains(missingValues, cell) })
	// A part of the file's text would keep all of it in memory.
	for column, cell := range cells {
		cells[column] = strings.Clone(cell[:min(len(cell), maxCellBytes)])
	}
	row.Wave, row.HAGroup = NormalLabel(cells[Wave]), haGroupIn(cells)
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
	merge(&ref.Zone, Zone, cells[Zone], fleet.ParseZone)
	merge(&ref.Project, Project, fleet.Link(cells[Zone]).Part("projects"), fleet.ParseProject)
	merge(&ref.Project, Project, cells[Project], fleet.ParseProject)
	if ref.Project == "" && fleet.IsProjectNumber(cells[projectNumber]) && len(cells[projectNumber]) >= shortestProjectNumber {
		ref.Project = cells[projectNumber]
	}
	if zone, _ := fleet.ParseZone(cells[location]); ref.Zone == "" && googleZone.MatchString(zone) {
		ref.Zone = zone
	}
	link := fleet.Link(cells[typeLink])
	project, projectErr := fleet.ParseProject(link.Part("projects"))
	if zone, err := fleet.ParseZone(link.Part("zones")); err == nil && projectErr == nil && (ref.Zone == "" || ref.Zone == zone) {
		ref.Project, ref.Zone = cmp.Or(ref.Project, project), zone
	}
	return ref, problems
}
