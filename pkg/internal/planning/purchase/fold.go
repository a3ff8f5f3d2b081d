package purchase

import (
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Fold is a change of the small series into one other.
type Fold struct {
	Into string
	From []string
}

func (f Fold) String() string {
	others := slices.DeleteFunc(slices.Clone(f.From), func(series string) bool { return series == f.Into })
	if len(others) == 0 {
		return "with at least 2 vCPUs each"
	}
	return strings.Join(others, ", ") + " folded into " + f.Into
}

// hosts are the series that others can be folded into, the best first.
var hosts = []string{"n2", "n2d", "n1", "c2"}

// ProposeFold finds the series that are too small for nodes of their own: those that have none, and those
// whose VMs come to no more than one node in each zone. It needs no reads about conversions.
func ProposeFold(snapshot *fleet.Snapshot, vms []*fleet.VM, options Options) (fold Fold) {
	type place struct{ zone, series string }
	demand, cpus, oneCPU := map[place]fleet.Shape{}, map[string]int{}, map[string]bool{}
	for _, vm := range vms {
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
	fold.Into = hosts[0]
	for _, series := range hosts {
		if !catalog.AllowsOvercommit(series) && options.anyWant(asksForMinimum) {
			continue
		}
		// C2 has no custom types and no overcommit, so only a large fleet of it is worth joining.
		isLarger := large[series] == large[fold.Into] && cpus[series] > cpus[fold.Into] && (large[series] || series != "c2")
		if large[series] && !large[fold.Into] || isLarger {
			fold.Into = series
		}
	}
	for _, series := range slices.Sorted(maps.Keys(cpus)) {
		if series != fold.Into && !large[series] && catalog.Interchangeable(series) || series == fold.Into && oneCPU[series] {
			fold.From = append(fold.From, series)
		}
	}
	return fold
}

// Wants gives the VMs of the folded series the new one.
func (f Fold) Wants(vms []*fleet.VM, wants map[fleet.Ref]plan.Want) map[fleet.Ref]plan.Want {
	wants = maps.Clone(wants)
	for _, vm := range vms {
		if want := wants[vm.Ref]; slices.Contains(f.From, fleet.Series(vm.MachineType)) {
			want.Conversion = plan.Conversion{MachineSeries: f.Into}
			wants[vm.Ref] = want
		}
	}
	return wants
}

// Narrowed leaves out the series of which no VM could change, and those with a VM that could move as it is but not once folded.
func (f Fold) Narrowed(snapshot *fleet.Snapshot, vms []*fleet.VM, options Options) Fold {
	folded := options
	folded.Wants = f.Wants(vms, options.Wants)
	helped, harmed := map[string]bool{}, map[string]bool{}
	for _, vm := range vms {
		series := fleet.Series(vm.MachineType)
		if !slices.Contains(f.From, series) {
			continue
		}
		if _, _, reason := classify(snapshot, vm, folded); reason == nil {
			helped[series] = true
		} else if _, _, reason := classify(snapshot, vm, options); reason == nil {
			harmed[series] = true
		}
	}
	f.From = slices.DeleteFunc(slices.Clone(f.From), func(series string) bool { return !helped[series] || harmed[series] })
	return f
}

// flags ask migrate for the fold.
func (f Fold) flags(vms []*fleet.VM) []string {
	flags := []string{"--machine-series", f.Into}
	isSpared := func(vm *fleet.VM) bool {
		series := fleet.Series(vm.MachineType)
		return series != f.Into && !slices.Contains(f.From, series)
	}
	if slices.ContainsFunc(vms, isSpared) {
		flags = append(flags, "--convert-from", strings.Join(f.From, ","))
	}
	return flags
}
