package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfPurchases buys nodes for random fleets and converts them, among faults and kills, and judges from the simulator's side.
func TestChaosOfPurchases(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newPurchaseChaos(t, uint64(seed)).play() })
		})
	}
}

type purchaseChaos struct {
	*chaos
	groupsBefore    string
	templatesBefore int
}

func newPurchaseChaos(t *testing.T, seed uint64) purchaseChaos {
	c := &chaos{random: rand.New(rand.NewPCG(seed, 2)), original: map[string]compute.VMState{}}
	world := sim.World{
		Seed: seed,
		Timing: core.Timing{Stop: 30 * time.Second, SetScheduling: time.Second, Start: 8 * time.Second,
			Other: 5 * time.Second, Jitter: 10 * time.Second},
		Behaviour: core.Behaviour{
			PartialAddNodes: c.oneIn(2), NodeDelay: pick(c.random, 0, time.Minute), NoOperationList: c.oneIn(5), RefuseWhileBusy: c.oneIn(4),
			ListStoppedVMs: c.oneIn(3), OmitConsumptionData: c.oneIn(4), ShareByNumber: c.oneIn(2), TestOfMissingIsEmpty: c.oneIn(2),
			ReadLag: pick(c.random, 0, 0, 3*time.Second),
		},
	}
	if c.oneIn(2) {
		world.Groups = []compute.Group{{
			Name: "prod", Nodes: c.random.IntN(3), MaxNodes: pick(c.random, 0, 0, 30), Overcommit: true, SharedWith: []string{"other"},
		}}
	}
	ownWindows := compute.License{Project: "windows-cloud", Name: "windows-server-2019-byol"}
	world.Projects, world.Licenses = []string{"other"}, []compute.License{ownWindows}
	for i := range 2 + c.random.IntN(6) {
		world.VMs = append(world.VMs, compute.VM{
			Name: fmt.Sprint("vm-", i), Project: pick(c.random, "", "", "other"), Zone: pick(c.random, "", "", "us-central1-b"),
			MachineType: pick(c.random, "n2-standard-32", "n2-standard-48", "e2-standard-32", "e2-medium", "n1-highcpu-16", "n1-standard-1"),
			Status:      pick(c.random, compute.Running, compute.Running, compute.Running, compute.Terminated),
		})
		world.VMs[i].CPUUse = &compute.CPUUse{Base: 0.1, Peak: 0.6, PeakHour: i}
		if c.oneIn(4) {
			world.VMs[i].Licenses = []string{ownWindows.Name}
		}
		if vm := &world.VMs[i]; vm.Status == compute.Running {
			vm.Labels = map[string]string{"ha": pick(c.random, "", "db")}
		}
	}
	c.setUp(t, world)
	c.flags = fmt.Sprintf(" --all --projects %s,other --node-project %[1]s --node-group prod --machine-series n2 --create-nodes 60 "+
		"--step-timeout 4m --parallel %d --max-failures %d %s",
		sim.DefaultProject, 1+c.random.IntN(4), c.random.IntN(3), pick(c.random, "", "", "--min-node-cpu half", "--min-node-cpu measured"))
	c.flags += pick(c.random, "", "", " --spare-nodes 1", " --byol-group-policy restart-in-place")
	if slices.ContainsFunc(world.VMs, func(vm compute.VM) bool { return vm.Labels["ha"] != "" }) {
		c.flags += " --ha-group-label ha" + spreadFlag(c.oneIn(2))
	}
	return purchaseChaos{c, c.describeGroups(), len(c.NodeTemplates())}
}

func (s *stage) describeGroups() (words string) {
	for _, group := range s.NodeGroups() {
		words += fmt.Sprintln(group.Key, group.NodeNames)
	}
	return words
}

func (c purchaseChaos) addFaults() {
	calls := []string{
		"nodeTemplates.insert", "nodeGroups.insert", "nodeGroups.addNodes", "nodeGroups.patch", "instances.setMachineType", "instances.start",
		"nodeGroups.deleteNodes", "nodeGroups.delete", "nodeTemplates.delete",
	}
	for range c.random.IntN(6) {
		fault := core.Fault{Call: pick(c.random, calls...), Skip: c.random.IntN(2), Times: 1 + c.random.IntN(2)}
		c.addFaultOfAnyKind(fault, []core.FaultKind{core.Stockout, core.OpInternalError, core.Forbidden},
			"nodeGroups.get", "nodeGroups.listNodes", "zoneOperations.wait", "regionOperations.wait")
	}
}

