package sim

import (
	"net/http"
	"strconv"
	"time"
)

const (
	unknownPlatform  = "Unknown CPU Platform"
	maxPreservedSSDs = 48
)

type stopOptions struct {
	grace        time.Duration
	keepLocalSSD bool
}

func (s *Server) stopInstance(r *request) (any, error) {
	vm, err := s.instanceOf(r)
	if err != nil {
		return nil, err
	}
	options := stopOptions{grace: vm.gracePeriod}
	if vm.localSSDs > 0 {
		discard, err := strconv.ParseBool(r.query.Get("discardLocalSsd"))
		if err != nil {
			return nil, badRequest("VM has a Local SSD attached but an undefined value for `discard-local-ssd`. " +
				"If using gcloud, please add `--discard-local-ssd=false` or `--discard-local-ssd=true` to your command.")
		}
		if !discard && (vm.localSSDs > maxPreservedSSDs || vm.machine.series() == "c4") {
			return nil, badRequest("The Local SSD data of this VM cannot be preserved.")
		}
		options.keepLocalSSD = !discard
	}
	if skip, _ := strconv.ParseBool(r.query.Get("noGracefulShutdown")); skip {
		options.grace = 0
		if vm.status() == PendingStop && vm.queue.busy() {
			s.hurry(&vm.queue)
			s.advance(s.now)
		}
	}
	return s.submit(r, work{vm: vm, takes: s.timing.Stop, steps: func(takes time.Duration) []step {
		return s.stopSteps(vm, takes, options)
	}})
}

func (s *Server) stopSteps(vm *instance, takes time.Duration, options stopOptions) []step {
	steps := []step{{run: func(op *operation) error {
		if vm.status() == Terminated {
			return errNothingToDo
		}
		vm.history.beginOutage(op.inserted)
		if options.grace > 0 {
			vm.showShutdown(PendingStop)
		} else {
			vm.setStatus(Stopping)
		}
		return nil
	}}}
	if options.grace > 0 {
		steps = append(steps, step{options.grace, func(*operation) error {
			vm.showShutdown(Stopping)
			return nil
		}})
	}
	return append(steps, step{takes, func(op *operation) error {
		vm.markLocalSSDs(options.keepLocalSSD)
		s.halt(vm)
		// A group takes a direct stop for a failure, and repairs it.
		if vm.manager != nil && op.verb == "stop" {
			return s.recreate(vm)
		}
		return nil
	}})
}

func (vm *instance) showShutdown(state Status) {
	vm.doc = mergePatch(vm.doc, object{"resourceStatus": object{
		"shutdownDetails": object{"stopState": string(state), "targetState": "STOPPED"},
	}})
	vm.setStatus(state)
}

// halt takes a VM off its host.
func (s *Server) halt(vm *instance) {
	if vm.node != nil {
		vm.rememberNode(vm.node)
	}
	vm.vacate()
	s.releaseEphemeralIPs(vm)
	delete(child(vm.doc, "resourceStatus"), "shutdownDetails")
	if len(child(vm.doc, "resourceStatus")) == 0 {
		delete(vm.doc, "resourceStatus")
	}
	vm.doc["cpuPlatform"], vm.doc["lastStopTimestamp"] = unknownPlatform, timestamp(s.now)
	vm.setStatus(Terminated)
}

// boot finishes the start of a VM that has a host.
func (s *Server) boot(vm *instance) {
	s.assignEphemeralIPs(vm)
	vm.markLocalSSDs(false)
	vm.history.endOutage(s.now)
	vm.doc["lastStartTimestamp"] = timestamp(s.now)
	vm.setStatus(Running)
	s.resumeRoll(vm)
}

func (s *Server) startInstance(r *request) (any, error) {
	vm, err := s.instanceOf(r)
	if err != nil {
		return nil, err
	}
	if vm.status() == PendingStop {
		return nil, notReady(vm.path)
	}
	if vm.status() != Running {
		if err := s.checkStartable(vm); err != nil {
			vm.history.RefusedStarts++
			return nil, err
		}
	}
	return s.submit(r, work{vm: vm, takes: s.timing.Start, steps: func(takes time.Duration) []step {
		return s.startSteps(vm, takes)
	}})
}

// checkStartable makes the refusals that have nothing to do with placement.
func (s *Server) checkStartable(vm *instance) error {
	deadline, err := time.Parse(time.RFC3339, text(child(vm.doc, "scheduling"), "terminationTime"))
	switch {
	case vm.status() == Suspended:
		return badRequest("A suspended instance cannot be started. Resume it instead.")
	case vm.customerKey:
		return refuse(http.StatusBadRequest, "resourceIsEncryptedWithCustomerEncryptionKey", "INVALID_ARGUMENT",
			"'"+vm.path+"' is protected with a customer supplied encryption key, but none was provided.")
	case flag(vm.doc, "startRestricted"):
		return badRequest("The instance is restricted from starting because of suspicious activity.")
	case err == nil && deadline.Before(s.now):
		return badRequest("The termination time of the instance has passed.")
	}
	return nil
}

// startSteps places the VM halfway through, so that a start accepted later can land first.
func (s *Server) startSteps(vm *instance, takes time.Duration) []step {
	// Someone else may start or stop the VM between steps.
	from := func(expected Status, run func(*operation) error) func(*operation) error {
		return func(op *operation) error {
			switch vm.status() {
			case expected:
				return run(op)
			case Running:
				return errNothingToDo
			}
			return notReady(vm.path)
		}
	}
	return []step{
		{0, from(Terminated, func(*operation) error {
			vm.setStatus(Provisioning)
			return nil
		})},
		{takes / 2, from(Provisioning, func(op *operation) error {
			err := op.fault.operationError(op)
			if err == nil {
				err = s.place(vm)
			}
			if err != nil {
				vm.history.RefusedStarts++
				vm.setStatus(Terminated)
				return err
			}
			vm.setStatus(Staging)
			return nil
		})},
		{takes - takes/2, from(Staging, func(op *operation) error {
			if op.fault == StartDies {
				s.halt(vm)
			} else {
				s.boot(vm)
			}
			return nil
		})},
	}
}
