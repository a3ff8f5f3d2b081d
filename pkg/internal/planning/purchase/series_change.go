package purchase

import (
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// SeriesChange is a change of the small series into one other.
type SeriesChange struct {
	Into string
	From []string
}

func (c SeriesChange) String() string {
	others := slices.DeleteFunc(slices.Clone(c.From), func(series string) bool { return series == c.Into })
	if len(others) == 0 {
		return "with at least 2 vCPUs each"
	}
	return strings.Join(others, ", ") + " folded into " + c.Into
}

// commonSeries are the series that others can be changed to, the best first.
var commonSeries = []string{"n2", "n2d", "n1", "c2"}

// ProposeSeriesChange finds the series that are too small for nodes of their own: those that have none, and those
// whose VMs come to no more than one node in each zone. It needs no reads about conversions.
func ProposeSeriesChange(snapshot *fleet.Snapshot, request SizeRequest) (change SeriesChange) {
	type place struct{ zone, series string }
	demand, cpus, oneCPU := map[place]fleet.Shape{}, map[string]int{}, map[string]bool{}
	for _, vm := range snapshot.VMsOf(plan.RefsOf(request.Subjects)) {
		series, machine := fleet.Series(vm.MachineType), snapshot.Machines[vm.MachineKey()].Value
		demand[place{vm.Zone, series}] = demand[place{vm.Zone, series}].Plus(fleet.Shape{CPUs: machine.CPUs, MemoryMB: machine.MemoryMB})
		cpus[series] += machine.CPUs
		oneCPU[series] = oneCPU[series] || machine.CPUs == 1
	}
	large := map[string]bool{}
	for at, shape := range demand {
		isOther := func(t fleet.NodeType) bool { return fleet.Series(t.Name) != at.series }
		types := slices.DeleteFunc(slices.Clone(snapshot.NodeTypes[at.zone].Value), isOther)
		if len(types) > 0 && !slices.ContainsFunc(types, func(t fleet.NodeType) bool { return t.Size.Holds(shape) }) {
			large[at.series] = true
		}
	}
	change.Into = commonSeries[0]
	for _, series := range commonSeries {
		if !catalog.AllowsOvercommit(series) && request.asksForMinimum() {
			continue
		}
		// C2 has no custom types and no overcommit, so only a large fleet of it is worth joining.
		isLarger := large[series] == large[change.Into] && cpus[series] > cpus[change.Into] && (large[series] || series != "c2")
		if large[series] && !large[change.Into] || isLarger {
			change.Into = series
		}
	}
	for _, series := range slices.Sorted(maps.Keys(cpus)) {
		if series != change.Into && !large[series] && catalog.Interchangeable(series) || series == change.Into && oneCPU[series] {
			change.From = append(change.From, series)
		}
	}
	return change
}

// Apply gives the subjects of the series that change the new one.
func (c SeriesChange) Apply(snapshot *fleet.Snapshot, subjects []plan.Subject) []plan.Subject {
	return editedSubjects(subjects, func(subject *plan.Subject) {
		if vm := snapshot.VMs[subject.Ref]; vm != nil && slices.Contains(c.From, fleet.Series(vm.MachineType)) {
			subject.Want.Conversion = plan.Conversion{MachineSeries: c.Into}
		}
	})
}

// narrowed leaves out the series of which no VM could change, and those with a VM that could move as it is but not once changed.
func (c SeriesChange) narrowed(snapshot *fleet.Snapshot, request SizeRequest) SeriesChange {
	helped, harmed := map[string]bool{}, map[string]bool{}
	for i, changed := range c.Apply(snapshot, request.Subjects) {
		vm := snapshot.VMs[changed.Ref]
		if vm == nil || changed.Want.MachineSeries == "" {
			continue
		}
		hasNodes := func(want plan.Want) bool {
			_, _, objections := classify(snapshot, vm, want, request.Buying.NodeType)
			return objections == nil
		}
		if series := fleet.Series(vm.MachineType); hasNodes(changed.Want) {
			helped[series] = true
		} else if hasNodes(request.Subjects[i].Want) {
			harmed[series] = true
		}
	}
	c.From = slices.DeleteFunc(slices.Clone(c.From), func(series string) bool { return !helped[series] || harmed[series] })
	return c
}

// sparingCommitments leaves out the series whose commitments the change would leave idle, if their VMs can move as they are.
func (c SeriesChange) sparingCommitments(cost *plan.Cost, asTheyAre *option) SeriesChange {
	c.From = slices.DeleteFunc(slices.Clone(c.From), func(series string) bool {
		isStranded := func(use plan.CommitmentUse) bool { return use.Series == series && use.LosesUse() }
		hasNodes := func(group plan.NodeGroupChange) bool { return group.Buys() && fleet.Series(group.NodeType) == series }
		return series != c.Into && slices.ContainsFunc(cost.Commitments, isStranded) &&
			slices.ContainsFunc(asTheyAre.plan.NodeGroups, hasNodes)
	})
	return c
}

// flags ask migrate for the change.
func (c SeriesChange) flags(snapshot *fleet.Snapshot, subjects []plan.Subject) []string {
	flags := []string{"--machine-series", c.Into}
	isSpared := func(vm *fleet.VM) bool {
		series := fleet.Series(vm.MachineType)
		return series != c.Into && !slices.Contains(c.From, series)
	}
	if slices.ContainsFunc(snapshot.VMsOf(plan.RefsOf(subjects)), isSpared) {
		flags = append(flags, "--convert-from", strings.Join(c.From, ","))
	}
	return flags
}
