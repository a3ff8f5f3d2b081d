package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// A groupRule says why one group would refuse the VM.
type groupRule func(m *Move, g *fleet.NodeGroup) diag.Findings

var groupRules = []groupRule{usable, shared, addressing, restartsInPlace}

// hardwareRules need the group's node type.
var hardwareRules = []groupRule{series, accelerators, nodeSSD, overcommit}

func (m *Move) groupsInZone() ([]*fleet.NodeGroup, error) {
	listed := m.Snapshot.Groups[m.After.Affinities.Owner(m.VM.Project)]
	return slices.DeleteFunc(slices.Clone(listed.Value), func(g *fleet.NodeGroup) bool { return g.Zone != m.VM.Zone }), listed.Err
}

// Target finds the groups that the affinities choose and that would take the
// VM. If there are none, the findings are those of the group that comes closest.
func Target(m *Move) (diag.Findings, []*fleet.NodeGroup) {
	if m.AnyNodes || m.TargetUnknown || !m.After.SoleTenant() {
		return nil, nil
	}
	affinities := m.After.Affinities
	inZone, err := m.groupsInZone()
	if err != nil {
		return m.mustCheck("the node groups of project "+affinities.Owner(m.VM.Project)+" and their room", err, fleet.RoleNodeViewer), nil
	}
	var accepted, unread, closest diag.Findings
	var groups []*fleet.NodeGroup
	for _, g := range inZone {
		var doubt error
		if affinities.UsesLabels() {
			doubt = g.LabelsUnread
		}
		doubt = cmp.Or(doubt, g.CapacityUnknown)
		if !g.MaySelect(affinities) || doubt == nil && !g.Offers(affinities) {
			continue
		}
		switch findings := m.Objections(g); {
		case findings.Block():
			if closest == nil || len(findings) < len(closest) {
				closest = findings
			}
		case doubt != nil:
			unread = append(unread, m.mustCheck("the nodes of group "+g.Name+" and their room", doubt, fleet.RoleNodeViewer)...)
		default:
			accepted, groups = append(accepted, findings...), append(groups, g)
		}
	}
	switch {
	case len(groups) > 0:
		// Groups that could not be read can only add room to these.
		return accepted.Compact(), groups
	case unread != nil:
		return unread, nil
	case closest != nil:
		return closest, nil
	}
	return m.noMatch(inZone), nil
}

// Objections says why one group would refuse the VM, however many nodes it had.
func (m *Move) Objections(g *fleet.NodeGroup) (findings diag.Findings) {
	checks := groupRules
	if g.NodeType != "" {
		checks = slices.Concat(groupRules, hardwareRules)
	}
	for _, check := range checks {
		findings = append(findings, check(m, g)...)
	}
	return findings
}

func (m *Move) noMatch(inZone []*fleet.NodeGroup) diag.Findings {
	var names []string
	for _, g := range inZone {
		if slices.Contains(m.After.Affinities.Wanted(fleet.KeyNodeGroup), g.Name) && len(g.Nodes) == 0 && g.MaxNodes == 0 {
			return blocker(diag.NoMatchingNode, "Group %s has no nodes, and no autoscaler.", g.Name).
				remedy("Add nodes%s; `soletenant size` says how many.", cmp.Or(m.orBuy(" with --create-nodes"), " with gcloud"))
		}
		if m.After.Affinities.UsesLabels() && len(g.Labels) > 0 {
			names = append(names, g.Name+" ("+g.DescribeLabels()+")")
		} else {
			names = append(names, g.Name)
		}
	}
	d := blocker(diag.NoMatchingNode, "No node in %s matches %s.", cmp.Or(m.VM.Zone, "any zone"), m.After.Affinities)
	if len(names) == 0 {
		return d.remedy("The zone has no node group. `soletenant size` says which to create.%s", m.orBuy(createHint))
	}
	return d.remedy("A VM cannot change zone, and this one has %s. Name a group in each zone with --node-group.%s",
		text.List(names, 5), m.orBuy(createHint))
}

const createHint = " With --create-nodes N the plan creates the groups that are missing."

// orBuy gives the words only where --create-nodes applies: to VMs, and to groups that are named.
func (m *Move) orBuy(words string) string {
	if m.VM.ID == "" || len(m.Want.NodeGroups) == 0 {
		return ""
	}
	return words
}

