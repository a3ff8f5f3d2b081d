//go:build peers

package peers

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// state is all that a move may change about a VM.
type state struct {
	Status         compute.Status
	NodeGroup      string
	MachineType    string
	MinCPUPlatform string
	Scheduling     map[string]any
}

func (b *bed) vm(name string) compute.VMState {
	b.t.Helper()
	vm, found := b.VM(testbed.Key(name))
	if !found {
		b.t.Fatalf("there is no VM %s", name)
	}
	return vm
}

func (b *bed) state(name string) state {
	b.t.Helper()
	vm := b.vm(name)
	s := state{Status: vm.Status, NodeGroup: vm.NodeGroup, MinCPUPlatform: vm.MinCpuPlatform}
	b.must(json.Unmarshal(vm.Scheduling, &s.Scheduling))
	var shown struct{ MachineType string }
	b.must(json.Unmarshal(vm.Instance, &shown))
	s.MachineType = path.Base(shown.MachineType)
	// The order of affinities means nothing.
	affinities, _ := s.Scheduling["nodeAffinities"].([]any)
	key := func(affinity any) string { return affinity.(map[string]any)["key"].(string) }
	slices.SortFunc(affinities, func(x, y any) int { return strings.Compare(key(x), key(y)) })
	return s
}

func same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// underBothSemantics runs a test with each thing that setScheduling may do to
// the fields that a request leaves out, since Google does not say.
func underBothSemantics(t *testing.T, world string, test func(t *testing.T, b *bed)) {
	t.Run("merging", func(t *testing.T) { test(t, newBed(t, world)) })
	t.Run("replacing", func(t *testing.T) { test(t, newBed(t, "behaviour: {replaceScheduling: true}\n"+world)) })
}

// nodeGroups is the part of a world that most tests share.
const nodeGroups = `
groups:
- {name: prod, nodes: 2, overcommit: true, labels: {env: prod}}
- {name: old, nodes: 1, overcommit: true, labels: {env: old, owner: db}}
`

// changed guards a comparison against passing because nothing happened.
func changed(t testing.TB, before, after state) {
	t.Helper()
	if cmp.Equal(before, after) {
		t.Fatalf("the VM is still %+v", before)
	}
}
