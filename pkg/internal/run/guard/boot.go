package guard

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Limits say how long the checks after a start wait.
type Limits struct {
	// Timeout is for a check that knows what to expect, and Settle for a VM of which nothing is known.
	Timeout, Settle time.Duration
	// OnlyPartnersSettle spares that wait to a VM that has none.
	OnlyPartnersSettle bool
}

// bannerWithin is how soon a new boot shows in output that has outlived the one before.
const bannerWithin = 4 * time.Second

// pauseAt keeps the delay in seeing a VM ready within 5 s, or a tenth of the time that it has taken.
func pauseAt(sinceStart time.Duration) time.Duration {
	return max(4800*time.Millisecond, sinceStart*95/1000)
}

// Boot is the guard that waits for a guest's serial output to show the end of its boot.
func Boot(limits Limits) Guard {
	// A look at once is wasted on real guests, so it is given up after the first that finds nothing.
	bootsTakeTime := &atomic.Bool{}
	return Guard{
		Name: journal.Boot, JudgesStart: true, Observe: observeBoot,
		After: func(ctx context.Context, about Details) (Report, error) {
			w := &bootWatch{
				Details: about, Limits: limits, bootsTakeTime: bootsTakeTime, deadline: time.Now().Add(limits.Timeout), secondPortDue: time.Minute,
			}
			return w.await(ctx)
		},
	}
}

func observeBoot(ctx context.Context, about Details, baseline *fleet.Baseline) {
	if about.IsPrepared {
		return
	}
	for range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: 10 * time.Second}) {
		output, err := about.Compute.Polling().SerialOutput(ctx, about.VM.Ref, 1)
		if fleet.MayPass(err) {
			continue
		}
		// What is left of a boot that has scrolled away may not be its end.
		if log := readBoot(output); err == nil && (!log.isScrolled || log.stage == fleet.ScriptsFinished) {
			baseline.Boot, baseline.IsSilent, baseline.OutputSum = log.stage, !log.stage.IsAnEnd(), log.sum
		}
		return
	}
}

// bootWatch is one wait for one boot.
type bootWatch struct {
	Details
	Limits
	bootsTakeTime *atomic.Bool
	deadline      time.Time
	// secondPortDue is how long after the start that port is next read.
	secondPortDue time.Duration
}

func (w *bootWatch) sinceStart() time.Duration { return time.Since(w.Started) }
func (w *bootWatch) isLate() bool              { return !time.Now().Before(w.deadline) }

// verdict is that of one look. With none of its fields set, the watch goes on.
type verdict struct {
	report  *Report
	failure error
}

func (w *bootWatch) await(ctx context.Context) (Report, error) {
	if w.bootsTakeTime.Load() && w.sinceStart() < time.Second && w.pause(ctx) != nil {
		return Report{}, errCutShort
	}
	for {
		found := w.look(ctx)
		switch {
		case ctx.Err() != nil:
			return Report{}, errCutShort
		case found.failure != nil:
			return Report{}, found.failure
		case found.report != nil:
			return *found.report, nil
		}
		if w.pause(ctx) != nil {
			return Report{}, errCutShort
		}
	}
}

// pause lasts until the next look, or until a limit is reached.
func (w *bootWatch) pause(ctx context.Context) error {
	pause := pauseAt(w.sinceStart())
	if w.isProbed() {
		// Its load balancer takes at least this much longer to find it ready.
		pause += time.Second
	}
	for _, left := range []time.Duration{time.Until(w.deadline), w.Settle - w.sinceStart()} {
		if left > 0 {
			pause = min(pause, left)
		}
	}
	return poll.Sleep(ctx, pause)
}

func (w *bootWatch) look(ctx context.Context) verdict {
	output, err := w.Compute.Polling().SerialOutput(ctx, w.VM.Ref, 1)
	if err != nil {
		return w.judgeFailedRead(ctx, err)
	}
	log := readBoot(output)
	// If the output outlives a stop, its end, or its failure, may be the earlier boot's.
	mayBeOld := log.failure != "" || log.sum == w.Baseline.OutputSum && log.stage.IsAnEnd()
	if w.IsOut && mayBeOld && w.sinceStart() < bannerWithin && !w.isLate() {
		return verdict{}
	}
	found := w.judge(log)
	if found == (verdict{}) && w.sinceStart() < time.Second {
		w.bootsTakeTime.Store(true)
	}
	hasEnded := log.stage.IsAnEnd() || log.failure != ""
	isLastLook := found != verdict{}
	if (w.VM.Windows || log.isWindows) && !hasEnded && (isLastLook || w.sinceStart() >= w.secondPortDue) {
		w.secondPortDue = 2 * w.sinceStart()
		// A port that cannot be read shows no failure.
		second, _ := w.Compute.Polling().SerialOutput(ctx, w.VM.Ref, 2)
		if phrase := failureOnSecondPort(second); phrase != "" {
			return failedWith(phrase)
		}
	}
	return found
}

