package compute

import (
	"net/http"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// healthState is empty in an entry that has none.
type healthState string

const (
	healthy   healthState = "HEALTHY"
	unhealthy healthState = "UNHEALTHY"
	// unknown is only in a list of endpoints.
	unknown healthState = "UNKNOWN"
)

const failoverTime = 30 * time.Second

// prober answers for one backend service or target pool during one request.
type prober struct {
	service *Service
	// subject is the path of that resource.
	subject string
	check   *healthCheck
	// holders is nil unless it is a cluster.
	holders map[string]periods
}

func (s *Service) proberOf(b *backendService) prober {
	p := prober{service: s, subject: b.path(), check: b.check}
	if b.Cluster {
		p.holders = s.holdersOf(b)
	}
	return p
}

// stateOf takes the key of a VM that exists, or none for an endpoint outside the cloud.
func (p prober) stateOf(key string) (state healthState, listed bool) {
	if key == "" {
		return healthy, true
	}
	behaviour := &p.service.core.Behaviour
	g, seen := p.service.guests[key], p.service.core.Now().Add(-behaviour.HealthDelay)
	if !g.powered.covers(seen) {
		switch behaviour.StoppedHealth {
		case "", core.HealthOmitted:
			return "", false
		case core.HealthStateless:
			return "", true
		case core.HealthUnhealthy:
			return unhealthy, true
		}
	}
	answering := g.serving
	if p.holders != nil {
		answering = p.holders[key]
	}
	if p.check.passesAt(answering, seen) {
		return healthy, true
	}
	return unhealthy, true
}

// holdersOf replays a cluster's failovers, and returns when each member held the address.
func (s *Service) holdersOf(b *backendService) map[string]periods {
	holders, members := map[string]periods{}, b.vmKeys()
	// Among members that serve, the first in this order takes the address.
	candidates := append([]string{b.firstActive}, members...)
	for free := s.core.Created; ; {
		holder, held := s.firstToServe(candidates, free)
		if holder == "" {
			return holders
		}
		holders[holder] = append(holders[holder], held)
		if !reached(held.to, s.core.Now()) {
			return holders
		}
		free = held.to.Add(failoverTime)
		candidates = candidates[:0]
		for _, key := range members {
			if key != holder {
				candidates = append(candidates, key)
			}
		}
		candidates = append(candidates, holder)
	}
}

// firstToServe gives no key if none of the VMs is due to serve.
func (s *Service) firstToServe(keys []string, from time.Time) (first string, earliest period) {
	for _, key := range keys {
		g := s.guests[key]
		if g == nil {
			continue
		}
		if p, serves := g.serving.firstFrom(from); serves && (first == "" || p.from.Before(earliest.from)) {
			first, earliest = key, p
		}
	}
	return first, earliest
}

func (s *Service) notABackend(field, url string) error {
	if s.core.Behaviour.UnknownGroupHealth == http.StatusNotFound {
		return core.NotFoundError(pathOf(url))
	}
	return core.InvalidField(field, url, "It is not a backend of this resource.")
}
