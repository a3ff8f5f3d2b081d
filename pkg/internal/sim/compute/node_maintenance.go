package compute

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	computeapi "google.golang.org/api/compute/v1"
)

const defaultMaintenanceLength = 6 * time.Hour

// NodeMaintenance describes a window of maintenance that is announced for one node.
type NodeMaintenance struct {
	Node string `yaml:"node"`
	// StartsIn counts from the server's creation. It may be negative.
	StartsIn time.Duration `yaml:"startsIn"`
	// Lasts defaults to six hours.
	Lasts time.Duration `yaml:"lasts"`
}

func (g *group) announceMaintenance(now time.Time) error {
	for _, spec := range g.Maintenance {
		i := slices.IndexFunc(g.nodes, func(n *node) bool { return n.name == spec.Node })
		switch {
		case i < 0:
			return fmt.Errorf("maintenance: there is no node %q", spec.Node)
		case spec.Lasts < 0:
			return fmt.Errorf("maintenance of %q: lasts is negative", spec.Node)
		}
		n, start := g.nodes[i], now.Add(spec.StartsIn)
		n.maintenance = append(n.maintenance, period{from: start, to: start.Add(cmp.Or(spec.Lasts, defaultMaintenanceLength))})
		slices.SortFunc(n.maintenance, func(a, b period) int { return a.from.Compare(b.from) })
	}
	return nil
}

// maintenanceInterval is RECURRENT for a group with windows, since only such a group is given notice.
func (g *group) maintenanceInterval() string {
	if len(g.Maintenance) > 0 {
		return "RECURRENT"
	}
	return "AS_NEEDED"
}

// upcomingMaintenance shows the first window that is not over, or is nil.
func (n *node) upcomingMaintenance(now time.Time) *computeapi.UpcomingMaintenance {
	for _, window := range n.maintenance {
		if reached(window.to, now) {
			continue
		}
		shown := &computeapi.UpcomingMaintenance{
			Type: "SCHEDULED", MaintenanceStatus: "PENDING", CanReschedule: true, ForceSendFields: []string{"CanReschedule"},
			WindowStartTime: Timestamp(window.from), LatestWindowStartTime: Timestamp(window.from), WindowEndTime: Timestamp(window.to),
		}
		if reached(window.from, now) {
			shown.MaintenanceStatus, shown.CanReschedule = "ONGOING", false
		}
		return shown
	}
	return nil
}
