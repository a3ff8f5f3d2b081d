package move

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file turns a shop's basket into the purchases of a plan.

// checkOut holds the basket to the limit, and gives each VM the groups that it was counted in. advice is for a basket over the limit.
func (s *shop) checkOut(advice string) Request {
	request, total := s.trial(), s.nodesInBasket()
	request.Header.NodeGroups = slices.DeleteFunc(slices.Clone(s.basket), func(c plan.NodeGroupChange) bool {
		return c.Nodes == 0 && (c.ID == "" || !isComing(s.snapshot.Group(c.Ref)))
	})
	request.grownByUs = s.limits
	changes := request.Header.NodeGroups
	slices.SortFunc(changes, func(a, b plan.NodeGroupChange) int { return a.Compare(b.Ref) })
	allowUnchecked := slices.ContainsFunc(request.Subjects, func(subject Subject) bool { return subject.Want.AllowUnchecked })
	for i := range changes {
		c := &changes[i]
		c.CoresPerNode, c.AllowUnchecked, c.Findings = catalog.PhysicalCores(c.NodeType), allowUnchecked, s.flagsWithoutEffect(c)
		if total > s.buying.Limit && c.Nodes > 0 {
			c.Add(diag.New(diag.NoCapacity, diag.Blocker,
				fmt.Sprintf("The VMs need %s, and --create-nodes allows %d.", text.Count(total, "new node"), s.buying.Limit),
				fmt.Sprintf("Pass --create-nodes %d, or select fewer VMs. %sUntil then none is bought.", total, advice)))
		}
	}
	return request
}

func (s *shop) flagsWithoutEffect(c *plan.NodeGroupChange) diag.Findings {
	otherType := s.buying.NodeType != "" && s.buying.NodeType != c.NodeType
	if otherPolicy := s.buying.Policy != "" && s.buying.Policy != c.Policy; !otherType && !otherPolicy {
		return diag.Findings{}
	}
	return diag.Findings{diag.New(diag.NewNodes, diag.Warning,
		fmt.Sprintf("The new nodes are %s with the maintenance policy %s, like those that exist, whatever --node-type and --group-policy say.",
			c.NodeType, c.Policy),
		"To get a group as those flags describe it, give --node-group a new name.")}
}

// largerNodesAdvice says if the largest node type would stay within the limit, since it is the cheapest that is chosen.
func (s *shop) largerNodesAdvice(snapshot *fleet.Snapshot, request Request) string {
	var largest fleet.NodeType
	for _, c := range s.basket {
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
	request.Buy = &Buying{NodeType: largest.Name, Policy: s.buying.Policy}
	larger := fillBasket(snapshot, request)
	if larger.nodesInBasket() > s.buying.Limit || larger.request.Homeless() > s.request.Homeless() {
		return ""
	}
	return fmt.Sprintf("With --node-type %s, which is not the cheapest, %d would do. ", largest.Name, larger.nodesInBasket())
}

// blameAutoscalers corrects the advice to a VM whose group --create-nodes has grown as far as it may.
func blameAutoscalers(snapshot *fleet.Snapshot, p *plan.Plan, limits map[fleet.Ref]int) {
	if len(limits) == 0 {
		return
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		at := slices.IndexFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.NoCapacity })
		for _, group := range e.Room.Groups {
			if limit := limits[group]; at >= 0 && limit > 0 && len(snapshot.Group(group).Nodes) >= limit {
				e.Findings[at].Remedy = fmt.Sprintf("The autoscaler of group %s allows only %s. Raise its --max-nodes, or name a new group.",
					group.Name, text.Count(limit, "node"))
			}
		}
	}
}
