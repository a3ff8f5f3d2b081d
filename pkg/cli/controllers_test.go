package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

func TestCloneTemplate(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("t", 63)
	play(t, prod+`behaviour: {refuseOutputOnly: true}
templates:
- {name: `+long+`, properties: {futureField: kept, scheduling: {automaticRestart: false}, metadata: {items: [{key: k, value: hunter2}]}}}
- {name: local, region: us-central1}
- {name: cheap, machineType: e2-standard-4}
- {name: taken}`, func(s *stage) {
		clone := "instance-templates clone " + long + " --node-group prod --min-node-cpu half"
		s.do(0, clone+" --dry-run --out $DIR/plan").Gave(long + "=create")
		r := s.do(0, "apply $DIR/plan").Gave(long + "=moved")
		var result struct{ InstanceTemplates []struct{ Copy string } }
		s.Must(json.Unmarshal([]byte(r.Stdout), &result))
		made, _ := s.Template(result.InstanceTemplates[0].Copy)
		for _, part := range []string{`"futureField":"kept"`, `"automaticRestart":false`, `"minNodeCpus":2`, `"values":["prod"]`, "hunter2"} {
			if !strings.Contains(string(made), part) {
				t.Errorf("the copy lacks %s: %s", part, made)
			}
		}
		if strings.Contains(s.read("plan")+r.Stdout, "hunter2") {
			t.Error("metadata was stored")
		}
		s.do(0, "verify")
		s.run(0, "status latest --format terraform").Says("automatic_restart = false", "min_node_cpus = 2", "node_affinities {")
		s.do(0, clone).Gave(long + "=unchanged")
		s.Wrote("", "instanceTemplates.insert")

		s.do(0, "instance-templates clone local --region us-central1 --node-group prod --name mine").Gave("local=moved")
		s.do(0, "rollback latest").Gave("local=rolled-back").Says("left in place")
		s.do(2, "instance-templates clone local --node-group prod").Says("no instance template local")
		s.do(3, "instance-templates clone cheap --node-group prod").Found("cheap", "machine-type")
		s.do(3, "instance-templates clone taken --node-group prod --min-node-cpu 3").Found("taken", "min-node-cpus")
		s.do(3, "instance-templates clone "+long+" --node-group prod --name taken").Found(long, "name-taken")
	})
}

const (
	zonalNodes = `groups: [{name: prod, nodes: 1, overcommit: true}, {name: b, zone: us-central1-b, nodes: 1}, {name: c, zone: us-central1-c, nodes: 1}]
behaviour: {refuseOutputOnly: true}
`
	moveRegionalGroup = "instance-groups migrate web --region us-central1 --node-group prod,b,c"
	moveGroup         = "instance-groups migrate web --zone us-central1-a --node-group prod"
)

// membersOn counts a group's running members on nodes.
func (s *stage) membersOn(group string) (on int, state compute.ManagedGroupState) {
	state, _ = s.ManagedGroup(group)
	for _, key := range state.Members {
		if vm, _ := s.VM(key); vm.Node != "" {
			on++
		}
	}
	return on, state
}

func TestGroupRoll(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		group, command string
		size, least    int
	}{
		"stateless":             {"size: 3, updatePolicy: {type: PROACTIVE, maxUnavailable: {fixed: 3}}", moveGroup, 3, 3},
		"stateful":              {"size: 3, stateful: true", moveGroup, 3, 2},
		"stateful and regional": {"size: 3, stateful: true, region: us-central1", moveRegionalGroup, 3, 2},
		"regional":              {"size: 12, region: us-central1, updatePolicy: {maxSurge: {fixed: null, percent: 50}}", moveRegionalGroup, 12, 12},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, zonalNodes+"managedGroups: [{name: web, "+c.group+"}]", func(s *stage) {
				_, before := s.membersOn("web")
				s.do(3, c.command).Found("web", "replace replace?").Says("a restart does not", "Lost:")
				s.do(0, c.command+" --allow-replace").Gave("web=moved")
				on, after := s.membersOn("web")
				if on != c.size || after.LeastServing != c.least || string(after.UpdatePolicy) != string(before.UpdatePolicy) || slices.Equal(before.Members, after.Members) != strings.HasPrefix(name, "stateful") {
					t.Errorf("%d on nodes; it was %+v and is %+v\n%s\n%s", on, before, after, before.UpdatePolicy, after.UpdatePolicy)
				}
				s.do(0, "verify")
				s.do(3, "rollback latest").Found("web", "replace")
				s.do(0, "rollback latest --allow-replace").Gave("web=rolled-back")
				if on, back := s.membersOn("web"); on != 0 || back.Template != before.Template || string(back.UpdatePolicy) != string(before.UpdatePolicy) {
					t.Errorf("after the rollback %d are on nodes: %+v", on, back)
				}
				s.do(0, c.command+" --allow-replace")
				writes := len(s.Writes(""))
				if s.do(0, c.command).Gave("web=unchanged"); len(s.Writes("")) != writes {
					t.Error("running it again wrote")
				}
			})
		})
	}
}

