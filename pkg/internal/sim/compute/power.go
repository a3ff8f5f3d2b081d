package compute

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	unknownPlatform  = "Unknown CPU Platform"
	maxPreservedSSDs = 48
)

type stopOptions struct {
	grace        time.Duration
	keepLocalSSD bool
}

func (s *Service) stopInstance(r *core.Request, vm *instance) (any, error) {
	options := stopOptions{grace: vm.gracePeriod}
	if vm.localSSDs > 0 {
		discard, err := strconv.ParseBool(r.Query.Get("discardLocalSsd"))
		if err != nil {
			return nil, core.BadRequestError("VM has a Local SSD attached but an undefined value for `discard-local-ssd`. " +
				"If using gcloud, please add `--discard-local-ssd=false` or `--discard-local-ssd=true` to your command.")
		}
		if !discard && (vm.localSSDs > maxPreservedSSDs || vm.machine.series() == "c4") {
			return nil, core.BadRequestError("The Local SSD data of this VM cannot be preserved.")
		}
		options.keepLocalSSD = !discard
	}
	if skip, _ := strconv.ParseBool(r.Query.Get("noGracefulShutdown")); skip {
		options.grace = 0
		if vm.status() == PendingStop && vm.queue.Busy() {
			s.core.Hurry(&vm.queue)
		}
	}
	return s.submitToVM(r, vm, core.Work{
		Takes:   s.core.Timing.Stop,
		Steps:   func(takes time.Duration) []core.Step { return s.stopSteps(vm, takes, options) },
		Observe: s.auditOperation(vm, AuditStop),
	})
}

func (s *Service) stopSteps(vm *instance, takes time.Duration, options stopOptions) []core.Step {
	steps := []core.Step{{Run: func(op *core.Operation) error {
		if vm.status() == Terminated {
			return core.ErrNothingToDo
		}
		vm.history.beginOutage(op.Inserted)
		if vm.guest.isBooting(s.core.Now()) {
			vm.history.StopsWhileBooting++
		}
		vm.guest.shutDown(s.core.Now(), op.Inserted)
		if options.grace > 0 {
			vm.showShutdown(PendingStop)
		} else {
			vm.setStatus(Stopping)
		}
		return nil
	}}}
	if options.grace > 0 {
		steps = append(steps, core.Step{After: options.grace, Run: func(*core.Operation) error {
			vm.showShutdown(Stopping)
			return nil
		}})
	}
	return append(steps, core.Step{After: takes, Run: func(op *core.Operation) error {
		vm.markLocalSSDs(options.keepLocalSSD)
		s.halt(vm)
		// A group takes a direct stop for a failure, and repairs it.
		if vm.manager != nil && op.Verb == "stop" {
			return s.recreate(vm)
		}
		return nil
	}})
}

func (vm *instance) showShutdown(state Status) {
	vm.doc = jsondoc.MergePatch(vm.doc, object{"resourceStatus": object{
		"shutdownDetails": object{"stopState": string(state), "targetState": "STOPPED"},
	}})
	vm.setStatus(state)
}

// halt takes a VM off its host.
func (s *Service) halt(vm *instance) {
	vm.guest.powerOff(s.core.Now())
	if vm.node != nil {
		vm.rememberNode(vm.node)
		s.scaleInLater(vm.node)
	}
	vm.vacate()
	s.releaseEphemeralIPs(vm)
	delete(jsondoc.Child(vm.doc, "resourceStatus"), "shutdownDetails")
	if len(jsondoc.Child(vm.doc, "resourceStatus")) == 0 {
		delete(vm.doc, "resourceStatus")
	}
	vm.doc["cpuPlatform"], vm.doc["lastStopTimestamp"] = unknownPlatform, Timestamp(s.core.Now())
	vm.setStatus(Terminated)
}

