package replicas

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func withVMs(labels map[string]string) (*inventory.Inventory, func(name string) fleet.Ref) {
	ref := func(name string) fleet.Ref { return fleet.Ref{Project: "p", Zone: "z", Name: name} }
	known := inventory.New(nil)
	for name, ha := range labels {
		known.VMs[ref(name)] = &fleet.VM{Ref: ref(name), Labels: map[string]string{"ha": ha}}
	}
	return known, ref
}

func TestAVMIsInEverySetThatAnySourceFinds(t *testing.T) {
	known, ref := withVMs(map[string]string{"a": "", "b": "", "c": ""})
	backends := func(context.Context, *search) ([]set, error) {
		return []set{
			{plan.PartnerSet{Name: "backend web"}, []fleet.Ref{ref("a"), ref("c")}},
			{plan.PartnerSet{Name: "backend of others"}, []fleet.Ref{ref("c"), ref("d")}},
		}, nil
	}
	defer func(own []source) { sources = own }(sources)
	sources = []source{declared, backends}
	subjects := []plan.Subject{{Ref: ref("a"), HAGroup: "sql"}, {Ref: ref("b"), HAGroup: "sql"}}
	members, err := Resolve(t.Context(), known, subjects, "")
	want := map[string][]fleet.Ref{"sql": {ref("a"), ref("b")}, "backend web": {ref("a"), ref("c")}}
	if err != nil || !reflect.DeepEqual(members, want) || len(subjects[0].PartnerSets) != 2 || len(subjects[1].PartnerSets) != 1 {
		t.Fatalf("got %v and %+v (%v)", members, subjects, err)
	}
	entry := plan.Entry{Ref: ref("a"), PartnerSets: subjects[0].PartnerSets}
	if partners := (&plan.Plan{PartnerMembers: members}).PartnersOf(entry.Item()); !slices.Equal(partners, []fleet.Ref{ref("b"), ref("c")}) {
		t.Errorf("the partners of a are %v", partners)
	}
}
