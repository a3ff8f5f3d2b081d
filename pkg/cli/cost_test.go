package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const licensed = `licenses:
  - {project: windows-cloud, name: windows-server-2019-dc}
  - {project: windows-cloud, name: windows-server-2019-byol}
  - {project: windows-sql-cloud, name: sql-server-2019-standard}
`

func costs(r result, want string) result {
	r.T.Helper()
	if got := fmt.Sprint(*r.Report(r.T).Cost); got != want {
		r.T.Errorf("the cost is %s, want %s", got, want)
	}
	return r
}

// The amounts are worked out from Google's hourly rates: an n2-standard-4 is 0.194236, and a node 5.24056 before its premiums.
func TestCost(t *testing.T) {
	t.Parallel()
	const world = licensed + `priceFactors: {europe-west1: 2}
vms:
  - {name: vm, count: 10}
  - {name: off, status: TERMINATED}
  - {name: far, zone: europe-west1-b}
  - {name: sql, machineType: n2-standard-2, licenses: [windows-server-2019-dc, sql-server-2019-standard]}`
	const plan = "plan --node-group prod --create-nodes 9 "
	play(t, world, func(s *stage) {
		costs(s.do(0, plan+"--filter name~^[vo]"), "{catalog 1417.92 4208.17 0 1 48 55}")
		costs(s.do(0, plan+"vm-1 --min-node-cpu 2"), "{catalog 141.79 5164.57 0 1 48 3}")
		costs(s.do(0, plan+"far"), "{catalog 283.58 8416.34 0 1 48 5}")
		costs(s.do(0, "size sql"), "{catalog 70.9 4208.17 417.56 1 48 3}")
		if s.Called("services.skus.list") != 1 {
			t.Errorf("the catalog was read %d times within a day", s.Called("services.skus.list"))
		}
		time.Sleep(25 * time.Hour)
		s.Must(s.AddFault(core.Fault{Call: "services.skus.list", Kind: core.Hang}))
		costs(s.do(0, "migrate far --node-group prod --create-nodes 1"), "{built-in 141.79 4208.17 0 1 48 5}").Says("built-in table of July 2026")
	})
	play(t, world+"\nbehaviour: {pageSize: 40}", func(s *stage) { costs(s.do(0, "size far"), "{catalog 283.58 8416.34 0 1 48 5}") })
	play(t, world, func(s *stage) {
		s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING=")
		if s.run(0, "size far").Says("built-in table"); s.Called("services.skus.list") > 0 {
			t.Error("the catalog was called without an override of its own")
		}
	})
}

func TestLicences(t *testing.T) {
	t.Parallel()
	const world = licensed + `groups: [{name: prod, nodes: 1}, {name: byol, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]
vms:
  - {name: sql, machineType: n2-standard-8, licenses: [windows-server-2019-dc, sql-server-2019-standard]}
  - {name: half, machineType: n2-standard-8, licenses: [windows-server-2019-dc], extra: {advancedMachineFeatures: {threadsPerCore: 1}}}
  - {name: own, licenses: [windows-server-2019-byol]}
  - {name: linux}`
	play(t, world, func(s *stage) {
		s.do(3, "plan --all --node-group prod").Found("sql", "pay-as-you-go-license?").Found("own", "byol-policy").Found("linux", "").
			Says("$269 a month", "$701 a month", "$134 a month")
		s.do(0, "migrate own --node-group byol").Found("own", "")
		s.do(3, "plan own --clear-node-affinities").Found("own", "byol-policy")
		s.run(0, "list").Says("own: windows-server-2019-byol, your own", "sql: sql-server-2019-standard, pay as you go")
		s.run(0, "list --filter disks.licenses:sql-server --format value(name,licenses.basename())").Says("sql ", "sql-server-2019-standard")
		s.write("listed.csv", s.run(0, "list own --format csv").Says("windows-server-2019-byol").Stdout)
		if r := s.do(0, "plan --from-file $DIR/listed.csv --node-group byol"); r.Stderr != "" || s.Called("services.skus.list") > 0 {
			t.Errorf("the listing was not read back silently, or prices were fetched: %s", r.Stderr)
		}
	})
}

// follow runs the command with which size ends.
func (s *stage) follow(size string) (command string) {
	s.t.Helper()
	lines := strings.Split(strings.TrimSpace(s.run(0, size).Stdout), "\n")
	command = strings.TrimPrefix(strings.TrimSpace(lines[len(lines)-1]), "soletenant ")
	s.do(0, command+" --parallel 20")
	return command
}