// boot finishes the start of a VM that has a host.
func (s *Service) boot(vm *instance) {
	s.assignEphemeralIPs(vm)
	vm.markLocalSSDs(false)
	vm.history.endOutage(s.core.Now())
	vm.doc["lastStartTimestamp"] = Timestamp(s.core.Now())
	vm.setStatus(Running)
	s.powerOn(vm)
	s.resumeRoll(vm)
}

func (s *Service) startInstance(r *core.Request, vm *instance) (any, error) {
	if vm.status() == PendingStop {
		return nil, core.NotReadyError(vm.path)
	}
	if vm.status() != Running {
		if err := s.checkStartable(vm); err != nil {
			vm.history.RefusedStarts++
			return nil, err
		}
	}
	return s.submitToVM(r, vm, core.Work{
		Takes: s.core.Timing.Start,
		Steps: func(takes time.Duration) []core.Step { return s.startSteps(vm, takes) },
		// A start passes through the statuses on the way to these faults.
		ActsOut: []core.FaultKind{core.NoFeasibleNodes, core.Stockout, core.StartDies},
	})
}

// checkStartable makes the refusals that have nothing to do with placement.
func (s *Service) checkStartable(vm *instance) error {
	deadline, err := time.Parse(time.RFC3339, jsondoc.Text(jsondoc.Child(vm.doc, "scheduling"), "terminationTime"))
	switch {
	case vm.status() == Suspended:
		return core.BadRequestError("A suspended instance cannot be started. Resume it instead.")
	case vm.customerKey:
		return core.Refuse(http.StatusBadRequest, "resourceIsEncryptedWithCustomerEncryptionKey", "INVALID_ARGUMENT",
			"'"+vm.path+"' is protected with a customer supplied encryption key, but none was provided.")
	case jsondoc.Flag(vm.doc, "startRestricted"):
		return core.BadRequestError("The instance is restricted from starting because of suspicious activity.")
	case err == nil && deadline.Before(s.core.Now()):
		return core.BadRequestError("The termination time of the instance has passed.")
	case vm.spec.MultiWriter && vm.soleTenant():
		return core.BadRequestError("A disk in multi-writer mode cannot be used on a sole-tenant node.")
	case vm.spec.DiskKey == KMSKey && s.keyState(vm.keyVersion()) != KeyEnabled:
		return core.BadRequestError("Cloud KMS error when using key %s: %[1]s is not enabled, current state is: %s.",
			vm.keyVersion(), s.keyState(vm.keyVersion()))
	case s.core.Behaviour.CheckTypeAtStart:
		return checkTypeSuits(vm, vm.machine)
	}
	return nil
}

// startSteps places the VM halfway through, so that a start accepted later can land first.
func (s *Service) startSteps(vm *instance, takes time.Duration) []core.Step {
	// Someone else may start or stop the VM between steps.
	from := func(expected Status, run func(*core.Operation) error) func(*core.Operation) error {
		return func(op *core.Operation) error {
			switch vm.status() {
			case expected:
				return run(op)
			case Running:
				return core.ErrNothingToDo
			}
			return core.NotReadyError(vm.path)
		}
	}
	return []core.Step{
		{After: 0, Run: from(Terminated, func(*core.Operation) error {
			vm.setStatus(Provisioning)
			return nil
		})},
		{After: takes / 2, Run: from(Provisioning, func(op *core.Operation) error {
			err := cmp.Or(op.FaultError(), s.checkStartQuota(vm))
			if err == nil {
				err = s.place(vm)
			}
			if err != nil {
				vm.history.RefusedStarts++
				vm.setStatus(Terminated)
				return err
			}
			s.auditPlacement(vm)
			vm.setStatus(Staging)
			return nil
		})},
		{After: takes - takes/2, Run: from(Staging, func(op *core.Operation) error {
			if op.Fault == core.StartDies {
				s.halt(vm)
			} else {
				s.boot(vm)
			}
			return nil
		})},
	}
}
