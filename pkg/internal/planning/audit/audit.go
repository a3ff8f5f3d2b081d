// Package audit judges VMs and node groups as they are.
package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

type auditor struct {
	snapshot   *fleet.Snapshot
	residences map[fleet.Ref]fleet.Residence
	audit      plan.Audit
	// withoutRoom has the later starts that were not selected, and would find no room.
	withoutRoom []plan.LaterStart
}

// Audit checks that the VMs are on nodes, apart from their partners, and could start. Its groups are yet to be priced.
func Audit(snapshot *fleet.Snapshot, asked plan.Auditing) *plan.Audit {
	return &judge(snapshot, asked).audit
}

func judge(snapshot *fleet.Snapshot, asked plan.Auditing) *auditor {
	a := &auditor{snapshot: snapshot, residences: fleet.Residences(snapshot.AllGroups())}
	a.audit = plan.Audit{Time: snapshot.Taken.UTC(), NodeGroups: []plan.AuditedGroup{}, UnreadProjects: asked.UnreadProjects}
	a.audit.Instances = make([]plan.AuditedVM, len(asked.Subjects))
	groups, vms := slices.Clone(asked.Groups), map[fleet.Ref]*plan.AuditedVM{}
	for i, subject := range asked.Subjects {
		a.audit.Instances[i] = a.auditVM(subject, i+1)
		vms[subject.Ref] = &a.audit.Instances[i]
		groups = append(groups, a.audit.Instances[i].Room.Groups...)
	}
	slices.SortFunc(groups, fleet.Ref.Compare)
	groups = slices.Compact(groups)
	a.withoutRoom = a.checkRoomToStart(groups)
	partners.CheckAsTheyAre(snapshot, asked.Sets, vms)
	for _, ref := range groups {
		audited := a.auditGroup(snapshot.Group(ref))
		isElsewhere := func(laterStart plan.LaterStart) bool { return !slices.Contains(laterStart.Groups, ref) }
		if lacking := slices.DeleteFunc(slices.Clone(a.withoutRoom), isElsewhere); len(lacking) > 0 {
			audited.Findings = append(audited.Findings,
				diag.New(diag.NoCapacity, diag.Warning, "It has no room for "+move.DescribeLaterStarts(lacking)+".", "Add a node before that is needed."))
		}
		if err := asked.Unlisted[ref]; err != nil {
			audited.Findings = append(audited.Findings, diag.MustCheck("all the VMs of the group", err, fleet.RoleViewer, asked.AllowUnchecked)...)
		}
		a.audit.NodeGroups = append(a.audit.NodeGroups, audited)
	}
	a.audit.Licenses, a.audit.LicensedCores = a.usesNow().licenseUses(false), a.countLicensedCores()
	if asked.History != nil {
		a.audit.Period = a.auditPeriod(asked.History)
	}
	return a
}

func (a *auditor) auditVM(subject plan.Subject, position int) plan.AuditedVM {
	e := plan.Entry{Ref: subject.Ref, Action: plan.None, HAGroup: subject.HAGroup, PartnerSets: subject.PartnerSets, Position: position, Findings: diag.Findings{}}
	vm, residence := a.snapshot.VMs[subject.Ref], a.residences[subject.Ref]
	if vm == nil {
		if err := a.snapshot.Unread[subject.Ref]; err != nil {
			e.Add(diag.MustCheck("the VM", err, fleet.RoleViewer, subject.Want.AllowUnchecked)...)
		} else {
			e.Add(subject.Missing(a.snapshot))
		}
		return plan.AuditedVM{LabelledEntry: plan.Labelled(e, nil)}
	}
	e.ID, e.Status, e.Traits, e.NodeLocation = vm.ID, vm.Status, vm.Traits, plan.At(residence)
	e.Before = vm.Settings.Like(fleet.Settings{})
	e.After = e.Before
	findings, groups := rules.AsItIs(a.snapshot, vm, subject.Want, residence)
	e.Add(findings...)
	e.Add(rules.LeftOff(a.snapshot, vm)...)
	e.Add(subject.Objections...)
	cores := 0
	if residence.Node != "" {
		groups = []*fleet.NodeGroup{a.snapshot.Group(residence.Group)}
		cores = catalog.PhysicalCores(groups[0].NodeType)
	}
	e.Room.Groups = fleet.RefsOfGroups(groups)
	if vm.SoleTenant() {
		e.Room.Shape = a.snapshot.Machines[vm.MachineKey()].Value.Shape(vm.Traits, vm.MinNodeCPUs)
	}
	audited := plan.AuditedVM{LabelledEntry: plan.Labelled(e, vm), Cores: cores}
	for _, license := range plan.CoreLicenses(a.snapshot, vm, subject.Want) {
		if !slices.ContainsFunc(vm.Licenses, func(shown fleet.Link) bool { return catalog.AsCoreLicense(shown) == license }) {
			audited.Licenses = append(audited.Licenses, declared+fleet.Link(license))
		}
	}
	return audited
}

