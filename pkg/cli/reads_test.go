package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func numbered(format string, count int) string {
	var names strings.Builder
	for n := range count {
		fmt.Fprintf(&names, " "+format, n+1)
	}
	return names.String()
}

func TestASerialRunReadsTheNodesOnceForEachVM(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 20}]", func(s *stage) {
		s.do(0, "migrate --all --node-group prod --health-check true")
		// One more is for the plan, and one for the first stop.
		if reads := s.Called("nodeGroups.listNodes"); reads != 22 {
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
		s.when(core.Before, "instances.start", "vm-1", func() {
			s.Must(s.AddVM(compute.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"}))
		})
		r := s.do(4, "migrate vm-1 vm-2 --node-group prod").Gave("vm-1=moved vm-2=skipped")
		s.Wrote("vm-2", "")
		byNames := 0
		for _, call := range s.Calls() {
			if call.Method == "nodeGroups.listNodes" && call.Query.Has("fields") {
				byNames++
			}
		}
		if got := r.Entry("vm-1").CurrentNode; byNames != 1 || got != s.Named("vm-1").Node {
			t.Errorf("%d lists were read by names, and vm-1 is reported on %q", byNames, got)
		}
	})
}

func TestAPreStopHookIsFollowedByAFreshLookAtTheNodes(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: vm, machineType: n2-standard-48}]", func(s *stage) {
		s.shell = func(context.Context, string, []string, io.Writer) error {
			return s.AddVM(compute.VM{Name: "intruder", NodeGroup: "prod", MachineType: "n2-standard-48"})
		}
		s.do(4, "migrate vm --node-group prod --pre-stop fail-over").Gave("vm=skipped")
		s.Wrote("", "")
	})
}

// fiftyProjects each have a node, and 20 VMs in three zones.
func fiftyProjects() (world, projects string) {
	var groups, vms, names []string
	for n := range 50 {
		project := fmt.Sprint("team-", n)
		names = append(names, project)
		for i, zone := range []string{"us-central1-a", "us-central1-b", "us-central1-c"} {
			groups = append(groups, fmt.Sprintf("{name: prod, project: %s, zone: %s, nodes: 1}", project, zone))
			vms = append(vms, fmt.Sprintf("{name: vm-%c, project: %s, zone: %s, count: %d}", 'a'+i, project, zone, min(7, 20-7*i)))
		}
	}
	return "groups: [" + strings.Join(groups, ",") + "]\nvms: [" + strings.Join(vms, ",") + "]\n", strings.Join(names, ",")
}

func TestAFileOfManyProjectsCostsWhatAllDoes(t *testing.T) {
	t.Parallel()
	world, projects := fiftyProjects()
	play(t, world, func(s *stage) {
		s.transport = s.Transport()
		s.write("rows.csv", s.run(0, "list --format csv --projects "+projects).Stdout)
		callsFor := func(selection string) int {
			before := len(s.Calls())
			s.do(0, "plan --node-group prod --max-requests-per-minute 100000 "+selection)
			return len(s.Calls()) - before
		}
		// Each project's stopped VMs take one more list.
		if all, file := callsFor("--all --projects "+projects), callsFor("--from-file $DIR/rows.csv"); file > all+50 {
			t.Errorf("the file takes %d calls, and --all %d", file, all)
		}
	})
}

func TestIndependentReadsOverlap(t *testing.T) {
	t.Parallel()
	var vms, projects []string
	for n := range 50 {
		projects = append(projects, fmt.Sprint("team-", n))
		vms = append(vms, fmt.Sprintf("{name: vm, project: team-%d, machineType: n2-standard-80}", n))
	}
	selection := " --projects " + strings.Join(projects, ",")
	play(t, "vms: ["+strings.Join(vms, ",")+"]", func(s *stage) {
		const latency, sideBySide = 100 * time.Millisecond, 4
		s.transport = slowNetwork{s.Transport(), latency}
		overlaps := func(code int, line string) {
			began, before := time.Now(), len(s.Calls())
			s.do(code, line)
			calls := len(s.Calls()) - before
			if took := time.Since(began); took > time.Duration(calls)*latency/sideBySide {
				t.Errorf("%.30s took %s for %d calls", line, took, calls)
			}
		}
		const purchase = "migrate --all --node-group prod --create-nodes 50 --parallel 50 --canary 0 --max-requests-per-minute 100000"
		overlaps(0, purchase+" --dry-run"+selection)
		overlaps(0, "size --all"+selection)
		s.do(0, purchase+selection)
		overlaps(0, "verify")
		overlaps(0, "list"+selection)
		overlaps(0, "audit"+selection)
		overlaps(0, "rollback latest --delete-nodes --dry-run")
	})
}

func TestTheLatestRunIsListedWithoutReadingTheOthers(t *testing.T) {
	t.Parallel()
	play(t, withBucket+prod+"vms: [{name: vm, count: 9}]", func(s *stage) {
		callsAfter := func(names string) int {
			for name := range strings.FieldsSeq(names) {
				s.do(0, "migrate --node-group prod "+name)
			}
			before := s.storageCalls()
			s.do(0, "status --limit 1").Says(s.latestRun())
			return s.storageCalls() - before
		}
		if one, many := callsAfter("vm-9"), callsAfter(numbered("vm-%d", 8)); many > one {
			t.Errorf("%d calls with one run, and %d with nine", one, many)
		}
	})
}

func TestARefusalOfTheBucketOrTheQuotaProjectNamesItsCause(t *testing.T) {
	t.Parallel()
	for fault, says := range map[string]string{
		"call: objects.insert, kind: org-policy":  "OrgPolicy",
		"call: objects.insert, kind: lacks-scope": "scope",
		"kind: quota-project-denied":              "serviceusage",
	} {
		play(t, withBucket+oneDatabase+"faults: [{"+fault+"}]", func(s *stage) {
			began := time.Now()
			r := s.do(1, moveDatabase).Says(says)
			if took := time.Since(began); took > 5*time.Second || strings.Contains(r.Stderr, "roles/storage") || strings.Contains(r.Stderr, "roles/compute") {
				t.Errorf("after %s: %s", took, r.Stderr)
			}
		})
	}
}
