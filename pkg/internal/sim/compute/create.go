package compute

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

var bootLicense = License{Project: "debian-cloud", Name: "debian-12-bookworm"}

func (s *Service) addVMs(spec VM) error {
	base, count := spec.Name, spec.Count
	for i := range max(count, 1) {
		if count > 0 {
			spec.Name = base + "-" + strconv.Itoa(i+1)
		}
		if _, err := s.addVM(spec); err != nil {
			return fmt.Errorf("VM %q: %w", spec.Name, err)
		}
		spec.CPUUse = spec.CPUUse.staggered()
	}
	return nil
}

func (s *Service) addVM(spec VM) (*instance, error) {
	zone := s.zone(spec.Project, spec.Zone)
	vm := &instance{
		key: zone.instanceKey(spec.Name), name: spec.Name, path: zone.Path + "/instances/" + spec.Name,
		zone: zone, spec: spec, beta: spec.Beta, lagClock: &s.lagClock,
	}
	spec.Status = cmp.Or(spec.Status, Running)
	if err := spec.check(); err != nil {
		return nil, err
	}
	if s.instances[vm.key] != nil {
		return nil, core.AlreadyExists(vm.path)
	}
	vm.id = s.core.Draw(vm.path, s.core.NextSerial())>>1 | 1

	var seat *node
	if spec.Node != "" {
		seat = s.nodeNamed(zone, spec.NodeProject, spec.Node)
		if seat == nil {
			return nil, fmt.Errorf("there is no node %q in %s", spec.Node, zone.Name)
		}
		if len(spec.Affinities) == 0 {
			spec.NodeGroup = cmp.Or(spec.NodeGroup, seat.group.Name)
		}
	}
	doc, err := s.describe(vm, spec)
	if err != nil {
		return nil, err
	}
	c, err := s.readSettings(doc)
	if err != nil {
		return nil, err
	}
	if c.maintenance == "" {
		c.maintenance = Migrate
		if !c.canMigrate() {
			c.maintenance = Terminate
		}
		doc = jsondoc.MergePatch(doc, object{"scheduling": object{"onHostMaintenance": string(c.maintenance)}})
	}
	vm.adopt(doc, c)
	if err := s.seatAtCreation(vm, seat); err != nil {
		return nil, err
	}
	if err := s.join(vm); err != nil {
		vm.vacate()
		return nil, err
	}
	s.enrol(vm)
	return vm, nil
}

func (spec VM) check() error {
	if !core.NamePattern.MatchString(spec.Name) {
		return core.ErrBadName
	}
	problems := []error{
		spec.Guest.check(),
		spec.CPUUse.check(),
		core.OneOf("status", spec.Status, Provisioning, Staging, Running, PendingStop, Stopping, Terminated, Suspended,
			"PENDING", "STOPPED", "DEPROVISIONING", "SUSPENDING", "REPAIRING"),
		core.OneOf("onHostMaintenance", spec.OnHostMaintenance, "", Migrate, Terminate),
		core.OneOf("externalIPv6", spec.ExternalIPv6, "", Ephemeral, Reserved),
		core.OneOf("diskKey", spec.DiskKey, "", CustomerKey, KMSKey),
		core.OneOf("confidential", spec.Confidential, "", "SEV", "SEV_SNP", "TDX"),
	}
	for _, ip := range spec.ExternalIPs {
		kind, tier := ip.split()
		problems = append(problems, core.OneOf("external IP", kind, Ephemeral, Reserved, ReservedInHost, NoExternalIP))
		problems = append(problems, core.OneOf("tier", tier, premiumTier, "STANDARD"))
	}
	for _, disk := range spec.SharedDisks {
		if !core.NamePattern.MatchString(disk.Name) {
			problems = append(problems, fmt.Errorf("shared disk %q: %w", disk.Name, core.ErrBadName))
		}
	}
	for _, affinity := range spec.Affinities {
		problems = append(problems, core.OneOf("operator", affinity.Operator, "", In, NotIn))
	}
	return errors.Join(problems...)
}

func (s *Service) seatAtCreation(vm *instance, seat *node) error {
	switch {
	case !vm.status().holdsHost():
		if seat == nil && vm.soleTenant() {
			seat, _ = s.chooseNode(vm, vm.settings, false)
		}
		vm.rememberNode(seat)
		return nil
	case seat == nil:
		return s.place(vm)
	case !seat.free().holds(vm.demand()):
		return fmt.Errorf("node %q has no room", seat.name)
	}
	vm.node = seat.admit(vm, vm.settings)
	vm.showPlatform()
	return nil
}

// enrol makes a finished VM visible.
func (s *Service) enrol(vm *instance) {
	s.instances[vm.key] = vm
	vm.zone.instances = core.InsertSorted(vm.zone.instances, instanceName, vm)
	for _, disk := range jsondoc.Elements[object](vm.doc, "disks") {
		if source := jsondoc.Text(disk, "source"); source != "" {
			vm.zone.disks[path.Base(source)] = vm
		}
	}
	vm.enrolSharedDisks()
	s.installGuest(vm)
	s.measure(vm)
	s.auditPlacement(vm)
	s.attachReservedIPs(vm)
	if vm.status().holdsHost() {
		s.assignEphemeralIPs(vm)
	}
}

// deleteVM is for a deletion that no call of instances.delete has logged.
func (s *Service) deleteVM(vm *instance) {
	s.auditAct(vm, AuditDelete)
	s.removeVM(vm)
}

