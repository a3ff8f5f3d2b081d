package compute

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const maxGroupSize = 100

type group struct {
	Group
	zone, region *location
	path         string
	template     string
	// hardware is one node's, with the template's GPUs and local SSD.
	hardware hardware
	nodes    []*node
	// made counts every node that the group has had, so that no name is used twice.
	made        int
	id          uint64
	description string
	queue       core.Queue
}

type node struct {
	name  string
	group *group
	// joined is unset for a node that the autoscaler has yet to add.
	joined bool
	// readyAt is when a node that was bought can first take a VM.
	readyAt time.Time
	// formerServers counts the physical servers that it has left.
	formerServers int
	// maintenance has the announced windows, earliest first.
	maintenance []period

	used      resources
	residents map[*instance]settings
	// stopped holds the VMs that last ran here.
	stopped map[*instance]bool
}

func groupName(g *group) string    { return g.Name }
func templateName(g *group) string { return g.template }

// nodeHardware is the node type with the template's GPUs and local SSD.
func (spec Group) nodeHardware() (hardware, error) {
	h, known := core.FindSorted(nodeTypes, hardwareName, spec.NodeType)
	switch {
	case !known:
		return h, fmt.Errorf("there is no node type %q", spec.NodeType)
	case spec.Overcommit && !slices.Contains(overcommitSeries, h.series()):
		return h, fmt.Errorf("%s does not allow overcommit", h.name)
	}
	h.localSSDs = cmp.Or(spec.LocalSSDs, h.localSSDs)
	h.gpus = cmp.Or(spec.GPUs, h.gpus)
	if h.gpus > 0 {
		h.gpuType = cmp.Or(spec.GPUType, h.gpuType, defaultGPUType)
	}
	return h, nil
}

// addGroup gives the group a template of its own if none is named.
func (s *Service) addGroup(template string, spec Group) error {
	spec.Policy = cmp.Or(spec.Policy, DefaultPolicy)
	spec.NodeType = cmp.Or(spec.NodeType, DefaultNodeType)
	spec.Labels, spec.SharedWith = maps.Clone(spec.Labels), slices.Clone(spec.SharedWith)
	h, unbuildable := spec.nodeHardware()
	zone := s.zone(spec.Project, spec.Zone)
	g := &group{Group: spec, zone: zone, region: s.regionAround(zone), path: zone.Path + "/nodeGroups/" + spec.Name}
	_, taken := core.FindSorted(zone.groups, groupName, spec.Name)
	switch {
	case !core.NamePattern.MatchString(spec.Name):
		return core.ErrBadName
	case taken:
		return core.AlreadyExists(g.path)
	case unbuildable != nil:
		return unbuildable
	case spec.Nodes < 0 || max(spec.Nodes, spec.MaxNodes) > maxGroupSize:
		return fmt.Errorf("a group has 0 to %d nodes", maxGroupSize)
	case spec.MaxNodes != 0 && spec.MaxNodes < spec.Nodes:
		return errors.New("maxNodes is below nodes")
	}
	if err := core.OneOf("policy", spec.Policy, DefaultPolicy, RestartInPlace, MigrateWithinGroup); err != nil {
		return err
	}
	g.hardware, g.template, g.id = h, template, s.core.IDOf(g.path)
	for range spec.Nodes {
		g.nextNode().join()
	}
	if err := g.announceMaintenance(s.core.Now()); err != nil {
		return err
	}
	if spec.MinNodes != nil {
		g.Nodes = *spec.MinNodes
	}

	if template == "" {
		g.addOwnTemplate()
	}
	zone.groups = core.InsertSorted(zone.groups, groupName, g)
	s.groups[zone.Name] = append(s.groups[zone.Name], g)
	for _, consumer := range spec.SharedWith {
		if consumer != Organization {
			s.core.Project(consumer)
		}
	}
	return nil
}

