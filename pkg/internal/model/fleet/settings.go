package fleet

import (
	"fmt"
	"slices"
	"strings"
)

// The labels that every node has.
const (
	KeyNodeGroup = "compute.googleapis.com/node-group-name"
	KeyNode      = "compute.googleapis.com/node-name"
	KeyProject   = "compute.googleapis.com/project"
)

// Operator says whether an affinity's values are wanted or avoided.
type Operator string

// The operators of the Compute API.
const (
	In    Operator = "IN"
	NotIn Operator = "NOT_IN"
)

// Affinity is one condition on a node's labels.
type Affinity struct {
	Key      string   `json:"key"`
	Operator Operator `json:"operator"`
	Values   []string `json:"values"`
}

// Accepts reports whether a node with these labels meets the condition.
func (a Affinity) Accepts(labels map[string]string) bool {
	value, labelled := labels[a.Key]
	return (labelled && slices.Contains(a.Values, value)) != (a.Operator == NotIn)
}

// Affinities are conditions that must all hold. None means shared hosts.
type Affinities []Affinity

// Equal ignores order and repeats, as the scheduler does.
func (as Affinities) Equal(other Affinities) bool {
	identical := slices.EqualFunc(as, other, func(a, b Affinity) bool {
		return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
	})
	if identical || len(as) == 0 || len(other) == 0 {
		return identical
	}
	return slices.Equal(as.Canonical(), other.Canonical())
}

// Canonical gives the same terms for equal affinities.
func (as Affinities) Canonical() []string {
	terms := make([]string, len(as))
	for i, a := range as {
		terms[i] = fmt.Sprintf("%q %s %q", a.Key, a.Operator, slices.Compact(slices.Sorted(slices.Values(a.Values))))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// Wanted lists the values that IN conditions ask of a key.
func (as Affinities) Wanted(key string) []string {
	var values []string
	for _, a := range as {
		if a.Key == key && a.Operator == In {
			values = append(values, a.Values...)
		}
	}
	return values
}

// Narrowed returns the affinities with these as the only values that they want of a key.
func (as Affinities) Narrowed(key string, values ...string) Affinities {
	wants := func(a Affinity) bool { return a.Key == key && a.Operator == In }
	at := slices.IndexFunc(as, wants)
	if at < 0 {
		at = len(as)
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(as), wants), at, Affinity{Key: key, Operator: In, Values: values})
}

// Avoiding returns the affinities with these nodes ruled out as well.
func (as Affinities) Avoiding(nodes ...string) Affinities {
	avoids := func(a Affinity) bool { return a.Key == KeyNode && a.Operator == NotIn }
	nodes = slices.Clone(nodes)
	for _, a := range as {
		if avoids(a) {
			nodes = append(nodes, a.Values...)
		}
	}
	slices.SortFunc(nodes, CompareNames)
	return append(slices.DeleteFunc(slices.Clone(as), avoids), Affinity{Key: KeyNode, Operator: NotIn, Values: slices.Compact(nodes)})
}

// Mentions reports whether any condition is about the key.
func (as Affinities) Mentions(key string) bool {
	return slices.ContainsFunc(as, func(a Affinity) bool { return a.Key == key })
}

// UsesLabels reports whether any condition is about a node template's own labels.
func (as Affinities) UsesLabels() bool {
	return slices.ContainsFunc(as, func(a Affinity) bool {
		return a.Key != KeyNodeGroup && a.Key != KeyNode && a.Key != KeyProject
	})
}

// Owner is the project whose nodes are searched for a VM of the given project.
func (as Affinities) Owner(vmProject string) string {
	if owners := as.Wanted(KeyProject); len(owners) > 0 {
		return owners[0]
	}
	return vmProject
}

func (as Affinities) String() string { return as.describe(",", ", ") }

// Spaced is String for prose, in which a long list has to wrap.
func (as Affinities) Spaced() string { return as.describe(", ", "; ") }

func (as Affinities) describe(betweenValues, betweenTerms string) string {
	if len(as) == 0 {
		return "shared hosts"
	}
	shortKeys := map[string]string{KeyNodeGroup: "group", KeyNode: "node", KeyProject: "project"}
	terms := make([]string, len(as))
	for i, a := range as {
		values := strings.Join(a.Values, betweenValues)
		if short, builtIn := shortKeys[a.Key]; builtIn && a.Operator == In {
			terms[i] = short + " " + values
		} else {
			terms[i] = fmt.Sprintf("%s %s [%s]", a.Key, a.Operator, values)
		}
	}
	return strings.Join(terms, betweenTerms)
}

// Maintenance is what a VM does when its host is serviced.
type Maintenance string

// The values of scheduling.onHostMaintenance.
const (
	Migrate   Maintenance = "MIGRATE"
	Terminate Maintenance = "TERMINATE"
)

// Settings are the only fields of a VM that a move may change.
type Settings struct {
	Affinities     Affinities  `json:"nodeAffinities,omitempty"`
	MinNodeCPUs    int         `json:"minNodeCpus,omitempty"`
	Maintenance    Maintenance `json:"onHostMaintenance,omitempty"`
	MinCPUPlatform string      `json:"minCpuPlatform,omitempty"`
	// Type is the machine type. A plan has it only where the move changes it, and an empty one matches any.
	Type string `json:"machineType,omitempty"`
}

// SoleTenant reports whether the settings put a VM on nodes.
func (s Settings) SoleTenant() bool { return len(s.Affinities) > 0 }

// SameScheduling compares the fields that setScheduling writes.
func (s Settings) SameScheduling(other Settings) bool {
	return s.MinNodeCPUs == other.MinNodeCPUs && s.Maintenance == other.Maintenance && s.Affinities.Equal(other.Affinities)
}

// SameType compares the machine types, if both settings have one.
func (s Settings) SameType(other Settings) bool {
	return s.Type == other.Type || s.Type == "" || other.Type == ""
}

// Like returns the settings without their machine type, unless the others have one.
func (s Settings) Like(other Settings) Settings {
	if other.Type == "" {
		s.Type = ""
	}
	return s
}

func (s Settings) Equal(other Settings) bool {
	return s.MinCPUPlatform == other.MinCPUPlatform && s.SameType(other) && s.SameScheduling(other)
}

func (s Settings) String() string {
	parts := []string{s.Affinities.String()}
	if s.MinNodeCPUs > 0 {
		parts = append(parts, fmt.Sprintf("minNodeCpus %d", s.MinNodeCPUs))
	}
	if s.Maintenance != "" {
		parts = append(parts, "onHostMaintenance "+string(s.Maintenance))
	}
	if s.MinCPUPlatform != "" {
		parts = append(parts, "minCpuPlatform "+s.MinCPUPlatform)
	}
	if s.Type != "" {
		parts = append(parts, "machineType "+s.Type)
	}
	return strings.Join(parts, ", ")
}

// HasList reports whether the affinities are those of a spread: a group, and some of its nodes.
// A node that the user has chosen comes alone.
func (as Affinities) HasList() bool {
	choosesGroup := func(a Affinity) bool { return a.Key != KeyNode && a.Key != KeyProject }
	return len(as.Wanted(KeyNode)) > 0 && slices.ContainsFunc(as, choosesGroup)
}
