package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// State is all that is kept of a Terraform state, which also holds secrets.
type State struct {
	// VMs are the managed instances, in the state's order.
	VMs []fleet.Ref
	// Addresses gives the address of each managed resource, by its id.
	Addresses map[string]string
}

// VMAddress returns a VM's resource address, or "".
func (s State) VMAddress(vm fleet.Ref) string {
	return s.Addresses[fmt.Sprintf("projects/%s/zones/%s/instances/%s", vm.Project, vm.Zone, vm.Name)]
}

// ParseState reads a raw state or the output of `terraform show -json`. Its
// errors never quote the file.
func ParseState(file File) (State, error) {
	const wayOut = "Give the output of `terraform state pull` or `terraform show -json`."
	if tooDeep(file.Text) {
		return State{}, diag.BadInput("%s is past the limit of %d levels of nesting. %s", file.Name, maxNesting, wayOut)
	}
	if !gjson.Valid(file.Text) {
		return State{}, diag.BadInput("%s, line %d: not valid JSON. %s", file.Name, 1+linesBeforeFault(file.Text), wayOut)
	}
	const rawStateVersion = 4
	document := gjson.Parse(file.Text)
	resources := document.Get("resources")
	switch isRaw := document.Get("version").Int() == rawStateVersion && (resources.IsArray() || resources.Type == gjson.Null); {
	case document.Get("planned_values").Exists():
		return State{}, diag.BadInput("%s is a Terraform plan, not a state. %s", file.Name, wayOut)
	case document.Get("encrypted_data").Exists():
		return State{}, diag.BadInput("%s is encrypted. %s", file.Name, wayOut)
	case !isRaw && document.Get("format_version").Str == "":
		return State{}, diag.BadInput("%s is not a Terraform state of version 4. %s", file.Name, wayOut)
	}
	state := State{Addresses: map[string]string{}}
	state.addModule(document)
	state.addModule(document.Get("values.root_module"))
	if state.full() {
		return State{}, diag.BadInput("%s has more than the limit of %d VMs, templates, groups and pools. Split it.", file.Name, maxRows)
	}
	return state, nil
}

func (s *State) full() bool { return max(len(s.VMs), len(s.Addresses)) > maxRows }

// each visits the elements of an array, without making a list of them.
func (s *State) each(array gjson.Result, visit func(gjson.Result)) {
	array.ForEach(func(_, element gjson.Result) bool {
		visit(element)
		return !s.full()
	})
}

func (s *State) addModule(module gjson.Result) {
	s.each(module.Get("resources"), s.addResource)
	s.each(module.Get("child_modules"), s.addModule)
}

// addResource reads the fields of both formats.
func (s *State) addResource(resource gjson.Result) {
	resourceType := resource.Get("type").Str
	if !slices.Contains(vmTypes, resourceType) && !slices.Contains(otherTypes, resourceType) || resource.Get("mode").Str != "managed" {
		return
	}
	if address := resource.Get("address").Str; address != "" && resource.Get("deposed_key").Str == "" {
		s.add(resourceType, address, resource.Get("values"))
	}
	block := strings.TrimPrefix(resource.Get("module").Str+"."+resourceType+"."+resource.Get("name").Str, ".")
	block = block[:min(len(block), maxCellBytes)]
	s.each(resource.Get("instances"), func(instance gjson.Result) {
		address := block
		switch key := instance.Get("index_key"); key.Type {
		case gjson.String:
			address += fmt.Sprintf("[%q]", key.Str)
		case gjson.Number:
			address += "[" + key.Raw + "]"
		}
		if instance.Get("deposed").Str == "" {
			s.add(resourceType, address, instance.Get("attributes"), instance.Get("attributes_flat"))
		}
	})
}

var (
	vmTypes = []string{"google_compute_instance", "google_compute_instance_from_template", "google_compute_instance_from_machine_image"}
	// Other resources, such as an IAM binding, can have the id of what they attach to.
	otherTypes = []string{
		"google_compute_instance_template", "google_compute_region_instance_template",
		"google_compute_instance_group_manager", "google_compute_region_instance_group_manager", "google_container_node_pool",
	}
)

func (s *State) add(resourceType, address string, attributes ...gjson.Result) {
	id := ""
	for _, source := range attributes {
		for _, field := range []string{"id", "self_link"} {
			value := source.Get(field).Str
			if at := strings.Index(value, "projects/"); at >= 0 && len(value) <= maxCellBytes {
				id = cmp.Or(id, value[at:])
			}
		}
	}
	// A part of the file's text would keep all of it in memory, secrets included.
	id, address = strings.Clone(id), strings.Clone(address)
	if ref, err := ParseRef(id); err == nil && ref.Project != "" && slices.Contains(vmTypes, resourceType) {
		s.VMs, s.Addresses[id] = append(s.VMs, ref), address
	} else if slices.Contains(otherTypes, resourceType) {
		s.Addresses[id] = address
	}
}
