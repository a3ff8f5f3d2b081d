package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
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
)

// Narrowing says why a VM has to wait, and whose nodes are short of room.
type Narrowing struct {
	Squeeze Squeeze
	Group   fleet.Ref
}

// Narrowing explains the Wait that Admit has just given.
func (b *Booking) Narrowing() Narrowing {
	c, item := b.contest, b.item
	narrowing := Narrowing{Squeeze: TightPacking}
	needs := []Need{c.items[item].To, c.items[item].Back}
	if c.stalledAt <= c.turns[item] {
		flying := append(slices.Clip(c.flying), item)
		narrowing.Squeeze = CrowdedTarget
		if c.onTargets(slices.Concat(flying, c.passedBy(item))).safeInAnyOrder(c.without(c.free, []int{item})) {
			narrowing.Squeeze = CrowdedHome
			slices.Reverse(needs)
		}
	}
	// A VM that needs no node is in a contest where none ever waits.
	narrowing.Group = slices.Concat(needs[0].Groups, needs[1].Groups)[0]
	return narrowing
}

// OneMoreNodeHelps reports whether the rest of the VM's contest would take fewer rounds if the group had another node.
func (b *Booking) OneMoreNodeHelps(group fleet.Ref) bool {
	now := b.contest
	larger := &contest{
		groups: WithOneMoreNode(now.groups, group), plannedSizes: now.plannedSizes, items: now.items, keys: now.keys, width: now.width,
		waiting: slices.Clone(now.waiting), turns: slices.Clone(now.turns), flying: now.flying, landed: slices.Clone(now.landed),
	}
	larger.recount()
	larger.leaveCourse()
	larger.review()
	return larger.outlook != adrift && larger.roundsLeft() < now.roundsLeft()
}

func (c *contest) roundsLeft() int {
	rounds, _ := c.rehearse(c.free, c.flying, c.inRounds(c.waiting), weighings[0], inTurn)
	switch c.outlook {
	case packed:
		return max(rounds, len(slices.Compact(pick(c.batches, c.waiting))))
	case adrift:
		return len(c.waiting)
	}
	return rounds
}
