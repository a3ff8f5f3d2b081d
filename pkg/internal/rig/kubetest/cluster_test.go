//go:build kube

package kubetest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

const (
	oldPool = "apps"
	newPool = "apps-sole"

	inCluster = " --cluster main --location us-central1-a"
	migrate   = "node-pools migrate " + oldPool + inCluster + " --node-group prod --name " + newPool
	retire    = "node-pools retire " + oldPool + inCluster

	nodes      = "/api/v1/nodes"
	pods       = "/api/v1/namespaces/default/pods"
	budgets    = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
	daemonSets = "/apis/apps/v1/namespaces/default/daemonsets"

	// elsewhere is the address of a second cluster, which nothing has reason to dial.
	elsewhere = "127.0.0.1:1"
)

// cluster is a simulated GKE cluster whose Kubernetes is the real API server.
type cluster struct {
	*testbed.Bed
	t *testing.T
	// old names the old pool's two nodes. Each has a cart-N Pod and an agent-N DaemonSet Pod.
	old []string
}

// setting is how a test's cluster differs from the usual one.
type setting struct {
	endpoint, certificate string
	autoscaled            bool
	scaledToZero          bool
	newNodesDoNotJoin     bool
}

func newCluster(t *testing.T, s setting) *cluster {
	t.Helper()
	size, autoscaling := 2, ""
	if s.scaledToZero {
		size = 0
	}
	if s.autoscaled {
		autoscaling = ", minNodes: 0, maxNodes: 3"
	}
	world := fmt.Sprintf("groups: [{name: prod, nodes: 1}]\nclusters: [{name: main, endpoint: %q, caCertificate: %q, pools: [{name: %s, size: %d%s}]}]",
		cmp.Or(s.endpoint, api.address), s.certificate, oldPool, size, autoscaling)
	c := &cluster{Bed: testbed.New(t, world, nil), t: t}
	c.must(os.Symlink(filepath.Join(prefix, "bin", "kubectl"), filepath.Join(c.Dir, "bin", "kubectl")))
	c.must(os.Symlink(binary, filepath.Join(c.Dir, "bin", "soletenant")))
	c.Env = append(c.Env, "KUBECONFIG="+filepath.Join(c.Dir, "kubeconfig"))
	c.useContext("real")
	t.Cleanup(func() {
		for _, collection := range []string{budgets, daemonSets, pods, nodes} {
			c.call(http.MethodDelete, collection, "")
		}
	})

	// kubectl spares a DaemonSet's Pods only if the DaemonSet exists.
	c.call(http.MethodPost, daemonSets, `{"metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": {"app": "agent"}},
		"template": {"metadata": {"labels": {"app": "agent"}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}}}`)
	c.old = c.members(oldPool)
	for i, node := range c.old {
		c.must(register(node, oldPool))
		c.addPod(pod{name: fmt.Sprint("cart-", i), node: node, owner: "ReplicaSet"})
		c.addPod(pod{name: fmt.Sprint("agent-", i), node: node, owner: "DaemonSet"})
	}
	if !s.newNodesDoNotJoin {
		c.registerNewNodesAsTheyBoot()
	}
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) call(method, path, body string) []byte {
	c.t.Helper()
	reply, err := api.call(method, path, body)
	c.must(err)
	return reply
}

func encodedCertificate() string { return base64.StdEncoding.EncodeToString(api.certificate) }

