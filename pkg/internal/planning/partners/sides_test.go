package partners

import (
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func refsOf(names string) (refs []fleet.Ref) {
	for name := range strings.FieldsSeq(names) {
		refs = append(refs, fleet.Ref{Project: "p", Zone: "z", Name: name})
	}
	return refs
}

func TestListsThatOverlapAreJoined(t *testing.T) {
	standIns := Join([][]fleet.Ref{refsOf("a b"), refsOf("c d"), refsOf("x y"), refsOf("d a")})
	standInOf := func(name string) fleet.Ref { return standIns[refsOf(name)[0]] }
	if standInOf("b") != standInOf("c") || standInOf("x") != standInOf("y") || standInOf("a") == standInOf("x") {
		t.Error(standIns)
	}
}

// A node can match one side of each unit, so the largest sides together must be within a set's limit.
func TestSidesKeepEverySetWithinItsLimit(t *testing.T) {
	for _, lists := range [][]string{{"a b"}, {"a b c"}, {"a b c d e"}, {"a b", "b c", "c d e"}, {"a b c d e f", "d e f", "c d"}} {
		var sets []plan.Set
		for _, list := range lists {
			members := refsOf(list)
			sets = append(sets, plan.Set{PartnerSet: plan.PartnerSet{Name: list, MostOnNode: len(members) / 2}, Members: members})
		}
		sides := Sides(sets, func(fleet.Ref) (Member, bool) { return Member{}, true })
		for _, set := range sets {
			if most := mostOnANode(set, sides); most > set.MostOnNode {
				t.Errorf("%v: %d of %s could share a node", lists, most, set.Name)
			}
		}
	}
}

func mostOnANode(set plan.Set, sides map[fleet.Ref]plan.Side) (most int) {
	onSide, largestOf := map[plan.Side]int{}, map[string]int{}
	for _, member := range set.Members {
		side, hasSide := sides[member]
		if !hasSide {
			most++
			continue
		}
		onSide[side]++
		largestOf[side.Unit] = max(largestOf[side.Unit], onSide[side])
	}
	for _, largest := range largestOf {
		most += largest
	}
	return most
}

func TestOverlappingSetsGetNoMoreSidesThanTheyNeed(t *testing.T) {
	var sets []plan.Set
	for list, most := range map[string]int{"b e f g h": 2, "c d f g h": 2, "b d e": 1} {
		sets = append(sets, plan.Set{PartnerSet: plan.PartnerSet{Name: list, MostOnNode: most}, Members: refsOf(list)})
	}
	slices.SortFunc(sets, func(a, b plan.Set) int { return strings.Compare(a.Name, b.Name) })
	sides := Sides(sets, func(fleet.Ref) (Member, bool) { return Member{}, true })
	for member, side := range sides {
		if side.Number >= 3 {
			t.Errorf("%s is on side %d, where three would do", member.Name, side.Number)
		}
	}
	for _, set := range sets {
		if most := mostOnANode(set, sides); most > set.MostOnNode {
			t.Errorf("%d of %s could share a node", most, set.Name)
		}
	}
}
