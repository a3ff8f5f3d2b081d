package plan

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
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
}

// After is the estimate of a run that has to wait so long before it begins.
func (e Estimate) After(wait time.Duration) Estimate {
	e.Seconds += wait.Seconds()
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

// The causes.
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
