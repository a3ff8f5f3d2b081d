package workflow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// askForVMs offers the VMs that have something to change. Each is judged alone, since only some will be picked;
// with no target yet, as list judges it.
func (g *guide) askForVMs(ctx context.Context) error {
	source, judged, already := g.survey.Inventory, g.selected, "already as asked"
	if g.lacksTarget() {
		judged.Purpose, already = plan.Eligibility, "already on nodes; to move those, give a target"
	}
	// Groups that are yet to be bought are no fault of a VM's.
	judged.Buy = g.asked.Buy
	if err := source.ReadForRules(ctx, judged); err != nil {
		return err
	}
	offered := slices.DeleteFunc(move.Check(source.Snapshot, judged), func(e plan.Entry) bool { return e.Action == plan.None })
	shown := prompt.Prompt{Question: "Which VMs should move?", TakesSeveral: true}
	switch notOffered := len(judged.Subjects) - len(offered); {
	case len(offered) == 0 && !g.lacksTarget():
		// The plan says that there is nothing to do.
		return nil
	case len(offered) == 0:
		return diag.BadInput("every VM is on nodes already. To move some again, give a target, such as --node-group. %s shows the groups.",
			diag.Ours("nodes"))
	case notOffered > 0:
		shown.Facts = []string{"Not listed: " + text.Count(notOffered, "VM") + " " + already + "."}
	}
	shown.Answers = describeChoices(offered, len(g.survey.scope.Projects) > 1)
	picked, err := g.User.Ask(ctx, shown)
	if err != nil {
		return err
	}
	var chosen []fleet.Ref
	for _, at := range slices.Compact(slices.Sorted(slices.Values(picked))) {
		chosen = append(chosen, offered[at].Ref)
	}
	return g.take(ctx, answer{words: g.wordsFor(chosen)})
}

// describeChoices gives a line for each VM, in columns.
func describeChoices(entries []plan.Entry, showsProject bool) []string {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for i := range entries {
		e := &entries[i]
		place, verdict := e.Zone, "can move"
		if showsProject {
			place = e.Project + "/" + e.Zone
		}
		if isHopeless(e) {
			verdict = "cannot move: " + strings.Join(e.Findings.Blockers(), ", ")
		} else if e.Action == plan.Blocked {
			verdict = "needs an answer: " + strings.Join(e.Findings.Blockers(), ", ")
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", e.Name, place, e.MachineType, verdict)
	}
	_ = columns.Flush()
	return strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")
}

// wordsFor names VMs as briefly as leaves no doubt, whatever gcloud's default zone.
func (g *guide) wordsFor(vms []fleet.Ref) (words []string) {
	const mostSpeltOut = 30
	scope := g.survey.scope
	isElsewhere := func(vm fleet.Ref) bool { return vm.Zone != vms[0].Zone }
	switch {
	case len(vms) > mostSpeltOut && len(vms) == len(g.selected.Subjects):
		return []string{"--all"}
	case len(scope.Projects) > 1 || len(scope.Parents) > 0:
		for _, vm := range vms {
			words = append(words, vm.InstancePath())
		}
	case len(scope.Zones) == 1:
		return fleet.NamesOf(vms)
	case len(scope.Zones) == 0 && !slices.ContainsFunc(vms, isElsewhere):
		return append(fleet.NamesOf(vms), "--zone", vms[0].Zone)
	default:
		for _, vm := range vms {
			words = append(words, vm.Zone+"/"+vm.Name)
		}
	}
	return words
}
