package cli

import (
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

func (s *stage) isA(name, machineType string) {
	s.t.Helper()
	if got := s.vm(name).MachineType; got != machineType {
		s.t.Errorf("%s is a %s, want %s", name, got, machineType)
	}
}

const (
	toN2         = " vm --node-group prod --machine-series n2"
	anE2         = "vms: [{name: vm, machineType: e2-standard-4}]\n"
	thereAndBack = "stop setMachineType setScheduling start %ssetScheduling setMachineType start"
)

func TestASeriesGivesTheSmallestTypeThatIsLargeEnough(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{
		"e2-standard-4": "n2-standard-4", "e2-highcpu-8": "n2-highcpu-8", "e2-medium": "n2-custom-2-4096", "e2-micro": "n2-custom-2-1024",
		"n1-standard-4": "n2-custom-4-15360", "n1-highcpu-4": "n2-custom-4-3840",
		"n1-standard-1": "n2-custom-2-3840", "f1-micro": "n2-custom-2-1024",
		"custom-34-69632": "n2-custom-36-69632", "custom-2-32768-ext": "n2-custom-2-32768-ext", "n2-custom-4-16384": "n2-custom-4-16384",
	} {
		play(t, prod+"vms: [{name: vm, machineType: "+from+"}]", func(s *stage) {
			s.do(0, "migrate"+toN2).gave("vm=moved").found("vm", "")
			s.isA("vm", to)
			s.do(0, "verify")
			s.do(0, "migrate"+toN2).gave("vm=unchanged")
		})
	}
}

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
				s.wrote("vm", fmt.Sprintf(thereAndBack, c.stop))
				s.is("vm", "RUNNING")
				s.isA("vm", "e2-standard-4")
				s.do(0, "verify").gave("vm=rolled-back")
			})
		})
	}
}

func TestATypeChangesOnTheNodesInWhicheverOrderTheMinimumAllows(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: vm, machineType: n2-standard-8, nodeGroup: prod, minNodeCpus: 4}]"
	for flags, writes := range map[string]string{
		"n2-highmem-8":                       "stop setMachineType start",
		"n2-standard-4 --min-node-cpu 2":     "stop setMachineType setScheduling start",
		"n2-standard-16 --min-node-cpu half": "stop setScheduling setMachineType start",
	} {
		play(t, world, func(s *stage) {
			s.do(0, "migrate vm --machine-type "+flags)
			s.wrote("vm", writes)
			s.do(0, "rollback latest")
			s.is("vm", "RUNNING prod min 4")
			s.isA("vm", "n2-standard-8")
		})
	}
	play(t, world, func(s *stage) {
		s.do(3, "plan vm --machine-type n2-standard-32 --min-node-cpu half").found("vm", "machine-type").says("--clear-min-node-cpu")
		s.do(3, "plan vm --machine-type n2-standard-16").found("vm", "min-node-cpus")
		s.do(0, "plan vm --machine-type n2-standard-4").found("vm", "machine-type?")
	})
}

func TestConversionsThatAreRuledOut(t *testing.T) {
	t.Parallel()
	const nested = "machineType: n1-standard-4, extra: {advancedMachineFeatures: {enableNestedVirtualization: true}}"
	for _, c := range []struct{ vm, flags, says string }{
		{"machineType: n1-standard-4, localSSDs: 1", "--machine-series n2", "local SSD cannot change"},
		{"localSSDs: 1", "--machine-type n2-standard-8", "local SSD cannot change"},
		{"machineType: n1-standard-4, gpus: 1", "--machine-series n2", "GPUs would have to be detached"},
		{"machineType: g2-standard-4", "--machine-series n2", "come with GPUs"},
		{"machineType: t2a-standard-4", "--machine-series n2", "architectures"},
		{"machineType: c3-standard-4", "--machine-series n2", "generations 1 and 2"},
		{"machineType: e2-standard-4", "--machine-series n4", "generations 1 and 2"},
		{nested, "--machine-series n2d", "no nested virtualisation"},
		{"diskType: pd-extreme", "--machine-series n2d", "disk vm is pd-extreme"},
		{"diskType: hyperdisk-balanced, machineType: n2d-standard-4", "--machine-series n2", "hyperdisk-balanced"},
		{"diskType: hyperdisk-extreme, machineType: n2-standard-80", "--machine-type n2-standard-64", "hyperdisk-extreme"},
		{"machineType: n2d-standard-4, confidential: SEV", "--machine-series n2", "Confidential"},
		{"machineType: n2d-standard-224", "--machine-series n2", "no n2 type with 224 vCPUs"},
		{"machineType: e2-small", "--machine-type n2-standard-5", "has no machine type n2-standard-5"},
		{"machineType: e2-small", "--machine-type n2-custom-3-4096", "outside Google's limits"},
	} {
		play(t, prod+"vms: [{name: vm, "+c.vm+"}]", func(s *stage) {
			s.do(3, "migrate vm --node-group prod --create-nodes 1 --discard-local-ssd=true "+c.flags).says(c.says, `"code": "machine-type"`)
			s.wrote("", "")
		})
	}
	play(t, prod+"vms: [{name: vm, "+nested+"}]", func(s *stage) { s.do(0, "migrate"+toN2) })
	play(t, prod+anE2+"denied: [{permission: compute.disks.get}]", func(s *stage) { s.do(3, "plan"+toN2).found("vm", "unchecked") })
	play(t, prod+anE2+"denied: [{permission: compute.instances.setMachineType}]",
		func(s *stage) { s.do(3, "migrate"+toN2).found("vm", "permission") })
}

