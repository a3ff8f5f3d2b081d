package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// This file buys the room that a drain needs. The nodes have no names until they exist, so pins reach them by ruling out the others.

// WithPurchases gives a request the fewest new nodes with which the drain gets as far as it can. limit is the most that are allowed.
func WithPurchases(snapshot *fleet.Snapshot, request plan.Request, asked Draining, limit int) plan.Request {
	trial := request
	trial.SkipsEstimate = true
	if !request.Header.Pace.SkipBlocked {
		// The plan then names this consent, and not a want of room that the purchase would cure.
		trial.Subjects, asked.Consent.AllowLicenseMove = slices.Clone(request.Subjects), true
		for i := range trial.Subjects {
			trial.Subjects[i].Want.AllowLicenseMove = true
		}
	}
	var purchases []plan.NodeGroupChange
	fewest := obstacles(snapshot, trial, asked)
	for _, ref := range asked.Nodes.Groups() {
		group, earlier := snapshot.Group(ref), purchases
		growth := plan.ChangeOf(group, plan.Grow)
		growth.ForDrain, growth.AllowUnchecked = true, asked.Consent.AllowUnchecked
		// One new node can take the place of each that is emptied, and the stopped VMs may need another.
		for more := 1; more <= len(asked.Nodes[ref])+1 && fewest > 0 && group.IsWellKnown(); more++ {
			growth.Nodes = group.NodesToGain(more)
			if growth.Target() > cmp.Or(group.MaxNodes, fleet.MaxGroupSize) {
				break
			}
			trial.Header.NodeGroups = append(slices.Clip(earlier), growth)
			if left := obstacles(snapshot, trial, asked); left < fewest {
				purchases, fewest = trial.Header.NodeGroups, left
			}
		}
	}
	purchase.BlockIfOverLimit(purchases, limit, "")
	request.Header.NodeGroups = purchases
	return request
}

// obstacles counts the VMs that a drain could not move, and the nodes that it could not empty or delete.
func obstacles(snapshot *fleet.Snapshot, request plan.Request, asked Draining) (count int) {
	p := Plan(snapshot, Evacuate(snapshot, request, asked))
	AddDrainedGroups(snapshot, p, asked)
	count = len(p.Drain.Emptied)
	for _, c := range p.NodeGroups {
		count -= len(c.NodeNames)
	}
	for i := range p.Instances {
		if p.Instances[i].Action == plan.Blocked {
			count++
		}
	}
	return count
}

// withoutPlannedNames rewrites affinities that name nodes which are yet to be bought. A VM that is meant for one of those may then
// have any of them, and every other VM none.
func (v *evacuation) withoutPlannedNames(vm fleet.Ref, affinities fleet.Affinities) fleet.Affinities {
	namesPlanned := func(a fleet.Affinity) bool { return slices.ContainsFunc(a.Values, purchase.IsPlanned) }
	if !slices.ContainsFunc(affinities, namesPlanned) {
		return affinities
	}
	anyNode := slices.DeleteFunc(slices.Clone(affinities), func(a fleet.Affinity) bool { return a.Key == fleet.KeyNode })
	var allowed, ruledOut []string
	for _, group := range v.snapshot.AllGroups() {
		if group.Zone != vm.Zone || group.Project != affinities.Owner(vm.Project) || !group.Selects(anyNode, "") {
			continue
		}
		for _, node := range slices.DeleteFunc(group.NodeNames(), purchase.IsPlanned) {
			if group.Selects(affinities, node) {
				allowed = append(allowed, node)
			} else {
				ruledOut = append(ruledOut, node)
			}
		}
	}
	switch {
	case !purchase.IsPlanned(v.targets[vm].Node):
		return anyNode.Narrowed(fleet.KeyNode, allowed...)
	case len(ruledOut) == 0:
		return anyNode
	}
	return anyNode.Avoiding(ruledOut...)
}

// objectionsToNewNodes blocks partners that are all meant for new nodes, among which no pin can tell.
func (v *evacuation) objectionsToNewNodes(candidate *drainCandidate) diag.Findings {
	target := v.targets[candidate.Ref]
	if !purchase.IsPlanned(target.Node) {
		return nil
	}
	for _, set := range v.request.Header.Sets.KeptApart(candidate.PartnerSets) {
		elsewhere := func(member fleet.Ref) bool {
			return v.targets[member].Group != target.Group || !purchase.IsPlanned(v.targets[member].Node)
		}
		onNewNodes := slices.DeleteFunc(slices.Clone(set.Members), elsewhere)
		if len(onNewNodes) > max(set.MostOnNode, len(candidate.Eviction.Beside)+1) {
			return diag.Findings{diag.New(diag.HASharedNode, diag.Blocker,
				"It and a partner would both go to new nodes, which have no names yet to keep them apart by.", "Drain their nodes one at a time.")}
		}
	}
	return nil
}

// wayToRoom advises a purchase only where one could help.
func (v *evacuation) wayToRoom(candidate *drainCandidate) string {
	switch group := v.snapshot.Group(candidate.residence.Group); {
	case !group.Policy.AllowsNodeNames():
		return "The group's policy allows no pin, so a new node would not draw it. " + moveByHand
	case group.MaxNodes > 0 && len(group.Nodes) >= group.MaxNodes:
		return fmt.Sprintf("The group's autoscaler allows only %s. Raise its --max-nodes, and pass --create-nodes N.",
			text.Count(group.MaxNodes, "node"))
	}
	return "Pass --create-nodes N to buy the room, or empty fewer at once."
}
