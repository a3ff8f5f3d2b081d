package purchase

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/measured"
)

// This file compares a few ways to put VMs on new nodes. Each is a dry run of the purchase planner, so `size` and `migrate` agree.

type SizeRequest struct {
	// Request has the VMs, their partners and the spare nodes.
	plan.Request
	// Buying says what the new groups are like. Its limit does not count.
	Buying plan.Buying
	// Owner is the project for the nodes.
	Owner string
	// SeriesChange is tried unless the user has asked for other machine types.
	SeriesChange SeriesChange
	// ManagedGroups are those that some of the VMs are members of.
	ManagedGroups []fleet.ManagedMembers
	// Words are the arguments and flags that size was given, and that migrate needs too.
	Words []string
	// AboutSelection are findings that migrate would have for every VM.
	AboutSelection diag.Findings
}

// AsksForConversion reports whether any VM is to change its type.
func (r SizeRequest) AsksForConversion() bool {
	return slices.ContainsFunc(r.Subjects, func(s plan.Subject) bool { return s.Want.Conversion != plan.Conversion{} })
}

func asksForMinimum(s plan.Subject) bool {
	return s.Want.Minimum.Overcommits() || s.Want.Minimum.Measured
}

func (r SizeRequest) asksForMinimum() bool { return slices.ContainsFunc(r.Subjects, asksForMinimum) }

// MayMeasure reports whether any option could use the VMs' metrics.
func (r SizeRequest) MayMeasure(snapshot *fleet.Snapshot) bool {
	if r.asksForMinimum() {
		return measured.IsAskedOf(r.Subjects)
	}
	return slices.ContainsFunc(r.SeriesChange.Apply(snapshot, r.Subjects), func(s plan.Subject) bool {
		vm := snapshot.VMs[s.Ref]
		return vm != nil && catalog.AllowsOvercommit(cmp.Or(s.Want.MachineSeries, s.Want.MachineType, vm.MachineType))
	})
}

type sizer struct {
	SizeRequest
	snapshot *fleet.Snapshot
	prices   catalog.PriceList
	// group is the name that the new groups get.
	group   string
	managed managedSizing
}

// option is one that has been planned.
type option struct {
	plan.SizingOption
	subjects []plan.Subject
	plan     *plan.Plan
}

// Size compares the options, and advises one. prices is nil if the catalog could not be read.
func Size(snapshot *fleet.Snapshot, request SizeRequest, prices catalog.PriceList) plan.Sizing {
	s := sizer{SizeRequest: request, snapshot: snapshot, prices: prices, group: unusedName(snapshot.Groups[request.Owner].Value)}
	s.Subjects = editedSubjects(s.Subjects, func(subject *plan.Subject) {
		subject.Want.Destination = plan.Destination{NodeGroups: []string{s.group}}
	})
	s.managed = s.sizeManagedGroups()
	options, base := s.optionsWithoutOvercommit()
	overcommitted := s.optionsWithOvercommit(base)
	advised := base
	// Only the user knows whether the VMs can bear overcommit, so it is never advised unasked.
	if s.asksForMinimum() {
		advised = overcommitted[0]
	}
	advised.Advised = true
	sizing := plan.Sizing{
		NodeGroups: s.sizedGroups(advised, base, overcommitted), LeftOut: s.leftOutOf(advised.plan), Cost: advised.Cost,
		LicensePolicies: s.compareLicensePolicies(advised), ManagedGroups: s.managed.groups,
		Loads: slices.Concat(advised.plan.Nodes, s.managed.plan.Nodes),
	}
	for _, compared := range append(options, overcommitted...) {
		sizing.Options = append(sizing.Options, compared.SizingOption)
	}
	sizing.Command, sizing.Remarks = s.commandFor(advised, request.Subjects)
	if sizing.Command != nil {
		sizing.Remarks, sizing.Consents = append(sizing.Remarks, s.remarksOnCost(advised, base)...), s.consentsFor(advised)
	}
	return sizing
}

