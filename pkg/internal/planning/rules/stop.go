package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about what a stop loses or cannot undo, so they do
// not concern stopped VMs or live moves.

func cannotRestart(m *Move) (findings diag.Findings) {
	if !m.stops() {
		return nil
	}
	if m.VM.CustomerKey {
		remedy := "Stop the VM yourself, move it while it is stopped, and start it with its key."
		if len(m.LiveObstacles()) == 0 {
			remedy += " Or use --method live."
		}
		findings = append(findings, blocker(diag.CannotRestart, "A disk has a customer-supplied key, without which the VM cannot be started again.").
			remedy("%s", remedy)...)
	}
	if m.VM.StartRestricted {
		findings = append(findings, blocker(diag.CannotRestart, "Google has restricted starting this VM (startRestricted).").
			remedy("Ask Google Cloud Support to lift the restriction.")...)
	}
	if strings.HasPrefix(m.VM.MachineType, "ct") || strings.HasPrefix(m.VM.MachineType, "tpu") {
		findings = append(findings, blocker(diag.CannotRestart, "A TPU VM cannot be started again after a stop.").remedy("Leave it out.")...)
	}
	if end, err := time.Parse(time.RFC3339, m.VM.TerminationTime); err == nil {
		const extend = "Change or remove scheduling.terminationTime first."
		d := blocker(diag.CannotRestart, "The VM cannot be started after its termination time, %s.", m.VM.TerminationTime)
		switch left := end.Sub(m.Snapshot.Taken); {
		case left < change.UsualDowntime():
			findings = append(findings, d.remedy(extend)...)
		case left < 24*time.Hour:
			findings = append(findings, d.as(diag.Warning).remedy("Finish before then. "+extend)...)
		}
	}
	return findings
}

func diskKeys(m *Move) (findings diag.Findings) {
	if !m.stops() {
		return nil
	}
	for _, key := range m.VM.Keys {
		if version, read := m.Snapshot.Keys[key]; read {
			findings = append(findings, DiskKey(version)...)
		}
	}
	return findings.Compact()
}

// DiskKey judges the key of a VM that is to be stopped. The VM runs on whatever becomes of its key, so only a start would tell.
func DiskKey(version fleet.Reading[fleet.KeyVersion]) diag.Findings {
	switch key := version.Value; {
	case version.Err != nil:
		return diag.NotChecked("that the VM's Cloud KMS key is enabled, without which it cannot start again", version.Err, fleet.RoleKeyViewer)
	case !key.IsUsable():
		return blocker(diag.CannotRestart, "The VM could not be started again: the key of a disk, %s, is %s.", key.Name, text.Line(key.State)).
			remedy("Restore and enable that version with `gcloud kms keys versions`. If it is gone, copy the data off while the VM runs.")
	}
	return nil
}

var titaniumSSDSeries = []string{"c4", "c4a", "c4d", "c4n", "g4", "h4d", "z3", "z4d", "z4m", "a4x"}

const mostDisksKept = 48

func localSSD(m *Move) diag.Findings {
	if !m.stops() || m.VM.LocalSSDs == 0 {
		return nil
	}
	disks := fmt.Sprintf("%s (%d GB)", text.Count(m.VM.LocalSSDs, "local SSD"), m.VM.LocalSSDGB)
	switch discard := m.Want.DiscardLocalSSD; {
	case discard == nil:
		return blocker(diag.LocalSSD, "The VM has %s, and a stop must say what happens to the data.", disks).
			removedBy("--discard-local-ssd").
			remedy("Pass --discard-local-ssd=true to lose it, or --discard-local-ssd=false to have Google keep it (Preview).")
	case *discard:
		return warning(diag.LocalSSD, "The data on %s will be lost.", disks).acceptedBy("--discard-local-ssd=true").remedy("A rollback does not bring it back.")
	case slices.Contains(titaniumSSDSeries, fleet.Series(m.VM.MachineType)) || m.VM.LocalSSDs > mostDisksKept:
		return blocker(diag.LocalSSD, "Google cannot keep the data on %s of a %s across a stop.", disks, m.VM.MachineType).
			removedBy("--discard-local-ssd=true").
			remedy("Copy the data off and pass --discard-local-ssd=true.")
	}
	return warning(diag.LocalSSD, "Google will keep the data on %s across the stop. That is a Preview feature, and uses persistent disk quota.", disks).
		acceptedBy("--discard-local-ssd=false").remedy("Have a backup.")
}

// addressesUnread says why it is not known which of the VM's addresses are reserved: in its own project, and in a Shared VPC's host.
func (m *Move) addressesUnread() (own, host error) {
	for _, region := range m.VM.HostRegions() {
		host = cmp.Or(host, m.Snapshot.Addresses[region].Err)
	}
	return m.Snapshot.Addresses[m.VM.RegionPlace()].Err, host
}

