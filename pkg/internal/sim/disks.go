package sim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	compute "google.golang.org/api/compute/v1"
)

func (l License) path() string { return "projects/" + l.Project + "/global/licenses/" + l.Name }

func (s *Server) describeDisks(vm *instance) ([]any, error) {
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
		return object{"type": "PERSISTENT", "interface": "SCSI", "diskSizeGb": "50", "source": link(vm.zone.path + "/disks/" + name)}
	}
	boot := persistent(vm.name)
	boot["licenses"] = licenses
	attach(boot)
	if vm.spec.DiskKey != "" {
		key := object{"sha256": "c2ltdWxhdGVkIGtleSwgbm90IGEgcmVhbCBkaWdlc3Q="}
		if vm.spec.DiskKey == KMSKey {
			key = object{"kmsKeyName": vm.zone.project.path() + "/locations/global/keyRings/disks/cryptoKeys/data/cryptoKeyVersions/1"}
		}
		data := persistent(derivedName(vm.name, "data"))
		data["diskEncryptionKey"] = key
		attach(data)
	}
	for range vm.spec.LocalSSDs {
		attach(object{"type": "SCRATCH", "interface": "NVME", "diskSizeGb": strconv.Itoa(localSSDSizeGB)})
	}
	return disks, nil
}

// derivedName stays within the 63 characters of a resource name.
func derivedName(base, suffix string) string {
	if len(base)+len(suffix) >= 63 {
		base = fmt.Sprintf("%s-%08x", base[:40], uint32(hash(base)))
	}
	return base + "-" + suffix
}

func (s *Server) licenseLinks(names []string) ([]any, error) {
	if len(names) == 0 {
		return []any{link(bootLicense.path())}, nil
	}
	paths := slices.Sorted(maps.Keys(s.licenses))
	var links []any
	for _, name := range names {
		i := slices.IndexFunc(paths, func(p string) bool { return path.Base(p) == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no licence %q", name)
		}
		links = append(links, link(paths[i]))
	}
	return links, nil
}

func (s *Server) getDisk(r *request) (any, error) {
	vm := r.place.disks[r.name]
	if vm == nil || vm.deleted {
		return nil, notFound(r.path)
	}
	for _, attached := range elements[object](vm.doc, "disks") {
		if path.Base(text(attached, "source")) != r.name {
			continue
		}
		disk := &compute.Disk{
			Kind: "compute#disk", Id: s.idOf(r.path), Name: r.name, SelfLink: text(attached, "source"), CreationTimestamp: s.created,
			Zone: link(r.place.path), Status: "READY", Type: link(r.place.path + "/diskTypes/pd-balanced"),
			SizeGb: int64(number(attached, "diskSizeGb")), Licenses: elements[string](attached, "licenses"), Users: []string{link(vm.path)},
		}
		if key := child(attached, "diskEncryptionKey"); key != nil {
			disk.DiskEncryptionKey = &compute.CustomerEncryptionKey{Sha256: text(key, "sha256"), KmsKeyName: text(key, "kmsKeyName")}
		}
		return disk, nil
	}
	return nil, notFound(r.path)
}

func (s *Server) getLicense(r *request) (any, error) {
	license, ok := s.licenses[License{Project: r.project, Name: r.name}.path()]
	if !ok {
		return nil, notFound(r.path)
	}
	return &compute.License{
		Kind: "compute#license", Id: s.idOf(r.path), Name: license.Name, SelfLink: link(license.path()), CreationTimestamp: s.created,
		SoleTenantOnly: license.SoleTenantOnly, MultiTenantOnly: license.MultiTenantOnly,
	}, nil
}

// markLocalSSDs sets or clears the mark of data kept across a stop.
func (vm *instance) markLocalSSDs(preserved bool) {
	for _, disk := range elements[object](vm.doc, "disks") {
		if preserved && text(disk, "type") == "SCRATCH" {
			disk["savedState"] = "PRESERVED"
		} else {
			delete(disk, "savedState")
		}
	}
}
