package inventory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file selects VMs by the nodes that they are on.

// FindNodes reads the groups that have the named nodes. It searches the owners' projects, in the zones given or else in all.
func (s *Inventory) FindNodes(ctx context.Context, owners, zones []string, named request.NodeNames) (fleet.NodeSet, error) {
	groups, err := s.groupsOf(ctx, owners, zones)
	if err != nil {
		return nil, err
	}
	where := describeSearch(owners, zones)
	if err := requireNames(named.Groups, groups, "node group", where); err != nil {
		return nil, err
	}
	if len(named.Groups) > 0 {
		groups = slices.DeleteFunc(groups, func(g *fleet.NodeGroup) bool { return !slices.Contains(named.Groups, g.Name) })
		where = "group " + strings.Join(named.Groups, " or ") + " of " + where
	}
	s.inspect(ctx, groups)
	isUnnamed := func(node string) bool { return !slices.Contains(named.Nodes, node) }
	found := fleet.NodeSet{}
	for _, group := range groups {
		if len(group.Nodes) == 0 && group.CapacityUnknown != nil {
			return nil, Explain(group.CapacityUnknown, "read node group "+group.Name+" of", group.Project, fleet.RoleNodeViewer)
		}
		if len(named.Nodes) == 0 {
			found[group.Ref] = group.NodeNames()
		} else if some := slices.DeleteFunc(group.NodeNames(), isUnnamed); len(some) > 0 {
			found[group.Ref] = some
		}
	}
	return found, cmp.Or(ctx.Err(), requireNames(named.Nodes, groups, "node", where))
}

// groupsOf lists node groups without looking inside. It does without an owner that may not be read, unless that is true of all.
func (s *Inventory) groupsOf(ctx context.Context, owners, zones []string) (groups []*fleet.NodeGroup, err error) {
	s.listGroups(ctx, owners)
	var refusals []error
	for _, owner := range owners {
		listed := s.Groups[owner]
		failure := Explain(listed.Err, "list the node groups of", owner, fleet.RoleNodeViewer)
		missing := slices.DeleteFunc(slices.Clone(s.unreachable[owner]), func(zone string) bool { return !isWithin(zones, zone) })
		switch {
		case fleet.ClassOf(listed.Err) == fleet.Forbidden:
			refusals = append(refusals, failure)
		case failure != nil:
			return nil, failure
		case len(missing) > 0:
			return nil, gce.Unreachable("node groups", owner, missing)
		}
		groups = append(groups, listed.Value...)
	}
	if len(groups) == 0 && len(refusals) > 0 {
		return nil, refusals[0]
	}
	return slices.DeleteFunc(groups, func(g *fleet.NodeGroup) bool { return !isWithin(zones, g.Zone) }), nil
}

func isWithin(zones []string, zone string) bool {
	return len(zones) == 0 || slices.Contains(zones, zone)
}

func requireNames(wanted []string, groups []*fleet.NodeGroup, kind, where string) error {
	known, _ := namesOf(groups, kind)
	for _, name := range wanted {
		isGroup := slices.ContainsFunc(groups, func(group *fleet.NodeGroup) bool { return group.Name == name })
		if isGroup && !slices.Contains(known, name) {
			return diag.BadInput("%s is a node group, not a node. `soletenant nodes --node-group %[1]s` lists its nodes.", name)
		}
		if !slices.Contains(known, name) {
			return diag.BadInput("there is no %s %s in %s.%s `soletenant nodes` lists them. For a shared group, give its owner's project.",
				kind, name, where, text.Suggest(name, known))
		}
	}
	return nil
}

// rowsOnNodes gives the selection's rows, heeding --on-node and --on-node-group.
func (s *Inventory) rowsOnNodes(ctx context.Context, sel request.Selection) (rows []request.Row, err error) {
	if !sel.On.IsSet() {
		return s.rows(ctx, sel)
	}
	narrows := len(sel.Rows) > 0 || sel.All
	if narrows {
		if rows, err = s.rows(ctx, sel); err != nil {
			return nil, err
		}
	}
	if s.Named, err = s.FindNodes(ctx, s.possibleOwners(sel, rows), sel.Zones, sel.On); err != nil {
		return nil, err
	}
	for _, name := range sel.On.Nodes {
		if zones := s.Named.ZonesOf(name); len(zones) > 1 {
			sel.Note("there is a node " + name + " in " + strings.Join(zones, " and in ") + ". All are selected; --zone narrows that.")
		}
	}
	if !narrows {
		if rows, err = s.residentRows(ctx, sel); err != nil {
			return nil, err
		}
	}
	if _, err := s.Residences(ctx, refsOfRows(rows)); err != nil {
		return nil, err
	}
	return s.keepThoseThere(sel, rows), nil
}

