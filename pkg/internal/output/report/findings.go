package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// findingGroup is one reason, with everything that it applies to.
type findingGroup struct {
	Severity string
	Code     diag.Code
	// Flag is the one that accepted the risk. It is set only by byFlag.
	Flag  string
	Cases []findingCase
}

type findingCase struct {
	Names           []string
	Message, Remedy string
	acceptedBy      string
	// commands are those that the remedy names.
	commands []diag.Command
}

// accepted takes the place of the severity, for a warning that would be a blocker but for a flag.
const accepted = "accepted"

// Title is the group's heading.
func (g findingGroup) Title() string {
	switch {
	case g.Code == "":
		return g.Severity
	case g.Flag != "":
		return string(g.Code) + ", accepted with " + g.Flag
	}
	return g.Severity + ": " + string(g.Code)
}

// count is of the things that the group applies to, since one may have several of its findings.
func (g findingGroup) count() int {
	names := map[string]bool{}
	for _, c := range g.Cases {
		for _, name := range c.Names {
			names[name] = true
		}
	}
	return len(names)
}

func (c findingCase) sentences() string { return strings.TrimSpace(c.Message + " " + c.Remedy) }

// Crowded reports whether so many names would bury a message that came after them.
func (c findingCase) Crowded() bool { return len(c.Names) > 8 }

// byFlag parts a group's cases by the flag that accepted them. Those that needed none are a group too.
func (g findingGroup) byFlag() (groups []findingGroup) {
	for _, cases := range gather(g.Cases, func(c findingCase) string { return c.acceptedBy }) {
		group := findingGroup{Severity: g.Severity, Code: g.Code, Flag: cases[0].acceptedBy, Cases: cases}
		if group.Flag != "" {
			group.Severity = accepted
		}
		groups = append(groups, group)
	}
	return groups
}

// gather puts the items that have the same key together, in the order in which the keys first occur.
func gather[Item any, Key comparable](items []Item, keyOf func(Item) Key) (sets [][]Item) {
	places := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], sets = len(sets), append(sets, nil)
		}
		sets[places[key]] = append(sets[places[key]], item)
	}
	return sets
}

// grouper gathers findings by reason, so that forty VMs with local SSD are one paragraph.
type grouper struct {
	groups []findingGroup
	// cases has, for each finding, the index of its group and that of its case there.
	cases map[diag.Key][2]int
}

func (g *grouper) add(name string, findings ...diag.Finding) {
	if g.cases == nil {
		g.cases = map[diag.Key][2]int{}
	}
	for _, f := range findings {
		at, known := g.cases[f.Key()]
		if !known {
			at[0] = slices.IndexFunc(g.groups, func(group findingGroup) bool { return group.Severity == string(f.Severity) && group.Code == f.Code })
			if at[0] < 0 {
				at[0], g.groups = len(g.groups), append(g.groups, findingGroup{Severity: string(f.Severity), Code: f.Code})
			}
			group := &g.groups[at[0]]
			at[1] = len(group.Cases)
			group.Cases = append(group.Cases, findingCase{Message: f.Message, Remedy: f.FullRemedy(), acceptedBy: f.AcceptedBy, commands: f.Commands})
			g.cases[f.Key()] = at
		}
		c := &g.groups[at[0]].Cases[at[1]]
		c.Names = append(c.Names, name)
	}
}

// section lists the groups of the given severities, in that order.
func (g *grouper) section(heading string, severities ...diag.Severity) []section {
	rank := func(group findingGroup) int { return slices.Index(severities, diag.Severity(group.Severity)) }
	groups := slices.DeleteFunc(slices.Clone(g.groups), func(group findingGroup) bool { return rank(group) < 0 })
	slices.SortStableFunc(groups, func(a, b findingGroup) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Code, b.Code)) })
	if len(groups) == 0 {
		return nil
	}
	return []section{{Heading: heading, Findings: groups}}
}

// risks sets the risks that the user accepted with a flag apart from the other warnings.
func (g *grouper) risks() []section {
	parted := &grouper{}
	for _, group := range g.groups {
		parted.groups = append(parted.groups, group.byFlag()...)
	}
	return slices.Concat(parted.section("Risks accepted", accepted), parted.section("Warnings", diag.Warning))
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
