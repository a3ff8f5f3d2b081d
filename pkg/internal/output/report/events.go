package report

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// event is one line of ndjson while a run goes.
type event struct {
	Event         journal.Kind      `json:"event"`
	SchemaVersion int               `json:"schemaVersion"`
	Time          time.Time         `json:"time"`
	RunID         string            `json:"runId"`
	Project       string            `json:"project,omitempty"`
	Zone          string            `json:"zone,omitempty"`
	Name          string            `json:"name,omitempty"`
	Direction     journal.Direction `json:"direction,omitempty"`
	Step          plan.Step         `json:"step,omitempty"`
	Operation     string            `json:"operation,omitempty"`
	Error         string            `json:"error,omitempty"`
	Outcome       journal.Outcome   `json:"outcome,omitempty"`
	Cause         journal.Cause     `json:"cause,omitempty"`
	Reason        string            `json:"reason,omitempty"`
	plan.NodeLocation
	DowntimeSeconds float64 `json:"downtimeSeconds,omitempty"`
	ReadySeconds    float64 `json:"readySeconds,omitempty"`
}

// eventKinds are the records that scripts are told of. The others are the journal's own business.
var eventKinds = []journal.Kind{
	journal.Invoked, journal.Begun, journal.Intended, journal.Sent, journal.Finished, journal.Reversing, journal.Concluded, journal.Ended,
}

// IsEvent reports whether a record is printed as an event.
func IsEvent(record journal.Record) bool { return slices.Contains(eventKinds, record.Kind) }

// Event describes a journal record, given its subject and that subject's state.
func Event(runID string, item plan.Item, record journal.Record, track journal.Track) []byte {
	e := event{
		Event: record.Kind, SchemaVersion: SchemaVersion, Time: record.Time, RunID: runID, Project: item.Project, Zone: item.Location, Name: item.Name,
		Direction: track.Direction, Step: record.Step, Operation: record.Operation, Error: record.Error, Cause: record.Cause,
	}
	if result := record.Result; result != nil {
		e.Outcome, e.Reason, e.DowntimeSeconds = result.Outcome, result.Reason, track.Downtime.Round(time.Millisecond).Seconds()
		e.Cause, e.ReadySeconds = result.Cause, track.UntilReady.Round(time.Millisecond).Seconds()
		if result.Seen != nil {
			e.NodeLocation = result.Seen.NodeLocation
		}
	}
	line, _ := json.Marshal(e)
	return escapeControls(line)
}
