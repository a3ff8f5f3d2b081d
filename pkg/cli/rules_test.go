package cli

import (
	"strings"
	"testing"
)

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

// TestRules has a case on each side of each rule's line. A VM that is not blocked
// must then really move, so that no rule lets through what the simulator refuses.
func TestRules(t *testing.T) {
	for _, c := range []struct{ name, vm, flags, more, want string }{
		{name: "plain"},
		{name: "n2d is not n2", vm: "machineType: n2d-standard-4", want: "machine-type"},
		{name: "e2", vm: "machineType: e2-standard-4", want: "machine-type"},
		{name: "custom is n1", vm: "machineType: custom-4-8192", want: "machine-type"},
		{name: "custom on n1", vm: "machineType: custom-4-8192", flags: "--node-group n1"},
		{name: "n2 custom", vm: "machineType: n2-custom-4-40960-ext"},
		{name: "one vCPU", vm: "machineType: n1-standard-1", flags: "--node-group n1", want: "machine-type"},
		{name: "two vCPUs", vm: "machineType: n1-standard-2", flags: "--node-group n1"},
		{name: "same ratio", vm: "machineType: c3-standard-4", flags: "--node-group c3"},
		{name: "other ratio", vm: "machineType: c3-highmem-4", flags: "--node-group c3", want: "machine-type"},
		{name: "TDX", vm: "machineType: c3-standard-4, confidential: TDX", flags: "--node-group c3", want: "machine-type"},
		{name: "larger than a node", vm: "machineType: n2-standard-96", want: "no-capacity"},
		{name: "a whole node", vm: "machineType: n2-highmem-80"},
		{name: "stopped, with no room", vm: "machineType: n2-standard-96, status: TERMINATED", want: "no-capacity"},
		{name: "stopped, with no room, accepted", vm: "machineType: n2-standard-96, status: TERMINATED", flags: "--node-group prod --ignore-stopped-vms", want: "no-capacity?"},
		{name: "stopped, other series", vm: "machineType: e2-standard-4, status: TERMINATED", want: "machine-type"},

		{name: "other zone", flags: "--node-group east", want: "no-matching-node"},
		{name: "no nodes", flags: "--node-group empty", want: "no-matching-node"},
		{name: "autoscales from none", flags: "--node-group growing", want: "will-autoscale?"},
		{name: "autoscales with no quota", flags: "--node-group growing", more: "cpuQuota: {N2_CPUS: 400}", want: "quota will-autoscale?"},
		{name: "flexible template", flags: "--node-group plain"},
		{name: "label excluded", flags: "--node-affinity-file $DIR/none", want: "no-matching-node"},
		{name: "a NOT_IN with a typo", flags: "--node-affinity-file $DIR/typo", want: "excludes-nothing?"},
		{name: "a NOT_IN that misses by a typo", flags: "--node-affinity-file $DIR/slip", want: "excludes-nothing"},
		{name: "shared", flags: "--node-group lent --node-project owner"},
		{name: "shared by number", flags: "--node-group lent --node-project owner", more: "behaviour: {shareByNumber: true}"},
		{name: "not shared", flags: "--node-group private --node-project owner", more: "behaviour: {shareByNumber: true}", want: "no-matching-node"},

		{name: "odd minimum", flags: "--node-group prod --min-node-cpu 3", want: "min-node-cpus"},
		{name: "minimum too high", flags: "--node-group prod --min-node-cpu 6", want: "min-node-cpus"},
		{name: "minimum too low", vm: "machineType: n2-custom-10-10240", flags: "--node-group prod --min-node-cpu 4", want: "min-node-cpus"},
		{name: "half rounds up", vm: "machineType: n2-custom-10-10240", flags: "--node-group prod --min-node-cpu half"},
		{name: "minimum on shared hosts", flags: "--min-node-cpu 2", want: "min-node-cpus"},
		{name: "no overcommit", flags: "--node-group plain --min-node-cpu 4", want: "overcommit-disabled"},
		{name: "a kept minimum", vm: "nodeGroup: prod, minNodeCpus: 2", flags: "--node-group plain", want: "overcommit-disabled"},
		{name: "a cleared minimum", vm: "nodeGroup: prod, minNodeCpus: 2", flags: "--node-group plain --clear-min-node-cpu"},

		{name: "restart in place", flags: "--node-group inplace", want: "maintenance-policy"},
		{name: "already TERMINATE", vm: "onHostMaintenance: TERMINATE", flags: "--node-group inplace"},
		{name: "migrate within", flags: "--node-group within"},
		{name: "pinned within", flags: "--node within-1", want: "group-policy"},
		{name: "all held back", flags: "--node-group lone", want: "no-capacity"},
		{name: "mixed policies", flags: "--node-affinity-file $DIR/mixed", want: "group-policy"},

		{name: "GPU", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", flags: "--node-group t4"},
		{name: "other GPU", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-p4", flags: "--node-group t4", want: "accelerators"},
		{name: "no GPU on the node", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", flags: "--node-group n1", want: "accelerators"},
		{name: "no GPU on the VM", vm: "machineType: n1-standard-4", flags: "--node-group t4", want: "accelerators"},
		{name: "GPU set to MIGRATE", vm: "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-t4", flags: "--node-group t4 --maintenance-policy MIGRATE", want: "maintenance-policy"},
		{name: "SSD", vm: "localSSDs: 2", flags: "--node-group ssd --discard-local-ssd true", want: "local-ssd?"},
		{name: "no SSD on the node", vm: "localSSDs: 2", flags: "--node-group prod --discard-local-ssd true", want: "local-ssd local-ssd?"},
		{name: "SSD, stopped", vm: "localSSDs: 2, status: TERMINATED", flags: "--node-group ssd"},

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
		{name: "licence, moving out", vm: "nodeGroup: prod, licenses: [byol]", flags: "--clear-node-affinities", want: "sole-tenant-license"},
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
		{name: "groups unreadable, allowed", flags: "--node-group lent --node-project owner --allow-unchecked", more: "denied: [{project: owner}]", want: "unchecked?"},
		{name: "nodes unreadable", more: "faults: [{call: nodeGroups.listNodes, kind: forbidden}]", want: "unchecked"},
		{name: "membership unknown", vm: "abandonedBy: web", more: "faults: [{call: instanceGroupManagers.listManagedInstances, kind: forbidden}]", want: "unchecked"},
		{name: "addresses unreadable", vm: "externalIPs: [reserved]", more: "faults: [{call: addresses.list, kind: forbidden}]", want: "unchecked"},
		{name: "policy unreadable", vm: "policies: [nightly]", more: "faults: [{call: resourcePolicies.get, kind: forbidden}]", want: "unchecked?"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			play(t, rulesWorld+"vms: [{name: vm, "+c.vm+"}]\n"+c.more, func(s *stage) {
				s.write("none", `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "env", "operator": "NOT_IN", "values": ["prod"]}]`)
				s.write("typo", `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "evn", "operator": "NOT_IN", "values": ["test"]}]`)
				s.write("slip", `[{"key": "env", "operator": "IN", "values": ["prod"]}, {"key": "evn", "operator": "NOT_IN", "values": ["prod"]}]`)
				s.write("mixed", `[{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["prod", "within"]}]`)
				if c.flags == "" {
					c.flags = "--node-group prod"
				}
				if blocked := strings.Count(c.want, "?") < len(strings.Fields(c.want)); blocked {
					r := s.do(3, "migrate vm "+c.flags).found("vm", c.want)
					s.wrote("", "")
					for _, f := range r.entry("vm").Findings {
						if f.Remedy == "" {
							t.Errorf("%s has no remedy", f.Code)
						}
					}
				} else {
					s.do(0, "migrate vm "+c.flags).gave("vm=moved").found("vm", c.want)
				}
			})
		})
	}
}

func TestDryRunAndRunAgree(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, count: 8}, {name: b, machineType: e2-standard-4}, {name: c}, {name: d, managedBy: web}]", func(s *stage) {
		dry := s.do(3, "migrate --all --node-group prod --dry-run").says("soletenant instance-groups migrate web --zone us-central1-a --project acme-prod --node-group prod")
		if real, planned := s.do(3, "migrate --all --node-group prod"), s.do(3, "plan --all --node-group prod"); real.Stdout != dry.Stdout || planned.Stdout != dry.Stdout {
			t.Errorf("they differ:\n%s\n%s", dry.Stdout, real.Stdout)
		}
		s.wrote("", "")
		if r := s.do(0, "migrate --all --node-group prod --skip-blocked"); r.count("moved") != 9 || r.count("blocked") != 2 {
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
		s.do(0, "plan --from-file $DIR/fleet --node-group prod --out $DIR/plan").found("b", "permission?").found("a-40", "")
		s.do(3, "apply $DIR/plan").found("b", "permission").found("a-40", "permission").says("roles/compute.instanceAdmin.v1")
		s.wrote("", "")
	})
}

func TestBusyVM(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]\nfaults: [{call: instances.stop, kind: queued, delay: 1h}]", func(s *stage) {
		s.do(5, "migrate vm --node-group prod --step-timeout 1m --state-dir $DIR/someone-else")
		s.do(3, "plan vm --node-group prod").found("vm", "busy")
	})
}
