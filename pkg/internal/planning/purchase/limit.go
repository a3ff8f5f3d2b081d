package purchase

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file writes the chosen purchases into the plan.

// holdToLimit holds the purchases to the limit, and gives each VM the groups that it was counted in. advice is for purchases over the limit.
func (s *purchaser) holdToLimit(advice string) plan.Request {
	request := s.trial()
	request.Header.NodeGroups = slices.DeleteFunc(slices.Clone(s.purchases), func(c plan.NodeGroupChange) bool {
		return c.Nodes == 0 && (c.ID == "" || !isComing(s.snapshot.Group(c.Ref)))
	})
	request.AutoscalerLimits = s.limits
	changes := request.Header.NodeGroups
	slices.SortFunc(changes, func(a, b plan.NodeGroupChange) int { return a.Compare(b.Ref) })
	allowUnchecked := slices.ContainsFunc(request.Subjects, func(subject plan.Subject) bool { return subject.Want.AllowUnchecked })
	for i := range changes {
		c := &changes[i]
		c.CoresPerNode, c.AllowUnchecked, c.Findings = catalog.PhysicalCores(c.NodeType), allowUnchecked, s.flagsWithoutEffect(c)
	}
	BlockIfOverLimit(changes, s.buying.Limit, advice)
	return request
}

// BlockIfOverLimit blocks all the purchases if they come to more nodes than the user has allowed.
func BlockIfOverLimit(purchases []plan.NodeGroupChange, limit int, advice string) {
	total := (&plan.Plan{NodeGroups: purchases}).NodesToBuy()
	for i := range purchases {
		if c := &purchases[i]; total > limit && c.Nodes > 0 {
			c.Add(diag.New(diag.NoCapacity, diag.Blocker,
				fmt.Sprintf("The VMs need %s, and --create-nodes allows %d.", text.Count(total, "new node"), limit),
				fmt.Sprintf("Pass --create-nodes %d, or move fewer VMs. %sUntil then none is bought.", total, advice)))
		}
	}
}

func (s *purchaser) flagsWithoutEffect(c *plan.NodeGroupChange) diag.Findings {
	otherType := s.buying.NodeType != "" && s.buying.NodeType != c.NodeType
	asked := s.buying.Policy
	if s.isForLicenses(s.withPurchases().Group(c.Ref)) {
		asked = s.buying.PolicyAskedForLicenses()
	}
	if otherPolicy := asked != "" && asked != c.Policy; !otherType && !otherPolicy {
		return diag.Findings{}
	}
	return diag.Findings{diag.New(diag.NewNodes, diag.Warning,
		fmt.Sprintf("The new nodes are %s with the maintenance policy %s, like those that exist, whatever the flags for new groups say.",
			c.NodeType, c.Policy),
		"To get a group as those flags describe it, give --node-group a new name.")}
}

// largerNodesAdvice says if the largest node type would stay within the limit, since it is the cheapest that is chosen.
func (s *purchaser) largerNodesAdvice(snapshot *fleet.Snapshot, request plan.Request) string {
	var largest fleet.NodeType
	for _, c := range s.purchases {
		for _, t := range snapshot.NodeTypes[c.Zone].Value {
			isLarger := t.Size.CPUs > max(c.NodeSize.CPUs, largest.Size.CPUs)
			if c.Action == plan.Create && isLarger && !t.Deprecated && fleet.Series(t.Name) == fleet.Series(c.NodeType) {
				largest = t
			}
		}
	}
	if s.buying.NodeType != "" || largest.Name == "" {
		return ""
	}
	request.Buy = new(s.buying)
	request.Buy.NodeType = largest.Name
	larger := choosePurchases(snapshot, request)
	if larger.nodesToBuy() > s.buying.Limit || larger.countWithoutGroup() > s.countWithoutGroup() {
		return ""
	}
	return fmt.Sprintf("With --node-type %s, which is not the cheapest, %d would do. ", largest.Name, larger.nodesToBuy())
}

// countWithoutGroup counts the VMs for which nodes would be neither used nor bought.
func (s *purchaser) countWithoutGroup() (count int) {
	for _, subject := range s.request.Subjects {
		if subject.HasNoGroup {
			count++
		}
	}
	return count
}
