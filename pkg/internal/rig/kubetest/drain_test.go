//go:build kube

package kubetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const (
	drain = migrate + " --allow-replace"
	// impatient bounds a wait that is meant to fail, yet leaves a busy machine time for the other steps.
	impatient = " --step-timeout 4s"
	patient   = " --step-timeout 2m"
)

func (c *cluster) expectUntouched(extraPods ...string) {
	c.t.Helper()
	c.expectPool(newPool, false)
	c.expectCordoned()
	c.expectPods(append(extraPods, "cart-0", "cart-1")...)
}

func TestDrainEmptiesTheOldPoolOnlyAndLeavesDaemonSetPods(t *testing.T) {
	c := newCluster(t, setting{autoscaled: true})
	c.addPod(pod{name: "cache", node: c.old[0], owner: "StatefulSet", spec: `"volumes": [{"name": "scratch", "emptyDir": {}}],`})
	c.must(register("bystander", "system"))
	c.addPod(pod{name: "dns", node: "bystander", owner: "ReplicaSet"})

	c.run(3, migrate, "--allow-replace")
	c.expectUntouched("cache", "dns")

	c.run(0, drain)
	c.expectCordoned(c.old...)
	c.expectPods("dns")
	c.expectAutoscaling(oldPool, false)
	c.expectAutoscaling(newPool, true)
	c.run(0, "verify")
	c.run(0, migrate, `"unchanged"`)
}

func TestDisruptionBudgetStopsTheRunUntilItAllows(t *testing.T) {
	c := newCluster(t, setting{})
	c.protect("cart-1")
	c.run(4, drain+impatient, `"incomplete"`, "still has default/cart-1", "disruption budget")
	c.expectPods("cart-1")
	c.run(4, "verify")

	c.allowDisruptions("cart-1", 1)
	c.run(0, "resume"+patient, `"moved"`)
	c.expectPods()
	c.expectCordoned(c.old...)
}

func TestBarePodIsNotForced(t *testing.T) {
	c := newCluster(t, setting{})
	c.addPod(pod{name: "debug", node: c.old[1]})
	c.run(0, drain+" --dry-run", "the drain will stop at them: default/debug")
	c.run(4, drain, `"incomplete"`, "default/debug", "no controller")
	c.expectPods("cart-1", "debug")

	c.call(http.MethodDelete, pods+"/debug", "")
	c.run(0, "resume")
	c.expectPods()
}

func TestPodThatSelectsTheOldPoolBlocksThePlan(t *testing.T) {
	for name, spec := range map[string]string{
		"selector": `"nodeSelector": {%q: %q},`,
		"affinity": `"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
			{"nodeSelectorTerms": [{"matchExpressions": [{"key": %q, "operator": "In", "values": [%q]}]}]}}},`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, setting{})
			c.addPod(pod{name: "pinned", node: c.old[0], owner: "ReplicaSet", spec: fmt.Sprintf(spec, fleet.PoolLabel, oldPool)})
			c.run(3, drain, "could run nowhere after a drain: default/pinned")
			c.expectUntouched("pinned")
		})
	}
}

func TestNothingIsDrainedUntilANewNodeHasJoined(t *testing.T) {
	c := newCluster(t, setting{autoscaled: true, newNodesDoNotJoin: true})
	c.run(4, drain+impatient, "no node of pool "+newPool+" is ready")
	c.expectCordoned()
	c.expectPods("cart-0", "cart-1")
	c.expectAutoscaling(oldPool, true)

	c.registerNewNodesAsTheyBoot()
	c.run(0, "resume"+patient)
	c.expectPods()
}

func TestPoolThatIsScaledToZeroMovesWithoutWaitingForNodes(t *testing.T) {
	c := newCluster(t, setting{autoscaled: true, scaledToZero: true})
	c.run(0, drain+impatient, `"moved"`)
	c.expect("nodes", nodes, nil)
	c.expectAutoscaling(oldPool, false)
	c.expectAutoscaling(newPool, true)
}

func TestContextOfAnotherClusterIsRefusedBeforeAnyWrite(t *testing.T) {
	// The context's cluster has a pool of the same name, which a careless drain would empty.
	c := newCluster(t, setting{endpoint: elsewhere, autoscaled: true})
	c.run(3, drain+" --allow-unchecked", "which is not this cluster")
	c.run(3, retire, "which is not this cluster")
	c.expectUntouched()
	c.expectPool(oldPool, true)
	c.expectAutoscaling(oldPool, true)
}

func TestClusterBehindATunnelIsKnownByItsCertificate(t *testing.T) {
	c := newCluster(t, setting{endpoint: elsewhere, certificate: encodedCertificate()})
	c.run(0, drain)
	c.expectPods()
}

func TestRunKeepsItsContextWhenTheCurrentOneChanges(t *testing.T) {
	c := newCluster(t, setting{})
	c.run(0, drain)
	c.useContext("elsewhere")
	c.run(0, "rollback latest --allow-replace")
	c.expectCordoned(c.members(newPool)...)
}

func TestCommandsThatSkipDrainPrintsFinishTheMove(t *testing.T) {
	c := newCluster(t, setting{})
	c.useContext("elsewhere")
	var report struct {
		NodePools []struct{ NextCommands []string }
	}
	c.must(json.Unmarshal([]byte(c.run(0, migrate+" --skip-drain --kube-context real").Stdout), &report))
	c.expectPool(newPool, true)
	c.expectCordoned()
	c.expectPods("cart-0", "cart-1")

	for _, line := range report.NodePools[0].NextCommands {
		if strings.HasPrefix(line, "soletenant ") {
			// There is no terminal to confirm at.
			line += " --quiet"
		}
		c.Run(0, filepath.Join(c.Dir, "bin", "sh"), "-c", line)
	}
	c.expectCordoned(c.old...)
	c.expectPods()
	c.expectPool(oldPool, false)
}

func TestRetireRefusesUntilNoWorkloadRemains(t *testing.T) {
	c := newCluster(t, setting{})
	c.run(3, retire, "Workloads remain on the pool: default/cart-0")
	c.expectUntouched()

	c.run(0, drain)
	c.addPod(pod{name: "report", node: c.old[0], owner: "Job"})
	c.run(3, retire+" --allow-replace", "Workloads remain on the pool: default/report.")
	c.expectPool(oldPool, true)

	c.call(http.MethodPatch, pods+"/report/status", `{"status": {"phase": "Succeeded"}}`)
	c.run(0, retire)
	c.expectPool(oldPool, false)
	c.expectPool(newPool, true)
}

func TestRollbackUncordonsWhatTheRunCordonedAndDrainsTheNewPool(t *testing.T) {
	c := newCluster(t, setting{autoscaled: true})
	c.call(http.MethodPatch, nodes+"/"+c.old[1], `{"spec": {"unschedulable": true}}`)
	c.run(0, drain)
	c.addPod(pod{name: "cart-2", node: c.members(newPool)[0], owner: "ReplicaSet"})

	c.run(3, "rollback latest", "--allow-replace")
	c.expectCordoned(c.old...)
	c.expectPods("cart-2")

	c.run(0, "rollback latest --allow-replace", `"rolled-back"`)
	c.expectCordoned(append(c.members(newPool), c.old[1])...)
	c.expectPods()
	c.expectAutoscaling(oldPool, true)
}
