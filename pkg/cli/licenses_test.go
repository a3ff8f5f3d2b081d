package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// advice is what size says of its figures, and audited what an audit does.
type (
	advice struct {
		Cost         plan.Cost
		Command      string
		ByolPolicies []plan.LicensePolicyOption
		Ways         []plan.SizingOption
	}
	audited struct {
		LicensedCores  int `json:"currentLicensedCores"`
		CoresByLicense []plan.LicenseUse
	}
)

func TestTheAdvisedCommandGivesAnEstateThatPassesItsAudit(t *testing.T) {
	for seed, flags := range []string{"", " --spare-nodes 1", " --byol-group-policy restart-in-place", " --min-node-cpu measured"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			play(t, testbed.LicensedEstate{Seed: uint64(seed), VMs: 60, Zones: 2}.World(), func(s *stage) {
				size := "size --all --ha-group-label ha" + flags
				advised := testbed.Decode[advice](s.do(0, size))
				moved := testbed.Decode[advice](s.do(0, strings.TrimPrefix(advised.Command, "soletenant ")))
				found, cores := testbed.Decode[audited](s.do(0, "audit")), 0
				for _, group := range s.NodeGroups() {
					cores += len(group.NodeNames) * map[string]int{"n2-node-80-640": 48, "n2-node-128-864": 72}[group.NodeType]
				}
				said := advised.Cost
				if said.LicensedCores == 0 || found.LicensedCores != said.LicensedCores || found.CoresByLicense[1].Cores != said.LicensedCores ||
					cores != said.PhysicalCores || moved.Cost.MonthlyAfter != said.MonthlyAfter {
					t.Errorf("size said %+v\nthe run %+v\nthe audit %+v, of %d cores", said, moved.Cost, found, cores)
				}
			})
		})
	}
}

func TestSizeShowsBothPoliciesAsTheirFlagsWouldBuy(t *testing.T) {
	t.Parallel()
	play(t, testbed.LicensedEstate{Seed: 7, VMs: 60, Zones: 2}.World(), func(s *stage) {
		const size = "size --all --ha-group-label ha"
		s.run(0, size).Says("migrate-within-node-group", "restart-in-place", "an hour every 4 to 6 weeks", "not legal advice", "with measured overcommit")
		plain := testbed.Decode[advice](s.do(0, size))
		for _, option := range plain.ByolPolicies {
			asked := testbed.Decode[advice](s.do(0, size+" --byol-group-policy "+string(option.Policy)))
			if asked.Cost.LicensedCores != option.Cost.LicensedCores || len(plain.ByolPolicies) != 2 {
				t.Errorf("%s: %d cores side by side, and %d when asked for", option.Policy, option.Cost.LicensedCores, asked.Cost.LicensedCores)
			}
		}
		if strings.Contains(plain.Command, "--min-node-cpu") {
			t.Errorf("overcommit was advised unasked: %s", plain.Command)
		}
	})
}

func TestABatchFileDeclaresALicenceAndItsGroupRemembersIt(t *testing.T) {
	t.Parallel()
	const windows = "extra: {disks: [{boot: true, guestOsFeatures: [{type: WINDOWS}]}]}"
	play(t, "groups: [{name: other, nodes: 1}]\nvms: [{name: imported, "+windows+"}, {name: sql}, {name: app}]", func(s *stage) {
		s.run(0, "plan imported --node-group other").Says("no licence that Google can see", "own_license")
		s.write("bad.csv", "name,own_license\nimported,Windows 10\n")
		s.run(2, "plan --from-file $DIR/bad.csv --node-group other").Says("line 2", "windows-server or sql-server")
		s.write("vms.csv", "Name,Own Licence\nimported,Windows Server 2016\nsql,sql_server\napp,no\n")
		s.do(3, "plan --from-file $DIR/vms.csv --node-group other").Found("imported", "byol-policy").Found("app", "")
		s.follow("size --from-file $DIR/vms.csv")
		s.HasGroups("other=1 sole-tenant=1 sole-tenant-byol=2")
		s.run(0, "audit --from-file $DIR/vms.csv").Says("windows-server-2016 your-own 1 2 96", "sql-server your-own 1 2 96")
		s.do(3, "plan --all --node-group other").Found("imported", "byol-policy license-move").Found("sql", "byol-policy?")
	})
}

