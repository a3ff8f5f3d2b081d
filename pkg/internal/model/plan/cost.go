package plan

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type PriceSource string

const (
	FromCatalog PriceSource = "catalog"
	BuiltIn     PriceSource = "built-in"
)

// Cost is in on-demand list prices for vCPUs, memory, GPUs and local SSD, for a month of 730 hours.
type Cost struct {
	Currency string      `json:"currency"`
	Source   PriceSource `json:"source"`
	// MonthlyNow is for the selected VMs that run on shared hosts, for the nodes that the others leave, and for any nodes to be deleted.
	MonthlyNow float64 `json:"monthlyNow"`
	// MonthlyAfter is for the nodes to be bought, with their premiums.
	MonthlyAfter float64 `json:"monthlyAfter"`
	// MonthlyStaying is the part of MonthlyNow that goes on, for VMs that do not move and the nodes that those keep.
	MonthlyStaying float64 `json:"monthlyStaying"`
	// MonthlyEmptied is the part for the nodes that end empty, which are billed until they are deleted.
	MonthlyEmptied float64 `json:"monthlyEmptied,omitempty"`
	// UnpricedNow counts the VMs and nodes whose whole price MonthlyNow lacks.
	UnpricedNow int `json:"unpricedNow,omitempty"`
	// MonthlyIdleCommitments is what the move adds to the fees of commitments that nothing uses. It is nil if that is not known.
	MonthlyIdleCommitments *float64 `json:"monthlyIdleCommitments"`
	// Commitments are those whose use the move changes.
	Commitments []CommitmentUse `json:"commitments,omitempty"`
	// MonthlyLicenses is for the running VMs' pay-as-you-go licences. It comes on top, now and after.
	MonthlyLicenses float64 `json:"monthlyLicenses"`
	// Nodes and PhysicalCores are those to be bought.
	Nodes         int `json:"nodes"`
	PhysicalCores int `json:"physicalCores"`
	// LicensedCores are those of the cores that licences of the user's own have to cover, holdback included.
	LicensedCores int `json:"licensedCores"`
	// UncountedNodes are of a type whose cores are not known, and UncountedLicensed those of them that are for such licences.
	UncountedNodes    int `json:"uncountedNodes,omitempty"`
	UncountedLicensed int `json:"uncountedLicensedNodes,omitempty"`
	// UnpricedNodes are those of them that MonthlyAfter leaves out, since their whole price is not known.
	UnpricedNodes int `json:"unpricedNodes,omitempty"`
	// These say how full the groups that get the nodes will be, stopped VMs included.
	PercentOfCPUs   int `json:"percentOfCpus"`
	PercentOfMemory int `json:"percentOfMemory"`
	// Notes say how old the prices are, and what they leave out.
	Notes []string `json:"notes,omitempty"`
}

// MarshalJSON gives null for a figure of which no part is known, since 0 would read as free.
func (c Cost) MarshalJSON() ([]byte, error) {
	type fields Cost
	return json.Marshal(struct {
		fields
		MonthlyNow    *float64 `json:"monthlyNow"`
		MonthlyAfter  *float64 `json:"monthlyAfter"`
		PhysicalCores *int     `json:"physicalCores"`
		LicensedCores *int     `json:"licensedCores"`
	}{
		fields(c), ifKnown(c.MonthlyNow, c.UnpricedNow), ifKnown(c.MonthlyAfter, c.UnpricedNodes),
		ifKnown(c.PhysicalCores, c.UncountedNodes), ifKnown(c.LicensedCores, c.UncountedLicensed),
	})
}

func ifKnown[Figure int | float64](sum Figure, unknownParts int) *Figure {
	if sum == 0 && unknownParts > 0 {
		return nil
	}
	return &sum
}

// CommitmentUse is about a project's resource commitments for one series in one region, which are used together.
type CommitmentUse struct {
	Project string   `json:"project"`
	Region  string   `json:"region"`
	Series  string   `json:"series"`
	Names   []string `json:"names"`
	// Ends is when the last of them does.
	Ends         time.Time       `json:"ends,omitzero"`
	Committed    fleet.Resources `json:"committed"`
	CoveredNow   fleet.Resources `json:"coveredNow"`
	CoveredAfter fleet.Resources `json:"coveredAfter"`
	// MonthlyCoverChange is the list price of what they cover after, less that of now. MonthlyIdle is what the move adds
	// to the fee for the part that covers nothing. Both are absent if the series has no price.
	MonthlyCoverChange float64 `json:"monthlyCoverChange,omitempty"`
	MonthlyIdle        float64 `json:"monthlyIdle,omitempty"`
}

// LosesUse reports whether the move leaves more of them idle.
func (u CommitmentUse) LosesUse() bool {
	return u.CoveredAfter.CPUs < u.CoveredNow.CPUs || u.CoveredAfter.MemoryGB < u.CoveredNow.MemoryGB
}

