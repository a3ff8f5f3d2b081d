package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file has what a plan that empties nodes says beyond any other.

// Emptying lists the nodes that a plan empties and, for a consolidation, those that stay.
type Emptying struct {
	Emptied []NodeFate `json:"emptiedNodes"`
	Staying []NodeFate `json:"stayingNodes,omitempty"`
	// DeletesNodes is set if the nodes are to go, be that by the run or by an autoscaler.
	DeletesNodes bool `json:"deleteNodes,omitempty"`
	// MonthlySaving is the list price of the nodes that are expected to end empty. It is saved only once they are gone.
	MonthlySaving float64 `json:"monthlySaving"`
}

// NodeFate is one node as the plan found it.
type NodeFate struct {
	Group    fleet.Ref `json:"group"`
	Name     string    `json:"name"`
	ServerID string    `json:"serverId,omitempty"`
	VMs      int       `json:"vms"`
	// Reason says why it stays.
	Reason string `json:"reason,omitempty"`
}

// Empties reports whether the node is one of those to be emptied.
func (e *Emptying) Empties(group fleet.Ref, node string) bool {
	return e != nil && slices.ContainsFunc(e.Emptied, func(fate NodeFate) bool { return fate.Name == node && fate.Group == group })
}

// Without leaves out some of a group's nodes.
func (e *Emptying) Without(group fleet.Ref, isLeftOut func(node string) bool) *Emptying {
	rest := *e
	goes := func(fate NodeFate) bool { return fate.Group == group && isLeftOut(fate.Name) }
	rest.Emptied = slices.DeleteFunc(slices.Clone(e.Emptied), goes)
	return &rest
}

// Departure says how a VM is made to leave its node.
type Departure struct {
	From string `json:"from"`
	// Own are the affinities that its owner gave it, and Pin those that steer it away. With no Pin, a restart has to do.
	Own fleet.Affinities `json:"ownAffinities"`
	Pin fleet.Affinities `json:"pin,omitempty"`
	// PinStays is set if only another stop could lift the pin.
	PinStays bool `json:"pinStays,omitempty"`
	// Beside are the partners that share its node already, and so may go on doing that.
	Beside []fleet.Ref `json:"besidePartners,omitempty"`
}

// IsTemporary reports whether there is a pin, which the run lifts again.
func (d *Departure) IsTemporary() bool { return d != nil && d.Pin != nil && !d.PinStays }

// Reseats reports whether the entry restarts its VM with the same settings, for Google to place it anew.
func (e *Entry) Reseats() bool { return e.Departure != nil && e.Departure.Pin == nil }

// Lifts reports whether the VM has its pin already, so that all the entry does is to take that off.
func (e *Entry) Lifts() bool {
	return e.Departure.IsTemporary() && e.Before.Affinities.Equal(e.Departure.Pin)
}

// LiftsLater reports whether the entry's move is followed by another, which takes its pin off.
func (e *Entry) LiftsLater() bool { return e.Action.Moves() && e.Departure.IsTemporary() && !e.Lifts() }

// Goal is the settings that the entry's next attempt leads to. After has those that the VM ends with.
func (e *Entry) Goal() fleet.Settings {
	goal := e.After
	if e.LiftsLater() {
		goal.Affinities = e.Departure.Pin
	}
	return goal
}

// NextAttempt is the entry with its Goal for its After.
func (e *Entry) NextAttempt() *Entry {
	if !e.LiftsLater() {
		return e
	}
	attempt := *e
	attempt.After = e.Goal()
	return &attempt
}

// Pinning is the way from the VM's own affinities to its pin, which is all that a rollback can take back.
func (e *Entry) Pinning() *Entry {
	pinning := *e
	pinning.Before.Affinities, pinning.After.Affinities, pinning.Departure = e.Departure.Own, e.Departure.Own, nil
	if !e.Reseats() {
		pinning.After.Affinities = e.Departure.Pin
	}
	return &pinning
}
