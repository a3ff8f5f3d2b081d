package replicas

import (
	"context"
	"regexp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// endings match what tells replicas apart at the end of a name. A letter with no dash before it is usually just part of a word.
var endings = []*regexp.Regexp{
	regexp.MustCompile(`-?(primary|secondary|replica|master|slave|standby|active|passive|leader|follower)(-?\d+)?$`),
	regexp.MustCompile(`-?\d+$`),
	regexp.MustCompile(`(-[a-z]|[a-c])$`),
}

// stemOf is a name without its final role, number or letter. It is the whole name if it has none.
func stemOf(name string) string {
	for _, ending := range endings {
		if at := ending.FindStringIndex(name); at != nil && at[0] > 0 {
			return name[:at[0]]
		}
	}
	return name
}

// family is the VMs of a project that have one stem, or are named just that.
type family struct{ project, stem string }

// namesakes guesses that two or three VMs with nearly the same name are replicas. More are likelier to be a fleet.
func namesakes(ctx context.Context, s *search) {
	const mostInFamily = 3
	known, stems := s.families(), map[string][]string{}
	for _, key := range keysOf(s.seekers, func(vm *fleet.VM) family { return family{vm.Project, stemOf(vm.Name)} }) {
		if len(known[key]) <= mostInFamily {
			stems[key.project] = append(stems[key.project], key.stem)
		}
	}
	// A guess is not worth a finding of its own.
	for _, err := range s.ListBeginning(ctx, stems) {
		s.isIncomplete = s.isIncomplete || err != nil
	}
	var candidates []candidate
	covered := s.found.ByMember()
	for key, vms := range s.families() {
		differ := slices.ContainsFunc(vms, func(vm fleet.Ref) bool { return vm.Name != vms[0].Name })
		if differ && len(vms) <= mostInFamily && !s.goOneAtATime(covered, vms, plan.Declared, plan.Shown) {
			candidates = append(candidates, guessed(fleet.Place{Project: key.project}.Collection("names", key.stem), "names like "+key.stem, vms))
		}
	}
	s.add(ctx, candidates)
}

// families sorts the VMs that have been read so far.
func (s *search) families() map[family][]fleet.Ref {
	members := map[family][]fleet.Ref{}
	for _, vm := range s.VMs {
		if s.isManaged(vm) || hasOptedOut(vm) {
			continue
		}
		for _, stem := range slices.Compact([]string{stemOf(vm.Name), vm.Name}) {
			members[family{vm.Project, stem}] = append(members[family{vm.Project, stem}], vm.Ref)
		}
	}
	return members
}

func guessed(name fleet.Link, evidence string, members []fleet.Ref) candidate {
	c := shown(name, evidence, members)
	c.Kind, c.oneAtATime = plan.Guessed, true
	return c
}

// goOneAtATime reports whether a set of one of the kinds has all the VMs already, and lets only one out at once.
func (s *search) goOneAtATime(setsOf map[fleet.Ref]plan.PartnerSets, vms []fleet.Ref, kinds ...plan.SetKind) bool {
	return slices.ContainsFunc(setsOf[vms[0]], func(set plan.PartnerSet) bool {
		isOutside := func(vm fleet.Ref) bool { return !slices.Contains(setsOf[vm], set) }
		return set.MostOut == 1 && slices.Contains(kinds, set.Kind) && !slices.ContainsFunc(vms, isOutside)
	})
}
