package purchase

import (
	"cmp"
	"fmt"
	"maps"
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
	subject *plan.Subject
	scope   purchaseScope
	// assigned is the new group in which a packing has put it; empty if it may take any.
	assigned string
	// spareIn is the group in which the latest arrangement left room for a stopped VM that may take several.
	spareIn string
}

func (vm *pendingVM) leaveWithoutGroup(objections diag.Findings) {
	vm.subject.HasNoGroup, vm.subject.Objections = true, objections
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
	made     map[purchaseScope][]string
	licensed plan.LicensedServers
}

// Choose turns a request that may buy nodes into one that has its purchases. Its subjects must have been through WithGroupsToBuyIn.
func Choose(snapshot *fleet.Snapshot, request plan.Request) plan.Request {
	s := choosePurchases(snapshot, request)
	if subjects, isChanged := s.withoutGrowingLicenses(request.Subjects); isChanged {
		request.Subjects = subjects
		s = choosePurchases(snapshot, request)
	}
	var advice string
	if s.nodesToBuy() > s.buying.Limit {
		advice = s.largerNodesAdvice(snapshot, request)
	}
	return s.holdToLimit(advice)
}

func choosePurchases(snapshot *fleet.Snapshot, request plan.Request) *purchaser {
	s := &purchaser{snapshot: snapshot, request: request, buying: *request.Buy, limits: map[fleet.Ref]int{}, made: map[purchaseScope][]string{}}
	s.request.Subjects, s.request.Buy = slices.Clone(request.Subjects), nil
	s.licensed = plan.FindLicensedServers(snapshot, request.Subjects)
	entries, byScope := move.Check(snapshot, request), map[purchaseScope][]*pendingVM{}
	for i := range entries {
		subject := &s.request.Subjects[i]
		// One that is in its group already may yet have to leave its partners' nodes, or want a spare one there.
		mayNeedNodes := entries[i].Status == fleet.Stopped || subject.PartnerSets.AnyApart() || request.SpareNodes > 0
		isSettled := entries[i].Action == plan.None && !mayNeedNodes
		if len(subject.NamedGroups) == 0 || entries[i].ID == "" || isSettled {
			continue
		}
		vm := &pendingVM{Entry: &entries[i], subject: subject, scope: scopeOf(*subject)}
		byScope[vm.scope] = append(byScope[vm.scope], vm)
		if len(byScope[vm.scope]) == 1 {
			s.takeOverGrowth(vm)
		}
	}
	scopes := slices.SortedFunc(maps.Keys(byScope), func(a, b purchaseScope) int {
		// The other VMs come first, and so get the name that was given.
		last := map[bool]int{true: 1}
		return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.zone, b.zone), cmp.Compare(a.named, b.named),
			last[a.isLicensed]-last[b.isLicensed])
	})
	for _, scope := range scopes {
		s.buyFor(scope, byScope[scope])
	}
	s.addUntilAllFit()
	s.addSpares()
	return s
}

