//go:build peers

package peers

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// nodes is all that a purchase may change: the settings and size of each group, and the hardware of each template.
type nodes struct {
	Groups    map[string]compute.Group
	Sizes     map[string]int
	Templates map[string]templateHardware
}

type templateHardware struct {
	NodeType, CPUOvercommitType string
	Accelerators                []struct{ AcceleratorCount int }
	Disks                       []struct{ DiskCount, DiskSizeGb int }
}

func (b *bed) nodes() nodes {
	state := nodes{map[string]compute.Group{}, map[string]int{}, map[string]templateHardware{}}
	for _, group := range b.NodeGroups() {
		state.Groups[group.Key], state.Sizes[group.Key] = group.Group, len(group.NodeNames)
	}
	for key, shown := range b.NodeTemplates() {
		var hardware templateHardware
		b.must(json.Unmarshal(shown, &hardware))
		state.Templates[key] = hardware
	}
	return state
}

// purchases have VMs that need nodes, in each way that a plan can buy them.
var purchases = []struct{ name, world, flags string }{
	{"a new group", "vms: [{name: vm}]", ""},
	{"overcommit and a holdback", "vms: [{name: vm}]", "--min-node-cpu=half --group-policy=migrate-within-node-group"},
	{"GPUs and local SSD", "vms: [{name: vm, machineType: n1-standard-8, gpus: 1, localSSDs: 1}]", "--discard-local-ssd=true"},
	{"shared by another project", "projects: [hosts]\nvms: [{name: vm}]", "--node-project=hosts"},
	{"a full group", "groups: [{name: new, nodes: 1}]\n" + besideAFullNode, ""},
	{"an autoscaled group", "groups: [{name: new, nodes: 1, maxNodes: 3}]\n" + besideAFullNode, ""},
}

const besideAFullNode = "vms: [{name: vm}, {name: big, machineType: n2-standard-80, nodeGroup: new}]"

func buying(command, flags string) []string {
	return strings.Fields(command + " vm --node-group=new --create-nodes=2 " + flags)
}

func TestPurchasesDoWhatGcloudDoes(t *testing.T) {
	t.Parallel()
	for _, c := range purchases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b, twin := newBed(t, c.world), newBed(t, c.world)
			markdown := b.ours(0, buying("plan --format=markdown", c.flags)...).Stdout
			script := equivalentCommands.FindStringSubmatch(markdown)
			if script == nil || !strings.Contains(script[1], "gcloud compute sole-tenancy") {
				t.Fatalf("no commands for nodes in:\n%s", markdown)
			}
			twin.shell(0, script[1])
			b.ours(0, buying("migrate --quiet", c.flags)...)

			same(t, "group of the VM", "new", b.vm("vm").NodeGroup)
			same(t, "nodes after\n"+script[1], b.nodes(), twin.nodes())
			same(t, "the VM after\n"+script[1], b.state("vm"), twin.state("vm"))
		})
	}
}

func TestDeletionsDoWhatGcloudDoes(t *testing.T) {
	t.Parallel()
	for _, c := range purchases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b, twin := newBed(t, c.world), newBed(t, c.world)
			before := b.nodes()
			var consent []string
			if strings.Contains(c.flags, "--discard-local-ssd") {
				consent = []string{c.flags}
			}
			for _, each := range []*bed{b, twin} {
				each.ours(0, buying("migrate --quiet", c.flags)...)
				each.ours(0, append([]string{"rollback", "latest", "--quiet"}, consent...)...)
			}
			markdown := twin.ours(0, "rollback", "latest", "--delete-nodes", "--dry-run", "--format=markdown").Stdout
			script := equivalentCommands.FindStringSubmatch(markdown)
			if script == nil {
				t.Fatalf("no commands in:\n%s", markdown)
			}
			twin.shell(0, script[1])
			b.ours(0, "rollback", "latest", "--delete-nodes", "--quiet")

			same(t, "our nodes against those before", before, b.nodes())
			same(t, "nodes after\n"+script[1], b.nodes(), twin.nodes())
		})
	}
}

func TestOpenTofuImportsNewNodesAndSeesNoChange(t *testing.T) {
	t.Parallel()
	b := newBed(t, `
projects: [hosts]
vms:
- {name: web}
- {name: far, zone: us-central1-b}
- {name: render, machineType: n1-standard-8, gpus: 1, localSSDs: 1}`)
	b.ours(0, strings.Fields(`migrate --all --quiet --node-project=hosts --node-group=new --create-nodes=6
		--min-node-cpu=half --group-policy=restart-in-place --maintenance-policy=TERMINATE --discard-local-ssd=true`)...)
	printed := b.ours(0, "status", "latest", "--format=terraform").Stdout
	resources, _, _ := strings.Cut(printed, "\nscheduling {")

	b.write("provider.tf", fmt.Sprintf(providerHCL, b.providerVersion(), sim.DefaultProject, sim.DefaultZone, b.URL, ""))
	b.write("main.tf", resources)
	b.tofu(0, "init", "-plugin-dir="+filepath.Join(prefix, "plugins"))
	if planned := b.tofu(0, "plan"); !strings.Contains(planned, "5 to import, 0 to add, 0 to change, 0 to destroy") {
		t.Errorf("for\n%s\nOpenTofu plans:\n%s", resources, planned)
	}
}

func TestADrainDoesWhatGcloudDoes(t *testing.T) {
	t.Parallel()
	const world = `
groups: [{name: prod, nodes: 2}]
vms: [{name: live, node: prod-2}, {name: restarted, node: prod-2, onHostMaintenance: TERMINATE}]`
	b, twin := newBed(t, world), newBed(t, world)
	script := equivalentCommands.FindStringSubmatch(b.ours(0, "nodes", "drain", "prod-2", "--delete-nodes", "--dry-run", "--format=markdown").Stdout)
	if script == nil {
		t.Fatal("the plan has no commands")
	}
	twin.shell(0, script[1])
	b.ours(0, "nodes", "drain", "prod-2", "--delete-nodes", "--quiet")

	same(t, "nodes after\n"+script[1], b.nodes(), twin.nodes())
	for _, name := range []string{"live", "restarted"} {
		same(t, "node of "+name, "prod-1", twin.vm(name).Node)
		same(t, name+" after\n"+script[1], b.state(name), twin.state(name))
	}
}
