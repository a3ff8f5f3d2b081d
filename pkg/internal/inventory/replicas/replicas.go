// Package replicas finds each VM's partners: the VMs that must stay up while it is down. Every command asks here.
package replicas

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// A source adds the sets that one kind of evidence shows. Sources may overlap, and no two may use the same name for a set.
type source func(ctx context.Context, s *search)

// sources are in order, since later ones leave out what earlier ones have covered.
var sources = []source{backendServices, targetPools, instanceGroups, sharedDisks, nextHops, failoverClusters, namesakes, unlabelledPartners}

// search is what a source has to go by.
type search struct {
	*inventory.Inventory
	subjects []plan.Subject
	selected map[fleet.Ref]*plan.Subject
	// seekers are the selected VMs that can be in sets which were not declared.
	seekers []*fleet.VM
	// label is --ha-group-label.
	label string
	// earlier are the sets of a plan that is being checked again.
	earlier, found plan.Sets
	// backends are the groups that are part of a backend service.
	backends     map[fleet.Link]bool
	projectMarks map[string]fleet.Reading[fleet.ClusterMarks]
	// isIncomplete is set once a read has failed.
	isIncomplete bool
}

func newSearch(from *inventory.Inventory, subjects []plan.Subject) *search {
	s := &search{
		Inventory: from, subjects: subjects, selected: make(map[fleet.Ref]*plan.Subject, len(subjects)),
		found: plan.Sets{}, backends: map[fleet.Link]bool{}, projectMarks: map[string]fleet.Reading[fleet.ClusterMarks]{},
	}
	for i := range subjects {
		s.selected[subjects[i].Ref] = &subjects[i]
	}
	return s
}

// Resolve gives each subject the sets that it is in, and an objection if some could not be looked for. label is --ha-group-label.
func Resolve(ctx context.Context, from *inventory.Inventory, subjects []plan.Subject, label string) (plan.Sets, error) {
	s := newSearch(from, subjects)
	s.label = label
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	byMember := s.found.ByMember()
	for i := range subjects {
		subjects[i].PartnerSets = byMember[subjects[i].Ref].ApartIf(subjects[i].Want.KeepsApart)
	}
	return s.found, nil
}

// ResolveAgain brings the sets of an earlier plan up to date, as far as they concern the subjects. What was declared stands,
// and so does what may only have been missed. Its objections block nothing, since the plan has had its own look.
func ResolveAgain(ctx context.Context, from *inventory.Inventory, subjects []plan.Subject, earlier plan.Sets) (plan.Sets, error) {
	// The planner reports a VM that cannot be read.
	_ = from.Fetch(ctx, plan.RefsOf(subjects))
	s := newSearch(from, subjects)
	s.earlier = earlier
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	wasAskedAbout := func(member fleet.Ref) bool { return s.selected[member] != nil && s.VMs[member] != nil }
	for name, set := range earlier {
		isGone := set.Kind != plan.Declared && !s.isIncomplete && slices.ContainsFunc(set.Members, wasAskedAbout)
		if _, isFound := s.found[name]; !isGone && (!isFound || s.isIncomplete && set.Kind != plan.Declared) {
			s.found[name] = set
		}
	}
	return s.found, nil
}

func (s *search) run(ctx context.Context) error {
	if err := s.findDeclared(ctx); err != nil {
		return err
	}
	vms := s.VMsOf(plan.RefsOf(s.subjects))
	s.ReadMembership(ctx, vms)
	s.seekers = slices.DeleteFunc(vms, func(vm *fleet.VM) bool { return !s.isSeeker(vm.Ref) })
	for _, find := range sources {
		find(ctx, s)
	}
	return ctx.Err()
}

func (s *search) isSeeker(ref fleet.Ref) bool {
	vm := s.VMs[ref]
	return s.selected[ref] != nil && vm != nil && !s.isManaged(vm) && !hasOptedOut(vm)
}

