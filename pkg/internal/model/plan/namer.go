package plan

import "github.com/soletenant/soletenant/pkg/internal/model/fleet"

// Namer names items in a log or a question, so that no line could be about two. The zero value gives bare names.
type Namer struct {
	hasSeveralProjects bool
	// zones counts the zones in which a project has a VM of a name. Its keys have no zone.
	zones map[fleet.Ref]int
}

// NewNamer tells some VMs apart.
func NewNamer(vms []fleet.Ref) Namer {
	n := Namer{zones: map[fleet.Ref]int{}}
	for _, vm := range vms {
		n.zones[fleet.Ref{Project: vm.Project, Name: vm.Name}]++
		n.hasSeveralProjects = n.hasSeveralProjects || vm.Project != vms[0].Project
	}
	return n
}

// Namer is for the plan's items.
func (p *Plan) Namer() Namer {
	n := NewNamer(p.VMs())
	n.hasSeveralProjects = len(p.Projects()) > 1
	return n
}

// VMs names each.
func (n Namer) VMs(vms []fleet.Ref) []string {
	names := make([]string, len(vms))
	for i, vm := range vms {
		names[i] = n.VM(vm)
	}
	return names
}

// VM gives NAME, with as much of PROJECT/ZONE/ before it as is needed.
func (n Namer) VM(vm fleet.Ref) string {
	name := vm.Name
	if n.zones[fleet.Ref{Project: vm.Project, Name: vm.Name}] > 1 {
		name = vm.Zone + "/" + name
	}
	if n.hasSeveralProjects {
		name = vm.Project + "/" + name
	}
	return name
}

// Item names an item of any kind.
func (n Namer) Item(item Item) string {
	switch {
	case item.Kind != KindNodeGroup:
		return n.VM(item.Ref())
	case n.hasSeveralProjects:
		return "group " + item.Ref().String()
	}
	return item.Label()
}
