package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// Plan reads what the request's rules need, and plans. The plan is not sealed.
func (s *Survey) Plan(ctx context.Context, request move.Request) (*plan.Plan, error) {
	var err error
	if request.Buy != nil {
		if request.Subjects, err = s.readMarkets(ctx, request); err != nil {
			return nil, err
		}
	}
	entries, err := s.Check(ctx, request)
	if err != nil {
		return nil, err
	}
	s.readPermissions(ctx, entries, request.ForRun)
	s.readQuotas(ctx, entries)
	s.readNeighbours(ctx, entries, request.Header.TerraformSiblings)
	s.readEarmarksOnTargets(ctx, entries)
	if request.Buy != nil && ctx.Err() == nil {
		request = move.Shop(s.Snapshot, request)
	}
	s.readForPurchases(ctx, request.Header.NodeGroups)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return move.Plan(s.Snapshot, request), nil
}

func (s *Survey) readQuotas(ctx context.Context, entries []plan.Entry) {
	var places []fleet.Place
	for i := range entries {
		places = append(places, move.QuotaPlaces(s.Snapshot, &entries[i])...)
	}
	ReadAll(ctx, s.Quotas, places, s.cloud.Quotas)
}

func (s *Survey) readEarmarksOnTargets(ctx context.Context, entries []plan.Entry) {
	var targets []interest
	var projects []string
	isListed := map[string]bool{}
	for i := range entries {
		e := &entries[i]
		target := interest{e.ZonePlace(), e.After.Affinities}
		if len(e.Want.NodeGroups) > 0 {
			target.affinities = target.affinities.Narrowed(fleet.KeyNodeGroup, e.Want.NodeGroups...)
		}
		if key := fmt.Sprint(target); e.Action.Moves() && e.After.SoleTenant() && !isListed[key] {
			targets, projects, isListed[key] = append(targets, target), append(projects, e.Project), true
		}
	}
	s.readEarmarks(ctx, s.groupsFor(targets), projects)
}

// Check reads what the rules need, and runs them without permissions or placement.
func (s *Survey) Check(ctx context.Context, request move.Request) ([]plan.Entry, error) {
	if err := s.ReadForRules(ctx, request); err != nil {
		return nil, err
	}
	return move.Check(s.Snapshot, request), nil
}

// ReadForRules reads what the rules need about a request's VMs.
func (s *Survey) ReadForRules(ctx context.Context, request move.Request) error {
	var refs []fleet.Ref
	for _, subject := range request.Subjects {
		refs = append(refs, subject.Ref)
		refs = append(refs, s.PartnersMidway[subject.String()]...)
	}
	for _, partners := range request.Header.HAGroups {
		refs = append(refs, partners...)
	}
	if err := s.FetchAllowed(ctx, refs); err != nil {
		return err
	}
	var vms []*fleet.VM
	var conversions []conversion
	var wanted []interest
	for _, subject := range request.Subjects {
		vm := s.VMs[subject.Ref]
		if vm == nil {
			continue
		}
		target := subject.Want.Apply(vm.Settings, vm.Project, fleet.Machine{})
		if prior := subject.Prior; prior != nil {
			if target = prior.After; request.Purpose == move.Reverse {
				target = prior.Before
			}
		}
		if asked := conversionOf(subject, vm, request.Purpose); asked.Conversion != (plan.Conversion{}) {
			conversions = append(conversions, asked)
		}
		vms, wanted = append(vms, vm), append(wanted, interest{vm.ZonePlace(), vm.Affinities}, interest{vm.ZonePlace(), target.Affinities})
	}
	s.readMachines(ctx, vms)
	s.readConversions(ctx, conversions)
	if err := s.readGroups(ctx, append(wanted, s.nodesOfPartners(request)...)); err != nil {
		return err
	}
	if request.Purpose == move.Fresh {
		if err := s.checkTargets(ctx, request.Subjects, request.Buy != nil); err != nil {
			return err
		}
	}
	if request.Purpose != move.Survey {
		// A whole list has the operations in progress too.
		maps.Copy(s.Operations, s.ReadOurStops(ctx, append(refsOfVMs(vms), s.passedOver...)))
		if err := s.checkPassedOver(request.Subjects); err != nil {
			return err
		}
	}
	s.readSurroundings(ctx, vms)
	s.readLostWrites(ctx, vms)
	if request.Purpose == move.Survey {
		s.readNodeTypes(ctx, zonesOf(vms))
	}
	return ctx.Err()
}

// nodesOfPartners covers the partners that could share a node with a subject, selected or not.
func (s *Survey) nodesOfPartners(request move.Request) (wanted []interest) {
	zones := map[string]bool{}
	for _, subject := range request.Subjects {
		zones[subject.Zone] = true
	}
	for _, partners := range request.Header.HAGroups {
		for _, partner := range partners {
			if vm := s.VMs[partner]; vm != nil && zones[vm.Zone] {
				wanted = append(wanted, interest{vm.ZonePlace(), vm.Affinities})
			}
		}
	}
	return wanted
}

