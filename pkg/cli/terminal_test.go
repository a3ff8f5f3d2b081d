package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about what a large fleet looks like on a small screen.

func TestAPlanHasOneLineForEachVM(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"web", "payments-sqlserver-primary", strings.Repeat("x", 52)} {
		world := strings.ReplaceAll(`
projects: [acme-payments-production]
groups:
- {name: licensed-windows-prod, nodes: 2, overcommit: true}
- {name: licensed-windows-prod, nodes: 2, overcommit: true, project: acme-payments-production, zone: northamerica-northeast1-b}
vms:
- {name: NAME, count: 20}
- {name: big, machineType: n2-standard-8, project: acme-payments-production, zone: northamerica-northeast1-b}`, "NAME", name)
		play(t, world, func(s *stage) {
			r := s.run(0, "plan --all --projects acme-prod,acme-payments-production --node-group licensed-windows-prod --min-node-cpu half")
			r.Says("licensed-windows-prod (min 4)")
			lines := strings.Split(strings.TrimPrefix(r.Stdout, "FROM: shared\nOUT: ~2m12s\n"), "\n")
			if !regexp.MustCompile(`^VM .* ACTION .*TO( +START)?$`).MatchString(lines[0]) {
				t.Errorf("there is no header:\n%s", r.Stdout)
			}
			for _, line := range lines[1:22] {
				if len(line) > 80 || !strings.Contains(line, " restart ") {
					t.Errorf("%q is not one VM in 80 columns:\n%s", line, r.Stdout)
				}
			}
		})
	}
}

func TestAfterCtrlCSkippedVMsAreOneLine(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web, count: 30}]", func(s *stage) {
		s.when(core.After, "instances.stop", "web-1", func() { s.signals <- os.Interrupt })
		r := s.run(130, "migrate --all --node-group prod --quiet")
		_, log, _ := strings.Cut(r.Stderr, "migrate began")
		for _, output := range []string{log, r.Stdout} {
			if !strings.Contains(output, "29 VMs skipped: the run was interrupted") || strings.Contains(output, "web-7") {
				t.Errorf("the skipped VMs are not one line:\n%s", output)
			}
		}
		r.Says("(1 of 30, 0 down, 29 skipped)")
		if skipped := s.do(0, "status latest").Count("skipped"); skipped != 29 {
			t.Errorf("the JSON has %d skipped VMs", skipped)
		}
	})
}

func TestTheLogCountsVMsThatAreDown(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: a}, {name: b}, {name: off, status: TERMINATED}]"
	play(t, world, func(s *stage) {
		s.do(0, "migrate --all --node-group prod --parallel 3 --canary 0").Says("off: moved (1 of 3, 2 down", "(3 of 3, 0 down)")
	})
}
