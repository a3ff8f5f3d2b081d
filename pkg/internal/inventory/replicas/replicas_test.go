package replicas_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const (
	groups  = "groups: [{name: prod, nodes: 4}, {name: prod, zone: us-central1-b, nodes: 4}]\n"
	twoVMs  = "vms: [{name: ant}, {name: bee}, {name: other}]\n"
	oneEach = "vms: [{name: ant}, {name: bee, zone: us-central1-b}]\n"
)

// setsOf describes a VM's sets by their kinds and evidence.
func setsOf(e testbed.Entry) string {
	var sets []string
	for _, set := range e.PartnerSets {
		sets = append(sets, set.Kind+": "+set.Evidence)
	}
	slices.Sort(sets)
	return strings.Join(sets, "; ")
}

func TestEvidenceCountsWhetherOrNotThePartnerIsSelected(t *testing.T) {
	const forwards, wsfc = "extra: {canIpForward: true}", "metadata: {enable-wsfc: 'true'}"
	both := func(fields string) string { return "vms: [{name: ant, " + fields + "}, {name: bee, " + fields + "}]\n" }
	for name, c := range map[string]struct{ world, want string }{
		"nothing": {twoVMs, ""},
		"a global service over two zones": {oneEach + `instanceGroups: [{name: g, members: [ant]}, {name: g, zone: us-central1-b, members: [bee]}]
backendServices: [{name: shop, backends: [{group: g}, {group: g, zone: us-central1-b}]}]`, "shown: backend service shop"},
		"a regional service of endpoints": {twoVMs + `endpointGroups: [{name: g, members: [ant, bee, ant], bareNames: true}]
backendServices: [{name: shop, region: us-central1, backends: [{group: g}]}]`, "shown: backend service shop"},
		"one group in two services": {twoVMs + `instanceGroups: [{name: g, members: [ant, bee]}]
backendServices: [{name: in, backends: [{group: g}]}, {name: out, backends: [{group: g}]}]`, "shown: backend service in; shown: backend service out"},
		"a target pool":          {oneEach + "targetPools: [{name: shop, members: [ant, us-central1-b/bee, gone]}]", "shown: target pool shop"},
		"a pool and a backup":    {twoVMs + "targetPools: [{name: shop, members: [bee], backupPool: spare}, {name: spare, members: [ant]}]", "shown: target pool shop"},
		"an instance group":      {twoVMs + "instanceGroups: [{name: g, members: [ant, bee]}]", "shown: instance group g"},
		"a disk that both write": {both("sharedDisks: [{name: quorum}]"), "shown: shared disk quorum"},
		"a disk that both read":  {both("sharedDisks: [{name: media, readOnly: true}]"), ""},
		"next hops": {both(forwards) + "routes: [{name: r1, nextHop: ant}, {name: r2, nextHop: bee, byAddress: true, priority: 900}]",
			"shown: next hops for 0.0.0.0/0 in network default"},
		"next hops for different places": {both(forwards) + "routes: [{name: r1, nextHop: ant}, {name: r2, nextHop: bee, destRange: 10.9.0.0/16}]", ""},
		"a cluster's address":            {both("metadata: {wsfc-addrs: 10.0.0.9}"), "shown: failover cluster of ant"},
		"a cluster's mark alone":         {both(wsfc), "guessed: metadata of a failover cluster"},
		"a remembered label":             {both("labels: {soletenant-ha-group: db}"), "declared: HA group db"},
		"an opt-out":                     {"vms: [{name: ant, labels: {soletenant-ha-group: none}}, {name: bee}]\ninstanceGroups: [{name: g, members: [ant, bee]}]", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, groups+c.world, func(s *scene.Stage) {
				for _, selection := range []scene.Ask{nil, scene.Named("ant")} {
					planned := s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), scene.AllowUnchecked, selection)
					if got := setsOf(planned.Entry("ant")); got != c.want || strings.Contains(planned.Stdout, "service-outage") {
						t.Errorf("got %q, want %q\n%+v", got, c.want, planned.Entry("ant").Findings)
					}
				}
			})
		})
	}
}

func TestNamesAreAGuessForTwoOrThree(t *testing.T) {
	t.Parallel()
	for names, isGuessed := range map[string]bool{
		"web-1 web-2": true, "web1 web2 web3": true, "db-a db-b": true, "db-primary db-replica": true, "db-primary db-replica-2": true, "db db-replica": true,
		"web-1 web-2 web-3 web-4": false, "web-1 app-1": false, "web-1 webshop-2": false, "cat car": false,
	} {
		first := strings.Fields(names)[0]
		scene.Play(t, groups+"vms: [{name: "+strings.ReplaceAll(names, " ", "}, {name: ")+"}]", func(s *scene.Stage) {
			for _, selection := range []scene.Ask{nil, scene.Named(first)} {
				if got := setsOf(s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), selection).Entry(first)); strings.HasPrefix(got, "guessed") != isGuessed {
					t.Errorf("%s: %q", names, got)
				}
			}
		})
	}
}

func TestAReadThatFailsSaysWhatIsUnknown(t *testing.T) {
	t.Parallel()
	for call, unknown := range map[string]string{
		"backendServices.aggregatedList": "the backend services of project acme-prod",
		"targetPools.aggregatedList":     "the target pools of project acme-prod",
	} {
		scene.Play(t, groups+twoVMs+"faults: [{call: "+call+", kind: forbidden}]", func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod")).Says(unknown, "partners that only this shows are unknown")
		})
		// Planning again would find the partners that this plan would stop together.
		scene.Play(t, groups+twoVMs+"faults: [{call: "+call+", kind: '503'}]", func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Plan, scene.To("prod")).Says(unknown)
			s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), scene.AllowUnchecked)
		})
	}
}
