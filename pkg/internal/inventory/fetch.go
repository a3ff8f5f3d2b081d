package inventory

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads VMs, in the way that takes the fewest calls and bytes for their number.

// HasListed reports whether all the VMs of a zone, or of a whole project, have been read.
func (s *Inventory) HasListed(zone fleet.Place) bool {
	return slices.ContainsFunc([]fleet.Place{zone, {Project: zone.Project}}, func(place fleet.Place) bool {
		listing, done := s.listed[place]
		return done && listing.Err == nil
	})
}

// List reads all the VMs of zones or whole projects into the snapshot. The error names every project that failed.
func (s *Inventory) List(ctx context.Context, places []fleet.Place) error {
	places = slices.DeleteFunc(slices.Clone(places), s.HasListed)
	ReadAll(ctx, s.listed, places, s.cloud.VMs)
	var failures failuresByProject
	for _, place := range places {
		failures.add(place.Project, Explain(s.listed[place].Err, "list the VMs of", place.Project, fleet.RoleViewer))
		for _, vm := range s.listed[place].Value {
			s.VMs[vm.Ref] = vm
		}
	}
	return failures.err()
}

// How many VMs are worth reading in each way.
const (
	// fewVMs is the most that are read one by one.
	fewVMs = 50
	// namesPerList keeps a filter well within the length of a URL. Past mostByName, the whole list is likely to be shorter work.
	namesPerList, mostByName = 100, 500
)

// Fetch reads VMs into the snapshot. Those that do not exist stay out of it, and so do those that it notes as Unread.
func (s *Inventory) Fetch(ctx context.Context, refs []fleet.Ref) error {
	return s.fetch(ctx, refs, true)
}

// FetchAllowed is Fetch that does without the VMs of projects that deny the read, as long as some VM could be read.
func (s *Inventory) FetchAllowed(ctx context.Context, refs []fleet.Ref) error {
	err := s.Fetch(ctx, refs)
	if isDenial(err) && slices.ContainsFunc(refs, func(ref fleet.Ref) bool { return s.VMs[ref] != nil }) {
		return nil
	}
	return err
}

// FetchWhatItCan is Fetch for VMs that the command can do without.
func (s *Inventory) FetchWhatItCan(ctx context.Context, refs []fleet.Ref) {
	_ = s.fetch(ctx, refs, false)
}

// ListBeginning reads, for each project, the VMs whose names begin with one of its prefixes. It says which projects failed.
func (s *Inventory) ListBeginning(ctx context.Context, prefixes map[string][]string) map[string]error {
	return s.listSome(ctx, slices.Collect(maps.Keys(prefixes)), func(ctx context.Context, project string) ([]*fleet.VM, error) {
		if len(prefixes[project]) > namesPerList {
			return s.cloud.VMs(ctx, fleet.Place{Project: project})
		}
		return s.cloud.VMsBeginning(ctx, fleet.Place{Project: project}, prefixes[project])
	})
}

// ListWithLabel reads the VMs of the projects that have a label. It says which projects failed.
func (s *Inventory) ListWithLabel(ctx context.Context, projects []string, key string) map[string]error {
	return s.listSome(ctx, projects, func(ctx context.Context, project string) ([]*fleet.VM, error) {
		return s.cloud.VMsWithLabel(ctx, fleet.Place{Project: project}, key)
	})
}

// listSome adds what a filtered list shows of each project that has not been listed whole.
func (s *Inventory) listSome(
	ctx context.Context, projects []string, list func(context.Context, string) ([]*fleet.VM, error),
) map[string]error {
	isListed := func(project string) bool { return s.HasListed(fleet.Place{Project: project}) }
	failures := map[string]error{}
	for project, listed := range ReadEach(ctx, slices.DeleteFunc(slices.Clone(projects), isListed), list) {
		failures[project] = listed.Err
		for _, vm := range listed.Value {
			s.VMs[vm.Ref] = cmp.Or(s.VMs[vm.Ref], vm)
		}
	}
	return failures
}

// FetchAgain reads each VM by itself, whatever is known of it.
func (s *Inventory) FetchAgain(ctx context.Context, refs []fleet.Ref) error {
	for _, ref := range refs {
		delete(s.VMs, ref)
	}
	return s.getEach(ctx, refs)
}

func (s *Inventory) fetch(ctx context.Context, refs []fleet.Ref, essential bool) error {
	refs = s.unread(refs)
	if len(refs) <= fewVMs {
		return s.getEach(ctx, refs)
	}
	// A project's list fails if any zone is unreachable, and then those of the zones in question may still work.
	_ = s.search(ctx, scatteredOverZones(refs))
	// Someone may be allowed to get VMs that they may not list.
	err := s.search(ctx, namesByZone(s.unread(refs)))
	if err == nil || essential && isDenial(err) {
		return s.getEach(ctx, s.unread(refs))
	}
	isGivenUp := func(ref fleet.Ref) bool { return !isDenial(err) || s.listed[ref.ZonePlace()].Err != nil }
	for _, ref := range s.unread(refs) {
		if isGivenUp(ref) {
			s.Unread[ref] = err
		}
	}
	return cmp.Or(s.getEach(ctx, slices.DeleteFunc(s.unread(refs), isGivenUp)), err)
}

