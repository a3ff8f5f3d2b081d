package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file fits a report of many VMs onto a terminal.

// MostRows is the number of VMs above which a terminal gets a summary.
const MostRows = 30

const seeDetails = "This is a summary. --details shows every row and finding."

// brevity says how much of each part a summary has.
type brevity struct {
	// lines is the most that it may come to, and rows the most of a table.
	lines, rows int
	// explains has the severities whose findings are given with an example. The others are counted and named.
	explains func(severity string) bool
}

// brevities are tried in turn, until the summary fits. The first ones leave room, within 80 lines, for a plan and the result
// of its run. What is in the way loses its reasons only for the limit itself, and the VMs that are down are never cut.
var brevities = []brevity{
	{lines: 44, rows: 12, explains: func(severity string) bool { return severity != string(diag.Note) }},
	{lines: 44, rows: 8, explains: isInTheWay},
	{lines: 76, rows: 4, explains: isInTheWay},
	{rows: 4, explains: func(string) bool { return false }},
}

// isInTheWay is true of blockers, and of the outcomes under which a run files what went wrong.
func isInTheWay(severity string) bool {
	return severity != string(diag.Note) && severity != string(diag.Warning)
}

// summary is what a terminal gets in place of a document's sections. Only one of many VMs is cut.
type summary struct {
	sections func() []section
	hasMany  bool
}

// ifMany gives a document its summary, if it has enough VMs to need one.
func ifMany(vms int, sections func() []section) *summary {
	if vms <= MostRows {
		return nil
	}
	return &summary{sections: sections, hasMany: true}
}

func summaryLines(sections []section, screen Screen) (lines []string, err error) {
	for _, level := range brevities {
		shortened := make([]section, len(sections))
		for i, s := range sections {
			shortened[i] = s.shortened(level.rows)
		}
		lines, err = (&textWriter{Screen: screen, brevity: &level}).write(shortened)
		if err != nil || len(lines) <= level.lines {
			break
		}
	}
	return lines, err
}

// shortened has totals in place of a row for each VM, and marks each cut.
func (s section) shortened(rows int) section {
	// Some of a VM's commands would be worse than none.
	const mostCommands = 6
	// Any other table matters less than the totals.
	otherRows := rows/2 + 1
	if len(s.Commands) > mostCommands {
		s.Commands = []string{"# --details shows these " + text.Count(len(s.Commands), "command")}
	}
	switch {
	case s.Table == nil:
	case s.Table.OfVMs:
		s.Table = s.Table.totals(rows)
	case len(s.Table.Rows) > otherRows:
		cut := *s.Table
		s.Text = append([]string{fmt.Sprintf("... and %d more rows.", len(cut.Rows)-otherRows+1)}, s.Text...)
		cut.Rows, s.Table = cut.Rows[:otherRows-1], &cut
	}
	return s
}

// placement is what the totals are by.
type placement struct{ zone, group string }

// placementOf has the group that a VM goes to or, if it goes to none, is in.
func placementOf(e *plan.Entry) placement {
	named := e.After.Affinities.Wanted(fleet.KeyNodeGroup)
	switch {
	case len(e.Room.Groups) == 1:
		return placement{e.Zone, e.Room.Groups[0].Name}
	case len(named) > 0:
		return placement{e.Zone, strings.Join(named, ",")}
	case e.After.SoleTenant():
		return placement{e.Zone, cmp.Or(e.NodeGroup, "(by affinity)")}
	}
	return placement{e.Zone, "(shared hosts)"}
}

// totals counts a table's VMs by what its last toned column says of them. Past so many rows, the smallest share one.
func (tb table) totals(mostRows int) *table {
	verdictAt := 0
	for c, col := range tb.Columns {
		if col.Toned {
			verdictAt = c
		}
	}
	counts, sizes, seen := map[placement]map[string]int{}, map[placement]int{}, map[string]bool{}
	for r, row := range tb.Rows {
		at, verdict := tb.placements[r], cmp.Or(row[verdictAt].Text, "untouched")
		if counts[at] == nil {
			counts[at] = map[string]int{}
		}
		counts[at][verdict]++
		sizes[at]++
		seen[verdict] = true
	}
	byName := func(a, b placement) int {
		return cmp.Or(cmp.Compare(a.zone, b.zone), fleet.CompareNames(a.group, b.group))
	}
	places, verdicts := slices.SortedFunc(maps.Keys(counts), byName), slices.Sorted(maps.Keys(seen))
	totals := &table{Columns: []column{{Name: "ZONE"}, {Name: "GROUP"}, {Name: "VMs", Spare: true}}}
	for _, verdict := range verdicts {
		totals.Columns = append(totals.Columns, column{Name: strings.ToUpper(verdict), IsReadDown: true})
	}
	addRow := func(label placement, summed []placement) {
		row, all := textCells(label.zone, clip(label.group, 30), ""), 0
		for _, verdict := range verdicts {
			sum := 0
			for _, at := range summed {
				sum += counts[at][verdict]
			}
			row, all = append(row, numberCell(sum)), all+sum
		}
		row[2] = numberCell(all)
		totals.add(row...)
	}
	var rest []placement
	if len(places) > mostRows {
		slices.SortStableFunc(places, func(a, b placement) int { return sizes[b] - sizes[a] })
		places, rest = places[:mostRows-1], places[mostRows-1:]
		slices.SortFunc(places, byName)
	}
	for _, at := range places {
		addRow(at, []placement{at})
	}
	if rest != nil {
		addRow(placement{zone: "others", group: text.Count(len(rest), "group")}, rest)
	}
	return totals
}

// briefFindings gives a kind of finding once, with its count and first names.
func (t *textWriter) briefFindings(group findingGroup) {
	var names []string
	isNamed := map[string]bool{}
	for _, c := range group.Cases {
		for _, name := range c.Names {
			if !isNamed[name] {
				names, isNamed[name] = append(names, briefName(name)), true
			}
		}
	}
	title, count := text.Line(group.Title()), fmt.Sprintf(" (%d): ", len(names))
	const andMore = len(" and 1000 more")
	room := max(len("a-name-to-know-it-by"), min(t.Width, 100)-len(title)-len(count)-andMore)
	t.lines = append(t.lines, t.paint(title, tones[group.Severity])+count+listWithin(names, room))
	if !t.brevity.explains(group.Severity) {
		return
	}
	example := group.Cases[0]
	if len(group.Cases) > 1 {
		example.Message = briefName(example.Names[0]) + ": " + example.Message
	}
	t.wrap("  ", example.sentences(), "")
}

// briefName keeps the end of a VM's PROJECT/ZONE/NAME, which leaves room for more than one.
func briefName(label string) string {
	if strings.Count(label, "/") < 2 || strings.Contains(label, " ") {
		return label
	}
	return path.Base(label)
}

// namesLine names all of some VMs, or is empty if there are none.
func namesLine(lead string, names []string) []section {
	if len(names) == 0 {
		return nil
	}
	return []section{{Alarm: true, Text: []string{fmt.Sprintf("%s (%d): %s.", lead, len(names), strings.Join(names, ", "))}}}
}

// stoppedLine names the VMs that do not run by their owners' will. An estate may have hundreds, and they are no alarm.
func stoppedLine(p *plan.Plan) section {
	const width = 220
	var names []string
	for i := range p.Instances {
		if e := &p.Instances[i]; e.ID != "" && e.Status != fleet.Running && !e.Down {
			names = append(names, e.Name)
		}
	}
	if len(names) == 0 {
		return section{}
	}
	return section{Text: []string{fmt.Sprintf("Not running (%d): %s.", len(names), listWithin(names, width))}}
}
