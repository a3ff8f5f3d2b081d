package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// version2Runs are the runs that the release of format version 2 left half done.
var version2Runs = []struct {
	name string
	// finish and undo are the commands that take the run forward and back. PLAN stands for its plan's file.
	finish, undo string
	// finished and undone describe the world afterwards.
	finished, undone string
}{
	{
		"move", "resume", "rollback PLAN",
		"sql-1@prod sql-2@prod web@prod; prod:2", "sql-1 sql-2 web; prod:2",
	},
	{
		"type", "resume", "rollback PLAN",
		"app-1@prod app-2@prod app-3@prod; prod:2", "app-1(e2) app-2(e2) app-3(e2); prod:2",
	},
	{
		"purchase", "resume", "rollback PLAN --delete-nodes",
		"amd(n2d)@prod-n2d big-1@prod big-2@prod big-3@prod; prod:3 prod-n2d:1", "amd(n2d) big-1 big-2 big-3; prod:1",
	},
	{
		"drain", "resume", "rollback PLAN",
		"app-1@prod app-2@prod app-3@prod other@prod; prod:1", "app-1@prod app-2@prod app-3@prod other@prod; prod:2",
	},
	{
		"nights", "apply PLAN --wave 2", "rollback PLAN --delete-nodes",
		"first-1@prod first-2@prod second-1@prod second-2@prod; prod:2", "first-1 first-2 second-1 second-2; prod:1",
	},
}

// describeWorld gives each VM with its series, unless that is n2, and its affinities, and then each group's size.
func (s *stage) describeWorld() string {
	s.t.Helper()
	var vms, groups []string
	for _, vm := range s.VMs() {
		if vm.Status != "RUNNING" {
			s.t.Errorf("%s is %s", vm.Name, vm.Status)
		}
		description := vm.Name
		if series, _, _ := strings.Cut(vm.MachineType, "-"); series != "n2" {
			description += "(" + series + ")"
		}
		for _, affinity := range vm.Affinities {
			description += "@" + strings.Join(affinity.Values, ",")
		}
		vms = append(vms, description)
	}
	for _, group := range s.NodeGroups() {
		groups = append(groups, fmt.Sprint(group.Name, ":", len(group.NodeNames)))
	}
	return strings.Join(vms, " ") + "; " + strings.Join(groups, " ")
}

func (s *stage) worldIs(want string) {
	s.t.Helper()
	if got := s.describeWorld(); got != want {
		s.t.Errorf("the world is %q, want %q", got, want)
	}
}

// onVersion2Run plays a scenario on a stored run, in a folder and in a bucket.
func onVersion2Run(t *testing.T, name string, scenario func(s *stage, cluster *fakeCluster, plan string)) {
	for _, place := range []string{"folder", "bucket"} {
		dir := filepath.Join("testdata", "v2", name, place)
		atOnceAndLater(t, dir, func(s *stage, cluster *fakeCluster) { scenario(s, cluster, filepath.Join(dir, "plan.json")) })
	}
}

func TestVersion2RunsAreFinishedAndThenRolledBack(t *testing.T) {
	for _, c := range version2Runs {
		onVersion2Run(t, c.name, func(s *stage, _ *fakeCluster, plan string) {
			s.do(0, strings.ReplaceAll(c.finish, "PLAN", plan))
			s.worldIs(c.finished)
			s.do(0, "verify")
			s.do(0, strings.ReplaceAll(c.undo, "PLAN", plan))
			if c.name != "drain" {
				s.worldIs(c.undone)
			}
		})
	}
}

func TestVersion2RunsAreRolledBack(t *testing.T) {
	for _, c := range version2Runs {
		onVersion2Run(t, c.name, func(s *stage, _ *fakeCluster, plan string) {
			s.do(0, strings.ReplaceAll(c.undo, "PLAN", plan))
			s.worldIs(c.undone)
			s.do(0, "verify")
		})
	}
}

func TestVersion2Roll(t *testing.T) {
	for command, onNodes := range map[string]int{"resume": 3, "rollback latest --allow-replace": 0} {
		onVersion2Run(t, "group", func(s *stage, _ *fakeCluster, _ string) {
			s.do(0, command)
			s.rollHasEnded(command, onNodes)
		})
	}
}

func TestVersion2Pool(t *testing.T) {
	onVersion2Run(t, "pool", func(s *stage, cluster *fakeCluster, _ string) { s.resumeTheDrainOfApps(cluster) })
	onVersion2Run(t, "pool", func(s *stage, cluster *fakeCluster, _ string) { s.rollBackTheDrainOfApps(cluster) })
}

func TestVersion2PlansAreCarriedOutAsApproved(t *testing.T) {
	finished := map[string]string{}
	for _, c := range version2Runs {
		finished[c.name] = c.finished
	}
	for _, name := range []string{"move", "type", "purchase", "drain", "nights", "group", "pool"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join("testdata", "v2", name, "folder")
			play(t, readFile(t, filepath.Join(dir, "world.yaml")), func(s *stage) {
				s.withCluster()
				r := s.do(0, "apply "+filepath.Join(dir, "plan.json"))
				if slices.Contains([]string{"group", "pool"}, name) {
					r.Gave(r.Entries()[0].Name + "=moved")
				} else {
					s.worldIs(finished[name])
				}
				s.do(0, "verify")
			})
		})
	}
}
