package workflow

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/catalog"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/sizing"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Sizing is what size was asked.
type Sizing struct {
	Selection request.Selection
	sizing.Options
	// Owner is the project for the nodes; empty to choose one.
	Owner string
	// Words are the arguments and flags that size was given, and that migrate needs too.
	Words []string
}

// proposedGroup is the name that the advised command gives its groups, unless that is taken.
const proposedGroup = "sole-tenant"

// Size says which nodes the selected VMs need, what that costs in each of a few ways, and which command carries out the best.
func (w *Workflow) Size(ctx context.Context, asked Sizing) (sizing.Advice, error) {
	review, subjects, err := w.find(ctx, asked.Selection, plan.DefaultPace())
	if err != nil {
		return sizing.Advice{}, err
	}
	if len(subjects) == 0 {
		return sizing.Advice{}, asked.Selection.MatchedNothing(review.Cloud.Project)
	}
	source := review.Survey
	comparison, missing := comparisonOf(source.Snapshot, subjects, asked.Options)
	if err := source.Sizes(ctx, comparison.VMs, asked.NodeType); err != nil {
		return sizing.Advice{}, err
	}
	if !comparison.Options.AsksForConversion() {
		comparison.Fold = sizing.ProposeFold(source.Snapshot, comparison.VMs, comparison.Options)
	}
	source.ReadConversions(ctx, comparison.VMs, comparison.Fold.Wants(comparison.VMs, comparison.Options.Wants))
	owner := cmp.Or(asked.Owner, ownerFor(comparison.VMs, review.Cloud.Project))
	taken, err := source.TakenNames(ctx, owner, comparison.VMs)
	if class := fleet.ClassOf(err); class == fleet.NotFound && asked.Owner != "" {
		return sizing.Advice{}, err
	} else if err != nil {
		w.User.Note("the proposed names may be taken: " + err.Error() + ".")
	}
	comparison.Prices = w.prices(ctx, review.Cloud)
	advice := comparison.Advise()
	advice.LeftOut = append(advice.LeftOut, missing...)
	sizing.Name(advice.NodeGroups, owner, taken, asked.Policy)

	command := advisedCommand{Sizing: asked, owner: owner, group: sizing.Taken(taken).FreeName(proposedGroup), subjects: subjects}
	if asked.Selection.Want.Spread {
		if command.haGroups, err = source.Partners(ctx, subjects, asked.Selection.HALabel); err != nil {
			return sizing.Advice{}, err
		}
	}
	command.addTo(&advice, source.Snapshot, comparison.Prices)
	return advice, ctx.Err()
}

func comparisonOf(
	snapshot *fleet.Snapshot, subjects []planner.Subject, options sizing.Options,
) (c sizing.Comparison, missing []sizing.LeftOut) {
	options.Wants, options.HAGroups = map[fleet.Ref]plan.Want{}, map[fleet.Ref]string{}
	c = sizing.Comparison{Snapshot: snapshot, Options: options}
	for _, subject := range subjects {
		if subject.Want.Spread {
			options.HAGroups[subject.Ref] = subject.HAGroup
		}
		if vm := snapshot.VMs[subject.Ref]; vm != nil {
			c.VMs, options.Wants[vm.Ref] = append(c.VMs, vm), subject.Want
		} else {
			missing = append(missing, sizing.LeftOut{Ref: subject.Ref, Code: plan.NotFound, Reason: subject.NotFound().Message})
		}
	}
	return c, missing
}

// ownerFor is gcloud's project if any of the VMs is there, and otherwise the one with the most.
func ownerFor(vms []*fleet.VM, configured string) string {
	counts, most := map[string]int{}, configured
	for _, vm := range vms {
		if counts[vm.Project]++; counts[vm.Project] > counts[most] {
			most = vm.Project
		}
	}
	if counts[configured] > 0 {
		return configured
	}
	return most
}

