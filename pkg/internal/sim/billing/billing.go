// Package billing simulates the Cloud Billing Catalog API. It owns the list of
// Compute Engine's SKUs, with the irregularities that the real one is known to have.
package billing

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	cloudbilling "google.golang.org/api/cloudbilling/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	computeEngine = "6F81-5844-456A"
	largestPage   = 5000
)

// series has the stems of a machine series' descriptions, and its hourly prices in us-central1.
type series struct {
	ordinary, custom, node string
	cpu, memory            float64
	overcommits            bool
}

var allSeries = []series{
	{"N1 Predefined Instance", "Custom Instance", "Sole Tenancy Instance", 0.031611, 0.004237, true},
	{"N2 Instance", "N2 Custom Instance", "N2 Sole Tenancy Instance", 0.031611, 0.004237, true},
	{"N2D AMD Instance", "N2D AMD Custom Instance", "N2D AMD Sole Tenancy Instance", 0.027502, 0.003686, false},
	{"Compute optimized", "", "Compute-optimized Sole Tenancy Instance", 0.033982, 0.004555, false},
	{"C3 Instance", "", "C3 Sole Tenancy Instance", 0.03465, 0.003938, false},
	{"C4 Instance", "", "C4 Sole Tenancy Instance", 0.03465, 0.003938, false},
	{"N4 Instance", "N4 Custom Instance", "", 0.03119, 0.00354, false},
	{"E2 Instance", "", "", 0.02181159, 0.00292353, false},
	{"T2D AMD Instance", "", "", 0.027502, 0.003686, false},
	{"C2D AMD Instance", "", "", 0.029563, 0.003959, false},
	{"Memory-optimized Instance", "", "Memory-optimized Sole Tenancy Instance", 0.0348, 0.0051, false},
	{"Memory Optimized Upgrade Premium for Memory-optimized Instance", "", "", 0.004524, 0.000663, false},
}

// gpus has hourly prices. Other models have none, as happens in the real catalog.
var gpus = map[string]float64{"Nvidia Tesla T4 GPU": 0.35, "Nvidia Tesla V100 GPU": 2.48}

type service struct {
	core    *core.Server
	factors map[string]float64
}

// New adds the catalog to a server. factors multiply the prices of some regions.
func New(server *core.Server, factors map[string]float64) {
	s := &service{core: server, factors: maps.Clone(factors)}
	server.Register(core.API{Name: "cloudbilling", Title: "Cloud Billing", Root: "/v1/", Routes: []core.Route{
		core.Get("services.skus.list", "/v1/services/{name}/skus", s.listSKUs).Needs(core.NoPermission),
	}})
}

func (s *service) listSKUs(r *core.Request) (any, error) {
	if r.Name != computeEngine {
		return nil, core.NotFoundError(r.Path)
	}
	skus := s.skus()
	asked, _ := strconv.Atoi(r.Query.Get("pageSize"))
	size := min(cmp.Or(asked, largestPage), cmp.Or(s.core.Behaviour.PageSize, largestPage))
	from, err := strconv.Atoi(cmp.Or(r.Query.Get("pageToken"), "0"))
	if err != nil || from < 0 || from > len(skus) || size < 0 {
		return nil, core.InvalidField("pageToken", r.Query.Get("pageToken"), "It is not valid.")
	}
	page := &cloudbilling.ListSkusResponse{Skus: skus[from:min(from+size, len(skus))]}
	if from+size < len(skus) {
		page.NextPageToken = strconv.Itoa(from + size)
	}
	return page, nil
}

func (s *service) skus() (skus []*cloudbilling.Sku) {
	regions := map[string]bool{}
	for _, zone := range s.core.Zones() {
		regions[core.RegionOf(zone)] = true
	}
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		for _, one := range allSeries {
			skus = append(skus, one.skusIn(region, cmp.Or(s.factors[region], 1))...)
		}
		for _, model := range slices.Sorted(maps.Keys(gpus)) {
			skus = append(skus, sku(model, region, "OnDemand", "GPU", "h", gpus[model]))
		}
		ssd := sku("SSD", region, "OnDemand", "LocalSSD", "GiBy.mo", 0.08)
		ssd.Description, ssd.Category.ResourceFamily = "SSD backed Local Storage", "Storage"
		skus = append(skus, ssd)
	}
	return skus
}

func (one series) skusIn(region string, regionFactor float64) (skus []*cloudbilling.Sku) {
	add := func(stem, memoryWord, usage string, factor float64) {
		skus = append(skus,
			sku(stem+" Core", region, usage, "CPU", "h", one.cpu*factor*regionFactor),
			sku(stem+" "+memoryWord, region, usage, "RAM", "GiBy.h", one.memory*factor*regionFactor))
	}
	add("Spot Preemptible "+one.ordinary, "Ram", "Preemptible", 0.3)
	add(one.ordinary, "Ram", "OnDemand", 1)
	if one.custom != "" {
		add(one.custom, "Ram", "OnDemand", 1.05)
	}
	if one.node != "" {
		add(one.node, "RAM", "OnDemand", 1)
		add("Sole Tenancy Premium for "+one.node, "Ram", "OnDemand", 0.1)
	}
	if one.overcommits {
		add("Sole Tenancy Overcommit Premium for "+one.node, "RAM", "OnDemand", 0.25)
	}
	return skus
}

func sku(what, region, usage, group, unit string, price float64) *cloudbilling.Sku {
	// A description's place is not the region's name, and need not be one region's alone.
	description := what + " running in Americas"
	if strings.HasPrefix(what, "N1 Predefined") {
		group = "N1Standard"
	}
	id := core.Hash(region + description)
	skuID := fmt.Sprintf("%04X-%04X-%04X", uint16(id), uint16(id>>16), uint16(id>>32))
	return &cloudbilling.Sku{
		Name: "services/" + computeEngine + "/skus/" + skuID, SkuId: skuID, Description: description, ServiceRegions: []string{region},
		Category: &cloudbilling.Category{ResourceFamily: "Compute", ResourceGroup: group, UsageType: usage},
		PricingInfo: []*cloudbilling.PricingInfo{{PricingExpression: &cloudbilling.PricingExpression{
			UsageUnit: unit,
			TieredRates: []*cloudbilling.TierRate{{UnitPrice: &cloudbilling.Money{
				CurrencyCode: "USD", Units: int64(price), Nanos: int64(math.Round(math.Mod(price, 1) * 1e9)),
			}}},
		}}},
	}
}
