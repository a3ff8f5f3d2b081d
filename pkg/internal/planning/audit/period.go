package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file joins the logs of a period with today's nodes.

// stay is a VM's time on one server.
type stay struct {
	serverID string
	from, to time.Time
}

// unknownServer begins what stands for the id of a server that no entry names.
const unknownServer = "unknown-of-"

// auditPeriod leaves out each licence that depends on a log which could not be read, since today's figure must not pass for the period's.
func (a *auditor) auditPeriod(history *fleet.ServerHistory) *plan.AuditedPeriod {
	period := &plan.AuditedPeriod{From: history.From.UTC().Truncate(time.Second), Notes: notesOn(history)}
	found, servers, eventsOf := a.usesNow(), a.knownServers(history), map[string][]fleet.ServerEvent{}
	byTime := func(x, y fleet.ServerEvent) int { return x.At.Compare(y.At) }
	for _, event := range slices.SortedStableFunc(slices.Values(history.Events), byTime) {
		eventsOf[event.VMID] = append(eventsOf[event.VMID], event)
	}
	count := func(license fleet.Link, stays []stay) {
		for _, one := range stays {
			server := servers[one.serverID]
			server.ServerID = one.serverID
			server.First, server.Last = one.from.UTC().Truncate(time.Second), one.to.UTC().Truncate(time.Second)
			found.of(license).add(server)
		}
	}
	for i := range a.audit.Instances {
		audited := &a.audit.Instances[i]
		vm := a.snapshot.VMs[audited.Ref]
		if vm == nil {
			continue
		}
		err := cmp.Or(history.Unread[vm.Project], history.Unread[vm.Affinities.Owner(vm.Project)])
		if err != nil && len(audited.Licenses) > 0 {
			period.Unknown = append(period.Unknown, audited.Licenses...)
			audited.Add(diag.NotChecked("which servers its licences have used in the period", err, fleet.RoleLogViewer)...)
		}
		stays := within(history.From, a.staysOf(vm, eventsOf[vm.ID], history))
		for _, license := range licensesOf(audited) {
			count(license, stays)
		}
	}
	for id := range history.Deleted {
		if stays := within(history.From, a.staysOf(&fleet.VM{}, eventsOf[id], history)); len(stays) > 0 {
			count(plan.OfDeletedVMs, stays)
			found.of(plan.OfDeletedVMs).vms++
		}
	}
	period.Unknown = slices.Compact(slices.Sorted(slices.Values(period.Unknown)))
	maps.DeleteFunc(found, func(license fleet.Link, _ *use) bool { return slices.Contains(period.Unknown, license) })
	period.Notes = append(period.Notes, a.notesOnGroupsLeft(found)...)
	period.Licenses = found.licenseUses(true)
	isInPart := func(use plan.LicenseUse) bool { return use.Uncounted > 0 }
	period.IsComplete = len(history.Unread) == 0 && !slices.ContainsFunc(period.Licenses, isInPart)
	return period
}

// notesOnGroupsLeft names the groups that a licence covered whole, and has left. Nothing says which servers those had then.
func (a *auditor) notesOnGroupsLeft(found uses) (notes []string) {
	for _, license := range slices.Sorted(maps.Keys(found)) {
		isUsed := func(node fleet.Node) bool { return found[license].has(node.ServerID) }
		isUnused := func(node fleet.Node) bool { return !isUsed(node) }
		for _, group := range a.snapshot.AllGroups() {
			if coversGroup(license, group) && slices.ContainsFunc(group.Nodes, isUsed) && slices.ContainsFunc(group.Nodes, isUnused) {
				notes = append(notes, "Licence "+license.Name()+" has left group "+group.Name+
					", of which only the servers that it ran on are counted, and no holdback.")
			}
		}
	}
	return notes
}

func notesOn(history *fleet.ServerHistory) (notes []string) {
	if len(history.Unread) == 0 {
		notes = []string{"This is from the logs of " + text.List(history.Projects, 5) +
			". If the VMs have been on another project's nodes, add that to --projects."}
	}
	if projects := slices.Sorted(maps.Keys(history.Unread)); len(projects) > 0 {
		notes = append(notes, "The logs of "+text.List(projects, 5)+
			" could not be read, so what their VMs have used in the period is not known: "+
			strings.TrimSuffix(history.Unread[projects[0]].Error(), ".")+".")
	}
	if history.EndsUnread != nil {
		notes = append(notes, "When VMs were stopped could not be read, so each counts as on a server until it was next placed: "+
			strings.TrimSuffix(history.EndsUnread.Error(), ".")+".")
	}
	return notes
}

// knownServers takes a server's type from today's nodes, or else from any entry that has it.
func (a *auditor) knownServers(history *fleet.ServerHistory) map[string]plan.ServerUse {
	servers := map[string]plan.ServerUse{}
	for _, event := range history.Events {
		nodeType := cmp.Or(event.NodeType, servers[event.ServerID].NodeType)
		servers[event.ServerID] = plan.ServerUse{ServerID: event.ServerID, NodeType: nodeType, Cores: catalog.PhysicalCores(nodeType)}
	}
	for _, group := range a.snapshot.AllGroups() {
		for _, node := range group.Nodes {
			servers[node.ServerID] = a.serverNow(group, node)
		}
	}
	return servers
}

// staysOf takes a VM's events in order. A stay ends with the next of them, and the last with what the VM shows today.
func (a *auditor) staysOf(vm *fleet.VM, events []fleet.ServerEvent, history *fleet.ServerHistory) (stays []stay) {
	now, today := a.audit.Time, a.residences[vm.Ref].ServerID
	for i, event := range events {
		one := stay{event.ServerID, event.At, event.At}
		switch {
		case event.ServerID == "":
			continue
		case i+1 < len(events):
			one.to = events[i+1].At
		case event.ServerID == today:
			return append(stays, stay{today, event.At, now})
		case vm.LastStop.After(event.At):
			one.to = vm.LastStop
		case today != "":
			// It has moved with no entry, as a live move may, and nothing says when.
			return append(stays, stay{event.ServerID, event.At, now}, stay{today, now, now})
		case history.EndsUnread != nil:
			one.to = now
		}
		stays = append(stays, one)
	}
	if today != "" {
		return append(stays, stay{today, cmp.Or(vm.LastStart, now), now})
	}
	if len(stays) == 0 && vm.SoleTenant() && vm.LastStart.Before(now.Add(-fleet.LogsAreKept)) {
		// Its last run began before the oldest entry that is kept.
		return []stay{{unknownServer + vm.Name, vm.LastStart, vm.LastStop}}
	}
	return stays
}

// within cuts the stays to the period.
func within(from time.Time, stays []stay) []stay {
	stays = slices.DeleteFunc(stays, func(one stay) bool { return one.to.Before(from) })
	for i := range stays {
		if stays[i].from.Before(from) {
			stays[i].from = from
		}
	}
	return stays
}
