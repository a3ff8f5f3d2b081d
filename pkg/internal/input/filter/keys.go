package filter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// value is one thing that a key holds on a VM.
type value struct {
	// texts has one element, except in a collection.
	texts []string
	// collection is a map or an inner list, which only = and : look into.
	collection bool
	missing    bool
	boolean    bool
}

func scalar(s string) value { return value{texts: []string{s}} }

func single(s string) []value { return []value{scalar(s)} }

var absent = []value{{texts: []string{""}, missing: true}}

// each gives a value for every element of a list. An empty list is absent.
func each[Element any](list []Element, valueOf func(Element) value) []value {
	if len(list) == 0 {
		return absent
	}
	values := make([]value, len(list))
	for i, element := range list {
		values[i] = valueOf(element)
	}
	return values
}

type getter func(vm *fleet.VM) []value

var getters = map[string]getter{
	"name":                   func(vm *fleet.VM) []value { return single(vm.Name) },
	"selfLink":               func(vm *fleet.VM) []value { return single(string(vm.ZoneLink) + "/instances/" + vm.Name) },
	"status":                 func(vm *fleet.VM) []value { return single(string(cmp.Or(vm.StatusAsRead, vm.Status))) },
	"zone":                   func(vm *fleet.VM) []value { return single(string(vm.ZoneLink)) },
	"zone.basename()":        func(vm *fleet.VM) []value { return single(vm.Zone) },
	"machineType":            func(vm *fleet.VM) []value { return single(string(vm.MachineTypeLink)) },
	"machineType.basename()": func(vm *fleet.VM) []value { return single(vm.MachineType) },
	"tags.items":             func(vm *fleet.VM) []value { return each(vm.Tags, scalar) },
	"labels": func(vm *fleet.VM) []value {
		if len(vm.Labels) == 0 {
			return absent
		}
		return []value{{texts: slices.AppendSeq(slices.Collect(maps.Keys(vm.Labels)), maps.Values(vm.Labels)), collection: true}}
	},
	"disks.licenses":            func(vm *fleet.VM) []value { return each(vm.DiskLicenses, licensesOfDisk) },
	affinitiesKey:               affinities(func(fleet.Affinity) value { return value{texts: []string{"key"}, collection: true} }),
	affinitiesKey + ".key":      affinities(func(a fleet.Affinity) value { return scalar(a.Key) }),
	affinitiesKey + ".operator": affinities(func(a fleet.Affinity) value { return scalar(string(a.Operator)) }),
	affinitiesKey + ".values":   affinities(func(a fleet.Affinity) value { return value{texts: a.Values, collection: true} }),
}

const affinitiesKey = "scheduling.nodeAffinities"

func affinities(part func(fleet.Affinity) value) getter {
	return func(vm *fleet.VM) []value { return each(vm.Affinities, part) }
}

func licensesOfDisk(licenses []string) value {
	if len(licenses) == 0 {
		return absent[0]
	}
	return value{texts: licenses, collection: true}
}

var schedulingFields = []string{
	"automaticRestart", "availabilityDomain", "hostErrorTimeoutSeconds", "instanceTerminationAction", "locationHint",
	"minNodeCpus", "onHostMaintenance", "preemptible", "provisioningModel", "skipGuestOsShutdown",
}

// scheduling reads the raw JSON, where false and missing are not the same.
func scheduling(field string) getter {
	return func(vm *fleet.VM) []value {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(vm.Scheduling, &fields)
		switch raw := string(fields[field]); raw {
		case "", "null":
			return absent
		case "true":
			return []value{{texts: []string{"True"}, boolean: true}}
		case "false":
			return []value{{texts: []string{"False"}, boolean: true}}
		default:
			return single(strings.Trim(raw, `"`))
		}
	}
}

var (
	labelKey  = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\pN_-]*$`)
	snakeCase = regexp.MustCompile(`_[a-z]`)
	// Quotes around a dot would make it part of a name, and [] goes only after a list.
	quotedPart = regexp.MustCompile(`(^|\.)(?:"([^".]+)"|'([^'.]+)')`)
	listMark   = regexp.MustCompile(`^(tags\.items|disks|scheduling\.node_?[aA]ffinities)\[\]`)
)

// lookUp returns a key's usual spelling and how to read it.
func lookUp(typed string) (string, getter, error) {
	key := quotedPart.ReplaceAllString(typed, "$1$2$3")
	key = listMark.ReplaceAllString(key, "$1")
	if label, isLabel := strings.CutPrefix(key, "labels."); isLabel {
		if !labelKey.MatchString(label) {
			return "", nil, fmt.Errorf("%q is not a label key, which is in lower case", label)
		}
		return key, func(vm *fleet.VM) []value {
			if content, labelled := vm.Labels[label]; labelled {
				return single(content)
			}
			return absent
		}, nil
	}
	key = snakeCase.ReplaceAllStringFunc(key, func(s string) string { return strings.ToUpper(s[1:]) })
	if read, known := getters[key]; known {
		return key, read, nil
	}
	known := slices.Collect(maps.Keys(getters))
	for _, field := range schedulingFields {
		known = append(known, "scheduling."+field)
		if key == "scheduling."+field {
			return key, scheduling(field), nil
		}
	}
	if near := text.Near(key, known); len(near) > 0 {
		return "", nil, fmt.Errorf("there is no key %s (did you mean %s?)", typed, near[0])
	}
	const supported = "name, zone, status, machineType, labels.KEY, tags.items, disks.licenses or scheduling.FIELD"
	return "", nil, fmt.Errorf("%s is not a supported key: use %s", typed, supported)
}
