package partners

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Reach is the nodes on which some affinities let a VM start.
type Reach struct {
	NodeRefs map[placement.NodeRef]bool
	// inOrder has the same nodes, for a reach that Reaches has made.
	inOrder []placement.NodeRef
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
	return r.mayMeetUnseen(other)
}

func (r *Reach) mayMeetUnseen(other *Reach) bool {
	isOnNodes := func(r *Reach) bool { return r.unknown || len(r.NodeRefs) > 0 }
	return r.unknown && isOnNodes(other) || other.unknown && isOnNodes(r)
}

// mayMeet reports whether the reach has one node of another, or may have.
func (r *Reach) mayMeet(other *Reach, node placement.NodeRef) bool {
	return r.NodeRefs[node] || r.mayMeetUnseen(other)
}

// Tally counts VMs by their reaches, of which even a large set has few.
type Tally map[*Reach]int

// Fullest finds the node of a reach that the most VMs may match, and counts them.
func (t Tally) Fullest(within *Reach) (fullest placement.NodeRef, most int) {
	// The zero node stands for those that could not be read.
	for _, node := range append(slices.Clip(within.inOrder), placement.NodeRef{}) {
		count := 0
		for reach, vms := range t {
			if reach.mayMeet(within, node) {
				count += vms
			}
		}
		if count > most {
			fullest, most = node, count
		}
	}
	return fullest, most
}

func compareNodes(a, b placement.NodeRef) int {
	return cmp.Or(a.Group.Compare(b.Group), fleet.CompareNames(a.Node, b.Node))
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
	byNode   map[placement.NodeRef]*Reach
}

func NewReaches(snapshot *fleet.Snapshot) Reaches {
	return Reaches{snapshot, map[string]*Reach{}, map[placement.NodeRef]*Reach{}}
}

// Only gives the reach of one node, or for the zero node of none.
func (rs Reaches) Only(node placement.NodeRef) *Reach {
	if rs.byNode[node] == nil {
		rs.byNode[node] = &Reach{NodeRefs: map[placement.NodeRef]bool{node: true}}
		delete(rs.byNode[node].NodeRefs, placement.NodeRef{})
		rs.byNode[node].inOrder = slices.Collect(maps.Keys(rs.byNode[node].NodeRefs))
	}
	return rs.byNode[node]
}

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
	r.inOrder = slices.SortedFunc(maps.Keys(r.NodeRefs), compareNodes)
	return r
}
