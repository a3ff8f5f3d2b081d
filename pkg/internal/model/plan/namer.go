package plan

import "github.com/soletenant/soletenant/pkg/internal/model/fleet"

// Namer names a run's items in its log, so that no line could be about two. The zero value gives bare names.
type Namer struct {
	hasSeveralProjects bool
	// zones counts the zones in which a project has a VM of a name. Its keys have no zone.
	zones map[fleet.Ref]int
}

// Namer is for a run of the plan.
func (p *Plan) Namer() Namer {
	n := Namer{hasSeveralProjects: len(p.Projects()) > 1, zones: map[fleet.Ref]int{}}
	for i := range p.Instances {
		n.zones[fleet.Ref{Project: p.Instances[i].Project, Name: p.Instances[i].Name}]++
	}
	return n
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
