package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

func (m *method) checkParameters(pathValues map[string]string, query url.Values) []error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(pathValues)) {
		if parameter := m.Parameters[name]; parameter != nil && !parameter.allowsText(pathValues[name]) {
			problems = append(problems, fmt.Errorf("%q is not a valid %s", pathValues[name], name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		parameter := cmp.Or(m.Parameters[name], m.document.Parameters[name])
		switch values := query[name]; {
		case parameter == nil || parameter.Location != "query":
			problems = append(problems, fmt.Errorf("unknown parameter %s", name))
		case len(values) > 1 && !parameter.Repeated:
			problems = append(problems, fmt.Errorf("parameter %s is repeated", name))
		case slices.ContainsFunc(values, func(value string) bool { return !parameter.allowsText(value) }):
			problems = append(problems, fmt.Errorf("parameter %s cannot be %q", name, values))
		}
	}
	for name, parameter := range m.Parameters {
		if parameter.Required && parameter.Location == "query" && !query.Has(name) {
			problems = append(problems, fmt.Errorf("parameter %s is missing", name))
		}
	}
	return problems
}

// allowsText checks a scalar as it is written in a URL or in JSON.
func (s *schema) allowsText(text string) bool {
	var err error
	switch {
	case s.Type == "boolean":
		_, err = strconv.ParseBool(text)
	case s.Format == "int32":
		_, err = strconv.ParseInt(text, 10, 32)
	case s.Format == "int64":
		_, err = strconv.ParseInt(text, 10, 64)
	case s.Format == "uint32":
		_, err = strconv.ParseUint(text, 10, 32)
	case s.Format == "uint64":
		_, err = strconv.ParseUint(text, 10, 64)
	case len(s.Enum) > 0:
		return slices.Contains(s.Enum, text)
	case s.Location != "" && s.Pattern != "":
		return matchesWhole(s.Pattern, text)
	}
	return err == nil
}

// patterns caches compiled expressions by their source.
var patterns sync.Map

func matchesWhole(pattern, text string) bool {
	compiled, cached := patterns.Load(pattern)
	if !cached {
		fresh, err := regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			// Google's patterns are not all RE2, and that is no fault of the traffic.
			return true
		}
		compiled, _ = patterns.LoadOrStore(pattern, fresh)
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}

// checkUpload checks the resource that comes first in a multipart upload. Any other upload is all data.
func (m *method) checkUpload(req *http.Request, body []byte) []error {
	if req.URL.Query().Get("uploadType") != "multipart" {
		return nil
	}
	_, parameters, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	part, err := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]).NextPart()
	if err != nil {
		return []error{fmt.Errorf("the body is not multipart: %w", err)}
	}
	resource, err := io.ReadAll(part)
	return append(m.document.checkBody(m.Request, resource), err)
}

func (d *document) checkBody(s *schema, body []byte) []error {
	if s == nil {
		if len(bytes.TrimSpace(body)) > 0 {
			return []error{errors.New("the method has no body")}
		}
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return []error{fmt.Errorf("the body is not JSON: %w", err)}
	}
	return d.checkValue(s, value, s.Ref)
}

func (d *document) checkValue(s *schema, value any, where string) []error {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	allowed := s.Type == "any"
	switch value := value.(type) {
	case map[string]any:
		if s.Type == "object" {
			return d.checkFields(s, value, where)
		}
	case []any:
		if s.Type == "array" {
			var problems []error
			for i, element := range value {
				problems = append(problems, d.checkValue(s.Items, element, where+"["+strconv.Itoa(i)+"]")...)
			}
			return problems
		}
	case string:
		allowed = allowed || s.Type == "string" && s.allowsText(value)
	case json.Number:
		allowed = allowed || s.Type == "number" || s.Type == "integer" && s.allowsText(value.String())
	case bool:
		allowed = allowed || s.Type == "boolean"
	}
	if allowed {
		return nil
	}
	written, _ := json.Marshal(value)
	return []error{fmt.Errorf("%s is %s, not %s", where, written, s.expectation())}
}

func (s *schema) expectation() string {
	if len(s.Enum) > 0 {
		return "one of " + strings.Join(s.Enum, ", ")
	}
	return strings.TrimSpace("of type " + s.Type + " " + s.Format)
}

func (d *document) checkFields(s *schema, fields map[string]any, where string) []error {
	var problems []error
	for name, value := range fields {
		switch field := cmp.Or(s.Properties[name], s.AdditionalProperties); {
		case field == nil && strings.HasPrefix(name, "future"):
		case field == nil:
			problems = append(problems, fmt.Errorf("%s has no field %s", where, name))
		case value != nil: // null clears a field of any type
			problems = append(problems, d.checkValue(field, value, where+"."+name)...)
		}
	}
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return problems
}

// checkErrorBody checks the envelope that all Google APIs share and no document describes.
func checkErrorBody(status int, body []byte) error {
	var envelope struct {
		Error struct {
			Code    int
			Message string
		}
	}
	if err := json.Unmarshal(body, &envelope); err != nil {
		return fmt.Errorf("the error is malformed: %w", err)
	}
	if envelope.Error.Code != status || envelope.Error.Message == "" {
		return fmt.Errorf("the error lacks a message or the code %d", status)
	}
	return nil
}
