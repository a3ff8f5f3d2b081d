package compute_test

import (
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMaintenanceIsPendingThenOngoingThenAbsent(t *testing.T) {
	const world = "groups: [{name: g, nodes: 3, maintenance: [{node: g-1, startsIn: 1h}, {node: g-2, startsIn: -1h, lasts: 2h}]}]"
	simtest.InWorld(t, world, func(c *simtest.Cloud) {
		statuses := func() (all [3]string) {
			for i, n := range c.Nodes("g") {
				if n.UpcomingMaintenance != nil {
					all[i] = n.UpcomingMaintenance.MaintenanceStatus
				}
			}
			return all
		}
		simtest.Equal(c, statuses(), [3]string{"PENDING", "ONGOING", ""})
		end := simtest.Must(time.Parse(time.RFC3339, c.Nodes("g")[0].UpcomingMaintenance.WindowEndTime))
		simtest.Equal(c, time.Until(end), 7*time.Hour)
		time.Sleep(time.Hour)
		simtest.Equal(c, statuses(), [3]string{"ONGOING", "", ""})
		time.Sleep(6 * time.Hour)
		simtest.Equal(c, statuses(), [3]string{})
	})
}
