package compute

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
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
func (s *Service) ManagedGroup(name string) (ManagedGroupState, bool) {
	s.core.Lock()
	defer s.core.Unlock()
	m := lookUp(s, func(l *location) *manager { return l.managers[name] })
	if m == nil {
		return ManagedGroupState{}, false
	}
	return ManagedGroupState{
		Template: m.template.name, UpdatePolicy: jsondoc.Encode(m.doc["updatePolicy"]), Members: m.vmKeys(),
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

func (s *Service) managerOf(r *core.Request) (*manager, error) {
	m := s.placeOf(r).managers[r.Name]
	if m == nil {
		return nil, core.NotFoundError(r.Resource())
	}
	return m, nil
}

func (m *manager) fingerprint() string    { return fingerprint(m.path + "/" + strconv.Itoa(m.revision)) }
func (m *manager) autoscalerPath() string { return m.place.Path + "/autoscalers/" + m.name }

func (s *Service) getManager(_ *core.Request, m *manager) (any, error) {
	return s.renderManager(m), nil
}

func (s *Service) managersIn(place *location) (collection[*manager], []*manager) {
	name := func(m *manager) string { return m.name }
	kind := "instanceGroupManagerList"
	return collection[*manager]{kind, name, s.renderManager}, core.SortBy(name, slices.Collect(maps.Values(place.managers)))
}

func (s *Service) listManagers(r *core.Request) (any, error) {
	c, managers := s.managersIn(s.placeOf(r))
	if !r.Place.IsZone() {
		c.kind = "regionInstanceGroupManagerList"
	}
	return c.list(s, r, managers)
}

func (s *Service) aggregateManagers(r *core.Request) (any, error) {
	places := sortedSet(s.core.Zones(), s.regionNames())
	return aggregateOver(s, r, "instanceGroupManagers", places, func(place string) (collection[*manager], []*manager) {
		return s.managersIn(s.scope(r.Project, place))
	})
}

func (s *Service) renderManager(m *manager) any {
	actions := object{}
	for _, action := range []memberAction{idle, creating, recreating, deleting} {
		actions[strings.ToLower(string(action))] = count(m.members, func(mb *member) bool { return mb.action == action })
	}
	var zones []any
	var surge, unavailable int
	for _, zone := range m.zones {
		zones = append(zones, object{"zone": Link(zone.Path)})
		surge, unavailable = surge+m.surgeIn(zone), unavailable+m.unavailableIn(zone)
	}
	shown := object{
		"kind": "compute#instanceGroupManager", "id": strconv.FormatUint(s.core.IDOf(m.path), 10), "name": m.name, "selfLink": Link(m.path),
		"creationTimestamp": s.created, "instanceGroup": Link(m.place.Path + "/instanceGroups/" + m.name),
		"fingerprint": m.fingerprint(), "targetSize": m.targetSize(), "currentActions": actions,
		"updatePolicy": object{"maxSurge": object{"calculated": surge}, "maxUnavailable": object{"calculated": unavailable}},
		// A World's Extra may overrule the status.
		"status": jsondoc.MergePatch(m.status(), jsondoc.Child(m.doc, "status")),
	}
	if m.place.IsZone() {
		shown["zone"] = Link(m.place.Path)
	} else {
		shown["region"], shown["distributionPolicy"] = Link(m.place.Path), object{"zones": zones}
	}
	if m.canary == nil {
		shown["instanceTemplate"] = jsondoc.Elements[object](m.doc, "versions")[0]["instanceTemplate"]
	}
	return jsondoc.Encode(jsondoc.MergePatch(m.doc, shown))
}

func (m *manager) status() object {
	pending := slices.ContainsFunc(m.members, func(mb *member) bool { return mb.pendingConfig })
	status := object{
		"isStable": m.stable(), "versionTarget": object{"isReached": m.reached()},
		"stateful": object{"hasStatefulConfig": m.stateful, "perInstanceConfigs": object{"allEffective": !pending}},
	}
	if m.maxReplicas > 0 {
		status["autoscaler"] = Link(m.autoscalerPath())
	}
	return status
}

func (mb *member) version() *computeapi.ManagedInstanceVersion {
	return &computeapi.ManagedInstanceVersion{InstanceTemplate: Link(mb.template.path)}
}

func (mb *member) preservedState() *computeapi.PreservedState {
	return &computeapi.PreservedState{Disks: map[string]computeapi.PreservedStatePreservedDisk{
		BootDevice: {AutoDelete: "NEVER", Mode: "READ_WRITE", Source: Link(mb.zone.Path + "/disks/" + mb.name)},
	}}
}

func (m *manager) renderMember(mb *member) any {
	shown := &computeapi.ManagedInstance{Instance: Link(mb.path()), Name: mb.name, CurrentAction: string(mb.action)}
	if mb.staying() {
		shown.Version = mb.version()
	}
	if mb.vm != nil {
		shown.Id, shown.InstanceStatus = mb.vm.id, string(mb.vm.status())
	}
	if mb.failure != nil {
		shown.LastAttempt = &computeapi.ManagedInstanceLastAttempt{Errors: &computeapi.ManagedInstanceLastAttemptErrors{
			Errors: []*computeapi.ManagedInstanceLastAttemptErrorsErrors{{Code: mb.failure.Code, Message: mb.failure.Message}},
		}}
	}
	if m.stateful {
		shown.PreservedStateFromPolicy = mb.preservedState()
	}
	return shown
}

func (s *Service) listManagedInstances(r *core.Request, m *manager) (any, error) {
	return collection[*member]{key: memberKey, render: m.renderMember}.listInto(object{}, "managedInstances", s, r, m.members)
}

func (s *Service) listPerInstanceConfigs(r *core.Request, m *manager) (any, error) {
	if !m.stateful {
		return object{}, nil
	}
	return collection[*member]{key: memberKey, render: func(mb *member) any {
		config := &computeapi.PerInstanceConfig{
			Name: mb.name, Status: "EFFECTIVE", Fingerprint: fingerprint(mb.key), PreservedState: mb.preservedState(),
		}
		if mb.pendingConfig {
			config.Status = "UNAPPLIED"
		}
		return config
	}}.listInto(object{}, "items", s, r, m.members)
}

func (s *Service) listManagerErrors(r *core.Request, m *manager) (any, error) {
	if r.Query.Get("filter") != "" || r.Query.Get("orderBy") != "" {
		return nil, core.BadRequestError("The filter and orderBy parameters are not supported.")
	}
	return collection[*computeapi.InstanceManagedByIgmError]{
		key: func(e *computeapi.InstanceManagedByIgmError) string {
			return fmt.Sprintf("%04d", slices.Index(m.errors, e))
		},
		render: func(e *computeapi.InstanceManagedByIgmError) any { return e },
	}.listInto(object{}, "items", s, r, m.errors)
}

func (s *Service) getAutoscaler(r *core.Request) (any, error) {
	m := s.placeOf(r).managers[r.Name]
	if m == nil || m.maxReplicas == 0 {
		return nil, core.NotFoundError(r.Path)
	}
	shown := &computeapi.Autoscaler{
		Kind: "compute#autoscaler", Id: s.core.IDOf(m.autoscalerPath()), Name: m.name, SelfLink: Link(m.autoscalerPath()),
		CreationTimestamp: s.created, Target: Link(m.path), Status: "ACTIVE", RecommendedSize: int64(m.targetSize()),
		AutoscalingPolicy: &computeapi.AutoscalingPolicy{Mode: "ON", MinNumReplicas: 1, MaxNumReplicas: int64(m.maxReplicas)},
	}
	if m.place.IsZone() {
		shown.Zone = Link(m.place.Path)
	} else {
		shown.Region = Link(m.place.Path)
	}
	return shown, nil
}
