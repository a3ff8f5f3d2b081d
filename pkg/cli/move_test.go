package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func TestMoveChangesOnlyWhatWasAsked(t *testing.T) {
	t.Parallel()
	for _, behaviour := range []string{"{}", "{replaceScheduling: true, refuseZeroMinimum: true, pageSize: 1}", "{waitReturnsAtOnce: true, listStoppedVMs: true, omitConsumptionData: true}"} {
		t.Run(behaviour, func(t *testing.T) {
			play(t, prod+"behaviour: "+behaviour+`
vms:
- {name: db, metadata: {password: hunter2}, scheduling: {automaticRestart: false, hostErrorTimeoutSeconds: 120, futureKnob: {level: 9007199254740993}}}
- {name: off, status: TERMINATED}
- {name: there, nodeGroup: prod, minNodeCpus: 2}`, func(s *stage) {
				before := s.vm("db")
				r := s.do(0, "migrate --all --node-group prod --min-node-cpu 2").gave("db=moved off=moved there=unchanged")
				s.is("db", "RUNNING prod min 2")
				s.is("off", "TERMINATED prod min 2")
				s.wrote("db", "stop setScheduling start")
				s.wrote("off", "setScheduling")
				s.wrote("there", "")
				db := r.entry("db")
				if db.CurrentNode != s.vm("db").Node || db.ServerID == "" || db.DowntimeSeconds < 61 || db.DowntimeSeconds > 72 {
					t.Errorf("the report has %+v", db)
				}
				for _, kept := range []string{`"automaticRestart":false`, `"hostErrorTimeoutSeconds":120`, `"level":9007199254740993`} {
					if after := s.vm("db"); !strings.Contains(string(after.Scheduling), kept) || after.ID != before.ID {
						t.Errorf("%s is gone from %s", kept, after.Scheduling)
					}
				}
				r.found("db", "")

				s.do(0, "rollback latest").gave("db=rolled-back off=rolled-back there=unchanged")
				if after := s.vm("db"); string(after.Scheduling) != string(before.Scheduling) {
					t.Errorf("after the rollback: %s, want %s", after.Scheduling, before.Scheduling)
				}
				s.is("off", "TERMINATED")
				for _, call := range s.writes("") {
					if call.RequestID == "" {
						t.Errorf("%s has no request id", call.Method)
					}
				}
				if journal := s.journalText(); strings.Contains(journal+r.Stdout+r.Stderr, "hunter2") || strings.Contains(journal, testbed.Token) {
					t.Error("a secret was stored or printed")
				}
			})
		})
	}
}

func TestEveryTargetForm(t *testing.T) {
	t.Parallel()
	const world = `
groups:
- {name: a, nodes: 2, overcommit: true, labels: {env: prod, rack: "7"}}
- {name: b, nodes: 2, overcommit: true, labels: {env: prod, rack: "8"}}
- {name: east, zone: us-east1-b, nodes: 1}
- {name: lent, project: owner, nodes: 1, overcommit: true, sharedWith: [acme-prod]}
vms: [{name: vm, nodeGroup: a, minNodeCpus: 2}]`
	for flags, want := range map[string]string{
		"--node-group b":                         "RUNNING b min 2",
		"--node-group east,b":                    "RUNNING b min 2",
		"--node b-2":                             "RUNNING b-2 min 2",
		"--node-affinity-file $DIR/labels":       "RUNNING prod 7 min 2",
		"--node-group lent --node-project owner": "RUNNING lent owner min 2",
		"--clear-node-affinities":                "RUNNING",
		"--min-node-cpus 4":                      "RUNNING a min 4",
		"--clear-min-node-cpu":                   "RUNNING a",
	} {
		t.Run(flags, func(t *testing.T) {
			play(t, world, func(s *stage) {
				s.write("labels", "- {key: env, operator: in, values: prod}\n- {key: rack, operator: not_in, values: [7]}")
				moved := s.do(0, "migrate vm "+flags).gave("vm=moved").entry("vm")
				s.is("vm", want)
				if vm := s.vm("vm"); moved.CurrentNode != vm.Node || moved.CurrentNodeGroup != vm.NodeGroup {
					t.Errorf("reported on %s, and is on %s", moved.CurrentNode, vm.Node)
				}
				s.do(0, "migrate vm "+flags).gave("vm=unchanged")
				s.wrote("vm", "stop setScheduling start")
			})
		})
	}
}

func TestLossesNeedConsent(t *testing.T) {
	t.Parallel()
	play(t, `
groups: [{name: prod, nodes: 1, localSSDs: 16, policy: RESTART_IN_PLACE}]
behaviour: {automaticPlatform: true}
vms: [{name: vm, localSSDs: 1, externalIPs: [ephemeral, reserved], minCpuPlatform: Intel Ice Lake}]`, func(s *stage) {
		before := s.vm("vm")
		s.do(3, "migrate vm --node-group prod").found("vm", "ephemeral-ip local-ssd maintenance-policy min-cpu-platform")
		if s.wrote("", ""); s.latestRun() != "" {
			t.Error("a blocked plan made a run")
		}
		r := s.do(0, "migrate vm --node-group prod --discard-local-ssd=false --ephemeral-ip release --clear-min-cpu-platform --maintenance-policy terminate").
			found("vm", "ephemeral-ip? local-ssd? maintenance-policy? min-cpu-platform?")
		s.wrote("vm", "stop setMinCpuPlatform setScheduling start")
		if got := s.writes("vm")[0].Query.Get("discardLocalSsd"); got != "false" {
			t.Errorf("discardLocalSsd is %q in the request", got)
		}
		want := fmt.Sprintf("[{%s %s}]", before.ExternalIPs[0], s.vm("vm").ExternalIPs[0])
		if got := fmt.Sprint(r.entry("vm").AddressChanges); got != want {
			t.Errorf("address changes are %s, want %s", got, want)
		}

		s.do(3, "rollback latest").found("vm", "ephemeral-ip local-ssd")
		s.do(0, "rollback latest --discard-local-ssd true --ephemeral-ip release").found("vm", "ephemeral-ip? local-ssd? shared-hosts?")
		if after := s.vm("vm"); after.MinCpuPlatform != "Intel Ice Lake" || after.OnHostMaintenance != compute.Migrate {
			t.Errorf("after the rollback: %+v", after)
		}
	})
}

