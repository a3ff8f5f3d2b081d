package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about VMs that must not just be stopped.

func (s *stage) addressOf(name string) string {
	return string(regexp.MustCompile(`"networkIP":"(.*?)"`).FindSubmatch(s.vm(name).Instance)[1])
}

func TestOwnVM(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: jump}, {name: web}]"
	t.Run("by name", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host.Name = "jump.us-central1-a.c.acme-prod.internal"
			s.do(3, "migrate --all --node-group prod").found("jump", "own-vm").found("web", "").says("--method live")
			s.wrote("", "")
			s.do(0, "migrate jump --node-group prod --method live").gave("jump=moved")
			s.wrote("jump", "update")
		})
	})
	t.Run("with consent", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host.Name = "jump"
			s.do(3, "migrate jump --node-group prod --allow-stop service-owned").found("jump", "own-vm")
			s.do(2, "migrate jump --node-group prod --allow-stop next-hop").says("own-vm, service-owned")
			s.do(0, "migrate jump --node-group prod --allow-stop own-vm").gave("jump=moved").found("jump", "own-vm?")
			s.do(3, "rollback latest").found("jump", "own-vm")
			s.do(0, "rollback latest --allow-stop own-vm").gave("jump=rolled-back")
		})
	})
	t.Run("by address alone", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host = fleet.Host{Name: "laptop", Addresses: []string{"127.0.0.1", s.addressOf("jump")}}
			s.do(0, "migrate --all --node-group prod").found("jump", "own-vm?").found("web", "")
		})
	})
	t.Run("a plan from elsewhere", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "plan --all --node-group prod --allow-stop own-vm --out $DIR/plan")
			s.host.Name = "jump"
			s.do(3, "apply $DIR/plan").found("jump", "own-vm")
			s.wrote("", "")
			s.do(0, "apply $DIR/plan --allow-stop own-vm").gave("jump=moved web=moved")
		})
	})
	t.Run("resumed on it", func(t *testing.T) {
		play(t, world+"\nfaults: [{vm: jump, call: instances.stop, kind: forbidden, times: 1}]", func(s *stage) {
			s.do(4, "migrate --all --node-group prod")
			s.host.Name = "jump"
			s.do(3, "resume latest --retry-failed").found("jump", "own-vm")
			if outages := s.vm("jump").Outages; len(outages) > 0 {
				t.Errorf("it was stopped: %v", outages)
			}
		})
	})
	t.Run("a group's member", func(t *testing.T) {
		play(t, zonalNodes+"managedGroups: [{name: web, size: 2}]", func(s *stage) {
			_, group := s.membersOn("web")
			s.host.Name = fleet.Link(group.Members[0]).Name()
			s.do(3, moveGroup+" --allow-replace").found("web", "own-vm replace?")
			s.do(0, moveGroup+" --rollout none")
		})
	})
	t.Run("a member's address", func(t *testing.T) {
		play(t, zonalNodes+"managedGroups: [{name: web, size: 2}]", func(s *stage) {
			_, group := s.membersOn("web")
			s.host = fleet.Host{Name: "renamed", Addresses: []string{s.addressOf(fleet.Link(group.Members[0]).Name())}}
			s.do(0, moveGroup+" --allow-replace --dry-run").found("web", "own-vm? replace?")
		})
	})
	t.Run("a roll resumed on a member", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			s.killInRoll(rollGroup)
			s.host.Name = "web-3"
			s.do(4, "resume latest").gave("web=incomplete").says("running on one of its members", "paused")
			time.Sleep(time.Hour)
			s.is("web-3", "RUNNING")
			s.do(0, "resume latest --allow-stop own-vm").gave("web=moved")
		})
	})
	t.Run("consent that was given for nothing", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.start", "jump", "migrate jump --node-group prod --allow-stop own-vm --health-check true")
			s.settle()
			s.host.Name = "jump"
			s.do(4, "resume --health-timeout 1s --health-check false")
			if outages := s.vm("jump").Outages; len(outages) != 1 {
				t.Errorf("it was stopped again: %v", outages)
			}
		})
	})
}

