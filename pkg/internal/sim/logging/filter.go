package logging

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

const maxFilterLength = 20_000

// filter keeps the entries that pass all its tests.
type filter []func(entry) bool

func (f filter) keeps(e entry) bool {
	return !slices.ContainsFunc(f, func(passes func(entry) bool) bool { return !passes(e) })
}

var textFields = map[string]func(entry) string{
	"logName":                     entry.logName,
	"protoPayload.methodName":     func(e entry) string { return string(e.Method) },
	"resource.type":               func(entry) string { return resourceType },
	"resource.labels.instance_id": entry.instanceID,
}

var timeComparisons = map[string]func(at, bound time.Time) bool{
	">":  time.Time.After,
	"<":  time.Time.Before,
	">=": func(at, bound time.Time) bool { return !at.Before(bound) },
	"<=": func(at, bound time.Time) bool { return !at.After(bound) },
}

func readFilter(text string) (filter, error) {
	if utf8.RuneCountInString(text) > maxFilterLength {
		return nil, query.Invalid("The filter cannot be longer than %d characters.", maxFilterLength)
	}
	clauses, err := query.ParseFilter(text)
	if err != nil {
		return nil, err
	}
	var f filter
	for _, clause := range clauses {
		field, compare := textFields[clause.Field], timeComparisons[clause.Operator]
		switch {
		case field != nil && clause.Operator == "=":
			f = append(f, func(e entry) bool { return slices.Contains(clause.Values, field(e)) })
		case clause.Field == "timestamp" && compare != nil && len(clause.Values) == 1:
			bound, err := time.Parse(time.RFC3339, clause.Values[0])
			if err != nil {
				return nil, clause.Unsupported()
			}
			f = append(f, func(e entry) bool { return compare(e.At, bound) })
		default:
			return nil, clause.Unsupported()
		}
	}
	return f, nil
}
