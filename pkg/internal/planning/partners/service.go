package partners

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file keeps services up: it says whose stop would take one down, and in which order the members go.

// healthOf is empty if the set has no load balancer. The error says why its answer is not known.
func healthOf(snapshot *fleet.Snapshot, set plan.Set) (fleet.Health, error) {
	if set.Leader.Name != "" {
		return fleet.Health{set.Leader: 1}, nil
	}
	return fleet.HealthOf(set.Probes, func(probe fleet.Probe) fleet.Reading[fleet.Health] { return snapshot.Health[probe] })
}

// Services judges the stops of a request's VMs. It looks at each set once, since one may have thousands of members.
type Services struct {
	snapshot *fleet.Snapshot
	sets     plan.Sets
	// beingBroughtUp has the VMs that a run has left down, and that this plan starts before all else.
	beingBroughtUp map[fleet.Ref]bool
	states         map[string]serviceState
}

type serviceState struct {
	serving []fleet.Ref
	// unread says why the load balancer's word is not known.
	unread error
}

func NewServices(snapshot *fleet.Snapshot, request plan.Request) Services {
	s := Services{snapshot, request.Header.Sets, map[fleet.Ref]bool{}, map[string]serviceState{}}
	for _, subject := range request.Subjects {
		if subject.Owed == fleet.Running {
			s.beingBroughtUp[subject.Ref] = true
		}
	}
	return s
}

func (s Services) stateOf(set plan.Set) serviceState {
	state, isKnown := s.states[set.Name]
	if isKnown {
		return state
	}
	health, err := healthOf(s.snapshot, set)
	goesByHealth := set.GoesByHealth(health)
	state.unread = err
	for _, vm := range s.snapshot.VMsOf(set.Members) {
		if vm.Status == fleet.Running && (!goesByHealth || health[vm.Ref] > 0) || s.beingBroughtUp[vm.Ref] {
			state.serving = append(state.serving, vm.Ref)
		}
	}
	s.states[set.Name] = state
	return state
}

// DependsOn reports whether a set has no other member to serve while the VM is out.
func (s Services) DependsOn(set plan.Set, vm fleet.Ref) bool {
	if len(set.Members) == 1 || set.Kind != plan.Shown {
		return !slices.ContainsFunc(set.Members, func(member fleet.Ref) bool {
			other := s.snapshot.VMs[member]
			return member != vm && (other == nil || other.Status == fleet.Running)
		})
	}
	serving := s.stateOf(set).serving
	return len(serving) == 1 && serving[0] == vm
}

// CheckStop gives the findings about stopping a running VM.
func (s Services) CheckStop(e *plan.Entry) (findings diag.Findings) {
	for _, own := range e.PartnerSets {
		set := s.sets[own.Name]
		if set.Kind != plan.Shown {
			continue
		}
		state := s.stateOf(set)
		if state.unread != nil {
			findings = append(findings, diag.NotChecked("which members of "+set.Evidence+" are healthy", state.unread, fleet.RoleViewer)...)
		}
		switch {
		case len(set.Members) == 1:
			findings = append(findings, diag.New(diag.ServiceOutage, diag.Warning,
				"It is the only member of "+set.Evidence+", which will be down while it restarts.", "Tell its users, or see if it can move live."))
		case s.DependsOn(set, e.Ref):
			findings = append(findings, lastMemberFinding(set, e))
		}
	}
	return findings
}

func lastMemberFinding(set plan.Set, e *plan.Entry) diag.Finding {
	var others []string
	for _, member := range set.Members {
		if member != e.Ref {
			others = append(others, member.Name)
		}
	}
	const flag = "--allow-stop " + string(diag.ServiceOutage)
	found := diag.New(diag.ServiceOutage, diag.Blocker,
		fmt.Sprintf("It is the last healthy member of %s. Stopped or unhealthy: %s.", set.Evidence, text.List(others, 5)),
		"Bring another member up first, or pass "+flag+" to have the service down while it restarts.")
	if e.Want.AllowsStop(diag.ServiceOutage) {
		found.Remedy = "The service will be down while it restarts."
		return found.Accepted(flag)
	}
	return found.UnlessGiven(flag)
}

