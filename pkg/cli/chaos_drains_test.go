package cli

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfDrains empties nodes of random groups, among faults, kills and other commands, and judges from the simulator's side.
func TestChaosOfDrains(t *testing.T) {
	var emptied atomic.Int64
	t.Cleanup(func() {
		if !strings.Contains(flag.Lookup("test.run").Value.String(), "/") && emptied.Load() < int64(*seeds/2) {
			t.Errorf("only %d nodes were emptied", emptied.Load())
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { emptied.Add(int64(newDrainChaos(t, uint64(seed)).play())) })
		})
	}
}

type drainChaos struct {
	*chaos
	world sim.World
}

func newDrainChaos(t *testing.T, seed uint64) drainChaos {
	c := &chaos{random: rand.New(rand.NewPCG(seed, 16)), original: map[string]compute.VMState{}}
	nodes, policy := 3+c.random.IntN(3), pick(c.random, compute.DefaultPolicy, compute.DefaultPolicy, compute.DefaultPolicy, compute.MigrateWithinGroup)
	world := sim.World{
		Seed: seed,
		Timing: core.Timing{
			Stop: 30 * time.Second, SetScheduling: time.Second, Start: 8 * time.Second, Update: 20 * time.Second,
			Other: 5 * time.Second, Jitter: 10 * time.Second,
		},
		Behaviour: core.Behaviour{
			LiveUpdateMoves: c.oneIn(3), Weighing: pick(c.random, core.WeighCPU, core.WeighMemory, core.WeighSum), LastNodeWinsTies: c.oneIn(3),
			ListStoppedVMs: c.oneIn(3), OmitConsumptionData: c.oneIn(4), NoOperationList: c.oneIn(5), RefuseWhileBusy: c.oneIn(4),
			ReadLag: pick(c.random, 0, 0, 3*time.Second),
		},
		Groups: []compute.Group{{Name: "prod", Nodes: nodes + 1, Policy: policy}},
		VMs: []compute.VM{{
			Name: "idle", Status: compute.Terminated, NodeGroup: "prod", MachineType: "n2-standard-32", Labels: map[string]string{"ha": "alone"},
		}},
	}
	for node := 1; node <= nodes; node++ {
		for place := range 1 + c.random.IntN(3) {
			vm := compute.VM{
				Name: fmt.Sprint("vm-", len(world.VMs)), Node: fmt.Sprint("prod-", node),
				MachineType:       pick(c.random, "n2-standard-4", "n2-highmem-8", "n2-highcpu-16", "n2-standard-16"),
				OnHostMaintenance: pick(c.random, compute.Migrate, compute.Migrate, compute.Migrate, compute.Terminate),
			}
			if place == 0 && c.oneIn(2) {
				vm.Labels = map[string]string{"ha": pick(c.random, "db", "web")}
			}
			world.VMs = append(world.VMs, vm)
		}
	}
	c.flags = pick(c.random, "consolidate --node-group prod", "consolidate --node-group prod --spare-nodes 1", "drain prod-2", "drain prod-1 prod-3")
	if strings.HasPrefix(c.flags, "drain") && policy == compute.DefaultPolicy && seed%2 == 0 {
		// With no empty node, and the others nearly full, the drain has to buy.
		c.flags, world.Groups[0].Nodes = c.flags+" --create-nodes 3", nodes
		for node := 1; node <= nodes; node++ {
			world.VMs = append(world.VMs, compute.VM{
				Name: fmt.Sprint("vm-", len(world.VMs)), Node: fmt.Sprint("prod-", node), MachineType: "n2-standard-32",
				OnHostMaintenance: compute.Migrate,
			})
		}
	}
	c.setUp(t, world)
	c.flags += fmt.Sprintf(" --ha-group-label ha --skip-blocked --step-timeout 4m --parallel %d --max-failures %d %s",
		1+c.random.IntN(4), c.random.IntN(3), pick(c.random, "", "--delete-nodes"))
	return drainChaos{c, world}
}

func (c drainChaos) addFaults() {
	for range c.random.IntN(4) {
		calls := []string{"instances.update", "instances.update", "instances.stop", "instances.setScheduling", "nodeGroups.deleteNodes", "nodeGroups.addNodes"}
		fault := core.Fault{Call: pick(c.random, calls...), Skip: c.random.IntN(4), Times: 1 + c.random.IntN(2)}
		c.addFaultOfAnyKind(fault, []core.FaultKind{core.OpInternalError, core.Forbidden, core.NoEffect},
			"instances.get", "nodeGroups.listNodes", "zoneOperations.wait")
	}
}

func (c drainChaos) command(line string, mayBeKilled bool) result {
	return c.tryAmongKills(line, "json", mayBeKilled, 250)
}

func (c drainChaos) checkPartnersAreApart(last result, rolledBack bool) {
	// Google places a VM that is put back, and may move one whose pin a rollback removes. The report then has to show it.
	wasPutBack := slices.ContainsFunc(c.log, func(command string) bool {
		hadNoEffect := !strings.HasPrefix(command, "rollback") && strings.Contains(command, ": rolled-back, down")
		return hadNoEffect || strings.Contains(command, "putting it back")
	})
	wasPlacedByGoogle := wasPutBack || rolledBack && c.world.Behaviour.LiveUpdateMoves
	isExcused := wasPlacedByGoogle && strings.Contains(last.Stdout, "are on one node")
	seen := map[string]string{}
	for _, spec := range c.world.VMs {
		vm, _ := c.VM(testbed.Key(spec.Name))
		if place := spec.Labels["ha"] + "@" + vm.Node; spec.Labels["ha"] != "" && vm.Node != "" {
			if other := seen[place]; other != "" && !isExcused {
				c.t.Errorf("%s and %s are together on %s", other, vm.Name, vm.Node)
			}
			seen[place] = vm.Name
		}
	}
}

