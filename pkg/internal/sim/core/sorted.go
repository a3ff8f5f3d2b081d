package core

import (
	"slices"
	"strings"
)

// SortBy sorts items in place. The other functions expect that order.
func SortBy[T any](key func(T) string, items []T) []T {
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return items
}

func SearchSorted[T any](items []T, key func(T) string, wanted string) (int, bool) {
	return slices.BinarySearchFunc(items, wanted, func(item T, wanted string) int { return strings.Compare(key(item), wanted) })
}

func FindSorted[T any](items []T, key func(T) string, wanted string) (item T, ok bool) {
	if i, found := SearchSorted(items, key, wanted); found {
		return items[i], true
	}
	return item, false
}

func InsertSorted[T any](items []T, key func(T) string, item T) []T {
	i, _ := SearchSorted(items, key, key(item))
	return slices.Insert(items, i, item)
}

func RemoveSorted[T any](items []T, key func(T) string, item T) []T {
	if i, found := SearchSorted(items, key, key(item)); found {
		return slices.Delete(items, i, i+1)
	}
	return items
}
