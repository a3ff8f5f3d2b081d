package sim

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"
)

const longestWait = 2 * time.Minute

// operationLog holds a location's operations, sorted by name.
type operationLog struct {
	all, unfinished []*operation
}

func operationName(op *operation) string { return op.name }

func (l *operationLog) named(name string) *operation {
	op, _ := find(l.all, operationName, name)
	return op
}

func (op *operation) status() string {
	switch {
	case op.done():
		return "DONE"
	case op.started.IsZero():
		return "PENDING"
	}
	return "RUNNING"
}

func (op *operation) render() any {
	if op.gkeType != "" {
		return op.renderForGKE()
	}
	shown := &compute.Operation{
		Kind: "compute#operation", Id: op.id, Name: op.name, OperationType: op.verb, Status: op.status(),
		ClientOperationId: op.requestID, TargetLink: link(op.targetPath), TargetId: op.targetID,
		InsertTime: timestamp(op.inserted), StartTime: timestamp(op.started), EndTime: timestamp(op.ended),
		SelfLink: link(op.place.path + "/operations/" + op.name), User: "user@example.com",
		ForceSendFields: []string{"Progress"},
	}
	if op.place.isZone() {
		shown.Zone = link(op.place.path)
	} else if op.place.isRegion() {
		shown.Region = link(op.place.path)
	}
	if op.done() {
		shown.Progress = 100
	}
	if op.err != nil {
		asRefusal(op.err).describeIn(shown)
	}
	return shown
}

func (s *Server) getOperation(r *request) (any, error) {
	op := r.place.operations.named(r.operation)
	if op == nil {
		return nil, notFound(r.resource())
	}
	return op.render(), nil
}

// awaitOperation sleeps from step to step, since no goroutine would announce the end.
func (s *Server) awaitOperation(ctx context.Context, r *request) {
	deadline := time.Now().Add(longestWait)
	for ctx.Err() == nil && time.Now().Before(deadline) {
		due, hurried := s.nextChange(r)
		if hurried == nil {
			return
		}
		pause(ctx, min(time.Until(due), time.Until(deadline)), hurried)
	}
}

// nextChange returns a nil channel if there is nothing to wait for.
func (s *Server) nextChange(r *request) (due time.Time, hurried <-chan struct{}) {
	s.lock()
	defer s.mu.Unlock()
	op := r.place.operations.named(r.operation)
	if op == nil || op.done() {
		return time.Time{}, nil
	}
	if op.queue.hurried == nil {
		op.queue.hurried = make(chan struct{})
	}
	return op.queue.due, op.queue.hurried
}

func (s *Server) listOperations(r *request) (any, error) {
	if s.behaviour.NoOperationList {
		return nil, notFound(r.path)
	}
	terms, err := parseFilter(r.query.Get("filter"))
	if err != nil {
		return nil, err
	}
	matching := s.candidateOperations(r, terms)
	if len(terms) > 0 {
		matching = slices.DeleteFunc(slices.Clone(matching), func(op *operation) bool {
			return slices.ContainsFunc(terms, func(t term) bool { return (operationFields[t.field](op) == t.value) != t.equal })
		})
	}
	return collection[*operation]{"operationList", operationName, (*operation).render}.list(s, r, matching)
}

// candidateOperations spares the common filters a scan of the whole log.
func (s *Server) candidateOperations(r *request, terms []term) []*operation {
	for _, t := range terms {
		if t == (term{field: "status", value: "DONE"}) {
			return r.place.operations.unfinished
		}
		if t.field == "clientOperationId" && t.equal {
			if op := s.replays[replayKey(r.project, t.value)]; op != nil && op.place == r.place {
				return []*operation{op}
			}
			return nil
		}
	}
	return r.place.operations.all
}

var operationFields = map[string]func(*operation) string{
	"name":              operationName,
	"status":            (*operation).status,
	"operationType":     func(op *operation) string { return op.verb },
	"clientOperationId": func(op *operation) string { return op.requestID },
	"targetLink":        func(op *operation) string { return link(op.targetPath) },
	"targetId":          func(op *operation) string { return strconv.FormatUint(op.targetID, 10) },
}

// term is one comparison of a filter. All must hold.
type term struct {
	field, value string
	equal        bool
}

var termPattern = regexp.MustCompile(`^\s*\(?\s*(\w+)\s*(!?=)\s*("[^"]*"|[^\s()"]+)\s*\)?\s*(?:AND\s)?`)

func parseFilter(filter string) ([]term, error) {
	var terms []term
	for rest := filter; rest != ""; {
		match := termPattern.FindStringSubmatch(rest)
		if match == nil || operationFields[match[1]] == nil {
			return nil, invalidField("filter", filter, "Invalid list filter expression.")
		}
		terms = append(terms, term{field: match[1], equal: match[2] == "=", value: strings.Trim(match[3], `"`)})
		rest = rest[len(match[0]):]
	}
	return terms, nil
}
