package purchase

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Bill adds up what some VMs cost now, and what their nodes will.
type Bill struct {
	snapshot   *fleet.Snapshot
	pricer     catalog.Pricer
	cost       plan.Cost
	size, used fleet.Shape
	// leaving are the running VMs that move, and useChange what that and the purchases change of the use that commitments could cover.
	leaving   map[fleet.Ref]bool
	useChange map[fleet.CommitmentScope]fleet.Resources
	// omitted has what the prices leave out, and uncounted the node types whose cores are not known.
	omitted, uncounted map[string]bool
}

// NewBill starts an empty bill. prices is nil if the catalog could not be read.
func NewBill(snapshot *fleet.Snapshot, prices catalog.PriceList) *Bill {
	return &Bill{
		snapshot: snapshot, pricer: catalog.Pricer{List: prices}, leaving: map[fleet.Ref]bool{},
		useChange: map[fleet.CommitmentScope]fleet.Resources{}, omitted: map[string]bool{}, uncounted: map[string]bool{},
	}
}

// NodePrice is the monthly price of one node; 0 if any part of it is not known.
func (b *Bill) NodePrice(group fleet.Ref, hardware fleet.Hardware) float64 {
	return plan.Cents(b.pricer.Node(group.Region(), hardware))
}

func (b *Bill) changeUse(at fleet.Ref, typeName string, by fleet.Resources) {
	scope := fleet.ScopeOfUse(at, typeName)
	b.useChange[scope] = b.useChange[scope].Plus(by)
}

