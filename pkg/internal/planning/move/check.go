package move

import (
	"slices"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// Check runs the rules on every VM, without placement.
func Check(snapshot *fleet.Snapshot, request plan.Request) []plan.Entry {
	return checkWith(snapshot, request, strategy{})
}

func checkWith(snapshot *fleet.Snapshot, request plan.Request, how strategy) []plan.Entry {
	c := newChecker(snapshot, request)
	c.sides = sidesOf(snapshot, request)
	if !leavesChoice(request) || request.Buy != nil {
		return c.checkAll()
	}
	c.choices = choose(snapshot, request, c.sides, how, nil)
	entries, blocked := c.checkAll(), map[fleet.Ref]bool{}
	for i := range entries {
		if e := &entries[i]; e.Action == plan.Blocked {
			blocked[e.Ref] = true
		}
	}
	if len(blocked) == 0 {
		return entries
	}
	// Those that cannot move take no new room, and keep their nodes from their partners.
	c.choices = choose(snapshot, request, c.sides, how, blocked)
	return c.checkAll()
}

func newChecker(snapshot *fleet.Snapshot, request plan.Request) *checker {
	return &checker{
		snapshot: snapshot, request: request, residences: fleet.Residences(snapshot.AllGroups()),
		heldSets: map[string]diag.Findings{}, services: partners.NewServices(snapshot, request),
		selected: sync.OnceValue(func() map[fleet.Ref]bool { return selectedIn(request) }), unlabelled: map[string]diag.Findings{},
		mayMove:  sync.OnceValue(func() map[fleet.Ref]bool { return mayMoveIn(snapshot, request) }),
		licensed: sync.OnceValue(func() plan.LicensedServers { return plan.FindLicensedServers(snapshot, request.Subjects) }),
	}
}

func selectedIn(request plan.Request) map[fleet.Ref]bool {
	selected := make(map[fleet.Ref]bool, len(request.Subjects))
	for i := range request.Subjects {
		selected[request.Subjects[i].Ref] = true
	}
	return selected
}

func (c *checker) checkAll() []plan.Entry {
	entries := make([]plan.Entry, len(c.request.Subjects))
	for i, subject := range c.request.Subjects {
		entries[i] = plan.Entry{
			Ref: subject.Ref, Want: subject.Want, Stage: subject.Stage, Wave: subject.Wave, WaveRank: subject.WaveRank, HAGroup: subject.HAGroup, PartnerSets: subject.PartnerSets,
			TerraformAddress: subject.TerraformAddress, Position: i + 1, Findings: diag.Findings{}, Side: c.sides[subject.Ref],
		}
		if subject.Unpins {
			// Its own affinities never kept it apart, so the drain's planner judges this.
			entries[i].PartnerSets = subject.PartnerSets.ApartIf(func(plan.PartnerSet) bool { return false })
		}
		c.check(&entries[i], subject)
	}
	return entries
}

type checker struct {
	snapshot   *fleet.Snapshot
	request    plan.Request
	residences map[fleet.Ref]fleet.Residence
	heldSets   map[string]diag.Findings
	choices    map[fleet.Ref]choice
	services   partners.Services
	sides      map[fleet.Ref]plan.Side
	// selected is worked out only for a request that has HA groups to label.
	selected func() map[fleet.Ref]bool
	// These two are worked out only for a request that has licences which are counted by cores.
	licensed func() plan.LicensedServers
	mayMove  func() map[fleet.Ref]bool
	// unlabelled has, by HA group, what is to be said of its members that were not selected.
	unlabelled map[string]diag.Findings
}

func (c *checker) check(e *plan.Entry, subject plan.Subject) {
	vm := c.snapshot.VMs[subject.Ref]
	if prior := subject.Prior; prior != nil && prior.Action == plan.Blocked && c.request.Purpose != plan.Reverse {
		// What was shown as blocked was not approved, even if it could move by now.
		*e = *prior
		return
	}
	if vm == nil {
		e.Add(subject.Missing(c.snapshot))
		return
	}
	e.ID, e.Status, e.Traits, e.ExternalIPs, e.Before, e.After = vm.ID, vm.Status, vm.Traits, vm.ExternalIPs, vm.Settings, vm.Settings
	e.NodeLocation = plan.At(c.residences[vm.Ref])
	e.GracefulSeconds, e.NoAutomaticRestart = int(vm.GracefulShutdown.Seconds()), vm.NoAutomaticRestart

	switch c.request.Purpose {
	case plan.Fresh, plan.Eligibility:
		e.After = asked(c.snapshot, vm, e.Want)
		if chosen, had := c.choices[vm.Ref]; had {
			e.After.Affinities = chosen.affinities
		}
		if subject.Eviction != nil {
			aimAtPin(e, subject.Eviction)
		}
	case plan.Recheck:
		e.Eviction = subject.Eviction
		e.Add(subject.Findings...)
		if !subject.HasLeft {
			recheck(e, subject, vm)
			break
		}
		e.After = e.After.Like(subject.Prior.After)
		if e.Eviction != nil {
			aimAtPin(e, e.Eviction)
		}
	case plan.Reverse:
		reverse(c.snapshot, e, subject, vm)
	}
	e.Before = e.Before.Like(e.After)
	e.Add(rules.Claimed(c.snapshot, vm)...)
	if !e.Down && e.Action != plan.Blocked {
		e.Add(rules.LeftOff(c.snapshot, vm)...)
	}
	objection := c.choices[vm.Ref].objection
	if e.Action != plan.Blocked && c.alreadyRight(e, vm) {
		e.Action = plan.None
		e.Add(objection...)
		mayBuy := len(subject.NamedGroups) > 0 || c.request.Purpose == plan.Recheck && len(subject.Prior.Room.Groups) > 0
		if mayBuy && vm.Status == fleet.Stopped && e.Action == plan.None {
			// Nodes may be bought, so the room that it needs to start must not be given away.
			_, groups := rules.Target(&rules.Move{Snapshot: c.snapshot, VM: vm, Want: e.Want, After: e.After})
			c.noteRoom(e, vm, groups)
		}
		if e.Action == plan.None {
			e.Add(c.licenseAsItStays(e, vm)...)
			c.relabel(e, subject, vm)
		}
		return
	}
	if run := c.snapshot.TakenBy[e.String()]; run != "" {
		e.Add(plan.TakenFinding(run))
	}
	if e.Action == plan.Blocked {
		return
	}
	stops := c.applyRules(e, vm, subject.Prior, subject.HasNoGroup || c.request.Buy != nil && len(e.Want.NodeGroups) > 0)
	if subject.Objections.Has(diag.KeepsNode) {
		// That says it better, and without a pin that the user never gave.
		e.Findings = slices.DeleteFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.NoMatchingNode })
	}
	e.Add(subject.Objections...)
	e.Add(objection...)
	e.Add(c.claimsOnPartners(e)...)
	if e.Item().InService() && !e.Down && len(c.snapshot.PartnersMidway[e.String()]) > 0 {
		e.Add(rules.PartnerLeftDown(c.snapshot, e.Ref, c.request.Header.Sets.MembersOf(e.PartnerSets, plan.Declared, plan.Shown))...)
	}
	if stops && !e.Down && c.request.Purpose != plan.Eligibility {
		e.Add(c.services.CheckStop(e)...)
	}
	if e.Action.Moves() && c.request.Purpose == plan.Recheck {
		e.Add(foundOnlyOnce(subject.Prior)...)
	}
	if e.Action.Moves() {
		c.relabel(e, subject, vm)
	}
}

