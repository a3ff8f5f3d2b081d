package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// google stands for the service in tests of whole runs. It keeps its own account of the nodes.
type google struct {
	groups []*fleet.NodeGroup
	random *rand.Rand
	// spare is what best fit keeps smallest. If it is nil, any node that fits may be picked.
	spare func(left, size fleet.Shape) float64
}

var spares = []func(left, size fleet.Shape) float64{
	func(left, _ fleet.Shape) float64 { return float64(left.CPUs) },
	func(left, _ fleet.Shape) float64 { return float64(left.MemoryMB) },
	func(left, size fleet.Shape) float64 {
		return float64(left.CPUs)/float64(size.CPUs) + float64(left.MemoryMB)/float64(size.MemoryMB)
	},
}

func copyOf(group *fleet.NodeGroup) *fleet.NodeGroup {
	copied := *group
	copied.Nodes = slices.Clone(group.Nodes)
	for i := range copied.Nodes {
		copied.Nodes[i].Residents = slices.Clone(group.Nodes[i].Residents)
	}
	return &copied
}

// start puts a VM on a node. It returns false if the start is refused.
func (g *google) start(vm fleet.Ref, need Need) (node string, started bool) {
	if len(need.Groups) == 0 {
		return "", true
	}
	var best *fleet.Node
	var canGrow *fleet.NodeGroup
	least := 0.0
	for _, group := range g.groups {
		if !slices.Contains(need.Groups, group.Ref) {
			continue
		}
		empty := 0
		for _, n := range group.Nodes {
			empty += 1 - min(1, len(n.Residents))
		}
		for _, i := range g.random.Perm(len(group.Nodes)) {
			n := &group.Nodes[i]
			left := group.Size.Minus(n.Used())
			heldBack := len(n.Residents) == 0 && empty <= group.Policy.Holdback(len(group.Nodes))
			if heldBack || !left.Holds(need.Shape) || !group.Selects(need.Affinities, n.Name) {
				continue
			}
			spare := 0.0
			if g.spare != nil {
				spare = g.spare(left, group.Size)
			}
			if best == nil || spare < least {
				best, least = n, spare
			}
		}
		if len(group.Nodes) < group.MaxNodes && group.Size.Holds(need.Shape) && group.Selects(need.Affinities, "") {
			canGrow = group
		}
	}
	if best == nil && canGrow != nil {
		canGrow.Nodes = append(canGrow.Nodes, fleet.Node{Name: fmt.Sprint(canGrow.Name, "-added-", len(canGrow.Nodes))})
		best = &canGrow.Nodes[len(canGrow.Nodes)-1]
	}
	if best == nil {
		return "", false
	}
	best.Residents = append(best.Residents, fleet.Resident{Ref: vm, Shape: need.Shape})
	return best.Name, true
}

func (g *google) stop(vm fleet.Ref) {
	for _, group := range g.groups {
		for i := range group.Nodes {
			group.Nodes[i].Residents = slices.DeleteFunc(group.Nodes[i].Residents, func(r fleet.Resident) bool { return r.Ref == vm })
		}
	}
}

// moveLive keeps the old room until the VM has the new one.
func (g *google) moveLive(vm fleet.Ref, need Need) (node string, moved bool) {
	matching := ""
	for _, group := range g.groups {
		occupancy, isOnNode := fleet.Residences([]*fleet.NodeGroup{group})[vm]
		if isOnNode && slices.Contains(need.Groups, group.Ref) && group.Selects(need.Affinities, occupancy.Node) {
			matching = occupancy.Node
		}
	}
	// Whether a VM leaves a node that still matches is not known. If it finds no other, it stays.
	if matching != "" && g.random.IntN(2) == 0 {
		return matching, true
	}
	arriving := fleet.Ref{Name: "arriving"}
	if node, moved = g.start(arriving, need); !moved {
		return matching, matching != ""
	}
	g.stop(vm)
	for _, group := range g.groups {
		for _, n := range group.Nodes {
			if at := slices.IndexFunc(n.Residents, func(r fleet.Resident) bool { return r.Ref == arriving }); at >= 0 {
				n.Residents[at].Ref = vm
			}
		}
	}
	return node, true
}