func TestPromotionKeepsEveryAddress(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("a", 63)
	play(t, prod+"addressQuota: 3\nvms: [{name: "+name+", externalIPs: [ephemeral, ephemeral/STANDARD]}, {name: other, externalIPs: [ephemeral, ephemeral]}]", func(s *stage) {
		before := s.vm(name).ExternalIPs
		s.do(3, "plan --all --node-group prod --ephemeral-ip promote").found("other", "ephemeral-ip ephemeral-ip?").says("STATIC_ADDRESSES")
		s.must(s.AddFault(core.Fault{Call: "addresses.insert", Kind: core.LostReply, Times: 1}))
		r := s.do(0, "migrate "+name+" --node-group prod --ephemeral-ip promote")
		s.do(0, "rollback latest")
		if after := s.vm(name).ExternalIPs; fmt.Sprint(after) != fmt.Sprint(before) || len(r.entry(name).ReservedAddresses) != 2 {
			t.Errorf("addresses were %s and are %s; reserved: %v", before, after, r.entry(name).ReservedAddresses)
		}
	})
	play(t, prod+"denied: [{permission: compute.addresses.create}]\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(4, "migrate vm --node-group prod --ephemeral-ip promote").gave("vm=failed").found("vm", "ephemeral-ip? permission?")
		s.wrote("", "addresses.insert")
	})
	play(t, prod+"faults: [{call: addresses.insert, kind: no-effect}]\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(4, "migrate vm --node-group prod --ephemeral-ip promote").gave("vm=failed")
		if s.vm("vm").Stops > 0 {
			t.Error("it was stopped with its address unreserved")
		}
	})
}

func TestLiveMove(t *testing.T) {
	t.Parallel()
	const world = `
groups: [{name: prod, nodes: 2, overcommit: true, localSSDs: 16}, {name: other, nodes: 1}]
vms:
- {name: vm, localSSDs: 1, externalIPs: [ephemeral], diskKey: customer, metadata: {k: v}, extra: {futureField: kept}}
- {name: fixed, onHostMaintenance: TERMINATE}
- {name: hosted, nodeGroup: other}`
	t.Run("keeps the whole VM and a concurrent edit", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(3, "plan --all --node-group prod --method live").gave("fixed=blocked hosted=live vm=live").found("fixed", "not-live-migratable").says("needs a stop")
			s.when(core.Before, "instances.update", "/vm", func() { s.must(s.EditVM(testbed.Key("vm"), `{"labels":{"edited":"yes"}}`)) })
			r := s.do(0, "migrate --all --node-group prod --method auto").gave("fixed=moved hosted=moved vm=moved").found("vm", "")
			s.wrote("vm", "update update")
			s.wrote("fixed", "stop setScheduling start")
			var instance struct {
				FutureField string
				Labels      map[string]string
			}
			s.must(json.Unmarshal(s.vm("vm").Instance, &instance))
			if instance.FutureField != "kept" || instance.Labels["edited"] != "yes" || r.entry("vm").CurrentNodeGroup != "prod" || r.entry("vm").DowntimeSeconds != 0 {
				t.Errorf("the VM is %s, reported as %+v", s.vm("vm").Instance, r.entry("vm"))
			}
			if got := s.writes("vm")[0].Query.Get("mostDisruptiveAllowedAction"); got != "REFRESH" {
				t.Errorf("mostDisruptiveAllowedAction is %q", got)
			}
			s.do(3, "rollback latest").gave("fixed=restart hosted=live vm=blocked").found("vm", "cannot-restart ephemeral-ip local-ssd")
		})
	})
	t.Run("refused, it never becomes a stop", func(t *testing.T) {
		play(t, world+"\nfaults: [{call: instances.update, kind: no-feasible-nodes}]", func(s *stage) {
			s.do(4, "migrate hosted --node-group prod --method auto").gave("hosted=failed")
			s.wrote("", "update")
		})
	})
	t.Run("unhealthy, it is left running", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate vm --node-group prod --method live --health-timeout 1s --health-check false").gave("vm=incomplete")
			s.do(0, "resume --health-check true").gave("vm=moved")
			s.wrote("vm", "update")
		})
	})
	t.Run("another difference is reported", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "zoneOperations.wait", "/vm", func() {
				time.Sleep(time.Minute)
				s.must(s.EditVM(testbed.Key("vm"), `{"description":"changed"}`))
			})
			s.do(0, "migrate vm --node-group prod --method live").found("vm", "side-effect?").says("differs in: description")
		})
	})
	t.Run("a change of the minimum needs a restart", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "plan hosted --node-group prod --min-node-cpu 2 --method auto").gave("hosted=restart").says("minimum of node CPUs changes")
			s.run(0, "plan hosted fixed --node-group prod").says("1 VM could move live")
		})
	})
}
