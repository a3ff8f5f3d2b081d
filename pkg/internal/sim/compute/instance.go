package compute

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

type instance struct {
	key, name, path string
	id              uint64
	zone            *location
	// spec is what the VM was made from, and is recreated from.
	spec      VM
	manager   *manager
	deleted   bool
	deletedAt time.Time

	// doc is the instance as the API shows it. Call touch after changing it.
	doc object
	// beta has the fields that only the beta API shows.
	beta     object
	revision int
	encoded  json.RawMessage
	// versions are what lagging reads may still show, oldest first.
	versions []version
	lagClock *lagClock
	settings

	// node holds the VM. During a live move, so does destination.
	node, destination *node
	// lastNode is where a stopped VM sat.
	lastNode *node
	queue    core.Queue
	history  History
	guest    *guest
}

// settings is what the rules read from an instance's document.
type settings struct {
	machine        hardware
	affinities     []Affinity
	minNodeCPUs    int
	maintenance    Maintenance
	minCPUPlatform string
	gpus           int
	gpuType        string
	localSSDs      int
	confidential   string
	interruptible  bool
	gracePeriod    time.Duration

	customerKey         bool
	placementPolicy     bool
	specificReservation bool
	soleTenantOnly      bool
	multiTenantOnly     bool
}

const defaultGracePeriod = 10 * time.Minute

func (s *Service) readSettings(doc object) (settings, error) {
	machine, ok := findMachineType(path.Base(jsondoc.Text(doc, "machineType")))
	if !ok {
		return settings{}, core.InvalidField("resource.machineType", jsondoc.Text(doc, "machineType"), "The machine type does not exist.")
	}
	c := settings{
		machine:             machine,
		minCPUPlatform:      jsondoc.Text(doc, "minCpuPlatform"),
		specificReservation: jsondoc.Text(jsondoc.Child(doc, "reservationAffinity"), "consumeReservationType") == "SPECIFIC_RESERVATION",
	}
	c.readScheduling(jsondoc.Child(doc, "scheduling"))
	confidential := jsondoc.Child(doc, "confidentialInstanceConfig")
	c.confidential = jsondoc.Text(confidential, "confidentialInstanceType")
	if c.confidential == "" && jsondoc.Flag(confidential, "enableConfidentialCompute") {
		c.confidential = "SEV"
	}
	for _, gpu := range jsondoc.Elements[object](doc, "guestAccelerators") {
		c.gpus += jsondoc.Number(gpu, "acceleratorCount")
		c.gpuType = path.Base(jsondoc.Text(gpu, "acceleratorType"))
	}
	for _, url := range jsondoc.Elements[string](doc, "resourcePolicies") {
		c.placementPolicy = c.placementPolicy || s.policies[pathOf(url)].Kind == PlacementPolicy
	}
	for _, disk := range jsondoc.Elements[object](doc, "disks") {
		if jsondoc.Text(disk, "type") == "SCRATCH" {
			c.localSSDs++
		}
		key := jsondoc.Child(disk, "diskEncryptionKey")
		c.customerKey = c.customerKey || jsondoc.Text(key, "sha256") != "" && jsondoc.Text(key, "kmsKeyName") == ""
		for _, url := range jsondoc.Elements[string](disk, "licenses") {
			license := s.licenses[pathOf(url)]
			c.soleTenantOnly = c.soleTenantOnly || license.SoleTenantOnly
			c.multiTenantOnly = c.multiTenantOnly || license.MultiTenantOnly
		}
	}
	return c, nil
}

func (c *settings) readScheduling(scheduling object) {
	c.minNodeCPUs = jsondoc.Number(scheduling, "minNodeCpus")
	c.maintenance = Maintenance(jsondoc.Text(scheduling, "onHostMaintenance"))
	model := jsondoc.Text(scheduling, "provisioningModel")
	c.interruptible = jsondoc.Flag(scheduling, "preemptible") || model != "" && model != "STANDARD"
	for _, entry := range jsondoc.Elements[object](scheduling, "nodeAffinities") {
		c.affinities = append(c.affinities, Affinity{
			Key: jsondoc.Text(entry, "key"), Operator: Operator(jsondoc.Text(entry, "operator")),
			Values: jsondoc.Elements[string](entry, "values"),
		})
	}
	if graceful := jsondoc.Child(scheduling, "gracefulShutdown"); jsondoc.Flag(graceful, "enabled") {
		c.gracePeriod = defaultGracePeriod
		if seconds := jsondoc.Number(jsondoc.Child(graceful, "maxDuration"), "seconds"); seconds > 0 {
			c.gracePeriod = time.Duration(seconds) * time.Second
		}
	}
}

