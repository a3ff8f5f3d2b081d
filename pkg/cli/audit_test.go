package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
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

func TestAnAuditHasItsEvidenceInEveryFormat(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld, func(s *stage) {
		server := s.do(0, "list free-2").Entry("free-2").ServerID
		for _, format := range []string{"table", "json", "ndjson", "yaml", "csv", "markdown", "html"} {
			// Its VMs are on two servers of 48 cores.
			s.run(4, "audit together-1 together-2 free-2 --format "+format).
				Says("prod-2", server, "windows-server-2019-byol", "96", time.Now().UTC().Format("2006-01-02"), "an unnamed caller")
		}
		s.write("audit.csv", s.run(4, "audit free-2 --format csv").Stdout)
		if r := s.do(0, "list --from-file $DIR/audit.csv"); r.Stderr != "" {
			t.Errorf("its CSV is not a batch file: %s", r.Stderr)
		}
		s.run(0, "list --format html").Says(server)
		s.run(0, "nodes --format html").Says(server, "CORES")
		if _, err := os.Stat(filepath.Join(s.dir, "state")); err == nil {
			t.Error("an audit made a folder for journals")
		}
	})
}

func TestVerifyNotesAnotherServer(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		before := s.do(0, "migrate a --node-group prod").Entry("a")
		if findings := s.do(0, "verify").Entry("a").Findings; len(findings) > 0 {
			t.Errorf("%+v", findings)
		}
		s.Must(s.ReplaceServer(testbed.Key(before.CurrentNode)))
		s.run(0, "verify").Says("note: server-changed", before.ServerID, "Verified: everything")
	})
}

func TestAnAuditShowsWhatIsWrongWithAGroup(t *testing.T) {
	t.Parallel()
	play(t, auditedWorld, func(s *stage) {
		s.run(0, "audit --on-node-group unused").Says("empty-node")
		s.run(0, "audit big --format csv").Says("no-spare-node")
	})
}
