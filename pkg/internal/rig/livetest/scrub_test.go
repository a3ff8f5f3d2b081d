package livetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// scrubber keeps only what is known to be Google's own wording. Any other text gets a stand-in,
// the same one each time, so that replies can still be compared with each other.
type scrubber struct{ standIns map[string]string }

var (
	// private are the fields whose very keys, or whose capitals, may be somebody's.
	private = []string{
		"preservedState", "labels", "nodeAffinityLabels", "resourceManagerTags", "tags", "description", "message",
		"diskEncryptionKey", "instanceEncryptionKey", "shieldedInstanceInitialState",
		// This one is serial output.
		"contents",
	}
	// public are the fields whose values come from a list of Google's.
	public = []string{"kind", "operationType", "reason", "permissions", "cpuPlatform", "minCpuPlatform", "nodeType", "domain"}
	// publicCollections are those of links whose members are Google's.
	publicCollections = []string{"zones", "regions", "machineTypes", "nodeTypes", "diskTypes", "acceleratorTypes"}

	constant  = regexp.MustCompile(`^([A-Z][A-Z_]*|\d{4}-\d\d-\d\dT[-+:.\dZ]+|\d{1,6}|)$`)
	fieldName = regexp.MustCompile(`^([a-z][a-zA-Z]*\d?[a-zA-Z]*|(zones|regions)/[-a-z0-9]+)$`)
	// names are the fields that hold what people chose, however much it looks like a constant.
	names   = []string{"name", "deviceName", "key", "value", "values", "hostname"}
	ownKey  = regexp.MustCompile(`^compute\.googleapis\.com/[-a-z]+$`)
	apiLink = regexp.MustCompile(`^(https://(www|compute)\.googleapis\.com/compute/\w+/)?projects/[-\w.:/]+$`)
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
	if slices.Contains(private, field) || strings.Contains(strings.ToLower(field), "metadata") {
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
	case apiLink.MatchString(text):
		return s.link(text)
	case slices.Contains(public, field), ownKey.MatchString(text), constant.MatchString(text) && !slices.Contains(names, field):
		return text
	}
	return s.standIn(text)
}

func TestScrubbing(t *testing.T) {
	const reply = `{"commonInstanceMetadata": {"items": [{"key": "SECRET", "value": "482913"}]},
		"nodeAffinities": [{"key": "SECRET", "operator": "IN", "values": ["SECRET"]}], "projectMap": {"secret": {}},
		"link": "https://secret.example/projects/a/secret/b", "zone": "projects/secret/zones/a?token=secret",
		"selfLink": "https://www.googleapis.com/compute/v1/projects/secret/global/networks/secret", "id": "4829134829134829",
		"contents": "SECRET"}`
	got := string(new(scrubber).document([]byte(reply)))
	if strings.Contains(strings.ToLower(got), "secret") || strings.Contains(got, "482913") || !strings.Contains(got, `"IN"`) || !strings.Contains(got, "/global/networks/name-") {
		t.Error(got)
	}
}
