package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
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

func onProd(r *scene.Request) { r.On.Groups = []string{"prod"} }

func TestAudit(t *testing.T) {
	t.Parallel()
	scene.Play(t, auditedWorld, func(s *scene.Stage) {
		r := s.Do(workflow.NotAsAsked, scene.Audit, scene.WithPartners)
		r.Found("shared", "byol-policy not-on-node").Found("together-1", "byol-policy ha-shared-node").Found("free-1", "ha-shared-node?")
		r.Found("payg", "pay-as-you-go-license?").Found("no-room", "no-capacity").Found("has-room", "").Found("big", "")
		var groups []string
		for _, group := range r.Report(t).NodeGroups {
			for _, f := range group.Findings {
				groups = append(groups, fmt.Sprint(group.Name, ":", f.Code, group.EmptyNodes))
			}
		}
		if got := strings.Join(groups, " "); got != "full:no-spare-node[] prod:empty-node[prod-3] unused:empty-node[unused-1]" {
			t.Errorf("the groups have %s", got)
		}
		r.Says("$4,208 a month")
		s.Do(workflow.NotAsAsked, scene.Audit, scene.Named("together-1"), scene.WithPartners).Found("together-1", "byol-policy ha-shared-node")
		s.Do(workflow.AsAsked, scene.Audit, scene.Named("payg free-1 has-room"))
		listed := func(r *scene.Request) {
			r.Rows = []request.Row{{Ref: fleet.Ref{Name: "vanished"}, File: "gone", Line: 2}}
		}
		s.Do(workflow.NotAsAsked, scene.Audit, listed).Found("vanished", "not-found")
		s.Rejects(scene.Audit, scene.Filter("name=nobody"))
		s.Wrote("", "")
	})
}

func TestAnAuditThatCannotSeeTheNodesDoesNotPass(t *testing.T) {
	t.Parallel()
	scene.Play(t, auditedWorld+"faults: [{call: nodeGroups.listNodes, kind: forbidden}]", func(s *scene.Stage) {
		s.Do(workflow.NotAsAsked, scene.Audit, scene.Named("big")).Found("big", "unchecked")
		s.Do(workflow.AsAsked, scene.Audit, scene.Named("big"), scene.AllowUnchecked).Found("big", "unchecked?")
	})
}

func TestAnAuditDoesNotPassWhatItHasNotSeen(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: prod, nodes: 1, sharedWith: [other]}]
vms:
- {name: a, node: prod-1, machineType: n2-standard-64, labels: {ha: db}}
- {name: x, project: other, nodeProject: acme-prod, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-32}`, func(s *scene.Stage) {
		misspelt := func(r *scene.Request) { r.HALabel = "haa" }
		s.Rejects(scene.Audit, scene.Named("a"), misspelt).Says("Did you mean ha")
		s.Must(s.AddFault(core.Fault{Call: "instances.list", Kind: core.Forbidden}))
		s.Do(workflow.NotAsAsked, scene.Audit, onProd).Says("unchecked")
		s.Do(workflow.AsAsked, scene.Audit, onProd, scene.AllowUnchecked)
	})
}
