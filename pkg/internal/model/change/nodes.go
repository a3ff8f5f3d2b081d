package change

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file writes the plain gcloud commands that change node groups.

func soleTenancy(words ...string) string {
	return text.Command(append([]string{"gcloud", "compute", "sole-tenancy"}, words...)...)
}

func onGroup(verb string, group fleet.Ref, flags ...string) string {
	return soleTenancy(append([]string{"node-groups", verb, group.Name, "--project", group.Project, "--zone", group.Zone}, flags...)...)
}

// createTemplateCommand creates a node template in a region.
func createTemplateCommand(region fleet.Place, t fleet.NodeTemplate) string {
	words := []string{"node-templates", "create", t.Name, "--project", region.Project, "--region", region.Location, "--node-type", t.NodeType}
	if t.Overcommit {
		words = append(words, "--cpu-overcommit-type", "enabled")
	}
	if t.GPUs > 0 {
		words = append(words, "--accelerator", fmt.Sprintf("type=%s,count=%d", t.GPUType, t.GPUs))
	}
	if t.LocalSSDs > 0 {
		words = append(words, "--disk", fmt.Sprintf("type=local-ssd,count=%d,size=%dGB", t.LocalSSDs, fleet.LocalSSDSizeGB))
	}
	return soleTenancy(words...)
}

// PolicyFlag spells a maintenance policy as flags do.
func PolicyFlag(policy fleet.GroupPolicy) string {
	return strings.ToLower(strings.ReplaceAll(string(policy), "_", "-"))
}

// createGroupCommand creates a node group whose template exists.
func createGroupCommand(c *plan.NodeGroupChange) string {
	flags := []string{"--node-template", c.Template.Name, "--target-size", strconv.Itoa(c.Nodes), "--maintenance-policy", PolicyFlag(c.Policy)}
	if len(c.SharedWith) > 0 {
		flags = append(flags, "--share-setting", "projects", "--share-with", strings.Join(c.SharedWith, ","))
	}
	return onGroup("create", c.Ref, flags...)
}

// NodeCommands make the changes of a plan's node groups.
func NodeCommands(changes []plan.NodeGroupChange) (commands []string) {
	// A template can go only after all its groups.
	var templateDeletions []string
	for i := range changes {
		c := &changes[i]
		if c.RestoredMinimum != nil {
			commands = append(commands, onGroup("update", c.Ref, "--min-nodes", strconv.Itoa(*c.RestoredMinimum)))
		}
		if c.DeletesTemplate {
			deletion := soleTenancy("node-templates", "delete", c.Template.Name, "--project", c.Project, "--region", c.Region())
			templateDeletions = append(templateDeletions, deletion)
		}
		switch {
		case c.Action == plan.Create:
			// Groups in the zones of one region share a template.
			if template := createTemplateCommand(c.RegionPlace(), *c.Template); !slices.Contains(commands, template) {
				commands = append(commands, template)
			}
			commands = append(commands, createGroupCommand(c))
		case c.Nodes == 0:
		case c.Action == plan.Grow && c.Autoscaled:
			commands = append(commands, onGroup("update", c.Ref, "--min-nodes", strconv.Itoa(c.Target())))
		case c.Action == plan.Grow:
			commands = append(commands, onGroup("update", c.Ref, "--add-nodes", strconv.Itoa(c.Nodes)))
		case c.Action == plan.Shrink:
			commands = append(commands, onGroup("update", c.Ref, "--delete-nodes", strings.Join(c.NodeNames, ",")))
		case c.Action == plan.Delete:
			commands = append(commands, onGroup("delete", c.Ref))
		}
	}
	slices.Sort(templateDeletions)
	return append(commands, slices.Compact(templateDeletions)...)
}
