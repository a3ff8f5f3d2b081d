package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about the settings that a roll or a drain borrows from their owner.

const (
	groupWorld     = zonalNodes + "templates: [{name: theirs}]\nmanagedGroups: [{name: web, size: 3, updatePolicy: {maxUnavailable: {fixed: 3}}}]\n"
	proactiveWorld = zonalNodes + "templates: [{name: theirs}]\nmanagedGroups: [{name: web, size: 3, updatePolicy: {type: PROACTIVE}}]\n"
	rollGroup      = moveGroup + " --allow-replace"
	drainPool      = movePool + " --allow-replace"

	ownersToken = "owner"
	groupPath   = "/compute/v1/projects/acme-prod/zones/us-central1-a/instanceGroupManagers/web"
	poolsPath   = "/v1/projects/acme-prod/locations/us-central1-a/clusters/main/nodePools/"

	theirTemplate = `{"versions": [{"instanceTemplate": "projects/acme-prod/global/instanceTemplates/theirs"}]}`
)

// asOwner makes a call under a token of its own, gives its operation time to end, and reports whether it was taken.
func (s *stage) asOwner(method, path, body string) bool {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://localhost"+path, strings.NewReader(body))
	s.Must(err)
	request.Header.Set("Authorization", "Bearer "+ownersToken)
	response, err := s.Transport().RoundTrip(request)
	if err != nil {
		// A fault has struck the owner.
		return false
	}
	s.Must(response.Body.Close())
	time.Sleep(5 * time.Second)
	return response.StatusCode == http.StatusOK
}

func (s *stage) patchGroup(body string) {
	s.t.Helper()
	if !s.asOwner(http.MethodPatch, groupPath, body) {
		s.t.Fatalf("the patch %s was refused", body)
	}
}

// policy is the part of the group's update policy that a roll borrows.
type policy struct {
	Type, ReplacementMethod  string
	MaxSurge, MaxUnavailable struct{ Fixed int }
}

func (s *stage) policy() (p policy) {
	state, _ := s.ManagedGroup("web")
	s.Must(json.Unmarshal(state.UpdatePolicy, &p))
	return p
}

func (s *stage) hasPolicy(want policy) {
	s.t.Helper()
	if got := s.policy(); got != want {
		s.t.Errorf("the policy is %+v, want %+v", got, want)
	}
}

func (s *stage) hasMembersOnNodes(want int) {
	s.t.Helper()
	if on, _ := s.membersOn("web"); on != want {
		s.t.Errorf("%d members are on nodes, want %d", on, want)
	}
}

func (s *stage) killInRoll(line string) {
	s.t.Helper()
	s.killAtCall(core.After, "instanceGroupManagers.patch", "", line)
	time.Sleep(10 * time.Second)
}

func TestTheSameRollTakesOverThePolicy(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Hour} {
		for _, again := range []string{rollGroup, "apply $DIR/plan", "apply $DIR/plan --recover"} {
			t.Run(again+" after "+pause.String(), func(t *testing.T) {
				t.Parallel()
				play(t, groupWorld, func(s *stage) {
					owners := s.policy()
					s.killInRoll(rollGroup + " --out $DIR/plan")
					if time.Sleep(pause); strings.HasSuffix(again, "--recover") {
						s.loseJournals()
					}
					s.do(0, again).Gave("web=moved")
					s.hasPolicy(owners)
					s.hasMembersOnNodes(3)
					s.do(0, "rollback latest --allow-replace").Gave("web=rolled-back")
					s.hasPolicy(owners)
					s.hasMembersOnNodes(0)
				})
			})
		}
	}
}

func TestARunThatWasTakenOverWritesNoMore(t *testing.T) {
	t.Parallel()
	for later, code := range map[string]int{"verify": 0, "rollback latest --allow-replace": 4} {
		play(t, poolWorld(""), func(s *stage) {
			cluster := s.withCluster()
			cluster.protected = cluster.nodes("apps")[1]
			first := s.do(4, drainPool).Report(t).RunID
			cluster.protected = ""
			time.Sleep(time.Second)
			s.do(0, drainPool)
			s.do(0, later)
			s.WithoutWrites(func() { s.do(code, "resume "+first) })
			s.do(2, "resume").Says("no unfinished run")
		})
	}
}

