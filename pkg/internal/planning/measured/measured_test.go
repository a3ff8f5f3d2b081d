package measured_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

var measure = scene.And(scene.With(request.MinNodeCPUs, "measured"), scene.To("prod"), scene.Parallel(30))

const overcommitted = "groups: [{name: prod, nodes: 4, overcommit: true}]\n"

func vms(count int, use string) string {
	return fmt.Sprintf("vms:\n- {name: vm, count: %d, machineType: n2-standard-8, cpuUse: {%s}}\n", count, use)
}

func TestMinimumsFollowTheUse(t *testing.T) {
	t.Parallel()
	fewBusy := vms(12, "base: 0.05, peak: 0.6") + "- {name: idle, count: 10, machineType: n2-standard-8, cpuUse: {base: 0.05}}\n"
	for name, c := range map[string]struct{ world, want string }{
		"idle":                       {vms(20, "base: 0.1, peak: 0.3"), "RUNNING prod min 4"},
		"peaks at other hours":       {vms(20, "base: 0.1, peak: 0.95, stagger: 1"), "RUNNING prod min 4"},
		"peaks together":             {vms(20, "base: 0.1, peak: 0.95"), "RUNNING prod"},
		"lower peaks together":       {vms(20, "base: 0.1, peak: 0.55"), "RUNNING prod min 6"},
		"a few peak together":        {vms(2, "base: 0.1, peak: 0.95"), "RUNNING prod"},
		"busy among idle ones":       {vms(2, "base: 0.9, peak: 0.9") + "- {name: idle, count: 20, cpuUse: {base: 0.01}}", "RUNNING prod"},
		"too little data":            {vms(20, "base: 0.1, peak: 0.1, days: 14"), "RUNNING prod"},
		"a series on many pages":     {"behaviour: {pageSize: 500}\n" + vms(2, "base: 0.1, peak: 0.3"), "RUNNING prod min 4"},
		"a few busy among idle ones": {fewBusy, "RUNNING prod min 4"},
		"and a stopped VM may start beside them": {
			fewBusy + "- {name: there, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-32}", "RUNNING prod min 6",
		},
		"a resident peaks then too": {
			vms(2, "base: 0.1, peak: 0.95, stagger: 6") +
				"- {name: there, nodeGroup: prod, machineType: n2-standard-16, minNodeCpus: 8, cpuUse: {base: 0.1, peak: 0.6}}", "RUNNING prod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, overcommitted+c.world, func(s *scene.Stage) {
				selection := scene.Filter("name~^[vi]")
				s.Do(workflow.AsAsked, scene.Migrate, measure, selection)
				s.Is("vm-1", c.want)
				if share := testbed.BusiestNode(s.Server); share > 1 {
					t.Errorf("a node was asked for %.2f of its vCPUs", share)
				}
				s.WithoutWrites(func() { s.Do(workflow.AsAsked, scene.Migrate, measure, selection) })
			})
		})
	}
}

func TestMetricsThatCannotBeTrustedGiveNoMinimum(t *testing.T) {
	t.Parallel()
	for _, trouble := range []string{"denied: [{permission: monitoring.timeSeries.list}]", "behaviour: {partialMetrics: true}"} {
		scene.Play(t, trouble+"\n"+overcommitted+vms(4, "base: 0.1"), func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Plan, measure).Found("vm-1", "unchecked?")
			s.Do(workflow.AsAsked, scene.Migrate, measure)
			s.Is("vm-1", "RUNNING prod")
		})
	}
}

func TestNoNodeOfARandomEstateIsAskedForMoreThanItHas(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		scene.Play(t, testbed.LicensedEstate{Seed: seed, VMs: 40, Zones: 1}.World(), func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, measure, scene.Buying(plan.Buying{Limit: 99}))
			reduced := len(slices.DeleteFunc(s.VMs(), func(vm compute.VMState) bool { return vm.MinNodeCpus == 0 }))
			if share := testbed.BusiestNode(s.Server); share > 1 || reduced < 10 {
				t.Errorf("seed %d: %d VMs have a minimum, and a node was asked for %.2f of its vCPUs", seed, reduced, share)
			}
		})
	}
}
