package purchase

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file says which of the named and related groups each VM may use.

// WithGroupsToBuyIn widens each subject's node groups to those that earlier plans made for the same names, and for its kind of VM.
func WithGroupsToBuyIn(snapshot *fleet.Snapshot, subjects []plan.Subject, buying plan.Buying) []plan.Subject {
	choices := newGroupChoices(snapshot, subjects)
	return editedSubjects(subjects, func(s *plan.Subject) {
		vm := snapshot.VMs[s.Ref]
		s.NamedGroups = s.Want.NodeGroups
		if len(s.NamedGroups) == 0 || vm == nil {
			return
		}
		s.IsLicensed = plan.HasCoreLicense(snapshot, vm, s.Want)
		scope := scopeOf(*s)
		s.Want.NodeGroups = choices.namesFor(vm, scope)
		if len(s.Want.NodeGroups) == 0 {
			s.Want.NodeGroups = []string{scope.derivedName(snapshot, "")}
		}
		if s.IsLicensed && s.Want.Maintenance == "" && restartsInPlace(snapshot, scope, s.Want.NodeGroups, buying) {
			s.Want.Maintenance, s.Want.TerminatesForLicense = fleet.Terminate, true
		}
	})
}

// restartsInPlace reports whether the user has asked for that policy for licences, and no group that exists has another.
func restartsInPlace(snapshot *fleet.Snapshot, scope purchaseScope, names []string, buying plan.Buying) bool {
	hasAnother := func(name string) bool {
		group := snapshot.Group(scope.ref(name))
		return group != nil && group.Policy != fleet.RestartInPlace
	}
	return buying.PolicyAskedForLicenses() == fleet.RestartInPlace && !slices.ContainsFunc(names, hasAnother)
}

// WithRelatedGroups is WithGroupsToBuyIn for a plan that buys nothing. Only partners and licences get other groups than those
// that were named, since those were made for them.
func WithRelatedGroups(snapshot *fleet.Snapshot, subjects []plan.Subject) []plan.Subject {
	isLicensed := func(s plan.Subject) bool { return plan.HasCoreLicense(snapshot, snapshot.VMs[s.Ref], s.Want) }
	needsOthers := func(s plan.Subject) bool {
		return len(s.Want.NodeGroups) > 0 && snapshot.VMs[s.Ref] != nil && (s.PartnerSets.AnyApart() || isLicensed(s))
	}
	if !slices.ContainsFunc(subjects, needsOthers) {
		return subjects
	}
	choices := newGroupChoices(snapshot, subjects)
	choices.takesAnyThatKeepsServers = true
	return editedSubjects(subjects, func(s *plan.Subject) {
		if !needsOthers(*s) {
			return
		}
		scope := scopeOf(plan.Subject{Ref: s.Ref, Want: s.Want, NamedGroups: s.Want.NodeGroups, IsLicensed: isLicensed(*s)})
		names := choices.namesFor(snapshot.VMs[s.Ref], scope)
		if slices.ContainsFunc(names, func(name string) bool { return snapshot.Group(scope.ref(name)) != nil }) {
			// A name that is nowhere is kept, to be refused as a typo.
			isInZone := func(name string) bool { return snapshot.Group(scope.ref(name)) != nil || slices.Contains(names, name) }
			s.Want.NodeGroups = append(slices.Clip(names), slices.DeleteFunc(scope.names(), isInZone)...)
		}
	})
}

// groupChoices keeps VMs whose licences are counted by cores, and all others, each to their own groups.
type groupChoices struct {
	snapshot *fleet.Snapshot
	licensed plan.LicensedServers
	byScope  map[purchaseScope]scopeChoices
	// takesAnyThatKeepsServers is set where no group could be made for a licence that has none.
	takesAnyThatKeepsServers bool
}

// scopeChoices has the names that suit a scope's VMs, and the groups that do not.
type scopeChoices struct {
	names    []string
	unsuited []*fleet.NodeGroup
}

func newGroupChoices(snapshot *fleet.Snapshot, subjects []plan.Subject) groupChoices {
	licensed := plan.FindLicensedServers(snapshot, subjects)
	return groupChoices{snapshot: snapshot, licensed: licensed, byScope: map[purchaseScope]scopeChoices{}}
}

// namesFor also has the group that the VM is in already, since nothing was asked that would take it out.
func (c groupChoices) namesFor(vm *fleet.VM, scope purchaseScope) []string {
	choices, isKnown := c.byScope[scope]
	if !isKnown {
		choices = c.choose(scope)
		c.byScope[scope] = choices
	}
	for _, group := range choices.unsuited {
		if slices.Contains(vm.Affinities.Wanted(fleet.KeyNodeGroup), group.Name) && group.MayHost(vm.Ref, vm.Affinities) {
			return append(slices.Clip(choices.names), group.Name)
		}
	}
	return choices.names
}

func (c groupChoices) choose(scope purchaseScope) (choices scopeChoices) {
	named := scope.names()
	if !scope.isLicensed {
		choices.names = scope.names()
	}
	for _, group := range scope.groups(c.snapshot) {
		isNamed, isTheUsers := slices.Contains(named, group.Name), !scope.isOurs(group)
		switch {
		case !scope.isLicensed && isNamed:
		case scope.isLicensed == c.licensed.Include(group), scope.isLicensed && isTheUsers && group.Policy.KeepsServers():
			choices.names = append(choices.names, group.Name)
		default:
			choices.unsuited = append(choices.unsuited, group)
		}
	}
	if len(choices.names) == 0 && c.takesAnyThatKeepsServers {
		keepsServers := func(group *fleet.NodeGroup) bool { return group.Policy.KeepsServers() }
		// If none does, the VM is aimed at them all, and the rules say what is wrong with that.
		anyKeepsServers, others := slices.ContainsFunc(choices.unsuited, keepsServers), choices.unsuited
		choices.unsuited = nil
		for _, group := range others {
			if keepsServers(group) || !anyKeepsServers {
				choices.names = append(choices.names, group.Name)
			} else {
				choices.unsuited = append(choices.unsuited, group)
			}
		}
	}
	return choices
}