// takeOverGrowth keeps the plan from counting on autoscalers, since nodes are to be ready before the first stop.
func (s *purchaser) takeOverGrowth(vm *pendingVM) {
	for _, name := range vm.Want.NodeGroups {
		group := s.snapshot.Group(vm.scope.ref(name))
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
func (s *purchaser) suitableGroups(withPurchases *fleet.Snapshot, vm *pendingVM) (suitable []*fleet.NodeGroup, mayCreate bool) {
	hardwareCodes := []diag.Code{diag.MachineType, diag.Accelerators, diag.LocalSSD, diag.OvercommitDisabled}
	mayCreate = true
	for _, name := range s.namesFor(vm) {
		group := withPurchases.Group(vm.scope.ref(name))
		if group == nil {
			continue
		}
		blockers := s.move(vm, name).Objections(group).Blockers()
		isHardware := func(code string) bool { return slices.Contains(hardwareCodes, diag.Code(code)) }
		switch {
		case !group.IsWellKnown():
			mayCreate = false
		case slices.ContainsFunc(blockers, isHardware) || !group.Size.Holds(vm.Room.Shape):
		case len(blockers) > 0:
			mayCreate = false
		default:
			suitable = append(suitable, group)
		}
	}
	return suitable, mayCreate
}

func (s *purchaser) namesFor(vm *pendingVM) []string {
	if vm.assigned != "" {
		return []string{vm.assigned}
	}
	made := slices.DeleteFunc(slices.Clone(s.made[vm.scope]), func(name string) bool { return slices.Contains(vm.Want.NodeGroups, name) })
	return slices.Concat(vm.Want.NodeGroups, made)
}

func (s *purchaser) move(vm *pendingVM, group string) *rules.Move {
	after := vm.After
	after.Affinities = after.Affinities.Narrowed(fleet.KeyNodeGroup, group)
	return &rules.Move{Snapshot: s.snapshot, VM: s.snapshot.VMs[vm.Ref], Want: vm.Want, After: after}
}

// buyFor makes a scope's first purchases: new groups for the VMs that none takes, and the least growth for the others.
func (s *purchaser) buyFor(scope purchaseScope, pending []*pendingVM) {
	withPurchases, policy := s.withPurchases(), s.policyOf(scope, pending[0].Want.NodeGroups)
	var toNewGroups, toExistingGroups []*pendingVM
	for _, vm := range pending {
		suitable, mayCreate := s.suitableGroups(withPurchases, vm)
		switch {
		case len(suitable) == 0 && (!mayCreate || vm.Action == plan.None):
			// The ordinary rules say what is in the way.
		case vm.Action == plan.Blocked:
			vm.subject.HasNoGroup = !slices.ContainsFunc(suitable, func(group *fleet.NodeGroup) bool { return len(group.Nodes) > 0 })
		case len(suitable) > 0:
			toExistingGroups = append(toExistingGroups, vm)
		default:
			if objections := s.objectionsToNewGroup(vm, policy); objections.Block() {
				vm.leaveWithoutGroup(objections)
			} else {
				toNewGroups = append(toNewGroups, vm)
			}
		}
	}
	spare := s.createFor(scope, policy, toNewGroups)
	s.growFor(toExistingGroups, spare)
	s.pending = slices.Concat(s.pending, toExistingGroups, slices.DeleteFunc(toNewGroups, func(vm *pendingVM) bool { return vm.subject.HasNoGroup }))
}

// policyOf lets a new group follow one that the scope's VMs may use, unless the user has said otherwise.
func (s *purchaser) policyOf(scope purchaseScope, names []string) fleet.GroupPolicy {
	asked, usual := s.buying.Policy, fleet.DefaultPolicy
	if scope.isLicensed {
		asked, usual = s.buying.PolicyAskedForLicenses(), fleet.MigrateWithinGroup
	}
	for _, name := range names {
		group := s.snapshot.Group(scope.ref(name))
		if group != nil && (scope.isLicensed && group.Policy.KeepsServers() || !scope.isLicensed && !s.isForLicenses(group)) {
			return cmp.Or(asked, group.Policy)
		}
	}
	return cmp.Or(asked, usual)
}

func (s *purchaser) objectionsToNewGroup(vm *pendingVM, policy fleet.GroupPolicy) diag.Findings {
	group := &fleet.NodeGroup{Ref: vm.scope.ref(vm.Want.NodeGroups[0]), Policy: policy, SharedWithOrg: true}
	move, name := s.move(vm, group.Name), cmp.Or(vm.After.Type, vm.MachineType)
	objections := append(move.Objections(group), move.LicensePolicy([]*fleet.NodeGroup{group})...)
	objections = append(objections, rules.Ineligible(s.snapshot, move.VM, vm.Want)...)
	if vm.After.MinNodeCPUs > 0 && !catalog.AllowsOvercommit(name) && !objections.Has(diag.MachineType) {
		objections = append(objections, diag.New(diag.OvercommitDisabled, diag.Blocker,
			fmt.Sprintf("The VM would have a minimum of %d node CPUs, and no %s node allows overcommit.", vm.After.MinNodeCPUs, fleet.Series(name)),
			"Move it separately, with --clear-min-node-cpu."))
	}
	return objections
}

// createFor packs the VMs into new groups, and returns the room that is left in each.
func (s *purchaser) createFor(scope purchaseScope, policy fleet.GroupPolicy, toNewGroups []*pendingVM) (spare map[string]fleet.Shape) {
	spare = map[string]fleet.Shape{}
	for _, group := range s.packIntoNewGroups(scope, policy, toNewGroups) {
		name := s.create(scope, group.hardware, policy, group.nodes)
		spare[name] = group.hardware.Size.Times(policy.Usable(group.nodes))
		for _, vm := range group.vms {
			vm.assigned, spare[name] = name, spare[name].Minus(vm.Room.Shape)
		}
	}
	return spare
}

func (s *purchaser) create(scope purchaseScope, hardware fleet.Hardware, policy fleet.GroupPolicy, nodes int) (name string) {
	nameFor := scope.freeName
	if scope.isLicensed && s.hasOtherVMs(scope) {
		nameFor = scope.derivedName
	}
	name = nameFor(s.withPurchases(), fleet.Series(hardware.NodeType))
	s.made[scope] = append(s.made[scope], name)
	s.purchases = append(s.purchases, plan.NodeGroupChange{
		Ref: scope.ref(name), Action: plan.Create, NodeType: hardware.NodeType, Nodes: nodes, NodeSize: hardware.Size,
		Overcommit: hardware.Overcommit, Policy: policy, Template: templateFor(scope, hardware),
	})
	return name
}

// changeOf finds a group in the purchases, or puts it there with no nodes yet.
func (s *purchaser) changeOf(group *fleet.NodeGroup) *plan.NodeGroupChange {
	if at := slices.IndexFunc(s.purchases, func(c plan.NodeGroupChange) bool { return c.Ref == group.Ref }); at >= 0 {
		return &s.purchases[at]
	}
	growth := plan.ChangeOf(group, plan.Grow)
	growth.Autoscaled = s.limits[group.Ref] > 0
	s.purchases = append(s.purchases, growth)
	return &s.purchases[len(s.purchases)-1]
}

// trial is the request as it stands.
func (s *purchaser) trial() plan.Request {
	for _, vm := range s.pending {
		vm.subject.Want.NodeGroups = s.namesFor(vm)
		if vm.spareIn != "" {
			vm.subject.Want.NodeGroups = []string{vm.spareIn}
		}
	}
	return s.request
}
