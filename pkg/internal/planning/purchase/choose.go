package purchase

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file works out which nodes to buy. It begins with a count that cannot be too high, and adds
// to it until the ordinary placement, which decides on every plan, finds room for all.

// pendingVM is a VM for which nodes may be bought.
type pendingVM struct {
	*plan.Entry
	subject       *plan.Subject
	purchaseScope purchaseScope
	// assigned is the new group in which a packing has put it; empty if it may take any.
	assigned string
	// spareIn is the group in which the latest arrangement left room for a stopped VM that may take several.
	spareIn string
}

func (b *pendingVM) leaveWithoutGroup(objections diag.Findings) {
	b.subject.HasNoGroup, b.subject.Objections = true, objections
}

type purchaser struct {
	// snapshot is as it was read, less the autoscalers of the groups that we may grow ourselves.
	snapshot *fleet.Snapshot
	request  plan.Request
	buying   plan.Buying
	pending  []*pendingVM
	// limits has how far each of those autoscalers lets its group grow.
	limits    map[fleet.Ref]int
	purchases []plan.NodeGroupChange
	// made lists the new groups of each scope.
	made map[purchaseScope][]string
}

// Choose turns a request that may buy nodes into one that has its purchases. Its subjects must have been through WithRelatedGroups.
func Choose(snapshot *fleet.Snapshot, request plan.Request) plan.Request {
	s := choosePurchases(snapshot, request)
	var advice string
	if s.nodesToBuy() > s.buying.Limit {
		advice = s.largerNodesAdvice(snapshot, request)
	}
	return s.holdToLimit(advice)
}

func choosePurchases(snapshot *fleet.Snapshot, request plan.Request) *purchaser {
	s := &purchaser{snapshot: snapshot, request: request, buying: *request.Buy, limits: map[fleet.Ref]int{}, made: map[purchaseScope][]string{}}
	s.request.Subjects, s.request.Buy = slices.Clone(request.Subjects), nil
	entries, byScope := move.Check(snapshot, request), map[purchaseScope][]*pendingVM{}
	var scopes []purchaseScope
	for i := range entries {
		subject := &s.request.Subjects[i]
		if len(subject.NamedGroups) == 0 || entries[i].ID == "" || entries[i].Action == plan.None && entries[i].Status != fleet.Stopped {
			continue
		}
		b := &pendingVM{Entry: &entries[i], subject: subject, purchaseScope: scopeOf(*subject)}
		if byScope[b.purchaseScope] = append(byScope[b.purchaseScope], b); len(byScope[b.purchaseScope]) == 1 {
			scopes = append(scopes, b.purchaseScope)
			s.takeOverGrowth(b)
		}
	}
	slices.SortFunc(scopes, func(a, b purchaseScope) int {
		return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.zone, b.zone), cmp.Compare(a.named, b.named))
	})
	for _, m := range scopes {
		s.buyFor(m, byScope[m])
	}
	s.addUntilAllFit()
	return s
}

