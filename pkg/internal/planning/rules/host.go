package rules

import (
	"cmp"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file keep the tool from stopping the machine that it is running on.

func ownVM(m *Move) diag.Findings {
	if !m.stops() {
		return nil
	}
	host := m.Snapshot.Host
	if host.Is(m.VM) {
		return stopsItself(host, "The VM", m.Want, len(m.LiveObstacles()) == 0 && !m.AnyNodes)
	}
	return sameAddress(host, "the VM", m.VM)
}

func sameAddress(host fleet.Host, which string, vm *fleet.VM) diag.Findings {
	address := host.SharedAddress(vm)
	if address == "" {
		return nil
	}
	return warning(diag.OwnVM, "This machine has the address of %s, %s, so soletenant may be running on it. Private addresses recur, though.", which, address).
		remedy("If it is this machine, run the command from another.")
}

// OwnVM blocks the stop or the replacement of any of the VMs that is the host, and warns of one that may be.
func OwnVM(host fleet.Host, want plan.Want, vms ...*fleet.VM) (findings diag.Findings) {
	for _, vm := range vms {
		if host.Is(vm) {
			return stopsItself(host, vm.Name, want, false)
		}
		findings = append(findings, sameAddress(host, vm.Name, vm)...)
	}
	return findings
}

// OwnNode is OwnVM for the nodes of a pool, which have the names of their VMs.
func OwnNode(host fleet.Host, want plan.Want, project string, nodes []fleet.KubeNode) diag.Findings {
	vms := make([]*fleet.VM, len(nodes))
	for i, node := range nodes {
		vms[i] = &fleet.VM{Ref: fleet.Ref{Project: project, Name: node.Name}}
	}
	return OwnVM(host, want, vms...)
}

// DrainsOwnNode only warns, since a drain stops no VM, and evicts us only if we are in a Pod.
func DrainsOwnNode(host fleet.Host, project string, nodes []fleet.KubeNode) diag.Findings {
	if len(OwnNode(host, plan.Want{}, project, nodes)) == 0 {
		return nil
	}
	return warning(diag.OwnVM, "A node that will be drained has this machine's host name, %s. If soletenant is in a Pod there, it will be evicted.", host.Name).
		remedy("Run the command from outside the pool.")
}

func stopsItself(host fleet.Host, which string, want plan.Want, couldMoveLive bool) diag.Findings {
	d := blocker(diag.OwnVM, "%s has this machine's host name, %s. Stopping it would end soletenant in mid-move, with the journal on its disk.", which, host.Name)
	const coincidence = "If the names match only by chance, pass --allow-stop own-vm."
	d = d.removedBy("--allow-stop own-vm")
	switch {
	case want.AllowsStop(diag.OwnVM):
		return d.acceptedBy("--allow-stop own-vm").remedy("If it is this machine, nothing will start it, or any other VM that is down then.")
	case couldMoveLive:
		return d.remedy("Run the command from another machine, or use --method live. " + coincidence)
	}
	return d.remedy("Run the command from another machine. " + coincidence)
}

// OwnMember blocks the roll of a group that would replace the host.
func OwnMember(host fleet.Host, want plan.Want, g *fleet.ManagedGroup, template fleet.Link) diag.Findings {
	var replaced []*fleet.VM
	for _, member := range g.Members {
		if member.Template != template {
			replaced = append(replaced, cmp.Or(member.VM, &fleet.VM{Ref: member.Ref}))
		}
	}
	return OwnVM(host, want, replaced...)
}
