package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file draws the services and guests of TestChaosOfServices. No guest fails in a way that no check could see.

// The limits that every command is given. A boot that shows nothing ends within the first.
const (
	estateSettle        = 2 * time.Minute
	estateHealthTimeout = 4 * time.Minute
)

type estate struct {
	*dice
	world sim.World
	// services has the names of each one's members.
	services map[string][]string
	// unprobed has the VMs of a service whose load balancer, if it has one, does not tell which members serve.
	unprobed map[string]bool
	// hasHealthHook is set if the commands are given a hook that tells whether a VM serves.
	hasHealthHook bool
}

// A serviceKind puts the evidence of a service into the world, and reports whether that tells which members serve.
type serviceKind struct {
	name string
	add  func(e *estate, name string, members []string) (isProbed bool)
}

var serviceKinds = []serviceKind{
	{"web", (*estate).addBalancedGroup},
	{"api", (*estate).addBalancedEndpoints},
	{"pool", (*estate).addTargetPool},
	{"group", (*estate).addInstanceGroup},
	{"disk", (*estate).addSharedDisk},
	{"gateway", (*estate).addRoutes},
	{"cluster", (*estate).addFailoverCluster},
	{"led", (*estate).addServiceWithLeader},
	{"declared", (*estate).addHAGroup},
}

func newEstate(d *dice, seed uint64) *estate {
	e := &estate{dice: d, services: map[string][]string{}, unprobed: map[string]bool{}, hasHealthHook: d.oneIn(5)}
	e.world = sim.World{
		Seed:      seed,
		Buckets:   []string{testBucket},
		Timing:    core.Timing{Stop: pick(d.random, 3*time.Second, 30*time.Second), SetScheduling: time.Second, Start: 4 * time.Second, Update: 20 * time.Second, Other: time.Second, Jitter: 5 * time.Second},
		Behaviour: e.drawBehaviour(),
		Groups:    []compute.Group{{Name: "prod", Nodes: 5}},
	}
	// The seeds take the kinds in turn, so that a few seeds have them all.
	first := int(seed) % len(serviceKinds)
	e.addService(serviceKinds[first])
	e.addService(serviceKinds[(first+1+d.random.IntN(len(serviceKinds)-1))%len(serviceKinds)])
	if d.oneIn(4) {
		// This one is in two services.
		members := []string{e.world.VMs[0].Name, e.world.VMs[len(e.world.VMs)-1].Name}
		e.services["both"] = members
		e.addBalancedEndpoints("both", members)
	}
	for i := range e.world.VMs {
		vm := &e.world.VMs[i]
		vm.Guest = e.drawGuest(vm.Name, vm.Guest.OS)
		d.tell("%s: %+v", vm.Name, vm.Guest)
	}
	d.tell("%+v", e.world.Behaviour)
	return e
}

func (e *estate) drawBehaviour() core.Behaviour {
	seconds := func(choices ...time.Duration) time.Duration { return pick(e.random, choices...) * time.Second }
	return core.Behaviour{
		StoppedHealth:            pick(e.random, core.HealthOmitted, core.HealthUnhealthy, core.HealthStateless, core.HealthStale),
		UncheckedPoolHealth:      pick(e.random, core.HealthOmitted, core.HealthHealthy),
		HealthDelay:              seconds(0, 0, 3),
		UnknownGroupHealth:       pick(e.random, 400, 404),
		RefuseHAPolicyHealth:     e.oneIn(2),
		PoolsDropDeletedVMs:      e.oneIn(2),
		AggregateNeedsRegional:   e.oneIn(2),
		SerialKeepsOldBoot:       e.oneIn(3),
		SerialNotReadyAfterStart: seconds(0, 0, 8),
		SerialSilentAfterStart:   seconds(0, 0, 3),
		SerialFailsWhileStopping: e.oneIn(2),
		SerialBeyondEnd:          pick(e.random, core.BeyondEndEmpty, core.BeyondEndRefused),
		SerialDisabled:           e.oneIn(10),
		LabelsNeedStop:           e.oneIn(4),
		ReadLag:                  seconds(0, 0, 3),
		NoOperationList:          e.oneIn(10),
	}
}

func (e *estate) addService(kind serviceKind) {
	size := pick(e.random, 2, 2, 2, 3)
	if kind.name == "web" && e.oneIn(3) {
		// Two of these may be out at once.
		size = 8
	}
	var members []string
	for i := range size {
		members = append(members, fmt.Sprint(kind.name, "-", i))
		e.world.VMs = append(e.world.VMs, compute.VM{Name: members[i]})
	}
	e.services[kind.name] = members
	isProbed := kind.add(e, kind.name, members)
	for _, member := range members {
		e.unprobed[member] = !isProbed
	}
}

func (e *estate) vm(name string) *compute.VM {
	return &e.world.VMs[slices.IndexFunc(e.world.VMs, func(vm compute.VM) bool { return vm.Name == name })]
}

func (e *estate) addBackendService(service compute.BackendService) {
	service.Backends = []compute.Backend{{Group: service.Name}}
	e.world.BackendServices = append(e.world.BackendServices, service)
}

