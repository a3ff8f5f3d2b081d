package report

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// resource is the configuration that keeps Terraform from undoing a move.
type resource struct {
	// address is the resource's address in the state, else a description of it.
	address string
	advice  []string
	fill    func(body *hclwrite.Body)
}

func writeTerraform(w *bufio.Writer, resources []resource) {
	if len(resources) == 0 {
		_, _ = w.WriteString("# Nothing here changes a resource.\n")
	}
	for i, r := range resources {
		if i > 0 {
			_ = w.WriteByte('\n')
		}
		_, _ = fmt.Fprintf(w, "# %s\n", text.Line(r.address))
		for _, line := range r.advice {
			_, _ = fmt.Fprintf(w, "# %s\n", text.Line(line))
		}
		file := hclwrite.NewEmptyFile()
		r.fill(file.Body())
		_, _ = w.Write(bytes.TrimLeft(file.Bytes(), "\n"))
	}
}

func appendAffinities(body *hclwrite.Body, blockName string, settings fleet.Settings) {
	if settings.MinNodeCPUs > 0 {
		body.SetAttributeValue("min_node_cpus", cty.NumberIntVal(int64(settings.MinNodeCPUs)))
	}
	for _, a := range settings.Affinities {
		block := body.AppendNewBlock(blockName, nil).Body()
		values := make([]cty.Value, len(a.Values))
		for i, value := range a.Values {
			values[i] = cty.StringVal(value)
		}
		block.SetAttributeValue("key", cty.StringVal(a.Key))
		block.SetAttributeValue("operator", cty.StringVal(string(a.Operator)))
		block.SetAttributeValue("values", cty.TupleVal(values))
	}
}

func schedulingBlock(body *hclwrite.Body, settings fleet.Settings, noAutomaticRestart bool) {
	block := body.AppendNewBlock("scheduling", nil).Body()
	// Once the block exists, this defaults to true rather than following the VM.
	if noAutomaticRestart {
		block.SetAttributeValue("automatic_restart", cty.False)
	}
	if settings.Maintenance != "" {
		block.SetAttributeValue("on_host_maintenance", cty.StringVal(string(settings.Maintenance)))
	}
	appendAffinities(block, "node_affinities", settings)
}

func instanceResource(e *plan.Entry, settings fleet.Settings, siblings map[fleet.Ref]diag.Finding) resource {
	r := resource{
		address: cmp.Or(e.TerraformAddress, fmt.Sprintf("the google_compute_instance of projects/%s/zones/%s/instances/%s", e.Project, e.Zone, e.Name)),
	}
	r.fill = func(body *hclwrite.Body) {
		if settings.Type != "" {
			body.SetAttributeValue("machine_type", cty.StringVal(settings.Type))
		}
		schedulingBlock(body, settings, e.NoAutomaticRestart)
	}
	if e.Before.MinCPUPlatform != "" && settings.MinCPUPlatform == "" {
		r.advice = append(r.advice, "Remove min_cpu_platform as well.")
	}
	if finding, found := siblings[e.Ref]; found {
		r.advice = append(r.advice, "WARNING: "+finding.Message, finding.Remedy)
	}
	return r
}

func plannedResources(p *plan.Plan) (resources []resource) {
	resources = nodeResources(p.NodeGroups)
	for _, r := range p.Resources() {
		resources = append(resources, resourceBlocks(r, true)...)
	}
	siblings := p.SiblingFindings((*plan.Entry).Expected)
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action != plan.Blocked {
			resources = append(resources, instanceResource(e, e.After, siblings))
		}
	}
	return resources
}

// resources match what was read back, not what was asked.
func (r *runResult) resources() (resources []resource) {
	resources = r.heldNodeResources()
	for _, result := range r.others {
		moved := result.Outcome != journal.RolledBack && !result.Outcome.Untouched()
		resources = append(resources, resourceBlocks(&result.Resource, moved)...)
	}
	siblings := r.run.Plan.SiblingFindings(func(e *plan.Entry) fleet.Settings {
		if seen := r.run.Track(e.String()).Seen; seen != nil {
			return seen.Settings
		}
		return e.Before
	})
	for i := range r.Instances {
		if in := &r.Instances[i]; in.ReadBack != nil {
			resources = append(resources, instanceResource(&in.Entry, in.ReadBack.Settings, siblings))
		} else if in.Action == plan.None {
			resources = append(resources, instanceResource(&in.Entry, in.After, siblings))
		}
	}
	return resources
}
