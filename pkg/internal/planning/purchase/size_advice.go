package purchase

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/measured"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file describes the option that `size` advises.

// sizedGroups lists what the advice buys, and how many nodes the first option with overcommit would need in its place.
func (s sizer) sizedGroups(advised, base *option, overcommitted []*option) []plan.SizedGroup {
	groups := groupsBoughtBy(advised.plan)
	for i := range groups {
		group := &groups[i]
		group.NodesWithoutOvercommit = base.nodesFor(group.Ref, advised)
		if len(overcommitted) > 0 && catalog.AllowsOvercommit(group.NodeType) {
			group.NodesWithOvercommit = overcommitted[0].nodesFor(group.Ref, advised)
		}
	}
	return append(groups, groupsBoughtBy(s.managed.plan)...)
}

func groupsBoughtBy(p *plan.Plan) []plan.SizedGroup {
	groups := []plan.SizedGroup{}
	vmsOf, partnersIn := map[fleet.Ref][]placement.VMDemand{}, map[string][]placement.VMDemand{}
	for i := range p.Instances {
		e := &p.Instances[i]
		vmsOf[groupOf(e)] = append(vmsOf[groupOf(e)], placement.VMDemand{Shape: e.Room.Shape})
		if e.Action.Moves() && e.Side.Unit != "" {
			partnersIn[e.Zone] = append(partnersIn[e.Zone], placement.VMDemand{Side: e.Side})
		}
	}
	for i, c := range p.NodeGroups {
		if !c.Buys() {
			continue
		}
		group := plan.SizedGroup{
			Ref: c.Ref, Series: fleet.Series(c.NodeType), NodeType: c.NodeType, Nodes: c.Nodes, Holdback: c.Policy.Holdback(c.Nodes),
			LowerBound: c.Policy.NodesFor(placement.LowerBound(vmsOf[c.Ref], c.NodeSize)), Overcommit: c.Overcommit,
			Policy: c.Policy, ForLicenses: c.ForLicenses, PhysicalCores: c.Nodes * c.CoresPerNode, VMs: len(vmsOf[c.Ref]),
			// Groups share templates, so each has only the commands that those before it lack.
			Commands: change.NodeCommands(p.NodeGroups[:i+1])[len(change.NodeCommands(p.NodeGroups[:i])):],
		}
		if sides := placement.MostSides(partnersIn[c.Zone]); sides > 1 {
			group.Partners = sides
		}
		groups = append(groups, group)
	}
	return groups
}

// nodesFor counts what the option buys for the VMs that the advice puts in one group. Names differ between options.
func (o *option) nodesFor(advisedGroup fleet.Ref, advised *option) (nodes int) {
	planned, groups := o.plan.EntriesByRef(), map[fleet.Ref]bool{}
	for i := range advised.plan.Instances {
		if e := &advised.plan.Instances[i]; groupOf(e) == advisedGroup {
			groups[groupOf(planned[e.Ref])] = true
		}
	}
	for _, c := range o.plan.NodeGroups {
		if c.Buys() && groups[c.Ref] {
			nodes += c.Nodes
		}
	}
	return nodes
}

// groupOf is the group that a VM moves to, if it moves.
func groupOf(e *plan.Entry) fleet.Ref {
	if !e.Action.Moves() || len(e.Room.Groups) == 0 {
		return fleet.Ref{}
	}
	return e.Room.Groups[0]
}

func (s sizer) leftOutOf(p *plan.Plan) (leftOut []plan.LeftOut) {
	for i := range p.Instances {
		e := &p.Instances[i]
		if _, isMember := s.managed.members[e.Ref]; e.Action == plan.Blocked && !isMember {
			left := leftOutFor(e.Ref, e.Findings.FirstBlocker())
			if reason := s.managed.refused[e.Ref]; reason != "" {
				left.Reason = "Its managed group needs another template: " + strings.TrimSuffix(reason, ".")
			}
			leftOut = append(leftOut, left)
		}
	}
	return leftOut
}

