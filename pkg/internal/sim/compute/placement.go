package compute

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// place gives a VM that has no host the one its settings ask for.
func (s *Service) place(vm *instance) error {
	host, err := s.chooseHost(vm, vm.settings)
	if err != nil {
		return err
	}
	if host != nil {
		vm.node = host.admit(vm, vm.settings)
	}
	vm.forgetLastNode()
	vm.showPlatform()
	return nil
}

// chooseHost returns nil for a shared host.
func (s *Service) chooseHost(vm *instance, c settings) (*node, error) {
	if err := c.checkMinimum("resource.scheduling."); err != nil {
		return nil, err
	}
	if c.soleTenant() {
		return s.chooseNode(vm, c, true)
	}
	if c.soleTenantOnly {
		return nil, unschedulable("The instance has a license that can only be used on sole-tenant nodes.")
	}
	return nil, nil
}

// chooseNode is best fit over the nodes that exist, and then the autoscaler. It changes nothing.
func (s *Service) chooseNode(vm *instance, c settings, mayScaleOut bool) (*node, error) {
	groups := s.visibleGroups(vm, c)
	if len(groups) == 0 {
		return nil, errNoNodes
	}
	if !s.mayRunOnNodes(c) || !s.mayNameTogether(groups, c) {
		return nil, errIncompatible
	}
	var best, scaledOut *node
	var matched, compatible bool
	demand := c.demand()
	for _, g := range groups {
		candidates := g.nodes
		if mayScaleOut && len(g.nodes) < g.MaxNodes {
			candidates = append(slices.Clone(g.nodes), g.nextNode())
		}
		suits, sizeToOpen := g.suits(c), g.sizeToOccupy(g.occupiedNodes()+1)
		for _, n := range candidates {
			if !s.matches(n, c.affinities) {
				continue
			}
			matched, compatible = true, compatible || suits
			_, isThere := n.residents[vm]
			switch {
			case isThere, !suits || !n.free().holds(demand) || s.core.Now().Before(n.readyAt):
			case len(n.residents) > 0 || sizeToOpen <= len(g.nodes) && n.joined:
				if best == nil || s.fitsBetter(n, best, demand) {
					best = n
				}
			case mayScaleOut && sizeToOpen <= g.MaxNodes && scaledOut == nil:
				scaledOut = n
			}
		}
	}
	switch {
	case best != nil:
		return best, nil
	case scaledOut != nil:
		return scaledOut, nil
	case matched && !compatible:
		return nil, errIncompatible
	}
	return nil, core.ErrNoFeasibleNodes
}

// visibleGroups leaves out other projects' groups unless an affinity names the owner.
func (s *Service) visibleGroups(vm *instance, c settings) []*group {
	owners := c.required(ProjectKey)
	if len(owners) == 0 {
		return vm.zone.groups
	}
	if len(owners) > 1 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.groups[vm.zone.Name]), func(g *group) bool {
		return g.zone.Project.ID != owners[0] || !g.usableBy(vm.zone.Project)
	})
}

// accepts reports whether a VM with these settings may be on a node, room aside.
func (s *Service) accepts(n *node, vm *instance, c settings) bool {
	return c.soleTenant() && slices.Contains(s.visibleGroups(vm, c), n.group) && s.matches(n, c.affinities) && n.group.suits(c)
}

func (s *Service) matches(n *node, affinities []Affinity) bool {
	for _, affinity := range affinities {
		value, labelled := n.label(affinity.Key)
		listed := labelled && slices.Contains(affinity.Values, value)
		if listed != (affinity.Operator == In) || !labelled && s.core.Behaviour.NotInNeedsLabel {
			return false
		}
	}
	return true
}

func (s *Service) mayRunOnNodes(c settings) bool {
	refused := c.machine.cpus < 2 || c.interruptible || c.pinsPlatform() || c.placementPolicy ||
		c.confidential == "TDX" || c.multiTenantOnly ||
		c.specificReservation && s.core.Behaviour.RefuseSpecificReservation
	return !refused
}

// mayNameTogether applies the rules for an affinity that names several of the zone's groups.
func (s *Service) mayNameTogether(groups []*group, c settings) bool {
	names := c.required(GroupKey)
	var policies []GroupPolicy
	for _, g := range groups {
		if slices.Contains(names, g.Name) {
			policies = append(policies, g.Policy)
		}
	}
	if len(policies) < 2 {
		return true
	}
	if c.maintenance != Migrate || slices.Min(policies) != slices.Max(policies) {
		return false
	}
	return policies[0] == MigrateWithinGroup || !s.core.Behaviour.RefuseSeveralGroups
}

// suits reports whether the group's hardware and policy allow the VM.
func (g *group) suits(c settings) bool {
	h, series := g.hardware, c.machine.series()
	fixedRatio := series == "c3" || series == "c4"
	switch {
	case series != h.series(),
		fixedRatio && c.machine.memoryMB*h.cpus != h.memoryMB*c.machine.cpus,
		c.gpuType != h.gpuType,
		c.localSSDs > 0 && h.localSSDs == 0,
		c.minNodeCPUs > 0 && !g.Overcommit:
		return false
	case g.Policy == RestartInPlace:
		return c.maintenance == Terminate
	case g.Policy == MigrateWithinGroup:
		namesNode := slices.ContainsFunc(c.affinities, func(a Affinity) bool { return a.Key == NodeKey })
		return len(c.required(GroupKey)) > 0 && !namesNode && c.canMigrate()
	}
	return true
}

func (s *Service) fitsBetter(n, best *node, demand resources) bool {
	spare, bestSpare := s.spare(n, demand), s.spare(best, demand)
	return spare < bestSpare || spare == bestSpare && s.core.Behaviour.LastNodeWinsTies
}

func (s *Service) spare(n *node, demand resources) float64 {
	left, whole := n.free().minus(demand), n.group.hardware
	switch s.core.Behaviour.Weighing {
	case core.WeighMemory:
		return float64(left.memoryMB)
	case core.WeighSum:
		return float64(left.cpus)/float64(whole.cpus) + float64(left.memoryMB)/float64(whole.memoryMB)
	}
	return float64(left.cpus)
}
