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
				before := s.Named("db")
				r := s.do(0, "migrate --all --node-group prod --min-node-cpu 2").Gave("db=moved off=moved there=unchanged")
				s.Is("db", "RUNNING prod min 2")
				s.Is("off", "TERMINATED prod min 2")
				s.Wrote("db", "stop setScheduling start")
				s.Wrote("off", "setScheduling")
				s.Wrote("there", "")
				db := r.Entry("db")
				if db.CurrentNode != s.Named("db").Node || db.ServerID == "" || db.DowntimeSeconds < 61 || db.DowntimeSeconds > 72 {
					t.Errorf("the report has %+v", db)
				}
				for _, kept := range []string{`"automaticRestart":false`, `"hostErrorTimeoutSeconds":120`, `"level":9007199254740993`} {
					if after := s.Named("db"); !strings.Contains(string(after.Scheduling), kept) || after.ID != before.ID {
						t.Errorf("%s is gone from %s", kept, after.Scheduling)
					}
				}
				r.Found("db", "")

				s.do(0, "rollback latest").Gave("db=rolled-back off=rolled-back there=unchanged")
				if after := s.Named("db"); string(after.Scheduling) != string(before.Scheduling) {
					t.Errorf("after the rollback: %s, want %s", after.Scheduling, before.Scheduling)
				}
				s.Is("off", "TERMINATED")
				for _, call := range s.Writes("") {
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
				moved := s.do(0, "migrate vm "+flags).Gave("vm=moved").Entry("vm")
				s.Is("vm", want)
				if vm := s.Named("vm"); moved.CurrentNode != vm.Node || moved.CurrentNodeGroup != vm.NodeGroup {
					t.Errorf("reported on %s, and is on %s", moved.CurrentNode, vm.Node)
				}
				s.do(0, "migrate vm "+flags).Gave("vm=unchanged")
				s.Wrote("vm", "stop setScheduling start")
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
		before := s.Named("vm")
		s.do(3, "migrate vm --node-group prod").Found("vm", "ephemeral-ip local-ssd maintenance-policy min-cpu-platform")
		if s.Wrote("", ""); s.latestRun() != "" {
			t.Error("a blocked plan made a run")
		}
		r := s.do(0, "migrate vm --node-group prod --discard-local-ssd=false --ephemeral-ip release --clear-min-cpu-platform --maintenance-policy terminate").
			Found("vm", "ephemeral-ip? local-ssd? maintenance-policy? min-cpu-platform?")
		s.Wrote("vm", "stop setMinCpuPlatform setScheduling start")
		if got := s.Writes("vm")[0].Query.Get("discardLocalSsd"); got != "false" {
			t.Errorf("discardLocalSsd is %q in the request", got)
		}
		want := fmt.Sprintf("[{%s %s}]", before.ExternalIPs[0], s.Named("vm").ExternalIPs[0])
		if got := fmt.Sprint(r.Entry("vm").AddressChanges); got != want {
			t.Errorf("address changes are %s, want %s", got, want)
		}

		s.do(3, "rollback latest").Found("vm", "ephemeral-ip local-ssd")
		s.do(0, "rollback latest --discard-local-ssd true --ephemeral-ip release").Found("vm", "ephemeral-ip? local-ssd? shared-hosts?")
		if after := s.Named("vm"); after.MinCpuPlatform != "Intel Ice Lake" || after.OnHostMaintenance != compute.Migrate {
			t.Errorf("after the rollback: %+v", after)
		}
	})
}

