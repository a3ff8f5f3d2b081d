package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file says which VMs have licences that are counted by physical cores, and which servers those cover.

// CoreLicenses lists those of a VM: the ones that Google shows, and one that has been declared.
func CoreLicenses(snapshot *fleet.Snapshot, vm *fleet.VM, want Want) (licenses []catalog.CoreLicense) {
	for _, link := range vm.Licenses {
		if license := catalog.AsCoreLicense(link); license != "" && !slices.Contains(licenses, license) {
			licenses = append(licenses, license)
		}
	}
	if len(licenses) == 0 && want.OwnLicense.Product() != catalog.WindowsServerCores && wasDeclaredEarlier(snapshot, vm) {
		licenses = append(licenses, catalog.WindowsServerCores)
	}
	isShown := func(shown catalog.CoreLicense) bool { return shown.Product() == want.OwnLicense.Product() }
	if want.OwnLicense != "" && !slices.ContainsFunc(licenses, isShown) {
		licenses = append(licenses, want.OwnLicense)
	}
	return licenses
}

// HasCoreLicense reports whether a VM has any of those. One that was not found, and is nil, has none.
func HasCoreLicense(snapshot *fleet.Snapshot, vm *fleet.VM, want Want) bool {
	return vm != nil && len(CoreLicenses(snapshot, vm, want)) > 0
}

// HasHiddenWindows reports whether a VM runs Windows with no licence that Google can see, as an imported one may.
func HasHiddenWindows(vm *fleet.VM) bool {
	return vm.Windows && !slices.ContainsFunc(vm.Licenses, func(link fleet.Link) bool { return link.Part("projects") == "windows-cloud" })
}

// wasDeclaredEarlier lets a VM's group remember a declaration, for the commands that have no batch file.
func wasDeclaredEarlier(snapshot *fleet.Snapshot, vm *fleet.VM) bool {
	return HasHiddenWindows(vm) && GroupMadeForLicenses(snapshot, vm) != nil
}

// GroupMadeForLicenses is the VM's group if it is one of those, and otherwise nil. The VM may name the group or its nodes.
func GroupMadeForLicenses(snapshot *fleet.Snapshot, vm *fleet.VM) *fleet.NodeGroup {
	if len(vm.Affinities.Wanted(fleet.KeyNodeGroup))+len(vm.Affinities.Wanted(fleet.KeyNode)) == 0 {
		return nil
	}
	for _, group := range snapshot.Groups[vm.Affinities.Owner(vm.Project)].Value {
		if group.IsMadeForLicenses() && group.MayHost(vm.Ref, vm.Affinities) {
			return group
		}
	}
	return nil
}

// LicensedServers tells where such licences are in use, as far as the VMs have been read.
type LicensedServers struct {
	groups map[fleet.Ref]bool
	covers map[licensedNode]bool
}

// licensedNode has no node where the product covers the whole group.
type licensedNode struct {
	group   fleet.Ref
	node    string
	product catalog.CoreLicense
}

// FindLicensedServers takes the declared licences from the subjects.
func FindLicensedServers(snapshot *fleet.Snapshot, subjects []Subject) LicensedServers {
	declared := map[fleet.Ref]catalog.CoreLicense{}
	for i := range subjects {
		if license := subjects[i].Want.OwnLicense; license != "" {
			declared[subjects[i].Ref] = license
		}
	}
	found, groups := LicensedServers{groups: map[fleet.Ref]bool{}, covers: map[licensedNode]bool{}}, snapshot.AllGroups()
	residences := fleet.Residences(groups)
	for _, vm := range snapshot.VMs {
		if !vm.SoleTenant() {
			continue
		}
		for _, license := range CoreLicenses(snapshot, vm, Want{OwnLicense: declared[vm.Ref]}) {
			residence, isOnNode := residences[vm.Ref]
			for _, group := range groups {
				if group.Ref == residence.Group || !isOnNode && group.MayHost(vm.Ref, vm.Affinities) {
					found.add(group, residence.Node, license.Product())
				}
			}
		}
	}
	return found
}

// add takes no node for a VM that is stopped.
func (s LicensedServers) add(group *fleet.NodeGroup, node string, product catalog.CoreLicense) {
	s.groups[group.Ref] = true
	if group.Policy == fleet.MigrateWithinGroup {
		// Maintenance takes the VM to any of them, the holdback too.
		s.covers[licensedNode{group: group.Ref, product: product}] = true
	} else if node != "" {
		s.covers[licensedNode{group.Ref, node, product}] = true
	}
}

// Include reports whether a group is one whose every core may have to be licensed.
func (s LicensedServers) Include(group *fleet.NodeGroup) bool {
	return group.IsMadeForLicenses() || group.Policy.KeepsServers() && s.groups[group.Ref]
}

// Lacking lists the nodes of a group whose servers do not have all of the licences.
func (s LicensedServers) Lacking(group *fleet.NodeGroup, licenses []catalog.CoreLicense) (nodes []string) {
	for i, node := range group.Nodes {
		isPlanned := i >= len(group.Nodes)-group.Planned
		isMissing := func(license catalog.CoreLicense) bool {
			coversGroup := s.covers[licensedNode{group: group.Ref, product: license.Product()}]
			return isPlanned || !coversGroup && !s.covers[licensedNode{group.Ref, node.Name, license.Product()}]
		}
		if slices.ContainsFunc(licenses, isMissing) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}