// licenseAsItStays tells of a VM that is as asked, and would fail an audit for its licence.
func (c *checker) licenseAsItStays(e *plan.Entry, vm *fleet.VM) diag.Findings {
	home := c.snapshot.Group(c.residences[vm.Ref].Group)
	if home == nil || c.request.Purpose != plan.Fresh {
		return nil
	}
	return (&rules.Move{Snapshot: c.snapshot, VM: vm, Want: e.Want, After: e.After}).LicensePolicy([]*fleet.NodeGroup{home})
}

// claimsOnPartners blocks a VM that would be taken out of service while another run holds a partner.
func (c *checker) claimsOnPartners(e *plan.Entry) diag.Findings {
	if !e.Item().NeedsPartners() || e.Down {
		return nil
	}
	for _, set := range e.PartnerSets {
		findings, known := c.heldSets[set.Name]
		if !known && set.Kind != plan.Guessed {
			findings = rules.ClaimedPartner(c.snapshot, c.request.Header.Sets[set.Name])
			c.heldSets[set.Name] = findings
		}
		if findings != nil {
			return findings
		}
	}
	return nil
}

func (c *checker) alreadyRight(e *plan.Entry, vm *fleet.VM) bool {
	if c.request.Purpose == plan.Eligibility {
		return vm.SoleTenant()
	}
	halfUnknown := c.request.Purpose == plan.Fresh && e.Want.Minimum.Half && c.snapshot.Machines[vm.MachineKey()].Err != nil
	lacksType := c.request.Purpose == plan.Fresh && plan.LacksNewType(c.snapshot, vm, e.Want, e.After, e.After.SoleTenant())
	return vm.Settings.Equal(e.After) && !e.Down && !halfUnknown && !lacksType && !e.ReliesOnBestFit()
}

