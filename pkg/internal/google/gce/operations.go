package gce

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func toOperation(scope fleet.Place, in *compute.Operation) fleet.Operation {
	accepted, errAccepted := time.Parse(time.RFC3339, in.InsertTime)
	ended, errEnded := time.Parse(time.RFC3339, in.EndTime)
	if errAccepted != nil || errEnded != nil {
		ended = accepted
	}
	return fleet.Operation{
		Accepted: accepted, Took: ended.Sub(accepted), Name: in.Name, Scope: scope, Type: in.OperationType, RequestID: in.ClientOperationId,
		Target: fleet.Link(in.TargetLink), User: in.User, Done: in.Status == "DONE", Failure: failureOf(in),
	}
}

// failureOf finds the errors inside an operation, which arrives as HTTP 200.
func failureOf(in *compute.Operation) error {
	if in.Error == nil && in.HttpErrorStatusCode < http.StatusBadRequest {
		return nil
	}
	failure := &fleet.CallError{Class: fleet.Refused}
	var messages []string
	for _, item := range cmp.Or(in.Error, &compute.OperationError{}).Errors {
		messages = append(messages, cmp.Or(item.Message, item.Code))
		switch code := item.Code; {
		case strings.Contains(item.Message, "No feasible nodes"), neverAvailable(item), transport.BreaksPolicy(item.Message):
		case transport.IsStockout(code):
			failure.Class = fleet.Stockout
		case strings.HasPrefix(code, "RESOURCE_NOT_READY"):
			failure.Class = fleet.NotReady
		case code == "RESOURCE_NOT_FOUND":
			failure.Class = fleet.NotFound
		case code == "RESOURCE_ALREADY_EXISTS":
			failure.Class = fleet.Exists
		case code == "CONDITION_NOT_MET":
			failure.Class = fleet.Stale
		case strings.HasSuffix(code, "RATE_EXCEEDED"), code == "RATE_LIMIT_EXCEEDED":
			failure.Class = fleet.RateLimited
		case code == "INTERNAL_ERROR", strings.HasPrefix(item.Message, "Internal error"):
			failure.Class = fleet.ServerFault
		}
	}
	failure.Message = text.Line(cmp.Or(strings.Join(messages, " "), in.HttpErrorMessage, "the operation failed"))
	return failure
}

// neverAvailable marks a stockout that waiting does not cure.
func neverAvailable(item *compute.OperationErrorErrors) bool {
	return slices.ContainsFunc(item.ErrorDetails, func(detail *compute.OperationErrorErrorsErrorDetails) bool {
		return detail.ErrorInfo != nil && detail.ErrorInfo.Reason == "configuration_availability"
	})
}

// Wait returns the operation once it is done. An error means that its end was
// not seen, not that it failed.
func (c *Client) Wait(ctx context.Context, operation fleet.Operation) (fleet.Operation, error) {
	if operation.Done {
		return operation, nil
	}
	// wait may return at once, unfinished; only then is there a pause.
	for range poll.Tries(ctx, poll.Schedule{First: 400 * time.Millisecond, Longest: 3 * time.Second, FromStart: true}) {
		in, err := c.waitOnce(ctx, operation)
		if err != nil {
			return operation, err
		}
		operation = toOperation(operation.Scope, in)
		if operation.Done {
			return operation, nil
		}
	}
	return operation, &fleet.CallError{Class: fleet.NoAnswer, Message: "the operation did not finish in time"}
}

func (c *Client) waitOnce(ctx context.Context, operation fleet.Operation) (*compute.Operation, error) {
	scope, call := operation.Scope, transport.Call{Kind: transport.Await}
	switch {
	case scope.IsZone():
		return transport.Do(ctx, c.Caller, call, c.api.ZoneOperations.Wait(scope.Project, scope.Location, operation.Name))
	case scope.Location != "":
		return transport.Do(ctx, c.Caller, call, c.api.RegionOperations.Wait(scope.Project, scope.Location, operation.Name))
	}
	return transport.Do(ctx, c.Caller, call, c.api.GlobalOperations.Wait(scope.Project, operation.Name))
}

// Operations lists a zone's operations.
func (c *Client) Operations(ctx context.Context, zone fleet.Place) ([]fleet.Operation, error) {
	return listOperations(ctx, c, zone, c.api.ZoneOperations.List(zone.Project, zone.Location))
}

// OpenOperations lists at least those of a zone's operations that are not done.
func (c *Client) OpenOperations(ctx context.Context, zone fleet.Place) ([]fleet.Operation, error) {
	operations, err := listOperations(ctx, c, zone, c.api.ZoneOperations.List(zone.Project, zone.Location).Filter(`status != "DONE"`))
	if fleet.ClassOf(err) == fleet.Refused {
		return c.Operations(ctx, zone)
	}
	return operations, err
}

// OpenGroupOperations lists the operations on a managed group, in a zone or a region, that are not done.
func (c *Client) OpenGroupOperations(ctx context.Context, place fleet.Place, group string) (operations []fleet.Operation, err error) {
	if place.IsZone() {
		operations, err = c.OpenOperations(ctx, place)
	} else {
		operations, err = listOperations(ctx, c, place, c.api.RegionOperations.List(place.Project, place.Location))
	}
	return slices.DeleteFunc(operations, func(o fleet.Operation) bool { return o.Done || o.Target.Part("instanceGroupManagers") != group }), err
}

func listOperations[R pagedRequest[R, *compute.OperationList]](
	ctx context.Context, c *Client, scope fleet.Place, request R,
) (operations []fleet.Operation, err error) {
	err = eachPage(ctx, c, request, func(page *compute.OperationList) {
		for _, in := range page.Items {
			operations = append(operations, toOperation(scope, in))
		}
	})
	return operations, err
}