// unusedName is one that no group has, or begins with.
func unusedName(groups []*fleet.NodeGroup) string {
	const proposed = "sole-tenant"
	name := proposed
	isTaken := func(g *fleet.NodeGroup) bool {
		return g.Name == name || isRelated(g, name) || strings.HasPrefix(g.Name, name+"-managed-")
	}
	for n := 2; slices.ContainsFunc(groups, isTaken); n++ {
		name = fmt.Sprintf("%s-%d", proposed, n)
	}
	return name
}

// optionsWithoutOvercommit also picks the best: what the user asked for, or else a change of series that moves more VMs or costs less.
func (s sizer) optionsWithoutOvercommit() (options []*option, best *option) {
	asAsked := editedSubjects(s.Subjects, func(subject *plan.Subject) {
		if asksForMinimum(*subject) {
			subject.Want.Minimum = plan.Minimum{}
		}
	})
	unconverted := editedSubjects(asAsked, func(subject *plan.Subject) { subject.Want.Conversion = plan.Conversion{} })
	asTheyAre := s.dryRun(plan.AsTheyAre, "as they are", unconverted, nil)
	if s.AsksForConversion() {
		converted := s.dryRun(plan.Converted, "converted as asked", asAsked, nil)
		return []*option{asTheyAre, converted}, converted
	}
	change := s.SeriesChange.narrowed(s.snapshot, s.SizeRequest)
	if len(change.From) == 0 {
		return []*option{asTheyAre}, asTheyAre
	}
	try := func(change SeriesChange) *option {
		return s.dryRun(plan.Converted, change.String(), change.Apply(s.snapshot, asAsked), change.flags(s.snapshot, asAsked))
	}
	changed := try(change)
	if sparing := change.sparingCommitments(changed.Cost, asTheyAre); len(sparing.From) > 0 && len(sparing.From) < len(change.From) {
		if narrower := try(sparing); !changed.beats(narrower) {
			changed = narrower
		}
	}
	if changed.beats(asTheyAre) {
		return []*option{asTheyAre, changed}, changed
	}
	return []*option{asTheyAre, changed}, asTheyAre
}

// beats reports whether an option moves more VMs than another, or as many for less money and on no more licensed cores.
func (o *option) beats(other *option) bool {
	isCheaper := o.Cost.MonthlyToCompare() < other.Cost.MonthlyToCompare() && o.Cost.UnpricedNodes <= other.Cost.UnpricedNodes
	return o.VMs > other.VMs || o.VMs == other.VMs && isCheaper && o.Cost.LicensedCores <= other.Cost.LicensedCores
}

// optionsWithOvercommit adds the minimums that were asked for. Otherwise it tries the lowest and the measured ones,
// where any VM could have one.
func (s sizer) optionsWithOvercommit(base *option) (options []*option) {
	try := func(name plan.OptionName, subjects []plan.Subject, flags ...string) {
		description := map[plan.OptionName]string{plan.WithOvercommit: "with overcommit", plan.AsMeasured: "with measured overcommit"}[name]
		if base.Name != plan.AsTheyAre {
			description = "that, " + description
		}
		options = append(options, s.dryRun(name, description, subjects, slices.Concat(base.Flags, flags)))
	}
	if s.asksForMinimum() {
		subjects := slices.Clone(base.subjects)
		for i := range subjects {
			subjects[i].Want.Minimum = s.Subjects[i].Want.Minimum
		}
		if measured.IsAskedOf(subjects) {
			try(plan.AsMeasured, measured.WithMinimums(s.snapshot, subjects))
		} else {
			try(plan.WithOvercommit, subjects)
		}
		return options
	}
	planned := base.plan.EntriesByRef()
	withMinimum := func(minimum plan.Minimum) []plan.Subject {
		return editedSubjects(base.subjects, func(subject *plan.Subject) {
			// The other VMs stay as they are, so that the options count the same ones.
			if e := planned[subject.Ref]; catalog.AllowsOvercommit(cmp.Or(e.After.Type, e.MachineType)) {
				subject.Want.Minimum = minimum
			}
		})
	}
	hasMinimum := func(subject plan.Subject) bool { return subject.Want.Minimum.Overcommits() }
	if subjects := withMinimum(plan.Minimum{Half: true}); slices.ContainsFunc(subjects, hasMinimum) {
		try(plan.WithOvercommit, subjects, "--min-node-cpu", "half")
	}
	if subjects := measured.WithMinimums(s.snapshot, withMinimum(plan.Minimum{Measured: true})); slices.ContainsFunc(subjects, hasMinimum) {
		try(plan.AsMeasured, subjects, "--min-node-cpu", "measured")
	}
	return options
}

