package request

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file holds a row against the VM that was found for it. A listing seldom names its project, and projects have namesakes.

// Listed is what a row says of its VM besides where it is.
type Listed struct {
	ID, ProjectName, Region, MachineType string
	Stopped                              bool
	InternalIPs, ExternalIPs             []string
}

var (
	// longID is too long for a ticket's number, or a row's.
	longID      = regexp.MustCompile(`^\d{17,20}$`)
	ipv4Address = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}\b`)
)

// listedIn keeps only the region of a row that names its project, since the rest may merely be out of date.
func listedIn(cells record, namesProject bool) *Listed {
	var listed Listed
	if named := strings.ToLower(cmp.Or(cells[region], cells[location])); googleZone.MatchString(named + "-a") {
		listed.Region = named
	}
	if !namesProject {
		listed.ProjectName = cells[projectName]
		listed.Stopped = strings.EqualFold(cells[status], string(fleet.Stopped)) || strings.EqualFold(cells[status], "stopped")
		listed.InternalIPs = ipv4Address.FindAllString(cells[internalIP], -1)
		listed.ExternalIPs = ipv4Address.FindAllString(cells[externalIP], -1)
		if longID.MatchString(cells[listedID]) {
			listed.ID = cells[listedID]
		}
		if name := strings.ToLower(cells[typeLink]); machineType.MatchString(name) || strings.HasPrefix(name, "custom (") {
			listed.MachineType = name
		}
	}
	if reflect.ValueOf(listed).IsZero() {
		return nil
	}
	return &listed
}

// addressColumn says which column an address with no heading is from.
func addressColumn(address netip.Addr) Column {
	if address.IsPrivate() {
		return internalIP
	}
	return externalIP
}

// Contradiction refuses a VM that has the row's name, but is not the one that was listed.
// What a move changes counts only if the row does not ask for that change, and not at all for a command that only looks.
func (r Row) Contradiction(vm *fleet.VM, onlyLooks bool) error {
	if r.Listed == nil {
		return nil
	}
	has, isSaid := r.Listed.identityDiffers(vm)
	if has == "" && !onlyLooks {
		has, isSaid = r.stateDiffers(vm)
	}
	if has == "" {
		return nil
	}
	return fmt.Errorf("%s of project %s %s, and the row says %s. If the row is about another project, pass --project. "+
		"If it is about this one, correct it, or add a `project` column", r.Name, r.Project, has, isSaid)
}

func (l *Listed) identityDiffers(vm *fleet.VM) (has, isSaid string) {
	// A spreadsheet keeps only the first digits of a long number.
	const keptDigits = 14
	switch {
	case l.ID != "" && !strings.HasPrefix(vm.ID, l.ID[:keptDigits]):
		return "has the id " + vm.ID, l.ID
	case l.ProjectName != "" && !couldName(l.ProjectName, vm.Project):
		return "was found", "that its project is " + text.Quote(l.ProjectName)
	case l.Region != "" && l.Region != vm.Region():
		return "is in " + vm.Zone, l.Region
	case len(l.InternalIPs) > 0 && !hasAnyOf(vm, l.InternalIPs):
		return "has the internal address " + cmp.Or(vm.InternalIP, "(none)"), l.InternalIPs[0]
	}
	return "", ""
}

func (r Row) stateDiffers(vm *fleet.VM) (has, isSaid string) {
	l, want := r.Listed, r.Want
	isConverted := want.MachineType == vm.MachineType || want.MachineSeries == fleet.Series(vm.MachineType)
	// gcloud's table describes a custom type in words.
	areBothCustom := strings.HasPrefix(l.MachineType, "custom (") && strings.Contains(vm.MachineType, "custom-")
	isSameType := l.MachineType == vm.MachineType || areBothCustom
	keepsAddress := vm.Status == fleet.Running && want.EphemeralIP != plan.Release
	switch {
	case l.MachineType != "" && !isSameType && !isConverted:
		return "is of type " + vm.MachineType, l.MachineType + " (a new type goes in `new_machine_type`)"
	case len(l.ExternalIPs) > 0 && keepsAddress && !hasAnyOf(vm, l.ExternalIPs):
		return "does not have that external address", l.ExternalIPs[0]
	case l.Stopped && vm.Status == fleet.Running:
		return "is running", "that it is stopped"
	}
	return "", ""
}

// couldName reports whether a project's display name could have given its id, to which Google may add a number.
func couldName(name, id string) bool {
	rest, matches := strings.CutPrefix(squash(id), squash(name))
	const addedDigits = 6
	return matches && (rest == "" || len(rest) == addedDigits && strings.Trim(rest, "0123456789") == "")
}

func hasAnyOf(vm *fleet.VM, addresses []string) bool {
	return slices.ContainsFunc(vm.Interfaces, func(nic fleet.Interface) bool { return slices.Contains(addresses, nic.Address) }) ||
		slices.ContainsFunc(vm.ExternalIPs, func(ip fleet.ExternalIP) bool { return slices.Contains(addresses, ip.Address) })
}
