package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// missing turns "not found" into a mistake of the user's.
func missing(err error, what string, r *plan.Resource, listing string) error {
	if fleet.ClassOf(err) == fleet.NotFound {
		return diag.BadInput("there is no %s in %s of project %s. `gcloud %s list` shows them, and where they are.", what, cmp.Or(r.Location, "the global scope"), r.Project, listing)
	}
	return Explain(err, "read "+what+" in", r.Project, fleet.RoleViewer)
}

// making reads what the rules need to know about VMs that do not exist yet. With
// no zones, it takes those of the groups that the affinities could choose.
func (s *Survey) making(ctx context.Context, r *plan.Resource, prototype fleet.VM, zones []string, affinities fleet.Affinities) (move.Making, error) {
	m := move.Making{Snapshot: s.Snapshot, Prototype: prototype, Zones: zones}
	if owner := affinities.Owner(r.Project); zones == nil && len(affinities) > 0 {
		s.listGroups(ctx, []string{owner})
		groups := slices.DeleteFunc(slices.Clone(s.Groups[owner].Value), func(g *fleet.NodeGroup) bool {
			return !g.MaySelect(affinities) || r.Location != "" && g.Region() != r.Location
		})
		s.inspect(ctx, groups)
		for _, g := range groups {
			if !slices.Contains(m.Zones, g.Zone) && (g.Offers(affinities) || cmp.Or(g.LabelsUnread, g.CapacityUnknown) != nil) {
				m.Zones = append(m.Zones, g.Zone)
			}
		}
	}
	var vms []*fleet.VM
	var wanted []interest
	var policies []fleet.Link
	for _, zone := range m.Zones {
		vm := m.In(r.Project, zone)
		vms, wanted, policies = append(vms, vm), append(wanted, interest{vm.ZonePlace(), affinities}), append(policies, vm.Policies...)
	}
	s.readMachines(ctx, vms)
	ReadAll(ctx, s.Licenses, prototype.Licenses, s.cloud.License)
	if r.Kind != plan.KindPool {
		ReadAll(ctx, s.Policies, policies, s.cloud.Policy)
	}
	err := s.readGroups(ctx, wanted)
	if r.Kind != plan.KindTemplate {
		s.readEarmarks(ctx, s.groupsFor(wanted), []string{r.Project})
	}
	return m, err
}

// resolveRequest reads what making does, and then sets the resource's settings and its copy's name from its request.
func (s *Survey) resolveRequest(
	ctx context.Context, r *plan.Resource, prototype fleet.VM, zones []string, source string, longestName int,
) (move.Making, error) {
	m, err := s.making(ctx, r, prototype, zones, r.Want.Apply(prototype.Settings, r.Project, fleet.Machine{}).Affinities)
	if err = cmp.Or(err, s.checkTargets(ctx, []move.Subject{{Ref: fleet.Ref{Project: r.Project}, Want: r.Want}}, false)); err != nil {
		return m, err
	}
	m.Resolve(r)
	if !r.CopyNamed {
		if r.Copy = source; !r.After.Equal(r.Before) {
			r.Copy = move.CopyName(source, r.After, longestName)
		}
	}
	return m, nil
}

func (s *Survey) resolveCopy(
	ctx context.Context, r *plan.Resource, source *fleet.Template, zones []string,
) (m move.Making, copied move.Copied, err error) {
	r.Template, r.TemplateID = source.Link, source.ID
	if m, err = s.resolveRequest(ctx, r, source.Prototype, zones, source.Link.Name(), fleet.LongestName); err != nil {
		return m, copied, err
	}
	existing, err := s.cloud.Template(ctx, r.CopyLink())
	if err == nil {
		madeByUs := existing.MayBeCopyOf(source, r.CopyNamed)
		copied = move.Copied{Exists: true, Differences: gce.TemplateDifferences(existing, source, r.After, madeByUs)}
	} else if fleet.ClassOf(err) == fleet.NotFound {
		copied.BetaSettings.Value, copied.BetaSettings.Err = s.cloud.BetaSettings(ctx, source)
	}
	return m, copied, Explain(fleet.UnlessNotFound(err), "read the templates of", r.Project, fleet.RoleViewer)
}

