package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Sibling is a VM outside the plan that has the same Terraform block as one in it.
type Sibling struct {
	fleet.Ref
	TerraformAddress string `json:"terraformAddress"`
	// Settings is nil if the VM could not be read.
	Settings *fleet.Settings `json:"settings,omitempty"`
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// TerraformBlock is an address without the keys that count and for_each add, to the resource or to its modules.
func TerraformBlock(address string) string { return instanceKey.ReplaceAllString(address, "") }

// SiblingFindings warns, by VM, of the blocks that cannot suit all the VMs that they govern.
// settingsOf gives an entry's settings once the plan has been carried out.
func (p *Plan) SiblingFindings(settingsOf func(*Entry) fleet.Settings) map[fleet.Ref]diag.Finding {
	governed, converted := slices.Clone(p.TerraformSiblings), map[string]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.TerraformAddress != "" && e.ID != "" {
			settings := settingsOf(e)
			settings.Type = cmp.Or(settings.Type, e.MachineType)
			converted[TerraformBlock(e.TerraformAddress)] = converted[TerraformBlock(e.TerraformAddress)] || e.Converts()
			governed = append(governed, Sibling{Ref: e.Ref, TerraformAddress: e.TerraformAddress, Settings: &settings})
		}
	}
	blocks := map[string][]Sibling{}
	for _, vm := range governed {
		block := TerraformBlock(vm.TerraformAddress)
		// The block that we print has a machine type only if the plan changes one.
		if vm.Settings != nil && !converted[block] {
			vm.Settings = new(vm.Settings.Like(fleet.Settings{}))
		}
		blocks[block] = append(blocks[block], vm)
	}
	findings := map[fleet.Ref]diag.Finding{}
	for block, vms := range blocks {
		slices.SortFunc(vms, func(a, b Sibling) int { return a.Compare(b.Ref) })
		alike := map[string][]fleet.Ref{}
		for _, vm := range vms {
			alike[vm.values()] = append(alike[vm.values()], vm.Ref)
		}
		if len(alike) == 1 {
			continue
		}
		for values, refs := range alike {
			finding := siblingFinding(block, vms, values, len(vms)-len(refs))
			for _, ref := range refs {
				findings[ref] = finding
			}
		}
	}
	return findings
}

// values is the same for VMs that one scheduling block would suit.
func (s Sibling) values() string {
	if s.Settings == nil {
		return "unknown"
	}
	return fmt.Sprint(s.Settings.Affinities.Canonical(), s.Settings.MinNodeCPUs, s.Settings.Maintenance, s.Settings.Type)
}

func siblingFinding(block string, vms []Sibling, values string, others int) diag.Finding {
	const mostNames = 20
	var names []string
	for _, vm := range vms {
		if len(names) == mostNames {
			break
		}
		if vm.values() != values {
			names = append(names, vm.Name)
		}
	}
	listed := strings.Join(names, ", ")
	if others > len(names) {
		listed += fmt.Sprintf(" and %d more", others-len(names))
	}
	return diag.Finding{
		Code: diag.TerraformSiblings, Severity: diag.Warning,
		Message: fmt.Sprintf("Its Terraform block, %s, also governs %s with other values: %s.", block, text.Count(others, "VM"), listed),
		Remedy:  "With these values in the block, the next apply stops and moves those too. Move them all alike, or make the values depend on the instance's key.",
	}
}
