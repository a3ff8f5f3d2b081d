package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	threeNodes = "groups: [{name: prod, nodes: 3}]\n"
	// twoOnTheThird leave for prod-1, which is the fullest.
	twoOnTheThird = `vms:
- {name: big, node: prod-1, machineType: n2-standard-32}
- {name: a, node: prod-3}
- {name: b, node: prod-3}
`
	unpinsMove   = "behaviour: {liveUpdateMoves: true}\n"
	pinnedToNode = "affinities: [{key: compute.googleapis.com/node-name, operator: IN, values: [%s]}]"
)

func TestDrainMovesLiveAndLeavesNoPin(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		s.do(0, "nodes drain prod-3 --dry-run --out $DIR/plan").Gave("a=live b=live")
		s.Wrote("", "")
		s.do(0, "apply $DIR/plan").Gave("a=moved b=moved")
		s.IsOnNode("a@prod-1 b@prod-1 big@prod-1")
		s.Is("a", "RUNNING prod")
		s.Wrote("a", "update update")
		s.HasNodes("prod-1 prod-2 prod-3")
		s.do(0, "verify")
		s.WithoutWrites(func() {
			s.do(0, "rollback latest").Says("moves no VM back")
			if again := s.do(0, "apply $DIR/plan").Gave("a=unchanged b=unchanged"); strings.Contains(again.Stderr, "NEW TYPE") {
				t.Errorf("a change of type is shown:\n%s", again.Stderr)
			}
			s.run(0, "nodes drain prod-3 --quiet").Says("There is nothing to do", "$4,208")
		})
	})
}

func TestADrainDoesNotKeepAnEarlierRunFromBeingRolledBack(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+"vms: [{name: a}]", func(s *stage) {
		first := s.do(0, "migrate a --node-group prod").Report(t).RunID
		s.do(0, "nodes drain prod-1")
		s.do(0, "rollback "+first).Gave("a=rolled-back")
		s.Is("a", "RUNNING")
	})
}

func TestDrainByRestart(t *testing.T) {
	t.Parallel()
	const vms = "vms: [{name: a, node: prod-3, onHostMaintenance: TERMINATE, externalIPs: [ephemeral]}, {name: b, node: prod-3}]"
	play(t, threeNodes+vms, func(s *stage) {
		s.do(3, "nodes drain prod-3").Found("a", "ephemeral-ip")
		s.do(3, "nodes drain prod-3 --method live").Found("a", "not-live-migratable")
		s.Wrote("", "")
		r := s.do(0, "nodes drain prod-3 --ephemeral-ip release").Gave("a=moved b=moved").Found("a", "ephemeral-ip? pin-stays?")
		s.Is("a", "RUNNING prod prod-3")
		s.Wrote("a", "stop setScheduling start")
		if len(r.Entry("a").LiftCommands) != 3 || len(r.Entry("b").LiftCommands) != 0 {
			t.Errorf("the commands that remove the pins are %q and %q", r.Entry("a").LiftCommands, r.Entry("b").LiftCommands)
		}
		s.do(0, "rollback latest --ephemeral-ip release").Gave("a=rolled-back b=moved")
		s.Is("a", "RUNNING prod")
	})
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		hooks := s.withReplicas()
		s.do(0, "nodes drain prod-3 --method restart --pre-stop fail-over --health-check up").Gave("a=moved b=moved")
		s.Is("a", "RUNNING prod")
		s.Wrote("a", "stop setScheduling start update")
		if hooks.count("fail-over", "a") != 1 || hooks.count("up", "a") == 0 {
			t.Errorf("the hooks ran as %q", hooks.runs)
		}
	})
}

func TestWhatKeepsANodeKeepsEveryVMOnIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ world, findings, words string }{
		"pinned":          {"- {name: x, " + fmt.Sprintf(pinnedToNode, "prod-3") + "}", "keeps-node", "match no node that stays"},
		"managed":         {"- {name: x, node: prod-3, managedBy: api}", "managed-group", "leave this node out"},
		"no room":         {"- {name: x, node: prod-3, machineType: n2-standard-64}\n- {name: y, node: prod-2, machineType: n2-standard-32}", "no-capacity", "64 vCPUs"},
		"partner stopped": {"- {name: x, node: prod-3, labels: {ha: db}}\n- {name: y, status: TERMINATED, labels: {ha: db}}", "ha-partner-stopped", "Its partner y"},
		"partners": {
			"- {name: x, node: prod-3, labels: {ha: db}}\n- {name: y, node: prod-1, labels: {ha: db}}\n- {name: z, node: prod-2, labels: {ha: db}}",
			"ha-shared-node", "one of its partners",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, threeNodes+twoOnTheThird+c.world+"\n- {name: other, labels: {ha: none}}", func(s *stage) {
				const drain = "nodes drain prod-3 --ha-group-label ha --delete-nodes"
				s.do(3, drain).Found("x", c.findings).Says(c.words, "prod-3 cannot be deleted, because of x")
				s.Wrote("", "")
				s.do(0, drain+" --skip-blocked").Gave("a=moved b=moved x=blocked")
				s.Is("a", "RUNNING prod")
				s.HasNodes("prod-1 prod-2 prod-3")
			})
		})
	}
}

