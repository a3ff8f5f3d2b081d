//go:build linux

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

const (
	benchTiming = "timing: {stop: 3s, setScheduling: 500ms, start: 2s}\n"
	// floor is the sum of the operations' own durations.
	floor = 5500 * time.Millisecond
)

type cost struct {
	wall, cpu      time.Duration
	megabytes      float64
	calls          int
	stdout, stderr string
	// downtime is the median, as the simulator saw it.
	downtime time.Duration
}

// measure runs the built command once on a served simulator.
func measure(b *testing.B, world, line string) cost {
	return measureOn(b, testbed.New(b, world, nil), line)
}

func measureOn(b *testing.B, bed *testbed.Bed, line string) cost {
	binary, err := testbed.Build(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	command := bed.Command(binary, strings.Fields(line+" --quiet --format json")...)
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	began := time.Now()
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	peak := watchMemory(command.Process.Pid)
	if err := command.Wait(); err != nil {
		b.Fatal(err)
	}
	state := command.ProcessState
	c := cost{wall: time.Since(began), cpu: state.UserTime() + state.SystemTime(), megabytes: <-peak, calls: len(bed.Calls())}
	c.stdout, c.stderr = stdout.String(), stderr.String()
	var outages []time.Duration
	for _, vm := range bed.VMs() {
		for _, outage := range vm.Outages {
			outages = append(outages, outage.To.Sub(outage.From))
		}
	}
	if slices.Sort(outages); len(outages) > 0 {
		c.downtime = outages[len(outages)/2]
	}
	return c
}

// watchMemory follows the process's own high-water mark. Its rusage would not
// do: that starts from the size of the test process that it was forked from.
func watchMemory(pid int) <-chan float64 {
	peak := make(chan float64, 1)
	go func() {
		for megabytes := 0.0; ; time.Sleep(5 * time.Millisecond) {
			status, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "status"))
			_, after, found := strings.Cut(string(status), "VmHWM:")
			if !found {
				peak <- megabytes
				return
			}
			kilobytes, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
			megabytes = kilobytes / 1024
		}
	}()
	return peak
}

func atMost(b *testing.B, got, target float64, unit string) {
	if b.ReportMetric(got, unit); got > target {
		b.Errorf("%.3f %s; the target is %g", got, unit, target)
	}
}

func BenchmarkMove100(b *testing.B) {
	for b.Loop() {
		c := measure(b, benchTiming+"groups: [{name: prod, nodes: 6}]\nvms: [{name: vm, count: 100}]", "migrate --all --node-group prod --parallel 50 --canary 0")
		atMost(b, c.downtime.Seconds()/floor.Seconds(), 1.03, "downtime/floor")
		atMost(b, c.wall.Seconds()/(2*floor.Seconds()), 1.10, "wall/ideal")
		atMost(b, float64(c.calls)/100, 16, "calls/VM")
	}
}

// fleetOf spreads VMs of three sizes over three zones, on nodes that they fill to 85%.
func fleetOf(vms int) string {
	var groups, fleet strings.Builder
	for _, zone := range []string{"a", "b", "c"} {
		fmt.Fprintf(&groups, "- {name: prod, zone: us-central1-%s, nodeType: n2d-node-224-896, overcommit: true, nodes: %d}\n", zone, vms/100)
		for i, share := range []struct{ cpus, percent int }{{2, 40}, {4, 30}, {12, 30}} {
			fmt.Fprintf(&fleet, "- {name: vm-%s%d, zone: us-central1-%[1]s, machineType: n2d-custom-%[3]d-%d, count: %d}\n", zone, i, share.cpus, share.cpus*2048, (vms*share.percent+299)/300)
		}
	}
	return benchTiming + "groups:\n" + groups.String() + "vms:\n" + fleet.String()
}

func BenchmarkPlan10000(b *testing.B) {
	for b.Loop() {
		small, large := measure(b, fleetOf(1000), "plan --all --node-group prod"), measure(b, fleetOf(10000), "plan --all --node-group prod")
		atMost(b, float64(large.calls), 100, "calls")
		atMost(b, large.megabytes, 250, "MB")
		atMost(b, large.cpu.Seconds()/small.cpu.Seconds(), 12, "CPU/CPU-of-1000")
		b.ReportMetric(large.cpu.Seconds(), "CPU-s")
	}
}