// takeOverGrowth keeps the plan from counting on autoscalers, since nodes are to be ready before the first stop.
func (s *purchaser) takeOverGrowth(b *pendingVM) {
	for _, name := range b.Want.NodeGroups {
		group := s.snapshot.Group(b.purchaseScope.ref(name))
		if group == nil || !group.IsWellKnown() {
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

// withPurchases is the snapshot with what is to be bought.
func (s *purchaser) withPurchases() *fleet.Snapshot { return WithPurchases(s.snapshot, s.purchases) }

// suitableGroups lists the groups that would take a pending VM, given enough nodes. With none,
// mayCreate says whether only their hardware is in the way, which another group would mend.
func (s *purchaser) suitableGroups(withPurchases *fleet.Snapshot, b *pendingVM) (suitableGroups []*fleet.NodeGroup, mayCreate bool) {
	hardwareCodes := []diag.Code{diag.MachineType, diag.Accelerators, diag.LocalSSD, diag.OvercommitDisabled}
	mayCreate = true
	for _, name := range s.namesFor(b) {
		group := withPurchases.Group(b.purchaseScope.ref(name))
		if group == nil {
			continue
		}
		blockers := s.move(b, name).Objections(group).Blockers()
		isHardware := func(code string) bool { return slices.Contains(hardwareCodes, diag.Code(code)) }
		switch {
		case !group.IsWellKnown():
			mayCreate = false
		case slices.ContainsFunc(blockers, isHardware) || !group.Size.Holds(b.Room.Shape):
		case len(blockers) > 0:
			mayCreate = false
		default:
			suitableGroups = append(suitableGroups, group)
		}
	}
	return suitableGroups, mayCreate
}

func (s *purchaser) namesFor(b *pendingVM) []string {
	if b.assigned != "" {
		return []string{b.assigned}
	}
	made := slices.DeleteFunc(slices.Clone(s.made[b.purchaseScope]), func(name string) bool { return slices.Contains(b.Want.NodeGroups, name) })
	return slices.Concat(b.Want.NodeGroups, made)
}

func (s *purchaser) move(b *pendingVM, group string) *rules.Move {
	after := b.After
	after.Affinities = after.Affinities.Narrowed(fleet.KeyNodeGroup, group)
	return &rules.Move{Snapshot: s.snapshot, VM: s.snapshot.VMs[b.Ref], Want: b.Want, After: after}
}

// buyFor makes a scope's first purchases: new groups for the VMs that none takes, and the least growth for the others.
func (s *purchaser) buyFor(m purchaseScope, pending []*pendingVM) {
	withPurchases, policy := s.withPurchases(), s.policyOf(m)
	var toNewGroups, toExistingGroups []*pendingVM
	for _, b := range pending {
		suitableGroups, mayCreate := s.suitableGroups(withPurchases, b)
		switch {
		case len(suitableGroups) == 0 && (!mayCreate || b.Action == plan.None):
			// The ordinary rules say what is in the way.
		case b.Action == plan.Blocked:
			b.subject.HasNoGroup = !slices.ContainsFunc(suitableGroups, func(group *fleet.NodeGroup) bool { return len(group.Nodes) > 0 })
		case len(suitableGroups) > 0:
			toExistingGroups = append(toExistingGroups, b)
		default:
			if objections := s.objectionsToNewGroup(b, policy); objections.Block() {
				b.leaveWithoutGroup(objections)
			} else {
				toNewGroups = append(toNewGroups, b)
			}
		}
	}
	spare := s.createFor(m, policy, toNewGroups)
	s.growFor(toExistingGroups, spare)
	s.pending = slices.Concat(s.pending, toExistingGroups, slices.DeleteFunc(toNewGroups, func(b *pendingVM) bool { return b.subject.HasNoGroup }))
}

// policyOf lets a related group follow the group that was named, whose policy may be there for a licence.
func (s *purchaser) policyOf(m purchaseScope) fleet.GroupPolicy {
	for _, name := range m.names() {
		if group := s.snapshot.Group(m.ref(name)); group != nil {
			return cmp.Or(s.buying.Policy, group.Policy)
		}
	}
	return cmp.Or(s.buying.Policy, fleet.DefaultPolicy)
}

func (s *purchaser) objectionsToNewGroup(b *pendingVM, policy fleet.GroupPolicy) diag.Findings {
	move, name := s.move(b, b.purchaseScope.names()[0]), cmp.Or(b.After.Type, b.MachineType)
	objections := move.Objections(&fleet.NodeGroup{Ref: b.purchaseScope.ref(b.purchaseScope.names()[0]), Policy: policy, SharedWithOrg: true})
	objections = append(objections, rules.Ineligible(s.snapshot, move.VM, b.Want)...)
	if b.After.MinNodeCPUs > 0 && !catalog.AllowsOvercommit(name) && !objections.Has(diag.MachineType) {
		objections = append(objections, diag.New(diag.OvercommitDisabled, diag.Blocker,
			fmt.Sprintf("The VM would have a minimum of %d node CPUs, and no %s node allows overcommit.", b.After.MinNodeCPUs, fleet.Series(name)),
			"Move it separately, with --clear-min-node-cpu."))
	}
	return objections
}

// createFor packs the VMs into new groups, and returns the room that is left in each.
func (s *purchaser) createFor(m purchaseScope, policy fleet.GroupPolicy, toNewGroups []*pendingVM) (spare map[string]fleet.Shape) {
	spare = map[string]fleet.Shape{}
	for _, group := range s.packIntoNewGroups(m.zone, policy, toNewGroups) {
		name := s.create(m, group.hardware, policy, group.nodes)
		spare[name] = group.hardware.Size.Times(policy.Usable(group.nodes))
		for _, b := range group.vms {
			b.assigned, spare[name] = name, spare[name].Minus(b.Room.Shape)
		}
	}
	return spare
}

func (s *purchaser) create(m purchaseScope, hardware fleet.Hardware, policy fleet.GroupPolicy, nodes int) (name string) {
	name = m.freeName(s.withPurchases(), fleet.Series(hardware.NodeType))
	s.made[m] = append(s.made[m], name)
	s.purchases = append(s.purchases, plan.NodeGroupChange{
		Ref: m.ref(name), Action: plan.Create, NodeType: hardware.NodeType, Nodes: nodes, NodeSize: hardware.Size,
		Overcommit: hardware.Overcommit, Policy: policy, Template: templateFor(m.names()[0], hardware),
	})
	return name
}

// changeOf finds a group in the purchases, or puts it there with no nodes yet.
func (s *purchaser) changeOf(group *fleet.NodeGroup) *plan.NodeGroupChange {
	if at := slices.IndexFunc(s.purchases, func(c plan.NodeGroupChange) bool { return c.Ref == group.Ref }); at >= 0 {
		return &s.purchases[at]
	}
	s.purchases = append(s.purchases, plan.NodeGroupChange{
		Ref: group.Ref, ID: group.ID, Action: plan.Grow, NodeType: group.NodeType, SizeBefore: len(group.Nodes), NodeSize: group.Size,
		Overcommit: group.Overcommit, GPUType: group.GPUType, Policy: group.Policy, Autoscaled: s.limits[group.Ref] > 0,
	})
	return &s.purchases[len(s.purchases)-1]
}

// trial is the request as it stands.
func (s *purchaser) trial() plan.Request {
	for _, b := range s.pending {
		b.subject.Want.NodeGroups = s.namesFor(b)
		if b.spareIn != "" {
			b.subject.Want.NodeGroups = []string{b.spareIn}
		}
	}
	return s.request
}
