package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// oracle holds one command after another to what the simulator shows. Of a state folder it sees only the names of the runs.
type oracle struct {
	*stage
	dice     *dice
	replicas *replicas

	// consents has what each run may buy and delete, and buyers the run that bought each node that is ours.
	consents map[runAtDesk]*consent
	buyers   map[string]runAtDesk

	// These are about the command that is running.
	desk            *desk
	command         *mortal
	runsBefore      []string
	nodesBefore     []string
	couldStart      []string
	hadOneLeftOff   bool
	callsBeforehand int

	mu sync.Mutex
	// stoppedFrom has the desk that last stopped each VM.
	stoppedFrom map[string]*desk
	accepted    map[string]bool
}

type runAtDesk struct {
	desk *desk
	id   string
}

type consent struct {
	mayBuy int
	// drain is the line of a drain that may delete nodes.
	drain string
}

// A kindOfFoul names the promise that is broken.
type kindOfFoul string

const (
	lastReplica   kindOfFoul = "last healthy replica"
	falseExit     kindOfFoul = "false exit code"
	falseOutcome  kindOfFoul = "false outcome"
	crowdedOut    kindOfFoul = "stopped VM crowded out"
	beyondConsent kindOfFoul = "nodes beyond consent"
	staysOff      kindOfFoul = "left off"
)

func newOracle(s *stage, d *dice, r *replicas) *oracle {
	o := &oracle{
		stage: s, dice: d, replicas: r,
		consents: map[runAtDesk]*consent{}, buyers: map[string]runAtDesk{}, stoppedFrom: map[string]*desk{}, accepted: map[string]bool{},
	}
	s.OnCall(o.watch)
	return o
}

func (o *oracle) foul(kind kindOfFoul, format string, args ...any) {
	o.dice.tell("FOUL: "+format, args...)
	o.t.Errorf("%s, in %s: %s", kind, o.verb(), fmt.Sprintf(format, args...))
}

func (o *oracle) verb() string         { return strings.Fields(o.command.line)[0] }
func (o *oracle) has(flag string) bool { return strings.Contains(o.command.line, " "+flag) }
func (o *oracle) exitedWell() bool     { return !o.command.killed() && o.command.Code == 0 }

func (o *oracle) valueOf(flag string) string {
	words := strings.Fields(o.command.line)
	if at := slices.Index(words, flag); at >= 0 {
		return words[at+1]
	}
	return ""
}

func (o *oracle) watch(call core.Call, phase core.Phase) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if call.Method != "instances.stop" || o.accepted[call.RequestID] {
		return
	}
	name := path.Base(call.VM)
	if phase == core.After {
		if o.accepted[call.RequestID] = call.Status == http.StatusOK; call.Status == http.StatusOK {
			o.stoppedFrom[name] = o.desk
		}
		return
	}
	if partner := map[string]string{"vm-0": "vm-1", "vm-1": "vm-0"}[name]; partner != "" && o.serves(name) && !o.serves(partner) {
		o.foul(lastReplica, "%s was stopped while %s was %s, or sick", name, partner, o.Named(partner).Status)
	}
}

func (o *oracle) serves(name string) bool {
	vm := o.Named(name)
	o.replicas.mu.Lock()
	defer o.replicas.mu.Unlock()
	isSick := o.replicas.unhealthy[name]
	return vm.Status == compute.Running && (isSick == nil || !isSick(vm))
}

// leftOff lists the VMs that we have stopped, and that nobody has started since.
func (o *oracle) leftOff() (names []string) {
	for _, vm := range o.VMs() {
		if isLeftOff(vm) {
			names = append(names, vm.Name)
		}
	}
	return names
}

func isLeftOff(vm compute.VMState) bool {
	return len(vm.Outages) > 0 && vm.Outages[len(vm.Outages)-1].To.IsZero()
}

func (o *oracle) nodes() (names []string) {
	for _, group := range o.NodeGroups() {
		names = append(names, group.NodeNames...)
	}
	return names
}

// ownerSwitches starts a VM that is stopped, if it can start, and stops one that runs.
func (o *oracle) ownerSwitches(name string) {
	verb := compute.Start
	if o.Named(name).Status == compute.Running {
		verb = compute.Stop
	}
	o.dice.tell("the owner's %s of %s: %v", verb, name, o.Operate(testbed.Key(name), verb, ""))
}

func (o *oracle) someoneAddsANode() {
	o.dice.tell("someone adds a node: %t", o.asOwner(http.MethodPost, prodPath+"/addNodes", `{"additionalNodeCount": 1}`))
	o.settle()
}

func (o *oracle) before(at *desk, command *mortal) {
	o.desk, o.command, o.runsBefore, o.nodesBefore = at, command, at.runIDs(), o.nodes()
	o.couldStart, o.hadOneLeftOff, o.callsBeforehand = nil, len(o.leftOff()) > 0, len(o.Calls())
	for _, vm := range o.VMs() {
		if vm.Status == compute.Terminated && !isLeftOff(vm) {
			o.couldStart = append(o.couldStart, vm.Key)
		}
	}
	if !o.CouldStart(o.couldStart...) {
		o.couldStart = nil
	}
}

func (o *oracle) after() {
	o.settle()
	run := o.noteRun()
	o.checkNodes(run)
	o.checkRoomToStart()
	if o.command.killed() || o.verb() == "plan" {
		return
	}
	o.checkExitCode()
	if strings.Contains(o.command.Stdout, `"runId"`) && o.verb() != "verify" {
		o.checkOutcomes(run)
	}
}

