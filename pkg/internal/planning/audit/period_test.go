package audit_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const day = 24 * time.Hour

func since90Days(r *scene.Request) { r.Since = 90 * day }

type counted struct {
	CoresByLicense, CurrentCoresByLicense []plan.LicenseUse
	Period                                *plan.AuditedPeriod
}

func daysAgo(moment time.Time) int { return int(time.Since(moment).Round(day) / day) }

// describe gives each licence's cores, and each of its servers with the days ago on which it was first and last used.
func describe(uses []plan.LicenseUse) string {
	var lines []string
	for _, use := range uses {
		if strings.HasPrefix(use.License.Name(), "debian") {
			continue
		}
		line := fmt.Sprintf("%s=%d+%d", use.License.Name(), use.Cores, use.Uncounted)
		for _, server := range use.Servers {
			line += fmt.Sprintf(" %s:%d-%d", cmp.Or(server.Node, server.ServerID), daysAgo(server.First), daysAgo(server.Last))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const history = testbed.OwnWindows + `groups: [{name: prod, nodes: 2, policy: RESTART_IN_PLACE}]
vms:
- {name: win, node: prod-1, onHostMaintenance: TERMINATE, ` + testbed.Own + `}
- {name: linux, node: prod-2, onHostMaintenance: TERMINATE}
history:
- {vm: win, ago: 7200h, serverId: left-before, nodeType: n2-node-80-640}
- {vm: win, ago: 4800h, serverId: stopped-before, nodeType: n2-node-80-640}
- {vm: win, ago: 3600h, event: stopped}
- {vm: win, ago: 2880h, serverId: into-period, nodeType: n2-node-128-864}
- {vm: win, ago: 2400h, event: failed-stop}
- {vm: win, ago: 1440h, serverId: untyped}
- {vm: win, ago: 1200h, serverId: untyped}
- {vm: win, ago: 960h, event: stopped}
- {vm: win, ago: 240h, node: prod-1}
- {vm: linux, ago: 480h, serverId: not-windows, nodeType: n2-node-80-640}
- {vm: gone, ago: 720h, serverId: of-gone, nodeType: n1-node-96-624}
- {vm: gone, ago: 480h, event: deleted}
`

func TestAPeriodHasEveryServerThatWasUsedInIt(t *testing.T) {
	t.Parallel()
	const want = "windows-server-2019-byol=120+1 into-period:90-60 untyped:60-40 prod-1:10-0; unknown=56+0 of-gone:30-20"
	for _, behaviour := range []string{"", "behaviour: {pageSize: 1, emptyLogPages: 9}"} {
		scene.Play(t, history+behaviour, func(s *scene.Stage) {
			for _, selection := range []scene.Ask{nil, scene.Named("win")} {
				got := testbed.Decode[counted](s.Do(workflow.AsAsked, scene.Audit, since90Days, selection))
				if describe(got.CoresByLicense) != want || describe(got.CurrentCoresByLicense) != "windows-server-2019-byol=48+0" || got.Period.IsComplete {
					t.Errorf("got  %s\nwant %s\n%+v", describe(got.CoresByLicense), want, got)
				}
				time.Sleep(time.Minute)
			}
			if slices.ContainsFunc(s.Calls(), func(call core.Call) bool { return call.Status == http.StatusTooManyRequests }) {
				t.Error("it went past the quota")
			}
		})
	}
}

func TestTodaysFigureNeverPassesForThePeriods(t *testing.T) {
	t.Parallel()
	scene.Play(t, history+"denied: [{permission: logging.logEntries.list}]", func(s *scene.Stage) {
		r := s.Do(workflow.AsAsked, scene.Audit, since90Days).Found("win", "unchecked?").Says("roles/logging.viewer", "could not be read")
		if got := testbed.Decode[counted](r); len(got.CoresByLicense) > 0 || got.Period.IsComplete || len(got.Period.Unknown) != 2 {
			t.Errorf("got %+v", got)
		}
		if s.Do(workflow.AsAsked, scene.Audit); s.Called("entries.list") != 1 {
			t.Error("an audit of today read the logs")
		}
	})
}

func TestOneDeniedProjectLeavesTheOthersCounted(t *testing.T) {
	t.Parallel()
	const world = testbed.OwnWindows + `behaviour: {placementsInOwnersLog: true}
denied: [{project: closed, permission: logging.logEntries.list}]
groups: [{name: prod, project: hub, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP, sharedWith: [acme-prod, closed]}]
vms:
- {name: win, ` + testbed.Own + `}
- {name: desk, project: closed, nodeProject: hub, nodeGroup: prod, licenses: [windows-10-x64-byol]}`
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.With(request.NodeProject, "hub"))
		time.Sleep(3 * day)
		s.Must(s.ReplaceServer("hub/" + sim.DefaultZone + "/prod-1"))
		time.Sleep(day)
		inBoth := func(r *scene.Request) { r.Projects = []string{"acme-prod", "closed"} }
		got := testbed.Decode[counted](s.Do(workflow.AsAsked, scene.Audit, since90Days, inBoth))
		// They are the old server, its replacement and the holdback.
		if len(got.CoresByLicense) != 1 || got.CoresByLicense[0].Cores != 3*48 || got.Period.IsComplete {
			t.Errorf("got %s, %+v", describe(got.CoresByLicense), got.Period)
		}
	})
}

func TestAPeriodNeverCountsTooFewServersInSilence(t *testing.T) {
	t.Parallel()
	const within = "policy: MIGRATE_WITHIN_NODE_GROUP"
	for name, c := range map[string]struct{ world, want, says string }{
		"the holdback of a group that it has left": {
			"groups: [{name: a, nodes: 2, " + within + "}, {name: b, nodes: 2, " + within + "}]\n" +
				"vms: [{name: win, node: b-1, " + testbed.Own + "}]\n" +
				"history: [{vm: win, ago: 240h, node: a-1}, {vm: win, ago: 120h, node: b-1}]",
			"windows-server-2019-byol=144+0 a-1:10-5 b-1:5-0 b-2:0-0", "has left group a",
		},
		"a deleted VM whose end cannot be read": {
			"groups: [{name: a, nodes: 1}]\nvms: [{name: win, node: a-1}]\nfaults: [{call: entries.list, kind: forbidden, skip: 1}]\n" +
				"history: [{vm: gone, ago: 3000h, serverId: s1, nodeType: n2-node-80-640}, {vm: gone, ago: 240h, event: deleted}]",
			"unknown=48+0 s1:90-0", "could not be read",
		},
		"a run that began before the oldest entry": {
			"groups: [{name: a, nodes: 1, policy: RESTART_IN_PLACE}]\n" +
				"vms: [{name: win, nodeGroup: a, status: TERMINATED, onHostMaintenance: TERMINATE, " + testbed.Own + ", extra: " +
				"{lastStartTimestamp: '1998-01-01T00:00:00Z', lastStopTimestamp: '1999-12-22T00:00:00Z'}}]",
			"windows-server-2019-byol=0+1 unknown-of-win:90-10", "uncountedNodes",
		},
	} {
		scene.Play(t, testbed.OwnWindows+c.world, func(s *scene.Stage) {
			r := s.Do(workflow.AsAsked, scene.Audit, since90Days, scene.Named("win")).Says(c.says)
			if got := describe(testbed.Decode[counted](r).CoresByLicense); got != c.want {
				t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
			}
		})
	}
}
