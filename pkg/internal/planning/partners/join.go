package partners

import "github.com/soletenant/soletenant/pkg/internal/model/fleet"

// Join gives the VMs of lists that overlap, however indirectly, one of them to stand for all.
func Join(lists [][]fleet.Ref) map[fleet.Ref]fleet.Ref {
	standIns := map[fleet.Ref]fleet.Ref{}
	var find func(vm fleet.Ref) fleet.Ref
	find = func(vm fleet.Ref) fleet.Ref {
		if next, isKnown := standIns[vm]; !isKnown {
			standIns[vm] = vm
		} else if next != vm {
			standIns[vm] = find(next)
		}
		return standIns[vm]
	}
	for _, list := range lists {
		for _, vm := range list {
			standIns[find(vm)] = find(list[0])
		}
	}
	for vm := range standIns {
		find(vm)
	}
	return standIns
}
