//go:build peers

package peers

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

const (
	benchTiming = "timing: {stop: 3s, setScheduling: 500ms, start: 2s}\n"
	alike       = "groups: [{name: prod, nodes: 2}]\nvms: [{name: vm, count: 20}]\n"
	// floor is the sum of the operations' own durations.
	floor = 5500 * time.Millisecond

	ourName   = "soletenant"
	tunedName = "opentofu-tuned"
)

// A mover gets ready, untimed, and returns the command that moves every VM.
var movers = []struct {
	name    string
	prepare func(b *bed) *exec.Cmd
}{
	{ourName, func(b *bed) *exec.Cmd {
		return b.Command(binary, "migrate", "--all", "--node-group=prod", "--parallel=20", "--canary=0", "--quiet")
	}},
	{"gcloud-xargs", prepareGcloud},
	{"opentofu", func(b *bed) *exec.Cmd { return prepareTofu(b, "") }},
	{tunedName, func(b *bed) *exec.Cmd { return prepareTofu(b, `poll_interval = "1s"`, "-parallelism=20") }},
}

func prepareGcloud(b *bed) *exec.Cmd {
	const script = `gcloud compute instances stop "$1" ` + inZone + `
gcloud compute instances set-scheduling "$1" --node-group=prod ` + inZone + `
gcloud compute instances start "$1" ` + inZone
	// One move elsewhere warms the bytecode cache.
	spare := newBed(b.t, nodeGroups+"vms: [{name: vm}]")
	spare.Run(0, "sh", "-ec", script, "move", "vm")

	var names strings.Builder
	for _, vm := range b.VMs() {
		fmt.Fprintln(&names, vm.Name)
	}
	command := b.Command("xargs", "-P20", "-n1", "sh", "-ec", script, "move")
	command.Stdin = strings.NewReader(names.String())
	return command
}

func prepareTofu(b *bed, providerSettings string, flags ...string) *exec.Cmd {
	everywhere := func(block string) map[string]string {
		blocks := map[string]string{}
		for _, vm := range b.VMs() {
			blocks[vm.Name] = block
		}
		return blocks
	}
	b.adopt(providerSettings, everywhere(""))
	b.configure(everywhere(`scheduling {
    node_affinities {
      key      = "` + compute.GroupKey + `"
      operator = "IN"
      values   = ["prod"]
    }
  }`))
	return b.Command(filepath.Join(prefix, "bin", "tofu"), append([]string{"apply", "-auto-approve"}, flags...)...)
}

type score struct {
	wall, medianDowntime                time.Duration
	calls, moved, notMoved, leftStopped int
}

func measure(b *testing.B, world string, prepare func(*bed) *exec.Cmd) score {
	cloud := newBed(b, world)
	command := prepare(cloud)
	callsBefore, began := len(cloud.Calls()), time.Now()
	output, err := command.CombinedOutput()
	s := score{wall: time.Since(began), calls: len(cloud.Calls()) - callsBefore}
	if !errors.As(err, new(*exec.ExitError)) {
		cloud.must(err)
	}
	var downtimes []time.Duration
	for _, vm := range cloud.VMs() {
		if vm.Status != compute.Running {
			s.leftStopped++
		} else if vm.NodeGroup == "prod" {
			s.moved++
			downtimes = append(downtimes, vm.Outages[0].To.Sub(vm.Outages[0].From))
		}
	}
	// A tool that moves so few is not set up right.
	if s.notMoved = len(cloud.VMs()) - s.moved; s.moved <= s.notMoved {
		b.Fatalf("only %d VMs moved:\n%s", s.moved, output)
	}
	slices.Sort(downtimes)
	s.medianDowntime = downtimes[len(downtimes)/2]
	return s
}

func (s score) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.wall.Seconds(), "wall-s")
	b.ReportMetric(float64(s.medianDowntime)/float64(floor), "downtime/floor")
	b.ReportMetric(float64(s.calls), "calls")
	b.ReportMetric(float64(s.moved), "moved")
	b.ReportMetric(float64(s.leftStopped), "left-stopped")
}

var mixed = testbed.MixedFleet{Seed: 1, VMs: 60, PercentFull: 90}

func BenchmarkPeers(b *testing.B) {
	for _, scenario := range []struct {
		name, world string
		// refused is how many starts the world refuses whatever the tool does.
		refused int
	}{
		{"clean", alike, 0},
		// The last start is refused, so that no tool gives up on VMs that it has not begun.
		{"one-start-refused", alike + "faults: [{call: instances.start, kind: no-feasible-nodes, skip: 19, times: 1}]", 1},
		{"mixed", mixed.World(), 0},
	} {
		scores := map[string]score{}
		for _, mover := range movers {
			b.Run(scenario.name+"/"+mover.name, func(b *testing.B) {
				for range b.N {
					scores[mover.name] = measure(b, benchTiming+scenario.world, mover.prepare)
				}
				scores[mover.name].report(b)
			})
		}
		ours, ranOurs := scores[ourName]
		tuned, ranTuned := scores[tunedName]
		if ours.leftStopped > 0 || ranOurs && ours.notMoved != scenario.refused {
			b.Errorf("%s: we left %d VMs stopped, and did not move %d", scenario.name, ours.leftStopped, ours.notMoved)
		}
		// After a refusal only we take the time to put the VM back.
		slower := scenario.refused == 0 && ours.wall >= tuned.wall
		if ranOurs && ranTuned && (slower || ours.medianDowntime >= tuned.medianDowntime || ours.calls >= tuned.calls) {
			b.Errorf("%s: we scored %+v, which does not beat tuned OpenTofu's %+v", scenario.name, ours, tuned)
		}
	}
}
