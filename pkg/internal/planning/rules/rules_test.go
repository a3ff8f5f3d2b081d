package rules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// prod is a group of two empty n2 nodes.
const prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"
const rulesWorld = `
policies: [{name: spread, kind: placement}, {name: nightly, kind: schedule}]
licenses: [{name: byol, soleTenantOnly: true}, {name: payg, multiTenantOnly: true}]
groups:
- {name: prod, nodes: 1, overcommit: true, labels: {env: prod}}
- {name: plain, nodes: 1, flexibleTemplate: true}
- {name: empty}
- {name: growing, maxNodes: 2}
- {name: east, zone: us-east1-b, nodes: 1}
- {name: n1, nodeType: n1-node-96-624, nodes: 1}
- {name: t4, nodeType: n1-node-96-624, nodes: 1, gpus: 4, gpuType: nvidia-tesla-t4}
- {name: c3, nodeType: c3-node-176-704, nodes: 1}
- {name: ssd, nodes: 1, localSSDs: 16}
- {name: inplace, nodes: 1, policy: RESTART_IN_PLACE}
- {name: within, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}
- {name: lone, nodes: 1, policy: MIGRATE_WITHIN_NODE_GROUP}
- {name: lent, project: owner, nodes: 1, sharedWith: [acme-prod]}
- {name: private, project: owner, nodes: 1, sharedWith: [elsewhere]}
`

// Affinity files.
const (
	none  = `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "env", "operator": "NOT_IN", "values": ["prod"]}]`
	typo  = `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "evn", "operator": "NOT_IN", "values": ["test"]}]`
	slip  = `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "evn", "operator": "NOT_IN", "values": ["prod"]}]`
	mixed = `[{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["prod", "within"]}]`
)

func affinities(file string) scene.Ask {
	parsed, err := request.ParseAffinities(request.File{Text: file})
	if err != nil {
		panic(err)
	}
	return func(r *scene.Request) { r.Want.Affinities = parsed }
}

func ignoreStopped(r *scene.Request) { r.Want.IgnoreStoppedVMs = true }

func allowStop(code diag.Code) scene.Ask {
	return func(r *scene.Request) { r.Want.AllowStop = []diag.Code{code} }
}

