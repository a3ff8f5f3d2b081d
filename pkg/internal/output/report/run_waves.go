package report

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file reports how far a run's waves are.

// nextWave gives the command for the first wave that is not in force, unless something else has to come first.
func (r *runResult) nextWave() []section {
	if len(r.DeferredWaves) == 0 || r.run.Live || r.stranded() || r.run.AwaitsRollback() || r.options.Checks != nil {
		return nil
	}
	lead, next := "Next", []string{"apply", cmp.Or(r.options.PlanPath, "PLAN")}
	switch wave := r.run.WavesNotInForce()[0]; {
	case wave == "":
		lead = "Next, together with whatever else has not moved or has been put back"
	case wave != r.DeferredWaves[0]:
		lead, next = "Next, since wave "+wave+" has been rolled back", append(next, "--wave", wave)
	default:
		next = append(next, "--wave", wave)
	}
	if r.run.Unfinished(false) {
		lead += ", once these waves are finished"
	}
	return []section{{
		Text:     []string{"Deferred: " + text.Waves(r.DeferredWaves) + ". " + lead + r.addingHooks() + ":"},
		Commands: []string{r.command(append(next, "--expect-digest", r.Digest)...)},
	}}
}

// byWave counts the outcomes of each wave.
func (r *runResult) byWave() []section {
	if !r.run.Plan.HasWaves() {
		return nil
	}
	t := &table{Columns: []column{{Name: "WAVE"}, {Name: "OUTCOMES"}, {Name: "LONGEST DOWNTIME"}}}
	waves := gather(entriesOf(r.run.Plan), waveOf)
	slices.SortFunc(waves, func(a, b []*plan.Entry) int { return plan.CompareWaves(a[0], b[0]) })
	for _, wave := range waves {
		counts, longest, downtime := map[journal.Outcome]int{}, 0.0, cell{}
		for _, e := range wave {
			counts[r.run.Outcome(e.String())]++
			longest = max(longest, r.run.Track(e.String()).Downtime.Seconds())
		}
		if longest > 0 {
			downtime = durationCell(longest)
		}
		t.add(textCell(cmp.Or(wave[0].Wave, "(none)")), textCell(describeOutcomes(counts)), downtime)
	}
	return []section{{Heading: "By wave", Table: t}}
}
