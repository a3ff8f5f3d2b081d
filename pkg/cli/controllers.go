package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// resourceOptions are the flags of the commands for templates, groups and pools.
type resourceOptions struct {
	want                wantFlags
	run                 runFlags
	zone, region, state string
	// resource is filled in by the command's own flags.
	resource plan.Resource
}

func (o *resourceOptions) retires() bool {
	return o.resource.Kind == plan.KindPool && o.resource.Pool.Retire
}

// resourceCommand completes a command that has declared the flags which say where its resource is.
func (a *app) resourceCommand(o *resourceOptions, command *cobra.Command) *cobra.Command {
	command.Args, command.Annotations, command.ValidArgsFunction = takes(1, 1), describesResources, a.completeResources(o.resource.Kind)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.moveResource(command.Context(), o, args[0])
	}
	o.want.command = command
	if !o.retires() {
		flags := under(command, "What")
		flags.Var(parsedInto(&o.resource.Copy, "NAME", fleet.ParseName), "name", "name of the copy (default: derived from the source and the change)")
		flags.Var(onceInto(&o.state, "FILE"), "terraform-state", "find the resource's address in this state")
		o.want.declareTarget(command)
		o.want.declareTargetConsent(command)
	}
	if o.resource.Kind != plan.KindTemplate {
		o.want.declareAllowReplace(command)
		declareAllowStop(command, &o.want.want.AllowStop)
		o.run.declareDeadline(command, "begin nothing new after this; a roll is paused")
	}
	o.run.declareLimits(command)
	o.run.declareFreshPlan(command)
	return command
}

func (a *app) templatesCommand() *cobra.Command {
	const example = `  soletenant instance-templates clone web --node-group prod
  soletenant instance-templates clone web --region us-central1 --node-group prod`
	o := &resourceOptions{resource: plan.Resource{Kind: plan.KindTemplate}}
	clone := &cobra.Command{
		Use:   "clone NAME TARGET",
		Short: "Copy a template, with node affinities",
		Long: `Copy a template, with node affinities and a minimum, and otherwise identical.
Templates cannot be edited. An equal copy that already has the name is reused.`,
		Example: example,
	}
	flags := under(clone, "What")
	flags.Var(parsedInto(&o.region, "REGION", fleet.ParseRegion), "region", "region of a regional template (default: global)")
	command := &cobra.Command{Use: "instance-templates", Short: "Copy an instance template for sole-tenant nodes", Example: example}
	return parent(command, a.resourceCommand(o, clone))
}

func (a *app) groupsCommand() *cobra.Command {
	const example = `  soletenant instance-groups migrate web --zone us-central1-a \
    --node-group prod --allow-replace
  soletenant instance-groups migrate web --region us-central1 \
    --node-group prod-a,prod-b,prod-c --rollout none`
	o := &resourceOptions{resource: plan.Resource{Kind: plan.KindManagedGroup, Group: &plan.GroupChange{Rollout: plan.RolloutReplace}}}
	migrate := &cobra.Command{
		Use:   "migrate NAME TARGET",
		Short: "Move a managed instance group",
		Long: `Move a managed instance group: copy its template, and replace its members, since
a restart does not give a member its template's scheduling. A roll that makes
no progress for the step timeout is paused.`,
		Example: example,
	}
	flags := under(migrate, "What")
	flags.Var(parsedInto(&o.zone, "ZONE", fleet.ParseZone), "zone", "zone of a zonal group (default: gcloud's compute/zone)")
	flags.Var(parsedInto(&o.region, "REGION", fleet.ParseRegion), "region", "region of a regional group")
	flags.Var(choiceInto(&o.resource.Group.Rollout, "HOW", plan.RolloutReplace, plan.RolloutNone), "rollout", "replace (default) the members, or none: only point the group at the copy")
	command := &cobra.Command{Use: "instance-groups", Short: "Move a managed instance group", Example: example}
	return parent(command, a.resourceCommand(o, migrate))
}

