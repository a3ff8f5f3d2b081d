package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/shared"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
)

// bench runs the dispatcher, the gate and the step runner on a kind that takes one step of a minute.
type bench struct {
	*Engine
	t *testing.T
	// inspect is the kind's part of the gate, and beforeSend runs before each attempt at a request.
	inspect    func(name string) error
	beforeSend func()
	attempts   int
	failing    string

	mu   sync.Mutex
	sent []string
}

func onBench(t *testing.T, entries []plan.Entry, test func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		p := &plan.Plan{Pace: plan.DefaultPace(), Instances: entries}
		p.Pace.Parallel, p.Pace.Canary = plan.Amount{Value: 10}, 0
		store := journal.Store{Backend: folder.Folder{Dir: t.TempDir()}}
		release, err := store.Exclude(t.Context())
		must(t, err)
		defer func() { must(t, release()) }()
		writer, err := store.Start(t.Context(), p, nil)
		must(t, err)
		defer func() { must(t, writer.Close(t.Context())) }()
		claims := journal.ClaimsOf(p, p.Items())
		writer.Append(journal.Record{Kind: journal.Invoked, Session: &journal.Session{Direction: journal.Forward}, Claims: &claims})
		compute, err := gce.New(t.Context(), "http://localhost/", &transport.Transport{Credentials: lastingToken{}})
		must(t, err)
		engine := &Engine{Compute: compute, Journal: writer, History: journal.NoHistory(nil), Pace: p.Pace, Log: func(string) {}}
		test(&bench{Engine: engine, t: t, inspect: func(string) error { return nil }, beforeSend: func() {}, attempts: 1})
	})
}

// lastingToken never expires. The bench sends no request, so nothing else is asked of it.
type lastingToken struct{ transport.Credentials }

func (lastingToken) EnsureValidFor(context.Context, time.Duration) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entry(name string, stage int, wave string) plan.Entry {
	return plan.Entry{Ref: fleet.Ref{Project: "p", Zone: "z", Name: name}, Action: plan.Restart, Stage: stage, Wave: wave}
}

// dispatch runs every item, and gives the outcomes.
func (b *bench) dispatch(step plan.Step) string {
	p := b.Journal.Run().Plan
	var tasks []Task
	for i := range p.Instances {
		e := &p.Instances[i]
		tasks = append(tasks, Task{Item: e.Item(), Direction: journal.Forward, Estimate: time.Minute,
			NewWork: func(a *Attempt) Work { return oneStep{b, a, e, step} }})
	}
	b.Dispatch(b.t.Context(), tasks, journal.Forward)
	var outcomes []string
	for _, item := range p.Items() {
		track := b.Journal.Track(item.Subject)
		outcomes = append(outcomes, strings.TrimSuffix(fmt.Sprintf("%s=%s/%s", item.Name, track.Outcome, track.Cause), "/"))
	}
	return strings.Join(outcomes, " ")
}

type oneStep struct {
	bench *bench
	*Attempt
	entry *plan.Entry
	step  plan.Step
}

func (w oneStep) Inspect(context.Context) error                       { return w.bench.inspect(w.Name) }
func (w oneStep) Refused(_ context.Context, err error) journal.Result { return Untouched(err) }

func (w oneStep) Run(ctx context.Context) journal.Result {
	w.Begin(journal.Record{Direction: journal.Forward, Attempt: w.entry})
	if err := w.Perform(ctx, Step{Name: w.step, Send: w.send}); err != nil {
		return Untouched(err)
	}
	return journal.Result{Outcome: journal.Moved}
}

