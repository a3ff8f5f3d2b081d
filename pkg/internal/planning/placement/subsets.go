package placement

import (
	"iter"
	"math/big"
	"slices"
	"sort"
)

// cheapestSubsets yields the subsets of a size, by index, in order of their sums. The costs must be sorted.
func cheapestSubsets(costs []moveCost, size int) iter.Seq2[[]int, moveCost] {
	type subset struct {
		members []int
		sum     moveCost
		// moving is the member that may still be put further back. Those after it are fixed, so no subset comes twice.
		moving int
	}
	return func(yield func([]int, moveCost) bool) {
		first := subset{members: indices(size), moving: size - 1}
		for _, b := range costs[:size] {
			first.sum += b
		}
		for queue := []subset{first}; len(queue) > 0; {
			s := queue[0]
			queue = queue[1:]
			if !yield(s.members, s.sum) {
				return
			}
			for _, at := range []int{s.moving, s.moving - 1} {
				if at < 0 || s.members[at]+1 == len(costs) || slices.Contains(s.members, s.members[at]+1) {
					continue
				}
				next := subset{slices.Clone(s.members), s.sum + costs[s.members[at]+1] - costs[s.members[at]], at}
				next.members[at]++
				queue = slices.Insert(queue, sort.Search(len(queue), func(k int) bool { return queue[k].sum > next.sum }), next)
			}
		}
	}
}

// hasFewSubsets reports whether all the subsets of a size can be tried.
func hasFewSubsets(of, size int) bool {
	const few = 500
	return new(big.Int).Binomial(int64(of), int64(size)).Cmp(big.NewInt(few)) <= 0
}