func (s *Service) removeVM(vm *instance) {
	vm.guest.powerOff(s.core.Now())
	vm.vacate()
	vm.forgetLastNode()
	for _, access := range vm.accessConfigs() {
		delete(s.ips.holders, addressOf(access))
	}
	if vm.manager != nil {
		vm.manager.lose(vm)
	}
	vm.deleted, vm.deletedAt = true, s.core.Now()
	delete(s.instances, vm.key)
	vm.zone.instances = core.RemoveSorted(vm.zone.instances, instanceName, vm)
}

// recreate replaces a VM with a new one made from its first description. It is
// left stopped if its room has gone.
func (s *Service) recreate(vm *instance) error {
	s.deleteVM(vm)
	spec := vm.spec
	fresh, err := s.addVM(spec)
	if err != nil {
		spec.Status = Terminated
		if fresh, err = s.addVM(spec); err != nil {
			return err
		}
	}
	fresh.spec, fresh.history = vm.spec, vm.history
	if fresh.status() == Running {
		fresh.history.endOutage(s.core.Now())
	}
	s.resumeRoll(fresh)
	return nil
}

// describe builds a VM's document.
func (s *Service) describe(vm *instance, spec VM) (object, error) {
	scheduling, err := jsondoc.Patched(spec.scheduling(), spec.Scheduling)
	if err != nil {
		return nil, err
	}
	disks, err := s.describeDisks(vm)
	if err != nil {
		return nil, err
	}
	machineName := cmp.Or(spec.MachineType, DefaultMachineType)
	doc := object{
		"kind": "compute#instance", "id": strconv.FormatUint(vm.id, 10), "name": vm.name, "selfLink": Link(vm.path),
		"zone": Link(vm.zone.Path), "machineType": Link(vm.zone.Path + "/machineTypes/" + machineName),
		"status": string(spec.Status), "cpuPlatform": unknownPlatform,
		"creationTimestamp": s.created, "lastStartTimestamp": s.created,
		"canIpForward": false, "deletionProtection": false, "startRestricted": false,
		"scheduling": scheduling, "disks": disks,
		"networkInterfaces": s.describeInterfaces(vm),
		"metadata":          s.describeMetadata(vm),
		"tags":              object{"fingerprint": fingerprint(vm.path + "/tags")},
		"serviceAccounts": []any{object{
			"email": serviceAccount(vm.zone.Project), "scopes": []any{"https://www.googleapis.com/auth/cloud-platform"},
		}},
	}
	if len(spec.Tags) > 0 {
		jsondoc.Child(doc, "tags")["items"] = jsondoc.List(spec.Tags)
	}
	if len(spec.Labels) > 0 {
		doc["labels"] = jsondoc.ObjectOf(spec.Labels)
	}
	if spec.MinCpuPlatform != "" {
		doc["minCpuPlatform"] = spec.MinCpuPlatform
	}
	if spec.Confidential != "" {
		doc["confidentialInstanceConfig"] = object{"confidentialInstanceType": spec.Confidential}
	}
	machine, _ := findMachineType(machineName)
	if gpus := cmp.Or(spec.GPUs, machine.gpus); gpus > 0 {
		gpuType := Link(vm.zone.Path + "/acceleratorTypes/" + cmp.Or(spec.GPUType, machine.gpuType, defaultGPUType))
		doc["guestAccelerators"] = []any{object{"acceleratorType": gpuType, "acceleratorCount": gpus}}
	}
	var policies []any
	for _, name := range spec.Policies {
		policyPath := s.regionAround(vm.zone).policyPath(name)
		if _, declared := s.policies[policyPath]; !declared {
			return nil, core.NotFoundError(policyPath)
		}
		policies = append(policies, Link(policyPath))
	}
	if len(policies) > 0 {
		doc["resourcePolicies"] = policies
	}
	return jsondoc.Patched(doc, spec.Extra)
}

func (spec VM) scheduling() object {
	scheduling := object{"automaticRestart": true, "preemptible": false, "provisioningModel": "STANDARD"}
	var affinities []any
	add := func(a Affinity) {
		affinities = append(affinities, object{"key": a.Key, "operator": string(cmp.Or(a.Operator, In)), "values": jsondoc.List(a.Values)})
	}
	if spec.NodeGroup != "" {
		add(Affinity{Key: GroupKey, Values: []string{spec.NodeGroup}})
	}
	if spec.NodeProject != "" {
		add(Affinity{Key: ProjectKey, Values: []string{spec.NodeProject}})
	}
	for _, affinity := range spec.Affinities {
		add(affinity)
	}
	if len(affinities) > 0 {
		scheduling["nodeAffinities"] = affinities
	}
	if spec.MinNodeCpus != 0 {
		scheduling["minNodeCpus"] = spec.MinNodeCpus
	}
	if spec.OnHostMaintenance != "" {
		scheduling["onHostMaintenance"] = string(spec.OnHostMaintenance)
	}
	return scheduling
}

// MetadataItems turns a map into the sorted items of a metadata block.
func MetadataItems(values map[string]string) []any {
	var items []any
	for _, key := range slices.Sorted(maps.Keys(values)) {
		items = append(items, object{"key": key, "value": values[key]})
	}
	return items
}

func (s *Service) describeMetadata(vm *instance) object {
	values := map[string]string{}
	if name := cmp.Or(vm.spec.ManagedBy, vm.spec.AbandonedBy); name != "" {
		values = s.memberMetadata(vm.zone, name)
	}
	maps.Copy(values, vm.spec.Metadata)
	items := MetadataItems(values)
	metadata := object{"kind": "compute#metadata", "fingerprint": fingerprint(vm.path + "/metadata")}
	if len(items) > 0 {
		metadata["items"] = items
	}
	return metadata
}
