// Package monitoring reads VMs' use of their vCPUs from Cloud Monitoring.
package monitoring

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const utilization = "compute.googleapis.com/instance/cpu/utilization"

// pointsPerPage is half of Google's limit, which keeps a page to some megabytes.
const pointsPerPage = 50_000

// Client is safe for concurrent use.
type Client struct {
	transport.Caller
	Endpoint string
}

// CPUUse reads the hours before a moment, for all the VMs of a project that have data, by id.
// It takes each hour's maximum, since a mean would hide the bursts.
func (c Client) CPUUse(ctx context.Context, project string, now time.Time) (map[string]fleet.CPUUse, error) {
	end := now.UTC().Truncate(time.Hour)
	query := url.Values{
		// A project's metrics scope may take in others.
		"filter":                       {`metric.type="` + utilization + `" AND resource.labels.project_id="` + project + `"`},
		"interval.startTime":           {end.AddDate(0, 0, -fleet.MeasuredDays).Format(time.RFC3339)},
		"interval.endTime":             {end.Format(time.RFC3339)},
		"aggregation.alignmentPeriod":  {"3600s"},
		"aggregation.perSeriesAligner": {"ALIGN_MAX"},
		"view":                         {"FULL"},
		"pageSize":                     {strconv.Itoa(pointsPerPage)},
		"prettyPrint":                  {"false"},
	}
	uses := map[string]fleet.CPUUse{}
	for {
		address := c.Endpoint + "v3/projects/" + url.PathEscape(project) + "/timeSeries?" + query.Encode()
		page, err := c.ListJSON(ctx, address, nil, "timeSeries", "unit", "executionErrors", "unreachable")
		if err != nil {
			return nil, err
		}
		token, err := addPage(uses, page, end)
		if err != nil {
			return nil, err
		}
		if token == "" {
			return uses, nil
		}
		query.Set("pageToken", token)
	}
}

// addPage merges by id, since one VM's points may be on several pages. It picks out the few fields that it needs,
// because decoding millions of points whole would take most of a command's time.
func addPage(uses map[string]fleet.CPUUse, page []byte, end time.Time) (nextPageToken string, err error) {
	if !gjson.ValidBytes(page) {
		return "", errors.New("a reply of Cloud Monitoring was cut short")
	}
	for name, value := range gjson.ParseBytes(page).ForEach {
		switch name.Str {
		case "nextPageToken":
			nextPageToken = strings.Clone(value.Str)
		case "executionErrors", "unreachable":
			if len(value.Array()) > 0 {
				// The missing part may be the peak.
				return "", errors.New("its data may be partial, says Cloud Monitoring")
			}
		case "timeSeries":
			for _, series := range value.ForEach {
				addSeries(uses, series, end)
			}
		}
	}
	return nextPageToken, nil
}

func addSeries(uses map[string]fleet.CPUUse, series gjson.Result, end time.Time) {
	id := series.Get("resource.labels.instance_id").Str
	use := uses[id]
	if use == nil {
		use = fleet.NewCPUUse()
		uses[strings.Clone(id)] = use
	}
	for _, point := range series.Get("points").ForEach {
		// A point is stamped with the end of its hour.
		stamp, err := time.Parse(time.RFC3339, point.Get("interval.endTime").Str)
		if hour := int(end.Sub(stamp) / time.Hour); err == nil && hour >= 0 && hour < len(use) {
			use[hour] = max(use[hour], float32(point.Get("value.doubleValue").Float()))
		}
	}
}