// TestRules has a case on each side of each rule's line. A VM that is not blocked
// must then really move, so that no rule lets through what the simulator refuses.
func TestRules(t *testing.T) {
	for _, c := range []struct {
		name, vm, more, want string
		ask                  scene.Ask
	}{
		{name: "plain"},
		{name: "n2d is not n2", vm: "machineType: n2d-standard-4", want: "machine-type"},
		{name: "e2", vm: "machineType: e2-standard-4", want: "machine-type"},
		{name: "custom is n1", vm: "machineType: custom-4-8192", want: "machine-type"},
		{name: "custom on n1", vm: "machineType: custom-4-8192", ask: scene.To("n1")},
		{name: "n2 custom", vm: "machineType: n2-custom-4-40960-ext"},
		{name: "one vCPU", vm: "machineType: n1-standard-1", ask: scene.To("n1"), want: "machine-type"},
		{name: "two vCPUs", vm: "machineType: n1-standard-2", ask: scene.To("n1")},
		{name: "same ratio", vm: "machineType: c3-standard-4", ask: scene.To("c3")},
		{name: "other ratio", vm: "machineType: c3-highmem-4", ask: scene.To("c3"), want: "machine-type"},
		{name: "TDX", vm: "machineType: c3-standard-4, confidential: TDX", ask: scene.To("c3"), want: "machine-type"},
		{name: "larger than a node", vm: "machineType: n2-standard-96", want: "no-capacity"},
		{name: "a whole node", vm: "machineType: n2-highmem-80"},
		{name: "stopped, with no room", vm: "machineType: n2-standard-96, status: TERMINATED", want: "no-capacity"},
		{name: "stopped, with no room, accepted", vm: "machineType: n2-standard-96, status: TERMINATED", ask: scene.And(scene.To("prod"), ignoreStopped), want: "no-capacity?"},
		{name: "stopped, other series", vm: "machineType: e2-standard-4, status: TERMINATED", want: "machine-type"},

		{name: "other zone", ask: scene.To("east"), want: "no-matching-node"},
		{name: "no nodes", ask: scene.To("empty"), want: "no-matching-node"},
		{name: "autoscales from none", ask: scene.To("growing"), want: "will-autoscale?"},
		{name: "autoscales with no quota", ask: scene.To("growing"), more: "cpuQuota: {N2_CPUS: 400}", want: "quota will-autoscale?"},
		{name: "flexible template", ask: scene.To("plain")},
		{name: "label excluded", ask: affinities(none), want: "no-matching-node"},
		{name: "a NOT_IN with a typo", ask: affinities(typo), want: "excludes-nothing?"},
		{name: "a NOT_IN that misses by a typo", ask: affinities(slip), want: "excludes-nothing"},
		{name: "shared", ask: scene.And(scene.To("lent"), scene.With(request.NodeProject, "owner"))},
		{name: "shared by number", ask: scene.And(scene.To("lent"), scene.With(request.NodeProject, "owner")), more: "behaviour: {shareByNumber: true}"},
		{name: "not shared", ask: scene.And(scene.To("private"), scene.With(request.NodeProject, "owner")), more: "behaviour: {shareByNumber: true}", want: "no-matching-node"},

		{name: "odd minimum", ask: scene.And(scene.To("prod"), scene.With(request.MinNodeCPUs, "3")), want: "min-node-cpus"},
		{name: "minimum too high", ask: scene.And(scene.To("prod"), scene.With(request.MinNodeCPUs, "6")), want: "min-node-cpus"},
		{name: "minimum too low", vm: "machineType: n2-custom-10-10240", ask: scene.And(scene.To("prod"), scene.With(request.MinNodeCPUs, "4")), want: "min-node-cpus"},
		{name: "half rounds up", vm: "machineType: n2-custom-10-10240", ask: scene.And(scene.To("prod"), scene.With(request.MinNodeCPUs, "half"))},
		{name: "minimum on shared hosts", ask: scene.With(request.MinNodeCPUs, "2"), want: "min-node-cpus"},
		{name: "no overcommit", ask: scene.And(scene.To("plain"), scene.With(request.MinNodeCPUs, "4")), want: "overcommit-disabled"},
		{name: "a kept minimum", vm: "nodeGroup: prod, minNodeCpus: 2", ask: scene.To("plain"), want: "overcommit-disabled"},
		{name: "a cleared minimum", vm: "nodeGroup: prod, minNodeCpus: 2", ask: scene.And(scene.To("plain"), scene.With(request.MinNodeCPUs, "clear"))},

		{name: "restart in place", ask: scene.To("inplace"), want: "maintenance-policy"},
		{name: "already TERMINATE", vm: "onHostMaintenance: TERMINATE", ask: scene.To("inplace")},
		{name: "migrate within", ask: scene.To("within")},
		{name: "pinned within", ask: scene.With(request.Node, "within-1"), want: "group-policy"},
		{name: "all held back", ask: scene.To("lone"), want: "no-capacity"},
		{name: "mixed policies", ask: affinities(mixed), want: "group-policy"},

		{name: "GPU", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", ask: scene.To("t4")},
		{name: "other GPU", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-p4", ask: scene.To("t4"), want: "accelerators"},
		{name: "no GPU on the node", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", ask: scene.To("n1"), want: "accelerators"},
		{name: "no GPU on the VM", vm: "machineType: n1-standard-4", ask: scene.To("t4"), want: "accelerators"},
		{name: "GPU set to MIGRATE", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", ask: scene.And(scene.To("t4"), scene.With(request.Maintenance, "MIGRATE")), want: "maintenance-policy"},
		{name: "SSD", vm: "localSSDs: 2", ask: scene.And(scene.To("ssd"), scene.With(request.DiscardLocalSSD, "true")), want: "local-ssd?"},
		{name: "no SSD on the node", vm: "localSSDs: 2", ask: scene.And(scene.To("prod"), scene.With(request.DiscardLocalSSD, "true")), want: "local-ssd local-ssd?"},
		{name: "SSD, stopped", vm: "localSSDs: 2, status: TERMINATED", ask: scene.To("ssd")},

		{name: "reserved address", vm: "externalIPs: [reserved]"},
		{name: "ephemeral address", vm: "externalIPs: [ephemeral]", want: "ephemeral-ip"},
		{name: "KMS key", vm: "diskKey: kms"},
		{name: "customer key", vm: "diskKey: customer", want: "cannot-restart"},
		{name: "customer key, stopped", vm: "diskKey: customer, status: TERMINATED"},
		{name: "start restricted", vm: "extra: {startRestricted: true}", want: "cannot-restart"},
		{name: "termination time past", vm: `scheduling: {terminationTime: "1999-01-01T00:00:00Z"}`, want: "cannot-restart"},
		{name: "termination time far", vm: `scheduling: {terminationTime: "2099-01-01T00:00:00Z"}`},
		{name: "suspended", vm: "status: SUSPENDED", want: "suspended"},
		{name: "Spot", vm: "scheduling: {provisioningModel: SPOT, preemptible: true, automaticRestart: false, onHostMaintenance: TERMINATE}", want: "preemptible"},
		{name: "placement policy", vm: "policies: [spread]", want: "placement-policy"},
		{name: "schedule", vm: "policies: [nightly]", want: "instance-schedule?"},
		{name: "automatic platform", vm: "minCpuPlatform: Automatic"},
		{name: "member", vm: "managedBy: web", want: "managed-group"},
		{name: "regional member", vm: "managedBy: web", more: "managedGroups: [{name: web, region: us-central1}]", want: "managed-group"},
		{name: "abandoned", vm: "abandonedBy: web"},
		{name: "GKE node", vm: `managedBy: pool, labels: {goog-gke-node: ""}`, want: "gke-node"},
		{name: "licence, moving out", vm: "nodeGroup: prod, licenses: [byol]", ask: scene.ToSharedHosts, want: "sole-tenant-license"},
		{name: "licence, between groups", vm: "nodeGroup: plain, licenses: [byol]"},
		{name: "shared-host licence", vm: "licenses: [payg]", want: "sole-tenant-license"},
		{name: "reservation", vm: "extra: {reservationAffinity: {consumeReservationType: SPECIFIC_RESERVATION, values: [r]}}", want: "reservation?"},
		{name: "Terraform", vm: `labels: {goog-terraform-provisioned: "true"}`, want: "terraform-managed?"},

		{name: "a multi-writer Hyperdisk", vm: "multiWriter: true", want: "multi-writer-disk"},
		{name: "a stop that cuts the power", vm: "scheduling: {skipGuestOsShutdown: true}", want: "hard-stop?"},
		{name: "ephemeral IPv6", vm: "externalIPv6: ephemeral", want: "ephemeral-ip"},
		{name: "reserved IPv6", vm: "externalIPv6: reserved"},
		{name: "a key that cannot be read", vm: "diskKey: kms", more: "denied: [{permission: cloudkms.cryptoKeyVersions.get}]", want: "unchecked?"},

		{name: "may not start", more: "denied: [{permission: compute.instances.start}]", want: "permission"},
		{name: "need not start", vm: "status: TERMINATED", more: "denied: [{permission: compute.instances.start}]"},
		{name: "permissions unknown", more: "faults: [{call: instances.testIamPermissions, kind: forbidden}]", want: "unchecked"},
		{name: "groups unreadable", more: "denied: [{permission: compute.nodeGroups.list}]", want: "unchecked"},
		{name: "groups unreadable, allowed", ask: scene.And(scene.To("lent"), scene.With(request.NodeProject, "owner"), scene.AllowUnchecked), more: "denied: [{project: owner}]", want: "unchecked?"},
		{name: "nodes unreadable", more: "faults: [{call: nodeGroups.listNodes, kind: forbidden}]", want: "unchecked"},
		{name: "membership unknown", vm: "abandonedBy: web", more: "faults: [{call: instanceGroupManagers.listManagedInstances, kind: forbidden}]", want: "unchecked"},
		{name: "addresses unreadable", vm: "externalIPs: [reserved]", more: "faults: [{call: addresses.list, kind: forbidden}]", want: "unchecked"},
		{name: "policy unreadable", vm: "policies: [nightly]", more: "faults: [{call: resourcePolicies.get, kind: forbidden}]", want: "unchecked?"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, rulesWorld+"vms: [{name: vm, "+c.vm+"}]\n"+c.more, func(s *scene.Stage) {
				if c.ask == nil {
					c.ask = scene.To("prod")
				}
				if blocked := strings.Count(c.want, "?") < len(strings.Fields(c.want)); blocked {
					r := s.Do(workflow.Refused, scene.Migrate, scene.Named("vm"), c.ask).Found("vm", c.want)
					s.Wrote("", "")
					for _, f := range r.Entry("vm").Findings {
						if f.Remedy == "" {
							t.Errorf("%s has no remedy", f.Code)
						}
					}
				} else {
					s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), c.ask).Gave("vm=moved").Found("vm", c.want)
				}
			})
		})
	}
}