func leftOutFor(vm fleet.Ref, blocker diag.Finding) plan.LeftOut {
	reason := strings.TrimSuffix(blocker.Message, ".")
	if blocker.Code == diag.ManagedGroup || blocker.Code == diag.GKENode {
		reason += "; the plan of its group or pool says how many nodes that needs"
	}
	if blocker.RemovedBy != "" {
		reason += "; " + blocker.RemovedBy + " would change that"
	}
	return plan.LeftOut{Ref: vm, Code: blocker.Code, Reason: reason}
}

// commandFor gives the migrate command that carries an option out, if that is worth doing, and what to know of it.
func (s sizer) commandFor(advised *option, asGiven []plan.Subject) (command diag.Command, remarks []string) {
	onNodes, moving := 0, advised.plan.PacedMoves()
	for i := range advised.plan.Instances {
		if e := &advised.plan.Instances[i]; e.Action.Moves() && e.Before.SoleTenant() {
			onNodes++
		}
	}
	switch {
	case moving == 0:
		return nil, nil
	case onNodes == moving && len(advised.Flags) == 0 && !s.asksForChange():
		return nil, []string{"All the VMs that could move are on nodes already, so no command is advised. `soletenant nodes` shows those."}
	}
	command = slices.Concat(diag.Ours("migrate"), s.Words, advised.Purchase)
	if moving < len(s.Subjects) {
		command = append(command, "--skip-blocked")
	}
	if skipped := len(s.Subjects) - advised.VMs; skipped > 0 {
		remarks = append(remarks, "It leaves out "+text.Count(skipped, "VM")+", and its plan says why.")
	}
	if nodes := s.managed.plan.NodesToBuy(); nodes > 0 {
		remarks = append(remarks, "Managed groups have commands of their own, for "+strconv.Itoa(nodes)+" of those nodes.")
	}
	remarks = append(remarks, s.undecided(advised)...)
	if slices.ContainsFunc(asGiven, func(subject plan.Subject) bool { return subject.Want.IsSet() }) {
		remarks = append(remarks, "Rows of the file that have a target of their own keep it, and may need other nodes than were counted.")
	}
	if onNodes > 0 {
		remarks = append(remarks, "It also moves "+text.Count(onNodes, "VM")+" that you have on nodes already, "+
			"and those nodes stay billed. To grow their group instead, give its name to --node-group.")
	}
	return command, remarks
}

// asksForChange reports whether there is a reason to leave the present nodes: the user wants more than nodes, or a
// licence is on servers that change.
func (s sizer) asksForChange() bool {
	residences := fleet.Residences(s.snapshot.AllGroups())
	needsChange := func(subject plan.Subject) bool {
		home := s.snapshot.Group(residences[subject.Ref].Group)
		losesServers := home != nil && !home.Policy.KeepsServers() &&
			plan.HasCoreLicense(s.snapshot, s.snapshot.VMs[subject.Ref], subject.Want)
		return subject.Want.Spread || subject.Want.Minimum != plan.Minimum{} || losesServers
	}
	return s.Buying != plan.Buying{} || s.SpareNodes > 0 || s.AsksForConversion() || slices.ContainsFunc(s.Subjects, needsChange)
}

// purchaseFlags ask migrate for a plan's nodes, and for the option that it was made for.
func (s sizer) purchaseFlags(p *plan.Plan, optionFlags []string) (flags []string) {
	if slices.ContainsFunc(s.Subjects, func(subject plan.Subject) bool { return subject.Project != s.Owner }) {
		flags = append(flags, "--node-project", s.Owner)
	}
	flags = append(append(flags, "--node-group", s.group), optionFlags...)
	if s.Buying.Policy == fleet.RestartInPlace {
		flags = append(flags, "--maintenance-policy", string(fleet.Terminate))
	}
	return append(flags, "--create-nodes", strconv.Itoa(p.NodesToBuy()))
}