func failedWith(phrase string) verdict {
	return verdict{failure: fmt.Errorf("%w: its serial output shows %q", ErrBootFailed, phrase)}
}

func inconclusive(evidence string) verdict {
	return verdict{report: &Report{Evidence: evidence, Inconclusive: true}}
}

// judge holds the output to the earlier boot's, which shows how this guest ends its boots.
func (w *bootWatch) judge(log bootLog) verdict {
	expected := w.Baseline.Boot
	if log.isScrolled {
		expected = fleet.NoSignOfLife
	}
	// A VM that has long been running may have printed anything since its boot.
	isNew := w.IsOut || w.sinceStart() < w.Timeout
	// The login prompt comes before the startup scripts end, and a guest with Google's agent runs those.
	isTheEnd := log.stage == fleet.ScriptsFinished || log.stage.IsAnEnd() && log.stage == expected ||
		log.stage == fleet.SystemStarted && log.stage > expected && !log.hasAgent
	hasSettled := w.sinceStart() >= w.Settle
	switch {
	case log.failure != "" && (isNew || !log.stage.IsAnEnd() && !log.isScrolled):
		return failedWith(log.failure)
	case isTheEnd, log.stage.IsAnEnd() && log.stage > expected && hasSettled:
		return verdict{report: &Report{Evidence: fmt.Sprintf("its serial output shows %q", log.phrase)}}
	case log.doubt != "" && w.IsOut && !w.Baseline.IsSilent && w.isLate():
		return failedWith(log.doubt)
	case expected.IsAnEnd() && log.stage < expected && w.isLate():
		return verdict{failure: fmt.Errorf("its boot has not ended within %s, as its last one did, and %w", text.Duration(w.Timeout), ErrStillBooting)}
	case expected.IsAnEnd() && log.stage < expected, log.doubt != "" && w.IsOut && !w.Baseline.IsSilent:
		return verdict{}
	case hasSettled || w.Baseline.IsSilent && w.othersCanTell():
		return inconclusive("its serial output shows no end of a boot")
	}
	return verdict{}
}

func (w *bootWatch) othersCanTell() bool { return w.HasHook || w.isProbed() }

// isProbed reports whether a load balancer will tell when this very VM serves.
func (w *bootWatch) isProbed() bool {
	return slices.ContainsFunc(w.Baseline.Served, func(served fleet.Served) bool { return !served.FailsOver && !served.TakenOut })
}

// judgeFailedRead asks the VM, since one that is not running has no output.
func (w *bootWatch) judgeFailedRead(ctx context.Context, err error) verdict {
	if failure := checkRuns(ctx, w.Details); failure != nil {
		return verdict{failure: failure}
	}
	// Just after a start, Google may say in several ways that there is no output yet.
	mayPass := fleet.MayPass(err) || fleet.ClassOf(err) == fleet.NotReady || w.Baseline.Boot.IsAnEnd()
	switch {
	case mayPass && w.Baseline.Boot.IsAnEnd() && w.isLate():
		return verdict{failure: fmt.Errorf("its serial output could not be read (%w), and %w", err, ErrStillBooting)}
	case mayPass && (w.Baseline.Boot.IsAnEnd() || w.sinceStart() < w.Settle):
		return verdict{}
	}
	return inconclusive("its serial output could not be read: " + err.Error())
}

// checkRuns fails only if the VM is seen not to run.
func checkRuns(ctx context.Context, about Details) error {
	vm, err := about.Compute.Polling().VM(ctx, about.VM.Ref)
	if err == nil && vm.Status != fleet.Running {
		return fmt.Errorf("it is %s again", vm.Status)
	}
	return nil
}

// Settle is the guard that watches a VM of which no check has told anything.
func Settle(limits Limits) Guard {
	return Guard{
		Name: journal.Settle, JudgesStart: true,
		Applies: func(about Details) bool {
			return !about.HasEvidence && time.Since(about.Started) < limits.Settle && (about.HasPartners || !limits.OnlyPartnersSettle)
		},
		After: func(ctx context.Context, about Details) (Report, error) {
			const every = 15 * time.Second
			for left := limits.Settle - time.Since(about.Started); left > 0; left = limits.Settle - time.Since(about.Started) {
				if poll.Sleep(ctx, min(every, left)) != nil {
					return Report{}, errCutShort
				}
				if err := checkRuns(ctx, about); err != nil {
					return Report{}, err
				}
			}
			return Report{Evidence: "it kept running for " + text.Duration(limits.Settle), Inconclusive: true}, nil
		},
	}
}
