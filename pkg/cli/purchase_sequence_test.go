package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about purchases that meet later commands, other runs and the nodes' owner.

const (
	prodPath    = "/compute/v1/projects/acme-prod/zones/us-central1-a/nodeGroups/prod"
	toSmallProd = " --node-group prod --node-type n2-node-80-640 --create-nodes "
	autoscaled  = "groups: [{name: prod, nodes: 1, maxNodes: 9}]\n"
)

func wholeNodes(count int) string {
	return fmt.Sprintf("vms: [{name: vm, count: %d, machineType: n2-standard-80}]\n", count)
}

func TestANodeThatItsOwnerBoughtAfterAKillIsNotOurs(t *testing.T) {
	t.Parallel()
	play(t, oneNode+threeHalves, func(s *stage) {
		s.killAtCall(core.Before, "nodeGroups.addNodes", "", "migrate"+buy+"1")
		time.Sleep(time.Hour)
		s.asOwner("POST", prodPath+"/addNodes", `{"additionalNodeCount": 1}`)
		s.do(0, "rollback latest --delete-nodes")
		s.HasGroups("prod=2")
	})
}

func TestAPartialRollbackKeepsTheNodesOfVMsThatAreYetToMove(t *testing.T) {
	t.Parallel()
	play(t, wholeNodes(3), func(s *stage) {
		s.killAtCall(core.Before, "instances.stop", "vm-2", "migrate --all"+toSmallProd+"3")
		s.do(0, "rollback latest --only vm-1 --delete-nodes")
		s.HasGroups("prod=2")
		s.do(0, "resume latest")
		s.Is("vm-3", "RUNNING prod")
	})
	play(t, oneNode+"vms: [{name: big, machineType: n2-standard-80}, {name: small}]", func(s *stage) {
		s.killAtCall(core.After, "instances.stop", "big", "migrate --all"+toSmallProd+"1")
		s.do(0, "rollback latest --only big --delete-nodes")
		s.HasGroups("prod=1")
		s.do(0, "resume latest")
		s.Is("small", "RUNNING prod")
	})
}

func TestTwoRunsGiveAnAutoscalerItsMinimumBackInEitherOrder(t *testing.T) {
	t.Parallel()
	play(t, autoscaled+wholeNodes(3), func(s *stage) {
		first := s.do(0, "migrate vm-1 vm-2"+toSmallProd+"1").Report(t).RunID
		second := s.do(0, "migrate vm-3"+toSmallProd+"1").Report(t).RunID
		s.do(4, "rollback --delete-nodes "+first).Says("autoscaler has a minimum of 3")
		s.do(0, "rollback --delete-nodes "+second)
		s.do(0, "rollback --delete-nodes "+first)
		if s.HasGroups("prod=1"); s.NodeGroups()[0].Nodes != 1 {
			t.Errorf("the minimum is %d", s.NodeGroups()[0].Nodes)
		}
	})
}

func TestADeletionSaysThatItCannotSeeTheWholeOrganisation(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, sharedWith: [organization]}]\nvms: [{name: vm}]", func(s *stage) {
		s.do(0, "migrate"+buy+"1")
		s.do(0, "rollback latest --delete-nodes --dry-run").Says("shared with the whole organisation")
	})
}

func TestNodesStayWhileAnotherRunMovesAVMOntoThem(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: a}, {name: b}]", func(s *stage) {
		first := s.do(0, "migrate a"+toSmallProd+"1").Report(t).RunID
		s.do(0, "rollback latest")
		wait := s.inBackground("migrate b --node-group prod")
		time.Sleep(10 * time.Second)
		s.do(4, "rollback --delete-nodes "+first).Says("b would have no node")
		wait().Gave("b=moved")
	})
}

func TestNodesThatSomeoneHasDeletedAreNotSaidToStay(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: a}]", func(s *stage) {
		s.do(0, "migrate"+buy+"1")
		s.do(0, "rollback latest")
		s.do(0, "rollback latest --dry-run").Says("will stay")
		s.asOwner("DELETE", prodPath, "")
		if r := s.do(0, "rollback latest --dry-run"); strings.Contains(r.Stdout, "will stay") {
			t.Error(r.Stdout)
		}
	})
}

