package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// object is raw JSON. Instances are kept this way so that fields unknown to
// the generated client, and explicit zero values, survive.
type object = map[string]any

func parseObject(data []byte) (object, error) {
	if !json.Valid(data) {
		return nil, errors.New("not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var o object
	if err := decoder.Decode(&o); err != nil {
		return nil, err
	}
	if o == nil {
		return nil, errors.New("not a JSON object")
	}
	return o, nil
}

// encode is for values that are known to be JSON: parsed ones, and our own.
func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func child(o object, key string) object {
	value, _ := o[key].(object)
	return value
}

func text(o object, key string) string {
	value, _ := o[key].(string)
	return value
}

func flag(o object, key string) bool {
	value, _ := o[key].(bool)
	return value
}

// number also reads strings, which is how the API writes 64-bit numbers.
func number(o object, key string) int {
	digits := text(o, key)
	switch value := o[key].(type) {
	case int:
		return value
	case json.Number:
		digits = value.String()
	}
	n, _ := strconv.Atoi(digits)
	return n
}

// elements returns those elements of a list that have type T.
func elements[T any](o object, key string) []T {
	values, _ := o[key].([]any)
	var typed []T
	for _, value := range values {
		if element, ok := value.(T); ok {
			typed = append(typed, element)
		}
	}
	return typed
}

func list[T any](values []T) []any {
	untyped := make([]any, len(values))
	for i, value := range values {
		untyped[i] = value
	}
	return untyped
}

func objectOf(values map[string]string) object {
	o := object{}
	for key, value := range values {
		o[key] = value
	}
	return o
}

// texts reads an object whose values are strings.
func texts(o object, key string) map[string]string {
	values := map[string]string{}
	for name := range child(o, key) {
		values[name] = text(child(o, key), name)
	}
	return values
}

// dropOutputOnly deletes the fields at the dotted paths, or refuses one that
// is there. A path passes through every element of a list.
func (s *Server) dropOutputOnly(doc object, paths []string, refusal func(path string) error) error {
	for _, path := range paths {
		if dropField(doc, path) && s.behaviour.RefuseOutputOnly {
			return refusal(path)
		}
	}
	return nil
}

func dropField(o object, path string) (dropped bool) {
	key, rest, nested := strings.Cut(path, ".")
	if o[key] == nil {
		return false
	}
	if !nested {
		delete(o, key)
		return true
	}
	for _, inner := range append(elements[object](o, key), child(o, key)) {
		dropped = dropField(inner, rest) || dropped
	}
	return dropped
}

// mergePatch applies an RFC 7386 patch, leaving its arguments as they were.
func mergePatch(target, patch object) object {
	merged := object{}
	maps.Copy(merged, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			merged[key] = mergePatch(child(merged, key), value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// patched applies a patch from a World, whose values may have any Go type.
func patched(target, patch object) (object, error) {
	if len(patch) == 0 {
		return target, nil
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	if patch, err = parseObject(data); err != nil {
		return nil, err
	}
	return mergePatch(target, patch), nil
}

// changedFields lists the fields that differ in meaning. The API cannot tell
// a zero value from an absent one.
func changedFields(before, after object) []string {
	union := object{}
	maps.Copy(union, before)
	maps.Copy(union, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(union)), func(key string) bool {
		return bytes.Equal(encode(withoutZeros(before[key])), encode(withoutZeros(after[key])))
	})
}

func withoutZeros(value any) any {
	switch value := value.(type) {
	case object:
		kept := object{}
		for key, field := range value {
			if field = withoutZeros(field); field != nil {
				kept[key] = field
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		if len(value) == 0 {
			return nil
		}
		kept := make([]any, len(value))
		for i, element := range value {
			kept[i] = withoutZeros(element)
		}
		return kept
	}
	switch value {
	case false, "", 0, json.Number("0"):
		return nil
	}
	return value
}
