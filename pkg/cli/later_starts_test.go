package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// These tests are about room that is spoken for: by stopped VMs, deferred waves and autoscalers.

const stoppedResident = "{name: idle, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-64}"

func TestAMoveLeavesAStoppedVMItsRoom(t *testing.T) {
	t.Parallel()
	const move = "migrate a --node-group prod"
	world := oneNode + "vms: [{name: a, machineType: n2-standard-32}, " + stoppedResident + "]\n"
	play(t, world, func(s *stage) {
		s.do(3, move).Found("a", "no-capacity").Says("idle (stopped) would have no room", "--ignore-stopped-vms")
		s.Wrote("", "")
		s.do(0, move+" --ignore-stopped-vms").Gave("a=moved")
		s.do(4, "audit --on-node-group prod").Says("idle")
	})
	t.Run("a purchase allows for it", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, move+" --create-nodes 1").Gave("a=moved")
			s.Must(s.StartVM(testbed.Key("idle")))
		})
	})
	t.Run("those that fit go on", func(t *testing.T) {
		play(t, oneNode+"vms: [{name: vm, count: 3, machineType: n2-standard-8}, "+stoppedResident+"]", func(s *stage) {
			s.do(0, "migrate vm-1 vm-2 vm-3 --node-group prod --skip-blocked").Gave("vm-1=moved vm-2=moved vm-3=blocked")
			s.Must(s.StartVM(testbed.Key("idle")))
		})
	})
	t.Run("it was stopped after the plan was saved", func(t *testing.T) {
		play(t, oneNode+"vms: [{name: a, machineType: n2-standard-32}]", func(s *stage) {
			s.do(0, "plan a --node-group prod --out $DIR/plan")
			s.Must(s.AddVM(compute.VM{Name: "idle", NodeGroup: "prod", Status: compute.Terminated, MachineType: "n2-standard-64"}))
			s.do(3, "apply $DIR/plan").Found("a", "no-capacity")
			s.do(0, "apply $DIR/plan --ignore-stopped-vms").Gave("a=moved")
		})
	})
	t.Run("of a project that shares the group", func(t *testing.T) {
		play(t, `groups: [{name: prod, nodes: 1, sharedWith: [guest]}]
vms: [{name: a, machineType: n2-standard-32},
  {name: idle, project: guest, nodeGroup: prod, nodeProject: acme-prod, status: TERMINATED, machineType: n2-standard-64}]`, func(s *stage) {
			s.do(3, move).Found("a", "no-capacity")
		})
	})
}

func TestAStoppedVMThatCouldNotStartAnywayHoldsNothing(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: a}, {name: r, node: prod-1, machineType: n2-standard-32}, "+stoppedResident+"]", func(s *stage) {
		s.do(0, "migrate a --node-group prod").Gave("a=moved")
	})
}

func TestAStoppedVMIsNotTiedToNodesThatAreTooSmall(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, status: TERMINATED, machineType: n2-custom-16-700416-ext}]", func(s *stage) {
		s.do(3, "migrate a --node-group prod").Found("a", "no-capacity")
		s.Wrote("", "")
	})
}

func TestADeferredWaveKeepsItsRoom(t *testing.T) {
	t.Parallel()
	const world = prod + `vms:
- {name: small, count: 2, machineType: n2-standard-16, labels: {wave: "1"}}
- {name: first, machineType: n2-standard-64, labels: {wave: "1"}}
- {name: second, machineType: n2-standard-64, labels: {wave: "2"}}
`
	play(t, world, func(s *stage) {
		s.do(0, planByWaves)
		s.do(0, applyWave+"1")
		s.Must(s.AddVM(compute.VM{Name: "stranger"}))
		s.do(3, "migrate stranger --node-group prod").Says("second (of a deferred wave of run")
		s.do(0, applyWave+"2").Gave("first=moved second=moved small-1=moved small-2=moved")
	})
}

