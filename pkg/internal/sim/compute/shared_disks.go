package compute

import (
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// SharedDisk attaches a multi-writer pd-ssd. The VMs of a zone that give one name share one disk.
type SharedDisk struct {
	Name     string `yaml:"name"`
	ReadOnly bool   `yaml:"readOnly"`
}

// enrolSharedDisks gives the disks to the zone, since they outlive each of their users.
func (vm *instance) enrolSharedDisks() {
	for _, disk := range vm.spec.SharedDisks {
		delete(vm.zone.disks, disk.Name)
		users := vm.zone.sharedDisks[disk.Name]
		if i, found := slices.BinarySearch(users, vm.key); !found {
			vm.zone.sharedDisks[disk.Name] = slices.Insert(users, i, vm.key)
		}
	}
}

// attachment is nil if the disk is not attached to the VM.
func (vm *instance) attachment(name string) object {
	for _, disk := range jsondoc.Elements[object](vm.doc, "disks") {
		if pathOf(jsondoc.Text(disk, "source")) == vm.zone.Path+"/disks/"+name {
			return disk
		}
	}
	return nil
}

func (s *Service) writersOf(zone *location, name string) (keys []string) {
	for _, vm := range s.existing(zone.sharedDisks[name]) {
		if jsondoc.Text(vm.attachment(name), "mode") == "READ_WRITE" {
			keys = append(keys, vm.key)
		}
	}
	return keys
}

// renderSharedDisk shows no access mode: only Hyperdisks have one, and v1 has no multiWriter.
func (s *Service) renderSharedDisk(zone *location, name string) *computeapi.Disk {
	self := zone.Path + "/disks/" + name
	disk := &computeapi.Disk{
		Kind: "compute#disk", Id: s.core.IDOf(self), Name: name, SelfLink: Link(self), CreationTimestamp: s.created,
		Zone: Link(zone.Path), Status: "READY", Type: Link(zone.Path + "/diskTypes/pd-ssd"), SizeGb: diskSizeGB,
	}
	for _, vm := range s.existing(zone.sharedDisks[name]) {
		if vm.attachment(name) != nil {
			disk.Users = append(disk.Users, Link(vm.path))
		}
	}
	return disk
}
