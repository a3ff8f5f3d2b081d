package livetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// scrubber keeps only what is known to be Google's own wording. Any other text gets a stand-in,
// the same one each time, so that replies can still be compared with each other.
type scrubber struct{ standIns map[string]string }

var (
	// private are the fields whose very keys, or whose capitals, may be somebody's.
	private = []string{
		"metadata", "partnerMetadata", "labels", "nodeAffinityLabels", "resourceManagerTags", "tags", "description", "message",
		"diskEncryptionKey", "instanceEncryptionKey", "shieldedInstanceInitialState", "metadatas",
	}
	// public are the fields whose values come from a list of Google's.
	public = []string{"kind", "operationType", "reason", "permissions", "cpuPlatform", "minCpuPlatform", "nodeType", "domain"}
	// publicCollections are those of links whose members are Google's.
	publicCollections = []string{"zones", "regions", "machineTypes", "nodeTypes", "diskTypes", "acceleratorTypes"}

	constant  = regexp.MustCompile(`^([A-Z][A-Z_]*|\d{4}-\d\d-\d\dT[-+:.\dZ]+|\d{1,6}|compute\.googleapis\.com/[-a-z]+|)$`)
	fieldName = regexp.MustCompile(`^([a-z][a-zA-Z]*\d?[a-zA-Z]*|(zones|regions)/[-a-z0-9]+)$`)
	// names are the fields that hold what people chose, however much it looks like a constant.
	names = []string{"name", "deviceName", "values", "hostname"}
)

func (s *scrubber) standIn(text string) string {
	if s.standIns == nil {
		s.standIns = map[string]string{}
	}
	if s.standIns[text] == "" {
		kind := "name"
		if strings.Trim(text, "0123456789") == "" {
			kind = "number"
		}
		s.standIns[text] = fmt.Sprintf("%s-%d", kind, len(s.standIns)+1)
	}
	return s.standIns[text]
}

// link keeps the collections of a path, and the verb at its end.
func (s *scrubber) link(text string) string {
	_, path, _ := strings.Cut(text, "projects/")
	parts := strings.Split("projects/"+path, "/")
	for i := 1; i < len(parts); i += 2 {
		if parts[i-1] == "global" || parts[i-1] == "aggregated" {
			i--
			continue
		}
		if !slices.Contains(publicCollections, parts[i-1]) {
			parts[i] = s.standIn(parts[i])
		}
		if i+1 < len(parts) && !fieldName.MatchString(parts[i+1]) {
			parts[i+1] = s.standIn(parts[i+1])
		}
	}
	return strings.Join(parts, "/")
}

// document scrubs a body. One that is not JSON is left out.
func (s *scrubber) document(body []byte) json.RawMessage {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	scrubbed, _ := json.Marshal(s.value("", value))
	return scrubbed
}

func (s *scrubber) value(field string, value any) any {
	if slices.Contains(private, field) {
		return "left out"
	}
	switch v := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for key, inner := range v {
			shown := key
			if field == "projectMap" || !fieldName.MatchString(key) {
				shown = s.standIn(key)
			}
			object[shown] = s.value(key, inner)
		}
		return object
	case []any:
		for i := range v {
			v[i] = s.value(field, v[i])
		}
	case json.Number:
		if len(v) > len("1000000000") {
			return s.standIn(string(v))
		}
	case string:
		return s.text(field, v)
	}
	return value
}

func (s *scrubber) text(field, text string) string {
	switch {
	case strings.HasPrefix(text, "projects/"), strings.HasPrefix(text, "https://") && strings.Contains(text, "/projects/"):
		return s.link(text)
	case slices.Contains(public, field), constant.MatchString(text) && !slices.Contains(names, field):
		return text
	}
	return s.standIn(text)
}