// AddPurchases prices a plan's new nodes, and counts the room that is taken in their groups.
func (b *Bill) AddPurchases(p *plan.Plan) {
	enlarged := map[fleet.Ref]bool{}
	for i := range p.NodeGroups {
		c := &p.NodeGroups[i]
		if !c.Buys() {
			continue
		}
		c.MonthlyPerNode, enlarged[c.Ref] = b.NodePrice(c.Ref, c.Hardware()), true
		b.cost.AddPurchase(*c)
		b.size = b.size.Plus(c.NodeSize.Times(c.Target()))
		b.changeUse(c.Ref, c.NodeType, c.NodeSize.Times(c.Nodes).Resources())
		if c.CoresPerNode == 0 {
			b.uncounted[c.NodeType] = true
		}
	}
	for _, load := range p.Nodes {
		if enlarged[load.Group] {
			b.used = b.used.Plus(load.After)
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Status == fleet.Stopped && e.Action != plan.Blocked && len(e.Room.Groups) > 0 && enlarged[e.Room.Groups[0]] {
			b.used = b.used.Plus(e.Room.Shape)
		}
	}
}

// addVM counts a selected VM. after is nil unless it moves.
func (b *Bill) addVM(vm *fleet.VM, after *fleet.Settings) {
	if vm.Status != fleet.Running {
		return
	}
	now, machine := b.snapshot.Machines[vm.MachineKey()].Value, b.snapshot.MachineWith(vm, *cmp.Or(after, &vm.Settings)).Value
	b.leaving[vm.Ref] = after != nil
	if !vm.SoleTenant() {
		attachments, isWhole := b.pricer.Attachments(vm.Region(), cmp.Or(vm.GPUType, now.GPUType), now.Shape(vm.Traits, 0))
		monthly := b.pricer.VM(vm.Region(), vm.MachineType, now)
		if monthly == 0 || !isWhole {
			b.cost.UnpricedNow++
		}
		b.cost.MonthlyNow += monthly + attachments
		if after == nil || !after.SoleTenant() {
			b.cost.MonthlyStaying += monthly + attachments
		}
	}
	if after != nil && vm.Provisioning == "" && !vm.SoleTenant() {
		b.changeUse(vm.Ref, vm.MachineType, catalog.Coverable(vm.MachineType, now).Times(-1))
	}
	if after != nil && vm.Provisioning == "" && !after.SoleTenant() {
		newType := cmp.Or(after.Type, vm.MachineType)
		b.changeUse(vm.Ref, newType, catalog.Coverable(newType, machine))
	}
	for _, license := range vm.Licenses {
		monthly, known := catalog.TermsOf(license).Monthly(vm.GuestCPUs(machine))
		b.cost.MonthlyLicenses += monthly
		if !known {
			b.omitted["licence "+license.Name()] = true
		}
	}
}

// addVMs counts a plan's VMs, and the nodes that they leave. movesOtherwise has those that another command takes to nodes.
func (b *Bill) addVMs(p *plan.Plan, movesOtherwise map[fleet.Ref]fleet.Settings) {
	isTarget := map[fleet.Ref]bool{}
	for i := range p.Instances {
		e := &p.Instances[i]
		var after *fleet.Settings
		if settings, moves := movesOtherwise[e.Ref]; moves {
			after = &settings
		} else if e.Action.Moves() {
			after = &e.After
			for _, group := range e.Room.Groups {
				isTarget[group] = true
			}
		}
		if vm := b.snapshot.VMs[e.Ref]; vm != nil {
			b.addVM(vm, after)
		}
	}
	for _, group := range b.snapshot.AllGroups() {
		b.addNodesLeft(group, isTarget[group.Ref])
	}
}

// addNodesLeft counts the nodes of a group that VMs leave. If they all leave the group, its empty nodes were there for them too.
func (b *Bill) addNodesLeft(group *fleet.NodeGroup, getsOthers bool) {
	leaves := func(resident fleet.Resident) bool { return b.leaving[resident.Ref] }
	stays := func(resident fleet.Resident) bool { return !leaves(resident) }
	all := group.OccupantsOf(group.NodeNames())
	if !slices.ContainsFunc(all, leaves) {
		return
	}
	monthly, isWholeGroup := b.NodePrice(group.Ref, group.Hardware), !slices.ContainsFunc(all, stays)
	for _, node := range group.Nodes {
		if !isWholeGroup && !slices.ContainsFunc(node.Occupants(), leaves) {
			continue
		}
		b.cost.MonthlyNow += monthly
		if monthly == 0 {
			b.cost.UnpricedNow++
		}
		if getsOthers || slices.ContainsFunc(node.Occupants(), stays) {
			b.cost.MonthlyStaying += monthly
			continue
		}
		b.cost.MonthlyEmptied += monthly
		b.changeUse(group.Ref, group.NodeType, group.Size.Resources().Times(-1))
	}
}

func (b *Bill) Cost() *plan.Cost {
	cost := b.cost
	cost.Currency, cost.Source = "USD", plan.FromCatalog
	for _, amount := range []*float64{&cost.MonthlyNow, &cost.MonthlyStaying, &cost.MonthlyEmptied, &cost.MonthlyLicenses} {
		*amount = plan.Cents(*amount)
	}
	percent := func(part, whole int) int { return int(math.Round(100 * float64(part) / float64(max(1, whole)))) }
	cost.PercentOfCPUs, cost.PercentOfMemory = percent(b.used.CPUs, b.size.CPUs), percent(b.used.MemoryMB, b.size.MemoryMB)
	cost.Commitments, cost.MonthlyIdleCommitments = b.commitments()
	cost.Notes = slices.Concat(b.notesOnPrices(), UnreadCommitments(b.snapshot))
	if b.pricer.List == nil {
		cost.Source = plan.BuiltIn
	}
	return &cost
}

// notesOnPrices names whatever is not known, once.
func (b *Bill) notesOnPrices() (notes []string) {
	const table = "the built-in table of " + catalog.BuiltInDate
	if b.pricer.List == nil {
		notes = []string{"The price catalog could not be read, so the prices are from " + table + "."}
	} else if series := b.pricer.FromTable; len(series) > 0 {
		notes = []string{"The catalog lacks " + strings.Join(series, ", ") + " in some region, for which " + table + " stands in."}
	}
	if omitted := slices.Concat(slices.Sorted(maps.Keys(b.omitted)), b.pricer.Unpriced); len(omitted) > 0 {
		notes = append(notes, "The amounts lack a price for "+strings.Join(omitted, ", ")+".")
	}
	if len(b.uncounted) > 0 {
		notes = append(notes, "The physical cores of "+strings.Join(slices.Sorted(maps.Keys(b.uncounted)), ", ")+" are not known.")
	}
	return notes
}