func (e *estate) addBalancedGroup(name string, members []string) bool {
	e.addInstanceGroup(name, members)
	e.addBackendService(compute.BackendService{Name: name, Interval: pick(e.random, 5*time.Second, 15*time.Second)})
	return true
}

func (e *estate) addBalancedEndpoints(name string, members []string) bool {
	e.world.EndpointGroups = append(e.world.EndpointGroups, compute.EndpointGroup{Name: name, Members: members, BareNames: e.oneIn(2)})
	e.addBackendService(compute.BackendService{Name: name, Region: "us-central1"})
	return true
}

func (e *estate) addTargetPool(name string, members []string) bool {
	pool := compute.TargetPool{Name: name, Members: members, Unprobed: e.oneIn(3)}
	e.world.TargetPools = append(e.world.TargetPools, pool)
	return !pool.Unprobed
}

func (e *estate) addInstanceGroup(name string, members []string) bool {
	e.world.InstanceGroups = append(e.world.InstanceGroups, compute.InstanceGroup{Name: name, Members: members})
	return false
}

func (e *estate) addSharedDisk(name string, members []string) bool {
	for _, member := range members {
		e.vm(member).SharedDisks = []compute.SharedDisk{{Name: name}}
	}
	return false
}

func (e *estate) addRoutes(_ string, members []string) bool {
	for _, member := range members {
		e.vm(member).Extra = map[string]any{"canIpForward": true}
		e.world.Routes = append(e.world.Routes, compute.Route{Name: "to-" + member, NextHop: member, ByAddress: e.oneIn(2)})
	}
	return false
}

func (e *estate) addFailoverCluster(name string, members []string) bool {
	for _, member := range members {
		vm := e.vm(member)
		vm.Guest.OS, vm.Metadata = compute.Windows, map[string]string{"enable-wsfc": "true", "wsfc-addrs": "10.0.0.99"}
	}
	if !e.oneIn(4) {
		e.addInstanceGroup(name, members)
		e.addBackendService(compute.BackendService{Name: name, Region: "us-central1", Cluster: true, Active: pick(e.random, members...)})
	}
	return false
}

func (e *estate) addServiceWithLeader(name string, members []string) bool {
	e.world.EndpointGroups = append(e.world.EndpointGroups, compute.EndpointGroup{Name: name, Members: members, Type: "GCE_VM_IP"})
	e.addBackendService(compute.BackendService{Name: name, Region: "us-central1", HAPolicy: true, Active: pick(e.random, members...)})
	return false
}

func (e *estate) addHAGroup(name string, members []string) bool {
	for _, member := range members {
		e.vm(member).Labels = map[string]string{"ha": name}
	}
	if e.oneIn(2) {
		// Unless it is spread, it then only gets its label.
		e.vm(members[0]).NodeGroup = "prod"
	}
	return false
}

// showsServing reports whether something tells if the VM's application answers.
func (e *estate) showsServing(name string) bool { return e.hasHealthHook || !e.unprobed[name] }

// showsBootsEnd reports whether the serial output tells that a boot of the guest has ended.
func (e *estate) showsBootsEnd(guest compute.Guest) bool {
	return !e.world.Behaviour.SerialDisabled && guest.Marker != compute.MarkerAgent && guest.Marker != compute.MarkerNone && !guest.Scrolled
}

func (e *estate) drawGuest(name string, os compute.OS) compute.Guest {
	guest := compute.Guest{OS: os, Boot: pick(e.random, 0, 20*time.Second, 70*time.Second), Scrolled: e.oneIn(10)}
	markers := []compute.Marker{compute.MarkerScripts, compute.MarkerScripts, compute.MarkerNoScripts, compute.MarkerAgent, compute.MarkerNone}
	faults := []compute.GuestFault{compute.GuestPowerOff, compute.GuestRecovers, compute.GuestReboots}
	failures := []compute.GuestFault{compute.GuestBootManager, compute.GuestStopScreen}
	if os != compute.Windows {
		markers = append(markers, compute.MarkerPython, compute.MarkerSystemd, compute.MarkerCloudInit, compute.MarkerLogin)
		failures = []compute.GuestFault{compute.GuestPanic, compute.GuestPanic, compute.GuestEmergency}
	}
	guest.Marker = pick(e.random, markers...)
	// A Windows that prints nothing has no console on which to show a failure.
	if !e.world.Behaviour.SerialDisabled && (os != compute.Windows || guest.Marker != compute.MarkerNone) {
		faults = append(faults, failures...)
	}
	if e.showsServing(name) {
		guest.Serve, faults = pick(e.random, 0, 40*time.Second), append(faults, compute.GuestSick)
	}
	if e.showsBootsEnd(guest) || e.showsServing(name) {
		faults = append(faults, compute.GuestHang)
	}
	switch {
	case e.oneIn(4):
		guest.Fault, guest.Times = pick(e.random, faults...), e.random.IntN(2)
		guest.When = pick(e.random, compute.WhenOnNode, compute.WhenOnNode, compute.WhenOnShared, compute.WhenAlways)
	case e.showsBootsEnd(guest) && e.oneIn(4):
		guest.Boot = pick(e.random, estateSettle, estateHealthTimeout) + time.Minute
	}
	return guest
}
