package rules

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about who pays for a VM's licences, and where they may run. We change none.

func payAsYouGo(m *Move) diag.Findings {
	if !m.After.SoleTenant() || m.VM.SoleTenant() || m.Returns {
		return nil
	}
	return billedOnNodes(m)
}

func billedOnNodes(m *Move) (findings diag.Findings) {
	machine, _ := m.machine()
	for _, license := range m.VM.Licenses {
		terms := catalog.TermsOf(license)
		if !terms.PayAsYouGo() || terms.Product != catalog.Windows && terms.Product != catalog.SQLServer {
			continue
		}
		amount := ""
		if monthly, known := terms.Monthly(m.VM.GuestCPUs(machine)); known {
			amount = ": " + text.Dollars(monthly) + " a month for the VM, at list price"
		}
		findings = append(findings,
			warning(diag.PayAsYouGoLicense, "Licence %s is pay as you go, and is still billed on a node%s.", license.Name(), amount).
				remedy("It cannot be switched in place. To use a licence of your own, rebuild the VM from your own media.")...)
	}
	return findings
}

// AllowLicenseMove is the consent for a licence that is counted by cores to lose its servers.
const AllowLicenseMove = "--allow-license-move"

// costsLicense makes a blocker of such a loss, unless it is accepted. A rollback only returns to what the VM has had.
func (m *Move) costsLicense(loss draft, remedy string) diag.Findings {
	switch {
	case m.Returns:
		return loss.as(diag.Warning).remedy("%s", remedy)
	case m.Want.AllowLicenseMove:
		return loss.acceptedBy(AllowLicenseMove).remedy("")
	}
	return loss.removedBy(AllowLicenseMove).remedy("%s To go ahead regardless, pass %s.", remedy, AllowLicenseMove)
}

func leavesNodes(m *Move) diag.Findings {
	if m.AnyNodes || !m.VM.SoleTenant() || m.After.SoleTenant() {
		return nil
	}
	const remedy = "Keep the VM on nodes, or switch its disk to pay as you go first, which cannot be undone."
	if licenses := plan.CoreLicenses(m.Snapshot, m.VM, m.Want); len(licenses) > 0 {
		const message = "Licence %s is your own and is counted by cores, and the VM leaves its nodes for shared hosts."
		return m.costsLicense(blocker(diag.BYOLPolicy, message, licenses[0]), remedy)
	}
	if at := slices.IndexFunc(m.VM.Licenses, catalog.IsOwnWindows); at >= 0 {
		const message = "Licence %s is your own, which Google allows on sole-tenant nodes only, and the VM leaves them."
		return warning(diag.BYOLPolicy, message, m.VM.Licenses[at].Name()).remedy(remedy)
	}
	return nil
}

// undeclaredLicense points out a VM that may have a licence which nothing shows. That is a guess, so it never blocks.
func undeclaredLicense(m *Move) diag.Findings {
	if m.AnyNodes || m.Returns || m.VM.Name == "" || plan.HasCoreLicense(m.Snapshot, m.VM, m.Want) {
		return nil
	}
	const remedy = "If it has one that is counted by cores, name that in the own_license column of a batch file."
	if group := plan.GroupMadeForLicenses(m.Snapshot, m.VM); group != nil && !group.MayHost(m.VM.Ref, m.After.Affinities) {
		return warning(diag.BYOLPolicy, "The VM leaves group %s, which was made for licences of your own.", group.Name).remedy(remedy)
	}
	if plan.HasHiddenWindows(m.VM) && !m.VM.SoleTenant() && m.After.SoleTenant() {
		return note(diag.BYOLPolicy, "The VM runs Windows, with no licence that Google can see.").remedy(remedy)
	}
	return nil
}

const keepServers = "Use a group that restarts in place or migrates within the group. `soletenant size` gives the commands that make one."

// changingServers finds a group that would not keep a licence on its servers. It is nil if all do, or the VM has no such licence.
func (m *Move) changingServers(groups []*fleet.NodeGroup) (*fleet.NodeGroup, draft) {
	at := slices.IndexFunc(groups, func(group *fleet.NodeGroup) bool { return !group.Policy.KeepsServers() })
	licenses := plan.CoreLicenses(m.Snapshot, m.VM, m.Want)
	if at < 0 || len(licenses) == 0 {
		return nil, draft{}
	}
	const message = "Licence %s is your own, and group %s moves to other physical servers at each host maintenance, " +
		"which is too often for a licence that is counted by cores."
	return groups[at], blocker(diag.BYOLPolicy, message, licenses[0], groups[at].Name)
}

// LicensePolicy blocks a move to servers that change. groups are those that take the VM.
func (m *Move) LicensePolicy(groups []*fleet.NodeGroup) diag.Findings {
	switch group, loss := m.changingServers(groups); {
	case group == nil || m.AnyNodes || m.Eviction != nil:
		return nil
	case group.MayHost(m.VM.Ref, m.VM.Affinities):
		// It is there already, so this move makes nothing worse.
		return loss.as(diag.Warning).remedy("An audit fails until it is in a group that keeps its servers. Name a new one, with --create-nodes N.")
	default:
		return m.costsLicense(loss, keepServers)
	}
}
