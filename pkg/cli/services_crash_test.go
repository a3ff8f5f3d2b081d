package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

const (
	// These pairs have no labels. Their VMs follow.
	unbalancedPair   = prod + "instanceGroups: [{name: shop, members: [left, right]}]\n"
	balancedPair     = unbalancedPair + "backendServices: [{name: shop, backends: [{group: shop}]}]\n"
	slowGuests       = "vms: [{name: left, guest: {boot: 150s, serve: 30s}}, {name: right, guest: {boot: 150s, serve: 30s}}]\n"
	moveLeftAndRight = "migrate left right --node-group prod --parallel 2 --canary 0"

	declaredPair     = prod + "vms: [{name: left, labels: {ha: db}}, {name: right, labels: {ha: db}}]\n"
	moveDeclaredPair = moveLeftAndRight + " --ha-group-label ha"
)

// letHealthSettle gives the load balancers time to find the VMs healthy.
func letHealthSettle() { time.Sleep(time.Hour) }

// pairStayedUp checks that one of the two served throughout, that no boot was cut short, and that both end well in a group.
func (s *stage) pairStayedUp(group string) {
	s.t.Helper()
	pair := []string{"left", "right"}
	s.checkServiceStayedUp(pair)
	s.checkSecretIsKept()
	for _, name := range pair {
		if vm := s.Named(name); !vm.Serving || groupOf(vm) != group || vm.StopsWhileBooting > 0 {
			s.t.Errorf("%s ends in %q (serving: %t), after %d stops in a boot", name, groupOf(vm), vm.Serving, vm.StopsWhileBooting)
		}
	}
}

// afterAKill runs a test for each way to go on with a run, with the group in which that leaves its VMs.
func afterAKill(t *testing.T, test func(t *testing.T, next, group string)) {
	t.Parallel()
	for next, group := range map[string]string{"resume": "prod", "rollback": ""} {
		t.Run(next, func(t *testing.T) {
			t.Parallel()
			test(t, next+" latest", group)
		})
	}
}

// beganNoRun reports whether the kill came before the run, and checks that nothing was written then.
func (s *stage) beganNoRun() bool {
	s.t.Helper()
	if s.latestRun() != "" {
		return false
	}
	s.Wrote("", "")
	return true
}

func TestAFoundPairServesThroughAKillAtAnyMoment(t *testing.T) {
	afterAKill(t, func(t *testing.T, next, group string) {
		for name, world := range map[string]string{
			"load balancer":       balancedPair + slowGuests,
			"stale load balancer": balancedPair + slowGuests + "behaviour: {stoppedHealth: stale, serialKeepsOldBoot: true}\n",
			"instance group":      unbalancedPair + strings.ReplaceAll(slowGuests, ", serve: 30s", ""),
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				killsInABoot := 0
				sweep(t, world, func(s *stage, moment int) bool {
					letHealthSettle()
					killed := s.killAt(moment, moveLeftAndRight)
					if s.beganNoRun() {
						return killed
					}
					if slices.ContainsFunc(s.VMs(), func(vm compute.VMState) bool { return vm.Status == compute.Running && !vm.Serving }) {
						killsInABoot++
					}
					s.do(0, next)
					s.pairStayedUp(group)
					return killed
				})
				if killsInABoot == 0 {
					t.Error("no kill came during a boot")
				}
			})
		}
	})
}

func (s *stage) pairIsLabelled(want string) {
	s.t.Helper()
	for _, vm := range s.VMs() {
		if label, has := vm.Labels[haGroupLabel]; label != want || has != (want != "") || vm.Labels["ha"] != "db" {
			s.t.Errorf("%s has the labels %v, want %s=%q", vm.Name, vm.Labels, haGroupLabel, want)
		}
	}
}

func TestTheLabelFollowsItsMoveThroughAKillAtAnyMoment(t *testing.T) {
	afterAKill(t, func(t *testing.T, next, group string) {
		for _, method := range []string{"restart", "auto"} {
			t.Run(method, func(t *testing.T) {
				t.Parallel()
				sweep(t, declaredPair, func(s *stage, moment int) bool {
					killed := s.killAt(moment, moveDeclaredPair+" --method "+method)
					if s.beganNoRun() {
						return killed
					}
					s.do(0, next)
					s.settle()
					s.pairStayedUp(group)
					s.pairIsLabelled(map[string]string{"prod": "db"}[group])
					return killed
				})
			})
		}
	})
}

func TestAKilledRollbackStillRemovesTheLabel(t *testing.T) {
	t.Parallel()
	sweep(t, declaredPair, func(s *stage, moment int) bool {
		s.do(0, moveDeclaredPair)
		s.pairIsLabelled("db")
		killed := s.killAt(moment, "rollback latest")
		s.do(0, "rollback latest").Gave("left=rolled-back right=rolled-back")
		s.settle()
		s.pairStayedUp("")
		s.pairIsLabelled("")
		return killed
	})
}

func TestAPostMoveHookIsOwedAfterAKillAtAnyMoment(t *testing.T) {
	afterAKill(t, func(t *testing.T, next, group string) {
		sweep(t, balancedPair+"vms: [{name: left}, {name: right}]\n", func(s *stage, moment int) bool {
			letHealthSettle()
			hooks, f := newRotation(s, true), &fuse{at: moment, losesWrites: moment%3 == 0}
			s.OnCall(hooks.watch)
			s.shell = hooks.shellFor(f)
			remove := s.arm(f)
			s.try(moveLeftAndRight + rotationHooks + " --quiet")
			remove()
			if s.beganNoRun() {
				return f.blown()
			}
			s.shell = hooks.shellFor(&fuse{})
			s.do(0, next+rotationHooks)
			hooks.checkNothingIsOwed()
			s.pairStayedUp(group)
			if group == "prod" && len(hooks.isOwed) != 2 {
				s.t.Errorf("the hooks ran only for %v", hooks.isOwed)
			}
			return f.blown()
		})
	})
}

func TestAGuestThatPanicsIsPutBackAfterAKillAtAnyMoment(t *testing.T) {
	afterAKill(t, func(t *testing.T, next, _ string) {
		sweep(t, balancedPair+"vms: [{name: left, guest: {boot: 40s, fault: panic}}, {name: right}]\n", func(s *stage, moment int) bool {
			letHealthSettle()
			killed := s.killAt(moment, moveLeftAndRight+" --max-failures 0")
			if s.beganNoRun() {
				return killed
			}
			if strings.HasPrefix(next, "resume") {
				s.resumeAfterAPanic()
			}
			s.do(0, "rollback latest")
			s.pairStayedUp("")
			return killed
		})
	})
}

func (s *stage) resumeAfterAPanic() {
	s.t.Helper()
	r := s.do(4, "resume latest")
	s.checkSecretIsKept(r.Stdout, r.Stderr)
	left, outcome := s.Named("left"), r.Entry("left").Outcome
	if !left.Boots[0].Finished.IsZero() {
		s.t.Error("the guest did not panic")
	}
	if outcome != "rolled-back" || groupOf(left) != "" {
		s.t.Errorf("left is %s in %q\n%s", outcome, groupOf(left), r.Stderr)
	}
}