func TestServiceOwned(t *testing.T) {
	t.Parallel()
	for marks, want := range map[string]string{
		"labels: {goog-dataproc-cluster-name: etl}":      "service-owned",
		"labels: {dataflow_job_id: j}":                   "service-owned",
		"labels: {batch-job-id: j}":                      "service-owned",
		"labels: {slurm_cluster_name: hpc}":              "service-owned",
		"labels: {kubernetes-io-cluster-shop-x1: owned}": "service-owned",
		"tags: [cloud-workstations-instance]":            "service-owned",
		"labels: {capg-cluster-shop: owned}":             "service-owned",
		"extra: {description: Instance managed by BOSH}": "service-owned",
		"labels: {notebooks-product: workbench}":         "service-owned?",
		"labels: {batch: nightly, dataproc: no}":         "",
	} {
		t.Run(marks, func(t *testing.T) {
			play(t, prod+"vms: [{name: vm, "+marks+"}]", func(s *stage) {
				if want == "service-owned" {
					s.do(3, "migrate vm --node-group prod").found("vm", want).says("--allow-stop service-owned")
					s.do(0, "migrate vm --node-group prod --allow-stop service-owned").gave("vm=moved").found("vm", want+"?")
				} else {
					s.do(0, "migrate vm --node-group prod").gave("vm=moved").found("vm", want)
				}
			})
		})
	}
}

func ownedGroup(labels string) string {
	return zonalNodes + "templates: [{name: made, properties: {labels: " + labels + "}}]\nmanagedGroups: [{name: web, size: 2, template: made}]"
}

func TestOwnedGroups(t *testing.T) {
	t.Parallel()
	gke := `{goog-gke-node: "", goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a, goog-k8s-node-pool-name: apps}`
	play(t, ownedGroup(gke), func(s *stage) {
		s.do(3, moveGroup+" --allow-replace --allow-stop service-owned").found("web", "gke-node").
			says("soletenant node-pools migrate apps --cluster main --location us-central1-a")
		s.do(3, moveGroup+" --rollout none").found("web", "gke-node")
		s.wrote("", "")
	})
	play(t, ownedGroup("{dataflow_job_id: j}"), func(s *stage) {
		s.do(3, moveGroup+" --allow-replace").found("web", "replace? service-owned")
		if r := s.do(3, "plan --all --node-group prod").says("Dataflow"); strings.Contains(r.Stdout, "instance-groups migrate") {
			t.Errorf("a roll that would be refused is advised:\n%s", r.Stdout)
		}
		s.wrote("", "")
	})
}

func TestAGroupsOwnLabelsShowItsOwner(t *testing.T) {
	t.Parallel()
	const world = zonalNodes + "managedGroups: [{name: web, size: 1, extra: {allInstancesConfig: {properties: {labels: {dataflow_job_id: j}}}}}]"
	play(t, world, func(s *stage) { s.do(3, moveGroup+" --allow-replace").found("web", "replace? service-owned") })
}

func TestRollingBackAnOwnedPoolNeedsConsentAgain(t *testing.T) {
	t.Parallel()
	play(t, poolWorld("labels: {goog-composer-environment: etl}"), func(s *stage) {
		s.withCluster()
		s.do(0, movePool+" --allow-replace --allow-stop service-owned")
		s.do(3, "rollback latest --allow-replace").found("apps", "replace? service-owned")
	})
}

var advisedCommand = regexp.MustCompile("`soletenant ((?:instance-groups|node-pools) migrate [^`]*)`")

func TestAdvisedCommandsAreAccepted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		world   string
		advised bool
	}{
		"a group":           {zonalNodes + "managedGroups: [{name: web, size: 1}]", true},
		"a group of e2 VMs": {zonalNodes + "templates: [{name: t, machineType: e2-standard-4}]\nmanagedGroups: [{name: web, size: 1, template: t}]", false},
		"a pool":            {poolWorld(""), true},
		"Composer's pool":   {poolWorld("labels: {goog-composer-environment: etl}"), false},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				s.withCluster()
				advice := advisedCommand.FindStringSubmatch(s.do(3, "plan --all --node-group prod --min-node-cpu half").Stdout)
				if (advice != nil) != c.advised {
					t.Fatalf("advised %q", advice)
				}
				if c.advised {
					s.do(0, advice[1]+" --dry-run")
				}
			})
		})
	}
}

