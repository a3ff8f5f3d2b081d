package compute_test

import (
	"testing"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestSetMachineTypeRefusesWhatGoogleDoes(t *testing.T) {
	const stopped = "status: TERMINATED, "
	for _, row := range []struct{ vm, to, refusal string }{
		{stopped + "machineType: e2-medium", "n2-custom-2-4096", ""},
		{"machineType: e2-medium", "n2-standard-2", "not ready"},
		{stopped, "n2-custom-3-4096", "does not exist"},
		{stopped, "n4-standard-4", "cannot be changed"},
		{stopped + "localSSDs: 1", "n2-standard-8", "Local SSD"},
		{stopped + "diskType: pd-extreme", "n2d-standard-4", "pd-extreme"},
		{stopped + "machineType: n1-standard-4, gpus: 1", "n2-standard-4", "accelerators"},
		{stopped + "onHostMaintenance: TERMINATE", "e2-standard-4", "onHostMaintenance=TERMINATE"},
	} {
		simtest.InWorld(t, "vms: [{name: a, "+row.vm+"}]", func(c *simtest.Cloud) {
			request := &compute.InstancesSetMachineTypeRequest{MachineType: "zones/" + simtest.Zone + "/machineTypes/" + row.to}
			c.Refused(c.Settle(c.API.Instances.SetMachineType(simtest.Project, simtest.Zone, "a", request).Do()), row.refusal)
		})
	}
}
