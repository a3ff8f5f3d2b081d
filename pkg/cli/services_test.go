package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// unlabelledEstate has every kind of evidence, and sets that overlap.
const unlabelledEstate = `timing: {stop: 20s, start: 10s, boot: 35s, jitter: 3s}
vms:
- {name: shop, count: 9, guest: {serve: 20s}}
- {name: api, count: 4, machineType: n2-standard-16}
- {name: mail, count: 2, guest: {marker: none}}
- {name: ldap, count: 3, guest: {os: windows}}
- {name: nas-left, sharedDisks: [{name: files}]}
- {name: nas-right, sharedDisks: [{name: files}]}
- {name: gate, count: 2, extra: {canIpForward: true}}
- {name: sql, count: 2, machineType: n2-standard-32, metadata: {enable-wsfc: "true"}, guest: {os: windows, boot: 90s}}
- {name: batch, count: 6, machineType: n2-standard-8}
instanceGroups:
- {name: shop, members: [shop-1, shop-2, shop-3, shop-4, shop-5, shop-6, shop-7, shop-8, shop-9]}
- {name: ldap, members: [ldap-1, ldap-2, ldap-3]}
- {name: sql, members: [sql-1, sql-2]}
endpointGroups: [{name: api, members: [api-1, api-2, api-3, api-4]}, {name: admin, members: [api-1, shop-1]}]
backendServices:
- {name: shop, backends: [{group: shop}]}
- {name: api, region: us-central1, backends: [{group: api}]}
- {name: admin, backends: [{group: admin}]}
- {name: sql, region: us-central1, cluster: true, backends: [{group: sql}]}
targetPools: [{name: mail, members: [mail-1, mail-2]}]
routes: [{name: out-1, nextHop: gate-1}, {name: out-2, nextHop: gate-2}]
`

func TestThePlainCommandKeepsAnEstateUpAndApart(t *testing.T) {
	for _, parallel := range []string{"1", "7", "100%"} {
		t.Run(parallel, func(t *testing.T) {
			t.Parallel()
			play(t, unlabelledEstate+"groups: [{name: prod, nodes: 6}]", func(s *stage) {
				s.transport = s.Transport()
				move := "migrate --all --node-group prod --parallel " + parallel
				s.do(0, move)
				s.KeptServicesUp()
				s.do(0, "audit")
				s.writesNothing(move)

				s.Must(s.StopVM(testbed.Key("nas-left")))
				for _, vm := range s.VMs() {
					if vm.Name != "nas-right" && vm.Node == s.Named("nas-right").Node {
						s.Must(s.StopVM(vm.Key))
					}
				}
				s.Must(s.EditVM(testbed.Key("nas-left"), `{"scheduling": {"nodeAffinities": [`+
					`{"key": "compute.googleapis.com/node-name", "operator": "IN", "values": ["`+s.Named("nas-right").Node+`"]}]}}`))
				s.Must(s.StartVM(testbed.Key("nas-left")))
				s.do(4, "audit").Found("nas-right", "ha-shared-node").Says("shared disk files")
			})
		})
	}
}

func TestWhatSizeAdvisesKeepsAnEstateUpAndApart(t *testing.T) {
	t.Parallel()
	play(t, unlabelledEstate, func(s *stage) {
		s.transport = s.Transport()
		advised := regexp.MustCompile(`(?m)^ *soletenant (migrate .*)$`).FindStringSubmatch(s.run(0, "size --all").Stdout)
		s.do(0, advised[1]+" --parallel 30")
		s.KeptServicesUp()
		s.do(0, "audit")
		for _, vm := range s.VMs() {
			if strings.Contains(fmt.Sprint(vm.Affinities), "node-name") {
				t.Errorf("%s is tied to nodes, though each side could have a group", vm.Name)
			}
		}
		s.do(0, "rollback latest --parallel 30")
		s.KeptServicesUp()
	})
}

func TestTooFewNodesAreBlockedWithThePurchaseThatWouldDo(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: ant}, {name: bee}]\ninstanceGroups: [{name: g, members: [ant, bee]}]", func(s *stage) {
		s.do(3, "migrate --all --node-group prod").Found("ant", "ha-shared-node").Says("With --create-nodes 1")
		s.do(0, "plan --all --node-group prod --no-ha-spread").Found("ant", "ha-shared-node?")
		s.do(0, "migrate --all --node-group prod --create-nodes 1")
		s.do(0, "audit")
	})
}