// advisedCommand is the migrate command with which size ends.
type advisedCommand struct {
	Sizing
	owner, group string
	subjects     []planner.Subject
	haGroups     map[string][]fleet.Ref
}

// addTo rehearses the command. Where that differs from the packing, the advised way gets the rehearsal's figures.
func (c advisedCommand) addTo(advice *sizing.Advice, snapshot *fleet.Snapshot, prices catalog.PriceList) {
	way := &advice.Ways[slices.IndexFunc(advice.Ways, func(way sizing.Way) bool { return way.Advised })]
	if way.VMs == 0 {
		return
	}
	rehearsed := planner.Shop(snapshot, c.request(snapshot, *way))
	nodes, housed := rehearsed.Header.NodesToBuy(), min(way.VMs, len(c.subjects)-rehearsed.Homeless())
	if nodes == 0 {
		advice.Remarks = append(advice.Remarks, "A move with these flags would be blocked for every VM. `soletenant plan` says why.")
		return
	}
	if nodes > way.Nodes {
		advice.Remarks = append(advice.Remarks,
			fmt.Sprintf("The VMs could be packed on %d, but no order of starts was found that makes Google do so.", way.Nodes))
	}
	if nodes > way.Nodes || housed < way.VMs {
		p := planner.Plan(snapshot, rehearsed)
		planner.Price(snapshot, p, prices)
		way.VMs, way.Nodes, way.Cost = housed, nodes, p.Cost
	}
	words := slices.Concat([]string{"soletenant", "migrate"}, c.Words)
	if slices.ContainsFunc(c.subjects, func(s planner.Subject) bool { return s.Project != c.owner }) {
		words = append(words, "--node-project", c.owner)
	}
	words = slices.Concat(words, []string{"--node-group", c.group}, way.Flags)
	if c.Policy == fleet.RestartInPlace {
		words = append(words, "--maintenance-policy", string(fleet.Terminate))
	}
	words = append(words, "--create-nodes", strconv.Itoa(way.Nodes))
	if skipped := len(c.subjects) - way.VMs; skipped > 0 {
		words = append(words, "--skip-blocked")
		advice.Remarks = append(advice.Remarks, "It leaves out "+text.Count(skipped, "VM")+", and its plan says why. "+
			"Read that plan: --skip-blocked also passes over any VM that still lacks a flag.")
	}
	if slices.ContainsFunc(c.subjects, func(s planner.Subject) bool { return s.Want.IsSet() }) {
		advice.Remarks = append(advice.Remarks,
			"Rows of the file that have a target of their own keep it, and may need other nodes than were counted.")
	}
	if slices.ContainsFunc(c.subjects, func(s planner.Subject) bool { vm := snapshot.VMs[s.Ref]; return vm != nil && vm.SoleTenant() }) {
		advice.Remarks = append(advice.Remarks, "It also moves the VMs that are on nodes already. To use those nodes instead, name their group.")
	}
	advice.Command = text.Command(words...)
}

// request is that of the command, with every consent given, so that its count holds whichever the user adds.
func (c advisedCommand) request(snapshot *fleet.Snapshot, way sizing.Way) planner.Request {
	subjects := slices.Clone(c.subjects)
	for i := range subjects {
		want := way.Wants[subjects[i].Ref]
		want.Destination, want.NodeProject = plan.Destination{NodeGroups: []string{c.group}}, c.owner
		want.DiscardLocalSSD, want.EphemeralIP, want.ClearMinCPUPlatform, want.AllowUnchecked = new(true), plan.Release, true, true
		if c.Policy == fleet.RestartInPlace {
			want.Maintenance = fleet.Terminate
		}
		subjects[i].Want = want
	}
	return planner.Request{
		Subjects: planner.WithSiblings(snapshot, subjects), Header: plan.Plan{Pace: plan.DefaultPace(), HAGroups: c.haGroups},
		Buy: &planner.Buying{Limit: math.MaxInt, NodeType: c.NodeType, Policy: c.Policy},
	}
}
