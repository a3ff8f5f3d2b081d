package sim_test

import (
	"strings"
	"testing"

	compute "google.golang.org/api/compute/v1"
)

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	inWorld(t, "groups: [{name: g, nodes: 1}]\nvms: [{name: a, nodeGroup: g}]", func(c *cloud) {
		deleteGroup := func() error { return c.settle(c.api.NodeGroups.Delete(project, zone, "g").Do()) }
		deleteTemplate := func() error { return c.settle(c.api.NodeTemplates.Delete(project, region, "g-template").Do()) }
		for _, err := range []error{deleteGroup(), deleteTemplate()} {
			if err == nil || !strings.Contains(err.Error(), "RESOURCE_IN_USE") {
				c.t.Errorf("got %v, want a resource in use", err)
			}
		}
		for _, err := range []error{c.settle(c.api.Instances.Delete(project, zone, "a").Do()), deleteGroup(), deleteTemplate()} {
			if err != nil {
				c.t.Error(err)
			}
		}
	})
}

func TestAnInsertedGroupTakesItsTemplatesLabels(t *testing.T) {
	inWorld(t, "vms: [{name: a, status: TERMINATED, affinities: [{key: env, values: [prod]}]}]", func(c *cloud) {
		group := &compute.NodeGroup{Name: "g", NodeTemplate: "regions/" + region + "/nodeTemplates/t"}
		insertGroup := func() error { return c.settle(c.api.NodeGroups.Insert(project, zone, 1, group).Do()) }
		if insertGroup() == nil {
			c.t.Error("a group was made from a template that does not exist")
		}
		template := &compute.NodeTemplate{Name: "t", NodeType: "n2-node-80-640", NodeAffinityLabels: map[string]string{"env": "prod"}}
		for _, err := range []error{c.settle(c.api.NodeTemplates.Insert(project, region, template).Do()), insertGroup(), c.start("a")} {
			if err != nil {
				c.t.Fatal(err)
			}
		}
		if node := c.vm("a").Node; node != "g-1" {
			c.t.Errorf("the VM is on %q, want g-1", node)
		}
	})
}
