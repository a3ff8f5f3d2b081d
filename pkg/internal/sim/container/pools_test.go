package container_test

import (
	"path"
	"strings"
	"testing"
	"time"

	container "google.golang.org/api/container/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const (
	clusterPath = simtest.GKELocation + "/clusters/k"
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

func createPool(c *simtest.Cloud, pool *container.NodePool) (*container.Operation, error) {
	return c.GKE.Clusters.NodePools.Create(clusterPath, &container.CreateNodePoolRequest{NodePool: pool}).Do()
}

func poolOnNodes(size int64) *container.NodePool {
	return &container.NodePool{Name: "new", InitialNodeCount: size, Config: &container.NodeConfig{MachineType: "n2-standard-32", NodeGroup: "g"}}
}

func TestAPoolIsClonedOntoNodesAndTheOldOneRetired(t *testing.T) {
	simtest.InWorld(t, oneCluster, func(c *simtest.Cloud) {
		pools := c.GKE.Clusters.NodePools
		pool := simtest.Must(c.GKE.Clusters.Get(clusterPath).Do()).NodePools[0]
		simtest.Equal(c, simtest.Must(c.API.InstanceGroupManagers.Get(simtest.Project, simtest.Zone, path.Base(pool.InstanceGroupUrls[0])).Do()).TargetSize, 2)
		c.Refused(simtest.ErrorOf(createPool(c, pool)), "sandbox.gke.io/runtime")
		pool.Config.Labels = nil
		c.Refused(simtest.ErrorOf(createPool(c, pool)), "409 alreadyExists: Already exists: "+oldPool)
		pool.Name = strings.Repeat("n", 40)
		c.Refused(simtest.ErrorOf(createPool(c, pool)), "less than 40 characters")

		pool.Name = pool.Name[:39]
		pool.Config.SoleTenantConfig = &container.SoleTenantConfig{NodeAffinities: []*container.NodeAffinity{
			{Key: "compute.googleapis.com/node-group-name", Operator: "IN", Values: []string{"g"}},
		}}
		op := simtest.Must(createPool(c, pool))
		created := clusterPath + "/nodePools/" + pool.Name
		simtest.Equal(c, simtest.Must(pools.Get(created).Do()).Status, "PROVISIONING")
		c.Refused(simtest.ErrorOf(pools.Delete(created).Do()), "400 failedPrecondition: Cluster is running incompatible operation "+op.Name)
		c.OK(c.SettleGKE(op, nil))
		state, _ := c.Pool("k", pool.Name)
		simtest.Equal(c, strings.Count(c.Seats(state.Members), "@g"), 2)
		simtest.Equal(c, c.Get(path.Base(state.Members[0])).Labels["goog-k8s-node-pool-name"], pool.Name)

		c.OK(c.SettleGKE(pools.SetAutoscaling(oldPool, &container.SetNodePoolAutoscalingRequest{Autoscaling: &container.NodePoolAutoscaling{}}).Do()))
		drain := &container.NodeDrainConfig{RespectPdbDuringNodePoolDeletion: true}
		c.OK(c.SettleGKE(pools.Update(oldPool, &container.UpdateNodePoolRequest{NodeDrainConfig: drain}).Do()))
		old := simtest.Must(pools.Get(oldPool).Do())
		simtest.Equal(c, []bool{old.Autoscaling.Enabled, old.NodeDrainConfig.RespectPdbDuringNodePoolDeletion}, []bool{false, true})
		c.OK(c.SettleGKE(pools.Delete(oldPool).Do()))
		c.Refused(simtest.ErrorOf(pools.Get(oldPool).Do()), "404 notFound")
		simtest.Equal(c, len(simtest.Must(pools.List(clusterPath).Do()).NodePools), 1)
		simtest.Equal(c, len(c.VMs()), 2)
	})
}

func TestAPoolWithoutRoomIsLeftPartial(t *testing.T) {
	simtest.InWorld(t, oneCluster, func(c *simtest.Cloud) {
		const partial = clusterPath + "/nodePools/new"
		c.Refused(c.SettleGKE(createPool(c, poolOnNodes(3))), "No feasible nodes")
		simtest.Equal(c, simtest.Must(c.GKE.Clusters.NodePools.Get(partial).Do()).Status, "ERROR")
		state, _ := c.Pool("k", "new")
		simtest.Equal(c, len(state.Members), 4)
		c.OK(c.SettleGKE(c.GKE.Clusters.NodePools.Delete(partial).Do()))
		c.OK(c.SettleGKE(createPool(c, poolOnNodes(2))))
		time.Sleep(time.Hour)
		simtest.Equal(c, len(c.VMs()), 8)
	})
}

func TestABusyClusterRefusesWritesForAWhile(t *testing.T) {
	simtest.InWorld(t, oneCluster+"  busyFor: 1m", func(c *simtest.Cloud) {
		time.Sleep(time.Hour)
		c.Refused(simtest.ErrorOf(createPool(c, poolOnNodes(1))), "400 failedPrecondition")
		time.Sleep(time.Minute)
		c.OK(c.SettleGKE(createPool(c, poolOnNodes(1))))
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
		simtest.InWorld(t, oneCluster+more, func(c *simtest.Cloud) {
			pool := poolOnNodes(1)
			pool.Status, pool.Version, pool.Management = "RUNNING", "1.34.0-gke.1", &container.NodeManagement{AutoUpgrade: true}
			c.Refused(c.SettleGKE(createPool(c, pool)), want)
			simtest.Equal(c, c.Calls()[0].Method, "nodePools.create")
		})
	}
}
