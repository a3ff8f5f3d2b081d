package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

const (
	sqlPair = "vms: [{name: sql, count: 2, labels: {ha: sql}}]\n"
	spread  = " --ha-group-label ha"
)

// writesNothing runs a command that should find everything as asked.
func (s *stage) writesNothing(line string) result {
	s.t.Helper()
	before := len(s.Writes(""))
	r := s.do(0, line)
	if made := len(s.Writes("")) - before; made > 0 {
		s.t.Errorf("%s made %d writes", line, made)
	}
	return r
}

func TestSpread(t *testing.T) {
	const triple = "vms: [{name: sql, count: 3, labels: {ha: sql}}]\n"
	for name, c := range map[string]struct {
		world, target string
		want          []string
	}{
		"one group":        {sqlPair + "groups: [{name: a, nodes: 4}]", "--node-group a", []string{"a a-1,a-3", "a a-2,a-4"}},
		"an odd node":      {sqlPair + "groups: [{name: a, nodes: 3}]", "--node-group a", []string{"a a-1,a-3", "a a-2"}},
		"live":             {sqlPair + "groups: [{name: a, nodes: 2}]", "--node-group a --method live", []string{"a a-1", "a a-2"}},
		"an autoscaler":    {sqlPair + "groups: [{name: a, nodes: 2, maxNodes: 9}]", "--node-group a", []string{"a a-1", "a a-2"}},
		"two groups":       {sqlPair + "groups: [{name: a, nodes: 2}, {name: b, nodes: 2}]", "--node-group a,b", []string{"a", "b"}},
		"two empty groups": {sqlPair + "groups: [{name: a, maxNodes: 2}, {name: b, maxNodes: 2}]", "--node-group a,b", []string{"a", "b"}},
		"three on two":     {triple + "groups: [{name: a, nodes: 2}, {name: b, nodes: 1}]", "--node-group a,b", []string{"a a-1", "a a-2", "b"}},
		"one does not fit": {sqlPair + "groups: [{name: a, nodes: 2}, {name: b, nodes: 2, nodeType: n1-node-96-624}]", "--node-group a,b", []string{"a a-1", "a a-2"}},
		"labels":           {sqlPair + "groups: [{name: a, nodes: 2, labels: {env: p}}, {name: b, nodes: 2, labels: {env: p}}]", "--node-affinity-file $DIR/env", []string{"p a", "p b"}},
		"labels over two series": {`vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, machineType: n1-standard-4, labels: {ha: sql}}]
groups: [{name: a, nodes: 1, labels: {env: p}}, {name: b, nodes: 1, nodeType: n1-node-96-624, labels: {env: p}}]`, "--node-affinity-file $DIR/env", []string{"p a", "p b"}},
		"a shared group":    {sqlPair + "groups: [{name: a, project: hosts, nodes: 2, sharedWith: [organization]}]", "--node-group a --node-project hosts", []string{"a hosts a-1", "a hosts a-2"}},
		"names are refused": {sqlPair + "groups: [{name: a, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}, {name: b, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]", "--node-group a,b", []string{"a", "b"}},
		"where they are":    {"vms: [{name: sql, count: 2, nodeGroup: a, labels: {ha: sql}}]\ngroups: [{name: a, nodes: 2}]", "--ha-spread", []string{"a a-1", "a a-2"}},
		"stopped":           {"vms: [{name: sql, count: 2, status: TERMINATED, labels: {ha: sql}}]\ngroups: [{name: a, nodes: 2}]", "--node-group a", []string{"a a-1", "a a-2"}},
		"different zones": {`vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, zone: us-central1-b, labels: {ha: sql}}]
groups: [{name: a, nodes: 1}, {name: a, zone: us-central1-b, nodes: 1}]`, "--node-group a", []string{"a", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, c.world, func(s *stage) {
				s.write("env", "- {key: env, operator: IN, values: [p]}")
				line, before := "migrate --all --parallel 5 --canary 0 "+c.target+spread, s.VMs()
				s.do(0, line).Found("sql-1", map[string]string{"two empty groups": "will-autoscale?", "an autoscaler": "ha-spread?"}[name])
				s.HaveAffinities(numbered("sql-%d", len(c.want)), c.want...)
				if testbed.MostDownAtOnce(s.VMs()...) > 1 {
					t.Error("partners were down together")
				}
				first := s.do(0, "status latest").Report(t).RunID
				s.writesNothing(line)
				rollBack := "rollback " + first
				if name == "where they are" {
					s.do(3, rollBack).Found("sql-1", "ha-shared-node")
					rollBack += " --no-ha-spread"
				}
				if r := s.do(0, rollBack); strings.Contains(r.Stdout, "are expected on") {
					t.Error("the report of a run repeats a forecast")
				}
				for i, vm := range s.VMs() {
					if fmt.Sprint(vm.Affinities) != fmt.Sprint(before[i].Affinities) {
						t.Errorf("%s was rolled back to %v", vm.Name, vm.Affinities)
					}
				}
			})
		})
	}
}

