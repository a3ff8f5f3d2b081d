package partners

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Reach is the nodes on which some affinities let a VM start.
type Reach struct {
	NodeRefs map[placement.NodeRef]bool
	// unknown is set if the nodes that it may match could not all be read.
	unknown bool
}

// Overlaps reports whether some node may be in both.
func (r *Reach) Overlaps(other *Reach) bool {
	for nodeRef := range r.NodeRefs {
		if other.NodeRefs[nodeRef] {
			return true
		}
	}
	isOnNodes := func(r *Reach) bool { return r.unknown || len(r.NodeRefs) > 0 }
	return r.unknown && isOnNodes(other) || other.unknown && isOnNodes(r)
}

// SpansGroups reports whether its nodes are in several groups.
func (r *Reach) SpansGroups() bool {
	groups := map[fleet.Ref]bool{}
	for nodeRef := range r.NodeRefs {
		groups[nodeRef.Group] = true
	}
	return len(groups) > 1
}

// Reaches works each reach out once, so that VMs with the same affinities have the same pointer.
type Reaches struct {
	snapshot *fleet.Snapshot
	known    map[string]*Reach
}

func NewReaches(snapshot *fleet.Snapshot) Reaches { return Reaches{snapshot, map[string]*Reach{}} }

// Of gives the reach of a VM with these affinities.
func (rs Reaches) Of(vm fleet.Ref, affinities fleet.Affinities) *Reach {
	owner := affinities.Owner(vm.Project)
	key := fmt.Sprint(owner, " ", vm.Zone, " ", affinities)
	if rs.known[key] != nil {
		return rs.known[key]
	}
	r := &Reach{NodeRefs: map[placement.NodeRef]bool{}}
	rs.known[key] = r
	if len(affinities) == 0 {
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
		for _, nodeRef := range placement.MatchingNodes(group, affinities) {
			r.NodeRefs[nodeRef] = true
		}
	}
	return r
}
