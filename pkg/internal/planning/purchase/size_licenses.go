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
	if !slices.ContainsFunc(advised.plan.NodeGroups, func(c plan.NodeGroupChange) bool { return c.ForLicenses }) {
		return nil
	}
	advisedPolicy := cmp.Or(s.Buying.PolicyAskedForLicenses(), fleet.MigrateWithinGroup)
	for _, policy := range slices.Sorted(maps.Keys(outagesOf)) {
		p := advised.plan
		if policy != advisedPolicy {
			other := s
			other.Buying.LicensePolicy = policy
			p = other.planFor(s.onlyLicensed(advised.subjects))
		}
		bill := NewBill(s.snapshot, s.prices)
		bill.addPurchases(&plan.Plan{
			NodeGroups: slices.DeleteFunc(slices.Clone(p.NodeGroups), func(c plan.NodeGroupChange) bool { return !c.ForLicenses }),
			Nodes:      p.Nodes, Instances: p.Instances,
		})
		cost := bill.Cost()
		cost.Commitments, cost.Notes = nil, nil
		options = append(options, plan.LicensePolicyOption{Policy: policy, Cost: cost, Outages: outagesOf[policy], Advised: policy == advisedPolicy})
	}
	return options
}

// onlyLicensed asks nothing of the other VMs. They stay among the subjects, so that the search has the effort that migrate would give it.
func (s sizer) onlyLicensed(subjects []plan.Subject) []plan.Subject {
	return editedSubjects(subjects, func(subject *plan.Subject) {
		if vm := s.snapshot.VMs[subject.Ref]; vm == nil || len(plan.CoreLicenses(s.snapshot, vm, subject.Want)) == 0 {
			subject.Want = plan.Want{}
		}
	})
}
