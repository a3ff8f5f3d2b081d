package move

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file decides, for --ha-spread, which partners keep what they have, and which nodes the others have to leave to them.

// partnerSet is the members of one HA group in one zone. Those of different zones are apart already.
type partnerSet struct {
	members []*option
	// unplanned are on nodes, and are given no affinities by this plan.
	unplanned []*fleet.VM
}

func (c *chooser) partnerSets() (sets []*partnerSet) {
	type key struct{ name, zone string }
	byKey, spread := map[key]*partnerSet{}, map[fleet.Ref]bool{}
	for _, o := range c.options {
		if !o.spreads() {
			continue
		}
		k := key{o.PartnerSets.Main(), o.Zone}
		if byKey[k] == nil {
			byKey[k] = &partnerSet{}
			sets = append(sets, byKey[k])
		}
		byKey[k].members, spread[o.Ref] = append(byKey[k].members, o), true
	}
	for name, partners := range c.membersOf {
		for _, partner := range partners {
			set, vm := byKey[key{name, partner.Zone}], c.snapshot.VMs[partner]
			if set != nil && vm != nil && vm.SoleTenant() && !spread[partner] {
				set.unplanned = append(set.unplanned, vm)
			}
		}
	}
	sets = slices.DeleteFunc(sets, func(set *partnerSet) bool { return len(set.members)+len(set.unplanned) == 1 })
	for _, set := range sets {
		for _, o := range set.members {
			o.hasNeighbours = true
		}
	}
	return sets
}

// settle lets as many members keep their affinities as leaves nodes for the others, so that running a command again writes nothing.
func (c *chooser) settle(set *partnerSet, shortOfRoom map[string]bool) {
	occupied := map[placement.NodeRef]bool{}
	for _, vm := range set.unplanned {
		if residence, isOnNode := c.residences[vm.Ref]; isOnNode {
			occupied[placement.NodeRefOf(residence)] = true
		}
	}
	alreadyApart := c.alreadyApart(set, occupied)
	isShortOfRoom := shortOfRoom[set.members[0].PartnerSets.Main()]
	shunned := c.withReaches(occupied, alreadyApart)
	for len(alreadyApart) > 0 {
		widest := alreadyApart[len(alreadyApart)-1]
		couldDoBetter := isShortOfRoom || set.tiesNeedlessly(shunned, occupied)
		if set.hasNodesBesides(shunned) && (!couldDoBetter || c.blocked[widest.Ref]) {
			break
		}
		widest.kept, alreadyApart = false, alreadyApart[:len(alreadyApart)-1]
		shunned = c.withReaches(occupied, alreadyApart)
	}
	// An outsider may start on any node of its reach, so all of that is left to it where possible.
	for _, vm := range set.unplanned {
		wider := maps.Clone(shunned)
		maps.Copy(wider, c.reaches.Of(vm.Ref, vm.Affinities).NodeRefs)
		if set.hasNodesBesides(wider) && !isShortOfRoom {
			shunned = wider
		}
	}
	for _, o := range set.members {
		if !o.kept {
			o.shunned = shunned
		}
	}
}

// alreadyApart are the members whose present affinities keep them apart, the narrowest first.
func (c *chooser) alreadyApart(set *partnerSet, occupied map[placement.NodeRef]bool) (alreadyApart []*option) {
	reachOf := func(o *option) *partners.Reach { return c.reaches.Of(o.Ref, o.vm.Affinities) }
	candidates := slices.DeleteFunc(slices.Clone(set.members), func(o *option) bool { return !o.kept })
	// Of equals, one that cannot move has the better claim.
	rank := func(o *option) int {
		if c.blocked[o.Ref] {
			return 2 * len(reachOf(o).NodeRefs)
		}
		return 2*len(reachOf(o).NodeRefs) + 1
	}
	slices.SortStableFunc(candidates, func(a, b *option) int { return rank(a) - rank(b) })
	taken := &partners.Reach{NodeRefs: maps.Clone(occupied)}
	for _, o := range candidates {
		o.kept = !reachOf(o).Overlaps(taken)
		if o.kept {
			alreadyApart = append(alreadyApart, o)
			maps.Copy(taken.NodeRefs, reachOf(o).NodeRefs)
		}
	}
	return alreadyApart
}

func (c *chooser) withReaches(nodeRefs map[placement.NodeRef]bool, alreadyApart []*option) map[placement.NodeRef]bool {
	nodeRefs = maps.Clone(nodeRefs)
	for _, o := range alreadyApart {
		maps.Copy(nodeRefs, c.reaches.Of(o.Ref, o.vm.Affinities).NodeRefs)
	}
	return nodeRefs
}

func (set *partnerSet) unassigned() []*option {
	return slices.DeleteFunc(slices.Clone(set.members), func(o *option) bool { return o.kept })
}

