package cli

import (
	"strings"
	"testing"
)

const sharedGroup = `groups: [{name: old, nodes: 2, sharedWith: [other]}, {name: else, nodes: 1}]
vms:
- {name: a, node: old-1, labels: {tier: db}}
- {name: b, node: old-2}
- {name: asleep, nodeGroup: old, status: TERMINATED}
- {name: guest, project: other, nodeProject: acme-prod, nodeGroup: old, node: old-1, labels: {tier: db}}
- {name: elsewhere, node: else-1}
- {name: shared}
`

func TestSelectingByNode(t *testing.T) {
	t.Parallel()
	play(t, sharedGroup, func(s *stage) {
		for selection, want := range map[string]string{
			"--on-node old-1":                             "a guest",
			"--on-node old-2,else-1":                      "b elsewhere",
			"--on-node-group old":                         "a asleep b guest",
			"--on-node-group old --on-node old-2":         "b",
			"--on-node-group old --filter labels.tier=db": "a guest",
			"--on-node-group old --projects other":        "guest",
			"--on-node-group old --all":                   "a asleep b",
			"--on-node old-1 a b shared":                  "a",
			"--on-node old-1 --project other guest":       "guest",
		} {
			if got := strings.Join(strings.Fields(s.run(0, "list --format value(name) "+selection).Stdout), " "); got != want {
				t.Errorf("%s selects %q, want %q", selection, got, want)
			}
		}
		s.run(2, "list --on-node-group odl").says("Did you mean old")
		s.run(2, "list --on-node old-1 shared").says("no selected VM is on those nodes")
	})
}

func TestAWholeGroupMovesToALargerNodeTypeInOneCommand(t *testing.T) {
	t.Parallel()
	play(t, sharedGroup, func(s *stage) {
		s.do(0, "migrate --on-node-group old --node-group new --node-type n2-node-128-864 --create-nodes 1").
			gave("a=moved asleep=moved b=moved guest=moved")
		s.is("guest", "RUNNING new acme-prod")
		s.do(0, "nodes consolidate --node-group old --delete-nodes")
		s.hasGroups("else=1 new=1 old=0")
	})
}
