package compute

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// AuditMethod is the methodName of an entry in the audit logs.
type AuditMethod string

// The methods that are logged.
const (
	AuditPlacement      AuditMethod = "NotifyInstanceLocation"
	AuditStop           AuditMethod = "v1.compute.instances.stop"
	AuditDelete         AuditMethod = "v1.compute.instances.delete"
	AuditGuestTerminate AuditMethod = "compute.instances.guestTerminate"
)

// AuditRecord is what Compute Engine tells Cloud Logging about a VM.
type AuditRecord struct {
	At     time.Time
	Method AuditMethod
	Zone   *core.Location
	VMName string
	VMID   uint64

	// Host is set for a placement.
	Host Host

	// The rest is set for the other methods. A call has one record that is First, and one that is Last.
	Operation           string
	First, Last, Failed bool
}

// Host is the physical server under a node.
type Host struct {
	ServerID, NodeType string
	// Owner is the project of the node's group.
	Owner *core.Project
}

// AsCall gives the two records of a call that ended at the record's time, and for which no operation exists.
func (r AuditRecord) AsCall(took time.Duration) []AuditRecord {
	r.Operation = fmt.Sprintf("operation-%013d-%016x", r.At.UnixMilli(), r.VMID^core.Hash(string(r.Method)))
	first, last := r, r
	first.At, first.First, first.Failed = r.At.Add(-took), true, false
	last.Last = true
	return []AuditRecord{first, last}
}

// AuditRecords lists what has happened since the world was built, oldest first. The caller holds the lock, and must not change the list.
func (s *Service) AuditRecords() []AuditRecord { return s.audit }

// InstanceID is the id of the VM of that name in a zone, if there is one. The caller holds the lock.
func (s *Service) InstanceID(zone *core.Location, name string) (uint64, bool) {
	vm := s.instances[s.at(zone).instanceKey(name)]
	if vm == nil {
		return 0, false
	}
	return vm.id, true
}

// HostOf finds a node that a project may use in a zone, its own before a shared one. The caller holds the lock.
func (s *Service) HostOf(zone *core.Location, nodeName string) (Host, bool) {
	for _, g := range slices.Concat(s.at(zone).groups, s.groups[zone.Name]) {
		i := slices.IndexFunc(g.nodes, func(n *node) bool { return n.name == nodeName })
		if i >= 0 && g.usableBy(zone.Project) {
			return s.hostOf(g.nodes[i]), true
		}
	}
	return Host{}, false
}

func (s *Service) hostOf(n *node) Host {
	return Host{ServerID: s.serverID(n), NodeType: n.group.NodeType, Owner: n.group.zone.Project}
}

func (s *Service) auditRecord(vm *instance, method AuditMethod) AuditRecord {
	return AuditRecord{At: s.core.Now(), Method: method, Zone: vm.zone.Location, VMName: vm.name, VMID: vm.id}
}

// auditPlacement leaves out shared hosts, as the service does.
func (s *Service) auditPlacement(vm *instance) {
	if vm.node != nil && s.worldIsBuilt {
		record := s.auditRecord(vm, AuditPlacement)
		record.Host = s.hostOf(vm.node)
		s.audit = append(s.audit, record)
	}
}

func (s *Service) auditLiveMove(vm *instance) {
	if !s.core.Behaviour.LiveMovesAreNotLogged {
		s.auditPlacement(vm)
	}
}

func (s *Service) auditNewServer(n *node) {
	for _, vm := range core.SortBy(instanceKey, slices.Collect(maps.Keys(n.residents))) {
		// A VM that is still moving in is logged when it arrives.
		if vm.node == n {
			s.auditPlacement(vm)
		}
	}
}

// auditOperation is the Observe of a call's work.
func (s *Service) auditOperation(vm *instance, method AuditMethod) func(*core.Operation) {
	return func(op *core.Operation) {
		record := s.auditRecord(vm, method)
		record.Operation, record.First, record.Last, record.Failed = op.Name, !op.Done(), op.Done(), op.Err != nil
		s.audit = append(s.audit, record)
	}
}

// auditAct logs what someone else, or a managed group, does at once.
func (s *Service) auditAct(vm *instance, method AuditMethod) {
	s.audit = append(s.audit, s.auditRecord(vm, method).AsCall(0)...)
}

func (s *Service) auditGuestTerminate(vm *instance, op *core.Operation) {
	record := s.auditRecord(vm, AuditGuestTerminate)
	record.Operation, record.First, record.Last = op.Name, true, true
	s.audit = append(s.audit, record)
}