// applyRules reports whether the move takes a restart, be it blocked or not.
func (c *checker) applyRules(e *plan.Entry, vm *fleet.VM, prior *plan.Entry, targetUnknown bool) (restarts bool) {
	move := &rules.Move{
		Snapshot: c.snapshot, VM: vm, Want: e.Want, After: e.After, Down: e.Down, Action: plan.Restart,
		ForRun: c.request.ForRun, AnyNodes: c.request.Purpose == plan.Eligibility, InTerraformState: e.TerraformAddress != "",
		Returns: c.request.Purpose == plan.Reverse, TargetUnknown: targetUnknown, Eviction: e.Eviction,
	}
	switch {
	case e.Status == fleet.Stopped:
		move.Action = plan.Offline
	case e.Down:
	case e.Want.Method == plan.MethodLive, e.Want.Method == plan.MethodAuto && len(move.LiveObstacles()) == 0:
		move.Action = plan.Live
	}
	findings, groups := rules.Check(move)
	c.noteRoom(e, vm, groups)
	findings = append(findings, c.checkLicensedServers(e, move, groups, prior)...)
	if e.Down {
		// Blocking would only leave the VM down; if its start fails it is put back.
		for i := range findings {
			if findings[i].Severity == diag.Blocker && findings[i].Code != diag.Permission {
				findings[i].Severity = diag.Warning
			}
		}
	}
	e.Action, e.Reserve = move.Action, move.Promotions()
	e.Add(findings...)
	if c.request.Purpose == plan.Reverse && e.Action == plan.Restart && !e.After.SoleTenant() {
		e.Add(diag.Finding{Code: diag.SharedHosts, Severity: diag.Warning,
			Message: "Room on shared hosts is not reserved, so the start can meet a stockout.",
			Remedy:  "The start is then retried, and failing that the VM returns to its node."})
	}
	return move.Action == plan.Restart
}

// noteRoom says what the VM needs of the groups that take it, and of the one that it leaves.
func (c *checker) noteRoom(e *plan.Entry, vm *fleet.VM, groups []*fleet.NodeGroup) {
	machine := c.snapshot.MachineWith(vm, e.After)
	if machine.Err != nil {
		return
	}
	e.Room = plan.Room{Shape: machine.Value.Shape(vm.Traits, e.After.MinNodeCPUs)}
	e.Room.Groups = fleet.RefsOfGroups(groups)
	if residence, isOnNode := c.residences[vm.Ref]; isOnNode {
		e.Room.Home, e.Room.HomeShape = residence.Group, c.snapshot.Machines[vm.MachineKey()].Value.Shape(vm.Traits, vm.MinNodeCPUs)
		_, homes := rules.Target(&rules.Move{Snapshot: c.snapshot, VM: vm, After: vm.Settings})
		for _, home := range homes {
			if home.Ref != residence.Group {
				e.Room.OtherHomes = append(e.Room.OtherHomes, home.Ref)
			}
		}
	}
}
