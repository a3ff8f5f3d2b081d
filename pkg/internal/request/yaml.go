package request

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	leadingTabs   = regexp.MustCompile(`(?m)^[ \t]*\t`)
	asTyped       = strings.NewReplacer("\u00a0", " ", "“", `"`, "”", `"`, "‘", "'", "’", "'")
)

// parseYAML reads each document of a file. YAML also covers JSON as people type
// it: with trailing commas, single quotes or comments.
func parseYAML(file File) ([]*yaml.Node, error) {
	if len(file.Text) > maxYAMLBytes {
		return nil, fleet.BadInput("%s is larger than the limit of %d MiB for YAML. Use CSV, or split it.", file.Name, maxYAMLBytes>>20)
	}
	text := leadingTabs.ReplaceAllStringFunc(asTyped.Replace(file.Text), func(indent string) string { return strings.ReplaceAll(indent, "\t", "  ") })
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var documents []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			line := 1
			if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
				line, _ = strconv.Atoi(match[1])
			}
			return nil, fleet.BadInput("%s, line %d: not valid YAML or JSON: %s. Check the brackets, quotes and indentation there.", file.Name, line, yamlErrorLine.ReplaceAllString(err.Error(), ""))
		}
		if expandedSize(&document, 0, map[*yaml.Node]int{}) > maxYAMLNodes {
			return nil, fleet.BadInput("%s is past the limit of %d levels of nesting, or of %d values with its aliases expanded. Flatten it.", file.Name, maxNesting, maxYAMLNodes)
		}
		if root := resolve(document.Content[0]); root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

// expandedSize counts nodes as if aliases were copies, without making them.
func expandedSize(node *yaml.Node, depth int, anchors map[*yaml.Node]int) int {
	node = resolve(node)
	if size, known := anchors[node]; known {
		return size
	}
	if depth > maxNesting {
		return maxYAMLNodes + 1
	}
	size := 1
	for _, child := range node.Content {
		if size += expandedSize(child, depth+1, anchors); size > maxYAMLNodes {
			break
		}
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairs lists a mapping's entries, with those that "<<" merges in.
func pairs(mapping *yaml.Node) []pair {
	var own, merged []pair
	seen := map[string]bool{}
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		key, value := resolve(mapping.Content[i]), resolve(mapping.Content[i+1])
		if key.Tag != "!!merge" {
			own, seen[key.Value] = append(own, pair{key.Value, key.Line, value}), true
			continue
		}
		for _, source := range items(value) {
			merged = append(merged, pairs(source)...)
		}
	}
	for _, p := range merged {
		if !seen[p.key] {
			own, seen[p.key] = append(own, p), true
		}
	}
	return own
}

// items lists a sequence's elements; anything else is a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	elements := make([]*yaml.Node, len(node.Content))
	for i, element := range node.Content {
		elements[i] = resolve(element)
	}
	return elements
}

// scalar returns a value as it was typed, so that 007 and yes stay text.
func scalar(node *yaml.Node) (string, bool) {
	if node.Tag == "!!null" {
		return "", true
	}
	return trim(node.Value), node.Kind == yaml.ScalarNode
}
