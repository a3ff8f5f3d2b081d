package cli

import (
	"strings"
	"testing"
)

// sectionOf gives what stands under one heading of a Markdown report.
func sectionOf(r result, heading string) result {
	_, rest, _ := strings.Cut(r.Stdout, "\n## "+heading+"\n")
	r.Stdout, _, _ = strings.Cut(rest, "\n## ")
	r.Stderr = ""
	return r
}

func TestATicketSaysWhoIsDownAndWhen(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web, count: 3, labels: {soletenant-ha-group: none}}, {name: sql, count: 2}, {name: idle, status: TERMINATED}]", func(s *stage) {
		s.write("rows", "name,wave,ha_group\nweb-1,1,\nweb-2,1,\nweb-3,1,\nsql-1,2,sql\nsql-2,2,sql\nidle,3,\n")
		const ticket = "--quiet --format markdown"
		planned := s.run(0, "plan --from-file $DIR/rows --node-group prod --parallel 5 --out $DIR/plan "+ticket)
		for _, r := range []result{planned, s.run(0, "apply $DIR/plan --dry-run "+ticket)} {
			sectionOf(r, "Summary").Says("**Ready:**", "sha256:",
				`5 VMs are down for \~1m27s each, at most 3 at once`, "2 VMs in 1 set")
			// The canary goes alone, and so does each partner.
			sectionOf(r, "By wave and project").Says(
				`| 1 | acme-prod | 3 | 0 | +0s to +4m24s | web-1, web-2, web-3 | \~1m27s |`,
				`| 2 | acme-prod | 2 | 0 | +4m24s to +8m52s | sql-1, sql-2 | \~1m27s |`,
				"| 3 | acme-prod | 0 | 1 | +8m52s to +8m54s | | |")
			sectionOf(r, "What changes").Says("| sql-2 | us-central1-a | 2 | sql | restart | shared | prod: prod-1 | +6m38s |")
		}
		if strings.Contains(planned.Stdout, "Left out") || strings.Contains(strings.ToLower(s.read("plan")), "schedule") {
			t.Errorf("a small ticket was cut, or the plan has a field that earlier releases refuse:\n%s", planned.Stdout)
		}
	})
}

func TestATicketHasTheCostAndWaitsForTheNodes(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: vm}]", func(s *stage) {
		r := s.run(0, "plan vm --node-group new --create-nodes 1 --quiet --format markdown")
		sectionOf(r, "Summary").Says("1 node to buy", `**Cost:** A month at list prices: \$`, "for 1 new node")
		sectionOf(r, "By wave and project").Says("+15s to +2m27s")
	})
}

func TestATicketSaysPlainlyThatItIsBlocked(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, externalIPs: [ephemeral]}, {name: b}]", func(s *stage) {
		const ticket = "plan --all --node-group prod --quiet --format markdown"
		s.run(3, ticket).Says("**BLOCKED:** Nothing runs, because of 1 of 2 VMs.", "**Blocker:** ephemeral-ip (1 VM)")
		s.run(0, ticket+" --skip-blocked").Says("**Ready in part:** --skip-blocked leaves out what is blocked: 1 of 2 VMs.")
	})
}

func TestAcceptedRisksNameTheirFlags(t *testing.T) {
	t.Parallel()
	const groups = "groups: [{name: prod, nodes: 2, localSSDs: 16}]\n"
	const plain, ephemeral = groups + "vms: [{name: vm}]\n", groups + "vms: [{name: vm, externalIPs: [ephemeral]}]\n"
	for _, c := range []struct{ world, command, code, flag string }{
		{groups + "vms: [{name: vm, localSSDs: 1}]", "plan vm", "local-ssd", "--discard-local-ssd=true"},
		{groups + "vms: [{name: vm, localSSDs: 1}]", "plan vm", "local-ssd", "--discard-local-ssd=false"},
		{ephemeral, "plan vm", "ephemeral-ip", "--ephemeral-ip release"},
		{ephemeral, "plan vm", "ephemeral-ip", "--ephemeral-ip promote"},
		{ephemeral + "denied: [{permission: compute.addresses.list}]", "plan vm", "unchecked", "--ephemeral-ip release"},
		{plain + "denied: [{permission: compute.nodeGroups.list}]", "plan vm", "unchecked", "--allow-unchecked"},
		{groups + "vms: [{name: vm, minCpuPlatform: Intel Cascade Lake}]", "plan vm", "min-cpu-platform", "--clear-min-cpu-platform"},
		{groups + "vms: [{name: vm, labels: {dataflow_job_id: x}}]", "plan vm", "service-owned", "--allow-stop service-owned"},
		{groups + "vms: [{name: here}]", "plan here", "own-vm", "--allow-stop own-vm"},
		{"groups: [{name: prod, nodes: 1, policy: RESTART_IN_PLACE}]\nvms: [{name: vm}]", "plan vm",
			"maintenance-policy", "--maintenance-policy TERMINATE"},
		{groups + "templates: [{name: api}]\nmanagedGroups: [{name: api, template: api, size: 2}]",
			"instance-groups migrate api --zone us-central1-a --dry-run", "replace", "--allow-replace"},
	} {
		play(t, c.world, func(s *stage) {
			s.host.Name = "here"
			ticket := c.command + " --node-group prod --quiet --format markdown "
			sectionOf(s.run(3, ticket), "Findings").Says("**Blocker:** " + c.code)
			r := s.run(0, ticket+c.flag)
			sectionOf(r, "Findings").Says("**Accepted risk:** "+c.code, ") with "+c.flag+".")
			sectionOf(r, "Risks accepted").Says(c.code + ", accepted with " + c.flag)
		})
	}
}

func TestAMereWarningIsNoAcceptedRisk(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, externalIPs: [ephemeral], labels: {notebooks-product: x}}]", func(s *stage) {
		for _, command := range []string{"plan", "migrate"} {
			r := s.run(0, command+" vm --node-group prod --ephemeral-ip release --allow-stop service-owned --quiet --format markdown")
			sectionOf(r, "Warnings").Says("warning: service-owned")
			if risks := sectionOf(r, "Risks accepted").Says("ephemeral-ip").Stdout; strings.Contains(risks, "service-owned") {
				t.Errorf("%s takes for accepted what never blocked:\n%s", command, risks)
			}
		}
	})
}

func TestTheReportOfALargeRunFitsAComment(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("n", 59)
	play(t, "groups: [{name: prod, nodes: 6}]\nvms: [{name: "+name+", count: 100}]", func(s *stage) {
		r := s.run(0, "migrate --all --node-group prod --parallel 50 --quiet --format markdown")
		sectionOf(r, "Results").Says(name+"-1 ", name+"-100 ")
		sectionOf(r, "Operations").Says("of 300 rows. `--format html` has them all.")
		if len(r.Stdout) > 65_536 {
			t.Errorf("it has %d bytes", len(r.Stdout))
		}
	})
}
