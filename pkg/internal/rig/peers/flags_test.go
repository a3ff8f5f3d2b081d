//go:build peers

package peers

import (
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

func TestGcloudMovesVMsOnTheSimulator(t *testing.T) {
	t.Parallel()
	b := newBed(t, nodeGroups+"vms: [{name: restarted}, {name: live}]")

	b.instances("stop", "restarted", inZone)
	same(t, "status after stop", compute.Terminated, b.vm("restarted").Status)
	b.instances("set-scheduling", "restarted", inZone, "--node-group=prod", "--min-node-cpu=2")
	b.instances("start", "restarted", inZone)
	b.instances("update", "live", inZone, "--node-group=old")

	same(t, "description", "RUNNING\t2\n", b.instances("describe", "restarted", inZone, "--format=value(status,scheduling.minNodeCpus)"))
	same(t, "listing", "live\tRUNNING\told\nrestarted\tRUNNING\tprod\n",
		b.instances("list", "--format=value(name,status,scheduling.nodeAffinities[0].values[0])"))
	same(t, "groups", []string{"prod", "old"}, []string{b.vm("restarted").NodeGroup, b.vm("live").NodeGroup})
	same(t, "stops", []int{1, 0}, []int{b.vm("restarted").Stops, b.vm("live").Stops})
}

// The trailing commas are as in Google's own examples.
const affinityFile = `[
  {"key": "env", "operator": "IN", "values": ["prod", "staging"],},
  {"key": "compute.googleapis.com/node-name", "operator": "NOT_IN", "values": ["prod-1"]},
]`

// A replacing service would lose what gcloud's requests leave out, so the twin
// always meets a merging one. Ours must match it on both.
func TestSharedFlagsDoWhatGcloudsDo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, vm, flags string
		// gcloudFlags is set where ours imply more than gcloud's do.
		gcloudFlags string
	}{
		{name: "node group", flags: "--node-group=prod"},
		{name: "another node group", vm: "nodeGroup: old, minNodeCpus: 2, onHostMaintenance: TERMINATE", flags: "--node-group=prod"},
		{name: "node", flags: "--node=prod-2"},
		{name: "affinity file", vm: "nodeGroup: old", flags: "--node-affinity-file=affinities.json"},
		{name: "clear affinities", vm: "nodeGroup: old", flags: "--clear-node-affinities"},
		{name: "clear affinities and their minimum", vm: "nodeGroup: old, minNodeCpus: 2", flags: "--clear-node-affinities",
			gcloudFlags: "--clear-node-affinities --clear-min-node-cpu"},
		{name: "minimum with a move", flags: "--node-group=prod --min-node-cpu=2"},
		{name: "minimum alone", vm: "nodeGroup: old", flags: "--min-node-cpu=2"},
		{name: "clear minimum", vm: "nodeGroup: old, minNodeCpus: 2", flags: "--clear-min-node-cpu"},
		{name: "maintenance policy", flags: "--node-group=prod --maintenance-policy=TERMINATE"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			world := nodeGroups + "vms: [{name: vm, scheduling: {automaticRestart: false}, " + c.vm + "}]"
			if c.gcloudFlags == "" {
				c.gcloudFlags = c.flags
			}
			twin := newBed(t, world)
			before := twin.state("vm")
			twin.write("affinities.json", affinityFile)
			// gcloud's stop and start are tested apart, since each takes seconds.
			twin.must(twin.StopVM(twin.vm("vm").Key))
			twin.instances(append([]string{"set-scheduling", "vm", inZone}, strings.Fields(c.gcloudFlags)...)...)
			twin.must(twin.StartVM(twin.vm("vm").Key))
			changed(t, before, twin.state("vm"))

			underBothSemantics(t, world, func(t *testing.T, b *bed) {
				b.write("affinities.json", affinityFile)
				b.ours(0, append([]string{"migrate", "vm", "--quiet"}, strings.Fields(c.flags)...)...)
				same(t, "our VM against gcloud's", twin.state("vm"), b.state("vm"))
			})
		})
	}
}

func TestLiveMoveDoesWhatGcloudsUpdateDoes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, vm, flag string }{
		{"in", "", "--node-group=prod"},
		{"across", "nodeGroup: old", "--node=prod-2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, nodeGroups+"vms: [{name: twin, count: 2, scheduling: {automaticRestart: false}, "+c.vm+"}]")
			before := b.state("twin-1")
			b.instances("update", "twin-1", inZone, c.flag)
			b.ours(0, "migrate", "twin-2", c.flag, "--method=live", "--quiet")
			changed(t, before, b.state("twin-1"))
			same(t, "our VM against gcloud's", b.state("twin-1"), b.state("twin-2"))
			same(t, "our history against gcloud's", b.vm("twin-1").History, b.vm("twin-2").History)
		})
	}
}

func TestNeitherWeNorGcloudMoveOutLive(t *testing.T) {
	t.Parallel()
	b := newBed(t, nodeGroups+"vms: [{name: vm, nodeGroup: old}]")
	before := b.state("vm")
	b.shell(1, "gcloud compute instances update vm --clear-node-affinities "+inZone)
	b.ours(3, "migrate", "vm", "--clear-node-affinities", "--method=live", "--quiet")
	same(t, "the VM", before, b.state("vm"))
}

func TestDiscardLocalSSDAsksWhatGcloudAsks(t *testing.T) {
	t.Parallel()
	for _, discard := range []string{"true", "false"} {
		t.Run(discard, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, "groups: [{name: ssd, nodes: 1, localSSDs: 16}]\nvms: [{name: twin, count: 2, localSSDs: 1}]")
			b.instances("stop", "twin-1", inZone, "--discard-local-ssd="+discard)
			b.instances("set-scheduling", "twin-1", inZone, "--node-group=ssd")
			b.must(b.StartVM(b.vm("twin-1").Key))
			b.ours(0, "migrate", "twin-2", "--node-group=ssd", "--discard-local-ssd="+discard, "--quiet")
			same(t, "our VM against gcloud's", b.state("twin-1"), b.state("twin-2"))

			var asked []string
			for _, call := range b.Calls() {
				if call.Method == "instances.stop" {
					asked = append(asked, strings.ToLower(call.Query.Get("discardLocalSsd")))
				}
			}
			same(t, "discardLocalSsd of each stop", []string{discard, discard}, asked)
		})
	}
}
