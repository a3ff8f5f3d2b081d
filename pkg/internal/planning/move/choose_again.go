package move

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// strategy says how groups and nodes are chosen. The zero value is the one that costs the least.
type strategy struct {
	tightness placement.Tightness
	// shortOfRoom are the units of partners of which a member found no room under an earlier one. The others then give up what they have.
	shortOfRoom map[string]bool
}

// trouble is what is wrong with a plan's fit, in order of weight.
type trouble struct{ blocked, doubtful, nodesAdded int }

func troubleOf(p *plan.Plan) trouble {
	t := trouble{blocked: p.Count(plan.Blocked)}
	for i := range p.Instances {
		if p.Instances[i].Findings.Contains(doubtfulFit) {
			t.doubtful = 1
		}
	}
	for _, load := range p.Nodes {
		if load.Name == "" {
			t.nodesAdded++
		}
	}
	return t
}

func (t trouble) isLess(other trouble) bool {
	return cmp.Or(t.blocked-other.blocked, t.doubtful-other.doubtful, t.nodesAdded-other.nodesAdded) < 0
}

// chooseAgain tries ever costlier choices of groups and nodes, for as long as the plan's fit is in trouble.
func chooseAgain(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan, order turnOrder) *plan.Plan {
	if isOverfull(snapshot, p, ShortOfRoom(p)) {
		return p
	}
	if hurried, isChanged := withShortFirst(request, ShortOfRoom(p)); isChanged {
		if other := arrange(snapshot, hurried.Header, Check(snapshot, hurried), order); troubleOf(other).isLess(troubleOf(p)) {
			request, p = hurried, other
		}
	}
	shortOfRoom, tried := shortOfRoomIn(p), []map[fleet.Ref]*plan.Entry{p.EntriesByRef()}
	for _, next := range []strategy{
		{placement.Packed, nil}, {placement.Balanced, shortOfRoom}, {placement.Packed, shortOfRoom},
		{placement.LargePinned, shortOfRoom}, {placement.Pinned, shortOfRoom},
	} {
		now, pins := troubleOf(p), next.tightness >= placement.LargePinned
		isSure := len(ShortOfRoom(p)) == 0 && len(shortOfRoomIn(p)) == 0 && now.doubtful == 0
		if isSure && (now.nodesAdded == 0 || next.shortOfRoom != nil) {
			break
		}
		entries := checkWith(snapshot, request, next)
		if slices.ContainsFunc(tried, func(earlier map[fleet.Ref]*plan.Entry) bool { return sameChoices(entries, earlier) }) {
			continue
		}
		other := arrange(snapshot, request.Header, entries, order)
		tried = append(tried, other.EntriesByRef())
		// Partners must not be restarted for one who finds no room even so.
		helped, stillShortOfRoom := maps.Clone(next.shortOfRoom), shortOfRoomIn(other)
		maps.DeleteFunc(helped, func(set string, _ bool) bool { return stillShortOfRoom[set] })
		if len(helped) < len(next.shortOfRoom) {
			entries = checkWith(snapshot, request, strategy{next.tightness, helped})
			other = arrange(snapshot, request.Header, entries, order)
		}
		// Tying partners to one node each is worth it only if everything then fits.
		if troubleOf(other).isLess(now) && (!pins || len(ShortOfRoom(other)) == 0) {
			p = other
		}
	}
	return p
}

// withShortFirst lets the VMs that found no room go before their partners, where neither the user nor a cluster has set their order.
func withShortFirst(request plan.Request, short map[fleet.Ref]bool) (hurried plan.Request, isChanged bool) {
	hasAnOrder := func(set plan.PartnerSet) bool {
		return set.Kind == plan.Declared || request.Header.Sets[set.Name].FailsOver
	}
	goesFirst := func(s plan.Subject) bool {
		return short[s.Ref] && len(s.PartnerSets) > 0 && !slices.ContainsFunc(s.PartnerSets, hasAnOrder)
	}
	if !slices.ContainsFunc(request.Subjects, goesFirst) {
		return request, false
	}
	first := slices.DeleteFunc(slices.Clone(request.Subjects), func(s plan.Subject) bool { return !goesFirst(s) })
	request.Subjects = append(first, slices.DeleteFunc(slices.Clone(request.Subjects), goesFirst)...)
	return request, true
}

// shortOfRoomIn has the units of which a member found no room, or no node beside those that its partners keep.
func shortOfRoomIn(p *plan.Plan) map[string]bool {
	shortOfRoom, short, keepsNodes := map[string]bool{}, ShortOfRoom(p), map[string]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.None {
			keepsNodes[e.Side.Unit] = true
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Side.Unit != "" && (short[e.Ref] || keepsNodes[e.Side.Unit] && e.Findings.BlockWith(diag.HASharedNode)) {
			shortOfRoom[e.Side.Unit] = true
		}
	}
	return shortOfRoom
}

// isOverfull reports whether every zone that is short of room needs more vCPUs than its nodes have, which no choice mends.
func isOverfull(snapshot *fleet.Snapshot, p *plan.Plan, short map[fleet.Ref]bool) bool {
	left := map[string]int{}
	for _, group := range snapshot.AllGroups() {
		left[group.Zone] += group.Free().CPUs + group.Size.CPUs*max(0, group.MaxNodes-len(group.Nodes))
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if !short[e.Ref] && !e.Item().InService() {
			continue
		}
		left[e.Zone] += e.Room.HomeShape.CPUs
		if len(e.Room.Groups) > 0 {
			left[e.Zone] -= e.Room.Shape.CPUs
		}
	}
	for vm := range short {
		if left[vm.Zone] >= 0 {
			return false
		}
	}
	return len(short) > 0
}

func sameChoices(entries []plan.Entry, others map[fleet.Ref]*plan.Entry) bool {
	return !slices.ContainsFunc(entries, func(e plan.Entry) bool { return !e.After.Affinities.Equal(others[e.Ref].After.Affinities) })
}
