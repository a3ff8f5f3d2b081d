package logging

import (
	"fmt"
	"strconv"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	resourceType = "gce_instance"
	serviceName  = "compute.googleapis.com"
	auditTypes   = "type.googleapis.com/google.cloud.audit."
	// metadataLead is how much older the time in a placement's metadata is than the entry's own.
	metadataLead = 2 * time.Second
)

// entry is a record in one project's log.
type entry struct {
	compute.AuditRecord
	project *core.Project
	// index is the record's place among all records, which never changes.
	index int
}

func (s *service) entryOf(record compute.AuditRecord, index int) entry {
	e := entry{AuditRecord: record, project: record.Zone.Project, index: index}
	if record.Method == compute.AuditPlacement && s.core.Behaviour.PlacementsInOwnersLog {
		e.project = record.Host.Owner
	}
	return e
}

func (e entry) isSystemEvent() bool {
	return e.Method == compute.AuditPlacement || e.Method == compute.AuditGuestTerminate
}

func (e entry) logName() string {
	if e.isSystemEvent() {
		return e.project.Path() + "/logs/cloudaudit.googleapis.com%2Fsystem_event"
	}
	return e.project.Path() + "/logs/cloudaudit.googleapis.com%2Factivity"
}

func (e entry) instanceID() string { return strconv.FormatUint(e.VMID, 10) }

func (e entry) severity() string {
	switch {
	case e.Failed:
		return "ERROR"
	case e.isSystemEvent():
		return "INFO"
	}
	return "NOTICE"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (e entry) render() jsondoc.Object {
	payload := jsondoc.Object{"@type": auditTypes + "AuditLog", "serviceName": serviceName, "methodName": e.Method}
	shown := jsondoc.Object{
		// Entries of one moment are in the order of their insertId.
		"insertId": fmt.Sprintf("%012d", e.index),
		"logName":  e.logName(), "severity": e.severity(), "protoPayload": payload,
		"timestamp": timestamp(e.At), "receiveTimestamp": timestamp(e.At),
		"resource": jsondoc.Object{"type": resourceType, "labels": jsondoc.Object{
			"instance_id": e.instanceID(), "project_id": e.Zone.Project.ID, "zone": e.Zone.Name,
		}},
	}
	if e.Method == compute.AuditPlacement {
		payload["metadata"] = locationMetadata{
			Type: auditTypes + "GceInstanceLocationMetadata", ServerID: e.Host.ServerID, NodeType: e.Host.NodeType,
			Timestamp: timestamp(e.At.Add(-metadataLead)),
		}
		return shown
	}
	payload["resourceName"] = e.Zone.Path + "/instances/" + e.VMName
	if e.Failed {
		payload["status"] = jsondoc.Object{"code": 13, "message": "INTERNAL_ERROR"}
	}
	shown["operation"] = operation{ID: e.Operation, Producer: serviceName, First: e.First, Last: e.Last}
	return shown
}

type locationMetadata struct {
	Type      string `json:"@type"`
	ServerID  string `json:"serverId"`
	NodeType  string `json:"nodeType,omitempty"`
	Timestamp string `json:"timestamp"`
}

type operation struct {
	ID       string `json:"id"`
	Producer string `json:"producer"`
	First    bool   `json:"first,omitempty"`
	Last     bool   `json:"last,omitempty"`
}
