package move

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Bookings is what a plan's running VMs ask of the nodes.
func Bookings(p *plan.Plan) placement.Bookings {
	bookings := placement.Bookings{Growth: map[fleet.Ref]int{}, Width: p.Pace.Width(p.PacedMoves())}
	var running []*plan.Entry
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Item().InService() {
			running, bookings.Batches = append(running, e), append(bookings.Batches, e.Room.Batch)
			bookings.IsDoubtful = bookings.IsDoubtful || e.Findings.Has(diag.FitNotGuaranteed)
		}
	}
	bookings.Items = placement.WithLaterStarts(itemsOf(running, byWave(false)), p.LaterStarts)
	bookings.Batches = append(bookings.Batches, make([]int, len(p.LaterStarts))...)
	for _, load := range p.Nodes {
		if load.Name == "" {
			bookings.Growth[load.Group]++
		}
	}
	return bookings
}

// itemsOf numbers a new wave wherever an entry's differs from the one before.
func itemsOf(entries []*plan.Entry, order turnOrder) []placement.Item {
	lines := partners.JoinedLines(entries)
	items := make([]placement.Item, len(entries))
	for i, e := range entries {
		items[i] = ItemOf(e)
		if standIn, waits := lines[e.Ref]; waits {
			items[i].Line = standIn.String()
		}
		if i > 0 {
			items[i].Wave = items[i-1].Wave
			if order(e, entries[i-1]) != 0 {
				items[i].Wave++
			}
		}
	}
	return items
}

// ItemOf is what an entry needs of the nodes.
func ItemOf(e *plan.Entry) placement.Item {
	item := placement.Item{
		Ref: e.Ref, Live: e.Action == plan.Live, ReliesOnBestFit: e.ReliesOnBestFit(), Side: e.Side,
		To: placement.Need{Shape: e.Room.Shape, Groups: e.Room.Groups, Affinities: e.Move().After.Affinities, Spread: isSpreadByNode(e)},
	}
	if e.Room.Home != (fleet.Ref{}) {
		item.Back = placement.Need{Shape: e.Room.HomeShape, Groups: e.Room.Homes(), Affinities: e.Before.Affinities}
	}
	if e.Eviction != nil && item.Live && e.Node != "" {
		// If its move fails it has not left, so it asks for no room on the nodes that others go to.
		item.Back.Affinities = item.Back.Affinities.Narrowed(fleet.KeyNode, e.Node)
	}
	return item
}

// isSpreadByNode reports whether the nodes that an entry names were chosen for it out of a whole group.
func isSpreadByNode(e *plan.Entry) bool {
	return e.IsSpread() && e.Want.Node == "" && !e.Want.Affinities.Mentions(fleet.KeyNode)
}

// A turnOrder compares entries by when they may begin. Equal ones are in one wave.
type turnOrder func(a, b *plan.Entry) int

// byWave takes stages and waves in turn, or for a rollback in reverse. VMs that are down come first.
func byWave(backwards bool) turnOrder {
	return func(a, b *plan.Entry) int {
		switch {
		case a.Down && b.Down:
			return 0
		case a.Down:
			return -1
		case b.Down:
			return 1
		case backwards:
			a, b = b, a
		}
		return cmp.Or(a.Stage-b.Stage, plan.CompareWaves(a, b))
	}
}

// asListed keeps the entries' order, with a new wave wherever one differs from the one before.
func asListed(entries []plan.Entry) turnOrder {
	waves := map[fleet.Ref]int{}
	for i := 1; i < len(entries); i++ {
		waves[entries[i].Ref] = waves[entries[i-1].Ref]
		if byWave(false)(&entries[i], &entries[i-1]) != 0 {
			waves[entries[i].Ref]++
		}
	}
	return func(a, b *plan.Entry) int { return waves[a.Ref] - waves[b.Ref] }
}

// place sorts the entries into the order in which they start, and blocks those
// that have no room.
func place(snapshot *fleet.Snapshot, p *plan.Plan, order turnOrder) {
	var running, stopped []*plan.Entry
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Action.Moves() && !e.Down {
			e.Add(LaterStartsUnread(snapshot, e.Room.Groups, e.Want.Consent)...)
		}
		if e.Action == plan.Offline {
			stopped = append(stopped, e)
		} else if e.Action.Moves() {
			running = append(running, e)
		}
	}
	slices.SortStableFunc(running, order)
	partners.FormLines(running)
	moving, targets, isAccepted := map[fleet.Ref]bool{}, map[fleet.Ref]bool{}, false
	for _, e := range slices.Concat(running, stopped) {
		moving[e.Ref], isAccepted = true, isAccepted || e.Want.IgnoreStoppedVMs
		for _, group := range e.Room.Groups {
			targets[group] = true
		}
	}
	laterStarts := placement.LaterStartsOn(snapshot, slices.Collect(maps.Keys(targets)), func(vm fleet.Ref) bool { return moving[vm] })
	used, resting := groupsOf(p), restingIn(p, targets)
	items := itemsOf(running, order)
	pace := placement.Pace{Width: p.Pace.Width(len(running) + len(stopped) + len(resting)), Canaries: p.Pace.Canary}
	around := placement.GroupsAround(snapshot, used, laterStarts)
	solve := func(laterStarts []plan.LaterStart) placement.Arrangement {
		return placement.SolveAround(around, items, pace, placement.RoomHeldBeforePurchases(snapshot, around, laterStarts), isAccepted)
	}
	solution := solve(laterStarts)
	if len(stopped) > 0 && len(running) > 0 && !isAccepted {
		// Where the others land is a forecast, so the run has to keep the room of those that stay stopped, if it can.
		if keeping := solve(slices.Concat(laterStarts, laterStartsOf(stopped))); len(keeping.Crowding) == 0 && len(keeping.Order) == len(items) {
			solution = keeping
		}
	}
	p.LaterStarts = solution.Kept
	turn := map[fleet.Ref]int{}
	for place, i := range solution.Order {
		turn[running[i].Ref] = place - len(items)
	}
	hadChoice := map[string]bool{}
	for _, e := range running {
		if vm := snapshot.VMs[e.Ref]; e.Side.Unit != "" || len(groupsInZone(snapshot, vm, e.Want)) > 1 {
			hadChoice[e.Zone] = true
		}
	}
	for i, e := range running {
		if lost := solution.Crowding[i]; lost != nil {
			// Blocking would only leave a VM down that is down already.
			e.Add(CrowdingFinding(lost, len(e.Want.NodeGroups) > 0, isAccepted || e.Down))
		}
		if e.Action != plan.Blocked {
			notePrediction(e, solution.Predictions[i], hadChoice[e.Zone])
		}
	}
	checkStoppedCanStart(solution, slices.Concat(stopped, resting), isAccepted)
	for _, load := range solution.Loads {
		if slices.Contains(used, load.Group) {
			p.Nodes = append(p.Nodes, load)
		}
	}
	idle := map[plan.Action]int{plan.None: 1, plan.Blocked: 2}
	slices.SortStableFunc(p.Instances, func(a, b plan.Entry) int {
		// A VM that is only relabelled comes last in its wave.
		byWork := idle[a.ItemAction()] - idle[b.ItemAction()]
		return cmp.Or(byWork, order(&a, &b), idle[a.Action]-idle[b.Action], turn[a.Ref]-turn[b.Ref])
	})
}

