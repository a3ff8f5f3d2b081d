package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file is about sets that overlap, and about the lists of nodes that drains deal out again.

// inSets gives a world an instance group for each list of members.
func inSets(lists ...string) string {
	var groups []string
	for i, members := range lists {
		groups = append(groups, fmt.Sprintf("{name: set-%d, members: [%s]}", i, members))
	}
	return "instanceGroups: [" + strings.Join(groups, ", ") + "]\n"
}

// withList is a VM that may use some nodes of the group prod.
func withList(name, nodes string) string {
	return fmt.Sprintf("{name: %s, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}, "+
		"{key: compute.googleapis.com/node-name, operator: IN, values: [%s]}]}", name, nodes)
}

func TestAVMLeavesANodeThatPartnersFillForAnotherSetsSake(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 2}, {name: b, nodes: 5}]
vms: [{name: ant, nodeGroup: a}, {name: bee, nodeGroup: a}, {name: cow, nodeGroup: a}, {name: dog}, {name: elk, nodeGroup: a}]
`
	play(t, world+inSets("ant, bee, cow", "ant, bee, cow, dog, elk"), func(s *stage) {
		s.do(0, "migrate cow elk --node-group a,b")
		if node := s.Named("elk").Node; node == s.Named("ant").Node {
			t.Errorf("elk is still on %s", node)
		}
	})
}

func TestADrainGivesTheOnlyNodeThatWouldDoToThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 3}]\nvms: [{name: ant}, {name: bee}, {name: cow}, {name: dog}, {name: elk}, {name: fox}]\n"
	play(t, world+inSets("ant, bee, cow, dog, elk, fox", "cow, fox", "dog, fox", "bee, cow, dog, elk"), func(s *stage) {
		s.do(0, "migrate --all --node-group prod")
		s.do(0, "nodes drain prod-1 --delete-nodes")
		s.do(0, "audit").Found("fox", "").Found("ant", "")
	})
}

func TestAConsolidationDealsTheListsOutAgain(t *testing.T) {
	t.Parallel()
	vms := []string{withList("ant", "prod-1"), withList("bee", "prod-2"), withList("cow", "prod-3"), withList("dog", "prod-4")}
	world := "groups: [{name: prod, nodes: 4}]\nvms: [" + strings.Join(vms, ", ") + "]\n"
	for flags, want := range map[string]int{"": 2, " --no-ha-spread": 1} {
		play(t, world+inSets("ant, bee", "cow, dog"), func(s *stage) {
			s.do(0, "nodes consolidate --node-group prod --delete-nodes"+flags)
			if left := s.NodeGroups()[0].NodeNames; len(left) != want {
				t.Errorf("with %q, the nodes %v are left", flags, left)
			}
			if flags == "" {
				s.do(0, "audit").Found("ant", "").Found("bee", "").Found("cow", "").Found("dog", "")
			}
		})
	}
}

func TestAMoveIsRolledBackAfterADrainHasChangedItsLists(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ sets, flags string }{"shown": {inSets("web-1, web-2"), ""}, "guessed": {"", " --ha-spread"}} {
		t.Run(name, func(t *testing.T) {
			play(t, "groups: [{name: prod, nodes: 3}]\nvms: [{name: web, count: 2}]\n"+c.sets, func(s *stage) {
				s.do(0, "migrate --all --node-group prod"+c.flags)
				moved := s.latestRun()
				s.HaveAffinities("web-1 web-2", "prod prod-1,prod-3", "prod prod-2")
				if c.flags != "" {
					s.do(3, "nodes drain prod-2").Says("If --ha-spread chose them")
				}
				s.do(0, "nodes drain prod-2"+c.flags).Found("web-1", "ha-spread?").Found("web-2", "ha-spread?")
				s.run(0, "verify "+moved).Says("Its list of nodes has changed since the run")
				s.HaveAffinities("web-1 web-2", "prod prod-1", "prod prod-2,prod-3")
				s.do(0, "rollback "+moved).Gave("web-1=rolled-back web-2=rolled-back")
			})
		})
	}
}

func TestOverlappingSetsOnTightNodesGoInThePlannedOrder(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: prod, nodes: 3}]
timing: {stop: 48s, setScheduling: 3s, start: 21s}
vms:
- {name: ant, machineType: n2-standard-8}
- {name: bee, machineType: n2-standard-16}
- {name: cow, machineType: n2-standard-32}
- {name: dog, machineType: n2-standard-8}
- {name: elk, machineType: n2-standard-32}
- {name: fox, machineType: n2-standard-8}
- {name: gnu, machineType: n2-standard-48}
`
	play(t, world+inSets("ant, fox, gnu", "ant, elk, fox", "ant, bee, cow, dog, fox, gnu", "bee, cow, gnu"), func(s *stage) {
		s.do(0, "migrate --all --node-group prod --parallel 20")
	})
}