func TestNextHop(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms:
- {name: nat, extra: {canIpForward: true}}
- {name: vpn, hostProject: network, extra: {canIpForward: true}}
- {name: idle, extra: {canIpForward: true}}
routes: [{name: to-internet, nextHop: nat}, {name: to-office, nextHop: vpn, byAddress: true}]`, func(s *stage) {
		s.do(0, "plan --all --node-group prod").found("nat", "next-hop?").found("vpn", "next-hop?").found("idle", "").says("to-internet", "to-office")
		s.do(0, "plan nat --node-group prod --method live").found("nat", "")
	})
}

func TestInstanceGroup(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, labels: {ha: web}}, {name: b, labels: {ha: web}}, {name: off, status: TERMINATED}, {name: other}]
instanceGroups: [{name: backend, members: [a, b, off]}]`, func(s *stage) {
		s.do(0, "plan --all --node-group prod --parallel 5").found("a", "instance-group?").found("b", "instance-group?").found("other", "").says("backend")
		s.do(0, "plan --all --node-group prod").found("a", "")
		s.do(0, "plan a other --node-group prod --parallel 5").found("a", "")
		s.do(0, "plan --all --node-group prod --parallel 5 --ha-group-label ha").found("a", "ha-shared-node?")
	})
}

func TestNeighboursCostNoCallsForEachVM(t *testing.T) {
	t.Parallel()
	calls := func(vms int) (count int) {
		world := fmt.Sprintf("groups: [{name: prod, nodes: 9}]\nvms: [{name: a, count: %d, extra: {canIpForward: true}}]\ninstanceGroups:\n", vms)
		for i := 10; i < vms; i++ {
			world += fmt.Sprintf("- {name: g%d, members: [a-%[1]d]}\n", i)
		}
		play(t, world, func(s *stage) {
			s.do(0, "plan --all --node-group prod").found("a-10", "instance-group?")
			count = len(slices.DeleteFunc(s.Calls(), func(c core.Call) bool { return strings.HasPrefix(c.Method, "nodeGroups.") }))
		})
		return count
	}
	if few, many := calls(30), calls(90); few != many {
		t.Errorf("%d calls for 30 VMs, and %d for 90", few, many)
	}
}

func TestTerraformSiblings(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web, count: 2}]", func(s *stage) {
		instance := func(i int) string {
			return fmt.Sprintf(`{"index_key": %d, "attributes": {"id": "projects/acme-prod/zones/us-central1-a/instances/web-%d"}}`, i-1, i)
		}
		s.write("tfstate", `{"version": 4, "resources": [{"mode": "managed", "type": "google_compute_instance", "name": "web", "instances": [`+
			instance(1)+","+instance(2)+"]}]}")
		const flags = " --terraform-state $DIR/tfstate --node-group prod"
		s.do(0, "plan"+flags).found("web-1", "terraform-managed?")
		s.do(0, "migrate web-1"+flags).found("web-1", "terraform-managed? terraform-siblings?")
		s.run(0, "status latest --format terraform").says("google_compute_instance.web[0]", "also governs 1 VM with other values: web-2")
		s.do(0, "plan web-2"+flags).found("web-2", "terraform-managed?")
		s.do(0, "plan web-2 --min-node-cpu 2"+flags).found("web-2", "terraform-managed? terraform-siblings?")
	})
}

