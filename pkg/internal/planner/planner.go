// Package planner turns a snapshot and a request into a plan. It does no I/O
// and reads no clock, so a dry run and a real run agree.
package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/preflight"
)

// Subject is one VM to plan for.
type Subject struct {
	fleet.Ref
	Want             plan.Want
	Stage            int
	Wave, HAGroup    string
	TerraformAddress string
	// Where starts a message about the line of a file that asked for the VM.
	Where string
	// Elsewhere lists, for a VM that does not exist, the zones that have one of its name.
	Elsewhere []string
	// Prior is the approved entry that is being checked again, or rolled back.
	Prior *plan.Entry
	// Owed is the power state to return the VM to, if a run left it in mid-move.
	Owed fleet.Status
	// MovedAt is when the run that is being rolled back last wrote to the VM.
	MovedAt time.Time
}

// Purpose says how subjects relate to their prior entries.
type Purpose int

// The purposes.
const (
	// Fresh plans from what the user asked.
	Fresh Purpose = iota
	// Recheck holds each VM to its prior entry.
	Recheck
	// Reverse undoes each prior entry.
	Reverse
	// Survey asks whether each VM could move to any nodes.
	Survey
)

// Request is everything that a plan depends on besides the snapshot.
type Request struct {
	Purpose  Purpose
	Subjects []Subject
	ForRun   bool
	// Header supplies the plan's endpoint, pace, hooks, reason and HA groups.
	Header plan.Plan
}

// Plan checks every VM, orders the moves and estimates them. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request Request) (*plan.Plan, error) {
	backwards := request.Purpose == Reverse
	p, err := arrange(snapshot, request, func([]plan.Entry) turnOrder { return byWave(backwards) })
	if err != nil {
		return nil, err
	}
	if backwards && shortOfRoom(p) > 0 {
		// Each VM had room where it was until the next one moved, so the exact reverse may fit where no other order does.
		request.Subjects = slices.Clone(request.Subjects)
		slices.SortStableFunc(request.Subjects, func(a, b Subject) int { return b.MovedAt.Compare(a.MovedAt) })
		reversed, err := arrange(snapshot, request, asListed)
		if err != nil {
			return nil, err
		}
		if shortOfRoom(reversed) < shortOfRoom(p) {
			p = reversed
		}
	}
	checkPartners(snapshot, p, backwards)
	checkInstanceGroups(snapshot, p)
	checkTerraformSiblings(snapshot, p)
	estimate(snapshot, p)
	return p, nil
}

func arrange(snapshot *fleet.Snapshot, request Request, orderOf func([]plan.Entry) turnOrder) (p *plan.Plan, err error) {
	p = request.Header.Header()
	if p.Instances, err = Check(snapshot, request); err != nil {
		return nil, err
	}
	checkAddressQuota(snapshot, p)
	place(snapshot, p, orderOf(p.Instances))
	return p, nil
}

func shortOfRoom(p *plan.Plan) (entries int) {
	for i := range p.Instances {
		if slices.Contains(p.Instances[i].Findings.Blockers(), string(plan.NoCapacity)) {
			entries++
		}
	}
	return entries
}

