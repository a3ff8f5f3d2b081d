package request

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// field is one key of a YAML or JSON row. A list of words is joined with commas.
type field struct {
	key, value string
	nested     bool
}

var listKeys = []string{"instances", "vms", "items"}

func isListKey(key string) bool {
	return len(key) < maxCellBytes && slices.Contains(listKeys, squash(key))
}

func (r *batchReader) readStructured(content string) error {
	if strings.ContainsAny(firstLine(content)[:1], "[{") {
		if tooDeep(content) {
			return diag.BadInput("%s is past the limit of %d levels of nesting. Flatten it.", r.file, maxNesting)
		}
		// gcloud's JSON for a large fleet would be far too big as a YAML tree.
		if r.readJSON(content) {
			return nil
		}
	}
	return parseYAML(File{Name: r.file, Text: content}, maxAliasedValues, func(document *yaml.Node) bool {
		r.readYAML(document)
		return !r.full()
	})
}

// besideTheList refuses a key that would seem to apply to every VM.
func (r *batchReader) besideTheList(line int, key string, anchored bool) {
	if column := columnOf(key); column != "" && !column.incidental() || squash(key) == "defaults" && !anchored {
		r.add(line, "%s is outside the list of VMs, where it has no effect. Give it for each VM, or as a flag.", text.Quote(key))
	}
}

func (r *batchReader) readYAML(document *yaml.Node) {
	entries := pairs(document)
	if at := slices.IndexFunc(entries, func(p pair) bool { return isListKey(p.key) }); at >= 0 {
		document = entries[at].value
		for _, entry := range entries {
			r.besideTheList(entry.line, entry.key, entry.value.Anchor != "")
		}
	}
	for _, item := range items(document) {
		if r.full() {
			return
		}
		if words, plain := scalar(item); plain {
			r.plainItem(item.Line, words)
			continue
		}
		var fields []field
		for _, entry := range pairs(item) {
			fields = append(fields, yamlField(entry.key, entry.value))
		}
		r.structuredRow(item.Line, fields)
	}
}

// plainItem reads an element of a list that has no keys. gcloud's list(name,zone) prints such.
func (r *batchReader) plainItem(line int, words string) {
	if cells, clear := classify(splitWords(words[:min(len(words), maxRowBytes)])); clear && strings.Contains(words, " ") {
		r.row(line, cells)
		return
	}
	r.structuredRow(line, []field{{key: string(Name), value: words}})
}

func yamlField(key string, value *yaml.Node) field {
	f := field{key: key}
	var words []string
	for _, element := range items(value) {
		word, plain := scalar(element)
		words, f.nested = append(words, word), f.nested || !plain
	}
	f.value = strings.Join(words, ",")
	return f
}

func (r *batchReader) structuredRow(line int, fields []field) {
	// What gcloud or we printed has many keys of its own, none of them a typo.
	printed := slices.ContainsFunc(fields, func(f field) bool { return f.key == "selfLink" || f.key == "assetType" || f.key == "findings" })
	cells, seen := record{}, map[Column]bool{}
	for _, f := range fields {
		column := columnOf(f.key)
		switch {
		case column == "" && !printed:
			r.foreign(line, f.key)
		case column == "", column.incidental() && (seen[column] || f.nested):
		case seen[column]:
			r.add(line, "%s is given twice for one VM. Keep one.", column)
		case f.nested:
			r.add(line, "%s must be a single value.", column)
		case !slices.Contains(blanks, text.Trim(f.value)):
			cells[column] = text.Trim(f.value)
		}
		seen[column] = true
	}
	if seen[Name] {
		delete(cells, displayName)
	}
	switch named := slices.ContainsFunc(slices.Collect(maps.Keys(seen)), Column.names); {
	case named || cells.isOtherAsset():
		if cells.isEmpty() && !cells.isOtherAsset() && len(fields) > 1 {
			r.add(line, "this is not a VM. Write a list such as [{name: web-1, node_group: prod}].")
		}
		r.row(line, cells)
	case r.count > 0:
		r.add(line, "this has no name, and so is not a VM. Give it one, as in {name: web-1, node_group: prod}.")
	default:
		// The first is like the rest, so one message does for all.
		var keys []string
		for _, f := range fields {
			keys = append(keys, f.key)
		}
		r.fatal = diag.BadInput("%s, line %d: there is no name column, only %s. Write a list such as [{name: web-1, node_group: prod}].",
			r.file, line, cmp.Or(quoteAll(keys), "an empty entry"))
	}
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
