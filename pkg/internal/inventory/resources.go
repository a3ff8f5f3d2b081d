package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ExplainMissing turns "not found" into a mistake of the user's.
func ExplainMissing(err error, what string, r *plan.Resource, listing string) error {
	if fleet.ClassOf(err) == fleet.NotFound {
		return diag.BadInput("there is no %s in %s of project %s. `gcloud %s list` shows them, and where they are.", what, cmp.Or(r.Location, "the global scope"), r.Project, listing)
	}
	return Explain(err, "read "+what+" in", r.Project, fleet.RoleViewer)
}

// ReadForPrototype reads what the rules need to know about VMs that do not exist yet, and returns their zones.
// With none given, it takes those of the groups that the affinities could choose.
func (s *Inventory) ReadForPrototype(
	ctx context.Context, r *plan.Resource, prototype fleet.VM, zones []string, affinities fleet.Affinities,
) ([]string, error) {
	if owner := affinities.Owner(r.Project); zones == nil && len(affinities) > 0 {
		s.listGroups(ctx, []string{owner})
		groups := slices.DeleteFunc(slices.Clone(s.Groups[owner].Value), func(g *fleet.NodeGroup) bool {
			return !g.MaySelect(affinities) || r.Location != "" && g.Region() != r.Location
		})
		s.inspect(ctx, groups)
		for _, g := range groups {
			if !slices.Contains(zones, g.Zone) && (g.Offers(affinities) || cmp.Or(g.LabelsUnread, g.CapacityUnknown) != nil) {
				zones = append(zones, g.Zone)
			}
		}
	}
	var vms []*fleet.VM
	var wanted []interest
	var policies []fleet.Link
	for _, zone := range zones {
		vm := prototype.MadeIn(r.Project, zone)
		vms, wanted, policies = append(vms, vm), append(wanted, interest{vm.ZonePlace(), affinities}), append(policies, vm.Policies...)
	}
	s.readMachines(ctx, vms)
	ReadAll(ctx, s.Licenses, prototype.Licenses, s.cloud.License)
	if r.Kind != plan.KindPool {
		ReadAll(ctx, s.Policies, policies, s.cloud.Policy)
	}
	err := s.readGroups(ctx, wanted)
	if r.Kind != plan.KindTemplate {
		s.readLaterStarts(ctx, s.groupsFor(wanted), []string{r.Project})
	}
	return zones, err
}

// ManagedGroup reads a group with its members, autoscaler and configurations.
func (s *Inventory) ManagedGroup(ctx context.Context, r *plan.Resource) (*fleet.ManagedGroup, error) {
	g, err := s.cloud.ManagedGroup(ctx, r.Link)
	if err != nil {
		return nil, ExplainMissing(err, "managed instance group "+r.Name, r, "compute instance-groups managed")
	}
	s.readMembers(ctx, g)
	return g, Explain(s.cloud.CompleteGroup(ctx, g), "read the autoscaler or configurations of "+r.Name+" in", r.Project, fleet.RoleViewer)
}

// readMembers adds what only the VMs show: their marks and addresses. Their names and the template serve if it fails.
func (s *Inventory) readMembers(ctx context.Context, g *fleet.ManagedGroup) {
	refs := make([]fleet.Ref, len(g.Members))
	for i, member := range g.Members {
		refs[i] = member.Ref
	}
	// They are about to be replaced, so they are kept out of the snapshot.
	apart := New(s.cloud)
	_ = apart.fetch(ctx, refs, false)
	for i := range g.Members {
		g.Members[i].VM = apart.VMs[refs[i]]
	}
}

// Strays names the members of a group that do not have the affinities and minimum.
func (s *Inventory) Strays(ctx context.Context, group fleet.Link, settings fleet.Settings) (names []string, err error) {
	members, err := s.cloud.Members(ctx, group.Part("projects"), group)
	if err = cmp.Or(err, s.Fetch(ctx, members)); err != nil {
		return nil, err
	}
	for _, member := range members {
		// One that is missing has just been removed, or is being made from the template.
		if vm := s.VMs[member]; vm != nil && (!vm.Affinities.Equal(settings.Affinities) || vm.MinNodeCPUs != settings.MinNodeCPUs) {
			names = append(names, member.Name)
		}
	}
	return names, nil
}

// CheckTarget refuses a node or group that a template, managed group or pool is to get, and that does not exist.
func (s *Inventory) CheckTarget(ctx context.Context, r *plan.Resource) error {
	return s.checkTargets(ctx, []plan.Subject{{Ref: fleet.Ref{Project: r.Project}, Want: r.Want}}, false)
}
