package vm

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file has the gate's last question before a stop: could the VM start again?

type keyReading = fleet.Reading[fleet.KeyVersion]

func (m *mover) inspectKeys(ctx context.Context) error {
	if m.entry.Action != plan.Restart || m.vm.Status != fleet.Running {
		return nil
	}
	// The plan has warned of a key that cannot be read. Asking again would only slow each stop.
	isUnreadable := func(key keyReading) bool { return key.Err != nil && fleet.ClassOf(key.Err) != fleet.ServerFault }
	for _, key := range m.vm.Keys {
		version, _ := m.nodes.keys.ReadUnless(ctx, key, isUnreadable, func(keyReading) (keyReading, error) {
			version, err := m.Engine.Compute.KeyVersion(ctx, key)
			return keyReading{Value: version, Err: err}, nil
		})
		if findings := rules.DiskKey(version); findings.Block() && ctx.Err() == nil {
			return engine.Blocked(journal.SomeoneChanged, findings[0])
		}
	}
	return nil
}

// barsStart lists the blockers that mean that a start would be refused, or that nobody can tell.
var barsStart = []diag.Code{
	diag.NoCapacity, diag.NoMatchingNode, diag.Quota, diag.CannotRestart, diag.MachineType, diag.Accelerators,
	diag.GroupPolicy, diag.OvercommitDisabled, diag.MaintenancePolicy, diag.Unchecked,
}

// inspectWayBack plans the undo of a running VM as a rollback would. Running, however badly, beats being off.
func (m *mover) inspectWayBack(ctx context.Context) error {
	const patience = 30 * time.Second
	if m.entry.Action != plan.Restart || m.hasWayBack {
		return nil
	}
	if err := m.awaitTurnToReturn(ctx); err != nil {
		return err
	}
	subject := plan.Subject{Ref: m.entry.Ref, Want: plan.Want{Consent: m.entry.Approved().Plus(m.Granted)}, Prior: m.entry}
	// The room was this VM's a moment ago.
	subject.Want.IgnoreStoppedVMs = true
	request := plan.Request{Purpose: plan.Reverse, Subjects: []plan.Subject{subject}, Header: plan.Plan{Pace: plan.DefaultPace()}}
	source := inventory.New(m.Engine.Compute.WithPatience(patience))
	back, err := engine.PlanVMs(ctx, source, request)
	if err == nil {
		// The consent to do without a check was not given for a failure that has come up since.
		err = source.RoomInDoubt()
	}
	if err != nil {
		return engine.Because(journal.Unreadable, "it was left running, since its way back could not be checked: %v", err)
	}
	for _, finding := range back.Instances[0].Findings {
		if finding.Severity == diag.Blocker && slices.Contains(barsStart, finding.Code) {
			return engine.Because(journal.NoRoom, "it was left running, since it might not start as it was: %s", finding.Message)
		}
	}
	m.hasWayBack = true
	return nil
}

// awaitTurnToReturn keeps two VMs from counting on the same room. Only a move that this command began has its old room booked.
func (m *mover) awaitTurnToReturn(ctx context.Context) error {
	if !m.Continues || !m.entry.Before.SoleTenant() || m.hasTurnToReturn {
		return nil
	}
	if err := m.nodes.returning.Acquire(ctx, 1); err != nil {
		return engine.Because(journal.Interrupted, "it was left running")
	}
	m.hasTurnToReturn = true
	return nil
}

func (m *mover) endTurnToReturn() {
	if m.hasTurnToReturn {
		m.hasTurnToReturn = false
		m.nodes.returning.Release(1)
	}
}
