package workflow

import (
	"context"
	"math"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/inventory/replicas"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// survey is one look at the projects of a selection. Several selections within them may be made from it.
type survey struct {
	*engine.Review
	user User
	// scope has the projects, and gcloud's project and zone.
	scope     request.Selection
	hierarchy inventory.Hierarchy
}

// beginSurvey connects, and finds the projects beneath the selection's folders.
func (w *Workflow) beginSurvey(ctx context.Context, selection request.Selection, pace plan.Pace) (*survey, error) {
	c, err := w.connectFor(ctx, &selection, pace)
	if err != nil {
		return nil, err
	}
	s := &survey{Review: w.review(ctx, c, journal.Query{}), user: w.User, scope: selection}
	if len(selection.Parents) == 0 {
		return s, nil
	}
	client, err := c.Hierarchy(ctx)
	if err != nil {
		return nil, err
	}
	w.User.Reading("the folders")
	if s.hierarchy, err = inventory.ReadHierarchy(ctx, client, selection.Parents); err != nil {
		return nil, err
	}
	w.User.Reading("the VMs of " + text.Count(len(s.hierarchy.Projects), "project"))
	return s, s.Inventory.AddProjects(ctx, &s.scope, &s.hierarchy)
}

// connectFor connects, and gives the selection gcloud's project and zone.
func (w *Workflow) connectFor(ctx context.Context, selection *request.Selection, pace plan.Pace) (*google.Cloud, error) {
	c, err := google.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if given := w.Cloud.Project; given != "" && !selection.On.IsSet() && selection.IsAllOutside(given) {
		w.User.Notef("every VM is named with a project of its own, so --project %s selects none.", given)
	}
	selection.Project = c.Project
	if selection.DefaultZone, err = c.DefaultZone(); err != nil {
		return nil, err
	}
	if selection.LacksProject() {
		return nil, c.NoProject()
	}
	return c, c.Connect(ctx, pace)
}

// completed gives a selection the survey's projects.
func (s *survey) completed(selection request.Selection) request.Selection {
	selection.Project, selection.DefaultZone, selection.Projects = s.scope.Project, s.scope.DefaultZone, s.scope.Projects
	return selection
}

// find gives a request for the selected VMs, with their partners. A selection that may lack VMs blocks their moves.
func (s *survey) find(ctx context.Context, selection request.Selection) (selected plan.Request, err error) {
	if selected.Subjects, err = s.Inventory.Select(ctx, s.completed(selection)); err != nil {
		return selected, err
	}
	s.user.Reading("who serves with " + text.Count(len(selected.Subjects), "VM"))
	if selected.Header.Sets, err = replicas.Resolve(ctx, s.Inventory, selected.Subjects, selection.HALabel); err != nil {
		return selected, err
	}
	s.user.Reading("what the checks need for " + text.Count(len(selected.Subjects), "VM"))
	if unread := s.hierarchy.Findings(selection.Want.AllowUnchecked); !selection.OnlyLooks {
		for i := range selected.Subjects {
			selected.Subjects[i].Objections = append(selected.Subjects[i].Objections, unread...)
		}
	}
	return selected, nil
}

// noteUnread names all that refused the read, for a result that has no finding to do so.
func (s *survey) noteUnread() {
	if unread := s.hierarchy.Unread(math.MaxInt); unread != nil {
		s.user.Notef("the selection may lack VMs: %v.", unread)
	}
}

// look surveys and finds, for a command that plans no change.
func (w *Workflow) look(ctx context.Context, selection request.Selection) (*survey, plan.Request, error) {
	selection.OnlyLooks = true
	s, err := w.beginSurvey(ctx, selection, plan.DefaultPace())
	if err != nil {
		return nil, plan.Request{}, err
	}
	selected, err := s.find(ctx, selection)
	return s, selected, err
}
