//go:build peers

package peers

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// Any universe but the default keeps the provider from asking Google who the caller is.
const providerHCL = `
terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google", version = %[1]q }
  }
}
provider "google" {
  project                          = %[2]q
  region                           = "us-central1"
  zone                             = %[3]q
  access_token                     = "dummy"
  universe_domain                  = "mock.invalid"
  compute_custom_endpoint          = "%[4]s/compute/v1/"
  resource_manager_custom_endpoint = "%[4]s/crm/v1/"
  iam_credentials_custom_endpoint  = "%[4]s/iamcredentials/v1/"
  service_usage_custom_endpoint    = "%[4]s/serviceusage/v1/"
  add_terraform_attribution_label  = false
  %[5]s
}
`

const instanceHCL = `
resource "google_compute_instance" %[1]q {
  name         = %[1]q
  machine_type = %[3]q
  boot_disk { auto_delete = true }
  network_interface { network = "default" }
  service_account { scopes = ["cloud-platform"] }
  allow_stopping_for_update = true
  %[2]s
}
`

func (b *bed) tofu(code int, args ...string) string {
	b.t.Helper()
	return b.Run(code, filepath.Join(prefix, "bin", "tofu"), args...).Stdout
}

func (b *bed) providerVersion() string {
	installed, _ := filepath.Glob(filepath.Join(prefix, "plugins", "registry.terraform.io", "hashicorp", "google", "*"))
	if len(installed) != 1 {
		b.t.Fatalf("want one version of the Google provider, found %q", installed)
	}
	return filepath.Base(installed[0])
}

// configure writes a resource for each VM name, with its scheduling block.
func (b *bed) configure(blocks map[string]string) {
	var hcl strings.Builder
	for name, block := range blocks {
		vm, _ := b.VM(sim.DefaultProject + "/" + sim.DefaultZone + "/" + name)
		var shown struct{ MachineType string }
		b.must(json.Unmarshal(vm.Instance, &shown))
		fmt.Fprintf(&hcl, instanceHCL, name, block, path.Base(shown.MachineType))
	}
	b.write("main.tf", hcl.String())
}

// adopt brings existing VMs under OpenTofu.
func (b *bed) adopt(providerSettings string, blocks map[string]string) {
	b.write("provider.tf", fmt.Sprintf(providerHCL, b.providerVersion(), sim.DefaultProject, sim.DefaultZone, b.URL, providerSettings))
	b.configure(blocks)
	var imports strings.Builder
	for name := range blocks {
		fmt.Fprintf(&imports, "import {\n to = google_compute_instance.%[1]s\n id = \"projects/%[2]s/zones/%[3]s/instances/%[1]s\"\n}\n", name, sim.DefaultProject, sim.DefaultZone)
	}
	b.write("imports.tf", imports.String())
	b.tofu(0, "init", "-plugin-dir="+filepath.Join(prefix, "plugins"))
	b.tofu(0, "apply", "-auto-approve")
	b.write("imports.tf", "")
}

var addressedBlock = regexp.MustCompile(`(?ms)^# google_compute_instance\.(\S+)$(.*?^})`)

// blocksByName splits what --format terraform prints at the resource addresses.
func blocksByName(printed string) map[string]string {
	blocks := map[string]string{}
	for _, match := range addressedBlock.FindAllStringSubmatch(printed, -1) {
		blocks[match[1]] = match[2]
	}
	return blocks
}

func TestOpenTofuUndoesAMoveUntilGivenOurBlock(t *testing.T) {
	t.Parallel()
	b := newBed(t, nodeGroups+"vms: [{name: plain}, {name: manual, scheduling: {automaticRestart: false}}, {name: unmanaged}]")
	b.adopt("", map[string]string{
		"plain":  `scheduling { on_host_maintenance = "MIGRATE" }`,
		"manual": `scheduling { automatic_restart = false }`,
	})
	b.tofu(0, "plan", "-detailed-exitcode")

	b.write("show.json", b.tofu(0, "show", "-json"))
	b.write("affinities.json", affinityFile)
	target := []string{"--node-affinity-file=affinities.json", "--min-node-cpu=2", "--maintenance-policy=TERMINATE"}
	planned := b.ours(0, append([]string{"plan", "--terraform-state=show.json", "--format=terraform"}, target...)...).Stdout
	run := b.ours(0, append([]string{"migrate", "--terraform-state=terraform.tfstate", "--quiet", "--format=json"}, target...)...).Report(t)
	same(t, "VMs selected by the state", []string{testbed.Key("manual"), testbed.Key("plain")}, keys(run))
	for _, vm := range run.Instances {
		if findings := fmt.Sprint(vm.Findings); !strings.Contains(findings, "terraform-managed") {
			t.Errorf("%s is not marked as Terraform's: %s", vm.Name, findings)
		}
	}

	undo := b.tofu(2, "plan", "-detailed-exitcode")
	for _, want := range []string{"- node_affinities {", "0 to add, 2 to change, 0 to destroy"} {
		if !strings.Contains(undo, want) {
			t.Errorf("no %q in OpenTofu's plan:\n%s", want, undo)
		}
	}

	printed := b.ours(0, "status", "latest", "--format=terraform").Stdout
	blocks := blocksByName(printed)
	if blocks["plain"] == "" || blocks["manual"] == "" {
		t.Fatalf("want a block under each resource's address in:\n%s", printed)
	}
	same(t, "the plan's blocks against the run's", blocks, blocksByName(planned))
	b.configure(blocks)
	b.tofu(0, "plan", "-detailed-exitcode")
}
