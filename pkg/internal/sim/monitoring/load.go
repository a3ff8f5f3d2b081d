package monitoring

import (
	"math/rand/v2"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// The minutes of a peak hour that are spent at the peak.
const peakFrom, peakTo = 20, 40

// minutes is a range of minutes since 1970, without its end. A minute's sample is stamped with the minute's end.
type minutes struct{ from, to int64 }

func (m minutes) count() int64 { return max(0, m.to-m.from) }

func (m minutes) within(other minutes) minutes {
	return minutes{max(m.from, other.from), min(m.to, other.to)}
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// load computes a VM's samples. They are constant over long stretches, so none is stored or visited singly.
type load struct {
	use  compute.CPUUse
	seed uint64
	// sampled has the minutes at whose beginning the VM was running, in order.
	sampled []minutes
}

func (s *Service) loadOf(vm *compute.MeasuredVM) load {
	l := load{use: vm.Use, seed: s.core.Draw("cpu/"+vm.Key, 0)}
	const roundUp = time.Minute - time.Nanosecond
	for _, run := range vm.Runs(s.core.Now()) {
		l.sampled = append(l.sampled, minutes{minuteOf(run.From.Add(roundUp)), minuteOf(run.To.Add(roundUp))})
	}
	return l
}

// extent runs from the first sample to the last.
func (l load) extent() minutes {
	if len(l.sampled) == 0 {
		return minutes{}
	}
	return minutes{l.sampled[0].from, l.sampled[len(l.sampled)-1].to}
}

type summary struct {
	samples   int64
	mean, max float64
}

// add keeps a running mean, which is exact for a constant load.
func (s *summary) add(value float64, samples int64) {
	if samples > 0 {
		s.samples += samples
		s.mean += (value - s.mean) * (float64(samples) / float64(s.samples))
		s.max = max(s.max, value)
	}
}

func (l load) summarise(period minutes) summary {
	var total summary
	for _, sampled := range l.sampled {
		part := period.within(sampled)
		for hour := part.from / 60; part.count() > 0 && hour*60 < part.to; hour++ {
			inHour := part.within(minutes{hour * 60, hour*60 + 60})
			var atPeak int64
			if l.peaksIn(hour) {
				atPeak = inHour.within(minutes{hour*60 + peakFrom, hour*60 + peakTo}).count()
			}
			quiet := l.quietIn(hour)
			total.add(quiet, inHour.count()-atPeak)
			total.add(max(quiet, l.use.Peak), atPeak)
		}
	}
	return total
}

func (l load) peaksIn(hour int64) bool { return (int(hour%24)-l.use.PeakHour+24)%24 < l.use.PeakHours }

func (l load) quietIn(hour int64) float64 {
	const steps = 10_000
	drawn := rand.NewPCG(l.seed, uint64(hour)).Uint64() % steps
	return l.use.Base + l.use.Noise*float64(drawn)/steps
}
