package cli

import "testing"

const sharedGroup = `groups: [{name: old, nodes: 2, sharedWith: [other]}, {name: else, nodes: 1}]
vms:
- {name: a, node: old-1, labels: {tier: db}}
- {name: b, node: old-2}
- {name: asleep, nodeGroup: old, status: TERMINATED}
- {name: guest, project: other, nodeProject: acme-prod, nodeGroup: old, node: old-1, labels: {tier: db}}
- {name: elsewhere, node: else-1}
- {name: shared}
`

func TestAWholeGroupMovesToALargerNodeTypeInOneCommand(t *testing.T) {
	t.Parallel()
	play(t, sharedGroup, func(s *stage) {
		s.do(0, "migrate --on-node-group old --node-group new --node-type n2-node-128-864 --create-nodes 1").
			Gave("a=moved asleep=moved b=moved guest=moved")
		s.Is("guest", "RUNNING new acme-prod")
		s.do(0, "nodes consolidate --node-group old --delete-nodes")
		s.HasGroups("else=1 new=1 old=0")
	})
}