// checkRoomToStart finds room for all the stopped VMs at once. It returns the other later starts that have none.
func (a *auditor) checkRoomToStart(groups []fleet.Ref) (withoutRoom []plan.LaterStart) {
	var stopped []*plan.AuditedVM
	var needs []placement.Need
	isSelected := map[fleet.Ref]bool{}
	for i := range a.audit.Instances {
		if vm := &a.audit.Instances[i]; len(vm.Room.Groups) > 0 && !vm.Status.HoldsRoom() {
			stopped, isSelected[vm.Ref] = append(stopped, vm), true
			needs = append(needs, placement.Need{Shape: vm.Room.Shape, Groups: vm.Room.Groups, Affinities: vm.Before.Affinities})
		}
	}
	others := placement.LaterStartsOn(a.snapshot, groups, func(vm fleet.Ref) bool { return isSelected[vm] })
	for _, miss := range placement.RoomToStart(a.snapshot.AllGroups(), append(needs, placement.NeedsOf(others)...), len(needs)).Misses {
		if miss.Evictee >= len(stopped) {
			withoutRoom = append(withoutRoom, others[miss.Evictee-len(stopped)])
			continue
		}
		vm := stopped[miss.Evictee]
		message := fmt.Sprintf("The VM is stopped, and would find no room to start, the other stopped VMs counted. It needs %s; %s.",
			vm.Room.Shape.Describe(), miss.Closest.Describe(vm.Room.Shape))
		vm.Add(diag.New(diag.NoCapacity, diag.Blocker, message, "Add a node, or make room on one that it may use."))
	}
	return withoutRoom
}

func (a *auditor) auditGroup(group *fleet.NodeGroup) plan.AuditedGroup {
	audited := plan.AuditedGroup{
		Ref: group.Ref, NodeType: group.NodeType, Policy: group.Policy, Nodes: len(group.Nodes),
		EmptyNodes: []string{}, Findings: diag.Findings{},
	}
	if group.CapacityUnknown != nil {
		audited.Findings = diag.NotChecked("the group's nodes and their room", group.CapacityUnknown, fleet.RoleNodeViewer)
		return audited
	}
	for _, node := range group.Nodes {
		if len(node.Occupants()) == 0 {
			audited.EmptyNodes = append(audited.EmptyNodes, node.Name)
		}
	}
	// Those that are held back are meant to be empty.
	audited.EmptyNodes = audited.EmptyNodes[:max(0, len(audited.EmptyNodes)-group.Policy.Holdback(len(group.Nodes)))]
	affinitiesOf := func(ref fleet.Ref) fleet.Affinities { return cmp.Or(a.snapshot.VMs[ref], &fleet.VM{}).Affinities }
	if fullest, survives := placement.SurvivesFullest(group, affinitiesOf); !survives && group.Policy.Holdback(len(group.Nodes)) == 0 {
		audited.Findings = append(audited.Findings, diag.New(diag.NoSpareNode, diag.Warning,
			"If its fullest node, "+fullest+", failed, the others would not have room for all of that node's VMs.",
			"Add a node, if those VMs cannot wait for Google to replace the server."))
	}
	return audited
}

// PriceEmptyNodes gives each group that has any its finding. prices is nil if the catalog could not be read.
func PriceEmptyNodes(snapshot *fleet.Snapshot, audit *plan.Audit, prices catalog.PriceList) {
	bill := purchase.NewBill(snapshot, prices)
	for i := range audit.NodeGroups {
		audited := &audit.NodeGroups[i]
		if len(audited.EmptyNodes) == 0 {
			continue
		}
		priced := plan.NodeGroupChange{MonthlyPerNode: bill.NodePrice(audited.Ref, snapshot.Group(audited.Ref).Hardware)}
		audited.MonthlyEmpty = plan.Cents(priced.MonthlyPerNode * float64(len(audited.EmptyNodes)))
		message := fmt.Sprintf("It has %s (%s), at %s.",
			text.Count(len(audited.EmptyNodes), "empty node"), text.List(audited.EmptyNodes, 10), priced.Price(len(audited.EmptyNodes)))
		audited.Findings = append(audited.Findings, diag.New(diag.EmptyNode, diag.Warning, message,
			"Unless they are your spare, `soletenant nodes consolidate` with --delete-nodes removes those that nothing needs."))
	}
}