// laterStartsOf leaves out the VMs that go to shared hosts.
func laterStartsOf(stopped []*plan.Entry) (laterStarts []plan.LaterStart) {
	for _, e := range stopped {
		if len(e.Room.Groups) > 0 {
			laterStart := fleet.LaterStart{
				Ref: e.Ref, Kind: fleet.ForStopped, Shape: e.Room.Shape, MachineType: e.MachineType, Affinities: e.After.Affinities,
			}
			laterStarts = append(laterStarts, plan.LaterStart{LaterStart: laterStart, Groups: e.Room.Groups})
		}
	}
	return laterStarts
}

// checkStoppedCanStart sees that the VMs which stay stopped could start, once the others have moved.
func checkStoppedCanStart(solution placement.Arrangement, stopped []*plan.Entry, isAccepted bool) {
	binding := slices.DeleteFunc(slices.Clone(solution.Kept), placement.IsOwnDeferredWave)
	hasRoom := map[fleet.Ref]bool{}
	for _, laterStart := range binding {
		hasRoom[laterStart.Ref] = true
	}
	stopped = slices.DeleteFunc(stopped, func(e *plan.Entry) bool { return len(e.Room.Groups) == 0 || hasRoom[e.Ref] })
	if len(stopped) == 0 {
		return
	}
	needs := placement.NeedsOf(binding)
	for _, e := range stopped {
		needs = append(needs, ItemOf(e).To)
	}
	for _, miss := range solution.RoomToStart(needs, len(binding)).Misses {
		if miss.Evictee < len(binding) {
			continue
		}
		e := stopped[miss.Evictee-len(binding)]
		message := fmt.Sprintf("The VM stays stopped, but no node would have room to start it. It needs %s; %s.",
			e.Room.Shape.Describe(), miss.Closest.Describe(e.Room.Shape))
		found := KeptRoomFinding(message, "Add a node that is large enough; a new plan with --create-nodes N buys what is missing.", isAccepted)
		if e.Action == plan.None {
			// It is no worse off than it was.
			found = diag.New(diag.NoCapacity, diag.Warning, message, "Add nodes before you start it, or have --create-nodes buy them now.")
		}
		e.Add(found)
	}
}

// restingIn lists the stopped VMs that are as asked, and for which nodes may be bought in some of the groups.
func restingIn(p *plan.Plan, groups map[fleet.Ref]bool) (resting []*plan.Entry) {
	isAmongThem := func(group fleet.Ref) bool { return groups[group] }
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.None && slices.ContainsFunc(e.Room.Groups, isAmongThem) {
			resting = append(resting, e)
		}
	}
	return resting
}

// groupsOf lists the groups that the plan's VMs go to, or come from.
func groupsOf(p *plan.Plan) []fleet.Ref {
	used := map[fleet.Ref]bool{}
	for i := range p.Instances {
		room := p.Instances[i].Room
		for _, group := range slices.Concat(room.Groups, room.Homes()) {
			used[group] = true
		}
	}
	return slices.Collect(maps.Keys(used))
}

// GroupsInUse lists the groups whose room matters to the plan.
func GroupsInUse(snapshot *fleet.Snapshot, p *plan.Plan) []*fleet.NodeGroup {
	return placement.GroupsAround(snapshot, groupsOf(p), p.LaterStarts)
}

func notePrediction(e *plan.Entry, prediction placement.Prediction, hadChoice bool) {
	if prediction.Shortage != nil {
		finding := shortageFinding(e.Room.Shape, prediction.Shortage, hadChoice, len(e.Want.NodeGroups) > 0)
		if e.Down {
			finding.Severity = diag.Warning
		}
		e.Add(finding)
		return
	}
	e.Room.Node, e.Room.Batch = prediction.Node, prediction.Batch
	if len(e.Room.Groups) == 0 {
		return
	}
	if prediction.Node == "" {
		e.Add(AutoscaleFinding(prediction.Group))
	}
	if prediction.Doubtful {
		e.Add(doubtfulFit)
	}
}
