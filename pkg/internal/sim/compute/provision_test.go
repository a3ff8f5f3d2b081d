package compute_test

import (
	"strings"
	"testing"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	simtest.InWorld(t, "groups: [{name: g, nodes: 1}]\nvms: [{name: a, nodeGroup: g}]", func(c *simtest.Cloud) {
		deleteGroup := func() error { return c.Settle(c.API.NodeGroups.Delete(simtest.Project, simtest.Zone, "g").Do()) }
		deleteTemplate := func() error {
			return c.Settle(c.API.NodeTemplates.Delete(simtest.Project, simtest.Region, "g-template").Do())
		}
		for _, err := range []error{deleteGroup(), deleteTemplate()} {
			if err == nil || !strings.Contains(err.Error(), "RESOURCE_IN_USE") {
				c.T.Errorf("got %v, want a resource in use", err)
			}
		}
		for _, err := range []error{c.Settle(c.API.Instances.Delete(simtest.Project, simtest.Zone, "a").Do()), deleteGroup(), deleteTemplate()} {
			if err != nil {
				c.T.Error(err)
			}
		}
	})
}

func TestAnInsertedGroupTakesItsTemplatesLabels(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, status: TERMINATED, affinities: [{key: env, values: [prod]}]}]", func(c *simtest.Cloud) {
		group := &compute.NodeGroup{Name: "g", NodeTemplate: "regions/" + simtest.Region + "/nodeTemplates/t"}
		insertGroup := func() error { return c.Settle(c.API.NodeGroups.Insert(simtest.Project, simtest.Zone, 1, group).Do()) }
		if insertGroup() == nil {
			c.T.Error("a group was made from a template that does not exist")
		}
		template := &compute.NodeTemplate{Name: "t", NodeType: "n2-node-80-640", NodeAffinityLabels: map[string]string{"env": "prod"}}
		for _, err := range []error{c.Settle(c.API.NodeTemplates.Insert(simtest.Project, simtest.Region, template).Do()), insertGroup(), c.Start("a")} {
			if err != nil {
				c.T.Fatal(err)
			}
		}
		if node := c.State("a").Node; node != "g-1" {
			c.T.Errorf("the VM is on %q, want g-1", node)
		}
	})
}
