package move

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file works out which nodes to buy. It begins with a count that cannot be too high, and adds
// to it until the ordinary placement, which decides on every plan, finds room for all.

// Buying is the user's consent to buy nodes.
type Buying struct {
	// Limit is the most nodes in all.
	Limit int
	// NodeType and Policy are for new groups. Empty, they are the cheapest, and that of the group named.
	NodeType string
	Policy   fleet.GroupPolicy
}

// customer is a VM for which nodes may be bought.
type customer struct {
	*plan.Entry
	subject *Subject
	market  market
	// assigned is the new group in which a packing has put it; empty if it may take any.
	assigned string
	// spareIn is the group in which the latest arrangement left room for a stopped VM that may take several.
	spareIn string
}

type shop struct {
	// snapshot is as it was read, less the autoscalers of the groups that we may grow ourselves.
	snapshot  *fleet.Snapshot
	request   Request
	buying    Buying
	customers []*customer
	// limits has how far each of those autoscalers lets its group grow.
	limits map[fleet.Ref]int
	basket []plan.NodeGroupChange
	// made lists the new groups of each market.
	made map[market][]string
}

// Shop turns a request that may buy nodes into one that has its purchases. Its subjects must have been through WithSiblings.
func Shop(snapshot *fleet.Snapshot, request Request) Request {
	s := fillBasket(snapshot, request)
	var advice string
	if s.nodesInBasket() > s.buying.Limit {
		advice = s.largerNodesAdvice(snapshot, request)
	}
	return s.checkOut(advice)
}

func fillBasket(snapshot *fleet.Snapshot, request Request) *shop {
	s := &shop{snapshot: snapshot, request: request, buying: *request.Buy, limits: map[fleet.Ref]int{}, made: map[market][]string{}}
	s.request.Subjects, s.request.Buy = slices.Clone(request.Subjects), nil
	entries, byMarket := Check(snapshot, request), map[market][]*customer{}
	var markets []market
	for i := range entries {
		subject := &s.request.Subjects[i]
		if len(subject.named) == 0 || entries[i].ID == "" || entries[i].Action == plan.None && entries[i].Status != fleet.Stopped {
			continue
		}
		b := &customer{Entry: &entries[i], subject: subject, market: marketOf(*subject)}
		if byMarket[b.market] = append(byMarket[b.market], b); len(byMarket[b.market]) == 1 {
			markets = append(markets, b.market)
			s.takeOverGrowth(b)
		}
	}
	slices.SortFunc(markets, func(a, b market) int {
		return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.zone, b.zone), cmp.Compare(a.named, b.named))
	})
	for _, m := range markets {
		s.stock(m, byMarket[m])
	}
	s.topUp()
	return s
}

// takeOverGrowth keeps the plan from counting on autoscalers, since nodes are to be ready before the first stop.
func (s *shop) takeOverGrowth(b *customer) {
	for _, name := range b.Want.NodeGroups {
		group := s.snapshot.Group(b.market.ref(name))
		if group == nil || !isWellKnown(group) {
			continue
		}
		if group.MaxNodes > 0 {
			s.limits[group.Ref] = group.MaxNodes
		}
		// Nodes that are on their way must not be bought again.
		if isComing(group) {
			s.changeOf(group)
		}
	}
	s.snapshot = withoutAutoscalers(s.snapshot, s.limits)
}

func isWellKnown(group *fleet.NodeGroup) bool {
	return group.CapacityUnknown == nil && group.NodeType != ""
}

// stocked is the snapshot with what is in the basket.
func (s *shop) stocked() *fleet.Snapshot { return WithPurchases(s.snapshot, s.basket) }