// editedSubjects gives a copy of the subjects, each changed by edit.
func editedSubjects(subjects []plan.Subject, edit func(*plan.Subject)) []plan.Subject {
	subjects = slices.Clone(subjects)
	for i := range subjects {
		edit(&subjects[i])
	}
	return subjects
}

func (s sizer) dryRun(name plan.OptionName, description string, subjects []plan.Subject, flags []string) *option {
	p, bill := s.planFor(subjects), NewBill(s.snapshot, s.prices)
	bill.AddPurchases(p)
	bill.AddPurchases(s.managed.plan)
	bill.addVMs(p, s.managed.members)
	figures := plan.SizingOption{Name: name, Description: description, VMs: p.PacedMoves() + s.countMembers(), Cost: bill.Cost(), Flags: flags}
	figures.Nodes, figures.Purchase = figures.Cost.Nodes, s.purchaseFlags(p, flags)
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && e.Converts() {
			figures.Conversions = append(figures.Conversions, e.Name+" from "+e.MachineType+" to "+e.After.Type)
		}
	}
	return &option{SizingOption: figures, subjects: subjects, plan: p}
}

// countMembers counts the selected VMs that move with their managed groups.
func (s sizer) countMembers() (count int) {
	for _, subject := range s.Subjects {
		if _, isMember := s.managed.members[subject.Ref]; isMember {
			count++
		}
	}
	return count
}

// planFor plans with every consent, so that the count holds whichever flags the user adds.
func (s sizer) planFor(subjects []plan.Subject) *plan.Plan {
	return Plan(s.snapshot, Choose(s.snapshot, s.requestFor(Consenting(subjects))))
}

// Consenting gives a copy of the subjects in which each that has a target accepts the losses of its own move.
func Consenting(subjects []plan.Subject) []plan.Subject {
	isForConsent := func(f diag.Finding) bool { return f.RemovedBy == diag.AllowUnchecked }
	return editedSubjects(subjects, func(subject *plan.Subject) {
		want := &subject.Want
		if !want.IsSet() {
			return
		}
		want.DiscardLocalSSD, want.EphemeralIP, want.ClearMinCPUPlatform, want.AllowUnchecked = new(true), plan.Release, true, true
		want.Consent = want.Plus(plan.Consent{AllowStop: []diag.Code{diag.ServiceOutage}})
		want.AllowLicenseMove = true
		subject.Objections = slices.DeleteFunc(slices.Clone(subject.Objections), isForConsent)
	})
}

// requestFor is that of the migrate command which moves the subjects to the new groups.
func (s sizer) requestFor(subjects []plan.Subject) plan.Request {
	subjects = editedSubjects(subjects, func(subject *plan.Subject) {
		subject.Want.NodeProject = s.Owner
		if s.Buying.Policy == fleet.RestartInPlace && subject.Want.IsSet() {
			subject.Want.Maintenance = fleet.Terminate
		}
	})
	buying := s.Buying
	buying.Limit = math.MaxInt
	return plan.Request{
		Subjects: WithGroupsToBuyIn(s.snapshot, subjects, buying), Header: plan.Plan{Pace: plan.DefaultPace(), Sets: s.Header.Sets},
		Buy: &buying, SpareNodes: s.SpareNodes, SkipsEstimate: true,
	}
}
