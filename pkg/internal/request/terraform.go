package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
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

// identity is the attributes that say which resource this is. They are raw,
// since other providers' resources give the same names other types.
type identity struct {
	ID       json.RawMessage `json:"id"`
	SelfLink json.RawMessage `json:"self_link"`
}

// stateResource has the fields of both formats.
type stateResource struct {
	Mode, Type, Name, Module, Address string
	DeposedKey                        string `json:"deposed_key"`
	Values                            identity
	Instances                         []struct {
		IndexKey   json.RawMessage `json:"index_key"`
		Deposed    string
		Attributes identity
		Flat       identity `json:"attributes_flat"`
	}
}

type stateModule struct {
	Resources []stateResource
	Children  []stateModule `json:"child_modules"`
}

// ParseState reads a raw state or the output of `terraform show -json`. Its
// errors never quote the file.
func ParseState(file File) (State, error) {
	const wayOut = "Give the output of `terraform state pull` or `terraform show -json`."
	if tooDeep(file.Text) {
		return State{}, fleet.BadInput("%s is past the limit of %d levels of nesting. %s", file.Name, maxNesting, wayOut)
	}
	var document struct {
		Version       int
		FormatVersion string          `json:"format_version"`
		Planned       json.RawMessage `json:"planned_values"`
		Encrypted     json.RawMessage `json:"encrypted_data"`
		Resources     []stateResource
		Values        struct {
			Root stateModule `json:"root_module"`
		}
	}
	err := json.Unmarshal([]byte(file.Text), &document)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return State{}, fleet.BadInput("%s, line %d: not valid JSON. %s", file.Name, 1+strings.Count(file.Text[:syntax.Offset], "\n"), wayOut)
	}
	const rawStateVersion = 4
	switch {
	case document.Planned != nil:
		return State{}, fleet.BadInput("%s is a Terraform plan, not a state. %s", file.Name, wayOut)
	case document.Encrypted != nil:
		return State{}, fleet.BadInput("%s is encrypted. %s", file.Name, wayOut)
	case err != nil || document.Version != rawStateVersion && document.FormatVersion == "":
		return State{}, fleet.BadInput("%s is not a Terraform state of version 4. %s", file.Name, wayOut)
	}
	state := State{Addresses: map[string]string{}}
	state.addModule(stateModule{Resources: document.Resources, Children: []stateModule{document.Values.Root}})
	return state, nil
}

func (s *State) addModule(module stateModule) {
	for _, r := range module.Resources {
		if r.Mode != "managed" || !strings.HasPrefix(r.Type, "google_") {
			continue
		}
		if r.Address != "" && r.DeposedKey == "" {
			s.add(r.Type, r.Address, r.Values)
		}
		for _, instance := range r.Instances {
			address := strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")
			var key string
			if json.Unmarshal(instance.IndexKey, &key) != nil && instance.IndexKey != nil {
				address += "[" + string(instance.IndexKey) + "]"
			} else if len(instance.IndexKey) > 0 && instance.IndexKey[0] == '"' {
				address += fmt.Sprintf("[%q]", key)
			}
			if instance.Deposed == "" {
				s.add(r.Type, address, instance.Attributes, instance.Flat)
			}
		}
	}
	for _, child := range module.Children {
		s.addModule(child)
	}
}

var (
	vmTypes = []string{"google_compute_instance", "google_compute_instance_from_template", "google_compute_instance_from_machine_image"}
	// Other resources, such as an IAM binding, can have the id of what they attach to.
	otherTypes = []string{
		"google_compute_instance_template", "google_compute_region_instance_template",
		"google_compute_instance_group_manager", "google_compute_region_instance_group_manager", "google_container_node_pool",
	}
)

func (s *State) add(resourceType, address string, sources ...identity) {
	id := ""
	for _, source := range sources {
		for _, raw := range []json.RawMessage{source.ID, source.SelfLink} {
			var value string
			_ = json.Unmarshal(raw, &value)
			if at := strings.Index(value, "projects/"); at >= 0 {
				id = cmp.Or(id, value[at:])
			}
		}
	}
	if ref, err := ParseRef(id); err == nil && ref.Project != "" && slices.Contains(vmTypes, resourceType) {
		s.VMs, s.Addresses[id] = append(s.VMs, ref), address
	} else if slices.Contains(otherTypes, resourceType) {
		s.Addresses[id] = address
	}
}
