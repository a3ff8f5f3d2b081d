package cli

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfControllers kills the moves of managed groups and pools, and of
// their rollbacks, among faults, and then finishes or restores them.
func TestChaosOfControllers(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			stateful, pool := seed%4 == 1, seed%2 == 0
			world, move := zonalNodes+fmt.Sprintf("managedGroups: [{name: web, size: 3, stateful: %t}]", stateful), moveGroup
			if pool {
				world, move = poolWorld(pick(random, "", "busyFor: 2m")), movePool
			}
			play(t, backendFor(seed)+world, func(s *stage) {
				s.transport = s.Transport()
				s.faultsAreOptional()
				cluster := s.withCluster()
				_, before := s.membersOn("web")
				for range random.IntN(4) {
					kind := pick(random, core.Unavailable, core.RateLimit, core.Reset, core.LostReply, core.Truncated)
					call := pick(random, "instanceTemplates.insert", "instanceGroupManagers.patch", "instanceGroupManagers.get", "nodePools.create", "nodePools.setAutoscaling", "operations.get")
					s.Must(s.AddFault(core.Fault{Call: call, Kind: kind, Skip: random.IntN(2), Times: 1 + random.IntN(2)}))
				}
				if s.killAt(20+random.IntN(120), move+" --allow-replace"); s.latestRun() == "" {
					s.Wrote("", "")
					return
				}
				finish := pick(random, "resume latest", "rollback latest --allow-replace")
				s.killAt(1+random.IntN(80), finish)
				if r := s.try(finish + " --quiet"); r.Code != 0 {
					// A roll that began unseen is found only once the rollback has fenced it.
					r.Says("--allow-replace")
					s.do(0, finish)
				}
				s.settle()
				s.do(0, "verify")

				back := strings.HasPrefix(finish, "rollback")
				if pool {
					old := cluster.nodes("apps")[0]
					if s.autoscales("apps") != back || cluster.cordoned[old] == back || !back && len(cluster.drained) != 3 || len(s.VMs()) > 6 {
						t.Errorf("after %s: cordoned %v, drained %v, %d VMs", finish, cluster.cordoned, cluster.drained, len(s.VMs()))
					}
					return
				}
				on, after := s.membersOn("web")
				if (on == 0) != back || !back && on != 3 || string(after.UpdatePolicy) != string(before.UpdatePolicy) || after.LeastServing < map[bool]int{false: 3, true: 2}[stateful] {
					t.Errorf("after %s: %d on nodes, %+v", finish, on, after)
				}
			})
		})
	}
}
