package projection

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Order is a value of --sort-by: the first key decides, and the next break its ties.
type Order []SortKey

// SortKey is one field to sort by.
type SortKey struct {
	Field
	descending bool
}

// ParseOrder reads fields such as zone,~name.
func ParseOrder(expression string) (order Order, err error) {
	s := &scanner{rest: expression}
	for more := true; more; more = s.skip(",") {
		descending := s.skip("~")
		order = append(order, SortKey{s.field(), descending})
	}
	return order, s.finish()
}

// Positions gives the rows' indexes in this order. Rows that tie keep theirs.
func (o Order) Positions(rows []any) []int {
	positions, values := make([]int, len(rows)), make([][]any, len(rows))
	for i, row := range rows {
		positions[i] = i
		for _, key := range o {
			values[i] = append(values[i], key.Of(row))
		}
	}
	slices.SortStableFunc(positions, func(a, b int) int {
		for k, key := range o {
			if order := compare(values[a][k], values[b][k]); order != 0 && key.descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
	return positions
}

// compare puts a missing value first, and numbers in the order of their values.
func compare(a, b any) int {
	numberA, isNumberA := a.(json.Number)
	numberB, isNumberB := b.(json.Number)
	if isNumberA && isNumberB {
		x, _ := numberA.Float64()
		y, _ := numberB.Float64()
		return cmp.Compare(x, y)
	}
	return cmp.Compare(Shown(a), Shown(b))
}
