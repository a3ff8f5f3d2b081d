package logging

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

const (
	maxResources = 100
	defaultPage  = 50
	largestPage  = 1000
	retention    = 400 * 24 * time.Hour

	oldestFirst = "timestamp asc"
	newestFirst = "timestamp desc"
)

type listRequest struct {
	ResourceNames []string `json:"resourceNames"`
	Filter        string   `json:"filter"`
	OrderBy       string   `json:"orderBy"`
	PageSize      int      `json:"pageSize"`
	PageToken     string   `json:"pageToken"`
}

type listReply struct {
	Entries       []jsondoc.Object `json:"entries,omitempty"`
	NextPageToken string           `json:"nextPageToken,omitempty"`
}

// position is where a page begins.
type position struct {
	// Index is that of the next entry, so that entries written between pages shift nothing. It is nil at the beginning.
	Index *int
	// EmptyPages counts those that have been sent since the last entries.
	EmptyPages int
}

func (asked listRequest) check() error {
	switch {
	case len(asked.ResourceNames) == 0 || len(asked.ResourceNames) > maxResources:
		return query.Invalid("Field resourceNames must have 1 to %d resources.", maxResources)
	case !slices.Contains([]string{"", oldestFirst, newestFirst}, asked.OrderBy):
		return query.Invalid("Field orderBy must be %q or %q.", oldestFirst, newestFirst)
	case asked.PageSize < 0:
		return query.Invalid("Field pageSize cannot be negative.")
	}
	return nil
}

// identity is what a page token is tied to.
func (asked listRequest) identity() string {
	asked.PageToken = ""
	return string(jsondoc.Encode(asked))
}

func (s *service) listEntries(r *core.Request) (any, error) {
	var asked listRequest
	if err := cmp.Or(s.spendQuota(), r.Decode(&asked)); err != nil {
		return nil, err
	}
	if err := asked.check(); err != nil {
		return nil, err
	}
	projects, err := s.readableProjects(r, asked.ResourceNames)
	if err != nil {
		return nil, err
	}
	wanted, err := readFilter(asked.Filter)
	if err != nil {
		return nil, err
	}
	now := s.core.Now()
	from, err := query.ReadToken[position](asked.identity(), now, asked.PageToken)
	if err != nil {
		return nil, err
	}
	isAvailable := func(e entry) bool { return projects[e.project] && now.Sub(e.At) <= retention }
	size := min(cmp.Or(asked.PageSize, defaultPage), cmp.Or(s.core.Behaviour.PageSize, largestPage), largestPage)
	found := s.search(append(filter{isAvailable}, wanted...), asked.OrderBy, from, size+1)

	var reply listReply
	if len(found) > 0 && from.EmptyPages < s.core.Behaviour.EmptyLogPages {
		from.EmptyPages++
		reply.NextPageToken = query.Token(asked.identity(), now, from)
		return reply, nil
	}
	if len(found) > size {
		reply.NextPageToken = query.Token(asked.identity(), now, position{Index: &found[size].index})
		found = found[:size]
	}
	for _, e := range found {
		reply.Entries = append(reply.Entries, e.render())
	}
	return reply, nil
}

// readableProjects fails if any one of the resources cannot be read.
func (s *service) readableProjects(r *core.Request, resources []string) (map[*core.Project]bool, error) {
	projects := map[*core.Project]bool{}
	for _, resource := range resources {
		id, isProject := strings.CutPrefix(resource, "projects/")
		if !isProject || strings.Contains(id, "/") {
			return nil, query.Invalid("The resource name %q is not a project's.", resource)
		}
		project := s.core.FindProject(id)
		if project == nil {
			return nil, core.NotFoundError(resource)
		}
		inProject := *r
		inProject.Project, inProject.Path = project.ID, resource
		if err := s.core.Require(&inProject, "logging.logEntries.list"); err != nil {
			return nil, err
		}
		projects[project] = true
	}
	return projects, nil
}

func (s *service) search(wanted filter, order string, from position, limit int) []entry {
	records := slices.Concat(s.history, s.compute.AuditRecords())
	i, step := 0, 1
	if order == newestFirst {
		i, step = len(records)-1, -1
	}
	if from.Index != nil {
		i = *from.Index
	}
	var found []entry
	for ; i >= 0 && i < len(records) && len(found) < limit; i += step {
		if e := s.entryOf(records[i], i); wanted.keeps(e) {
			found = append(found, e)
		}
	}
	return found
}
