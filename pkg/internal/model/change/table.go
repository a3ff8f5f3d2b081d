package change

import (
	"cmp"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Table lists every change, in the order in which they are made.
var Table = []Change{
	{
		Step: plan.Reserve, Doing: "reserving address", Takes: 2 * time.Second, Gcloud: reserveCommands,
		Needed: func(m Move) bool { return len(m.Reserve) > 0 },
	},
	{
		Step: plan.MoveLive, Doing: "moving live", Permission: fleet.MayUpdate, Takes: 60 * time.Second, Gcloud: liveCommands,
		Needed: func(m Move) bool { return m.Action == plan.Live && !m.From.Equal(m.To) },
		Copy:   copyScheduling,
	},
	{
		Step: plan.Stop, Doing: "stopping", Permission: fleet.MayStop, Takes: 60 * time.Second, WhileDown: true, Gcloud: stopCommands,
		Needed: func(m Move) bool { return m.Action == plan.Restart && m.Running && m.doesAnything() },
	},
	// A platform and affinities may not be set together, so a platform is cleared
	// before the affinities are written, and set after.
	{
		Step: plan.SetPlatform, Doing: "setting the minimum CPU platform", Permission: fleet.MaySetPlatform,
		Takes: 2 * time.Second, WhileDown: true, Gcloud: platformCommands,
		Needed: func(m Move) bool { return changesPlatform(m) && m.To.MinCPUPlatform == "" },
		Copy:   copyPlatform, NeedsStop: platformNeedsStop,
	},
	// The machine type comes before the scheduling on the way onto nodes, and after it on the way back.
	{
		Step: plan.SetMachineType, Doing: "setting the machine type", Permission: fleet.MaySetType,
		Takes: 2 * time.Second, WhileDown: true, Gcloud: typeCommands,
		Needed: func(m Move) bool { return !m.From.SameType(m.To) && TypeGoesFirst(m.From, m.To) },
		Copy:   copyType, NeedsStop: typeNeedsStop,
	},
	{
		Step: plan.SetScheduling, Doing: "setting scheduling", Permission: fleet.MaySetScheduling,
		Takes: 2 * time.Second, WhileDown: true, Gcloud: schedulingCommands,
		Needed: func(m Move) bool { return m.Action != plan.Live && !m.From.SameScheduling(m.To) },
		Copy:   copyScheduling, NeedsStop: schedulingNeedsStop,
	},
	{
		Step: plan.SetMachineType, Doing: "setting the machine type", Permission: fleet.MaySetType,
		Takes: 2 * time.Second, WhileDown: true, Gcloud: typeCommands,
		Needed: func(m Move) bool { return !m.From.SameType(m.To) && !TypeGoesFirst(m.From, m.To) },
		Copy:   copyType,
	},
	{
		Step: plan.SetPlatform, Doing: "setting the minimum CPU platform", Permission: fleet.MaySetPlatform,
		Takes: 2 * time.Second, WhileDown: true, Gcloud: platformCommands,
		Needed: func(m Move) bool { return changesPlatform(m) && m.To.MinCPUPlatform != "" },
		Copy:   copyPlatform,
	},
	{
		Step: plan.Start, Doing: "starting", Permission: fleet.MayStart, Takes: 25 * time.Second, WhileDown: true, Gcloud: startCommands,
		Needed: func(m Move) bool { return m.Action == plan.Restart && (!m.Running || m.doesAnything()) },
	},
	// The label follows the checks, so a VM that is put back never has it.
	{
		Step: plan.SetLabels, Doing: "setting its HA group's label", Permission: fleet.MaySetLabels, Takes: 2 * time.Second, Gcloud: labelCommands,
		Needed: func(m Move) bool { return m.Relabel != nil },
	},
}

func changesPlatform(m Move) bool {
	return m.Action != plan.Live && m.From.MinCPUPlatform != m.To.MinCPUPlatform
}

func copyPlatform(from, to fleet.Settings) fleet.Settings {
	from.MinCPUPlatform = to.MinCPUPlatform
	return from
}

func platformNeedsStop(from, to fleet.Settings) []string {
	if from.MinCPUPlatform == to.MinCPUPlatform {
		return nil
	}
	return []string{"its minimum CPU platform changes"}
}

// TypeGoesFirst reports whether the new type suits the old scheduling, which Google checks at each write.
// If it does not, the scheduling has to change first.
func TypeGoesFirst(from, to fleet.Settings) bool {
	leavesNodes := from.SoleTenant() && !to.SoleTenant()
	refusesPolicy := fleet.Series(to.Type) == "e2" && from.Maintenance == fleet.Terminate
	return !leavesNodes && !refusesPolicy && fleet.NamedSize(to.Type).AllowsMinimum(from.MinNodeCPUs)
}

func copyType(from, to fleet.Settings) fleet.Settings {
	from.Type = cmp.Or(to.Type, from.Type)
	return from
}

func typeNeedsStop(from, to fleet.Settings) []string {
	if from.SameType(to) {
		return nil
	}
	return []string{"its machine type changes"}
}

func copyScheduling(from, to fleet.Settings) fleet.Settings {
	from.Affinities, from.MinNodeCPUs, from.Maintenance = to.Affinities, to.MinNodeCPUs, to.Maintenance
	return from
}

func schedulingNeedsStop(from, to fleet.Settings) (reasons []string) {
	if from.Maintenance != to.Maintenance {
		reasons = append(reasons, "its maintenance policy changes")
	}
	if from.MinNodeCPUs != to.MinNodeCPUs {
		reasons = append(reasons, "its minimum of node CPUs changes")
	}
	if !to.SoleTenant() {
		reasons = append(reasons, "it moves to shared hosts")
	}
	return reasons
}
