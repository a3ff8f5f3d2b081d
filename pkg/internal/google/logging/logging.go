// Package logging reads from Cloud Logging which physical servers VMs have run on.
package logging

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const (
	// CallsPerMinute leaves others a little of Google's quota of 60, which cannot be raised.
	CallsPerMinute = 55

	entriesPerPage, mostProjects = 1000, 100
	// mostIDs keeps a filter within its limit of 20,000 characters.
	mostIDs = 700
)

// endings are the methods after which a VM is on no server.
var endings = []string{
	"v1.compute.instances.stop", "v1.compute.instances.delete", "v1.compute.instances.suspend",
	"beta.compute.instances.stop", "beta.compute.instances.delete", "beta.compute.instances.suspend",
	"compute.instances.guestTerminate", "compute.instances.hostError", "compute.instances.terminateOnHostMaintenance",
	"compute.instances.preempted", "compute.instances.instanceManagerHaltForRestart",
}

// Client has a transport that is held to CallsPerMinute.
type Client struct {
	transport.Caller
	Endpoint string
}

// Placements reads every arrival on a server since a moment. Projects share calls, since the quota is the caller's.
func (c Client) Placements(ctx context.Context, projects []string, since time.Time) (events []fleet.ServerEvent, unread map[string]error) {
	unread = map[string]error{}
	batches := slices.Collect(slices.Chunk(projects, mostProjects))
	for len(batches) > 0 {
		batch := batches[0]
		batches = batches[1:]
		var logs []string
		for _, project := range batch {
			logs = append(logs, "projects/"+project+"/logs/cloudaudit.googleapis.com%2Fsystem_event")
		}
		found, err := c.list(ctx, batch, since, anyOf("logName", logs...), anyOf("protoPayload.methodName", "NotifyInstanceLocation"))
		switch class := fleet.ClassOf(err); {
		case err == nil:
			events = append(events, slices.DeleteFunc(found, func(event fleet.ServerEvent) bool { return event.ServerID == "" })...)
		case len(batch) > 1 && (class == fleet.Forbidden || class == fleet.NotFound):
			// One project fails the whole call.
			batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			for _, project := range batch {
				unread[project] = err
			}
		}
	}
	return events, unread
}

// Endings reads when some VMs were stopped or deleted. It names them, since a project may have millions of such entries about others.
func (c Client) Endings(ctx context.Context, projects, vmIDs []string, since time.Time) (events []fleet.ServerEvent, err error) {
	for batch := range slices.Chunk(projects, mostProjects) {
		for ids := range slices.Chunk(vmIDs, mostIDs) {
			found, err := c.list(ctx, batch, since, anyOf("protoPayload.methodName", endings...),
				anyOf("resource.labels.instance_id", ids...))
			if err != nil {
				return nil, err
			}
			events = append(events, slices.DeleteFunc(found, func(event fleet.ServerEvent) bool { return event.ServerID != "" })...)
		}
	}
	return events, nil
}

func anyOf(field string, values ...string) string {
	quoted := `"` + strings.Join(values, `" OR "`) + `"`
	if len(values) == 1 {
		return field + "=" + quoted
	}
	return field + "=(" + quoted + ")"
}

type listRequest struct {
	ResourceNames []string `json:"resourceNames"`
	Filter        string   `json:"filter"`
	OrderBy       string   `json:"orderBy"`
	PageSize      int      `json:"pageSize"`
	PageToken     string   `json:"pageToken,omitempty"`
}

type listReply struct {
	Entries       []entry `json:"entries,omitempty"`
	NextPageToken string  `json:"nextPageToken,omitempty"`
}

type entry struct {
	LogName   fleet.Link
	Timestamp time.Time
	Severity  string
	Operation struct{ First, Last bool }
	Resource  struct {
		Labels map[string]string
	}
	ProtoPayload struct {
		Metadata struct{ ServerID, NodeType string }
	}
}

// isDone is false for the first of a call's two entries, and for the last of one that failed.
func (e entry) isDone() bool {
	return e.Severity != "ERROR" && (e.Operation.Last || !e.Operation.First)
}

// list goes on for as long as there is a token, since a page is empty whenever the search has run out of time.
func (c Client) list(ctx context.Context, projects []string, since time.Time, clauses ...string) (events []fleet.ServerEvent, err error) {
	clauses = append(clauses, `timestamp>="`+since.UTC().Format(time.RFC3339)+`"`)
	request := listRequest{Filter: strings.Join(clauses, " AND "), OrderBy: "timestamp desc", PageSize: entriesPerPage}
	for _, project := range projects {
		request.ResourceNames = append(request.ResourceNames, "projects/"+project)
	}
	for {
		reply, err := c.page(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, e := range reply.Entries {
			if labels, placed := e.Resource.Labels, e.ProtoPayload.Metadata; placed.ServerID != "" || e.isDone() {
				events = append(events, fleet.ServerEvent{
					At: e.Timestamp, Project: cmp.Or(labels["project_id"], e.LogName.Part("projects")), VMID: labels["instance_id"],
					ServerID: placed.ServerID, NodeType: fleet.Link(placed.NodeType).Name(),
				})
			}
		}
		if reply.NextPageToken == "" {
			return events, nil
		}
		request.PageToken = reply.NextPageToken
	}
}

func (c Client) page(ctx context.Context, request listRequest) (reply listReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	page, err := c.ListJSON(ctx, c.Endpoint+"v2/entries:list", body, "entries")
	if err != nil {
		return reply, err
	}
	return reply, json.Unmarshal(page, &reply)
}