func TestAGuessNeitherRewritesAListNorBlocksADrain(t *testing.T) {
	t.Parallel()
	world := "groups: [{name: prod, nodes: 3}]\nvms: [" + withList("web-1", "prod-1") + ", " + withList("web-2", "prod-2") + ", {name: web-3}]"
	play(t, world, func(s *stage) {
		s.do(0, "migrate web-3 --node prod-3")
		s.writesNothing("nodes consolidate --node-group prod --delete-nodes")
		s.Must(s.EditVM(testbed.Key("web-3"), `{"scheduling": {"nodeAffinities": [`+
			`{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["prod"]}]}}`))
		s.do(0, "nodes drain prod-3").Found("web-3", "ha-shared-node?")
	})
}

func TestADrainThatChangesListsIsRolledBackAfterAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	world := "groups: [{name: prod, nodes: 3}]\nvms: [" + withList("ant", "prod-1, prod-3") + ", " + withList("bee", "prod-2") + "]\n"
	sweep(t, world+inSets("ant, bee"), func(s *stage, moment int) bool {
		killed := s.killAt(moment, "nodes drain prod-2")
		if s.beganNoRun() {
			return killed
		}
		s.do(0, "rollback latest")
		s.do(0, "audit")
		return killed
	})
}

func TestSpareNodesAreThoseThatPartnersCouldUse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		world, first string
		want         int
	}{
		"with lists": {"vms: [{name: ant}, {name: bee}]", "migrate --all --node-group prod", 4},
		"without":    {"vms: [{name: ant, nodeGroup: prod}, {name: bee, nodeGroup: prod}, {name: cow}]", "nodes drain prod-1", 3},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, "groups: [{name: prod, nodes: 6}]\n"+inSets("ant, bee")+c.world, func(s *stage) {
				s.do(0, c.first)
				s.do(0, "nodes consolidate --node-group prod --spare-nodes 1 --delete-nodes")
				if left := s.NodeGroups()[0].NodeNames; len(left) != c.want {
					t.Errorf("the nodes %v are left", left)
				}
			})
		})
	}
}

func TestAVMTakesNoNodeThatItsPartnerHasNotGivenUp(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 3}]\nvms: [{name: ant, onHostMaintenance: TERMINATE}, {name: bee}]\n"
	play(t, world+inSets("ant, bee"), func(s *stage) {
		s.do(0, "migrate --all --node-group prod")
		s.WithoutWrites(func() {
			s.try("nodes drain prod-2 --method live --skip-blocked --quiet --format json").Found("bee", "ha-shared-node ha-spread?")
		})
		s.Must(s.AddFault(core.Fault{Kind: core.Forbidden, Call: "instances.stop", VM: "ant"}))
		s.do(4, "nodes drain prod-2 --canary 0 --max-failures 1")
		s.HaveAffinities("ant bee", "prod prod-1,prod-3", "prod prod-2")
	})
}

func TestAStoppedPartnerKeepsItsOnlyNodeAndBlocksNoDrain(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 4}]\nvms: [{name: ant}, {name: bee}, {name: cow}]\n"+inSets("ant, bee, cow"), func(s *stage) {
		s.do(0, "migrate --all --node-group prod")
		s.Must(s.StopVM(testbed.Key("cow")))
		s.do(0, "nodes drain prod-2")
		s.HaveAffinities("ant bee cow", "prod prod-1", "prod prod-2,prod-4", "prod prod-3")
	})
}

func TestAFitThatDependsOnGooglesChoiceLeavesAStoppedVMItsRoom(t *testing.T) {
	t.Parallel()
	const world = `behaviour: {lastNodeWinsTies: true}
vms:
- {name: vm-1, machineType: n2-standard-8}
- {name: vm-2, machineType: n2-standard-32, labels: {ha: db}}
- {name: vm-3, machineType: n2-standard-16, labels: {ha: db}}
- {name: old, machineType: n2-standard-64, status: TERMINATED, nodeGroup: prod}
`
	play(t, prod+world, func(s *stage) {
		s.do(4, "migrate vm-1 vm-2 vm-3 --node-group prod --ha-group-label ha").Gave("vm-1=moved vm-2=moved vm-3=skipped")
		s.Must(s.StartVM(testbed.Key("old")))
	})
}