// isManaged reports whether a controller places the VM. We never stop such a VM, but it may serve beside one that we do.
func (s *search) isManaged(vm *fleet.VM) bool {
	member, isKnown := s.Members[vm.Ref]
	return vm.GKE != nil || vm.CreatedBy != "" && (member.Value || !isKnown)
}

func hasOptedOut(vm *fleet.VM) bool { return vm.Labels[fleet.HAGroupLabel] == fleet.NoHAGroup }

func projectOf(vm *fleet.VM) string { return vm.Project }

// keysOf lists, once each, the projects or zones of some VMs.
func keysOf[Key comparable](vms []*fleet.VM, keyOf func(*fleet.VM) Key) (keys []Key) {
	seen := map[Key]bool{}
	for _, vm := range vms {
		if key := keyOf(vm); !seen[key] {
			seen[key], keys = true, append(keys, key)
		}
	}
	return keys
}

// noteUnread tells the seekers that a failed read concerns what is unknown. A denial blocks nothing. A failure
// that may pass does, since planning again would find the partners that this plan would stop together.
func (s *search) noteUnread(what string, err error, concerns func(*fleet.VM) bool) {
	if err == nil {
		return
	}
	s.isIncomplete = true
	what += ", so partners that only this shows are unknown"
	for _, vm := range s.seekers {
		subject, findings := s.selected[vm.Ref], diag.NotChecked(what, err, fleet.RoleViewer)
		if fleet.MayPass(err) && subject.Prior == nil {
			findings = diag.MustCheck(what, err, fleet.RoleViewer, subject.Want.AllowUnchecked)
		}
		if concerns(vm) && !subject.Objections.Contains(findings[0]) {
			subject.Objections = append(subject.Objections, findings...)
		}
	}
}

func inProject(project string) func(*fleet.VM) bool {
	return func(vm *fleet.VM) bool { return vm.Project == project }
}

// candidate is a set as a source has found it. Its members may be gone, repeated or not selected at all.
type candidate struct {
	plan.Set
	// oneAtATime is set if no two may be out together, however many they are.
	oneAtATime bool
	// mayBeAlone keeps a set of one, which is a service that its move takes down.
	mayBeAlone bool
}

func shown(name fleet.Link, evidence string, members []fleet.Ref) candidate {
	return candidate{Set: plan.Set{PartnerSet: plan.PartnerSet{Name: string(name), Kind: plan.Shown, Evidence: evidence}, Members: members}}
}

// add keeps the sets that have a selected member, and gives them their limits.
func (s *search) add(ctx context.Context, candidates []candidate) {
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !slices.ContainsFunc(c.Members, s.isSeeker) })
	var members []fleet.Ref
	for _, c := range candidates {
		members = append(members, c.Members...)
	}
	s.FetchWhatItCan(ctx, members)
	for _, c := range candidates {
		isGone := func(member fleet.Ref) bool { return s.VMs[member] == nil && s.Unread[member] == nil }
		c.Members = slices.DeleteFunc(slices.Compact(slices.SortedFunc(slices.Values(c.Members), fleet.Ref.Compare)), isGone)
		isAlone := len(c.Members) == 1
		c.Members = slices.DeleteFunc(c.Members, func(member fleet.Ref) bool { return s.VMs[member] != nil && hasOptedOut(s.VMs[member]) })
		if len(c.Members) > 1 || isAlone && c.mayBeAlone {
			s.found[c.Name] = s.withLimits(ctx, c)
		}
	}
}

func (s *search) withLimits(ctx context.Context, c candidate) plan.Set {
	set, vms, running := c.Set, s.VMsOf(c.Members), 0
	for _, vm := range vms {
		if vm.Status == fleet.Running {
			running++
		}
		if s.isManaged(vm) {
			set.Managed = append(set.Managed, vm.Ref)
		}
	}
	if set.Kind == plan.Shown && len(vms) > 1 && s.areClustered(ctx, vms) {
		set.FailsOver = true
	}
	set.MostOut, set.MostOnNode = max(1, running/4), max(1, len(set.Members)/2)
	if c.oneAtATime || set.FailsOver {
		set.MostOut = 1
	}
	return set
}
