package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// CompareWaves puts numbers first, by value, then names, then VMs with no wave.
func CompareWaves(a, b string) int {
	rank := func(wave string) (kind int, value float64) {
		if number, err := strconv.ParseFloat(wave, 64); err == nil && wave[0] <= '9' {
			return 0, number
		}
		if wave != "" {
			return 1, 0
		}
		return 2, 0
	}
	kindA, valueA := rank(a)
	kindB, valueB := rank(b)
	return cmp.Or(kindA-kindB, cmp.Compare(valueA, valueB), fleet.CompareNames(a, b))
}

// Waves lists the waves of the plan's VMs, in order. The empty one stands for the VMs that have none.
func (p *Plan) Waves() []string {
	waves := map[string]bool{}
	for i := range p.Instances {
		waves[p.Instances[i].Wave] = true
	}
	return slices.SortedFunc(maps.Keys(waves), CompareWaves)
}

// HasWaves reports whether any VM has a wave.
func (p *Plan) HasWaves() bool {
	return slices.ContainsFunc(p.Instances, func(e Entry) bool { return e.Wave != "" })
}

// SubjectsOfWaves has the VMs of some waves, and the node groups that the plan changes for them.
// A group that no VM is known to need goes with every wave.
func (p *Plan) SubjectsOfWaves(waves []string) map[string]bool {
	subjects := map[string]bool{}
	neededByAny, neededByThese := map[fleet.Ref]bool{}, map[fleet.Ref]bool{}
	for i := range p.Instances {
		e := &p.Instances[i]
		inWaves := slices.Contains(waves, e.Wave)
		if inWaves {
			subjects[e.String()] = true
		}
		for _, group := range e.Room.Groups {
			neededByAny[group], neededByThese[group] = true, neededByThese[group] || inWaves
		}
	}
	for i := range p.NodeGroups {
		if c := &p.NodeGroups[i]; neededByThese[c.Ref] || !neededByAny[c.Ref] && len(waves) > 0 {
			subjects[string(c.Link())] = true
		}
	}
	return subjects
}
