package resource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// TemplateDriver is the Driver of templates.
type TemplateDriver struct{}

func (TemplateDriver) Kind() plan.Kind { return plan.KindTemplate }

func (TemplateDriver) Plan(ctx context.Context, review *engine.Review, r, _ *plan.Resource) ([]plan.NodeLoad, error) {
	source, err := review.Cloud.Compute.Template(ctx, r.Link)
	if err != nil {
		return nil, inventory.ExplainMissing(err, "instance template "+r.Name, r, "compute instance-templates")
	}
	r.ID = source.ID
	prototype, copied, err := ResolveCopy(ctx, review, r, source, nil)
	if err == nil {
		controllers.Template(prototype, r, source, copied)
	}
	return nil, err
}

// Reverse leaves the copy in place.
func (TemplateDriver) Reverse(_ context.Context, _ *engine.Review, r *plan.Resource) ([]plan.NodeLoad, error) {
	r.Action, r.Findings = plan.None, diag.Findings{}
	return nil, nil
}

func (TemplateDriver) Consequence(r *plan.Resource, _ journal.Direction) string {
	return r.Copy + " will be created; no VM will stop"
}

func (TemplateDriver) NewMover(job *Job) Mover { return templateMover{job} }

// Compare holds the copy, or after a rollback the source, to its settings.
func (TemplateDriver) Compare(ctx context.Context, review *engine.Review, r *plan.Resource, direction journal.Direction) (string, error) {
	if direction == journal.Back {
		return TemplateDiffers(ctx, review.Cloud.Compute, r.Template, r.Before)
	}
	return TemplateDiffers(ctx, review.Cloud.Compute, r.CopyLink(), r.After)
}

// TemplateDiffers says how a template does not have the affinities and minimum; "" if it does.
func TemplateDiffers(ctx context.Context, compute *gce.Client, link fleet.Link, settings fleet.Settings) (string, error) {
	read, err := compute.Template(ctx, link)
	if err != nil || !read.Prototype.Affinities.Equal(settings.Affinities) || read.Prototype.MinNodeCPUs != settings.MinNodeCPUs {
		return fmt.Sprintf("template %s is gone, or does not have (%s)", link.Name(), settings), fleet.UnlessNotFound(err)
	}
	return "", nil
}

type templateMover struct{ *Job }

func (m templateMover) Inspect(ctx context.Context) error {
	_, err := readSourceTemplate(ctx, m.Job)
	return err
}

func (m templateMover) Move(ctx context.Context) (remark string, err error) {
	return "", EnsureTemplateCopy(ctx, m.Job)
}

func readSourceTemplate(ctx context.Context, job *Job) (*fleet.Template, error) {
	r := job.Planned
	source, err := job.Compute.Template(ctx, r.Template)
	if err == nil && source.ID != r.TemplateID {
		return nil, job.Drift("template " + r.Template.Name() + " was deleted and created again")
	}
	return source, err
}

// EnsureTemplateCopy makes the job's copy of its template, unless that is there.
func EnsureTemplateCopy(ctx context.Context, job *Job) error {
	r := job.Planned
	if r.CopyLink() == r.Template {
		return nil
	}
	source, err := readSourceTemplate(ctx, job)
	if err != nil {
		return err
	}
	return job.Ensure(ctx, engine.Step{
		Name: plan.CopyTemplate, Detail: r.Copy, Scope: gce.ScopeOf(r.Template),
		Send: func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return job.Compute.CopyTemplate(ctx, source, r.Copy, r.After, intent)
		},
		Took: func(ctx context.Context) (bool, error) {
			made, err := job.Compute.Template(ctx, r.CopyLink())
			if err != nil {
				return false, fleet.UnlessNotFound(err)
			}
			if differences := gce.TemplateDifferences(made, source, r.After, isOurCopy(job, made, source)); len(differences) > 0 {
				return false, fmt.Errorf("template %s differs from its source in %s", r.Copy, strings.Join(differences, ", "))
			}
			return true, nil
		},
	}, nil)
}

// isOurCopy reports whether this run, or by its name and age an earlier one, has made the copy.
func isOurCopy(job *Job, made, source *fleet.Template) bool {
	isInsert := func(s journal.Step) bool { return s.Name == plan.CopyTemplate && (s.MayHaveActed() || s.Unseen) }
	return slices.ContainsFunc(job.Track().Steps, isInsert) || made.MayBeCopyOf(source, job.Planned.CopyNamed)
}
