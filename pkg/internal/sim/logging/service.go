// Package logging simulates Cloud Logging. It owns the audit entries that say
// on which physical server a VM ran, and when it left.
package logging

import (
	"net/http"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const callsPerMinute = 60

type service struct {
	core    *core.Server
	compute *compute.Service
	// history is the World's, oldest first. All of it comes before Compute Engine's own records.
	history []compute.AuditRecord
	// recentCalls has the times of the calls that count against the quota.
	recentCalls []time.Time
	overQuota   *core.Refusal
}

// New adds Cloud Logging to a server, or says what is impossible about the history.
func New(server *core.Server, vms *compute.Service, history []Event) error {
	// The quota is the caller's, whichever projects are read. The default project stands for the caller's.
	overQuota := core.OverLimit(http.StatusTooManyRequests, "rateLimitExceeded", "RATE_LIMIT_EXCEEDED",
		"Quota exceeded for quota metric 'Read requests' and limit 'Read requests per minute' of service "+
			"'logging.googleapis.com' for consumer 'project_number:"+server.Project("").Number+"'.")
	overQuota.Service, overQuota.Canonical = "logging", "RESOURCE_EXHAUSTED"
	s := &service{core: server, compute: vms, overQuota: overQuota}
	server.Register(core.API{Name: "logging", Title: "Cloud Logging", Root: "/v2/", TooManyRequests: overQuota, Routes: []core.Route{
		core.Post("entries.list", "/v2/entries:list", s.listEntries).Needs("logEntries.list"),
	}})
	return s.addHistory(history)
}

func (s *service) spendQuota() error {
	now := s.core.Now()
	s.recentCalls = slices.DeleteFunc(s.recentCalls, func(at time.Time) bool { return now.Sub(at) >= time.Minute })
	if len(s.recentCalls) >= callsPerMinute {
		return s.overQuota
	}
	s.recentCalls = append(s.recentCalls, now)
	return nil
}