// noteRun finds the run that the command worked on, and notes the consent of a new one.
func (o *oracle) noteRun() runAtDesk {
	at, words := o.desk, strings.Fields(o.command.line)
	mayBuy, _ := strconv.Atoi(o.valueOf("--create-nodes"))
	id := at.latestRun()
	isNew := id != "" && !slices.Contains(o.runsBefore, id)
	switch o.verb() {
	case "plan":
		at.planMayBuy = mayBuy
	case "apply":
		if isNew {
			at.planRun = id
		}
		id, mayBuy = at.planRun, at.planMayBuy
	case "resume", "rollback", "verify":
		id = words[1]
	}
	run := runAtDesk{at, id}
	if isNew {
		o.consents[run] = &consent{mayBuy: mayBuy}
		if o.verb() == "nodes" && o.has("--delete-nodes") {
			o.consents[run].drain = o.command.line
		}
	}
	return run
}

func (o *oracle) checkNodes(run runAtDesk) {
	now, given := o.nodes(), cmp.Or(o.consents[run], &consent{})
	for _, node := range now {
		if !slices.Contains(o.nodesBefore, node) {
			o.buyers[node] = run
		}
	}
	held := slices.DeleteFunc(slices.Clone(now), func(node string) bool { return o.buyers[node] != run })
	if len(held) > given.mayBuy {
		o.foul(beyondConsent, "the run has %v, and might buy %d", held, given.mayBuy)
	}
	givesBack := o.verb() == "rollback" && o.has("--delete-nodes")
	for _, node := range o.nodesBefore {
		group := node[:strings.LastIndex(node, "-")]
		isDrained := strings.Contains(given.drain, " "+node+" ") || strings.Contains(given.drain, "--node-group "+group)
		mayGo := isDrained && o.verb() != "rollback" || givesBack && o.buyers[node] == run
		if !slices.Contains(now, node) && !mayGo {
			o.foul(beyondConsent, "%s was deleted", node)
		}
	}
	if !o.exitedWell() || o.has("--skip-blocked") {
		return
	}
	if givesBack && !o.has("--only") && len(held) > 0 {
		o.foul(falseExit, "exit 0, and the run's nodes %v stay", held)
	}
	if node := o.valueOf("drain"); o.has("--delete-nodes") && slices.Contains(now, node) {
		o.foul(falseExit, "exit 0, and %s stays", node)
	}
}

// checkRoomToStart excuses a command that had a VM to bring up, since that comes before all else.
func (o *oracle) checkRoomToStart() {
	for _, key := range o.couldStart {
		if vm, _ := o.VM(key); vm.Status == compute.Terminated && !o.hadOneLeftOff && !o.CouldStart(key) {
			o.foul(crowdedOut, "%s can no longer start", vm.Name)
		}
	}
}

func (o *oracle) checkExitCode() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range o.leftOff() {
		isInReport := strings.Contains(o.command.Stdout, `"name": "`+name+`"`)
		if o.command.Code == 0 && (o.stoppedFrom[name] == o.desk || isInReport && !o.has("--skip-blocked")) {
			o.foul(falseExit, "exit 0, and %s is left off", name)
		}
		if o.wroteTo(name) && o.command.Code != 5 {
			o.foul(falseExit, "exit %d, and it has left %s off", o.command.Code, name)
		}
	}
}

func (o *oracle) wroteTo(name string) bool {
	return slices.ContainsFunc(o.Calls()[o.callsBeforehand:], func(call core.Call) bool {
		return call.Write && call.Status == http.StatusOK && path.Base(call.VM) == name
	})
}

// checkOutcomes is about the VMs that the command wrote to, and with exit 0 about all that it was asked for.
func (o *oracle) checkOutcomes(run runAtDesk) {
	isNew := !slices.Contains(o.runsBefore, run.id)
	for _, e := range o.command.Entries() {
		isRolledBack := o.verb() == "rollback" && o.exitedWell() && cmp.Or(o.valueOf("--only"), e.Name) == e.Name && e.Outcome == "rolled-back"
		if !o.wroteTo(e.Name) && !isRolledBack && (!isNew || !o.exitedWell()) {
			continue
		}
		vm := o.Named(e.Name)
		var holds bool
		switch e.Outcome {
		case "moved", "unchanged":
			holds = hasSettings(vm, e.After) && !isLeftOff(vm)
		case "rolled-back":
			holds = hasSettings(vm, e.Before) && !isLeftOff(vm)
		case "down":
			holds = isLeftOff(vm)
		case "unknown":
			holds = o.command.Code == 5
		default:
			holds = !o.wroteTo(e.Name) || !isLeftOff(vm)
		}
		if !holds {
			o.foul(falseOutcome, "%s is reported %s with exit %d, and is %s, a %s in %v", e.Name, e.Outcome, o.command.Code, vm.Status, vm.MachineType, vm.Affinities)
		}
	}
}

// hasSettings compares the node group and the type. A drain's pins come after the group.
func hasSettings(vm compute.VMState, settings testbed.Settings) bool {
	group := ""
	if len(settings.NodeAffinities) > 0 {
		group = strings.Join(settings.NodeAffinities[0].Values, ",")
	}
	return groupOf(vm) == group && cmp.Or(settings.MachineType, vm.MachineType) == vm.MachineType
}
