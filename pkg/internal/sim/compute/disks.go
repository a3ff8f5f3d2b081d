package compute

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const diskSizeGB = 50

func (l License) path() string { return "projects/" + l.Project + "/global/licenses/" + l.Name }

func (s *Service) describeDisks(vm *instance) ([]any, error) {
	licenses, err := s.licenseLinks(vm.spec.Licenses)
	if err != nil {
		return nil, err
	}
	var disks []any
	attach := func(disk object) {
		disk["kind"], disk["mode"], disk["autoDelete"] = "compute#attachedDisk", "READ_WRITE", true
		disk["index"], disk["boot"], disk["deviceName"] = len(disks), len(disks) == 0, "disk-"+strconv.Itoa(len(disks))
		disks = append(disks, disk)
	}
	persistent := func(name string) object {
		return object{"type": "PERSISTENT", "interface": "SCSI", "diskSizeGb": strconv.Itoa(diskSizeGB), "source": Link(vm.zone.Path + "/disks/" + name)}
	}
	boot := persistent(vm.name)
	boot["licenses"] = licenses
	attach(boot)
	if vm.spec.DiskKey != "" || vm.spec.MultiWriter {
		data := persistent(derivedName(vm.name, "data"))
		switch {
		case vm.spec.DiskKey == CustomerKey:
			data["diskEncryptionKey"] = object{"sha256": "c2ltdWxhdGVkIGtleSwgbm90IGEgcmVhbCBkaWdlc3Q="}
		case vm.spec.DiskKey == KMSKey && s.core.Behaviour.KeysLackVersions:
			data["diskEncryptionKey"] = object{"kmsKeyName": path.Dir(path.Dir(vm.keyVersion()))}
		case vm.spec.DiskKey == KMSKey:
			data["diskEncryptionKey"] = object{"kmsKeyName": vm.keyVersion()}
		}
		attach(data)
	}
	for _, spec := range vm.spec.SharedDisks {
		shared := persistent(spec.Name)
		attach(shared)
		shared["autoDelete"] = false
		if spec.ReadOnly {
			shared["mode"] = "READ_ONLY"
		}
	}
	for range vm.spec.LocalSSDs {
		attach(object{"type": "SCRATCH", "interface": "NVME", "diskSizeGb": strconv.Itoa(localSSDSizeGB)})
	}
	return disks, nil
}

// derivedName stays within the 63 characters of a resource name.
func derivedName(base, suffix string) string {
	if len(base)+len(suffix) >= 63 {
		base = fmt.Sprintf("%s-%08x", base[:40], uint32(core.Hash(base)))
	}
	return base + "-" + suffix
}

func (s *Service) licenseLinks(names []string) ([]any, error) {
	if len(names) == 0 {
		return []any{Link(bootLicense.path())}, nil
	}
	paths := slices.Sorted(maps.Keys(s.licenses))
	var links []any
	for _, name := range names {
		i := slices.IndexFunc(paths, func(p string) bool { return path.Base(p) == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no licence %q", name)
		}
		links = append(links, Link(paths[i]))
	}
	return links, nil
}

func (s *Service) getDisk(r *core.Request) (any, error) {
	if disk := s.renderDisk(s.placeOf(r), r.Name); disk != nil {
		return disk, nil
	}
	return nil, core.NotFoundError(r.Path)
}

func (s *Service) listDisks(r *core.Request) (any, error) {
	zone := s.placeOf(r)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(zone.disks)), func(name string) bool { return zone.disks[name].deleted })
	names = sortedSet(names, slices.Collect(maps.Keys(zone.sharedDisks)))
	return collection[string]{
		kind:   "diskList",
		key:    func(name string) string { return name },
		render: func(name string) any { return s.renderDisk(zone, name) },
	}.list(s, r, names)
}

// renderDisk is nil for a disk that does not exist.
func (s *Service) renderDisk(zone *location, name string) *computeapi.Disk {
	if zone.sharedDisks[name] != nil {
		return s.renderSharedDisk(zone, name)
	}
	vm := zone.disks[name]
	if vm == nil || vm.deleted {
		return nil
	}
	for _, attached := range jsondoc.Elements[object](vm.doc, "disks") {
		if path.Base(jsondoc.Text(attached, "source")) != name {
			continue
		}
		disk := &computeapi.Disk{
			Kind: "compute#disk", Id: s.core.IDOf(zone.Path + "/disks/" + name), Name: name, SelfLink: jsondoc.Text(attached, "source"),
			CreationTimestamp: s.created, Zone: Link(zone.Path), Status: "READY", Architecture: vm.machine.architecture(),
			Type:   Link(zone.Path + "/diskTypes/" + cmp.Or(vm.spec.DiskType, defaultDiskType)),
			SizeGb: int64(jsondoc.Number(attached, "diskSizeGb")), Licenses: jsondoc.Elements[string](attached, "licenses"),
			Users: []string{Link(vm.path)},
		}
		if key := jsondoc.Child(attached, "diskEncryptionKey"); key != nil {
			disk.DiskEncryptionKey = &computeapi.CustomerEncryptionKey{
				Sha256: jsondoc.Text(key, "sha256"), KmsKeyName: jsondoc.Text(key, "kmsKeyName"),
			}
			if vm.spec.DiskKey == KMSKey {
				disk.DiskEncryptionKey.KmsKeyName = vm.keyVersion()
			}
		}
		if vm.spec.MultiWriter && !jsondoc.Flag(attached, "boot") {
			disk.AccessMode, disk.Type = "READ_WRITE_MANY", Link(zone.Path+"/diskTypes/hyperdisk-balanced")
		}
		return disk
	}
	return nil
}

func (s *Service) getLicense(r *core.Request) (any, error) {
	license, ok := s.licenses[License{Project: r.Project, Name: r.Name}.path()]
	if !ok {
		return nil, core.NotFoundError(r.Path)
	}
	return &computeapi.License{
		Kind: "compute#license", Id: s.core.IDOf(r.Path), Name: license.Name, SelfLink: Link(license.path()), CreationTimestamp: s.created,
		SoleTenantOnly: license.SoleTenantOnly, MultiTenantOnly: license.MultiTenantOnly,
	}, nil
}

// markLocalSSDs sets or clears the mark of data kept across a stop.
func (vm *instance) markLocalSSDs(preserved bool) {
	for _, disk := range jsondoc.Elements[object](vm.doc, "disks") {
		if preserved && jsondoc.Text(disk, "type") == "SCRATCH" {
			disk["savedState"] = "PRESERVED"
		} else {
			delete(disk, "savedState")
		}
	}
}
