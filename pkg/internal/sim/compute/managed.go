package compute

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// BootDevice is the device name of every boot disk.
const BootDevice = "disk-0"

// manager is a managed instance group.
type manager struct {
	name, path string
	place      *location
	zones      []*location
	// wanted is each zone's share of the target size.
	wanted      map[*location]int
	maxReplicas int
	// pendingConfig is given to the next member made.
	pendingConfig bool

	intent
	revision int
	queue    core.Queue

	members      []*member // sorted by key
	lastNumber   int
	leastServing int
	errors       []*computeapi.InstanceManagedByIgmError // oldest first
}

// intent is what a group has been asked to be: its document, and what the rules read from it.
type intent struct {
	doc        object
	template   *instanceTemplate
	canary     *instanceTemplate
	canarySize limit
	policy     updatePolicy
	stateful   bool
}

// memberAction is a member's currentAction.
type memberAction string

const (
	idle       memberAction = "NONE"
	creating   memberAction = "CREATING"
	recreating memberAction = "RECREATING"
	deleting   memberAction = "DELETING"
)

// member is a place in a group, which a VM may not fill yet.
type member struct {
	key, name string
	zone      *location
	// template is the intended one.
	template *instanceTemplate
	vm       *instance
	action   memberAction
	// declared marks a VM of the World's, which the group did not make.
	declared      bool
	pendingConfig bool
	// failure is why the last attempt to make the VM failed.
	failure *core.Refusal
}

func memberKey(mb *member) string { return mb.key }

func (mb *member) path() string  { return mb.zone.Path + "/instances/" + mb.name }
func (mb *member) running() bool { return mb.vm != nil && mb.vm.status() == Running }

func count(members []*member, test func(*member) bool) int {
	n := 0
	for _, mb := range members {
		if test(mb) {
			n++
		}
	}
	return n
}

// addManager adds a group without members; fill makes them.
func (s *Service) addManager(spec ManagedGroup) (*manager, error) {
	spec.Stateful = spec.Stateful || spec.PendingConfig
	m := &manager{name: spec.Name, maxReplicas: spec.MaxReplicas, pendingConfig: spec.PendingConfig, leastServing: math.MaxInt}
	s.situate(m, spec)
	if err := m.checkSpec(spec); err != nil {
		return nil, err
	}
	doc, err := s.describeManager(m, spec)
	if err != nil {
		return nil, err
	}
	m.spread(spec.Size, spec.Shape)
	if m.intent, err = s.readIntent(m, doc, spec.Size); err != nil {
		return nil, err
	}
	m.place.managers[m.name] = m
	return m, nil
}

func (s *Service) situate(m *manager, spec ManagedGroup) {
	if len(spec.Zones) > 0 {
		spec.Region = cmp.Or(spec.Region, core.RegionOf(spec.Zones[0]))
	}
	if spec.Region == "" {
		m.place = s.zone(spec.Project, spec.Zone)
		m.zones = []*location{m.place}
	} else {
		m.place = s.region(spec.Project, spec.Region)
		for _, zone := range s.core.ZonesOrDefault(spec.Zones, spec.Region) {
			m.zones = append(m.zones, s.zone(spec.Project, zone))
		}
	}
	m.path = m.place.Path + "/instanceGroupManagers/" + m.name
}

func (m *manager) checkSpec(spec ManagedGroup) error {
	switch {
	case !core.NamePattern.MatchString(m.name):
		return core.ErrBadName
	case m.place.managers[m.name] != nil:
		return core.AlreadyExists(m.path)
	case spec.Size < 0:
		return errors.New("the size is negative")
	case spec.Size > 0 && len(m.zones) == 0:
		return fmt.Errorf("no zones of %s are known: list them", m.place.Name)
	case slices.ContainsFunc(m.zones, func(zone *location) bool { return zone.RegionName() != m.place.RegionName() }):
		return fmt.Errorf("a zone is outside %s", m.place.Name)
	}
	return core.OneOf("shape", spec.Shape, "", Even, Balanced, AnyShape, AnySingleZone)
}

func (s *Service) describeManager(m *manager, spec ManagedGroup) (object, error) {
	versions, err := s.describeVersions(m, spec)
	if err != nil {
		return nil, err
	}
	doc := object{
		"baseInstanceName": m.name[:min(len(m.name), 58)], "versions": versions, "listManagedInstancesResults": "PAGELESS",
		"instanceLifecyclePolicy": object{"defaultActionOnFailure": "REPAIR", "forceUpdateOnRepair": "NO"},
	}
	policy := object{}
	if spec.Stateful {
		doc["statefulPolicy"] = object{"preservedState": object{"disks": object{BootDevice: object{"autoDelete": "NEVER"}}}}
		policy["replacementMethod"] = recreateMethod
	}
	if spec.Flexible {
		spec.Shape = cmp.Or(spec.Shape, Balanced)
		doc["instanceFlexibilityPolicy"] = object{"instanceSelections": object{
			"preferred": object{"machineTypes": []any{DefaultMachineType, "n2d-standard-4"}},
		}}
	}
	if m.place.IsRegion() {
		shape := cmp.Or(spec.Shape, Even)
		doc["distributionPolicy"] = object{"targetShape": string(shape)}
		if spec.Stateful || shape != Even {
			policy["instanceRedistributionType"] = "NONE"
		}
	}
	if policy, err = jsondoc.Patched(policy, spec.UpdatePolicy); err != nil {
		return nil, err
	}
	if jsondoc.Text(policy, "replacementMethod") == recreateMethod && policy["maxSurge"] == nil {
		policy["maxSurge"] = object{"fixed": 0}
	}
	doc["updatePolicy"] = policy
	return jsondoc.Patched(doc, spec.Extra)
}

