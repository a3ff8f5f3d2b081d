package catalog

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func TestSmallestHasAtLeastTheVCPUsAndMemory(t *testing.T) {
	predefined := map[string]fleet.Machine{
		"n2-standard-2": {CPUs: 2, MemoryMB: 8192}, "n2-standard-4": {CPUs: 4, MemoryMB: 16384},
		"n2-highcpu-2": {CPUs: 2, MemoryMB: 2048}, "n2-standard-128": {CPUs: 128, MemoryMB: 524288},
		"n2d-standard-2": {CPUs: 2, MemoryMB: 8192}, "c2-standard-8": {CPUs: 8, MemoryMB: 32768},
		"n1-standard-1": {CPUs: 1, MemoryMB: 3840},
	}
	for _, c := range []struct {
		series         string
		cpus, memoryMB int
		want           string
	}{
		{"n2", 4, 16384, "n2-standard-4"},
		{"n2", 2, 2048, "n2-highcpu-2"},
		{"n2", 2, 1024, "n2-custom-2-1024"},
		{"n2", 4, 15360, "n2-custom-4-15360"},
		{"n2", 4, 3686, "n2-custom-4-3840"},
		{"n2", 1, 614, "n2-custom-2-1024"},
		{"n2", 34, 34816, "n2-custom-36-34816"},
		{"n2", 2, 20480, "n2-custom-2-20480-ext"},
		{"n2", 96, 368640, "n2-standard-128"},
		{"n2", 160, 368640, ""},
		{"n2d", 56, 229376, "n2d-custom-64-229376"},
		{"n1", 2, 1024, "custom-2-2048"},
		{"c2", 6, 6144, "c2-standard-8"},
		{"e2", 2, 2048, ""},
	} {
		if got := Smallest(c.series, fleet.Machine{CPUs: c.cpus, MemoryMB: c.memoryMB}, predefined); got != c.want {
			t.Errorf("%s for %d vCPUs and %d MB: got %q, want %q", c.series, c.cpus, c.memoryMB, got, c.want)
		}
	}
}

func TestIsLegalCustom(t *testing.T) {
	for name, want := range map[string]bool{
		"n2-custom-32-16384": true, "n2-custom-34-34816": false, "n2-custom-4-1024": false, "n2-custom-4-5000": false,
		"n2-custom-2-20480": false, "n2-custom-2-20480-ext": true, "e2-custom-2-20480-ext": false,
		"n2d-custom-6-6144": false, "custom-1-1024": true, "c2-custom-4-16384": false,
	} {
		if got := IsLegalCustom(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