func TestASavedPlanKeepsItsMeasuredMinimums(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 1, overcommit: true}]\nvms: [{name: a, machineType: n2-standard-8, cpuUse: {base: 0.1}}]", func(s *stage) {
		s.do(0, "plan a --node-group prod --min-node-cpu measured --out $DIR/plan").Says("25% headroom")
		s.Deny(core.Denied{Permission: "monitoring.timeSeries.list"})
		s.do(0, "apply $DIR/plan")
		s.Is("a", "RUNNING prod min 4")
		s.run(0, "size a").Says("roles/monitoring.viewer")
		s.run(2, "instance-templates clone web --node-group prod --min-node-cpu measured").Says("no use to measure")
	})
}

func TestDrainsKeepLicencesOnTheirServers(t *testing.T) {
	t.Parallel()
	const windows = "onHostMaintenance: TERMINATE, " + testbed.Own
	world := func(second int) string {
		return testbed.OwnWindows + fmt.Sprintf(`groups: [{name: prod, nodes: 3, policy: RESTART_IN_PLACE}]
vms:
- {name: linux, node: prod-1, machineType: n2-standard-48, onHostMaintenance: TERMINATE}
- {name: dc, node: prod-2, machineType: n2-standard-%d, %s}
- {name: win, node: prod-3, machineType: n2-standard-32, %[2]s}`, second, windows)
	}
	// Best fit alone would take the fuller node, which has no licence.
	play(t, world(32), func(s *stage) {
		s.do(0, "nodes drain prod-3")
		s.IsOnNode("dc@prod-2 linux@prod-1 win@prod-2")
	})
	play(t, world(64), func(s *stage) {
		s.do(3, "nodes drain prod-3").Found("win", "license-move pin-stays?")
		s.WithoutWrites(func() {
			s.do(0, "nodes consolidate --node-group prod --dry-run").Says("linux")
		})
		s.do(0, "nodes drain prod-3 --allow-license-move")
		s.IsOnNode("dc@prod-2 linux@prod-1 win@prod-1")
	})
	play(t, strings.Replace(world(64), "n2-standard-48, onHost", "n2-standard-48, diskKey: customer, onHost", 1), func(s *stage) {
		s.WithoutWrites(func() {
			s.run(0, "nodes consolidate --node-group prod").Says("on a server that has its licence", "--allow-license-move")
		})
		s.do(0, "nodes consolidate --node-group prod --allow-license-move")
		s.IsOnNode("dc@prod-2 linux@prod-1 win@prod-1")
	})
}

func TestAPeriodIsInEveryFormatOfAnAudit(t *testing.T) {
	t.Parallel()
	const world = testbed.OwnWindows + "groups: [{name: prod, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]\n" +
		"vms: [{name: win, node: prod-1, " + testbed.Own + "}]\n" +
		"history: [{vm: win, ago: 240h, serverId: former, nodeType: n2-node-128-864}, {vm: win, ago: 24h, node: prod-1}]"
	play(t, world, func(s *stage) {
		for _, format := range []string{"table", "json", "yaml", "csv", "markdown", "html"} {
			s.run(0, "audit --since 90d --format "+format).Says("168", time.Now().UTC().AddDate(0, 0, -90).Format(time.DateOnly))
		}
		s.run(2, "audit --since 90").Says("such as 90d")
		s.run(2, "audit --since 60w").Says("400 days")
		s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING=")
		s.run(0, "audit --since 90d").Says("not known not known", "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING")
		s.run(0, "audit --since 90d --format csv").Says("byol=96", "byol=unknown")
	})
}