func TestDrainKeepsPartnersApart(t *testing.T) {
	t.Parallel()
	for _, maintenance := range []string{"MIGRATE", "TERMINATE"} {
		world := fmt.Sprintf(`groups: [{name: prod, nodes: 5}]
vms:
- {name: big, node: prod-1, machineType: n2-standard-32, labels: {ha: db}}
- {name: a, node: prod-4, labels: {ha: db}, onHostMaintenance: %s}
- {name: b, node: prod-5, labels: {ha: db}, onHostMaintenance: %[1]s}`, maintenance)
		play(t, world, func(s *stage) {
			s.do(2, "nodes drain prod-4 --ha-group-label has").Says("Did you mean ha")
			s.do(0, "nodes drain prod-4 prod-5 --ha-group-label ha --parallel 5 --canary 0")
			s.IsOnNode("a@prod-2 b@prod-3 big@prod-1")
		})
	}
}

func TestPartnersThatShareTheNodeMayLeaveItTogether(t *testing.T) {
	t.Parallel()
	const pair = "vms: [{name: db, count: 2, node: prod-2, labels: {ha: db}}]"
	play(t, prod+pair, func(s *stage) {
		s.do(0, "nodes drain prod-2 --ha-group-label ha").Found("db-1", "ha-shared-node?")
		s.IsOnNode("db-1@prod-1 db-2@prod-1")
	})
	play(t, threeNodes+pair, func(s *stage) {
		s.do(0, "nodes drain prod-2 --ha-group-label ha")
		s.IsOnNode("db-1@prod-1 db-2@prod-3")
	})
}

func TestAPartnerThatHasComeToThePinnedNodeStopsTheMove(t *testing.T) {
	t.Parallel()
	const world = threeNodes + `vms:
- {name: big, node: prod-1, machineType: n2-standard-32}
- {name: a, node: prod-3, labels: {ha: db}}
- {name: b, node: prod-2, labels: {ha: db}}`
	restartB := func(s *stage) {
		s.owner(compute.Stop, "b")
		s.owner(compute.Start, "b")
	}
	play(t, world, func(s *stage) {
		s.do(0, "nodes drain prod-3 --ha-group-label ha --dry-run --out $DIR/plan")
		restartB(s)
		s.do(3, "apply $DIR/plan").Found("a", "ha-shared-node")
	})
	play(t, world, func(s *stage) {
		s.when(core.Before, "instances.testIamPermissions", "a", func() { restartB(s) })
		s.do(4, "nodes drain prod-3 --ha-group-label ha").Gave("a=skipped").Says("beside its partner b")
		s.Wrote("", "")
	})
}

func TestAnUnpinThatMovesTheVM(t *testing.T) {
	t.Parallel()
	const one = prod + "vms: [{name: a, node: prod-2}]\n" + unpinsMove
	play(t, one, func(s *stage) {
		r := s.do(4, "nodes drain prod-2").Gave("a=incomplete").Says("pinned away again")
		s.IsOnNode("a@prod-1")
		s.Is("a", "RUNNING prod prod-1")
		if a := r.Entry("a"); a.Cause != "pin-stays" || !strings.Contains(strings.Join(a.LiftCommands, ""), "instances update a") {
			t.Errorf("the cause is %q, and the commands %q", a.Cause, a.LiftCommands)
		}
		s.WithoutWrites(func() {
			s.do(4, "resume latest")
			s.do(0, "nodes drain prod-2")
		})
		s.do(0, "nodes drain prod-2 --delete-nodes").Gave("a=moved")
		s.Is("a", "RUNNING prod")
		s.HasNodes("prod-1")
	})
	play(t, one, func(s *stage) {
		s.do(4, "nodes drain prod-2")
		s.do(0, "rollback latest").Gave("a=rolled-back")
		s.Is("a", "RUNNING prod")
		s.stopped("a", 0)
	})
	play(t, one, func(s *stage) {
		s.do(0, "nodes drain prod-2 --delete-nodes").Gave("a=moved")
		s.Wrote("", "update nodeGroups.deleteNodes update")
		s.Is("a", "RUNNING prod")
	})
}

