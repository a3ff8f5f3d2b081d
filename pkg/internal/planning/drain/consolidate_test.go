package drain_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const (
	threeNodes   = "groups: [{name: prod, nodes: 3}]\n"
	pinnedToNode = "affinities: [{key: compute.googleapis.com/node-name, operator: IN, values: [%s]}]"
	fourTenths   = `vms:
- {name: a, node: prod-1, machineType: n2-standard-8}
- {name: b, node: prod-2, machineType: n2-standard-8}
- {name: c, node: prod-3, machineType: n2-standard-8}
- {name: d, node: prod-4, machineType: n2-standard-8}
`
	fourNodes = "groups: [{name: prod, nodes: 4}]\n"
	heldBack  = "groups: [{name: prod, nodes: 5, policy: MIGRATE_WITHIN_NODE_GROUP}]\n"
)

// consolidate empties what it can of group prod, and deletes those nodes.
func consolidate(spareNodes int) scene.Command {
	return func(ctx context.Context, w *workflow.Workflow, r scene.Request) (workflow.Result, error) {
		asked := workflow.Drain{
			Named: request.NodeNames{Groups: []string{"prod"}}, Want: plan.Want{Method: plan.MethodAuto},
			HALabel: r.HALabel, SpareNodes: spareNodes, DeletesNodes: true,
		}
		proposal, err := w.ProposeDrain(ctx, asked, r.Options)
		if err != nil {
			return workflow.Result{}, err
		}
		return w.Run(ctx, proposal)
	}
}

func TestWhatAConsolidationLeaves(t *testing.T) {
	t.Parallel()
	stopped := func(fields string) string { return "- {name: x, status: TERMINATED, " + fields + "}\n" }
	for name, c := range map[string]struct {
		world      string
		spare      int
		nodes, why string
	}{
		"a spare":         {fourNodes + fourTenths, 1, "prod-1 prod-2", "could not absorb 1 node failing"},
		"two spares":      {fourNodes + fourTenths, 2, "prod-1 prod-2 prod-3", "could not absorb 2 nodes failing"},
		"a stopped VM":    {fourNodes + fourTenths + stopped("nodeGroup: prod, machineType: n2-standard-64"), 0, "prod-1 prod-2", "would find no room"},
		"one pinned":      {fourNodes + fourTenths + stopped(fmt.Sprintf(pinnedToNode, "prod-3")), 0, "prod-3", "no node"},
		"a managed group": {fourNodes + fourTenths + "- {name: x, node: prod-4, managedBy: api}", 0, "prod-4", "x cannot leave (managed-group)"},
		"no restart":      {fourNodes + fourTenths + "- {name: x, node: prod-4, onHostMaintenance: TERMINATE}", 0, "prod-4", "no node left"},
		"no consent": {
			fourNodes + fourTenths + "- {name: x, node: prod-4, onHostMaintenance: TERMINATE, externalIPs: [ephemeral]}\n" +
				"- {name: y, node: prod-2, managedBy: api}", 0, "prod-2 prod-4", "Pass --ephemeral-ip",
		},
		"partners": {
			fourNodes + fourTenths + "- {name: x, node: prod-3, labels: {ha: db}}\n- {name: y, node: prod-4, labels: {ha: db}}",
			0, "prod-3 prod-4", "share a node with a partner",
		},
		"the holdback": {heldBack + fourTenths, 0, "prod-1 prod-5", "holds it back"},
		"another project's stopped VM": {
			"groups: [{name: prod, nodes: 4, sharedWith: [other]}]\n" + fourTenths +
				stopped("project: other, nodeProject: acme-prod, nodeGroup: prod, machineType: n2-standard-64"), 0, "prod-1 prod-2", "would find no room",
		},
	} {
		t.Run(name, func(t *testing.T) {
			scene.Play(t, c.world, func(s *scene.Stage) {
				var partners scene.Ask
				if name == "partners" {
					partners = scene.WithPartners
				}
				s.Do(workflow.AsAsked, consolidate(c.spare), scene.Parallel(4), partners).Says(c.why)
				s.HasNodes(c.nodes)
				for _, vm := range s.VMs() {
					s.Must(s.StartVM(vm.Key))
				}
			})
		})
	}
}

func TestAVMIsMovedAsideOnlyToFreeANode(t *testing.T) {
	t.Parallel()
	const world = threeNodes + `vms:
- {name: fixed-1, node: prod-1, machineType: n2-custom-44-45056, managedBy: api}
- {name: fixed-2, node: prod-2, machineType: n2-custom-60-61440, managedBy: api}
- {name: small, node: prod-1, machineType: n2-standard-8}
- {name: large, node: prod-3, machineType: n2-standard-32}`
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, consolidate(0), scene.Parallel(2), scene.NoCanary).Gave("large=moved small=moved")
		s.IsOnNode("fixed-1@prod-1 fixed-2@prod-2 large@prod-1 small@prod-2")
	})
}

func TestAConsolidationDoesNotMovePartnersToOneNode(t *testing.T) {
	t.Parallel()
	scene.Play(t, threeNodes+`vms:
- {name: db, count: 2, node: prod-1, labels: {ha: db}}
- {name: web, count: 2, node: prod-2, labels: {ha: web}}`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, consolidate(0), scene.WithPartners)
		s.HasNodes("prod-1 prod-2")
	})
}