// readMachines gets a few types of a zone one by one, and lists them otherwise.
func (s *Survey) readMachines(ctx context.Context, vms []*fleet.VM) {
	missing := map[string][]fleet.Ref{}
	projects := map[string]string{}
	for _, vm := range vms {
		key := vm.MachineKey()
		if machine, custom := fleet.CustomMachine(key.Name); custom {
			s.Machines[key] = fleet.Reading[fleet.Machine]{Value: machine}
		} else if _, read := s.Machines[key]; !read && !slices.Contains(missing[key.Zone], key) {
			missing[key.Zone], projects[key.Zone] = append(missing[key.Zone], key), vm.Project
		}
	}
	const worthAList = 4
	var crowded []fleet.Place
	var keys []fleet.Ref
	for zone, types := range missing {
		if keys = append(keys, types...); len(types) >= worthAList {
			crowded = append(crowded, fleet.Place{Project: projects[zone], Location: zone})
		}
	}
	lists := map[fleet.Place]fleet.Reading[map[string]fleet.Machine]{}
	ReadAll(ctx, lists, crowded, s.cloud.Machines)
	ReadAll(ctx, s.Machines, keys, func(ctx context.Context, key fleet.Ref) (fleet.Machine, error) {
		key.Project = projects[key.Zone]
		if machine, listed := lists[key.ZonePlace()].Value[key.Name]; listed {
			return machine, nil
		}
		return s.cloud.Machine(ctx, key)
	})
}

// readPermissions tests every VM that would be written to or, for a dry run, a sample.
func (s *Survey) readPermissions(ctx context.Context, entries []plan.Entry, all bool) {
	var movers []fleet.Ref
	var regions []fleet.Place
	reservers := map[fleet.Place]*plan.Entry{}
	for i := range entries {
		if e := &entries[i]; e.Action.Moves() {
			movers = append(movers, e.Ref)
			if len(e.Reserve) > 0 {
				regions, reservers[e.RegionPlace()] = append(regions, e.RegionPlace()), e
			}
		}
	}
	if !all {
		movers = sample(movers)
	}
	ReadAll(ctx, s.Lacking, movers, func(ctx context.Context, vm fleet.Ref) ([]fleet.Permission, error) {
		return s.cloud.Lacking(ctx, vm, change.AllPermissions())
	})
	ReadAll(ctx, s.AddressQuota, regions, s.cloud.AddressQuota)
	ReadAll(ctx, s.MayReserve, regions, func(ctx context.Context, region fleet.Place) (bool, error) {
		return s.cloud.MayReserve(ctx, region, reservers[region].Reserve[0].Name)
	})
}

// sample takes VMs from each project in turn, and at least one from every project.
func sample(refs []fleet.Ref) []fleet.Ref {
	const size = 10
	rank, counts := map[fleet.Ref]int{}, map[string]int{}
	for _, ref := range refs {
		rank[ref] = counts[ref.Project]
		counts[ref.Project]++
	}
	slices.SortStableFunc(refs, func(a, b fleet.Ref) int { return cmp.Compare(rank[a], rank[b]) })
	return refs[:min(len(refs), max(size, len(counts)))]
}

// Seats reads the VMs, and returns the nodes of those that are on one.
func (s *Survey) Seats(ctx context.Context, refs []fleet.Ref) (map[fleet.Ref]fleet.Seat, error) {
	if err := s.FetchAllowed(ctx, refs); err != nil {
		return nil, err
	}
	var wanted []interest
	for _, ref := range refs {
		if vm := s.VMs[ref]; vm != nil {
			wanted = append(wanted, interest{vm.ZonePlace(), vm.Affinities})
		}
	}
	err := s.readGroups(ctx, wanted)
	return fleet.Seats(s.AllGroups()), err
}

// Sizes reads the machine types of the VMs, the node types of their zones, and what decides whether they could move.
func (s *Survey) Sizes(ctx context.Context, vms []*fleet.VM, nodeType string) error {
	s.readMachines(ctx, vms)
	s.readEligibility(ctx, vms)
	for _, vm := range vms {
		if err := s.Machines[vm.MachineKey()].Err; err != nil {
			return Explain(err, "read the machine types of", vm.Project, fleet.RoleViewer)
		}
	}
	return s.requireNodeTypes(ctx, zonesOf(vms), nodeType)
}

func refsOfVMs(vms []*fleet.VM) []fleet.Ref {
	refs := make([]fleet.Ref, len(vms))
	for i, vm := range vms {
		refs[i] = vm.Ref
	}
	return refs
}

func zonesOf(vms []*fleet.VM) []fleet.Place {
	zones := make([]fleet.Place, len(vms))
	for i, vm := range vms {
		zones[i] = vm.ZonePlace()
	}
	return zones
}

// readNodeTypes reads each zone once, through any of the projects, and says through which.
func (s *Survey) readNodeTypes(ctx context.Context, places []fleet.Place) (projects map[string]string) {
	projects = map[string]string{}
	var zones []string
	for _, place := range places {
		projects[place.Location], zones = place.Project, append(zones, place.Location)
	}
	ReadAll(ctx, s.NodeTypes, zones, func(ctx context.Context, zone string) ([]fleet.NodeType, error) {
		return s.cloud.NodeTypes(ctx, fleet.Place{Project: projects[zone], Location: zone})
	})
	return projects
}
