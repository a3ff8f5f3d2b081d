//go:build peers

package peers

import (
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

func keys(report testbed.Report) (keys []string) {
	for _, vm := range report.Instances {
		keys = append(keys, vm.Project+"/"+vm.Zone+"/"+vm.Name)
	}
	slices.Sort(keys)
	return keys
}

// The fleet gives the table empty cells and cells with spaces, and has one name
// in three zones, of which gcloud lists two.
const listedFleet = `
vms:
- {name: web, labels: {move: "yes"}, externalIPs: [ephemeral], metadata: {startup-script: "#!/bin/sh\n---\necho 'name: x'"}}
- {name: web, labels: {move: "yes"}, zone: europe-west1-b, status: TERMINATED}
- {name: web, zone: us-east1-b}
- {name: custom, labels: {move: "yes"}, machineType: n2-custom-4-8192, externalIPs: [ephemeral, reserved]}
- {name: spot, labels: {move: "yes"}, scheduling: {preemptible: true, automaticRestart: false}}
- {name: other}
`

func TestGcloudsListingsAreBatchFiles(t *testing.T) {
	t.Parallel()
	want := []string{"acme-prod/europe-west1-b/web", testbed.Key("custom"), testbed.Key("spot"), testbed.Key("web")}
	for name, flags := range map[string][]string{
		"table": nil,
		"uri":   {"--uri"},
		"csv":   {"--format=csv(name,zone,machineType,status)"},
		"json":  {"--format=json"},
		"yaml":  {"--format=yaml"},
		"value": {"--format=value(name,zone)"},

		"value, any order":  {"--format=value(zone,status,name,id,creationTimestamp,networkInterfaces[].networkIP,machineType)"},
		"csv, no headings":  {"--format=csv[no-heading](zone,machineType,name)"},
		"table, no heading": {"--format=table[no-heading](zone,name,status)"},
		"box":               {"--format=table[box,title=VMs](zone,name,status)"},
		"every box":         {"--format=table[all-box](name,zone)"},
		"list":              {"--format=list"},
		"text":              {"--format=text"},
		"flattened":         {"--format=flattened(name,zone)"},
		"get":               {"--format=get(name,zone)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, listedFleet)
			listing := b.instances(append([]string{"list", "--filter=labels.move=yes"}, flags...)...)
			report := b.ours(0, "list", "--from-file", b.write("listing", listing), "--format=json").Report(t)
			same(t, "VMs read from\n"+listing, want, keys(report))
		})
	}
}