func TestThePlanShowsTheExactAffinities(t *testing.T) {
	t.Parallel()
	play(t, sqlPair+"groups: [{name: a, nodes: 4}]", func(s *stage) {
		for _, format := range []string{"table", "markdown", "html"} {
			s.run(0, "plan --all --node-group a --format "+format+spread).
				Says("group a; node a-1, a-3", "group a; node a-2, a-4", "Nodes added later are in no such list")
		}
	})
}

func TestAPartnerOutsideTheSelection(t *testing.T) {
	t.Parallel()
	const groups = "groups: [{name: a, nodes: 4}, {name: b, nodes: 1}]\n"
	t.Run("is avoided where it sits, and may wander", func(t *testing.T) {
		play(t, groups+"vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, nodeGroup: a, labels: {ha: sql}}]", func(s *stage) {
			s.do(0, "migrate sql-1 --node-group a"+spread).Found("sql-1", "ha-shared-node?").Says("sql-2 is not moved by this plan, and is free to wander")
			s.HaveAffinities("sql-1", "a a-2,a-3,a-4")
			s.writesNothing("migrate sql-1 --node-group a" + spread)
			s.Wrote("sql-2", "")
		})
	})
	t.Run("keeps its group if there is another", func(t *testing.T) {
		play(t, groups+"vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, nodeGroup: a, labels: {ha: sql}}]", func(s *stage) {
			s.do(0, "migrate sql-1 --node-group a,b"+spread).Found("sql-1", "")
			s.HaveAffinities("sql-1", "b")
		})
	})
	t.Run("keeps the nodes that confine it", func(t *testing.T) {
		play(t, groups+sqlPair, func(s *stage) {
			s.do(0, "migrate --all --node-group a"+spread)
			s.do(0, "rollback latest --only sql-1")
			s.do(0, "migrate sql-1 --node-group a"+spread).Found("sql-1", "")
			s.HaveAffinities("sql-1 sql-2", "a a-1,a-3", "a a-2,a-4")
		})
	})
	t.Run("blocks a saved plan once it has come onto those nodes", func(t *testing.T) {
		play(t, groups+"vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, node: a-1, labels: {ha: sql}}]", func(s *stage) {
			s.do(0, "plan sql-1 --node-group a --out $DIR/plan"+spread)
			s.do(0, "migrate sql-2 --node a-2")
			s.do(3, "apply $DIR/plan").Found("sql-1", "ha-shared-node").Says("sql-2 is on a-2")
		})
	})
	t.Run("that is stopped is left a node to start on", func(t *testing.T) {
		play(t, groups+"vms: [{name: sql-1, status: TERMINATED, labels: {ha: sql}}, {name: sql-2, status: TERMINATED, nodeGroup: b, labels: {ha: sql}}]", func(s *stage) {
			s.do(3, "migrate sql-1 --node-group b"+spread).Found("sql-1", "ha-shared-node").Says("sql-2 is stopped, and would be left no node")
			s.Wrote("", "")
		})
	})
	t.Run("that is blocked keeps its node, and its share", func(t *testing.T) {
		play(t, groups+"vms: [{name: sql-1, nodeGroup: a, labels: {ha: sql}}, {name: sql-2, nodeGroup: a, externalIPs: [ephemeral], labels: {ha: sql}}]", func(s *stage) {
			s.do(0, "migrate --all --node-group a --skip-blocked"+spread).Gave("sql-1=moved sql-2=blocked").Says("A partner is blocked")
			s.do(0, "migrate --all --node-group a --ephemeral-ip release"+spread).Gave("sql-1=unchanged sql-2=moved")
			s.HaveAffinities("sql-1", "a a-2,a-4")
		})
	})
}

func TestASpreadIsFinishedAfterAFailure(t *testing.T) {
	t.Parallel()
	for _, finish := range []string{"resume --retry-failed", "migrate --all --node-group a" + spread} {
		play(t, sqlPair+"groups: [{name: a, nodes: 4}]\nfaults: [{vm: sql-2, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
			s.do(4, "migrate --all --node-group a"+spread).Gave("sql-1=moved sql-2=rolled-back")
			s.do(0, finish)
			s.HaveAffinities("sql-1 sql-2", "a a-1,a-3", "a a-2,a-4")
			s.Wrote("sql-1", moved+" setLabels")
		})
	}
}

