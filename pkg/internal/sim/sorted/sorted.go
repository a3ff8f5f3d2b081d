// Package sorted keeps collections as slices sorted by a key, so that a page of
// a list costs no scan.
package sorted

import (
	"slices"
	"strings"
)

// By sorts items in place. The other functions expect that order.
func By[T any](key func(T) string, items []T) []T {
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return items
}

func Search[T any](items []T, key func(T) string, wanted string) (int, bool) {
	return slices.BinarySearchFunc(items, wanted, func(item T, wanted string) int { return strings.Compare(key(item), wanted) })
}

func Find[T any](items []T, key func(T) string, wanted string) (item T, ok bool) {
	if i, found := Search(items, key, wanted); found {
		return items[i], true
	}
	return item, false
}

func Insert[T any](items []T, key func(T) string, item T) []T {
	i, _ := Search(items, key, key(item))
	return slices.Insert(items, i, item)
}

func Remove[T any](items []T, key func(T) string, item T) []T {
	if i, found := Search(items, key, key(item)); found {
		return slices.Delete(items, i, i+1)
	}
	return items
}