// Check runs the rules on every VM, without placement.
func Check(snapshot *fleet.Snapshot, request Request) ([]plan.Entry, error) {
	c := checker{snapshot: snapshot, request: request, seats: fleet.Seats(snapshot.AllGroups()), heldHAGroups: map[string]plan.Findings{}}
	entries := make([]plan.Entry, len(request.Subjects))
	for i, subject := range request.Subjects {
		entries[i] = plan.Entry{
			Ref: subject.Ref, Want: subject.Want, Stage: subject.Stage, Wave: subject.Wave, HAGroup: subject.HAGroup,
			TerraformAddress: subject.TerraformAddress, Position: i + 1, Findings: plan.Findings{},
		}
		if err := c.check(&entries[i], subject); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

type checker struct {
	snapshot     *fleet.Snapshot
	request      Request
	seats        map[fleet.Ref]fleet.Seat
	heldHAGroups map[string]plan.Findings
}

func (c *checker) check(e *plan.Entry, subject Subject) error {
	vm := c.snapshot.VMs[subject.Ref]
	if prior := subject.Prior; prior != nil && prior.Action == plan.Blocked {
		// What was shown as blocked was not approved, even if it could move by now.
		*e = *prior
		return nil
	}
	if vm == nil {
		e.Add(subject.NotFound())
		return nil
	}
	e.ID, e.Status, e.Traits, e.ExternalIPs, e.Before, e.After = vm.ID, vm.Status, vm.Traits, vm.ExternalIPs, vm.Settings, vm.Settings
	e.Whereabouts = plan.At(c.seats[vm.Ref])
	e.GracefulSeconds, e.NoAutomaticRestart = int(vm.GracefulShutdown.Seconds()), vm.NoAutomaticRestart

	switch c.request.Purpose {
	case Fresh, Survey:
		var err error
		if e.After, err = c.resolve(vm, e.Want); err != nil {
			return err
		}
	case Recheck:
		recheck(e, subject, vm)
	case Reverse:
		reverse(e, subject, vm)
	}
	e.Add(preflight.Claimed(c.snapshot, vm)...)
	if e.Action != plan.Blocked && c.alreadyRight(e, vm) {
		e.Action = plan.None
		return nil
	}
	if run := c.snapshot.TakenBy[e.String()]; run != "" {
		e.Add(plan.TakenFinding(run))
	}
	if e.Action == plan.Blocked {
		return nil
	}
	c.applyRules(e, vm)
	e.Add(c.claimsOnHAGroup(e)...)
	if (e.Action == plan.Restart || e.Action == plan.Live) && !e.Down {
		e.Add(preflight.PartnerLeftDown(c.snapshot, e.Ref, c.request.Header.HAGroups[e.HAGroup])...)
	}
	return nil
}

// claimsOnHAGroup blocks a VM that would be taken out of service while another run holds a partner.
func (c *checker) claimsOnHAGroup(e *plan.Entry) plan.Findings {
	if !e.Item().NeedsPartners() || e.Down {
		return nil
	}
	findings, known := c.heldHAGroups[e.HAGroup]
	if !known {
		findings = preflight.ClaimedPartner(c.snapshot, c.request.Header.HAGroups[e.HAGroup])
		c.heldHAGroups[e.HAGroup] = findings
	}
	return findings
}

func (c *checker) alreadyRight(e *plan.Entry, vm *fleet.VM) bool {
	if c.request.Purpose == Survey {
		return vm.SoleTenant()
	}
	halfUnknown := c.request.Purpose == Fresh && e.Want.Minimum.Half && c.snapshot.Machines[vm.MachineKey()].Err != nil
	return vm.Settings.Equal(e.After) && !e.Down && !halfUnknown
}

func (c *checker) applyRules(e *plan.Entry, vm *fleet.VM) {
	move := &preflight.Move{
		Snapshot: c.snapshot, VM: vm, Want: e.Want, After: e.After, Down: e.Down, Action: plan.Restart,
		ForRun: c.request.ForRun, AnyNodes: c.request.Purpose == Survey, InTerraformState: e.TerraformAddress != "",
	}
	switch {
	case e.Status == fleet.Stopped:
		move.Action = plan.Offline
	case e.Down:
	case e.Want.Method == plan.MethodLive, e.Want.Method == plan.MethodAuto && len(move.LiveObstacles()) == 0:
		move.Action = plan.Live
	}
	findings, groups := preflight.Check(move)
	if e.Down {
		// Blocking would only leave the VM down; if its start fails it is put back.
		for i := range findings {
			if findings[i].Severity == plan.Blocker && findings[i].Code != plan.Permission {
				findings[i].Severity = plan.Warning
			}
		}
	}
	e.Action, e.Reserve = move.Action, move.Promotions()
	e.Add(findings...)
	if c.request.Purpose == Reverse && e.Action == plan.Restart && !e.After.SoleTenant() {
		e.Add(plan.Finding{Code: plan.SharedHosts, Severity: plan.Warning,
			Message: "Room on shared hosts is not reserved, so the start can meet a stockout.",
			Remedy:  "The start is then retried, and failing that the VM returns to its node."})
	}

	machine := c.snapshot.Machines[vm.MachineKey()]
	if machine.Err != nil {
		return
	}
	e.Room = plan.Room{Shape: machine.Value.Shape(vm.Traits, e.After.MinNodeCPUs)}
	for _, group := range groups {
		e.Room.Groups = append(e.Room.Groups, group.Ref)
	}
	if seat, seated := c.seats[vm.Ref]; seated {
		e.Room.Home, e.Room.HomeShape = seat.Group, machine.Value.Shape(vm.Traits, vm.MinNodeCPUs)
	}
}

// resolve works out the settings that a request gives one VM.
func (c *checker) resolve(vm *fleet.VM, want plan.Want) (fleet.Settings, error) {
	if len(want.NodeGroups) > 1 {
		var inZone []string
		for _, group := range c.snapshot.Groups[cmp.Or(want.NodeProject, vm.Project)].Value {
			if group.Zone == vm.Zone && slices.Contains(want.NodeGroups, group.Name) {
				inZone = append(inZone, group.Name)
			}
		}
		if len(inZone) > 1 {
			return fleet.Settings{}, fleet.BadInput("--node-group takes one group for each zone, but %s are in %s. Name one of them, or give each VM its own in a batch file.",
				strings.Join(inZone, " and "), vm.Zone)
		}
		if len(inZone) == 1 {
			want.NodeGroups = inZone
		}
	}
	return want.Apply(vm.Settings, vm.Project, c.snapshot.Machines[vm.MachineKey()].Value), nil
}

// NotFound blocks a subject that does not exist.
func (subject Subject) NotFound() plan.Finding {
	finding := plan.NotFoundFinding()
	if len(subject.Elsewhere) > 0 {
		finding.Message = fmt.Sprintf("There is no such VM in %s, but there is one in %s.", cmp.Or(subject.Zone, "the zones given"), strings.Join(subject.Elsewhere, " and "))
		finding.Remedy = "If that is the one, write ZONE/NAME, or add a zone column. A bare name means gcloud's default zone."
	}
	return finding
}
