// Package filtertest holds what real gcloud selects from a simulated fleet. The
// filter's unit tests rely on it, and `make test-peers` confirms it.
package filtertest

import (
	_ "embed"
	"strings"
)

// Fleet is a simulator's world.
//
//go:embed fleet.yaml
var Fleet string

//go:embed selections.txt
var selections string

// Selection is a filter, and the sorted names of the VMs that it selects.
type Selection struct {
	Expression string
	Names      []string
}

// Selections returns every recorded selection from Fleet.
func Selections() (all []Selection) {
	for line := range strings.Lines(selections) {
		expression, names, _ := strings.Cut(line, " ->")
		all = append(all, Selection{strings.TrimSpace(expression), strings.Fields(names)})
	}
	return all
}