// takers lists the groups that would take a customer, given enough nodes. With none,
// mayCreate says whether only their hardware is in the way, which another group would mend.
func (s *shop) takers(stocked *fleet.Snapshot, b *customer) (takers []*fleet.NodeGroup, mayCreate bool) {
	hardwareCodes := []diag.Code{diag.MachineType, diag.Accelerators, diag.LocalSSD, diag.OvercommitDisabled}
	mayCreate = true
	for _, name := range s.namesFor(b) {
		group := stocked.Group(b.market.ref(name))
		if group == nil {
			continue
		}
		blockers := s.move(b, name).Objections(group).Blockers()
		isHardware := func(code string) bool { return slices.Contains(hardwareCodes, diag.Code(code)) }
		switch {
		case !isWellKnown(group):
			mayCreate = false
		case slices.ContainsFunc(blockers, isHardware) || !group.Size.Holds(b.Room.Shape):
		case len(blockers) > 0:
			mayCreate = false
		default:
			takers = append(takers, group)
		}
	}
	return takers, mayCreate
}

func (s *shop) namesFor(b *customer) []string {
	if b.assigned != "" {
		return []string{b.assigned}
	}
	made := slices.DeleteFunc(slices.Clone(s.made[b.market]), func(name string) bool { return slices.Contains(b.Want.NodeGroups, name) })
	return slices.Concat(b.Want.NodeGroups, made)
}

func (s *shop) move(b *customer, group string) *rules.Move {
	after := b.After
	after.Affinities = after.Affinities.Narrowed(fleet.KeyNodeGroup, group)
	return &rules.Move{Snapshot: s.snapshot, VM: s.snapshot.VMs[b.Ref], Want: b.Want, After: after}
}

// stock makes a market's first purchases: new groups for the VMs that none takes, and the least growth for the others.
func (s *shop) stock(m market, customers []*customer) {
	stocked, policy := s.stocked(), s.policyOf(m)
	var newcomers, joiners []*customer
	for _, b := range customers {
		takers, mayCreate := s.takers(stocked, b)
		switch {
		case len(takers) == 0 && (!mayCreate || b.Action == plan.None):
			// The ordinary rules say what is in the way.
		case b.Action == plan.Blocked:
			b.subject.homeless = !slices.ContainsFunc(takers, func(group *fleet.NodeGroup) bool { return len(group.Nodes) > 0 })
		case len(takers) > 0:
			joiners = append(joiners, b)
		default:
			if objections := s.objectionsToNewGroup(b, policy); objections.Block() {
				b.subject.homeless, b.subject.Objections = true, objections
			} else {
				newcomers = append(newcomers, b)
			}
		}
	}
	spare := s.createFor(m, policy, newcomers)
	s.growFor(joiners, spare)
	s.customers = slices.Concat(s.customers, joiners, slices.DeleteFunc(newcomers, func(b *customer) bool { return b.subject.homeless }))
}

// policyOf lets a sibling follow the group that was named, whose policy may be there for a licence.
func (s *shop) policyOf(m market) fleet.GroupPolicy {
	for _, name := range m.names() {
		if group := s.snapshot.Group(m.ref(name)); group != nil {
			return cmp.Or(s.buying.Policy, group.Policy)
		}
	}
	return cmp.Or(s.buying.Policy, fleet.DefaultPolicy)
}

func (s *shop) objectionsToNewGroup(b *customer, policy fleet.GroupPolicy) diag.Findings {
	move, name := s.move(b, b.market.names()[0]), cmp.Or(b.After.Type, b.MachineType)
	objections := move.Objections(&fleet.NodeGroup{Ref: b.market.ref(b.market.names()[0]), Policy: policy, SharedWithOrg: true})
	objections = append(objections, rules.Ineligible(s.snapshot, move.VM, b.Want)...)
	if b.After.MinNodeCPUs > 0 && !catalog.AllowsOvercommit(name) && !objections.Has(diag.MachineType) {
		objections = append(objections, diag.New(diag.OvercommitDisabled, diag.Blocker,
			fmt.Sprintf("The VM would have a minimum of %d node CPUs, and no %s node allows overcommit.", b.After.MinNodeCPUs, fleet.Series(name)),
			"Move it separately, with --clear-min-node-cpu."))
	}
	return objections
}