func TestGroupRolloutNone(t *testing.T) {
	t.Parallel()
	play(t, zonalNodes+"managedGroups: [{name: web, size: 2, updatePolicy: {type: PROACTIVE}}]", func(s *stage) {
		_, before := s.membersOn("web")
		s.do(0, moveGroup+" --rollout none").Gave("web=moved").Says("OPPORTUNISTIC")
		time.Sleep(time.Hour)
		if on, after := s.membersOn("web"); on != 0 || !slices.Equal(before.Members, after.Members) || after.Template == before.Template {
			t.Errorf("%d on nodes: %+v", on, after)
		}
		s.do(0, "rollback latest").Gave("web=rolled-back")
		if _, back := s.membersOn("web"); fmt.Sprint(back) != fmt.Sprint(before) {
			t.Errorf("it was %+v and is %+v", before, back)
		}
		s.do(0, moveGroup+" --rollout none")
		s.do(0, moveGroup+" --allow-replace").Gave("web=moved")
		if on, _ := s.membersOn("web"); on != 2 {
			t.Errorf("%d on nodes", on)
		}
	})
}

func TestUnsafeGroups(t *testing.T) {
	t.Parallel()
	const regional = "instance-groups migrate web --region us-central1 --node-group "
	for _, c := range []struct{ group, command, want string }{
		{"size: 2, canaryTemplate: other", moveGroup, "managed-group replace?"},
		{"size: 2, pendingConfig: true", moveGroup, "managed-group replace?"},
		{"size: 1, template: shared-disk", moveGroup, "managed-group replace?"},
		{"size: 21", moveGroup, "no-capacity replace?"},
		{"size: 2, maxReplicas: 21", moveGroup, "no-capacity replace?"},
		{"size: 3, region: us-central1", regional + "prod,b", "no-matching-node replace?"},
		{"size: 3, region: us-central1, shape: ANY", regional + "prod,b,c", "managed-group replace?"},
		{"size: 3, region: us-central1, flexible: true", regional + "prod,b,c", "managed-group replace?"},
	} {
		t.Run(c.group, func(t *testing.T) {
			play(t, zonalNodes+"templates: [{name: other}, {name: shared-disk, properties: {disks: [{source: data, autoDelete: true}]}}]\nmanagedGroups: [{name: web, "+c.group+"}]", func(s *stage) {
				s.do(3, c.command+" --allow-replace").Found("web", c.want)
				s.Wrote("", "")
			})
		})
	}
}

func TestStalledRollIsPaused(t *testing.T) {
	t.Parallel()
	play(t, zonalNodes+"managedGroups: [{name: web, size: 3}]\nfaults: [{kind: member-fails, skip: 1}]", func(s *stage) {
		s.do(4, moveGroup+" --allow-replace --step-timeout 5m").Gave("web=incomplete").Says("paused", "The group reports:")
		s.do(4, "verify")
		s.ClearFaults()
		time.Sleep(time.Hour)
		if on, state := s.membersOn("web"); on != 1 || state.LeastServing != 3 {
			t.Errorf("%d on nodes: %+v", on, state)
		}
		s.do(0, "resume").Gave("web=moved")
	})
}

// fakeCluster stands in for kubectl. A node has a Pod until it is drained.
type fakeCluster struct {
	stage             *stage
	server, protected string
	// podsIn is the pool whose nodes have the Pods.
	podsIn            string
	cordoned, drained map[string]bool
	mu                sync.Mutex
}

func (s *stage) withCluster() *fakeCluster {
	c := &fakeCluster{stage: s, server: "https://127.0.0.1", podsIn: "apps", cordoned: map[string]bool{}, drained: map[string]bool{}}
	s.kubectl = c.run
	return c
}

func (c *fakeCluster) nodes(pool string) (names []string) {
	state, _ := c.stage.Pool("main", pool)
	for _, key := range state.Members {
		names = append(names, key[strings.LastIndex(key, "/")+1:])
	}
	return names
}

