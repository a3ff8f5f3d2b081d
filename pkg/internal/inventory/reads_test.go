package inventory_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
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

func bytesRead(s *scene.Stage, command scene.Command, asks ...scene.Ask) int64 {
	s.T.Helper()
	m := &meter{RoundTripper: s.Transport()}
	s.Network = m
	s.Do(workflow.AsAsked, command, asks...)
	return m.bytes.Load()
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
	scene.Play(t, world, func(s *scene.Stage) {
		whole := bytesRead(s, list)
		for name, names := range map[string]string{
			"20 in a zone": numbered("us-central1-a/vm-%d", 20), "20 bare": numbered("vm-%d", 20), "120 in a zone": numbered("us-central1-a/vm-%d", 120),
		} {
			if read := bytesRead(s, scene.Plan, scene.To("prod"), scene.Named(names)); read > whole/8 {
				t.Errorf("%s: %d bytes were read, and the whole list has %d", name, read, whole)
			}
		}
	})
}

func TestNamedVMsAreFoundWhateverBecomesOfTheFilter(t *testing.T) {
	t.Parallel()
	for _, behaviour := range []string{"", "ignoreNameFilter: true", "refuseNameFilter: true", "pageSize: 7"} {
		scene.Play(t, "behaviour: {"+behaviour+"}\ngroups: [{name: prod, nodes: 9}]\nvms: [{name: vm, count: 150}]", func(s *scene.Stage) {
			for _, format := range []string{"vm-%d", "us-central1-a/vm-%d"} {
				fromAFile := func(r *scene.Request) {
					scene.Named(numbered(format, 151))(r)
					for i := range r.Rows {
						r.Rows[i].File, r.Rows[i].Line = "list", i+1
					}
				}
				if r := s.Do(workflow.Refused, scene.Plan, scene.To("prod"), fromAFile).Found("vm-151", "not-found"); r.Count("restart") != 150 {
					t.Errorf("%s: %d were found", behaviour, r.Count("restart"))
				}
			}
		})
	}
}

func TestNeighboursCostNoCallsForEachVM(t *testing.T) {
	t.Parallel()
	calls := func(vms int) (count int) {
		world := fmt.Sprintf("groups: [{name: prod, nodes: 9}]\nvms: [{name: a, count: %d, extra: {canIpForward: true}}]\ninstanceGroups:\n", vms)
		for i := 10; i < vms; i++ {
			world += fmt.Sprintf("- {name: g%d, members: [a-%[1]d]}\n", i)
		}
		scene.Play(t, world, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Plan, scene.To("prod")).Found("a-10", "service-outage?")
			count = len(slices.DeleteFunc(s.Calls(), func(c core.Call) bool { return strings.HasPrefix(c.Method, "nodeGroups.") }))
		})
		return count
	}
	if few, many := calls(30), calls(90); few != many {
		t.Errorf("%d calls for 30 VMs, and %d for 90", few, many)
	}
}
