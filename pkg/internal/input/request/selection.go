package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/input/filter"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Selection says which VMs the user means.
type Selection struct {
	// ConvertFrom, if not empty, has the only series whose VMs are to change their machine type.
	ConvertFrom []string
	// Project and DefaultZone are gcloud's, and apply to what a name leaves out.
	Project, DefaultZone string
	// Projects and Zones narrow, and are searched for bare names. Either may be empty.
	Projects, Zones []string
	// Parents are folders and organisations. Their projects are added to Projects before anything is selected.
	Parents []fleet.Parent
	// ZoneFlag is the flag that gave the zones.
	ZoneFlag string
	// Rows are the VMs that were named. With none, whole projects are selected.
	Rows   []Row
	Filter *filter.Filter
	// All is set if whole projects were asked for. On then narrows those, as it does rows; by itself it reaches any project.
	All bool
	On  NodeNames
	// Want applies to VMs that are selected without a row.
	Want               plan.Want
	WaveLabel, HALabel string
	// OnlyLooks is set for a command that plans no change, to which a VM too many does no harm.
	OnlyLooks bool
	// Terraform marks the VMs that a state file manages, with their addresses.
	Terraform State
	// ChoosePlace asks which of some namesakes a row means; nil if nobody can answer. places describes them.
	ChoosePlace func(row Row, namesakes []fleet.Ref, places []string) (fleet.Ref, error)
	Note        func(message string)
}

// NodeNames names nodes, or node groups for all their nodes. With both, a node has to be in each.
type NodeNames struct{ Nodes, Groups []string }

// IsSet reports whether any were named.
func (n NodeNames) IsSet() bool { return len(n.Nodes)+len(n.Groups) > 0 }

// LacksProject reports whether some VM's project is not known. Select requires that it is.
func (sel Selection) LacksProject() bool {
	needed := len(sel.Rows) == 0 || slices.ContainsFunc(sel.Rows, func(row Row) bool { return row.Project == "" })
	return needed && sel.Project == "" && len(sel.Projects)+len(sel.Parents) == 0
}

// IsAllOutside reports whether VMs are named, each with a project's id that is not this one.
func (sel Selection) IsAllOutside(project string) bool {
	mayBeInside := func(row Row) bool {
		return row.Project == "" || row.Project == project || fleet.IsProjectNumber(row.Project) || fleet.IsProjectNumber(project)
	}
	return len(sel.Rows) > 0 && !slices.ContainsFunc(sel.Rows, mayBeInside)
}

// Covers reports whether a VM, as far as its reference tells, is within the projects and zones.
func (sel Selection) Covers(ref fleet.Ref) bool {
	within := func(value string, only []string) bool {
		return value == "" || len(only) == 0 || slices.Contains(only, value)
	}
	return within(ref.Project, sel.Projects) && within(ref.Zone, sel.Zones)
}

// Places lists where a VM may be. A place without a location is a whole project.
func (sel Selection) Places(ref fleet.Ref) (places []fleet.Place) {
	choices := func(given string, only []string, fallback string) []string {
		if given == "" && len(only) > 0 {
			return only
		}
		return []string{cmp.Or(given, fallback)}
	}
	defaultZone := sel.DefaultZone
	if ref.Name == "" {
		defaultZone = ""
	}
	for _, project := range choices(ref.Project, sel.Projects, sel.Project) {
		for _, zone := range choices(ref.Zone, sel.Zones, defaultZone) {
			places = append(places, fleet.Place{Project: project, Location: zone})
		}
	}
	return places
}

// Narrowing names the flags that limit the places.
func (sel Selection) Narrowing() (flags []string) {
	if len(sel.Parents) > 0 {
		kind, _, _ := strings.Cut(sel.Parents[0].String(), " ")
		flags = append(flags, "--"+kind)
	} else if len(sel.Projects) > 0 {
		flags = append(flags, "--projects")
	}
	if len(sel.Zones) > 0 {
		flags = append(flags, sel.ZoneFlag)
	}
	return flags
}

// MatchedNothing is the error for a selection that has found no VM in the project.
func (sel Selection) MatchedNothing(project string) error {
	narrowing := sel.Narrowing()
	if sel.Filter != nil {
		narrowing = append(narrowing, "--filter")
	}
	if sel.On.IsSet() {
		return diag.BadInput("no selected VM is on those nodes. `soletenant nodes` shows who runs on each.")
	}
	if len(narrowing) == 0 {
		return diag.BadInput("project %s has no VMs. Check --project.", project)
	}
	return diag.BadInput("no VM matches the selection. Check %s against `soletenant list`.", strings.Join(narrowing, " and "))
}

// ErrNoSelection is returned when nothing says which VMs are meant.
var ErrNoSelection = diag.BadInput(
	"no VMs were given. Name them, or pass --from-file, --filter, --terraform-state, --on-node-group or --all. " +
		"`soletenant list` shows the VMs.")
