package cli

import (
	"os"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

func TestHostIsWhatTheOperatingSystemSays(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	if host := thisHost(); host.Name != name || !slices.Contains(host.Addresses, "127.0.0.1") {
		t.Errorf("got %+v, want the name %q and the loopback address", host, name)
	}
}

func TestProcessKnowsItsHost(t *testing.T) {
	bed := testbed.New(t, prod+"vms: [{name: "+testbed.HostName+"}]", discovery)
	report := bed.Run(3, "soletenant", "migrate", "--all", "--node-group=prod", "--quiet", "--format=json").Report(t)
	if findings := report.Instances[0].Findings; len(findings) != 1 || findings[0].Code != "own-vm" {
		t.Errorf("got %+v, want own-vm alone", findings)
	}
}
