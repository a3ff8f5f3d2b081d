// Package monitoring simulates Cloud Monitoring. It owns the one metric that it
// serves, the CPU use of VMs, and computes it from each VM's [compute.CPUUse].
package monitoring

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

// Service is the simulated Cloud Monitoring. The server's lock guards it.
type Service struct {
	core    *core.Server
	compute *compute.Service
}

// New adds Cloud Monitoring to a server.
func New(server *core.Server, vms *compute.Service) *Service {
	s := &Service{core: server, compute: vms}
	server.Register(core.API{Name: "monitoring", Title: "Cloud Monitoring", Root: "/v3/", Routes: []core.Route{
		core.Get("timeSeries.list", "/v3/projects/{project}/timeSeries", s.listTimeSeries),
	}})
	return s
}

func (s *Service) listTimeSeries(r *core.Request) (any, error) {
	asked, err := s.readRequest(r)
	if err != nil {
		return nil, err
	}
	from, err := query.ReadToken[position](asked.identity, s.core.Now(), r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	return core.Media{Type: "application/json; charset=UTF-8", Content: s.writePage(asked, from)}, nil
}

// CPUUseAt is the fraction of its vCPUs that a VM used in the minute around a moment, if that minute has a sample.
func (s *Service) CPUUseAt(vmKey string, at time.Time) (fraction float64, known bool) {
	s.core.Lock()
	defer s.core.Unlock()
	minute := minuteOf(at)
	for _, vm := range s.compute.MeasuredAs(vmKey) {
		if total := s.loadOf(vm).summarise(minutes{minute, minute + 1}); total.samples > 0 {
			return total.max, true
		}
	}
	return 0, false
}
