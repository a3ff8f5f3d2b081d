package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file has what a plan that empties nodes says beyond any other.

// Drain lists the nodes that a plan empties and, for a consolidation, those that stay.
type Drain struct {
	Emptied []DrainedNode `json:"emptiedNodes"`
	Staying []DrainedNode `json:"stayingNodes,omitempty"`
	// DeletesNodes is set if the nodes are to go, be that by the run or by an autoscaler.
	DeletesNodes bool `json:"deleteNodes,omitempty"`
	// MonthlySaving is the list price of the nodes that are expected to end empty. It is saved only once they are gone.
	MonthlySaving float64 `json:"monthlySaving"`
}

// DrainedNode is one node as the plan found it.
type DrainedNode struct {
	Group    fleet.Ref `json:"group"`
	Name     string    `json:"name"`
	ServerID string    `json:"serverId,omitempty"`
	VMs      int       `json:"vms"`
	// Reason says why it stays.
	Reason string `json:"reason,omitempty"`
}

// Empties reports whether the node is one of those to be emptied.
func (d *Drain) Empties(group fleet.Ref, node string) bool {
	return d != nil && slices.ContainsFunc(d.Emptied, func(drained DrainedNode) bool { return drained.Name == node && drained.Group == group })
}

// Without leaves out some of a group's nodes.
func (d *Drain) Without(group fleet.Ref, isLeftOut func(node string) bool) *Drain {
	rest := *d
	goes := func(drained DrainedNode) bool { return drained.Group == group && isLeftOut(drained.Name) }
	rest.Emptied = slices.DeleteFunc(slices.Clone(d.Emptied), goes)
	return &rest
}

// Eviction says how a VM is made to leave its node.
type Eviction struct {
	From string `json:"from"`
	// Own are the affinities that its owner gave it, and Pin those that steer it away. With no Pin, a restart has to do.
	Own fleet.Affinities `json:"ownAffinities"`
	Pin fleet.Affinities `json:"pin,omitempty"`
	// PinStays is set if only another stop could remove the pin.
	PinStays bool `json:"pinStays,omitempty"`
	// Beside are the partners that share its node already, and so may go on doing that.
	Beside []fleet.Ref `json:"besidePartners,omitempty"`
}

// IsTemporary reports whether there is a pin, which the run removes again.
func (e *Eviction) IsTemporary() bool { return e != nil && e.Pin != nil && !e.PinStays }

// ReliesOnBestFit reports whether the entry restarts its VM with the same settings, for Google to place it anew.
func (e *Entry) ReliesOnBestFit() bool { return e.Eviction != nil && e.Eviction.Pin == nil }

// OnlyUnpins reports whether the VM has its pin already, so that all the entry does is to take that off.
func (e *Entry) OnlyUnpins() bool {
	return e.Eviction.IsTemporary() && e.Before.Affinities.Equal(e.Eviction.Pin)
}

// Move is the entry's way to its pin, if that is to be taken off later. After has the settings that the VM ends with.
func (e *Entry) Move() *Entry {
	if !e.Action.Moves() || !e.Eviction.IsTemporary() || e.OnlyUnpins() {
		return e
	}
	move := *e
	move.After.Affinities = e.Eviction.Pin
	return &move
}

// Unpin is the clean-up item that takes the VM's pin off again; nil if it has none to take off.
func (e *Entry) Unpin() *Entry {
	if !e.Action.Moves() || !e.Eviction.IsTemporary() {
		return nil
	}
	unpin := *e
	unpin.Stage, unpin.Before = UnpinStage, e.After
	unpin.Before.Affinities, unpin.After.Affinities = e.Eviction.Pin, e.Eviction.Own
	if !e.OnlyUnpins() {
		unpin.Action, unpin.Reserve = Live, nil
	}
	return &unpin
}

// Pinning is the way from the VM's own affinities to its pin, which is all that a rollback can take back.
func (e *Entry) Pinning() *Entry {
	pinning := *e
	pinning.Before.Affinities, pinning.After.Affinities, pinning.Eviction = e.Eviction.Own, e.Eviction.Own, nil
	if !e.ReliesOnBestFit() {
		pinning.After.Affinities = e.Eviction.Pin
	}
	return &pinning
}
