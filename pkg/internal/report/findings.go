package report

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// findingGroup is one reason, with everything that it applies to.
type findingGroup struct {
	Severity string
	Code     plan.Code
	Cases    []findingCase
}

type findingCase struct {
	Names           []string
	Message, Remedy string
}

// Title is the group's heading.
func (g findingGroup) Title() string {
	if g.Code == "" {
		return g.Severity
	}
	return g.Severity + ": " + string(g.Code)
}

// grouper gathers findings by reason, so that forty VMs with local SSD are one paragraph.
type grouper struct {
	groups []findingGroup
	cases  map[plan.Finding][2]int
}

func (g *grouper) add(name string, findings ...plan.Finding) {
	if g.cases == nil {
		g.cases = map[plan.Finding][2]int{}
	}
	for _, f := range findings {
		at, known := g.cases[f]
		if !known {
			at[0] = slices.IndexFunc(g.groups, func(group findingGroup) bool { return group.Severity == string(f.Severity) && group.Code == f.Code })
			if at[0] < 0 {
				at[0], g.groups = len(g.groups), append(g.groups, findingGroup{Severity: string(f.Severity), Code: f.Code})
			}
			group := &g.groups[at[0]]
			at[1], group.Cases = len(group.Cases), append(group.Cases, findingCase{Message: f.Message, Remedy: f.Remedy})
			g.cases[f] = at
		}
		c := &g.groups[at[0]].Cases[at[1]]
		c.Names = append(c.Names, name)
	}
}

// section lists the groups of the given severities, in that order.
func (g *grouper) section(heading string, severities ...plan.Severity) []section {
	rank := func(group findingGroup) int { return slices.Index(severities, plan.Severity(group.Severity)) }
	groups := slices.DeleteFunc(slices.Clone(g.groups), func(group findingGroup) bool { return rank(group) < 0 })
	slices.SortStableFunc(groups, func(a, b findingGroup) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Code, b.Code)) })
	if len(groups) == 0 {
		return nil
	}
	return []section{{Heading: heading, Findings: groups}}
}

// labeller names VMs as briefly as the document allows.
type labeller map[string]int

func newLabeller(entries []plan.Entry) labeller {
	counts := labeller{}
	for i := range entries {
		counts[entries[i].Name]++
		counts[entries[i].Zone+"/"+entries[i].Name]++
	}
	return counts
}

func (counts labeller) label(e *plan.Entry) string {
	switch inZone := e.Zone + "/" + e.Name; {
	case counts[e.Name] < 2:
		return e.Name
	case counts[inZone] < 2:
		return inZone
	}
	return e.String()
}
