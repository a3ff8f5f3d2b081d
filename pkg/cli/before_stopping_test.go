package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These tests are about what has to be known before a stop: keys, quota, what a stop loses, and whether there is a way back.

func TestADisabledKeyStopsNothing(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: a}, {name: b, diskKey: kms}]\n"
	for _, behaviour := range []string{"", "behaviour: {keysLackVersions: true}"} {
		play(t, world+behaviour, func(s *stage) {
			s.SetKeyState(sim.DefaultProject, "DISABLED")
			s.do(3, "migrate b --node-group prod").found("b", "cannot-restart").says("cryptoKeyVersions/1, is DISABLED")
			s.do(0, "migrate b --node-group prod --method live").gave("b=moved")
			s.stopped("b", 0)
		})
	}
	t.Run("it is disabled during the run", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.After, "instances.stop", "a", func() { s.SetKeyState(sim.DefaultProject, "DESTROY_SCHEDULED") })
			s.do(4, "migrate a b --node-group prod").gave("a=moved b=blocked")
			s.wrote("b", "")
		})
	})
	t.Run("Cloud KMS has no override of its own", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS=")
			s.do(0, "migrate b --node-group prod").found("b", "unchecked?").says("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS")
			if calls := s.called("cryptoKeyVersions.get"); calls > 0 {
				t.Errorf("it was called %d times", calls)
			}
		})
	})
}

func TestAVMLeavesItsNodeOnlyWithQuota(t *testing.T) {
	t.Parallel()
	const leave = "migrate --all --clear-node-affinities"
	for _, metric := range []string{"N2_CPUS", "CPUS_ALL_REGIONS"} {
		play(t, oneNode+"cpuQuota: {"+metric+": 86}\nvms: [{name: vm, count: 2, nodeGroup: prod}]", func(s *stage) {
			s.do(3, leave).gave("vm-1=restart vm-2=blocked").found("vm-2", "quota").says(metric)
			s.wrote("", "")
			s.do(4, leave+" --allow-unchecked").gave("vm-1=moved vm-2=rolled-back")
		})
	}
	t.Run("in a rollback", func(t *testing.T) {
		play(t, oneNode+"cpuQuota: {N2_CPUS: 84}\nvms: [{name: a}]", func(s *stage) {
			s.do(0, "migrate a --node-group prod")
			s.must(s.AddVM(compute.VM{Name: "newcomer"}))
			s.withoutWrites(func() { s.do(3, "rollback latest").says("N2_CPUS") })
		})
	})
}

func TestNodesWithGPUsNeedQuotaForThose(t *testing.T) {
	t.Parallel()
	const purchase = "plan --all --node-group prod --create-nodes 1"
	play(t, "cpuQuota: {NVIDIA_T4_GPUS: 4}\nvms: [{name: a, machineType: n1-standard-8, gpus: 1}]", func(s *stage) {
		s.do(3, purchase).says("need 4 of the quota NVIDIA_T4_GPUS")
	})
	play(t, "cpuQuota: {A2_CPUS: 0}\nvms: [{name: a, machineType: a2-highgpu-1g}]", func(s *stage) {
		s.run(0, purchase).says("Google may ask only for GPU quota", "not known after")
	})
}

func TestThePriceOfANodeHasItsGPUs(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: a, machineType: n1-standard-8, gpus: 1, gpuType: nvidia-tesla-v100}]", func(s *stage) {
		const cpusAndMemory, gpus = 1.1 * 730 * (96*0.031611 + 624*0.004237), 8 * 730 * 2.48
		cost := s.do(0, "plan --all --node-group prod --create-nodes 1").Report(t).Cost
		if got, want := fmt.Sprintf("%.0f", cost.MonthlyAfter), fmt.Sprintf("%.0f", cpusAndMemory+gpus); got != want {
			t.Errorf("the node costs $%s, want $%s", got, want)
		}
	})
}

func TestANewTypeMustSuitTheVMsSettings(t *testing.T) {
	t.Parallel()
	const tier1 = "extra: {networkPerformanceConfig: {totalEgressBandwidthTier: TIER_1}}"
	for _, c := range []struct{ vm, refused, says, allowed string }{
		{"externalIPs: [none, none, none, none]", "n2-standard-2", "4 network interfaces", "n2-highmem-4"},
		{"extra: {advancedMachineFeatures: {visibleCoreCount: 5}}", "n2-standard-8", "visibleCoreCount", "n2-standard-16"},
		{"extra: {advancedMachineFeatures: {visibleCoreCount: 5}}", "n2-standard-64", "visibleCoreCount", "n2-standard-32"},
		{tier1, "n2-standard-16", "Tier_1", "n2-standard-32"},
	} {
		play(t, prod+"vms: [{name: vm, machineType: n2-highmem-32, "+c.vm+"}]", func(s *stage) {
			s.do(3, "migrate vm --node-group prod --machine-type "+c.refused).found("vm", "machine-type").says(c.says)
			s.do(0, "migrate vm --node-group prod --machine-type "+c.allowed).gave("vm=moved")
		})
	}
}

