package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

type listedVM struct {
	plan.LabelledEntry
	Tenancy string `json:"tenancy"`
	// CanMove is false only if something would block a move to nodes.
	CanMove bool `json:"canMove"`
	// SelfLink is empty for a VM that was not found.
	SelfLink string `json:"selfLink,omitempty"`
}

const apiRoot = "https://www.googleapis.com/compute/v1/"

func listVM(e plan.LabelledEntry) listedVM {
	listed := listedVM{LabelledEntry: e, Tenancy: "shared", CanMove: e.Action != plan.Blocked}
	if e.Before.SoleTenant() {
		listed.Tenancy = "sole-tenant"
	}
	if e.ID != "" {
		listed.SelfLink = apiRoot + string(e.InstanceLink())
	}
	return listed
}

func listVMs(entries []plan.LabelledEntry, view View) ([]listedVM, error) {
	listed := make([]listedVM, len(entries))
	for i, e := range entries {
		listed[i] = listVM(e)
	}
	return arranged(listed, view)
}

// URIs reports only the links of VMs, one to a line or as a JSON list. They must all exist.
func URIs(entries []plan.LabelledEntry, view View) (*Document, error) {
	listed, err := listVMs(entries, view)
	links := []string{}
	for i := range listed {
		links = append(links, listed[i].SelfLink)
	}
	return &Document{data: marshal(links), plain: links}, err
}

// List reports VMs, their tenancy and whether they could move.
func List(entries []plan.LabelledEntry, view View) (*Document, error) {
	listed, err := listVMs(entries, view)
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{}
	for i := range listed {
		p.Instances = append(p.Instances, listed[i].Entry)
	}
	return &Document{
		title: "VMs", event: "list", rows: rowSource{lists: []string{"instances"}, fields: fieldsOf[listedVM]()},
		data: marshal(struct {
			SchemaVersion int        `json:"schemaVersion"`
			Instances     []listedVM `json:"instances"`
		}{SchemaVersion, listed}),
		records: func() [][]string {
			records := [][]string{batchHeader("tenancy", "licenses")}
			for i := range listed {
				records = append(records, batchRecord(&listed[i].Entry, listed[i].Tenancy, licenseNames(listed[i].Licenses, " ")))
			}
			return records
		},
		sections: func(review bool) []section {
			if len(entries) == 0 {
				return []section{{Text: []string{"There are no VMs."}}}
			}
			columns := []column{{Name: "TYPE", Spare: true}, {Name: "STATUS", Spare: true}, {Name: "TENANCY"}, {Name: "NODE"}, {Name: "CAN MOVE", Toned: true}}
			columns = append(columns, column{Name: "LICENCES", Spare: true})
			if review {
				columns = append(columns, column{Name: "SERVER ID"})
			}
			vms := vmTable(p, columns, func(i int) []cell {
				vm := &listed[i]
				canMove := "yes"
				switch vm.Action {
				case plan.Blocked:
					canMove = "no"
				case plan.None:
					canMove = ""
				}
				return textCells(vm.MachineType, string(vm.Status), vm.Tenancy, vm.Node, canMove, licenseNames(vm.Licenses, ","), vm.ServerID)[:len(columns)]
			})
			inTheWay := groupFindings(p).section("What is in the way", diag.Blocker, diag.Warning)
			return slices.Concat([]section{{Table: vms}}, licenseSection(listed, newLabeller(p.Instances)), inTheWay)
		},
	}, nil
}

func licenseNames(licenses []fleet.Link, separator string) string {
	names := make([]string, len(licenses))
	for i, license := range licenses {
		names[i] = license.Name()
	}
	return strings.Join(names, separator)
}

// licenseSection lists the licences that someone pays for, since a narrow table has no room for its column.
func licenseSection(listed []listedVM, names labeller) []section {
	const heading = "licences"
	licenses := &grouper{}
	for i := range listed {
		for _, license := range listed[i].Licenses {
			terms, how := catalog.TermsOf(license), ", your own."
			if terms.PayAsYouGo() {
				how = ", pay as you go."
			}
			if terms.Product != "" {
				licenses.add(names.label(&listed[i].Entry), diag.Finding{Severity: heading, Message: license.Name() + how})
			}
		}
	}
	return licenses.section("Licences", heading)
}

type runSummary struct {
	RunID    string                  `json:"runId"`
	State    string                  `json:"state"`
	Began    time.Time               `json:"began,omitzero"`
	Projects []string                `json:"projects,omitempty"`
	Outcomes map[journal.Outcome]int `json:"outcomes,omitempty"`
	Error    string                  `json:"error,omitempty"`
}

// Runs reports the runs of a state folder, newest first. Whatever the view leaves out, it tells of every VM that is down.
func Runs(listed []journal.Listed, options RunOptions, view View) (*Document, error) {
	summaries := []runSummary{}
	runs := &table{Columns: []column{{Name: "RUN"}, {Name: "STATE", Toned: true}, {Name: "PROJECTS", Spare: true}, {Name: "OUTCOMES"}}}
	var notes []string
	var alarms []section
	for _, l := range slices.Backward(listed) {
		s := runSummary{RunID: l.ID, State: "damaged"}
		if l.Err != nil {
			s.Error, notes = l.Err.Error(), append(notes, l.Err.Error()+".")
		} else {
			s.State, s.Began, s.Projects, s.Outcomes = stateOf(l.Run), l.Run.Began, l.Run.Plan.Projects(), countOutcomes(l.Run)
			alarms = append(alarms, newRunResult(l.Run, options).alarm()...)
		}
		summaries = append(summaries, s)
	}
	summaries, err := arranged(summaries, view)
	for _, s := range summaries {
		runs.add(textCells(s.RunID, s.State, strings.Join(s.Projects, ","), cmp.Or(describeOutcomes(s.Outcomes), "-"))...)
	}
	if len(listed) == 0 {
		notes = []string{"There are no runs yet in " + options.Store + ". Another folder or bucket is named with --state-dir."}
	}
	return &Document{
		title: "Runs", event: "runs", rows: rowSource{lists: []string{"runs"}, fields: fieldsOf[runSummary]()},
		data: marshal(struct {
			SchemaVersion int          `json:"schemaVersion"`
			Runs          []runSummary `json:"runs"`
		}{SchemaVersion, summaries}),
		records: func() [][]string {
			return append([][]string{{"run_id", "state", "projects", "outcomes"}}, runs.texts()...)
		},
		sections: func(bool) []section { return append([]section{{Table: runs}, {Text: notes}}, alarms...) },
	}, err
}

// Version reports the version, for a projection.
func Version(version string) *Document {
	return &Document{data: marshal(map[string]string{"version": version})}
}
