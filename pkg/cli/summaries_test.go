//go:build linux

package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// fourHundred has VMs of several kinds in three zones, with room for all.
func fourHundred() string {
	var groups, vms strings.Builder
	for _, zone := range []string{"a", "b", "c"} {
		fmt.Fprintf(&groups, "- {name: prod, zone: us-central1-%s, nodes: 8}\n", zone)
		for name, traits := range map[string]string{
			"idle": "count: 112, status: TERMINATED", "app": "count: 12", "public": "count: 5, externalIPs: [ephemeral]",
			"old": "count: 4, machineType: e2-standard-4",
		} {
			fmt.Fprintf(&vms, "- {name: %s-%s, zone: us-central1-%[2]s, %s}\n", name, zone, traits)
		}
	}
	return "groups:\n" + groups.String() + "vms:\n" + vms.String() + "- {name: shop}\n" +
		"instanceGroups: [{name: g, members: [shop]}]\nbackendServices: [{name: storefront, backends: [{group: g}]}]\n"
}

func TestHundredsOfVMsFitATerminal(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, fourHundred())
	summary := func(code int, line string, texts ...string) *terminal {
		t.Helper()
		s := openTerminal(t, bed, 80, line)
		shown := s.exits(code)
		if lines := strings.Count(shown, "\n") + 1; lines > 80 {
			t.Errorf("%s has %d lines:\n%s", line, lines, shown)
		}
		mustShow(t, shown, append(texts, "--details")...)
		return s
	}
	const planAll = "plan --all --node-group prod"
	s := summary(3, planAll, "us-central1-a prod 134 9 112 13", "blocker: ephemeral-ip (15): public-a-1, public-a-2")
	mustShow(t, s.screen(), "Cost: No nodes are bought", "Duration: About 1h", "37 VMs are down for ~1m27s each",
		"Services that go down: storefront for ~2m12s", "In the way: ephemeral-ip (15), machine-type (12)")
	row := regexp.MustCompile(`(?m)^\S+ +us-central1-[abc] .*(restart|offline|blocked) `)
	piped := bed.Run(3, installed(t), strings.Fields(planAll)...).Stdout
	for _, whole := range []string{openTerminal(t, bed, 120, planAll+" --details").exits(3), piped} {
		if rows := len(row.FindAllString(whole, -1)); rows != 400 {
			t.Errorf("%d rows", rows)
		}
	}

	summary(0, "migrate --all --node-group prod --skip-blocked --ephemeral-ip release --parallel 50 --max-requests-per-minute 0 "+
		"--skip-check load-balancer --quiet", "388 moved, 12 blocked", "1 service will be down meanwhile (storefront)",
		"an audit is expected to fail, for not-on-node")
	summary(0, "status latest", "us-central1-b prod 133 4 129")
	summary(4, "audit", "blocker: not-on-node (12)", "FAILED")
	var stopped []string
	for n := range 12 {
		stopped = append(stopped, fmt.Sprint("app-a-", n+1))
		if err := bed.StopVM("acme-prod/us-central1-a/" + stopped[n]); err != nil {
			t.Fatal(err)
		}
	}
	_, down, _ := strings.Cut(summary(4, "verify").history(), "Down now (12)")
	mustShow(t, down, stopped...)
}

func TestASummaryNamesEveryVMThatAKilledRunHasLeftDown(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, "groups: [{name: prod, nodes: 4}]\nvms: [{name: vm, count: 40}]")
	holdStops(t, bed)
	s := openTerminal(t, bed, 80, "migrate --all --node-group prod --parallel 40 --canary 0 --quiet")
	s.shows("40 down", "and 30 more in flight")
	mustShow(t, openTerminal(t, bed, 80, "status latest").exits(0), "Down now (40): vm-1, vm-2", "vm-40.")
	_ = s.command.Process.Kill()
	s.exits(-1)
	shown := openTerminal(t, bed, 80, "status latest").exits(0)
	for n := range 40 {
		mustShow(t, shown, fmt.Sprintf("vm-%d is unknown", n+1))
	}
	if lines := strings.Split(shown, "\n"); len(lines) > 80 || !strings.Contains(lines[len(lines)-1], "soletenant resume") {
		t.Errorf("it does not end, within 80 lines, with the way out:\n%s", shown)
	}
}
