package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file puts a cost into words. What is not known never shows as 0.

// describeCost gives a cost in a sentence, and then what else there is to know.
func describeCost(cost *plan.Cost) []string {
	switch {
	case cost == nil:
		return nil
	case cost.Nodes == 0 && cost.LeavesAnythingIdle():
		return append(describeExtras(cost), cost.Notes...)
	case cost.Nodes == 0:
		return []string{"A month, at the list prices of their purchase, for the nodes to be deleted: " + cost.PriceNow() + "."}
	}
	line := fmt.Sprintf("A month at list prices: %s now; %s after, for %s", cost.PriceNow(), cost.PriceOfNodes(),
		text.Count(cost.Nodes, "new node"))
	if cost.PhysicalCores > 0 {
		line += " with " + coresCell(cost.PhysicalCores, cost.UncountedNodes).Text + " physical cores"
	}
	if cost.MonthlyStaying > 0 {
		line += ", plus " + text.Dollars(cost.MonthlyStaying) + " for what stays"
	}
	line += fmt.Sprintf(". The groups will be %d%% full by vCPUs, and %d%% by memory.", cost.PercentOfCPUs, cost.PercentOfMemory)
	return slices.Concat([]string{line + describeLicensedCores(cost)}, describeExtras(cost), cost.Notes)
}

// describeLicensedCores is a sentence to follow another, or empty.
func describeLicensedCores(cost *plan.Cost) string {
	if cost.LicensedCores+cost.UncountedLicensed == 0 {
		return ""
	}
	return " New cores that your own licences have to cover: " + coresCell(cost.LicensedCores, cost.UncountedLicensed).Text + "."
}

// describeExtras has what is billed besides the new nodes.
func describeExtras(cost *plan.Cost) (lines []string) {
	if cost.MonthlyEmptied > 0 {
		lines = append(lines, cost.DescribeEmptied())
	}
	if cost.MonthlyLicenses > 0 && cost.Nodes > 0 {
		lines = append(lines, "Pay-as-you-go licences are still billed on nodes: "+text.Dollars(cost.MonthlyLicenses)+
			" a month for the VMs that run.")
	}
	return append(lines, describeCommitments(cost)...)
}

func describeCommitments(cost *plan.Cost) (lines []string) {
	if idle := cost.MonthlyIdleCommitments; idle != nil && *idle > 0 {
		lines = append(lines, "The move leaves about "+text.Dollars(*idle)+" a month of commitments idle.")
	}
	for _, use := range cost.Commitments {
		lines = append(lines, use.Describe())
	}
	return lines
}

func coresCell(cores, uncountedNodes int) cell {
	return amountCell(text.PartlyKnown(strconv.Itoa(cores), cores == 0, uncountedNodes), cores)
}

func idleCell(cost *plan.Cost) cell {
	if cost.MonthlyIdleCommitments == nil {
		return textCell("not known")
	}
	return amountCell(text.Dollars(*cost.MonthlyIdleCommitments), *cost.MonthlyIdleCommitments)
}

func netCell(cost *plan.Cost) cell {
	if cost.MonthlyIdleCommitments == nil || cost.UnpricedNodes > 0 {
		return textCell("not known")
	}
	return amountCell(text.Dollars(cost.MonthlyNet()), cost.MonthlyNet())
}
