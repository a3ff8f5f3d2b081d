package compute

import (
	"path"
	"slices"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

func (s *Service) setMachineType(r *core.Request, vm *instance) (any, error) {
	var sent computeapi.InstancesSetMachineTypeRequest
	if err := r.Decode(&sent); err != nil {
		return nil, err
	}
	name := path.Base(sent.MachineType)
	machine, exists := findMachineType(name)
	if !exists || !isLegalShape(machine) || !strings.HasSuffix(sent.MachineType, "zones/"+vm.zone.Name+"/machineTypes/"+name) {
		return nil, core.InvalidField("resource.machineType", sent.MachineType, "The machine type does not exist in the zone.")
	}
	return s.submitEdit(r, vm, s.core.Timing.Other, func() (object, error) {
		if err := checkTypeChange(vm, machine); err != nil {
			return nil, err
		}
		if err := checkTypeSuits(vm, machine); err != nil && !s.core.Behaviour.CheckTypeAtStart {
			return nil, err
		}
		return jsondoc.MergePatch(vm.doc, object{"machineType": Link(vm.zone.Path + "/machineTypes/" + name)}), nil
	})
}

// isLegalShape holds a custom type to its series' limits.
func isLegalShape(machine hardware) bool {
	if !strings.Contains(machine.name, "custom-") {
		return true
	}
	cpus, perCPU := machine.cpus, float64(machine.memoryMB)/1024/float64(machine.cpus)
	legalCPUs, least, most := false, 0.5, 8.0
	switch machine.series() {
	case "n1":
		legalCPUs, least, most = cpus == 1 || cpus%2 == 0 && cpus <= 96, 0.9, 6.5
		if cpus <= 2 {
			least = 1
		}
	case "e2":
		legalCPUs = cpus%2 == 0 && cpus <= 32
	case "n2":
		legalCPUs = cpus%2 == 0 && cpus <= 32 || cpus%4 == 0 && cpus <= 80
	case "n2d":
		legalCPUs = slices.Contains([]int{2, 4, 8}, cpus) || cpus%16 == 0 && cpus <= 96
	case "n4":
		legalCPUs, least = cpus%2 == 0 && cpus <= 80, 2
	}
	extended := strings.HasSuffix(machine.name, "-ext") && machine.series() != "e2"
	return legalCPUs && machine.memoryMB%256 == 0 && perCPU >= least && (perCPU <= most || extended)
}

var interchangeableSeries = []string{"f1", "g1", "n1", "m1", "e2", "n2", "n2d", "t2d", "c2", "c2d"}

func checkTypeChange(vm *instance, to hardware) error {
	from := vm.machine
	interchangeable := slices.Contains(interchangeableSeries, from.series()) && slices.Contains(interchangeableSeries, to.series())
	switch {
	case vm.status() != Terminated:
		return core.NotReadyError(vm.path)
	case from.name == to.name:
	case vm.spec.MultiWriter:
		return core.BadRequestError("The machine type of an instance with a disk in multi-writer mode cannot be changed.")
	case vm.localSSDs > 0:
		return core.BadRequestError("The machine type of an instance with Local SSD cannot be changed.")
	case from.gpus > 0 || to.gpus > 0 || from.series() != to.series() && !interchangeable:
		return core.BadRequestError("The machine type cannot be changed from %s to %s.", from.name, to.name)
	}
	return nil
}

// checkTypeSuits holds a VM's disks and features to a machine type.
func checkTypeSuits(vm *instance, machine hardware) error {
	series := machine.series()
	diskWorks := true
	switch vm.spec.DiskType {
	case "pd-extreme":
		diskWorks = series != "n1" && series != "n2d" && series != "e2"
	case "hyperdisk-extreme":
		diskWorks = series == "n2" && machine.cpus >= 80 && !strings.Contains(machine.name, "custom") || series == "c3"
	case "hyperdisk-throughput":
		diskWorks = series != "n1" && series != "e2"
	}
	features := jsondoc.Child(vm.doc, "advancedMachineFeatures")
	nested := jsondoc.Flag(features, "enableNestedVirtualization")
	tier1 := jsondoc.Text(jsondoc.Child(vm.doc, "networkPerformanceConfig"), "totalEgressBandwidthTier") == "TIER_1"
	leastForTier1, hasTier1 := map[string]int{"c2": 30, "n2": 32, "c2d": 32, "c3": 44, "n2d": 48, "c4": 48}[series]
	switch {
	case !diskWorks:
		return core.BadRequestError("%s disk type cannot be used by %s machine type", vm.spec.DiskType, machine.name)
	case nested && slices.Contains([]string{"e2", "t2d", "n2d", "c2d", "m1"}, series):
		return core.BadRequestError("Nested virtualization is not supported by machine type %s.", machine.name)
	case len(jsondoc.Elements[object](vm.doc, "networkInterfaces")) > min(max(machine.cpus, 2), 10):
		return core.BadRequestError("Too many network interfaces.")
	case jsondoc.Number(features, "visibleCoreCount") > machine.cpus/2:
		return core.BadRequestError("The visible core count is not valid for machine type %s.", machine.name)
	case tier1 && (!hasTier1 || machine.cpus < leastForTier1):
		return core.BadRequestError("Tier_1 networking is not supported by machine type %s.", machine.name)
	case vm.gpus > 0 && machine.gpus == 0 && series != "n1":
		return core.BadRequestError("Machine type %s does not support accelerators.", machine.name)
	}
	return nil
}