func (g *group) addOwnTemplate() {
	// Templates are regional, and groups in two zones may share a name.
	g.template = derivedName(g.Name, "template")
	if _, taken := core.FindSorted(g.region.templates, templateName, g.template); taken {
		g.template = derivedName(g.Name, "template-"+strconv.Itoa(len(g.region.templates)))
	}
	g.region.templates = core.InsertSorted(g.region.templates, templateName, g)
}

// nextNode is the node that the group would add. It joins when it admits a VM.
func (g *group) nextNode() *node {
	return &node{
		name: g.Name + "-" + strconv.Itoa(g.made+1), group: g,
		residents: map[*instance]settings{}, stopped: map[*instance]bool{},
	}
}

func (n *node) join() {
	n.joined = true
	n.group.made++
	n.group.nodes = append(n.group.nodes, n)
}

func (g *group) usableBy(p *core.Project) bool {
	return g.zone.Project == p || slices.Contains(g.SharedWith, p.ID) || slices.Contains(g.SharedWith, Organization)
}

// usableNodes is how many of size nodes may hold VMs. The rest are held back for maintenance.
func (g *group) usableNodes(size int) int {
	if g.Policy != MigrateWithinGroup {
		return size
	}
	return size - (size+19)/20
}

func (g *group) occupiedNodes() int {
	occupied := 0
	for _, n := range g.nodes {
		if len(n.residents) > 0 {
			occupied++
		}
	}
	return occupied
}

// sizeToOccupy is the least size at which count nodes may hold VMs.
func (g *group) sizeToOccupy(count int) int {
	size := count
	for g.usableNodes(size) < count {
		size++
	}
	return size
}

func (s *Service) nodeNamed(zone *location, owner, name string) *node {
	for _, g := range s.zone(cmp.Or(owner, zone.Project.ID), zone.Name).groups {
		if i := slices.IndexFunc(g.nodes, func(n *node) bool { return n.name == name }); i >= 0 {
			return g.nodes[i]
		}
	}
	return nil
}

func (n *node) label(key string) (value string, ok bool) {
	switch key {
	case GroupKey:
		return n.group.Name, true
	case NodeKey:
		return n.name, true
	case ProjectKey:
		return n.group.zone.Project.ID, true
	}
	value, ok = n.group.Labels[key]
	return value, ok
}

func (n *node) free() resources { return n.group.hardware.minus(n.used) }

// admit books a VM's room, growing an autoscaled group to cover the node and its holdback.
func (n *node) admit(vm *instance, c settings) *node {
	g := n.group
	if !n.joined {
		n.join()
	}
	n.residents[vm] = c
	n.used = n.used.plus(c.demand())
	for len(g.nodes) < g.MaxNodes && g.usableNodes(len(g.nodes)) < g.occupiedNodes() {
		g.nextNode().join()
	}
	return n
}

// release accepts a nil node, which stands for shared hosts.
func (n *node) release(vm *instance) {
	if n != nil {
		n.used = n.used.minus(n.residents[vm].demand())
		delete(n.residents, vm)
	}
}

func (vm *instance) vacate() {
	vm.node.release(vm)
	vm.node = nil
	vm.abandonMove()
}

func (vm *instance) abandonMove() {
	vm.destination.release(vm)
	vm.destination = nil
}

func (vm *instance) rememberNode(n *node) {
	vm.forgetLastNode()
	vm.lastNode = n
	if n != nil {
		n.stopped[vm] = true
	}
}

func (vm *instance) forgetLastNode() {
	if vm.lastNode != nil {
		delete(vm.lastNode.stopped, vm)
		vm.lastNode = nil
	}
}

func (vm *instance) showPlatform() {
	switch {
	case vm.node != nil:
		vm.doc["cpuPlatform"] = vm.node.group.hardware.platform
	case vm.pinsPlatform():
		vm.doc["cpuPlatform"] = vm.minCPUPlatform
	default:
		vm.doc["cpuPlatform"] = sharedHostPlatform(vm.machine)
	}
}
