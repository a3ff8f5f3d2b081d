package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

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
			play(t, fmt.Sprintf("seed: %d\ntiming: {stop: 5s, start: 5s, jitter: 60s}\nbehaviour: {weighing: %s, lastNodeWinsTies: %t}\ngroups: [{name: prod, nodes: 4}]\nvms:\n%s%s",
				seed, []string{"cpu", "memory", "sum"}[seed%3], seed%5 == 0, residents, cutVMs(random, free...)), func(s *stage) {
				s.do(0, "migrate --all --node-group prod --parallel 20 --canary 0")
				for _, vm := range s.VMs() {
					if vm.RefusedStarts > 0 || vm.NodeGroup != "prod" {
						t.Errorf("%s is on %q after %d refused starts", vm.Name, vm.Node, vm.RefusedStarts)
					}
				}
				if mostDownAtOnce(s.VMs()...) < 2 {
					t.Error("the run never overlapped two VMs")
				}
			})
		})
	}
}

func TestOvertakingCannotSpoilThePlan(t *testing.T) {
	t.Parallel()
	play(t, prod+`
vms:
- {name: a, machineType: n2-standard-32}
- {name: b, machineType: n2-custom-40-40960, count: 2}
- {name: c, machineType: n2-standard-48}
faults: [{vm: c, call: instances.stop, kind: slow, delay: 5m}]`, func(s *stage) {
		s.do(0, "migrate --all --node-group prod --parallel 4 --canary 0").gave("a=moved b-1=moved b-2=moved c=moved")
	})
}

func TestShortage(t *testing.T) {
	for _, c := range []struct {
		name, world, flags string
		blocked            int
		says               []string
	}{
		{"one too many", prod + "vms: [{name: vm, count: 41}]", "", 1, []string{"1 VM cannot fit", "1 more node in group prod"}},
		{"overcommit makes room", prod + "vms: [{name: vm, count: 80}]", "--min-node-cpu half", 0, nil},
		{"memory is never shared", prod + "vms: [{name: vm, count: 21, machineType: n2-highmem-8}]", "--min-node-cpu half", 1, nil},
		{"room spread over nodes", prod + "vms: [{name: vm, count: 3, machineType: n2-standard-48}]", "", 1, []string{"cannot fit"}},
		{"no proof either way", prod + "vms: [{name: a, count: 2, machineType: n2-custom-50-51200}, {name: b, count: 3, machineType: n2-custom-20-20480}]", "", 1, []string{"found no fit"}},
		{"vCPUs on one node and memory on another", prod + `vms: [{name: vm, machineType: n2-highmem-16},
  {name: r-1, node: prod-1, machineType: n2-custom-72-73728}, {name: r-2, node: prod-2, machineType: n2-custom-8-573440-ext}]`,
			"", 1, []string{"the closest is prod-2 with 72 vCPUs and 80 GB left, which is 48 GB of memory short"}},
		{"holdback", "groups: [{name: prod, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: vm, count: 3, machineType: n2-standard-80}]", "", 1, nil},
		{"autoscaler's maximum", "groups: [{name: prod, nodes: 1, maxNodes: 3}]\nvms: [{name: vm, count: 5, machineType: n2-standard-80}]", "", 2, []string{"2 more nodes"}},
		{"VM ceiling", "groups: [{name: prod, nodes: 1, nodeType: c4-node-192-720}]\nvms: [{name: vm, count: 27, machineType: c4-standard-4}]", "", 1, []string{"limit of VMs"}},
		{"GPUs", `groups: [{name: prod, nodes: 1, nodeType: n1-node-96-624, gpus: 4, gpuType: nvidia-tesla-t4}]
vms: [{name: vm, count: 2, machineType: n1-standard-4, gpus: 2, gpuType: nvidia-tesla-t4}, {name: r, nodeGroup: prod, machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4}]`, "", 1, nil},
		{"local SSD", "groups: [{name: prod, nodes: 1, localSSDs: 16}]\nvms: [{name: vm, count: 3, localSSDs: 8}]", "--discard-local-ssd true", 1, nil},
		{"stopped residents take no room", prod + "behaviour: {listStoppedVMs: true, doubledTotals: true, omitMinNodeCpus: true}\nvms: [{name: vm, count: 3, machineType: n2-standard-80}, {name: r, node: prod-1, status: TERMINATED}]", "--ignore-stopped-vms", 1, nil},
		{"another project's residents", "groups: [{name: prod, nodes: 1, sharedWith: [organization]}]\ndenied: [{project: guest}]\nvms: [{name: vm, count: 5}, {name: r, project: guest, nodeGroup: prod, nodeProject: acme-prod, machineType: n2-standard-64}]", "", 1, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			play(t, c.world, func(s *stage) {
				r := s.do(0, "migrate --filter name~^[vabc] --node-group prod --skip-blocked --parallel 20 "+c.flags).says(c.says...)
				if got := r.count("blocked"); got != c.blocked {
					t.Errorf("%d blocked, want %d", got, c.blocked)
				}
			})
		})
	}
}

