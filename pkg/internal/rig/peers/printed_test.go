//go:build peers

package peers

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// Between them these have every setting that a move takes away or could lose.
// Only a stopped VM can have them all, since nodes refuse a minimum CPU platform.
const (
	onLabelledNodes = `machineType: n2-standard-8, minNodeCpus: 6,
  affinities: [{key: env, values: [old]}, {key: owner, operator: NOT_IN, values: [web, ci]}]`
	withPlatform = `minCpuPlatform: Intel Cascade Lake`
	noAutomation = `onHostMaintenance: TERMINATE, scheduling: {automaticRestart: false}`
	stoppedFussy = "status: TERMINATED, " + onLabelledNodes + ", " + withPlatform + ", " + noAutomation
)

// strand runs a move that must end in the outcome, then lets the cloud get
// well, and returns the recovery commands as a script.
func (b *bed) strand(outcome string, flags ...string) string {
	b.t.Helper()
	entry := b.ours(5, append([]string{"migrate", "vm", "--node-group=prod", "--quiet", "--format=json"}, flags...)...).Report(b.t).Instances[0]
	same(b.t, "outcome", outcome, entry.Outcome)
	b.ClearFaults()
	time.Sleep(time.Until(b.Idle()))
	return strings.Join(entry.RecoveryCommands, "\n")
}

// breakCloudAtFirstStart refuses that start and the first step of the undo, so that the
// VM is left stopped with its new settings.
func (b *bed) breakCloudAtFirstStart() {
	b.OnCall(func(call core.Call, phase core.Phase) {
		if call.Method != "instances.start" || phase != core.Before {
			return
		}
		b.OnCall(nil)
		for _, method := range []string{"instances.start", "instances.setScheduling"} {
			if err := b.AddFault(core.Fault{Call: method, Kind: core.BadRequest}); err != nil {
				b.t.Error(err)
			}
		}
	})
}

func TestRecoveryCommandsRestoreAVMThatIsDown(t *testing.T) {
	t.Parallel()
	restores := func(t *testing.T, b *bed) {
		before := b.state("vm")
		b.breakCloudAtFirstStart()
		script := b.strand("down", "--min-node-cpu=half", "--clear-min-cpu-platform")
		same(t, "affinities while down", []compute.Affinity{{Key: compute.GroupKey, Operator: compute.In, Values: []string{"prod"}}}, b.vm("vm").Affinities)
		b.shell(0, script)
		same(t, "after\n"+script, before, b.state("vm"))
	}
	for name, vm := range map[string]string{"from shared hosts": withPlatform, "from labelled nodes": onLabelledNodes} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			underBothSemantics(t, nodeGroups+"vms: [{name: vm, "+vm+", "+noAutomation+"}]", restores)
		})
	}
}

func TestRecoveryCommandsRestoreTheMachineType(t *testing.T) {
	t.Parallel()
	b := newBed(t, nodeGroups+"vms: [{name: vm, machineType: e2-standard-4}]")
	before := b.state("vm")
	b.breakCloudAtFirstStart()
	script := b.strand("down", "--machine-series=n2", "--min-node-cpu=half", "--maintenance-policy=TERMINATE")
	same(t, "type while down", "n2-standard-4", b.state("vm").MachineType)
	b.shell(0, script)
	same(t, "after\n"+script, before, b.state("vm"))
}

func TestRecoveryCommandsRestoreAVMWhoseStepWasNotSeenToEnd(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		call, vm string
		endsUp   compute.Status
	}{
		{"instances.stop", withPlatform, compute.Terminated},
		{"instances.setScheduling", stoppedFussy, compute.Terminated},
		{"instances.start", onLabelledNodes, compute.Running},
	} {
		t.Run(c.call, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, nodeGroups+"vms: [{name: vm, "+c.vm+"}]\nfaults: [{kind: slow, delay: 6s, call: "+c.call+"}]")
			before := b.state("vm")
			script := b.strand("unknown", "--step-timeout=1s", "--min-node-cpu=half", "--clear-min-cpu-platform")
			stranded := b.state("vm")
			changed(t, before, stranded)
			same(t, "status", c.endsUp, stranded.Status)
			if c.endsUp == compute.Running {
				// The commands are for a stopped VM, and must not take down one that came up after all.
				b.shell(1, script)
				same(t, "a running VM after\n"+script, stranded, b.state("vm"))
				b.must(b.StopVM(b.vm("vm").Key))
			}
			b.shell(0, script)
			same(t, "after\n"+script, before, b.state("vm"))
		})
	}
}

var equivalentCommands = regexp.MustCompile("(?s)Equivalent gcloud commands.*?```[a-z]*\n(.*?)```")

