package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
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

// TestChaos mixes every fault over random fleets, and checks the promises from
// the simulator's side. To repeat one seed: go test ./pkg/cli -run 'TestChaos/^17$' -seeds 18.
func TestChaos(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newChaos(t, uint64(seed)).play() })
		})
	}
}

type chaos struct {
	*stage
	random *rand.Rand
	flags  string
	// spreads is set unless the plan is made with --no-ha-spread.
	spreads bool
	// original is each VM before anything ran.
	original map[string]compute.VMState
	// changedByOthers is the VM that someone else acts on, about which little can be promised.
	changedByOthers string
	// sabotaged is set if starts are made to fail, or room is taken.
	sabotaged bool
	// keptPlatform is the VM whose platform only seems to be cleared. That looks like a lagging read, so it is started.
	keptPlatform string
	// delayed has the methods that some fault makes slow.
	delayed []string
	log     []string
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *chaos) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func newChaos(t *testing.T, seed uint64) *chaos {
	random := rand.New(rand.NewPCG(seed, 1))
	c := &chaos{random: random, spreads: spreadsFor(seed), original: map[string]compute.VMState{}}
	world := sim.World{
		Seed:   seed,
		Timing: core.Timing{Stop: 30 * time.Second, SetScheduling: time.Second, Start: 8 * time.Second, Update: 20 * time.Second, Other: time.Second, Jitter: 20 * time.Second},
		Behaviour: core.Behaviour{
			ReplaceScheduling: c.oneIn(2), Weighing: pick(random, core.WeighCPU, core.WeighMemory, core.WeighSum), LastNodeWinsTies: c.oneIn(2),
			ListStoppedVMs: c.oneIn(3), OmitConsumptionData: c.oneIn(4), AutomaticPlatform: c.oneIn(2), WaitReturnsAtOnce: c.oneIn(12),
			NoOperationList: c.oneIn(5), RefuseWhileBusy: c.oneIn(4), RefuseZeroMinimum: true,
		},
		Groups: []compute.Group{{Name: "prod", Nodes: 1 + random.IntN(2), Overcommit: true}, {Name: "old", Nodes: 2, Overcommit: true}},
	}
	onOld := 0
	count := 2 + random.IntN(5)
	// These fill two nodes exactly, and only if the starts land in a good order.
	tight := []string{"n2-standard-32", "n2-standard-48", "n2-custom-40-40960", "n2-custom-40-40960"}
	if c.oneIn(4) {
		count, world.Groups[0].Nodes = len(tight), 2
	} else {
		tight = nil
	}
	for i := range count {
		vm := compute.VM{
			Name: fmt.Sprint("vm-", i), MachineType: pick(random, "n2-standard-4", "n2-highmem-16", "n2-standard-32", "n2-standard-48", "n2-standard-8", "e2-standard-4"),
			Metadata: map[string]string{"secret": "hunter2"}, Scheduling: map[string]any{"automaticRestart": c.oneIn(2), "futureKnob": i},
			Labels: map[string]string{"ha": pick(random, "", "", "db"), "wave": pick(random, "", "1", "2")},
		}
		if tight != nil {
			vm.MachineType, vm.Labels = tight[i], map[string]string{"ha": "", "wave": ""}
		}
		switch random.IntN(8) {
		case 0:
			vm.Status, vm.Labels["ha"] = compute.Terminated, ""
		case 1:
			vm.MinCpuPlatform = "Intel Cascade Lake"
		case 2, 3:
			vm.ExternalIPs = []compute.ExternalIP{compute.Ephemeral}
		case 4, 5:
			if onOld++; onOld <= 2 && vm.MachineType != "e2-standard-4" {
				vm.NodeGroup = "old"
			}
		}
		world.VMs = append(world.VMs, vm)
	}
	c.setUp(t, world)
	c.flags = fmt.Sprintf(" --all --node-group prod --skip-blocked --clear-min-cpu-platform --ephemeral-ip promote --step-timeout 4m --wave-label wave --ha-group-label ha --parallel %d --canary %d --max-failures %d --method %s %s",
		1+random.IntN(5), random.IntN(2), random.IntN(4), pick(random, "restart", "restart", "auto"), pick(random, "", "", "--min-node-cpu half"))
	c.flags += spreadFlag(c.spreads)
	return c
}

// spreadsFor keeps the partners of every other seed apart.
func spreadsFor(seed uint64) bool { return seed%2 == 0 }

func spreadFlag(spreads bool) string {
	if spreads {
		return ""
	}
	return " --no-ha-spread"
}

// haGroupLabel is the one by which a move remembers a declared partner.
const haGroupLabel = "soletenant-ha-group"

