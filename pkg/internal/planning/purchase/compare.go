package purchase

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// WayName says what a way does to the VMs.
type WayName string

// The ways.
const (
	AsTheyAre      WayName = "as-they-are"
	Folded         WayName = "folded"
	WithOvercommit WayName = "overcommit"
)

// Way is one way to put the VMs on new nodes, counted as a plan would buy them.
type Way struct {
	Name WayName `json:"way"`
	// Description says in a few words what it does.
	Description string     `json:"description"`
	VMs         int        `json:"vms"`
	Nodes       int        `json:"nodes"`
	Cost        *plan.Cost `json:"cost"`
	Advised     bool       `json:"advised"`
	// Flags are those that ask migrate for this way, beyond what size was given.
	Flags []string                `json:"flags,omitempty"`
	Wants map[fleet.Ref]plan.Want `json:"-"`
}

// Advice is all that size has to say.
type Advice struct {
	// NodeGroups, LeftOut and Cost are for the VMs with exactly what was asked for them.
	NodeGroups []Recommendation `json:"nodeGroups"`
	LeftOut    []LeftOut        `json:"leftOut,omitempty"`
	Cost       *plan.Cost       `json:"cost"`
	Ways       []Way            `json:"ways"`
	// Command carries out the advised way. It is absent if that moves no VM.
	Command string `json:"command,omitempty"`
	// Remarks are about that command.
	Remarks []string `json:"remarks,omitempty"`
}

// Advised is the one way that is advised.
func (a *Advice) Advised() *Way {
	return &a.Ways[slices.IndexFunc(a.Ways, func(way Way) bool { return way.Advised })]
}

// Comparison sizes one set of VMs in several ways.
type Comparison struct {
	Snapshot *fleet.Snapshot
	VMs      []*fleet.VM
	Options  Options
	// Prices is nil if the catalog could not be read.
	Prices catalog.PriceList
	// Fold is tried unless the user has asked for conversions.
	Fold Fold
}

// AsksForConversion reports whether any VM is to change its type.
func (o Options) AsksForConversion() bool {
	return o.anyWant(func(want plan.Want) bool { return want.Conversion != plan.Conversion{} })
}

func (o Options) anyWant(has func(plan.Want) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.Wants)), has)
}

func asksForMinimum(want plan.Want) bool { return want.Minimum.Overcommits() }

func edited(wants map[fleet.Ref]plan.Want, edit func(*plan.Want)) map[fleet.Ref]plan.Want {
	copies := make(map[fleet.Ref]plan.Want, len(wants))
	for ref, want := range wants {
		edit(&want)
		copies[ref] = want
	}
	return copies
}

// Advise compares the ways. What the user asked for is kept. Beyond that it advises a fold that moves
// more VMs or costs less, and never overcommit, since only the user knows whether the VMs can bear it.
func (c Comparison) Advise() Advice {
	var advice Advice
	advice.NodeGroups, advice.LeftOut = Recommend(c.Snapshot, c.VMs, c.Options)
	advice.Cost = c.cost(advice.NodeGroups, c.Options.Wants)
	way := func(name WayName, description string, wants map[fleet.Ref]plan.Want, flags []string) Way {
		groups := advice.NodeGroups
		needSameRoom := func(a, b plan.Want) bool { return a.Conversion == b.Conversion && a.Minimum == b.Minimum }
		if !maps.EqualFunc(wants, c.Options.Wants, needSameRoom) || len(c.Options.HAGroups) > 0 {
			options := c.Options
			options.Wants, options.ForPurchase = wants, true
			groups, _ = Recommend(c.Snapshot, c.VMs, options)
		}
		w := Way{Name: name, Description: description, Cost: c.cost(groups, wants), Flags: flags, Wants: wants}
		for _, group := range groups {
			w.VMs += group.VMs
		}
		w.Nodes = w.Cost.Nodes
		return w
	}

	converted := edited(c.Options.Wants, func(want *plan.Want) {
		if asksForMinimum(*want) {
			want.Minimum = plan.Minimum{}
		}
	})
	unconverted := edited(converted, func(want *plan.Want) { want.Conversion = plan.Conversion{} })
	ways, advised := []Way{way(AsTheyAre, "as they are", unconverted, nil)}, 0
	if c.Options.AsksForConversion() {
		ways, advised = append(ways, way(Folded, "converted as asked", converted, nil)), 1
	} else if fold := c.Fold.Narrowed(c.Snapshot, c.VMs, c.Options); len(fold.From) > 0 {
		ways = append(ways, way(Folded, fold.String(), fold.Wants(c.VMs, converted), fold.flags(c.VMs)))
		asTheyAre, folded := ways[0].Cost, ways[1].Cost
		isCheaper := folded.MonthlyAfter < asTheyAre.MonthlyAfter && folded.UnpricedNodes <= asTheyAre.UnpricedNodes
		if ways[1].VMs > ways[0].VMs || isCheaper {
			advised = 1
		}
	}
	if wants, flags, applies := c.overcommitted(ways[advised]); applies {
		ways = append(ways, way(WithOvercommit, []string{"with overcommit", "that, with overcommit"}[advised], wants, flags))
		if c.Options.anyWant(asksForMinimum) {
			advised = len(ways) - 1
		}
	}
	ways[advised].Advised = true
	advice.Ways = ways
	return advice
}

// overcommitted adds to a way the minimums that were asked for, or else the lowest.
func (c Comparison) overcommitted(base Way) (wants map[fleet.Ref]plan.Want, flags []string, applies bool) {
	wants, flags = maps.Clone(base.Wants), base.Flags
	wasAsked := c.Options.anyWant(asksForMinimum)
	if !wasAsked {
		flags = append(slices.Clip(flags), "--min-node-cpu", "half")
	}
	for _, vm := range c.VMs {
		want := wants[vm.Ref]
		if want.Minimum = c.Options.Wants[vm.Ref].Minimum; !wasAsked {
			want.Minimum = plan.Minimum{Half: true}
		}
		wants[vm.Ref] = want
		applies = applies || wasAsked || catalog.AllowsOvercommit(memberOf(c.Snapshot, vm, want).typeName)
	}
	return wants, flags, applies
}

func (c Comparison) cost(groups []Recommendation, wants map[fleet.Ref]plan.Want) *plan.Cost {
	bill, housed := NewBill(c.Snapshot, c.Prices), map[fleet.Ref]bool{}
	for _, group := range groups {
		for _, part := range group.Parts {
			bill.AddNodes(group.Zone, group.Hardware, part.Nodes, part.Nodes)
			for _, vm := range part.VMs {
				housed[vm] = true
			}
		}
		for _, load := range group.Loads {
			bill.AddUse(load.After)
		}
	}
	for _, vm := range c.VMs {
		bill.AddVM(vm, housed[vm.Ref], rules.NewType(c.Snapshot, vm, wants[vm.Ref], true))
	}
	return bill.Cost()
}
