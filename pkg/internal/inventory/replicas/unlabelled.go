package replicas

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ownLabel is one of the user's labels in a project, with its value as an HA group's label would spell it.
type ownLabel struct{ project, key, value string }

func ownLabelsOf(vm *fleet.VM) (labels []ownLabel) {
	for key, asWritten := range vm.Labels {
		if value := fleet.AsLabelValue(request.NormalLabel(asWritten)); key != fleet.HAGroupLabel && value != "" {
			labels = append(labels, ownLabel{vm.Project, key, value})
		}
	}
	return labels
}

// unlabelledPartners guesses at the members that an HA group is not remembered on, since a move never labels a VM that
// was not selected. They share a label with it whose value is its name. A file's group may have that name by chance.
func unlabelledPartners(ctx context.Context, s *search) {
	// More are likelier to share a label such as env=prod than to be replicas.
	const mostUnlabelled = 3
	mayBeOne := slices.DeleteFunc(slices.Clone(s.seekers), func(vm *fleet.VM) bool {
		return len(vm.Labels) == 0 || s.selected[vm.Ref].HAGroup != ""
	})
	// A guess is not worth a finding of its own.
	for _, err := range s.ListWithLabel(ctx, keysOf(mayBeOne, projectOf), fleet.HAGroupLabel) {
		s.isIncomplete = s.isIncomplete || err != nil
	}
	remembered := map[ownLabel][]fleet.Ref{}
	for ref, vm := range s.VMs {
		if haGroup := s.rememberedOf(ref); haGroup != "" {
			for _, label := range ownLabelsOf(vm) {
				if label.value == haGroup {
					remembered[label] = append(remembered[label], ref)
				}
			}
		}
	}
	if len(remembered) == 0 {
		return
	}
	unlabelled, covered := map[ownLabel][]fleet.Ref{}, s.found.ByMember()
	for ref, vm := range s.VMs {
		if vm.Labels[fleet.HAGroupLabel] != "" || s.isManaged(vm) || covered[ref].Has(plan.Declared) {
			continue
		}
		for _, label := range ownLabelsOf(vm) {
			if remembered[label] != nil {
				unlabelled[label] = append(unlabelled[label], ref)
			}
		}
	}
	var candidates []candidate
	for label, others := range unlabelled {
		members := slices.Concat(remembered[label], others)
		if len(others) <= mostUnlabelled && !s.goOneAtATime(covered, members, plan.Declared, plan.Shown) {
			name := fleet.Place{Project: label.project}.Collection("labels", label.key+"="+label.value)
			candidates = append(candidates, guessed(name, "label "+label.key+"="+label.value+", as in that HA group", members))
		}
	}
	s.add(ctx, candidates)
}
