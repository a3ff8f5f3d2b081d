package guard

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/shared"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Balancers asks load balancers who is healthy. One answer serves every member of a group. The zero value is ready for use.
type Balancers struct {
	answers shared.Reads[fleet.Probe, answer]
	lags    shared.Reads[fleet.Link, time.Duration]
}

type answer struct {
	fleet.Reading[fleet.Health]
	asked time.Time
}

const (
	// answerLasts is how long an answer serves those who ask next.
	answerLasts = time.Second
	// tick is when all who wait ask, so that they share their reads.
	tick = 4 * time.Second
)

// Health adds up the answers to the probes.
func (b *Balancers) Health(ctx context.Context, compute *gce.Client, probes []fleet.Probe) (fleet.Health, error) {
	return b.healthSince(ctx, compute, probes, time.Now().Add(-answerLasts))
}

// healthSince takes no answer that was asked for before a moment.
func (b *Balancers) healthSince(ctx context.Context, compute *gce.Client, probes []fleet.Probe, since time.Time) (fleet.Health, error) {
	answers := inventory.ReadEach(ctx, probes, func(ctx context.Context, probe fleet.Probe) (fleet.Health, error) {
		latest, err := b.answers.ReadUnless(ctx, probe, func(a answer) bool { return !a.asked.Before(since) }, func(answer) (a answer, _ error) {
			a.asked = time.Now()
			a.Value, a.Err = compute.WithPatience(0).Health(ctx, probe)
			// The end of one asker's context is no answer for the others.
			return a, ctx.Err()
		})
		return latest.Value, cmp.Or(err, latest.Err)
	})
	return fleet.HealthOf(probes, func(probe fleet.Probe) fleet.Reading[fleet.Health] { return answers[probe] })
}

// Guard waits until a VM is as healthy as it was before its stop.
func (b *Balancers) Guard(limits Limits) Guard {
	return Guard{
		Name: journal.LoadBalancer, JudgesStart: true, Observe: b.observe,
		Applies: func(about Details) bool { return len(about.Baseline.Served) > 0 },
		After: func(ctx context.Context, about Details) (Report, error) {
			all, deadline := Report{Inconclusive: true, OfCluster: true}, time.Now().Add(limits.Timeout)
			var evidence []string
			for _, served := range about.Baseline.Served {
				report, err := b.await(ctx, about, served, limits, deadline)
				if err != nil {
					return Report{}, err
				}
				evidence = append(evidence, report.Evidence)
				all.Inconclusive = all.Inconclusive && report.Inconclusive
				all.OfCluster = all.OfCluster && (served.FailsOver || report.Inconclusive)
			}
			all.Evidence = strings.Join(evidence, "; ")
			return all, nil
		},
	}
}

func (b *Balancers) observe(ctx context.Context, about Details, baseline *fleet.Baseline) {
	if about.IsPrepared {
		// A hook may have taken the VM out of the rotation, and only another hook would then put it back.
		for i, served := range baseline.Served {
			health, err := b.healthSince(ctx, about.Compute, served.Probes, time.Now())
			baseline.Served[i].TakenOut = err == nil && served.HealthyIn(health, about.VM.Ref) < served.Healthy && !served.FailsOver
		}
		return
	}
	for _, set := range about.Sets {
		served := fleet.Served{Service: set.Evidence, FailsOver: set.FailsOver}
		for _, probe := range set.Probes {
			if !set.FailsOver && !mayCover(probe, about.VM.Ref) {
				continue
			}
			// No answer before the stop is no evidence, and no failure.
			health, _ := b.Health(ctx, about.Compute, []fleet.Probe{probe})
			if set.FailsOver || health[about.VM.Ref] > 0 {
				served.Probes = append(served.Probes, probe)
			}
		}
		health, _ := b.Health(ctx, about.Compute, served.Probes)
		if served.Healthy = served.HealthyIn(health, about.VM.Ref); served.Healthy > 0 {
			baseline.Served = append(baseline.Served, served)
		}
	}
}

func mayCover(probe fleet.Probe, vm fleet.Ref) bool {
	if probe.Target.Part("instances") != "" {
		return probe.Target.Ref() == vm
	}
	return probe.Target.Part("zones") == vm.Zone
}

// await waits for one load balancer. Its word can outlast a VM, so a "healthy" counts only once the health check has had time
// to notice the stop. It has to be said twice, unless it follows a "not healthy".
func (b *Balancers) await(ctx context.Context, about Details, served fleet.Served, limits Limits, deadline time.Time) (Report, error) {
	passed := Report{Evidence: "it is healthy in " + served.Service}
	if served.FailsOver {
		passed.Evidence = served.Service + " has as many healthy members as before"
	}
	if served.TakenOut {
		deadline = about.Started.Add(limits.Settle)
	}
	wasUnhealthy, confirmations := false, 0
	for since := time.Now().Add(-answerLasts); ; {
		health, err := b.healthSince(ctx, about.Compute, served.Probes, since)
		isHealthy := err == nil && served.HealthyIn(health, about.VM.Ref) >= served.Healthy
		next, isLate := time.Now().Truncate(tick).Add(tick), !time.Now().Before(deadline)
		switch {
		case ctx.Err() != nil:
			return Report{}, errCutShort
		case isHealthy:
			trustedFrom := about.Stopped.Add(b.lagOf(ctx, about.Compute, served.Probes[0].Check))
			if !since.Before(trustedFrom) {
				confirmations++
			}
			if confirmations == 2 || confirmations == 1 && wasUnhealthy {
				return passed, nil
			}
			next = later(trustedFrom, time.Now().Add(answerLasts))
		case err != nil && (isLate || !fleet.MayPass(err)):
			return Report{Evidence: served.Service + " could not be asked: " + err.Error(), Inconclusive: true}, nil
		case isLate && served.TakenOut:
			return Report{Evidence: "the pre-stop hook took it out of " + served.Service, Inconclusive: true}, nil
		case isLate && served.FailsOver:
			return Report{}, fmt.Errorf("%s has fewer healthy members than before, after %s", served.Service, text.Duration(limits.Timeout))
		case isLate:
			return Report{}, fmt.Errorf("it was not healthy in %s again within %s", served.Service, text.Duration(limits.Timeout))
		default:
			wasUnhealthy = wasUnhealthy || err == nil
			if next.After(deadline) {
				next = deadline
			}
		}
		if since = next; poll.Sleep(ctx, time.Until(next)) != nil {
			return Report{}, errCutShort
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (b *Balancers) lagOf(ctx context.Context, compute *gce.Client, check fleet.Link) time.Duration {
	lag, _ := b.lags.Read(ctx, check, false, func(time.Duration) (time.Duration, error) {
		return compute.WithPatience(0).HealthLag(ctx, check), ctx.Err()
	})
	return lag
}
