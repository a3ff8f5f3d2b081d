package monitoring_test

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

const (
	path     = "/v3/projects/" + simtest.Project + "/timeSeries?"
	ofMetric = `metric.type="compute.googleapis.com/instance/cpu/utilization"`
	aligner  = "aggregation.perSeriesAligner"
	period   = "aggregation.alignmentPeriod"
	day      = 24 * time.Hour
)

type point struct {
	Interval struct{ EndTime time.Time }
	Value    struct{ DoubleValue float64 }
}

type page struct {
	TimeSeries []struct {
		Metric, Resource struct{ Labels map[string]string }
		Points           []point
	}
	NextPageToken   string
	ExecutionErrors []struct{ Message string }
}

// hourly asks for the means of the last while. changes has names and values in turn.
func hourly(last time.Duration, changes ...string) url.Values {
	parameters := url.Values{
		"filter":             {ofMetric + ` AND resource.labels.project_id = "` + simtest.Project + `"`},
		"interval.startTime": {time.Now().Add(-last).Format(time.RFC3339)}, "interval.endTime": {time.Now().Format(time.RFC3339)},
		aligner: {"ALIGN_MEAN"}, period: {"3600s"}, "view": {"FULL"},
	}
	for i := 0; i < len(changes); i += 2 {
		parameters.Set(changes[i], changes[i+1])
	}
	return parameters
}

func get(c *simtest.Cloud, parameters url.Values) (reply page, err error) {
	err = c.Exchange(http.MethodGet, path+parameters.Encode(), nil, &reply)
	return reply, err
}

// readAll merges the pages by instance id.
func readAll(c *simtest.Cloud, parameters url.Values) (points map[string][]point, pages int) {
	points = map[string][]point{}
	for {
		reply := simtest.Must(get(c, parameters))
		pages++
		for _, series := range reply.TimeSeries {
			id := series.Resource.Labels["instance_id"]
			points[id] = append(points[id], series.Points...)
		}
		if reply.NextPageToken == "" {
			return points, pages
		}
		parameters.Set("pageToken", reply.NextPageToken)
	}
}

func idOf(c *simtest.Cloud, name string) string { return strconv.FormatUint(c.State(name).ID, 10) }

func TestPeaksAreStaggeredAndFillPartOfAnHour(t *testing.T) {
	const world = "vms: [{name: a, count: 2, cpuUse: {base: 0.25, peak: 1, peakHour: 23, peakHours: 2, stagger: 3}}, {name: unmeasured}]"
	simtest.InWorld(t, world, func(c *simtest.Cloud) {
		means, _ := readAll(c, hourly(day))
		maxima, _ := readAll(c, hourly(day, aligner, "ALIGN_MAX"))
		simtest.Equal(c, len(means), 2)
		for name, want := range map[string]map[int]bool{"a-1": {23: true, 0: true}, "a-2": {2: true, 3: true}} {
			id := idOf(c, name)
			simtest.Equal(c, len(means[id]), 24)
			for i, mean := range means[id] {
				simtest.Equal(c, time.Since(mean.Interval.EndTime), time.Duration(i)*time.Hour)
				values := [2]float64{0.25, 0.25}
				if want[23-i] {
					values = [2]float64{0.5, 1}
				}
				simtest.Equal(c, [2]float64{mean.Value.DoubleValue, maxima[id][i].Value.DoubleValue}, values)
			}
		}
	})
}

func TestPointsAgreeWithTheTrueMinutes(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, cpuUse: {base: 0.1, peak: 0.9, peakHours: 5, noise: 0.2, days: 1}}]", func(c *simtest.Cloud) {
		time.Sleep(97*time.Minute + 13*time.Second)
		c.OK(c.Stop("a"))
		time.Sleep(4 * time.Hour)
		c.OK(c.Start("a"))
		time.Sleep(50 * time.Minute)
		for _, length := range []int{1, 25, 60, 1440} {
			var want []point
			for end := time.Now(); time.Since(end) < 2*day; end = end.Add(-time.Duration(length) * time.Minute) {
				var sum, samples float64
				for i := range length {
					if fraction, known := c.CPUUseAt(simtest.Key("a"), end.Add(-time.Duration(i+1)*time.Minute)); known {
						sum, samples = sum+fraction, samples+1
					}
				}
				if samples > 0 {
					var p point
					p.Interval.EndTime, p.Value.DoubleValue = end, sum/samples
					want = append(want, p)
				}
			}
			all, _ := readAll(c, hourly(2*day, period, strconv.Itoa(length*60)+"s"))
			got := all[idOf(c, "a")]
			if len(got) != len(want) || length == 1 && len(got) != 1440+98+49 {
				t.Fatalf("periods of %d minutes: got %d points, and the minutes give %d", length, len(got), len(want))
			}
			for i := range got {
				difference := math.Abs(got[i].Value.DoubleValue - want[i].Value.DoubleValue)
				if !got[i].Interval.EndTime.Equal(want[i].Interval.EndTime) || difference > 1e-9 {
					t.Fatalf("periods of %d minutes: got %v, want %v", length, got[i], want[i])
				}
			}
		}
	})
}

