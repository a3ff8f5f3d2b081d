package purchase

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file compares a few ways to put VMs on new nodes. Each is a dry run of the purchase planner, so `size` and `migrate` agree.

type SizeRequest struct {
	// Request has the VMs and their partners.
	plan.Request
	// NodeType is empty to choose the cheapest.
	NodeType string
	Policy   fleet.GroupPolicy
	// Owner is the project for the nodes.
	Owner string
	// SeriesChange is tried unless the user has asked for other machine types.
	SeriesChange SeriesChange
	// Words are the arguments and flags that size was given, and that migrate needs too.
	Words []string
}

// AsksForConversion reports whether any VM is to change its type.
func (r SizeRequest) AsksForConversion() bool {
	return slices.ContainsFunc(r.Subjects, func(s plan.Subject) bool { return s.Want.Conversion != plan.Conversion{} })
}

func (r SizeRequest) asksForMinimum() bool {
	return slices.ContainsFunc(r.Subjects, func(s plan.Subject) bool { return s.Want.Minimum.Overcommits() })
}

type sizer struct {
	SizeRequest
	snapshot *fleet.Snapshot
	prices   catalog.PriceList
	// group is the name that the new groups get.
	group string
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
	options, base := s.optionsWithoutOvercommit()
	advised := base
	overcommitted := s.optionWithOvercommit(base)
	if overcommitted != nil {
		options = append(options, overcommitted)
	}
	// Only the user knows whether the VMs can bear overcommit, so it is never advised unasked.
	if s.asksForMinimum() {
		advised = overcommitted
	}
	advised.Advised = true
	sizing := plan.Sizing{
		NodeGroups: sizedGroups(advised, base, overcommitted), LeftOut: leftOutOf(advised.plan), Cost: advised.Cost, Loads: advised.plan.Nodes,
	}
	for _, compared := range options {
		sizing.Options = append(sizing.Options, compared.SizingOption)
	}
	sizing.Command, sizing.Remarks = s.commandFor(advised)
	return sizing
}

// unusedName is one that no group has, or begins with.
func unusedName(groups []*fleet.NodeGroup) string {
	const proposed = "sole-tenant"
	name := proposed
	for n := 2; slices.ContainsFunc(groups, func(g *fleet.NodeGroup) bool { return g.Name == name || isRelated(g, name) }); n++ {
		name = fmt.Sprintf("%s-%d", proposed, n)
	}
	return name
}

// optionsWithoutOvercommit also picks the best: what the user asked for, or else a change of series that moves more VMs or costs less.
func (s sizer) optionsWithoutOvercommit() (options []*option, best *option) {
	asAsked := editedSubjects(s.Subjects, func(subject *plan.Subject) {
		if subject.Want.Minimum.Overcommits() {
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
	changed := s.dryRun(plan.Converted, change.String(), change.Apply(s.snapshot, asAsked), change.flags(s.snapshot, asAsked))
	isCheaper := changed.Cost.MonthlyAfter < asTheyAre.Cost.MonthlyAfter && changed.Cost.UnpricedNodes <= asTheyAre.Cost.UnpricedNodes
	if changed.VMs > asTheyAre.VMs || changed.VMs == asTheyAre.VMs && isCheaper {
		return []*option{asTheyAre, changed}, changed
	}
	return []*option{asTheyAre, changed}, asTheyAre
}

// optionWithOvercommit adds the minimums that were asked for, or else the lowest. It is nil if no VM could have one.
func (s sizer) optionWithOvercommit(base *option) *option {
	description := "with overcommit"
	if base.Name != plan.AsTheyAre {
		description = "that, with overcommit"
	}
	subjects := slices.Clone(base.subjects)
	if s.asksForMinimum() {
		for i := range subjects {
			subjects[i].Want.Minimum = s.Subjects[i].Want.Minimum
		}
		return s.dryRun(plan.WithOvercommit, description, subjects, base.Flags)
	}
	planned, hasMinimum := base.plan.EntriesByRef(), false
	for i := range subjects {
		// The other VMs stay as they are, so that the options count the same ones.
		if e := planned[subjects[i].Ref]; catalog.AllowsOvercommit(cmp.Or(e.After.Type, e.MachineType)) {
			subjects[i].Want.Minimum, hasMinimum = plan.Minimum{Half: true}, true
		}
	}
	if !hasMinimum {
		return nil
	}
	return s.dryRun(plan.WithOvercommit, description, subjects, append(slices.Clip(base.Flags), "--min-node-cpu", "half"))
}

// editedSubjects gives a copy of the subjects, each changed by edit.
func editedSubjects(subjects []plan.Subject, edit func(*plan.Subject)) []plan.Subject {
	subjects = slices.Clone(subjects)
	for i := range subjects {
		edit(&subjects[i])
	}
	return subjects
}

// dryRun plans with every consent, so that the count holds whichever flags the user adds.
func (s sizer) dryRun(name plan.OptionName, description string, subjects []plan.Subject, flags []string) *option {
	consenting := editedSubjects(subjects, func(subject *plan.Subject) {
		want := &subject.Want
		want.DiscardLocalSSD, want.EphemeralIP, want.ClearMinCPUPlatform, want.AllowUnchecked = new(true), plan.Release, true, true
		want.Consent = want.Plus(plan.Consent{AllowStop: []diag.Code{diag.ServiceOutage}})
	})
	p := Plan(s.snapshot, Choose(s.snapshot, s.requestFor(consenting)))
	Price(s.snapshot, p, s.prices)
	figures := plan.SizingOption{Name: name, Description: description, VMs: p.PacedMoves(), Nodes: p.NodesToBuy(), Cost: p.Cost, Flags: flags}
	return &option{SizingOption: figures, subjects: subjects, plan: p}
}

// requestFor is that of the migrate command which moves the subjects to the new groups.
func (s sizer) requestFor(subjects []plan.Subject) plan.Request {
	subjects = editedSubjects(subjects, func(subject *plan.Subject) {
		subject.Want.Destination, subject.Want.NodeProject = plan.Destination{NodeGroups: []string{s.group}}, s.Owner
		if s.Policy == fleet.RestartInPlace {
			subject.Want.Maintenance = fleet.Terminate
		}
	})
	return plan.Request{
		Subjects: WithGroupsToBuyIn(s.snapshot, subjects, plan.Buying{}), Header: plan.Plan{Pace: plan.DefaultPace(), Sets: s.Header.Sets},
		Buy: &plan.Buying{Limit: math.MaxInt, NodeType: s.NodeType, Policy: s.Policy}, SkipsEstimate: true,
	}
}