func (c settings) soleTenant() bool { return len(c.affinities) > 0 }

func (c settings) tenancy() core.Tenancy {
	if c.soleTenant() {
		return core.OnNode
	}
	return core.OnShared
}

func (c settings) pinsPlatform() bool {
	return c.minCPUPlatform != "" && !strings.EqualFold(c.minCPUPlatform, "automatic")
}

// canMigrate reports whether the hardware allows live migration at all.
func (c settings) canMigrate() bool {
	migratesEncrypted := c.confidential == "SEV" && slices.Contains([]string{"n2d", "c3d"}, c.machine.series())
	return c.gpus == 0 && !c.interruptible && (c.confidential == "" || migratesEncrypted)
}

func (c settings) demand() resources {
	demand := resources{cpus: c.machine.cpus, memoryMB: c.machine.memoryMB, vms: 1, gpus: c.gpus, localSSDs: c.localSSDs}
	if c.minNodeCPUs > 0 {
		demand.cpus = c.minNodeCPUs
	}
	return demand
}

// required lists the values that IN affinities give for a key.
func (c settings) required(key string) []string {
	var values []string
	for _, affinity := range c.affinities {
		if affinity.Key == key && affinity.Operator == In {
			values = append(values, affinity.Values...)
		}
	}
	return values
}

func instanceName(vm *instance) string { return vm.name }
func instanceKey(vm *instance) string  { return vm.key }

func (l *location) instanceKey(name string) string { return l.Project.ID + "/" + l.Name + "/" + name }

func (vm *instance) status() Status { return Status(jsondoc.Text(vm.doc, "status")) }

func (vm *instance) setStatus(status Status) {
	vm.doc["status"] = string(status)
	vm.touch()
}

func (vm *instance) touch() {
	vm.revision++
	vm.doc["fingerprint"] = fingerprint(vm.path + strconv.FormatUint(vm.id, 10) + "/" + strconv.Itoa(vm.revision))
	vm.encoded = nil
	vm.keepVersion()
	if vm.manager != nil && vm.status() != Running {
		vm.manager.noteLoss()
	}
}

// adopt replaces the document with one whose settings have been read and checked.
func (vm *instance) adopt(doc object, c settings) {
	if !slices.EqualFunc(vm.affinities, c.affinities, Affinity.equal) {
		vm.forgetLastNode()
	}
	vm.doc, vm.settings = doc, c
	vm.doc["labelFingerprint"] = vm.labelFingerprint()
	vm.touch()
}

func (a Affinity) equal(b Affinity) bool {
	return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
}

func fingerprint(subject string) string {
	return base64.URLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, core.Hash(subject)))
}

func (vm *instance) encoding() json.RawMessage {
	if vm.encoded == nil {
		vm.encoded = jsondoc.Encode(vm.doc)
	}
	return vm.encoded
}

var instanceCollection = collection[*instance]{"instanceList", instanceName, func(vm *instance) any { return vm.asRead() }}

func (s *Service) instanceOf(r *core.Request) (*instance, error) {
	vm := s.instances[r.Target]
	if vm == nil {
		return nil, core.NotFoundError(r.Resource())
	}
	return vm, nil
}

func (s *Service) getInstance(_ *core.Request, vm *instance) (any, error) {
	return vm.asRead(), nil
}

func (s *Service) listInstances(r *core.Request) (any, error) {
	named, err := s.listFilter(r)
	if err != nil {
		return nil, err
	}
	return instanceCollection.list(s, r, named(s.placeOf(r).instances))
}

func (s *Service) aggregateInstances(r *core.Request) (any, error) {
	named, err := s.listFilter(r)
	if err != nil {
		return nil, err
	}
	return aggregate(s, r, "instances", func(zone string) (collection[*instance], []*instance) {
		return instanceCollection, named(s.zone(r.Project, zone).instances)
	})
}
