//go:build linux

package cli

import (
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

const inBucket = " --state-dir " + bucketURL

// withFarBucket has each call to Cloud Storage take 100 ms.
func withFarBucket(world string) string {
	return withBucket + strings.Replace(world, "timing: {", "timing: {storage: 100ms, ", 1)
}

func BenchmarkMove200InABucket(b *testing.B) {
	world := withFarBucket(benchTiming + "groups: [{name: prod, nodes: 11}]\nvms: [{name: vm, count: 200}]")
	for b.Loop() {
		c := measure(b, world, "migrate --all --node-group prod --parallel 50 --canary 0 --max-requests-per-minute 0"+inBucket)
		atMost(b, c.downtime.Seconds()/floor.Seconds(), 1.10, "downtime/floor")
	}
}

func BenchmarkRead10000FromABucket(b *testing.B) {
	world := strings.Replace(fleetOf(10000), benchTiming, "timing: {stop: 600ms, setScheduling: 100ms, start: 400ms, jitter: 100ms}\n", 1)
	for b.Loop() {
		bed := testbed.New(b, withFarBucket(world), nil)
		measureOn(b, bed, "migrate --all --node-group prod --parallel 200 --canary 0 --max-requests-per-minute 0"+inBucket)
		written := len(bed.Calls())
		c := measureOn(b, bed, "status latest"+inBucket)
		atMost(b, c.wall.Seconds(), 6, "wall-s")
		b.ReportMetric(float64(c.calls-written), "calls")
		b.ReportMetric(float64(len(bed.Objects(testBucket, "state/runs/"))), "objects")
	}
}