const twoWavesToBuyFor = `vms:
- {name: a, machineType: n2-standard-80, labels: {wave: "1"}}
- {name: b, machineType: n2-standard-80, labels: {wave: "1"}}
- {name: c, machineType: n2-standard-80, labels: {wave: "2"}}
`

func TestADeferredWaveKeepsItsNode(t *testing.T) {
	t.Parallel()
	play(t, twoWavesToBuyFor, func(s *stage) {
		s.do(0, planByWaves+" --node-type n2-node-80-640 --create-nodes 3")
		s.do(0, applyWave+"1")
		s.do(3, "nodes drain prod-3 --delete-nodes").Says("c (of a deferred wave of run")
		s.run(0, consolidate+" --delete-nodes --quiet")
		s.HasGroups("prod=3")
		s.do(0, "rollback $DIR/plan --only a --delete-nodes")
		s.HasGroups("prod=2")
		s.do(0, applyWave+"2")
		s.Is("c", "RUNNING prod")
		if made := s.everMade(); made != 3 {
			t.Errorf("%d nodes were bought under --create-nodes 3", made)
		}
	})
}

func TestAWholeRollbackAnswersForTheNodesThatStay(t *testing.T) {
	t.Parallel()
	const purchase = " --node-type n2-node-80-640 --create-nodes 3"
	for name, move := range map[string]func(s *stage){
		"between two nights": func(s *stage) {
			s.do(0, planByWaves+purchase)
			s.do(0, applyWave+"1")
		},
		"after a VM was deleted": func(s *stage) {
			s.do(0, "migrate --all --node-group prod"+purchase)
			s.Must(s.DeleteVM(s.Named("a").Key))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, twoWavesToBuyFor, func(s *stage) {
				move(s)
				s.Must(s.AddVM(compute.VM{Name: "stranger", NodeGroup: "prod", Status: compute.Terminated}))
				s.do(4, "rollback latest --delete-nodes --skip-blocked").Says("1 node will stay")
				s.HasGroups("prod=1")
			})
		})
	}
}

func TestARollbackOfNamedVMsLeavesADeferredWaveItsNode(t *testing.T) {
	t.Parallel()
	for name, goOn := range map[string]func(s *stage){
		"the run is called off": func(s *stage) {
			s.do(0, "rollback latest --delete-nodes")
			s.HasGroups("")
		},
		"the later VM is deleted": func(s *stage) {
			s.Must(s.DeleteVM(s.Named("c").Key))
			s.do(0, "rollback latest --only a,b --delete-nodes")
			s.HasGroups("")
		},
		"the nights are applied again": func(s *stage) {
			s.do(0, applyWave+"1")
			s.do(0, applyWave+"2").Gave("a=moved b=moved c=moved")
			s.HasGroups("prod=3")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, twoWavesToBuyFor, func(s *stage) {
				s.do(0, planByWaves+" --node-type n2-node-80-640 --create-nodes 3")
				s.do(0, applyWave+"1")
				s.do(4, "rollback latest --only a,b --delete-nodes").Says("1 node will stay", "leave out --only")
				s.run(4, "rollback latest --wave 1 --delete-nodes --quiet").Says("--only a,b --delete-nodes` again")
				s.HasGroups("prod=1")
				s.Must(s.AddVM(compute.VM{Name: "stranger"}))
				s.do(3, "migrate stranger --node-group prod").Says("c (of a deferred wave of run")
				goOn(s)
			})
		})
	}
}

func TestTheAdviceToFinishARollbackOfADeferredVMIsAsNarrow(t *testing.T) {
	t.Parallel()
	for scope, advised := range map[string]string{"--wave 2": "--wave 2", "--only c": "--only c", "--wave 1,2 --only c": "--only c"} {
		play(t, twoWavesToBuyFor+"faults: [{call: nodeGroups.deleteNodes, kind: forbidden}]", func(s *stage) {
			s.do(0, planByWaves+" --node-type n2-node-80-640 --create-nodes 3")
			s.do(0, applyWave+"1")
			s.Must(s.DeleteVM(s.Named("c").Key))
			s.run(4, "rollback latest --delete-nodes --quiet "+scope).Says(s.latestRun() + " " + advised + " --delete-nodes")
		})
	}
}

