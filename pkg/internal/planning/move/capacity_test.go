package move_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// prod is a group of two empty n2 nodes.
const prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"
const oneNode = "groups: [{name: prod, nodes: 1}]\n"

func ignoreStopped(r *scene.Request) { r.Want.IgnoreStoppedVMs = true }

// cutVMs cuts each amount of vCPUs into custom VMs, and lists them shuffled.
func cutVMs(random *rand.Rand, cpusPerNode ...int) string {
	var vms []string
	for _, cpus := range cpusPerNode {
		for cpus > 0 {
			size := min(cpus, 2+2*random.IntN(18))
			cpus -= size
			vms = append(vms, fmt.Sprintf("machineType: n2-custom-%d-%d", size, size*1024*(1+random.IntN(8))))
		}
	}
	random.Shuffle(len(vms), func(i, j int) { vms[i], vms[j] = vms[j], vms[i] })
	for i := range vms {
		vms[i] = fmt.Sprintf("- {name: vm-%d, %s}\n", i, vms[i])
	}
	return strings.Join(vms, "")
}

func TestExactFitMovesCompletelyInAnyOrder(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			free, residents := []int{80, 80, 80, 80}, ""
			if seed%2 == 1 {
				free, residents = []int{72, 48, 80, 80}, "- {name: r-1, node: prod-1, machineType: n2-standard-8}\n- {name: r-2, node: prod-2, machineType: n2-standard-32}\n"
			}
			scene.Play(t, fmt.Sprintf("seed: %d\ntiming: {stop: 5s, start: 5s, jitter: 60s}\nbehaviour: {weighing: %s, lastNodeWinsTies: %t}\ngroups: [{name: prod, nodes: 4}]\nvms:\n%s%s",
				seed, []string{"cpu", "memory", "sum"}[seed%3], seed%5 == 0, residents, cutVMs(random, free...)), func(s *scene.Stage) {
				s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(20), scene.NoCanary)
				for _, vm := range s.VMs() {
					if vm.RefusedStarts > 0 || vm.NodeGroup != "prod" {
						t.Errorf("%s is on %q after %d refused starts", vm.Name, vm.Node, vm.RefusedStarts)
					}
				}
				if testbed.MostDownAtOnce(s.VMs()...) < 2 {
					t.Error("the run never overlapped two VMs")
				}
			})
		})
	}
}