func TestDeclaredPartnersAreRemembered(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 2}, {name: b, nodes: 2}]
vms: [{name: ant, labels: {ha: Main}}, {name: bee, labels: {ha: Main}}]`
	play(t, strings.ToLower(world), func(s *stage) {
		s.do(0, "migrate --all --node-group a --ha-group-label ha").Says("soletenant-ha-group=main")
		first := s.latestRun()
		colleague := s.onMachine("colleague")
		colleague.do(0, "migrate --all --node-group b --parallel 9 --canary 0")
		s.HaveAffinities("ant bee", "b b-1", "b b-2")
		colleague.run(0, "list").Says("main")
		colleague.do(0, "rollback latest")
		s.do(0, "rollback "+first)
		if labels := s.Named("ant").Labels; len(labels) != 1 || testbed.MostDownAtOnce(s.VMs()...) != 1 {
			t.Errorf("the labels are %v, and %d were down at once", labels, testbed.MostDownAtOnce(s.VMs()...))
		}
	})
}

func TestPartnersOfTwoProjectsOnOneNodeFailAnAudit(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: prod, nodes: 2, sharedWith: [team]}]
vms: [{name: ant, nodeGroup: prod, labels: {ha: db}}, {name: bee, project: team, nodeProject: acme-prod, nodeGroup: prod, labels: {ha: db}}]`, func(s *stage) {
		s.do(4, "audit --ha-group-label ha").Found("ant", "ha-shared-node")
	})
}

func TestSpreadVMsAreDrainedAndStaySpread(t *testing.T) {
	const pair = "vms: [{name: ant}, {name: bee}]\ninstanceGroups: [{name: g, members: [ant, bee]}]\n"
	for name, c := range map[string]struct {
		nodes int
		line  string
	}{
		"within its list":          {4, "nodes drain prod-1"},
		"to a node of its partner": {3, "nodes drain prod-2"},
		"its whole list":           {4, "nodes drain prod-1 prod-3"},
		"and their nodes deleted":  {4, "nodes consolidate --node-group prod --delete-nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, pair+fmt.Sprintf("groups: [{name: prod, nodes: %d}]", c.nodes), func(s *stage) {
				s.do(0, "migrate --all --node-group prod")
				s.do(0, c.line+" --parallel 9 --canary 0")
				for _, vm := range s.VMs() {
					if slices.Contains(strings.Fields(c.line), vm.Node) || vm.Node == "" {
						t.Errorf("%s is on %q", vm.Name, vm.Node)
					}
				}
				s.KeptServicesUp()
				s.do(0, "audit").Found("ant", "").Found("bee", "")
			})
		})
	}
	t.Run("with no other node", func(t *testing.T) {
		play(t, pair+prod, func(s *stage) {
			s.do(0, "migrate --all --node-group prod")
			s.do(3, "nodes drain prod-1").Says("keep it apart from its partners")
			s.Must(s.AddNodes(testbed.Key("prod"), 1))
			s.do(0, "nodes drain prod-1")
			s.do(0, "audit")
			s.do(0, "nodes drain prod-1 prod-3 --no-ha-spread")
			s.do(4, "audit")
		})
	})
}

func TestThePostMoveHookIsToldTheOutcome(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: good}, {name: bad, guest: {fault: panic, when: on-node}}, {name: late}]", func(s *stage) {
		var told []string
		s.shell = func(_ context.Context, _ string, environ []string, _ io.Writer) error {
			for _, variable := range environ {
				if outcome, isIt := strings.CutPrefix(variable, "SOLETENANT_OUTCOME="); isIt {
					told = append(told, outcome)
				}
			}
			return nil
		}
		s.do(4, "migrate good bad late --node-group prod --post-move undrain").Gave("bad=rolled-back good=moved late=skipped")
		if got := strings.Join(told, " "); got != "moved rolled-back" {
			t.Errorf("it was told %q", got)
		}
	})
}

// seated puts VMs on the nodes of group a, free to use any.
func seated(nodes int, residents string) string {
	var vms []string
	for resident := range strings.FieldsSeq(residents) {
		name, node, _ := strings.Cut(resident, "@")
		vms = append(vms, fmt.Sprintf("{name: %s, node: a-%s}", name, node))
	}
	return fmt.Sprintf("groups: [{name: a, nodes: %d}]\nvms: [%s]\n", nodes, strings.Join(vms, ", "))
}

func TestADrainCountsEachSetOnItsOwn(t *testing.T) {
	t.Parallel()
	play(t, seated(3, "cow@1 dog@1 ant@2 bee@2 elk@3")+"instanceGroups: [{name: g, members: [ant, cow]}, {name: h, members: [ant, bee, cow, dog, elk]}]", func(s *stage) {
		s.do(3, "nodes drain a-1").Says("has one of its partners")
		s.do(0, "nodes consolidate --node-group a")
		s.Wrote("", "")
	})
	play(t, seated(3, "ant@1 bee@2 cow@3")+"instanceGroups: [{name: g, members: [ant, bee]}, {name: h, members: [bee, cow]}]", func(s *stage) {
		s.do(0, "nodes consolidate --node-group a --delete-nodes")
		s.HasGroups("a=2")
		s.do(0, "audit")
	})
	play(t, seated(3, "ant@1 bee@2 cow@1")+"instanceGroups: [{name: g, members: [ant, bee]}, {name: h, members: [bee, cow]}]", func(s *stage) {
		s.do(0, "nodes drain a-1")
		s.do(0, "audit")
	})
	play(t, seated(3, "ant@1 bee@1 cow@1 dog@2 elk@2 fox@2 gnu@3 hen@3")+"instanceGroups: [{name: g, members: [ant, bee, cow, dog, elk, fox, gnu, hen]}]", func(s *stage) {
		s.do(0, "nodes drain a-1")
		s.do(0, "audit")
	})
}

