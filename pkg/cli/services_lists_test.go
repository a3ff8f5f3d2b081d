package cli

import (
	"fmt"
	"strings"
	"testing"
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
	const world = `groups: [{name: prod, nodes: 4}]
vms:
- {name: ant, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}, {key: compute.googleapis.com/node-name, operator: IN, values: [prod-1]}]}
- {name: bee, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}, {key: compute.googleapis.com/node-name, operator: IN, values: [prod-2]}]}
- {name: cow, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}, {key: compute.googleapis.com/node-name, operator: IN, values: [prod-3]}]}
- {name: dog, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}, {key: compute.googleapis.com/node-name, operator: IN, values: [prod-4]}]}
`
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
				s.do(0, "nodes drain prod-2")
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
