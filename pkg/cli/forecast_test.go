package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// The tests in this file hold what a plan foretells to what then happens.

func TestTheTicketsVerdictIsTheAudits(t *testing.T) {
	t.Parallel()
	const oneNode, pair = "groups: [{name: prod, nodes: 1}]\n", "vms: [{name: sql, count: 2, labels: {ha: sql}}]"
	const licensed = "licenses: [{project: windows-cloud, name: windows-server-2019-byol}]\n" +
		"vms: [{name: win, licenses: [windows-server-2019-byol]}]"
	for name, c := range map[string]struct{ world, flags, failure string }{
		"a plain move":   {prod + pair, "--all --ha-group-label ha", ""},
		"new nodes":      {pair, "--all --ha-group-label ha --create-nodes 2", ""},
		"a guessed pair": {oneNode + pair, "--all", ""},
		"an autoscaler": {
			"groups: [{name: prod, nodes: 1, maxNodes: 3}]\nvms: [{name: big, count: 4, machineType: n2-standard-32}]", "--all", "",
		},
		"partners share":   {oneNode + pair, "--all --ha-group-label ha --no-ha-spread", "ha-shared-node"},
		"they share a new": {pair, "--all --ha-group-label ha --no-ha-spread --create-nodes 1", "ha-shared-node"},
		"one is left out":  {prod + "vms: [{name: a}, {name: b, machineType: e2-standard-4}]", "--all --skip-blocked", "not-on-node"},
		"a licence":        {prod + licensed, "--all --allow-license-move", "byol-policy"},
		"no room to start": {
			oneNode + "vms: [{name: a, machineType: n2-standard-64}, " +
				"{name: off, machineType: n2-standard-32, status: TERMINATED, nodeGroup: prod}]",
			"a --ignore-stopped-vms", "no-capacity",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				ticket := s.run(0, "plan --node-group prod --out $DIR/plan.json --format markdown "+c.flags)
				again := s.run(0, "apply $DIR/plan.json --dry-run --format markdown")
				s.do(0, "apply $DIR/plan.json")
				if c.failure == "" {
					ticket.Says("**Ready:**", "expected to pass")
					s.run(0, "audit")
					return
				}
				for _, r := range []result{ticket, again} {
					if r.Says("an audit is expected to fail, for " + c.failure); strings.Contains(r.Stdout, "**Ready:**") {
						t.Errorf("it is called ready:\n%s", r.Stdout)
					}
				}
				s.run(4, "audit").Says("blocker: " + c.failure)
			})
		})
	}
}

func TestADrainsTicketCountsTheNodesThatItDeletes(t *testing.T) {
	t.Parallel()
	const vms = "vms:\n- {name: a, machineType: n2-standard-48, node: prod-1}\n" +
		"- {name: off, status: TERMINATED, machineType: n2-standard-48, nodeGroup: prod}\n"
	const leaving = "- {name: b, node: prod-2, affinities: [{key: compute.googleapis.com/node-group-name, operator: IN, values: [prod]}]}"
	for _, world := range []string{prod + vms, prod + vms + leaving} {
		play(t, world, func(s *stage) {
			const drain, failure = "nodes drain prod-2 --dry-run --format markdown", "expected to fail, for no-capacity (off)"
			if r := s.run(0, drain+" --ignore-stopped-vms"); strings.Contains(r.Stdout, failure) {
				t.Errorf("the node stays, and yet:\n%s", r.Stdout)
			}
			s.run(0, drain+" --delete-nodes --ignore-stopped-vms --out $DIR/plan.json").Says(failure)
			s.run(0, "apply $DIR/plan.json --dry-run --format markdown").Says(failure)
			s.do(0, "apply $DIR/plan.json")
			s.run(4, "audit").Says("blocker: no-capacity")
		})
	}
}

func TestPartnersThatMayShareAreNotCalledReady(t *testing.T) {
	t.Parallel()
	// Best fit is expected to part them, since only one fits beside the VM that is there.
	const vms = "vms: [{name: there, machineType: n2-standard-32, node: prod-1}, " +
		"{name: sql, count: 2, machineType: n2-standard-32, labels: {ha: sql}}]"
	play(t, prod+vms, func(s *stage) {
		s.run(0, "plan sql-1 sql-2 --node-group prod --ha-group-label ha --no-ha-spread --format markdown").Says("MAY FAIL AN AUDIT")
	})
}

func TestAVMThatWillBeSkippedFailsTheForecast(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, labels: {ha: s}}, {name: b, labels: {ha: s}, status: TERMINATED}]", func(s *stage) {
		s.run(0, "plan --all --node-group prod --ha-group-label ha --format markdown").
			Says("an audit is expected to fail, for not-on-node (a)")
		s.do(4, "migrate --all --node-group prod --ha-group-label ha")
		s.run(4, "audit").Says("a: The VM is on shared hosts")
	})
}

func TestALongTicketKeepsEachVMsStart(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 40}]\nvms: [{name: payments-database, count: 700}]", func(s *stage) {
		s.run(0, "plan --all --node-group prod --format markdown").Says("Shortened to fit", "payments-database-700 (+25h", `| \~2m12s |`)
	})
}

func TestTheTimeLeftCountsTheCallBudget(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 6}]\nvms: [{name: vm, count: 100}]", func(s *stage) {
		began := time.Now()
		r := s.run(0, "migrate --all --node-group prod --parallel 50 --canary 0 --max-requests-per-minute 100 --quiet")
		match := regexp.MustCompile(`(?m)^(\S+) .*\(50 of 100, \d+ down, about (\S+) left`).FindStringSubmatch(r.Stderr)
		if match == nil {
			t.Fatal(r.Stderr)
		}
		said, _ := time.Parse(time.RFC3339, match[1])
		foretold, _ := time.ParseDuration(match[2])
		if took := time.Since(said); foretold < took/2 || foretold > 2*took {
			t.Errorf("it said %s, and took %s of %s", foretold, took, time.Since(began))
		}
	})
}

func TestAPlanSaysWhenEachVMAndServiceIsOut(t *testing.T) {
	t.Parallel()
	const world = `vms: [{name: web, count: 2}, {name: shop}, {name: zz, status: SUSPENDED}]
instanceGroups: [{name: pair, members: [web-1, web-2]}, {name: lone, members: [shop]}]
backendServices: [{name: pair, backends: [{group: pair}]}, {name: lone, backends: [{group: lone}]}]`
	play(t, world, func(s *stage) {
		const line = "plan --all --node-group prod --create-nodes 2 --skip-blocked"
		r := s.do(0, line)
		for path, want := range map[string]string{
			"instances.#.expectedStartSeconds": "[30,162,294]", "instances.#.expectedReadySeconds": "[132,132,132]",
			"estimate.services.#.expectedOutSeconds": "[132,0]", "estimate.services.#.expectedEndSeconds": "[162,426]",
		} {
			if got := gjson.Get(r.Stdout, path).Raw; got != want {
				t.Errorf("%s is %s, want %s", path, got, want)
			}
		}
		s.run(0, line+" --format markdown").Says("Services that go down: lone for", "+2m42s to +7m06s | never")
	})
}
