package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// Check is what verify found of one item.
type Check struct {
	NodeLocation
	Findings diag.Findings
	// Stranded is set for a VM that the run left down or unknown, and that is still not running.
	Stranded bool
}

// CheckOf is the check of an item that differs in one way, or with "" in none.
func CheckOf(name, difference string) Check {
	if difference == "" {
		return Check{}
	}
	return Check{Findings: diag.Findings{{Code: diag.Drift, Severity: diag.Blocker, Message: name + " is not as asked: " + difference + "."}}}
}

// Differs reports whether the item is not as the run left it. A note is about what no run can hold still.
func (c Check) Differs() bool {
	return slices.ContainsFunc(c.Findings, func(f diag.Finding) bool { return f.Severity != diag.Note })
}
