package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// Cloud is a simulator, with checks of its state.
type Cloud struct {
	*sim.Server
	T *testing.T
}

// Must ends the test if there is an error.
func (s Cloud) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Named finds a VM.
func (s Cloud) Named(name string) compute.VMState {
	s.T.Helper()
	vms := s.VMs()
	at := slices.IndexFunc(vms, func(vm compute.VMState) bool { return vm.Name == name })
	if at < 0 {
		s.T.Fatalf("there is no VM %s", name)
	}
	return vms[at]
}

// Is checks a VM's power state, the group that its affinity names, and its minimum.
func (s Cloud) Is(name, want string) {
	s.T.Helper()
	vm := s.Named(name)
	got := string(vm.Status)
	for _, affinity := range vm.Affinities {
		got += " " + strings.Join(affinity.Values, ",")
	}
	if vm.MinNodeCpus > 0 {
		got += fmt.Sprint(" min ", vm.MinNodeCpus)
	}
	if got != want {
		s.T.Errorf("%s is %q, want %q", name, got, want)
	}
}

// Writes lists the write calls, about one VM or with "" about all.
func (s Cloud) Writes(name string) []core.Call {
	return slices.DeleteFunc(s.Calls(), func(c core.Call) bool { return !c.Write || !strings.HasSuffix(c.VM, "/"+name) && name != "" })
}

// Wrote checks the methods of those writes.
func (s Cloud) Wrote(name, want string) {
	s.T.Helper()
	var methods []string
	for _, call := range s.Writes(name) {
		methods = append(methods, strings.TrimPrefix(call.Method, "instances."))
	}
	if got := strings.Join(methods, " "); got != want {
		s.T.Errorf("writes to %q: %q, want %q", name, got, want)
	}
}

// HasGroups checks every node group, as "name=nodes" in order of project, zone and name.
func (s Cloud) HasGroups(want string) {
	s.T.Helper()
	var got []string
	for _, group := range s.NodeGroups() {
		got = append(got, fmt.Sprint(group.Name, "=", len(group.NodeNames)))
	}
	if strings.Join(got, " ") != want {
		s.T.Errorf("the groups are %q, want %q", got, want)
	}
}

// Called counts the calls of a method.
func (s Cloud) Called(method string) int {
	return len(slices.DeleteFunc(s.Calls(), func(call core.Call) bool { return call.Method != method }))
}

// HasNodes checks the nodes of the first group.
func (s Cloud) HasNodes(want string) {
	s.T.Helper()
	if got := strings.Join(s.NodeGroups()[0].NodeNames, " "); got != want {
		s.T.Errorf("the nodes are %q, want %q", got, want)
	}
}

// MostDownAtOnce is how many of the VMs were ever down together.
func MostDownAtOnce(vms ...compute.VMState) (most int) {
	var outages []compute.Outage
	for _, vm := range vms {
		outages = append(outages, vm.Outages...)
	}
	for _, moment := range outages {
		down := slices.DeleteFunc(slices.Clone(outages), func(o compute.Outage) bool {
			return o.From.After(moment.From) || !o.To.IsZero() && !o.To.After(moment.From)
		})
		most = max(most, len(down))
	}
	return most
}

// WithoutWrites checks that what runs inside makes no write.
func (s Cloud) WithoutWrites(inside func()) {
	s.T.Helper()
	before := len(s.Writes(""))
	inside()
	if len(s.Writes("")) != before {
		s.T.Errorf("it wrote: %+v", s.Writes("")[before:])
	}
}

// HaveAffinities checks what the VMs' affinities name, in any order of the VMs.
func (s Cloud) HaveAffinities(names string, want ...string) {
	s.T.Helper()
	var got []string
	for name := range strings.FieldsSeq(names) {
		var terms []string
		for _, affinity := range s.Named(name).Affinities {
			terms = append(terms, strings.Join(affinity.Values, ","))
		}
		got = append(got, strings.Join(terms, " "))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.T.Errorf("%s have %q, want %q", names, got, want)
	}
}

// IsOnNode checks where the running VMs are, as "name@node" in order of project and name.
func (s Cloud) IsOnNode(want string) {
	s.T.Helper()
	var got []string
	for _, vm := range s.VMs() {
		if vm.Node != "" {
			got = append(got, vm.Name+"@"+vm.Node)
		}
	}
	if strings.Join(got, " ") != want {
		s.T.Errorf("the VMs are at %q, want %q", got, want)
	}
}

// IsA checks a VM's machine type.
func (s Cloud) IsA(name, machineType string) {
	s.T.Helper()
	if got := s.Named(name).MachineType; got != machineType {
		s.T.Errorf("%s is a %s, want %s", name, got, machineType)
	}
}

// RealisticTiming has steps that take about as long as Google's.
const RealisticTiming = "timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}\n"

// Timed gives a world that timing, unless it has its own.
func Timed(world string) string {
	if strings.Contains(world, "timing:") {
		return world
	}
	return RealisticTiming + world
}

type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

// Unsynced spares a journal in a folder the wait for a real disk.
func Unsynced(file *os.File) folder.File { return unsynced{file} }
