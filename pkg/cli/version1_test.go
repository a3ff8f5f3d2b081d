package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// cutRun is the folder of a run that the release of format version 1 left half done.
func cutRun(name string) string { return filepath.Join("testdata", "v1", "cut", name) }

func TestVersion1RunsOfVMsAreResumed(t *testing.T) {
	const onTarget = "RUNNING prod min 2"
	for _, c := range []struct {
		fixture, flags, outcomes, second string
		code                             int
	}{
		{"move", "", "sql-1=moved sql-2=moved web=moved", onTarget, 0},
		{"undo", "", "sql-1=moved sql-2=rolled-back web=moved", "RUNNING", 4},
		{"undo", "--retry-failed", "sql-1=moved sql-2=moved web=moved", onTarget, 0},
		{"health-check", "--health-check true", "sql-1=moved sql-2=moved web=moved", onTarget, 0},
		{"health-check", "--health-check second-is-sick --health-timeout 1s", "sql-1=moved sql-2=rolled-back web=skipped", "RUNNING", 4},
		{"unhealthy", "--health-check true", "sql-1=moved sql-2=rolled-back web=moved", "RUNNING", 4},
		// The rollback had not reached web, and resume does not take its place.
		{"rollback", "", "sql-1=rolled-back sql-2=rolled-back web=moved", "RUNNING", 4},
	} {
		atOnceAndLater(t, cutRun(c.fixture), func(s *stage, _ *fakeCluster) {
			if strings.Contains(c.flags, "second-is-sick") {
				s.withReplicas().fallSick("sql-2")
			}
			s.do(c.code, "resume "+c.flags).Gave(c.outcomes)
			s.Is("sql-2", c.second)
			if testbed.MostDownAtOnce(s.Named("sql-1"), s.Named("sql-2")) > 1 {
				s.t.Error("the partners were down together")
			}
		})
	}
}

func TestVersion1RunsOfVMsAreRolledBack(t *testing.T) {
	for _, fixture := range []string{"move", "undo", "health-check", "unhealthy", "rollback"} {
		atOnceAndLater(t, cutRun(fixture), func(s *stage, _ *fakeCluster) {
			s.do(0, "rollback latest --health-check true")
			for _, name := range []string{"sql-1", "sql-2", "web"} {
				s.Is(name, "RUNNING")
			}
			if testbed.MostDownAtOnce(s.Named("sql-1"), s.Named("sql-2")) > 1 {
				s.t.Error("the partners were down together")
			}
			s.do(0, "verify")
		})
	}
}

func TestVersion1Rolls(t *testing.T) {
	for _, c := range []struct {
		fixture, command string
		onNodes          int
	}{
		{"roll", "resume", 3},
		{"roll", "rollback latest --allow-replace", 0},
		{"roll-back", "resume", 0},
		{"roll-back", "rollback latest --allow-replace", 0},
	} {
		atOnceAndLater(t, cutRun(c.fixture), func(s *stage, _ *fakeCluster) {
			s.do(0, c.command)
			s.rollHasEnded(c.command, c.onNodes)
		})
	}
}

// rollHasEnded checks that the stored runs' managed group has its owner's update policy back.
func (s *stage) rollHasEnded(command string, onNodes int) {
	on, state := s.membersOn("web")
	policy := string(state.UpdatePolicy)
	if on != onNodes || !strings.Contains(policy, "OPPORTUNISTIC") || !strings.Contains(policy, `"fixed":3`) {
		s.t.Errorf("%s: %d members are on nodes, and the policy is %s", command, on, policy)
	}
}

func TestVersion1Drain(t *testing.T) {
	atOnceAndLater(t, cutRun("drain"), (*stage).resumeTheDrainOfApps)
	atOnceAndLater(t, cutRun("drain"), (*stage).rollBackTheDrainOfApps)
}

func (s *stage) resumeTheDrainOfApps(cluster *fakeCluster) {
	s.do(0, "resume latest").Gave("apps=moved")
	if len(cluster.drained) != 3 || s.autoscales("apps") {
		s.t.Errorf("drained %v", cluster.drained)
	}
}

func (s *stage) rollBackTheDrainOfApps(cluster *fakeCluster) {
	s.do(0, "rollback latest --allow-replace").Gave("apps=rolled-back")
	if cluster.cordoned[cluster.nodes("apps")[0]] || !s.autoscales("apps") {
		s.t.Errorf("cordoned %v", cluster.cordoned)
	}
}

func TestVersion1PlansOfEveryKind(t *testing.T) {
	dir := filepath.Join("testdata", "v1", "plans")
	for file, name := range map[string]string{
		"live": "cache", "template": "base", "group-replace": "web", "group-repoint": "web",
		"pool-replace": "apps", "pool-create": "apps", "pool-delete": "idle",
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			play(t, readFile(t, filepath.Join(dir, "world.yaml")), func(s *stage) {
				s.withCluster()
				s.do(0, "apply "+filepath.Join(dir, file+".json")).Gave(name + "=moved")
				s.do(0, "verify")
				if file != "pool-delete" {
					s.do(0, "rollback latest --allow-replace").Gave(name + "=rolled-back")
				}
			})
		})
	}
}
