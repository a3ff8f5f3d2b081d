package plan

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Estimate is how long a run is expected to take.
type Estimate struct {
	Seconds float64 `json:"seconds"`
	// WiderSeconds is the estimate at WiderParallel, where that would be faster.
	WiderParallel int     `json:"widerParallel,omitempty"`
	WiderSeconds  float64 `json:"widerSeconds,omitempty"`
	Assumptions   string  `json:"assumptions,omitempty"`
	// Limits say what keeps the run narrower than it was asked to be.
	Limits []Limit `json:"limits,omitempty"`
	// Schedule is for reports. It is not saved, since a saved plan is estimated afresh.
	Schedule Schedule `json:"-"`
}

// Window is a stretch of a run, counted from its start.
type Window struct{ From, To time.Duration }

// Schedule says when each VM is expected to be down or, if it is not stopped, to be changed.
type Schedule struct {
	Windows map[fleet.Ref]Window
	// Wait comes before all of the windows.
	Wait time.Duration
}

// Of gives a VM's window, if it has one.
func (s Schedule) Of(vm fleet.Ref) (window Window, found bool) {
	window, found = s.Windows[vm]
	return Window{From: window.From + s.Wait, To: window.To + s.Wait}, found
}

// After is the estimate of a run that has to wait so long before it begins.
func (e Estimate) After(wait time.Duration) Estimate {
	e.Seconds += wait.Seconds()
	e.Schedule.Wait += wait
	if e.WiderSeconds > 0 {
		e.WiderSeconds += wait.Seconds()
	}
	e.Limits = slices.Clone(e.Limits)
	for i := range e.Limits {
		if e.Limits[i].SecondsWithOneMoreNode > 0 {
			e.Limits[i].SecondsWithOneMoreNode += wait.Seconds()
		}
	}
	return e
}

// LimitCause is something that keeps a run from its full width.
type LimitCause string

const (
	LimitedByRoom     LimitCause = "room"
	LimitedByCalls    LimitCause = "call-budget"
	LimitedByPartners LimitCause = "partners"
)

// Limit is one reason for a narrow run.
type Limit struct {
	Cause   LimitCause `json:"cause"`
	Message string     `json:"message"`
	Remedy  string     `json:"remedy,omitempty"`
	// NodeGroups are short of room, and SecondsWithOneMoreNode is the estimate if each had another node.
	NodeGroups             []fleet.Ref `json:"nodeGroups,omitempty"`
	SecondsWithOneMoreNode float64     `json:"secondsWithOneMoreNode,omitempty"`
}
