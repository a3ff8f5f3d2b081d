package fleet

import (
	"slices"
	"strings"
)

// Host is the machine that the tool is running on, as its own operating system describes it.
type Host struct {
	Name      string
	Addresses []string
}

// Is reports whether the host's name is the VM's.
func (h Host) Is(vm *VM) bool {
	name := strings.ToLower(strings.TrimSuffix(h.Name, "."))
	short, domain, _ := strings.Cut(name, ".")
	customShort, _, _ := strings.Cut(vm.Hostname, ".")
	// Windows cuts a name to this length, which many VMs may share.
	const windowsLength = 15
	cutShort := len(short) == windowsLength && strings.HasPrefix(vm.Name, short)
	switch {
	case short == "":
		return false
	case name == vm.Hostname:
		return true
	case short == vm.Name || short == customShort:
		return !namesAnotherPlace(domain, vm.Ref)
	}
	return cutShort && h.SharedAddress(vm) != ""
}

// namesAnotherPlace reads Google's own domains, ZONE.c.PROJECT.internal and c.PROJECT.internal.
func namesAnotherPlace(domain string, vm Ref) bool {
	labels := strings.Split(domain, ".")
	// The domain of a project such as example.com:app has more labels, and so is no evidence.
	switch last := len(labels) - 1; {
	case last < 2 || last > 3 || labels[last] != "internal" || labels[last-2] != "c":
		return false
	case last == 3 && vm.Zone != "" && labels[0] != vm.Zone:
		return true
	default:
		return labels[last-1] != vm.Project && !IsProjectNumber(vm.Project)
	}
}

// SharedAddress is an internal address of the VM that the host has too; "" if there is none.
func (h Host) SharedAddress(vm *VM) string {
	for _, nic := range vm.Interfaces {
		if nic.Address != "" && slices.Contains(h.Addresses, nic.Address) {
			return nic.Address
		}
	}
	return ""
}
