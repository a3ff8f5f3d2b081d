package billing

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"google.golang.org/api/cloudbilling/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
)

func TestDescriptionsNameTheSeriesAndTheCharge(t *testing.T) {
	const other = ""
	for words, want := range map[string]string{
		"N1 Predefined Instance Core":                                      "n1 predefined true",
		"Custom Instance Ram":                                              "n1 custom false",
		"Custom Extended Instance Ram":                                     "n1 extended false",
		"Sole Tenancy Instance RAM":                                        "n1 node false",
		"N2 Custom Instance Core":                                          "n2 custom true",
		"N2D AMD Custom Extended Ram":                                      "n2d extended false",
		"Compute optimized Core":                                           "c2 predefined true",
		"Compute-optimized Sole Tenancy Instance Ram":                      "c2 node false",
		"Memory-optimized Instance Core":                                   "m1 predefined true",
		"M3 Memory-optimized Sole Tenancy Instance Core":                   "m3 node true",
		"Sole Tenancy Premium for Sole Tenancy Instance Core":              "n1 premium true",
		"Sole Tenancy Overcommit Premium for N2 Sole Tenancy Instance RAM": "n2 overcommit false",
		"Spot Preemptible N2 Instance Core":                                other,
		"DWS Defined Duration N2 Core":                                     other,
		"Nvidia Tesla T4 GPU":                                              other,
	} {
		got := other
		if series, charge, isCPU, ok := identify(words + " running in Americas"); ok {
			got = fmt.Sprintf("%s %s %t", series, charge, isCPU)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}

func sku(words, usage, unit string, nanos ...int64) *cloudbilling.Sku {
	expression := &cloudbilling.PricingExpression{UsageUnit: unit}
	for _, amount := range nanos {
		expression.TieredRates = append(expression.TieredRates, &cloudbilling.TierRate{UnitPrice: &cloudbilling.Money{Nanos: amount}})
	}
	return &cloudbilling.Sku{
		Description: words + " running in Iowa", ServiceRegions: []string{"us-central1"},
		Category:    &cloudbilling.Category{ResourceFamily: "Compute", UsageType: usage},
		PricingInfo: []*cloudbilling.PricingInfo{{PricingExpression: expression}},
	}
}

func TestOnlyListPricesAreKept(t *testing.T) {
	prices := catalog.PriceList{}
	for _, each := range []*cloudbilling.Sku{
		nil, {},
		sku("C4D Instance Core", "OnDemand", "h", 0, 30_000_000),
		sku("C4D Instance Core", "OnDemand", "h", 20_000_000),
		sku("C4D Instance Core", "Commit1Yr", "h", 90_000_000),
		sku("C4D Instance Ram", "OnDemand", "GBy.h", 1_000_000),
		sku("C4D Instance Ram", "OnDemand", "GiBy.mo", 900_000_000),
	} {
		add(prices, each)
	}
	if rate := prices["us-central1"]["c4d"][catalog.Predefined]; rate.CPU != 0.03 || math.Abs(rate.MemoryGiB-0.001073741824) > 1e-12 {
		t.Errorf("got %+v", rate)
	}
}

func TestSKUsThatFollowNoPattern(t *testing.T) {
	prices := catalog.PriceList{}
	add(prices, sku("Memory Optimized Upgrade Premium for Memory-optimized Instance Core", "OnDemand", "h", 4_000_000))
	add(prices, sku("M4Ultramem224 Instance Core", "OnDemand", "h", 30_000_000))
	add(prices, sku("Nvidia Tesla A100 80GB GPU", "OnDemand", "h", 900_000_000))
	add(prices, sku("Nvidia Tesla T4 GPU attached to Spot Preemptible VMs", "OnDemand", "h", 100_000_000))
	want := map[string]catalog.Rates{
		"m2":                  {catalog.Upgrade: {CPU: 0.004}},
		catalog.M4Ultramem224: {catalog.Predefined: {CPU: 0.03}},
		"nvidia-a100-80gb":    {catalog.Predefined: {Unit: 0.9}},
	}
	if got := prices["us-central1"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