func TestNothingIsBoughtForVMsThatAreBlockedSinceThePlan(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: web}, {name: vm, count: 4, machineType: n2-standard-80}]", func(s *stage) {
		s.do(0, "plan"+buy+"5 --out $DIR/plan")
		for i := 1; i <= 3; i++ {
			s.Must(s.DeleteVM(testbed.Key(fmt.Sprint("vm-", i))))
		}
		s.do(0, "apply $DIR/plan --skip-blocked")
		s.HasGroups("prod=2")
		s.Is("vm-4", "RUNNING prod")
	})
	play(t, "groups: [{name: other, nodes: 2}]\n"+threeHalves+"faults: [{call: nodeGroups.insert, kind: stockout, times: 1}]", func(s *stage) {
		failed := s.do(4, "migrate"+buy+"2").Report(t).RunID
		s.do(0, "migrate --all --node-group other")
		s.do(0, "rollback latest")
		s.do(0, "resume --skip-blocked "+failed)
		s.HasGroups("other=2")
	})
}

func TestAnotherRunsRollbackDoesNotBlockAPurchase(t *testing.T) {
	t.Parallel()
	for call, groups := range map[string]string{"nodeGroups.insert": "", "nodeGroups.addNodes": oneNode, "nodeGroups.patch": autoscaled} {
		play(t, groups+wholeNodes(4), func(s *stage) {
			s.Must(s.AddFault(core.Fault{Call: call, Kind: core.OpInternalError, Times: 1}))
			failed := s.do(4, "migrate vm-1 vm-2"+toSmallProd+"2").Report(t).RunID
			s.do(0, "migrate vm-3 vm-4"+toSmallProd+"2")
			s.do(0, "rollback latest --delete-nodes")
			s.do(0, "resume "+failed)
			s.Is("vm-2", "RUNNING prod")
		})
	}
}

func TestTheLoserOfARaceStopsNoVMForAGroupThatIsNotSharedWithIt(t *testing.T) {
	t.Parallel()
	play(t, "projects: [hosts]\nvms: [{project: a, name: va}, {project: b, name: vb}]", func(s *stage) {
		const to = " --node-project hosts --node-group prod --create-nodes 1"
		other := *s
		other.env = testbed.Variables("http://localhost", t.TempDir())
		wait := other.inBackground("migrate --all --projects a" + to)
		time.Sleep(time.Second)
		s.do(4, "migrate --all --projects b"+to).Says("not shared it with b")
		wait()
		if stops := s.Named("vb").Stops; stops > 0 {
			t.Errorf("vb was stopped %d times", stops)
		}
	})
}

func TestALaterPurchaseKeepsTheRoomOfAStoppedVM(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: off, machineType: n2-standard-80, status: TERMINATED}, {name: on, machineType: n2-standard-80}]", func(s *stage) {
		s.do(0, "migrate off"+toSmallProd+"1")
		s.do(0, "migrate"+buy+"1").Changes("prod:grow:1")
		s.do(0, "migrate"+buy+"1").Changes("")
	})
}

func TestAKilledSpreadThatIsGivenAgainPutsStoppedVMsInTheRelatedGroups(t *testing.T) {
	t.Parallel()
	const vms = "vms: [{name: db, count: 2, labels: {ha: db}}, {name: web, count: 4, machineType: n2-standard-32, status: TERMINATED}]"
	play(t, vms, func(s *stage) {
		const move = "migrate" + buy + "2 --ha-group-label ha --ha-spread"
		s.killAtCall(core.After, "nodeGroups.insert", "", move)
		s.settle()
		s.do(0, move)
		s.HasGroups("prod=1 prod-2=1")
	})
}

func TestAKilledDeletionNamesTheRollback(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: a}]", func(s *stage) {
		s.do(0, "migrate"+buy+"1")
		s.killAtCall(core.After, "nodeGroups.delete", "", "rollback latest --delete-nodes")
		s.try("status latest").Says("group us-central1-a/prod is unknown", "To recover, run: soletenant rollback")
	})
}

func TestAPurchaseThatIsCutKeepsTheRoomOfAStoppedVM(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: off, machineType: n2-standard-80, status: TERMINATED}, {name: vm, count: 2, machineType: n2-standard-80}]",
		func(s *stage) {
			s.do(0, "migrate off"+toSmallProd+"1")
			s.do(0, "plan"+buy+"2 --out $DIR/plan").Changes("prod:grow:2")
			s.Must(s.DeleteVM(testbed.Key("vm-2")))
			s.do(0, "apply $DIR/plan --skip-blocked")
			s.HasGroups("prod=2")
		})
}

func TestAVMThatOneResumeSkipsHasRoomForTheNext(t *testing.T) {
	t.Parallel()
	play(t, wholeNodes(2)+"faults: [{call: nodeGroups.insert, kind: stockout, times: 1}]", func(s *stage) {
		s.do(4, "migrate"+buy+"2")
		s.Must(s.StopVM(testbed.Key("vm-2")))
		s.do(0, "resume latest --skip-blocked")
		s.Must(s.StartVM(testbed.Key("vm-2")))
		s.do(0, "resume latest")
		s.Is("vm-2", "RUNNING prod")
	})
}