func TestResumeLeavesWhatALaterRollbackHasCovered(t *testing.T) {
	t.Parallel()
	const passed = " --deadline 1999-12-31T00:00:00Z"
	play(t, groupWorld, func(s *stage) {
		s.killAtCall(core.After, "instanceTemplates.insert", "", rollGroup)
		first := s.latestRun()
		time.Sleep(time.Minute)
		s.do(4, rollGroup+passed)
		s.do(0, "rollback latest --allow-replace")
		s.WithoutWrites(func() { s.do(3, "resume").Says("has been rolled back", "soletenant rollback "+first) })
		s.do(0, "rollback "+first)
		s.do(2, "resume").Says("no unfinished run")
	})
	play(t, groupWorld, func(s *stage) {
		s.killInRoll(rollGroup)
		first := s.latestRun()
		second := s.do(4, rollGroup+passed).Report(t).RunID
		time.Sleep(time.Minute)
		s.do(0, "rollback --allow-replace "+first)
		s.WithoutWrites(func() { s.do(3, "resume --deadline 9h "+second).Says("has been rolled back") })
	})
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		cluster.protected = cluster.nodes("apps")[1]
		first := s.do(4, drainPool).Report(t).RunID
		time.Sleep(time.Minute)
		s.do(4, drainPool)
		s.do(4, "rollback latest --allow-replace"+passed)
		cluster.protected = ""
		s.do(3, "resume "+first).Says("has been rolled back")
		if cluster.drained[cluster.nodes("apps")[1]] {
			t.Errorf("drained %v", cluster.drained)
		}
	})
}

func TestAnAbandonedRollGivesThePolicyBack(t *testing.T) {
	t.Parallel()
	hasTheirs := func(s *stage, owners policy) {
		s.hasPolicy(owners)
		if state, _ := s.ManagedGroup("web"); state.Template != "theirs" {
			s.t.Errorf("the template is %s", state.Template)
		}
	}
	t.Run("in the run", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			owners := s.policy()
			roll := s.inBackground(rollGroup)
			time.Sleep(30 * time.Second)
			s.patchGroup(theirTemplate)
			roll().Gave("web=incomplete").Says("someone has given it template theirs")
			hasTheirs(s, owners)
		})
	})
	for _, next := range []string{"resume", "rollback latest"} {
		t.Run("by "+next, func(t *testing.T) {
			play(t, groupWorld, func(s *stage) {
				owners := s.policy()
				s.killInRoll(rollGroup)
				s.patchGroup(theirTemplate)
				s.do(4, next).Gave("web=incomplete")
				hasTheirs(s, owners)
				if state := s.do(0, "status latest").Report(t).State; state != "finished" {
					t.Errorf("the run is %s", state)
				}
			})
		})
	}
	t.Run("after --rollout none, only with consent", func(t *testing.T) {
		play(t, proactiveWorld, func(s *stage) {
			owners := s.policy()
			s.do(0, moveGroup+" --rollout none")
			s.patchGroup(theirTemplate)
			s.WithoutWrites(func() { s.do(3, "rollback latest").Says("--allow-replace") })
			s.do(4, "rollback latest --allow-replace")
			hasTheirs(s, owners)
		})
	})
}

func TestAnOwnersChangeToThePolicyIsKept(t *testing.T) {
	t.Parallel()
	const change = `{"updatePolicy": {"maxSurge": {"fixed": 2}}}`
	t.Run("after the move", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			s.do(0, rollGroup)
			s.patchGroup(change)
			owners := s.policy()
			s.do(0, "rollback latest --allow-replace")
			s.hasPolicy(owners)
		})
	})
	t.Run("in mid-roll", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			owners := s.policy()
			s.killInRoll(rollGroup)
			s.patchGroup(change)
			owners.MaxSurge.Fixed = 2
			s.do(0, "resume")
			s.hasPolicy(owners)
		})
	})
}