// useContext makes "real" or "elsewhere" kubectl's current context.
func (c *cluster) useContext(name string) {
	c.must(os.WriteFile(filepath.Join(c.Dir, "kubeconfig"), fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %s
users: [{name: admin, user: {token: %s}}]
clusters:
- {name: real, cluster: {server: "https://%s", certificate-authority-data: %q}}
- {name: elsewhere, cluster: {server: "https://%s"}}
contexts:
- {name: real, context: {cluster: real, user: admin}}
- {name: elsewhere, context: {cluster: elsewhere, user: admin}}
`, name, adminToken, api.address, encodedCertificate(), elsewhere), 0o600))
}

func (c *cluster) members(pool string) (names []string) {
	state, _ := c.Pool("main", pool)
	for _, key := range state.Members {
		names = append(names, path.Base(key))
	}
	slices.Sort(names)
	return names
}

func register(node, pool string) error {
	_, err := api.call(http.MethodPost, nodes, fmt.Sprintf(`{"metadata": {"name": %q, "labels": {%q: %q}},
		"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, node, fleet.PoolLabel, pool))
	return err
}

// registerNewNodesAsTheyBoot stands in for the new pool's kubelets.
func (c *cluster) registerNewNodesAsTheyBoot() {
	var kubelets sync.WaitGroup
	c.t.Cleanup(kubelets.Wait)
	kubelets.Go(func() {
		for joined := map[string]bool{}; c.t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, node := range c.members(newPool) {
				if joined[node] {
					continue
				}
				joined[node] = true
				if err := register(node, newPool); err != nil {
					c.t.Error(err)
				}
			}
		}
	})
}

type pod struct {
	name, node string
	// owner is the kind of its controller, if it has one.
	owner string
	// spec holds further fields, each followed by a comma.
	spec string
}

func (c *cluster) addPod(p pod) {
	c.t.Helper()
	owner := ""
	if app, _, _ := strings.Cut(p.name, "-"); p.owner != "" {
		owner = fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": %[2]q, "controller": true}`, p.owner, app)
	}
	// With no kubelet to confirm its end, a Pod with a grace period would never go.
	c.call(http.MethodPost, pods, fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod": %[1]q}, "ownerReferences": [%s]},
		"spec": {%s "nodeName": %q, "terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": "none"}]}}`, p.name, owner, p.spec, p.node))
	// Budgets do not protect a Pod that is still pending.
	c.call(http.MethodPatch, pods+"/"+p.name+"/status", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
}

func (c *cluster) protect(pod string) {
	c.call(http.MethodPost, budgets, fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"pod": %[1]q}}}}`, pod))
	c.allowDisruptions(pod, 0)
}

// allowDisruptions stands in for the disruption controller.
func (c *cluster) allowDisruptions(budget string, count int) {
	c.call(http.MethodPatch, budgets+"/"+budget+"/status", fmt.Sprintf(
		`{"status": {"observedGeneration": 1, "disruptionsAllowed": %d, "desiredHealthy": 1, "currentHealthy": %d, "expectedPods": %[2]d}}`, count, 1+count))
}

func (c *cluster) expect(what, collection string, want []string) {
	c.t.Helper()
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	c.must(json.Unmarshal(c.call(http.MethodGet, collection, ""), &list))
	var got []string
	for _, item := range list.Items {
		got = append(got, item.Metadata.Name)
	}
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.t.Errorf("the %s are %v, want %v", what, got, want)
	}
}

// expectPods also expects the DaemonSet's Pods, which nothing may evict.
func (c *cluster) expectPods(workloads ...string) {
	c.t.Helper()
	c.expect("Pods", pods, append(workloads, "agent-0", "agent-1"))
}

func (c *cluster) expectCordoned(want ...string) {
	c.t.Helper()
	c.expect("cordoned nodes", nodes+"?fieldSelector=spec.unschedulable%3Dtrue", want)
}

func (c *cluster) expectPool(name string, want bool) {
	c.t.Helper()
	if _, exists := c.Pool("main", name); exists != want {
		c.t.Errorf("pool %s exists: %t, want %t", name, exists, want)
	}
}

func (c *cluster) expectAutoscaling(pool string, want bool) {
	c.t.Helper()
	state, _ := c.Pool("main", pool)
	var read struct{ Autoscaling struct{ Enabled bool } }
	if c.must(json.Unmarshal(state.Pool, &read)); read.Autoscaling.Enabled != want {
		c.t.Errorf("pool %s autoscales: %t, want %t", pool, !want, want)
	}
}

// run runs the command, and fails unless it exits with the code and its report has each phrase.
func (c *cluster) run(code int, line string, phrases ...string) testbed.Result {
	c.t.Helper()
	result := c.Run(code, binary, append(strings.Fields(line), "--quiet", "--format", "json")...)
	for _, phrase := range phrases {
		if !strings.Contains(result.Stdout, phrase) {
			c.t.Errorf("%s does not say %q:\n%s\n%s", line, phrase, result.Stdout, result.Stderr)
		}
	}
	return result
}
