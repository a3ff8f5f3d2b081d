package request

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// field is one key of a YAML or JSON row. A list of words is joined with commas.
type field struct {
	key, value string
	nested     bool
}

var listKeys = []string{"instances", "vms", "items"}

func (r *batchReader) readStructured(file File) error {
	if tooDeep(file.Text) {
		return fleet.BadInput("%s is past the limit of %d levels of nesting. Flatten it.", file.Name, maxNesting)
	}
	// gcloud's JSON for a large fleet would be far too big as a YAML tree.
	if content := strings.TrimSpace(file.Text); strings.HasPrefix(content, "[") && json.Valid([]byte(content)) {
		return r.readJSON(file.Text)
	}
	documents, err := parseYAML(file)
	for _, document := range documents {
		r.readYAML(document)
	}
	return err
}

func (r *batchReader) readYAML(document *yaml.Node) {
	entries := pairs(document)
	if at := slices.IndexFunc(entries, func(p pair) bool { return slices.Contains(listKeys, squash(p.key)) }); at >= 0 {
		document = entries[at].value
		for _, entry := range entries {
			if columnOf(entry.key) != "" || squash(entry.key) == "defaults" && entry.value.Anchor == "" {
				r.add(entry.line, "%s is outside the list of VMs, where it has no effect. Give it for each VM, or as a flag.", quote(entry.key))
			}
		}
	}
	for _, item := range items(document) {
		if r.full() {
			return
		}
		if name, plain := scalar(item); plain {
			r.structuredRow(item.Line, []field{{key: string(Name), value: name}})
			continue
		}
		var fields []field
		for _, entry := range pairs(item) {
			f := field{key: entry.key}
			var words []string
			for _, element := range items(entry.value) {
				word, plain := scalar(element)
				words, f.nested = append(words, word), f.nested || !plain
			}
			f.value = strings.Join(words, ",")
			fields = append(fields, f)
		}
		r.structuredRow(item.Line, fields)
	}
}

func (r *batchReader) readJSON(content string) error {
	decoder := json.NewDecoder(strings.NewReader(content))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	line, counted := 1, 0
	for decoder.More() && !r.full() {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		start := int(decoder.InputOffset()) - len(item)
		line, counted = line+strings.Count(content[counted:start], "\n"), start
		r.structuredRow(line, jsonFields(item))
	}
	return nil
}

// jsonFields reads valid JSON, keeping a repeated key so that it can be refused.
func jsonFields(item json.RawMessage) (fields []field) {
	if item[0] != '{' {
		return []field{jsonField(string(Name), item)}
	}
	decoder := json.NewDecoder(bytes.NewReader(item))
	_, _ = decoder.Token()
	for decoder.More() {
		var value json.RawMessage
		key, _ := decoder.Token()
		if decoder.Decode(&value) != nil {
			break
		}
		fields = append(fields, jsonField(fmt.Sprint(key), value))
	}
	return fields
}

func jsonField(key string, value json.RawMessage) field {
	f := field{key: key}
	var words []string
	switch value[0] {
	case '{':
		f.nested = true
	case '[':
		f.nested = json.Unmarshal(value, &words) != nil
		f.value = strings.Join(words, ",")
	case '"', 'n':
		_ = json.Unmarshal(value, &f.value)
	default:
		f.value = string(value)
	}
	return f
}

func (r *batchReader) structuredRow(line int, fields []field) {
	// What gcloud or we printed has many keys of its own, none of them a typo.
	printed := slices.ContainsFunc(fields, func(f field) bool { return f.key == "selfLink" || f.key == "findings" })
	cells, seen := record{}, map[Column]bool{}
	for _, f := range fields {
		column := columnOf(f.key)
		switch {
		case column == "" && !printed:
			r.foreign(line, f.key)
		case column == "":
		case seen[column]:
			r.add(line, "%s is given twice for one VM. Keep one.", column)
		case f.nested:
			r.add(line, "%s must be a single value.", column)
		case !slices.Contains(blanks, trim(f.value)):
			cells[column] = trim(f.value)
		}
		seen[column] = true
	}
	if len(cells) == 0 && (len(fields) != 1 || !seen[Name]) {
		r.add(line, "this is not a VM. Write a list such as [{name: web-1, node_group: prod}].")
	}
	r.row(line, cells)
}

// tooDeep counts brackets outside double quotes, before any parser recurses.
func tooDeep(content string) bool {
	depth, quoted := 0, false
	for i := 0; i < len(content) && depth <= maxNesting; i++ {
		switch c := content[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth = max(0, depth-1)
		}
	}
	return depth > maxNesting
}