func TestAnUnpinNeverLeavesPartnersTogether(t *testing.T) {
	t.Parallel()
	const pair = threeNodes + unpinsMove + "vms:\n- {name: a, node: prod-3, labels: {ha: db}}\n- {name: b, node: prod-2, labels: {ha: db}}\n"
	const drain = "nodes drain prod-3 --ha-group-label ha --delete-nodes"
	play(t, pair, func(s *stage) {
		s.do(4, drain).Gave("a=incomplete").Says("beside its partner b")
		s.IsOnNode("a@prod-1 b@prod-2")
	})
	play(t, pair+"- {name: c, node: prod-3}", func(s *stage) {
		s.do(4, drain).Gave("a=incomplete c=moved").Says("has moved a VM")
		s.Wrote("a", "update")
	})
}

func TestAFailedMoveLeavesNoOtherVMPinned(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird+"faults: [{vm: b, call: instances.update, kind: bad-request, times: 1}]", func(s *stage) {
		s.do(4, "nodes drain prod-3 --delete-nodes").Gave("a=moved b=failed")
		s.Is("a", "RUNNING prod")
		s.HasNodes("prod-1 prod-2 prod-3")
		s.do(4, "resume latest").Says("not deleted: prod-3, because of b")
		s.do(0, "resume latest --retry-failed").Gave("a=moved b=moved")
		s.HasNodes("prod-1 prod-2")
	})
}

func TestARefusedUnpinIsIncomplete(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird+"faults: [{vm: a, call: instances.update, kind: bad-request, skip: 1, times: 1}]", func(s *stage) {
		s.run(4, "nodes drain prod-3 --quiet").Says("1 moved, 1 incomplete", "still has its pin", "gcloud compute instances update a")
		s.Is("b", "RUNNING prod")
		s.do(0, "resume latest --retry-failed").Gave("a=moved b=moved")
		s.Is("a", "RUNNING prod")
	})
}

func TestAPinIsRemovedFromAVMThatItsOwnerHasStopped(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		s.when(core.Before, "instances.update", "b", func() { s.owner(compute.Stop, "a") })
		s.do(0, "nodes drain prod-3").Gave("a=moved b=moved")
		s.Is("a", "TERMINATED prod")
	})
}

func TestADeadlineLeavesTimeToRemoveThePins(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+"vms: [{name: vm, count: 12, node: prod-3}]", func(s *stage) {
		if r := s.do(4, "nodes drain prod-3 --deadline 8m"); r.Count("moved") == 0 || r.Count("incomplete") > 0 {
			t.Errorf("%d moved, and %d are left pinned", r.Count("moved"), r.Count("incomplete"))
		}
	})
}

func TestDeleteNodes(t *testing.T) {
	t.Parallel()
	const drain = "nodes drain prod-3 --delete-nodes"
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		planned := s.do(0, drain+" --dry-run --out $DIR/plan").Changes("prod:shrink:1").Says("A rollback cannot bring a node back")
		checked := s.do(0, "apply $DIR/plan --dry-run")
		if cost := planned.Report(t).Cost; cost.MonthlyNow != 4208.17 || cost.MonthlyAfter != 0 || *checked.Report(t).Cost != *cost {
			t.Errorf("the cost is %+v, and when checked again %+v", cost, checked.Report(t).Cost)
		}
		s.do(0, "apply $DIR/plan")
		s.HasNodes("prod-1 prod-2")
		s.WithoutWrites(func() { s.do(0, "apply $DIR/plan") })
	})
	play(t, threeNodes+twoOnTheThird+"- {name: x, status: TERMINATED, "+fmt.Sprintf(pinnedToNode, "prod-3")+"}", func(s *stage) {
		s.do(3, drain).Says("x (stopped) would have no node to start on")
		s.do(0, "nodes drain prod-3")
	})
	for name, latecomer := range map[string]compute.VM{
		"running": {Name: "x", Node: "prod-3"},
		"stopped": {Name: "x", Status: compute.Terminated, Affinities: []compute.Affinity{{Key: compute.NodeKey, Operator: compute.In, Values: []string{"prod-3"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, threeNodes+twoOnTheThird, func(s *stage) {
				s.when(core.Before, "instances.update", "b", func() { s.Must(s.AddVM(latecomer)) })
				s.do(4, drain).Gave("a=moved b=moved").Says("not deleted: prod-3")
				s.Is("b", "RUNNING prod")
				if s.Called("nodeGroups.deleteNodes") > 0 {
					t.Error("the deletion was tried")
				}
			})
			play(t, threeNodes+twoOnTheThird, func(s *stage) {
				s.do(0, drain+" --dry-run --out $DIR/plan")
				s.Must(s.AddVM(latecomer))
				s.do(3, "apply $DIR/plan").Says("prod-3 cannot be deleted")
			})
		})
	}
}