func usable(_ *Move, g *fleet.NodeGroup) diag.Findings {
	if g.Status == "READY" || g.Status == "" {
		return nil
	}
	return blocker(diag.NoMatchingNode, "Group %s is %s.", g.Name, g.Status).remedy("Wait until it is READY, or choose another.")
}

func shared(m *Move, g *fleet.NodeGroup) diag.Findings {
	project := m.VM.Project
	if g.Project == project || g.SharedWithOrg || slices.Contains(g.SharedWith, project) {
		return nil
	}
	numbers := m.Snapshot.ProjectNumbers[project]
	if slices.ContainsFunc(numbers.Value, func(number string) bool { return slices.Contains(g.SharedWith, number) }) {
		return nil
	}
	if numbers.Err != nil && slices.ContainsFunc(g.SharedWith, fleet.IsProjectNumber) {
		return diag.NotChecked("that group "+g.Name+" is shared with "+project, numbers.Err, fleet.RoleViewer)
	}
	return blocker(diag.NoMatchingNode, "Group %s of project %s is not shared with %s.", g.Name, g.Project, project).
		remedy("Its owner can share it with `gcloud compute sole-tenancy node-groups update --share-with`.")
}

func addressing(m *Move, g *fleet.NodeGroup) diag.Findings {
	affinities := m.After.Affinities
	switch {
	case g.Policy.AllowsNodeNames():
		return nil
	case affinities.Mentions(fleet.KeyNode) || len(affinities.Wanted(fleet.KeyNodeGroup)) == 0:
		return blocker(diag.GroupPolicy, "Group %s migrates within the group, so a VM must name the group, and no node.", g.Name).remedy("Use --node-group %s.", g.Name)
	case len(m.hardwareThatCannotMigrate()) > 0:
		return warning(diag.GroupPolicy, "Group %s migrates within the group, which Google may refuse for this VM: %s.", g.Name, strings.Join(m.hardwareThatCannotMigrate(), "; ")).
			remedy("Prefer a group with another maintenance policy.")
	}
	return nil
}

func restartsInPlace(m *Move, g *fleet.NodeGroup) diag.Findings {
	if g.Policy != fleet.RestartInPlace || m.After.Maintenance == fleet.Terminate {
		return nil
	}
	return blocker(diag.MaintenancePolicy, "Group %s restarts in place, so its VMs must be set to TERMINATE; this one would be %s.", g.Name, cmp.Or(m.After.Maintenance, fleet.Migrate)).
		removedBy("--maintenance-policy TERMINATE").
		remedy("Pass --maintenance-policy TERMINATE. Expect about an hour's downtime at each host maintenance.")
}

func severalGroups(m *Move) diag.Findings {
	if m.TargetUnknown {
		return nil
	}
	inZone, _ := m.groupsInZone()
	var names []string
	policies := map[fleet.GroupPolicy]bool{}
	for _, g := range inZone {
		if slices.Contains(m.After.Affinities.Wanted(fleet.KeyNodeGroup), g.Name) && g.MaySelect(m.After.Affinities) {
			names, policies[g.Policy] = append(names, g.Name), true
		}
	}
	const oneGroup = "Name one group, or span groups with a label that their templates share."
	d := blocker(diag.GroupPolicy, "The affinity names %s in one zone, which Google allows only for a MIGRATE VM and groups that all migrate within the group.", strings.Join(names, " and "))
	switch {
	case len(names) < 2:
		return nil
	case len(policies) > 1 || m.After.Maintenance == fleet.Terminate:
		return d.remedy(oneGroup)
	case policies[fleet.DefaultPolicy]:
		return d.as(diag.Warning).remedy(oneGroup)
	}
	return nil
}

// idleExclusion catches a typo in a NOT_IN, which would otherwise let the VM onto
// the very nodes that it was meant to avoid.
func idleExclusion(m *Move) (findings diag.Findings) {
	inZone, _ := m.groupsInZone()
	if m.After.Affinities.Mentions(fleet.KeyNodeGroup) || m.After.Affinities.Mentions(fleet.KeyNode) {
		return nil
	}
	for _, a := range m.After.Affinities {
		one := fleet.Affinities{a}
		excludes := func(g *fleet.NodeGroup) bool { return g.LabelsUnread != nil || !g.Selects(one, "") }
		if a.Operator != fleet.NotIn || !one.UsesLabels() || len(inZone) == 0 || slices.ContainsFunc(inZone, excludes) {
			continue
		}
		d := warning(diag.ExcludesNothing, "%s excludes no node in %s.", one, m.VM.Zone)
		if meant := misspeltLabel(a, inZone); meant != "" && len(m.Want.Affinities) > 0 {
			findings = append(findings, d.as(diag.Blocker).remedy("Some have the label %s. Correct the affinity, or remove it.", meant)...)
		} else {
			findings = append(findings, d.remedy("Check its spelling against the labels that `soletenant nodes` shows.")...)
		}
	}
	return findings
}

