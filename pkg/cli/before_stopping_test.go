package cli

import (
	"net/http"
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
			s.do(3, "migrate b --node-group prod").Found("b", "cannot-restart").Says("cryptoKeyVersions/1, is DISABLED")
			s.do(0, "migrate b --node-group prod --method live").Gave("b=moved")
			s.stopped("b", 0)
		})
	}
	t.Run("it is disabled during the run", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.After, "instances.stop", "a", func() { s.SetKeyState(sim.DefaultProject, "DESTROY_SCHEDULED") })
			s.do(4, "migrate a b --node-group prod").Gave("a=moved b=blocked")
			s.Wrote("b", "")
		})
	})
	t.Run("Cloud KMS has no override of its own", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS=")
			s.do(0, "migrate b --node-group prod").Found("b", "unchecked?").Says("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS")
			if calls := s.Called("cryptoKeyVersions.get"); calls > 0 {
				t.Errorf("it was called %d times", calls)
			}
		})
	})
}

func TestNodesWithGPUsNeedQuotaForThose(t *testing.T) {
	t.Parallel()
	const purchase = "plan --all --node-group prod --create-nodes 1"
	play(t, "cpuQuota: {NVIDIA_T4_GPUS: 4}\nvms: [{name: a, machineType: n1-standard-8, gpus: 1}]", func(s *stage) {
		s.do(3, purchase).Says("need 4 of the quota NVIDIA_T4_GPUS")
	})
	play(t, "cpuQuota: {A2_CPUS: 0}\nvms: [{name: a, machineType: a2-highgpu-1g}]", func(s *stage) {
		s.run(0, purchase).Says("Google may ask only for GPU quota", "not known after")
	})
}

const partnerMetadata = "beta: {partnerMetadata: {iam.googleapis.com: {entries: {identity: kept}}}}"

func (s *stage) hasPartnerMetadata(name string) {
	s.t.Helper()
	if !s.Named(name).HasBetaSettings {
		s.t.Errorf("%s has lost its partner metadata", name)
	}
}

func TestALiveMoveKeepsWhatOnlyTheBetaAPIShows(t *testing.T) {
	t.Parallel()
	const world, move = prod + "vms: [{name: a, " + partnerMetadata + "}, {name: b}]\n", "migrate a b --node-group prod --method live"
	for _, faults := range []string{"", "faults: [{call: beta.instances.get, kind: proxy-404, for: 3s}]", "faults: [{call: beta.instances.get, kind: proxy-403, for: 8s}]"} {
		play(t, world+faults, func(s *stage) {
			s.do(0, move).Gave("a=moved b=moved")
			s.Wrote("b", "update")
			s.do(0, "nodes drain "+s.Named("a").Node)
			s.hasPartnerMetadata("a")
		})
	}
	t.Run("it cannot be read", func(t *testing.T) {
		play(t, world+"faults: [{call: beta.instances.get, kind: forbidden}]", func(s *stage) {
			s.do(4, move).Gave("a=failed b=skipped").Says("only the beta API shows")
			s.Wrote("", "")
		})
	})
	t.Run("an endpoint that has no beta API", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.transport = onlyVersion1{s.transport}
			s.do(0, move).Gave("a=moved b=moved")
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
		s.do(3, "instance-templates clone secret --node-group prod").Found("secret", "beta-settings").Says("partnerMetadata")
		s.do(3, moveGroup+" --rollout none").Found("web", "beta-settings")
		s.do(3, movePool+" --skip-drain").Says("config.ephemeralStorageConfig")
		s.do(0, "instance-templates clone plain --node-group prod").Found("plain", "")
	})
}

func TestARunningVMIsNotStoppedForAnUndoThatHasNoRoom(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: old, nodes: 1}, {name: large, nodes: 1}]\nvms: [{name: a, nodeGroup: old, machineType: n2-standard-48}]"
	play(t, world, func(s *stage) {
		r := s.withReplicas()
		s.killInHook(r, "a", "migrate a --node-group large --health-check up")
		s.Must(s.AddVM(compute.VM{Name: "newcomer", NodeGroup: "old", MachineType: "n2-standard-48"}))
		r.fallSick("a")
		s.do(4, "resume --health-check up").Gave("a=incomplete").Says("it was left running")
		s.Is("a", "RUNNING large")
		s.stopped("a", 1)
	})
}
