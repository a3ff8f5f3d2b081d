package compute_test

import (
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	. "github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func addNodes(c *Cloud, group string, count int64, requestID string) error {
	request := &compute.NodeGroupsAddNodesRequest{AdditionalNodeCount: count}
	return c.Settle(c.API.NodeGroups.AddNodes(Project, Zone, group, request).RequestId(requestID).Do())
}

func deleteNodes(c *Cloud, group string, names ...string) error {
	return c.Settle(c.API.NodeGroups.DeleteNodes(Project, Zone, group, &compute.NodeGroupsDeleteNodesRequest{Nodes: names}).Do())
}

const firstID, secondID = "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"

func TestAddNodesBuysAgainOnceItsOperationHasExpired(t *testing.T) {
	InWorld(t, "groups: [{name: g, nodes: 1}]", func(c *Cloud) {
		c.OK(addNodes(c, "g", 2, firstID))
		c.OK(addNodes(c, "g", 2, firstID))
		Equal(c, len(c.Nodes("g")), 3)
		c.ExpireOperations()
		c.OK(addNodes(c, "g", 2, firstID))
		Equal(c, len(c.Nodes("g")), 5)
	})
}

func TestNodesAndSharedHostsDrawOnOneQuota(t *testing.T) {
	InWorld(t, "cpuQuota: {N2_CPUS: 240}\ngroups: [{name: g, nodes: 1}]\nvms: [{name: a}]", func(c *Cloud) {
		c.Refused(addNodes(c, "g", 2, firstID), "N2_CPUS")
		c.OK(c.Move("a", "g"))
		c.OK(addNodes(c, "g", 2, secondID))
	})
}

func TestDeleteNodesSparesWhatIsNeeded(t *testing.T) {
	InWorld(t, "groups: [{name: g, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: a, node: g-1}]", func(c *Cloud) {
		c.Refused(deleteNodes(c, "g", "g-1"), "RESOURCE_IN_USE")
		c.Refused(deleteNodes(c, "g", "g-2", "g-3"), "insufficient holdback")
		c.OK(deleteNodes(c, "g", "g-3"))
		Equal(c, len(c.Nodes("g")), 2)
	})
}

func TestTheAutoscalerRemovesOnlyWhatItsModeAndMinimumAllow(t *testing.T) {
	const rest = "}]\nbehaviour: {scaleInAfter: 10m}\nvms: [{name: a, node: g-1}, {name: b, node: g-2}]"
	for mode, left := range map[string]int{"minNodes: 1": 1, "minNodes: 2": 2, "minNodes: 0, onlyScaleOut: true": 2} {
		InWorld(t, "groups: [{name: g, nodes: 2, maxNodes: 3, "+mode+rest, func(c *Cloud) {
			c.OK(c.Settle(c.API.Instances.Stop(Project, Zone, "a").Do()))
			Equal(c, len(c.Nodes("g")), 2)
			time.Sleep(11 * time.Minute)
			Equal(c, len(c.Nodes("g")), left)
		})
	}
}
