package plan

import (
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
	// Services has the sets of partners of which some member moves.
	Services []ServiceTimes `json:"services,omitempty"`
}

// ServiceTimes says when a set's members take their turns. Times are counted from the run's start.
type ServiceTimes struct {
	Name         string  `json:"name"`
	StartSeconds float64 `json:"expectedStartSeconds"`
	EndSeconds   float64 `json:"expectedEndSeconds"`
	// OutSeconds is how long no member serves. It is 0 where others carry on.
	OutSeconds float64 `json:"expectedOutSeconds"`
}

// Postpone changes the estimate to that of a run which has to wait so long before its VMs begin.
func (p *Plan) Postpone(wait time.Duration) {
	seconds, e := wait.Seconds(), &p.Estimate
	e.Seconds += seconds
	if e.WiderSeconds > 0 {
		e.WiderSeconds += seconds
	}
	for i := range e.Limits {
		if e.Limits[i].SecondsWithOneMoreNode > 0 {
			e.Limits[i].SecondsWithOneMoreNode += seconds
		}
	}
	for i := range e.Services {
		e.Services[i].StartSeconds += seconds
		e.Services[i].EndSeconds += seconds
	}
	for i := range p.Instances {
		if start := p.Instances[i].ExpectedStart; start != nil {
			p.Instances[i].ExpectedStart = new(*start + seconds)
		}
	}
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
