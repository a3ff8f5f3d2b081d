package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/text"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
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
func (a *app) fromCloud(command *cobra.Command, read func(context.Context, *workflow.Workflow) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
	defer cancel()
	silent := a.workflow("")
	silent.Cloud.Notice = nil
	names := read(ctx, silent)
	for i := range names {
		names[i] = text.Line(names[i])
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeFromVMs(command *cobra.Command, name func(*fleet.VM) string) ([]string, cobra.ShellCompDirective) {
	return a.fromCloud(command, func(ctx context.Context, w *workflow.Workflow) (names []string) {
		vms, _ := w.VMs(ctx)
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
	return a.fromCloud(command, func(ctx context.Context, w *workflow.Workflow) (names []string) {
		groups, _ := w.NodeGroupNames(ctx)
		for _, group := range groups {
			names = append(names, listSoFar(typed)+group)
		}
		return names
	})
}

func (a *app) completeRuns(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	ids, err := a.workflow("").RunIDs(command.Context())
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return append(ids, "latest"), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeRunsVMs(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if run, err := a.workflow("").Status(command.Context(), append(args, "latest")[0]); err == nil {
		for _, item := range run.Plan.Items() {
			names = append(names, listSoFar(typed)+item.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// listSoFar is the part of a comma-separated list that is complete.
func listSoFar(typed string) string { return typed[:strings.LastIndex(typed, ",")+1] }
