package vm

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/soletenant/soletenant/pkg/internal/base/shared"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// nodes reads the node groups during a run: to keep the ledger up to date, since someone else may
// take the room, and to find where VMs have landed. A list holds every VM of its group, so one serves many moves.
type nodes struct {
	inventory *inventory.Inventory
	asPlanned map[fleet.Ref]*fleet.NodeGroup
	// rooms are whole lists, and residents those that have only names.
	rooms, residents shared.Reads[fleet.Ref, *reading]

	keys shared.Reads[fleet.DiskKey, keyReading]
	// returning is held by a VM that goes back to nodes without a booking.
	returning *semaphore.Weighted

	// unpinsMove is set once the removal of a pin has been seen to move a VM.
	unpinsMove atomic.Bool

	mu     sync.Mutex
	ledger *placement.Ledger
	// nodeHelps has what the plan says of one more node in a group.
	nodeHelps map[fleet.Ref]bool
	// current has each group's latest whole list, unless a stranger has been seen there since.
	current map[fleet.Ref]*reading
}

// reading is one list of a group's nodes.
type reading struct {
	group *fleet.NodeGroup
	began time.Time
	// listed has the nodes that list each VM.
	listed map[fleet.Ref][]*fleet.Node
}

// isRecent reports whether the reading will do for a stop. A long list costs more to read again, so it
// serves for longer, though never for more than a small part of the time between a stop and its start.
func (r *reading) isRecent() bool {
	const least, perVM, most = time.Second, 10 * time.Millisecond, 10 * time.Second
	return time.Since(r.began) <= min(most, least+perVM*time.Duration(len(r.listed)))
}

func newNodes(source *inventory.Inventory, groups []*fleet.NodeGroup, bookings placement.Bookings) *nodes {
	n := &nodes{
		inventory: source, asPlanned: map[fleet.Ref]*fleet.NodeGroup{}, returning: semaphore.NewWeighted(1),
		ledger: placement.NewLedger(groups, bookings), current: map[fleet.Ref]*reading{},
	}
	for _, group := range groups {
		n.asPlanned[group.Ref] = group
	}
	return n
}

// A lister is one of the inventory's ways to read a group again.
type lister func(context.Context, *fleet.NodeGroup) (*fleet.NodeGroup, error)

func (n *nodes) list(ctx context.Context, ref fleet.Ref, readAgain lister) (*reading, error) {
	began := time.Now()
	group, err := readAgain(ctx, cmp.Or(n.asPlanned[ref], &fleet.NodeGroup{Ref: ref}))
	if err != nil {
		return nil, err
	}
	r := &reading{group: group, began: began, listed: map[fleet.Ref][]*fleet.Node{}}
	for i, node := range group.Nodes {
		for _, resident := range node.Residents {
			r.listed[resident.Ref] = append(r.listed[resident.Ref], &group.Nodes[i])
		}
	}
	return r, nil
}

// readRoom returns the run's latest whole list of a group if that serves, and otherwise one that began after this call did.
func (n *nodes) readRoom(ctx context.Context, ref fleet.Ref, serves func(*reading) bool) (*reading, error) {
	return n.rooms.ReadUnless(ctx, ref, serves, func(*reading) (*reading, error) {
		r, err := n.list(ctx, ref, n.inventory.Refresh)
		if err != nil {
			return nil, err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.ledger.Update(r.group)
		n.current[ref] = r
		return r, nil
	})
}

// isCurrent reports whether a whole list still shows the room.
func (n *nodes) isCurrent(r *reading) bool { return r == n.currentOf(r.group.Ref) && r.isRecent() }

func (n *nodes) currentOf(ref fleet.Ref) *reading {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current[ref]
}

// readResidentNames is readRoom for one who needs only to know who is where. It reads the whole list
// all the same if that is short, or if the next stop would have to.
func (n *nodes) readResidentNames(ctx context.Context, ref fleet.Ref, serves func(*reading) bool) (*reading, error) {
	const short = 100
	room := n.currentOf(ref)
	if room == nil || len(room.listed) < short || !room.isRecent() || serves(room) {
		return n.readRoom(ctx, ref, serves)
	}
	return n.residents.ReadUnless(ctx, ref, serves, func(*reading) (*reading, error) {
		r, err := n.list(ctx, ref, n.inventory.ResidentNames)
		if err != nil {
			return nil, err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		for vm := range r.listed {
			if room.listed[vm] == nil && n.ledger.Booking(vm) == nil {
				delete(n.current, ref)
			}
		}
		return r, nil
	})
}