// outcome is how a run on google went.
type outcome struct {
	moved, skipped, putBack, mostInFlight int
	// refused lists the starts that found no room.
	refused []string
	// nodes has where each VM that was planned ended, and added how many nodes were added beyond the plan.
	nodes map[fleet.Ref]string
	added int
}

// run carries a solution out as a dispatcher would. Flights land in any order, and failsOneIn of them go back.
func (g *google) run(items []Item, solution *Solution, width, failsOneIn int) outcome {
	planned := Bookings{Growth: map[fleet.Ref]int{}, Width: width}
	for _, i := range solution.Order {
		planned.Items, planned.Batches = append(planned.Items, items[i]), append(planned.Batches, solution.Predictions[i].Batch)
	}
	result := outcome{nodes: map[fleet.Ref]string{}}
	for _, load := range solution.Loads {
		if load.Name == "" {
			planned.Growth[load.Group]++
			result.added--
		}
	}
	ledger := NewLedger(slices.Clone(g.groups), planned)
	for i, group := range g.groups {
		g.groups[i], result.added = copyOf(group), result.added-len(group.Nodes)
	}
	r := &testRun{google: g, outcome: &result, ledger: ledger, waiting: slices.Clone(planned.Items), width: width}
	for len(r.waiting)+len(r.flying) > 0 {
		before := len(r.waiting)
		if r.admit(false); len(r.flying) == 0 && len(r.waiting) == before {
			r.admit(true)
		}
		if len(r.flying) > 0 {
			r.landOne(failsOneIn > 0 && g.random.IntN(failsOneIn) == 0)
		}
	}
	for _, group := range g.groups {
		result.added += len(group.Nodes)
	}
	return result
}

type testRun struct {
	*google
	*outcome
	ledger          *Ledger
	waiting, flying []Item
	width           int
}

func (r *testRun) admit(outOfTurn bool) {
	busy := map[string]bool{}
	for _, item := range r.flying {
		busy[item.Line] = true
	}
	for at := 0; at < len(r.waiting) && len(r.flying) < r.width; {
		item := r.waiting[at]
		if item.Wave != r.waiting[0].Wave || len(r.flying) > 0 && item.Wave != r.flying[0].Wave {
			return
		}
		verdict := Wait
		if item.Line == "" || !busy[item.Line] {
			verdict = r.ledger.Booking(item.Ref).Admit(outOfTurn)
		}
		switch verdict {
		case Wait:
			busy[item.Line] = true
			at++
			continue
		case NoRoom:
			r.ledger.Booking(item.Ref).Close()
			r.skipped++
		case Go:
			busy[item.Line], r.flying = true, append(r.flying, item)
			r.mostInFlight = max(r.mostInFlight, len(r.flying))
			if !item.Live {
				r.stop(item.Ref)
			}
		}
		if r.waiting = slices.Delete(r.waiting, at, at+1); outOfTurn {
			return
		}
	}
}

func (r *testRun) landOne(fails bool) {
	at := r.random.IntN(len(r.flying))
	item := r.flying[at]
	r.flying = slices.Delete(r.flying, at, at+1)
	arrive := r.start
	if item.Live {
		arrive = r.moveLive
	}
	node, started := arrive(item.Ref, item.To)
	if started && fails {
		r.stop(item.Ref)
		node, started = r.start(item.Ref, item.Back)
		r.putBack++
	} else {
		r.moved++
	}
	if !started {
		r.refused = append(r.refused, item.Name)
	}
	r.nodes[item.Ref] = node
	for _, group := range r.groups {
		r.ledger.Update(copyOf(group))
	}
	r.ledger.Booking(item.Ref).Land(!fails, node)
}
