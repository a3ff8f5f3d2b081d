package testbed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// Outcome is how a command ended, with checks of its JSON.
type Outcome struct {
	Result
	T *testing.T
}

// Entries has the items of every kind but node groups.
func (r Outcome) Entries() []Entry {
	r.T.Helper()
	report := r.Report(r.T)
	return slices.Concat(report.Instances, report.InstanceTemplates, report.InstanceGroups, report.NodePools)
}

// Entry finds one by its name.
func (r Outcome) Entry(name string) Entry {
	r.T.Helper()
	entries := r.Entries()
	at := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if at < 0 {
		r.T.Fatalf("%s is not in:\n%s", name, r.Stdout)
	}
	return entries[at]
}

// Gave checks every entry's outcome, or in a plan its action, in order of name.
func (r Outcome) Gave(want string) Outcome {
	r.T.Helper()
	var got []string
	for _, e := range r.Entries() {
		got = append(got, e.Name+"="+cmp.Or(e.Outcome, e.Action))
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		r.T.Errorf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, r.Stderr)
	}
	return r
}

// Found checks an entry's blockers and warnings, as "code" and "code?".
func (r Outcome) Found(name, want string) Outcome {
	r.T.Helper()
	var got []string
	for _, f := range r.Entry(name).Findings {
		if suffix, shown := map[string]string{"blocker": "", "warning": "?"}[f.Severity]; shown {
			got = append(got, f.Code+suffix)
		}
	}
	slices.Sort(got)
	if strings.Join(slices.Compact(got), " ") != want {
		r.T.Errorf("%s has findings %q, want %q: %+v", name, got, want, r.Entry(name).Findings)
	}
	return r
}

// Says checks that the output has each phrase, however it is wrapped.
func (r Outcome) Says(phrases ...string) Outcome {
	r.T.Helper()
	all := strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			r.T.Errorf("the output lacks %q:\n%s\n%s", phrase, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Count counts the entries with an outcome, or in a plan an action.
func (r Outcome) Count(verdict string) int {
	r.T.Helper()
	return len(slices.DeleteFunc(r.Entries(), func(e Entry) bool { return cmp.Or(e.Outcome, e.Action) != verdict }))
}

// Changes checks the node groups of a plan, as "name:action:nodes".
func (r Outcome) Changes(want string) Outcome {
	r.T.Helper()
	var got []string
	for _, group := range r.Report(r.T).NodeGroups {
		got = append(got, fmt.Sprint(group.Name, ":", group.Action, ":", group.Nodes))
	}
	if strings.Join(got, " ") != want {
		r.T.Errorf("the node groups are %q, want %q\n%s", got, want, r.Stderr)
	}
	return r
}

// Report is the part of a plan's or run's JSON that tests look at.
type Report struct {
	RunID, Digest, State                                    string
	Instances, InstanceTemplates, InstanceGroups, NodePools []Entry
	NodeGroups                                              []NodeGroup
	Cost                                                    *Cost
	Command                                                 string
	Drain                                                   struct {
		EmptiedNodes, StayingNodes []struct{ Name, Reason string }
		MonthlySaving              float64
	}
}

// NodeGroup is one whose nodes a plan or run changes, or that size proposes.
type NodeGroup struct {
	Entry
	NodeType                                                               string
	Nodes                                                                  int
	SharedWith, BoughtNodes, EmptyNodes, DeletedNodes, NodeNames, Commands []string
}

// Cost is that of a Report.
type Cost struct {
	Source                                    string
	MonthlyNow, MonthlyAfter, MonthlyLicenses float64
	Nodes, PhysicalCores, PercentOfCpus       int
}

// Decode reads the output of --format json into whatever part of it a test looks at.
func Decode[Part any](r Outcome) (part Part) {
	r.T.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &part); err != nil {
		r.T.Fatalf("%v in:\n%s\n%s", err, r.Stdout, r.Stderr)
	}
	return part
}

// Entry is one resource of a Report.
type Entry struct {
	Project, Zone, Name, Action, Outcome, Cause, Reason string
	CurrentNodeGroup, CurrentNode, ServerID             string
	DowntimeSeconds, ReadySeconds                       float64
	PartnerSets                                         []struct{ Name, Kind, Evidence string }
	Health                                              []struct{ Check, Result string }
	Findings                                            []struct{ Code, Severity, Message, Remedy string }
	AddressChanges                                      []struct{ Old, New string }
	ReservedAddresses                                   []struct{ Name, Address string }
	Status                                              string
	Before, After                                       Settings
	ReadBack                                            *struct {
		Status   string
		Settings Settings
	}
	Steps                          []struct{ Began, Ended time.Time }
	Hooks                          []struct{ Hook, Error string }
	RecoveryCommands, LiftCommands []string
}

// Settings are the part of a VM's that tests look at.
type Settings struct {
	NodeAffinities []struct{ Values []string }
	MachineType    string
}

// Report decodes the output of --format json.
func (r Result) Report(t testing.TB) Report {
	t.Helper()
	var report Report
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v in:\n%s\n%s", err, r.Stdout, r.Stderr)
	}
	return report
}
