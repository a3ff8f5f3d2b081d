package cli

import (
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

const (
	toN2         = " vm --node-group prod --machine-series n2"
	anE2         = "vms: [{name: vm, machineType: e2-standard-4}]\n"
	thereAndBack = "stop setMachineType setScheduling start %ssetScheduling setMachineType start"
)

func TestTheOldTypeComesBackInTheReverseOrder(t *testing.T) {
	t.Parallel()
	// E2 refuses TERMINATE, so the wrong order fails.
	const move = "migrate" + toN2 + " --maintenance-policy TERMINATE --min-node-cpu half"
	for name, c := range map[string]struct {
		faults, stop string
		act          func(s *stage)
	}{
		"a failed start": {"faults: [{call: instances.start, when: on-node, kind: no-feasible-nodes}]",
			"", func(s *stage) { s.do(4, move) }},
		"a failed health check": {"", "stop ", func(s *stage) { s.do(4, move+" --health-timeout 1s --health-check false") }},
		"a rollback":            {"", "stop ", func(s *stage) { s.do(0, move); s.do(0, "rollback latest") }},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, prod+anE2+c.faults, func(s *stage) {
				c.act(s)
				s.Wrote("vm", fmt.Sprintf(thereAndBack, c.stop))
				s.Is("vm", "RUNNING")
				s.IsA("vm", "e2-standard-4")
				s.do(0, "verify").Gave("vm=rolled-back")
			})
		})
	}
}

func TestConversionsAndTheOtherFlags(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, machineType: e2-standard-4}, {name: old, machineType: n1-standard-4, localSSDs: 1}, {name: n2}]",
		func(s *stage) {
			s.do(3, "plan vm --node-group prod").Says("Pass --machine-series n2")
			s.do(0, "list vm").Says("Pass --machine-series n2")
			s.do(3, "plan old --node-group prod").Says("cannot be changed to fit: a VM with local SSD")
			s.do(3, "plan"+toN2+" --method live").Found("vm", "not-live-migratable")
			s.do(0, "plan n2"+toN2+" --method auto").Gave("n2=live vm=restart")
			s.do(3, "plan vm --machine-series n2").Says("would stay on shared hosts")
			s.run(0, "plan"+toN2+" --format terraform").Says(`machine_type = "n2-standard-4"`)
			s.run(2, "plan"+toN2+" --machine-type n2-standard-4").Says("contradict")
			s.run(2, "plan vm --node-group prod --machine-series n2-standard-4").Says("not a machine series")
			s.do(3, "plan old"+toN2+" --convert-from e2").Says("is of series n1").Gave("old=blocked vm=restart")
		})
}

func TestConversionsInBatchFiles(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3, machineType: e2-standard-4}]", func(s *stage) {
		s.write("rows.csv", "name,machine_type,new_machine_series,New machine type\nvm-1,e2-standard-4,,\nvm-2,,N2,\nvm-3,,,n2-highmem-4\n")
		s.write("again.csv", s.run(0, "plan --from-file $DIR/rows.csv --node-group prod --machine-type n2-standard-8 --format csv").Stdout)
		s.do(0, "migrate --from-file $DIR/again.csv")
		s.IsA("vm-1", "n2-standard-8")
		s.IsA("vm-2", "n2-standard-4")
		s.IsA("vm-3", "n2-highmem-4")
		s.write("both.csv", "name,new_machine_series,new_machine_type\nvm-1,n2,n2-standard-4\n")
		s.run(2, "plan --from-file $DIR/both.csv").Says("both filled")
	})
}

func TestSomeoneElsesTypeIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	const retype = `{"machineType": "zones/us-central1-a/machineTypes/n2-standard-8"}`
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "plan"+toN2+" --out $DIR/plan").Says(`"schemaVersion": 3`)
		s.Must(s.EditVM(testbed.Key("vm"), retype))
		s.do(3, "apply $DIR/plan").Found("vm", "drift")
	})
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "migrate"+toN2)
		s.Must(s.EditVM(testbed.Key("vm"), retype))
		s.do(4, "verify").Found("vm", "drift")
		s.do(3, "rollback latest").Found("vm", "drift")
	})
	// A run that did not change the type leaves a later one alone.
	play(t, prod+"vms: [{name: vm}]", func(s *stage) {
		s.do(0, "plan"+toN2).Says(`"schemaVersion": 3`)
		s.do(0, "migrate"+toN2)
		s.Must(s.EditVM(testbed.Key("vm"), retype))
		s.do(0, "rollback latest")
		s.IsA("vm", "n2-standard-8")
	})
}

func TestARollbackToAnE2ThatWouldBeRefusedStopsNothing(t *testing.T) {
	t.Parallel()
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "migrate"+toN2).Says("1 VM will get another machine type")
		s.run(0, "status latest --format csv").Says("current_machine_type", ",,n2-standard-4")
		s.Must(s.EditVM(testbed.Key("vm"), `{"scheduling": {"onHostMaintenance": "TERMINATE"}}`))
		s.do(3, "rollback latest").Found("vm", "machine-type")
	})
}
