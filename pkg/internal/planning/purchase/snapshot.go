package purchase

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file plans with nodes that are yet to be bought. Choose decides which.

// plannedPrefix begins the names of such nodes. No real name can.
const plannedPrefix = "(new "

// IsPlanned reports whether a name is that of such a node.
func IsPlanned(node string) bool { return strings.HasPrefix(node, plannedPrefix) }

// WithPurchases returns the snapshot as it will be once the purchases have been made.
func WithPurchases(snapshot *fleet.Snapshot, changes []plan.NodeGroupChange) *fleet.Snapshot {
	if !slices.ContainsFunc(changes, func(c plan.NodeGroupChange) bool { return c.Buys() }) {
		return snapshot
	}
	snapshot = snapshot.WithGroups(func(*fleet.NodeGroup) {})
	for _, c := range changes {
		if !c.Buys() {
			continue
		}
		group := snapshot.Group(c.Ref)
		if group == nil {
			// It will be shared with whichever projects turn out to use it.
			group = &fleet.NodeGroup{Ref: c.Ref, Hardware: c.Hardware(), Policy: c.Policy, SharedWithOrg: true}
			if c.Template != nil {
				group.Template = c.TemplateLink()
			}
			snapshot.Groups[c.Project] = fleet.Reading[[]*fleet.NodeGroup]{Value: append(snapshot.Groups[c.Project].Value, group)}
		}
		group.Status, group.Nodes = "", slices.Clone(group.Nodes)
		for i := range group.Nodes {
			if group.Nodes[i].Coming() {
				group.Nodes[i].Status = ""
			}
		}
		if c.Autoscaled {
			group.MinNodes = max(group.MinNodes, c.Target())
		}
		for len(group.Nodes) < c.Target() {
			group.Planned++
			group.Nodes = append(group.Nodes, fleet.Node{Name: fmt.Sprintf("%s%s %d)", plannedPrefix, c.Name, group.Planned)})
		}
	}
	return snapshot
}

func withoutAutoscalers(snapshot *fleet.Snapshot, groups map[fleet.Ref]int) *fleet.Snapshot {
	if len(groups) == 0 {
		return snapshot
	}
	return snapshot.WithGroups(func(group *fleet.NodeGroup) {
		if groups[group.Ref] > 0 {
			group.MaxNodes = 0
		}
	})
}

var curedByNodes = []diag.Code{diag.NoMatchingNode, diag.HASharedNode, diag.NoSpareNode}

// isForWantOfNodes reports whether more nodes or groups could remove a finding.
func isForWantOfNodes(f diag.Finding) bool {
	return f.Code == diag.NoCapacity || f.Severity == diag.Blocker && slices.Contains(curedByNodes, f.Code)
}

func isComing(group *fleet.NodeGroup) bool {
	return group.Status == "CREATING" || slices.ContainsFunc(group.Nodes, fleet.Node.Coming)
}