func TestAWaveThatWasCalledOffKeepsNoNode(t *testing.T) {
	t.Parallel()
	play(t, twoWavesToBuyFor, func(s *stage) {
		s.do(0, planByWaves+" --node-type n2-node-80-640 --create-nodes 3")
		s.do(0, applyWave+"1")
		s.do(0, "rollback latest")
		s.Must(s.AddVM(compute.VM{Name: "stranger", NodeGroup: "prod"}))
		s.do(4, "rollback latest --wave 1 --delete-nodes")
		s.Must(s.DeleteVM(s.Named("stranger").Key))
		s.do(0, "rollback latest --wave 1 --delete-nodes")
		s.HasGroups("")
	})
}

func TestNodesOfAWholeOrganisationGoOnlyWithConsent(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: prod, nodes: 2, sharedWith: [organization]}]
vms:
- {name: a, node: prod-1}
- {name: idle, project: guest, nodeGroup: prod, nodeProject: acme-prod, status: TERMINATED, machineType: n2-standard-80}`, func(s *stage) {
		s.do(3, consolidate+" --delete-nodes").Says("--allow-unchecked")
		s.HasGroups("prod=2")
		s.do(0, consolidate+" --delete-nodes --allow-unchecked")
		s.HasGroups("prod=1")
	})
}

func TestAnAutoscalerKeepsTheRoomThatItsMoveDemanded(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 3}]\nmanagedGroups: [{name: web, size: 2, maxReplicas: 30}]", func(s *stage) {
		s.do(0, moveGroup+" --allow-replace")
		s.do(0, consolidate+" --delete-nodes")
		s.HasGroups("prod=2")
		s.Must(s.AddVM(compute.VM{Name: "big", MachineType: "n2-standard-48"}))
		s.do(3, "migrate big --node-group prod").Says("what the autoscaler of web may add")
	})
}

func TestAPoolsAutoscalerKeepsItsRoomToo(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 3}]\nclusters: [{name: main, pools: [{name: apps, size: 2, minNodes: 1, maxNodes: 30}]}]", func(s *stage) {
		s.withCluster()
		s.do(0, movePool+" --allow-replace")
		s.do(0, consolidate+" --delete-nodes")
		s.HasGroups("prod=2")
		s.Must(s.AddVM(compute.VM{Name: "big", MachineType: "n2-standard-48"}))
		s.do(3, "migrate big --node-group prod").Says("what the autoscaler of apps")
	})
}

func TestStoppedVMsThatDoNotFitTogetherEachKeepTheirChance(t *testing.T) {
	t.Parallel()
	const world = oneNode + "vms:\n- {name: a, machineType: n2-standard-32}\n- " + stoppedResident + `
- {name: dozing, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-16}
- {name: napping, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-32}
- {name: resting, nodeGroup: prod, status: TERMINATED, machineType: n2-highmem-48}`
	play(t, world, func(s *stage) {
		s.do(3, "migrate a --node-group prod").Says("idle (stopped)")
		s.do(0, "migrate a --node-group prod --create-nodes 1")
		s.Must(s.StartVM(testbed.Key("idle")))
	})
}

func TestAnAutoscalerWithALargeMaximumDoesNotTakeTheNodesThatAreBought(t *testing.T) {
	t.Parallel()
	play(t, oneNode+`templates: [{name: web, nodeGroup: prod}]
