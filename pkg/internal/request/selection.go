package request

import (
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/filter"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Selection says which VMs the user means.
type Selection struct {
	Project string
	// Zone narrows. DefaultZone applies to bare names only.
	Zone, DefaultZone string
	// Rows are the VMs that were named. With none, the whole project is selected.
	Rows   []Row
	Filter *filter.Filter
	// Want applies to VMs that are selected without a row.
	Want               plan.Want
	WaveLabel, HALabel string
	// Terraform marks the VMs that a state file manages, with their addresses.
	Terraform State
	// ChooseZone asks about a bare name that is in several zones; nil if nobody can answer.
	ChooseZone func(name string, zones []string) (string, error)
	Note       func(message string)
}

// ErrNoProject is returned when nothing says which project is meant.
var ErrNoProject = fleet.BadInput("no project is set. Pass --project, or run `gcloud config set project PROJECT`.")

// LacksProject reports whether some VM's project is not known. Select requires that it is.
func (sel Selection) LacksProject() bool {
	return sel.Project == "" && (len(sel.Rows) == 0 || slices.ContainsFunc(sel.Rows, func(row Row) bool { return row.Project == "" }))
}

// MatchedNothing is the error for a selection that has found no VM in the project.
func (sel Selection) MatchedNothing(project string) error {
	var narrowing []string
	if sel.Zone != "" {
		narrowing = append(narrowing, "--zone")
	}
	if sel.Filter != nil {
		narrowing = append(narrowing, "--filter")
	}
	if len(narrowing) == 0 {
		return fleet.BadInput("project %s has no VMs. Check --project.", project)
	}
	return fleet.BadInput("no VM matches the selection. Check %s against `soletenant list`.", strings.Join(narrowing, " and "))
}

// ErrNoSelection is returned when nothing says which VMs are meant.
var ErrNoSelection = fleet.BadInput("no VMs were given. Name them, or pass --from-file, --filter, --terraform-state or --all.")