func TestPromotionKeepsEveryAddress(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("a", 63)
	play(t, prod+"addressQuota: 3\nvms: [{name: "+name+", externalIPs: [ephemeral, ephemeral/STANDARD]}, {name: other, externalIPs: [ephemeral, ephemeral]}]", func(s *stage) {
		before := s.Named(name).ExternalIPs
		s.do(3, "plan --all --node-group prod --ephemeral-ip promote").Found("other", "ephemeral-ip ephemeral-ip?").Says("STATIC_ADDRESSES")
		s.Must(s.AddFault(core.Fault{Call: "addresses.insert", Kind: core.LostReply, Times: 1}))
		r := s.do(0, "migrate "+name+" --node-group prod --ephemeral-ip promote")
		s.do(0, "rollback latest")
		if after := s.Named(name).ExternalIPs; fmt.Sprint(after) != fmt.Sprint(before) || len(r.Entry(name).ReservedAddresses) != 2 {
			t.Errorf("addresses were %s and are %s; reserved: %v", before, after, r.Entry(name).ReservedAddresses)
		}
	})
	play(t, prod+"denied: [{permission: compute.addresses.create}]\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(4, "migrate vm --node-group prod --ephemeral-ip promote").Gave("vm=failed").Found("vm", "ephemeral-ip? permission?")
		s.Wrote("", "addresses.insert")
	})
	play(t, prod+"faults: [{call: addresses.insert, kind: no-effect}]\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(4, "migrate vm --node-group prod --ephemeral-ip promote").Gave("vm=failed")
		if s.Named("vm").Stops > 0 {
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
			s.do(3, "plan --all --node-group prod --method live").Gave("fixed=blocked hosted=live vm=live").Found("fixed", "not-live-migratable").Says("needs a stop")
			s.when(core.Before, "instances.update", "/vm", func() { s.Must(s.EditVM(testbed.Key("vm"), `{"labels":{"edited":"yes"}}`)) })
			r := s.do(0, "migrate --all --node-group prod --method auto").Gave("fixed=moved hosted=moved vm=moved").Found("vm", "")
			s.Wrote("vm", "update update")
			s.Wrote("fixed", "stop setScheduling start")
			var instance struct {
				FutureField string
				Labels      map[string]string
			}
			s.Must(json.Unmarshal(s.Named("vm").Instance, &instance))
			if instance.FutureField != "kept" || instance.Labels["edited"] != "yes" || r.Entry("vm").CurrentNodeGroup != "prod" || r.Entry("vm").DowntimeSeconds != 0 {
				t.Errorf("the VM is %s, reported as %+v", s.Named("vm").Instance, r.Entry("vm"))
			}
			if got := s.Writes("vm")[0].Query.Get("mostDisruptiveAllowedAction"); got != "REFRESH" {
				t.Errorf("mostDisruptiveAllowedAction is %q", got)
			}
			s.do(3, "rollback latest").Gave("fixed=restart hosted=live vm=blocked").Found("vm", "cannot-restart ephemeral-ip local-ssd")
		})
	})
	t.Run("refused, it never becomes a stop", func(t *testing.T) {
		play(t, world+"\nfaults: [{call: instances.update, kind: no-feasible-nodes}]", func(s *stage) {
			s.do(4, "migrate hosted --node-group prod --method auto").Gave("hosted=failed")
			s.Wrote("", "update")
		})
	})
	t.Run("unhealthy, it is left running", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate vm --node-group prod --method live --health-timeout 1s --health-check false").Gave("vm=incomplete")
			s.do(0, "resume --health-check true").Gave("vm=moved")
			s.Wrote("vm", "update")
		})
	})
	t.Run("another difference is reported", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "zoneOperations.wait", "/vm", func() {
				time.Sleep(time.Minute)
				s.Must(s.EditVM(testbed.Key("vm"), `{"description":"changed"}`))
			})
			s.do(0, "migrate vm --node-group prod --method live").Found("vm", "side-effect?").Says("differs in: description")
		})
	})
	t.Run("a change of the minimum needs a restart", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "plan hosted --node-group prod --min-node-cpu 2 --method auto").Gave("hosted=restart").Says("minimum of node CPUs changes")
			s.run(0, "plan hosted fixed --node-group prod").Says("1 VM could move live")
		})
	})
}
