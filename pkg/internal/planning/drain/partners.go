package drain

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file tells the search for other nodes where each VM's partners are.

// unitResidences says where the members of one unit of partners are. They all share it, since a unit may have thousands.
type unitResidences struct {
	byNode map[placement.NodeRef][]fleet.Ref
	nodes  []placement.NodeRef
}

// heedPartners gives each candidate its unit, and rules out the nodes of the others in that.
func (v *evacuation) heedPartners() {
	sides := partners.Sides(partners.KeptApart(v.request), func(ref fleet.Ref) (partners.Member, bool) {
		residence := v.residences[ref]
		return partners.Member{Where: residence.Node}, residence.Node != ""
	})
	units := map[string]*unitResidences{}
	for _, ref := range slices.SortedFunc(maps.Keys(sides), fleet.Ref.Compare) {
		name, node := sides[ref].Unit, placement.NodeRefOf(v.residences[ref])
		if units[name] == nil {
			units[name] = &unitResidences{byNode: map[placement.NodeRef][]fleet.Ref{}}
		}
		if units[name].byNode[node] == nil {
			units[name].nodes = append(units[name].nodes, node)
		}
		units[name].byNode[node] = append(units[name].byNode[node], ref)
	}
	stopped := v.stoppedByHAGroup()
	for _, candidate := range v.candidates {
		candidate.objectToStoppedPartner(stopped)
		candidate.unit = sides[candidate.Ref].Unit
		if unit := units[candidate.unit]; unit != nil {
			isItself := func(ref fleet.Ref) bool { return ref == candidate.Ref }
			candidate.Eviction.Beside = slices.DeleteFunc(slices.Clone(unit.byNode[placement.NodeRefOf(candidate.residence)]), isItself)
			if len(unit.nodes) > 1 {
				candidate.evictee.Excluded = unit.nodes
			}
		}
	}
}

// stoppedByHAGroup has, for each declared set, the members that are not running.
func (v *evacuation) stoppedByHAGroup() map[string][]fleet.Ref {
	stopped := map[string][]fleet.Ref{}
	for name, set := range v.request.Header.Sets {
		for _, ref := range set.Members {
			if vm := v.snapshot.VMs[ref]; set.Kind == plan.Declared && (vm == nil || vm.Status != fleet.Running) {
				stopped[name] = append(stopped[name], ref)
			}
		}
	}
	return stopped
}

func (candidate *drainCandidate) objectToStoppedPartner(stopped map[string][]fleet.Ref) {
	for _, set := range candidate.PartnerSets {
		if at := slices.IndexFunc(stopped[set.Name], func(ref fleet.Ref) bool { return ref != candidate.Ref }); at >= 0 {
			candidate.Objections = append(slices.Clip(candidate.Objections), diag.New(diag.HAPartnerStopped, diag.Blocker,
				"Its partner "+stopped[set.Name][at].Name+" is not running.", "Start the partner first, or take it out of the HA group."))
		}
	}
}
