package sim_test

import (
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	container "google.golang.org/api/container/v1"
)

const (
	gkeLocation = "projects/" + project + "/locations/" + region
	clusterPath = gkeLocation + "/clusters/k"
	oldPool     = clusterPath + "/nodePools/old"
	oneCluster  = `
timing: {replace: 1m, other: 5s}
groups: [{name: g, nodes: 1}, {name: g, nodes: 1, zone: us-central1-b}]
clusters:
- name: k
  location: us-central1
  zones: [us-central1-a, us-central1-b]
  pools: [{name: old, size: 2, initialNodeCount: 1, maxNodes: 5, extra: {config: {futureKnob: 1, sandboxConfig: {type: GVISOR}}}}]
`
)

func (c *cloud) settleGKE(op *container.Operation, err error) error {
	for err == nil && op.Status != "DONE" {
		time.Sleep(5 * time.Second)
		op, err = c.gke.Operations.Get(gkeLocation + "/operations/" + op.Name).Do()
	}
	if err == nil && op.Error != nil {
		return errors.New(op.Error.Message)
	}
	return err
}

func (c *cloud) createPool(pool *container.NodePool) (*container.Operation, error) {
	return c.gke.Clusters.NodePools.Create(clusterPath, &container.CreateNodePoolRequest{NodePool: pool}).Do()
}

func poolOnNodes(size int64) *container.NodePool {
	return &container.NodePool{Name: "new", InitialNodeCount: size, Config: &container.NodeConfig{MachineType: "n2-standard-32", NodeGroup: "g"}}
}

func TestAPoolIsClonedOntoNodesAndTheOldOneRetired(t *testing.T) {
	inWorld(t, oneCluster, func(c *cloud) {
		pools := c.gke.Clusters.NodePools
		pool := must(c.gke.Clusters.Get(clusterPath).Do()).NodePools[0]
		equal(c, must(c.api.InstanceGroupManagers.Get(project, zone, path.Base(pool.InstanceGroupUrls[0])).Do()).TargetSize, 2)
		c.refused(errorOf(c.createPool(pool)), "sandbox.gke.io/runtime")
		pool.Config.Labels = nil
		c.refused(errorOf(c.createPool(pool)), "409 alreadyExists: Already exists: "+oldPool)
		pool.Name = strings.Repeat("n", 40)
		c.refused(errorOf(c.createPool(pool)), "less than 40 characters")

		pool.Name = pool.Name[:39]
		pool.Config.SoleTenantConfig = &container.SoleTenantConfig{NodeAffinities: []*container.NodeAffinity{
			{Key: "compute.googleapis.com/node-group-name", Operator: "IN", Values: []string{"g"}},
		}}
		op := must(c.createPool(pool))
		created := clusterPath + "/nodePools/" + pool.Name
		equal(c, must(pools.Get(created).Do()).Status, "PROVISIONING")
		c.refused(errorOf(pools.Delete(created).Do()), "400 failedPrecondition: Cluster is running incompatible operation "+op.Name)
		c.ok(c.settleGKE(op, nil))
		state, _ := c.Pool("k", pool.Name)
		equal(c, strings.Count(c.seats(state.Members), "@g"), 2)
		equal(c, c.get(path.Base(state.Members[0])).Labels["goog-k8s-node-pool-name"], pool.Name)

		c.ok(c.settleGKE(pools.SetAutoscaling(oldPool, &container.SetNodePoolAutoscalingRequest{Autoscaling: &container.NodePoolAutoscaling{}}).Do()))
		drain := &container.NodeDrainConfig{RespectPdbDuringNodePoolDeletion: true}
		c.ok(c.settleGKE(pools.Update(oldPool, &container.UpdateNodePoolRequest{NodeDrainConfig: drain}).Do()))
		old := must(pools.Get(oldPool).Do())
		equal(c, []bool{old.Autoscaling.Enabled, old.NodeDrainConfig.RespectPdbDuringNodePoolDeletion}, []bool{false, true})
		c.ok(c.settleGKE(pools.Delete(oldPool).Do()))
		c.refused(errorOf(pools.Get(oldPool).Do()), "404 notFound")
		equal(c, len(must(pools.List(clusterPath).Do()).NodePools), 1)
		equal(c, len(c.VMs()), 2)
	})
}

func TestAPoolWithoutRoomIsLeftPartial(t *testing.T) {
	inWorld(t, oneCluster, func(c *cloud) {
		const partial = clusterPath + "/nodePools/new"
		c.refused(c.settleGKE(c.createPool(poolOnNodes(3))), "No feasible nodes")
		equal(c, must(c.gke.Clusters.NodePools.Get(partial).Do()).Status, "ERROR")
		state, _ := c.Pool("k", "new")
		equal(c, len(state.Members), 4)
		c.ok(c.settleGKE(c.gke.Clusters.NodePools.Delete(partial).Do()))
		c.ok(c.settleGKE(c.createPool(poolOnNodes(2))))
		time.Sleep(time.Hour)
		equal(c, len(c.VMs()), 8)
	})
}

func TestABusyClusterRefusesWritesForAWhile(t *testing.T) {
	inWorld(t, oneCluster+"  busyFor: 1m", func(c *cloud) {
		time.Sleep(time.Hour)
		c.refused(errorOf(c.createPool(poolOnNodes(1))), "400 failedPrecondition")
		time.Sleep(time.Minute)
		c.ok(c.settleGKE(c.createPool(poolOnNodes(1))))
	})
}

func TestPoolCreationIsRefused(t *testing.T) {
	for more, want := range map[string]string{
		"  autopilot: true":                                           "Autopilot",
		"  version: 1.36.0-gke.1":                                     "minor version behind",
		"behaviour: {refuseOutputOnly: true}":                         "status is output only",
		"behaviour: {apiDisabled: true}":                              "Kubernetes Engine API",
		"denied: [{permission: container.clusters.update}]":           "403 forbidden",
		"faults: [{call: nodePools.create, kind: 503}]":               "503",
		"faults: [{call: nodePools.create, kind: op-internal-error}]": "Internal error",
		"faults: [{kind: member-fails, times: 1}]":                    "No feasible nodes",
	} {
		inWorld(t, oneCluster+more, func(c *cloud) {
			pool := poolOnNodes(1)
			pool.Status, pool.Version, pool.Management = "RUNNING", "1.34.0-gke.1", &container.NodeManagement{AutoUpgrade: true}
			c.refused(c.settleGKE(c.createPool(pool)), want)
			equal(c, c.Calls()[0].Method, "nodePools.create")
		})
	}
}