func TestSizeEndsWithACommandThatCarriesOutItsAdvice(t *testing.T) {
	t.Parallel()
	const n2s, head = "{name: web, count: 10}", "migrate --all --node-group sole-tenant "
	for _, c := range []struct{ world, flags, command, groups string }{
		{"vms: [" + n2s + "]", "", head + "--create-nodes 1", "sole-tenant=1"},
		{"vms: [" + n2s + ", {name: e, machineType: e2-small}, {name: old, machineType: n1-standard-2}]",
			"", head + "--machine-series n2 --create-nodes 1", "sole-tenant=1"},
		{"vms: [" + n2s + ", {name: e, machineType: e2-small}, {name: new, machineType: c3-standard-4}]", "",
			head + "--machine-series n2 --convert-from e2 --create-nodes 2", "sole-tenant=1 sole-tenant-c3=1"},
		{"vms: [" + n2s + ", {name: gpu, machineType: n1-standard-2, gpus: 1}]", "", head + "--create-nodes 2", "sole-tenant=1 sole-tenant-n1=1"},
		{"vms: [{name: amd, count: 5, machineType: n2d-standard-64}, {name: one}]", "",
			head + "--machine-series n2d --create-nodes 2", "sole-tenant=2"},
		{"vms: [" + n2s + ", {name: arm, machineType: t2a-standard-2}]", "", head + "--create-nodes 1 --skip-blocked", "sole-tenant=1"},
		{"groups: [{name: sole-tenant}]\nvms: [" + n2s + "]", "",
			"migrate --all --node-group sole-tenant-2 --create-nodes 1", "sole-tenant=0 sole-tenant-2=1"},
		{"vms: [{name: web, count: 40}]", " --min-node-cpu half",
			"migrate --all --min-node-cpu half --node-group sole-tenant --create-nodes 1", "sole-tenant=1"},
		{"vms: [" + n2s + "]", " --group-policy restart-in-place",
			"migrate --all --group-policy restart-in-place --node-group sole-tenant --maintenance-policy TERMINATE --create-nodes 1",
			"sole-tenant=1"},
		{"vms: [{name: sql, count: 2, labels: {ha: sql}}]", " --ha-group-label ha --ha-spread",
			"migrate --all --ha-group-label ha --ha-spread --node-group sole-tenant --create-nodes 2", "sole-tenant=1 sole-tenant-2=1"},
		{"vms: [{name: a, project: a}, {name: b, project: b, count: 2}]", " --projects a,b",
			"migrate --all --projects a,b --node-project b --node-group sole-tenant --create-nodes 1", "sole-tenant=1"},
	} {
		play(t, c.world, func(s *stage) {
			if got := s.follow("size --all" + c.flags); got != c.command {
				t.Errorf("got  %s\nwant %s", got, c.command)
			}
			s.HasGroups(c.groups)
		})
	}
}

func TestSizeComparesTheOptionsAndNamesFreeGroups(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: sole-tenant}]\nvms: [{name: web, count: 38}, {name: e, project: b, machineType: e2-standard-8}, {name: n, project: b}]"
	play(t, world, func(s *stage) {
		s.run(0, "size --all --projects acme-prod,b --node-type n2-node-80-640").Says(
			"as they are 39 2 96 98% 49% $8,416", "e2 folded into n2 40 3 144 68% 34% $12,625", "that, with overcommit 40 2 96 51% 51% $10,329")
		s.do(0, "size --all --projects acme-prod,b").Says("node-groups create sole-tenant-2 --project acme-prod", "--share-with b")
	})
}

func TestSizeAdvisesWhatItsCommandDoes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		vms, flags   string
		moved, nodes int
	}{
		// Google puts two of the running VMs on one node, where no stopped one fits.
		{"{name: web, count: 3, machineType: n2-standard-32}, {name: off, count: 3, machineType: n2-standard-48, status: TERMINATED}",
			" --node-type n2-node-80-640", 6, 4},
		{"{name: small, count: 2}, {name: big, count: 4, machineType: n2-standard-32}", " --min-node-cpu 2", 2, 1},
		{"{name: c, count: 5, machineType: c2-standard-16}, {name: n, count: 2}", " --min-node-cpu half", 2, 1},
	} {
		play(t, "vms: ["+c.vms+"]", func(s *stage) {
			var advice struct {
				Ways []struct {
					Advised bool
					VMs     int
					Cost    struct{ Nodes int }
				}
			}
			s.Must(json.Unmarshal([]byte(s.do(0, "size --all"+c.flags).Stdout), &advice))
			s.follow("size --all" + c.flags)
			moved := s.do(0, "status latest").Count("moved")
			for _, way := range advice.Ways {
				if way.Advised && (way.VMs != moved || way.Cost.Nodes != s.everMade()) || moved != c.moved || s.everMade() != c.nodes {
					t.Errorf("%s: %+v, and %d VMs moved to %d nodes", c.vms, way, moved, s.everMade())
				}
			}
		})
	}
}

func TestSizeSaysWhatIsLeftToDecide(t *testing.T) {
	t.Parallel()
	const vms = "vms: [{name: web, externalIPs: [ephemeral]}, {name: own, licenses: [windows-server-2019-byol]}]"
	play(t, licensed+vms, func(s *stage) {
		s.do(0, "size --all").Says(`"flag": "--ephemeral-ip"`)
		s.follow("size own")
		s.do(0, "size --all").Says("1 VM that you have on nodes already")
		s.do(0, "migrate web --node-group sole-tenant --ephemeral-ip release")
		s.do(0, "size --all --node-type n2-node-128-864").Says(`"flag": "--ephemeral-ip"`)
		if r := s.do(0, "size own").Says("on nodes already, so no command"); strings.Contains(r.Stdout, "soletenant migrate") {
			t.Error(r.Stdout)
		}
	})
}

func TestANodeOfUnknownPriceIsNotFree(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: m, machineType: m1-ultramem-40}]", func(s *stage) {
		s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING=")
		s.run(0, "plan --all --node-group prod --create-nodes 1").Says("not known after")
	})
}
