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
func templateFor(named string, hardware fleet.Hardware) *fleet.NodeTemplate {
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
	template.Name = fleet.DerivedName(named, suffix+familyMark(named), fleet.LongestName)
	return &template
}

func isRelated(group *fleet.NodeGroup, named string) bool {
	// A long name loses its end to the suffix.
	const alwaysKept = 40
	return strings.HasPrefix(group.Name, named[:min(len(named), alwaysKept)]) && strings.HasSuffix(group.Template.Name(), familyMark(named))
}

// WithRelatedGroups widens each subject's node groups to those that earlier plans made for the same names.
func WithRelatedGroups(snapshot *fleet.Snapshot, subjects []plan.Subject) []plan.Subject {
	widened := map[purchaseScope][]string{}
	return editedSubjects(subjects, func(s *plan.Subject) {
		s.NamedGroups = s.Want.NodeGroups
		if len(s.NamedGroups) == 0 {
			return
		}
		scope := scopeOf(*s)
		if widened[scope] == nil {
			widened[scope] = slices.Clone(s.NamedGroups)
			for _, group := range snapshot.Groups[scope.owner].Value {
				isOurs := slices.ContainsFunc(s.NamedGroups, func(named string) bool { return isRelated(group, named) })
				if group.Zone == scope.zone && isOurs && !slices.Contains(s.NamedGroups, group.Name) {
					widened[scope] = append(widened[scope], group.Name)
				}
			}
		}
		s.Want.NodeGroups = widened[scope]
	})
}

// WithSidesOfGroups is WithRelatedGroups for a plan that buys nothing. Only partners get the other groups, which were made to keep them apart.
func WithSidesOfGroups(snapshot *fleet.Snapshot, subjects []plan.Subject) []plan.Subject {
	if !slices.ContainsFunc(subjects, func(s plan.Subject) bool { return s.PartnerSets.AnyApart() }) {
		return subjects
	}
	widened := WithRelatedGroups(snapshot, subjects)
	for i := range widened {
		widened[i].NamedGroups = nil
		if !subjects[i].PartnerSets.AnyApart() {
			widened[i] = subjects[i]
		}
	}
	return widened
}

// purchaseScope is the VMs that ask for the same groups in one zone.
type purchaseScope struct{ owner, zone, named string }

func scopeOf(s plan.Subject) purchaseScope {
	return purchaseScope{cmp.Or(s.Want.NodeProject, s.Project), s.Zone, strings.Join(s.NamedGroups, ",")}
}

func (scope purchaseScope) names() []string { return strings.Split(scope.named, ",") }
func (scope purchaseScope) ref(name string) fleet.Ref {
	return fleet.Ref{Project: scope.owner, Zone: scope.zone, Name: name}
}

// freeName is one that the user gave, or else the first of those with the series or a number.
func (scope purchaseScope) freeName(snapshot *fleet.Snapshot, series string) string {
	isTaken := func(name string) bool { return snapshot.Group(scope.ref(name)) != nil }
	if free := slices.DeleteFunc(scope.names(), isTaken); len(free) > 0 {
		// Of several, one that stands in another zone was most likely meant for that zone alone.
		isUnused := func(name string) bool {
			return !slices.ContainsFunc(snapshot.Groups[scope.owner].Value, func(g *fleet.NodeGroup) bool { return g.Name == name && g.ID != "" })
		}
		return free[max(0, slices.IndexFunc(free, isUnused))]
	}
	named, suffix := scope.names()[0], ""
	if fleet.Series(snapshot.Group(scope.ref(named)).NodeType) != series {
		suffix = "-" + series
	}
	name := fleet.DerivedName(named, suffix, fleet.LongestName)
	for n := 2; isTaken(name); n++ {
		name = fleet.DerivedName(named, fmt.Sprintf("%s-%d", suffix, n), fleet.LongestName)
	}
	return name
}
