package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file has what reports say of the nodes that a plan buys or deletes.

type nodeGroupResult struct {
	plan.NodeGroupChange
	progress
	// Bought are the nodes that the run has bought and not deleted, and Empty those of them on which none of its VMs was last seen.
	Bought []string `json:"boughtNodes"`
	Empty  []string `json:"emptyNodes"`
	// Deleted are the drained nodes that have been seen gone. Empty then has those seen empty.
	Deleted  []string `json:"deletedNodes,omitempty"`
	Verified *bool    `json:"verified,omitempty"`
}

func (r *runResult) addNodeGroups() {
	occupied := map[fleet.Ref]bool{}
	for i := range r.Instances {
		if in := &r.Instances[i]; in.ReadBack != nil {
			occupied[in.NodeRef(in.ReadBack.Settings, in.ReadBack.Node)] = true
		}
	}
	for _, c := range r.run.Plan.NodeGroups {
		soFar, track := progressOf(r.run, c.Subject())
		result := nodeGroupResult{NodeGroupChange: c, progress: soFar}
		// The plan's word of what will be bought gives way to what was.
		result.Findings = slices.DeleteFunc(slices.Concat(c.Findings, track.Findings), func(f diag.Finding) bool {
			return f.Code == diag.NewNodes && (track.Covered || len(track.Purchased.Nodes) == 0) && f.Severity != diag.Blocker
		})
		if check, checked := r.options.Checks[c.Subject()]; checked {
			result.Findings, result.Verified = check.Findings, new(len(check.Findings) == 0)
		}
		result.Findings, result.Bought = append(diag.Findings{}, result.Findings...), append([]string{}, track.Purchased.Nodes...)
		result.Empty = slices.DeleteFunc(slices.Clone(result.Bought), func(name string) bool {
			return occupied[fleet.Ref{Project: c.Project, Zone: c.Zone, Name: name}]
		})
		if c.Drains {
			result.Empty, result.Deleted = append(result.Empty, track.Emptied...), track.Deleted
		}
		r.NodeGroups = append(r.NodeGroups, result)
	}
}

// emptyNodes says what the nodes cost that the run has bought and left unused. Holdback and spare nodes are meant to be empty.
func (r *runResult) emptyNodes() []string {
	var nodes int
	var monthly float64
	for _, group := range r.NodeGroups {
		empty := len(group.Empty)
		if group.Drains {
			continue
		}
		if empty < len(group.Bought) || group.SpareNodes > 0 && group.Outcome == journal.Moved && group.SizeBefore > 0 {
			empty = max(0, empty-max(group.SpareNodes, group.Policy.Holdback(group.Target())-group.Policy.Holdback(group.SizeBefore)))
		}
		nodes, monthly = nodes+empty, monthly+group.MonthlyPerNode*float64(empty)
	}
	if nodes == 0 || r.run.Live {
		return nil
	}
	line := fmt.Sprintf("The run leaves %s unused. Nodes are billed until they are deleted", text.Count(nodes, "new node"))
	if len(r.DeferredWaves) > 0 {
		line = fmt.Sprintf("Until the deferred waves are applied, the run leaves %s unused. Nodes are billed meanwhile", text.Count(nodes, "new node"))
	}
	if monthly > 0 {
		line += ": " + text.Dollars(monthly) + " a month"
	}
	if r.options.Throwaway || r.onlyKeepsNodes() || len(r.DeferredWaves) > 0 {
		return []string{line + "."}
	}
	command := "`" + r.command("rollback", r.RunID, "--delete-nodes") + "`"
	if r.leavesVMsMoved() {
		return []string{line + ". " + command + " would move the VMs back as well."}
	}
	return []string{line + ". To delete what is empty: " + command}
}

// countNodeChanges gives the node groups' part of a plan's summary.
func countNodeChanges(changes []plan.NodeGroupChange) []string {
	nodes := map[plan.Action]int{}
	for _, c := range changes {
		nodes[c.Action] += c.Nodes
	}
	counts := slices.Concat(
		countNodes(nodes[plan.Create]+nodes[plan.Grow], "to buy"),
		countNodes(nodes[plan.Shrink]+nodes[plan.Delete], "to delete"),
		countNodes(nodes[plan.Blocked], "blocked"),
	)
	if len(counts) == 0 && slices.ContainsFunc(changes, func(c plan.NodeGroupChange) bool { return c.Action != plan.None }) {
		return []string{"no nodes to buy or delete"}
	}
	return counts
}

// countNodes gives "2 nodes to buy", or nothing if there are none.
func countNodes(nodes int, words string) []string {
	if nodes <= 0 {
		return nil
	}
	return []string{text.Count(nodes, "node") + " " + words}
}

func nodeGroupTable(changes []plan.NodeGroupChange) *table {
	t := &table{OfChanges: true, Columns: []column{
		{Name: "NODE GROUP"}, {Name: "PROJECT", Spare: true}, {Name: "ZONE"}, {Name: "ACTION", Toned: true}, {Name: "NODES"}, {Name: "NODE TYPE"},
		{Name: "A MONTH"}, {Name: "SHARED WITH", Spare: true},
	}}
	for _, c := range changes {
		var monthly cell
		if dollars := c.MonthlyPerNode * float64(c.Nodes); dollars > 0 {
			monthly = amountCell(text.Dollars(dollars), dollars)
		}
		t.add(textCell(c.Name), textCell(c.Project), textCell(c.Zone), textCell(c.Action), numberCell(c.Nodes),
			textCell(c.NodeType), monthly, textCell(strings.Join(c.SharedWith, ",")))
	}
	return t
}

func (r *runResult) nodeGroupTable() *table {
	if r.Drain != nil {
		return r.drainedNodes()
	}
	t := &table{OfChanges: true, Columns: []column{
		{Name: "NODE GROUP"}, {Name: "PROJECT", Spare: true}, {Name: "ZONE"},
		{Name: "OUTCOME", Toned: true}, {Name: "NEW NODES"}, {Name: "NODE TYPE"},
	}}
	for _, group := range r.NodeGroups {
		outcome := string(group.Outcome)
		switch {
		case group.Outcome == journal.Moved:
			outcome = "ready"
		case group.Outcome == journal.Unchanged && len(group.Bought) > 0:
			outcome = "kept"
		}
		t.add(textCell(group.Name), textCell(group.Project), textCell(group.Zone), textCell(outcome), numberCell(len(group.Bought)), textCell(group.NodeType))
	}
	return t
}

func nodeName(load plan.NodeLoad) string { return cmp.Or(load.Name, "(to be added)") }

func loadTable(loads []plan.NodeLoad) *table {
	t := &table{Columns: []column{{Name: "GROUP"}, {Name: "NODE"}, {Name: "vCPUs"}, {Name: "MEMORY (GB)"}}}
	for _, l := range loads {
		t.add(textCell(l.Group.Name), textCell(nodeName(l)),
			amountCell(describeLoad(l.Before.CPUs, l.After.CPUs, l.Size.CPUs), l.After.CPUs),
			amountCell(describeLoad(l.Before.MemoryMB/1024, l.After.MemoryMB/1024, l.Size.MemoryMB/1024), l.After.MemoryMB))
	}
	return t
}

func describeLoad(before, after, size int) string {
	if before == after {
		return fmt.Sprintf("%d of %d", after, size)
	}
	return fmt.Sprintf("%d → %d of %d", before, after, size)
}
