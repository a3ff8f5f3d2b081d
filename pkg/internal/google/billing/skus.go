package billing

import (
	"cmp"
	"regexp"
	"strings"

	"google.golang.org/api/cloudbilling/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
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

// irregular has the stems that follow no pattern.
var irregular = map[string]priced{
	"Memory Optimized Upgrade Premium for Memory-optimized Instance": {"m2", catalog.Upgrade},
	"M4Ultramem224 Instance": {catalog.M4Ultramem224, catalog.Predefined},
}

type priced struct {
	series string
	charge catalog.Charge
}

var gpuModels = map[string]string{
	"Nvidia Tesla T4 GPU": "nvidia-tesla-t4", "Nvidia Tesla P4 GPU": "nvidia-tesla-p4", "Nvidia Tesla V100 GPU": "nvidia-tesla-v100",
	"Nvidia Tesla A100 GPU": "nvidia-tesla-a100", "Nvidia Tesla A100 80GB GPU": "nvidia-a100-80gb", "Nvidia L4 GPU": "nvidia-l4",
	"Nvidia H100 80GB GPU": "nvidia-h100-80gb", "Nvidia H100 80GB Mega GPU": "nvidia-h100-mega-80gb", "RTX 6000 96GB": "nvidia-rtx-pro-6000",
}

// attachment names the model of GPU, or the local SSD, that a SKU is for; "" if it is for neither.
func attachment(words string) string {
	if name, _, _ := strings.Cut(words, " in "); name == "SSD backed Local Storage" {
		return catalog.LocalSSD
	}
	name, _, _ := strings.Cut(words, " running in ")
	return gpuModels[name]
}

// identify is not ok for a SKU of anything but the vCPUs or the memory of VMs and nodes.
func identify(words string) (series string, charge catalog.Charge, isCPU, ok bool) {
	whole := description.FindStringSubmatch(words)
	if whole == nil {
		return "", "", false, false
	}
	if known, isIrregular := irregular[whole[2]]; isIrregular && whole[1] == "" {
		return known.series, known.charge, whole[3] == "Core", true
	}
	parts := stem.FindStringSubmatch(whole[2])
	if parts == nil {
		return "", "", false, false
	}
	premium, named, family, kind := whole[1], parts[1], parts[2], parts[3]
	series = strings.ToLower(named)
	if named == "" && family != "" {
		series = unnamedSeries[family[0]]
	}
	return cmp.Or(series, "n1"), chargesByWords[strings.TrimSpace(cmp.Or(premium, kind))], whole[3] == "Core", true
}

// perUnit turns a price into one for a vCPU, a GPU or a GiB, for an hour.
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
	if expression.UsageUnit == "GiBy.mo" && sku.Category.ResourceFamily == "Storage" {
		return price / catalog.HoursInMonth
	}
	return price * perUnit[expression.UsageUnit]
}

func add(prices catalog.PriceList, sku *cloudbilling.Sku) {
	if sku == nil || sku.Category == nil || sku.Category.UsageType != "OnDemand" {
		return
	}
	series, charge, isCPU, ok := identify(sku.Description)
	price, attached := hourlyPrice(sku), attachment(sku.Description)
	if attached != "" {
		series, charge = attached, catalog.Predefined
	}
	isHardware := attached != "" || ok && sku.Category.ResourceFamily == "Compute"
	if !isHardware || price <= 0 {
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
		switch {
		case attached != "":
			rate.Unit = max(rate.Unit, price)
		case isCPU:
			rate.CPU = max(rate.CPU, price)
		default:
			rate.MemoryGiB = max(rate.MemoryGiB, price)
		}
		prices[region][series][charge] = rate
	}
}