func (c *fakeCluster) run(ctx context.Context, args ...string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasPrefix(args[0], "--context=") {
		args = args[1:]
	}
	var items []string
	switch args[0] + " " + args[1] {
	case "config view":
		return fmt.Appendf(nil, `{"current-context": "main", "clusters": [{"cluster": {"server": %q}}]}`, c.server), ctx.Err()
	case "get nodes":
		_, pool, _ := strings.Cut(args[3], "=")
		for _, node := range c.nodes(pool) {
			items = append(items, fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"unschedulable": %t}}`, node, c.cordoned[node]))
		}
	case "get pods":
		for i, node := range c.nodes(c.podsIn) {
			if !c.drained[node] {
				items = append(items, fmt.Sprintf(`{"metadata": {"namespace": "shop", "name": "cart-%d", "ownerReferences": [{"kind": "ReplicaSet", "controller": true}]}, "spec": {"nodeName": %q}}`, i, node))
			}
		}
	case "drain " + c.protected:
		return nil, errors.New("kubectl: the eviction would violate a disruption budget")
	case "drain " + args[1]:
		c.drained[args[1]] = true
	default:
		for _, node := range args[1:] {
			c.cordoned[node] = args[0] == "cordon"
		}
	}
	return []byte(`{"items": [` + strings.Join(items, ",") + `]}`), ctx.Err()
}

const (
	onCluster = " apps --cluster main --location us-central1-a"
	movePool  = "node-pools migrate" + onCluster + " --node-group prod"
)

func poolWorld(cluster string) string {
	return zonalNodes + `clusters:
- name: main
  ` + cluster + `
  pools: [{name: apps, size: 3, initialNodeCount: 1, minNodes: 1, maxNodes: 5, extra: {futureField: kept, config: {labels: {sandbox.gke.io/runtime: gvisor, team: shop}}}}]`
}

func copyName(r result) string {
	var report struct{ NodePools []struct{ Copy string } }
	_ = json.Unmarshal([]byte(r.Stdout), &report)
	return report.NodePools[0].Copy
}

func (s *stage) autoscales(pool string) bool {
	state, _ := s.Pool("main", pool)
	return strings.Contains(string(state.Pool), `"maxNodeCount":5`) && strings.Contains(string(state.Pool), `"enabled":true`)
}

func TestPoolMove(t *testing.T) {
	t.Parallel()
	play(t, poolWorld("busyFor: 5m"), func(s *stage) {
		cluster := s.withCluster()
		s.do(3, movePool).Found("apps", "replace")
		s.do(3, "node-pools retire"+onCluster).Says("shop/cart-0")
		copied := copyName(s.do(0, movePool+" --skip-drain").Gave("apps=moved").Says("kubectl drain -l cloud.google.com/gke-nodepool=apps", "--no-enable-autoscaling"))
		made, _ := s.Pool("main", copied)
		if vm, _ := s.VM(made.Members[0]); len(made.Members) != 3 || vm.NodeGroup != "prod" || !strings.Contains(string(made.Pool), `"futureField":"kept"`) || len(cluster.cordoned) > 0 {
			t.Errorf("the new pool is %s with %v", made.Pool, made.Members)
		}

		cluster.protected = cluster.nodes("apps")[1]
		s.do(4, movePool+" --allow-replace").Gave("apps=incomplete").Says("still has shop/cart-1")
		cluster.protected = ""
		s.do(0, "resume").Gave("apps=moved").Says("node-pools retire apps")
		if s.autoscales("apps") || !s.autoscales(copied) || len(cluster.drained) != 3 {
			t.Errorf("drained %v", cluster.drained)
		}
		s.do(0, "verify")
		s.run(0, "status latest --format terraform").Says("sole_tenant_config {", "node_affinity {")

		s.do(3, "rollback latest").Found("apps", "replace")
		s.do(0, "rollback latest --allow-replace").Gave("apps=rolled-back")
		if !s.autoscales("apps") || cluster.cordoned[cluster.nodes("apps")[0]] || !cluster.cordoned[cluster.nodes(copied)[0]] {
			t.Errorf("cordoned %v", cluster.cordoned)
		}
		moved := s.do(0, movePool+" --allow-replace").Report(t).RunID
		s.do(0, movePool).Gave("apps=unchanged")
		s.do(0, "node-pools retire"+onCluster).Gave("apps=moved")
		if _, exists := s.Pool("main", "apps"); exists || !s.autoscales(copied) || cluster.cordoned[cluster.nodes(copied)[0]] {
			t.Error("the old pool remains, or the new one is closed")
		}
		s.do(0, "verify")
		s.do(3, "rollback --allow-replace "+moved).Found("apps", "not-found")
	})
}

func TestUnsafePools(t *testing.T) {
	t.Parallel()
	for cluster, want := range map[string]string{
		"autopilot: true":        "gke-node replace?",
		"autoProvisioning: true": "gke-node replace?",
		"endpoint: 192.0.2.1":    "replace? unchecked",
		"version: 1.32.4-gke.10": "min-node-cpus replace?",
	} {
		t.Run(cluster, func(t *testing.T) {
			play(t, poolWorld(cluster), func(s *stage) {
				s.withCluster()
				s.do(3, movePool+" --allow-replace --allow-unchecked --min-node-cpu 2").Found("apps", want)
				s.Wrote("", "")
			})
		})
	}
	t.Run("the new pool fails", func(t *testing.T) {
		play(t, poolWorld("")+"\nfaults: [{kind: member-fails}]", func(s *stage) {
			cluster := s.withCluster()
			s.do(4, movePool+" --allow-replace").Gave("apps=incomplete")
			if s.do(4, "resume"); len(cluster.cordoned) > 0 || !s.autoscales("apps") {
				t.Error("the old pool was touched")
			}
		})
	})
}
