package workflow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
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
	shown.Answers = describeChoices(offered, plan.NewNamer(plan.RefsOf(judged.Subjects)))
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

// describeChoices gives a line for each VM. What a narrow terminal cuts off matters least, and one long name does not widen them all.
func describeChoices(entries []plan.Entry, names plan.Namer) (lines []string) {
	const widestColumn = 32
	verdicts, nameWidth, verdictWidth := make([]string, len(entries)), 0, 0
	for i := range entries {
		e := &entries[i]
		verdicts[i] = "can move"
		if isHopeless(e) {
			verdicts[i] = "cannot move: " + strings.Join(e.Findings.Blockers(), ", ")
		} else if e.Action == plan.Blocked {
			verdicts[i] = "needs an answer: " + strings.Join(e.Findings.Blockers(), ", ")
		}
		nameWidth, verdictWidth = max(nameWidth, len(names.VM(e.Ref))), max(verdictWidth, len(verdicts[i]))
	}
	for i := range entries {
		e := &entries[i]
		lines = append(lines, fmt.Sprintf("%-*s  %-*s  %s  %s", min(nameWidth, widestColumn), names.VM(e.Ref),
			min(verdictWidth, widestColumn), verdicts[i], e.Zone, e.MachineType))
	}
	return lines
}

// wordsFor names VMs as briefly as leaves no doubt, whatever gcloud's default zone.
func (g *guide) wordsFor(vms []fleet.Ref) (words []string) {
	const mostSpeltOut = 30
	scope, zones := g.survey.scope, g.asked.Selection.Zones
	isInAnotherProject := func(vm fleet.Ref) bool { return vm.Project != scope.Project }
	isElsewhere := func(vm fleet.Ref) bool { return vm.Zone != vms[0].Zone }
	switch {
	case len(vms) > mostSpeltOut && len(vms) == len(g.selected.Subjects):
		return []string{"--all"}
	case len(scope.Projects) > 0 || slices.ContainsFunc(vms, isInAnotherProject):
		for _, vm := range vms {
			words = append(words, string(vm.InstanceLink()))
		}
	case len(zones) == 1:
		return fleet.NamesOf(vms)
	// --zone would also narrow where named nodes are looked for.
	case len(zones) == 0 && !slices.ContainsFunc(vms, isElsewhere) && !g.asked.Selection.On.IsSet():
		return append(fleet.NamesOf(vms), "--zone", vms[0].Zone)
	default:
		for _, vm := range vms {
			words = append(words, vm.Zone+"/"+vm.Name)
		}
	}
	return words
}

// leaveOut takes VMs out of the selection. Had they stayed in it, blocked, a later answer could have let them move after all.
func (g *guide) leaveOut(vms []fleet.Ref) error {
	isLeftOut, isKeptName := map[fleet.Ref]bool{}, map[string]bool{}
	for _, vm := range vms {
		isLeftOut[vm] = true
	}
	kept := slices.DeleteFunc(plan.RefsOf(g.selected.Subjects), func(vm fleet.Ref) bool { return isLeftOut[vm] })
	rows := g.asked.Selection.Rows
	areAllArguments := len(rows) > 0 && !slices.ContainsFunc(rows, func(row request.Row) bool { return row.File != "" })
	if areAllRead := len(g.survey.Inventory.VMsOf(kept)) == len(kept); areAllArguments && areAllRead {
		return g.line.ReplaceVMs(g.wordsFor(kept))
	}
	for _, vm := range kept {
		isKeptName[vm.Name] = true
	}
	var names []string
	for _, vm := range vms {
		if isKeptName[vm.Name] {
			g.line.Narrow("NOT selfLink~/" + string(vm.InstanceLink()) + "$")
		} else if !slices.Contains(names, vm.Name) {
			names = append(names, vm.Name)
		}
	}
	if len(names) > 0 {
		g.line.Narrow("NOT name=(" + strings.Join(names, " ") + ")")
	}
	return nil
}
