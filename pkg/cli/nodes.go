package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

type nodesOptions struct {
	zone, owner string
	groups      []string
}

func (a *app) nodesCommand() *cobra.Command {
	o := &nodesOptions{}
	command := &cobra.Command{
		Use:   "nodes",
		Short: "Show node groups, their nodes and the room left",
		Long: `Show node groups, their nodes, who runs on each, and the room left. Under
overcommit a VM counts with its minimum.`,
		Example: `  soletenant nodes
  soletenant nodes --node-group prod --format json`,
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.nodes(command.Context(), o) },
	}
	under(command, "Which groups", func(flags *pflag.FlagSet) {
		flags.Var(parsedInto(&o.groups, "G[,G...]", request.ParseNames), "node-group", "only these")
		flags.Var(parsedInto(&o.zone, "ZONE", request.ParseZone), "zone", "only this zone's")
		flags.Var(parsedInto(&o.owner, "ID", request.ParseProject), "node-project", "those of the project that owns a shared group")
	})
	return command
}

// inProject connects for a command that needs one project, by default gcloud's.
func (a *app) inProject(ctx context.Context, project string, pace plan.Pace) (*cloud, error) {
	c, err := a.configure()
	if err != nil {
		return nil, err
	}
	if c.project = cmp.Or(project, c.project); c.project == "" {
		return nil, survey.ErrNoProject
	}
	return c, a.connect(ctx, c, pace)
}

func (a *app) nodes(ctx context.Context, o *nodesOptions) error {
	c, err := a.inProject(ctx, o.owner, plan.DefaultPace())
	if err != nil {
		return err
	}
	groups, err := a.survey(c, "").NodeGroups(ctx, fleet.Place{Project: c.project, Location: o.zone})
	if err != nil {
		return err
	}
	var names []string
	for _, group := range groups {
		names = append(names, group.Name)
	}
	for _, name := range o.groups {
		if !slices.Contains(names, name) {
			return fleet.BadInput("there is no node group %s here.%s `soletenant nodes` lists them all.", name, text.Suggest(name, names))
		}
	}
	return a.print(report.Nodes(slices.DeleteFunc(groups, func(g *fleet.Group) bool { return o.groups != nil && !slices.Contains(o.groups, g.Name) })))
}