func TestServiceOwned(t *testing.T) {
	t.Parallel()
	for marks, want := range map[string]string{
		"labels: {goog-dataproc-cluster-name: etl}":      "service-owned",
		"labels: {dataflow_job_id: j}":                   "service-owned",
		"labels: {batch-job-id: j}":                      "service-owned",
		"labels: {slurm_cluster_name: hpc}":              "service-owned",
		"labels: {kubernetes-io-cluster-shop-x1: owned}": "service-owned",
		"tags: [cloud-workstations-instance]":            "service-owned",
		"labels: {capg-cluster-shop: owned}":             "service-owned",
		"extra: {description: Instance managed by BOSH}": "service-owned",
		"labels: {notebooks-product: workbench}":         "service-owned?",
		"labels: {batch: nightly, dataproc: no}":         "",
	} {
		t.Run(marks, func(t *testing.T) {
			scene.Play(t, prod+"vms: [{name: vm, "+marks+"}]", func(s *scene.Stage) {
				if want == "service-owned" {
					s.Do(workflow.Refused, scene.Migrate, scene.Named("vm"), scene.To("prod")).Found("vm", want).Says("--allow-stop service-owned")
					s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), allowStop("service-owned")).Gave("vm=moved").Found("vm", want+"?")
				} else {
					s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod")).Gave("vm=moved").Found("vm", want)
				}
			})
		})
	}
}

