package journal

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Purchased is what a run has bought in one node group, and not deleted since.
type Purchased struct {
	// GroupID is that of the group in which it was bought.
	GroupID         string   `json:"groupId,omitempty"`
	CreatedGroup    bool     `json:"createdGroup,omitempty"`
	CreatedTemplate bool     `json:"createdTemplate,omitempty"`
	Nodes           []string `json:"nodes,omitempty"`
	// Order is a purchase whose nodes have not all been seen yet.
	Order *Order `json:"order,omitempty"`
	// Minimum is set while the run has raised the autoscaler's minimum.
	Minimum *RaisedMinimum `json:"minimum,omitempty"`
}

// Order is written down before a purchase, since Google does not say which nodes it has added.
type Order struct {
	Step   plan.Step `json:"step"`
	Count  int       `json:"count"`
	Before []string  `json:"before"`
}

// RaisedMinimum is the owner's value, and ours.
type RaisedMinimum struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Stands reports whether a minimum was raised, and nobody has set another since.
func (raised *RaisedMinimum) Stands(group *fleet.NodeGroup) bool {
	return raised != nil && group.MaxNodes > 0 && group.MinNodes == raised.To
}

// Any reports whether there is, or may be, something to delete.
func (p Purchased) Any() bool {
	return p.CreatedGroup || p.CreatedTemplate || len(p.Nodes) > 0 || p.Order != nil || p.Minimum != nil
}

// Arrived lists the group's nodes that the open order accounts for.
func (p Purchased) Arrived(group *fleet.NodeGroup) []string {
	if p.Order == nil || group == nil || p.GroupID != "" && p.GroupID != group.ID {
		return nil
	}
	newcomers := slices.DeleteFunc(group.NodeNames(), func(name string) bool { return slices.Contains(p.Order.Before, name) })
	return newcomers[:min(len(newcomers), p.Order.Count)]
}

// Ours lists those of the group's nodes that the run bought.
func (p Purchased) Ours(group *fleet.NodeGroup) []string {
	if group == nil || p.GroupID != group.ID {
		return nil
	}
	arrived := p.Arrived(group)
	ours := slices.Concat(p.Nodes, arrived)
	return slices.DeleteFunc(group.NodeNames(), func(name string) bool { return !slices.Contains(ours, name) })
}