func TestPagesCountPointsAndSplitSeries(t *testing.T) {
	simtest.InWorld(t, "behaviour: {pageSize: 80}\nvms: [{name: a, count: 3, cpuUse: {noise: 0.5}}]", func(c *simtest.Cloud) {
		whole, pages := readAll(c, hourly(day))
		simtest.Equal(c, pages, 1)
		for size, want := range map[string]int{"7": 11, "24": 3} {
			split, pages := readAll(c, hourly(day, "pageSize", size))
			simtest.Equal(c, split, whole)
			simtest.Equal(c, pages, want)
		}
		_, pages = readAll(c, hourly(2*day, "pageSize", "200000"))
		simtest.Equal(c, pages, 2)
		token := simtest.Must(get(c, hourly(2*day))).NextPageToken
		c.Refused(simtest.ErrorOf(get(c, hourly(3*day, "pageToken", token))), "400 badRequest: The page token does not match")
	})
}

func TestARecreatedVMLeavesItsDataUnderTheOldID(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, cpuUse: {base: 0.5}}]", func(c *simtest.Cloud) {
		old := idOf(c, "a")
		c.OK(c.RecreateVM(simtest.Key("a")))
		time.Sleep(3 * time.Hour)
		points, _ := readAll(c, hourly(60*day))
		simtest.Equal(c, [2]int{len(points[old]), len(points[idOf(c, "a")])}, [2]int{42 * 24, 3})
	})
}

func TestEmptyAndPartialReplies(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, cpuUse: {base: 0.5}}]", func(c *simtest.Cloud) {
		for _, parameters := range []url.Values{hourly(0), hourly(day, "filter", ofMetric+` AND resource.labels.project_id="other"`)} {
			var reply json.RawMessage
			c.OK(c.Exchange(http.MethodGet, path+parameters.Encode(), nil, &reply))
			simtest.Equal(c, string(reply), "{}")
		}
	})
	simtest.InWorld(t, "behaviour: {partialMetrics: true}\nvms: [{name: a, cpuUse: {base: 0.5}}]", func(c *simtest.Cloud) {
		for _, last := range []time.Duration{0, day} {
			simtest.Equal(c, len(simtest.Must(get(c, hourly(last))).ExecutionErrors), 1)
		}
	})
}

func TestRefusals(t *testing.T) {
	simtest.InWorld(t, "faults: [{call: timeSeries.list, kind: 503, times: 1}]", func(c *simtest.Cloud) {
		c.Refused(simtest.ErrorOf(get(c, hourly(day))), "503")
		for _, change := range [][]string{
			{"filter", ""}, {"filter", `metric.type="other"`}, {"filter", ofMetric + ` AND resource.labels.zone="z"`},
			{"filter", ofMetric + " OR " + ofMetric}, {"interval.endTime", ""}, {"interval.startTime", "2100-01-01T00:00:00Z"},
			{period, "59s"}, {period, "1h"}, {period, ""}, {aligner, "ALIGN_PERCENTILE_95"},
			{"aggregation.crossSeriesReducer", "REDUCE_SUM"}, {"pageSize", "-1"}, {"pageToken", "x"},
		} {
			c.Refused(simtest.ErrorOf(get(c, hourly(day, change...))), "400")
		}
	})
	simtest.InWorld(t, "denied: [{project: acme-prod, permission: monitoring.timeSeries.list}]", func(c *simtest.Cloud) {
		c.Refused(simtest.ErrorOf(get(c, hourly(day))), "403 forbidden: Required 'monitoring.timeSeries.list'")
	})
}

func BenchmarkFullPage(b *testing.B) {
	world := simtest.Must(sim.ParseWorld([]byte("vms: [{name: a, count: 4000, cpuUse: {base: 0.1, peak: 0.9, noise: 0.1}}]")))
	client := &http.Client{Transport: simtest.Must(sim.New(world)).Transport()}
	for b.Loop() {
		response, err := client.Get("http://127.0.0.1" + path + hourly(30*day).Encode())
		if err != nil {
			b.Fatal(err)
		}
		b.SetBytes(simtest.Must(io.Copy(io.Discard, response.Body)))
		_ = response.Body.Close()
	}
}
