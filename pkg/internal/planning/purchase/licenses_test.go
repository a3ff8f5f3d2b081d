package purchase_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const own = testbed.Own

var (
	mayBuy           = scene.Buying(plan.Buying{Limit: 99})
	allowLicenseMove = func(r *scene.Request) { r.Want.AllowLicenseMove = true }
)

// hasGroups checks every group, as name:policy:type:nodes.
func hasGroups(s *scene.Stage, want string) {
	s.T.Helper()
	var got []string
	for _, g := range s.NodeGroups() {
		got = append(got, fmt.Sprintf("%s:%.7s:%s:%d", g.Name, g.Policy, strings.Split(g.NodeType, "-")[2], len(g.NodeNames)))
	}
	if strings.Join(got, " ") != want {
		s.T.Errorf("the groups are\n%s, want\n%s", strings.Join(got, " "), want)
	}
}

func TestLicencesGetGroupsOfTheirOwnWithTheFewestCores(t *testing.T) {
	t.Parallel()
	windows := func(count int) string {
		return fmt.Sprintf("{name: win, count: %d, machineType: n2-standard-8, %s}", count, own)
	}
	const others = "{name: app, count: 30}, {name: desk, licenses: [windows-10-x64-byol]}"
	const pair = "{name: sql, count: 2, labels: {ha: sql}, " + own + "}"
	const kept = "groups: [{name: prod, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]\n"
	for name, c := range map[string]struct {
		world  string
		buying plan.Buying
		want   string
	}{
		"alone, they get the name": {"vms: [" + windows(4) + "]", plan.Buying{}, "prod:MIGRATE:80:2"},
		"beside others":            {"vms: [" + windows(4) + ", " + others + "]", plan.Buying{}, "prod:DEFAULT:128:1 prod-byol:MIGRATE:80:2"},
		// 5 nodes of 48 cores would cost less than 3 of 72.
		"cores before price": {"vms: [" + windows(31) + "]", plan.Buying{}, "prod:MIGRATE:128:3"},
		"a type for each side": {
			"vms: [" + windows(39) + ", " + pair + "]", plan.Buying{}, "prod:MIGRATE:128:3 prod-2:MIGRATE:80:2",
		},
		"restart in place": {
			"vms: [" + windows(4) + ", " + others + "]", plan.Buying{LicensePolicy: fleet.RestartInPlace}, "prod:DEFAULT:128:1 prod-byol:RESTART:80:1",
		},
		"one policy for all": {
			"vms: [" + windows(4) + ", " + others + "]", plan.Buying{Policy: fleet.MigrateWithinGroup}, "prod:MIGRATE:128:2 prod-byol:MIGRATE:80:2",
		},
		"the named group changes servers": {
			"groups: [{name: prod, nodes: 1}]\nvms: [" + windows(4) + "]", plan.Buying{}, "prod:DEFAULT:80:1 prod-byol:MIGRATE:80:2",
		},
		"the named group keeps them":   {kept + "vms: [" + windows(12) + "]", plan.Buying{}, "prod:MIGRATE:80:3"},
		"others may have what is left": {kept + "vms: [" + windows(4) + ", {name: app, count: 4}]", plan.Buying{}, "prod:MIGRATE:80:2"},
		"others never make it grow":    {kept + "vms: [" + windows(4) + ", " + others + "]", plan.Buying{}, "prod:MIGRATE:80:2 prod-2:DEFAULT:128:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.buying.Limit = 99
			scene.Play(t, testbed.OwnWindows+c.world, func(s *scene.Stage) {
				asks := scene.And(scene.To("prod"), scene.Parallel(20))
				if strings.Contains(c.world, "ha:") {
					asks = scene.And(asks, scene.WithPartners)
				}
				s.Do(workflow.AsAsked, scene.Migrate, asks, scene.Buying(c.buying))
				hasGroups(s, c.want)
				s.Do(workflow.AsAsked, scene.Audit)
				if terminates := s.Named("win-1").OnHostMaintenance == compute.Terminate; terminates != (c.buying.LicensePolicy == fleet.RestartInPlace) {
					t.Errorf("win-1 is set to %s", s.Named("win-1").OnHostMaintenance)
				}
				s.WithoutWrites(func() { s.Do(workflow.AsAsked, scene.Migrate, asks, scene.Buying(c.buying)) })
			})
		})
	}
}

func TestLaterVMsFindTheGroupsOfTheirKind(t *testing.T) {
	t.Parallel()
	const world = testbed.OwnWindows + "groups: [{name: theirs, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]\n" +
		"vms: [{name: win, " + own + "}, {name: app}, {name: dc, " + own + "}, {name: big, machineType: n2-standard-80}, " +
		"{name: sits, nodeGroup: theirs, " + own + "}, {name: large, machineType: n2-standard-80}]"
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("win app"), scene.To("prod"), mayBuy)
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("dc win app"), scene.To("prod"))
		s.Is("dc", "RUNNING prod-byol")
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("big"), scene.To("prod"), mayBuy)
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("large"), scene.To("theirs"), mayBuy)
		hasGroups(s, "prod:DEFAULT:80:2 prod-byol:MIGRATE:80:2 theirs:MIGRATE:80:2 theirs-2:DEFAULT:80:1")
	})
}

func TestAMoveThatCostsALicenceItsServerNeedsConsent(t *testing.T) {
	t.Parallel()
	const stays = "onHostMaintenance: TERMINATE, " + own
	const world = testbed.OwnWindows + `groups:
- {name: changing, nodes: 1}
- {name: fixed, nodes: 3, policy: RESTART_IN_PLACE, overcommit: true}
- {name: set, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}
vms:
- {name: new, ` + own + `}
- {name: desk, licenses: [windows-10-x64-byol]}
- {name: win, node: fixed-1, ` + stays + `}
- {name: other, node: fixed-2, ` + stays + `}
- {name: inset, node: set-1, ` + own + `}
- {name: adrift, node: changing-1, ` + own + "}"
	scene.Play(t, world, func(s *scene.Stage) {
		for _, c := range []struct {
			vm     string
			target scene.Ask
			code   string
		}{
			{"new", scene.To("changing"), "byol-policy"},
			{"new", scene.To("set"), ""},
			{"desk", scene.To("changing"), ""},
			{"win", scene.ToSharedHosts, "byol-policy"},
			{"win", scene.With(request.Node, "fixed-3"), "license-move"},
			{"win", scene.With(request.Node, "fixed-2"), ""},
			{"win", scene.And(scene.With(request.MinNodeCPUs, "half"), scene.With(request.Node, "fixed-1")), ""},
			{"win", scene.To("set"), ""},
			{"inset", scene.And(scene.To("new"), mayBuy), "license-move"},
		} {
			if c.code == "" {
				s.Do(workflow.AsAsked, scene.Plan, scene.Named(c.vm), c.target).Found(c.vm, "")
				continue
			}
			s.Do(workflow.Refused, scene.Plan, scene.Named(c.vm), c.target).Found(c.vm, c.code).Says("--allow-license-move")
			s.Do(workflow.AsAsked, scene.Plan, scene.Named(c.vm), c.target, allowLicenseMove).Found(c.vm, c.code+"?")
		}
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("adrift"), scene.To("changing")).Found("adrift", "byol-policy?")
		s.Do(workflow.Refused, scene.Plan, scene.Named("new"), scene.To("x"), scene.Buying(plan.Buying{Limit: 9, LicensePolicy: fleet.DefaultPolicy})).
			Found("new", "byol-policy")
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("new"), scene.To("set"))
		s.Do(workflow.AsAsked, scene.RollBack)
		s.Is("new", "RUNNING")
	})
}
