package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file counts a plan's VMs by wave and project, and says when they are down.

// mostOpeningRows is what the opening screen has room for.
const mostOpeningRows = 6

// tally sums some of a plan's VMs.
type tally struct {
	entries []*plan.Entry
	actions map[plan.Action]int
	stopped []*plan.Entry
}

func entriesOf(p *plan.Plan) []*plan.Entry {
	entries := make([]*plan.Entry, len(p.Instances))
	for i := range p.Instances {
		entries[i] = &p.Instances[i]
	}
	return entries
}

func waveOf(e *plan.Entry) string    { return e.Wave }
func projectOf(e *plan.Entry) string { return e.Project }

func tallyOf(entries []*plan.Entry) tally {
	t := tally{entries: entries, actions: map[plan.Action]int{}}
	for _, e := range entries {
		t.actions[e.Action]++
		if e.Stops() {
			t.stopped = append(t.stopped, e)
		}
	}
	return t
}

// extremes are the stopped VMs with the least and the most downtime. There must be one.
func (t tally) extremes() (shortest, longest *plan.Entry) {
	byDowntime := func(a, b *plan.Entry) int { return cmp.Compare(a.DowntimeEstimate, b.DowntimeEstimate) }
	return slices.MinFunc(t.stopped, byDowntime), slices.MaxFunc(t.stopped, byDowntime)
}

func (t tally) downtime() cell {
	if len(t.stopped) == 0 {
		return cell{}
	}
	shortest, longest := t.extremes()
	least, most := text.Seconds(shortest.DowntimeEstimate), text.Seconds(longest.DowntimeEstimate)
	if least == most {
		return amountCell("~"+least, shortest.DowntimeEstimate)
	}
	return amountCell("~"+least+" to "+most, shortest.DowntimeEstimate)
}

func (t tally) when() cell {
	from, to := math.Inf(1), 0.0
	for _, e := range t.entries {
		if e.ExpectedStart != nil {
			from, to = min(from, *e.ExpectedStart), max(to, *e.ExpectedStart+e.ExpectedReady)
		}
	}
	if from > to {
		return cell{}
	}
	return stretchCell(from, to)
}

func stretchCell(from, to float64) cell { return amountCell(offset(from)+" to "+offset(to), from) }

// offset is a time into the run.
func offset(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("+%.0fs", seconds)
	}
	return "+" + text.Seconds(seconds)
}

// waveTables gives the opening screen's table. If that has to merge rows, breakdown has them all.
func waveTables(p *plan.Plan) (overview, breakdown *table) {
	waves := gather(entriesOf(p), waveOf)
	var parts [][]*plan.Entry
	for _, wave := range waves {
		byProject := gather(wave, projectOf)
		slices.SortStableFunc(byProject, func(a, b []*plan.Entry) int { return cmp.Compare(a[0].Project, b[0].Project) })
		parts = append(parts, byProject...)
	}
	switch {
	case len(parts) <= mostOpeningRows:
		return tallyTable(p, parts), nil
	case len(waves) == 1:
		overview = tallyTable(p, largestAndRest(parts))
	default:
		overview = tallyTable(p, inStretches(waves))
	}
	return overview, tallyTable(p, parts)
}

// largestAndRest keeps the largest parts, and makes one of the others.
func largestAndRest(parts [][]*plan.Entry) [][]*plan.Entry {
	parts = largestFirst(parts)
	rest := slices.Concat(parts[mostOpeningRows-1:]...)
	return append(parts[:mostOpeningRows-1], rest)
}

// inStretches joins waves that follow each other, as evenly as the rows allow.
func inStretches(waves [][]*plan.Entry) (stretches [][]*plan.Entry) {
	rows := min(len(waves), mostOpeningRows)
	for row := range rows {
		stretches = append(stretches, slices.Concat(waves[row*len(waves)/rows:(row+1)*len(waves)/rows]...))
	}
	return stretches
}

// tallyTable has a row for each part, and only the columns that say something.
func tallyTable(p *plan.Plan, parts [][]*plan.Entry) *table {
	const whoWidth = 30
	t := &table{}
	names := []string{"WAVE", "PROJECT", "RESTART", "LIVE", "OFFLINE", "AS ASKED", "BLOCKED", "WHEN", "WHO IS DOWN", "EACH FOR"}
	for _, name := range names {
		t.Columns = append(t.Columns, column{Name: name})
	}
	for _, part := range parts {
		sum := tallyOf(part)
		row := textCells(sum.describeWaves(), sum.describeProjects())
		for _, action := range []plan.Action{plan.Restart, plan.Live, plan.Offline, plan.None, plan.Blocked} {
			row = append(row, numberCell(sum.actions[action]))
		}
		t.add(append(row, sum.when(), textCell(listWithin(namesOf(sum.stopped), whoWidth)), sum.downtime())...)
	}
	const firstCount = 2
	for c := len(t.Columns) - 1; c >= firstCount; c-- {
		if !slices.ContainsFunc(t.Rows, func(row []cell) bool { return row[c] != cell{} && row[c] != numberCell(0) }) {
			*t = t.without(c)
		}
	}
	if !p.HasWaves() {
		*t = t.without(0)
	}
	return t
}

func (t tally) describeWaves() string {
	const width = 24
	var names []string
	for _, wave := range gather(t.entries, waveOf) {
		names = append(names, cmp.Or(wave[0].Wave, "(none)"))
	}
	return listWithin(names, width)
}

func (t tally) describeProjects() string {
	const width = 64
	projects := countByProject(t.entries)
	if len(projects) == 1 {
		return clip(t.entries[0].Project, width)
	}
	if all := strings.Join(projects, ", "); len(all) <= width {
		return all
	}
	return text.Count(len(projects), "project")
}

// countByProject names each project with its number of VMs, the largest first.
func countByProject(entries []*plan.Entry) (counts []string) {
	for _, vms := range largestFirst(gather(entries, projectOf)) {
		counts = append(counts, fmt.Sprintf("%s (%d)", vms[0].Project, len(vms)))
	}
	return counts
}

func largestFirst(sets [][]*plan.Entry) [][]*plan.Entry {
	return slices.SortedStableFunc(slices.Values(sets), func(a, b []*plan.Entry) int { return cmp.Compare(len(b), len(a)) })
}