// PlanTemplate completes the plan for a template that has its link and request.
func (s *Survey) PlanTemplate(ctx context.Context, r *plan.Resource) error {
	source, err := s.cloud.Template(ctx, r.Link)
	if err != nil {
		return missing(err, "instance template "+r.Name, r, "compute instance-templates")
	}
	r.ID = source.ID
	m, copied, err := s.resolveCopy(ctx, r, source, nil)
	if err == nil {
		move.Template(m, r, source, copied)
	}
	return err
}

func (s *Survey) readGroup(ctx context.Context, r *plan.Resource) (*fleet.ManagedGroup, error) {
	g, err := s.cloud.ManagedGroup(ctx, r.Link)
	if err != nil {
		return nil, missing(err, "managed instance group "+r.Name, r, "compute instance-groups managed")
	}
	s.readMembers(ctx, g)
	return g, Explain(s.cloud.CompleteGroup(ctx, g), "read the autoscaler or configurations of "+r.Name+" in", r.Project, fleet.RoleViewer)
}

// readMembers adds what only the VMs show: their marks and addresses. Their names and the template serve if it fails.
func (s *Survey) readMembers(ctx context.Context, g *fleet.ManagedGroup) {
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

// PlanGroup completes the plan for a managed group. If it is the same move as an
// earlier one that is under way, it takes that one over, with its way back.
func (s *Survey) PlanGroup(ctx context.Context, r, earlier *plan.Resource) (*fleet.ManagedGroup, []plan.NodeLoad, error) {
	g, err := s.readGroup(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	r.ID, r.Adopted = g.ID, false
	// A plan that found nothing to do has left no move to take over.
	couldHaveBegun := earlier != nil && (earlier.Action.Moves() || earlier.Adopted)
	if couldHaveBegun && earlier.ID == g.ID && slices.Equal(g.Templates, []fleet.Link{earlier.CopyLink()}) {
		same := r.Clone()
		same.Adopted = true
		nodes, err := s.planGroupFrom(ctx, &same, g, earlier.Template)
		if fleet.UnlessNotFound(err) != nil {
			return nil, nil, err
		}
		if err == nil && same.CopyLink() == earlier.CopyLink() {
			*r = same
			return g, nodes, nil
		}
	}
	nodes, err := s.planGroupFrom(ctx, r, g, g.Templates[0])
	return g, nodes, err
}

func (s *Survey) planGroupFrom(ctx context.Context, r *plan.Resource, g *fleet.ManagedGroup, template fleet.Link) ([]plan.NodeLoad, error) {
	source, err := s.cloud.Template(ctx, template)
	if err != nil {
		return nil, Explain(err, "read the group's template in", r.Project, fleet.RoleViewer)
	}
	m, copied, err := s.resolveCopy(ctx, r, source, g.Zones)
	if err != nil {
		return nil, err
	}
	return move.Group(m, r, g, source, copied), nil
}

// ReverseGroup turns a group's plan into that of its rollback.
func (s *Survey) ReverseGroup(ctx context.Context, r *plan.Resource) ([]plan.NodeLoad, error) {
	g, err := s.readGroup(ctx, r)
	if err != nil {
		return nil, err
	}
	source, err := s.cloud.Template(ctx, r.Template)
	if err != nil {
		return nil, Explain(err, "read the group's old template in", r.Project, fleet.RoleViewer)
	}
	m, err := s.making(ctx, r, source.Prototype, g.Zones, r.Before.Affinities)
	if err != nil {
		return nil, err
	}
	return move.ReverseGroup(m, r, g), nil
}

func readPoolFacts(ctx context.Context, c google.Cluster, r *plan.Resource) (facts move.PoolFacts, err error) {
	if facts.Cluster, err = c.GKE.Cluster(ctx); fleet.ClassOf(err) == fleet.NotFound {
		return facts, missing(err, "cluster "+r.Pool.Cluster, r, "container clusters")
	} else if err == nil {
		facts.Pool, err = c.GKE.Pool(ctx, r.Name)
	}
	return facts, Explain(err, "read cluster "+r.Pool.Cluster+" of", r.Project, fleet.RoleClusterViewer)
}

func (s *Survey) readKubeNodes(ctx context.Context, c google.Cluster, r *plan.Resource, facts *move.PoolFacts, pool string) {
	if facts.Nodes.Err = c.Confirm(ctx, s.cloud, facts.Cluster, facts.Pool); facts.Nodes.Err == nil {
		facts.Nodes.Value, facts.Nodes.Err = c.Kube.Nodes(ctx, pool)
		r.Pool.KubeContext = c.Kube.Context
	}
}

// PlanPool completes the plan for a pool's move or retirement. earlier is a move that may be under way.
func (s *Survey) PlanPool(ctx context.Context, c google.Cluster, r, earlier *plan.Resource) ([]plan.NodeLoad, error) {
	facts, err := readPoolFacts(ctx, c, r)
	switch {
	case err != nil:
		return nil, err
	case facts.Pool == nil:
		return nil, diag.BadInput("cluster %s has no pool %s. `gcloud container node-pools list` shows them.", r.Pool.Cluster, r.Name)
	case !r.Pool.SkipDrain:
		s.readKubeNodes(ctx, c, r, &facts, r.Name)
	}
	if r.Pool.Retire {
		move.Retire(r, facts, s.Host)
		return nil, nil
	}
	// initialNodeCount is what the pool began with; its managed groups know its size.
	r.Pool.Size, r.Pool.Cordoned = 0, nil
	for _, link := range facts.Pool.Managers {
		manager, err := s.cloud.Manager(ctx, link)
		if err != nil {
			return nil, Explain(err, "read the pool's managed groups in", r.Project, fleet.RoleViewer)
		}
		r.Pool.Size = max(r.Pool.Size, manager.Size)
	}
	zones := facts.Pool.Zones
	if len(zones) == 0 {
		zones = facts.Cluster.Zones
	}
	m, err := s.resolveRequest(ctx, r, facts.Pool.Prototype, zones, r.Name, move.LongestPoolName)
	if err != nil {
		return nil, err
	}
	if facts.Copy, err = c.GKE.Pool(ctx, r.Copy); err != nil {
		return nil, Explain(err, "read the pools of", r.Project, fleet.RoleClusterViewer)
	}
	if facts.Copy == nil {
		facts.Versions.Value, facts.Versions.Err = c.GKE.NodeVersions(ctx)
		facts.BetaSettings.Value, facts.BetaSettings.Err = c.GKE.BetaSettings(ctx, facts.Pool)
	}
	r.Adopted = earlier != nil && earlier.Copy == r.Copy && facts.Copy != nil && earlier.Pool.SkipDrain == r.Pool.SkipDrain
	return move.Pool(m, r, facts), nil
}

// ReversePool turns a pool's plan into that of its rollback.
func (s *Survey) ReversePool(ctx context.Context, c google.Cluster, r *plan.Resource) error {
	facts, err := readPoolFacts(ctx, c, r)
	if err != nil {
		return err
	}
	if facts.Pool != nil && !r.Pool.SkipDrain && !r.Pool.Retire {
		s.readKubeNodes(ctx, c, r, &facts, r.Copy)
	}
	move.ReversePool(r, facts, s.Host)
	return nil
}

// Strays names the members of a group that do not have the affinities and minimum.
func (s *Survey) Strays(ctx context.Context, group fleet.Link, settings fleet.Settings) (names []string, err error) {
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
