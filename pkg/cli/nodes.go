package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

type nodesOptions struct {
	zoneFlags
	owner  string
	groups []string
}

func (a *app) nodesCommand() *cobra.Command {
	o := &nodesOptions{}
	command := &cobra.Command{
		Use:   "nodes",
		Short: "Show nodes and their room; drain or consolidate them",
		Long: `Show node groups, their nodes, who runs on each, and the room left. Under
overcommit a VM counts with its minimum. It says where consolidating a group
would save a node.`,
		Example: `  soletenant nodes
  soletenant nodes --node-group prod --format json`,
		Args: cobra.NoArgs, SuggestFor: []string{"drain", "consolidate"},
		RunE: func(command *cobra.Command, _ []string) error { return a.nodes(command.Context(), o) },
	}
	flags := under(command, "Which groups")
	flags.Var(listInto(&o.groups, "G[,G...]", fleet.ParseName), "node-group", "only these")
	o.declareZones(flags)
	flags.Var(parsedInto(&o.owner, "ID", fleet.ParseProject), "node-project", "those of the project that owns a shared group")
	command.AddCommand(a.drainCommand(), a.consolidateCommand())
	return command
}

func (a *app) nodes(ctx context.Context, o *nodesOptions) error {
	zones, _, err := o.chosenZones()
	if err != nil {
		return err
	}
	found, err := a.workflow("").NodeGroups(ctx, o.owner, zones, o.groups)
	if err != nil {
		return err
	}
	return a.print(report.Nodes(found.Groups, found.Project, found.Surplus))
}
