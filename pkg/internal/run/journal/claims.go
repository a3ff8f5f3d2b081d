package journal

import (
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Claims are the subjects that a command holds against all other runs.
type Claims struct {
	// Items are those that it works on, and Partners the VMs that must stay up meanwhile.
	Items    []string `json:"items,omitempty"`
	Partners []string `json:"partners,omitempty"`
}

// ClaimsOf gives the claims that moving these items of a plan needs. Both lists are sorted.
func ClaimsOf(p *plan.Plan, items []plan.Item) Claims {
	var claims Claims
	sets := map[string]bool{}
	for _, item := range items {
		if item.Action.Moves() {
			claims.Items = append(claims.Items, item.Subject)
		}
		if item.NeedsPartners() {
			for _, set := range item.PartnerSets {
				// A guess must not keep another run from its work.
				sets[set.Name] = set.Kind != plan.Guessed
			}
		}
	}
	for name, isClaimed := range sets {
		for _, member := range p.Sets[name].Members {
			if isClaimed {
				claims.Partners = append(claims.Partners, member.String())
			}
		}
	}
	slices.Sort(claims.Items)
	claims.Partners = slices.Compact(slices.Sorted(slices.Values(claims.Partners)))
	return claims
}

// Hold reports whether the claims include the subject.
func (c Claims) Hold(subject string) bool {
	_, asItem := slices.BinarySearch(c.Items, subject)
	_, asPartner := slices.BinarySearch(c.Partners, subject)
	return asItem || asPartner
}

// Grant returns an error unless all the claims are free.
func (h *History) Grant(claims Claims) error {
	if h.Blind != nil && len(claims.Items) > 0 {
		return h.Blind
	}
	for _, subject := range slices.Concat(claims.Items, claims.Partners) {
		name := subject[strings.LastIndex(subject, "/")+1:]
		switch claim := h.Claims[subject]; {
		case claim.Live():
			return diag.Errorf("run %s is still going and includes %s. Wait for it to end; %s shows how far it is",
				claim.Run, name, diag.Ours("status", claim.Run))
		case claim.Reason == fleet.JournalUnreadable:
			return diag.Errorf("run %s includes %s, and its journal cannot be read. %s says why",
				claim.Run, name, diag.Ours("status", claim.Run))
		}
	}
	return nil
}

// Free is the part of the claims that Grant would not refuse. It is what a rescue
// takes: a VM can be brought up without a claim, though not stopped.
func (h *History) Free(claims Claims) Claims {
	taken := func(subject string) bool { return h.Grant(Claims{Items: []string{subject}}) != nil }
	return Claims{
		Items:    slices.DeleteFunc(slices.Clone(claims.Items), taken),
		Partners: slices.DeleteFunc(slices.Clone(claims.Partners), taken),
	}
}
