package catalog

import (
	"fmt"
	"math"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.01 {
		t.Errorf("%s costs %.2f, want %.2f", what, got, want)
	}
}

var n2Node = fleet.Hardware{NodeType: "n2-node-80-640", Size: fleet.Shape{CPUs: 80, MemoryMB: 640 * 1024}}

func TestPremiumsAreSharesOfTheBase(t *testing.T) {
	var p Pricer
	overcommitted := n2Node
	overcommitted.Overcommit = true
	near(t, "a node", p.Node("us-central1", n2Node), 4208.17)
	near(t, "a node with overcommit", p.Node("us-central1", overcommitted), 5164.57)
	near(t, "a predefined VM", p.VM("us-central1", "n2-standard-4", fleet.Machine{CPUs: 4, MemoryMB: 16384}), 141.79)
	near(t, "a custom VM", p.VM("us-central1", "n2-custom-4-16384", fleet.Machine{CPUs: 4, MemoryMB: 16384}), 148.88)
	near(t, "a shared core", p.VM("us-central1", "e2-micro", fleet.Machine{CPUs: 2, MemoryMB: 1024}), 6.11)
}

func TestPricerSaysWhatTheListLacked(t *testing.T) {
	p := Pricer{List: PriceList{"europe-west1": {"n2": {Predefined: {CPU: 0.05, MemoryGiB: 0.005}}}}}
	near(t, "a listed node", p.Node("europe-west1", n2Node), 730*(4+3.2)*1.1)
	near(t, "a series in the table", p.VM("europe-west1", "e2-standard-2", fleet.Machine{CPUs: 2, MemoryMB: 8192}), 48.92)
	near(t, "an unknown series", p.VM("europe-west1", "z9-standard-2", fleet.Machine{CPUs: 2, MemoryMB: 8192}), 0)
	if got := fmt.Sprint(p.FromTable, p.Unpriced); got != "[e2] [series z9]" {
		t.Errorf("from the table, and unpriced: %s", got)
	}
}

func TestANodeHasItsWholePriceOrNone(t *testing.T) {
	p := Pricer{List: PriceList{"r": {
		"n1": {Predefined: {CPU: 0.05, MemoryGiB: 0.005}}, "nvidia-tesla-v100": {Predefined: {Unit: 2.5}},
		"m1": {Predefined: {CPU: 0.03, MemoryGiB: 0.005}}, "m2": {Upgrade: {CPU: 0.004, MemoryGiB: 0.001}},
		"m4": {Predefined: {CPU: 0.02, MemoryGiB: 0.004}}, M4Ultramem224: {Predefined: {CPU: 0.03, MemoryGiB: 0.006}},
	}}}
	node := func(nodeType, gpuType string, gpus, ssdGB int) float64 {
		size := fleet.Shape{CPUs: 100, MemoryMB: 1000 * 1024, GPUs: gpus, LocalSSDGB: ssdGB}
		return p.Node("r", fleet.Hardware{NodeType: nodeType, GPUType: gpuType, Size: size})
	}
	near(t, "GPUs, which have no premium", node("n1-node-96-624", "nvidia-tesla-v100", 8, 0), 730*(10*1.1+8*2.5))
	near(t, "GPUs with no price", node("n1-node-96-624", "nvidia-tesla-t4", 4, 0), 0)
	near(t, "local SSD with no price", node("n1-node-96-624", "", 0, 375), 0)
	near(t, "an m2 node", node("m2-node-416-11776", "", 0, 0), 730*(3.4+6)*1.1)
	near(t, "a node whose rate is not known", node("m4-node-224-5952", "", 0, 0), 0)
	near(t, "the largest m4", p.VM("r", "m4-ultramem-224", fleet.Machine{CPUs: 100, MemoryMB: 1000 * 1024}), 730*9)
}

func TestLicences(t *testing.T) {
	const unknown = -1
	for _, c := range []struct {
		project, name string
		cpus          int
		monthly       float64
	}{
		{"windows-cloud", "windows-server-2022-dc", 4, 134.32},
		{"windows-cloud", "windows-server-2019-byol", 4, 0},
		{"windows-sql-cloud", "sql-server-2019-standard", 2, 350.40},
		{"windows-sql-cloud", "sql-server-2019-enterprise", 8, 2330.16},
		{"windows-sql-cloud", "sql-server-2019-express", 8, 0},
		{"linux-sql-cloud", "sql-server-2022-standard-on-linux", 2, 350.40},
		{"rhel-cloud", "rhel-9-server", 8, 84.10},
		{"rhel-cloud", "rhel-9-server", 16, 126.14},
		{"rhel-sap-cloud", "rhel-9-sap", 16, unknown},
		{"suse-cloud", "sles-15", 16, 80.30},
		{"my-project", "windows-server-2022-dc", 4, 0},
	} {
		monthly, known := TermsOf(fleet.Link("projects/" + c.project + "/global/licenses/" + c.name)).Monthly(c.cpus)
		if !known {
			monthly = unknown
		}
		near(t, c.project+"/"+c.name, monthly, c.monthly)
	}
}
