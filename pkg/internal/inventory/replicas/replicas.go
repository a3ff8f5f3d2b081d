// Package replicas finds each VM's partners: the VMs that must stay up while it is down. Every command asks here.
package replicas

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// set is some VMs that serve together, selected or not.
type set struct {
	plan.PartnerSet
	members []fleet.Ref
}

// A source finds the sets that one kind of evidence shows. Sources may overlap, and no two may use the same name for a set.
type source func(ctx context.Context, s *search) ([]set, error)

// sources has the surest first.
var sources = []source{declared}

// search is what a source has to go by.
type search struct {
	*inventory.Inventory
	// subjects are the selected VMs. A source may add an objection to one whose partners it cannot tell.
	subjects []plan.Subject
	// label is --ha-group-label.
	label string
}

// Resolve gives each subject the sets that it is in, and returns the members of those sets by name.
func Resolve(ctx context.Context, from *inventory.Inventory, subjects []plan.Subject, label string) (map[string][]fleet.Ref, error) {
	selected := make(map[fleet.Ref]*plan.Subject, len(subjects))
	for i := range subjects {
		selected[subjects[i].Ref] = &subjects[i]
	}
	members := map[string][]fleet.Ref{}
	for _, find := range sources {
		sets, err := find(ctx, &search{Inventory: from, subjects: subjects, label: label})
		if err != nil {
			return nil, err
		}
		for _, found := range sets {
			for _, member := range found.members {
				if subject := selected[member]; subject != nil {
					subject.PartnerSets = append(subject.PartnerSets, found.PartnerSet)
					members[found.Name] = found.members
				}
			}
		}
	}
	return members, nil
}
