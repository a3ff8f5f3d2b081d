package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Near returns up to three of the known names that look like a typo of name,
// closest first.
func Near(name string, known []string) []string {
	limit := min(3, max(1, len(name)/3))
	distances := map[string]int{}
	var near []string
	for _, candidate := range known {
		if _, seen := distances[candidate]; seen {
			continue
		}
		distances[candidate] = EditDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distances[candidate] <= limit {
			near = append(near, candidate)
		}
	}
	slices.SortFunc(near, func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return near[:min(len(near), 3)]
}

// EditDistance is Levenshtein's, except that it is 1 if all that differs is two swapped neighbours.
func EditDistance(a, b string) int {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] && a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
			return 1
		}
	}
	return levenshtein.Distance(a, b, nil)
}

// Suggest returns " Did you mean x?", or nothing when no name is near.
func Suggest(name string, known []string) string {
	near := Near(name, known)
	if len(near) == 0 {
		return ""
	}
	return " Did you mean " + strings.Join(near, " or ") + "?"
}
