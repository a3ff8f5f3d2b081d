package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// meter counts the bytes of replies.
type meter struct {
	http.RoundTripper
	bytes atomic.Int64
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.RoundTripper.RoundTrip(request)
	if err == nil {
		m.bytes.Add(response.ContentLength)
	}
	return response, err
}

func (s *stage) bytesRead(code int, line string) int64 {
	s.t.Helper()
	m := &meter{RoundTripper: s.Transport()}
	s.transport = m
	s.do(code, line)
	return m.bytes.Load()
}

func (s *stage) callsOf(method string) (calls int) {
	for _, call := range s.Calls() {
		if call.Method == method {
			calls++
		}
	}
	return calls
}

func numbered(format string, count int) string {
	var names strings.Builder
	for n := range count {
		fmt.Fprintf(&names, " "+format, n+1)
	}
	return names.String()
}

func TestNamingVMsDoesNotListTheirZone(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 12}]\nvms: [{name: vm, count: 2000}, {name: resident, count: 100, nodeGroup: prod}]"
	play(t, world, func(s *stage) {
		whole := s.bytesRead(0, "list")
		for name, names := range map[string]string{
			"20 in a zone": numbered("us-central1-a/vm-%d", 20), "20 bare": numbered("vm-%d", 20), "120 in a zone": numbered("us-central1-a/vm-%d", 120),
		} {
			if read := s.bytesRead(0, "plan --node-group prod"+names); read > whole/8 {
				t.Errorf("%s: %d bytes were read, and the whole list has %d", name, read, whole)
			}
		}
	})
}

func TestNamedVMsAreFoundWhateverBecomesOfTheFilter(t *testing.T) {
	t.Parallel()
	for _, behaviour := range []string{"", "ignoreNameFilter: true", "refuseNameFilter: true", "pageSize: 7"} {
		play(t, "behaviour: {"+behaviour+"}\ngroups: [{name: prod, nodes: 9}]\nvms: [{name: vm, count: 150}]", func(s *stage) {
			for _, format := range []string{"vm-%d", "us-central1-a/vm-%d"} {
				s.stdin = strings.ReplaceAll(numbered(format, 151), " ", "\n")
				if r := s.do(3, "plan --from-file - --node-group prod").found("vm-151", "not-found"); r.count("restart") != 150 {
					t.Errorf("%s: %d were found", behaviour, r.count("restart"))
				}
			}
		})
	}
}

func TestASerialRunReadsTheNodesOnceForEachVM(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 20}]", func(s *stage) {
		s.do(0, "migrate --all --node-group prod --health-check true")
		// One more is for the plan, and one for the first stop.
		if reads := s.callsOf("nodeGroups.listNodes"); reads != 22 {
			t.Errorf("%d reads", reads)
		}
	})
}

func TestALongListThatIsReadByNamesStillShowsAStranger(t *testing.T) {
	t.Parallel()
	const world = `timing: {stop: 100ms, start: 100ms}
groups: [{name: prod, nodes: 4}]
vms: [{name: resident, count: 120, nodeGroup: prod, machineType: n2-standard-2}, {name: vm, count: 2, machineType: n2-standard-32}]`
	play(t, world, func(s *stage) {
		s.when(sim.Before, "instances.start", "vm-1", func() {
			s.must(s.AddVM(sim.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"}))
		})
		r := s.do(4, "migrate vm-1 vm-2 --node-group prod").gave("vm-1=moved vm-2=skipped")
		s.wrote("vm-2", "")
		byNames := 0
		for _, call := range s.Calls() {
			if call.Method == "nodeGroups.listNodes" && call.Query.Has("fields") {
				byNames++
			}
		}
		if got := r.entry("vm-1").CurrentNode; byNames != 1 || got != s.vm("vm-1").Node {
			t.Errorf("%d lists were read by names, and vm-1 is reported on %q", byNames, got)
		}
	})
}

func TestAPreStopHookIsFollowedByAFreshLookAtTheNodes(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: vm, machineType: n2-standard-48}]", func(s *stage) {
		s.shell = func(context.Context, string, []string, io.Writer) error {
			return s.AddVM(sim.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"})
		}
		s.do(4, "migrate vm --node-group prod --pre-stop fail-over").gave("vm=skipped")
		s.wrote("", "")
	})
}
