package rules_test

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const anE2 = "vms: [{name: vm, machineType: e2-standard-4}]\n"

func TestASeriesGivesTheSmallestTypeThatIsLargeEnough(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{
		"e2-standard-4": "n2-standard-4", "e2-highcpu-8": "n2-highcpu-8", "e2-medium": "n2-custom-2-4096", "e2-micro": "n2-custom-2-1024",
		"n1-standard-4": "n2-custom-4-15360", "n1-highcpu-4": "n2-custom-4-3840",
		"n1-standard-1": "n2-custom-2-3840", "f1-micro": "n2-custom-2-1024",
		"custom-34-69632": "n2-custom-36-69632", "custom-2-32768-ext": "n2-custom-2-32768-ext", "n2-custom-4-16384": "n2-custom-4-16384",
	} {
		scene.Play(t, prod+"vms: [{name: vm, machineType: "+from+"}]", func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineSeries, "n2")).Gave("vm=moved").Found("vm", "")
			s.IsA("vm", to)
			s.Do(workflow.AsAsked, scene.Verify)
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineSeries, "n2")).Gave("vm=unchanged")
		})
	}
}

func TestConversionsThatAreRuledOut(t *testing.T) {
	t.Parallel()
	const nested = "machineType: n1-standard-4, extra: {advancedMachineFeatures: {enableNestedVirtualization: true}}"
	for _, c := range []struct {
		vm   string
		ask  scene.Ask
		says string
	}{
		{"machineType: n1-standard-4, localSSDs: 1", scene.With(request.NewMachineSeries, "n2"), "local SSD cannot change"},
		{"localSSDs: 1", scene.With(request.NewMachineType, "n2-standard-8"), "local SSD cannot change"},
		{"machineType: n1-standard-4, gpus: 1", scene.With(request.NewMachineSeries, "n2"), "GPUs would have to be detached"},
		{"machineType: g2-standard-4", scene.With(request.NewMachineSeries, "n2"), "come with GPUs"},
		{"machineType: t2a-standard-4", scene.With(request.NewMachineSeries, "n2"), "architectures"},
		{"machineType: c3-standard-4", scene.With(request.NewMachineSeries, "n2"), "generations 1 and 2"},
		{"machineType: e2-standard-4", scene.With(request.NewMachineSeries, "n4"), "generations 1 and 2"},
		{nested, scene.With(request.NewMachineSeries, "n2d"), "no nested virtualisation"},
		{"diskType: pd-extreme", scene.With(request.NewMachineSeries, "n2d"), "disk vm is pd-extreme"},
		{"diskType: hyperdisk-balanced, machineType: n2d-standard-4", scene.With(request.NewMachineSeries, "n2"), "hyperdisk-balanced"},
		{"diskType: hyperdisk-extreme, machineType: n2-standard-80", scene.With(request.NewMachineType, "n2-standard-64"), "hyperdisk-extreme"},
		{"machineType: n2d-standard-4, confidential: SEV", scene.With(request.NewMachineSeries, "n2"), "Confidential"},
		{"machineType: n2d-standard-224", scene.With(request.NewMachineSeries, "n2"), "no n2 type with 224 vCPUs"},
		{"machineType: e2-small", scene.With(request.NewMachineType, "n2-standard-5"), "has no machine type n2-standard-5"},
		{"machineType: e2-small", scene.With(request.NewMachineType, "n2-custom-3-4096"), "outside Google's limits"},
	} {
		scene.Play(t, prod+"vms: [{name: vm, "+c.vm+"}]", func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.DiscardLocalSSD, "true"), c.ask, scene.Buying(plan.Buying{Limit: 1})).Says(c.says, `"code": "machine-type"`)
			s.Wrote("", "")
		})
	}
	scene.Play(t, prod+"vms: [{name: vm, "+nested+"}]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineSeries, "n2"))
	})
	scene.Play(t, prod+anE2+"denied: [{permission: compute.disks.get}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineSeries, "n2")).Found("vm", "unchecked")
	})
	scene.Play(t, prod+anE2+"denied: [{permission: compute.instances.setMachineType}]",
		func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineSeries, "n2")).Found("vm", "permission")
		})
}

func TestAConversionOnSharedHostsIsBlockedByItsReservation(t *testing.T) {
	t.Parallel()
	const reserved = "{consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [r1]}"
	scene.Play(t, "vms: [{name: vm, machineType: n1-standard-4, extra: {reservationAffinity: "+reserved+"}}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.Named("vm"), scene.ToSharedHosts, scene.With(request.NewMachineSeries, "n2")).Says("reservation r1, which is for its present machine type")
	})
}

func TestANewTypeMustSuitTheVMsSettings(t *testing.T) {
	t.Parallel()
	const tier1 = "extra: {networkPerformanceConfig: {totalEgressBandwidthTier: TIER_1}}"
	for _, c := range []struct{ vm, refused, says, allowed string }{
		{"externalIPs: [none, none, none, none]", "n2-standard-2", "4 network interfaces", "n2-highmem-4"},
		{"extra: {advancedMachineFeatures: {visibleCoreCount: 5}}", "n2-standard-8", "visibleCoreCount", "n2-standard-16"},
		{"extra: {advancedMachineFeatures: {visibleCoreCount: 5}}", "n2-standard-64", "visibleCoreCount", "n2-standard-32"},
		{tier1, "n2-standard-16", "Tier_1", "n2-standard-32"},
	} {
		scene.Play(t, prod+"vms: [{name: vm, machineType: n2-highmem-32, "+c.vm+"}]", func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineType, c.refused)).Found("vm", "machine-type").Says(c.says)
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.NewMachineType, c.allowed)).Gave("vm=moved")
		})
	}
}

func TestATypeChangesOnTheNodesInWhicheverOrderTheMinimumAllows(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: vm, machineType: n2-standard-8, nodeGroup: prod, minNodeCpus: 4}]"
	for _, c := range []struct {
		machineType string
		minimum     scene.Ask
		writes      string
	}{
		{"n2-highmem-8", nil, "stop setMachineType start"},
		{"n2-standard-4", scene.With(request.MinNodeCPUs, "2"), "stop setMachineType setScheduling start"},
		{"n2-standard-16", scene.With(request.MinNodeCPUs, "half"), "stop setScheduling setMachineType start"},
	} {
		scene.Play(t, world, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.With(request.NewMachineType, c.machineType), c.minimum)
			s.Wrote("vm", c.writes)
			s.Do(workflow.AsAsked, scene.RollBack)
			s.Is("vm", "RUNNING prod min 4")
			s.IsA("vm", "n2-standard-8")
		})
	}
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.Named("vm"), scene.With(request.NewMachineType, "n2-standard-32"), scene.With(request.MinNodeCPUs, "half")).Found("vm", "machine-type").Says("--clear-min-node-cpu")
		s.Do(workflow.Refused, scene.Plan, scene.Named("vm"), scene.With(request.NewMachineType, "n2-standard-16")).Found("vm", "min-node-cpus")
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("vm"), scene.With(request.NewMachineType, "n2-standard-4")).Found("vm", "machine-type?")
	})
}
