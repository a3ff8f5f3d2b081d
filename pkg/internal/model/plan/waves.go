package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// CompareWaves puts numbers first, by value, then the waves that have a rank, such as dates, then names, then VMs with no wave.
func CompareWaves(a, b *Entry) int {
	const number, ranked, name, none = 0, 1, 2, 3
	rank := func(e *Entry) (kind int, value float64) {
		switch parsed, err := strconv.ParseFloat(e.Wave, 64); {
		case e.Wave == "":
			return none, 0
		case err == nil && e.Wave[0] <= '9':
			return number, parsed
		case e.WaveRank > 0:
			return ranked, float64(e.WaveRank)
		}
		return name, 0
	}
	kindA, valueA := rank(a)
	kindB, valueB := rank(b)
	return cmp.Or(kindA-kindB, cmp.Compare(valueA, valueB), fleet.CompareNames(a.Wave, b.Wave))
}

// Waves lists the waves of the plan's VMs, in order. The empty one stands for the VMs that have none.
func (p *Plan) Waves() []string {
	members := map[string]*Entry{}
	for i := range p.Instances {
		members[p.Instances[i].Wave] = &p.Instances[i]
	}
	return slices.SortedFunc(maps.Keys(members), func(a, b string) int { return CompareWaves(members[a], members[b]) })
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
			subjects[c.Subject()] = true
		}
	}
	return subjects
}
