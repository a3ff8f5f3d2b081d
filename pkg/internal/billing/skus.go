package billing

import (
	"cmp"
	"regexp"
	"strings"

	"google.golang.org/api/cloudbilling/v1"

	"github.com/soletenant/soletenant/pkg/internal/catalog"
)

// This file says what a SKU is the price of. Only its description tells.

var (
	description = regexp.MustCompile(`^(Sole Tenancy (?:Overcommit )?Premium for )?(.+) (Core|Ram|RAM) running in `)
	stem        = regexp.MustCompile(`^(?:([A-Z]\d[A-Z]?) )?(?:AMD |Arm )?(Memory-optimized |Compute[- ]optimized ?)?` +
		`(Predefined |Custom Extended ?|Custom |Sole Tenancy )?(?:Instance)?$`)
)

// unnamedSeries are the oldest of each family, whose descriptions do not name them.
var unnamedSeries = map[byte]string{'M': "m1", 'C': "c2"}

var chargesByWords = map[string]catalog.Charge{
	"": catalog.Predefined, "Predefined": catalog.Predefined, "Custom": catalog.Custom, "Custom Extended": catalog.ExtendedMemory,
	"Sole Tenancy": catalog.Node, "Sole Tenancy Premium for": catalog.NodePremium,
	"Sole Tenancy Overcommit Premium for": catalog.OvercommitPremium,
}

// identify is not ok for a SKU of anything but the vCPUs or the memory of VMs and nodes.
func identify(words string) (series string, charge catalog.Charge, isCPU, ok bool) {
	whole := description.FindStringSubmatch(words)
	if whole == nil {
		return "", "", false, false
	}
	parts := stem.FindStringSubmatch(whole[2])
	if parts == nil {
		return "", "", false, false
	}
	premium, named, family, kind := whole[1], parts[1], parts[2], parts[3]
	if series = strings.ToLower(named); named == "" && family != "" {
		series = unnamedSeries[family[0]]
	}
	return cmp.Or(series, "n1"), chargesByWords[strings.TrimSpace(cmp.Or(premium, kind))], whole[3] == "Core", true
}

// perUnit turns a price into one for a vCPU or a GiB, for an hour.
var perUnit = map[string]float64{"h": 1, "GiBy.h": 1, "GBy.h": 1.073741824}

func hourlyPrice(sku *cloudbilling.Sku) (price float64) {
	if len(sku.PricingInfo) == 0 || sku.PricingInfo[0].PricingExpression == nil {
		return 0
	}
	// A free first tier is no list price.
	expression := sku.PricingInfo[0].PricingExpression
	for _, tier := range expression.TieredRates {
		if money := tier.UnitPrice; money != nil && price == 0 && cmp.Or(money.CurrencyCode, "USD") == "USD" {
			price = float64(money.Units) + float64(money.Nanos)/1e9
		}
	}
	return price * perUnit[expression.UsageUnit]
}

func add(prices catalog.PriceList, sku *cloudbilling.Sku) {
	if sku == nil || sku.Category == nil || sku.Category.ResourceFamily != "Compute" || sku.Category.UsageType != "OnDemand" {
		return
	}
	series, charge, isCPU, ok := identify(sku.Description)
	price := hourlyPrice(sku)
	if !ok || price <= 0 {
		return
	}
	for _, region := range sku.ServiceRegions {
		if prices[region] == nil {
			prices[region] = map[string]catalog.Rates{}
		}
		if prices[region][series] == nil {
			prices[region][series] = catalog.Rates{}
		}
		// Some regions have two SKUs for one thing. The dearer is the safer to show.
		rate := prices[region][series][charge]
		if isCPU {
			rate.CPU = max(rate.CPU, price)
		} else {
			rate.MemoryGiB = max(rate.MemoryGiB, price)
		}
		prices[region][series][charge] = rate
	}
}
