package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const behindABalancer = "instanceGroups: [{name: g, members: [a, b]}]\nbackendServices: [{name: shop, backends: [{group: g}]}]\n"

func checksOf(e testbed.Entry) string {
	var checks []string
	for _, check := range e.Health {
		checks = append(checks, check.Check+"="+check.Result)
	}
	return strings.Join(checks, " ")
}

func TestAMoveEndsWhenTheBootDoes(t *testing.T) {
	guests := []string{
		"marker: scripts", "marker: no-scripts", "marker: python", "marker: systemd", "marker: cloud-init", "marker: login",
		"os: windows", "os: windows, marker: no-scripts", "fault: recovers", "scrolled: true",
	}
	for _, behaviour := range []string{"", "serialKeepsOldBoot: true", "serialKeepsOldBoot: true, serialSilentAfterStart: 4s", "serialNotReadyAfterStart: 20s"} {
		for _, guest := range guests {
			t.Run(guest+" "+behaviour, func(t *testing.T) {
				t.Parallel()
				scene.Play(t, prod+"behaviour: {"+behaviour+"}\nvms: [{name: a, guest: {boot: 70s, "+guest+"}}]", func(s *scene.Stage) {
					moved := s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"))
					a := moved.Entry("a")
					if booted := a.ReadySeconds - a.DowntimeSeconds; checksOf(a) != "boot=passed" || booted < 69 || booted > 77 {
						t.Errorf("%s after %.1fs", checksOf(a), booted)
					}
					if strings.Contains(moved.Stdout+moved.Stderr, compute.GuestSecret) {
						t.Error("the guest's output has leaked")
					}
				})
			})
		}
	}
}

func TestAGuestThatFailsIsPutBackAndEndsTheRun(t *testing.T) {
	for _, fault := range []string{"panic", "emergency", "power-off", "windows-boot-manager", "stop-screen"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, prod+"vms: [{name: a, guest: {boot: 40s, fault: "+fault+", when: on-node}}, {name: other}]", func(s *scene.Stage) {
				a := s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(9)).Gave("a=rolled-back other=skipped").Entry("a")
				if s.Is("a", "RUNNING"); checksOf(a) != "boot=failed" || !s.Named("a").Serving {
					t.Errorf("%s, and it serves: %t", checksOf(a), s.Named("a").Serving)
				}
			})
		})
	}
}

func TestAGuestThatMayStillBeBootingIsNotStoppedAgain(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a, guest: {os: windows, boot: 8m}}]", func(s *scene.Stage) {
		if a := s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod")).Gave("a=incomplete").Entry("a"); a.Cause != "unhealthy" {
			t.Errorf("the cause is %s", a.Cause)
		}
		s.Do(workflow.AsAsked, scene.Resume).Gave("a=moved")
		s.Wrote("a", "stop setScheduling start")
	})
}

func TestAVMOfWhichNothingIsKnownIsWatched(t *testing.T) {
	t.Parallel()
	for _, world := range []string{"vms: [{name: a, guest: {marker: none}}]", "behaviour: {serialDisabled: true}\nvms: [{name: a}]"} {
		scene.Play(t, prod+world, func(s *scene.Stage) {
			a := s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod")).Gave("a=moved").Entry("a")
			if watched := a.ReadySeconds - a.DowntimeSeconds; checksOf(a) != "boot=unknown" || watched < 119 || watched > 125 {
				t.Errorf("%s after %.1fs", checksOf(a), watched)
			}
		})
	}
}

func TestAPartnerGoesOnlyOnceTheFirstServes(t *testing.T) {
	// The restart is quicker than the probes, so their first word after it is stale.
	const world = "timing: {stop: 2s, start: 2s}\nvms: [{name: a, guest: {serve: 50s}}, {name: b, guest: {serve: 50s}}]\n" + behindABalancer
	for _, behaviour := range []string{"stoppedHealth: omitted", "stoppedHealth: unhealthy", "stoppedHealth: stateless", "stoppedHealth: stale", "serialDisabled: true"} {
		t.Run(behaviour, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, prod+world+"behaviour: {"+behaviour+"}", func(s *scene.Stage) {
				a := s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(9), scene.NoCanary).Entry("a")
				if s.KeptServicesUp(); !strings.HasSuffix(checksOf(a), "load-balancer=passed") || s.Named("a").Node == s.Named("b").Node {
					t.Errorf("%s, on %s and %s", checksOf(a), s.Named("a").Node, s.Named("b").Node)
				}
			})
		})
	}
}