// createFor packs the VMs into new groups, and returns the room that is left in each.
func (s *shop) createFor(m market, policy fleet.GroupPolicy, newcomers []*customer) (spare map[string]fleet.Shape) {
	options := purchase.Options{
		NodeType: s.buying.NodeType, Policy: policy, ForPurchase: true, FleetSize: len(s.request.Subjects),
		Wants: map[fleet.Ref]plan.Want{}, HAGroups: map[fleet.Ref]string{},
	}
	vms, byRef := make([]*fleet.VM, len(newcomers)), map[fleet.Ref]*customer{}
	for i, b := range newcomers {
		vms[i], byRef[b.Ref], options.Wants[b.Ref] = s.snapshot.VMs[b.Ref], b, b.Want
		if b.Want.Spread {
			options.HAGroups[b.Ref] = b.HAGroup
		}
	}
	groups, leftOut := purchase.Recommend(s.snapshot, vms, options)
	for _, vm := range leftOut {
		subject := byRef[vm.Ref].subject
		subject.homeless = true
		subject.Objections = diag.Findings{diag.New(vm.Code, diag.Blocker, "No group can be created for the VM: "+vm.Reason+".",
			"Give it a type that fits with --machine-series or --machine-type, or choose another --node-type.")}
	}
	// The name that was given goes to the group with the most VMs.
	slices.SortStableFunc(groups, func(a, b purchase.Recommendation) int { return b.VMs - a.VMs })
	spare = map[string]fleet.Shape{}
	for _, group := range groups {
		for _, part := range group.Parts {
			name := s.create(m, group.Hardware, policy, part.Nodes)
			spare[name] = group.Hardware.Size.Times(policy.Usable(part.Nodes))
			for _, vm := range part.VMs {
				byRef[vm].assigned, spare[name] = name, spare[name].Minus(byRef[vm].Room.Shape)
			}
		}
	}
	return spare
}

func (s *shop) create(m market, hardware fleet.Hardware, policy fleet.GroupPolicy, nodes int) (name string) {
	name = m.freeName(s.stocked(), fleet.Series(hardware.NodeType))
	s.made[m] = append(s.made[m], name)
	s.basket = append(s.basket, plan.NodeGroupChange{
		Ref: m.ref(name), Action: plan.Create, NodeType: hardware.NodeType, Nodes: nodes, NodeSize: hardware.Size,
		Overcommit: hardware.Overcommit, Policy: policy, Template: templateFor(m.names()[0], hardware),
	})
	return name
}

// changeOf finds a group in the basket, or puts it there with no nodes yet.
func (s *shop) changeOf(group *fleet.NodeGroup) *plan.NodeGroupChange {
	if at := slices.IndexFunc(s.basket, func(c plan.NodeGroupChange) bool { return c.Ref == group.Ref }); at >= 0 {
		return &s.basket[at]
	}
	s.basket = append(s.basket, plan.NodeGroupChange{
		Ref: group.Ref, ID: group.ID, Action: plan.Grow, NodeType: group.NodeType, SizeBefore: len(group.Nodes), NodeSize: group.Size,
		Overcommit: group.Overcommit, GPUType: group.GPUType, Policy: group.Policy, Autoscaled: s.limits[group.Ref] > 0,
	})
	return &s.basket[len(s.basket)-1]
}

// trial is the request as it stands.
func (s *shop) trial() Request {
	for _, b := range s.customers {
		b.subject.Want.NodeGroups = s.namesFor(b)
		if b.spareIn != "" {
			b.subject.Want.NodeGroups = []string{b.spareIn}
		}
	}
	return s.request
}

// Homeless counts the VMs for which Shop would neither use nor buy nodes.
func (r Request) Homeless() (count int) {
	for _, subject := range r.Subjects {
		if subject.homeless {
			count++
		}
	}
	return count
}
