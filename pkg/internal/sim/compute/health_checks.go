package compute

import (
	"cmp"
	"errors"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	defaultProbeTime = 5 * time.Second
	defaultThreshold = 2
)

type healthCheck struct {
	name, path                           string
	interval, timeout                    time.Duration
	healthyThreshold, unhealthyThreshold int
}

func healthCheckName(c *healthCheck) string { return c.name }

// defaultCheck is in the collection at that path, and named after its user.
func defaultCheck(collectionPath, user string) *healthCheck {
	name := derivedName(user, "check")
	return &healthCheck{
		name: name, path: collectionPath + "/" + name, interval: defaultProbeTime, timeout: defaultProbeTime,
		healthyThreshold: defaultThreshold, unhealthyThreshold: defaultThreshold,
	}
}

func newHealthCheck(place *location, spec BackendService) (*healthCheck, error) {
	c := defaultCheck(place.Path+"/healthChecks", spec.Name)
	c.interval = cmp.Or(spec.Interval, c.interval)
	// The API allows no timeout beyond the interval.
	c.timeout = cmp.Or(spec.Timeout, min(c.timeout, c.interval))
	c.healthyThreshold = cmp.Or(spec.HealthyThreshold, c.healthyThreshold)
	c.unhealthyThreshold = cmp.Or(spec.UnhealthyThreshold, c.unhealthyThreshold)
	switch {
	case min(c.interval, c.timeout) < 0 || min(c.healthyThreshold, c.unhealthyThreshold) < 0:
		return nil, errors.New("the check's times and thresholds cannot be negative")
	case c.interval%time.Second != 0 || c.timeout%time.Second != 0:
		return nil, errors.New("the interval and the timeout must be whole seconds")
	case c.timeout > c.interval:
		return nil, errors.New("the timeout cannot exceed the interval")
	}
	return c, nil
}

// passesAt says what the probes make of a backend that answers in those periods.
func (c *healthCheck) passesAt(answering periods, now time.Time) bool {
	toPass := c.interval * time.Duration(c.healthyThreshold)
	toFail := c.interval*time.Duration(c.unhealthyThreshold) + c.timeout
	var passes bool
	var lastAnswer time.Time
	for _, p := range answering.begunBy(now) {
		passes = passes && p.from.Sub(lastAnswer) < toFail
		lastAnswer = now
		if reached(p.to, now) {
			lastAnswer = p.to
		}
		passes = passes || lastAnswer.Sub(p.from) >= toPass
	}
	return passes && now.Sub(lastAnswer) < toFail
}

func (s *Service) renderHealthCheck(place *location, c *healthCheck) any {
	shown := &computeapi.HealthCheck{
		Kind: "compute#healthCheck", Id: s.core.IDOf(c.path), Name: c.name, SelfLink: Link(c.path), CreationTimestamp: s.created,
		Type: "TCP", TcpHealthCheck: &computeapi.TCPHealthCheck{Port: servingPort},
		CheckIntervalSec: int64(c.interval / time.Second), TimeoutSec: int64(c.timeout / time.Second),
		HealthyThreshold: int64(c.healthyThreshold), UnhealthyThreshold: int64(c.unhealthyThreshold),
	}
	_, shown.Region = place.links()
	return shown
}

func (s *Service) getHealthCheck(r *core.Request) (any, error) {
	c, err := findNamed(r, s.placeOf(r).healthChecks, healthCheckName)
	if err != nil {
		return nil, err
	}
	return s.renderHealthCheck(s.placeOf(r), c), nil
}

func (s *Service) aggregateHealthChecks(r *core.Request) (any, error) {
	places := sortedSet(s.regionNames(), []string{globalScope})
	return aggregateOver(s, r, "healthChecks", places, func(place string) (collection[*healthCheck], []*healthCheck) {
		l := s.scope(r.Project, place)
		render := func(c *healthCheck) any { return s.renderHealthCheck(l, c) }
		// The kind of this aggregated list is in the plural.
		return collection[*healthCheck]{"healthChecksList", healthCheckName, render}, l.healthChecks
	})
}

// getPoolCheck serves the legacy kind of check, which target pools use.
func (s *Service) getPoolCheck(r *core.Request) (any, error) {
	c, err := findNamed(r, s.placeOf(r).poolChecks, healthCheckName)
	if err != nil {
		return nil, err
	}
	return &computeapi.HttpHealthCheck{
		Kind: "compute#httpHealthCheck", Id: s.core.IDOf(c.path), Name: c.name, SelfLink: Link(c.path), CreationTimestamp: s.created,
		Port: servingPort, RequestPath: "/",
		CheckIntervalSec: int64(c.interval / time.Second), TimeoutSec: int64(c.timeout / time.Second),
		HealthyThreshold: int64(c.healthyThreshold), UnhealthyThreshold: int64(c.unhealthyThreshold),
	}, nil
}
