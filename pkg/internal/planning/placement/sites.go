package placement

import "github.com/soletenant/soletenant/pkg/internal/model/fleet"

// SitesOf lists the nodes of a group that the affinities choose, including any that the autoscaler may add.
func SitesOf(group *fleet.NodeGroup, affinities fleet.Affinities) (sites []Site) {
	for _, node := range group.Nodes {
		if group.Selects(affinities, node.Name) {
			sites = append(sites, Site{Group: group.Ref, Node: node.Name})
		}
	}
	if group.MaxNodes > len(group.Nodes) && group.Selects(affinities, "") {
		sites = append(sites, Site{Group: group.Ref})
	}
	return sites
}

// SiteOf is the node of a seat.
func SiteOf(seat fleet.Seat) Site {
	return Site{Group: seat.Group, Node: seat.Node}
}
