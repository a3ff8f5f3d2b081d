package audit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// Forecast audits a plan's VMs as the plan would leave them, and the stopped VMs of their groups. It is the real audit,
// on an edited snapshot, so that the two cannot come to differ. It is nil for a plan that will not run, or has no VM and drains nothing.
func Forecast(snapshot *fleet.Snapshot, p *plan.Plan) *plan.AuditForecast {
	if p.Refused() || len(p.Instances) == 0 && (p.Drain == nil || p.Moves() == 0) {
		return nil
	}
	asked := plan.Auditing{Sets: p.Sets, Subjects: make([]plan.Subject, len(p.Instances))}
	for i := range p.Instances {
		e := &p.Instances[i]
		asked.Subjects[i] = plan.Subject{Ref: e.Ref, Want: plan.Want{OwnLicense: e.Want.OwnLicense}, PartnerSets: e.PartnerSets}
	}
	for _, change := range p.NodeGroups {
		if change.Drains && snapshot.Group(change.Ref) != nil {
			asked.Groups = append(asked.Groups, change.Ref)
		}
	}
	judged, failing := judge(afterPlan(snapshot, p), asked), map[diag.Code][]fleet.Ref{}
	for i := range judged.audit.Instances {
		vm := &judged.audit.Instances[i]
		for _, code := range vm.Findings.Blockers() {
			failing[diag.Code(code)] = append(failing[diag.Code(code)], vm.Ref)
		}
	}
	for _, laterStart := range judged.withoutRoom {
		if laterStart.Kind == fleet.ForStopped {
			failing[diag.NoCapacity] = append(failing[diag.NoCapacity], laterStart.Ref)
		}
	}
	forecast := &plan.AuditForecast{Passes: len(failing) == 0}
	for _, code := range slices.Sorted(maps.Keys(failing)) {
		forecast.Failures = append(forecast.Failures, plan.AuditFailure{Code: code, VMs: failing[code]})
	}
	return forecast
}

// afterPlan has the nodes that will stand, and each VM that moves with its new settings, on the node where it is expected.
func afterPlan(snapshot *fleet.Snapshot, p *plan.Plan) *fleet.Snapshot {
	vms, relocation := maps.Clone(snapshot.VMs), placement.NewRelocation()
	// expected has the node of each VM that arrives, by group.
	expected := map[fleet.Ref][]string{}
	bought := purchase.WithPurchases(snapshot, p.NodeGroups)
	for i := range p.Instances {
		e := &p.Instances[i]
		// The gate skips a VM whose partner is stopped.
		if !e.Action.Moves() || vms[e.Ref] == nil || e.Findings.Has(diag.HAPartnerStopped) {
			continue
		}
		moved := *vms[e.Ref]
		moved.Settings, moved.MachineType = e.After, cmp.Or(e.After.Type, moved.MachineType)
		vms[e.Ref] = &moved
		if !e.Item().InService() || e.OnlyUnpins() {
			continue
		}
		moved.Status, relocation.Leaves[e.Ref] = fleet.Running, true
		if len(e.Room.Groups) > 0 {
			hasNode := func(ref fleet.Ref) bool {
				group := bought.Group(ref)
				return group != nil && slices.Contains(group.NodeNames(), expectedNode(e))
			}
			group := e.Room.Groups[max(0, slices.IndexFunc(e.Room.Groups, hasNode))]
			node := cmp.Or(expectedNode(e), "(for "+e.String()+")")
			expected[group] = append(expected[group], node)
			relocation.Arrive(placement.NodeRef{Group: group, Node: node}, fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
		}
	}
	deleted := fleet.NodeSet{}
	for _, change := range p.NodeGroups {
		if change.Drains && change.Nodes > 0 && change.Action.Moves() {
			deleted[change.Ref] = change.NodeNames
		}
	}
	after := bought.WithGroups(func(group *fleet.NodeGroup) {
		addAutoscaledNodes(group, expected[group.Ref])
		group.Nodes = slices.DeleteFunc(relocation.Settled(group), func(node fleet.Node) bool {
			return len(node.Residents) == 0 && slices.Contains(deleted[group.Ref], node.Name)
		})
	})
	after.VMs = vms
	return after
}

func expectedNode(e *plan.Entry) string { return cmp.Or(e.Room.Node, e.Room.NewNode) }

// addAutoscaledNodes gives a group those of the expected nodes that it lacks, since an autoscaler is to add them.
func addAutoscaledNodes(group *fleet.NodeGroup, expected []string) {
	exists := map[string]bool{}
	for _, node := range group.Nodes {
		exists[node.Name] = true
	}
	// The snapshot's own list must not be appended to.
	group.Nodes = slices.Clip(group.Nodes)
	for _, name := range expected {
		if !exists[name] {
			exists[name], group.Nodes = true, append(group.Nodes, fleet.Node{Name: name})
		}
	}
}