func TestAProactivePolicyReturnsOnceTheRollIsDone(t *testing.T) {
	t.Parallel()
	play(t, zonalNodes+"managedGroups: [{name: web, size: 2, updatePolicy: {type: PROACTIVE}}]", func(s *stage) {
		owners := s.policy()
		s.do(0, moveGroup+" --rollout none").Says("is kept OPPORTUNISTIC")
		s.WithoutWrites(func() { s.do(0, moveGroup+" --rollout none").Gave("web=unchanged") })
		s.do(0, rollGroup)
		s.hasPolicy(owners)
	})
}

func TestControllersKeepTheDeadline(t *testing.T) {
	t.Parallel()
	const passed = " --deadline 1999-12-31T00:00:00Z"
	play(t, groupWorld, func(s *stage) {
		s.WithoutWrites(func() { s.do(4, rollGroup+passed).Gave("web=skipped").Says("the deadline has passed") })
		s.do(0, "resume --deadline 4h").Gave("web=moved")
		s.WithoutWrites(func() { s.do(4, "rollback latest --allow-replace"+passed) })
	})
	play(t, poolWorld(""), func(s *stage) {
		s.withCluster()
		s.WithoutWrites(func() { s.do(4, drainPool+passed).Gave("apps=skipped") })
	})
}

func TestAGroupThatBecameStatefulIsNotRolled(t *testing.T) {
	t.Parallel()
	const stateful = `{"statefulPolicy": {"preservedState": {"disks": {"disk-0": {"autoDelete": "NEVER"}}}},
		"updatePolicy": {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 0}}}`
	play(t, groupWorld, func(s *stage) {
		s.do(0, rollGroup+" --dry-run --out $DIR/plan")
		s.patchGroup(stateful)
		s.WithoutWrites(func() { s.do(3, "apply $DIR/plan --recover").Gave("web=blocked").Says("stateful") })
	})
	play(t, groupWorld, func(s *stage) {
		s.killAtCall(core.After, "instanceTemplates.insert", "", rollGroup)
		s.patchGroup(stateful)
		s.WithoutWrites(func() { s.do(4, "resume").Says("stateful") })
	})
}

func TestTheSameDrainTakesOverTheCordons(t *testing.T) {
	t.Parallel()
	for _, again := range []string{drainPool + " --name fresh", "apply $DIR/plan --recover"} {
		play(t, poolWorld(""), func(s *stage) {
			cluster := s.withCluster()
			nodes := cluster.nodes("apps")
			cluster.cordoned[nodes[0]], cluster.protected = true, nodes[1]
			s.do(4, drainPool+" --name fresh --out $DIR/plan").Says("stays cordoned")
			if strings.HasSuffix(again, "--recover") {
				s.loseJournals()
			}
			s.do(4, again).Gave("apps=incomplete")
			cluster.podsIn = "fresh"
			s.do(0, "rollback latest --allow-replace").Gave("apps=rolled-back")
			if !s.autoscales("apps") || !cluster.cordoned[nodes[0]] || cluster.cordoned[nodes[1]] || cluster.cordoned[nodes[2]] {
				t.Errorf("after %s: autoscaling %t, cordoned %v", again, s.autoscales("apps"), cluster.cordoned)
			}
			for _, node := range cluster.nodes("fresh") {
				if !cluster.drained[node] {
					t.Errorf("after %s: %s still has its Pods", again, node)
				}
			}
		})
	}
}

func TestAnOwnersNewAutoscalingIsKept(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		s.withCluster()
		s.do(0, drainPool).Says("stays cordoned")
		s.asOwner(http.MethodPost, poolsPath+"apps:setAutoscaling", `{"autoscaling": {"enabled": true, "maxNodeCount": 9}}`)
		s.do(0, "rollback latest --allow-replace")
		if state, _ := s.Pool("main", "apps"); !strings.Contains(string(state.Pool), `"maxNodeCount":9`) {
			t.Errorf("the pool is %s", state.Pool)
		}
	})
}

func TestARetirementThatFailsOpensThePoolAgain(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		nodes := cluster.nodes("apps")
		for _, node := range nodes {
			cluster.drained[node] = true
		}
		s.kubectl = func(ctx context.Context, args ...string) ([]byte, error) {
			if args[min(1, len(args)-1)] == "cordon" {
				// A Pod arrives just in time.
				cluster.drained[nodes[0]] = false
			}
			return cluster.run(ctx, args...)
		}
		if s.do(4, "node-pools retire"+onCluster).Says("workloads have arrived"); cluster.cordoned[nodes[0]] {
			t.Errorf("cordoned %v", cluster.cordoned)
		}
	})
}

