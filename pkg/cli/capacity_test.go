package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func TestRoomThatSomeoneElseTakes(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 1}]\nvms: [{name: vm, count: 2, machineType: n2-standard-32}]"
	intruder := compute.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"}
	t.Run("before the stop: skipped", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "instances.start", "vm-1", func() { s.Must(s.AddVM(intruder)) })
			s.do(4, "migrate --all --node-group prod").Gave("vm-1=moved vm-2=skipped")
			s.Wrote("vm-2", "")
		})
	})
	t.Run("after the stop: put back, with no retry", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "instances.start", "vm-2", func() { s.Must(s.AddVM(intruder)) })
			s.do(4, "migrate --all --node-group prod").Gave("vm-1=moved vm-2=rolled-back")
			s.Wrote("vm-2", "stop setScheduling start setScheduling start")
			s.Is("vm-2", "RUNNING")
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
		s.do(4, "migrate --from-file $DIR/rows --parallel 2 --canary 0 --max-failures 2").Gave("arriving=skipped leaving=rolled-back")
		s.do(0, "resume --retry-failed").Gave("arriving=moved leaving=moved")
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
		r := s.do(4, "migrate --from-file $DIR/rows --parallel 2 --canary 0 --max-failures 2").Gave("a=rolled-back b=skipped")
		s.Wrote("b", "")
		if got := r.Entry("a").CurrentNode; got != "fuller-1" {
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
			s.Must(json.Unmarshal([]byte(s.do(0, "size "+flags).Stdout), &got))
			if fmt.Sprint(got.NodeGroups) != want {
				t.Errorf("size %s: %v, want %s", flags, got.NodeGroups, want)
			}
		}
		s.do(0, "size --all").Says(`"nodesWithoutOvercommit": 2`, `"nodesWithOvercommit": 1`, "node-groups create sole-tenant")
		s.run(0, "size cheap old --machine-series n2 --convert-from n1").Says("cheap: us-central1-a has no node type for e2 VMs; --machine-series n2 would change that")
		s.run(2, "migrate big-1 --node-group prod").Says("`soletenant size`")
		if slices.ContainsFunc(s.Calls(), func(c core.Call) bool { return c.Write }) {
			t.Error("size wrote")
		}
	})
}
