package move

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// reach is the nodes on which some affinities let a VM start.
type reach struct {
	sites map[placement.Site]bool
	// unknown is set if the nodes that it may match could not all be read.
	unknown bool
}

func (r *reach) overlaps(other *reach) bool {
	for site := range r.sites {
		if other.sites[site] {
			return true
		}
	}
	isOnNodes := func(r *reach) bool { return r.unknown || len(r.sites) > 0 }
	return r.unknown && isOnNodes(other) || other.unknown && isOnNodes(r)
}

func (r *reach) spansGroups() bool {
	groups := map[fleet.Ref]bool{}
	for site := range r.sites {
		groups[site.Group] = true
	}
	return len(groups) > 1
}

// reaches works each reach out once, so that VMs with the same affinities have the same pointer.
type reaches struct {
	snapshot *fleet.Snapshot
	known    map[string]*reach
}

func newReaches(snapshot *fleet.Snapshot) reaches { return reaches{snapshot, map[string]*reach{}} }

func (rs reaches) of(vm fleet.Ref, affinities fleet.Affinities) *reach {
	owner := affinities.Owner(vm.Project)
	key := fmt.Sprint(owner, " ", vm.Zone, " ", affinities)
	if rs.known[key] != nil {
		return rs.known[key]
	}
	r := &reach{sites: map[placement.Site]bool{}}
	if rs.known[key] = r; len(affinities) == 0 {
		return r
	}
	listed := rs.snapshot.Groups[owner]
	r.unknown = listed.Err != nil
	for _, group := range listed.Value {
		if group.Zone != vm.Zone || !group.MaySelect(affinities) {
			continue
		}
		nodesUnread := group.CapacityUnknown != nil && len(group.Nodes) == 0
		r.unknown = r.unknown || nodesUnread || group.LabelsUnread != nil && affinities.UsesLabels()
		for _, site := range sitesOf(group, affinities) {
			r.sites[site] = true
		}
	}
	return r
}

// sitesOf lists the nodes of a group that the affinities choose, including any that the autoscaler may add.
func sitesOf(group *fleet.NodeGroup, affinities fleet.Affinities) (sites []placement.Site) {
	for _, node := range group.Nodes {
		if group.Selects(affinities, node.Name) {
			sites = append(sites, placement.Site{Group: group.Ref, Node: node.Name})
		}
	}
	if group.MaxNodes > len(group.Nodes) && group.Selects(affinities, "") {
		sites = append(sites, placement.Site{Group: group.Ref})
	}
	return sites
}

func siteOf(seat fleet.Seat) placement.Site {
	return placement.Site{Group: seat.Group, Node: seat.Node}
}