// setUp starts the world's simulator, and remembers its VMs as they are.
func (c *chaos) setUp(t *testing.T, world sim.World) {
	world.Buckets = []string{testBucket}
	server, err := sim.New(world)
	if err != nil {
		t.Fatal(err)
	}
	c.stage = newStage(t, server)
	c.useBackendFor(world.Seed)
	// The other tests hold the calls to the discovery documents, at a cost.
	c.transport = server.Transport()
	for _, vm := range server.VMs() {
		c.original[vm.Name] = vm
	}
}

func (c *chaos) addFaults() {
	for range c.random.IntN(4) {
		fault := core.Fault{VM: fmt.Sprint("vm-", c.random.IntN(len(c.original))), Skip: c.random.IntN(2), Times: 1 + c.random.IntN(3)}
		writes := []string{"instances.stop", "instances.setScheduling", "instances.start", "instances.update", "instances.setMinCpuPlatform"}
		switch c.random.IntN(7) {
		case 4:
			// The stop outlasts its timeout while the VM still reads RUNNING.
			fault.Call, fault.Kind, fault.Skip, fault.Delay = "instances.stop", core.Queued, 0, 6*time.Minute
		case 0:
			fault.Call, fault.Kind = pick(c.random, writes...), pick(c.random, core.OpInternalError, core.OpNotReady, core.NoEffect, core.Forbidden, core.BadRequest)
		case 1:
			fault.Call, fault.Kind, fault.Delay = pick(c.random, writes...), pick(c.random, core.Slow, core.Queued), pick(c.random, time.Minute, 6*time.Minute)
		case 2:
			fault.Call, fault.Kind, fault.Times = "instances.start", pick(c.random, core.NoFeasibleNodes, core.Stockout, core.StartDies), c.random.IntN(3)
			c.sabotaged = true
		case 3:
			fault = core.Fault{Skip: 25 + c.random.IntN(40), Kind: pick(c.random, core.RateLimit, core.Unauthenticated, core.Unavailable, core.Reset), For: pick(c.random, 20*time.Second, 80*time.Second, 10*time.Minute)}
		default:
			fault.Call = pick(c.random, append(writes, "zoneOperations.wait", "instances.get")...)
			fault.Kind = pick(c.random, core.InternalError, core.TooManyRequests, core.Reset, core.LostReply, core.Truncated, core.Hang)
		}
		if fault.Call == "instances.setMinCpuPlatform" && fault.Kind == core.NoEffect && fault.Times > 1 {
			c.keptPlatform = fault.VM
		}
		c.Must(c.AddFault(fault))
		c.log = append(c.log, fmt.Sprintf("fault %+v", fault))
	}
}