func TestAVMInTwoSetsKeepsItsRoomWhileItWaits(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 3}, {name: b, nodes: 5}]
vms:
- {name: ant, machineType: n2-standard-16}
- {name: bee, machineType: n2-standard-32}
- {name: cow, machineType: n2-standard-32}
- {name: dog, machineType: n2-standard-16}
- {name: elk, machineType: n2-standard-32}
- {name: fox, machineType: n2-standard-48}
instanceGroups: [{name: g, members: [ant, cow, dog, elk, fox]}, {name: h, members: [ant, bee, dog, elk, fox]}]`
	play(t, world, func(s *stage) { s.do(0, "migrate --all --node-group a,b") })
}

func TestAPurchasePartsPartnersThatAreInTheGroupAlready(t *testing.T) {
	t.Parallel()
	play(t, seated(1, "ant@1 bee@1")+"instanceGroups: [{name: g, members: [ant, bee]}]", func(s *stage) {
		s.do(4, "audit")
		s.do(3, "migrate --all --node-group a").Says("With --create-nodes 1")
		s.do(0, "migrate --all --node-group a --create-nodes 1")
		s.do(0, "audit")
	})
}

func TestNoneIsNoHAGroup(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: ant, labels: {ha: none}}, {name: bee, labels: {ha: none}}]", func(s *stage) {
		s.do(0, "migrate --all --node-group prod --ha-group-label ha")
		s.Wrote("ant", moved)
	})
}

func TestADrainLeavesANodeThatTheUserChose(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: a, project: hosts, nodes: 3, sharedWith: [organization]}]\nvms: [{name: ant}, {name: bee}]\ninstanceGroups: [{name: g, members: [ant, bee]}]", func(s *stage) {
		s.do(0, "migrate ant --node a-1 --node-project hosts")
		s.do(0, "migrate bee --node a-2 --node-project hosts")
		s.do(3, "nodes drain a-1 --project hosts").Found("ant", "keeps-node")
	})
}

func TestSizeSaysWhichPartnersItCouldNotSee(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: ant}]\nfaults: [{call: backendServices.aggregatedList, kind: forbidden}]", func(s *stage) {
		s.do(0, "size --all").Says("partners that only this shows are unknown")
	})
}

func TestAVMThatMovesStoppedIsLeftRoomToStart(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 2}]
vms:
- {name: ant, machineType: n2-standard-32}
- {name: bee, machineType: n2-standard-48}
- {name: cow, machineType: n2-standard-32}
- {name: dog, machineType: n2-standard-48}
- {name: elk, machineType: n2-standard-48}
- {name: fox, machineType: n2-standard-8}
- {name: gnu, machineType: n2-standard-8}
- {name: hen, machineType: n2-standard-48}
- {name: ibis, machineType: n2-standard-32}
- {name: jay, machineType: n2-standard-48, status: TERMINATED}
instanceGroups: [{name: g, members: [bee, hen]}, {name: h, members: [bee, dog, elk, gnu]}]`
	play(t, world, func(s *stage) {
		s.do(0, "migrate --all --node-group a --parallel 20 --create-nodes 4")
		s.do(0, "audit")
	})
}

func TestAVMLeavesTheNodeThatUnselectedPartnersFill(t *testing.T) {
	t.Parallel()
	play(t, seated(4, "ant@1 bee@1 cow@2 dog@1")+"instanceGroups: [{name: g, members: [ant, bee, cow, dog]}]", func(s *stage) {
		s.do(0, "migrate bee cow --node-group a")
		s.do(0, "audit")
	})
}

func TestOverlappingSetsAreFinishedAroundThoseThatHaveMoved(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: prod, nodes: 5}]
vms: [{name: ant}, {name: bee}, {name: cat}, {name: dog}, {name: eel}]
instanceGroups: [{name: pair, members: [ant, bee]}, {name: trio, members: [cat, dog, eel]}, {name: both, members: [bee, cat]}]`
	play(t, world, func(s *stage) {
		s.do(0, "migrate --all --node-group prod")
		s.do(0, "rollback latest --only ant,dog,eel")
		s.do(0, "migrate --all --node-group prod").Gave("ant=moved bee=unchanged cat=unchanged dog=moved eel=moved")
		s.do(0, "audit")
	})
}

func TestAnAccentNamesOneHAGroupHoweverItIsEncoded(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: ant}, {name: bee}]", func(s *stage) {
		s.write("rows.csv", "name,ha_group\nant,caf\u00e9\nbee,cafe\u0301\n")
		s.do(0, "migrate --from-file $DIR/rows.csv --node-group prod")
		s.HaveAffinities("ant bee", "prod prod-1", "prod prod-2")
	})
}