func TestAFullDiskLosesNoPolicy(t *testing.T) {
	t.Parallel()
	for write := 2; write < 16; write++ {
		for _, next := range []string{"resume latest --retry-failed", "rollback latest --allow-replace"} {
			play(t, proactiveWorld, func(s *stage) {
				owners := s.policy()
				freeSpace := s.arm(&fuse{diskFullFrom: write})
				s.try(rollGroup + " --quiet")
				freeSpace()
				s.do(0, next)
				s.hasPolicy(owners)
			})
		}
	}
}

func TestRecoverKnowsWhatALostRunBorrowed(t *testing.T) {
	t.Parallel()
	t.Run("a policy, although an older run has given it back", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			owners := s.policy()
			s.do(0, rollGroup)
			s.do(0, "rollback latest --allow-replace")
			s.killInRoll(rollGroup + " --out $DIR/plan")
			s.Must(os.Remove(s.journalPath()))
			s.do(0, "apply $DIR/plan --recover")
			s.hasPolicy(owners)
		})
	})
	t.Run("a pool's settings, although an older run has given them back", func(t *testing.T) {
		play(t, poolWorld(""), func(s *stage) {
			cluster := s.withCluster()
			s.do(0, drainPool)
			s.do(0, "rollback latest --allow-replace")
			clear(cluster.drained)
			cluster.protected = cluster.nodes("apps")[1]
			s.do(4, drainPool+" --out $DIR/plan")
			s.Must(os.Remove(s.journalPath()))
			cluster.protected = ""
			s.do(0, "apply $DIR/plan --recover")
			s.do(0, "rollback latest --allow-replace")
			if !s.autoscales("apps") || cluster.cordoned[cluster.nodes("apps")[0]] {
				t.Errorf("autoscales: %t, with cordons %v", s.autoscales("apps"), cluster.cordoned)
			}
		})
	})
	loseARoll := func(s *stage, ownersPatch string) {
		s.killInRoll(rollGroup + " --out $DIR/plan")
		s.patchGroup(ownersPatch)
		time.Sleep(time.Hour)
		s.loseJournals()
	}
	t.Run("a policy, although the owner has set the old template again", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			before, _ := s.ManagedGroup("web")
			owners := s.policy()
			loseARoll(s, strings.Replace(theirTemplate, "theirs", before.Template, 1))
			s.do(0, "apply $DIR/plan --recover")
			s.hasPolicy(owners)
		})
	})
	t.Run("and says so, if the owner has set a third", func(t *testing.T) {
		play(t, groupWorld, func(s *stage) {
			loseARoll(s, theirTemplate)
			s.do(3, "apply $DIR/plan --recover").Says("the update policy that the lost run set")
		})
	})
}

func TestAnOwnersCordonOfTheCopyIsKept(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		cluster.protected = cluster.nodes("apps")[1]
		s.do(4, drainPool+" --name fresh")
		cluster.protected = ""
		for _, node := range cluster.nodes("fresh") {
			cluster.cordoned[node] = true
		}
		s.asOwner(http.MethodPost, poolsPath+"fresh:setAutoscaling", `{"autoscaling": {"enabled": false}}`)
		s.do(4, "resume").Says("no node of pool fresh is ready")
		if !cluster.cordoned[cluster.nodes("fresh")[0]] || s.autoscales("fresh") {
			t.Errorf("autoscales: %t, with cordons %v", s.autoscales("fresh"), cluster.cordoned)
		}
	})
}

func TestAnOwnersCordonOfACopyThatWasOnlyCreatedIsKept(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		s.do(0, movePool+" --skip-drain --name fresh")
		for _, node := range cluster.nodes("fresh") {
			cluster.cordoned[node] = true
		}
		s.WithoutWrites(func() { s.do(4, drainPool+" --name fresh").Says("no node of pool fresh is ready") })
		if !cluster.cordoned[cluster.nodes("fresh")[0]] {
			t.Errorf("the cordons are %v", cluster.cordoned)
		}
	})
}

