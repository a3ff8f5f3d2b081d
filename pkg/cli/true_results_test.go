package cli

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These tests hold exit codes and outcomes to what the simulator shows, after sequences in which something has gone wrong.

const (
	oneDatabase  = prod + "vms: [{name: db}]\n"
	moveDatabase = "migrate db --node-group prod"
)

func TestAProxysPageIsWaitedOut(t *testing.T) {
	t.Parallel()
	for _, kind := range []core.FaultKind{"proxy-404", "proxy-403", "proxy-200", "proxy-null"} {
		t.Run(string(kind), func(t *testing.T) {
			for _, from := range []string{"instances.stop", "instances.setScheduling", "instances.start"} {
				play(t, oneDatabase, func(s *stage) {
					s.when(core.Before, from, "db", func() { s.Must(s.AddFault(core.Fault{Kind: kind, For: 8 * time.Second})) })
					s.do(0, moveDatabase).Gave("db=moved")
					s.Is("db", "RUNNING prod")
				})
			}
			play(t, oneDatabase+"faults: [{kind: "+string(kind)+"}]", func(s *stage) {
				s.do(1, moveDatabase).Says("is not Google's")
			})
		})
	}
}

func TestWhatNoWaitCanCureIsPutBackAtOnce(t *testing.T) {
	t.Parallel()
	for fault, says := range map[string]string{
		"call: instances.start, kind: quota-exceeded, when: on-node":       "Quota",
		"call: instances.setScheduling, kind: org-policy, when: on-shared": "Constraint",
	} {
		play(t, oneDatabase+"faults: [{"+fault+"}]", func(s *stage) {
			s.do(4, moveDatabase).Gave("db=rolled-back").Says(says)
			if outage := s.Named("db").Outages[0]; outage.To.Sub(outage.From) > 65*time.Second {
				t.Errorf("it was off for %s", outage.To.Sub(outage.From))
			}
		})
	}
}

func TestNoCommandEndsWellOverAVMThatWeLeftOff(t *testing.T) {
	t.Parallel()
	t.Run("on a fresh runner", func(t *testing.T) {
		for _, step := range []string{"instances.setScheduling", "instances.start"} {
			play(t, oneDatabase, func(s *stage) {
				s.killAtCall(core.Before, step, "db", moveDatabase)
				s.loseJournals()
				if r := s.try(moveDatabase + " --quiet").Says("db"); r.Code == 0 {
					t.Errorf("exit 0, and db is %s", s.Named("db").Status)
				}
			})
		}
	})
	t.Run("that the selection no longer finds", func(t *testing.T) {
		play(t, "groups: [{name: old, nodes: 1}, {name: prod, nodes: 1}]\nvms: [{name: db, nodeGroup: old}, {name: web}]", func(s *stage) {
			const move = "migrate --on-node-group old --node-group prod"
			s.killAtCall(core.Before, "instances.start", "db", move)
			s.do(2, move).Says("left db stopped", "soletenant resume")
			s.do(5, "migrate web --node-group prod").Gave("web=moved").Says("db")
			s.do(0, "resume")
			s.Is("db", "RUNNING prod")
		})
	})
	t.Run("that the selection no longer finds, on a fresh runner", func(t *testing.T) {
		const world = "groups: [{name: old, nodes: 2}, {name: prod, nodes: 1}]\n" +
			"vms: [{name: db, node: old-1, onHostMaintenance: TERMINATE}, {name: web, node: old-1}]"
		for _, move := range []string{
			"migrate --on-node-group old --node-group prod", "migrate --filter status=RUNNING --node-group prod", "nodes drain old-1 --delete-nodes",
		} {
			play(t, world, func(s *stage) {
				s.killAtCall(core.Before, "instances.start", "db", move)
				s.loseJournals()
				s.do(5, move).Says("instances start db")
				s.do(5, "audit db")
				s.do(0, "migrate --filter name=web --node-group prod")
			})
			play(t, world, func(s *stage) {
				s.killAtCall(core.Before, "instances.start", "db", move)
				s.loseJournals()
				s.Must(s.AddFault(core.Fault{Kind: "503", Call: "zoneOperations.list"}))
				s.do(1, move).Says("whether a run has left db stopped")
			})
		}
	})
	t.Run("whose stop has not ended, or cannot be looked up", func(t *testing.T) {
		play(t, oneDatabase, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", moveDatabase)
			s.loseJournals()
			s.do(5, moveDatabase+" --skip-blocked")
			s.settle()
			s.Must(s.AddFault(core.Fault{Kind: "proxy-403", Call: "zoneOperations.list"}))
			s.do(3, moveDatabase).Found("db", "unchecked")
		})
	})
	t.Run("whose run has a damaged journal", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}, {name: web}]", func(s *stage) {
			s.killAtCall(core.Before, "instances.start", "db", moveDatabase)
			lines := strings.SplitAfter(s.journalText(), "\n")
			lines[1] = "garbage\n"
			s.Must(os.WriteFile(s.journalPath(), []byte(strings.Join(lines, "")), 0o600))
			s.do(5, "migrate web --node-group prod").Gave("web=moved").Says("instances start db")
		})
	})
	t.Run("in a night that is given again without its hooks", func(t *testing.T) {
		play(t, prod+threeWaves, func(s *stage) {
			s.withReplicas()
			s.do(0, planByWaves+" --health-check up")
			s.killAtCall(core.Before, "instances.start", "a", applyWave+"1 --health-check up")
			s.try(applyWave + "1 --quiet").Says("--health-check")
			s.Is("a", "RUNNING prod")
		})
	})
}

