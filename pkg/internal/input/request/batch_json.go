package request

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonReader reads JSON in place, so that a listing costs no more memory than its text.
type jsonReader struct {
	*batchReader
	content string
	// line is the number of the line that has the byte at offset counted.
	line, counted int
}

// readJSON reads one value, or several as in JSON Lines. It reads nothing, and returns false, unless the first is valid.
func (r *batchReader) readJSON(content string) bool {
	reader := &jsonReader{batchReader: r, content: content, line: 1}
	start := skipComments(content, 0)
	for at := start; at < len(content) && !r.full(); {
		value, valid := nextValue(content, at)
		next := skipComments(content, at+len(value.Raw))
		switch moreJSON := next == len(content) || content[next] == '{' || content[next] == '['; {
		case at == start && (!valid || !moreJSON):
			return false
		case valid:
			reader.readDocument(value)
		default:
			r.add(reader.lineAt(at)+linesBeforeFault(value.Raw), "not valid JSON. Check the brackets, quotes and commas there.")
			return true
		}
		at = next
	}
	return true
}

// skipComments gives the offset of the next thing that is neither space nor a comment.
func skipComments(content string, at int) int {
	for {
		rest := strings.TrimLeft(content[at:], " \t\n")
		at = len(content) - len(rest)
		if !strings.HasPrefix(rest, "#") {
			return at
		}
		comment, _, _ := strings.Cut(rest, "\n")
		at += len(comment)
	}
}

func nextValue(content string, at int) (value gjson.Result, valid bool) {
	if content[at] != '{' && content[at] != '[' {
		return value, false
	}
	gjson.ForEachLine(content[at:], func(first gjson.Result) bool {
		value = first
		return false
	})
	value.Index = at
	return value, gjson.Valid(value.Raw)
}

// linesBeforeFault counts the lines before the first thing that is not JSON.
func linesBeforeFault(content string) int {
	if fault, found := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(content), new(struct{}))); found {
		return strings.Count(content[:max(0, fault.Offset-1)], "\n")
	}
	return 0
}

func (r *jsonReader) lineAt(offset int) int {
	if offset < r.counted {
		r.line, r.counted = 1, 0
	}
	r.line, r.counted = r.line+strings.Count(r.content[r.counted:offset], "\n"), offset
	return r.line
}

func (r *jsonReader) readDocument(document gjson.Result) {
	list := document
	if document.IsObject() {
		document.ForEach(func(key, value gjson.Result) bool {
			if isListKey(key.Str) {
				list = value
			}
			return list.Index == document.Index
		})
	}
	if list.Index != document.Index {
		line := r.lineAt(document.Index)
		document.ForEach(func(key, _ gjson.Result) bool {
			r.besideTheList(line, key.Str, false)
			return !r.full()
		})
	}
	if !list.IsArray() {
		r.readItem(list)
		return
	}
	list.ForEach(func(_, item gjson.Result) bool {
		r.readItem(item)
		return !r.full()
	})
}

// readItem keeps a repeated key, so that it can be refused.
func (r *jsonReader) readItem(item gjson.Result) {
	var fields []field
	if item.IsObject() {
		item.ForEach(func(key, value gjson.Result) bool {
			fields = append(fields, jsonField(key.Str, value))
			return len(fields) <= maxColumns
		})
	} else {
		fields = []field{jsonField(string(Name), item)}
	}
	if len(fields) > maxColumns {
		r.tooManyColumns()
		return
	}
	r.structuredRow(r.lineAt(item.Index), fields)
}

func jsonField(key string, value gjson.Result) field {
	asTyped := func(value gjson.Result) string {
		if value.Type == gjson.Number {
			return value.Raw
		}
		return value.String()
	}
	f := field{key: key, nested: value.IsObject()}
	if !value.IsArray() {
		f.value = asTyped(value)
		return f
	}
	var words []string
	value.ForEach(func(_, element gjson.Result) bool {
		words, f.nested = append(words, asTyped(element)), element.Type == gjson.JSON
		return !f.nested && len(words) <= maxCellBytes
	})
	if !f.nested {
		f.value = strings.Join(words, ",")
	}
	return f
}