// consentsFor lists what the command will ask for. We never add a consent ourselves, since each accepts a loss.
func (s sizer) consentsFor(advised *option) (consents []plan.NeededConsent) {
	planned, needing := advised.plan.EntriesByRef(), map[string][]fleet.Ref{}
	for _, e := range move.Check(s.snapshot, s.requestFor(advised.subjects)) {
		if !planned[e.Ref].Action.Moves() {
			continue
		}
		for _, f := range slices.Concat(e.Findings, s.AboutSelection) {
			if f.RemovedBy != "" {
				needing[f.RemovedBy] = append(needing[f.RemovedBy], e.Ref)
			}
		}
		// This one depends on the groups, which only the whole plan has.
		if slices.ContainsFunc(planned[e.Ref].Findings, func(f diag.Finding) bool { return f.AcceptedBy == rules.AllowLicenseMove }) {
			needing[rules.AllowLicenseMove] = append(needing[rules.AllowLicenseMove], e.Ref)
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(needing)) {
		consents = append(consents, plan.NeededConsent{Flag: flag, VMs: slices.Compact(needing[flag])})
	}
	return consents
}

// undecided says what else the user has yet to decide.
func (s sizer) undecided(advised *option) (remarks []string) {
	remarks = append(remarks, spareRemarks(advised.plan)...)
	forbidsPins := func(c plan.NodeGroupChange) bool { return !c.Policy.AllowsNodeNames() }
	if s.SpareNodes > 0 && slices.ContainsFunc(advised.plan.NodeGroups, forbidsPins) {
		remarks = append(remarks, noPins)
	}
	if advised.Name == plan.AsMeasured {
		remarks = append(remarks, measured.Method)
	}
	isPlacedByNUMA := func(c plan.NodeGroupChange) bool { return c.Buys() && fleet.PlacedByNUMA(fleet.Series(c.NodeType)) }
	if at := slices.IndexFunc(advised.plan.NodeGroups, isPlacedByNUMA); at >= 0 {
		remarks = append(remarks, "Google places "+fleet.Series(advised.plan.NodeGroups[at].NodeType)+" VMs on NUMA boundaries, so a tight packing may need one more node.")
	}
	return remarks
}

// spareRemarks says what it would cost to be able to drain every node.
func spareRemarks(p *plan.Plan) []string {
	var spares plan.Cost
	for _, c := range p.NodeGroups {
		if c.Nodes = 1; c.Buys() && c.LacksSpare {
			spares.AddPurchase(c)
		}
	}
	if spares.Nodes == 0 {
		return nil
	}
	remark := "Not every node could be drained; --spare-nodes 1 adds " + text.Count(spares.Nodes, "node")
	if spares.UnpricedNodes == 0 {
		remark += ", for " + text.Dollars(spares.MonthlyAfter) + " a month"
	}
	return []string{remark + "."}
}

// remarksOnCost says where the advice, which follows what was asked, may not be the smallest bill. base is it without overcommit.
func (s sizer) remarksOnCost(advised, base *option) (remarks []string) {
	if advised != base && advised.Cost.MonthlyAfter >= base.Cost.MonthlyAfter && advised.Cost.LicensedCores >= base.Cost.LicensedCores {
		remarks = append(remarks, "Overcommit saves nothing here, so you may leave out --min-node-cpu.")
	}
	if len(base.Flags) > 0 && advised.Cost.MonthlyIdleCommitments == nil {
		remarks = append(remarks, "Check first that the change of series leaves no commitment idle.")
	}
	for _, use := range advised.Cost.Commitments {
		couldBeCovered := func(c plan.NodeGroupChange) bool {
			scope := fleet.ScopeOfUse(c.Ref, c.NodeType)
			return c.Buys() && scope.Region == use.Region && scope.Series == use.Series
		}
		if use.LosesUse() && use.Project != s.Owner && slices.ContainsFunc(advised.plan.NodeGroups, couldBeCovered) {
			remarks = append(remarks, "With --node-project "+use.Project+", its "+use.Series+" commitment would cover the nodes.")
		}
	}
	return remarks
}