func TestAutoscaledGroupsAreEmptiedAsTheirModeAllows(t *testing.T) {
	t.Parallel()
	const vms = "vms: [{name: a, node: prod-1}, {name: b, node: prod-2}, {name: c, node: prod-3}]\nbehaviour: {scaleInAfter: 10s}"
	play(t, "groups: [{name: prod, nodes: 3, minNodes: 0, maxNodes: 5}]\n"+vms, func(s *stage) {
		s.do(0, consolidate+" --delete-nodes").Says("autoscaler removes empty nodes by itself")
		if s.HasNodes("prod-1"); s.Called("nodeGroups.deleteNodes") > 0 {
			t.Error("a node was deleted under the autoscaler's hands")
		}
	})
	play(t, "groups: [{name: prod, nodes: 3, minNodes: 2, maxNodes: 5, onlyScaleOut: true}]\n"+vms, func(s *stage) {
		s.do(0, consolidate+" --delete-nodes").Gave("c=moved").Says("The autoscaler's minimum is 2")
		s.HasNodes("prod-1 prod-2")
		s.do(3, "nodes drain prod-2 --delete-nodes").Says("has a minimum of 2")
	})
}

func TestOwnWindowsIsWarnedOfBeforeADeletion(t *testing.T) {
	t.Parallel()
	const world = threeNodes + `licenses: [{project: windows-cloud, name: windows-server-2019-byol}]
vms: [{name: a, node: prod-1, licenses: [windows-server-2019-byol]}]`
	play(t, world, func(s *stage) {
		s.run(2, "nodes drain prod-3 --delete-nodes").Says("license-move", "may change servers only once in 90 days")
	})
}

func TestDrainNamesOneNode(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 2}, {name: prod, zone: us-central1-b, nodes: 2}]", func(s *stage) {
		s.do(2, "nodes drain prod-1").Says("Pass --zone")
		s.do(2, "nodes drain prod-7").Says("there is no node prod-7")
		s.do(2, "nodes consolidate").Says("Pass --node-group")
		s.do(2, "nodes drian prod-1")
		s.do(0, "nodes drain prod-1 --zone us-central1-b --delete-nodes")
		s.HasGroups("prod=2 prod=1")
	})
}

func TestTwoDrainsOfOneGroupDoNotOverlap(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		wait := s.inBackground("nodes drain prod-3")
		time.Sleep(10 * time.Second)
		s.do(3, "nodes drain prod-1").Says("is still working on")
		if r := wait(); r.Code != 0 {
			t.Errorf("the first ended with %d", r.Code)
		}
	})
}

func TestAnAutoscalerAtItsMinimumSavesNothing(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 3, minNodes: 3, maxNodes: 5}]\n"+twoOnTheThird, func(s *stage) {
		s.do(3, "nodes drain prod-3 --delete-nodes").Says("has a minimum of 3")
		s.run(2, "nodes drain prod").Says("prod is a node group")
	})
}

func TestOwnWindowsIsWarnedOfAfterItHasLeftTheGroup(t *testing.T) {
	t.Parallel()
	play(t, `licenses: [{project: windows-cloud, name: windows-server-2019-byol}]
groups: [{name: prod, nodes: 1, policy: RESTART_IN_PLACE}, {name: large, nodes: 1, policy: RESTART_IN_PLACE}]
vms: [{name: w, node: prod-1, onHostMaintenance: TERMINATE, licenses: [windows-server-2019-byol]}]`, func(s *stage) {
		server := s.do(0, "audit w").Entry("w").ServerID
		s.do(0, "migrate --on-node-group prod --node-group large --allow-license-move")
		s.run(0, consolidate+" --delete-nodes --dry-run").Says("90 days", server)
	})
}