func TestARollbackThatMeetsAStockoutStartsTheVMOnTheTarget(t *testing.T) {
	t.Parallel()
	play(t, oneDatabase+"faults: [{kind: stockout, when: on-shared}]", func(s *stage) {
		s.killAtCall(core.Before, "instances.start", "db", moveDatabase)
		s.do(4, "rollback latest").Gave("db=incomplete")
		s.Is("db", "RUNNING prod")
	})
}

// oneToken is a sign-in that gives one token of half an hour, and is then over.
type oneToken struct {
	http.RoundTripper
	asked *atomic.Int32
}

func (o oneToken) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/token" {
		return o.RoundTripper.RoundTrip(request)
	}
	status, body := http.StatusOK, `{"access_token": "only", "token_type": "Bearer", "expires_in": 1800}`
	if o.asked.Add(1) > 1 {
		status, body = http.StatusBadRequest, `{"error": "invalid_grant", "error_description": "reauth related error"}`
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestNoStopBeginsThatTheTokenCannotSeeThrough(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 40}]", func(s *stage) {
		s.write("login.json", `{"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
			"token_uri": "http://localhost/token"}`)
		s.env = append(s.env, "CLOUDSDK_AUTH_ACCESS_TOKEN=", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE="+s.dir+"/login.json")
		s.transport = oneToken{s.transport, new(atomic.Int32)}
		r := s.do(4, "migrate --all --node-group prod").Says("cannot be renewed")
		if moved := r.Count("moved"); moved < 10 || moved+r.Count("skipped") != 40 {
			t.Errorf("%d were moved, and %d skipped", moved, r.Count("skipped"))
		}
		for _, vm := range s.VMs() {
			if vm.Status != compute.Running {
				t.Errorf("%s is %s", vm.Name, vm.Status)
			}
		}
	})
}

