package placement

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func TestMain(m *testing.M) {
	// The same cases every time, unless the command line gives another seed.
	setSeed(1)
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func setSeed(seed int) { _ = flag.Set("rapid.seed", fmt.Sprint(seed)) }

func drawShape(t *rapid.T) fleet.Shape {
	cpus := 2 * rapid.IntRange(1, 24).Draw(t, "cpus")
	return fleet.Shape{CPUs: cpus, MemoryMB: cpus * 1024 * rapid.IntRange(1, 12).Draw(t, "ratio"), VMs: 1, LocalSSDGB: 375 * rapid.SampledFrom([]int{0, 0, 0, 8}).Draw(t, "ssd")}
}

func drawFleet(t *rapid.T) ([]*fleet.NodeGroup, []Item) {
	group := &fleet.NodeGroup{Ref: fleet.Ref{Name: "g"}, Policy: rapid.SampledFrom([]fleet.GroupPolicy{fleet.DefaultPolicy, fleet.MigrateWithinGroup}).Draw(t, "policy")}
	group.Size = fleet.Shape{CPUs: 80, MemoryMB: 640 * 1024, VMs: rapid.SampledFrom([]int{4, 80}).Draw(t, "ceiling"), LocalSSDGB: 6000}
	for n := range rapid.IntRange(1, 4).Draw(t, "nodes") {
		node := fleet.Node{Name: fmt.Sprint("n", n)}
		if rapid.Bool().Draw(t, "occupied") {
			node.Residents = []fleet.Resident{{Ref: fleet.Ref{Name: node.Name + "-resident"}, Shape: drawShape(t)}}
		}
		group.Nodes = append(group.Nodes, node)
	}
	items := make([]Item, rapid.IntRange(1, 10).Draw(t, "vms"))
	for i := range items {
		items[i] = Item{Ref: fleet.Ref{Name: fmt.Sprint("vm", i)}, To: Need{Shape: drawShape(t), Groups: []fleet.Ref{group.Ref}}, Line: rapid.SampledFrom([]string{"", "", "db"}).Draw(t, "ha")}
		if i > 0 {
			items[i].Wave = items[i-1].Wave + rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "wave")
		}
		if rapid.IntRange(0, 9).Draw(t, "pinned") == 9 {
			items[i].To.Affinities = fleet.Affinities{{Key: fleet.KeyNode, Operator: fleet.In, Values: []string{"n0"}}}
		}
	}
	return []*fleet.NodeGroup{group}, items
}

func TestSolutionsKeepEveryLimitAndOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups, items := drawFleet(t)
		solution := Solve(groups, items, Pace{Width: 4})
		if again := Solve(groups, items, Pace{Width: 4}); !reflect.DeepEqual(solution.Predictions, again.Predictions) || !slices.Equal(solution.Order, again.Order) {
			t.Fatal("the same input gave two plans")
		}
		used := map[string]fleet.Shape{}
		for _, node := range groups[0].Nodes {
			used[node.Name] = node.Used()
		}
		wave, partner := 0, -1
		for _, i := range solution.Order {
			node := solution.Predictions[i].Node
			if used[node] = used[node].Plus(items[i].To.Shape); !groups[0].Size.Holds(used[node]) || !groups[0].Selects(items[i].To.Affinities, node) {
				t.Fatalf("%s does not fit on %s", items[i].Name, node)
			}
			if items[i].Wave < wave || items[i].Line != "" && i < partner {
				t.Fatalf("%v is out of order", solution.Order)
			}
			if wave = items[i].Wave; items[i].Line != "" {
				partner = i
			}
		}
		for i, prediction := range solution.Predictions {
			if (prediction.Shortage == nil) != slices.Contains(solution.Order, i) {
				t.Fatalf("%s is both, or neither, placed and left over", items[i].Name)
			}
		}
	})
}

// refusable tries every order of the demands, and every node that each could get.
func refusable(free room, demands []demand) bool {
	for k, d := range demands {
		fitting := slices.DeleteFunc(slices.Clone(d.class.nodes), func(n int) bool { return !free[n].Holds(d.shape) })
		rest := slices.Delete(slices.Clone(demands), k, k+1)
		if len(fitting) == 0 || slices.ContainsFunc(fitting, func(n int) bool {
			free.take(n, d.shape)
			defer free.give(n, d.shape)
			return refusable(free, rest)
		}) {
			return true
		}
	}
	return false
}

func TestSafeMeansThatNoOrderIsRefused(t *testing.T) {
	safe := 0
	checkMany(t, func(t *rapid.T) {
		groups, items := drawFleet(t)
		b := newUsableNodes(groups)
		var demands []demand
		rs := &competitors{}
		for _, item := range items[:min(len(items), 5)] {
			rs.add(competitor{to: b.demand(item.To, item.To.key())})
			if demands = append(demands, b.demand(item.To, item.To.key())); rs.safeInAnyOrder(b.free) {
				if safe++; refusable(b.free, demands) {
					t.Fatalf("%v was called safe on %v", demands, b.free)
				}
			}
		}
	})
	if safe < 100 {
		t.Errorf("only %d cases were safe", safe)
	}
}