func TestAnEphemeralIPv6AddressCanBeKept(t *testing.T) {
	t.Parallel()
	for flag, isKept := range map[string]bool{"promote": true, "release": false} {
		play(t, prod+"vms: [{name: a, externalIPs: [reserved], externalIPv6: ephemeral}]", func(s *stage) {
			before := s.vm("a").ExternalIPs
			s.do(0, "migrate a --node-group prod --ephemeral-ip "+flag).gave("a=moved").found("a", "ephemeral-ip?")
			if after := s.vm("a").ExternalIPs; len(after) != 2 || slices.Equal(before, after) != isKept {
				t.Errorf("with %s, %v became %v", flag, before, after)
			}
		})
	}
}

func TestALimitedRunDurationIsNoted(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, scheduling: {maxRunDuration: {seconds: "7200"}, instanceTerminationAction: STOP}}]`, func(s *stage) {
		s.do(0, "plan a --node-group prod").found("a", "").says("max-run-duration")
	})
}

const partnerMetadata = "beta: {partnerMetadata: {iam.googleapis.com: {entries: {identity: kept}}}}"

func (s *stage) hasPartnerMetadata(name string) {
	s.t.Helper()
	if !s.vm(name).HasBetaSettings {
		s.t.Errorf("%s has lost its partner metadata", name)
	}
}

func TestALiveMoveKeepsWhatOnlyTheBetaAPIShows(t *testing.T) {
	t.Parallel()
	const world, move = prod + "vms: [{name: a, " + partnerMetadata + "}, {name: b}]\n", "migrate a b --node-group prod --method live"
	for _, faults := range []string{"", "faults: [{call: beta.instances.get, kind: proxy-404, for: 3s}]", "faults: [{call: beta.instances.get, kind: proxy-403, for: 8s}]"} {
		play(t, world+faults, func(s *stage) {
			s.do(0, move).gave("a=moved b=moved")
			s.wrote("b", "update")
			s.do(0, "nodes drain "+s.vm("a").Node)
			s.hasPartnerMetadata("a")
		})
	}
	t.Run("it cannot be read", func(t *testing.T) {
		play(t, world+"faults: [{call: beta.instances.get, kind: forbidden}]", func(s *stage) {
			s.do(4, move).gave("a=failed b=skipped").says("only the beta API shows")
			s.wrote("", "")
		})
	})
	t.Run("an endpoint that has no beta API", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.transport = onlyVersion1{s.transport}
			s.do(0, move).gave("a=moved b=moved")
		})
	})
}

// onlyVersion1 is a gateway that forwards one version of the API.
type onlyVersion1 struct{ http.RoundTripper }

func (g onlyVersion1) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, "/beta/") {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	return g.RoundTripper.RoundTrip(request)
}

func TestACopyThatWouldLackASettingIsRefused(t *testing.T) {
	t.Parallel()
	play(t, prod+`templates:
- {name: secret, `+partnerMetadata+`}
- {name: plain, beta: {displayDevice: {enableDisplay: false}}}
managedGroups: [{name: web, size: 1, template: secret}]
clusters: [{name: main, pools: [{name: apps, size: 1, beta: {ephemeralStorageConfig: {localSsdCount: 1}}}]}]`, func(s *stage) {
		s.do(3, "instance-templates clone secret --node-group prod").found("secret", "beta-settings").says("partnerMetadata")
		s.do(3, moveGroup+" --rollout none").found("web", "beta-settings")
		s.do(3, movePool+" --skip-drain").says("config.ephemeralStorageConfig")
		s.do(0, "instance-templates clone plain --node-group prod").found("plain", "")
	})
}

func TestARunningVMIsNotStoppedForAnUndoThatHasNoRoom(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: old, nodes: 1}, {name: large, nodes: 1}]\nvms: [{name: a, nodeGroup: old, machineType: n2-standard-48}]"
	play(t, world, func(s *stage) {
		r := s.withReplicas()
		s.killInHook(r, "a", "migrate a --node-group large --health-check up")
		s.must(s.AddVM(compute.VM{Name: "newcomer", NodeGroup: "old", MachineType: "n2-standard-48"}))
		r.fallSick("a")
		s.do(4, "resume --health-check up").gave("a=incomplete").says("it was left running")
		s.is("a", "RUNNING large")
		s.stopped("a", 1)
	})
}

func TestAQuotaOfTheWholeProjectCountsToo(t *testing.T) {
	t.Parallel()
	for move, world := range map[string]string{
		"a --clear-node-affinities --machine-type n2-standard-32": "cpuQuota: {CPUS_ALL_REGIONS: 8}\nvms: [{name: a}]",
		"a --node-group prod --create-nodes 1":                    "cpuQuota: {CPUS_ALL_REGIONS: 32}\nvms: [{name: a}]",
		"a --node-group prod": "cpuQuota: {CPUS_ALL_REGIONS: 150}\ngroups: [{name: prod, nodes: 1, maxNodes: 3}]\n" +
			"vms: [{name: a}, {name: full, nodeGroup: prod, machineType: n2-standard-80}]",
	} {
		play(t, world, func(s *stage) {
			s.do(3, "migrate "+move).says("CPUS_ALL_REGIONS")
			s.wrote("", "")
		})
	}
}