func TestNextHop(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+`vms:
- {name: nat, extra: {canIpForward: true}}
- {name: vpn, hostProject: network, extra: {canIpForward: true}}
- {name: idle, extra: {canIpForward: true}}
routes: [{name: to-internet, nextHop: nat}, {name: to-office, nextHop: vpn, byAddress: true}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, scene.To("prod")).Found("nat", "next-hop?").Found("vpn", "next-hop?").Found("idle", "").Says("to-internet", "to-office")
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("nat"), scene.To("prod"), scene.With(request.Method, "live")).Found("nat", "")
	})
}

func TestSharedVPCAddress(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: kept, hostProject: network, externalIPs: [reserved-in-host]}, {name: lost, hostProject: network, externalIPs: [ephemeral]}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.To("prod")).Found("kept", "").Found("lost", "ephemeral-ip")
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("kept"), scene.To("prod"), scene.With(request.EphemeralIP, "promote"))
		s.Wrote("", "stop setScheduling start")
	})
}

func TestPermissionOnAnAddressYetToBeMade(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"behaviour: {testOfMissingIsEmpty: true}\nvms: [{name: vm, externalIPs: [ephemeral]}]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("prod"), scene.With(request.EphemeralIP, "promote")).Gave("vm=moved").Found("vm", "ephemeral-ip? permission?")
	})
}

func TestAnEphemeralIPv6AddressCanBeKept(t *testing.T) {
	t.Parallel()
	for flag, isKept := range map[string]bool{"promote": true, "release": false} {
		scene.Play(t, prod+"vms: [{name: a, externalIPs: [reserved], externalIPv6: ephemeral}]", func(s *scene.Stage) {
			before := s.Named("a").ExternalIPs
			s.Do(workflow.AsAsked, scene.Migrate, scene.Named("a"), scene.To("prod"), scene.With(request.EphemeralIP, flag)).Gave("a=moved").Found("a", "ephemeral-ip?")
			if after := s.Named("a").ExternalIPs; len(after) != 2 || slices.Equal(before, after) != isKept {
				t.Errorf("with %s, %v became %v", flag, before, after)
			}
		})
	}
}

func TestALimitedRunDurationIsNoted(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+`vms: [{name: a, scheduling: {maxRunDuration: {seconds: "7200"}, instanceTerminationAction: STOP}}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("a"), scene.To("prod")).Found("a", "").Says("max-run-duration")
	})
}