func refsOfRows(rows []request.Row) (refs []fleet.Ref) {
	for _, row := range rows {
		refs = append(refs, row.Ref)
	}
	return refs
}

// possibleOwners are the projects that the command names, and those whose nodes the rows' VMs ask for.
func (s *Inventory) possibleOwners(sel request.Selection, rows []request.Row) []string {
	owners := append([]string{sel.Project, sel.Want.NodeProject}, sel.Projects...)
	for _, row := range rows {
		if vm := s.VMs[row.Ref]; vm != nil && vm.SoleTenant() {
			owners = append(owners, vm.Affinities.Owner(vm.Project))
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(owners))), func(owner string) bool { return owner == "" })
}

// residentRows has a row for each VM that runs on the named nodes, and for each stopped one that may.
func (s *Inventory) residentRows(ctx context.Context, sel request.Selection) (rows []request.Row, err error) {
	var residents []fleet.Ref
	s.unlisted = map[fleet.Ref]error{}
	others := append([]string{sel.Project}, sel.Projects...)
	s.ReadAllDependants(ctx, s.ReadGroups(ctx, s.Named.Groups()), others)
	for _, ref := range s.Named.Groups() {
		group := s.Group(ref)
		for _, resident := range group.OccupantsOf(s.Named[ref]) {
			if resident.Name == "" {
				s.unlisted[ref] = errors.New("its nodes do not name all of their VMs")
			}
			residents = append(residents, resident.Ref)
		}
		if err := s.ReadDependants(ctx, group, others); err != nil {
			s.unlisted[ref] = err
		}
		if err := s.unlisted[ref]; err != nil {
			sel.Note("some VMs of group " + group.Name + " may be left out: " + err.Error() + ".")
		}
		for _, vm := range s.VMs {
			if !vm.Status.HoldsRoom() && group.MayHost(vm.Ref, vm.Affinities) {
				residents = append(residents, vm.Ref)
			} else if vm.Zone == group.Zone && sel.Covers(vm.Ref) && hasTarget(vm, sel.Want) {
				s.PassOver(vm)
			}
		}
	}
	residents = slices.DeleteFunc(residents, func(ref fleet.Ref) bool { return !sel.Covers(ref) })
	if err := s.FetchAllowed(ctx, residents); err != nil {
		return nil, err
	}
	slices.SortFunc(residents, fleet.Ref.Compare)
	for _, ref := range slices.Compact(residents) {
		if s.VMs[ref] != nil || s.Unread[ref] != nil {
			rows = append(rows, request.Row{Ref: ref, Want: sel.Want})
		}
	}
	return rows, nil
}

// keepThoseThere leaves out the VMs that are elsewhere. One that does not exist, or could not be read, stays to be reported.
func (s *Inventory) keepThoseThere(sel request.Selection, rows []request.Row) (kept []request.Row) {
	groups := s.AllGroups()
	residences := fleet.Residences(groups)
	for _, row := range rows {
		vm := s.VMs[row.Ref]
		if vm != nil && !s.Named.Has(residences[vm.Ref]) && !s.startsOnlyOnNamedNodes(vm, groups) {
			if hasTarget(vm, row.Want) {
				s.PassOver(vm)
			}
			s.leaveOut(row, sel)
			continue
		}
		// A target's name means a group of the same owner, so that one command can move a shared group's VMs.
		if namesTarget := len(row.Want.NodeGroups) > 0 || row.Want.Node != ""; vm != nil && namesTarget && row.Want.NodeProject == "" {
			if owner := vm.Affinities.Owner(vm.Project); owner != vm.Project {
				row.Want.NodeProject = owner
			}
		}
		kept = append(kept, row)
	}
	return kept
}

// hasTarget reports whether the VM has affinities that the request could have given it.
func hasTarget(vm *fleet.VM, want plan.Want) bool {
	isAskedFor := func(group string) bool { return slices.Contains(want.NodeGroups, group) }
	return slices.ContainsFunc(vm.Affinities.Wanted(fleet.KeyNodeGroup), isAskedFor) ||
		want.HasTarget() && want.Apply(vm.Settings, vm.Project, fleet.Machine{}).Affinities.Equal(vm.Affinities)
}

func (s *Inventory) startsOnlyOnNamedNodes(vm *fleet.VM, groups []*fleet.NodeGroup) (only bool) {
	if vm.Status.HoldsRoom() {
		return false
	}
	for _, group := range groups {
		if !group.MayHost(vm.Ref, vm.Affinities) {
			continue
		}
		named, isNamed := s.Named[group.Ref]
		isAnother := func(node string) bool { return !slices.Contains(named, node) && group.Selects(vm.Affinities, node) }
		if !isNamed || slices.ContainsFunc(group.NodeNames(), isAnother) {
			return false
		}
		only = true
	}
	return only
}