func TestConversionsAndTheOtherFlags(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, machineType: e2-standard-4}, {name: old, machineType: n1-standard-4, localSSDs: 1}, {name: n2}]",
		func(s *stage) {
			s.do(3, "plan vm --node-group prod").says("Pass --machine-series n2")
			s.do(0, "list vm").says("Pass --machine-series n2")
			s.do(3, "plan old --node-group prod").says("cannot be changed to fit: a VM with local SSD")
			s.do(3, "plan"+toN2+" --method live").found("vm", "not-live-migratable")
			s.do(0, "plan n2"+toN2+" --method auto").gave("n2=live vm=restart")
			s.do(3, "plan vm --machine-series n2").says("would stay on shared hosts")
			s.run(0, "plan"+toN2+" --format terraform").says(`machine_type = "n2-standard-4"`)
			s.run(2, "plan"+toN2+" --machine-type n2-standard-4").says("contradict")
			s.run(2, "plan vm --node-group prod --machine-series n2-standard-4").says("not a machine series")
			s.do(3, "plan old"+toN2+" --convert-from e2").says("is of series n1").gave("old=blocked vm=restart")
		})
}

func TestConversionsInBatchFiles(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3, machineType: e2-standard-4}]", func(s *stage) {
		s.write("rows.csv", "name,machine_type,new_machine_series,New machine type\nvm-1,e2-standard-4,,\nvm-2,,N2,\nvm-3,,,n2-highmem-4\n")
		s.write("again.csv", s.run(0, "plan --from-file $DIR/rows.csv --node-group prod --machine-type n2-standard-8 --format csv").Stdout)
		s.do(0, "migrate --from-file $DIR/again.csv")
		s.isA("vm-1", "n2-standard-8")
		s.isA("vm-2", "n2-standard-4")
		s.isA("vm-3", "n2-highmem-4")
		s.write("both.csv", "name,new_machine_series,new_machine_type\nvm-1,n2,n2-standard-4\n")
		s.run(2, "plan --from-file $DIR/both.csv").says("both filled")
	})
}

func TestSomeoneElsesTypeIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	const retype = `{"machineType": "zones/us-central1-a/machineTypes/n2-standard-8"}`
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "plan"+toN2+" --out $DIR/plan").says(`"schemaVersion": 3`)
		s.must(s.EditVM(testbed.Key("vm"), retype))
		s.do(3, "apply $DIR/plan").found("vm", "drift")
	})
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "migrate"+toN2)
		s.must(s.EditVM(testbed.Key("vm"), retype))
		s.do(4, "verify").found("vm", "drift")
		s.do(3, "rollback latest").found("vm", "drift")
	})
	// A run that did not change the type leaves a later one alone.
	play(t, prod+"vms: [{name: vm}]", func(s *stage) {
		s.do(0, "plan"+toN2).says(`"schemaVersion": 3`)
		s.do(0, "migrate"+toN2)
		s.must(s.EditVM(testbed.Key("vm"), retype))
		s.do(0, "rollback latest")
		s.isA("vm", "n2-standard-8")
	})
}

func TestARollbackToAnE2ThatWouldBeRefusedStopsNothing(t *testing.T) {
	t.Parallel()
	play(t, prod+anE2, func(s *stage) {
		s.do(0, "migrate"+toN2).says("1 VM will get another machine type")
		s.run(0, "status latest --format csv").says("current_machine_type", ",,n2-standard-4")
		s.must(s.EditVM(testbed.Key("vm"), `{"scheduling": {"onHostMaintenance": "TERMINATE"}}`))
		s.do(3, "rollback latest").found("vm", "machine-type")
	})
}

func TestAConversionOnSharedHostsIsBlockedByItsReservation(t *testing.T) {
	t.Parallel()
	const reserved = "{consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [r1]}"
	play(t, "vms: [{name: vm, machineType: n1-standard-4, extra: {reservationAffinity: "+reserved+"}}]", func(s *stage) {
		s.do(3, "plan vm --clear-node-affinities --machine-series n2").says("reservation r1, which is for its present machine type")
	})
}
