package logging_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

const placements = `protoPayload.methodName="NotifyInstanceLocation"`

type request struct {
	ResourceNames []string `json:"resourceNames"`
	Filter        string   `json:"filter,omitempty"`
	OrderBy       string   `json:"orderBy,omitempty"`
	PageSize      int      `json:"pageSize,omitempty"`
	PageToken     string   `json:"pageToken,omitempty"`
}

type entry struct {
	Severity     string
	Resource     struct{ Labels map[string]string }
	Operation    struct{ First, Last bool }
	ProtoPayload struct {
		MethodName string
		Metadata   struct{ ServerID, NodeType string }
	}
}

type page struct {
	Entries       []entry
	NextPageToken string
}

func (e entry) String() string {
	method, host := e.ProtoPayload.MethodName, e.ProtoPayload.Metadata
	if host.ServerID != "" {
		return strings.TrimSpace(host.ServerID + " " + host.NodeType)
	}
	text := method[strings.LastIndex(method, ".")+1:]
	if e.Operation.First {
		text += " first"
	}
	if e.Operation.Last {
		text += " last"
	}
	return text + " " + e.Severity
}

func list(c *simtest.Cloud, asked request) (reply page, err error) {
	if asked.ResourceNames == nil {
		asked.ResourceNames = []string{"projects/" + simtest.Project}
	}
	err = c.Exchange(http.MethodPost, "/v2/entries:list", asked, &reply)
	return reply, err
}

func read(c *simtest.Cloud, asked request) (lines []string) {
	for _, e := range simtest.Must(list(c, asked)).Entries {
		lines = append(lines, e.String())
	}
	return lines
}

func hostOf(c *simtest.Cloud, group string) string {
	return c.Nodes(group)[0].ServerId + " n2-node-80-640"
}

func TestTheSimulatorLogsItsOwnHistory(t *testing.T) {
	simtest.InWorld(t, simtest.Timing+`
groups: [{name: g, nodes: 1}, {name: h, nodes: 1}]
vms: [{name: a}, {name: settled, nodeGroup: g}]
faults: [{call: instances.stop, kind: op-internal-error, times: 1}, {call: instances.start, kind: no-feasible-nodes, times: 1}]
`, func(c *simtest.Cloud) {
		simtest.Equal(c, read(c, request{}), nil)
		c.Refused(c.Stop("a"), "INTERNAL_ERROR")
		c.Refused(c.Move("a", "g"), "No feasible nodes")
		c.OK(c.Start("a"))
		c.OK(c.Settle(c.Update(c.AimedAt("a", "h"), "REFRESH")))
		formerHost := hostOf(c, "h")
		c.OK(c.ReplaceServer(simtest.Key("h-1")))
		c.OK(c.Settle(c.API.Instances.Delete(simtest.Project, simtest.Zone, "a").Do()))
		c.OK(c.StopVM(simtest.Key("settled")))
		c.OK(c.StartVM(simtest.Key("settled")))
		c.OK(c.DeleteVM(simtest.Key("settled")))
		simtest.Equal(c, read(c, request{}), []string{
			"stop first NOTICE", "stop last ERROR", "stop first NOTICE", "stop last NOTICE",
			hostOf(c, "g"), formerHost, hostOf(c, "h"), "delete first NOTICE", "delete last NOTICE",
			"stop first NOTICE", "stop last NOTICE", hostOf(c, "g"), "delete first NOTICE", "delete last NOTICE",
		})
	})
}

func TestAGuestThatPowersOffIsASystemEvent(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, status: TERMINATED, guest: {fault: power-off, when: always}}]", func(c *simtest.Cloud) {
		c.OK(c.Start("a"))
		time.Sleep(time.Hour)
		simtest.Equal(c, read(c, request{Filter: `logName="projects/acme-prod/logs/cloudaudit.googleapis.com%2Fsystem_event"`}),
			[]string{"guestTerminate first last INFO"})
	})
}

func TestLiveMovesNeedNotBeLogged(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM+"behaviour: {liveMovesAreNotLogged: true}", func(c *simtest.Cloud) {
		c.OK(c.Settle(c.Update(c.AimedAt("a", "g"), "REFRESH")))
		simtest.Equal(c, c.State("a").LiveMoves, 1)
		simtest.Equal(c, read(c, request{}), nil)
	})
}

func TestWhoseLogHasAPlacementOnASharedGroup(t *testing.T) {
	for inOwners, want := range map[bool][2]int{false: {2, 0}, true: {0, 2}} {
		simtest.InWorld(t, fmt.Sprintf(`
behaviour: {placementsInOwnersLog: %t}
groups: [{project: owner, name: g, nodes: 1, sharedWith: [acme-prod]}]
vms: [{name: a, status: TERMINATED, nodeGroup: g, nodeProject: owner}]
history: [{vm: a, ago: 1h, node: g-1}]
`, inOwners), func(c *simtest.Cloud) {
			c.OK(c.Start("a"))
			simtest.Equal(c, [2]int{len(read(c, request{})), len(read(c, request{ResourceNames: []string{"projects/owner"}}))}, want)
		})
	}
}

