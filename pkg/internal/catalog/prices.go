package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

const hoursInMonth = 730

// Rate is a price in US dollars an hour.
type Rate struct {
	CPU       float64 `json:"cpu,omitempty"`
	MemoryGiB float64 `json:"memoryGiB,omitempty"`
}

func (r Rate) isWhole() bool { return r.CPU > 0 && r.MemoryGiB > 0 }

// or fills in what is missing with a share of another rate.
func (r Rate) or(base Rate, share float64) Rate {
	return Rate{CPU: cmp.Or(r.CPU, base.CPU*share), MemoryGiB: cmp.Or(r.MemoryGiB, base.MemoryGiB*share)}
}

func (r Rate) monthly(cpus float64, memoryMB int) float64 {
	return hoursInMonth * (r.CPU*cpus + r.MemoryGiB*float64(memoryMB)/1024)
}

// Charge is one of the things for which a series has a rate.
type Charge string

// The charges.
const (
	Predefined        Charge = "predefined"
	Custom            Charge = "custom"
	ExtendedMemory    Charge = "extended"
	Node              Charge = "node"
	NodePremium       Charge = "premium"
	OvercommitPremium Charge = "overcommit"
)

// Rates are one series' in one region.
type Rates map[Charge]Rate

// PriceList has rates by region and then by series.
type PriceList map[string]map[string]Rates

// BuiltInDate says of when and where the built-in prices are.
const BuiltInDate = "July 2026, for us-central1"

var builtIn = map[string]Rate{
	"e2": {0.02181159, 0.00292353}, "n1": {0.031611, 0.004237}, "n2": {0.031611, 0.004237},
	"n2d": {0.027502, 0.003686}, "t2d": {0.027502, 0.003686}, "c2": {0.033982, 0.004555}, "c2d": {0.029563, 0.003959},
	"n4": {0.03119, 0.00354}, "c3": {0.03465, 0.003938}, "c4": {0.03465, 0.003938},
}

// What Google documents of the other charges, as shares of the ordinary rate.
const customShare, premiumShare, overcommitShare = 1.05, 0.10, 0.25

// Pricer prices VMs and nodes from a list, or failing that from the built-in table, and remembers where it had to.
type Pricer struct {
	// List is nil if the catalog could not be read.
	List PriceList
	// FromTable and Unpriced have the series that the list lacked, by whether the table had them.
	FromTable, Unpriced []string
}

func (p *Pricer) rates(region, typeName string) Rates {
	series := fleet.Series(typeName)
	if series == "f1" || series == "g1" {
		series = "n1"
	}
	if rates := p.List[region][series]; rates[Predefined].isWhole() {
		return rates
	}
	lacking := &p.Unpriced
	if builtIn[series].isWhole() {
		lacking = &p.FromTable
	}
	*lacking = slices.Compact(slices.Sorted(slices.Values(append(*lacking, series))))
	return Rates{Predefined: builtIn[series]}
}

// VM is the monthly price of a VM's vCPUs and memory on shared hosts.
func (p *Pricer) VM(region, machineType string, machine fleet.Machine) float64 {
	rates, cpus := p.rates(region, machineType), cmp.Or(sharedCores[machineType], float64(machine.CPUs))
	if _, isCustom := fleet.CustomMachine(machineType); !isCustom {
		return rates[Predefined].monthly(cpus, machine.MemoryMB)
	}
	custom, extendedMB := rates[Custom].or(rates[Predefined], customShare), 0
	if strings.HasSuffix(machineType, "-ext") {
		extendedMB = max(0, machine.MemoryMB-OrdinaryMemoryMB(fleet.Series(machineType), machine.CPUs))
	}
	return custom.monthly(cpus, machine.MemoryMB-extendedMB) + rates[ExtendedMemory].or(custom, 1).monthly(0, extendedMB)
}

// Node is the monthly price of one node's vCPUs and memory, with its premiums.
func (p *Pricer) Node(region string, hardware fleet.Hardware) (dollars float64) {
	rates := p.rates(region, hardware.NodeType)
	base := rates[Node].or(rates[Predefined], 1)
	charged := []Rate{base, rates[NodePremium].or(base, premiumShare)}
	if hardware.Overcommit {
		charged = append(charged, rates[OvercommitPremium].or(base, overcommitShare))
	}
	for _, rate := range charged {
		dollars += rate.monthly(float64(hardware.Size.CPUs), hardware.Size.MemoryMB)
	}
	return dollars
}

// Rank orders the node types of one series by price. It uses fixed rates, so that a change of prices never changes a plan.
func Rank(t fleet.NodeType, nodes int) float64 {
	const perSSDGB = 0.0001 * hoursInMonth
	return float64(nodes) * (builtIn["n2"].monthly(float64(t.Size.CPUs), t.Size.MemoryMB) + perSSDGB*float64(t.Size.LocalSSDGB))
}
