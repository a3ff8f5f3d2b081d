package fleet

import "time"

// ClaimReason says why another run stands in the way of an item.
type ClaimReason int

// The reasons, weakest first.
const (
	// LeftMidway means that the run ended without finishing with the item.
	LeftMidway ClaimReason = iota + 1
	// JournalUnreadable means that the run planned to move the item, and what came of it is not known.
	JournalUnreadable
	// HeldAsPartner means that the run is going, and relies on the VM while it moves a partner.
	HeldAsPartner
	// BeingMoved means that the run is going, and works on the item.
	BeingMoved
)

// Claim is another run's hold on an item.
type Claim struct {
	Run    string
	Reason ClaimReason
	// LeftDown is set if the run that left the VM midway owes it a start, should it not be running.
	LeftDown bool
	// LastWrite is set if a run that left a VM midway may not have seen its last write take effect.
	LastWrite *Write
}

// Live reports whether the run is still going.
func (c Claim) Live() bool { return c.Reason >= HeldAsPartner }

// OwesStart reports whether the run has ended in the middle of the VM's move, and the VM is not running.
func (c Claim) OwesStart(vm *VM) bool {
	return c.Reason == LeftMidway && c.LeftDown && vm.Status != Running
}

// Write is a request about a VM whose effect may be yet to show.
type Write struct {
	RequestID string
	// Accepted is false if Google was not seen to take the request.
	Accepted bool
	// Stops is set for a stop. Any other write leads to Settings.
	Stops    bool
	Settings Settings
	Since    StartMark
}

// Outstanding reports whether the VM reads as it would before the write.
func (w *Write) Outstanding(vm *VM) bool {
	switch {
	case w == nil || w.Since.StartedSince(vm):
		return false
	case w.Stops:
		return vm.Status == Running
	}
	return !vm.SameScheduling(w.Settings) || !vm.SameType(w.Settings)
}

// StartMark is what was known, at some moment, of when a VM had last started.
type StartMark struct {
	// LastStart is by Google's clock. Where it was not noted, At has to do, which is by ours.
	LastStart, At time.Time
}

// StartedSince reports whether the VM has been started after the mark.
func (m StartMark) StartedSince(vm *VM) bool {
	if m.LastStart.IsZero() {
		return vm.LastStart.After(m.At)
	}
	return vm.LastStart.After(m.LastStart)
}

// Pin is a set of affinities that a run has given a VM in place of its own, to steer it off a node.
type Pin struct {
	Run, VMID       string
	Affinities, Own Affinities
	// From is the node that the VM has left.
	From string
	// Stays is set if the run never meant to remove the pin, and Holds if it has tried, and found the pin needed.
	Stays, Holds bool
	// HasPartners is set if the pin also keeps the VM from its partners.
	HasPartners bool
	// Beside are the partners that shared the node which it has left.
	Beside []Ref
}

// LeftOff is a VM that some run has stopped, and that nobody has started since.
type LeftOff struct {
	Ref
	// Run is the one whose resume brings it up; "" if there is none among these journals.
	Run string
}
