package purchase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file says what a move does to resource commitments. It takes each to cover its own project only, since nothing shows
// whether a billing account shares them.

// RegionsBilled lists where a plan changes what commitments could cover, with the projects that pay before and after.
// A move within one series and one project, to nodes that exist, is left out: it is the plain one, and must not wait for them.
func RegionsBilled(p *plan.Plan) (regions []fleet.Place) {
	buys := p.NodesToBuy() > 0
	for i := range p.Instances {
		e := &p.Instances[i]
		payer, newPayer := e.Before.Affinities.Owner(e.Project), e.After.Affinities.Owner(e.Project)
		changesSeries := e.Converts() && fleet.Series(e.After.Type) != fleet.Series(e.MachineType)
		if !e.Action.Moves() || !buys && !changesSeries && payer == newPayer {
			continue
		}
		for _, project := range []string{payer, newPayer} {
			if region := (fleet.Place{Project: project, Location: e.Region()}); !slices.Contains(regions, region) {
				regions = append(regions, region)
			}
		}
	}
	return regions
}

// HasCommitments reports whether any have been read.
func HasCommitments(snapshot *fleet.Snapshot) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(snapshot.Commitments)), func(read fleet.Reading[fleet.ProjectCommitments]) bool {
		return read.Err == nil && len(read.Value.All) > 0
	})
}

// UnreadCommitments is one sentence about all the projects whose commitments are not known, or none.
func UnreadCommitments(snapshot *fleet.Snapshot) []string {
	var projects []string
	var first error
	for _, project := range slices.Sorted(maps.Keys(snapshot.Commitments)) {
		if err := snapshot.Commitments[project].Err; err != nil {
			projects, first = append(projects, project), cmp.Or(first, err)
		}
	}
	if first == nil {
		return nil
	}
	note := fmt.Sprintf("What the move does to the commitments of %s is not known: %s.", text.List(projects, 5),
		strings.TrimSuffix(first.Error(), "."))
	if fleet.ClassOf(first) == fleet.Forbidden {
		note += " " + fleet.RoleViewer + " grants the read."
	}
	return []string{note}
}

// commitments gives those whose use changes, and the fees that the move leaves idle. That sum is nil if a part of it is not known.
func (b *Bill) commitments() (uses []plan.CommitmentUse, monthlyIdle *float64) {
	total, isKnown := 0.0, len(b.snapshot.Commitments) > 0
	for _, project := range slices.Sorted(maps.Keys(b.snapshot.Commitments)) {
		read := b.snapshot.Commitments[project]
		if read.Err != nil {
			isKnown = false
			continue
		}
		isCounted := map[fleet.CommitmentScope]bool{}
		for _, commitment := range read.Value.All {
			scope := commitment.CommitmentScope
			if _, changes := b.useChange[scope]; !changes || isCounted[scope] {
				continue
			}
			use, isPriced := b.useOf(scope, read.Value)
			isCounted[scope], isKnown = true, isKnown && (isPriced || !use.LosesUse())
			uses, total = append(uses, use), total+use.MonthlyIdle
		}
	}
	if !isKnown {
		return uses, nil
	}
	return uses, new(plan.Cents(total))
}

func (b *Bill) useOf(scope fleet.CommitmentScope, project fleet.ProjectCommitments) (use plan.CommitmentUse, isPriced bool) {
	use = plan.CommitmentUse{Project: scope.Project, Region: scope.Region, Series: scope.Series}
	var fees fleet.Resources
	for _, c := range project.All {
		if c.CommitmentScope == scope {
			use.Names = append(use.Names, c.Name)
			use.Committed, fees = use.Committed.Plus(c.Resources), fees.Plus(c.Times(catalog.CommittedShare(c)))
			if c.Ends.After(use.Ends) {
				use.Ends = c.Ends
			}
		}
	}
	use.CoveredNow = project.Used[scope].Within(use.Committed)
	use.CoveredAfter = project.Used[scope].Plus(b.useChange[scope]).Within(use.Committed)
	gained := use.CoveredAfter.Plus(use.CoveredNow.Times(-1))
	coverChange, isPriced := b.pricer.Resources(scope.Region, scope.Series, gained)
	lost := gained.Times(-1).Within(use.Committed)
	// Commitments of several terms are taken to fall idle alike.
	idle, _ := b.pricer.Resources(scope.Region, scope.Series, fleet.Resources{
		CPUs: lost.CPUs * fees.CPUs / max(1, use.Committed.CPUs), MemoryGB: lost.MemoryGB * fees.MemoryGB / max(1, use.Committed.MemoryGB),
	})
	use.MonthlyCoverChange, use.MonthlyIdle = plan.Cents(coverChange), plan.Cents(idle)
	return use, isPriced
}

// warnOfIdleCommitments tells the VMs whose moves leave some idle.
func warnOfIdleCommitments(p *plan.Plan) {
	findings := map[fleet.CommitmentScope]diag.Finding{}
	for _, use := range p.Cost.Commitments {
		if use.LosesUse() {
			findings[fleet.CommitmentScope{Project: use.Project, Region: use.Region, Series: use.Series}] = idleFinding(use)
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		payer := fleet.Ref{Project: e.Before.Affinities.Owner(e.Project), Zone: e.Zone}
		if finding, isIdle := findings[fleet.ScopeOfUse(payer, e.MachineType)]; isIdle && e.Item().InService() {
			e.Add(finding)
		}
	}
}

func idleFinding(use plan.CommitmentUse) diag.Finding {
	fee := "Its fee for the rest is still due"
	if use.MonthlyIdle > 0 {
		fee = "That leaves about " + text.Dollars(use.MonthlyIdle) + " a month more of its fee unused"
	}
	if !use.Ends.IsZero() {
		fee += ", until " + use.Ends.UTC().Format(time.DateOnly)
	}
	return diag.New(diag.IdleCommitment, diag.Warning, use.Describe()+" "+fee+".",
		"Keep these VMs in that series and project until then. If the billing account shares commitments, other projects may use it.")
}
