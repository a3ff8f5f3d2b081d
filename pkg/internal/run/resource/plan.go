package resource

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
)

// This file reads and plans in turn what templates, managed groups and pools have in common.

// ReadPrototype reads what the rules need to know of the VMs that a resource would make with the affinities.
func ReadPrototype(
	ctx context.Context, review *engine.Review, r *plan.Resource, vm fleet.VM, zones []string, affinities fleet.Affinities,
) (controllers.VMPrototype, error) {
	zones, err := review.Inventory.ReadForPrototype(ctx, r, vm, zones, affinities)
	return controllers.VMPrototype{Snapshot: review.Inventory.Snapshot, VM: vm, Zones: zones}, err
}

// ResolveRequest sets the resource's settings, and the name of the copy of source, from its request.
func ResolveRequest(
	ctx context.Context, review *engine.Review, r *plan.Resource, vm fleet.VM, zones []string, source string, longestName int,
) (controllers.VMPrototype, error) {
	prototype, err := ReadPrototype(ctx, review, r, vm, zones, r.Want.Apply(vm.Settings, r.Project, fleet.Machine{}).Affinities)
	if err = cmp.Or(err, review.Inventory.CheckTarget(ctx, r)); err != nil {
		return prototype, err
	}
	prototype.Resolve(r)
	switch {
	case r.CopyNamed:
	case r.After.Equal(r.Before):
		r.Copy = source
	default:
		r.Copy = controllers.CopyName(source, r.After, longestName)
	}
	return prototype, nil
}

// ResolveCopy is ResolveRequest for a template. It also reads what has the copy's name.
func ResolveCopy(
	ctx context.Context, review *engine.Review, r *plan.Resource, source *fleet.Template, zones []string,
) (prototype controllers.VMPrototype, copied controllers.Copied, err error) {
	r.Template, r.TemplateID = source.Link, source.ID
	if prototype, err = ResolveRequest(ctx, review, r, source.Prototype, zones, source.Link.Name(), fleet.LongestName); err != nil {
		return prototype, copied, err
	}
	existing, err := review.Cloud.Compute.Template(ctx, r.CopyLink())
	if err == nil {
		madeByUs := existing.MayBeCopyOf(source, r.CopyNamed)
		copied = controllers.Copied{Exists: true, Differences: gce.TemplateDifferences(existing, source, r.After, madeByUs)}
	} else if fleet.ClassOf(err) == fleet.NotFound {
		copied.BetaSettings.Value, copied.BetaSettings.Err = review.Cloud.Compute.BetaSettings(ctx, source)
	}
	return prototype, copied, inventory.Explain(fleet.UnlessNotFound(err), "read the templates of", r.Project, fleet.RoleViewer)
}