func (s *Service) describeVersions(m *manager, spec ManagedGroup) ([]any, error) {
	global := s.global(spec.Project)
	if spec.Template == "" {
		spec.Template = derivedName(m.name, "template")
		if global.instanceTemplate(spec.Template) == nil {
			if err := s.AddTemplate(Template{Project: spec.Project, Name: spec.Template}); err != nil {
				return nil, err
			}
		}
	}
	url := func(name string) string {
		if t := s.region(spec.Project, m.place.RegionName()).instanceTemplate(name); t != nil {
			return t.path
		}
		return global.Path + "/instanceTemplates/" + name
	}
	versions := []any{object{"instanceTemplate": url(spec.Template)}}
	if spec.CanaryTemplate != "" {
		versions = append(versions, object{"name": "canary", "instanceTemplate": url(spec.CanaryTemplate), "targetSize": object{"fixed": 1}})
	}
	return versions, nil
}

func (m *manager) spread(size int, shape Shape) {
	zones := m.zones
	if shape == AnySingleZone {
		zones = zones[:min(len(zones), 1)]
	}
	m.wanted = map[*location]int{}
	for i, zone := range zones {
		m.wanted[zone] = share(size, i, len(zones))
	}
}

// share is the i-th of n near-equal parts of total.
func share(total, i, n int) int { return (total + n - 1 - i) / n }

func (m *manager) targetSize() int {
	size := 0
	for _, wanted := range m.wanted {
		size += wanted
	}
	return size
}

// fill makes a new group's members at once. Those that fail are tried again later.
func (s *Service) fill(m *manager) error {
	var first *core.Refusal
	for _, zone := range m.zones {
		for range m.wanted[zone] - len(m.membersIn(zone)) {
			mb := s.addMember(m, zone)
			s.attempt(m, mb, s.firstRetry())
			first = cmp.Or(first, mb.failure)
		}
	}
	if first != nil {
		return first
	}
	return nil
}

func (s *Service) addMember(m *manager, zone *location) *member {
	mb := &member{zone: zone, template: m.nextTemplate(), action: creating, pendingConfig: m.pendingConfig}
	m.pendingConfig = false
	for mb.key == "" || s.instances[mb.key] != nil {
		m.lastNumber++
		mb.name = jsondoc.Text(m.doc, "baseInstanceName") + "-" + strconv.Itoa(m.lastNumber)
		mb.key = zone.instanceKey(mb.name)
	}
	m.members = core.InsertSorted(m.members, memberKey, mb)
	return mb
}

func (m *manager) nextTemplate() *instanceTemplate {
	if m.canary != nil && count(m.members, func(mb *member) bool { return mb.template == m.canary }) < m.canarySize.roundedUp(m.targetSize()) {
		return m.canary
	}
	return m.template
}

func (m *manager) membersIn(zone *location) []*member {
	return slices.DeleteFunc(slices.Clone(m.members), func(mb *member) bool { return mb.zone != zone })
}

func (m *manager) member(key string) *member {
	mb, _ := core.FindSorted(m.members, memberKey, key)
	return mb
}

func (m *manager) drop(mb *member) { m.members = core.RemoveSorted(m.members, memberKey, mb) }

func (s *Service) managerNamed(zone *location, name string) *manager {
	return cmp.Or(zone.managers[name], s.regionAround(zone).managers[name])
}

// join puts a new VM in its group. The group grows if it did not expect the VM.
func (s *Service) join(vm *instance) error {
	name := vm.spec.ManagedBy
	if name == "" {
		return nil
	}
	m := s.managerNamed(vm.zone, name)
	if m == nil {
		var err error
		if m, err = s.addManager(ManagedGroup{Project: vm.spec.Project, Zone: vm.spec.Zone, Name: name}); err != nil {
			return fmt.Errorf("managed group %q: %w", name, err)
		}
	}
	mb := m.member(vm.key)
	if mb == nil {
		mb = &member{key: vm.key, name: vm.name, zone: vm.zone, template: m.template, action: idle, declared: true}
		m.members = core.InsertSorted(m.members, memberKey, mb)
		m.wanted[vm.zone]++
		if !slices.Contains(m.zones, vm.zone) {
			m.zones = append(m.zones, vm.zone)
		}
	}
	mb.vm, vm.manager = vm, m
	return nil
}

// lose empties the place of a deleted VM, for whoever deleted it to fill or drop.
func (m *manager) lose(vm *instance) {
	m.member(vm.key).vm = nil
	m.noteLoss()
}

func (m *manager) noteLoss() {
	m.leastServing = min(m.leastServing, count(m.members, (*member).running))
}

// dismiss drops a member whose VM someone else has deleted.
func (s *Service) dismiss(m *manager, key string) {
	mb := m.member(key)
	m.drop(mb)
	if mb.declared && mb.action == idle {
		m.wanted[mb.zone]--
	}
	s.reconcile(m)
}

func (s *Service) deleteManager(m *manager) {
	for _, mb := range m.members {
		if mb.vm != nil {
			s.deleteVM(mb.vm)
		}
	}
	m.members, m.zones = nil, nil
	delete(m.place.managers, m.name)
}

// memberMetadata is what a group writes on its VMs, and leaves on those it abandons.
func (s *Service) memberMetadata(zone *location, name string) map[string]string {
	place, template := zone, s.global(zone.Project.ID).Path+"/instanceTemplates/"+derivedName(name, "template")
	if m := s.managerNamed(zone, name); m != nil {
		place, template = m.place, m.template.path
	}
	return map[string]string{
		"created-by":        zone.Project.ByNumber(place.Path + "/instanceGroupManagers/" + name),
		"instance-template": zone.Project.ByNumber(template),
	}
}
