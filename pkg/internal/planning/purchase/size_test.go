package purchase_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// size gives the advice for the selected VMs.
func size(s *scene.Stage, asked purchase.SizeRequest, asks ...scene.Ask) (sizing plan.Sizing) {
	s.T.Helper()
	s.Do(workflow.AsAsked, func(ctx context.Context, w *workflow.Workflow, r scene.Request) (result workflow.Result, err error) {
		sizing, err = w.Size(ctx, r.Selected(), asked)
		return result, err
	}, asks...)
	return sizing
}

func TestSizeCountsTheNodesThatMigrateBuys(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		estate := testbed.MixedFleet{Seed: seed, VMs: 30, Zones: 2, PercentFull: 90, Partners: int(seed % 3)}
		vms, _, _ := strings.Cut(estate.World(), "groups:")
		var spread scene.Ask
		if estate.Partners > 1 {
			spread = scene.Spread
		}
		scene.Play(t, vms, func(s *scene.Stage) {
			sizing := size(s, purchase.SizeRequest{}, spread)
			advised := sizing.Advised()
			moved := s.Do(workflow.AsAsked, scene.Migrate, scene.To("sole-tenant"), scene.Buying(plan.Buying{Limit: advised.Nodes}), spread)
			if cost := moved.Report(t).Cost; cost.Nodes != advised.Nodes || cost.MonthlyAfter != advised.Cost.MonthlyAfter || advised.VMs != 30 {
				t.Errorf("seed %d: size said %+v, and migrate bought %+v", seed, advised.Cost, cost)
			}
		})
	}
}

func TestSizeBuysNoNodeForSmallPartnersThatFitTheOthers(t *testing.T) {
	t.Parallel()
	scene.Play(t, `vms: [{name: zk, count: 3, labels: {ha: zk}}, {name: l, count: 2, machineType: n2-standard-32},
  {name: m, count: 3, machineType: n2-standard-16}, {name: s, count: 2, machineType: n2-standard-8}]`, func(s *scene.Stage) {
		if command := size(s, purchase.SizeRequest{Buying: plan.Buying{NodeType: "n2-node-80-640"}}, scene.Spread).Command.Line(); !strings.HasSuffix(command, "--create-nodes 3") {
			t.Error(command)
		}
	})
}

const sizedWorld = `policies: [{name: spread, kind: placement}]
licenses: [{name: payg, multiTenantOnly: true}]
groups: [{name: prod, nodes: 1}]
`

func TestSizeLeavesOutWhatThePlanBlocks(t *testing.T) {
	t.Parallel()
	scene.Play(t, sizedWorld+`vms:
- {name: fine}
- {name: member, managedBy: web}
- {name: node, managedBy: pool, labels: {goog-gke-node: ""}}
- {name: master, labels: {goog-dataproc-cluster-name: etl}}
- {name: placed, policies: [spread]}
- {name: licensed, licenses: [payg]}
- {name: asleep, status: SUSPENDED}
- {name: keyed, diskKey: customer}
- {name: tdx, machineType: c3-standard-4, confidential: TDX}`, func(s *scene.Stage) {
		sized := size(s, purchase.SizeRequest{})
		planned := s.Do(workflow.Refused, scene.Plan, scene.To("prod"))
		for _, vm := range sized.LeftOut {
			planned.Found(vm.Name, string(vm.Code))
		}
		// The member moves with its group.
		if len(sized.LeftOut) != 7 || len(sized.ManagedGroups) != 1 || planned.Count("blocked") != 8 {
			t.Errorf("size left out %v", sized.LeftOut)
		}
	})
}

func TestTheOptionWithOvercommitCountsEveryVM(t *testing.T) {
	t.Parallel()
	scene.Play(t, "vms: [{name: web, count: 5, machineType: n2-standard-32}, {name: db, count: 3, machineType: c3-standard-22}]", func(s *scene.Stage) {
		sizing := size(s, purchase.SizeRequest{})
		if last := sizing.Options[len(sizing.Options)-1]; last.Name != plan.WithOvercommit || last.VMs != 8 || last.Nodes != 2 {
			t.Errorf("got %+v", last)
		}
		if remarks := strings.Join(sizing.Remarks, " "); !strings.Contains(remarks, "c3 VMs on NUMA boundaries") {
			t.Errorf("got %s", remarks)
		}
	})
}

func TestAGroupIsComparedWithTheOneThatTakesItsVMs(t *testing.T) {
	t.Parallel()
	world := "vms: [{name: web, count: 5, machineType: n2-standard-32}, {name: db, count: 12, machineType: c3-standard-44}]"
	// With the minimum, the c3 VMs are left out, and the other group gets another name.
	for _, minimum := range []scene.Ask{nil, scene.With(request.MinNodeCPUs, "half")} {
		scene.Play(t, world, func(s *scene.Stage) {
			groups := size(s, purchase.SizeRequest{}, minimum).NodeGroups
			n2 := groups[slices.IndexFunc(groups, func(g plan.SizedGroup) bool { return g.Series == "n2" })]
			if n2.NodesWithoutOvercommit != 2 || n2.NodesWithOvercommit != 1 {
				t.Errorf("got %+v", n2)
			}
		})
	}
}