func TestAVMThatItsBalancerNeverFindsHealthyIsPutBack(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a, guest: {fault: sick, when: on-node}}, {name: b}]\n"+behindABalancer, func(s *scene.Stage) {
		a := s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod")).Gave("a=rolled-back b=skipped").Entry("a")
		if s.KeptServicesUp(); checksOf(a) != "boot=passed load-balancer=failed" {
			t.Error(checksOf(a))
		}
	})
}

func TestTheLastHealthyMemberNeedsConsent(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a}, {name: b, guest: {down: true}}]\n"+behindABalancer, func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.To("prod")).Found("a", "service-outage").Found("b", "")
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Named("b"))
		time.Sleep(time.Minute)
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod")).Gave("a=moved b=unchanged")
	})
	scene.Play(t, prod+"vms: [{name: a}]\n"+strings.Replace(behindABalancer, "a, b", "a", 1), func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod")).Gave("a=moved").Found("a", "service-outage?")
	})
}

func TestAClustersPassiveMemberGoesFirst(t *testing.T) {
	t.Parallel()
	const cluster = `vms: [{name: a, metadata: {enable-wsfc: "true"}}, {name: b, metadata: {enable-wsfc: "true"}}]
instanceGroups: [{name: g, members: [a, b]}]
backendServices: [{name: sql, region: us-central1, cluster: true, active: a, backends: [{group: g}]}]`
	scene.Play(t, prod+cluster, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(9), scene.NoCanary)
		if s.KeptServicesUp(); stopOrder(s) != "b a" {
			t.Errorf("stopped %s", stopOrder(s))
		}
	})
}

func TestAQuarterOfAServiceMayBeOut(t *testing.T) {
	for size, mostOut := range map[int]int{3: 1, 7: 1, 8: 2, 13: 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			var members []string
			for n := range size {
				members = append(members, fmt.Sprint("vm-", n+1))
			}
			world := fmt.Sprintf("groups: [{name: prod, nodes: 3}]\nvms: [{name: vm, count: %d, guest: {boot: 30s}}]\n", size)
			scene.Play(t, world+strings.Replace(behindABalancer, "a, b", strings.Join(members, ","), 1), func(s *scene.Stage) {
				s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(50), scene.NoCanary)
				onNode := map[string]int{}
				for _, vm := range s.VMs() {
					if onNode[vm.Node]++; onNode[vm.Node] > size/2 {
						t.Errorf("%s has more than half", vm.Node)
					}
				}
				if out := testbed.MostAbsentAtOnce(s.VMs()...); out != mostOut {
					t.Errorf("%d were out at once", out)
				}
			})
		})
	}
}

func TestAGuessBlocksNothingAndPinsNothing(t *testing.T) {
	t.Parallel()
	scene.Play(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: web, count: 2}, {name: web-3, status: TERMINATED}]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("web-1 web-2"), scene.To("prod"), scene.Parallel(9), scene.NoCanary).Found("web-1", "ha-shared-node?")
		if s.HaveAffinities("web-1 web-2", "prod", "prod"); testbed.MostDownAtOnce(s.Named("web-1"), s.Named("web-2")) != 1 {
			t.Error("they were down together")
		}
	})
	scene.Play(t, "groups: [{name: x, nodes: 1}, {name: y, nodes: 1}]\nvms: [{name: web, count: 2}]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("x,y"))
		s.HaveAffinities("web-1 web-2", "x", "y")
		s.Do(workflow.AsAsked, scene.RollBack)
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("web-2"), scene.To("x,y"))
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("web-1"), scene.To("x,y"))
		if s.Named("web-1").Node == s.Named("web-2").Node {
			t.Error("they came one by one, and are in one group")
		}
	})
}
