package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// prod is a group of two empty n2 nodes.
const prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"

func stopOrder(s *scene.Stage) string {
	var names []string
	for _, call := range s.Writes("") {
		if call.Method == "instances.stop" {
			names = append(names, call.VM[strings.LastIndex(call.VM, "/")+1:])
		}
	}
	return strings.Join(names, " ")
}

func TestParallelAndCanary(t *testing.T) {
	t.Parallel()
	percent := func(share string) scene.Ask {
		var width plan.Amount
		if err := width.UnmarshalText([]byte(share)); err != nil {
			t.Fatal(err)
		}
		return func(r *scene.Request) { r.Options.Pace.Parallel = &width }
	}
	for want, pace := range map[int]scene.Ask{
		1: nil, 4: scene.Parallel(4), 3: percent("25%"), 11: percent("100%"), 12: scene.And(percent("100%"), scene.NoCanary),
	} {
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			scene.Play(t, prod+"vms: [{name: vm, count: 12}]", func(s *scene.Stage) {
				s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), pace)
				if got := testbed.MostDownAtOnce(s.VMs()...); got != want {
					t.Errorf("%d were down at once, want %d", got, want)
				}
			})
		})
	}
	t.Run("a failed canary ends the run", func(t *testing.T) {
		scene.Play(t, prod+"vms: [{name: a, status: TERMINATED}, {name: b}, {name: c}]\nfaults: [{vm: b, kind: no-feasible-nodes, when: on-node}]", func(s *scene.Stage) {
			s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(3), scene.MaxFailures(5)).Gave("a=skipped b=rolled-back c=skipped")
		})
	})
}

func TestFailuresAreCountedOverTheRun(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: vm, count: 12}]", func(s *scene.Stage) {
		for _, name := range []string{"vm-2", "vm-5", "vm-8"} {
			s.Must(s.AddFault(core.Fault{VM: name, Kind: core.NoFeasibleNodes, When: core.OnNode}))
		}
		if r := s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod"), scene.MaxFailures(2)); r.Count("rolled-back") != 3 || r.Count("moved") != 5 || r.Count("skipped") != 4 {
			t.Error(r.Stderr)
		}
	})
}

func TestWaves(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+`vms: [{name: a}, {name: b, labels: {wave: "10"}}, {name: c, labels: {wave: "2"}}, {name: d, labels: {wave: last}}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.InWaves, scene.Parallel(9), scene.NoCanary)
		forward := len(s.Writes(""))
		s.Do(workflow.AsAsked, scene.RollBack)
		if got := stopOrder(s); got != "c b d a a d b c" || testbed.MostDownAtOnce(s.VMs()...) != 1 {
			t.Errorf("stopped %s (the rollback from %d)", got, forward)
		}
	})
}

func TestHAGroups(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: sql, count: 2, labels: {ha: sql}}, {name: web}]\n"
	paced := scene.And(scene.To("prod"), scene.WithPartners, scene.Parallel(20), scene.NoCanary, scene.MaxFailures(9))
	t.Run("one at a time, in the order given", func(t *testing.T) {
		scene.Play(t, world, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Plan, scene.Named("sql-2 sql-1"), paced).Found("sql-1", "")
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("sql-2 sql-1"), paced)
			s.Do(workflow.AsAsked, scene.RollBack)
			if got := stopOrder(s); got != "sql-2 sql-1 sql-2 sql-1" || testbed.MostDownAtOnce(s.VMs()...) != 1 {
				t.Errorf("stopped %s", got)
			}
		})
	})
	t.Run("the second is left alone if the first fails", func(t *testing.T) {
		scene.Play(t, world+"faults: [{vm: sql-1, kind: no-feasible-nodes, times: 1}]", func(s *scene.Stage) {
			s.Do(workflow.NotAsAsked, scene.Migrate, paced).Gave("sql-1=rolled-back sql-2=skipped web=moved")
			s.Do(workflow.NotAsAsked, scene.Resume).Gave("sql-1=rolled-back sql-2=skipped web=moved")
			s.Do(workflow.AsAsked, scene.Resume, scene.RetryFailed)
		})
	})
	t.Run("a stopped partner, even one that is not selected", func(t *testing.T) {
		scene.Play(t, world, func(s *scene.Stage) {
			s.Must(s.StopVM(s.Named("sql-2").Key))
			s.Do(workflow.NotAsAsked, scene.Migrate, scene.Named("sql-1"), paced).Gave("sql-1=skipped").Found("sql-1", "ha-partner-stopped?")
			s.Wrote("", "")
		})
	})
}
