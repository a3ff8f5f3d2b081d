package rules

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// The rules in this file are about who pays for a VM's licences. We change none.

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

// ownWindows warns where a licence that is counted by physical cores would not stay with its servers. groups are those that take the VM.
func ownWindows(m *Move, groups []*fleet.NodeGroup) diag.Findings {
	at := slices.IndexFunc(m.VM.Licenses, catalog.IsOwnWindows)
	if at < 0 || m.AnyNodes || m.Eviction != nil {
		return nil
	}
	name := m.VM.Licenses[at].Name()
	if m.VM.SoleTenant() && !m.After.SoleTenant() {
		return warning(diag.BYOLPolicy, "Licence %s is your own, which Google allows on sole-tenant nodes only, and the VM leaves them.", name).
			remedy("Keep the VM on nodes, or switch its disk to pay as you go first, which cannot be undone.")
	}
	for _, group := range groups {
		if group.Policy == fleet.DefaultPolicy {
			const message = "Licence %s is your own, and group %s moves to other physical servers at each host maintenance, " +
				"which is too often for a licence that is counted by cores."
			return warning(diag.BYOLPolicy, message, name, group.Name).
				remedy("Use a group that restarts in place or migrates within the group; for a new one, pass --group-policy.")
		}
	}
	return nil
}