func TestAnUnrelatedOperationDoesNotDisownOurNodes(t *testing.T) {
	t.Parallel()
	for call, c := range map[string]struct{ groups, method, path, body, after string }{
		"nodeGroups.patch":    {autoscaled, "PATCH", "", `{"autoscalingPolicy": {"minNodes": 2, "maxNodes": 12}}`, "prod=1"},
		"nodeGroups.insert":   {"", "POST", "/addNodes", `{"additionalNodeCount": 1}`, "prod=1"},
		"nodeGroups.addNodes": {oneNode, "POST", "/deleteNodes", `{"nodes": ["prod-1"]}`, "prod=0"},
	} {
		play(t, c.groups+wholeNodes(2), func(s *stage) {
			s.killAtCall(core.After, call, "", "migrate"+buy+"2")
			time.Sleep(30 * time.Minute)
			s.ExpireOperations()
			if !s.asOwner(c.method, prodPath+c.path, c.body) {
				t.Errorf("after %s, the owner was refused", call)
			}
			s.settle()
			s.do(0, "rollback latest --delete-nodes")
			s.HasGroups(c.after)
		})
	}
}

func TestADeadRunKeepsNodesOnlyWhileItsVMIsDown(t *testing.T) {
	t.Parallel()
	for _, then := range []func(s *stage) error{
		func(s *stage) error { return s.StartVM(testbed.Key("b")) },
		func(s *stage) error { return s.DeleteVM(testbed.Key("b")) },
	} {
		play(t, "vms: [{name: a}, {name: b}]", func(s *stage) {
			first := s.do(0, "migrate a"+toSmallProd+"1").Report(t).RunID
			s.killAtCall(core.After, "instances.stop", "b", "migrate b --node-group prod")
			s.settle()
			s.do(5, "rollback --delete-nodes "+first).Says("b would have no node")
			s.Must(then(s))
			s.do(0, "rollback --delete-nodes "+first)
			s.HasGroups("")
		})
	}
}

func TestAMinimumIsGivenBackByARunWhoseNodesAreGone(t *testing.T) {
	t.Parallel()
	play(t, autoscaled+wholeNodes(4), func(s *stage) {
		var runs []string
		for _, move := range []string{"vm-1 vm-2" + toSmallProd + "1", "vm-3" + toSmallProd + "1", "vm-4 --node-group prod"} {
			runs = append(runs, s.do(0, "migrate "+move).Report(t).RunID)
		}
		for _, run := range append(runs, runs[0], runs[1]) {
			s.do(0, "rollback --delete-nodes "+run)
		}
		if least := s.NodeGroups()[0].Nodes; least != 1 {
			t.Errorf("the minimum is %d", least)
		}
	})
}

func TestANodeThatMayBeAnothersIsKept(t *testing.T) {
	t.Parallel()
	const world = oneNode + "vms: [{name: vm, count: 2, machineType: n2-standard-80}]\n"
	t.Run("our request failed", func(t *testing.T) {
		play(t, world+"faults: [{call: nodeGroups.addNodes, kind: stockout, times: 1}]", func(s *stage) {
			s.killAtCall(core.Before, "zoneOperations.wait", "", "migrate"+buy+"1")
			s.settle()
			s.Must(s.AddNodes(prodKey, 1))
			s.do(0, "rollback latest --delete-nodes")
			s.HasGroups("prod=2")
		})
	})
	t.Run("fewer have come than we asked for", func(t *testing.T) {
		for _, phase := range []core.Phase{core.Before, core.After} {
			play(t, oneNode+wholeNodes(3)+"faults: [{call: nodeGroups.addNodes, kind: stockout, times: 1}]", func(s *stage) {
				s.faultsAreOptional()
				s.killAtCall(phase, "nodeGroups.addNodes", "", "migrate"+buy+"2")
				s.settle()
				s.Must(s.AddNodes(prodKey, 1))
				s.do(0, "rollback latest --delete-nodes").Says("someone else may have bought these nodes")
				s.HasGroups("prod=2")
			})
		}
	})
	t.Run("our request never arrived, and the operations are gone", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.Before, "nodeGroups.addNodes", "", "migrate"+buy+"1")
			s.Must(s.AddNodes(prodKey, 1))
			time.Sleep(2 * time.Hour)
			s.try("rollback latest --delete-nodes --quiet").Says("someone else may have bought these nodes")
			s.HasGroups("prod=2")
		})
	})
}
