// Package jsondoc reads, patches and compares the untyped JSON documents in
// which the simulated services keep their resources.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Object is raw JSON. Instances are kept this way so that fields unknown to
// the generated client, and explicit zero values, survive.
type Object = map[string]any

// Parse reads a JSON object, keeping its numbers as they were written.
func Parse(data []byte) (Object, error) {
	if !json.Valid(data) {
		return nil, errors.New("not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var o Object
	if err := decoder.Decode(&o); err != nil {
		return nil, err
	}
	if o == nil {
		return nil, errors.New("not a JSON object")
	}
	return o, nil
}

// Encode is for values that are known to be JSON: parsed ones, and our own.
func Encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Child returns a nested object. Like the other readers, it gives the zero value
// for a field that is absent or has another type.
func Child(o Object, key string) Object {
	value, _ := o[key].(Object)
	return value
}

func Text(o Object, key string) string {
	value, _ := o[key].(string)
	return value
}

func Flag(o Object, key string) bool {
	value, _ := o[key].(bool)
	return value
}

// Number also reads strings, which is how the API writes 64-bit numbers.
func Number(o Object, key string) int {
	digits := Text(o, key)
	switch value := o[key].(type) {
	case int:
		return value
	case json.Number:
		digits = value.String()
	}
	n, _ := strconv.Atoi(digits)
	return n
}

// Elements returns those elements of a list that have type T.
func Elements[T any](o Object, key string) []T {
	values, _ := o[key].([]any)
	var typed []T
	for _, value := range values {
		if element, ok := value.(T); ok {
			typed = append(typed, element)
		}
	}
	return typed
}

func List[T any](values []T) []any {
	untyped := make([]any, len(values))
	for i, value := range values {
		untyped[i] = value
	}
	return untyped
}

func ObjectOf(values map[string]string) Object {
	o := Object{}
	for key, value := range values {
		o[key] = value
	}
	return o
}

// Texts reads an object whose values are strings.
func Texts(o Object, key string) map[string]string {
	values := map[string]string{}
	for name := range Child(o, key) {
		values[name] = Text(Child(o, key), name)
	}
	return values
}

// DropField deletes the field at a dotted path, which passes through every element of a list.
func DropField(o Object, path string) (dropped bool) {
	key, rest, nested := strings.Cut(path, ".")
	if o[key] == nil {
		return false
	}
	if !nested {
		delete(o, key)
		return true
	}
	for _, inner := range append(Elements[Object](o, key), Child(o, key)) {
		dropped = DropField(inner, rest) || dropped
	}
	return dropped
}

// MergePatch applies an RFC 7386 patch, leaving its arguments as they were.
func MergePatch(target, patch Object) Object {
	merged := Object{}
	maps.Copy(merged, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case Object:
			merged[key] = MergePatch(Child(merged, key), value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// Patched applies a patch from a World, whose values may have any Go type.
func Patched(target, patch Object) (Object, error) {
	if len(patch) == 0 {
		return target, nil
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	if patch, err = Parse(data); err != nil {
		return nil, err
	}
	return MergePatch(target, patch), nil
}

// ChangedFields lists the fields that differ in meaning. The API cannot tell
// a zero value from an absent one.
func ChangedFields(before, after Object) []string {
	union := Object{}
	maps.Copy(union, before)
	maps.Copy(union, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(union)), func(key string) bool {
		return bytes.Equal(Encode(WithoutZeros(before[key])), Encode(WithoutZeros(after[key])))
	})
}

// WithoutZeros leaves out empty values at every depth. It is nil if nothing remains.
func WithoutZeros(value any) any {
	switch value := value.(type) {
	case Object:
		kept := Object{}
		for key, field := range value {
			field = WithoutZeros(field)
			if field != nil {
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
			kept[i] = WithoutZeros(element)
		}
		return kept
	}
	switch value {
	case false, "", 0, json.Number("0"):
		return nil
	}
	return value
}
