package projection

import (
	"slices"
	"strconv"
	"strings"
)

// Field is a path into a row, such as findings[0].code, and what is done to the value there.
type Field struct {
	path       []step
	transforms []transform
}

// step is a name, an index, or with neither every element of a list.
type step struct {
	name     string
	index    int
	hasIndex bool
}

func (s *scanner) field() (f Field) {
	for more := true; more && s.err == nil; more = s.skip(".") {
		name := s.word()
		switch {
		case name == "":
			s.expected("a field's name")
		case s.skip("("):
			f.transforms = append(f.transforms, s.transform(name))
		case len(f.transforms) > 0:
			s.expected("a transform's parenthesis")
		default:
			f.path = append(f.path, step{name: name})
		}
		for len(f.transforms) == 0 && s.skip("[") {
			f.path = append(f.path, s.index())
		}
	}
	if len(f.path) == 0 {
		s.expected("a field's name")
	}
	return f
}

func (s *scanner) index() step {
	inside := s.text("]")
	if !s.skip("]") {
		s.expected(`"]"`)
	}
	if index, err := strconv.Atoi(inside); err == nil {
		return step{index: index, hasIndex: true}
	}
	return step{name: inside}
}

// Top is the first name of the path.
func (f Field) Top() string { return f.path[0].name }

// In reports whether the field's first name is among these.
func (f Field) In(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return sameName(name, f.Top()) })
}

// sameName lets machine_type and MACHINE_TYPE stand for machineType, as gcloud does.
func sameName(key, typed string) bool {
	return strings.EqualFold(key, strings.ReplaceAll(typed, "_", ""))
}

func (s step) keyIn(object map[string]any) (key string, found bool) {
	if _, found := object[s.name]; found {
		return s.name, true
	}
	for key := range object {
		if sameName(key, s.name) {
			return key, true
		}
	}
	return "", false
}

func (s step) positionIn(list []any) (position int, found bool) {
	position = s.index
	if position < 0 {
		position += len(list)
	}
	return position, position >= 0 && position < len(list)
}

// Of gives the field's value in a row, or nil.
func (f Field) Of(row any) any { return f.transformed(lookUp(row, f.path)) }

func (f Field) transformed(value any) any {
	for _, apply := range f.transforms {
		value = apply(value)
	}
	return value
}

func lookUp(value any, path []step) any {
	if len(path) == 0 {
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		if key, found := path[0].keyIn(v); found {
			return lookUp(v[key], path[1:])
		}
	case []any:
		if !path[0].hasIndex {
			return eachOf(v, path, lookUp)
		}
		if position, found := path[0].positionIn(v); found {
			return lookUp(v[position], path[1:])
		}
	}
	return nil
}

// eachOf follows a path in every element of a list. The [] that asks for that may be left out.
func eachOf(list []any, path []step, follow func(any, []step) any) any {
	if path[0].name == "" {
		path = path[1:]
	}
	found := make([]any, len(list))
	for i, element := range list {
		found[i] = follow(element, path)
	}
	if !slices.ContainsFunc(found, func(value any) bool { return value != nil }) {
		return nil
	}
	return found
}

// only gives a copy of a value that has nothing but the field, still in its place.
func (f Field) only(value any, path []step) any {
	if len(path) == 0 {
		return f.transformed(value)
	}
	switch v := value.(type) {
	case map[string]any:
		if key, found := path[0].keyIn(v); found {
			if inner := f.only(v[key], path[1:]); inner != nil {
				return map[string]any{key: inner}
			}
		}
	case []any:
		if !path[0].hasIndex {
			return eachOf(v, path, f.only)
		}
		if position, found := path[0].positionIn(v); found {
			return append(make([]any, position), f.only(v[position], path[1:]))
		}
	}
	return nil
}
