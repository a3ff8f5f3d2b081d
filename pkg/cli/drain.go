package cli

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type drainOptions struct {
	asked workflow.Drain
	zoneFlags
	want         wantFlags
	run          runFlags
	mostNewNodes int
}

func (a *app) drainCommand() *cobra.Command {
	o := &drainOptions{}
	command := a.withDrainFlags(o, &cobra.Command{
		Use:   "drain NODE...",
		Short: "Move every running VM off some nodes",
		Long: `Move every running VM off some nodes, to others that its affinities allow. A VM
moves live if it can, by a pin that is removed afterwards, and otherwise by a
restart. If anything cannot leave, nothing moves, and the plan says why.`,
		Example: `  soletenant nodes drain prod-3 --dry-run
  soletenant nodes drain prod-3 prod-4 --delete-nodes
  soletenant nodes drain prod-3 --create-nodes 1`,
		Args: takes(1, math.MaxInt), ValidArgsFunction: a.completeWith(workflow.NodeNames, scopeOfNodes),
	})
	under(command, "New nodes").Var(countInto(&o.mostNewNodes), "create-nodes",
		"first buy the fewest nodes that the drain needs, and at most N")
	return command
}

func (a *app) consolidateCommand() *cobra.Command {
	o := &drainOptions{}
	command := &cobra.Command{
		Use:   "consolidate --node-group G",
		Short: "Empty as many of a group's nodes as possible",
		Long: `Empty as many of a group's nodes as possible, with the fewest restarts and then
the fewest moves. It leaves room for the group's stopped VMs and its holdback.
The plan gives the monthly saving, and says why each other node stays.`,
		Example: `  soletenant nodes consolidate --node-group prod --dry-run
  soletenant nodes consolidate --node-group prod --spare-nodes 1 --delete-nodes`,
		Args: takes(0, 0),
	}
	flags := under(command, "Which nodes")
	flags.Var(listInto(&o.asked.Named.Groups, "G[,G...]", fleet.ParseName), "node-group", "the group; of several, each by itself")
	flags.Var(countInto(&o.asked.SpareNodes), "spare-nodes", "leave room for this many nodes to fail (default 0)")
	return a.withDrainFlags(o, command)
}

func (a *app) withDrainFlags(o *drainOptions, command *cobra.Command) *cobra.Command {
	command.Annotations, o.want.want.Method = describesResources, plan.MethodAuto
	command.RunE = func(command *cobra.Command, args []string) error {
		if command.Flags().Changed("create-nodes") {
			o.asked.MostNewNodes = &o.mostNewNodes
		}
		return a.drain(command.Context(), o, args)
	}
	flags := under(command, "Which nodes")
	o.declareZones(flags)
	flags.Var(parsedInto(&o.asked.Owner, "ID", fleet.ParseProject), "node-project", "project that owns them, if not gcloud's")
	o.want.declareMethod(command, "auto (default: live where possible), live (no stop), or restart")
	flags = under(command, "How")
	flags.Var(stringInto(&o.asked.HALabel, "KEY"), "ha-group-label",
		"label whose value is the VM's HA group; partners go one at a time, and none to another's node")
	o.want.declareSpread(command, "How")
	flags = under(command, consentHeading)
	flags.BoolVar(&o.asked.DeletesNodes, "delete-nodes", "then delete the emptied nodes; no rollback brings them back")
	o.want.declareStopConsent(command)
	o.want.declareNoSpread(command)
	o.want.declareLicenseConsent(command)
	declareRoomConsent(command, &o.want.want.Consent)
	o.run.declarePace(command)
	o.run.declareHooks(command, false)
	o.run.declareFreshPlan(command)
	return command
}

func (a *app) drain(ctx context.Context, o *drainOptions, args []string) (err error) {
	asked := o.asked
	if asked.Zones, _, err = o.chosenZones(); err != nil {
		return err
	}
	if len(args) > 0 {
		if asked.Named.Nodes, err = request.ParseNames(strings.Join(args, ",")); err != nil {
			return diag.BadInput("%v. Give a node's bare name, and its zone with --zone.", err)
		}
	}
	if !asked.Named.IsSet() {
		return diag.BadInput("no group was given. Pass --node-group; `soletenant nodes` says where consolidating would save a node.")
	}
	asked.Want = o.want.want
	flow := a.workflow("")
	proposal, err := flow.ProposeDrain(ctx, asked, o.run.options(a))
	if err != nil {
		return err
	}
	return a.offer(ctx, flow, proposal, o.run.out)
}
