package logging

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// pastCallLength is how long before its Event a call's first entry comes.
const pastCallLength = 30 * time.Second

// EventKind says what happened to a VM.
type EventKind string

// The kinds of event.
const (
	Placed     EventKind = "placed"
	Stopped    EventKind = "stopped"
	Deleted    EventKind = "deleted"
	FailedStop EventKind = "failed-stop"
)

// Event describes something that happened to a VM before the server's creation.
type Event struct {
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	// VM is a name. One that the World lacks stands for a deleted VM, and gets an id of its own.
	VM string `yaml:"vm"`
	// Ago dates a placement, or the last of a call's two entries.
	Ago time.Duration `yaml:"ago"`
	// Event defaults to Placed.
	Event EventKind `yaml:"event"`
	// A placement has a ServerID, which is any text, or a Node, which stands for the server that the node starts with.
	ServerID string `yaml:"serverId"`
	Node     string `yaml:"node"`
	// NodeType is left out of the entry if it is empty, as in old entries.
	NodeType string `yaml:"nodeType"`
}

func (s *service) addHistory(events []Event) error {
	for _, event := range events {
		records, err := s.recordsOf(event)
		if err != nil {
			return fmt.Errorf("history of VM %q: %w", event.VM, err)
		}
		s.history = append(s.history, records...)
	}
	slices.SortStableFunc(s.history, func(a, b compute.AuditRecord) int { return a.At.Compare(b.At) })
	return nil
}

func (e Event) check() error {
	switch {
	case !core.NamePattern.MatchString(e.VM):
		return core.ErrBadName
	case e.Ago < 0:
		return errors.New("ago is negative")
	case e.Event == Placed && (e.ServerID == "") == (e.Node == ""):
		return errors.New("a placement needs either a serverId or a node")
	}
	return core.OneOf("event", e.Event, Placed, Stopped, Deleted, FailedStop)
}

func (s *service) recordsOf(event Event) ([]compute.AuditRecord, error) {
	event.Event = cmp.Or(event.Event, Placed)
	if err := event.check(); err != nil {
		return nil, err
	}
	zone := s.core.Zone(event.Project, event.Zone)
	id, exists := s.compute.InstanceID(zone, event.VM)
	if !exists {
		id = s.core.IDOf(zone.Path + "/instances/" + event.VM)
	}
	record := compute.AuditRecord{At: s.core.Now().Add(-event.Ago), Zone: zone, VMName: event.VM, VMID: id}
	switch event.Event {
	case Stopped, FailedStop:
		record.Method, record.Failed = compute.AuditStop, event.Event == FailedStop
		return record.AsCall(pastCallLength), nil
	case Deleted:
		record.Method = compute.AuditDelete
		return record.AsCall(pastCallLength), nil
	}
	record.Method, record.Host = compute.AuditPlacement, compute.Host{ServerID: event.ServerID, Owner: zone.Project}
	if event.Node != "" {
		if record.Host, exists = s.compute.HostOf(zone, event.Node); !exists {
			return nil, fmt.Errorf("there is no node %q in %s", event.Node, zone.Name)
		}
	}
	record.Host.NodeType = event.NodeType
	return []compute.AuditRecord{record}, nil
}