func TestRoomThatSomeoneElseTakes(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 1}]\nvms: [{name: vm, count: 2, machineType: n2-standard-32}]"
	intruder := compute.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"}
	t.Run("before the stop: skipped", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "instances.start", "vm-1", func() { s.must(s.AddVM(intruder)) })
			s.do(4, "migrate --all --node-group prod").gave("vm-1=moved vm-2=skipped")
			s.wrote("vm-2", "")
		})
	})
	t.Run("after the stop: put back, with no retry", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "instances.start", "vm-2", func() { s.must(s.AddVM(intruder)) })
			s.do(4, "migrate --all --node-group prod").gave("vm-1=moved vm-2=rolled-back")
			s.wrote("vm-2", "stop setScheduling start setScheduling start")
			s.is("vm-2", "RUNNING")
		})
	})
}

func TestTheWayBackKeepsItsRoom(t *testing.T) {
	t.Parallel()
	play(t, `
groups: [{name: a, nodes: 1}, {name: b, nodes: 1}]
vms: [{name: arriving, machineType: n2-standard-80}, {name: leaving, nodeGroup: a, machineType: n2-standard-80}]
faults: [{vm: leaving, call: instances.start, kind: no-feasible-nodes, times: 1}]`, func(s *stage) {
		s.write("rows", "name,node_group\narriving,a\nleaving,b\n")
		s.do(4, "migrate --from-file $DIR/rows --parallel 2 --canary 0 --max-failures 2").gave("arriving=skipped leaving=rolled-back")
		s.do(0, "resume --retry-failed").gave("arriving=moved leaving=moved")
	})
}

func TestTheWayBackMayLeadToAnotherGroup(t *testing.T) {
	t.Parallel()
	// Best fit sends a back to the fuller of the groups that its old affinity matches, where b is going.
	play(t, `groups: [{name: old, nodes: 1, labels: {k: x}}, {name: fuller, nodes: 1, labels: {k: x}}, {name: new, nodes: 1}]
vms:
- {name: a, node: old-1, machineType: n2-standard-32, affinities: [{key: k, operator: IN, values: [x]}]}
- {name: b, machineType: n2-standard-32}
- {name: r, node: fuller-1, machineType: n2-standard-48}
faults: [{vm: a, call: instances.start, kind: bad-request, times: 1}]`, func(s *stage) {
		s.write("rows", "name,node_group\na,new\nb,fuller\n")
		r := s.do(4, "migrate --from-file $DIR/rows --parallel 2 --canary 0 --max-failures 2").gave("a=rolled-back b=skipped")
		s.wrote("b", "")
		if got := r.entry("a").CurrentNode; got != "fuller-1" {
			t.Errorf("a is reported on %q", got)
		}
	})
}

func TestSize(t *testing.T) {
	t.Parallel()
	play(t, `vms:
- {name: big, count: 5, machineType: n2-standard-32}
- {name: old, machineType: custom-4-8192, zone: us-east1-b}
- {name: cheap, machineType: e2-standard-4}`, func(s *stage) {
		for flags, want := range map[string]string{
			"":                           "[{us-central1-a n2-node-128-864 2 2 144} {us-east1-b n2-node-80-640 1 1 48}]",
			"--node-type n2-node-80-640": "[{us-central1-a n2-node-80-640 3 3 144} {us-east1-b n2-node-80-640 1 1 48}]",
			"big-1 big-2 big-3 big-4 big-5 --min-node-cpu half --group-policy migrate-within-node-group": "[{us-central1-a n2-node-80-640 2 2 96}]",
		} {
			if !strings.HasPrefix(flags, "big") {
				flags += " --all"
			}
			var got struct {
				NodeGroups []struct {
					Zone, NodeType                   string
					Nodes, LowerBound, PhysicalCores int
				}
			}
			s.must(json.Unmarshal([]byte(s.do(0, "size "+flags).Stdout), &got))
			if fmt.Sprint(got.NodeGroups) != want {
				t.Errorf("size %s: %v, want %s", flags, got.NodeGroups, want)
			}
		}
		s.do(0, "size --all").says(`"nodesWithoutOvercommit": 2`, `"nodesWithOvercommit": 1`, "node-groups create sole-tenant")
		s.run(0, "size cheap old --machine-series n2 --convert-from n1").says("cheap: us-central1-a has no node type for e2 VMs; --machine-series n2 would change that")
		s.run(2, "migrate big-1 --node-group prod").says("`soletenant size`")
		if slices.ContainsFunc(s.Calls(), func(c core.Call) bool { return c.Write }) {
			t.Error("size wrote")
		}
	})
}
