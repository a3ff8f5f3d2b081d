package fleet

import "time"

// LogsAreKept is how long Cloud Logging keeps the entries that say where VMs have run.
const LogsAreKept = 400 * 24 * time.Hour

// ServerEvent is a VM's arrival on a physical server or, with no server, the end of its time there.
type ServerEvent struct {
	At            time.Time
	Project, VMID string
	// NodeType is empty in old entries.
	ServerID, NodeType string
}

// ServerHistory is what the logs of some projects say of the servers that VMs have used.
type ServerHistory struct {
	// From is where the period begins. Events go further back, since a VM may have been placed before that.
	From   time.Time
	Events []ServerEvent
	// Projects are those whose logs were asked for.
	Projects []string
	// Unread says why a project's log is missing, and EndsUnread why it is not known when VMs were stopped.
	Unread     map[string]error
	EndsUnread error
	// Deleted has the ids of the VMs that are not known to exist any more.
	Deleted map[string]bool
}