func TestOvertakingCannotSpoilThePlan(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+`
vms:
- {name: a, machineType: n2-standard-32}
- {name: b, machineType: n2-custom-40-40960, count: 2}
- {name: c, machineType: n2-standard-48}
faults: [{vm: c, call: instances.stop, kind: slow, delay: 5m}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(4), scene.NoCanary).Gave("a=moved b-1=moved b-2=moved c=moved")
	})
}

func TestShortage(t *testing.T) {
	for _, c := range []struct {
		name, world string
		ask         scene.Ask
		blocked     int
		says        []string
	}{
		{"one too many", prod + "vms: [{name: vm, count: 41}]", nil, 1, []string{"1 VM cannot fit", "1 more node in group prod"}},
		{"overcommit makes room", prod + "vms: [{name: vm, count: 80}]", scene.With(request.MinNodeCPUs, "half"), 0, nil},
		{"memory is never shared", prod + "vms: [{name: vm, count: 21, machineType: n2-highmem-8}]", scene.With(request.MinNodeCPUs, "half"), 1, nil},
		{"room spread over nodes", prod + "vms: [{name: vm, count: 3, machineType: n2-standard-48}]", nil, 1, []string{"cannot fit"}},
		{"no proof either way", prod + "vms: [{name: a, count: 2, machineType: n2-custom-50-51200}, {name: b, count: 3, machineType: n2-custom-20-20480}]", nil, 1, []string{"found no fit"}},
		{"vCPUs on one node and memory on another", prod + `vms: [{name: vm, machineType: n2-highmem-16},
  {name: r-1, node: prod-1, machineType: n2-custom-72-73728}, {name: r-2, node: prod-2, machineType: n2-custom-8-573440-ext}]`,
			nil, 1, []string{"the closest is prod-2 with 72 vCPUs and 80 GB left, which is 48 GB of memory short"}},
		{"holdback", "groups: [{name: prod, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: vm, count: 3, machineType: n2-standard-80}]", nil, 1, nil},
		{"autoscaler's maximum", "groups: [{name: prod, nodes: 1, maxNodes: 3}]\nvms: [{name: vm, count: 5, machineType: n2-standard-80}]", nil, 2, []string{"2 more nodes"}},
		{"VM ceiling", "groups: [{name: prod, nodes: 1, nodeType: c4-node-192-720}]\nvms: [{name: vm, count: 27, machineType: c4-standard-4}]", nil, 1, []string{"limit of VMs"}},
		{"GPUs", `groups: [{name: prod, nodes: 1, nodeType: n1-node-96-624, gpus: 4, gpuType: nvidia-tesla-t4}]
vms: [{name: vm, count: 2, machineType: n1-standard-4, gpus: 2, gpuType: nvidia-tesla-t4}, {name: r, nodeGroup: prod, machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4}]`, nil, 1, nil},
		{"local SSD", "groups: [{name: prod, nodes: 1, localSSDs: 16}]\nvms: [{name: vm, count: 3, localSSDs: 8}]", scene.With(request.DiscardLocalSSD, "true"), 1, nil},
		{"stopped residents take no room", prod + "behaviour: {listStoppedVMs: true, doubledTotals: true, omitMinNodeCpus: true}\nvms: [{name: vm, count: 3, machineType: n2-standard-80}, {name: r, node: prod-1, status: TERMINATED}]", ignoreStopped, 1, nil},
		{"another project's residents", "groups: [{name: prod, nodes: 1, sharedWith: [organization]}]\ndenied: [{project: guest}]\nvms: [{name: vm, count: 5}, {name: r, project: guest, nodeGroup: prod, nodeProject: acme-prod, machineType: n2-standard-64}]", nil, 1, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, c.world, func(s *scene.Stage) {
				r := s.Do(workflow.AsAsked, scene.Migrate, scene.Filter("name~^[vabc]"), scene.To("prod"), scene.SkipBlocked, scene.Parallel(20), c.ask).Says(c.says...)
				if got := r.Count("blocked"); got != c.blocked {
					t.Errorf("%d blocked, want %d", got, c.blocked)
				}
			})
		})
	}
}

func TestAVMLeavesItsNodeOnlyWithQuota(t *testing.T) {
	t.Parallel()
	for _, metric := range []string{"N2_CPUS", "CPUS_ALL_REGIONS"} {
		scene.Play(t, oneNode+"cpuQuota: {"+metric+": 86}\nvms: [{name: vm, count: 2, nodeGroup: prod}]", func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.ToSharedHosts).Gave("vm-1=restart vm-2=blocked").Found("vm-2", "quota").Says(metric)
			s.Wrote("", "")
			s.Do(workflow.NotAsAsked, scene.Migrate, scene.ToSharedHosts, scene.AllowUnchecked).Gave("vm-1=moved vm-2=rolled-back")
		})
	}
	t.Run("in a rollback", func(t *testing.T) {
		scene.Play(t, oneNode+"cpuQuota: {N2_CPUS: 84}\nvms: [{name: a}]", func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("a"), scene.To("prod"))
			s.Must(s.AddVM(compute.VM{Name: "newcomer"}))
			s.WithoutWrites(func() { s.Do(workflow.Refused, scene.RollBack).Says("N2_CPUS") })
		})
	})
}

func TestAQuotaOfTheWholeProjectCountsToo(t *testing.T) {
	t.Parallel()
	const fullGroup = "groups: [{name: prod, nodes: 1, maxNodes: 3}]\nvms: [{name: a}, {name: full, nodeGroup: prod, machineType: n2-standard-80}]"
	for world, ask := range map[string]scene.Ask{
		"cpuQuota: {CPUS_ALL_REGIONS: 8}\nvms: [{name: a}]":  scene.And(scene.ToSharedHosts, scene.With(request.NewMachineType, "n2-standard-32")),
		"cpuQuota: {CPUS_ALL_REGIONS: 32}\nvms: [{name: a}]": scene.And(scene.To("prod"), scene.Buying(plan.Buying{Limit: 1})),
		"cpuQuota: {CPUS_ALL_REGIONS: 150}\n" + fullGroup:    scene.To("prod"),
	} {
		scene.Play(t, world, func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.Named("a"), ask).Says("CPUS_ALL_REGIONS")
			s.Wrote("", "")
		})
	}
}
