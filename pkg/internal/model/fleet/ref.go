// Package fleet holds the plain values that the other packages exchange: VMs,
// node groups, affinities, the snapshot that a plan is made from, and the
// classes of error.
package fleet

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Ref names a zonal resource: a VM or a node group.
type Ref struct {
	Project string `json:"project"`
	Zone    string `json:"zone"`
	Name    string `json:"name"`
}

func (r Ref) String() string { return r.Project + "/" + r.Zone + "/" + r.Name }

// Region is the region of the reference's zone.
func (r Ref) Region() string {
	return r.Zone[:max(0, strings.LastIndex(r.Zone, "-"))]
}

// Compare orders references by project, zone and name, with web-2 before web-10.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Project, other.Project), cmp.Compare(r.Zone, other.Zone), CompareNames(r.Name, other.Name))
}

// CompareNames orders names by their text, and a trailing number by its value.
func CompareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(
		cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)),
		cmp.Compare(len(a), len(b)),
		cmp.Compare(a, b))
}

// Link is a resource's URL or relative path. Links are parsed, never fetched.
type Link string

// Name is the link's last segment.
func (l Link) Name() string {
	if l == "" {
		return ""
	}
	return path.Base(string(l))
}

// Part returns the segment that follows a collection, such as "zones".
func (l Link) Part(collection string) string {
	segments := strings.Split(string(l), "/")
	first := max(0, slices.Index(segments, "projects"))
	for i := first; i+1 < len(segments); i++ {
		if segments[i] == collection {
			return segments[i+1]
		}
		// Skip the value, which may be spelt like a collection.
		if segments[i] != "global" {
			i++
		}
	}
	return ""
}

// Ref reads the link as a zonal resource.
func (l Link) Ref() Ref {
	return Ref{Project: l.Part("projects"), Zone: l.Part("zones"), Name: l.Name()}
}

// LongestName is the limit on most resource names.
const LongestName = 63

// DerivedName appends a suffix, shortening the base so that the result fits.
func DerivedName(base, suffix string, longest int) string {
	return strings.TrimRight(base[:min(len(base), longest-len(suffix))], "-") + suffix
}

// IsProjectNumber tells a project's number from its id.
func IsProjectNumber(project string) bool {
	return project != "" && strings.Trim(project, "0123456789") == ""
}

// InstanceLink names a VM whatever gcloud's project and zone are.
func (r Ref) InstanceLink() Link { return r.ZonePlace().Collection("instances", r.Name) }

// NamesOf gives the bare names.
func NamesOf(refs []Ref) []string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
	}
	return names
}
