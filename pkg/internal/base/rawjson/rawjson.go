// Package rawjson edits API resources as JSON, so that fields which this build
// has never heard of pass through untouched.
package rawjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Object is a JSON object with its numbers kept as written.
type Object map[string]any

// Parse reads an object. Empty input and null give an empty one.
func Parse(document json.RawMessage) (Object, error) {
	var object Object
	if len(document) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		if decoder.Decode(&object) != nil {
			// The decoder's own message may quote the document.
			return nil, errors.New("the API's reply is not a JSON object")
		}
	}
	if object == nil {
		object = Object{}
	}
	return object, nil
}

// JSON encodes the object.
func (o Object) JSON() (json.RawMessage, error) { return json.Marshal(o) }

// Child returns the object under a key, adding an empty one if there is none.
func (o Object) Child(key string) Object {
	child, is := o[key].(map[string]any)
	if !is {
		child = map[string]any{}
		o[key] = child
	}
	return child
}

// Each calls visit on the objects at the end of a path, passing through arrays.
func (o Object) Each(path []string, visit func(Object)) {
	if len(path) == 0 {
		visit(o)
		return
	}
	values, isArray := o[path[0]].([]any)
	if !isArray {
		values = []any{o[path[0]]}
	}
	for _, value := range values {
		if child, is := value.(map[string]any); is {
			Object(child).Each(path[1:], visit)
		}
	}
}

// Drop deletes the fields at dotted paths such as "disks.index".
func (o Object) Drop(paths ...string) {
	for _, path := range paths {
		keys := strings.Split(path, ".")
		o.Each(keys[:len(keys)-1], func(parent Object) { delete(parent, keys[len(keys)-1]) })
	}
}

// DropDefaults deletes the fields, at dotted paths, that have the value given for them, and then all that are empty.
func (o Object) DropDefaults(defaults map[string]string) {
	for path, value := range defaults {
		keys := strings.Split(path, ".")
		key := keys[len(keys)-1]
		o.Each(keys[:len(keys)-1], func(parent Object) {
			if fmt.Sprint(parent[key]) == value {
				delete(parent, key)
			}
		})
	}
	dropEmpty(map[string]any(o))
}

func dropEmpty(value any) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			dropEmpty(element)
		}
	case map[string]any:
		for key, field := range v {
			dropEmpty(field)
			if empty(field) {
				delete(v, key)
			}
		}
	}
}

// KeepOnly deletes, at any depth, the fields that the model lacks.
func (o Object) KeepOnly(model Object) { keepOnly(map[string]any(o), map[string]any(model)) }

func keepOnly(value, model any) {
	switch v := value.(type) {
	case []any:
		elements, _ := model.([]any)
		for i := range min(len(v), len(elements)) {
			keepOnly(v[i], elements[i])
		}
	case map[string]any:
		fields, _ := model.(map[string]any)
		for key := range v {
			if fields[key] == nil {
				delete(v, key)
			}
			keepOnly(v[key], fields[key])
		}
	}
}

// Differences lists the paths at which two objects differ, down to the given
// depth. It never includes values. An empty value is the same as a missing one.
func Differences(a, b Object, depth int) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	var paths []string
	for _, key := range slices.Compact(keys) {
		childA, isA := a[key].(map[string]any)
		childB, isB := b[key].(map[string]any)
		switch {
		case isA && isB:
			inner := Differences(childA, childB, depth-1)
			if depth <= 1 && len(inner) > 0 {
				paths, inner = append(paths, key), nil
			}
			for _, path := range inner {
				paths = append(paths, key+"."+path)
			}
		case !reflect.DeepEqual(a[key], b[key]) && (!empty(a[key]) || !empty(b[key])):
			paths = append(paths, key)
		}
	}
	return paths
}

// Extras lists the dotted paths at which a document has a value, and a poorer view of it has none. It never includes values.
func Extras(document, view json.RawMessage, ignored ...string) ([]string, error) {
	whole, wholeErr := Parse(document)
	part, partErr := Parse(view)
	whole.Drop(ignored...)
	paths := extras("", map[string]any(whole), map[string]any(part))
	return slices.Compact(slices.Sorted(slices.Values(paths))), cmp.Or(wholeErr, partErr)
}

func extras(path string, whole, view any) (paths []string) {
	if view == nil {
		dropEmpty(whole)
		if empty(whole) {
			return nil
		}
		return []string{strings.TrimPrefix(path, ".")}
	}
	switch w := whole.(type) {
	case []any:
		elements, _ := view.([]any)
		for i := range min(len(w), len(elements)) {
			paths = append(paths, extras(path, w[i], elements[i])...)
		}
	case map[string]any:
		fields, _ := view.(map[string]any)
		for key, field := range w {
			paths = append(paths, extras(path+"."+key, field, fields[key])...)
		}
	}
	return paths
}

func empty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil || value == "" || value == false
}
