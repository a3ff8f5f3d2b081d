package cli

import "testing"

func TestDryRunAndRunAgree(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, count: 8}, {name: b, machineType: e2-standard-4}, {name: c}, {name: d, managedBy: web}]", func(s *stage) {
		dry := s.do(3, "migrate --all --node-group prod --dry-run").Says("soletenant instance-groups migrate web --zone us-central1-a --project acme-prod --node-group prod")
		if real, planned := s.do(3, "migrate --all --node-group prod"), s.do(3, "plan --all --node-group prod"); real.Stdout != dry.Stdout || planned.Stdout != dry.Stdout {
			t.Errorf("they differ:\n%s\n%s", dry.Stdout, real.Stdout)
		}
		s.Wrote("", "")
		if r := s.do(0, "migrate --all --node-group prod --skip-blocked"); r.Count("moved") != 9 || r.Count("blocked") != 2 {
			t.Error(r.Stdout)
		}
	})
}

func TestDryRunNeedsOnlyReads(t *testing.T) {
	t.Parallel()
	play(t, `
groups: [{name: prod, nodes: 3}, {name: prod, project: second, nodes: 1}]
vms: [{name: a, count: 40}, {name: b, project: second}]
denied: [{project: second, permission: compute.instances.stop}, {vm: a-40, permission: compute.instances.start}]`, func(s *stage) {
		s.write("fleet", s.run(0, "list --format csv").Stdout+s.run(0, "list --format csv --project second").Stdout)
		s.do(0, "plan --from-file $DIR/fleet --node-group prod --out $DIR/plan").Found("b", "permission?").Found("a-40", "")
		s.do(3, "apply $DIR/plan").Found("b", "permission").Found("a-40", "permission").Says("roles/compute.instanceAdmin.v1")
		s.Wrote("", "")
	})
}

func TestBusyVM(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]\nfaults: [{call: instances.stop, kind: queued, delay: 1h}]", func(s *stage) {
		s.do(5, "migrate vm --node-group prod --step-timeout 1m --state-dir $DIR/someone-else")
		s.do(3, "plan vm --node-group prod").Found("vm", "busy")
	})
}
