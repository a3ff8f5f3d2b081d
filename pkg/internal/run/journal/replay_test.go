package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

const (
	db    = "p/z/db"
	entry = `{"project":"p","zone":"z","name":"db","action":"restart","status":"RUNNING"}`

	session  = `"kind":"session","schemaVersion":2,"session":{"direction":"forward"}`
	rollback = `"kind":"session","schemaVersion":2,"session":{"direction":"back","subjects":["p/z/db"]}`
	about    = `"subject":"p/z/db",`
	begin    = about + `"kind":"begin","direction":"forward","attempt":` + entry
	undo     = about + `"kind":"undo","cause":"unhealthy"`
	arrived  = about + `"kind":"arrived"`
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func intent(step plan.Step) string { return about + `"kind":"intent","step":"` + string(step) + `"` }

// step is the records of a write that succeeds.
func step(name plan.Step) string {
	return strings.Join([]string{intent(name), about + `"kind":"sent","operation":"op"`, about + `"kind":"done"`}, "\n")
}

func outcome(direction Direction, result string) string {
	return about + `"kind":"outcome","direction":"` + string(direction) + `","result":{"outcome":` + result + `}`
}

// written gives a journal of one VM, with a record a second. Each argument has the fields of one record to a line.
func written(version int, records ...string) []byte {
	opened := fmt.Sprintf(`"kind":"run","schemaVersion":%d,"runId":"r","plan":{"instances":[%s]}`, version, entry)
	var journal []byte
	for i, fields := range strings.Split(strings.Join(append([]string{opened}, records...), "\n"), "\n") {
		at, _ := json.Marshal(start.Add(time.Duration(i) * time.Second))
		line := fmt.Appendf(nil, `{"seq":%d,"time":%s,%s`, i+1, at, fields)
		journal = fmt.Appendf(append(journal, line...), checksumFormat, crc32.ChecksumIEEE(line))
	}
	return journal
}

func replayed(t *testing.T, version int, records ...string) *Run {
	t.Helper()
	run, _, err := replay("journal", bytes.NewReader(written(version, records...)))
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestPhases(t *testing.T) {
	stopped := strings.Join([]string{begin, step(plan.Stop)}, "\n")
	started := strings.Join([]string{stopped, step(plan.SetScheduling), step(plan.Start)}, "\n")
	for _, c := range []struct {
		records []string
		phase   Phase
		power   Power
		outcome Outcome
		changed bool
	}{
		{nil, Waiting, AsFound, Skipped, false},
		{[]string{begin, intent(plan.Stop)}, Moving, AsFound, Unknown, true},
		{[]string{begin, intent(plan.Stop), about + `"kind":"sent","operation":"op"`, about + `"kind":"done","error":"no"`}, Moving, StopInDoubt, Unknown, true},
		{[]string{begin, outcome(Forward, `"skipped"`)}, Closed, AsFound, Skipped, false},
		{[]string{stopped}, Moving, StoppedByUs, Unknown, true},
		{[]string{stopped, undo, outcome(Forward, `"down"`)}, Undoing, StoppedByUs, Down, true},
		{[]string{stopped, intent(plan.Start), session, about + `"kind":"done"`}, Moving, StartedByOthers, Unknown, true},
		{[]string{started, arrived}, Checking, StartedByUs, Unknown, true},
		{[]string{started, outcome(Forward, `"incomplete","unfinished":true`)}, Checking, StartedByUs, Incomplete, true},
		{[]string{started, outcome(Forward, `"moved"`)}, Closed, StartedByUs, Moved, true},
		{[]string{started, outcome(Forward, `"moved"`), outcome(Back, `"skipped"`)}, Closed, StartedByUs, Skipped, true},
		{[]string{started, undo, outcome(Forward, `"rolled-back"`)}, Closed, StartedByUs, RolledBack, false},
	} {
		run := replayed(t, Version, append([]string{session}, c.records...)...)
		if got := run.Track(db); got.Phase != c.phase || got.Power != c.power || run.Outcome(db) != c.outcome || got.Changed != c.changed {
			t.Errorf("got %q, %q, %s, changed %t after:\n%s", got.Phase, got.Power, run.Outcome(db), got.Changed, strings.Join(c.records, "\n"))
		}
	}
}

func TestARollbackCoversWhatWasWaiting(t *testing.T) {
	run := replayed(t, Version, session, rollback)
	if run.Resumable(run.Plan.Items()[0], true) || run.AwaitsRollback() {
		t.Errorf("the track is %+v", run.Track(db))
	}
	if run = replayed(t, Version, session, begin, outcome(Forward, `"moved"`), rollback); !run.AwaitsRollback() {
		t.Error("a VM that is still moved does not await its rollback")
	}
}

func TestOnlyStepsAreTimed(t *testing.T) {
	run := replayed(t, Version, session, begin, step(plan.Stop), session, step(plan.Start))
	if took, known := run.Track(db).StepTime(); took != 4*time.Second || !known {
		t.Errorf("two steps of two seconds took %s", took)
	}
	run = replayed(t, Version, session, begin, intent(plan.Stop), session, about+`"kind":"done"`)
	if took, known := run.Track(db).StepTime(); known {
		t.Errorf("a step whose end nobody saw took %s", took)
	}
}

func TestAHealthCheckHoldsUntilTheNextStartOrMove(t *testing.T) {
	const check = about + `"kind":"hook","hook":"health-check","moment":"after","lastStart":"2029-01-01T00:00:00Z","settings":{}` + "\n" + about + `"kind":"hookDone","hook":"health-check"`
	checked := fleet.VM{LastStart: start.AddDate(-1, 0, 0)}
	for name, c := range map[string]struct {
		records string
		vm      fleet.VM
		passed  bool
	}{
		"as it was checked": {check, checked, true},
		"restarted":         {check, fleet.VM{LastStart: start}, false},
		"moved by someone":  {check, fleet.VM{LastStart: checked.LastStart, Settings: fleet.Settings{MinNodeCPUs: 2}}, false},
		"moved live by us":  {check + "\n" + begin + "\n" + step(plan.MoveLive), checked, false},
		"failed":            {check + `,"error":"sick"`, checked, false},
	} {
		if passed := replayed(t, Version, session, c.records).Track(db).HasPassed(HealthCheck, &c.vm); passed != c.passed {
			t.Errorf("%s: passed is %t", name, passed)
		}
	}
}

func TestVersion1ReasonsBecomeCauses(t *testing.T) {
	for reason, want := range map[string]Cause{
		"the health check did not pass within 5m0s: exit status 1": Unhealthy,
		"the run was rolled back":                                  RollbackAsked,
		"start failed: no feasible nodes":                          Unrecorded,
	} {
		run := replayed(t, 1, `"kind":"session","session":{"direction":"forward"}`, begin, about+`"kind":"undo","error":"`+reason+`"`)
		if got := run.Track(db); got.UndoCause != want || got.Phase != Undoing || !run.claims.Hold(db) {
			t.Errorf("%q: %+v, claiming %v", reason, got, run.claims)
		}
	}
}

func TestWhatIsNotKnownIsRefused(t *testing.T) {
	for want, record := range map[string]string{
		`the record "teleport"`:   about + `"kind":"teleport"`,
		`the step "setDiskType"`:  intent("setDiskType"),
		`the step "drain"`:        intent(plan.DrainNode),
		`the outcome "postponed"`: outcome(Forward, `"postponed"`),
		`the cause "gremlins"`:    about + `"kind":"undo","cause":"gremlins"`,
		`the action "convert"`:    strings.Replace(begin, "restart", "convert", 1),
		`unknown field "nodes"`:   about + `"kind":"undo","nodes":3`,
		"newer than this build's": `"kind":"session","schemaVersion":4,"session":{"lease":1}`,
		"damaged at line 4":       about + `"kind":"done"`,
	} {
		// Being the last line does not make an intact record a torn one.
		if _, _, err := replay("journal", bytes.NewReader(written(Version, session, begin, record))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATornLastLineIsDropped(t *testing.T) {
	whole, longer := written(Version, session, begin), written(Version, session, begin, intent(plan.Stop))
	for cut := len(whole); cut < len(longer); cut++ {
		run, length, err := replay("journal", bytes.NewReader(longer[:cut]))
		if err != nil || length != int64(len(whole)) || len(run.Track(db).Steps) > 0 {
			t.Fatalf("cut at %d: length %d, %v", cut, length, err)
		}
	}
}
