package testbed

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// MostAbsentAtOnce is the most of the VMs whose applications did not serve at one moment.
func MostAbsentAtOnce(vms ...compute.VMState) (most int) {
	isAbsentAt := func(vm compute.VMState, moment time.Time) bool {
		return slices.ContainsFunc(vm.Absences, func(a compute.Absence) bool { return !a.From.After(moment) && (a.To.IsZero() || a.To.After(moment)) })
	}
	for _, vm := range vms {
		for _, absence := range vm.Absences {
			absent := slices.DeleteFunc(slices.Clone(vms), func(other compute.VMState) bool { return !isAbsentAt(other, absence.From) })
			most = max(most, len(absent))
		}
	}
	return most
}

// MembersOf gives the VMs of a service as they are now.
func (s Cloud) MembersOf(service compute.ServiceState) (members []compute.VMState) {
	for _, key := range service.Members {
		vm, _ := s.VM(key)
		members = append(members, vm)
	}
	return members
}

// KeptServicesUp checks that no service of two or more VMs has been without a member that served.
func (s Cloud) KeptServicesUp() {
	s.T.Helper()
	for _, service := range s.Services() {
		if members := s.MembersOf(service); len(members) > 1 && MostAbsentAtOnce(members...) == len(members) {
			s.T.Errorf("%s %s was down", service.Kind, service.Name)
		}
	}
}
