package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

func (d *Document) json() (json.RawMessage, error) {
	data, err := d.data()
	if err == nil && d.Simulated {
		data = prepend(`"simulated":true`, data)
	}
	return data, err
}

func (d *Document) writeData(w *bufio.Writer, format Format) error {
	data, err := d.json()
	if err != nil {
		return err
	}
	data = escapeControls(data)
	switch format {
	case NDJSON:
		_, _ = w.Write(prepend(fmt.Sprintf(`"event":%q`, d.event), data))
		return w.WriteByte('\n')
	case YAML:
		return writeYAML(w, data)
	}
	return writeJSON(w, data)
}

// writeJSON indents one element of a list at a time, since a whole fleet's would double the memory that a command needs.
func writeJSON(w *bufio.Writer, data []byte) error {
	var indented bytes.Buffer
	var failure error
	var write func(value gjson.Result, margin string)
	write = func(value gjson.Result, margin string) {
		const large = 1 << 16
		if len(value.Raw) < large || value.Type != gjson.JSON {
			failure = cmp.Or(failure, json.Indent(&indented, []byte(value.Raw), margin, "  "))
			_, _ = indented.WriteTo(w)
			return
		}
		separator := value.Raw[:1]
		for key, part := range value.ForEach {
			_, _ = w.WriteString(separator + "\n  " + margin)
			if separator = ","; value.IsObject() {
				_, _ = w.WriteString(key.Raw + ": ")
			}
			write(part, margin+"  ")
		}
		_, _ = w.WriteString("\n" + margin + value.Raw[len(value.Raw)-1:])
	}
	write(gjson.ParseBytes(data), "")
	return cmp.Or(failure, w.WriteByte('\n'))
}

func prepend(field string, object []byte) []byte { return append([]byte("{"+field+","), object[1:]...) }

// escapeControls covers the characters that JSON allows and terminals obey.
func escapeControls(data []byte) []byte {
	steers := func(r rune) bool { return r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if !bytes.ContainsFunc(data, steers) {
		return data
	}
	var escaped []byte
	for _, r := range string(data) {
		if steers(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}

// writeYAML goes through the JSON, so that the two have the same fields in the same order.
// It takes one element of a list at a time, since a tree of a whole fleet would take gigabytes.
func writeYAML(w *bufio.Writer, data []byte) (err error) {
	write := func(piece string, repeatsKey bool) bool {
		var out []byte
		out, err = asYAML(piece)
		if repeatsKey {
			_, out, _ = bytes.Cut(out, []byte("\n"))
		}
		_, _ = w.Write(out)
		return err == nil
	}
	document := gjson.ParseBytes(data)
	if !document.IsObject() {
		write(document.Raw, false)
		return err
	}
	document.ForEach(func(key, value gjson.Result) bool {
		if !value.IsArray() || value.Raw == "[]" {
			return write("{"+key.Raw+":"+value.Raw+"}", false)
		}
		value.ForEach(func(position, element gjson.Result) bool {
			return write("{"+key.Raw+":["+element.Raw+"]}", position.Int() > 0)
		})
		return err == nil
	})
	return err
}

func asYAML(data string) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(data), &root); err != nil {
		return nil, err
	}
	unstyle(&root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(&root), encoder.Close())
	// Such characters stand only in double quotes, where YAML has JSON's escapes.
	return escapeControls(out.Bytes()), err
}

// plainWord is what no YAML 1.1 reader takes for a boolean, number or time.
var (
	plainWord   = regexp.MustCompile(`^[A-Za-z][ -~]*$`)
	yamlBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

func unstyle(node *yaml.Node) {
	if node.Tag != "!!str" || plainWord.MatchString(node.Value) && !yamlBoolean.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		unstyle(child)
	}
}

func writeCSV(w *bufio.Writer, records [][]string) error {
	for _, record := range records {
		for i, cell := range record {
			record[i] = notAFormula(text.Line(cell))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// notAFormula adds the apostrophe that keeps a spreadsheet from running a cell.
func notAFormula(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@'") == 0 {
		return "'" + cell
	}
	return cell
}
