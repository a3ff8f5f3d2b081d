package cli

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfServices moves, drains and rolls back the members of services, among kills, faults and guests that boot badly.
// No service may lose its last serving member to us. To repeat one seed: go test ./pkg/cli -run 'TestChaosOfServices/^17$' -seeds 18.
func TestChaosOfServices(t *testing.T) {
	var kills, badBoots atomic.Int64
	t.Cleanup(func() {
		ranAllSeeds := !strings.Contains(flag.Lookup("test.run").Value.String(), "/")
		wasTooCalm := kills.Load() < int64(*seeds/4) || badBoots.Load() < int64(*seeds/12)
		if ranAllSeeds && wasTooCalm {
			t.Errorf("only %d commands were killed, and %d boots went wrong", kills.Load(), badBoots.Load())
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				c := newServiceChaos(t, uint64(seed))
				c.play()
				kills.Add(int64(c.kills))
				badBoots.Add(int64(c.badBoots()))
			})
		})
	}
}

type serviceChaos struct {
	*stage
	*estate
	rotation *rotation
	spreads  bool
	// checks are the flags that every command is given.
	checks string
	// diedAt has the moments at which applications died by themselves.
	diedAt []time.Time
	kills  int

	mu sync.Mutex
	// lateStops counts, by VM, the stops of a booting guest that were allowed.
	lateStops map[string]int
}

func newServiceChaos(t *testing.T, seed uint64) *serviceChaos {
	e := newEstate(&dice{random: rand.New(rand.NewPCG(seed, 26))}, seed)
	server, err := sim.New(e.world)
	if err != nil {
		t.Fatal(err)
	}
	c := &serviceChaos{stage: newStage(t, server), estate: e, spreads: !e.oneIn(4), lateStops: map[string]int{}}
	c.useBackendFor(seed)
	c.transport = server.Transport()
	c.rotation = newRotation(c.stage, c.oneIn(3))
	c.checks = fmt.Sprintf(" --step-timeout 4m --settle %s --health-timeout %s", estateSettle, estateHealthTimeout)
	c.checks += pick(c.random, "", " --post-move put-back", rotationHooks, rotationHooks)
	if c.hasHealthHook {
		c.checks += servesHook
	}
	c.OnCall(func(call core.Call, phase core.Phase) {
		c.rotation.watch(call, phase)
		c.noteLateStop(call, phase)
	})
	// The load balancers need a while to find the VMs healthy, and no boot is to look new.
	time.Sleep(time.Hour)
	return c
}

func (c *serviceChaos) play() {
	defer c.tellIfFailed(c.t)
	for left := 3 + c.random.IntN(4); left > 0 && !c.t.Failed(); left-- {
		c.meanwhile()
		commands := []*mortal{c.nextCommand()}
		if c.oneIn(5) {
			commands = append(commands, c.nextCommand())
		}
		c.give(commands...)
	}
	if !c.t.Failed() {
		c.reachTheGoal()
	}
}

func (c *serviceChaos) nextCommand() *mortal {
	f := &fuse{losesWrites: c.oneIn(2)}
	if c.oneIn(2) {
		f.at = 30 + c.random.IntN(pick(c.random, 120, 500))
	} else if c.oneIn(8) {
		f.diskFullFrom = 1 + c.random.IntN(60)
	}
	pace := fmt.Sprintf(" --parallel %d --canary %d --max-failures %s", pick(c.random, 1, 2, 5, 30), c.random.IntN(2), pick(c.random, "0", "1", "100%"))
	return &mortal{line: c.nextVerb() + pace + pick(c.random, "", " --skip-blocked") + c.checks, fuse: f}
}

func (c *serviceChaos) giveCalmly(line string) result {
	command := &mortal{line: line + " --max-failures 100% --canary 0 --parallel 30" + c.checks, fuse: &fuse{}}
	c.give(command)
	return command.result
}

// give runs commands side by side, and then holds the world to the rules.
func (c *serviceChaos) give(commands ...*mortal) {
	var all sync.WaitGroup
	for _, command := range commands {
		own := *c.stage
		own.shell = c.rotation.shellFor(command.fuse)
		all.Go(func() { c.together(&own, command) })
	}
	all.Wait()
	for _, command := range commands {
		if command.killed() {
			c.kills++
		}
		if strings.Contains(command.Stderr, "internal error") {
			c.t.Errorf("an internal error in %s", command.line)
		}
		c.checkSecretIsKept(command.Stdout, command.Stderr)
	}
	for _, members := range c.services {
		c.checkServiceStayedUp(members, c.diedAt...)
	}
	c.checkNoBootWasCutShort()
}

func (c *serviceChaos) moveAll() string {
	return "migrate --all --node-group prod" + c.partnerFlags()
}

func (c *serviceChaos) partnerFlags() string {
	if c.services["declared"] == nil {
		return spreadFlag(c.spreads)
	}
	return " --ha-group-label ha" + spreadFlag(c.spreads)
}

func (c *serviceChaos) nextVerb() string {
	runs, choice, vm := c.runIDs(), c.random.IntN(12), pick(c.random, c.VMs()...)
	method := " --method " + pick(c.random, "restart", "restart", "restart", "auto")
	switch {
	case len(runs) == 0 && choice < 7, choice < 1:
		return c.moveAll() + method
	case len(runs) == 0, choice < 3:
		// Its partners count although they are not selected.
		return "migrate " + vm.Name + " --node-group prod" + c.partnerFlags() + method
	case choice < 6 && vm.Node != "":
		return "nodes " + pick(c.random, "drain "+vm.Node, "drain "+vm.Node, "consolidate --node-group prod") + c.partnerFlags() + method
	case choice < 9:
		return "resume " + pick(c.random, runs...) + pick(c.random, "", " --retry-failed")
	}
	return "rollback " + pick(c.random, runs...) + pick(c.random, "", "", " --only "+vm.Name)
}

