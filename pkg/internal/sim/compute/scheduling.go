package compute

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

func (s *Service) setScheduling(r *core.Request, vm *instance) (any, error) {
	sent, err := r.Document(&computeapi.Scheduling{})
	if err != nil {
		return nil, err
	}
	if s.core.Behaviour.RefuseZeroMinimum && sent["minNodeCpus"] != nil && jsondoc.Number(sent, "minNodeCpus") == 0 {
		return nil, core.InvalidField("resource.minNodeCpus", 0, "Must be greater than or equal to 2.")
	}
	return s.submitEdit(r, vm, s.core.Timing.SetScheduling, func() (object, error) {
		stored := jsondoc.Child(vm.doc, "scheduling")
		kept := stored
		if s.core.Behaviour.ReplaceScheduling {
			kept = nil
		}
		scheduling := overlayScheduling(kept, sent)
		if err := checkSchedulingChange(vm, stored, scheduling); err != nil {
			return nil, err
		}
		doc := maps.Clone(vm.doc)
		doc["scheduling"] = scheduling
		return doc, nil
	})
}

// submitEdit tries an edit on arrival and makes it when the operation ends, by
// which time the VM may have changed.
func (s *Service) submitEdit(r *core.Request, vm *instance, takes time.Duration, edit func() (object, error)) (any, error) {
	try := func() (object, settings, error) {
		doc, err := edit()
		if err != nil {
			return nil, settings{}, err
		}
		c, err := s.checkedSettings(doc, "resource.")
		return doc, c, err
	}
	if _, _, err := try(); err != nil {
		return nil, err
	}
	steps := core.AtEnd(func(*core.Operation) error {
		doc, c, err := try()
		if err == nil {
			vm.adopt(doc, c)
		}
		return err
	})
	return s.submitToVM(r, vm, core.Work{Takes: takes, Steps: steps})
}

// overlayScheduling replaces whole fields, and fills in the server's defaults.
// Terraform sends null list elements and empty enums, which are dropped.
func overlayScheduling(stored, sent object) object {
	scheduling := object{}
	maps.Copy(scheduling, stored)
	for key, value := range sent {
		if value == nil {
			delete(scheduling, key)
		} else if value != "" {
			scheduling[key] = value
		}
	}
	if affinities := jsondoc.Elements[object](scheduling, "nodeAffinities"); len(affinities) > 0 {
		scheduling["nodeAffinities"] = jsondoc.List(affinities)
	} else {
		delete(scheduling, "nodeAffinities")
	}
	if jsondoc.Number(scheduling, "minNodeCpus") == 0 {
		delete(scheduling, "minNodeCpus")
	}
	complete := object{"automaticRestart": true, "onHostMaintenance": string(Migrate), "preemptible": false, "provisioningModel": "STANDARD"}
	maps.Copy(complete, scheduling)
	return complete
}

func checkSchedulingChange(vm *instance, before, after object) error {
	leavesSpot := jsondoc.Text(before, "provisioningModel") == "SPOT" && jsondoc.Text(after, "provisioningModel") == "STANDARD"
	if leavesSpot && jsondoc.Flag(after, "preemptible") {
		return core.InvalidField("resource.provisioningModel", "STANDARD", "The instance is preemptible.")
	}
	if vm.status() == Terminated {
		return nil
	}
	if vm.status() != Running {
		return core.NotReadyError(vm.path)
	}
	for _, limit := range []string{"maxRunDuration", "terminationTime"} {
		if before[limit] != nil || after[limit] != nil {
			return core.BadRequestError("Termination time cannot be changed while the instance is running.")
		}
	}
	for _, field := range jsondoc.ChangedFields(before, after) {
		if slices.Contains([]string{"minNodeCpus", "nodeAffinities", "preemptible", "provisioningModel"}, field) {
			return core.BadRequestError("%s cannot be changed while the instance is running.", field)
		}
	}
	return nil
}

// checkedSettings refuses what is invalid wherever the VM might run. The
// prefix leads to the scheduling fields in the request.
func (s *Service) checkedSettings(doc object, prefix string) (settings, error) {
	c, err := s.readSettings(doc)
	if err != nil {
		return c, err
	}
	for i, affinity := range c.affinities {
		field := fmt.Sprintf("%snodeAffinities[%d]", prefix, i)
		if affinity.Key == "" {
			return c, core.InvalidField(field+".key", "", "A key is required.")
		}
		if affinity.Operator != In && affinity.Operator != NotIn {
			return c, core.InvalidField(field+".operator", affinity.Operator, "Must be IN or NOT_IN.")
		}
	}
	switch {
	case c.maintenance != Migrate && c.maintenance != Terminate:
		return c, core.InvalidField(prefix+"onHostMaintenance", c.maintenance, "Must be MIGRATE or TERMINATE.")
	case c.maintenance == Migrate && !c.canMigrate():
		return c, core.InvalidField(prefix+"onHostMaintenance", c.maintenance, "The instance does not support live migration.")
	case c.maintenance == Terminate && c.machine.series() == "e2" && !c.interruptible:
		return c, core.BadRequestError("e2 instances do not support onHostMaintenance=TERMINATE unless they are preemptible.")
	case s.core.Behaviour.CheckMinimumAtStart:
		return c, nil
	}
	return c, c.checkMinimum(prefix)
}

func (c settings) checkMinimum(prefix string) error {
	var why string
	switch minimum := c.minNodeCPUs; {
	case minimum == 0:
		return nil
	case !c.soleTenant():
		why = "Node virtual CPU count may only be specified for sole-tenant instances."
	case minimum%2 != 0:
		why = "Node virtual CPU count must be even."
	case minimum > c.machine.cpus:
		why = "Node virtual CPU count must not be greater than the guest virtual CPU count."
	case 2*minimum < c.machine.cpus:
		why = "Guest virtual CPU count must not be greater than [~2.0] times the node virtual CPU count."
	default:
		return nil
	}
	return core.InvalidField(prefix+"minNodeCpus", c.minNodeCPUs, why)
}

func (s *Service) setMinCPUPlatform(r *core.Request, vm *instance) (any, error) {
	var sent computeapi.InstancesSetMinCpuPlatformRequest
	if err := r.Decode(&sent); err != nil {
		return nil, err
	}
	patch := object{"minCpuPlatform": sent.MinCpuPlatform}
	switch {
	case sent.MinCpuPlatform == "":
		return nil, core.InvalidField("resource.minCpuPlatform", "", "Must be a CPU platform or Automatic.")
	case !strings.EqualFold(sent.MinCpuPlatform, "automatic"):
	case s.core.Behaviour.AutomaticPlatform:
		patch["minCpuPlatform"] = "Automatic"
	default:
		patch["minCpuPlatform"] = nil
	}
	return s.submitEdit(r, vm, s.core.Timing.Other, func() (object, error) {
		if vm.status() != Terminated {
			return nil, core.BadRequestError("Instance is starting or running.")
		}
		return jsondoc.MergePatch(vm.doc, patch), nil
	})
}
