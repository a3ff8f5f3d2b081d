package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

var db = fleet.Ref{Project: "p", Zone: "z", Name: "db"}

func TestClaimed(t *testing.T) {
	started := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	stop := func(accepted bool, lastStart time.Time) fleet.Claim {
		return fleet.Claim{Reason: fleet.LeftMidway, LeftDown: true, LastWrite: &fleet.Write{Stops: true, Accepted: accepted, Since: fleet.StartMark{LastStart: lastStart}}}
	}
	for name, c := range map[string]struct {
		claim  fleet.Claim
		status fleet.Status
		says   string
	}{
		"no claim":                   {fleet.Claim{}, fleet.Running, ""},
		"a live run":                 {fleet.Claim{Reason: fleet.BeingMoved}, fleet.Running, "still working"},
		"a live run's partner":       {fleet.Claim{Reason: fleet.HeldAsPartner}, fleet.Running, "a partner of it"},
		"an unreadable journal":      {fleet.Claim{Reason: fleet.JournalUnreadable}, fleet.Running, "cannot be read"},
		"left stopped":               {stop(true, started), fleet.Stopped, "is TERMINATED"},
		"a stop that is yet to show": {stop(true, started), fleet.Running, "does not show yet"},
		"a stop that never went out": {stop(false, started), fleet.Running, ""},
		"stopped, and started since": {stop(true, started.Add(-time.Hour)), fleet.Running, ""},
	} {
		snapshot := fleet.NewSnapshot(started)
		snapshot.Claims[db.String()] = c.claim
		findings := Claimed(snapshot, &fleet.VM{Ref: db, Status: c.status, LastStart: started})
		if findings.Block() != (c.says != "") || findings.Block() && !strings.Contains(findings[0].Message, c.says) {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

func TestOnlyThePermissionsThatAMoveUsesAreAskedFor(t *testing.T) {
	everything := []fleet.Permission{fleet.MayStop, fleet.MayStart, fleet.MaySetScheduling, fleet.MaySetPlatform, fleet.MayUpdate}
	after := fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{"prod"}}}}
	for _, c := range []struct {
		action         plan.Action
		platform, want string
	}{
		{plan.Restart, "", "stop, setScheduling, start"},
		{plan.Restart, "Intel Ice Lake", "stop, setMinCpuPlatform, setScheduling, start"},
		{plan.Offline, "", "setScheduling"},
		{plan.Live, "", "update"},
	} {
		snapshot := fleet.NewSnapshot(time.Time{})
		snapshot.Lacking[db] = fleet.Reading[[]fleet.Permission]{Value: everything}
		vm := &fleet.VM{Ref: db, Settings: fleet.Settings{MinCPUPlatform: c.platform}}
		findings := permissions(&Move{Snapshot: snapshot, VM: vm, After: after, Action: c.action, ForRun: true})
		if !findings.Block() || strings.ReplaceAll(findings[0].Message, "compute.instances.", "") != "You lack "+c.want+"." {
			t.Errorf("%s: %+v", c.action, findings)
		}
	}
}