// IdleFirst reorders the members of each set among themselves, so that those which take no traffic go first.
// A cluster then fails over once, and a pool may regain a member before it loses one.
func IdleFirst(snapshot *fleet.Snapshot, request plan.Request) []plan.Subject {
	sets := slices.DeleteFunc(request.Header.Sets.InOrder(), func(set plan.Set) bool {
		health, _ := healthOf(snapshot, set)
		return len(health) == 0 || !slices.ContainsFunc(set.Members, func(member fleet.Ref) bool { return health[member] == 0 })
	})
	if len(sets) == 0 {
		return request.Subjects
	}
	subjects, placeOf := slices.Clone(request.Subjects), map[fleet.Ref]int{}
	for place, subject := range subjects {
		placeOf[subject.Ref] = place
	}
	// A cluster's order matters most, so it has the last word.
	slices.SortStableFunc(sets, func(a, b plan.Set) int { return rankOf(a.FailsOver) - rankOf(b.FailsOver) })
	for _, set := range sets {
		health, _ := healthOf(snapshot, set)
		var places []int
		for _, member := range set.Members {
			if place, isSelected := placeOf[member]; isSelected {
				places = append(places, place)
			}
		}
		slices.Sort(places)
		members := make([]plan.Subject, len(places))
		for i, place := range places {
			members[i] = subjects[place]
		}
		slices.SortStableFunc(members, func(a, b plan.Subject) int { return rankOf(health[a.Ref] > 0) - rankOf(health[b.Ref] > 0) })
		for i, place := range places {
			subjects[place], placeOf[members[i].Ref] = members[i], place
		}
	}
	return subjects
}

func rankOf(isLater bool) int {
	if isLater {
		return 1
	}
	return 0
}

// FormLines deals the members of each set out to as many lines as may be out at once.
func FormLines(inOrder []*plan.Entry) {
	dealt := map[string]int{}
	for _, e := range inOrder {
		if !slices.ContainsFunc(e.PartnerSets, func(set plan.PartnerSet) bool { return set.MostOut > 1 }) {
			continue
		}
		e.PartnerSets = slices.Clone(e.PartnerSets)
		for i := range e.PartnerSets {
			set := &e.PartnerSets[i]
			set.Line = dealt[set.Name] % set.MostOut
			dealt[set.Name]++
		}
	}
}

// JoinedLines takes the lines that have a VM in common for one, which one of their VMs stands for.
// An order that keeps each of those then has no VM wait for a partner that comes after it.
func JoinedLines(entries []*plan.Entry) map[fleet.Ref]fleet.Ref {
	var lines [][]fleet.Ref
	placeOf := map[string]int{}
	for _, e := range entries {
		for _, set := range e.PartnerSets {
			if _, isKnown := placeOf[set.LineName()]; !isKnown {
				placeOf[set.LineName()], lines = len(lines), append(lines, nil)
			}
			lines[placeOf[set.LineName()]] = append(lines[placeOf[set.LineName()]], e.Ref)
		}
	}
	return Join(lines)
}

// CheckAllRun warns of the VMs that the gate will skip, since a declared partner is not running.
func CheckAllRun(snapshot *fleet.Snapshot, p *plan.Plan, backwards bool) {
	entries := p.EntriesByRef()
	for _, set := range p.Sets.InOrder() {
		var stopped []string
		for _, ref := range set.Members {
			vm, e := snapshot.VMs[ref], entries[ref]
			beingBroughtUp := e != nil && e.Down && e.Item().InService()
			if !beingBroughtUp && (vm == nil && !backwards || vm != nil && vm.Status != fleet.Running) {
				stopped = append(stopped, ref.Name)
			}
		}
		if len(stopped) == 0 || set.Kind != plan.Declared {
			continue
		}
		names := text.List(stopped, 10)
		for _, ref := range set.Members {
			if e := entries[ref]; e != nil && e.Item().InService() && !e.Down {
				e.Add(diag.New(diag.HAPartnerStopped, diag.Warning,
					fmt.Sprintf("In %s, %s is not running, so this VM will be skipped.", set.Evidence, names),
					"Start the partner first, or take it out of the HA group."))
			}
		}
	}
}
