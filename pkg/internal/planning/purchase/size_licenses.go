package purchase

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// outagesOf has the policies that keep a licence's servers, and what host maintenance does under each.
var outagesOf = map[fleet.GroupPolicy]string{
	fleet.MigrateWithinGroup: "none, if VMs can move live",
	fleet.RestartInPlace:     "an hour every 4 to 6 weeks",
}

// compareLicensePolicies plans the advice's licensed VMs under each of those policies. It is nil if there are no such VMs.
func (s sizer) compareLicensePolicies(advised *option) (options []plan.LicensePolicyOption) {
	isForLicenses := func(c plan.NodeGroupChange) bool { return c.ForLicenses }
	if !slices.ContainsFunc(slices.Concat(advised.plan.NodeGroups, s.managed.plan.NodeGroups), isForLicenses) {
		return nil
	}
	advisedPolicy := cmp.Or(s.Buying.PolicyAskedForLicenses(), fleet.MigrateWithinGroup)
	for _, policy := range slices.Sorted(maps.Keys(outagesOf)) {
		plans := []*plan.Plan{advised.plan, s.managed.plan}
		if policy != advisedPolicy {
			other := s
			other.Buying.LicensePolicy = policy
			plans = []*plan.Plan{other.planFor(s.onlyLicensed(advised.subjects)), other.sizeManagedGroups().plan}
		}
		bill := NewBill(s.snapshot, s.prices)
		for _, p := range plans {
			bill.AddPurchases(&plan.Plan{
				NodeGroups: slices.DeleteFunc(slices.Clone(p.NodeGroups), func(c plan.NodeGroupChange) bool { return !c.ForLicenses }),
				Nodes:      p.Nodes, Instances: p.Instances,
			})
		}
		cost := bill.Cost()
		cost.Commitments, cost.Notes = nil, nil
		options = append(options, plan.LicensePolicyOption{Policy: policy, Cost: cost, Outages: outagesOf[policy], Advised: policy == advisedPolicy})
	}
	return options
}

// onlyLicensed asks nothing of the other VMs. They stay among the subjects, so that the search has the effort that migrate would give it.
func (s sizer) onlyLicensed(subjects []plan.Subject) []plan.Subject {
	return editedSubjects(subjects, func(subject *plan.Subject) {
		if !plan.HasCoreLicense(s.snapshot, s.snapshot.VMs[subject.Ref], subject.Want) {
			subject.Want = plan.Want{}
		}
	})
}