func TestTheWorldsHistoryIsFiltered(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM+`
history:
- {vm: a, ago: 1h, node: g-1, nodeType: n2-node-80-640}
- {vm: a, ago: 9601h, serverId: forgotten}
- {vm: a, ago: 48h, serverId: old}
- {vm: a, ago: 3h, event: failed-stop}
- {vm: a, ago: 2h, event: stopped}
- {vm: gone, ago: 24h, serverId: other}
- {vm: gone, ago: 23h, event: deleted}
`, func(c *simtest.Cloud) {
		id := strconv.FormatUint(c.State("a").ID, 10)
		for filter, want := range map[string][]string{
			placements + ` AND resource.type="gce_instance"`:             {"old", "other", hostOf(c, "g")},
			placements + ` AND resource.labels.instance_id="` + id + `"`: {"old", hostOf(c, "g")},
			placements + ` AND timestamp>="1999-12-31T00:00:00Z"`:        {"other", hostOf(c, "g")},
			placements + ` AND timestamp>"1999-12-31T00:00:00Z"`:         {hostOf(c, "g")},
			`timestamp <= "1999-12-31T00:00:00Z"`:                        {"old", "other"},
			`timestamp < "1999-12-31T00:00:00Z"`:                         {"old"},
			`protoPayload.methodName=("v1.compute.instances.stop" OR "v1.compute.instances.delete")`: {
				"delete first NOTICE", "delete last NOTICE",
				"stop first NOTICE", "stop last ERROR", "stop first NOTICE", "stop last NOTICE",
			},
		} {
			simtest.Equal(c, read(c, request{Filter: filter}), want)
		}
		entries := simtest.Must(list(c, request{})).Entries
		gone := entries[1].Resource.Labels["instance_id"]
		simtest.Equal(c, gone != id && gone == entries[2].Resource.Labels["instance_id"], true)
	})
}

func TestPagesMayBeEmptyAndSurviveNewEntries(t *testing.T) {
	simtest.InWorld(t, `
behaviour: {pageSize: 2, emptyLogPages: 2}
vms: [{name: a}]
history: [{vm: a, ago: 3h, serverId: x}, {vm: a, ago: 2h, serverId: y}, {vm: a, ago: 1h, serverId: z}]
`, func(c *simtest.Cloud) {
		asked := request{OrderBy: "timestamp desc", PageSize: 1000}
		var pages []string
		var token string
		for {
			reply := simtest.Must(list(c, asked))
			pages = append(pages, fmt.Sprint(reply.Entries))
			if len(reply.Entries) > 0 {
				c.OK(c.StopVM(simtest.Key("a")))
			}
			asked.PageToken, token = reply.NextPageToken, cmp.Or(reply.NextPageToken, token)
			if asked.PageToken == "" {
				break
			}
		}
		simtest.Equal(c, pages, []string{"[]", "[]", "[z y]", "[]", "[]", "[x]"})
		asked.PageToken = token
		changed := asked
		changed.Filter = placements
		c.Refused(simtest.ErrorOf(list(c, changed)), "400 badRequest: The page token does not match")
		time.Sleep(25 * time.Hour)
		c.Refused(simtest.ErrorOf(list(c, asked)), "expired")
	})
}

func TestRefusals(t *testing.T) {
	simtest.InWorld(t, "projects: [closed]\ndenied: [{project: closed, permission: logging.logEntries.list}]", func(c *simtest.Cloud) {
		for _, asked := range []request{
			{ResourceNames: []string{}}, {ResourceNames: slices.Repeat([]string{"projects/acme-prod"}, 101)},
			{ResourceNames: []string{"acme-prod"}},
			{OrderBy: "severity"}, {PageSize: -1}, {PageToken: "x"},
			{Filter: `logName="` + strings.Repeat("x", 20_000) + `"`}, {Filter: `severity="INFO"`}, {Filter: `logName:"x"`},
			{Filter: `logName>"x"`}, {Filter: `timestamp>="today"`},
			{Filter: placements + " OR " + placements}, {Filter: placements + " AND"},
		} {
			c.Refused(simtest.ErrorOf(list(c, asked)), "400")
		}
		both := request{ResourceNames: []string{"projects/acme-prod", "projects/" + core.ProjectNumber("closed")}}
		c.Refused(simtest.ErrorOf(list(c, both)), "403 forbidden: Required 'logging.logEntries.list' permission for 'projects/")
		c.Refused(simtest.ErrorOf(list(c, request{})), "")
	})
}

func TestSixtyCallsAMinute(t *testing.T) {
	const overQuota = "429 rateLimitExceeded: Quota exceeded for quota metric 'Read requests'"
	simtest.InWorld(t, "faults: [{call: entries.list, kind: 429, times: 1}]", func(c *simtest.Cloud) {
		c.Refused(simtest.ErrorOf(list(c, request{})), overQuota)
		for range 60 {
			c.OK(simtest.ErrorOf(list(c, request{})))
		}
		time.Sleep(59 * time.Second)
		c.Refused(simtest.ErrorOf(list(c, request{})), overQuota)
		time.Sleep(time.Second)
		c.OK(simtest.ErrorOf(list(c, request{})))
	})
}
