// Package measured gives VMs their minimums from what they have used. Google picks the nodes, and moves VMs between them later,
// so the minimums are such that no VMs which fit one node together would have needed more than its vCPUs in any one hour.
package measured

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

const (
	// headroom is added to every measured use.
	headroom = 1.25
	// leastDays is the data that a VM must have. Less may miss a weekly or monthly peak.
	leastDays = 21
)

// Method says in a sentence what the minimums rest on.
var Method = fmt.Sprintf("Measured minimums go by %d days of hourly peaks plus %.0f%% headroom, summed over any VMs that could share a node.",
	fleet.MeasuredDays, 100*(headroom-1))

// IsAskedOf reports whether any of the subjects is to have such a minimum.
func IsAskedOf(subjects []plan.Subject) bool {
	return slices.ContainsFunc(subjects, func(subject plan.Subject) bool { return subject.Want.Minimum.Measured })
}

// poolKey is the same for VMs that may come to share a node. Licences that are counted by cores get new groups of their own.
type poolKey struct {
	zone, series string
	isLicensed   bool
}

// WithMinimums fills in the minimum of each subject that asks for a measured one, and says what that rests on.
func WithMinimums(snapshot *fleet.Snapshot, subjects []plan.Subject) []plan.Subject {
	subjects = slices.Clone(subjects)
	pools, groups, isSubject := map[poolKey]*pool{}, snapshot.AllGroups(), map[fleet.Ref]bool{}
	for i := range subjects {
		subject := &subjects[i]
		vm := snapshot.VMs[subject.Ref]
		if vm == nil {
			continue
		}
		isSubject[vm.Ref] = true
		after := plan.SettingsAsked(snapshot, vm, subject.Want)
		key := poolKey{vm.Zone, fleet.Series(cmp.Or(after.Type, vm.MachineType)), plan.HasCoreLicense(snapshot, vm, subject.Want)}
		movesWithItsGroup := !vm.SoleTenant() && (snapshot.Members[vm.Ref].Value || vm.GKE != nil)
		if !after.SoleTenant() || !catalog.AllowsOvercommit(key.series) || movesWithItsGroup {
			continue
		}
		if pools[key] == nil {
			pools[key] = newPool(snapshot, key)
		}
		pools[key].add(tenantFor(snapshot, subject, vm, after))
		for _, group := range groups {
			if group.Overcommit && fleet.Series(group.NodeType) == key.series && group.MayHost(vm.Ref, after.Affinities) {
				pools[key].addGroup(group)
			}
		}
	}
	joinThoseThatShareGroups(pools)
	for _, p := range pools {
		p.addResidents(snapshot, isSubject)
		p.settle(p.raiseMinimums())
	}
	return subjects
}

func joinThoseThatShareGroups(pools map[poolKey]*pool) {
	for key, licensed := range pools {
		others := pools[poolKey{zone: key.zone, series: key.series}]
		isShared := func(group *fleet.NodeGroup) bool { return slices.Contains(others.groups, group) }
		if !key.isLicensed || others == nil || !slices.ContainsFunc(licensed.groups, isShared) {
			continue
		}
		others.tenants = append(others.tenants, licensed.tenants...)
		for _, group := range licensed.groups {
			others.addGroup(group)
		}
		delete(pools, key)
	}
}

// newPool judges by the smallest node that could be bought, since a larger one evens out more.
func newPool(snapshot *fleet.Snapshot, key poolKey) *pool {
	p := &pool{}
	for _, t := range snapshot.NodeTypes[key.zone].Value {
		if fleet.Series(t.Name) == key.series {
			p.allowNode(t.Size.CPUs)
		}
	}
	return p
}

func (p *pool) addGroup(group *fleet.NodeGroup) {
	if !slices.Contains(p.groups, group) {
		p.groups = append(p.groups, group)
		p.allowNode(group.Size.CPUs)
	}
}

