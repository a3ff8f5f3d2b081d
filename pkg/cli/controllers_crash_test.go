package cli

import "testing"

func TestARollIsFinishedAfterAKillAtAnyMoment(t *testing.T) {
	const world = zonalNodes + "managedGroups: [{name: web, size: 1, updatePolicy: {type: OPPORTUNISTIC, maxUnavailable: {fixed: 3}}}]"
	onBothBackends(t, func(t *testing.T, backend string) {
		sweepWhollyIf(backend == "", t, backend+world, func(s *stage, moment int) bool {
			killed := s.killAt(moment, moveGroup+" --allow-replace")
			if s.latestRun() == "" {
				s.Wrote("", "")
				return killed
			}
			s.do(0, "resume latest").Gave("web=moved")
			s.rollHasEnded("resume", 1)
			return killed
		})
	})
}

func TestAPoolIsDrainedAfterAKillAtAnyMoment(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		sweepWhollyIf(backend == "", t, backend+poolWorld(""), func(s *stage, moment int) bool {
			cluster := s.withCluster()
			killed := s.killAt(moment, drainPool)
			if s.latestRun() == "" {
				s.Wrote("", "")
				return killed
			}
			s.resumeTheDrainOfApps(cluster)
			return killed
		})
	})
}

func TestAStatefulRegionalGroupLosesOneMemberAtATimeAfterAKillAtAnyMoment(t *testing.T) {
	const world = zonalNodes + "managedGroups: [{name: web, size: 3, stateful: true, region: us-central1, updatePolicy: {type: PROACTIVE}}]"
	for command, onNodes := range map[string]int{"resume latest": 3, "rollback latest --allow-replace": 0} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			sweep(t, world, func(s *stage, moment int) bool {
				_, before := s.membersOn("web")
				killed := s.killAt(moment, moveRegionalGroup+" --allow-replace")
				if s.latestRun() == "" {
					return killed
				}
				if r := s.try(command + " --quiet"); r.Code != 0 {
					// A member whose turn came unseen is found only once the rollback has begun.
					r.Says("--allow-replace")
					s.do(0, command)
				}
				s.settle()
				if on, after := s.membersOn("web"); on != onNodes || after.LeastServing < 2 || string(after.UpdatePolicy) != string(before.UpdatePolicy) {
					s.t.Errorf("%d are on nodes, %d served at the least, and the policy is %s", on, after.LeastServing, after.UpdatePolicy)
				}
				return killed
			})
		})
	}
}
