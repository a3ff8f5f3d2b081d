package sim_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func TestImpossibleWorldsAreRefused(t *testing.T) {
	for description, want := range map[string]string{
		"vms: [{name: a, colour: red}]":                                    "colour",
		`{"vms": [{"name": "a"}, {"name": "a"}]}`:                          "already exists",
		"vms: [{name: a, machineType: z9-huge}]":                           "does not exist",
		"vms: [{name: a, status: running}]":                                "status",
		"vms: [{name: a, nodeGroup: g}]":                                   "absence",
		"vms: [{name: a, node: g-1}]":                                      "no node",
		"vms: [{name: a, policies: [p]}]":                                  "not found",
		"groups: [{name: g, nodeType: n9}]":                                "no node type",
		"commitments: [{name: c, plan: FOREVER}]":                          "plan",
		"commitments: [{name: c, memoryGB: 0.1}]":                          "steps",
		"groups: [{name: g, maintenance: [{node: g-1}]}]":                  "no node",
		"vms: [{name: a, cpuUse: {peakHour: 24}}]":                         "peakHour",
		"history: [{vm: a}]":                                               "serverId or a node",
		"history: [{vm: a, node: g-1}]":                                    "no node",
		"history: [{vm: a, event: sold}]":                                  "event",
		"faults: [{kind: fire}]":                                           "kind",
		"managedGroups: [{name: m, template: t}]":                          "not found",
		"managedGroups: [{name: m, shape: ROUND}]":                         "shape",
		"clusters: [{name: k, pools: [{name: p, size: 1, nodeGroup: g}]}]": "absence",
		"faults: [{kind: 500, call: instances.go}]":                        "no call",
		"faults: [{kind: slow, call: zones.get}]":                          "cannot strike",
	} {
		world, err := sim.ParseWorld([]byte(description))
		if err == nil {
			_, err = sim.New(world)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", description, err, want)
		}
	}
}

func TestDemoWorldRefusesAnE2AndFailsOneBoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := simtest.Must(sim.New(sim.DemoWorld()))
		c := simtest.Connect(t, server, simtest.Endpoint, server.Transport())
		c.OK(c.Settle(c.Update(c.AimedAt("cache-1", "prod"), "REFRESH")))
		refusals := map[string]string{"legacy-1": "property compatibility"}
		for _, vm := range c.VMs() {
			if !strings.HasPrefix(vm.Key, sim.DefaultProject+"/") || vm.Name == "spot-1" {
				continue
			}
			c.Refused(c.Move(vm.Name, "prod"), refusals[vm.Name])
		}
		for _, vm := range c.VMs() {
			if vm.Node != "" && vm.Serving == (vm.Name == "batch-1") {
				t.Errorf("on its node, %s serves: %t", vm.Name, vm.Serving)
			}
		}
	})
}

func TestSimulatorImportsNothingOfTheProject(t *testing.T) {
	const simulator = "github.com/soletenant/soletenant/pkg/internal/sim"
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		for _, path := range simtest.Must(build.ImportDir(dir, 0)).Imports {
			if strings.HasPrefix(path, "github.com/soletenant/") && !strings.HasPrefix(path+"/", simulator+"/") {
				t.Errorf("%s imports %s", dir, path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