func TestARollbackEndsWellOnlyIfTheVMIsBack(t *testing.T) {
	t.Parallel()
	t.Run("after two runs have undone each other", func(t *testing.T) {
		play(t, oneDatabase, func(s *stage) {
			s.killAtCall(core.After, "instances.start", "db", moveDatabase)
			s.settle()
			first := s.latestRun()
			s.try("migrate db --clear-node-affinities --quiet")
			second := s.latestRun()
			s.try("resume --quiet " + first)
			s.try("rollback --quiet " + second)
			if r := s.try("rollback --quiet " + first); r.Code == 0 {
				s.Is("db", "RUNNING")
			}
		})
	})
	t.Run("after a run that had nothing to do", func(t *testing.T) {
		play(t, oneDatabase, func(s *stage) {
			s.do(0, moveDatabase)
			s.do(0, moveDatabase).Gave("db=unchanged")
			s.do(0, "rollback latest").Gave("db=rolled-back")
			s.Is("db", "RUNNING")
		})
	})
	t.Run("after its owner has stopped what a lost run moved", func(t *testing.T) {
		play(t, prod+"vms: [{name: a, machineType: e2-standard-4}, {name: b}]", func(s *stage) {
			s.do(0, "plan a b --node-group prod --machine-series n2 --out $DIR/plan")
			s.killAtCall(core.Before, "instances.stop", "b", "apply $DIR/plan")
			s.loseJournals()
			s.owner(compute.Stop, "a")
			s.try("apply $DIR/plan --recover --skip-blocked --quiet")
			s.do(0, "rollback latest")
			s.Is("a", "TERMINATED")
			s.IsA("a", "e2-standard-4")
		})
	})
	t.Run("and its nodes are gone, whichever run of the plan bought them", func(t *testing.T) {
		play(t, threeHalves, func(s *stage) {
			s.do(0, "plan"+buy+"2 --out $DIR/plan")
			s.do(0, "apply $DIR/plan")
			s.do(0, "rollback $DIR/plan")
			s.do(0, "apply $DIR/plan")
			s.do(4, "rollback $DIR/plan --delete-nodes").Says("soletenant rollback " + s.runIDs()[0])
			s.do(0, "rollback --delete-nodes "+s.runIDs()[0])
			s.HasGroups("")
		})
	})
}

func TestAPairThatWasMovedAndThenDrainedHasAWayBack(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+"vms: [{name: db, count: 2, onHostMaintenance: TERMINATE, labels: {ha: db}}]", func(s *stage) {
		s.do(0, "migrate --all --node-group prod --ha-group-label ha")
		moved := s.latestRun()
		s.do(0, "nodes drain --ha-group-label ha "+s.Named("db-1").Node)
		s.do(0, "rollback "+moved).Gave("db-1=rolled-back db-2=rolled-back")
		s.Is("db-1", "RUNNING")
	})
}

func TestAnAuditOfNothingDoesNotPass(t *testing.T) {
	t.Parallel()
	play(t, oneDatabase+"projects: [empty]", func(s *stage) { s.do(2, "audit --project empty") })
}

const sharedWithDev = `groups: [{name: prod, nodes: 1, sharedWith: [acme-dev]}]
vms: [{name: a}, {name: b, project: acme-dev}]
`
const moveBothProjects = "migrate --all --projects acme-prod,acme-dev --node-group prod --node-project acme-prod"

func TestARollbackForOneProjectLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	play(t, sharedWithDev, func(s *stage) {
		s.do(0, moveBothProjects)
		s.WithoutWrites(func() { s.do(2, "rollback latest --project acme-dev").Says("--only") })
	})
}

