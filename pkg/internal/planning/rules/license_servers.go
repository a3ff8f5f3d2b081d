package rules

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about the servers that a licence which is counted by cores may come to.

// Landing is what is known of where a VM with such a licence may land.
type Landing struct {
	// Groups are those that take the VM.
	Groups []*fleet.NodeGroup
	// Lacking lists a group's nodes whose servers do not have the VM's licences.
	Lacking func(*fleet.NodeGroup) []string
	Home    fleet.Residence
	// HomeStaysInUse is set if another VM remains on its node, which is then fuller than an empty one.
	HomeStaysInUse bool
}

// LicenseMove blocks a move that may take a licence from its servers to one that has none yet.
func (m *Move) LicenseMove(landing Landing) diag.Findings {
	var unlicensed []string
	for _, group := range landing.Groups {
		if slices.ContainsFunc(landing.Lacking(group), func(node string) bool { return m.mayLandOn(group, node, landing) }) {
			unlicensed = append(unlicensed, group.Name)
		}
	}
	if len(unlicensed) == 0 {
		return nil
	}
	return m.LicenseMoveTo("a server of group " + text.List(unlicensed, 3) + " that does not have it yet")
}

// LicenseMoveTo is the finding of LicenseMove, for a server that is described in words.
func (m *Move) LicenseMoveTo(server string) diag.Findings {
	const message = "Licence %s is your own, and the VM may land on %s. " +
		"That server's cores would count too, and a licence may be tied to its old server for 90 days."
	remedy := "Name a node that has the licence and room, with --node."
	if m.Eviction != nil {
		remedy = "Make room on another node that has the licence."
	}
	return m.costsLicense(blocker(diag.LicenseMove, message, plan.CoreLicenses(m.Snapshot, m.VM, m.Want)[0], server), remedy)
}

// mayLandOn leaves out the nodes that a stopped VM could have started on anyway, and those that cannot draw it from its own.
func (m *Move) mayLandOn(group *fleet.NodeGroup, node string, landing Landing) bool {
	home := landing.Home
	switch {
	case !group.Selects(m.After.Affinities, node):
		return false
	case home.Node == "":
		return !group.MayHost(m.VM.Ref, m.VM.Affinities) || !group.Selects(m.VM.Affinities, node)
	}
	mayStay := home.Group == group.Ref && group.Selects(m.After.Affinities, home.Node) && m.Eviction == nil
	takesNoMore := m.After.Type == "" && (m.VM.MinNodeCPUs == 0 || m.After.MinNodeCPUs > 0 && m.After.MinNodeCPUs <= m.VM.MinNodeCPUs)
	isPassedOver := landing.HomeStaysInUse && len(group.OccupantsOf([]string{node})) == 0
	return !mayStay || !takesNoMore || m.Action != plan.Live && !isPassedOver
}

// LicenseSpreads tells a VM from shared hosts that only some of the servers which it may land on have its licence.
// No licence leaves a server, so it needs no consent. In a group that was made for licences, every core was counted when it was bought.
func (m *Move) LicenseSpreads(landing Landing) diag.Findings {
	for _, group := range landing.Groups {
		lacking := landing.Lacking(group)
		mayLandOn := func(node string) bool { return group.Selects(m.After.Affinities, node) }
		if len(lacking) < len(group.Nodes)-group.Planned && slices.ContainsFunc(lacking, mayLandOn) && !group.IsMadeForLicenses() {
			const message = "Its licence is your own, and is not yet on %s of group %s. If it lands there, every core of that server counts too."
			return warning(diag.LicenseMove, message, text.List(lacking, 3), group.Name).
				remedy("To prevent that, name a node that has the licence and room, with --node.")
		}
	}
	return nil
}

// GrowsLicensedGroup blocks a VM without such a licence, for which the autoscaler of a group with one would add a node.
func (m *Move) GrowsLicensedGroup(group *fleet.NodeGroup) diag.Findings {
	const message = "Group %s has licences of your own that are counted by cores, " +
		"and its autoscaler would add a server for this VM, which has none."
	return m.costsLicense(blocker(diag.LicenseMove, message, group.Name), "Leave that group out; with --create-nodes N the VM gets another.")
}
