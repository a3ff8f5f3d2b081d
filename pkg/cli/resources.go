package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/gke"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/kube"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// This file is what apply, resume, rollback and verify do differently for a
// template, a managed group or a node pool.

// connectCluster adds a pool's cluster to the connection; other resources have none.
func (a *app) connectCluster(ctx context.Context, c *cloud, r *plan.Resource, kubeContext string) error {
	if r == nil || r.Pool == nil {
		return nil
	}
	endpoint, err := c.config.Endpoint(gcloud.Container, gke.DefaultEndpoint)
	if err != nil {
		return err
	}
	c.cluster.Kube = &kube.Client{Run: a.kubectl, Context: cmp.Or(kubeContext, r.Pool.KubeContext)}
	c.cluster.GKE, err = gke.New(ctx, endpoint, c.compute.Line, r.Place(), r.Pool.Cluster)
	return err
}

// detached copies a resource, so that planning it again leaves the original as it is.
func detached(r *plan.Resource) plan.Resource {
	fresh := *r
	if r.Group != nil {
		fresh.Group = new(*r.Group)
	}
	if r.Pool != nil {
		fresh.Pool = new(*r.Pool)
	}
	return fresh
}

// planResource completes a resource that has its link and request.
func planResource(ctx context.Context, c *cloud, look *survey.Survey, header plan.Plan, r plan.Resource) (*plan.Plan, error) {
	var nodes []plan.NodeLoad
	var err error
	switch {
	case r.Pool != nil:
		nodes, err = look.PlanPool(ctx, c.cluster, &r)
	case r.Group != nil:
		nodes, err = look.PlanGroup(ctx, &r)
	default:
		err = look.PlanTemplate(ctx, &r)
	}
	return header.With(r, nodes), err
}

// recheckResource holds a resource to its saved plan. To recover, the saved plan
// stands: its steps recognise what has been done, and refuse anything else.
func recheckResource(ctx context.Context, c *cloud, look *survey.Survey, saved plan.Plan, o *applyOptions) (*plan.Plan, error) {
	approved := saved.Resource()
	if o.recover || approved.Action == plan.Blocked {
		return &saved, nil
	}
	r := detached(approved)
	r.Want.AllowUnchecked = r.Want.AllowUnchecked || o.allowUnchecked
	p, err := planResource(ctx, c, look, saved, r)
	if gone, is := errors.AsType[*fleet.InputError](err); is {
		r.Findings = nil
		r.Add(plan.Finding{Code: plan.NotFound, Severity: plan.Blocker, Message: gone.Message, Remedy: "Plan again."})
		return saved.With(r, nil), nil
	} else if err == nil {
		planner.Drifted(p.Resource(), approved)
	}
	return p, err
}

func resourceConsequence(r *plan.Resource, direction journal.Direction) string {
	switch back := direction == journal.Back; {
	case !r.Action.Moves():
		return ""
	case r.Action == plan.Delete:
		return "pool " + r.Name + " will be deleted"
	case r.Pool != nil && back:
		return "pool " + r.Copy + " will be drained into " + r.Name
	case r.Pool != nil && r.Action == plan.Replace:
		return "pool " + r.Name + " will be drained into a new one, " + r.Copy
	case r.Action == plan.Replace:
		return fmt.Sprintf("up to %s of group %s will be replaced", text.Count(r.Group.Size, "VM"), r.Name)
	case r.Action == plan.Repoint:
		return "group " + r.Name + " will get another template; no VM will stop"
	}
	return r.Copy + " will be created; no VM will stop"
}

func (s *session) runResource(ctx context.Context, direction journal.Direction) {
	s.engine.RunResource(ctx, direction, s.cloud.cluster, s.console.Log)
}

