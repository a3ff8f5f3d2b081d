package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell completion script",
		Long:  "Print a script that completes commands, flags, runs, and the names of VMs, zones,\nnode groups, nodes, node types, templates, managed groups and pools.",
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

// completionPatience is how long a shell is kept waiting.
const completionPatience = 5 * time.Second

// addCompletions gives each flag of the tree its completion, by its name or its choices.
func (a *app) addCompletions(command *cobra.Command) {
	zones := a.completeWith(workflow.VMNames(func(vm fleet.Ref) string { return vm.Zone }), wholeProject)
	byName := map[string]cobra.CompletionFunc{
		"zone": zones, "zones": zones, "only": a.completeRunsVMs,
		"node-group": a.completeWith(workflow.NodeGroupNames, scopeOfNodes),
		"node":       a.completeWith(workflow.NodeNames, scopeOfNodes),
		"node-type":  a.completeWith(workflow.NodeTypeNames, scopeOfNodes),
	}
	byName["on-node"], byName["on-node-group"] = byName["node"], byName["node-group"]
	register := func(flag *pflag.Flag) {
		complete := byName[flag.Name]
		if value, ours := flag.Value.(*flagValue); ours && complete == nil && !slices.Contains([]string{"FILE", "DIR", "CMD"}, value.kind) {
			complete = completeChoices(value.choices)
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

func completeChoices(choices []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (offered []string, _ cobra.ShellCompDirective) {
		for _, choice := range choices {
			offered = append(offered, listSoFar(typed)+choice)
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

// typedFor is what has been typed so far for a flag; "" if nothing, or if the command has no such flag.
func typedFor(command *cobra.Command, name string) string {
	if flag := command.Flags().Lookup(name); flag != nil {
		if value, ours := flag.Value.(*flagValue); ours {
			return value.given
		}
	}
	return ""
}

func wholeProject(*cobra.Command) workflow.Scope { return workflow.Scope{} }

func scopeOfNodes(command *cobra.Command) workflow.Scope {
	return workflow.Scope{Place: fleet.Place{Project: typedFor(command, "node-project"), Location: typedFor(command, "zone")}}
}

func scopeOfArgument(command *cobra.Command) workflow.Scope {
	location := cmp.Or(typedFor(command, "zone"), typedFor(command, "region"), typedFor(command, "location"))
	return workflow.Scope{Place: fleet.Place{Location: location}, Cluster: typedFor(command, "cluster")}
}

// completeWith completes the last of a comma-separated list with names from the cloud, or with nothing.
func (a *app) completeWith(list workflow.Lister, scopeOf func(*cobra.Command) workflow.Scope) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		silent := a.workflow("")
		silent.Cloud.Notice, silent.Cloud.Called = nil, nil
		names, _ := silent.Names(ctx, list, scopeOf(command))
		for i := range names {
			names[i] = listSoFar(typed) + text.Line(names[i])
		}
		slices.SortFunc(names, fleet.CompareNames)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeVMs(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	asTyped := workflow.VMNames(func(vm fleet.Ref) string {
		if strings.Contains(typed, "/") {
			return vm.Zone + "/" + vm.Name
		}
		return vm.Name
	})
	var names []string
	// Without --projects that is one empty word, which means gcloud's project.
	for project := range strings.SplitSeq(typedFor(command, "projects"), ",") {
		scope := scopeOfArgument(command)
		scope.Project = project
		inProject, _ := a.completeWith(asTyped, func(*cobra.Command) workflow.Scope { return scope })(command, args, typed)
		names = append(names, inProject...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
}

var resourceNames = map[plan.Kind]workflow.Lister{
	plan.KindTemplate: workflow.TemplateNames, plan.KindManagedGroup: workflow.ManagedGroupNames, plan.KindPool: workflow.PoolNames,
}

func (a *app) completeResources(kind plan.Kind) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeWith(resourceNames[kind], scopeOfArgument)(command, args, typed)
	}
}

// completeRuns offers the runs, and the shell's files once what is typed begins no id, since a plan names a run too.
func (a *app) completeRuns(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	ids, _ := a.workflow("").RunIDs(ctx)
	ids = slices.DeleteFunc(append(ids, "latest"), func(id string) bool { return !strings.HasPrefix(id, typed) })
	if len(ids) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeRunsVMs(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	if run, err := a.readRun(ctx, append(args, "latest")[0]); err == nil {
		for _, item := range run.Plan.Items() {
			names = append(names, listSoFar(typed)+item.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// listSoFar is the part of a comma-separated list that is complete.
func listSoFar(typed string) string { return typed[:strings.LastIndex(typed, ",")+1] }