// meanwhile is what happens between two commands. Often it is nothing, so that a boot is still going on.
func (c *serviceChaos) meanwhile() {
	vm := pick(c.random, c.VMs()...)
	switch c.random.IntN(12) {
	case 0:
		if c.showsServing(vm.Name) && vm.Serving {
			c.settle()
			c.tell("the application of %s dies", vm.Name)
			c.diedAt = append(c.diedAt, time.Now())
			c.Must(c.SetServing(vm.Key, false))
			// No client can heed what the load balancer has yet to see.
			time.Sleep(time.Minute)
		}
	case 1:
		time.Sleep(pick(c.random, 30*time.Second, time.Hour))
	case 2:
		c.rotation.failuresLeft = 1
	case 3, 4:
		fault := pick(c.random,
			core.Fault{Kind: core.NoFeasibleNodes, When: core.OnNode, VM: vm.Name, Times: 1},
			core.Fault{Kind: core.Queued, Call: "instances.stop", VM: vm.Name, Delay: pick(c.random, time.Minute, 5*time.Minute), Times: 1},
			core.Fault{Kind: core.LostReply, Call: pick(c.random, "instances.stop", "instances.start", "instances.setLabels"), Times: 2},
			core.Fault{Kind: pick(c.random, core.Unavailable, core.RateLimit, core.Reset), Skip: c.random.IntN(10), Times: 3,
				Call: pick(c.random, "instances.getSerialPortOutput", "backendServices.getHealth", "regionBackendServices.getHealth", "targetPools.getHealth")})
		c.tell("fault %+v", fault)
		c.Must(c.AddFault(fault))
	}
}

// noteLateStop allows the stop of a guest that hangs, once it has had its time, if nothing could show that it is booting.
func (c *serviceChaos) noteLateStop(call core.Call, phase core.Phase) {
	if call.Method != "instances.stop" || phase != core.Before {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	vm, _ := c.VM(call.VM)
	if len(vm.Boots) == 0 {
		return
	}
	boot := vm.Boots[len(vm.Boots)-1]
	isLate := boot.Finished.IsZero() && time.Since(boot.Running) >= estateSettle
	if isLate && !c.showsBootsEnd(c.vm(vm.Name).Guest) {
		c.lateStops[vm.Name]++
	}
}

func (c *serviceChaos) checkNoBootWasCutShort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, vm := range c.VMs() {
		if vm.StopsWhileBooting > c.lateStops[vm.Name] {
			c.t.Errorf("%s was stopped while it was booting", vm.Name)
		}
	}
}

// badBoots counts those that never came to serve.
func (c *serviceChaos) badBoots() (count int) {
	for _, vm := range c.VMs() {
		count += len(slices.DeleteFunc(vm.Boots, func(boot compute.Boot) bool { return !boot.Serving.IsZero() }))
	}
	return count
}

// endTheFaults mends the guests, and has the owner restart those that do not serve, unless we have left them off.
func (c *serviceChaos) endTheFaults() {
	c.tell("the faults end")
	c.ClearFaults()
	c.rotation.failuresLeft = 0
	c.settle()
	time.Sleep(10 * time.Minute)
	for _, spec := range c.world.VMs {
		key, guest := testbed.Key(spec.Name), spec.Guest
		guest.Fault, guest.Boot = "", min(guest.Boot, time.Minute)
		c.Must(c.SetGuest(key, guest))
		if vm := c.Named(spec.Name); !vm.Serving && !isLeftOff(vm) {
			c.tell("the owner restarts %s", vm.Name)
			if vm.Status == compute.Running {
				c.Must(c.StopVM(key))
			}
			c.Must(c.StartVM(key))
		}
	}
	time.Sleep(10 * time.Minute)
}

// reachTheGoal finishes every run, and then moves what is left.
func (c *serviceChaos) reachTheGoal() {
	c.endTheFaults()
	verb, runs := pick(c.random, "resume --retry-failed ", "rollback "), c.runIDs()
	slices.Reverse(runs)
	// One run may hold another up, so each is tried until all have ended well.
	for range len(runs) + 1 {
		runs = slices.DeleteFunc(runs, func(run string) bool { return c.giveCalmly(verb+run+" --skip-blocked").Code == 0 })
	}
	if strings.Contains(c.checks, "--post-move") {
		c.rotation.checkNothingIsOwed()
	}
	if last := c.giveCalmly(c.moveAll()); last.Code != 0 {
		c.t.Fatalf("with nothing wrong, the move gave exit %d\n%s", last.Code, summary(last))
	}
	time.Sleep(estateSettle)
	for _, vm := range c.VMs() {
		if !vm.Serving || vm.NodeGroup != "prod" {
			c.t.Errorf("%s ends %s in %q, and serves: %t", vm.Name, vm.Status, vm.NodeGroup, vm.Serving)
		}
	}
	if audit := c.try("audit"); c.spreads && audit.Code != 0 {
		c.t.Errorf("the audit gave exit %d\n%s%s", audit.Code, audit.Stdout, audit.Stderr)
	}
}
