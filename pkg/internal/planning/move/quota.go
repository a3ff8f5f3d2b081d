package move

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file shares out quota among the VMs of a plan, which a rule about one VM cannot.

func checkAddressQuota(snapshot *fleet.Snapshot, p *plan.Plan) {
	taken := map[fleet.Place]int{}
	for i := range p.Instances {
		e := &p.Instances[i]
		region := e.RegionPlace()
		quota, read := snapshot.AddressQuota[region]
		needed := len(slices.DeleteFunc(slices.Clone(e.Reserve), plan.Promotion.IsIPv6))
		if !e.Action.Moves() || needed == 0 || !read || quota.Err != nil {
			continue
		}
		if taken[region]+needed <= quota.Value {
			taken[region] += needed
			continue
		}
		e.Add(diag.Finding{Code: diag.EphemeralIP, Severity: diag.Blocker,
			Message: fmt.Sprintf("The STATIC_ADDRESSES quota in %s allows %d more, too few to reserve this VM's as well.", region.Location, quota.Value),
			Remedy:  "Ask for more quota, or pass --ephemeral-ip release."})
	}
}

// quotaPlaces lists where a move may need more quota: for the VM on shared hosts, or for the nodes that an autoscaler adds.
func quotaPlaces(snapshot *fleet.Snapshot, e *plan.Entry) (places []fleet.Place) {
	if len(moreQuotaFor(snapshot, e)) > 0 {
		return []fleet.Place{e.RegionPlace(), {Project: e.Project}}
	}
	for _, ref := range e.Room.Groups {
		if group := snapshot.Group(ref); e.Action.Moves() && group.MayGrow() {
			places = append(places, group.RegionPlace(), fleet.Place{Project: group.Project})
		}
	}
	return places
}

// moreQuotaFor is what a VM needs to start on shared hosts, beyond what its stop frees. A node keeps its share when a VM leaves it.
func moreQuotaFor(snapshot *fleet.Snapshot, e *plan.Entry) (needs []catalog.QuotaUse) {
	vm := snapshot.VMs[e.Ref]
	// A reservation holds the quota of the VM that it is for.
	if e.Action != plan.Restart || e.Down || e.After.SoleTenant() || vm.Reservation != "" {
		return nil
	}
	freed := map[catalog.Quota]int{}
	if !vm.SoleTenant() {
		for _, use := range quotaUsesWith(snapshot, e, vm.Settings) {
			freed[use.Quota] += use.Amount
		}
	}
	for _, use := range quotaUsesWith(snapshot, e, e.After) {
		use.Amount -= freed[use.Quota]
		if use.Amount > 0 && !use.Unconfirmed {
			needs = append(needs, use)
		}
	}
	return needs
}

func quotaUsesWith(snapshot *fleet.Snapshot, e *plan.Entry, settings fleet.Settings) []catalog.QuotaUse {
	vm := snapshot.VMs[e.Ref]
	machine := snapshot.MachineWith(vm, settings).Value
	typeName, gpuModel := cmp.Or(settings.Type, vm.MachineType), cmp.Or(vm.GPUType, machine.GPUType)
	return catalog.QuotaUses(e.RegionPlace(), typeName, gpuModel, machine.Shape(vm.Traits, 0))
}

// checkSharedHostQuota gives the quota to the VMs in turn, and blocks those for which none is left.
func checkSharedHostQuota(snapshot *fleet.Snapshot, p *plan.Plan) {
	taken := map[catalog.Quota]int{}
	for i := range p.Instances {
		e := &p.Instances[i]
		needs := moreQuotaFor(snapshot, e)
		for _, need := range needs {
			e.Add(checkQuota(snapshot, need, taken[need.Quota], e.Want.AllowUnchecked)...)
		}
		e.Findings = e.Findings.Compact()
		if e.Action != plan.Blocked {
			for _, need := range needs {
				taken[need.Quota] += need.Amount
			}
		}
	}
}

// checkQuota yields to consent, since a reservation may hold the quota already,
// and since Google does not say how it counts a VM that leaves a node.
func checkQuota(snapshot *fleet.Snapshot, q catalog.QuotaUse, taken int, isAccepted bool) diag.Findings {
	quotas, read := snapshot.Quotas[q.Place]
	left, shown := quotas.Value[q.Metric]
	isRegional := q.Location != ""
	switch {
	case isRegional && quotas.Err != nil:
		return diag.NotChecked("the quotas of "+q.Location+", which the VM needs on shared hosts", quotas.Err, fleet.RoleViewer)
	case isRegional && read && !shown:
		return diag.Findings{diag.New(diag.Unchecked, diag.Note, "Compute Engine does not show the quota "+q.Metric+", which the VM needs on shared hosts.",
			"If it is short, the start is refused and the VM is put back.")}
	case !shown || taken+q.Amount <= left:
		return nil
	}
	message := fmt.Sprintf("On shared hosts the VM needs %d of the quota %s in %s. Project %s has %d left, of which the VMs before it take %d.",
		q.Amount, q.Metric, q.Where(), q.Project, left, taken)
	if isAccepted {
		return diag.Findings{diag.New(diag.Quota, diag.Warning, message, "A VM whose start is refused is put back.").Accepted(diag.AllowUnchecked)}
	}
	return diag.Findings{diag.New(diag.Quota, diag.Blocker, message,
		"Ask for more quota, or delete empty nodes, which hold theirs. To try regardless, pass --allow-unchecked.").
		UnlessGiven(diag.AllowUnchecked)}
}

// checkAutoscalerQuota blocks the moves that count on nodes which an autoscaler could not add, even with all that the plan's stops free.
func checkAutoscalerQuota(snapshot *fleet.Snapshot, p *plan.Plan) {
	needs, quotasOf := map[catalog.Quota]int{}, map[fleet.Ref][]catalog.Quota{}
	for _, load := range p.Nodes {
		if load.Name != "" {
			continue
		}
		group := snapshot.Group(load.Group)
		for _, use := range catalog.QuotaUses(group.RegionPlace(), group.NodeType, catalog.GPUModel(group.Hardware), group.Size) {
			if !use.Unconfirmed {
				needs[use.Quota] += use.Amount
				quotasOf[group.Ref] = append(quotasOf[group.Ref], use.Quota)
			}
		}
	}
	if len(needs) == 0 {
		return
	}
	for i := range p.Instances {
		if e, vm := &p.Instances[i], snapshot.VMs[p.Instances[i].Ref]; e.Item().InService() && !vm.SoleTenant() {
			for _, freed := range quotaUsesWith(snapshot, e, vm.Settings) {
				needs[freed.Quota] -= freed.Amount
			}
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if !e.Findings.Has(diag.WillAutoscale) || e.Down || e.Want.AllowUnchecked {
			continue
		}
		for _, q := range quotasOf[e.Room.Groups[0]] {
			if left, shown := snapshot.Quotas[q.Place].Value[q.Metric]; shown && needs[q] > left {
				message := fmt.Sprintf("The nodes that the autoscaler has to add need %d more of the quota %s in %s than project %s has.",
					needs[q]-left, q.Metric, q.Where(), q.Project)
				e.Add(diag.New(diag.Quota, diag.Blocker, message, "Ask for that much. To try regardless, pass --allow-unchecked.").
					UnlessGiven(diag.AllowUnchecked))
				break
			}
		}
	}
}
