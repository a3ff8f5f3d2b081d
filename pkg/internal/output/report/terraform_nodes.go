package report

import (
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file writes the Terraform resources of new node templates and node groups.

const templateType, groupType = "google_compute_node_template", "google_compute_node_group"

// nodeResources has whole resources, each with the block that imports it.
func nodeResources(changes []plan.NodeGroupChange) (resources []resource) {
	written := map[fleet.Link]bool{}
	for i := range changes {
		switch c := &changes[i]; {
		case c.Action == plan.Create:
			if !written[c.TemplateLink()] {
				written[c.TemplateLink()] = true
				resources = append(resources, templateResource(c))
			}
			resources = append(resources, groupResource(c))
		case c.Action == plan.Delete:
			resources = append(resources, deletedResource(c))
		case c.Action == plan.Grow && c.Nodes > 0:
			resources = append(resources, grownResource(c))
		}
	}
	return resources
}

var notInLabels = regexp.MustCompile(`[^a-z0-9]+`)

func terraformLabel(link fleet.Link) string {
	return notInLabels.ReplaceAllString(link.Name()+"_"+link.Part("projects")+"_"+link.Part("zones")+link.Part("regions"), "_")
}

func reference(resourceType string, link fleet.Link) hcl.Traversal {
	return hcl.Traversal{hcl.TraverseRoot{Name: resourceType}, hcl.TraverseAttr{Name: terraformLabel(link)}}
}

// imported writes an import block, and returns the body of the resource that it is for.
func imported(body *hclwrite.Body, resourceType string, link fleet.Link) *hclwrite.Body {
	block := body.AppendNewBlock("import", nil).Body()
	block.SetAttributeTraversal("to", reference(resourceType, link))
	block.SetAttributeValue("id", cty.StringVal(string(link)))
	own := body.AppendNewBlock("resource", []string{resourceType, terraformLabel(link)}).Body()
	own.SetAttributeValue("name", cty.StringVal(link.Name()))
	own.SetAttributeValue("project", cty.StringVal(link.Part("projects")))
	return own
}

func templateResource(c *plan.NodeGroupChange) resource {
	return resource{address: string(c.TemplateLink()), fill: func(file *hclwrite.Body) {
		t, body := c.Template, imported(file, templateType, c.TemplateLink())
		body.SetAttributeValue("region", cty.StringVal(c.Region()))
		body.SetAttributeValue("node_type", cty.StringVal(t.NodeType))
		if t.Overcommit {
			body.SetAttributeValue("cpu_overcommit_type", cty.StringVal("ENABLED"))
		}
		if t.GPUs > 0 {
			block := body.AppendNewBlock("accelerators", nil).Body()
			block.SetAttributeValue("accelerator_type", cty.StringVal(t.GPUType))
			block.SetAttributeValue("accelerator_count", cty.NumberIntVal(int64(t.GPUs)))
		}
		if t.LocalSSDs > 0 {
			block := body.AppendNewBlock("disks", nil).Body()
			block.SetAttributeValue("disk_type", cty.StringVal("local-ssd"))
			block.SetAttributeValue("disk_count", cty.NumberIntVal(int64(t.LocalSSDs)))
			block.SetAttributeValue("disk_size_gb", cty.NumberIntVal(fleet.LocalSSDSizeGB))
		}
	}}
}

func groupResource(c *plan.NodeGroupChange) resource {
	advice := fmt.Sprintf("It has %s. Terraform never adds or deletes the nodes of a group that exists.", text.Count(c.Nodes, "node"))
	return resource{address: string(c.Link()), advice: []string{advice}, fill: func(file *hclwrite.Body) {
		body := imported(file, groupType, c.Link())
		body.SetAttributeValue("zone", cty.StringVal(c.Zone))
		body.SetAttributeTraversal("node_template", append(reference(templateType, c.TemplateLink()), hcl.TraverseAttr{Name: "id"}))
		body.SetAttributeValue("initial_size", cty.NumberIntVal(int64(c.Nodes)))
		body.SetAttributeValue("maintenance_policy", cty.StringVal(string(c.Policy)))
		if len(c.SharedWith) > 0 {
			sharing := body.AppendNewBlock("share_settings", nil).Body()
			sharing.SetAttributeValue("share_type", cty.StringVal("SPECIFIC_PROJECTS"))
			for _, project := range c.SharedWith {
				entry := sharing.AppendNewBlock("project_map", nil).Body()
				entry.SetAttributeValue("id", cty.StringVal(project))
				entry.SetAttributeValue("project_id", cty.StringVal(project))
			}
		}
		// An import does not read it back, so it would show as a change.
		ignored := hclwrite.TokensForTuple([]hclwrite.Tokens{hclwrite.TokensForIdentifier("initial_size")})
		body.AppendNewBlock("lifecycle", nil).Body().SetAttributeRaw("ignore_changes", ignored)
	}}
}

func deletedResource(c *plan.NodeGroupChange) resource {
	advice := "It is deleted. If you have imported it, take it out of the configuration, " +
		"with its template if that is unused, or it is created again."
	return resource{address: "the " + groupType + " of " + string(c.Link()), advice: []string{advice}, fill: func(*hclwrite.Body) {}}
}

func grownResource(c *plan.NodeGroupChange) resource {
	r := resource{address: "the " + groupType + " of " + string(c.Link()), fill: func(*hclwrite.Body) {}}
	r.advice = []string{fmt.Sprintf("It grows to %s. Terraform only reads a group's size, so nothing needs to change.",
		text.Count(c.Target(), "node"))}
	if c.Autoscaled {
		r.advice = []string{fmt.Sprintf("Set min_nodes in its autoscaling_policy to %d.", c.Target())}
	}
	return r
}

// heldNodeResources are those of what the run has created, and not deleted.
func (r *runResult) heldNodeResources() []resource {
	var held []plan.NodeGroupChange
	for _, group := range r.NodeGroups {
		purchased := r.run.Track(group.Subject()).Purchased
		if c := group.NodeGroupChange; purchased.CreatedGroup || c.Action == plan.Grow && len(purchased.Nodes) > 0 {
			c.Nodes = len(purchased.Nodes)
			held = append(held, c)
		}
	}
	return nodeResources(held)
}
