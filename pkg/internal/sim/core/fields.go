package core

import (
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// mask is a parsed "fields" parameter. An empty mask keeps everything below it.
type mask map[string]mask

// selectFields cuts a reply down as the service does, so that a client that
// forgets to ask for nextPageToken loses it here too.
func selectFields(body []byte, fields string) ([]byte, error) {
	wanted := mask{}
	if rest, ok := wanted.parse(strings.ReplaceAll(fields, " ", "")); !ok || rest != "" {
		return nil, InvalidField("fields", fields, "Invalid field selection.")
	}
	whole, err := jsondoc.Parse(body)
	if err != nil {
		return nil, err
	}
	return jsondoc.Encode(wanted.apply(whole)), nil
}

// parse adds selections such as "a,b/c,d(e,f)", and returns what follows them.
func (m mask) parse(input string) (rest string, ok bool) {
	for {
		end := strings.IndexAny(input+",", ",()")
		leaf := m
		for name := range strings.SplitSeq(strings.ReplaceAll(input[:end], ".", "/"), "/") {
			if name == "" {
				return "", false
			}
			if leaf[name] == nil {
				leaf[name] = mask{}
			}
			leaf = leaf[name]
		}
		input = input[end:]
		if inner, nested := strings.CutPrefix(input, "("); nested {
			inner, ok = leaf.parse(inner)
			if !ok {
				return "", false
			}
			input, ok = strings.CutPrefix(inner, ")")
			if !ok {
				return "", false
			}
		}
		var more bool
		input, more = strings.CutPrefix(input, ",")
		if !more {
			return input, true
		}
	}
}

func (m mask) apply(value any) any {
	if len(m) == 0 {
		return value
	}
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			value[i] = m.apply(element)
		}
	case jsondoc.Object:
		for key, field := range value {
			below, ok := m[key]
			if !ok {
				below, ok = m["*"]
			}
			if ok {
				value[key] = below.apply(field)
			} else {
				delete(value, key)
			}
		}
	}
	return value
}