func TestSizeLeavesOutWhatThePlanBlocks(t *testing.T) {
	t.Parallel()
	play(t, rulesWorld+`vms:
- {name: fine}
- {name: member, managedBy: web}
- {name: node, managedBy: pool, labels: {goog-gke-node: ""}}
- {name: master, labels: {goog-dataproc-cluster-name: etl}}
- {name: placed, policies: [spread]}
- {name: licensed, licenses: [payg]}
- {name: asleep, status: SUSPENDED}
- {name: keyed, diskKey: customer}
- {name: tdx, machineType: c3-standard-4, confidential: TDX}`, func(s *stage) {
		var sized struct{ LeftOut []struct{ Name, Code string } }
		s.must(json.Unmarshal([]byte(s.do(0, "size --all").Stdout), &sized))
		planned := s.do(3, "plan --all --node-group prod")
		for _, vm := range sized.LeftOut {
			planned.found(vm.Name, vm.Code)
		}
		if len(sized.LeftOut) != 8 || planned.count("blocked") != 8 {
			t.Errorf("size left out %v", sized.LeftOut)
		}
	})
}

func TestPoolsAreJudgedAsVMsAre(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"{flexStart: true}": "preemptible",
		"{spot: true}":      "preemptible",
		"{confidentialNodes: {enabled: true, confidentialInstanceType: TDX}}": "machine-type",
	} {
		play(t, zonalNodes+"clusters: [{name: main, pools: [{name: apps, size: 1, extra: {config: "+config+"}}]}]", func(s *stage) {
			s.do(3, movePool+" --skip-drain").found("apps", want)
		})
	}
}

func TestSharedVPCAddress(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: kept, hostProject: network, externalIPs: [reserved-in-host]}, {name: lost, hostProject: network, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(3, "plan --all --node-group prod").found("kept", "").found("lost", "ephemeral-ip")
		s.do(0, "migrate kept --node-group prod --ephemeral-ip promote")
		s.wrote("", "stop setScheduling start")
	})
}

func TestPermissionOnAnAddressYetToBeMade(t *testing.T) {
	t.Parallel()
	play(t, prod+"behaviour: {testOfMissingIsEmpty: true}\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(0, "migrate vm --node-group prod --ephemeral-ip promote").gave("vm=moved").found("vm", "ephemeral-ip? permission?")
	})
}

func TestDefaultsInACopyAreNoDifference(t *testing.T) {
	t.Parallel()
	play(t, prod+`behaviour: {fillTemplateDefaults: true}
templates: [{name: old, properties: {scheduling: {provisioningModel: null}, serviceAccounts: [{email: app@acme-prod.iam.gserviceaccount.com}]}}]
managedGroups: [{name: web, size: 1, template: old}]`, func(s *stage) {
		s.do(0, "instance-templates clone old --node-group prod").gave("old=moved").says("roles/iam.serviceAccountUser")
		time.Sleep(time.Minute)
		s.do(0, "instance-templates clone old --node-group prod").gave("old=unchanged")
		s.do(0, moveGroup+" --allow-replace").gave("web=moved")
		s.do(0, "verify")
	})
}

func TestPoolCopyAtFirstContact(t *testing.T) {
	t.Parallel()
	world := func(cluster, imageType string) string {
		return prod + "behaviour: {refuseNodeImageConfig: true}\nclusters: [{name: main, " + cluster +
			"pools: [{name: apps, size: 1, extra: {version: 1.33.1-gke.1, config: {imageType: " + imageType + ", nodeImageConfig: {image: pinned}}}}]}]"
	}
	for imageType, kept := range map[string]bool{"COS_CONTAINERD": false, "CUSTOM_CONTAINERD": true} {
		play(t, world("", imageType), func(s *stage) {
			made, _ := s.Pool("main", s.do(0, movePool+" --skip-drain").says("roles/iam.serviceAccountUser").copyName())
			if strings.Contains(string(made.Pool), "pinned") != kept {
				t.Errorf("the copy of a %s pool is %s", imageType, made.Pool)
			}
		})
	}
	play(t, world("withdrawn: [1.33.1-gke.1], ", "COS_CONTAINERD"), func(s *stage) {
		s.do(3, movePool+" --skip-drain").found("apps", "gke-node").says("no longer offers")
		s.wrote("", "")
	})
}

func TestTokenWithoutTheScope(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]\nfaults: [{kind: lacks-scope}]", func(s *stage) {
		if r := s.run(1, "list").says("auth/cloud-platform"); strings.Contains(r.Stderr, "roles/") {
			t.Errorf("a role is advised: %s", r.Stderr)
		}
	})
}
