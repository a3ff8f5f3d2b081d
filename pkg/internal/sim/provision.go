package sim

import (
	"net/http"
	"path"
	"slices"
	"strconv"

	compute "google.golang.org/api/compute/v1"
)

// This file creates and deletes node templates, node groups and VMs by API call.

// afterDelay submits work that takes effect when it ends.
func (s *Server) afterDelay(r *request, targetPath string, do func() error) (any, error) {
	return s.submit(r, work{targetPath: targetPath, takes: s.timing.Other, steps: atEnd(func(*operation) error { return do() })})
}

func inUse(resource, user string) *refusal {
	return refuse(http.StatusBadRequest, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
		"The resource '"+resource+"' is already being used by '"+user+"'")
}

func (s *Server) insertTemplate(r *request) (any, error) {
	var asked compute.NodeTemplate
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if !namePattern.MatchString(asked.Name) {
		return nil, invalidName(asked.Name)
	}
	spec := Group{NodeType: asked.NodeType, Overcommit: asked.CpuOvercommitType == "ENABLED", Labels: asked.NodeAffinityLabels, Policy: DefaultPolicy}
	for _, gpu := range asked.Accelerators {
		spec.GPUs, spec.GPUType = int(gpu.AcceleratorCount), path.Base(gpu.AcceleratorType)
	}
	for _, disk := range asked.Disks {
		spec.LocalSSDs += int(disk.DiskCount)
	}
	h, err := spec.nodeHardware()
	if err != nil {
		return nil, invalidField("resource.nodeType", asked.NodeType, err.Error())
	}
	// A template is kept as a group that is in no zone.
	template := &group{Group: spec, region: r.place, template: asked.Name, hardware: h}
	return s.afterDelay(r, template.templatePath(), func() error {
		if _, taken := find(r.place.templates, templateName, asked.Name); taken {
			return alreadyExists(template.templatePath())
		}
		r.place.templates = insert(r.place.templates, templateName, template)
		return nil
	})
}

func (s *Server) deleteTemplate(r *request) (any, error) {
	template, found := find(r.place.templates, templateName, r.name)
	if !found {
		return nil, notFound(r.path)
	}
	return s.afterDelay(r, template.templatePath(), func() error {
		for _, zone := range s.zones {
			for _, g := range s.groups[zone] {
				if g.templatePath() == template.templatePath() {
					return inUse(r.path, g.path)
				}
			}
		}
		r.place.templates = remove(r.place.templates, templateName, template)
		return nil
	})
}

func (s *Server) insertGroup(r *request) (any, error) {
	var asked compute.NodeGroup
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	template, found := find(s.regionAround(r.place).templates, templateName, path.Base(asked.NodeTemplate))
	if !found {
		return nil, notFound(pathOf(asked.NodeTemplate))
	}
	size, err := strconv.Atoi(r.query.Get("initialNodeCount"))
	if err != nil {
		return nil, invalidField("initialNodeCount", r.query.Get("initialNodeCount"), "Must be a number.")
	}
	spec := template.Group
	spec.Project, spec.Zone, spec.Name, spec.Nodes = r.project, r.zone, asked.Name, size
	spec.Policy, spec.MaxNodes, spec.SharedWith = GroupPolicy(asked.MaintenancePolicy), 0, nil
	return s.afterDelay(r, r.place.path+"/nodeGroups/"+asked.Name, func() error { return s.addGroupFrom(template.template, spec) })
}

func (s *Server) deleteGroup(r *request) (any, error) {
	g, found := find(r.place.groups, groupName, r.name)
	if !found {
		return nil, notFound(r.path)
	}
	return s.afterDelay(r, g.path, func() error {
		for _, n := range g.nodes {
			for vm := range n.residents {
				return inUse(g.path, vm.path)
			}
		}
		r.place.groups = remove(r.place.groups, groupName, g)
		s.groups[r.zone] = slices.DeleteFunc(s.groups[r.zone], func(other *group) bool { return other == g })
		return nil
	})
}

func (s *Server) insertInstance(r *request) (any, error) {
	var asked compute.Instance
	doc, err := r.document(&asked)
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"machineType", "disks", "networkInterfaces"} {
		if doc[field] == nil {
			return nil, invalidField("resource."+field, "", "It is required.")
		}
	}
	spec := VM{
		Project: r.project, Zone: r.zone, Name: asked.Name, MachineType: path.Base(asked.MachineType),
		Labels: asked.Labels, MinCpuPlatform: asked.MinCpuPlatform, Scheduling: child(doc, "scheduling"),
	}
	return s.afterDelay(r, r.place.path+"/instances/"+asked.Name, func() error {
		_, err := s.addVM(spec)
		return err
	})
}

func (s *Server) deleteInstance(r *request) (any, error) {
	vm, err := s.instanceOf(r)
	if err != nil {
		return nil, err
	}
	return s.submit(r, work{vm: vm, takes: s.timing.Stop, steps: atEnd(func(*operation) error { return s.discard(vm) })})
}
