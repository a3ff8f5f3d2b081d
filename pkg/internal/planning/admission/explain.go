package admission

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file has the reasons for a narrow run, in the words that the plan and the log share.

// WhyPartners is the reason that goes with plan.LimitedByPartners.
const WhyPartners = "the members of an HA group go one at a time"

// WhyCalls is the reason that goes with plan.LimitedByCalls.
func WhyCalls(perMinute int) string {
	return fmt.Sprintf("--max-requests-per-minute is %d, and each VM waits for its share before it begins", perMinute)
}

// WhyRoom is the reason that goes with plan.LimitedByRoom. groups names those that are short of room.
func WhyRoom(constraint placement.Constraint, groups string) string {
	switch constraint {
	case placement.CrowdedTarget:
		return "the nodes of " + groups + " are so full that with more VMs in flight a start could be refused"
	case placement.NoPins:
		return "no affinity may name a node of " + groups + ", so where each VM lands depends on the one before"
	case placement.CrowdedHome:
		return "the nodes of " + groups + " are so full that with more VMs in flight one whose move failed might find no room to return"
	}
	return "the VMs fit the nodes of " + groups + " so tightly that they have to start in a set order"
}
