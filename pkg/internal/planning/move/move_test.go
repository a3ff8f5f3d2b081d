package move

import (
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// nodeSize is the size of every node here, and of every VM.
var nodeSize = fleet.Shape{CPUs: 8, MemoryMB: 8192, VMs: 1}

func ref(name string) fleet.Ref { return fleet.Ref{Project: "p", Zone: "z", Name: name} }

func in(nodeGroup string) fleet.Settings {
	return fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{nodeGroup}}}}
}

// world has a group of one node for each key, with the VM that the value names, if any.
func world(residents map[string]string) *fleet.Snapshot {
	snapshot := fleet.NewSnapshot(time.Time{})
	snapshot.Machines[fleet.Ref{Zone: "z", Name: "n2-standard-8"}] = fleet.Reading[fleet.Machine]{Value: fleet.Machine{CPUs: 8, MemoryMB: 8192}}
	var groups []*fleet.NodeGroup
	for group, name := range residents {
		node := fleet.Node{Name: group + "-1"}
		if name != "" {
			node.Residents = []fleet.Resident{{Ref: ref(name), Shape: nodeSize}}
			snapshot.VMs[ref(name)] = &fleet.VM{Ref: ref(name), ID: name, Status: fleet.Running, Settings: in(group), Traits: fleet.Traits{MachineType: "n2-standard-8"}}
		}
		groups = append(groups, &fleet.NodeGroup{Ref: ref(group), Hardware: fleet.Hardware{NodeType: "n2-node", Size: nodeSize}, Nodes: []fleet.Node{node}})
	}
	snapshot.Groups["p"] = fleet.Reading[[]*fleet.NodeGroup]{Value: groups}
	return snapshot
}

// to gives no HA group, so that the tests hold for partners from any source.
func to(name, nodeGroup, partnerSet string) plan.Subject {
	subject := plan.Subject{Ref: ref(name), Want: plan.Want{Destination: plan.Destination{NodeGroups: []string{nodeGroup}}}}
	if partnerSet != "" {
		subject.PartnerSets = plan.PartnerSets{{Name: partnerSet}}
	}
	return subject
}

// planned gives the plan, and its entries in order with what blocks each.
func planned(t *testing.T, snapshot *fleet.Snapshot, request plan.Request) (*plan.Plan, string) {
	t.Helper()
	p := Plan(snapshot, request)
	var entries []string
	for _, e := range p.Instances {
		entries = append(entries, strings.Join(append([]string{e.Name}, e.Findings.Blockers()...), ":"))
	}
	return p, strings.Join(entries, " ")
}

func TestPartnersKeepTheOrderGiven(t *testing.T) {
	residents := map[string]string{"w": "replica", "x": "primary", "y": "leaver", "free1": "", "free2": ""}
	for want, subjects := range map[string][]plan.Subject{
		"leaver replica primary":      {to("replica", "y", "db"), to("primary", "free1", "db"), to("leaver", "free2", "")},
		"primary replica:no-capacity": {to("replica", "y", "db"), to("primary", "free1", "db")},
	} {
		if _, got := planned(t, world(residents), plan.Request{Subjects: subjects}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARollbackFallsBackOnTheReverseOrder(t *testing.T) {
	forward, _ := planned(t, world(map[string]string{"x": "a", "y": "b", "z": "c", "spare": ""}),
		plan.Request{Subjects: []plan.Subject{to("a", "spare", "db"), to("b", "x", ""), to("c", "y", "db")}})
	subjects := Again(forward.Instances)
	for i := range subjects {
		subjects[i].MovedAt = time.Unix(int64(i), 0)
	}
	moved := world(map[string]string{"spare": "a", "x": "b", "y": "c", "z": ""})
	if _, got := planned(t, moved, plan.Request{Purpose: plan.Reverse, Subjects: subjects}); got != "c b a" {
		t.Errorf("got %s", got)
	}
}

func TestRecheck(t *testing.T) {
	residents := map[string]string{"old": "db", "new": "", "other": "replica"}
	header := plan.Plan{Sets: plan.Sets{"db": {PartnerSet: plan.DeclaredSet("db"), Members: []fleet.Ref{ref("db"), ref("replica")}}}}
	for name, c := range map[string]struct {
		since func(snapshot *fleet.Snapshot, subject *plan.Subject)
		want  string
	}{
		"nothing":            {func(*fleet.Snapshot, *plan.Subject) {}, "db"},
		"someone stopped it": {func(s *fleet.Snapshot, _ *plan.Subject) { s.VMs[ref("db")].Status = fleet.Stopped }, "db:drift"},
		"a later run":        {func(s *fleet.Snapshot, _ *plan.Subject) { s.TakenBy = map[string]string{"p/z/db": "later"} }, "db:drift"},
		"a run on a partner": {func(s *fleet.Snapshot, _ *plan.Subject) {
			s.Claims["p/z/replica"] = fleet.Claim{Reason: fleet.BeingMoved}
		}, "db:busy"},
		"a lost run stopped it": {func(s *fleet.Snapshot, subject *plan.Subject) {
			s.VMs[ref("db")].Status, subject.Prior.Adopted, subject.Owed = fleet.Stopped, true, fleet.Running
		}, "db"},
		"someone stopped it after its recovery": {func(s *fleet.Snapshot, subject *plan.Subject) {
			s.VMs[ref("db")].Status, subject.Prior.Adopted, subject.Prior.Down = fleet.Stopped, true, true
		}, "db:drift"},
	} {
		snapshot := world(residents)
		approved, _ := planned(t, snapshot, plan.Request{Subjects: []plan.Subject{to("db", "new", "db")}, Header: header})
		subjects := Again(approved.Instances)
		c.since(snapshot, &subjects[0])
		if _, got := planned(t, snapshot, plan.Request{Purpose: plan.Recheck, Subjects: subjects, Header: header}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