// send asks the veto before each attempt, as the transport does. Only the last attempt gets through.
func (w oneStep) send(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
	b := w.bench
	if inFlight, _ := w.Track().InFlight(); inFlight.RequestID != intent.RequestID || !transport.IsOurRequestID(intent.RequestID) {
		b.t.Errorf("%s was sent under %q, and the journal has %q", w.Name, intent.RequestID, inFlight.RequestID)
	}
	for range b.attempts {
		b.beforeSend()
		if err := intent.Veto(ctx); err != nil {
			return fleet.Operation{}, &fleet.CallError{Class: fleet.Vetoed, Message: err.Error()}
		}
	}
	b.mu.Lock()
	b.sent = append(b.sent, fmt.Sprintf("%s@%d", w.Name, time.Now().Minute()))
	b.mu.Unlock()
	time.Sleep(time.Minute)
	if w.Name == b.failing {
		return fleet.Operation{Done: true, Failure: &fleet.CallError{Class: fleet.Refused, Message: "no"}}, nil
	}
	return fleet.Operation{Done: true}, nil
}

func (b *bench) expect(got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStagesAndWavesGoInTurn(t *testing.T) {
	entries := []plan.Entry{entry("d", 1, ""), entry("a", 0, "1"), entry("b", 0, "1"), entry("c", 0, "2")}
	onBench(t, entries, func(b *bench) {
		b.expect(b.dispatch(plan.Stop), "d=moved a=moved b=moved c=moved")
		slices.Sort(b.sent)
		b.expect(strings.Join(b.sent, " "), "a@0 b@0 c@1 d@2")
	})
	onBench(t, entries, func(b *bench) {
		b.failing, b.Pace.MaxFailures = "a", plan.Amount{Value: 9}
		b.expect(b.dispatch(plan.Stop), "d=skipped/halted a=failed/stop-failed b=moved c=moved")
	})
}

func TestTheGateRefuses(t *testing.T) {
	for want, arrange := range map[string]func(b *bench){
		"a=skipped/deadline":      func(b *bench) { b.Deadline = time.Now().Add(119 * time.Second) },
		"a=skipped/hooks-missing": func(b *bench) { b.Withheld.PreStop = true },
		"a=blocked/another-run":   func(b *bench) { b.History.TakenBy["p/z/a"] = "later" },
		"a=skipped/another-run":   func(b *bench) { b.Journal.Append(journal.Record{Kind: journal.Claimed, Claims: &journal.Claims{}}) },
		"a=unknown/internal-error": func(b *bench) {
			b.inspect = func(string) error { panic("a fault") }
		},
	} {
		onBench(t, []plan.Entry{entry("a", 0, "")}, func(b *bench) {
			arrange(b)
			b.expect(b.dispatch(plan.Stop), want)
			b.expect(strings.Join(b.sent, " "), "")
		})
	}
	onBench(t, []plan.Entry{entry("a", 0, "")}, func(b *bench) {
		b.expect(b.dispatch(plan.MoveLive), "a=skipped/not-approved")
	})
}

func TestTheGateIsPassedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		delay    time.Duration
		attempts int
		want     string
	}{
		"not if the request goes out at once": {0, 1, "a=moved"},
		"if it is delayed":                    {time.Minute, 1, "a=blocked/someone-changed"},
		"if it is retried":                    {0, 2, "a=blocked/someone-changed"},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, []plan.Entry{entry("a", 0, "")}, func(b *bench) {
				b.attempts = c.attempts
				b.beforeSend = func() {
					time.Sleep(c.delay)
					b.inspect = func(string) error { return Blocked(journal.SomeoneChanged, plan.DriftFinding("it is another", "")) }
				}
				b.expect(b.dispatch(plan.Stop), c.want)
			})
		})
	}
}

func TestOneReadServesAllWhoAskedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared shared.Reads[string, int64]
		var reads atomic.Int64
		read := func(fresh bool) int64 {
			value, err := shared.Read(t.Context(), "zone", fresh, func(int64) (int64, error) {
				time.Sleep(time.Second)
				return reads.Add(1), nil
			})
			must(t, err)
			return value
		}
		var all sync.WaitGroup
		all.Go(func() { read(true) })
		synctest.Wait()
		for range 20 {
			all.Go(func() {
				if value := read(true); value != 2 {
					t.Errorf("a caller who came during the first read got read %d", value)
				}
			})
		}
		all.Wait()
		if old, fresh := read(false), read(true); old != 2 || fresh != 3 {
			t.Errorf("got reads %d and %d", old, fresh)
		}
	})
}
