package preflight

import (
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// The rules in this file keep the tool from stopping the machine that it is running on.

func ownVM(m *Move) plan.Findings {
	if !m.stops() {
		return nil
	}
	host := m.Snapshot.Host
	if host.Is(m.VM) {
		return stopsItself(host, "The VM", m.Want, len(m.LiveObstacles()) == 0 && !m.AnyNodes)
	}
	if address := host.SharedAddress(m.VM); address != "" {
		return warning(plan.OwnVM, "This machine has the VM's address, %s, so soletenant may be running on it. Private addresses recur, though.", address).
			remedy("If it is this machine, run the command from another.")
	}
	return nil
}

// OwnVM blocks the stop or the replacement of any of the VMs that is the host.
func OwnVM(host fleet.Host, want plan.Want, vms ...*fleet.VM) plan.Findings {
	for _, vm := range vms {
		if host.Is(vm) {
			return stopsItself(host, vm.Name, want, false)
		}
	}
	return nil
}

func stopsItself(host fleet.Host, which string, want plan.Want, couldMoveLive bool) plan.Findings {
	d := blocker(plan.OwnVM, "%s has this machine's host name, %s. Stopping it would end soletenant in mid-move, with the journal on its disk.", which, host.Name)
	const coincidence = "If the names match only by chance, pass --allow-stop own-vm."
	switch {
	case want.AllowsStop(plan.OwnVM):
		return d.as(plan.Warning).remedy("Accepted with --allow-stop own-vm. If it is this machine, nothing will start it, or any other VM that is down then.")
	case couldMoveLive:
		return d.remedy("Run the command from another machine, or use --method live. " + coincidence)
	}
	return d.remedy("Run the command from another machine. " + coincidence)
}

// OwnMember blocks the roll of a group that would replace the host.
func OwnMember(host fleet.Host, want plan.Want, g *fleet.ManagedGroup, template fleet.Link) plan.Findings {
	var replaced []*fleet.VM
	for _, member := range g.Members {
		if member.Template != template {
			replaced = append(replaced, &fleet.VM{Ref: member.Ref})
		}
	}
	return OwnVM(host, want, replaced...)
}