// hasNodesBesides reports whether each member that needs new affinities could have a node of its own.
func (set *partnerSet) hasNodesBesides(shunned map[placement.NodeRef]bool) bool {
	unassigned, all := set.unassigned(), map[placement.NodeRef]bool{}
	if len(unassigned) > fleet.MaxGroupSize*len(set.groups()) {
		return false
	}
	for _, o := range unassigned {
		own := o.separateNodeRefs(shunned)
		if len(own) == 0 {
			return false
		}
		for _, nodeRef := range own {
			all[nodeRef] = true
		}
	}
	return len(all) >= len(unassigned)
}

// tiesNeedlessly reports whether members that name nodes would be left one each, though all could have two.
func (set *partnerSet) tiesNeedlessly(shunned, occupied map[placement.NodeRef]bool) bool {
	unassigned := set.unassigned()
	if len(unassigned) == 0 || len(set.groups()) > 1 {
		return false
	}
	return len(unassigned[0].separateNodeRefs(shunned)) < 2*len(unassigned) && len(unassigned[0].separateNodeRefs(occupied)) >= 2*len(set.members)
}

// separateNodeRefs lists what the VM could have to itself: nodes by name, or else whole groups.
func (o *option) separateNodeRefs(shunned map[placement.NodeRef]bool) (nodeRefs []placement.NodeRef) {
	isShunned := func(nodeRef placement.NodeRef) bool { return shunned[nodeRef] }
	for _, group := range o.suitableGroups {
		own := placement.MatchingNodes(group, o.asked.Affinities)
		if group.Policy.AllowsNodeNames() && len(group.Nodes) > 0 {
			nodeRefs = append(nodeRefs, slices.DeleteFunc(own, func(nodeRef placement.NodeRef) bool { return nodeRef.Node == "" || shunned[nodeRef] })...)
		} else if !slices.ContainsFunc(own, isShunned) {
			nodeRefs = append(nodeRefs, placement.NodeRef{Group: group.Ref})
		}
	}
	return nodeRefs
}

func (set *partnerSet) groups() (groups []*fleet.NodeGroup) {
	for _, o := range set.members {
		for _, group := range o.suitableGroups {
			if !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// blockIfInseparable blocks all who need new affinities if any of them got none, since half a spread protects nobody.
func (c *chooser) blockIfInseparable(set *partnerSet, shares map[*option]placement.Assignment) {
	unassigned := set.unassigned()
	lacking := len(slices.DeleteFunc(slices.Clone(unassigned), func(o *option) bool { return shares[o].Group != fleet.Ref{} }))
	if lacking == 0 {
		return
	}
	objection := diag.Findings{set.inseparable(lacking)}
	for _, o := range unassigned {
		c.choices[o.Ref] = choice{affinities: o.given(placement.Assignment{Group: o.suitableGroups[0].Ref}), objection: objection}
	}
}

func (set *partnerSet) inseparable(lacking int) diag.Finding {
	var names, offers []string
	for _, o := range set.members {
		names = append(names, o.Name)
	}
	for _, vm := range set.unplanned {
		names = append(names, vm.Name)
	}
	remedy := fmt.Sprintf("Name %s with --node-group; `soletenant size --ha-spread` says which to create.", text.Count(lacking, "more group"))
	for _, group := range set.groups() {
		if !group.Policy.AllowsNodeNames() {
			offers = append(offers, "group "+group.Name+" migrates within the group, which forbids naming its nodes")
			continue
		}
		offers, remedy = append(offers, set.describeNodes(group)), moreNodesRemedy(group, lacking)
	}
	if slices.ContainsFunc(set.unassigned(), func(o *option) bool { return len(o.asked.Affinities.Wanted(fleet.KeyNode)) > 0 }) {
		offers, remedy = []string{"they are tied to too few nodes by name"}, "Give them a whole group with --node-group, or a different node each."
	}
	return diag.New(diag.HASharedNode, diag.Blocker,
		fmt.Sprintf("Partners %s cannot be kept apart: %s.", plan.NamePartners(names), strings.Join(offers, "; ")), remedy)
}

func (set *partnerSet) describeNodes(group *fleet.NodeGroup) string {
	words, allowed := "group "+group.Name+" has "+text.Count(len(group.Nodes), "node"), 0
	for _, node := range group.Nodes {
		if slices.ContainsFunc(set.members, func(o *option) bool { return group.Selects(o.asked.Affinities, node.Name) }) {
			allowed++
		}
	}
	if allowed < len(group.Nodes) {
		words += fmt.Sprintf(", of which the affinities allow %d", allowed)
	}
	if group.MaxNodes > len(group.Nodes) {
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
	return fmt.Sprintf("%s in group %s would do, or %s with --node-group. `soletenant size --ha-spread` counts the room as well.",
		text.Count(nodes, "more node"), group.Name, text.Count(lacking, "more group"))
}
