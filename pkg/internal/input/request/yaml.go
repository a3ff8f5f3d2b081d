package request

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	leadingTabs   = regexp.MustCompile(`(?m)^[ \t]*\t`)
	asTyped       = strings.NewReplacer("\u00a0", " ", "“", `"`, "”", `"`, "‘", "'", "’", "'")
)

// parseYAML gives each document of a file to visit, until that returns false, and keeps none.
// YAML also covers JSON as people type it: with trailing commas, single quotes or comments.
func parseYAML(file File, mostAliased int, visit func(document *yaml.Node) bool) error {
	if len(file.Text) > maxYAMLBytes || countMarks(file.Text) > maxYAMLMarks {
		return diag.BadInput("%s is not plain JSON, and as YAML it is past the limit of %d MiB or %d entries. Use CSV or JSON, or split it.",
			file.Name, maxYAMLBytes>>20, maxYAMLMarks)
	}
	untabbed := func(indent string) string { return strings.ReplaceAll(indent, "\t", "  ") }
	decoder := yaml.NewDecoder(strings.NewReader(leadingTabs.ReplaceAllStringFunc(asTyped.Replace(file.Text), untabbed)))
	aliases := expansion{most: mostAliased, sizes: map[*yaml.Node]int{}}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(file.Name, err)
		}
		aliases.measure(&document, 0)
		if aliases.added > aliases.most {
			return diag.BadInput("%s is past the limit of %d levels of nesting, or of %d values added by aliases. Flatten it.",
				file.Name, maxNesting, mostAliased)
		}
		if root := resolve(document.Content[0]); root.Tag != "!!null" && !visit(root) {
			return nil
		}
	}
}

// countMarks counts what can begin an entry or a comment, each of which costs the parser some hundred bytes.
func countMarks(content string) (marks int) {
	for _, mark := range []string{",", ":", "[", "{", "?", "#", "- ", "-\t", "-\n"} {
		marks += strings.Count(content, mark)
	}
	return marks
}

func syntaxError(name string, err error) error {
	line := 1
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		line, _ = strconv.Atoi(match[1])
	}
	return diag.BadInput("%s, line %d: not valid YAML or JSON: %s. Check the brackets, quotes and indentation there.",
		name, line, yamlErrorLine.ReplaceAllString(err.Error(), ""))
}

// expansion counts the values that aliases would add if they were copies, without making them.
type expansion struct {
	added, most int
	// sizes are those of the anchors so far.
	sizes map[*yaml.Node]int
}

// measure gives a node's size. A long text counts as several values, and nesting too deep as too many.
func (e *expansion) measure(node *yaml.Node, depth int) int {
	const bytesToAValue = 64
	size, measured := e.sizes[node.Alias]
	switch {
	case e.added > e.most:
		return 0
	case measured:
		e.added += size
		return size
	case depth > maxNesting || node.Kind == yaml.AliasNode:
		// An alias of something that is not measured yet is inside it.
		e.added = e.most + 1
		return 0
	}
	size = 1 + len(node.Value)/bytesToAValue
	for _, child := range node.Content {
		size += e.measure(child, depth+1)
	}
	if node.Anchor != "" {
		e.sizes[node] = size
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
	return text.Trim(node.Value), node.Kind == yaml.ScalarNode
}
