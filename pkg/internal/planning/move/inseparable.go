package move

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file blocks the partners that cannot be kept apart, and says what they lack.

// blockIfInseparable blocks all who need new affinities if any of them got none, since half a spread protects nobody.
func (c *chooser) blockIfInseparable(u *unit, shares map[*option]placement.Assignment) {
	unassigned := u.unassigned()
	lacking := countSides(slices.DeleteFunc(slices.Clone(unassigned), func(o *option) bool { return shares[o].Group != fleet.Ref{} }))
	if lacking == 0 {
		return
	}
	objection := diag.Findings{u.inseparable(lacking)}
	for _, o := range unassigned {
		c.choices[o.Ref] = choice{affinities: o.given(placement.Assignment{Group: o.suitableGroups[0].Ref}), objection: objection}
	}
}

func (u *unit) inseparable(lacking int) diag.Finding {
	var names, offers []string
	for _, o := range u.members {
		names = append(names, o.Name)
	}
	for _, vm := range u.unplanned {
		names = append(names, vm.Name)
	}
	remedy := fmt.Sprintf("Name %s with --node-group.", text.Count(lacking, "more group"))
	for _, group := range u.groups() {
		if !group.Policy.AllowsNodeNames() {
			offers = append(offers, "group "+group.Name+" migrates within the group, which forbids naming its nodes")
			continue
		}
		offers, remedy = append(offers, u.describeNodes(group)), moreNodesRemedy(group, lacking)
	}
	if slices.ContainsFunc(u.unassigned(), func(o *option) bool { return len(o.asked.Affinities.Wanted(fleet.KeyNode)) > 0 }) {
		offers, remedy = []string{"they are tied to too few nodes by name"}, "Give them a whole group with --node-group, or a different node each."
	}
	apart := u.members[0].PartnerSets[slices.IndexFunc(u.members[0].PartnerSets, func(set plan.PartnerSet) bool { return set.Apart })]
	isInAnother := func(o *option) bool { return !o.PartnerSets.IsApartIn(apart.Name) }
	if apart.Kind == plan.Shown && slices.ContainsFunc(u.members, isInAnother) {
		apart.Evidence += ", and sets that overlap it"
	}
	return diag.New(diag.HASharedNode, diag.Blocker,
		fmt.Sprintf("%s cannot be kept apart: %s.", apart.Describe(names), strings.Join(offers, "; ")),
		remedy+" --no-ha-spread lets them share a node.").UnlessGiven("--no-ha-spread")
}

func (u *unit) describeNodes(group *fleet.NodeGroup) string {
	words, allowed := "group "+group.Name+" has "+text.Count(len(group.Nodes), "node"), 0
	for _, node := range group.Nodes {
		if slices.ContainsFunc(u.members, func(o *option) bool { return group.Selects(o.asked.Affinities, node.Name) }) {
			allowed++
		}
	}
	if allowed < len(group.Nodes) {
		words += fmt.Sprintf(", of which the affinities allow %d", allowed)
	}
	if group.MayGrow() {
		words += ", and those that its autoscaler may add have no names yet"
	}
	return words
}

func moreNodesRemedy(group *fleet.NodeGroup, lacking int) string {
	nodes := lacking
	if len(group.Nodes) == 0 {
		// One partner was given the whole of the empty group.
		nodes++
	}
	return fmt.Sprintf("%s in group %s would do, or %s with --node-group.",
		text.Count(nodes, "more node"), group.Name, text.Count(lacking, "more group"))
}
