package report

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file has what reports say of a template, managed group or node pool.

type resourceResult struct {
	plan.Resource
	progress
	Verified *bool `json:"verified,omitempty"`
	// NextCommands are what is left for the user to do.
	NextCommands []string `json:"nextCommands,omitempty"`
}

func (r *runResult) addResource(resource plan.Resource) {
	soFar, track := progressOf(r.run, string(resource.Link))
	result := resourceResult{Resource: resource, progress: soFar}
	result.Findings = append(slices.Clip(resource.Findings), track.Findings...)
	if check, checked := r.options.Checks[string(resource.Link)]; checked {
		result.Findings, result.Verified = append(diag.Findings{}, check.Findings...), new(len(check.Findings) == 0)
	}
	if pool := resource.Pool; resource.Kind == plan.KindPool && !pool.Retire && resource.Copy != resource.Name {
		switch result.Outcome {
		case journal.Moved, journal.Unchanged:
			result.NextCommands = append(drainCommands(&resource), retireCommand(&resource, resource.Name))
		case journal.RolledBack:
			result.NextCommands = []string{retireCommand(&resource, resource.Copy)}
		}
	}
	list := map[plan.Kind]*[]resourceResult{
		plan.KindTemplate: &r.InstanceTemplates, plan.KindManagedGroup: &r.InstanceGroups, plan.KindPool: &r.NodePools,
	}[resource.Kind]
	*list, r.others = append(*list, result), append(r.others, result)
}

func drainCommands(r *plan.Resource) (commands []string) {
	if !r.Pool.SkipDrain {
		return nil
	}
	if r.Pool.Autoscaling != nil {
		commands = append(commands, text.Command("gcloud", "container", "node-pools", "update", r.Name, "--cluster", r.Pool.Cluster,
			"--location", r.Location, "--project", r.Project, "--no-enable-autoscaling"))
	}
	kubectl := []string{"kubectl"}
	if r.Pool.KubeContext != "" {
		kubectl = append(kubectl, "--context", r.Pool.KubeContext)
	}
	selector := []string{"-l", fleet.PoolLabel + "=" + r.Name}
	return append(commands, text.Command(slices.Concat(kubectl, []string{"cordon"}, selector)...), text.Command(slices.Concat(kubectl, []string{"drain"}, selector, fleet.DrainFlags)...))
}

func retireCommand(r *plan.Resource, pool string) string {
	words := []string{"soletenant", "node-pools", "retire", pool, "--cluster", r.Pool.Cluster, "--location", r.Location, "--project", r.Project}
	if r.Pool.KubeContext != "" {
		words = append(words, "--kube-context", r.Pool.KubeContext)
	}
	return text.Command(words...)
}

var kindHeadings = map[plan.Kind]string{plan.KindTemplate: "TEMPLATE", plan.KindManagedGroup: "GROUP", plan.KindPool: "POOL"}

func resourceTable(r *plan.Resource, verdictColumn, verdict string) *table {
	return &table{
		OfChanges: true,
		Columns: []column{{Name: kindHeadings[r.Kind]}, {Name: "LOCATION"}, {Name: verdictColumn, Toned: true},
			{Name: "FROM"}, {Name: "TO"}, {Name: "COPY"}},
		Rows: [][]cell{textCells(r.Name, cmp.Or(r.Location, "global"), verdict, place(r.Before), place(r.After), r.Copy)},
	}
}

var resourceHeader = []string{"resource", "action", "outcome", "before", "after", "copy"}

func resourceRecord(r *plan.Resource, outcome journal.Outcome) []string {
	return []string{string(r.Link), string(r.Action), string(outcome), r.Before.String(), r.After.String(), r.Copy}
}

func resourceWayBack(r *plan.Resource, runID string) []string {
	rollback := "`soletenant rollback " + runID + " --allow-replace`"
	switch {
	case r.Kind == plan.KindPool && r.Pool.Retire:
		return []string{"There is none: a deleted pool is gone."}
	case r.Kind == plan.KindPool:
		return []string{"Until the old pool is retired, " + rollback + " opens it again and drains the new one into it."}
	case r.Kind == plan.KindManagedGroup:
		return []string{"The old template is never deleted. " + rollback + " rolls the group back to it, which replaces the members again and restores no data."}
	}
	return []string{"The source template is not changed. Delete the copy if it is not wanted."}
}

// resourceBlocks has the configuration that makes VMs as the resource does, before or after its move. It is empty if there is none.
func resourceBlocks(r *plan.Resource, moved bool) []resource {
	if r.Action == plan.Blocked || r.Action == plan.Delete {
		return nil
	}
	settings := r.Before
	if moved {
		settings = r.After
	}
	copied := moved && !r.After.Equal(r.Before)
	block := resource{address: cmp.Or(r.TerraformAddress, "the resource of "+string(r.Link))}
	if r.Kind != plan.KindPool {
		block.fill = func(body *hclwrite.Body) { schedulingBlock(body, settings, r.NoAutomaticRestart) }
		if copied {
			block.advice = []string{"This is the block of the copy, " + string(r.CopyLink()) + ". Import it as a template of its own, and point the group's version at it."}
		}
		return []resource{block}
	}
	block.fill = func(body *hclwrite.Body) {
		if copied {
			body.SetAttributeValue("name", cty.StringVal(r.Copy))
		}
		if config := body.AppendNewBlock("node_config", nil).Body(); settings.SoleTenant() {
			appendAffinities(config.AppendNewBlock("sole_tenant_config", nil).Body(), "node_affinity", settings)
		}
	}
	if copied {
		block.advice = []string{"Import pool " + r.Copy + " with these settings. Changing them on the old pool's resource would replace that pool."}
	}
	return []resource{block}
}
