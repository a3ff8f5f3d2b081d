package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell completion script",
		Long:  "Print a script that completes commands, flags, VMs, groups, zones and runs.",
		Example: `  source <(soletenant completion bash)
  soletenant completion fish > ~/.config/fish/completions/soletenant.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(takes(1, 1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			switch root, out := command.Root(), command.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	}
}

// addCompletions gives each flag of the tree its completion, by its name or its choices.
func (a *app) addCompletions(command *cobra.Command) {
	byName := map[string]cobra.CompletionFunc{"node-group": a.completeGroups, "zone": a.completeZones, "only": a.completeRunsVMs}
	register := func(flag *pflag.Flag) {
		complete := byName[flag.Name]
		if value, ours := flag.Value.(*flagValue); ours && complete == nil && !slices.Contains([]string{"FILE", "DIR", "CMD"}, value.kind) {
			complete = cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp)
		}
		if complete != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete)
		}
	}
	command.Flags().VisitAll(register)
	command.PersistentFlags().VisitAll(register)
	for _, child := range command.Commands() {
		a.addCompletions(child)
	}
}

// fromCloud completes with names that are read from the project, or with nothing.
func (a *app) fromCloud(command *cobra.Command, read func(context.Context, *cloud) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
	defer cancel()
	var names []string
	if c, err := a.inProject(ctx, "", plan.DefaultPace()); err == nil {
		c.compute.Notice = nil
		names = read(ctx, c)
	}
	for i := range names {
		names[i] = text.Line(names[i])
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeFromVMs(command *cobra.Command, name func(*fleet.VM) string) ([]string, cobra.ShellCompDirective) {
	return a.fromCloud(command, func(ctx context.Context, c *cloud) (names []string) {
		vms, _ := c.compute.VMs(ctx, fleet.Place{Project: c.project})
		for _, vm := range vms {
			names = append(names, name(vm))
		}
		return names
	})
}

func (a *app) completeVMs(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, directive := a.completeFromVMs(command, func(vm *fleet.VM) string {
		if strings.Contains(typed, "/") {
			return vm.Zone + "/" + vm.Name
		}
		return vm.Name
	})
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
}

func (a *app) completeZones(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromVMs(command, func(vm *fleet.VM) string { return vm.Zone })
}

func (a *app) completeGroups(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.fromCloud(command, func(ctx context.Context, c *cloud) (names []string) {
		groups, _, _ := c.compute.Groups(ctx, c.project)
		for _, group := range groups {
			names = append(names, listSoFar(typed)+group.Name)
		}
		return names
	})
}

func (a *app) completeRuns(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	if store, err := a.store(); err == nil && len(args) == 0 {
		ids, _ = store.IDs()
		ids = append(ids, "latest")
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeRunsVMs(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if run, err := a.readRun(append(args, "latest")[0]); err == nil {
		for _, item := range run.Plan.Items() {
			names = append(names, listSoFar(typed)+item.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// listSoFar is the part of a comma-separated list that is complete.
func listSoFar(typed string) string { return typed[:strings.LastIndex(typed, ",")+1] }
