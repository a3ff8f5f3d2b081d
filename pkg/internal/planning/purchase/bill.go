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
	// omitted has what the prices leave out.
	omitted map[string]bool
}

// NewBill starts an empty bill. prices is nil if the catalog could not be read.
func NewBill(snapshot *fleet.Snapshot, prices catalog.PriceList) *Bill {
	return &Bill{snapshot: snapshot, pricer: catalog.Pricer{List: prices}, omitted: map[string]bool{}}
}

// AddVM counts a selected VM. newType is empty if it keeps its own.
func (b *Bill) AddVM(vm *fleet.VM, moves bool, newType string) {
	if vm.Status != fleet.Running {
		return
	}
	if !vm.SoleTenant() {
		machine := b.snapshot.Machines[vm.MachineKey()].Value
		monthly, _ := b.pricer.Attachments(vm.Region(), cmp.Or(vm.GPUType, machine.GPUType), machine.Shape(vm.Traits, 0))
		monthly += b.pricer.VM(vm.Region(), vm.MachineType, machine)
		b.cost.MonthlyNow += monthly
		if !moves {
			b.cost.MonthlyStaying += monthly
		}
	}
	if !moves {
		newType = ""
	}
	machine := b.snapshot.MachineWith(vm, fleet.Settings{Type: newType})
	for _, license := range vm.Licenses {
		monthly, known := catalog.TermsOf(license).Monthly(vm.GuestCPUs(machine.Value))
		b.cost.MonthlyLicenses += monthly
		if !known {
			b.omitted["licence "+license.Name()] = true
		}
	}
}

// AddNodes counts nodes that are bought for a group, and returns the monthly price of one. total is the group's size then.
func (b *Bill) AddNodes(zone string, hardware fleet.Hardware, bought, total int) (perNode float64) {
	perNode = plan.Cents(b.pricer.Node(fleet.Ref{Zone: zone}.Region(), hardware))
	b.cost.MonthlyAfter += perNode * float64(bought)
	b.cost.Nodes += bought
	b.cost.PhysicalCores += bought * catalog.PhysicalCores(hardware.NodeType)
	b.size = b.size.Plus(hardware.Size.Times(total))
	if perNode == 0 {
		b.cost.UnpricedNodes += bought
	}
	return perNode
}

// AddUse counts room that is taken in those groups.
func (b *Bill) AddUse(shape fleet.Shape) { b.used = b.used.Plus(shape) }

func (b *Bill) Cost() *plan.Cost {
	cost := b.cost
	cost.Currency, cost.Source = "USD", plan.FromCatalog
	for _, amount := range []*float64{&cost.MonthlyNow, &cost.MonthlyAfter, &cost.MonthlyStaying, &cost.MonthlyLicenses} {
		*amount = plan.Cents(*amount)
	}
	percent := func(part, whole int) int { return int(math.Round(100 * float64(part) / float64(max(1, whole)))) }
	cost.PercentOfCPUs, cost.PercentOfMemory = percent(b.used.CPUs, b.size.CPUs), percent(b.used.MemoryMB, b.size.MemoryMB)
	const table = "the built-in table of " + catalog.BuiltInDate
	if b.pricer.List == nil {
		cost.Source, cost.Notes = plan.BuiltIn, []string{"The price catalog could not be read, so the prices are from " + table + "."}
	} else if series := b.pricer.FromTable; len(series) > 0 {
		cost.Notes = []string{"The catalog lacks " + strings.Join(series, ", ") + " in some region, for which " + table + " stands in."}
	}
	omitted := slices.Concat(slices.Sorted(maps.Keys(b.omitted)), b.pricer.Unpriced)
	if len(omitted) > 0 {
		cost.Notes = append(cost.Notes, "The amounts lack a price for "+strings.Join(omitted, ", ")+".")
	}
	return &cost
}
