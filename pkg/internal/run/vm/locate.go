package vm

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// locate finds the node of a running VM. A node's list may lag, and a live move
// may outlast its operation, so it looks more than once.
func (m *mover) locate(ctx context.Context) fleet.Residence {
	if m.residence != nil {
		return *m.residence
	}
	e := m.entry
	groups, arrived := e.Room.Homes(), m.vm.SameScheduling(e.After)
	if arrived {
		groups = e.Room.Groups
	}
	wentLive := e.Action == plan.Live && (arrived || e.OnlyUnpins() && m.vm.SameScheduling(e.Before))
	if home := e.Room.Home; wentLive && home != (fleet.Ref{}) && !slices.Contains(groups, home) {
		groups = append(slices.Clip(groups), home)
	}
	patience := 2 * time.Second
	outcomeDependsOnIt := arrived && m.mayStray() && m.Track().Phase == journal.Checking && m.vm.Status == fleet.Running
	if wentLive || outcomeDependsOnIt {
		patience = min(m.StepTimeout(), 5*time.Minute)
	}
	m.residence = &fleet.Residence{}
	for range poll.Tries(ctx, poll.Schedule{First: 200 * time.Millisecond, Within: patience}) {
		residence, lingers, err := m.findResidence(ctx, groups)
		m.residence = &residence
		if len(groups) == 0 || err != nil || residence.Node != "" && !lingers {
			break
		}
	}
	return *m.residence
}

// findResidence finds the VM on a node that its affinities choose, and says whether it is
// still listed on another.
func (m *mover) findResidence(ctx context.Context, groups []fleet.Ref) (residence fleet.Residence, lingers bool, err error) {
	byName := slices.DeleteFunc(slices.Clone(m.vm.Affinities), func(a fleet.Affinity) bool { return fleet.Affinities{a}.UsesLabels() })
	for _, ref := range groups {
		r, err := m.nodes.readResidentNames(ctx, ref, m.showsLanding)
		if err != nil {
			return residence, false, err
		}
		chosen := !m.vm.SameScheduling(m.entry.After) || slices.Contains(m.entry.Room.Groups, ref)
		for _, node := range r.listed[m.entry.Ref] {
			if chosen && r.group.Selects(byName, node.Name) && residence.Node == "" {
				residence = fleet.Residence{Group: ref, Node: node.Name, ServerID: node.ServerID}
			} else {
				lingers = true
			}
		}
	}
	return residence, lingers, nil
}

// showsLanding reports whether a reading that was made for another VM shows where our start has put this
// one. A list may lag, or keep a stopped VM on its last node, so that is only if it has been on no other since it left.
func (m *mover) showsLanding(r *reading) bool {
	steps, nodes := slices.DeleteFunc(m.Track().Steps, isAside), r.listed[m.entry.Ref]
	start := slices.IndexFunc(steps, func(step journal.Step) bool { return step.Name == plan.Start })
	if start < 0 || start != len(steps)-1 || !r.began.After(steps[start].Began) {
		return false
	}
	return len(nodes) == 1 && nodes[0].Name != m.entry.Node && r.isRecent()
}