// disturb arranges for a signal, or for someone else to act, at a random call.
func (c *chaos) disturb() {
	var calls atomic.Int64
	at, victim := int64(10+c.random.IntN(60)), fmt.Sprint("vm-", c.random.IntN(len(c.original)))
	act := func() {}
	switch c.random.IntN(8) {
	case 0:
		act = func() { c.signals <- os.Interrupt }
	case 1:
		c.sabotaged = true
		act = func() { _ = c.AddVM(compute.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-32"}) }
	case 2:
		meddle := pick(c.random, c.StartVM, c.DeleteVM, c.RecreateVM, func(key string) error { return c.EditVM(key, `{"scheduling":{"onHostMaintenance":"TERMINATE"}}`) })
		c.changedByOthers, c.sabotaged = victim, true
		act = func() { _ = meddle(testbed.Key(victim)) }
	}
	c.OnCall(func(_ core.Call, phase core.Phase) {
		if phase == core.Before && calls.Add(1) == at {
			act()
		}
	})
}

// command runs one command, perhaps killed or on a full disk, and checks its report.
func (c *chaos) command(line string, calm bool) result {
	f := &fuse{losesWrites: c.oneIn(2)}
	if !calm && c.oneIn(3) {
		f.at = 1 + c.random.IntN(250)
	} else if !calm && c.oneIn(10) {
		f.diskFullFrom = 1 + c.random.IntN(40)
	}
	remove := c.arm(f)
	r := c.try(line + " --quiet --format json")
	remove()
	c.log = append(c.log, fmt.Sprintf("%s: exit %d (killed: %t, disk full: %t)\n%s", line, r.Code, f.blown(), f.diskFull(), r.Stderr))
	if strings.Contains(r.Stdout+r.Stderr, "hunter2") {
		c.t.Error("metadata was printed")
	}
	if !f.blown() && strings.Contains(r.Stdout, `"runId"`) {
		c.checkReport(r)
	}
	return r
}

// addFaultOfAnyKind has a write refused, delayed or cut off, or else one of the reads cut off.
func (c *chaos) addFaultOfAnyKind(fault core.Fault, refusals []core.FaultKind, reads ...string) {
	switch c.random.IntN(4) {
	case 0:
		fault.Kind = pick(c.random, refusals...)
	case 1:
		fault.Kind, fault.Delay = pick(c.random, core.Slow, core.Queued), pick(c.random, time.Minute, 6*time.Minute)
		c.delayed = append(c.delayed, fault.Call)
	case 2:
		fault.Call = pick(c.random, reads...)
		fallthrough
	default:
		fault.Kind = pick(c.random, core.InternalError, core.Reset, core.LostReply, core.Truncated, core.Hang)
	}
	c.Must(c.AddFault(fault))
	c.log = append(c.log, fmt.Sprintf("fault %+v", fault))
}

// tryAmongKills runs a command and logs it. Half of those that may be killed are, at one of their first moments.
func (c *chaos) tryAmongKills(line, format string, mayBeKilled bool, moments int) result {
	f := &fuse{losesWrites: c.oneIn(2)}
	if mayBeKilled && c.oneIn(2) {
		f.at = 1 + c.random.IntN(moments)
	}
	defer c.arm(f)()
	r := c.try(line + " --quiet --format " + format)
	c.log = append(c.log, fmt.Sprintf("%s: exit %d (killed: %t)\n%s", line, r.Code, f.blown(), r.Stderr))
	return r
}

func (c *chaos) ours() []compute.VMState {
	return slices.DeleteFunc(c.VMs(), func(vm compute.VMState) bool { return vm.Name == c.changedByOthers || vm.Name == "intruder" })
}

func (c *chaos) asItWas(vm compute.VMState) bool {
	was := c.original[vm.Name]
	return vm.Status == was.Status && string(vm.Scheduling) == string(was.Scheduling) && (vm.MinCpuPlatform == was.MinCpuPlatform || was.MinCpuPlatform == "")
}

// onTarget lets a list of nodes follow the group only for a partner that is spread.
func (c *chaos) onTarget(vm compute.VMState) bool {
	isKeptApart := c.spreads && vm.Labels["ha"] != "" && len(vm.Affinities) == 2 && strings.HasSuffix(vm.Affinities[1].Key, "/node-name")
	return vm.Status == c.original[vm.Name].Status && groupOf(vm) == "prod" && (len(vm.Affinities) == 1 || isKeptApart)
}

// checkReport: strand nothing, and report what was read back.
func (c *chaos) checkReport(r result) {
	c.OnCall(nil)
	if r.Code == 5 {
		c.checkStranded(r)
	}
	if c.oneIn(2) || r.Code != 5 {
		c.settle()
	}
	rollingBack := strings.Contains(r.Stdout, `"command": "rollback"`)
	for _, vm := range c.ours() {
		e := r.Entry(vm.Name)
		var holds bool
		switch e.Outcome {
		case "moved", "unchanged":
			holds = c.onTarget(vm) && (e.CurrentNode == vm.Node || e.CurrentNode == "")
		case "rolled-back":
			holds = c.asItWas(vm)
		case "failed", "skipped", "blocked", "deferred":
			holds = c.asItWas(vm) || rollingBack && vm.Status == c.original[vm.Name].Status
		case "incomplete":
			holds = vm.Status == c.original[vm.Name].Status
		case "down", "unknown":
			holds = r.Code == 5
		}
		if !holds {
			c.t.Errorf("%s is reported %s on %q with exit %d, and is %s on %q with %s", vm.Name, e.Outcome, e.CurrentNode, r.Code, vm.Status, vm.Node, vm.Scheduling)
		}
	}
}

func (c *chaos) checkStranded(r result) {
	// A stop of ours may have struck a VM that someone made anew.
	changedByOthers, _ := c.VM(testbed.Key(c.changedByOthers))
	isAnother := changedByOthers.Status == compute.Terminated && strings.Contains(r.Stderr, "instances start "+c.changedByOthers)
	if !strings.Contains(r.Stderr, "ATTENTION") || r.Count("down")+r.Count("unknown") == 0 && !isAnother {
		c.t.Error("exit 5 without saying who is stranded")
	}
}

// partnersCameFromOneGroup reports whether a rollback needs consent for partners to share a node again.
func (c *chaos) partnersCameFromOneGroup() bool {
	partners := 0
	for _, vm := range c.original {
		if vm.Labels["ha"] != "" && groupOf(vm) != "" {
			partners++
		}
	}
	return partners > 1
}

var advisedWaves = regexp.MustCompile("add `(--wave [^`]+)`")

func (c *chaos) play() {
	defer func() {
		if c.t.Failed() {
			c.t.Log(strings.Join(c.log, "\n"))
		}
	}()
	planned := c.do(0, "plan"+c.flags+" --out $DIR/plan")
	c.Wrote("", "")
	c.addFaults()
	c.disturb()
	c.command("apply $DIR/plan", false)
	c.OnCall(nil)

	finish := pick(c.random, "resume latest --retry-failed", "rollback latest --ephemeral-ip promote"+spreadFlag(!c.partnersCameFromOneGroup()))
	if c.latestRun() == "" || c.oneIn(6) {
		c.ClearFaults()
		c.settle()
		c.loseJournals()
		const recovery = "apply $DIR/plan --recover --max-failures 100% --canary 0"
		if advice := advisedWaves.FindStringSubmatch(c.command(recovery, true).Stderr); advice != nil {
			c.command(recovery+" "+advice[1], true)
		}
	} else {
		if c.oneIn(4) {
			c.settle()
			c.ExpireOperations()
		}
		c.command(finish, false)
	}
	c.ClearFaults()
	c.settle()
	finish += " --max-failures 100% --canary 0"
	c.command(finish, true)
	last := c.command(finish, true)
	c.checkEnd(planned, strings.HasPrefix(finish, "rollback"))
	c.checkHAGroupLabels(last)

	// Running it again is safe.
	writes := len(c.Writes(""))
	if c.command(finish, true); !c.sabotaged && len(c.Writes("")) != writes {
		c.t.Error("running it again wrote")
	}
}

func (c *chaos) checkEnd(planned result, rolledBack bool) {
	var partners []compute.VMState
	for _, vm := range c.ours() {
		was := c.original[vm.Name]
		// Know before stopping.
		mayBeRefused := c.sabotaged || vm.Name == c.keptPlatform
		if planned.Entry(vm.Name).Action == "blocked" && len(c.Writes(vm.Name)) > 0 || !mayBeRefused && vm.RefusedStarts > 0 {
			c.t.Errorf("%s, planned as %s, got %d writes and %d refused starts", vm.Name, planned.Entry(vm.Name).Action, len(c.Writes(vm.Name)), vm.RefusedStarts)
		}
		// Strand nothing.
		if !c.asItWas(vm) && (!c.onTarget(vm) || rolledBack && c.changedByOthers == "") {
			c.t.Errorf("%s ends %s with %s", vm.Name, vm.Status, vm.Scheduling)
		}
		if planned.Entry(vm.Name).Action == "live" && !rolledBack && vm.Stops > 0 {
			c.t.Errorf("%s was to move live, and was stopped", vm.Name)
		}
		// Change only what was asked.
		if before, after := untouchable(was), untouchable(vm); before != after {
			c.t.Errorf("%s was\n%s\nand is\n%s", vm.Name, before, after)
		}
		if was.Labels["ha"] != "" {
			partners = append(partners, vm)
		}
	}
	if testbed.MostDownAtOnce(partners...) > 1 && c.changedByOthers == "" {
		c.t.Error("partners were down together")
	}
	onNode := map[string]string{}
	for _, vm := range slices.DeleteFunc(partners, func(vm compute.VMState) bool { return vm.NodeGroup != "prod" }) {
		if other := onNode[vm.Node]; other != "" && c.spreads {
			c.t.Errorf("%s and %s are together on %s", other, vm.Name, vm.Node)
		}
		onNode[vm.Node] = vm.Name
	}
}

// checkHAGroupLabels wants the label on each partner that the run has moved, and on no VM that is as it was.
func (c *chaos) checkHAGroupLabels(last result) {
	for _, vm := range c.ours() {
		label, want := vm.Labels[haGroupLabel], ""
		if c.onTarget(vm) {
			want = vm.Labels["ha"]
		}
		if label != want && (label != "" || claimsLabel(last, vm.Name)) {
			c.t.Errorf("%s ends in %q with %s=%q", vm.Name, groupOf(vm), haGroupLabel, label)
		}
	}
}

// claimsLabel reports whether a run's report has the VM moved, with no warning that its label was not written.
func claimsLabel(r result, name string) bool {
	if !strings.Contains(r.Stdout, `"runId"`) {
		return false
	}
	e := r.Entry(name)
	for _, finding := range e.Findings {
		if finding.Code == "ha-group-label" && finding.Severity == "warning" {
			return false
		}
	}
	return e.Outcome == "moved"
}

// untouchable is what no move may change.
func untouchable(vm compute.VMState) string {
	var instance struct {
		ID              string
		Metadata, Disks json.RawMessage
		Scheduling      struct{ AutomaticRestart, FutureKnob json.RawMessage }
	}
	_ = json.Unmarshal(vm.Instance, &instance)
	kept, _ := json.Marshal(instance)
	labels := maps.Clone(vm.Labels)
	delete(labels, haGroupLabel)
	return fmt.Sprint(string(kept), labels, vm.ExternalIPs)
}