func ephemeralAddress(m *Move) (findings diag.Findings) {
	if !m.stops() {
		return nil
	}
	addresses, region := m.Snapshot.Unreserved(m.VM), m.VM.RegionPlace()
	if own, host := m.addressesUnread(); cmp.Or(own, host) != nil && len(addresses) > 0 {
		findings = diag.NotChecked("whether the VM's external address is reserved or would be lost", cmp.Or(own, host), fleet.RoleViewer)
		// Reserving an address that the host project has reserved already is refused before the stop.
		if len(m.Promotions()) == 0 {
			// Only the flag for this loss accepts it.
			if m.Want.EphemeralIP == plan.Release {
				findings[0].AcceptedBy = "--ephemeral-ip release"
			} else {
				findings[0].Severity, findings[0].RemovedBy = diag.Blocker, "--ephemeral-ip"
				findings[0].Remedy += " If it is reserved, or may go, pass --ephemeral-ip release."
			}
			return findings
		}
	}
	for _, ip := range addresses {
		switch m.Want.EphemeralIP {
		case plan.Release:
			findings = append(findings, warning(diag.EphemeralIP, "External address %s (%s) will be released, and the VM will get another.", ip.Address, ip.Interface).
				acceptedBy("--ephemeral-ip release").remedy("Update DNS and allow-lists afterwards.")...)
		case plan.Promote:
			findings = append(findings, warning(diag.EphemeralIP, "External address %s (%s) will be reserved as %s.", ip.Address, ip.Interface, addressName(m.VM.Ref, ip)).
				acceptedBy("--ephemeral-ip promote").remedy("It stays reserved, and billed, until you release it.")...)
		default:
			findings = append(findings, blocker(diag.EphemeralIP, "External address %s (%s) is ephemeral, and a stop releases it.", ip.Address, ip.Interface).
				removedBy("--ephemeral-ip").
				remedy("Pass --ephemeral-ip promote to keep it as a static address, or --ephemeral-ip release to let it go.")...)
		}
	}
	if len(m.Promotions()) == 0 {
		return findings
	}
	// A refused reservation comes before the stop, so not knowing need not block.
	if err := m.Snapshot.AddressQuota[region].Err; err != nil {
		findings = append(findings, diag.NotChecked("the quota of static addresses", err, fleet.RoleViewer)...)
	}
	switch may, tested := m.Snapshot.MayReserve[region]; {
	case may.Err != nil:
		findings = append(findings, diag.NotChecked("your permission to reserve addresses", may.Err, fleet.RoleNetworkAdmin)...)
	case tested && !may.Value:
		findings = append(findings, warning(diag.Permission, "Google did not confirm compute.addresses.create, which it may not do for an address yet to be made.").
			remedy("It is in %s. Without it the reservation is refused, before the stop.", fleet.RoleNetworkAdmin)...)
	}
	return findings
}

// Promotions lists the addresses to reserve before the stop.
func (m *Move) Promotions() []plan.Promotion {
	if !m.stops() || m.Want.EphemeralIP != plan.Promote || m.Snapshot.Addresses[m.VM.RegionPlace()].Err != nil {
		return nil
	}
	var promotions []plan.Promotion
	for _, ip := range m.Snapshot.Unreserved(m.VM) {
		promotions = append(promotions, plan.Promotion{Name: addressName(m.VM.Ref, ip), ExternalIP: ip})
	}
	return promotions
}

// addressName is the same for the same VM and address, so reserving twice is harmless.
func addressName(vm fleet.Ref, ip fleet.ExternalIP) string {
	sum := sha256.Sum256([]byte(vm.String() + " " + ip.Address))
	return fleet.DerivedName(vm.Name, fmt.Sprintf("-ip-%x", sum[:4]), fleet.LongestName)
}

func nextHop(m *Move) (findings diag.Findings) {
	if !m.stops() || !m.VM.Forwards {
		return nil
	}
	var names []string
	for _, project := range m.VM.NetworkProjects() {
		routes := m.Snapshot.Routes[project]
		if routes.Err != nil {
			findings = append(findings, diag.NotChecked("whether routes of project "+project+" go through the VM", routes.Err, fleet.RoleViewer)...)
		}
		for _, route := range routes.Value {
			if route.GoesThrough(m.VM) {
				names = append(names, route.Name)
			}
		}
	}
	if len(names) == 0 {
		return findings
	}
	return append(findings, warning(diag.NextHop, "The VM is the next hop of %s, with no traffic while it is down: %s.", text.Count(len(names), "route"), text.List(names, 5)).
		remedy("Give the traffic another route first. It may include this machine's way to Google.")...)
}

func gracefulShutdown(m *Move) diag.Findings {
	if !m.stops() || m.VM.GracefulShutdown == 0 {
		return nil
	}
	return note(diag.GracefulShutdown, "Graceful shutdown can hold up the stop for %s.", text.Duration(m.VM.GracefulShutdown)).
		remedy("The step timeout and the estimate allow for it.")
}

func hardStop(m *Move) diag.Findings {
	if !m.stops() || !m.VM.SkipsShutdown {
		return nil
	}
	return warning(diag.HardStop, "The VM has skipGuestOsShutdown, so the stop cuts its power, and data that is not yet written is lost.").
		remedy("Stop its services and sync its disks in a --pre-stop hook.")
}

func runDuration(m *Move) diag.Findings {
	if !m.stops() || m.VM.MaxRunDuration == 0 {
		return nil
	}
	return note(diag.RunDuration, "The VM has a maxRunDuration of %s, which begins again with its start.", text.Duration(m.VM.MaxRunDuration)).
		remedy("Its planned stop or deletion comes that much later. Tell its owner if that matters.")
}
