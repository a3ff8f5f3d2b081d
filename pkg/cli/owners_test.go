package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about VMs that must not just be stopped.

func (s *stage) addressOf(name string) string {
	return string(regexp.MustCompile(`"networkIP":"(.*?)"`).FindSubmatch(s.Named(name).Instance)[1])
}

func TestOwnVM(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: jump}, {name: web}]"
	t.Run("by name", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host.Name = "jump.us-central1-a.c.acme-prod.internal"
			s.do(3, "migrate --all --node-group prod").Found("jump", "own-vm").Found("web", "").Says("--method live")
			s.Wrote("", "")
			s.do(0, "migrate jump --node-group prod --method live").Gave("jump=moved")
			s.Wrote("jump", "update")
		})
	})
	t.Run("with consent", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host.Name = "jump"
			s.do(3, "migrate jump --node-group prod --allow-stop service-owned").Found("jump", "own-vm")
			s.do(2, "migrate jump --node-group prod --allow-stop next-hop").Says("own-vm, service-owned")
			s.do(0, "migrate jump --node-group prod --allow-stop own-vm").Gave("jump=moved").Found("jump", "own-vm?")
			s.do(3, "rollback latest").Found("jump", "own-vm")
			s.do(0, "rollback latest --allow-stop own-vm").Gave("jump=rolled-back")
		})
	})
	t.Run("by address alone", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.host = fleet.Host{Name: "laptop", Addresses: []string{"127.0.0.1", s.addressOf("jump")}}
			s.do(0, "migrate --all --node-group prod").Found("jump", "own-vm?").Found("web", "")
		})
	})
	t.Run("a plan from elsewhere", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "plan --all --node-group prod --allow-stop own-vm --out $DIR/plan")
			s.host.Name = "jump"
			s.do(3, "apply $DIR/plan").Found("jump", "own-vm")
			s.Wrote("", "")
			s.do(0, "apply $DIR/plan --allow-stop own-vm").Gave("jump=moved web=moved")
		})
	})
	t.Run("resumed on it", func(t *testing.T) {
		play(t, world+"\nfaults: [{vm: jump, call: instances.stop, kind: forbidden, times: 1}]", func(s *stage) {
			s.do(4, "migrate --all --node-group prod")
			s.host.Name = "jump"
			s.do(3, "resume latest --retry-failed").Found("jump", "own-vm")
			if outages := s.Named("jump").Outages; len(outages) > 0 {
				t.Errorf("it was stopped: %v", outages)
			}
		})
	})
	t.Run("a group's member", func(t *testing.T) {
		play(t, zonalNodes+"managedGroups: [{name: web, size: 2}]", func(s *stage) {
			_, group := s.membersOn("web")
			s.host.Name = fleet.Link(group.Members[0]).Name()
			s.do(3, moveGroup+" --allow-replace").Found("web", "own-vm replace?")
			s.do(0, moveGroup+" --rollout none")
		})
	})
	t.Run("a member's address", func(t *testing.T) {
		play(t, zonalNodes+"managedGroups: [{name: web, size: 2}]", func(s *stage) {
			_, group := s.membersOn("web")
			s.host = fleet.Host{Name: "renamed", Addresses: []string{s.addressOf(fleet.Link(group.Members[0]).Name())}}
			s.do(0, moveGroup+" --allow-replace --dry-run").Found("web", "own-vm? replace?")
		})
	})
	t.Run("a roll resumed on a member", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			s.killInRoll(rollGroup)
			s.host.Name = "web-3"
			s.do(4, "resume latest").Gave("web=incomplete").Says("running on one of its members", "paused")
			time.Sleep(time.Hour)
			s.Is("web-3", "RUNNING")
			s.do(0, "resume latest --allow-stop own-vm").Gave("web=moved")
		})
	})
	t.Run("consent that was given for nothing", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.start", "jump", "migrate jump --node-group prod --allow-stop own-vm --health-check true")
			s.settle()
			s.host.Name = "jump"
			s.do(4, "resume --health-timeout 1s --health-check false")
			if outages := s.Named("jump").Outages; len(outages) != 1 {
				t.Errorf("it was stopped again: %v", outages)
			}
		})
	})
}

func ownedGroup(labels string) string {
	return zonalNodes + "templates: [{name: made, properties: {labels: " + labels + "}}]\nmanagedGroups: [{name: web, size: 2, template: made}]"
}

