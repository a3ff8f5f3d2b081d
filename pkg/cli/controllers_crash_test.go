package cli

import "testing"

func TestARollIsFinishedAfterAKillAtAnyMoment(t *testing.T) {
	const world = zonalNodes + "managedGroups: [{name: web, size: 1, updatePolicy: {type: OPPORTUNISTIC, maxUnavailable: {fixed: 3}}}]"
	onBothBackends(t, func(t *testing.T, backend string) {
		sweepWhollyIf(backend == "", t, backend+world, func(s *stage, moment int) bool {
			killed := s.killAt(moment, moveGroup+" --allow-replace")
			if s.latestRun() == "" {
				s.wrote("", "")
				return killed
			}
			s.do(0, "resume latest").gave("web=moved")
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
				s.wrote("", "")
				return killed
			}
			s.resumeTheDrainOfApps(cluster)
			return killed
		})
	})
}
