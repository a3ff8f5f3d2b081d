package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const auditedWorld = `licenses:
- {project: windows-cloud, name: windows-server-2019-byol}
- {project: windows-cloud, name: windows-server-2022-dc}
groups:
- {name: prod, nodes: 3}
- {name: full, nodes: 1}
- {name: unused, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}
vms:
- {name: shared, licenses: [windows-server-2019-byol]}
- {name: together, count: 2, node: prod-1, labels: {ha: db}, licenses: [windows-server-2019-byol]}
- {name: free-1, node: prod-1, labels: {ha: web}}
- {name: free-2, node: prod-2, labels: {ha: web}, licenses: [windows-server-2019-byol]}
- {name: payg, node: prod-2, licenses: [windows-server-2022-dc]}
- {name: big, node: full-1, machineType: n2-standard-64}
- {name: no-room, nodeGroup: full, status: TERMINATED, machineType: n2-standard-32}
- {name: has-room, nodeGroup: full, status: TERMINATED}
`

func TestAudit(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld, func(s *stage) {
		r := s.do(4, "audit --ha-group-label ha")
		r.found("shared", "byol-policy? not-on-node").found("together-1", "byol-policy? ha-shared-node").found("free-1", "ha-shared-node?")
		r.found("payg", "pay-as-you-go-license?").found("no-room", "no-capacity").found("has-room", "").found("big", "")
		var groups []string
		for _, group := range r.Report(t).NodeGroups {
			for _, f := range group.Findings {
				groups = append(groups, fmt.Sprint(group.Name, ":", f.Code, group.EmptyNodes))
			}
		}
		if got := strings.Join(groups, " "); got != "full:no-spare-node[] prod:empty-node[prod-3] unused:empty-node[unused-1]" {
			t.Errorf("the groups have %s", got)
		}
		r.says("$4,208 a month")
		s.do(4, "audit together-1 --ha-group-label ha").found("together-1", "byol-policy? ha-shared-node")
		s.do(0, "audit together-1 together-2 has-room")
		s.write("gone", "name\nvanished\n")
		s.do(4, "audit --from-file $DIR/gone").found("vanished", "not-found")
		s.do(2, "audit --filter name=nobody")
		s.wrote("", "")
		if _, err := os.Stat(filepath.Join(s.dir, "state")); err == nil {
			t.Error("an audit made a folder for journals")
		}
	})
}

func TestAnAuditHasItsEvidenceInEveryFormat(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld, func(s *stage) {
		server := s.do(0, "list free-2").entry("free-2").ServerID
		for _, format := range []string{"table", "json", "ndjson", "yaml", "csv", "markdown", "html"} {
			// Its VMs are on two servers of 48 cores.
			s.run(0, "audit together-1 together-2 free-2 --format "+format).
				says("prod-2", server, "windows-server-2019-byol", "96", time.Now().UTC().Format("2006-01-02"), "an unnamed caller")
		}
		s.write("audit.csv", s.run(0, "audit free-2 --format csv").Stdout)
		if r := s.do(0, "list --from-file $DIR/audit.csv"); r.Stderr != "" {
			t.Errorf("its CSV is not a batch file: %s", r.Stderr)
		}
		s.run(0, "list --format html").says(server)
		s.run(0, "nodes --format html").says(server, "CORES")
	})
}

func TestAnAuditThatCannotSeeTheNodesDoesNotPass(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld+"faults: [{call: nodeGroups.listNodes, kind: forbidden}]", func(s *stage) {
		s.do(4, "audit big").found("big", "unchecked")
		s.do(0, "audit big --allow-unchecked").found("big", "unchecked?")
	})
}

func TestVerifyNotesAnotherServer(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		before := s.do(0, "migrate a --node-group prod").entry("a")
		if findings := s.do(0, "verify").entry("a").Findings; len(findings) > 0 {
			t.Errorf("%+v", findings)
		}
		s.must(s.ReplaceServer(testbed.Key(before.CurrentNode)))
		s.run(0, "verify").says("note: server-changed", before.ServerID, "Verified: everything")
	})
}

func TestAnAuditDoesNotPassWhatItHasNotSeen(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: prod, nodes: 1, sharedWith: [other]}]
vms:
- {name: a, node: prod-1, machineType: n2-standard-64, labels: {ha: db}}
- {name: x, project: other, nodeProject: acme-prod, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-32}`, func(s *stage) {
		s.run(2, "audit a --ha-group-label haa").says("Did you mean ha")
		s.must(s.AddFault(core.Fault{Call: "instances.list", Kind: core.Forbidden}))
		s.do(4, "audit --on-node-group prod").says("unchecked")
		s.do(0, "audit --on-node-group prod --allow-unchecked")
	})
}

func TestAnAuditShowsWhatIsWrongWithAGroup(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld, func(s *stage) {
		s.run(0, "audit --on-node-group unused").says("empty-node")
		s.run(0, "audit big --format csv").says("no-spare-node")
	})
}