// play returns how many nodes were emptied.
func (c drainChaos) play() (emptied int) {
	defer func() {
		if c.t.Failed() {
			c.t.Logf("%s\n%+v\n%s", c.flags, c.world.Behaviour, strings.Join(c.log, "\n"))
		}
	}()
	planned := c.do(0, "nodes "+c.flags+" --dry-run --out $DIR/plan").Report(c.t)
	c.addFaults()
	// A plan with nothing to do begins no run.
	for try := 0; c.latestRun() == "" && try < 10; try++ {
		c.command("apply $DIR/plan", true)
	}
	if c.latestRun() == "" {
		return 0
	}
	for range c.random.IntN(3) {
		c.command(pick(c.random, "resume latest", "resume latest --retry-failed"), true)
	}
	finish, rollsBack := "resume latest --retry-failed", c.oneIn(4)
	if rollsBack {
		finish = "rollback latest"
		c.command(finish, true)
	}
	c.ClearFaults()
	time.Sleep(time.Until(c.Idle()) + 15*time.Minute)
	next := c.command(finish+" --max-failures 100% --canary 0", false)
	if c.world.Behaviour.NoOperationList && next.Code == 5 && strings.Contains(next.Stderr, "may be queued until") {
		// The user does as the rollback says, and comes back once an unanswered move can no longer land.
		time.Sleep(time.Hour)
	}
	last := c.command(finish+" --skip-blocked", false)
	c.settle()
	if !strings.Contains(last.Stdout, `"runId"`) {
		c.t.Fatalf("the last command gave exit %d and no run", last.Code)
	}
	c.checkVMs(last, rollsBack)
	c.checkPartnersAreApart(last, rollsBack)
	emptied = c.checkNodes(planned, last.Code == 0 && !rollsBack && last.Count("blocked") == 0)
	c.checkStoppedVMCanStart()
	return emptied
}

func (c drainChaos) checkVMs(last result, rolledBack bool) {
	pinned := map[string]bool{}
	for _, e := range last.Entries() {
		pinned[e.Name] = len(e.LiftCommands) > 0
		if e.Outcome == "incomplete" && last.Code == 0 && !rolledBack {
			c.t.Errorf("exit 0 with %s incomplete", e.Name)
		}
	}
	pairs := map[string][]compute.VMState{}
	for _, spec := range c.world.VMs {
		vm, was := c.Named(spec.Name), c.original[spec.Name]
		pairs[spec.Labels["ha"]] = append(pairs[spec.Labels["ha"]], vm)
		hasItsOwn := reflect.DeepEqual(vm.Affinities, was.Affinities)
		// A rollback leaves the pin that keeps a VM from its partner.
		owesUnpin := rolledBack && !hasItsOwn && last.Entry(vm.Name).Outcome != "blocked"
		if vm.Status != was.Status || hasItsOwn == pinned[vm.Name] || owesUnpin {
			c.t.Errorf("%s ends %s with %s, and the report has it pinned: %t", vm.Name, vm.Status, vm.Scheduling, pinned[vm.Name])
		}
		if goesLive := spec.OnHostMaintenance == compute.Migrate && c.world.Groups[0].Policy == compute.DefaultPolicy; goesLive && vm.Stops > 0 {
			c.t.Errorf("%s was stopped", vm.Name)
		}
		mayKeepPin := spec.OnHostMaintenance == compute.Terminate || c.world.Behaviour.LiveUpdateMoves
		if !hasItsOwn && !mayKeepPin {
			c.t.Errorf("%s is left pinned", vm.Name)
		}
	}
	for haGroup, members := range pairs {
		if haGroup != "" && testbed.MostDownAtOnce(members...) > 1 {
			c.t.Errorf("two of %s were down together", haGroup)
		}
	}
}

func (c drainChaos) checkStoppedVMCanStart() {
	// Where removing a pin moves a VM, Google arranges the nodes that stay anew, and may split up the room that was kept.
	if !strings.Contains(c.flags, "--delete-nodes") || c.world.Behaviour.LiveUpdateMoves {
		return
	}
	if err := c.StartVM(testbed.Key("idle")); err != nil {
		c.t.Errorf("the stopped VM cannot start: %v", err)
	}
}

func (c drainChaos) checkNodes(planned testbed.Report, endedWell bool) (emptied int) {
	var promised, nodesBeingDeleted []string
	allowed := c.world.Groups[0].Nodes
	for _, group := range planned.NodeGroups {
		if group.Action == "grow" {
			allowed += group.Nodes
		} else if promised = group.NodeNames; group.Nodes > 0 {
			nodesBeingDeleted = group.NodeNames
		}
	}
	if c.everMade() > allowed {
		c.t.Errorf("%d nodes were made, of %d planned", c.everMade(), allowed)
	}
	standing := c.NodeGroups()[0].NodeNames
	for number := 1; number <= c.world.Groups[0].Nodes; number++ {
		node := fmt.Sprint("prod-", number)
		stands := slices.Contains(standing, node)
		occupied := slices.ContainsFunc(c.VMs(), func(vm compute.VMState) bool { return vm.Node == node })
		switch {
		case !stands && !slices.Contains(nodesBeingDeleted, node):
			c.t.Errorf("%s was deleted, which the plan did not show", node)
		case endedWell && (slices.Contains(promised, node) && occupied || slices.Contains(nodesBeingDeleted, node) && stands):
			c.t.Errorf("exit 0, although %s stands (%t) and is occupied (%t)", node, stands, occupied)
		case slices.Contains(promised, node) && !occupied:
			emptied++
		}
	}
	return emptied
}
