// Package template owns the copying of an instance template.
package template

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/migrate/resource"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// Driver is the resource.Driver of templates.
type Driver struct{}

// Kind names the kind.
func (Driver) Kind() plan.Kind { return plan.KindTemplate }

// Plan plans the copy.
func (Driver) Plan(ctx context.Context, review *migrate.Review, r, _ *plan.Resource) ([]plan.NodeLoad, error) {
	return nil, review.Survey.PlanTemplate(ctx, r)
}

// Reverse leaves the copy in place.
func (Driver) Reverse(_ context.Context, _ *migrate.Review, r *plan.Resource) ([]plan.NodeLoad, error) {
	r.Action, r.Findings = plan.None, plan.Findings{}
	return nil, nil
}

// Consequence says what the copy does.
func (Driver) Consequence(r *plan.Resource, _ journal.Direction) string {
	return r.Copy + " will be created; no VM will stop"
}

// NewMover returns the mover of one attempt.
func (Driver) NewMover(job *resource.Job) resource.Mover { return mover{job} }

// Compare holds the copy, or after a rollback the source, to its settings.
func (Driver) Compare(ctx context.Context, review *migrate.Review, r *plan.Resource, direction journal.Direction) (string, error) {
	if direction == journal.Back {
		return Differs(ctx, review.Cloud.Compute, r.Template, r.Before)
	}
	return Differs(ctx, review.Cloud.Compute, r.CopyLink(), r.After)
}

// Differs says how a template does not have the affinities and minimum; "" if it does.
func Differs(ctx context.Context, compute *gce.Client, link fleet.Link, settings fleet.Settings) (string, error) {
	read, err := compute.Template(ctx, link)
	if err != nil || !read.Prototype.Affinities.Equal(settings.Affinities) || read.Prototype.MinNodeCPUs != settings.MinNodeCPUs {
		return fmt.Sprintf("template %s is gone, or does not have (%s)", link.Name(), settings), fleet.UnlessNotFound(err)
	}
	return "", nil
}

type mover struct{ *resource.Job }

func (m mover) Inspect(ctx context.Context) error {
	_, err := readSource(ctx, m.Job)
	return err
}

func (m mover) Move(ctx context.Context) (remark string, err error) {
	return "", EnsureCopy(ctx, m.Job)
}

func readSource(ctx context.Context, job *resource.Job) (*fleet.Template, error) {
	r := job.Planned
	source, err := job.Compute.Template(ctx, r.Template)
	if err == nil && source.ID != r.TemplateID {
		return nil, job.Drift("template " + r.Template.Name() + " was deleted and created again")
	}
	return source, err
}

// EnsureCopy makes the job's copy of its template, unless that is there.
func EnsureCopy(ctx context.Context, job *resource.Job) error {
	r := job.Planned
	if r.CopyLink() == r.Template {
		return nil
	}
	source, err := readSource(ctx, job)
	if err != nil {
		return err
	}
	return job.Ensure(ctx, migrate.Step{
		Name: plan.CopyTemplate, Detail: r.Copy, Scope: gce.ScopeOf(r.Template),
		Send: func(ctx context.Context, intent wire.Intent) (fleet.Operation, error) {
			return job.Compute.CopyTemplate(ctx, source, r.Copy, r.After, intent)
		},
		Took: func(ctx context.Context) (bool, error) {
			made, err := job.Compute.Template(ctx, r.CopyLink())
			if err != nil {
				return false, fleet.UnlessNotFound(err)
			}
			if differences := gce.TemplateDifferences(made, source, r.After, madeByUs(job, made, source)); len(differences) > 0 {
				return false, fmt.Errorf("template %s differs from its source in %s", r.Copy, strings.Join(differences, ", "))
			}
			return true, nil
		},
	}, nil)
}

// madeByUs reports whether this run, or by its name and age an earlier one, has made the copy.
func madeByUs(job *resource.Job, made, source *fleet.Template) bool {
	isInsert := func(s journal.Step) bool { return s.Name == plan.CopyTemplate && (s.MayHaveActed() || s.Unseen) }
	return slices.ContainsFunc(job.Track().Steps, isInsert) || made.MayBeCopyOf(source, job.Planned.CopyNamed)
}