// misspeltLabel finds a label that the affinity would exclude but for a slip. Values with digits are often near each other by design.
func misspeltLabel(a fleet.Affinity, groups []*fleet.NodeGroup) string {
	for _, group := range groups {
		for _, key := range slices.Sorted(maps.Keys(group.Labels)) {
			value := group.Labels[key]
			slipInKey := len(text.Near(key, []string{a.Key})) > 0 && slices.Contains(a.Values, value)
			slipInValue := key == a.Key && len(value) > 3 && !strings.ContainsAny(value, "0123456789") && len(text.Near(value, a.Values)) > 0
			if slipInKey || slipInValue {
				return key + "=" + value
			}
		}
	}
	return ""
}

func series(m *Move, g *fleet.NodeGroup) diag.Findings {
	const choose = "Choose a group that fits (`soletenant size` names the node type), or another type with --machine-type."
	name := m.typeName()
	own := fleet.Series(name)
	machine, known := m.machine()
	switch {
	case own != fleet.Series(g.NodeType):
		otherSeries := blocker(diag.MachineType, "%s is of series %s, and group %s (%s) runs only %s.",
			name, own, g.Name, g.NodeType, fleet.Series(g.NodeType))
		return m.adviseConversion(otherSeries, fleet.Series(g.NodeType))
	case known && g.Size.CPUs > 0 && fleet.NeedsSameRatio(own) && !fleet.SameRatio(machine, g.Size):
		return blocker(diag.MachineType, "%s has %s per vCPU and %s has %s; on %s nodes they must match.",
			name, text.GB(machine.MemoryMB/machine.CPUs), g.NodeType, text.GB(g.Size.MemoryMB/g.Size.CPUs), own).remedy(choose)
	case fleet.PlacedByNUMA(own):
		return note(diag.FitNotGuaranteed, "Google places %s VMs on NUMA boundaries, so it may refuse one although the totals suffice.", own).
			remedy("Leave some room spare. A VM whose start is refused is put back.")
	}
	return nil
}

func accelerators(m *Move, g *fleet.NodeGroup) diag.Findings {
	const choose = "Choose a group whose template has the VM's GPUs; a template cannot be changed."
	switch count, model := m.gpus(); {
	case count == 0 && g.Size.GPUs > 0:
		return blocker(diag.Accelerators, "The nodes of group %s have GPUs, and refuse VMs that have none.", g.Name).remedy("Choose a group without GPUs.")
	case count > 0 && g.Size.GPUs == 0:
		return blocker(diag.Accelerators, "The VM has %d %s, and the nodes of group %s have no GPUs.", count, model, g.Name).remedy(choose)
	case count > 0 && g.GPUType != "" && model != g.GPUType:
		return blocker(diag.Accelerators, "The VM has %s, and the nodes of group %s have %s.", model, g.Name, g.GPUType).remedy(choose)
	}
	return nil
}

func nodeSSD(m *Move, g *fleet.NodeGroup) diag.Findings {
	if m.VM.LocalSSDs == 0 || g.Size.LocalSSDGB > 0 {
		return nil
	}
	return blocker(diag.LocalSSD, "The VM has %d GB of local SSD, and the nodes of group %s have none.", m.VM.LocalSSDGB, g.Name).
		remedy("Choose a group whose template has local SSD; the disks cannot be removed from the VM.")
}

func overcommit(m *Move, g *fleet.NodeGroup) diag.Findings {
	if m.After.MinNodeCPUs == 0 || g.Overcommit {
		return nil
	}
	return blocker(diag.OvercommitDisabled, "The VM would have a minimum of %d node CPUs, and group %s does not allow overcommit.", m.After.MinNodeCPUs, g.Name).
		remedy("Use --clear-min-node-cpu instead, or a group whose template was created with --cpu-overcommit-type enabled.")
}
