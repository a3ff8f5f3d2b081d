package monitoring

import (
	"cmp"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

const (
	cpuMetric   = "compute.googleapis.com/instance/cpu/utilization"
	largestPage = 100_000
	maxPeriod   = 104 * 7 * 24 * time.Hour
)

// listRequest is a valid call of timeSeries.list.
type listRequest struct {
	// project is empty if the filter asks for one outside the path's scope.
	project    string
	start, end time.Time
	period     time.Duration
	wantsMax   bool
	pageSize   int
	// identity is what a page token is tied to.
	identity string
}

func (s *Service) readRequest(r *core.Request) (listRequest, error) {
	others := maps.Clone(r.Query)
	others.Del("pageToken")
	asked := listRequest{project: r.Project, identity: r.Project + "?" + others.Encode()}
	err := cmp.Or(refuseUnsupported(r.Query), asked.readFilter(r.Query.Get("filter")), asked.readInterval(r.Query))
	if err != nil {
		return asked, err
	}
	size, err := strconv.Atoi(cmp.Or(r.Query.Get("pageSize"), "0"))
	if err != nil || size < 0 {
		return asked, query.Invalid("Field pageSize must be a positive number.")
	}
	asked.pageSize = min(cmp.Or(size, largestPage), cmp.Or(s.core.Behaviour.PageSize, largestPage), largestPage)
	err = asked.readAlignment(r.Query)
	return asked, err
}

// refuseUnsupported keeps a caller from taking a reply for the answer to something that was ignored.
func refuseUnsupported(parameters url.Values) error {
	for name := range parameters {
		value := parameters.Get(name)
		switch {
		case name == "view" && value != "FULL",
			name == "aggregation.crossSeriesReducer" && value != "REDUCE_NONE",
			name == "orderBy" && value != "",
			name == "aggregation.groupByFields",
			strings.HasPrefix(name, "secondaryAggregation."):
			return query.Invalid("Field %s cannot be %q.", name, value)
		}
	}
	return nil
}

func (asked *listRequest) readFilter(filter string) error {
	clauses, err := query.ParseFilter(filter)
	if err != nil {
		return err
	}
	namesMetric := false
	for _, clause := range clauses {
		switch value := clause.Values[0]; {
		case clause.Operator != "=" || len(clause.Values) > 1:
			return clause.Unsupported()
		case clause.Field == "metric.type" && value == cpuMetric:
			namesMetric = true
		case clause.Field == "resource.type" && value == "gce_instance":
		case clause.Field == "resource.labels.project_id":
			if value != asked.project {
				asked.project = ""
			}
		default:
			return clause.Unsupported()
		}
	}
	if !namesMetric {
		return query.Invalid("The filter must specify a single metric type.")
	}
	return nil
}

func (asked *listRequest) readInterval(parameters url.Values) error {
	end := parameters.Get("interval.endTime")
	var badStart, badEnd error
	asked.end, badEnd = time.Parse(time.RFC3339, end)
	asked.start, badStart = time.Parse(time.RFC3339, cmp.Or(parameters.Get("interval.startTime"), end))
	switch {
	case badStart != nil || badEnd != nil:
		return query.Invalid("The interval needs an endTime, and its times must be in RFC 3339 format.")
	case asked.start.After(asked.end):
		return query.Invalid("The start time must not be later than the end time.")
	}
	return nil
}

// readAlignment needs the interval to have been read.
func (asked *listRequest) readAlignment(parameters url.Values) error {
	switch aligner := parameters.Get("aggregation.perSeriesAligner"); aligner {
	case "", "ALIGN_NONE":
		// The raw samples are the means of single minutes.
		asked.period, asked.end = time.Minute, asked.end.Truncate(time.Minute)
		return nil
	case "ALIGN_MEAN":
	case "ALIGN_MAX":
		asked.wantsMax = true
	default:
		return query.Invalid("The aligner %s cannot be applied to metrics with kind GAUGE and value type DOUBLE.", aligner)
	}
	// JSON has durations only in seconds, so "1h" is refused.
	text, inSeconds := strings.CutSuffix(parameters.Get("aggregation.alignmentPeriod"), "s")
	seconds, err := strconv.ParseFloat(text, 64)
	inRange := seconds >= 60 && seconds <= maxPeriod.Seconds()
	if !inSeconds || err != nil || !inRange {
		return query.Invalid("Field aggregation.alignmentPeriod must be from 60s to 104 weeks, in seconds.")
	}
	asked.period = time.Duration(seconds) * time.Second
	return nil
}
