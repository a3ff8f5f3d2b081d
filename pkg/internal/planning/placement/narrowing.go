package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Constraint is the way in which the room on the nodes keeps a run narrow.
type Constraint int

const (
	// TightPacking means that the VMs fit only if they land in a certain order.
	TightPacking Constraint = iota
	// CrowdedTarget means that with more VMs in flight a start could be refused.
	CrowdedTarget
	// CrowdedHome means that with more in flight one might find no room on its way back.
	CrowdedHome
	// NoPins means that the VMs reach their nodes only by best fit, one after another.
	NoPins
)

// Narrowing says why a VM has to wait, and whose nodes are short of room.
type Narrowing struct {
	Constraint Constraint
	Group      fleet.Ref
}

// Narrowing explains the Wait that Admit has just given. It means nothing at any other time.
func (b *Booking) Narrowing() Narrowing {
	c, item := b.capacityDomain, b.item
	narrowing := Narrowing{Constraint: TightPacking}
	needs := []Need{c.items[item].To, c.items[item].Back}
	if c.goesInTurn {
		narrowing.Constraint = NoPins
	} else if c.stalledAt <= c.turns[item] {
		flying := append(slices.Clip(c.flying), item)
		narrowing.Constraint = CrowdedTarget
		if c.onTargets(slices.Concat(flying, c.passedBy(item))).safeInAnyOrder(c.without(c.free, []int{item})) {
			narrowing.Constraint = CrowdedHome
			slices.Reverse(needs)
		}
	}
	// A VM that needs no node is in a capacity domain where none ever waits.
	narrowing.Group = slices.Concat(needs[0].Groups, needs[1].Groups)[0]
	return narrowing
}
