package cli

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// Each empties prod-2 of a VM, in another way.
var drainWorlds = map[string]struct {
	world, flags string
	stops        int
	// end is the VM as the run leaves it.
	end string
}{
	"live":      {prod + "vms: [{name: a, node: prod-2}]\n" + unpinsMove, " --delete-nodes", 0, "RUNNING prod"},
	"restart":   {prod + "vms: [{name: a, node: prod-2}]", " --method restart", 1, "RUNNING prod"},
	"pin stays": {prod + "vms: [{name: a, node: prod-2, onHostMaintenance: TERMINATE}]", " --delete-nodes", 1, "RUNNING prod prod-2"},
	"no pin": {
		"groups: [{name: prod, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: a, node: prod-2}, {name: z, node: prod-1}]",
		" --delete-nodes", 1, "RUNNING prod",
	},
}

func TestADrainIsFinishedAfterAKillAtAnyMoment(t *testing.T) {
	for name, c := range drainWorlds {
		for _, next := range []string{"resume latest", "apply $DIR/plan --recover"} {
			t.Run(name+", "+next[:5], func(t *testing.T) {
				t.Parallel()
				sweepWhollyIf(name == "live" && next == "resume latest", t, c.world, func(s *stage, moment int) bool {
					s.do(0, "nodes drain prod-2 --dry-run --out $DIR/plan"+c.flags)
					killed := s.killAt(moment, "apply $DIR/plan")
					if s.latestRun() == "" {
						s.Wrote("", "")
						return killed
					}
					if strings.HasSuffix(next, "--recover") {
						s.loseJournals()
					}
					s.do(0, next)
					s.settle()
					s.Is("a", c.end)
					s.stopped("a", c.stops)
					stands := slices.Contains(s.NodeGroups()[0].NodeNames, "prod-2")
					if node := s.Named("a").Node; node != "prod-1" || stands == strings.Contains(c.flags, "--delete-nodes") {
						s.t.Errorf("a is on %s, and the nodes are %q", node, s.NodeGroups()[0].NodeNames)
					}
					return killed
				})
			})
		}
	}
}

func TestAKilledDrainIsRolledBackToTheVMsOwnAffinities(t *testing.T) {
	for name, c := range drainWorlds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweep(t, c.world, func(s *stage, moment int) bool {
				killed := s.killAt(moment, "nodes drain prod-2"+c.flags)
				if s.latestRun() != "" {
					s.do(0, "rollback latest")
					s.WithoutWrites(func() { s.do(0, "resume latest") })
				}
				s.settle()
				s.Is("a", "RUNNING prod")
				return killed
			})
		})
	}
}

func TestGivingAKilledDrainAgainRemovesItsPins(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		sweep(t, backend+prod+"vms: [{name: a, node: prod-2}]", func(s *stage, moment int) bool {
			killed := s.killAt(moment, "nodes drain prod-2")
			first := s.latestRun()
			time.Sleep(2 * time.Minute)
			s.do(0, "nodes drain prod-2")
			s.Is("a", "RUNNING prod")
			s.IsOnNode("a@prod-1")
			if first != "" {
				s.WithoutWrites(func() { s.do(0, "resume "+first) })
			}
			return killed
		})
	})
}

func TestAKillNeverLeavesAReturnedVMUnreported(t *testing.T) {
	t.Parallel()
	sweep(t, prod+"vms: [{name: a, node: prod-2}]\n"+unpinsMove, func(s *stage, moment int) bool {
		killed := s.killAt(moment, "nodes drain prod-2")
		if s.latestRun() != "" {
			s.do(4, "resume latest").Gave("a=incomplete")
			s.IsOnNode("a@prod-1")
		}
		return killed
	})
}