// namesByZone leaves out the zones with one VM, which a plain read serves as well.
func namesByZone(refs []fleet.Ref) map[fleet.Place][]string {
	names := map[fleet.Place][]string{}
	for _, ref := range refs {
		names[ref.ZonePlace()] = append(names[ref.ZonePlace()], ref.Name)
	}
	maps.DeleteFunc(names, func(_ fleet.Place, inZone []string) bool { return len(inZone) == 1 })
	return names
}

// scatteredOverZones gives, by project, the names that are in several zones and yet fit into one filter.
func scatteredOverZones(refs []fleet.Ref) map[fleet.Place][]string {
	names, firstZone, isScattered := map[fleet.Place][]string{}, map[string]string{}, map[string]bool{}
	for _, ref := range refs {
		project := fleet.Place{Project: ref.Project}
		names[project] = append(names[project], ref.Name)
		firstZone[ref.Project] = cmp.Or(firstZone[ref.Project], ref.Zone)
		isScattered[ref.Project] = isScattered[ref.Project] || ref.Zone != firstZone[ref.Project]
	}
	maps.DeleteFunc(names, func(project fleet.Place, all []string) bool {
		return !isScattered[project.Project] || len(all) > namesPerList
	})
	return names
}

func (s *Inventory) getEach(ctx context.Context, refs []fleet.Ref) error {
	fetched := ReadEach(ctx, refs, s.cloud.VM)
	var failures failuresByProject
	for _, ref := range refs {
		delete(s.Unread, ref)
		if reading := fetched[ref]; reading.Err == nil {
			s.VMs[ref] = reading.Value
		} else if fleet.ClassOf(reading.Err) != fleet.NotFound {
			s.Unread[ref] = Explain(reading.Err, "read the VMs of", ref.Project, fleet.RoleViewer)
			failures.add(ref.Project, Explain(reading.Err, "read "+ref.Name+" in", ref.Project, fleet.RoleViewer))
		}
	}
	return failures.err()
}

// unread lists, once each, the VMs that may exist and are not in the snapshot.
func (s *Inventory) unread(refs []fleet.Ref) []fleet.Ref {
	seen := map[fleet.Ref]bool{}
	return slices.DeleteFunc(slices.Clone(refs), func(ref fleet.Ref) bool {
		repeated := seen[ref]
		seen[ref] = true
		return repeated || ref.Zone == "" || s.VMs[ref] != nil || s.HasListed(ref.ZonePlace())
	})
}

// search reads the VMs of these names in zones or whole projects. Only a whole list shows
// that a VM does not exist, so that is read wherever a filter has not found them all.
func (s *Inventory) search(ctx context.Context, names map[fleet.Place][]string) error {
	places := slices.SortedFunc(maps.Keys(names), func(a, b fleet.Place) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Location, b.Location))
	})
	places = slices.DeleteFunc(places, s.HasListed)
	found := ReadEach(ctx, places, func(ctx context.Context, place fleet.Place) ([]*fleet.VM, error) {
		return s.listByName(ctx, place, names[place])
	})
	// A name that is looked for in several places need only be in one.
	seen := map[string]bool{}
	for _, place := range places {
		for _, vm := range found[place].Value {
			s.VMs[vm.Ref], seen[vm.Name] = vm, true
		}
	}
	return s.List(ctx, slices.DeleteFunc(places, func(place fleet.Place) bool {
		return found[place].Err == nil && !slices.ContainsFunc(names[place], func(name string) bool { return !seen[name] })
	}))
}

var errTooManyNames = errors.New("too many names for a filter")

func (s *Inventory) listByName(ctx context.Context, place fleet.Place, names []string) (vms []*fleet.VM, err error) {
	if len(names) > mostByName {
		return nil, errTooManyNames
	}
	for some := range slices.Chunk(names, namesPerList) {
		listed, err := s.cloud.NamedVMs(ctx, place, some)
		if err != nil {
			return nil, err
		}
		// A server that ignores the filter has sent them all.
		if slices.ContainsFunc(listed, func(vm *fleet.VM) bool { return !slices.Contains(some, vm.Name) }) {
			return listed, nil
		}
		vms = append(vms, listed...)
	}
	return vms, nil
}

// failuresByProject keeps the first failure of each project.
type failuresByProject struct {
	projects []string
	failures []error
}

func (f *failuresByProject) add(project string, err error) {
	if err != nil && !slices.Contains(f.projects, project) {
		f.projects, f.failures = append(f.projects, project), append(f.failures, err)
	}
}

// err names every project that denied the read. Any other failure is returned alone, since the rest are likely to repeat it.
func (f *failuresByProject) err() error {
	if at := slices.IndexFunc(f.failures, func(err error) bool { return !isDenial(err) }); at >= 0 {
		return f.failures[at]
	}
	return errors.Join(f.failures...)
}

// isDenial reports whether a read was turned down for what it was about, so that reads of other projects may work.
func isDenial(err error) bool {
	class := fleet.ClassOf(err)
	return class == fleet.Forbidden || class == fleet.APIDisabled || class == fleet.Refused
}
