package drain

import (
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func TestAVMIsKeptFromItsPartnersInEverySet(t *testing.T) {
	ref := func(name string) fleet.Ref { return fleet.Ref{Project: "p", Zone: "z", Name: name} }
	snapshot := fleet.NewSnapshot(time.Time{})
	snapshot.Machines[fleet.Ref{Zone: "z", Name: "n2-standard-8"}] = fleet.Reading[fleet.Machine]{Value: fleet.Machine{CPUs: 8, MemoryMB: 8192}}
	group := &fleet.NodeGroup{Ref: ref("prod"), Hardware: fleet.Hardware{NodeType: "n2-node", Size: fleet.Shape{CPUs: 80, MemoryMB: 81920, VMs: 10}}}
	inGroup := fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{"prod"}}}}
	for _, name := range []string{"db", "replica", "witness"} {
		resident := fleet.Resident{Ref: ref(name), Shape: fleet.Shape{CPUs: 8, MemoryMB: 8192, VMs: 1}}
		group.Nodes = append(group.Nodes, fleet.Node{Name: "of-" + name, Residents: []fleet.Resident{resident}})
		snapshot.VMs[ref(name)] = &fleet.VM{Ref: ref(name), ID: name, Status: fleet.Running, Settings: inGroup, Traits: fleet.Traits{MachineType: "n2-standard-8"}}
	}
	group.Nodes = append(group.Nodes, fleet.Node{Name: "empty"})
	snapshot.Groups["p"] = fleet.Reading[[]*fleet.NodeGroup]{Value: []*fleet.NodeGroup{group}}

	sets := plan.Sets{
		"backend": {PartnerSet: plan.DeclaredSet("backend"), Members: []fleet.Ref{ref("db"), ref("replica")}},
		"disk":    {PartnerSet: plan.DeclaredSet("disk"), Members: []fleet.Ref{ref("db"), ref("witness")}},
	}
	evacuated := Evacuate(snapshot, plan.Request{
		Subjects: []plan.Subject{{Ref: ref("db"), PartnerSets: sets.ByMember()[ref("db")].ApartIf(plan.Want{}.KeepsApart)}},
		Header:   plan.Plan{Sets: sets},
	}, Draining{Nodes: fleet.NodeSet{ref("prod"): {"of-db"}}})

	db := evacuated.Subjects[0]
	for _, node := range group.Nodes {
		if group.Selects(db.Eviction.Pin, node.Name) != (node.Name == "empty") {
			t.Errorf("the pin %v is wrong about %s (%v)", db.Eviction.Pin, node.Name, db.Objections)
		}
	}
}
