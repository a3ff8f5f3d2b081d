package change

import (
	"fmt"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

var (
	shared = fleet.Settings{MinCPUPlatform: "Intel Ice Lake"}
	onNode = fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{"prod"}}}}
)

func TestOneTableGivesOrderPermissionsEstimateAndCommands(t *testing.T) {
	for want, e := range map[string]plan.Entry{
		"[reserveAddress stop setMinCpuPlatform setScheduling start] 5 1m31s 1m29s": {Action: plan.Restart, Before: shared, After: onNode, Reserve: []plan.Promotion{{}}},
		"[stop setScheduling setMinCpuPlatform start] 5 2m29s 2m29s":                {Action: plan.Restart, Before: onNode, After: shared, GracefulSeconds: 60},
		"[start] 2 25s 25s":       {Action: plan.Restart, Before: onNode, After: onNode, Down: true},
		"[update] 2 1m0s 0s":      {Action: plan.Live, After: onNode},
		"[setScheduling] 2 2s 0s": {Action: plan.Offline, After: onNode},
		"[] 1 0s 0s":              {Action: plan.Blocked, After: onNode},
	} {
		move := Of(&e)
		var steps []plan.Step
		for _, row := range move.Changes() {
			steps = append(steps, row.Step)
		}
		total, downtime := Estimate(&e)
		if got := fmt.Sprint(steps, len(move.Permissions()), total, downtime); got != want || len(move.Commands(&e)) != len(steps) {
			t.Errorf("got %s and %q, want %s", got, move.Commands(&e), want)
		}
	}
	if UsualDowntime() != 87*time.Second {
		t.Errorf("the usual downtime is %s", UsualDowntime())
	}
}

func TestBetween(t *testing.T) {
	withMinimum := onNode
	withMinimum.MinNodeCPUs = 2
	for _, c := range []struct {
		settings fleet.Settings
		want     bool
	}{{shared, true}, {onNode, true}, {fleet.Settings{}, true}, {withMinimum, false}, {fleet.Settings{MinCPUPlatform: "AMD Milan"}, false}} {
		if got := Between(c.settings, shared, onNode); got != c.want {
			t.Errorf("(%s) is on the way: %t", c.settings, got)
		}
	}
}

func TestStopReasons(t *testing.T) {
	if reasons := StopReasons(fleet.Settings{}, onNode); len(reasons) > 0 {
		t.Errorf("affinities alone need a stop: %q", reasons)
	}
	if got := fmt.Sprintf("%q", StopReasons(onNode, shared)); got != `["its minimum CPU platform changes" "it moves to shared hosts"]` {
		t.Error(got)
	}
}

func TestEachWriteLeavesATypeThatSuitsTheScheduling(t *testing.T) {
	with := func(s fleet.Settings, machineType string, minimum int, policy fleet.Maintenance) fleet.Settings {
		s.Type, s.MinNodeCPUs, s.Maintenance = machineType, minimum, policy
		return s
	}
	const typeFirst, typeLast = "[setMachineType setScheduling]", "[setScheduling setMachineType]"
	e2 := with(fleet.Settings{}, "e2-standard-4", 0, fleet.Migrate)
	n2 := with(onNode, "n2-standard-4", 2, fleet.Terminate)
	for name, c := range map[string]struct {
		from, to fleet.Settings
		want     string
	}{
		"onto nodes":                         {e2, n2, typeFirst},
		"back to an e2":                      {n2, e2, typeLast},
		"a minimum too low for the new type": {n2, with(onNode, "n2-standard-16", 0, fleet.Terminate), typeLast},
		"a minimum that suits both types":    {n2, with(onNode, "n2-standard-2", 0, fleet.Terminate), typeFirst},
	} {
		var steps []plan.Step
		for _, row := range Of(&plan.Entry{Action: plan.Offline, Before: c.from, After: c.to}).Changes() {
			steps = append(steps, row.Step)
		}
		if got := fmt.Sprint(steps); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
