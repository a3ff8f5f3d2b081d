// Package preflight owns the rules that predict Google's refusals and a move's
// losses: a snapshot goes in, findings come out. Rules do no I/O.
package preflight

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Move is one VM's intended change.
type Move struct {
	Snapshot *fleet.Snapshot
	VM       *fleet.VM
	Want     plan.Want
	After    fleet.Settings
	Action   plan.Action
	// Down is set for a VM that an earlier attempt has stopped already.
	Down bool
	// ForRun makes missing permissions block; a dry run only warns of them.
	ForRun bool
	// AnyNodes asks whether the VM could go to any nodes at all.
	AnyNodes         bool
	InTerraformState bool
}

// A rule looks at one aspect of a move.
type rule func(m *Move) plan.Findings

// rules all run on every VM, so that one plan shows everything in the way.
var rules = []rule{
	busy,
	suspended,
	controlled,
	preemptible,
	resourcePolicies,
	licenses,
	permissions,
	reservation,
	terraform,

	cannotRestart,
	localSSD,
	ephemeralAddress,
	gracefulShutdown,

	machineType,
	minimum,
	cpuPlatform,
	maintenanceChange,
	severalGroups,
	idleExclusion,
	liveMigration,
}

// Check returns the findings about a move, and the groups that would take the VM.
func Check(m *Move) (plan.Findings, []*fleet.NodeGroup) {
	var findings plan.Findings
	for _, check := range rules {
		findings = append(findings, check(m)...)
	}
	aboutTarget, groups := target(m)
	return append(findings, aboutTarget...), groups
}

func (m *Move) stops() bool   { return m.Action == plan.Restart && !m.Down }
func (m *Move) toNodes() bool { return m.AnyNodes || m.After.SoleTenant() }

func (m *Move) machine() (fleet.Machine, bool) {
	reading, read := m.Snapshot.Machines[m.VM.MachineKey()]
	return reading.Value, read && reading.Err == nil
}

func (m *Move) gpus() (count int, model string) {
	if machine, _ := m.machine(); m.VM.GPUs == 0 {
		return machine.GPUs, machine.GPUType
	}
	return m.VM.GPUs, m.VM.GPUType
}

// draft is a finding that still needs its remedy.
type draft plan.Finding

func blocker(code plan.Code, format string, args ...any) draft {
	return draft{Code: code, Severity: plan.Blocker, Message: fmt.Sprintf(format, args...)}
}

func warning(code plan.Code, format string, args ...any) draft {
	return blocker(code, format, args...).as(plan.Warning)
}

func note(code plan.Code, format string, args ...any) draft {
	return blocker(code, format, args...).as(plan.Note)
}

func (d draft) as(severity plan.Severity) draft {
	d.Severity = severity
	return d
}

func (d draft) remedy(format string, args ...any) plan.Findings {
	d.Remedy = fmt.Sprintf(format, args...)
	return plan.Findings{plan.Finding(d)}
}

// unchecked reports a check that could not be made and does not block.
func unchecked(what string, err error, role string) plan.Findings {
	d := warning(plan.Unchecked, "Could not check %s: %v", what, err)
	if fleet.ClassOf(err) == fleet.Forbidden {
		return d.remedy("%s grants the read.", role)
	}
	return d.remedy("Plan again, or check it by hand.")
}

// mustCheck reports a check without which a VM could be stranded or destroyed.
func (m *Move) mustCheck(what string, err error, role string) plan.Findings {
	findings := unchecked(what, err, role)
	if !m.Want.AllowUnchecked {
		findings[0].Severity = plan.Blocker
		findings[0].Remedy += " Pass --allow-unchecked to go ahead without the check."
	}
	return findings
}
