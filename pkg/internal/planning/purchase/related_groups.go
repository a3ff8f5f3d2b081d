package purchase

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// A zone may need several groups for one name that the user gave: its related groups. This file names them, and finds them again.

// familyMark ends the name of each template that is made for a name of the user's. A group's template
// tells our related groups from someone's own group that merely has a similar name.
func familyMark(named string) string {
	sum := sha256.Sum256([]byte(named))
	return fmt.Sprintf("-%x", sum[:3])
}

// templateFor has the same name for the same hardware, so that the zones of a region, and later plans, share it.
func templateFor(scope purchaseScope, hardware fleet.Hardware) *fleet.NodeTemplate {
	named := scope.names()[0]
	template := catalog.TemplateFor(hardware)
	suffix := "-" + strings.Replace(template.NodeType, "-node", "", 1)
	if template.Overcommit {
		suffix += "-oc"
	}
	if template.GPUs > 0 {
		suffix += fmt.Sprintf("-%d%s", template.GPUs, strings.TrimPrefix(strings.TrimPrefix(template.GPUType, "nvidia-"), "tesla-"))
	}
	if template.LocalSSDs > 0 {
		suffix += fmt.Sprintf("-%dssd", template.LocalSSDs)
	}
	if scope.isLicensed {
		suffix += fleet.LicenseMark
	}
	template.Name = fleet.DerivedName(named, suffix+familyMark(named), fleet.LongestName)
	return &template
}

func isRelated(group *fleet.NodeGroup, named string) bool {
	// A long name loses its end to the suffix.
	const alwaysKept = 40
	return strings.HasPrefix(group.Name, named[:min(len(named), alwaysKept)]) && strings.HasSuffix(group.Template.Name(), familyMark(named))
}

// NamedAndRelatedGroups lists the groups that exist, of those that the subjects may use.
func NamedAndRelatedGroups(snapshot *fleet.Snapshot, subjects []plan.Subject) (groups []*fleet.NodeGroup) {
	isListed := map[purchaseScope]bool{}
	for _, subject := range subjects {
		subject.NamedGroups = subject.Want.NodeGroups
		if scope := scopeOf(subject); len(subject.NamedGroups) > 0 && !isListed[scope] {
			groups, isListed[scope] = append(groups, scope.groups(snapshot)...), true
		}
	}
	fleet.SortNodeGroups(groups)
	return slices.Compact(groups)
}

// purchaseScope is the VMs that ask for the same groups in one zone, and have licences that are counted by cores or have none.
type purchaseScope struct {
	owner, zone, named string
	isLicensed         bool
}

func scopeOf(s plan.Subject) purchaseScope {
	return purchaseScope{cmp.Or(s.Want.NodeProject, s.Project), s.Zone, strings.Join(s.NamedGroups, ","), s.IsLicensed}
}

func (scope purchaseScope) names() []string { return strings.Split(scope.named, ",") }
func (scope purchaseScope) ref(name string) fleet.Ref {
	return fleet.Ref{Project: scope.owner, Zone: scope.zone, Name: name}
}

func (scope purchaseScope) isOurs(group *fleet.NodeGroup) bool {
	return slices.ContainsFunc(scope.names(), func(named string) bool { return isRelated(group, named) })
}

// groups lists those of the zone that were named, and the related ones.
func (scope purchaseScope) groups(snapshot *fleet.Snapshot) []*fleet.NodeGroup {
	return slices.DeleteFunc(slices.Clone(snapshot.Groups[scope.owner].Value), func(group *fleet.NodeGroup) bool {
		return group.Zone != scope.zone || !slices.Contains(scope.names(), group.Name) && !scope.isOurs(group)
	})
}

// freeName is one that the user gave, or else a derived one.
func (scope purchaseScope) freeName(snapshot *fleet.Snapshot, series string) string {
	free := slices.DeleteFunc(scope.names(), func(name string) bool { return snapshot.Group(scope.ref(name)) != nil })
	if len(free) == 0 {
		return scope.derivedName(snapshot, series)
	}
	// Of several, one that stands in another zone was most likely meant for that zone alone.
	isUnused := func(name string) bool {
		return !slices.ContainsFunc(snapshot.Groups[scope.owner].Value, func(g *fleet.NodeGroup) bool {
			return g.Name == name && g.ID != ""
		})
	}
	return free[max(0, slices.IndexFunc(free, isUnused))]
}

// derivedName is the first name that the user gave, with what it takes to be free: the mark of licences, any series, a number.
func (scope purchaseScope) derivedName(snapshot *fleet.Snapshot, series string) string {
	named, suffix := scope.names()[0], ""
	groupWith := func(suffix string) *fleet.NodeGroup {
		return snapshot.Group(scope.ref(fleet.DerivedName(named, suffix, fleet.LongestName)))
	}
	if first := groupWith(""); scope.isLicensed && (first == nil || !first.IsMadeForLicenses()) {
		suffix = fleet.LicenseMark
	}
	if first := groupWith(suffix); first != nil && series != "" && fleet.Series(first.NodeType) != series {
		suffix += "-" + series
	}
	numbered := suffix
	for n := 2; groupWith(numbered) != nil; n++ {
		numbered = fmt.Sprintf("%s-%d", suffix, n)
	}
	return fleet.DerivedName(named, numbered, fleet.LongestName)
}
