package move

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// A zone may need several groups for one name that the user gave: its siblings. This file names them, and finds them again.

// familyMark ends the name of each template that is made for a name of the user's. A group's template
// tells our siblings from someone's own group that merely has a similar name.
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

func isSibling(group *fleet.NodeGroup, named string) bool {
	// A long name loses its end to the suffix.
	const alwaysKept = 40
	return strings.HasPrefix(group.Name, named[:min(len(named), alwaysKept)]) && strings.HasSuffix(group.Template.Name(), familyMark(named))
}

// WithSiblings widens each subject's node groups to those that earlier plans made for the same names.
func WithSiblings(snapshot *fleet.Snapshot, subjects []Subject) []Subject {
	subjects = slices.Clone(subjects)
	widened := map[market][]string{}
	for i := range subjects {
		s := &subjects[i]
		if s.named = s.Want.NodeGroups; len(s.named) == 0 {
			continue
		}
		m := marketOf(*s)
		if widened[m] == nil {
			widened[m] = slices.Clone(s.named)
			for _, group := range snapshot.Groups[m.owner].Value {
				isOurs := slices.ContainsFunc(s.named, func(named string) bool { return isSibling(group, named) })
				if group.Zone == m.zone && isOurs && !slices.Contains(s.named, group.Name) {
					widened[m] = append(widened[m], group.Name)
				}
			}
		}
		s.Want.NodeGroups = widened[m]
	}
	return subjects
}

// market is the VMs that ask for the same groups in one zone.
type market struct{ owner, zone, named string }

func marketOf(s Subject) market {
	return market{cmp.Or(s.Want.NodeProject, s.Project), s.Zone, strings.Join(s.named, ",")}
}

func (m market) names() []string { return strings.Split(m.named, ",") }
func (m market) ref(name string) fleet.Ref {
	return fleet.Ref{Project: m.owner, Zone: m.zone, Name: name}
}

// freeName is one that the user gave, or else the first of those with the series or a number.
func (m market) freeName(snapshot *fleet.Snapshot, series string) string {
	isTaken := func(name string) bool { return snapshot.Group(m.ref(name)) != nil }
	if free := slices.DeleteFunc(m.names(), isTaken); len(free) > 0 {
		// Of several, one that stands in another zone was most likely meant for that zone alone.
		isUnused := func(name string) bool {
			return !slices.ContainsFunc(snapshot.Groups[m.owner].Value, func(g *fleet.NodeGroup) bool { return g.Name == name && g.ID != "" })
		}
		return free[max(0, slices.IndexFunc(free, isUnused))]
	}
	named, suffix := m.names()[0], ""
	if fleet.Series(snapshot.Group(m.ref(named)).NodeType) != series {
		suffix = "-" + series
	}
	name := fleet.DerivedName(named, suffix, fleet.LongestName)
	for n := 2; isTaken(name); n++ {
		name = fleet.DerivedName(named, fmt.Sprintf("%s-%d", suffix, n), fleet.LongestName)
	}
	return name
}