// servicesOf puts the first VMs of fleetOf behind load balancers, so many to each.
func servicesOf(services, each int) string {
	var groups, backends strings.Builder
	for n := range services {
		zone, first := "abc"[n%3:n%3+1], n/3*each
		var members []string
		for member := first; member < first+each; member++ {
			members = append(members, fmt.Sprintf("vm-%s%d-%d", zone, member%3, member/3+1))
		}
		fmt.Fprintf(&groups, "- {name: g%d, zone: us-central1-%s, members: [%s]}\n", n, zone, strings.Join(members, ", "))
		fmt.Fprintf(&backends, "- {name: s%d, backends: [{group: g%[1]d, zone: us-central1-%s}]}\n", n, zone)
	}
	return "instanceGroups:\n" + groups.String() + "backendServices:\n" + backends.String()
}

func BenchmarkPlan10000WithServices(b *testing.B) {
	const line, services = "plan --all --node-group prod --max-requests-per-minute 0", 1000
	for b.Loop() {
		without := measure(b, fleetOf(10000), line)
		for _, each := range []int{2, 8} {
			with, suffix := measure(b, fleetOf(10000)+servicesOf(services, each), line), fmt.Sprint("-of-", each)
			atMost(b, float64(with.calls-without.calls)/services, 2.1, "calls/service"+suffix)
			atMost(b, with.megabytes, 250, "MB"+suffix)
			atMost(b, with.cpu.Seconds()/without.cpu.Seconds(), 2.4, "CPU/CPU-without"+suffix)
			b.ReportMetric(with.cpu.Seconds(), "CPU-s"+suffix)
		}
	}
}

// BenchmarkBuyFor10000 takes fleetOf's nodes away.
func BenchmarkBuyFor10000(b *testing.B) {
	_, vms, _ := strings.Cut(fleetOf(10000), "vms:")
	world := "cpuQuota: {N2D_CPUS: 200000}\nvms:" + vms
	for b.Loop() {
		b.ReportMetric(measure(b, world, "size --all").cpu.Seconds(), "size-CPU-s")
		b.ReportMetric(measure(b, world, "plan --all --node-group prod --create-nodes 1000").cpu.Seconds(), "plan-CPU-s")
	}
}

// partnersOf is fleetOf with all its VMs in one HA group.
func partnersOf(vms int) string {
	return strings.ReplaceAll(fleetOf(vms), ", count:", ", labels: {ha: all}, count:")
}

func BenchmarkPlan10000InOneHAGroup(b *testing.B) {
	const line = "plan --all --node-group prod --parallel 50"
	for b.Loop() {
		without, with := measure(b, partnersOf(10000), line), measure(b, partnersOf(10000), line+" --ha-group-label ha --no-ha-spread")
		atMost(b, with.cpu.Seconds()/without.cpu.Seconds(), 2, "CPU/CPU-without")
	}
}

func BenchmarkMove10000(b *testing.B) {
	const line = "migrate --all --node-group prod --parallel 200 --canary 0 --max-requests-per-minute 0"
	quick := func(world string) string {
		return strings.Replace(world, benchTiming, "timing: {stop: 600ms, setScheduling: 100ms, start: 400ms, jitter: 100ms}\n", 1)
	}
	for b.Loop() {
		small, large := measure(b, quick(fleetOf(1000)), line), measure(b, quick(fleetOf(10000)), line)
		atMost(b, large.cpu.Seconds()/small.cpu.Seconds(), 12, "CPU/CPU-of-1000")
		b.ReportMetric(large.cpu.Seconds(), "CPU-s")
		b.ReportMetric(large.megabytes, "MB")
	}
}

func BenchmarkMove2000(b *testing.B) {
	for b.Loop() {
		c := measure(b, fleetOf(2000), "migrate --all --node-group prod --parallel 400 --canary 0 --max-requests-per-minute 0")
		atMost(b, c.megabytes, 300, "MB")
		// Three syncs fall within each VM's move, so a slow journal would show here.
		atMost(b, c.downtime.Seconds()/floor.Seconds(), 1.10, "downtime/floor")
		b.ReportMetric(c.wall.Seconds(), "wall-s")
	}
}
