package request

import (
	"net"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file reads gcloud's listings in "KEY: value" lines: what Cloud Shell shows in place
// of a table, and the flattened, text and list formats. They only look like YAML, since
// keys recur and values are not quoted.

var blockKey = regexp.MustCompile(`^\w[-\w.\[\]/]*$`)

// blockLine is one line of a block. An empty key with begins set is a line of dashes.
type blockLine struct {
	key, value string
	begins     bool
	// isAddress is set for a line that has only one more address of the key before it.
	isAddress bool
}

// splitBlockLine reads a line, which in the list format is indented.
func splitBlockLine(line string, listed bool) (parsed blockLine, ok bool) {
	line = strings.TrimRight(line, " \t\n")
	if line == "" || line == "---" || isComment(line) {
		return blockLine{begins: line == "---"}, true
	}
	if address, _, _ := strings.Cut(text.Trim(line), "/"); net.ParseIP(address) != nil {
		return blockLine{isAddress: true}, true
	}
	if listed {
		parsed.begins = strings.HasPrefix(line, listBullet)
		line = strings.TrimPrefix(strings.TrimPrefix(line, listBullet), "   ")
	}
	key, value, found := strings.Cut(line, ":")
	parsed.key, parsed.value = key, text.Trim(value)
	return parsed, found && (value == "" || value[0] == ' ') && blockKey.MatchString(key)
}

const listBullet = " - "

func isListed(content string) bool {
	return strings.HasPrefix(strings.TrimLeft(content, "\n"), listBullet)
}

// inBlocks reports whether every line is a block's, and gcloud rather than a person wrote them.
func inBlocks(content string) bool {
	listed, printed, names := isListed(content), false, 0
	for line := range strings.Lines(content) {
		parsed, ok := splitBlockLine(line, listed)
		switch key := parsed.key; {
		case !ok:
			return false
		case parsed.isAddress && names == 0:
			return false
		case parsed.isAddress || key == "selfLink" || key == "assetType":
			printed = true
		case key == "NAME" || key == "DISPLAY_NAME" || key == "SELF_LINK":
			names++
		}
	}
	return printed || names > 1
}

func (r *batchReader) readBlocks(content string) {
	var fields []field
	listed, number, start := isListed(content), 0, 0
	finish := func() {
		if len(fields) > 0 {
			r.structuredRow(start, fields)
		}
		fields = fields[:0]
	}
	for line := range strings.Lines(content) {
		number++
		parsed, _ := splitBlockLine(line, listed)
		if parsed.begins || len(fields) > 0 && endsBlock(line, parsed.key, fields[0].key) {
			finish()
		}
		if len(fields) == 0 {
			start = number
		}
		if parsed.key != "" {
			fields = append(fields, blockField(parsed))
		}
		if len(fields) > maxColumns {
			r.tooManyColumns()
		}
		if r.full() {
			return
		}
	}
	finish()
}

// endsBlock looks for the empty line after one of Cloud Shell's, whose keys are capitals. Copying may lose it, and then the first key comes again.
func endsBlock(line, key, firstKey string) bool {
	return key == firstKey || text.Trim(line) == "" && firstKey == strings.ToUpper(firstKey)
}

// blockField reads a value of ours as YAML would, since someone may have typed it in.
func blockField(line blockLine) field {
	var document yaml.Node
	marked := len(line.value) <= maxCellBytes && columnOf(line.key) != "" && (strings.ContainsAny(line.value, `"'[#~`) || strings.EqualFold(line.value, "null"))
	if marked && yaml.Unmarshal([]byte(line.value), &document) == nil && len(document.Content) == 1 {
		return yamlField(line.key, document.Content[0])
	}
	return field{key: line.key, value: line.value}
}