func TestASpreadThatIsKilledAtAnyMomentIsFinishedByTheSameCommand(t *testing.T) {
	t.Parallel()
	const line = "migrate --all --node-group a" + spread
	sweep(t, sqlPair+"groups: [{name: a, nodes: 4}]", func(s *stage, moment int) bool {
		killed := s.killAt(moment, line)
		s.settle()
		if s.try(line+" --quiet").Code != 0 {
			s.do(0, "resume")
		}
		s.HaveAffinities("sql-1 sql-2", "a a-1,a-3", "a a-2,a-4")
		if first, second := s.Named("sql-1"), s.Named("sql-2"); first.Stops+second.Stops != 2 || testbed.MostDownAtOnce(first, second) != 1 {
			s.t.Errorf("they were down %v and %v", first.Outages, second.Outages)
		}
		s.writesNothing(line)
		return killed
	})
}

func TestSharedNodesAreReportedInSpiteOfTheConsent(t *testing.T) {
	t.Parallel()
	const flags = " --node-group prod --ha-group-label ha --no-ha-spread"
	t.Run("partners that do not move", func(t *testing.T) {
		play(t, prod+"vms: [{name: sql, count: 2, nodeGroup: prod, labels: {ha: sql}}]", func(s *stage) {
			for _, command := range []string{"plan --all", "plan sql-1", "migrate --all", "migrate sql-1"} {
				s.do(0, command+flags).Found("sql-1", "ha-group-label? ha-shared-node?").Says("are on one node, prod-1", "An audit fails")
			}
		})
	})
	t.Run("one that joins a partner that was not selected", func(t *testing.T) {
		play(t, prod+"vms: [{name: sql-1, labels: {ha: sql}}, {name: sql-2, nodeGroup: prod, labels: {ha: sql}}]", func(s *stage) {
			s.do(0, "plan sql-1"+flags).Says("are expected on one node")
			s.do(0, "migrate sql-1"+flags)
			s.do(0, "status latest").Found("sql-1", "ha-shared-node?")
		})
	})
	t.Run("a spread that would be undone", func(t *testing.T) {
		play(t, prod+sqlPair, func(s *stage) {
			s.do(0, "migrate --all --node-group prod"+spread)
			s.do(0, "plan --all"+flags).Says("kept apart by their affinities now, and would no longer be")
		})
	})
	t.Run("not if no node holds both", func(t *testing.T) {
		play(t, prod+"vms: [{name: sql, count: 2, machineType: n2-standard-48, labels: {ha: sql}}]", func(s *stage) {
			if r := s.do(0, "plan --all"+flags); strings.Contains(r.Stdout, "ha-shared-node") {
				t.Error(r.Stdout)
			}
		})
	})
}

func TestWhatSizeCountsForASpreadHoldsIt(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			fleet := testbed.MixedFleet{Seed: seed, VMs: 24, PercentFull: 100, Partners: 2 + int(seed/4)}
			vms, _, _ := strings.Cut(fleet.World(), "groups:")
			policy := []compute.GroupPolicy{compute.DefaultPolicy, compute.MigrateWithinGroup}[seed%2]
			var advice struct{ NodeGroups []struct{ Nodes int } }
			play(t, vms, func(s *stage) {
				r := s.do(0, "size --all --node-type n2-node-80-640 --group-policy "+string(policy)+spread)
				s.Must(json.Unmarshal([]byte(r.Stdout), &advice))
			})
			if len(advice.NodeGroups) != fleet.Partners {
				t.Fatalf("%+v, want a group for each of %d partners", advice, fleet.Partners)
			}
			world, names := vms+"groups:\n", []string{}
			for i, group := range advice.NodeGroups {
				names = append(names, fmt.Sprint("g", i))
				world += fmt.Sprintf("- {name: g%d, nodes: %d, policy: %s}\n", i, group.Nodes, policy)
			}
			play(t, world, func(s *stage) {
				line := "--all --parallel 10 --node-group " + strings.Join(names, ",") + spread
				if moved := s.timeMove(line); strings.Contains(moved.Stdout, "ha-shared-node") {
					t.Error(moved.Stdout)
				}
				s.writesNothing("migrate " + line)
			})
		})
	}
	play(t, sqlPair, func(s *stage) {
		s.do(0, "size --all"+spread).Says("--create-nodes 2", `"partnersApart": 2`)
		s.run(0, "size --all --no-ha-spread"+spread).Says("--create-nodes 1")
	})
}
