//go:build linux

package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// organisationOf has projects of 20 VMs in three zones, ten projects to a folder. Some VMs have ephemeral addresses.
// One project owns groups that have room for all.
func organisationOf(projects int) string {
	var folders, vms, groups strings.Builder
	for folder := range projects / 10 {
		var inFolder []string
		for n := range 10 {
			project := fmt.Sprintf("team-%03d", 10*folder+n)
			inFolder = append(inFolder, project)
			for zone, traits := range map[string]string{"a": "count: 8", "b": "count: 8", "c": "count: 4, externalIPs: [ephemeral]"} {
				fmt.Fprintf(&vms, "- {name: vm-%s, zone: us-central1-%[1]s, project: %s, machineType: n2d-standard-2, %s}\n",
					zone, project, traits)
			}
		}
		fmt.Fprintf(&folders, "- {name: folders/%d, parent: organizations/1, projects: [%s]}\n", 100+folder, strings.Join(inFolder, ", "))
	}
	for _, zone := range []string{"a", "b", "c"} {
		fmt.Fprintf(&groups, "- {name: prod, zone: us-central1-%s, nodeType: n2d-node-224-896, nodes: %d, sharedWith: [%s]}\n",
			zone, 1+projects/8, compute.Organization)
	}
	return "timing: {call: 100ms}\nfolders:\n- {name: organizations/1, projects: [acme-prod]}\n" + folders.String() +
		"groups:\n" + groups.String() + "vms:\n" + vms.String()
}

// withinBudget leaves out the calls to Resource Manager, which has a quota of its own.
func withinBudget(calls []core.Call) []core.Call {
	return slices.DeleteFunc(calls, func(call core.Call) bool { return call.Method == "projects.list" || call.Method == "folders.list" })
}

func BenchmarkOrganisation(b *testing.B) {
	budget := float64(plan.DefaultPace().RequestsPerMinute)
	for b.Loop() {
		for name, line := range map[string]string{
			"list": "list --organization 1",
			"plan": "plan --all --organization 1 --node-group prod --node-project acme-prod --ephemeral-ip release",
		} {
			bed := testbed.New(b, organisationOf(500), nil)
			c := measureOn(b, bed, line)
			budgeted := withinBudget(bed.Calls())
			calls, most := len(budgeted), busiestMinute(budgeted)
			b.ReportMetric(float64(calls), name+"-calls")
			b.ReportMetric(c.wall.Seconds(), name+"-s")
			// The server sees a call a varying moment after the budget has counted it, so those in flight may fall into either minute.
			const inFlight = 16
			atMost(b, float64(most), budget+inFlight, name+"-calls/minute")
			atMost(b, c.wall.Minutes()/(float64(calls)/budget), 1.5, name+"-wall/budget")
			atMost(b, c.megabytes, 400, name+"-MB")
			if vms := gjson.Get(c.stdout, "instances.#").Int(); vms != 10000 || !strings.Contains(c.stderr, " reading ") {
				b.Errorf("%s has %d VMs, and this progress:\n%s", name, vms, c.stderr)
			}
		}
	}
}

func TestALongReadShowsProgressInALog(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, testbed.Simulate(t, strings.Replace(organisationOf(50), "100ms", "2s", 1)))
		r := s.run(0, "plan --all --organization 1 --node-group prod --node-project acme-prod --ephemeral-ip release")
		if !regexp.MustCompile(`reading who serves with 1000 VMs: \d+ calls in \d+s`).MatchString(r.Stderr) {
			t.Errorf("no progress was shown:\n%s", r.Stderr)
		}
		if calls := len(withinBudget(s.Calls())); calls > 14*50 {
			t.Errorf("%d calls for 50 projects", calls)
		}
	})
}
