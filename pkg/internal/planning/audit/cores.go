package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file counts the physical servers of each licence, and their cores.

// declared begins the link of a licence that Google cannot see.
const declared = "declared/"

func isDeclared(license fleet.Link) bool { return strings.HasPrefix(string(license), declared) }

func countsCores(license fleet.Link) bool {
	return isDeclared(license) || catalog.AsCoreLicense(license) != ""
}

func termsOf(license fleet.Link) plan.LicenseTerms {
	switch terms := catalog.TermsOf(license); {
	case terms.PayAsYouGo():
		return plan.PayAsYouGo
	case terms.BroughtAlong || isDeclared(license):
		return plan.BroughtAlong
	}
	return ""
}

// uses has each server once for a licence, however many of its VMs have that.
type uses map[fleet.Link]*use

type use struct {
	vms int
	// servers is keyed by id or, for a node that shows none, by name.
	servers map[string]plan.ServerUse
}

func (u uses) of(license fleet.Link) *use {
	if u[license] == nil {
		u[license] = &use{servers: map[string]plan.ServerUse{}}
	}
	return u[license]
}

func (u *use) has(serverID string) bool {
	_, isThere := u.servers[serverID]
	return isThere
}

// add widens the dates of a server that is there already.
func (u *use) add(server plan.ServerUse) {
	key := cmp.Or(server.ServerID, server.Node)
	if known, isThere := u.servers[key]; isThere {
		if known.First.Before(server.First) {
			server.First = known.First
		}
		if known.Last.After(server.Last) {
			server.Last = known.Last
		}
	}
	u.servers[key] = server
}

func (u uses) licenseUses(listsServers bool) []plan.LicenseUse {
	all := []plan.LicenseUse{}
	for _, license := range slices.Sorted(maps.Keys(u)) {
		servers := slices.SortedFunc(maps.Values(u[license].servers), func(a, b plan.ServerUse) int {
			return cmp.Or(a.First.Compare(b.First), fleet.CompareNames(a.Node, b.Node), cmp.Compare(a.ServerID, b.ServerID))
		})
		counted := plan.LicenseUse{License: license, Terms: termsOf(license), VMs: u[license].vms, Nodes: len(servers), ServerIDs: []string{}}
		for _, server := range servers {
			counted.Cores, counted.ServerIDs = counted.Cores+server.Cores, append(counted.ServerIDs, server.ServerID)
			if server.Cores == 0 {
				counted.Uncounted++
			}
		}
		if listsServers {
			counted.Servers = servers
		}
		all = append(all, counted)
	}
	return all
}

func licensesOf(vm *plan.AuditedVM) []fleet.Link {
	return slices.Compact(slices.Sorted(slices.Values(vm.Licenses)))
}

func (a *auditor) serverNow(group *fleet.NodeGroup, node fleet.Node) plan.ServerUse {
	now := a.audit.Time.Truncate(time.Second)
	return plan.ServerUse{
		ServerID: node.ServerID, Node: node.Name, NodeType: group.NodeType, Cores: catalog.PhysicalCores(group.NodeType),
		First: now, Last: now,
	}
}

// coversGroup gives a licence that is counted by cores all of a group that migrates within itself: maintenance takes
// it to the holdback too.
func coversGroup(license fleet.Link, group *fleet.NodeGroup) bool {
	return group.Policy == fleet.MigrateWithinGroup && countsCores(license)
}

func (a *auditor) usesNow() uses {
	found := uses{}
	for i := range a.audit.Instances {
		vm := &a.audit.Instances[i]
		home := a.residences[vm.Ref]
		group := cmp.Or(a.snapshot.Group(home.Group), &fleet.NodeGroup{})
		for _, license := range licensesOf(vm) {
			found.of(license).vms++
			for _, node := range group.Nodes {
				if node.Name == home.Node || coversGroup(license, group) {
					found.of(license).add(a.serverNow(group, node))
				}
			}
		}
	}
	return found
}

// countLicensedCores counts every node that the affinities of such licences' VMs allow, as a purchase does.
func (a *auditor) countLicensedCores() (cores int) {
	isCounted := map[placement.NodeRef]bool{}
	for i := range a.audit.Instances {
		vm := &a.audit.Instances[i]
		if !slices.ContainsFunc(vm.Licenses, countsCores) {
			continue
		}
		for _, ref := range vm.Room.Groups {
			group := a.snapshot.Group(ref)
			for _, node := range placement.MatchingNodes(group, vm.Before.Affinities) {
				if node.Node != "" && !isCounted[node] {
					cores, isCounted[node] = cores+catalog.PhysicalCores(group.NodeType), true
				}
			}
		}
	}
	return cores
}
