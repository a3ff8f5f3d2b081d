package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func emptyGroup(name string, nodes int) *fleet.NodeGroup {
	group := &fleet.NodeGroup{Ref: fleet.Ref{Name: name}, Policy: fleet.DefaultPolicy}
	group.Size = n2Node
	for n := range nodes {
		group.Nodes = append(group.Nodes, fleet.Node{Name: fmt.Sprint(name, "-", n)})
	}
	return group
}

func needOf(shape fleet.Shape, group *fleet.NodeGroup) Need {
	return Need{Shape: shape, Groups: []fleet.Ref{group.Ref}}
}

// drawEstate gives VMs that move between two groups and shared hosts: some live, some within their group, some to named nodes.
func drawEstate(t *rapid.T) (*google, []Item) {
	g := &google{random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
	for _, name := range []string{"a", "b"} {
		group := emptyGroup(name, rapid.IntRange(1, 5).Draw(t, "nodes"))
		switch rapid.IntRange(0, 4).Draw(t, "kind") {
		case 0:
			group.MaxNodes = len(group.Nodes) + 2
		case 1:
			group.Policy = fleet.MigrateWithinGroup
		}
		g.groups = append(g.groups, group)
	}
	places := []*fleet.NodeGroup{nil, g.groups[0], g.groups[1]}
	items := make([]Item, rapid.IntRange(2, 16).Draw(t, "vms"))
	for i := range items {
		item, shape := &items[i], drawShape(t)
		shape.LocalSSDGB = 0
		item.Ref, item.Line = fleet.Ref{Name: fmt.Sprint("vm", i)}, rapid.SampledFrom([]string{"", "", "db", "web"}).Draw(t, "ha")
		if home := rapid.SampledFrom(places).Draw(t, "home"); home != nil {
			if _, isOnNode := g.start(item.Ref, needOf(shape, home)); isOnNode {
				item.Back = needOf(shape, home)
			}
		}
		if target := rapid.SampledFrom(places).Draw(t, "target"); target != nil {
			item.To, item.Live = needOf(shape, target), rapid.IntRange(0, 3).Draw(t, "live") == 0
			if target.Policy.AllowsNodeNames() && item.Line != "" {
				item.To.Affinities = fleet.Affinities{}.Narrowed(fleet.KeyNode, fmt.Sprint(target.Name, "-", i%2), fmt.Sprint(target.Name, "-", i%2+2))
			}
		}
		if i > 0 {
			item.Wave = items[i-1].Wave + rapid.SampledFrom([]int{0, 0, 0, 0, 0, 1}).Draw(t, "wave")
		}
	}
	return g, items
}

// checkMany is rapid.Check on ten times as many cases.
func checkMany(t *testing.T, property func(*rapid.T)) {
	for seed := range 10 {
		setSeed(seed + 1)
		rapid.Check(t, property)
	}
	setSeed(1)
}

func TestNoStartOrWayBackIsRefusedWhereverTheOthersLand(t *testing.T) {
	var overlapped, putBack, live int
	checkMany(t, func(t *rapid.T) {
		g, items := drawEstate(t)
		width := rapid.IntRange(1, 8).Draw(t, "width")
		solution := Solve(g.groups, items, Pace{Width: width})
		got := g.run(items, solution, width, 4)
		if len(got.refused) > 0 {
			t.Fatalf("%v found no room", got.refused)
		}
		overlapped, putBack = overlapped+min(1, got.mostInFlight/3), putBack+got.putBack
		live += len(slices.DeleteFunc(solution.Order, func(i int) bool { return !items[i].Live }))
	})
	if overlapped < 100 || putBack < 100 || live < 100 {
		t.Errorf("%d runs overlapped, %d VMs were put back and %d went live", overlapped, putBack, live)
	}
}

func TestWhatIsPlannedMovesAndBuysNoMoreNodes(t *testing.T) {
	var moved, grown int
	checkMany(t, func(t *rapid.T) {
		g, items := drawEstate(t)
		g.spare = spares[rapid.IntRange(0, len(spares)-1).Draw(t, "weighing")]
		// How Google breaks a tie between equally full nodes is known to nobody, and decides what fits once VMs name nodes or leave them.
		for i := range items {
			items[i].To.Affinities, items[i].Back = nil, Need{}
			items[i].Ref.Name += "-from-shared-hosts"
		}
		solution := Solve(g.groups, items, Pace{Width: 8})
		if slices.ContainsFunc(solution.Predictions, func(s Prediction) bool { return s.Doubtful }) {
			return
		}
		got := g.run(items, solution, 8, 0)
		if got.skipped > 0 || got.added > 0 {
			t.Fatalf("%d VMs were skipped, and %d nodes added beyond the plan", got.skipped, got.added)
		}
		moved += got.moved
		grown += len(slices.DeleteFunc(solution.Loads, func(load plan.NodeLoad) bool { return load.Name != "" }))
	})
	if moved < 1000 || grown < 20 {
		t.Errorf("%d VMs moved, and %d nodes were added", moved, grown)
	}
}

// mixedItems gives VMs of 2 to 32 vCPUs, and as few nodes as leave them no fuller than that.
func mixedItems(random *rand.Rand, vms, percentFull int) (*fleet.NodeGroup, []Item) {
	items, total := make([]Item, vms), 0
	for i := range items {
		cpus := 2 << random.IntN(5)
		shape := fleet.Shape{CPUs: cpus, MemoryMB: cpus * 1024 << random.IntN(4), VMs: 1}
		items[i], total = Item{Ref: fleet.Ref{Name: fmt.Sprint("vm", i)}, To: needOf(shape, emptyGroup("g", 0))}, total+cpus
	}
	return emptyGroup("g", (total*100/percentFull+n2Node.CPUs-1)/n2Node.CPUs), items
}

func TestFullNodesKeepTheWidthWithWavesAndPairs(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		group, items := mixedItems(random, 120, 95)
		for i := range items {
			items[i].Wave, items[i].Line = i/60, fmt.Sprint("pair", i/2)
		}
		g := &google{groups: []*fleet.NodeGroup{group}, random: random, spare: spares[int(seed)%len(spares)]}
		got := g.run(items, Solve(g.groups, items, Pace{Width: 30}), 30, 0)
		if got.moved != len(items) || got.mostInFlight != 30 || len(got.refused) > 0 {
			t.Errorf("seed %d: %d moved, at most %d at once, and %v were refused", seed, got.moved, got.mostInFlight, got.refused)
		}
	}
}

func TestTheCanaryStaysFirstAndTheLargeFollow(t *testing.T) {
	group, items := mixedItems(rand.New(rand.NewPCG(1, 0)), 60, 87)
	items[0].To.Shape = fleet.Shape{CPUs: 2, MemoryMB: 2048, VMs: 1}
	order := Solve([]*fleet.NodeGroup{group}, items, Pace{Width: 20, Canaries: 1}).Order
	largerFirst := func(a, b int) int { return items[b].To.Shape.CPUs - items[a].To.Shape.CPUs }
	if order[0] != 0 || len(order) != len(items) || !slices.IsSortedFunc(order[1:], largerFirst) {
		t.Errorf("the order is %v", order)
	}
}

func TestALongHAGroupBeginsInTime(t *testing.T) {
	group, items := mixedItems(rand.New(rand.NewPCG(1, 0)), 40, 30)
	for i := 36; i < 40; i++ {
		items[i].Line = "last"
	}
	order := Solve([]*fleet.NodeGroup{group}, items, Pace{Width: 10}).Order
	for round := range 4 {
		if at := slices.Index(order, 36+round); at/10 != round {
			t.Errorf("member %d is in round %d of %v", round, at/10, order)
		}
	}
}
