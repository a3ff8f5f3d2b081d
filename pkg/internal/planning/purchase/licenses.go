package purchase

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file keeps the groups of licences that are counted by cores as small as those licences allow.

// hasOtherVMs reports whether VMs without such a licence ask for the scope's groups too, in any zone.
func (s *purchaser) hasOtherVMs(scope purchaseScope) bool {
	return slices.ContainsFunc(s.request.Subjects, func(subject plan.Subject) bool {
		return !subject.IsLicensed && scopeOf(subject).named == scope.named
	})
}

// isForLicenses reports whether a group serves such licences, or may once the plan has run.
func (s *purchaser) isForLicenses(group *fleet.NodeGroup) bool {
	mayUse := func(subject plan.Subject) bool {
		return subject.IsLicensed && scopeOf(subject).ref(group.Name) == group.Ref && slices.Contains(subject.Want.NodeGroups, group.Name)
	}
	return s.licensed.Include(group) || group.Policy.KeepsServers() && slices.ContainsFunc(s.request.Subjects, mayUse)
}

// withoutGrowingLicenses takes from the other VMs the groups of licences that the purchases would grow. Those VMs may
// have the room that is left there, since the user has named the group, but every new core would need a licence.
func (s *purchaser) withoutGrowingLicenses(subjects []plan.Subject) (edited []plan.Subject, isChanged bool) {
	grown := map[fleet.Ref]*fleet.NodeGroup{}
	for _, c := range s.purchases {
		if group := s.snapshot.Group(c.Ref); group != nil && c.Nodes > 0 && s.isForLicenses(group) {
			grown[c.Ref] = group
		}
	}
	if len(grown) == 0 {
		return subjects, false
	}
	edited = editedSubjects(subjects, func(subject *plan.Subject) {
		vm, scope := s.snapshot.VMs[subject.Ref], scopeOf(*subject)
		if vm == nil || subject.IsLicensed || len(subject.NamedGroups) == 0 {
			return
		}
		names := slices.DeleteFunc(slices.Clone(subject.Want.NodeGroups), func(name string) bool {
			group := grown[scope.ref(name)]
			return group != nil && !group.MayHost(vm.Ref, vm.Affinities)
		})
		isChanged = isChanged || len(names) < len(subject.Want.NodeGroups)
		if len(names) == 0 {
			names = []string{scope.derivedName(s.snapshot, "")}
		}
		subject.Want.NodeGroups = names
	})
	return edited, isChanged
}

// markLicensedGroups says which of a fresh plan's purchases are for such licences.
func markLicensedGroups(snapshot *fleet.Snapshot, p *plan.Plan) {
	isLicensed := map[fleet.Ref]bool{}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Action != plan.Blocked && plan.HasCoreLicense(snapshot, snapshot.VMs[e.Ref], e.Want) {
			for _, group := range e.Room.Groups {
				isLicensed[group] = true
			}
		}
	}
	licensed := plan.FindLicensedServers(snapshot, nil)
	for i := range p.NodeGroups {
		if c := &p.NodeGroups[i]; c.Buys() {
			c.ForLicenses = isLicensed[c.Ref] || licensed.Include(snapshot.Group(c.Ref))
		}
	}
}
