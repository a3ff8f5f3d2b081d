package compute

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// VMState is the truth about a VM at one moment.
type VMState struct {
	Key               string
	Name              string
	ID                uint64
	Status            Status
	MachineType       string
	Affinities        []Affinity
	MinNodeCpus       int
	OnHostMaintenance Maintenance
	MinCpuPlatform    string
	// NodeGroup and Node say where the VM takes room. They are empty for a
	// stopped VM, whatever its affinities.
	NodeGroup, Node string
	// ExternalIPs holds the addresses that the VM has now, in interface order.
	ExternalIPs []string
	// Labels is nil if there are none.
	Labels map[string]string
	// Serving is set while the guest's application answers.
	Serving bool
	// HasBetaSettings is set while it has fields that only the beta API shows.
	HasBetaSettings bool
	// Scheduling and Instance are as the API shows them.
	Scheduling, Instance json.RawMessage
	History
}

// History is what calls of the API have done to a VM. Someone else's acts show
// only in Boots and Absences. It outlives recreation.
type History struct {
	// Stops leaves out replays, and stops of a VM that was already stopped.
	Stops         int
	RefusedStarts int
	LiveMoves     int
	Outages       []Outage
	// StopsWhileBooting counts the stops of a guest whose boot had neither finished nor visibly failed.
	StopsWhileBooting int
	// Boots leaves out the one that the world starts with. A reboot from inside is a boot of its own.
	Boots    []Boot
	Absences []Absence
}

// Boot says when a guest began to boot, finished, and first served. What has not happened is zero.
type Boot struct {
	Running, Finished, Serving time.Time
}

// Absence is a period in which a guest's application did not serve. To is zero while it lasts.
type Absence struct {
	From, To time.Time
	// ByAPI is set if a stop through the API began it. From is then the arrival of that request.
	ByAPI bool
}

// Outage runs from the arrival of a stop request until the VM is RUNNING. To is zero until then.
type Outage struct {
	From, To time.Time
}

func (h *History) down() bool { return len(h.Outages) > 0 && h.Outages[len(h.Outages)-1].To.IsZero() }

func (h *History) beginOutage(at time.Time) {
	h.Stops++
	if !h.down() {
		h.Outages = append(h.Outages, Outage{From: at})
	}
}

func (h *History) endOutage(at time.Time) {
	if h.down() {
		h.Outages[len(h.Outages)-1].To = at
	}
}

// VM returns the VM whose key is "project/zone/name".
func (s *Service) VM(key string) (VMState, bool) {
	s.core.Lock()
	defer s.core.Unlock()
	vm := s.instances[key]
	if vm == nil {
		return VMState{}, false
	}
	return vm.state(s.core.Now()), true
}

// VMs returns every VM, sorted by key.
func (s *Service) VMs() []VMState {
	s.core.Lock()
	defer s.core.Unlock()
	states := make([]VMState, 0, len(s.instances))
	for _, key := range slices.Sorted(maps.Keys(s.instances)) {
		states = append(states, s.instances[key].state(s.core.Now()))
	}
	return states
}

func (vm *instance) state(now time.Time) VMState {
	state := VMState{
		Key: vm.key, Name: vm.name, ID: vm.id, Status: vm.status(), MachineType: vm.machine.name,
		MinNodeCpus: vm.minNodeCPUs, OnHostMaintenance: vm.maintenance, MinCpuPlatform: vm.minCPUPlatform,
		Scheduling: jsondoc.Encode(vm.doc["scheduling"]), Instance: slices.Clone(vm.encoding()), History: vm.history,
	}
	state.Outages = slices.Clone(state.Outages)
	state.Boots, state.Absences = vm.guest.bootsUntil(now), vm.guest.absencesUntil(now)
	state.Labels = vm.labels()
	state.Serving = vm.guest.serving.covers(now)
	for _, affinity := range vm.affinities {
		affinity.Values = slices.Clone(affinity.Values)
		state.Affinities = append(state.Affinities, affinity)
	}
	if vm.node != nil {
		state.NodeGroup, state.Node = vm.node.group.Name, vm.node.name
	}
	state.HasBetaSettings = len(vm.beta) > 0
	for _, access := range vm.accessConfigs() {
		if ip := addressOf(access); ip != "" {
			state.ExternalIPs = append(state.ExternalIPs, ip)
		}
	}
	return state
}

// NodeGroupState is the truth about a node group at one moment.
type NodeGroupState struct {
	Key string
	// Group has the settings. Its Nodes is the autoscaler's minimum, if there is one.
	Group
	NodeNames []string
	// Made counts every node that the group has had.
	Made int
	// Shown is the group as the API shows it.
	Shown json.RawMessage
}

func (g *group) key() string { return g.zone.instanceKey(g.Name) }

func (s *Service) allGroups() []*group {
	return core.SortBy((*group).key, slices.Concat(slices.Collect(maps.Values(s.groups))...))
}

// NodeGroups returns every node group, sorted by key.
func (s *Service) NodeGroups() (states []NodeGroupState) {
	s.core.Lock()
	defer s.core.Unlock()
	for _, g := range s.allGroups() {
		state := NodeGroupState{Key: g.key(), Group: g.Group, Made: g.made, Shown: jsondoc.Encode(s.renderGroup(g))}
		for _, n := range g.nodes {
			state.NodeNames = append(state.NodeNames, n.name)
		}
		states = append(states, state)
	}
	return states
}

// NodeTemplates returns every node template as the API shows it, by path.
func (s *Service) NodeTemplates() map[string]json.RawMessage {
	s.core.Lock()
	defer s.core.Unlock()
	templates := map[string]json.RawMessage{}
	for _, l := range s.locations {
		for _, template := range l.templates {
			templates[template.templatePath()] = jsondoc.Encode(s.renderTemplate(template))
		}
	}
	return templates
}
