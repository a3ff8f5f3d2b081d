package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type migrateOptions struct {
	selection selectionFlags
	want      wantFlags
	nodes     newNodeFlags
	run       runFlags
}

func (a *app) planCommand() *cobra.Command {
	return a.moveCommand(&migrateOptions{run: runFlags{dryRun: true}}, &cobra.Command{
		Use:   "plan [VM...] TARGET",
		Short: "Show what a move would do, and what is in its way",
		Long: `Show what a move would do, and what is in its way. It needs read access only.
The exit code is 3 if any VM is blocked.`,
		Example: `  soletenant plan web-1 sql-1 --node-group prod
  soletenant plan --filter labels.tier=db --node-group prod --format markdown
  soletenant plan --from-file fleet.csv --parallel 10 --out plan.json`,
	})
}

func (a *app) migrateCommand() *cobra.Command {
	return a.moveCommand(&migrateOptions{}, &cobra.Command{
		Use:   "migrate [VM...] TARGET",
		Short: "Plan, ask, and move VMs",
		Long: `Plan, ask, and move VMs. Each running VM is stopped, given its node affinities,
started, and watched until it serves. Replicas are found, take turns, and are
kept on different nodes. A stopped VM stays stopped, and one that is already as
asked is not touched. A VM whose move fails is put back and started again.`,
		Example: `  soletenant migrate web-1 sql-1 --node-group prod --min-node-cpu 4
  soletenant migrate sql-1 sql-2 --node-group prod --ha-group-label ha
  soletenant migrate --all --node-group prod --machine-series n2 --create-nodes 20
  soletenant migrate cache-1 --node-group prod --method live
  soletenant migrate erp-1 --clear-node-affinities`,
	})
}

func (a *app) moveCommand(o *migrateOptions, command *cobra.Command) *cobra.Command {
	command.Annotations, command.ValidArgsFunction = describesResources, a.completeVMs
	command.RunE = func(command *cobra.Command, args []string) error { return a.migrate(command.Context(), o, args) }
	o.selection.declare(command)
	o.want.declareTarget(command)
	o.nodes.declareBuying(command)
	o.want.declareConversion(command, &o.selection.convertFrom)
	o.want.declareMethod(command, "restart (default), live (no stop), or auto (live where possible)")
	o.want.declareStopConsent(command)
	o.want.declareTargetConsent(command)
	o.selection.declareOrder(command)
	o.want.declareSpread(command, "Order")
	o.want.declareNoSpread(command)
	o.run.declarePace(command)
	o.run.declareHooks(command, false)
	o.run.declareFreshPlan(command)
	return command
}

func (a *app) migrate(ctx context.Context, o *migrateOptions, args []string) error {
	want, err := o.want.resolve(a)
	if err != nil {
		return err
	}
	sel, err := o.selection.read(ctx, a, args, want)
	if err != nil {
		return err
	}
	if !o.selection.selects(args) && !a.mayAsk() {
		return request.ErrNoSelection
	}
	targetless := !want.HasTarget() && !slices.ContainsFunc(sel.Rows, func(row request.Row) bool { return row.Want.HasTarget() })
	move := workflow.Move{
		Selection: sel, PickVMs: !o.selection.selects(args),
		PickNodeGroup: targetless && a.mayAsk(), SpreadInPlace: targetless && want.Spread, SpareNodes: o.nodes.spareNodes,
	}
	if move.Buy, err = o.nodes.buying(o.want.command, sel); err != nil {
		return err
	}
	if !move.PickNodeGroup && !move.SpreadInPlace {
		if err := requireTargets(sel); err != nil {
			return err
		}
	}

	flow := a.workflow("")
	proposal, err := flow.ProposeVMs(ctx, move, o.run.options(a))
	if err != nil {
		return err
	}
	return a.offer(ctx, flow, proposal, o.run.out)
}

// requireTargets refuses a selection in which some VM has nowhere to go.
func requireTargets(sel request.Selection) error {
	var lines []string
	for _, row := range sel.Rows {
		switch {
		case row.Hidden || row.Want.HasTarget():
		case row.Line > 0:
			lines = append(lines, fmt.Sprint(row.Line))
		default:
			return errNoTarget
		}
	}
	switch {
	case len(lines) > 0:
		return diag.BadInput("%s, line %s: there is no target. Fill in node_group or node, or give these rows a target by flag: --node-group, --node-affinity-file or --clear-node-affinities.", sel.Rows[len(sel.Rows)-1].File, text.List(lines, 20))
	case len(sel.Rows) == 0 && !sel.Want.HasTarget():
		return errNoTarget
	}
	return nil
}

// offer saves a fresh plan if asked, and shows or runs it.
func (a *app) offer(ctx context.Context, flow *workflow.Workflow, proposal *workflow.Proposal, out string) error {
	p := proposal.Plan
	if out != "" {
		existing, _ := os.Stat(out)
		if out == "-" || slices.ContainsFunc(a.inputs, func(input os.FileInfo) bool { return os.SameFile(input, existing) }) {
			return diag.BadInput("--out needs a file of its own, not an input or -. To print the plan, use --format json.")
		}
		if err := p.Save(out); err != nil {
			return fmt.Errorf("cannot save the plan as %s: %w", out, err)
		}
		apply := append([]string{"soletenant", "apply", out, "--expect-digest", p.Digest}, a.reportOptions().Flags...)
		a.console.Say("Saved the plan. To run exactly this: %s", text.Command(apply...))
		if p.HasWaves() {
			a.console.Say("That runs every wave. To run one at a time, add --wave.")
		}
	}
	return a.conclude(flow.Run(ctx, proposal))
}
