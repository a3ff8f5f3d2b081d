package compute

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const maxPageSize = 500

// cursor is a place in a list. It holds the key of the next item, not an
// offset, so that a change between pages repeats and skips nothing.
type cursor struct {
	from string
	size int
}

func (s *Service) cursorOf(r *core.Request) (cursor, error) {
	size := maxPageSize
	if asked := r.Query.Get("maxResults"); asked != "" && asked != "0" {
		var err error
		if size, err = strconv.Atoi(asked); err != nil || size < 0 || size > maxPageSize {
			return cursor{}, core.InvalidField("maxResults", asked, "Must be between 0 and 500.")
		}
	}
	if s.core.Behaviour.PageSize > 0 {
		size = min(size, s.core.Behaviour.PageSize)
	}
	if r.Query.Get("filter") != "" && r.Query.Get("orderBy") != "" {
		return cursor{}, core.BadRequestError("Specifying both a list filter and sort order is not currently supported.")
	}
	from, err := base64.RawURLEncoding.DecodeString(r.Query.Get("pageToken"))
	if err != nil {
		return cursor{}, core.InvalidField("pageToken", r.Query.Get("pageToken"), "Supplied restart token is invalid.")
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
	start, _ := core.SearchSorted(items, c.key, at.from)
	items = items[start:]
	if len(items) > at.size {
		items, next = items[:at.size], c.key(items[at.size])
	}
	for _, item := range items {
		page = append(page, c.render(item))
	}
	return page, next
}

func (c collection[T]) envelope(r *core.Request) object {
	return object{"kind": "compute#" + c.kind, "id": r.Path, "selfLink": Link(r.Path)}
}

func (c collection[T]) list(s *Service, r *core.Request, items []T) (any, error) {
	return c.listInto(c.envelope(r), "items", s, r, items)
}

func (c collection[T]) listInto(body object, field string, s *Service, r *core.Request, items []T) (any, error) {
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
func aggregate[T any](s *Service, r *core.Request, field string, inZone func(zone string) (collection[T], []T)) (any, error) {
	return aggregateOver(s, r, field, s.core.Zones(), inZone)
}

const globalScope = "global"

func scopeOf(s *Service, place string) string {
	if place == globalScope {
		return place
	}
	if slices.Contains(s.core.Zones(), place) {
		return "zones/" + place
	}
	return "regions/" + place
}

// aggregateOver lists across the places, which are sorted names of zones or regions, or "global".
func aggregateOver[T any](s *Service, r *core.Request, field string, places []string, inZone func(string) (collection[T], []T)) (any, error) {
	at, err := s.cursorOf(r)
	if err != nil {
		return nil, err
	}
	fromZone, fromKey, _ := strings.Cut(at.from, "/")
	scopes := object{}
	body := object{"id": r.Path, "selfLink": Link(r.Path), "items": scopes}
	var unreachable []string
	for _, zone := range places {
		c, items := inZone(zone)
		body["kind"] = "compute#" + strings.TrimSuffix(c.kind, "List") + "AggregatedList"
		scope := scopeOf(s, zone)
		scopes[scope] = scopeWarning("NO_RESULTS_ON_PAGE", "There are no results for scope '"+scope+"' on this page.", scope)
		if slices.Contains(s.core.Behaviour.Unreachable, zone) {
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

// These are the kinds of filter on VMs that are applied.
var (
	// The pattern may be quoted.
	nameExpression   = regexp.MustCompile(`^name eq (?:'([^']*)'|"([^"]*)"|([^ '"]+))$`)
	statusExpression = regexp.MustCompile(`^status != "([A-Z_]+)"$`)
)

// listFilter returns what keeps the VMs that the request's filter asks for.
func (s *Service) listFilter(r *core.Request) (func([]*instance) []*instance, error) {
	filter := r.Query.Get("filter")
	name, status := nameExpression.FindStringSubmatch(filter), statusExpression.FindStringSubmatch(filter)
	refusal := core.InvalidField("filter", filter, "Invalid list filter expression.")
	isLeftOut := func(*instance) bool { return false }
	switch {
	case name == nil && status == nil, s.core.Behaviour.IgnoreNameFilter:
	case s.core.Behaviour.RefuseNameFilter:
		return nil, refusal
	case status != nil:
		isLeftOut = func(vm *instance) bool { return string(vm.status()) == status[1] }
	default:
		pattern, err := regexp.Compile("^(?:" + name[1] + name[2] + name[3] + ")$")
		if err != nil {
			return nil, refusal
		}
		isLeftOut = func(vm *instance) bool { return !pattern.MatchString(vm.name) }
	}
	return func(all []*instance) []*instance { return slices.DeleteFunc(slices.Clone(all), isLeftOut) }, nil
}