func TestEquivalentCommandsDoWhatThePlanDoes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, world, flags string }{
		{"restart keeping the address", "vms: [{name: vm, externalIPs: [ephemeral]}]", "--node-group=prod --min-node-cpu=2 --ephemeral-ip=promote"},
		{"stopped VM on a replacing service", "behaviour: {replaceScheduling: true}\nvms: [{name: vm, " + stoppedFussy + "}]",
			"--node=prod-2 --clear-min-cpu-platform"},
		{"another series", "vms: [{name: vm, machineType: e2-medium}]", "--node-group=prod --machine-series=n2 --maintenance-policy=TERMINATE"},
		{"back to an e2", "vms: [{name: vm, nodeGroup: old, minNodeCpus: 2, onHostMaintenance: TERMINATE}]",
			"--clear-node-affinities --machine-type=e2-standard-2 --maintenance-policy=MIGRATE"},
		{"live by affinity file", "vms: [{name: vm}]", "--node-affinity-file=affinities.json --method=live"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b, twin := newBed(t, nodeGroups+c.world), newBed(t, nodeGroups+c.world)
			b.write("affinities.json", affinityFile)
			before, flags := b.state("vm"), strings.Fields(c.flags)
			markdown := b.ours(0, append([]string{"plan", "vm", "--format=markdown"}, flags...)...).Stdout
			script := equivalentCommands.FindStringSubmatch(markdown)
			if script == nil {
				t.Fatalf("no commands in:\n%s", markdown)
			}
			twin.shell(0, script[1])
			b.ours(0, append([]string{"migrate", "vm", "--quiet"}, flags...)...)

			changed(t, before, b.state("vm"))
			same(t, "after\n"+script[1], b.state("vm"), twin.state("vm"))
			same(t, "external addresses", b.vm("vm").ExternalIPs, twin.vm("vm").ExternalIPs)
			same(t, "stops", b.vm("vm").Stops, twin.vm("vm").Stops)
		})
	}
}

var soleTenancyCommand = regexp.MustCompile(`(?m)gcloud compute sole-tenancy (?:.*\\\n)*.*$`)

// commandsOnly prints the gcloud commands of the advice, one to a line.
const commandsOnly = `--format=value[delimiter="\n"](commands)`

func TestSizeCommandsWorkAcrossProjectsAndWhereANameIsTaken(t *testing.T) {
	t.Parallel()
	b := newBed(t, "projects: [hosts]\nvms: [{project: a, name: web, count: 3}, {project: b, name: sql}]")
	selection := []string{"--all", "--projects=a,b", "--node-project=hosts"}
	// The second time, the first time's names are taken.
	var groups []string
	for range 2 {
		printed := b.ours(0, append([]string{"size", commandsOnly}, selection...)...).Stdout
		b.shell(0, strings.Join(soleTenancyCommand.FindAllString(printed, -1), "\n"))
		for _, group := range b.NodeGroups() {
			if !slices.Contains(groups, group.Name) {
				groups = append(groups, group.Name)
			}
		}
	}
	same(t, "groups created", 2, len(groups))
	b.ours(0, append([]string{"migrate", "--quiet", "--node-group", groups[1]}, selection...)...)
	for _, vm := range b.VMs() {
		same(t, "group of "+vm.Name, groups[1], vm.NodeGroup)
	}
}

func TestSizeCommandsCreateNodesThatTheVMsFit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, vms, sizeFlags, moveFlags string }{
		{"overcommit with holdback", "{name: vm, count: 3, machineType: n2-standard-32}",
			"--min-node-cpu=half --group-policy=migrate-within-node-group", "--min-node-cpu=half"},
		{"GPUs and local SSD", "{name: vm, machineType: n1-standard-8, gpus: 1, localSSDs: 1}", "", "--discard-local-ssd=true"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, "vms: ["+c.vms+"]")
			printed := b.ours(0, append([]string{"size", commandsOnly, "--all"}, strings.Fields(c.sizeFlags)...)...).Stdout
			commands := soleTenancyCommand.FindAllString(printed, -1)
			if len(commands) != 2 {
				t.Fatalf("want a template and a group in:\n%s", printed)
			}
			b.shell(0, strings.Join(commands, "\n"))

			words := strings.Fields(commands[1])
			group := words[slices.Index(words, "create")+1]
			b.ours(0, append([]string{"migrate", "--all", "--quiet", "--node-group", group}, strings.Fields(c.moveFlags)...)...)
			for _, vm := range b.VMs() {
				same(t, "group of "+vm.Name, group, vm.NodeGroup)
			}
		})
	}
}