managedGroups: [{name: web, template: web, size: 2, maxReplicas: 1000}]
vms: [{name: a, machineType: n2-standard-80, labels: {wave: "1"}}, {name: b, machineType: n2-standard-80, labels: {wave: "2"}}]`, func(s *stage) {
		s.do(0, "plan a b --node-group prod --wave-label wave --create-nodes 2 --out $DIR/plan")
		s.do(0, applyWave+"1")
		s.do(0, applyWave+"2").Gave("a=moved b=moved")
	})
}

func TestSmallVMsAreNotBlockedWithALargeOne(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: a, machineType: n2-standard-32}, {name: b, count: 2}, "+stoppedResident+"]", func(s *stage) {
		s.do(0, "migrate a b-1 b-2 --node-group prod --skip-blocked").Gave("a=blocked b-1=moved b-2=moved")
		s.Must(s.StartVM(testbed.Key("idle")))
	})
}

func TestADeferredWaveThatCannotRunHoldsNothing(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: other, nodes: 1}, {name: prod, nodes: 1}]
vms: [{name: a, labels: {wave: "1"}}, {name: b, machineType: n2-standard-64, labels: {wave: "2"}}, {name: c, machineType: n2-standard-32}]`, func(s *stage) {
		s.do(0, "plan a b --node-group prod --wave-label wave --out $DIR/plan")
		s.do(0, applyWave+"1")
		s.do(3, "migrate c --node-group prod")
		s.do(0, "migrate b --node-group other")
		s.do(0, "migrate c --node-group prod")
	})
}

func TestRoomIsNotTakenWhileItsHoldersCannotBeRead(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: r, node: prod-1, machineType: n2-standard-32}, {name: a, machineType: n2-standard-32}, " + stoppedResident + "]\n"
	for name, answer := range map[string]proxyAnswer{
		"a machine type":    {path: "machineTypes/n2-standard-64", status: http.StatusForbidden, body: "<html>"},
		"the list of VMs":   {path: "us-central1-a/instances", status: http.StatusServiceUnavailable, body: `{"error": {"code": 503, "message": "Later"}}`},
		"a list with an id": {path: "us-central1-a/instances", status: http.StatusOK, body: `{"id": "7", "name": "no", "errors": [{}]}`},
		"a list of no VMs":  {path: "us-central1-a/instances", status: http.StatusOK, body: `{"status": "blocked"}`},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, world, func(s *stage) {
				answer.RoundTripper, s.transport = s.transport, &answer
				s.do(3, "migrate a --zone us-central1-a --node-group prod").Found("a", "unchecked")
				if r := s.try("nodes drain prod-2 --delete-nodes --quiet"); r.Code == 0 {
					t.Error("the drain exited 0")
				}
				s.Wrote("", "")
			})
		})
	}
}

func TestAConsolidationThatCannotReadTheRoomDoesNotEndWell(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+"vms: [{name: a, node: prod-1}]", func(s *stage) {
		s.transport = &proxyAnswer{RoundTripper: s.transport, path: "nodeTypes/n2-node-80-640", status: http.StatusForbidden, body: "<html>"}
		s.do(3, consolidate+" --delete-nodes").Says("could not be read")
	})
}

// proxyAnswer is given in Google's place, to every request whose path ends so.
type proxyAnswer struct {
	http.RoundTripper
	path, body string
	status     int
}

func (p *proxyAnswer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.URL.Path, p.path) {
		return p.RoundTripper.RoundTrip(request)
	}
	return &http.Response{StatusCode: p.status, Request: request, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(p.body))}, nil
}

func TestAnAutoscalerHasNoClaimToTheRoomThatARollbackNeeds(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: prod, nodes: 2}, {name: other, nodes: 1}]
templates: [{name: web, nodeGroup: prod}]
managedGroups: [{name: web, template: web, size: 2, maxReplicas: 100}]
vms: [{name: a, nodeGroup: prod}]`, func(s *stage) {
		s.do(0, "migrate a --node-group other")
		s.do(0, "rollback latest").Gave("a=rolled-back")
	})
}
