package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Squeeze is the way in which the room on the nodes keeps a run narrow.
type Squeeze int

// The squeezes.
const (
	// TightPacking means that the VMs fit only if they land in a certain order.
	TightPacking Squeeze = iota
	// CrowdedTarget means that with more VMs in flight a start could be refused.
	CrowdedTarget
	// CrowdedHome means that with more in flight one might find no room on its way back.
	CrowdedHome
	// NoPins means that the VMs reach their nodes only by best fit, one after another.
	NoPins
)

// Narrowing says why a VM has to wait, and whose nodes are short of room.
type Narrowing struct {
	Squeeze Squeeze
	Group   fleet.Ref
}

// Narrowing explains the Wait that Admit has just given. It means nothing at any other time.
func (b *Booking) Narrowing() Narrowing {
	c, item := b.capacityDomain, b.item
	narrowing := Narrowing{Squeeze: TightPacking}
	needs := []Need{c.items[item].To, c.items[item].Back}
	if c.goesInTurn {
		narrowing.Squeeze = NoPins
	} else if c.stalledAt <= c.turns[item] {
		flying := append(slices.Clip(c.flying), item)
		narrowing.Squeeze = CrowdedTarget
		if c.onTargets(slices.Concat(flying, c.passedBy(item))).safeInAnyOrder(c.without(c.free, []int{item})) {
			narrowing.Squeeze = CrowdedHome
			slices.Reverse(needs)
		}
	}
	// A VM that needs no node is in a capacity domain where none ever waits.
	narrowing.Group = slices.Concat(needs[0].Groups, needs[1].Groups)[0]
	return narrowing
}

// OneMoreNodeHelps reports whether the VMs of its capacity domain that have yet to land would take fewer rounds if the group had another node.
func (b *Booking) OneMoreNodeHelps(group fleet.Ref) bool {
	c := b.capacityDomain
	return !c.goesInTurn && c.roundsOn(WithOneMoreNode(c.groups, group)) < c.roundsOn(c.groups)
}

// roundsOn counts the rounds that would be left on other nodes, if those in flight had not begun.
func (c *capacityDomain) roundsOn(groups []*fleet.NodeGroup) int {
	unlanded := slices.Concat(c.flying, c.waiting)
	slices.SortFunc(unlanded, func(a, b int) int { return c.turns[a] - c.turns[b] })
	other := &capacityDomain{
		groups: groups, plannedSizes: c.plannedSizes, items: c.items, keys: c.keys, width: c.width,
		waiting: unlanded, turns: slices.Clone(c.turns), landed: slices.Clone(c.landed),
	}
	other.recount()
	other.leaveCourse()
	other.review()
	rounds, _ := other.rehearse(other.free, nil, other.inRounds(other.waiting), weighings[0], inTurn)
	if other.forecast == needsRepacking {
		return max(rounds, len(slices.Compact(pick(c.batches, unlanded))))
	}
	return rounds
}
