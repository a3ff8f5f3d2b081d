package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// HoursInMonth is the month by which Google prices.
const HoursInMonth = 730

// Rate is a price in US dollars an hour.
type Rate struct {
	CPU       float64 `json:"cpu,omitempty"`
	MemoryGiB float64 `json:"memoryGiB,omitempty"`
	// Unit is for one GPU, or one GiB of local SSD.
	Unit float64 `json:"unit,omitempty"`
}

func (r Rate) isWhole() bool { return r.CPU > 0 && r.MemoryGiB > 0 }

// or fills in what is missing with a share of another rate.
func (r Rate) or(base Rate, share float64) Rate {
	return Rate{CPU: cmp.Or(r.CPU, base.CPU*share), MemoryGiB: cmp.Or(r.MemoryGiB, base.MemoryGiB*share)}
}

func (r Rate) plus(other Rate) Rate {
	return Rate{CPU: r.CPU + other.CPU, MemoryGiB: r.MemoryGiB + other.MemoryGiB}
}

func (r Rate) monthly(cpus float64, memoryMB int) float64 {
	return HoursInMonth * (r.CPU*cpus + r.MemoryGiB*float64(memoryMB)/1024)
}

// Charge is one of the things for which a series has a rate.
type Charge string

const (
	Predefined        Charge = "predefined"
	Custom            Charge = "custom"
	ExtendedMemory    Charge = "extended"
	Node              Charge = "node"
	NodePremium       Charge = "premium"
	OvercommitPremium Charge = "overcommit"
	// Upgrade is what m2 pays on top of the rates of m1.
	Upgrade Charge = "upgrade"
)

// These stand in a PriceList like series, as the models of GPUs do.
const (
	LocalSSD      = "local SSD"
	M4Ultramem224 = "m4-ultramem-224"
)

// Rates are one series' in one region.
type Rates map[Charge]Rate

// PriceList has rates by region and then by series.
type PriceList map[string]map[string]Rates

// BuiltInDate says of when and where the built-in prices are.
const BuiltInDate = "July 2026, for us-central1"

var builtIn = map[string]Rate{
	"e2":  {CPU: 0.02181159, MemoryGiB: 0.00292353},
	"n1":  {CPU: 0.031611, MemoryGiB: 0.004237},
	"n2":  {CPU: 0.031611, MemoryGiB: 0.004237},
	"n2d": {CPU: 0.027502, MemoryGiB: 0.003686},
	"t2d": {CPU: 0.027502, MemoryGiB: 0.003686},
	"c2":  {CPU: 0.033982, MemoryGiB: 0.004555},
	"c2d": {CPU: 0.029563, MemoryGiB: 0.003959},
	"n4":  {CPU: 0.03119, MemoryGiB: 0.00354},
	"c3":  {CPU: 0.03465, MemoryGiB: 0.003938},
	"c4":  {CPU: 0.03465, MemoryGiB: 0.003938},
}

// What Google documents of the other charges, as shares of the ordinary rate.
const customShare, premiumShare, overcommitShare = 1.05, 0.10, 0.25

// Pricer prices VMs and nodes from a list, or failing that from the built-in table, and remembers where it had to.
type Pricer struct {
	// List is nil if the catalog could not be read.
	List PriceList
	// FromTable and Unpriced have the series and the models that the list lacked, by whether the table had them.
	FromTable, Unpriced []string
}

func (p *Pricer) rates(region, typeName string) Rates {
	series := billedAs(typeName)
	rates := p.List[region][series]
	if m1, upgrade := p.List[region]["m1"], rates[Upgrade]; m1[Predefined].isWhole() && upgrade.isWhole() {
		rates = Rates{Predefined: m1[Predefined].plus(upgrade), Node: m1[Node].or(m1[Predefined], 1).plus(upgrade)}
	}
	switch {
	case rates[Predefined].isWhole():
		return rates
	case builtIn[series].isWhole():
		p.FromTable = with(p.FromTable, series)
	default:
		p.Unpriced = with(p.Unpriced, "series "+series)
	}
	return Rates{Predefined: builtIn[series]}
}

func billedAs(typeName string) string {
	switch series := fleet.Series(typeName); {
	case series == "f1" || series == "g1":
		return "n1"
	// It is not known at which of m4's two rates that node is billed, so it has none.
	case typeName == M4Ultramem224 || typeName == "m4-node-224-5952":
		return typeName
	default:
		return series
	}
}

func with(sorted []string, name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(sorted, name))))
}

// Attachments is the monthly price of GPUs and local SSD, which is the same on nodes as on shared hosts.
func (p *Pricer) Attachments(region, gpuModel string, size fleet.Shape) (dollars float64, isWhole bool) {
	isWhole = true
	add := func(what string, units int) {
		hourly := p.List[region][what][Predefined].Unit
		dollars += HoursInMonth * hourly * float64(units)
		if units > 0 && hourly == 0 {
			p.Unpriced, isWhole = with(p.Unpriced, what), false
		}
	}
	add(cmp.Or(gpuModel, "GPUs"), size.GPUs)
	add(LocalSSD, size.LocalSSDGB)
	return dollars, isWhole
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

// Coverable is what a commitment can cover of a VM on shared hosts, which extended memory is not.
func Coverable(machineType string, machine fleet.Machine) fleet.Resources {
	if strings.HasSuffix(machineType, "-ext") {
		machine.MemoryMB = min(machine.MemoryMB, OrdinaryMemoryMB(fleet.Series(machineType), machine.CPUs))
	}
	return fleet.Resources{CPUs: cmp.Or(sharedCores[machineType], float64(machine.CPUs)), MemoryGB: float64(machine.MemoryMB) / 1024}
}

// Resources is the monthly list price of some vCPUs and memory of a series. An amount may be negative.
func (p *Pricer) Resources(region, series string, amounts fleet.Resources) (dollars float64, isKnown bool) {
	rate := p.rates(region, series)[Predefined]
	return HoursInMonth * (rate.CPU*amounts.CPUs + rate.MemoryGiB*amounts.MemoryGB), rate.isWhole()
}

// CommittedShare is what a commitment costs of the list price. Google shows no commitment's own price, and these are the usual discounts.
func CommittedShare(commitment fleet.Commitment) float64 {
	const oneYearOff, threeYearsOff = 0.37, 0.55
	if commitment.IsThreeYears {
		return 1 - threeYearsOff
	}
	return 1 - oneYearOff
}

// Node is the whole monthly price of one node, with its premiums; 0 if any part of it is not known.
func (p *Pricer) Node(region string, hardware fleet.Hardware) float64 {
	rates := p.rates(region, hardware.NodeType)
	dollars, isWhole := p.Attachments(region, GPUModel(hardware), hardware.Size)
	if !isWhole || !rates[Predefined].isWhole() {
		return 0
	}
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
	const perSSDGB = 0.0001 * HoursInMonth
	return float64(nodes) * (builtIn["n2"].monthly(float64(t.Size.CPUs), t.Size.MemoryMB) + perSSDGB*float64(t.Size.LocalSSDGB))
}
