package replicas

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// sharedDisks finds the VMs that write one disk. Those that only read it are no cluster.
func sharedDisks(ctx context.Context, s *search) {
	// Where all the VMs are known, they show every disk's writers themselves.
	var unsure []fleet.Link
	for _, vm := range s.seekers {
		if !s.HasListed(fleet.Place{Project: vm.Project}) {
			unsure = append(unsure, vm.DataDisks...)
		}
	}
	s.ReadDisks(ctx, unsure)
	var users []fleet.Ref
	var failure error
	for _, disk := range unsure {
		users, failure = append(users, s.Disks[disk].Value.Users...), cmp.Or(failure, s.Disks[disk].Err)
	}
	s.noteUnread("who else writes its disks", failure, func(vm *fleet.VM) bool {
		return slices.ContainsFunc(vm.DataDisks, func(disk fleet.Link) bool { return s.Disks[disk].Err != nil })
	})
	s.FetchWhatItCan(ctx, users)
	writers := map[fleet.Link][]fleet.Ref{}
	for _, vm := range s.VMs {
		for _, disk := range vm.DataDisks {
			writers[disk] = append(writers[disk], vm.Ref)
		}
	}
	var candidates []candidate
	for disk, vms := range writers {
		if len(vms) > 1 {
			c := shown(disk, "shared disk "+disk.Name(), vms)
			c.oneAtATime = true
			candidates = append(candidates, c)
		}
	}
	s.add(ctx, candidates)
}
