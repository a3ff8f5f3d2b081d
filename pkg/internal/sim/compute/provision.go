package compute

import (
	"net/http"
	"path"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// This file creates and deletes node templates and VMs by API call.

// afterDelay submits work that takes effect when it ends.
func (s *Service) afterDelay(r *core.Request, targetPath string, do func() error) (any, error) {
	steps := core.AtEnd(func(*core.Operation) error { return do() })
	return s.submit(r, core.Work{TargetPath: targetPath, Takes: s.core.Timing.Other, Steps: steps})
}

func inUse(resource, user string) *core.Refusal {
	return core.Refuse(http.StatusBadRequest, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
		"The resource '"+resource+"' is already being used by '"+user+"'")
}

func (s *Service) insertTemplate(r *core.Request) (any, error) {
	var asked computeapi.NodeTemplate
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	if !core.NamePattern.MatchString(asked.Name) {
		return nil, invalidName(asked.Name)
	}
	spec := Group{
		NodeType: asked.NodeType, Overcommit: asked.CpuOvercommitType == "ENABLED", Labels: asked.NodeAffinityLabels, Policy: DefaultPolicy,
	}
	for _, gpu := range asked.Accelerators {
		spec.GPUs, spec.GPUType = int(gpu.AcceleratorCount), path.Base(gpu.AcceleratorType)
	}
	for _, disk := range asked.Disks {
		spec.LocalSSDs += int(disk.DiskCount)
	}
	h, err := spec.nodeHardware()
	if err != nil {
		return nil, core.InvalidField("resource.nodeType", asked.NodeType, err.Error())
	}
	// A template is kept as a group that is in no zone.
	template := &group{Group: spec, region: s.placeOf(r), template: asked.Name, hardware: h, description: asked.Description}
	return s.afterDelay(r, template.templatePath(), func() error {
		if _, taken := core.FindSorted(s.placeOf(r).templates, templateName, asked.Name); taken {
			return core.AlreadyExists(template.templatePath())
		}
		s.placeOf(r).templates = core.InsertSorted(s.placeOf(r).templates, templateName, template)
		return nil
	})
}

func (s *Service) deleteTemplate(r *core.Request) (any, error) {
	template, found := core.FindSorted(s.placeOf(r).templates, templateName, r.Name)
	if !found {
		return nil, core.NotFoundError(r.Path)
	}
	return s.afterDelay(r, template.templatePath(), func() error {
		for _, zone := range s.core.Zones() {
			for _, g := range s.groups[zone] {
				if g.templatePath() == template.templatePath() {
					return inUse(r.Path, g.path)
				}
			}
		}
		s.placeOf(r).templates = core.RemoveSorted(s.placeOf(r).templates, templateName, template)
		return nil
	})
}

func (s *Service) insertInstance(r *core.Request) (any, error) {
	var asked computeapi.Instance
	doc, err := r.Document(&asked)
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"machineType", "disks", "networkInterfaces"} {
		if doc[field] == nil {
			return nil, core.InvalidField("resource."+field, "", "It is required.")
		}
	}
	spec := VM{
		Project: r.Project, Zone: r.Zone, Name: asked.Name, MachineType: path.Base(asked.MachineType),
		Labels: asked.Labels, MinCpuPlatform: asked.MinCpuPlatform, Scheduling: jsondoc.Child(doc, "scheduling"),
	}
	return s.afterDelay(r, r.Place.Path+"/instances/"+asked.Name, func() error {
		_, err := s.addVM(spec)
		return err
	})
}

func (s *Service) deleteInstance(r *core.Request, vm *instance) (any, error) {
	steps := core.AtEnd(func(*core.Operation) error { return s.discard(vm) })
	return s.submitToVM(r, vm, core.Work{Takes: s.core.Timing.Stop, Steps: steps, Observe: s.auditOperation(vm, AuditDelete)})
}