func (a *app) poolsCommand() *cobra.Command {
	const moveExample = `  soletenant node-pools migrate apps --cluster main --location us-central1 \
    --node-group prod --allow-replace`
	const retireExample = "  soletenant node-pools retire apps --cluster main --location us-central1"
	migrate := &cobra.Command{
		Use:   "migrate NAME TARGET",
		Short: "Create a sole-tenant copy of a pool, and drain into it",
		Long: `Create a sole-tenant copy of a pool at its present size, then turn off the old
pool's autoscaling, and cordon and drain it with your kubectl. Disruption
budgets hold. The old pool stays until you retire it.`,
		Example: moveExample,
	}
	retire := &cobra.Command{
		Use:     "retire NAME",
		Short:   "Delete a drained pool",
		Long:    "Delete a drained pool. It refuses while workloads remain on it, whatever the\nflags, and cannot be undone.",
		Example: retireExample,
	}
	command := &cobra.Command{Use: "node-pools", Short: "Move a GKE node pool, and retire the old one", Example: moveExample + "\n" + retireExample}
	return parent(command, a.poolCommand(&plan.PoolChange{}, migrate), a.poolCommand(&plan.PoolChange{Retire: true}, retire))
}

func (a *app) poolCommand(pool *plan.PoolChange, command *cobra.Command) *cobra.Command {
	o := &resourceOptions{resource: plan.Resource{Kind: plan.KindPool, Pool: pool}}
	flags := under(command, "What")
	flags.Var(parsedInto(&pool.Cluster, "NAME", fleet.ParseName), "cluster", "the pool's cluster (required)")
	flags.Var(parsedInto(&o.region, "ZONE|REGION", fleet.ParseName), "location", "the cluster's zone or region (required)")
	flags.Var(stringInto(&pool.KubeContext, "NAME"), "kube-context", "kubectl context of the cluster (default: the current one)")
	if !pool.Retire {
		flags.BoolVar(&pool.SkipDrain, "skip-drain", "only create the pool, and print the commands that drain the old one")
	}
	return a.resourceCommand(o, command)
}

// named completes the resource with what its name or link, and the flags, say of where it is.
func (o *resourceOptions) named(name string) (r plan.Resource, err error) {
	r, link := o.resource, fleet.Link(name)
	if r.Name, err = fleet.ParseName(link.Name()); err != nil {
		return r, diag.BadInput("%v.", err)
	}
	r.Project, r.CopyNamed = link.Part("projects"), r.Copy != ""
	r.Location = cmp.Or(link.Part("zones"), link.Part("regions"), link.Part("locations"), o.zone, o.region)
	switch isPool := r.Kind == plan.KindPool; {
	case o.zone != "" && o.region != "":
		return r, diag.BadInput("--zone and --region contradict each other. Give one.")
	case isPool && (r.Pool.Cluster == "" || r.Location == ""):
		return r, diag.BadInput("a pool is found by its cluster. Pass --cluster and --location.")
	case isPool && r.Copy == r.Name:
		return r, diag.BadInput("a pool's affinity cannot be changed, so the copy needs another name. Leave out --name.")
	}
	return r, nil
}

func (a *app) moveResource(ctx context.Context, o *resourceOptions, name string) error {
	want, err := o.want.resolve(a)
	switch {
	case err != nil:
		return err
	case !want.HasTarget() && !o.retires():
		return errNoTarget
	case want.Minimum.Measured:
		return diag.BadInput("the VMs that a template makes have no use to measure yet. Give --min-node-cpu a number, or half.")
	case o.resource.Kind == plan.KindPool && want.Maintenance != "":
		return diag.BadInput("GKE sets its nodes' maintenance policy itself. Leave out --maintenance-policy.")
	}
	state, err := a.readState(o.state)
	if err != nil {
		return err
	}
	r, err := o.named(name)
	if err != nil {
		return err
	}
	r.Want = want
	flow := a.workflow("")
	proposal, err := flow.ProposeResource(ctx, r, state, o.run.options(a))
	if err != nil {
		return err
	}
	return a.offer(ctx, flow, proposal, o.run.out)
}
