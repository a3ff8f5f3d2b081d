package compute

import (
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// These are someone else's acts. They take effect at once, leave no Call behind,
// and are safe from faults. Only Operate leaves an operation. Keys are "project/zone/name".

// Verb is something that Operate can do to a VM.
type Verb string

// The verbs, which are also the types of their operations.
const (
	Start Verb = "start"
	Stop  Verb = "stop"
)

// Operate is StartVM or StopVM as done through the API, so that a finished
// operation tells of it. gcloud and Terraform send no request id.
func (s *Service) Operate(key string, verb Verb, requestID string) error {
	return s.act(key, func(vm *instance) error {
		if err := map[Verb]func(*instance) error{Start: s.startAtOnce, Stop: s.stopAtOnce}[verb](vm); err != nil {
			return err
		}
		s.core.Record(&core.Operation{
			Verb: string(verb), Place: vm.zone.Location, TargetPath: vm.path, TargetID: vm.id, VMKey: key,
			RequestID: requestID, Render: renderOperation,
		})
		return nil
	})
}

// AddVM creates VMs, or says why one cannot exist.
func (s *Service) AddVM(spec VM) error {
	s.core.Lock()
	defer s.core.Unlock()
	return s.addVMs(spec)
}

// StartVM starts a VM. It fails if the VM has nowhere to run.
func (s *Service) StartVM(key string) error { return s.act(key, s.startAtOnce) }

func (s *Service) startAtOnce(vm *instance) error {
	if vm.status() == Running {
		return nil
	}
	if vm.node == nil {
		if err := s.place(vm); err != nil {
			return err
		}
		s.auditPlacement(vm)
	}
	s.boot(vm)
	return nil
}

// CouldStart reports whether the stopped VMs would all find a host, if they were started in this order. It changes nothing.
func (s *Service) CouldStart(keys ...string) bool {
	s.core.Lock()
	defer s.core.Unlock()
	for _, key := range keys {
		vm := s.instances[key]
		if !vm.soleTenant() {
			continue
		}
		host, err := s.chooseNode(vm, vm.settings, false)
		if err != nil {
			return false
		}
		host.admit(vm, vm.settings)
		defer host.release(vm)
	}
	return true
}

// StopVM stops a VM.
func (s *Service) StopVM(key string) error { return s.act(key, s.stopAtOnce) }

func (s *Service) stopAtOnce(vm *instance) error {
	if vm.status() != Terminated {
		s.halt(vm)
		s.auditAct(vm, AuditStop)
	}
	return nil
}

// DeleteVM deletes a VM. Its unfinished operations fail. A group that made it makes another.
func (s *Service) DeleteVM(key string) error {
	return s.act(key, func(vm *instance) error {
		s.auditAct(vm, AuditDelete)
		return s.discard(vm)
	})
}

func (s *Service) discard(vm *instance) error {
	s.removeVM(vm)
	if vm.manager != nil {
		s.dismiss(vm.manager, vm.key)
	}
	return nil
}

// RecreateVM replaces a VM with one as it was first described, under a new id.
func (s *Service) RecreateVM(key string) error { return s.act(key, s.recreate) }

// EditVM applies a JSON merge patch to a VM. A running VM moves if the patch
// calls for that; if it has nowhere to go, nothing changes.
func (s *Service) EditVM(key, mergePatchJSON string) error {
	return s.act(key, func(vm *instance) error {
		patch, err := jsondoc.Parse([]byte(mergePatchJSON))
		if err != nil {
			return err
		}
		doc := jsondoc.MergePatch(vm.doc, patch)
		c, err := s.readSettings(doc)
		if err != nil {
			return err
		}
		status := Status(jsondoc.Text(doc, "status"))
		if !status.holdsHost() {
			vm.vacate()
			vm.adopt(doc, c)
			s.releaseEphemeralIPs(vm)
			s.followStatus(vm)
			return nil
		}
		// A start under way has yet to place the VM, and will by the new settings.
		if status != Provisioning {
			if err := s.reseat(vm, c); err != nil {
				return err
			}
		}
		vm.adopt(doc, c)
		s.followStatus(vm)
		if status == Running {
			s.assignEphemeralIPs(vm)
		}
		return nil
	})
}

// SetServing has a VM's application die or recover. The next start undoes it.
// An application that recovers during a boot still waits for the boot.
func (s *Service) SetServing(key string, serving bool) error {
	return s.act(key, func(vm *instance) error {
		if serving {
			return vm.guest.resumeServing(s.core.Now())
		}
		vm.guest.stopServing(s.core.Now(), time.Time{})
		return nil
	})
}

// SetGuest replaces a VM's guest from its next start on. Times counts afresh.
func (s *Service) SetGuest(key string, guest Guest) error {
	return s.act(key, func(vm *instance) error {
		if err := guest.check(); err != nil {
			return err
		}
		vm.guest.spec, vm.guest.faultyBoots = guest, 0
		return nil
	})
}

// reseat books room for new settings, on the VM's own node if that still serves.
func (s *Service) reseat(vm *instance, c settings) error {
	own := vm.node
	own.release(vm)
	host := own
	if own == nil || !s.accepts(own, vm, c) || !own.free().holds(c.demand()) {
		var err error
		if host, err = s.chooseHost(vm, c); err != nil {
			if own != nil {
				own.admit(vm, vm.settings)
			}
			return err
		}
	}
	if host != own {
		vm.abandonMove()
	}
	vm.node = host
	if host != nil {
		host.admit(vm, c)
	}
	switch {
	case host == own:
	case vm.status() == Running:
		s.auditLiveMove(vm)
	default:
		s.auditPlacement(vm)
	}
	vm.forgetLastNode()
	return nil
}

func (s *Service) act(key string, do func(*instance) error) error {
	s.core.Lock()
	defer s.core.Unlock()
	vm := s.instances[key]
	if vm == nil {
		return fmt.Errorf("there is no VM %q", key)
	}
	if err := do(vm); err != nil {
		return fmt.Errorf("VM %q: %w", key, err)
	}
	return nil
}

// AddNodes gives the node group whose key is "project/zone/name" more nodes.
func (s *Service) AddNodes(key string, count int) error {
	s.core.Lock()
	defer s.core.Unlock()
	g, found := core.FindSorted(s.allGroups(), (*group).key, key)
	if !found {
		return core.NotFoundError(key)
	}
	return s.grow(g, count)
}

// ReplaceServer moves the node whose key is "project/zone/name", with its VMs, to another physical server, as host maintenance does.
func (s *Service) ReplaceServer(key string) error {
	s.core.Lock()
	defer s.core.Unlock()
	for _, g := range s.allGroups() {
		for _, n := range g.nodes {
			if g.zone.instanceKey(n.name) == key {
				n.formerServers++
				s.auditNewServer(n)
				return nil
			}
		}
	}
	return core.NotFoundError(key)
}