// useOf is nil for a VM with too little data.
func useOf(snapshot *fleet.Snapshot, vm *fleet.VM) fleet.CPUUse {
	use, hours := snapshot.CPUUse[vm.Project].Value[vm.ID], 0
	for _, share := range use {
		if share >= 0 {
			hours++
		}
	}
	if hours < leastDays*24 {
		return nil
	}
	return use
}

// tenantFor also settles the subjects that cannot have a measured minimum.
func tenantFor(snapshot *fleet.Snapshot, subject *plan.Subject, vm *fleet.VM, after fleet.Settings) *tenant {
	machine := snapshot.MachineWith(vm, after).Value
	t := newTenant(machine.CPUs, snapshot.Machines[vm.MachineKey()].Value.CPUs, useOf(snapshot, vm))
	t.minimum = cmp.Or(after.MinNodeCPUs, t.cpus)
	switch err := snapshot.CPUUse[vm.Project].Err; {
	case !subject.Want.Minimum.Measured:
	case err != nil:
		tell(subject, diag.NotChecked("the VM's use of its vCPUs, so it gets no new minimum", err, fleet.RoleMetricsViewer)...)
	case t.use == nil:
		t.minimum, subject.Want.Minimum = t.cpus, plan.Minimum{Measured: true, Clear: true}
		message := fmt.Sprintf("Cloud Monitoring has less than %d days of the VM's use, so it gets no minimum, and reserves all its vCPUs.",
			leastDays)
		tell(subject, diag.New(diag.MinNodeCPUs, diag.Note, message, ""))
	default:
		// A VM that is busy all the time keeps what it needs, however idle its neighbours are.
		t.subject, t.minimum = subject, machine.LowestMinimum()
		t.reserve(t.usualNeed())
	}
	return t
}

// tell adds findings that show if the VM moves.
func tell(subject *plan.Subject, findings ...diag.Finding) {
	subject.Objections = slices.Concat(subject.Objections, findings)
}

// addResidents adds the other VMs of the pool's groups, and those that have room there to start later.
func (p *pool) addResidents(snapshot *fleet.Snapshot, isSubject map[fleet.Ref]bool) {
	for _, group := range p.groups {
		for _, resident := range group.OccupantsOf(group.NodeNames()) {
			if !isSubject[resident.Ref] {
				p.add(otherTenant(snapshot, resident.Ref, resident.GuestCPUs, resident.Shape.CPUs))
			}
		}
	}
	isCounted := func(vm fleet.Ref) bool { return isSubject[vm] }
	for _, later := range placement.LaterStartsOn(snapshot, fleet.RefsOfGroups(p.groups), isCounted) {
		machine := snapshot.Machines[fleet.Ref{Zone: later.Zone, Name: later.MachineType}].Value
		p.add(otherTenant(snapshot, later.Ref, machine.CPUs, later.Shape.CPUs))
	}
}

// otherTenant counts a VM whose use is not known at all its vCPUs.
func otherTenant(snapshot *fleet.Snapshot, ref fleet.Ref, cpus, reserved int) *tenant {
	var use fleet.CPUUse
	if vm := snapshot.VMs[ref]; vm != nil {
		use = useOf(snapshot, vm)
	}
	t := newTenant(max(cpus, reserved), max(cpus, reserved), use)
	t.minimum = reserved
	return t
}

// settle writes the minimums into the subjects. One that is all of a VM's vCPUs is none.
func (p *pool) settle(isSafe bool) {
	for _, t := range p.tenants {
		if t.subject == nil {
			continue
		}
		t.subject.Want.Minimum = plan.Minimum{Measured: true, CPUs: t.minimum}
		if t.minimum >= t.cpus {
			t.subject.Want.Minimum = plan.Minimum{Measured: true, Clear: true}
		}
		tell(t.subject, diag.New(diag.MinNodeCPUs, diag.Note, Method, ""))
		if !isSafe {
			tell(t.subject, diag.New(diag.MinNodeCPUs, diag.Warning,
				"Other VMs that could share its node reserve less than they may use, so that node could be short of vCPUs all the same.",
				"Select those too, with --min-node-cpu measured."))
		}
	}
}
