package compute

import (
	"path"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// InstanceGroup describes an unmanaged instance group.
type InstanceGroup struct {
	Project string   `yaml:"project"`
	Zone    string   `yaml:"zone"`
	Name    string   `yaml:"name"`
	Members []string `yaml:"members"`
}

// instanceGroup has either members of its own or a manager.
type instanceGroup struct {
	name  string
	place *location
	// members are the keys of VMs, some of which may be gone.
	members []string
	manager *manager
}

func instanceGroupName(g *instanceGroup) string { return g.name }

func (g *instanceGroup) path() string { return g.place.Path + "/instanceGroups/" + g.name }

func (g *instanceGroup) vmKeys() []string {
	if g.manager != nil {
		return g.manager.vmKeys()
	}
	return g.members
}

func (g *instanceGroup) endpoints() []endpoint {
	var endpoints []endpoint
	for _, key := range g.vmKeys() {
		endpoints = append(endpoints, endpoint{vmKey: key, port: servingPort})
	}
	return endpoints
}

func (s *Service) addInstanceGroup(spec InstanceGroup) error {
	zone := s.zone(spec.Project, spec.Zone)
	members, err := s.keysOf(zone, spec.Members)
	if err != nil {
		return err
	}
	return addNamed(&zone.unmanagedGroups, instanceGroupName, &instanceGroup{name: spec.Name, place: zone, members: members})
}

// instanceGroup is nil if there is none. Each managed group has one of its own name.
func (l *location) instanceGroup(name string) *instanceGroup {
	if m := l.managers[name]; m != nil {
		return &instanceGroup{name: name, place: l, manager: m}
	}
	group, _ := core.FindSorted(l.unmanagedGroups, instanceGroupName, name)
	return group
}

func (l *location) instanceGroups() []*instanceGroup {
	groups := slices.Clone(l.unmanagedGroups)
	for name := range l.managers {
		groups = append(groups, l.instanceGroup(name))
	}
	return core.SortBy(instanceGroupName, groups)
}

func (s *Service) instanceGroupOf(r *core.Request) (*instanceGroup, error) {
	if group := s.placeOf(r).instanceGroup(r.Name); group != nil {
		return group, nil
	}
	return nil, core.NotFoundError(r.Resource())
}

func (s *Service) renderInstanceGroup(g *instanceGroup) any {
	shown := &computeapi.InstanceGroup{
		Kind: "compute#instanceGroup", Id: s.core.IDOf(g.path()), Name: g.name, SelfLink: Link(g.path()), CreationTimestamp: s.created,
		Size: int64(len(s.existing(g.vmKeys()))), ForceSendFields: []string{"Size"},
	}
	shown.Zone, shown.Region = g.place.links()
	return shown
}

func (s *Service) instanceGroupsIn(l *location) (collection[*instanceGroup], []*instanceGroup) {
	return collection[*instanceGroup]{"instanceGroupList", instanceGroupName, s.renderInstanceGroup}, l.instanceGroups()
}

func (s *Service) getInstanceGroup(_ *core.Request, g *instanceGroup) (any, error) {
	return s.renderInstanceGroup(g), nil
}

func (s *Service) listInstanceGroups(r *core.Request) (any, error) {
	c, groups := s.instanceGroupsIn(s.placeOf(r))
	return c.list(s, r, groups)
}

func (s *Service) aggregateInstanceGroups(r *core.Request) (any, error) {
	places := sortedSet(s.core.Zones(), s.regionNames())
	return aggregateOver(s, r, "instanceGroups", places, func(place string) (collection[*instanceGroup], []*instanceGroup) {
		return s.instanceGroupsIn(s.scope(r.Project, place))
	})
}

// decodeOptional is for a method whose body may be left out.
func decodeOptional(r *core.Request, into any) error {
	if len(r.Body) == 0 {
		return nil
	}
	return r.Decode(into)
}

func (s *Service) listGroupMembers(r *core.Request, g *instanceGroup) (any, error) {
	var asked computeapi.InstanceGroupsListInstancesRequest
	if err := decodeOptional(r, &asked); err != nil {
		return nil, err
	}
	members := s.existing(g.vmKeys())
	if Status(asked.InstanceState) == Running {
		members = slices.DeleteFunc(members, func(vm *instance) bool { return vm.status() != Running })
	}
	kind := "instanceGroupsListInstances"
	if g.place.IsRegion() {
		kind = "regionInstanceGroupsListInstances"
	}
	render := func(vm *instance) any {
		return &computeapi.InstanceWithNamedPorts{Instance: Link(vm.path), Status: string(vm.status())}
	}
	return collection[*instance]{kind, instanceKey, render}.list(s, r, members)
}

// listReferrers takes "-" for every VM of the zone.
func (s *Service) listReferrers(r *core.Request) (any, error) {
	zone, asked := s.placeOf(r), r.PathValue("instance")
	if _, err := s.instanceOf(r); asked != "-" && err != nil {
		return nil, err
	}
	var references []*computeapi.Reference
	for _, group := range zone.instanceGroups() {
		keys := group.vmKeys()
		if asked != "-" {
			if !slices.Contains(keys, r.Target) {
				continue
			}
			keys = []string{r.Target}
		}
		for _, vm := range s.existing(keys) {
			references = append(references, &computeapi.Reference{
				Kind: "compute#reference", ReferenceType: "MEMBER_OF", Referrer: Link(group.path()), Target: Link(vm.path),
			})
		}
	}
	key := func(reference *computeapi.Reference) string {
		return path.Base(reference.Target) + " " + path.Base(reference.Referrer)
	}
	render := func(reference *computeapi.Reference) any { return reference }
	return collection[*computeapi.Reference]{"instanceListReferrers", key, render}.list(s, r, core.SortBy(key, references))
}
