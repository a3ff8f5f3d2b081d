// Package rules owns the rules that predict Google's refusals and a move's
// losses: a snapshot goes in, findings come out. Rules do no I/O.
package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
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
	// Returns is set for a rollback, which asks only for what the VM has had.
	Returns bool
	// Eviction is set if the move only takes the VM off its node.
	Eviction *plan.Eviction
	// TargetUnknown leaves out the rules about node groups, for a VM whose group is yet to be decided.
	TargetUnknown bool
}

// A rule looks at one aspect of a move.
type rule func(m *Move) diag.Findings

// eligibilityRules say whether a VM, as it is, could be moved to nodes at all. With
// controlled, they are the ones that sizing asks.
var eligibilityRules = []rule{
	serviceOwned,
	suspended,
	cannotRestart,
	diskKeys,
	preemptible,
	resourcePolicies,
	multiWriter,
	licenses,
	conversion,
	machineType,
}

// moveRules run on every VM too, so that one plan shows everything in the way.
var moveRules = []rule{
	busy,
	permissions,
	reservation,
	payAsYouGo,
	leavesNodes,
	undeclaredLicense,
	terraform,

	ownVM,
	nextHop,
	localSSD,
	ephemeralAddress,
	gracefulShutdown,
	hardStop,
	runDuration,

	minimum,
	cpuPlatform,
	maintenanceChange,
	severalGroups,
	idleExclusion,
	liveMigration,
	eviction,
}

// Check returns the findings about a move, and the groups that would take the VM.
func Check(m *Move) (diag.Findings, []*fleet.NodeGroup) {
	aboutTarget, groups := Target(m)
	findings := slices.Concat(m.run(eligibilityRules), m.run(moveRules), aboutTarget, m.LicensePolicy(groups))
	return append(controlled(m, findings), findings...), groups
}

// Ineligible returns the blockers that would keep a VM off any nodes. It leaves out
// those that pass by themselves, that depend on where we run, or that a flag for a loss removes.
func Ineligible(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want) diag.Findings {
	want.AllowUnchecked = true
	m := &Move{Snapshot: snapshot, VM: vm, Want: want, After: vm.Settings, Action: plan.Offline, AnyNodes: true}
	m.After.Type = plan.NewType(snapshot, vm, want, true)
	if mayGoLive := want.Method == plan.MethodLive || want.Method == plan.MethodAuto; vm.Status == fleet.Running && !mayGoLive {
		m.Action = plan.Restart
	}
	findings := m.run(eligibilityRules)
	findings = append(findings, controlled(m, findings)...)
	return slices.DeleteFunc(findings, func(f diag.Finding) bool { return f.Severity != diag.Blocker })
}

func (m *Move) run(checks []rule) (findings diag.Findings) {
	for _, check := range checks {
		findings = append(findings, check(m)...)
	}
	return findings
}

func (m *Move) stops() bool           { return m.Action == plan.Restart && !m.Down }
func (m *Move) reliesOnBestFit() bool { return m.Eviction != nil && m.Eviction.Pin == nil }
func (m *Move) toNodes() bool         { return m.AnyNodes || m.After.SoleTenant() }

// typeName and machine are those that the VM will have.
func (m *Move) typeName() string { return cmp.Or(m.After.Type, m.VM.MachineType) }

func (m *Move) machine() (fleet.Machine, bool) {
	reading, read := m.Snapshot.Machines[fleet.Ref{Zone: m.VM.Zone, Name: m.typeName()}]
	return reading.Value, read && reading.Err == nil
}

func (m *Move) gpus() (count int, model string) {
	if machine, _ := m.machine(); m.VM.GPUs == 0 {
		return machine.GPUs, machine.GPUType
	}
	return m.VM.GPUs, m.VM.GPUType
}

// draft is a finding that still needs its remedy.
type draft diag.Finding

func blocker(code diag.Code, format string, args ...any) draft {
	return draft{Code: code, Severity: diag.Blocker, Message: fmt.Sprintf(format, args...)}
}

func warning(code diag.Code, format string, args ...any) draft {
	return blocker(code, format, args...).as(diag.Warning)
}

func note(code diag.Code, format string, args ...any) draft {
	return blocker(code, format, args...).as(diag.Note)
}

func (d draft) as(severity diag.Severity) draft {
	d.Severity = severity
	return d
}

// acceptedBy makes a warning of a risk that the user has accepted with the flag.
func (d draft) acceptedBy(flag string) draft { return draft(diag.Finding(d).Accepted(flag)) }

// removedBy names the flag that a question, or `size`, may offer.
func (d draft) removedBy(flag string) draft { return draft(diag.Finding(d).UnlessGiven(flag)) }

func (d draft) remedy(format string, args ...any) diag.Findings {
	return diag.Findings{diag.Finding(d).WithRemedy(format, args...)}
}

func (m *Move) mustCheck(what string, err error, role string) diag.Findings {
	return diag.MustCheck(what, err, role, m.Want.AllowUnchecked)
}
