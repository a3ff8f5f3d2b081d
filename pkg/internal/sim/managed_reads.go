package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

// ManagedGroupState is the truth about a managed group at one moment.
type ManagedGroupState struct {
	// Template is the name of the template that is not a canary.
	Template string
	// UpdatePolicy is as stored, so without the calculated limits.
	UpdatePolicy json.RawMessage
	// Members holds the sorted keys of the VMs that exist.
	Members []string
	// LeastServing is the lowest number of RUNNING members that there has been.
	LeastServing int
	Stable       bool
}

// ManagedGroup returns the group of that name, in whichever project and place.
func (s *Server) ManagedGroup(name string) (ManagedGroupState, bool) {
	s.lock()
	defer s.mu.Unlock()
	m := lookUp(s, func(l *location) *manager { return l.managers[name] })
	if m == nil {
		return ManagedGroupState{}, false
	}
	return ManagedGroupState{
		Template: m.template.name, UpdatePolicy: encode(m.doc["updatePolicy"]), Members: m.vmKeys(),
		LeastServing: min(m.leastServing, count(m.members, (*member).running)), Stable: m.stable(),
	}, true
}

func (m *manager) vmKeys() []string {
	var keys []string
	for _, mb := range m.members {
		if mb.vm != nil {
			keys = append(keys, mb.key)
		}
	}
	return keys
}

func managerOf(r *request) (*manager, error) {
	m := r.place.managers[r.name]
	if m == nil {
		return nil, notFound(r.resource())
	}
	return m, nil
}

func (m *manager) fingerprint() string    { return fingerprint(m.path + "/" + strconv.Itoa(m.revision)) }
func (m *manager) autoscalerPath() string { return m.place.path + "/autoscalers/" + m.name }

func (s *Server) getManager(r *request) (any, error) {
	m, err := managerOf(r)
	if err != nil {
		return nil, err
	}
	actions := object{}
	for _, action := range []memberAction{idle, creating, recreating, deleting} {
		actions[strings.ToLower(string(action))] = count(m.members, func(mb *member) bool { return mb.action == action })
	}
	var zones []any
	var surge, unavailable int
	for _, zone := range m.zones {
		zones = append(zones, object{"zone": link(zone.path)})
		surge, unavailable = surge+m.surgeIn(zone), unavailable+m.unavailableIn(zone)
	}
	shown := object{
		"kind": "compute#instanceGroupManager", "id": strconv.FormatUint(s.idOf(m.path), 10), "name": m.name, "selfLink": link(m.path),
		"creationTimestamp": s.created, "instanceGroup": link(m.place.path + "/instanceGroups/" + m.name),
		"fingerprint": m.fingerprint(), "targetSize": m.targetSize(), "currentActions": actions,
		"updatePolicy": object{"maxSurge": object{"calculated": surge}, "maxUnavailable": object{"calculated": unavailable}},
		// A World's Extra may overrule the status.
		"status": mergePatch(m.status(), child(m.doc, "status")),
	}
	if m.place.isZone() {
		shown["zone"] = link(m.place.path)
	} else {
		shown["region"], shown["distributionPolicy"] = link(m.place.path), object{"zones": zones}
	}
	if m.canary == nil {
		shown["instanceTemplate"] = elements[object](m.doc, "versions")[0]["instanceTemplate"]
	}
	return encode(mergePatch(m.doc, shown)), nil
}

func (m *manager) status() object {
	pending := slices.ContainsFunc(m.members, func(mb *member) bool { return mb.pendingConfig })
	status := object{
		"isStable": m.stable(), "versionTarget": object{"isReached": m.reached()},
		"stateful": object{"hasStatefulConfig": m.stateful, "perInstanceConfigs": object{"allEffective": !pending}},
	}
	if m.maxReplicas > 0 {
		status["autoscaler"] = link(m.autoscalerPath())
	}
	return status
}

func (mb *member) version() *compute.ManagedInstanceVersion {
	return &compute.ManagedInstanceVersion{InstanceTemplate: link(mb.template.path)}
}

func (mb *member) preservedState() *compute.PreservedState {
	return &compute.PreservedState{Disks: map[string]compute.PreservedStatePreservedDisk{
		bootDevice: {AutoDelete: "NEVER", Mode: "READ_WRITE", Source: link(mb.zone.path + "/disks/" + mb.name)},
	}}
}

func (m *manager) renderMember(mb *member) any {
	shown := &compute.ManagedInstance{Instance: link(mb.path()), Name: mb.name, CurrentAction: string(mb.action)}
	if mb.staying() {
		shown.Version = mb.version()
	}
	if mb.vm != nil {
		shown.Id, shown.InstanceStatus = mb.vm.id, string(mb.vm.status())
	}
	if mb.failure != nil {
		shown.LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
			Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{{Code: mb.failure.code, Message: mb.failure.message}},
		}}
	}
	if m.stateful {
		shown.PreservedStateFromPolicy = mb.preservedState()
	}
	return shown
}

func (s *Server) listManagedInstances(r *request) (any, error) {
	m, err := managerOf(r)
	if err != nil {
		return nil, err
	}
	return collection[*member]{key: memberKey, render: m.renderMember}.listInto(object{}, "managedInstances", s, r, m.members)
}

func (s *Server) listPerInstanceConfigs(r *request) (any, error) {
	m, err := managerOf(r)
	if err != nil {
		return nil, err
	}
	if !m.stateful {
		return object{}, nil
	}
	return collection[*member]{key: memberKey, render: func(mb *member) any {
		config := &compute.PerInstanceConfig{Name: mb.name, Status: "EFFECTIVE", Fingerprint: fingerprint(mb.key), PreservedState: mb.preservedState()}
		if mb.pendingConfig {
			config.Status = "UNAPPLIED"
		}
		return config
	}}.listInto(object{}, "items", s, r, m.members)
}

func (s *Server) listManagerErrors(r *request) (any, error) {
	m, err := managerOf(r)
	if err != nil {
		return nil, err
	}
	if r.query.Get("filter") != "" || r.query.Get("orderBy") != "" {
		return nil, badRequest("The filter and orderBy parameters are not supported.")
	}
	return collection[*compute.InstanceManagedByIgmError]{
		key: func(e *compute.InstanceManagedByIgmError) string {
			return fmt.Sprintf("%04d", slices.Index(m.errors, e))
		},
		render: func(e *compute.InstanceManagedByIgmError) any { return e },
	}.listInto(object{}, "items", s, r, m.errors)
}

func (s *Server) getAutoscaler(r *request) (any, error) {
	m := r.place.managers[r.name]
	if m == nil || m.maxReplicas == 0 {
		return nil, notFound(r.path)
	}
	shown := &compute.Autoscaler{
		Kind: "compute#autoscaler", Id: s.idOf(m.autoscalerPath()), Name: m.name, SelfLink: link(m.autoscalerPath()),
		CreationTimestamp: s.created, Target: link(m.path), Status: "ACTIVE", RecommendedSize: int64(m.targetSize()),
		AutoscalingPolicy: &compute.AutoscalingPolicy{Mode: "ON", MinNumReplicas: 1, MaxNumReplicas: int64(m.maxReplicas)},
	}
	if m.place.isZone() {
		shown.Zone = link(m.place.path)
	} else {
		shown.Region = link(m.place.path)
	}
	return shown, nil
}