// LeavesCommitmentsIdle reports whether the move leaves more of any idle.
func (c *Cost) LeavesCommitmentsIdle() bool {
	return slices.ContainsFunc(c.Commitments, CommitmentUse.LosesUse)
}

// LeavesAnythingIdle reports whether the move leaves commitments or nodes paid for and unused.
func (c *Cost) LeavesAnythingIdle() bool { return c.MonthlyEmptied > 0 || c.LeavesCommitmentsIdle() }

// MonthlyNet is MonthlyAfter with commitments counted. Their fee is due anyway, and what they cover is not billed again.
func (c *Cost) MonthlyNet() float64 {
	monthly := c.MonthlyAfter
	for _, use := range c.Commitments {
		monthly -= use.MonthlyCoverChange
	}
	return Cents(monthly)
}

// MonthlyToCompare ranks the ways to move the same VMs.
func (c *Cost) MonthlyToCompare() float64 { return Cents(c.MonthlyNet() + c.MonthlyStaying) }

// AddPurchase counts the nodes that a change buys, at the price that it has.
func (c *Cost) AddPurchase(change NodeGroupChange) {
	c.MonthlyAfter = Cents(c.MonthlyAfter + change.MonthlyPerNode*float64(change.Nodes))
	c.Nodes += change.Nodes
	c.PhysicalCores += change.Nodes * change.CoresPerNode
	if change.MonthlyPerNode == 0 {
		c.UnpricedNodes += change.Nodes
	}
	if change.CoresPerNode == 0 {
		c.UncountedNodes += change.Nodes
	}
	if change.ForLicenses {
		c.LicensedCores += change.Nodes * change.CoresPerNode
	}
	if change.ForLicenses && change.CoresPerNode == 0 {
		c.UncountedLicensed += change.Nodes
	}
}

// Cents rounds an amount of dollars.
func Cents(dollars float64) float64 { return math.Round(100*dollars) / 100 }

// Of is the cost at the same prices, of what these changes buy and delete. It is nil if they do neither, and nothing is left idle.
func (c *Cost) Of(changes []NodeGroupChange) *Cost {
	if c == nil {
		return nil
	}
	cost, changed := *c, 0
	cost.MonthlyAfter, cost.Nodes, cost.UnpricedNodes = 0, 0, 0
	cost.PhysicalCores, cost.LicensedCores, cost.UncountedNodes, cost.UncountedLicensed = 0, 0, 0, 0
	for _, change := range changes {
		switch {
		case change.Buys():
			cost.AddPurchase(change)
		case change.Action == Empty:
			emptied := change.MonthlyPerNode * float64(len(change.NodeNames))
			cost.MonthlyNow, cost.MonthlyEmptied = Cents(cost.MonthlyNow+emptied), Cents(cost.MonthlyEmptied+emptied)
			continue
		case change.Action != Shrink && change.Action != Delete:
			continue
		case change.MonthlyPerNode == 0:
			cost.UnpricedNow += change.Nodes
		default:
			cost.MonthlyNow = Cents(cost.MonthlyNow + change.MonthlyPerNode*float64(change.Nodes))
		}
		changed += change.Nodes
	}
	if changed == 0 && !c.LeavesAnythingIdle() {
		return nil
	}
	return &cost
}

// Describe says in a sentence what the commitments cover now and after.
func (u CommitmentUse) Describe() string {
	return fmt.Sprintf("Of %g %s vCPUs and %.0f GB that %s has committed to in %s (%s), %g and %.0f GB are used now, and %g and %.0f GB after.",
		u.Committed.CPUs, u.Series, u.Committed.MemoryGB, u.Project, u.Region, text.List(u.Names, 3),
		u.CoveredNow.CPUs, u.CoveredNow.MemoryGB, u.CoveredAfter.CPUs, u.CoveredAfter.MemoryGB)
}

// PriceOfNodes puts MonthlyAfter into words. What is not known never shows as 0.
func (c *Cost) PriceOfNodes() string {
	return text.PartlyKnown(text.Dollars(c.MonthlyAfter), c.MonthlyAfter == 0, c.UnpricedNodes)
}

// PriceNow does the same for MonthlyNow.
func (c *Cost) PriceNow() string {
	return text.PartlyKnown(text.Dollars(c.MonthlyNow), c.MonthlyNow == 0, c.UnpricedNow)
}

// DescribeEmptied tells of the part of MonthlyNow that a reader would take for saved.
func (c *Cost) DescribeEmptied() string {
	return "The nodes that the whole plan leaves empty cost " + text.Dollars(c.MonthlyEmptied) +
		" a month now, and are billed until you delete them."
}
