package monitoring

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

// position is where a page begins: an index among the project's measured VMs, and a count of periods back from the interval's end.
type position struct {
	VM, Period uint32
}

type point struct {
	period uint32
	end    time.Time
	value  float64
}

// points gives those that have samples, newest first, from a period on.
func (asked listRequest) points(l load, first uint32, now time.Time) iter.Seq[point] {
	return func(yield func(point) bool) {
		wanted := l.extent().within(minutes{minuteOf(asked.start), min(minuteOf(asked.end), minuteOf(now))})
		if wanted.count() == 0 {
			return
		}
		length := int64(asked.period / time.Second)
		afterLastSample := (asked.end.Unix() - wanted.to*60) / length
		for period := max(int64(first), afterLastSample); ; period++ {
			end := asked.end.Unix() - period*length
			if end/60 <= wanted.from {
				return
			}
			total := l.summarise(wanted.within(minutes{(end - length) / 60, end / 60}))
			p := point{uint32(period), time.Unix(end, int64(asked.end.Nanosecond())).UTC(), total.mean}
			if asked.wantsMax {
				p.value = total.max
			}
			if total.samples > 0 && !yield(p) {
				return
			}
		}
	}
}

// writePage appends bytes, since encoding 100,000 points by reflection would outweigh the client in a benchmark.
// Every value is followed by a comma, and closeWith removes the last.
func (s *Service) writePage(asked listRequest, from position) []byte {
	const opening = `{"timeSeries":[`
	body, next := s.appendSeries([]byte(opening), asked, from)
	if len(body) == len(opening) {
		body = []byte("{")
	} else {
		body = closeWith(body, `],"unit":"10^2.%",`)
	}
	if next != nil {
		body = fmt.Appendf(body, `"nextPageToken":%q,`, query.Token(asked.identity, s.core.Now(), *next))
	}
	if s.core.Behaviour.PartialMetrics {
		body = append(body, `"executionErrors":[{"code":14,"message":"Some of the data could not be read."}],`...)
	}
	return closeWith(body, "}")
}

func closeWith(body []byte, closing string) []byte {
	return append(bytes.TrimSuffix(body, []byte(",")), closing...)
}

// appendSeries returns a nil position after the last point.
func (s *Service) appendSeries(body []byte, asked listRequest, from position) (_ []byte, next *position) {
	vms, room := s.compute.MeasuredIn(asked.project), asked.pageSize
	for at := from; int(at.VM) < len(vms) && next == nil; at = (position{VM: at.VM + 1}) {
		vm, begun := vms[at.VM], false
		for p := range asked.points(s.loadOf(vm), at.Period, s.core.Now()) {
			if room == 0 {
				next = &position{at.VM, p.period}
				break
			}
			if !begun {
				body, begun = appendHeader(body, asked.project, vm), true
			}
			body = appendPoint(body, p)
			room--
		}
		if begun {
			body = closeWith(body, "]},")
		}
	}
	return body, next
}

func appendHeader(body []byte, project string, vm *compute.MeasuredVM) []byte {
	return fmt.Appendf(body, `{"metric":{"type":%q,"labels":{"instance_name":%q}},`+
		`"resource":{"type":"gce_instance","labels":{"project_id":%q,"zone":%q,"instance_id":"%d"}},`+
		`"metricKind":"GAUGE","valueType":"DOUBLE","points":[`, cpuMetric, vm.Name, project, vm.Zone, vm.ID)
}

// appendPoint gives the interval no length, as a gauge's has none.
func appendPoint(body []byte, p point) []byte {
	const longestPoint = 192
	if cap(body)-len(body) < longestPoint {
		// append grows a large slice by only a quarter, and would copy a page many times.
		body = slices.Grow(body, len(body))
	}
	stamp := p.end.AppendFormat(make([]byte, 0, len(time.RFC3339Nano)), time.RFC3339Nano)
	body = append(append(body, `{"interval":{"startTime":"`...), stamp...)
	body = append(append(body, `","endTime":"`...), stamp...)
	body = strconv.AppendFloat(append(body, `"},"value":{"doubleValue":`...), p.value, 'g', -1, 64)
	return append(body, "}},"...)
}