func TestRecoverInventsNoBorrowedSettingAfterARollback(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		s.do(0, drainPool+" --out $DIR/plan")
		s.do(0, "rollback latest --allow-replace")
		clear(cluster.drained)
		first := cluster.nodes("apps")[0]
		cluster.cordoned[first] = true
		s.asOwner(http.MethodPost, poolsPath+"apps:setAutoscaling", `{"autoscaling": {"enabled": false}}`)
		s.do(0, "apply $DIR/plan --recover")
		s.do(0, "rollback latest --allow-replace")
		if s.autoscales("apps") || !cluster.cordoned[first] {
			t.Errorf("autoscales: %t, with cordons %v", s.autoscales("apps"), cluster.cordoned)
		}
	})
}

func TestRecoverKeepsAPolicyThatWasSetAfterTheRoll(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(s *stage){
		"a rollback was skipped": func(s *stage) { s.do(4, "rollback latest --allow-replace --deadline 1999-12-31T00:00:00Z") },
		"the journal is lost":    (*stage).loseJournals,
	} {
		t.Run(name, func(t *testing.T) {
			play(t, groupWorld, func(s *stage) {
				s.do(0, rollGroup+" --out $DIR/plan")
				s.patchGroup(`{"updatePolicy": {"type": "PROACTIVE"}}`)
				meanwhile(s)
				s.WithoutWrites(func() { s.do(0, "apply $DIR/plan --recover") })
			})
		})
	}
}

func TestRecoverTakesNothingOverForAPlanThatDidNothing(t *testing.T) {
	t.Parallel()
	play(t, groupWorld, func(s *stage) {
		first := s.do(0, rollGroup).Report(t).RunID
		s.do(0, rollGroup+" --out $DIR/plan").Gave("web=unchanged")
		last := s.do(0, "apply $DIR/plan --recover").Report(t).RunID
		s.do(0, "rollback --allow-replace "+first)
		s.WithoutWrites(func() { s.do(0, "rollback --allow-replace "+last) })
	})
}

func TestAnOwnersPauseIsKeptIfTheirPolicyIsLikeOurs(t *testing.T) {
	t.Parallel()
	const likeOurs = "{type: PROACTIVE, minimalAction: REPLACE, replacementMethod: SUBSTITUTE, maxSurge: {fixed: 1}, maxUnavailable: {fixed: 0}}"
	for _, next := range []string{"resume", "rollback latest --allow-replace"} {
		play(t, zonalNodes+"managedGroups: [{name: web, size: 3, updatePolicy: "+likeOurs+"}]", func(s *stage) {
			s.killInRoll(rollGroup)
			s.patchGroup(`{"updatePolicy": {"type": "OPPORTUNISTIC"}}`)
			owners := s.policy()
			s.do(0, next)
			s.hasPolicy(owners)
		})
	}
}

func TestAnUnansweredPatchOfALaterRunIsNotTakenForAnOwners(t *testing.T) {
	t.Parallel()
	play(t, proactiveWorld, func(s *stage) {
		s.killInRoll(rollGroup)
		first := s.latestRun()
		s.do(4, rollGroup+" --deadline 1999-12-31T00:00:00Z")
		s.killInRoll("rollback latest --allow-replace")
		s.WithoutWrites(func() { s.do(4, "resume "+first).Says("has worked on it since") })
	})
}

func TestHalfACordonIsRolledBack(t *testing.T) {
	t.Parallel()
	play(t, poolWorld(""), func(s *stage) {
		cluster := s.withCluster()
		first := cluster.nodes("apps")[0]
		s.asOwner(http.MethodPost, poolsPath+"apps:setAutoscaling", `{"autoscaling": {"enabled": false}}`)
		s.do(0, movePool+" --skip-drain")
		s.kubectl = func(ctx context.Context, args ...string) ([]byte, error) {
			if slices.Contains(args, "cordon") {
				cluster.cordoned[first] = true
				return nil, errors.New("connection reset")
			}
			return cluster.run(ctx, args...)
		}
		s.do(4, drainPool).Gave("apps=incomplete")
		s.kubectl = cluster.run
		s.do(0, "rollback latest --allow-replace")
		if cluster.cordoned[first] {
			t.Errorf("%s is still cordoned", first)
		}
	})
}
