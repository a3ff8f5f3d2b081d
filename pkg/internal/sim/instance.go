package sim

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

type instance struct {
	key, name, path string
	id              uint64
	zone            *location
	// spec is what the VM was made from, and is recreated from.
	spec    VM
	manager *manager
	deleted bool

	// doc is the instance as the API shows it. Call touch after changing it.
	doc      object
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
	queue    queue
	history  History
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

func (s *Server) readSettings(doc object) (settings, error) {
	machine, ok := findMachineType(path.Base(text(doc, "machineType")))
	if !ok {
		return settings{}, invalidField("resource.machineType", text(doc, "machineType"), "The machine type does not exist.")
	}
	c := settings{
		machine:             machine,
		minCPUPlatform:      text(doc, "minCpuPlatform"),
		specificReservation: text(child(doc, "reservationAffinity"), "consumeReservationType") == "SPECIFIC_RESERVATION",
	}
	c.readScheduling(child(doc, "scheduling"))
	confidential := child(doc, "confidentialInstanceConfig")
	if c.confidential = text(confidential, "confidentialInstanceType"); c.confidential == "" && flag(confidential, "enableConfidentialCompute") {
		c.confidential = "SEV"
	}
	for _, gpu := range elements[object](doc, "guestAccelerators") {
		c.gpus += number(gpu, "acceleratorCount")
		c.gpuType = path.Base(text(gpu, "acceleratorType"))
	}
	for _, url := range elements[string](doc, "resourcePolicies") {
		c.placementPolicy = c.placementPolicy || s.policies[pathOf(url)].Kind == PlacementPolicy
	}
	for _, disk := range elements[object](doc, "disks") {
		if text(disk, "type") == "SCRATCH" {
			c.localSSDs++
		}
		key := child(disk, "diskEncryptionKey")
		c.customerKey = c.customerKey || text(key, "sha256") != "" && text(key, "kmsKeyName") == ""
		for _, url := range elements[string](disk, "licenses") {
			license := s.licenses[pathOf(url)]
			c.soleTenantOnly = c.soleTenantOnly || license.SoleTenantOnly
			c.multiTenantOnly = c.multiTenantOnly || license.MultiTenantOnly
		}
	}
	return c, nil
}

func (c *settings) readScheduling(scheduling object) {
	c.minNodeCPUs = number(scheduling, "minNodeCpus")
	c.maintenance = Maintenance(text(scheduling, "onHostMaintenance"))
	model := text(scheduling, "provisioningModel")
	c.interruptible = flag(scheduling, "preemptible") || model != "" && model != "STANDARD"
	for _, entry := range elements[object](scheduling, "nodeAffinities") {
		c.affinities = append(c.affinities, Affinity{
			Key: text(entry, "key"), Operator: Operator(text(entry, "operator")), Values: elements[string](entry, "values"),
		})
	}
	if graceful := child(scheduling, "gracefulShutdown"); flag(graceful, "enabled") {
		c.gracePeriod = defaultGracePeriod
		if seconds := number(child(graceful, "maxDuration"), "seconds"); seconds > 0 {
			c.gracePeriod = time.Duration(seconds) * time.Second
		}
	}
}

func (c settings) soleTenant() bool { return len(c.affinities) > 0 }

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

func (l *location) instanceKey(name string) string { return l.project.id + "/" + l.name + "/" + name }

func (vm *instance) status() Status { return Status(text(vm.doc, "status")) }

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
	vm.touch()
}

func (a Affinity) equal(b Affinity) bool {
	return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
}

func fingerprint(subject string) string {
	return base64.URLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, hash(subject)))
}

func (vm *instance) encoding() json.RawMessage {
	if vm.encoded == nil {
		vm.encoded = encode(vm.doc)
	}
	return vm.encoded
}

var instanceCollection = collection[*instance]{"instanceList", instanceName, func(vm *instance) any { return vm.asRead() }}

func (s *Server) instanceOf(r *request) (*instance, error) {
	vm := s.instances[r.target]
	if vm == nil {
		return nil, notFound(r.resource())
	}
	return vm, nil
}

func (s *Server) getInstance(r *request) (any, error) {
	vm, err := s.instanceOf(r)
	if err != nil {
		return nil, err
	}
	return vm.asRead(), nil
}

func (s *Server) listInstances(r *request) (any, error) {
	return instanceCollection.list(s, r, r.place.instances)
}

func (s *Server) aggregateInstances(r *request) (any, error) {
	return aggregate(s, r, "instances", func(zone string) (collection[*instance], []*instance) {
		return instanceCollection, s.zone(r.project, zone).instances
	})
}
