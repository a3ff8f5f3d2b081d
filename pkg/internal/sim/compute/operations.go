package compute

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func (s *Service) submit(r *core.Request, w core.Work) (any, error) {
	w.Render = renderOperation
	return s.core.Submit(r, w)
}

// submitToVM puts work in a VM's queue. It fails if the VM is deleted meanwhile.
func (s *Service) submitToVM(r *core.Request, vm *instance, w core.Work) (any, error) {
	w.TargetPath, w.TargetID, w.Queue = vm.path, vm.id, &vm.queue
	w.TargetGone = func() bool { return vm.deleted }
	return s.submit(r, w)
}

func operationName(op *core.Operation) string { return op.Name }

func renderOperation(op *core.Operation) any {
	shown := &computeapi.Operation{
		Kind: "compute#operation", Id: op.ID, Name: op.Name, OperationType: op.Verb, Status: op.Status(),
		ClientOperationId: op.RequestID, TargetLink: Link(op.TargetPath), TargetId: op.TargetID,
		InsertTime: Timestamp(op.Inserted), StartTime: Timestamp(op.Started), EndTime: Timestamp(op.Ended),
		SelfLink: Link(op.Place.Path + "/operations/" + op.Name), User: "user@example.com",
		ForceSendFields: []string{"Progress"},
	}
	if op.SystemEvent != "" {
		shown.User, shown.StatusMessage = "system", op.SystemEvent
	}
	if op.Place.IsZone() {
		shown.Zone = Link(op.Place.Path)
	} else if op.Place.IsRegion() {
		shown.Region = Link(op.Place.Path)
	}
	if op.Done() {
		shown.Progress = 100
	}
	if op.Err != nil {
		describeRefusal(shown, core.AsRefusal(op.Err))
	}
	return shown
}

func describeRefusal(op *computeapi.Operation, r *core.Refusal) {
	op.HttpErrorStatusCode = int64(r.Status)
	op.HttpErrorMessage = strings.ToUpper(http.StatusText(r.Status))
	op.Error = &computeapi.OperationError{Errors: []*computeapi.OperationErrorErrors{{Code: r.Code, Message: r.Message}}}
}

func (s *Service) listOperations(r *core.Request) (any, error) {
	if s.core.Behaviour.NoOperationList {
		return nil, core.NotFoundError(r.Path)
	}
	terms, err := parseFilter(r.Query.Get("filter"))
	if err != nil {
		return nil, err
	}
	matching := s.candidateOperations(r, terms)
	if len(terms) > 0 {
		matching = slices.DeleteFunc(slices.Clone(matching), func(op *core.Operation) bool {
			return slices.ContainsFunc(terms, func(t term) bool { return (operationFields[t.field](op) == t.value) != t.equal })
		})
	}
	return collection[*core.Operation]{"operationList", operationName, renderOperation}.list(s, r, matching)
}

// candidateOperations spares the common filters a scan of the whole log.
func (s *Service) candidateOperations(r *core.Request, terms []term) []*core.Operation {
	for _, t := range terms {
		if t == (term{field: "status", value: "DONE"}) {
			return r.Place.UnfinishedOperations()
		}
		if t.field == "clientOperationId" && t.equal {
			if op := s.core.OperationFor(r.Project, t.value); op != nil && op.Place == r.Place {
				return []*core.Operation{op}
			}
			return nil
		}
	}
	return r.Place.Operations()
}

var operationFields = map[string]func(*core.Operation) string{
	"name":              operationName,
	"status":            (*core.Operation).Status,
	"operationType":     func(op *core.Operation) string { return op.Verb },
	"clientOperationId": func(op *core.Operation) string { return op.RequestID },
	"targetLink":        func(op *core.Operation) string { return Link(op.TargetPath) },
	"targetId":          func(op *core.Operation) string { return strconv.FormatUint(op.TargetID, 10) },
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
			return nil, core.InvalidField("filter", filter, "Invalid list filter expression.")
		}
		terms = append(terms, term{field: match[1], equal: match[2] == "=", value: strings.Trim(match[3], `"`)})
		rest = rest[len(match[0]):]
	}
	return terms, nil
}
