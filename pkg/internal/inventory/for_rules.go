package inventory

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ReadForRules reads what the rules need about a request's VMs.
func (s *Inventory) ReadForRules(ctx context.Context, request plan.Request) error {
	var refs []fleet.Ref
	for _, subject := range request.Subjects {
		refs = append(refs, subject.Ref)
		refs = append(refs, s.PartnersMidway[subject.String()]...)
	}
	if err := s.FetchAllowed(ctx, append(refs, request.Header.Sets.Members()...)); err != nil {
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
		asked := subject.Want.Conversion
		if prior := subject.Prior; prior != nil {
			target = prior.After
			if request.Purpose == plan.Reverse {
				target = prior.Before
			}
			asked = plan.Conversion{MachineType: target.Type}
		}
		if asked != (plan.Conversion{}) {
			conversions = append(conversions, conversion{vm, asked})
		}
		vms, wanted = append(vms, vm), append(wanted, interest{vm.ZonePlace(), vm.Affinities}, interest{vm.ZonePlace(), target.Affinities})
	}
	s.readMachines(ctx, vms)
	s.readConversions(ctx, conversions)
	if err := s.readGroups(ctx, append(wanted, s.nodesOfPartners(request)...)); err != nil {
		return err
	}
	if request.Purpose == plan.Fresh {
		if err := s.checkTargets(ctx, request.Subjects, request.Buy != nil); err != nil {
			return err
		}
	}
	s.readLicensesOfTargets(ctx, request, wanted)
	if request.Purpose != plan.Eligibility {
		s.readHealth(ctx, request)
		// A whole list has the operations in progress too.
		maps.Copy(s.Operations, s.ReadOurStops(ctx, append(refsOfVMs(vms), s.passedOver...)))
		if err := s.checkPassedOver(request.Subjects); err != nil {
			return err
		}
	}
	s.readSurroundings(ctx, vms)
	s.readLostWrites(ctx, vms)
	if request.Purpose == plan.Eligibility {
		s.readNodeTypes(ctx, zonesOf(vms))
	}
	return ctx.Err()
}

// nodesOfPartners covers the partners that could share a node with a subject, selected or not.
func (s *Inventory) nodesOfPartners(request plan.Request) (wanted []interest) {
	zones := map[string]bool{}
	for _, subject := range request.Subjects {
		zones[subject.Zone] = true
	}
	for _, partner := range s.VMsOf(request.Header.Sets.Members()) {
		if zones[partner.Zone] {
			wanted = append(wanted, interest{partner.ZonePlace(), partner.Affinities})
		}
	}
	return wanted
}

// readMachines gets a few types of a zone one by one, and lists them otherwise.
func (s *Inventory) readMachines(ctx context.Context, vms []*fleet.VM) {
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
		keys = append(keys, types...)
		if len(types) >= worthAList {
			crowded = append(crowded, fleet.Place{Project: projects[zone], Location: zone})
		}
	}
	lists := ReadEach(ctx, crowded, s.cloud.Machines)
	ReadAll(ctx, s.Machines, keys, func(ctx context.Context, key fleet.Ref) (fleet.Machine, error) {
		key.Project = projects[key.Zone]
		if machine, listed := lists[key.ZonePlace()].Value[key.Name]; listed {
			return machine, nil
		}
		return s.cloud.Machine(ctx, key)
	})
}

// Residences reads the VMs, and returns the nodes of those that are on one.
func (s *Inventory) Residences(ctx context.Context, refs []fleet.Ref) (map[fleet.Ref]fleet.Residence, error) {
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
	return fleet.Residences(s.AllGroups()), err
}

// ReadSizes reads the machine types of the VMs, the node types of their zones, and what decides whether they could move.
func (s *Inventory) ReadSizes(ctx context.Context, vms []*fleet.VM, nodeType string) error {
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
func (s *Inventory) readNodeTypes(ctx context.Context, places []fleet.Place) (projects map[string]string) {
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

// ReadNeeds makes the reads that a planner has asked for.
func (s *Inventory) ReadNeeds(ctx context.Context, needs plan.Needs) {
	ReadAll(ctx, s.Lacking, needs.Permissions, func(ctx context.Context, vm fleet.Ref) ([]fleet.Permission, error) {
		return s.cloud.Lacking(ctx, vm, change.AllPermissions())
	})
	regions := slices.Collect(maps.Keys(needs.Addresses))
	ReadAll(ctx, s.AddressQuota, regions, s.cloud.AddressQuota)
	ReadAll(ctx, s.MayReserve, regions, func(ctx context.Context, region fleet.Place) (bool, error) {
		return s.cloud.MayReserve(ctx, region, needs.Addresses[region])
	})
	ReadAll(ctx, s.Quotas, needs.Quotas, s.cloud.Quotas)
	// A VM that cannot be read counts against the move, which then gets its warning.
	_ = s.fetch(ctx, needs.VMs, false)
	var targets []interest
	var projects []string
	for _, target := range needs.Targets {
		targets, projects = append(targets, interest{target.Zone, target.Affinities}), append(projects, target.Zone.Project)
	}
	s.readLaterStarts(ctx, s.groupsFor(targets), projects)
}
