package request

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const affinityExample = `[{"key": "env", "operator": "IN", "values": ["prod"]}]`

// ParseAffinities reads gcloud's node affinity file, and also the forms that
// gcloud rejects although their meaning is plain.
func ParseAffinities(file File) (fleet.Affinities, error) {
	problems := &faults{file: file.Name}
	var affinities fleet.Affinities
	values := 0
	err := parseYAML(file, maxAffinityValues, func(document *yaml.Node) bool {
		for _, item := range items(unwrap(unwrap(document, "scheduling"), "nodeaffinities")) {
			affinity := parseAffinity(item, problems)
			affinities, values = append(affinities, affinity), values+len(affinity.Values)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	if values > maxAffinityValues {
		return nil, diag.BadInput("%s has more than the limit of %d values. Name groups or labels, not each node.", file.Name, maxAffinityValues)
	}
	if len(affinities) == 0 {
		problems.add(1, "there are no affinities. Write a list such as %s, or use --clear-node-affinities to move out.", affinityExample)
	}
	if owners := affinities.Wanted(fleet.KeyProject); len(owners) > 1 {
		problems.add(1, "%s takes one project, not %s. Keep the one that owns the nodes.", fleet.KeyProject, strings.Join(owners, " and "))
	}
	return affinities, problems.err()
}

func unwrap(node *yaml.Node, key string) *yaml.Node {
	if entries := pairs(node); len(entries) == 1 && squash(entries[0].key) == key {
		return entries[0].value
	}
	return node
}

func parseAffinity(item *yaml.Node, problems *faults) (affinity fleet.Affinity) {
	if item.Kind != yaml.MappingNode {
		problems.add(item.Line, "this is not an affinity. Write a list such as %s.", affinityExample)
		return affinity
	}
	known := len(problems.lines)
	seen := map[string]bool{}
	for _, entry := range pairs(item) {
		field := squash(entry.key)
		value, _ := scalar(entry.value)
		switch {
		case seen[field]:
			problems.add(entry.line, "%s is given twice. Start each affinity with a dash.", text.Quote(entry.key))
		case field == "key":
			affinity.Key = value
		case field == "operator" && squash(value) == "in":
			affinity.Operator = fleet.In
		case field == "operator" && squash(value) == "notin":
			affinity.Operator = fleet.NotIn
		case field == "operator":
			problems.add(entry.line, "operator %s is not one that Google accepts. Write IN or NOT_IN.", text.Quote(value))
		case field == "values":
			affinity.Values = parseValues(entry.value, problems)
		default:
			problems.add(entry.line, "an affinity has key, operator and values, not %s.%s", text.Quote(entry.key), text.Suggest(entry.key, []string{"key", "operator", "values"}))
		}
		seen[field] = true
	}
	for _, word := range append([]string{affinity.Key}, affinity.Values...) {
		if err := checkIsText("a key or value", word); err != nil {
			problems.add(item.Line, "%v.", err)
		}
	}
	// Google does not say what an affinity means without these, so no plan could predict it.
	if len(problems.lines) == known && (affinity.Key == "" || affinity.Operator == "" || len(affinity.Values) == 0) {
		problems.add(item.Line, "an affinity needs a key, an operator (IN or NOT_IN) and at least one value, as in %s.", affinityExample)
	}
	return affinity
}

func parseValues(node *yaml.Node, problems *faults) (values []string) {
	for _, element := range items(node) {
		switch value, plain := scalar(element); {
		case !plain || element.Tag == "!!null":
			problems.add(element.Line, "values must be a list of words, such as [prod, test].")
		case strings.Contains(value, ","):
			problems.add(element.Line, "%s is one value, which no label can have. Write a list: [%s].", text.Quote(value), value)
		default:
			values = append(values, value)
		}
	}
	return values
}
