package fleet

import (
	"slices"
	"time"
)

// The types of operation that change a VM's power state.
const (
	StopOperation  = "stop"
	StartOperation = "start"
	// GuestStopOperation is what Google records when a guest powers itself off.
	GuestStopOperation = "compute.instances.guestTerminate"
)

// Operation is a call that Google has accepted.
type Operation struct {
	Name string
	// Scope is the zone or region that holds the operation; empty if global.
	Scope     Place
	Type      string
	RequestID string
	Target    Link
	User      string
	Done      bool
	// Accepted is by Google's clock.
	Accepted time.Time
	// Took is how long a finished operation ran; 0 if it does not say.
	Took time.Duration
	// Failure is set when the operation finished with errors inside.
	Failure error
}

// Concerns reports whether the operation's target is the VM. The project is not
// compared: lists are by project, and a link may give it by number.
func (o Operation) Concerns(vm Ref) bool {
	return o.Target.Name() == vm.Name && o.Target.Part("instances") == vm.Name && o.Target.Part("zones") == vm.Zone
}

// TakesDown reports whether the operation takes a VM that it concerns out of service.
func (o Operation) TakesDown() bool {
	return slices.Contains([]string{StopOperation, "suspend", "reset", "delete"}, o.Type)
}

// OperationsOn picks those on the VM, accepted at or after a moment, that have not failed. The oldest comes first.
func OperationsOn(vm Ref, since time.Time, operations []Operation) []Operation {
	var picked []Operation
	for _, operation := range operations {
		if operation.Concerns(vm) && operation.Failure == nil && !operation.Accepted.Before(since) {
			picked = append(picked, operation)
		}
	}
	slices.SortStableFunc(picked, func(a, b Operation) int { return a.Accepted.Compare(b.Accepted) })
	return picked
}

// StopSinceLastStart finds the stop that took the VM down, or will, after the start that it shows.
// If it has been started and stopped again, which a read may not show yet, the later stop counts.
func StopSinceLastStart(vm *VM, operations []Operation) (stop Operation, found bool) {
	isUp := true
	for _, operation := range OperationsOn(vm.Ref, vm.LastStart, operations) {
		switch {
		case operation.Type == StartOperation:
			isUp = true
		case operation.Type == StopOperation && isUp:
			stop, found, isUp = operation, true, false
		}
	}
	return stop, found
}

// OwnerStoppedFirst reports whether the stop that took the VM down has no request id, which all of ours have.
// A later stop of ours has then left nothing off.
func OwnerStoppedFirst(vm *VM, operations []Operation) bool {
	stop, found := StopSinceLastStart(vm, operations)
	return found && stop.RequestID == ""
}

// LastStop finds the latest stop of a VM that nothing has started since. Stopping a stopped VM counts, as its owner's word.
func LastStop(vm *VM, operations []Operation) (stop Operation, found bool) {
	operations = OperationsOn(vm.Ref, vm.LastStart, operations)
	for _, operation := range operations {
		if operation.Type == StopOperation {
			stop, found = operation, true
		}
	}
	followsIt := func(o Operation) bool { return o.Type == StartOperation && !o.Accepted.Before(stop.Accepted) }
	return stop, found && !slices.ContainsFunc(operations, followsIt)
}