func (c purchaseChaos) command(line string, mayBeKilled bool) int {
	r := c.tryAmongKills(line, "none", mayBeKilled, 200)
	if c.oneIn(3) {
		c.settle()
		// An operation is kept for longer than any read lags.
		time.Sleep(5 * time.Second)
		c.ExpireOperations()
	}
	return r.Code
}

func (c purchaseChaos) play() {
	defer func() {
		if c.t.Failed() {
			c.t.Log(c.flags, "\n", strings.Join(c.log, "\n"))
		}
	}()
	allowed := c.everMade()
	for _, group := range c.do(0, "plan"+c.flags+" --out $DIR/plan").Report(c.t).NodeGroups {
		allowed += group.Nodes
	}
	c.addFaults()
	var mostMade, early atomic.Int64
	c.OnCall(func(call core.Call, _ core.Phase) {
		made := int64(c.everMade())
		if call.Method == "instances.stop" && mostMade.Load() < int64(allowed) && made < int64(allowed) {
			early.Add(1)
		}
		mostMade.Store(max(mostMade.Load(), made))
	})
	for c.latestRun() == "" {
		c.command("apply $DIR/plan", true)
	}
	rollsBack := c.oneIn(2)
	for range c.random.IntN(3) {
		c.command("resume latest --retry-failed", true)
	}
	finish := "resume latest --retry-failed"
	if rollsBack {
		c.command(pick(c.random, "rollback latest", "rollback latest --delete-nodes"), true)
		finish = "rollback latest --delete-nodes"
	}
	c.ClearFaults()
	time.Sleep(time.Until(c.Idle()) + 15*time.Minute)
	c.command(finish+" --max-failures 100% --canary 0", false)
	code := c.command(finish, false)
	if code == 3 && !rollsBack && c.lostRoomToLaterMoves() {
		rollsBack, code = true, c.command("rollback latest --delete-nodes", false)
	}
	if code != 0 {
		c.t.Errorf("the last command gave exit %d", code)
	}
	if mostMade.Load() > int64(allowed) || early.Load() > 0 {
		c.t.Errorf("%d nodes were made, of %d planned, and %d stops came before the last", mostMade.Load(), allowed, early.Load())
	}
	c.checkEnd(rollsBack)
}

// lostRoomToLaterMoves reports whether all that blocks a retry is lack of room, for VMs that were put back before others moved.
// Google chooses the nodes, so those may have split the room that was planned for them.
func (c purchaseChaos) lostRoomToLaterMoves() bool {
	for _, entry := range c.do(3, "resume latest --retry-failed").Report(c.t).Instances {
		for _, f := range entry.Findings {
			if f.Severity == "blocker" && (f.Code != "no-capacity" || !c.wasOvertaken(entry.Name)) {
				return false
			}
		}
	}
	return true
}

// wasOvertaken reports whether a VM was stopped and put back, and another came up on a node after that stop.
func (c purchaseChaos) wasOvertaken(name string) bool {
	vms := c.VMs()
	vm := vms[slices.IndexFunc(vms, func(vm compute.VMState) bool { return vm.Name == name })]
	return len(vm.Outages) > 0 && c.asItWas(vm) && slices.ContainsFunc(vms, func(other compute.VMState) bool {
		return other.Node != "" && len(other.Outages) > 0 && other.Outages[len(other.Outages)-1].To.After(vm.Outages[0].From)
	})
}

func (c purchaseChaos) checkEnd(rolledBack bool) {
	if now := c.describeGroups(); rolledBack && now != c.groupsBefore {
		c.t.Errorf("there were\n%s\nand are\n%s", c.groupsBefore, now)
	}
	// A request whose operation was never heard of can make a template after the rollback. That costs nothing.
	if templates := len(c.NodeTemplates()); rolledBack && templates != c.templatesBefore && !slices.Contains(c.delayed, "nodeTemplates.insert") {
		c.t.Errorf("there were %d templates, and are %d", c.templatesBefore, templates)
	}
	for _, vm := range c.VMs() {
		was := c.original[vm.Name]
		moved := vm.Status == was.Status && len(vm.Affinities) > 0 && strings.HasPrefix(vm.MachineType, "n2-")
		if rolledBack && (!c.asItWas(vm) || vm.MachineType != was.MachineType) || !rolledBack && !moved {
			c.t.Errorf("%s ends as a %s %s with %s", vm.Name, vm.Status, vm.MachineType, vm.Scheduling)
		}
	}
	if audit := c.try("audit --projects " + sim.DefaultProject + ",other"); !rolledBack && audit.Code != 0 &&
		!strings.Contains(c.flags, "--no-ha-spread") {
		c.t.Errorf("the audit fails:\n%s", audit.Stdout)
	}
}