func TestOwnedGroups(t *testing.T) {
	t.Parallel()
	gke := `{goog-gke-node: "", goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a, goog-k8s-node-pool-name: apps}`
	play(t, ownedGroup(gke), func(s *stage) {
		s.do(3, moveGroup+" --allow-replace --allow-stop service-owned").Found("web", "gke-node").
			Says("soletenant node-pools migrate apps --cluster main --location us-central1-a")
		s.do(3, moveGroup+" --rollout none").Found("web", "gke-node")
		s.Wrote("", "")
	})
	play(t, ownedGroup("{dataflow_job_id: j}"), func(s *stage) {
		s.do(3, moveGroup+" --allow-replace").Found("web", "replace? service-owned")
		if r := s.do(3, "plan --all --node-group prod").Says("Dataflow"); strings.Contains(r.Stdout, "instance-groups migrate") {
			t.Errorf("a roll that would be refused is advised:\n%s", r.Stdout)
		}
		s.Wrote("", "")
	})
}

func TestAGroupsOwnLabelsShowItsOwner(t *testing.T) {
	t.Parallel()
	const world = zonalNodes + "managedGroups: [{name: web, size: 1, extra: {allInstancesConfig: {properties: {labels: {dataflow_job_id: j}}}}}]"
	play(t, world, func(s *stage) { s.do(3, moveGroup+" --allow-replace").Found("web", "replace? service-owned") })
}

func TestRollingBackAnOwnedPoolNeedsConsentAgain(t *testing.T) {
	t.Parallel()
	play(t, poolWorld("labels: {goog-composer-environment: etl}"), func(s *stage) {
		s.withCluster()
		s.do(0, movePool+" --allow-replace --allow-stop service-owned")
		s.do(3, "rollback latest --allow-replace").Found("apps", "replace? service-owned")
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

func TestTerraformSiblings(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web, count: 2, labels: {soletenant-ha-group: none}}]", func(s *stage) {
		instance := func(i int) string {
			return fmt.Sprintf(`{"index_key": %d, "attributes": {"id": "projects/acme-prod/zones/us-central1-a/instances/web-%d"}}`, i-1, i)
		}
		s.write("tfstate", `{"version": 4, "resources": [{"mode": "managed", "type": "google_compute_instance", "name": "web", "instances": [`+
			instance(1)+","+instance(2)+"]}]}")
		const flags = " --terraform-state $DIR/tfstate --node-group prod"
		s.do(0, "plan"+flags).Found("web-1", "terraform-managed?")
		s.do(0, "migrate web-1"+flags).Found("web-1", "terraform-managed? terraform-siblings?")
		s.run(0, "status latest --format terraform").Says("google_compute_instance.web[0]", "also governs 1 VM with other values: web-2")
		s.do(0, "plan web-2"+flags).Found("web-2", "terraform-managed?")
		s.do(0, "plan web-2 --min-node-cpu 2"+flags).Found("web-2", "terraform-managed? terraform-siblings?")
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
			s.do(3, movePool+" --skip-drain").Found("apps", want)
		})
	}
}

func TestDefaultsInACopyAreNoDifference(t *testing.T) {
	t.Parallel()
	play(t, prod+`behaviour: {fillTemplateDefaults: true}
templates: [{name: old, properties: {scheduling: {provisioningModel: null}, serviceAccounts: [{email: app@acme-prod.iam.gserviceaccount.com}]}}]
managedGroups: [{name: web, size: 1, template: old}]`, func(s *stage) {
		s.do(0, "instance-templates clone old --node-group prod").Gave("old=moved").Says("roles/iam.serviceAccountUser")
		time.Sleep(time.Minute)
		s.do(0, "instance-templates clone old --node-group prod").Gave("old=unchanged")
		s.do(0, moveGroup+" --allow-replace").Gave("web=moved")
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
			made, _ := s.Pool("main", copyName(s.do(0, movePool+" --skip-drain").Says("roles/iam.serviceAccountUser")))
			if strings.Contains(string(made.Pool), "pinned") != kept {
				t.Errorf("the copy of a %s pool is %s", imageType, made.Pool)
			}
		})
	}
	play(t, world("withdrawn: [1.33.1-gke.1], ", "COS_CONTAINERD"), func(s *stage) {
		s.do(3, movePool+" --skip-drain").Found("apps", "gke-node").Says("no longer offers")
		s.Wrote("", "")
	})
}

func TestTokenWithoutTheScope(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]\nfaults: [{kind: lacks-scope}]", func(s *stage) {
		if r := s.run(1, "list").Says("auth/cloud-platform"); strings.Contains(r.Stderr, "roles/") {
			t.Errorf("a role is advised: %s", r.Stderr)
		}
	})
}
