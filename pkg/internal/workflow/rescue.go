package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/nodegroup"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// rescue brings up what earlier attempts left down, and learns which nodes they bought. It waits for no plan, and for no other run.
func (s *sequence) rescue(ctx context.Context) error {
	if len(s.opened) == 0 || s.options.DryRun {
		return nil
	}
	items := slices.DeleteFunc(s.plan.Items(), func(item plan.Item) bool {
		_, isOpen := s.opened[item.Subject]
		return !isOpen
	})
	if !s.rescueApproved {
		if err := s.User.Approve(ctx, s.question(s.rescueConsequences(items))); err != nil {
			return err
		}
	}
	if err := s.claimForRescue(ctx, items); err != nil {
		return fmt.Errorf("%w\nleft in mid-move until then, and perhaps down: %s", err, text.List(itemNames(items), mostNamed))
	}
	for _, record := range s.adoptions {
		s.writer.Append(record)
	}
	open := maps.Clone(s.opened)
	for _, item := range items {
		switch claim := s.engine.History.Claims[item.Subject]; {
		case claim.Reason == fleet.BeingMoved:
			s.User.Log(s.engine.Names.Item(item) + ": left to run " + claim.Run + ", which is working on it")
			delete(open, item.Subject)
		case claim.Reason == fleet.LeftMidway && s.engine.History.RolledBackBy[item.Subject] != "":
			// Another run's rollback has taken the VM over, and was cut short.
			open[item.Subject] = vm.Restore
		}
	}
	s.engine.Rescue(ctx, append(vm.RescueTasks(s.engine, open), nodegroup.SettleTasks(s.engine, slices.Sorted(maps.Keys(open)))...))
	return nil
}

const (
	mostNamed          = 100
	unhealthyIsPutBack = "one that fails its checks is stopped to be put back"
)

func itemNames(items []plan.Item) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return names
}

// rescueConsequences name every VM that the rescue may start, and say when it may stop one.
func (s *sequence) rescueConsequences(items []plan.Item) (consequences []string) {
	var finished, restored, unanswered []string
	for _, item := range items {
		switch s.opened[item.Subject] {
		case vm.Finish, vm.Retry:
			finished = append(finished, item.Name)
		case vm.Restore:
			restored = append(restored, item.Name)
		case vm.Look:
		}
		if s.hasUnansweredStop(item) {
			unanswered = append(unanswered, item.Name)
		}
	}
	describe := func(names []string, next string) {
		if len(names) > 0 {
			who := fmt.Sprintf("%s in mid-move (%s)", text.Count(len(names), "VM"), text.List(names, mostNamed))
			consequences = append(consequences, who+" will be started if need be, "+next)
		}
	}
	describe(finished, "and finished or put back")
	if len(finished) > 0 && s.guards().Checks() {
		consequences = append(consequences, unhealthyIsPutBack)
	}
	describe(restored, "with the old settings")
	if len(unanswered) > 0 {
		consequences = append(consequences,
			"the unanswered stop of "+text.List(unanswered, mostNamed)+" is sent again if the operations cannot be listed")
	}
	return consequences
}

func (s *sequence) hasUnansweredStop(item plan.Item) bool {
	if s.writer == nil {
		return false
	}
	step, inFlight := s.writer.Track(item.Subject).InFlight()
	return inFlight && step.Name == plan.Stop && step.Operation == ""
}
