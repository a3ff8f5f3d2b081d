package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// proposedGroup is the name that the advised command gives its groups, unless that is taken.
const proposedGroup = "sole-tenant"

// advisedCommand is the migrate command with which size ends.
type advisedCommand struct {
	Sizing
	owner, group string
	subjects     []move.Subject
	haGroups     map[string][]fleet.Ref
}

// addTo rehearses the command. Where that differs from the packing, the advised way gets the rehearsal's figures.
func (c advisedCommand) addTo(advice *purchase.Advice, snapshot *fleet.Snapshot, prices catalog.PriceList) {
	way := advice.Advised()
	if way.VMs == 0 {
		return
	}
	onNodes := 0
	for _, subject := range c.subjects {
		if vm := snapshot.VMs[subject.Ref]; vm != nil && vm.SoleTenant() {
			onNodes++
		}
	}
	if len(way.Flags) == 0 && !c.asksForChange() && !c.anyMovesIn(advice.LeftOut, snapshot) {
		advice.Remarks = []string{"All the VMs that could move are on nodes already, so no command is advised. `soletenant nodes` shows those."}
		return
	}
	rehearsed := move.Shop(snapshot, withEveryConsent(c.request(snapshot, *way)))
	nodes, housed := rehearsed.Header.NodesToBuy(), min(way.VMs, len(c.subjects)-rehearsed.Homeless())
	if nodes == 0 {
		advice.Remarks = append(advice.Remarks, "A move with these flags would be blocked for every VM. `soletenant plan` says why.")
		return
	}
	if nodes > way.Nodes {
		advice.Remarks = append(advice.Remarks,
			fmt.Sprintf("The VMs could be packed on %d, but no order of starts was found that makes Google do so.", way.Nodes))
	}
	if nodes > way.Nodes || housed < way.VMs {
		p := move.Plan(snapshot, rehearsed)
		move.Price(snapshot, p, prices)
		way.VMs, way.Nodes, way.Cost = housed, nodes, p.Cost
	}
	words := slices.Concat([]string{"soletenant", "migrate"}, c.Words)
	if slices.ContainsFunc(c.subjects, func(s move.Subject) bool { return s.Project != c.owner }) {
		words = append(words, "--node-project", c.owner)
	}
	words = slices.Concat(words, []string{"--node-group", c.group}, way.Flags)
	if c.Policy == fleet.RestartInPlace {
		words = append(words, "--maintenance-policy", string(fleet.Terminate))
	}
	words = append(words, "--create-nodes", strconv.Itoa(way.Nodes))
	if skipped := len(c.subjects) - way.VMs; skipped > 0 {
		words = append(words, "--skip-blocked")
		advice.Remarks = append(advice.Remarks, "It leaves out "+text.Count(skipped, "VM")+", and its plan says why.")
	}
	advice.Remarks = append(advice.Remarks, c.risks(advice.LeftOut, *way, snapshot)...)
	if slices.ContainsFunc(c.subjects, func(s move.Subject) bool { return s.Want.IsSet() }) {
		advice.Remarks = append(advice.Remarks,
			"Rows of the file that have a target of their own keep it, and may need other nodes than were counted.")
	}
	if onNodes > 0 {
		advice.Remarks = append(advice.Remarks, "It also moves "+text.Count(onNodes, "VM")+" that you have on nodes already, "+
			"and those nodes stay billed. To grow their group instead, give its name to --node-group.")
	}
	advice.Command = text.Command(words...)
}

// asksForChange reports whether the user wants anything but nodes, which would be a reason to leave the present ones.
func (c advisedCommand) asksForChange() bool {
	return c.NodeType != "" || c.Policy != "" && c.Policy != fleet.DefaultPolicy || slices.ContainsFunc(c.subjects,
		func(s move.Subject) bool {
			return s.Want.Spread || s.Want.Minimum != plan.Minimum{} || s.Want.Conversion != plan.Conversion{}
		})
}

func refsOf(leftOut []purchase.LeftOut) map[fleet.Ref]bool {
	refs := map[fleet.Ref]bool{}
	for _, vm := range leftOut {
		refs[vm.Ref] = true
	}
	return refs
}

// anyMovesIn reports whether some VM that was counted is on shared hosts.
func (c advisedCommand) anyMovesIn(leftOut []purchase.LeftOut, snapshot *fleet.Snapshot) bool {
	isLeftOut := refsOf(leftOut)
	return slices.ContainsFunc(c.subjects, func(s move.Subject) bool { return !isLeftOut[s.Ref] && !snapshot.VMs[s.Ref].SoleTenant() })
}

// consentFlags are those that lift a blocker. We never add them ourselves, since each accepts a loss.
var consentFlags = map[diag.Code]string{
	diag.LocalSSD: "--discard-local-ssd", diag.EphemeralIP: "--ephemeral-ip", diag.MinCPUPlatform: "--clear-min-cpu-platform",
}

// risks says what the user has yet to decide.
func (c advisedCommand) risks(leftOut []purchase.LeftOut, way purchase.Way, snapshot *fleet.Snapshot) (remarks []string) {
	needing, isLeftOut := map[string][]string{}, refsOf(leftOut)
	var ownWindows []string
	for _, e := range move.Check(snapshot, c.request(snapshot, way)) {
		if isLeftOut[e.Ref] && way.Wants[e.Ref].Conversion == (plan.Conversion{}) || e.ID == "" {
			continue
		}
		for code, flag := range consentFlags {
			if e.Findings.BlockWith(code) {
				needing[flag] = append(needing[flag], e.Name)
			}
		}
		if slices.ContainsFunc(snapshot.VMs[e.Ref].Licenses, catalog.IsOwnWindows) {
			ownWindows = append(ownWindows, e.Name)
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(needing)) {
		remarks = append(remarks, "Add "+flag+", or "+text.List(needing[flag], 3)+" will not move.")
	}
	if len(ownWindows) > 0 && cmp.Or(c.Policy, fleet.DefaultPolicy) == fleet.DefaultPolicy {
		remarks = append(remarks, "The default maintenance policy changes servers too often for the Windows licence of "+
			text.List(ownWindows, 3)+"; choose another with --group-policy.")
	}
	return remarks
}

// withEveryConsent makes the command's count hold whichever flags the user adds.
func withEveryConsent(request move.Request) move.Request {
	for i := range request.Subjects {
		want := &request.Subjects[i].Want
		want.DiscardLocalSSD, want.EphemeralIP, want.ClearMinCPUPlatform, want.AllowUnchecked = new(true), plan.Release, true, true
	}
	return request
}

// request is that of the command.
func (c advisedCommand) request(snapshot *fleet.Snapshot, way purchase.Way) move.Request {
	subjects := slices.Clone(c.subjects)
	for i := range subjects {
		want := way.Wants[subjects[i].Ref]
		want.Destination, want.NodeProject = plan.Destination{NodeGroups: []string{c.group}}, c.owner
		if c.Policy == fleet.RestartInPlace {
			want.Maintenance = fleet.Terminate
		}
		subjects[i].Want = want
	}
	return move.Request{
		Subjects: move.WithSiblings(snapshot, subjects), Header: plan.Plan{Pace: plan.DefaultPace(), HAGroups: c.haGroups},
		Buy: &move.Buying{Limit: math.MaxInt, NodeType: c.NodeType, Policy: c.Policy},
	}
}