func TestAProjectThatIsDeniedDoesNotHoldTheOthers(t *testing.T) {
	t.Parallel()
	play(t, sharedWithDev, func(s *stage) {
		s.do(0, moveBothProjects)
		s.Deny(core.Denied{Project: "acme-dev"})
		s.do(4, "rollback latest --skip-blocked").Gave("a=rolled-back b=blocked").Says("acme-dev")
	})
	play(t, `groups: [{name: prod, nodes: 1, sharedWith: [one, two]}]
denied: [{project: one}, {project: two}]
vms:
- {name: a, nodeGroup: prod}
- {name: b, project: one, nodeGroup: prod, nodeProject: acme-prod}
- {name: c, project: two, nodeGroup: prod, nodeProject: acme-prod}`, func(s *stage) {
		if r := s.try("audit --on-node-group prod").Says("project one", "project two"); r.Code == 0 {
			t.Error("it passed")
		}
		s.run(0, "audit --on-node-group prod --allow-unchecked").Says("project one", "project two")
		s.do(1, "audit --projects acme-prod,one,two").Says("project one", "project two")
		s.do(0, "audit --projects acme-prod,one,two --allow-unchecked").Says("project one", "project two")
		s.write("rows.csv", "name,project\na,acme-prod\nb,one\nprojects/two/zones/us-central1-a/instances/c,\n")
		s.do(0, "migrate --from-file $DIR/rows.csv --clear-node-affinities --skip-blocked").Gave("a=moved b=blocked c=blocked")
	})
}

func TestRecoverTakesUpOnlyWhatWasBegun(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.killAtCall(core.Before, "instances.start", "a", applyWave+"1")
		s.loseJournals()
		s.try("apply $DIR/plan --recover --quiet").Says("--wave")
		s.Is("a", "RUNNING prod")
		s.stopped("b", 0)
	})
}

func TestAKilledDrainSeesAtOnceThatItsVMHasChangedGroup(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: prod, nodes: 2}, {name: other, nodes: 1}]\nvms: [{name: a, node: prod-2}, {name: b, node: prod-1}]"
	sweep(t, world, func(s *stage, moment int) bool {
		if wasKilled := s.killAt(moment, "nodes drain prod-2"); !wasKilled || len(s.runIDs()) == 0 {
			return wasKilled
		}
		s.settle()
		toOther := `{"key": "` + compute.GroupKey + `", "operator": "IN", "values": ["other"]}`
		s.Must(s.EditVM(testbed.Key("a"), `{"scheduling": {"nodeAffinities": [`+toOther+`]}}`))
		began := time.Now()
		s.try("resume --quiet")
		if took := time.Since(began); took > 10*time.Second {
			s.t.Errorf("it took %s", took)
		}
		s.Is("a", "RUNNING other")
		return true
	})
}

func TestAWaveThatIsRefusedAfterItsRollbackDoesNotEndWell(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.killAtCall(core.Before, "instances.start", "a", applyWave+"1,2")
		s.owner(compute.Stop, "b")
		s.killAtCall(core.After, "instances.start", "a", "rollback $DIR/plan --wave 2")
		s.do(4, applyWave+"2").Gave("a=moved b=blocked c=deferred")
	})
}

func TestConsentToAnUncheckedMoveDoesNotCoverItsUndo(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: old, nodes: 1}, {name: prod, nodes: 2}]\nvms: [{name: a, nodeGroup: old, machineType: n2-standard-64}]", func(s *stage) {
		r := s.withReplicas()
		r.fallSickWhen("a", func(vm compute.VMState) bool { return strings.HasPrefix(vm.Node, "prod") })
		r.during = func(context.Context, string, string) {
			if s.AddVM(compute.VM{Name: "stranger", NodeGroup: "old", MachineType: "n2-standard-64"}) == nil {
				s.Must(s.AddFault(core.Fault{Call: "nodeGroups.listNodes", Kind: "503"}))
			}
		}
		s.do(4, "migrate a --node-group prod --allow-unchecked --health-check up --health-timeout 20s")
		s.Is("a", "RUNNING prod")
	})
}

func TestAColleaguesMoveElsewhereIsNoAlarm(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: old, nodes: 1}, {name: prod, nodes: 1}]\nvms: [{name: db}, {name: web, nodeGroup: old}]", func(s *stage) {
		s.killAtCall(core.Before, "instances.start", "db", moveDatabase)
		s.loseJournals()
		s.do(0, "audit --on-node-group old")
		s.do(0, "migrate --on-node-group old --clear-node-affinities")
	})
}
