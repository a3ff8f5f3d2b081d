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
		Use:   "plan [VM...] [TARGET]",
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
		Use:   "migrate [VM...] [TARGET]",
		Short: "Plan, ask, and move VMs",
		Long: `Plan, ask, and move VMs. At a terminal it asks for whatever is missing: the VMs,
their nodes, and each consent. Each running VM is stopped, given its affinities,
started, and watched until it serves; if that fails, it is put back. Replicas
take turns, and are kept apart.`,
		Example: `  soletenant migrate
  soletenant migrate web-1 sql-1 --node-group prod
  soletenant migrate --all --node-group prod --machine-series n2 --create-nodes 20`,
	})
}

func (a *app) moveCommand(o *migrateOptions, command *cobra.Command) *cobra.Command {
	command.Annotations, command.ValidArgsFunction = describesResources, a.completeVMs
	command.RunE = func(command *cobra.Command, _ []string) error { return a.migrate(command.Context(), o) }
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
	lookFirst := "dry-run"
	if o.run.dryRun {
		lookFirst = "out"
	}
	leadWith(command, "all", "filter", "from-file", "node-group", "create-nodes", "machine-series", "ephemeral-ip", "parallel",
		"skip-blocked", lookFirst)
	return command
}

func (a *app) migrate(ctx context.Context, o *migrateOptions) error {
	flow, line := a.workflow(""), moveLine{commandLine: a.line, app: a, options: o}
	a.loaded = map[string]request.Input{}
	// This reads any file from standard input, after which it is known whether a question can be asked.
	move, options, err := line.Read(ctx)
	if err != nil {
		return err
	}
	var proposal *workflow.Proposal
	if a.mayAsk() {
		proposal, err = flow.Guide(ctx, line)
	} else {
		a.loaded = nil
		proposal, err = flow.ProposeVMs(ctx, move, options)
	}
	if err != nil {
		return err
	}
	a.line.project = proposal.Project()
	err = a.offer(ctx, flow, proposal, o.run.out)
	if command := a.equivalentCommand(); options.DryRun && command != "" {
		a.console.Say("%s", command)
	}
	return err
}

// moveLine is the command line of plan or migrate.
type moveLine struct {
	*commandLine
	app     *app
	options *migrateOptions
}

// Read turns the flags into a request. It refuses one that lacks something, unless that can be asked for.
func (l moveLine) Read(ctx context.Context) (move workflow.Move, options workflow.RunOptions, err error) {
	a, o := l.app, l.options
	want, err := o.want.resolve(a)
	if err != nil {
		return move, options, err
	}
	move = workflow.Move{LacksVMs: !o.selection.selects(l.args), SpareNodes: o.nodes.spareNodes}
	if move.Selection, err = o.selection.read(ctx, a, l.args, want); err != nil {
		return move, options, err
	}
	if move.LacksVMs && !a.mayAsk() {
		return move, options, request.ErrNoSelection
	}
	if move.Buy, err = o.nodes.buying(l.command, move.Selection); err != nil {
		return move, options, err
	}
	if move.HasTarget() || !a.mayAsk() && !want.Spread {
		err = requireTargets(move.Selection)
	}
	return move, o.run.options(a), err
}

// Narrow adds a term that every selected VM must meet.
func (l moveLine) Narrow(term string) {
	filter := &l.options.selection.filter
	if *filter != "" {
		term = "(" + *filter + ") AND " + term
	}
	*filter = term
	l.replace("filter", term)
}

// equivalentCommand tells of the command that needs none of the answers. It is empty if there have been none.
func (a *app) equivalentCommand() string {
	line := a.line
	switch {
	case !line.hasAnswers:
		return ""
	case line.lacksAnswer:
		return "\nTo run this without questions, the file needs a zone for each VM whose name is in several."
	}
	flags := []string{"--quiet"}
	// Another machine may be set up for another project.
	if line.project != "" && !slices.ContainsFunc(projectFlags, line.Has) {
		flags = []string{"--project", line.project, "--quiet"}
	}
	return "\nThe same for a script or a ticket; it asks nothing:\n  " + line.with(flags...).Line()
}

var projectFlags = []string{"project", "projects", "folder", "organization"}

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
