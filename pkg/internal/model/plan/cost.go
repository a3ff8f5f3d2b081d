package plan

import "math"

type PriceSource string

const (
	FromCatalog PriceSource = "catalog"
	BuiltIn     PriceSource = "built-in"
)

// Cost is in on-demand list prices for vCPUs, memory, GPUs and local SSD, for a month of 730 hours.
type Cost struct {
	Currency string      `json:"currency"`
	Source   PriceSource `json:"source"`
	// MonthlyNow is for the selected VMs that run on shared hosts, and for any nodes to be deleted.
	MonthlyNow float64 `json:"monthlyNow"`
	// MonthlyAfter is for the nodes to be bought, with their premiums.
	MonthlyAfter float64 `json:"monthlyAfter"`
	// MonthlyStaying is the part of MonthlyNow that goes on, for VMs that do not move.
	MonthlyStaying float64 `json:"monthlyStaying"`
	// MonthlyLicenses is for the running VMs' pay-as-you-go licences. It comes on top, now and after.
	MonthlyLicenses float64 `json:"monthlyLicenses"`
	// Nodes and PhysicalCores are those to be bought.
	Nodes         int `json:"nodes"`
	PhysicalCores int `json:"physicalCores"`
	// UnpricedNodes are those of them that MonthlyAfter leaves out, since their whole price is not known.
	UnpricedNodes int `json:"unpricedNodes,omitempty"`
	// These say how full the groups that get the nodes will be, stopped VMs included.
	PercentOfCPUs   int `json:"percentOfCpus"`
	PercentOfMemory int `json:"percentOfMemory"`
	// Notes say how old the prices are, and what they leave out.
	Notes []string `json:"notes,omitempty"`
}

// Cents rounds an amount of dollars.
func Cents(dollars float64) float64 { return math.Round(100*dollars) / 100 }

// Of is the cost at the same prices, of what these changes buy and delete. It is nil if they do neither.
func (c *Cost) Of(changes []NodeGroupChange) *Cost {
	if c == nil {
		return nil
	}
	cost, changed := *c, 0
	cost.MonthlyAfter, cost.Nodes, cost.PhysicalCores, cost.UnpricedNodes = 0, 0, 0, 0
	for _, change := range changes {
		monthly := change.MonthlyPerNode * float64(change.Nodes)
		switch {
		case change.Buys():
			cost.MonthlyAfter = Cents(cost.MonthlyAfter + monthly)
			cost.Nodes += change.Nodes
			cost.PhysicalCores += change.Nodes * change.CoresPerNode
			if monthly == 0 {
				cost.UnpricedNodes += change.Nodes
			}
		case change.Action == Shrink || change.Action == Delete:
			cost.MonthlyNow = Cents(cost.MonthlyNow + monthly)
		default:
			continue
		}
		changed += change.Nodes
	}
	if changed == 0 {
		return nil
	}
	return &cost
}