// continueResource asks, and works on a resource whose run exists already.
func (a *app) continueResource(ctx context.Context, c *cloud, writer *journal.Writer, flags *runFlags, record journal.Session, consequence string, needed bool) error {
	if err := a.confirm(ctx, c, writer.Run().Plan, consequence); err != nil {
		return err
	}
	if s := a.begin(c, writer, flags, record); needed {
		s.runResource(ctx, record.Direction)
	}
	return nil
}

func (a *app) resumeResource(ctx context.Context, c *cloud, writer *journal.Writer, flags *runFlags, record journal.Session) error {
	r := writer.Run().Plan.Resource()
	if len(record.Subjects) == 0 {
		return a.continueResource(ctx, c, writer, flags, record, "", false)
	}
	if writer.Track(string(r.Link)).Withdrawn {
		record.Direction = journal.Back
	}
	return a.continueResource(ctx, c, writer, flags, record, resourceConsequence(r, record.Direction), true)
}

func (a *app) rollBackResource(ctx context.Context, c *cloud, writer *journal.Writer, o *rollbackOptions, record journal.Session) (err error) {
	run := writer.Run()
	r, look := detached(run.Plan.Resource()), a.survey(c, run.ID)
	r.Want = o.want.want
	changed := run.Track(string(r.Link)).Changed
	var nodes []plan.NodeLoad
	switch {
	case changed && r.Pool != nil:
		err = look.ReversePool(ctx, c.cluster, &r)
	case changed && r.Group != nil:
		nodes, err = look.ReverseGroup(ctx, &r)
	default:
		r.Action, r.Findings = plan.None, plan.Findings{}
	}
	p := plan.Plan{Endpoint: c.endpoint, Pace: record.Pace, Reason: o.run.reason}.With(r, nodes)
	p.Pace.SkipBlocked = false
	if err = cmp.Or(err, p.Seal()); err != nil {
		return err
	}
	if o.dryRun || p.Refused() {
		return a.printPlan("Rollback of run "+run.ID, p)
	}
	a.show(report.Plan("Rollback", p))
	return a.continueResource(ctx, c, writer, &o.run, record, resourceConsequence(&r, journal.Back), changed)
}

// compareResource says how a resource is not as the run left it; "" if it is.
func compareResource(ctx context.Context, c *cloud, look *survey.Survey, r *plan.Resource, track journal.Track) (string, error) {
	back := track.Outcome == journal.RolledBack
	switch {
	case track.Open || track.Outcome == journal.Incomplete:
		return "the run has not finished with it", nil
	case !back && track.Outcome != journal.Moved && track.Outcome != journal.Unchanged:
		return "", nil
	case r.Pool != nil:
		name, settings := r.Copy, r.After
		if back || r.Pool.Retire {
			name, settings = r.Name, r.Before
		}
		pool, err := c.cluster.GKE.Pool(ctx, name)
		if there := pool != nil && pool.Prototype.Settings.Equal(settings); err != nil || there != r.Pool.Retire {
			return "", err
		}
		return "pool " + name + " was deleted, or created again", nil
	}
	template, settings := r.CopyLink(), r.After
	if back {
		template, settings = r.Template, r.Before
	}
	if r.Group != nil {
		g, err := c.compute.Manager(ctx, r.Link)
		if err != nil || len(g.Templates) > 1 {
			return "it was deleted, or has a second template", fleet.UnlessNotFound(err)
		}
		template = g.Templates[0]
	}
	read, err := c.compute.Template(ctx, template)
	if err != nil || !read.Prototype.Affinities.Equal(settings.Affinities) || read.Prototype.MinNodeCPUs != settings.MinNodeCPUs {
		return fmt.Sprintf("template %s is gone, or does not have (%s)", template.Name(), settings), fleet.UnlessNotFound(err)
	}
	if r.Group == nil || r.Group.Rollout == plan.RolloutNone {
		return "", nil
	}
	strays, err := look.Strays(ctx, r.Link, settings)
	if len(strays) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s do not have (%s)", text.List(strays, 10), settings.Affinities), nil
}
