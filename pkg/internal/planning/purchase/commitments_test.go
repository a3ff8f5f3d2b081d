package purchase_test

import (
	"cmp"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type priced struct{ Cost *plan.Cost }

// idleIn gives the idle fees of a plan or, if they are not known, -1.
func idleIn(r testbed.Outcome) float64 {
	r.T.Helper()
	return *cmp.Or(testbed.Decode[priced](r).Cost.MonthlyIdleCommitments, new(-1.0))
}

var toN2 = scene.With(request.NewMachineSeries, "n2")

// 16 vCPUs and 64 GB of e2 cost $391.35 a month at list prices, and 45% of that under a commitment for three years.
const committedE2 = `commitments:
- {name: e2, type: GENERAL_PURPOSE_E2, plan: THIRTY_SIX_MONTH, cpus: 16, memoryGB: 64}
- {name: over, type: GENERAL_PURPOSE_E2, status: EXPIRED, cpus: 100, memoryGB: 400}
- {name: far, region: europe-west1, type: GENERAL_PURPOSE_E2, cpus: 100, memoryGB: 400}
groups: [{name: prod, nodes: 1}]
vms: [{name: e, count: 5, machineType: e2-standard-4}, {name: n}]
`

func TestAPlanSaysWhatItLeavesIdle(t *testing.T) {
	t.Parallel()
	scene.Play(t, committedE2, func(s *scene.Stage) {
		if s.Do(workflow.AsAsked, scene.Plan, scene.Named("n"), scene.To("prod")); s.Called("regionCommitments.aggregatedList") > 0 {
			t.Error("a plain move read the commitments")
		}
		// The other four use it up.
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("e-1"), scene.To("prod"), toN2).Found("e-1", "")
		all := s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), toN2).Found("e-1", "idle-commitment?").Found("n", "")
		some := s.Do(workflow.AsAsked, scene.Plan, scene.Named("e-1 e-2 e-3"), scene.To("new"), toN2, mayBuy)
		if idleIn(all) != 176.11 || idleIn(some) != 88.05 {
			t.Errorf("idle are %v and %v", idleIn(all), idleIn(some))
		}
	})
}

func TestAnotherProjectsNodesLeaveACommitmentIdle(t *testing.T) {
	t.Parallel()
	const world = `commitments: [{name: n2, cpus: 8, memoryGB: 32}]
groups: [{name: prod, project: hub, nodes: 1, sharedWith: [acme-prod]}]
vms: [{name: n, count: 4}]`
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), scene.With(request.NodeProject, "hub")).Found("n-1", "idle-commitment?")
		if idle := idleIn(s.Do(workflow.AsAsked, scene.Plan, scene.To("own"), mayBuy).Found("n-1", "")); idle != 0 {
			t.Errorf("nodes of its own leave %v idle", idle)
		}
	})
}

func TestCommitmentsThatCannotBeReadAreNotZeroAndBlockNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"forbidden", "hang", `"503"`} {
		scene.Play(t, committedE2+"faults: [{call: regionCommitments.aggregatedList, kind: "+kind+"}]", func(s *scene.Stage) {
			began := time.Now()
			r := s.Do(workflow.AsAsked, scene.Plan, scene.To("new"), toN2, mayBuy)
			if said := strings.Count(r.Stdout+r.Stderr, "commitments of acme-prod is not known"); idleIn(r) != -1 || said != 1 || time.Since(began) > 10*time.Second {
				t.Errorf("%s: idle is %v, said %d times, after %v", kind, idleIn(r), said, time.Since(began))
			}
			s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), toN2).Says("commitments of acme-prod is not known")
		})
	}
}

func TestSizeSparesASeriesWhoseCommitmentOutweighsTheSaving(t *testing.T) {
	t.Parallel()
	const committed = "commitments: [{name: n1, type: GENERAL_PURPOSE, cpus: 96, memoryGB: 624}]\n"
	const vms = "vms: [{name: n, count: 25, machineType: n2-standard-8}, {name: old, count: 5, machineType: n1-highmem-16}"
	for world, want := range map[string]string{
		vms + "]":             "--machine-series n2",
		committed + vms + "]": "",
		committed + vms + ", {name: e, machineType: e2-small}]": "--machine-series n2 --convert-from e2",
	} {
		scene.Play(t, world, func(s *scene.Stage) {
			if sizing := size(s, purchase.SizeRequest{}); strings.Join(sizing.Advised().Flags, " ") != want {
				t.Errorf("%s\nadvised %q, want %q", world, sizing.Advised().Flags, want)
			}
		})
	}
}

func TestAMoveFromNodesShowsWhatThoseCost(t *testing.T) {
	t.Parallel()
	const node = 4208.17
	scene.Play(t, "groups: [{name: old, nodes: 3}]\nvms: [{name: a, node: old-1}, {name: b, node: old-2}, {name: c, node: old-2}]", func(s *scene.Stage) {
		for names, want := range map[string][3]float64{"a b c": {3, 0, 3}, "a b": {2, 1, 1}} {
			cost := testbed.Decode[priced](s.Do(workflow.AsAsked, scene.Plan, scene.Named(names), scene.To("new"), mayBuy)).Cost
			if got := [3]float64{math.Round(cost.MonthlyNow / node), cost.MonthlyStaying / node, math.Round(cost.MonthlyEmptied / node)}; got != want {
				t.Errorf("%s: now, staying and emptied are %v nodes, want %v", names, got, want)
			}
		}
	})
}

func TestAnUnknownPriceIsNull(t *testing.T) {
	t.Parallel()
	scene.Play(t, "vms: [{name: m, machineType: m1-ultramem-40}]", func(s *scene.Stage) {
		s.Env = append(s.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING=")
		s.Do(workflow.AsAsked, scene.Plan, scene.To("new"), mayBuy).Says(`"monthlyNow": null`, `"monthlyAfter": null`, "lack a price for series m1")
	})
}
