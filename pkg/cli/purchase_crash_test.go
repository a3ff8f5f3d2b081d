package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// Each needs two more nodes than it has, and converts its VMs.
var purchaseWorlds = map[string]struct{ groups, before string }{
	"create":    {"", ""},
	"grow":      {"groups: [{name: prod}]\n", "prod=0"},
	"autoscale": {"groups: [{name: prod, maxNodes: 9}]\n", "prod=0"},
}

const (
	purchaseVMs  = "vms: [{name: a, machineType: n1-standard-64}, {name: b, machineType: e2-standard-32, status: TERMINATED}]\n"
	purchaseMove = buy + "9 --machine-series n2"
)

func (s *stage) isBoughtOnceAndMoved() {
	s.t.Helper()
	s.settle()
	s.HasGroups("prod=2")
	s.Is("a", "RUNNING prod")
	s.IsA("b", "n2-standard-32")
	if a := s.Named("a"); s.everMade() != 2 || a.Stops != 1 || a.MachineType != "n2-custom-64-245760" {
		s.t.Errorf("%d nodes were made; a is a %s, and was stopped %d times", s.everMade(), a.MachineType, a.Stops)
	}
}

func (s *stage) isAsBeforeThePurchase(groups string) {
	s.t.Helper()
	s.settle()
	s.HasGroups(groups)
	s.Is("a", "RUNNING")
	s.IsA("a", "n1-standard-64")
	s.IsA("b", "e2-standard-32")
	if len(s.NodeTemplates()) != len(s.NodeGroups()) {
		s.t.Errorf("%d templates are left", len(s.NodeTemplates()))
	}
}

func TestAKillNeverBuysANodeTwice(t *testing.T) {
	for name, c := range purchaseWorlds {
		for _, meanwhile := range []string{"at once", "operations expired", "operations cannot be listed"} {
			for _, next := range []string{"resume", "rollback"} {
				t.Run(name+", "+next+", "+meanwhile, func(t *testing.T) {
					t.Parallel()
					world := c.groups + purchaseVMs + fmt.Sprintf("behaviour: {noOperationList: %t}", meanwhile == "operations cannot be listed")
					isPlainest := name == "create" && next == "resume" && meanwhile == "at once"
					sweepWhollyIf(isPlainest, t, world, func(s *stage, moment int) bool {
						killed := s.killAt(moment, "migrate"+purchaseMove)
						if s.latestRun() == "" {
							s.Wrote("", "")
							return killed
						}
						// The VMs' own steps are tried under each of these elsewhere.
						goesOn := killed && (meanwhile == "at once" && name == "create" || len(s.Writes("a")) == 0)
						if meanwhile == "operations expired" {
							s.settle()
							s.ExpireOperations()
						}
						if next == "resume" {
							s.do(0, "resume latest")
							s.isBoughtOnceAndMoved()
						} else {
							s.do(0, "rollback latest --delete-nodes")
							s.isAsBeforeThePurchase(c.before)
						}
						return goesOn
					})
				})
			}
		}
	}
}

func TestAKillAndALostJournalNeverBuyANodeTwice(t *testing.T) {
	for name, c := range purchaseWorlds {
		for _, next := range []string{"apply $DIR/plan --recover", "migrate" + purchaseMove} {
			t.Run(name+", "+next[:5], func(t *testing.T) {
				t.Parallel()
				sweep(t, c.groups+purchaseVMs, func(s *stage, moment int) bool {
					s.do(0, "plan"+purchaseMove+" --out $DIR/plan")
					killed := s.killAt(moment, "apply $DIR/plan")
					s.loseJournals()
					if atVMs := len(s.Writes("a"))+len(s.Writes("b")) > 0; atVMs && (name != "create" || strings.HasPrefix(next, "migrate")) {
						return false
					}
					s.do(0, next)
					s.isBoughtOnceAndMoved()
					return killed
				})
			})
		}
	}
}

func TestAKilledDeletionIsFinishedByRunningItAgain(t *testing.T) {
	for name, c := range purchaseWorlds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweep(t, c.groups+purchaseVMs, func(s *stage, moment int) bool {
				s.do(0, "migrate"+purchaseMove)
				if name != "create" {
					s.do(0, "rollback latest")
				}
				killed := s.killAt(moment, "rollback latest --delete-nodes")
				s.do(0, "rollback latest --delete-nodes")
				s.do(0, "resume latest")
				s.isAsBeforeThePurchase(c.before)
				return killed
			})
		})
	}
}

// The reply is lost, and by the retry Google has forgotten the request id.
func TestARetryAfterTheOperationHasExpiredBuysNothing(t *testing.T) {
	t.Parallel()
	play(t, purchaseWorlds["grow"].groups+purchaseVMs+"faults: [{call: nodeGroups.addNodes, kind: lost-reply, times: 1}]", func(s *stage) {
		s.when(core.After, "nodeGroups.addNodes", "", func() {
			s.settle()
			s.ExpireOperations()
		})
		s.do(0, "migrate"+purchaseMove)
		s.isBoughtOnceAndMoved()
		s.do(0, "rollback latest --delete-nodes")
		s.isAsBeforeThePurchase("prod=0")
	})
}
