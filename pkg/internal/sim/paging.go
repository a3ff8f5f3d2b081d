package sim

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

const maxPageSize = 500

// Collections are slices sorted by a key, so that a page costs no scan.

func sortedBy[T any](key func(T) string, items []T) []T {
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return items
}

func search[T any](items []T, key func(T) string, wanted string) (int, bool) {
	return slices.BinarySearchFunc(items, wanted, func(item T, wanted string) int { return strings.Compare(key(item), wanted) })
}

func find[T any](items []T, key func(T) string, wanted string) (item T, ok bool) {
	if i, found := search(items, key, wanted); found {
		return items[i], true
	}
	return item, false
}

func insert[T any](items []T, key func(T) string, item T) []T {
	i, _ := search(items, key, key(item))
	return slices.Insert(items, i, item)
}

func remove[T any](items []T, key func(T) string, item T) []T {
	if i, found := search(items, key, key(item)); found {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// cursor is a place in a list. It holds the key of the next item, not an
// offset, so that a change between pages repeats and skips nothing.
type cursor struct {
	from string
	size int
}

func (s *Server) cursorOf(r *request) (cursor, error) {
	size := maxPageSize
	if asked := r.query.Get("maxResults"); asked != "" && asked != "0" {
		var err error
		if size, err = strconv.Atoi(asked); err != nil || size < 0 || size > maxPageSize {
			return cursor{}, invalidField("maxResults", asked, "Must be between 0 and 500.")
		}
	}
	if s.behaviour.PageSize > 0 {
		size = min(size, s.behaviour.PageSize)
	}
	if r.query.Get("filter") != "" && r.query.Get("orderBy") != "" {
		return cursor{}, badRequest("Specifying both a list filter and sort order is not currently supported.")
	}
	from, err := base64.RawURLEncoding.DecodeString(r.query.Get("pageToken"))
	if err != nil {
		return cursor{}, invalidField("pageToken", r.query.Get("pageToken"), "Supplied restart token is invalid.")
	}
	return cursor{string(from), size}, nil
}

func pageToken(key string) string { return base64.RawURLEncoding.EncodeToString([]byte(key)) }

// collection says how to list one kind of resource.
type collection[T any] struct {
	kind   string // of the list, without "compute#"
	key    func(T) string
	render func(T) any
}

// take renders one page, and returns the key that begins the next.
func (c collection[T]) take(items []T, at cursor) (page []any, next string) {
	start, _ := search(items, c.key, at.from)
	items = items[start:]
	if len(items) > at.size {
		items, next = items[:at.size], c.key(items[at.size])
	}
	for _, item := range items {
		page = append(page, c.render(item))
	}
	return page, next
}

func (c collection[T]) envelope(r *request) object {
	return object{"kind": "compute#" + c.kind, "id": r.path, "selfLink": link(r.path)}
}

func (c collection[T]) list(s *Server, r *request, items []T) (any, error) {
	return c.listInto(c.envelope(r), "items", s, r, items)
}

func (c collection[T]) listInto(body object, field string, s *Server, r *request, items []T) (any, error) {
	at, err := s.cursorOf(r)
	if err != nil {
		return nil, err
	}
	page, next := c.take(items, at)
	if len(page) > 0 {
		body[field] = page
	}
	if next != "" {
		body["nextPageToken"] = pageToken(next)
	}
	return body, nil
}

// aggregate lists across zones. inZone gives each zone's items and how to show them.
func aggregate[T any](s *Server, r *request, field string, inZone func(zone string) (collection[T], []T)) (any, error) {
	at, err := s.cursorOf(r)
	if err != nil {
		return nil, err
	}
	fromZone, fromKey, _ := strings.Cut(at.from, "/")
	scopes := object{}
	body := object{"id": r.path, "selfLink": link(r.path), "items": scopes}
	var unreachable []string
	for _, zone := range s.zones {
		c, items := inZone(zone)
		body["kind"] = "compute#" + strings.TrimSuffix(c.kind, "List") + "AggregatedList"
		scope := "zones/" + zone
		scopes[scope] = scopeWarning("NO_RESULTS_ON_PAGE", "There are no results for scope '"+scope+"' on this page.", scope)
		if slices.Contains(s.behaviour.Unreachable, zone) {
			scopes[scope] = scopeWarning("UNREACHABLE", "The scope '"+scope+"' could not be reached.", scope)
			unreachable = append(unreachable, scope)
			continue
		}
		if zone < fromZone || body["nextPageToken"] != nil {
			continue
		}
		if zone != fromZone {
			fromKey = ""
		}
		page, next := c.take(items, cursor{fromKey, at.size})
		at.size -= len(page)
		if len(page) > 0 {
			scopes[scope] = object{field: page}
		}
		if next != "" {
			body["nextPageToken"] = pageToken(zone + "/" + next)
		}
	}
	if len(unreachable) > 0 {
		body["unreachables"] = unreachable
	}
	return body, nil
}

func scopeWarning(code, message, scope string) object {
	return object{"warning": object{"code": code, "message": message, "data": []any{object{"key": "scope", "value": scope}}}}
}
