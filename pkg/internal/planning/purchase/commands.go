package purchase

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file names the groups that size proposes, and writes the gcloud commands that create them.

// Taken has the names of the owner's node groups and node templates, wherever they are.
type Taken map[string]bool

// FreeName is the name, or the name with a number, that nothing has and that nothing begins with.
func (taken Taken) FreeName(wanted string) string {
	isUsed := func(name string) bool {
		for other := range taken {
			if other == name || strings.HasPrefix(other, name+"-part") {
				return true
			}
		}
		return false
	}
	name := wanted
	for n := 2; isUsed(name); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

// Name gives the groups their owner, names and commands.
func Name(recommendations []Recommendation, owner string, taken Taken, policy fleet.GroupPolicy) {
	taken = maps.Clone(taken)
	for i := range recommendations {
		r := &recommendations[i]
		r.Project, r.Name = owner, taken.FreeName(r.Series+"-"+r.Zone)
		taken[r.Name] = true
		r.Commands = r.commands(policy)
		for k := range r.Loads {
			r.Loads[k].Group = fleet.Ref{Project: owner, Zone: r.Zone, Name: r.Name}
		}
	}
}

func (r *Recommendation) commands(policy fleet.GroupPolicy) []string {
	template := catalog.TemplateFor(r.Hardware)
	template.Name = r.Name
	lines := []string{change.CreateTemplateCommand(fleet.Ref{Project: r.Project, Zone: r.Zone}.RegionPlace(), template)}
	// Any VM may be given any of the parts.
	var vms []fleet.Ref
	for _, part := range r.Parts {
		vms = append(vms, part.VMs...)
	}
	for i, part := range r.Parts {
		group := plan.NodeGroupChange{
			Ref:   fleet.Ref{Project: r.Project, Zone: r.Zone, Name: r.Name},
			Nodes: part.Nodes, Policy: policy, Template: &template, SharedWith: Consumers(r.Project, vms),
		}
		if len(r.Parts) > 1 {
			group.Name += "-part" + strconv.Itoa(i+1)
		}
		lines = append(lines, change.CreateGroupCommand(&group))
	}
	return lines
}

// Consumers lists the projects of the VMs, other than the one that owns their nodes.
func Consumers(owner string, vms []fleet.Ref) []string {
	projects := map[string]bool{}
	for _, vm := range vms {
		projects[vm.Project] = true
	}
	delete(projects, owner)
	return slices.Sorted(maps.Keys(projects))
}
