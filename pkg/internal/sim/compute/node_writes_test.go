package compute_test

import (
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func addNodes(c *simtest.Cloud, group string, count int64, requestID string) error {
	request := &compute.NodeGroupsAddNodesRequest{AdditionalNodeCount: count}
	return c.Settle(c.API.NodeGroups.AddNodes(simtest.Project, simtest.Zone, group, request).RequestId(requestID).Do())
}

func deleteNodes(c *simtest.Cloud, group string, names ...string) error {
	return c.Settle(c.API.NodeGroups.DeleteNodes(simtest.Project, simtest.Zone, group, &compute.NodeGroupsDeleteNodesRequest{Nodes: names}).Do())
}

const firstID, secondID = "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"

func TestAddNodesBuysAgainOnceItsOperationHasExpired(t *testing.T) {
	simtest.InWorld(t, "groups: [{name: g, nodes: 1}]", func(c *simtest.Cloud) {
		c.OK(addNodes(c, "g", 2, firstID))
		c.OK(addNodes(c, "g", 2, firstID))
		simtest.Equal(c, len(c.Nodes("g")), 3)
		c.ExpireOperations()
		c.OK(addNodes(c, "g", 2, firstID))
		simtest.Equal(c, len(c.Nodes("g")), 5)
	})
}

func TestNodesAndSharedHostsDrawOnOneQuota(t *testing.T) {
	simtest.InWorld(t, "cpuQuota: {N2_CPUS: 240}\ngroups: [{name: g, nodes: 1}]\nvms: [{name: a}]", func(c *simtest.Cloud) {
		c.Refused(addNodes(c, "g", 2, firstID), "N2_CPUS")
		c.OK(c.Move("a", "g"))
		c.OK(addNodes(c, "g", 2, secondID))
	})
}

func TestDeleteNodesSparesWhatIsNeeded(t *testing.T) {
	simtest.InWorld(t, "groups: [{name: g, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: a, node: g-1}]", func(c *simtest.Cloud) {
		c.Refused(deleteNodes(c, "g", "g-1"), "RESOURCE_IN_USE")
		c.Refused(deleteNodes(c, "g", "g-2", "g-3"), "insufficient holdback")
		c.OK(deleteNodes(c, "g", "g-3"))
		simtest.Equal(c, len(c.Nodes("g")), 2)
	})
}

func TestTheAutoscalerRemovesOnlyWhatItsModeAndMinimumAllow(t *testing.T) {
	const rest = "}]\nbehaviour: {scaleInAfter: 10m}\nvms: [{name: a, node: g-1}, {name: b, node: g-2}]"
	for mode, left := range map[string]int{"minNodes: 1": 1, "minNodes: 2": 2, "minNodes: 0, onlyScaleOut: true": 2} {
		simtest.InWorld(t, "groups: [{name: g, nodes: 2, maxNodes: 3, "+mode+rest, func(c *simtest.Cloud) {
			c.OK(c.Settle(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do()))
			simtest.Equal(c, len(c.Nodes("g")), 2)
			time.Sleep(11 * time.Minute)
			simtest.Equal(c, len(c.Nodes("g")), left)
		})
	}
}
