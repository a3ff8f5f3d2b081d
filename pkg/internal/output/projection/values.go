package projection

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Cell is a column's text for a value.
func (p *Projection) Cell(value any) string {
	if p.Style == Table {
		return Shown(value)
	}
	return Joined(value, p.Delimiter)
}

// Joined spells a list as a;b and an object as key=value;key=value.
func Joined(value any, delimiter string) string {
	var parts []string
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			parts = append(parts, Shown(element))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, key+"="+Shown(v[key]))
		}
	default:
		return Shown(value)
	}
	return strings.Join(parts, delimiter)
}

// Shown spells a value as gcloud does, which is Python's way: scripts compare with True.
func Shown(value any) string {
	if text, is := value.(string); is || value == nil {
		return text
	}
	return literal(value)
}

func literal(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "None"
	case bool:
		return map[bool]string{true: "True", false: "False"}[v]
	case string:
		return "'" + strings.ReplaceAll(v, "'", `\'`) + "'"
	case []any:
		for _, element := range v {
			parts = append(parts, literal(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, literal(key)+": "+literal(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// Pick gives a row with only the columns' fields, each in its place. With no columns that is the whole row.
func (p *Projection) Pick(row any) (picked any) {
	if len(p.Columns) == 0 {
		return row
	}
	for _, column := range p.Columns {
		picked = merged(picked, column.only(row, column.path))
	}
	return picked
}

// merged joins two parts of one value. It changes neither, since they may belong to the row.
func merged(a, b any) any {
	objectA, _ := a.(map[string]any)
	objectB, _ := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case b == nil:
		return a
	case objectA != nil && objectB != nil:
		both := maps.Clone(objectA)
		for key, value := range objectB {
			both[key] = merged(objectA[key], value)
		}
		return both
	case listA != nil && listB != nil:
		both := make([]any, max(len(listA), len(listB)))
		copy(both, listA)
		for i, element := range listB {
			both[i] = merged(both[i], element)
		}
		return both
	}
	return b
}

// MapText gives a copy of a value with every text in it changed, keys too.
func MapText(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = MapText(element, change)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for key, field := range v {
			object[change(key)] = MapText(field, change)
		}
		return object
	}
	return value
}
