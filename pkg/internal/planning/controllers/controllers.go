// Package controllers plans the moves of instance templates, managed groups and GKE pools.
package controllers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// VMPrototype is the VMs that a template, group or pool will make.
type VMPrototype struct {
	Snapshot *fleet.Snapshot
	VM       fleet.VM
	Zones    []string
}

// Resolve sets the resource's settings before and after. Of several node
// groups, it keeps those that are in the resource's zones.
func (m VMPrototype) Resolve(r *plan.Resource) {
	want, machine := r.Want, fleet.Machine{}
	inZones := slices.DeleteFunc(slices.Clone(want.NodeGroups), func(name string) bool {
		serves := func(g *fleet.NodeGroup) bool { return g.Name == name && slices.Contains(m.Zones, g.Zone) }
		return !slices.ContainsFunc(m.Snapshot.AllGroups(), serves)
	})
	if len(inZones) > 0 {
		want.NodeGroups = inZones
	}
	if len(m.Zones) > 0 {
		machine = m.Snapshot.Machines[m.VM.MadeIn(r.Project, m.Zones[0]).MachineKey()].Value
	}
	r.MachineType, r.NoAutomaticRestart, r.Findings = m.VM.MachineType, m.VM.NoAutomaticRestart, diag.Findings{}
	r.Before, r.After = m.VM.Settings, want.Apply(m.VM.Settings, r.Project, machine)
	if m.VM.Labels[rules.TerraformLabel] == "true" || r.TerraformAddress != "" {
		r.Add(diag.New(diag.TerraformManaged, diag.Warning, "Terraform manages this, and its next apply may undo the move.",
			"Prefer making the change in Terraform; `--format terraform` prints the block."))
	}
}

var derivedSuffix = regexp.MustCompile(`-st-[0-9a-f]{6}$`)

// CopyName is the same for the same source and change, so that running a
// command again finds the copy that it made.
func CopyName(source string, after fleet.Settings, longest int) string {
	sum := sha256.Sum256([]byte(source + " " + after.String()))
	return fleet.DerivedName(derivedSuffix.ReplaceAllString(source, ""), fmt.Sprintf("-st-%x", sum[:3]), longest)
}

// need is a number of VMs in each zone that must, or should, have room.
type need struct {
	perZone  int
	why      string
	severity diag.Severity
}

// fit runs the VM rules in each zone, and finds room for each need in turn.
// members are replaced one by one; with surge each holds its room until then.
func (m VMPrototype) fit(r *plan.Resource, members []fleet.Member, surge bool, needs ...need) (loads []plan.NodeLoad) {
	zones := m.Zones
	if len(zones) == 0 {
		zones = []string{""}
	}
	for _, zone := range zones {
		vm := m.VM.MadeIn(r.Project, zone)
		findings, groups := rules.Check(&rules.Move{Snapshot: m.Snapshot, VM: vm, Want: r.Want, After: r.After, Action: plan.Offline})
		r.Add(findings...)
		machine := m.Snapshot.Machines[vm.MachineKey()]
		if len(groups) == 0 || machine.Err != nil {
			continue
		}
		room := placement.Need{Shape: machine.Value.Shape(vm.Traits, r.After.MinNodeCPUs), Affinities: r.After.Affinities}
		room.Groups = fleet.RefsOfGroups(groups)
		r.Add(move.LaterStartsUnread(m.Snapshot, room.Groups, r.Want.Consent)...)
		inZone := slices.DeleteFunc(slices.Clone(members), func(member fleet.Member) bool { return member.Zone != zone })
		laterStarts := m.laterStartsBesides(r, members, room.Groups)
		around := placement.GroupsAround(m.Snapshot, room.Groups, laterStarts)
		keptForLater, _ := placement.RoomHeldOn(around, laterStarts)
		for k, n := range needs {
			items := make([]placement.Item, n.perZone)
			for i := range items {
				items[i] = placement.Item{Ref: vm.Ref, To: room, Live: surge}
				if i < len(inZone) {
					items[i].Ref = inZone[i].Ref
				}
			}
			solution := placement.SolveAround(around, items, placement.Pace{Width: 1}, keptForLater, r.Want.IgnoreStoppedVMs)
			if crowding := slices.Sorted(maps.Keys(solution.Crowding)); len(crowding) > 0 && n.severity == diag.Blocker {
				r.Add(move.CrowdingFinding(solution.Crowding[crowding[0]], false, r.Want.IgnoreStoppedVMs))
			}
			if len(solution.Crowding) > 0 && !r.Want.IgnoreStoppedVMs {
				break
			}
			for _, load := range solution.Loads {
				if k == 0 && slices.Contains(room.Groups, load.Group) {
					loads = append(loads, load)
				}
			}
			if short := slices.IndexFunc(solution.Predictions, func(s placement.Prediction) bool { return s.Shortage != nil }); short >= 0 {
				r.Add(n.shortage(zone, room.Shape, solution.Predictions[short].Shortage))
				break
			}
			if grows := slices.IndexFunc(solution.Predictions, func(s placement.Prediction) bool { return s.Node == "" }); grows >= 0 && k == 0 {
				r.Add(move.AutoscaleFinding(solution.Predictions[grows].Group))
			}
		}
	}
	return loads
}

// laterStartsBesides leaves out the resource's own, whose room is what is being asked about.
func (m VMPrototype) laterStartsBesides(r *plan.Resource, members []fleet.Member, groups []fleet.Ref) []plan.LaterStart {
	isMember := func(vm fleet.Ref) bool {
		return slices.ContainsFunc(members, func(member fleet.Member) bool { return member.Ref == vm })
	}
	return slices.DeleteFunc(placement.LaterStartsOn(m.Snapshot, groups, isMember), func(laterStart plan.LaterStart) bool {
		return laterStart.Kind == fleet.ForAutoscaler && laterStart.Project == r.Project && (laterStart.Name == r.Name || laterStart.Name == r.Copy)
	})
}

func (n need) shortage(zone string, shape fleet.Shape, s *placement.Shortage) diag.Finding {
	remedy := "Choose larger nodes."
	if s.MoreNodes > 0 {
		remedy = fmt.Sprintf("%s in group %s would do.", text.Count(s.MoreNodes, "more node"), s.Group.Name)
	}
	return diag.New(diag.NoCapacity, n.severity,
		fmt.Sprintf("%s needs room for %s of %s each, for %s; %d cannot fit.", zone, text.Count(n.perZone, "VM"), shape.Describe(), n.why, s.Left), remedy)
}

// Copied says what was found under the name of a copy.
type Copied struct {
	Exists bool
	// Differences name the fields in which it is not the copy that is wanted.
	Differences []string
	// BetaSettings are those of the source. They are read only if a copy is to be made.
	BetaSettings fleet.Reading[[]string]
}

func (c Copied) check(r *plan.Resource, what string) {
	if len(c.Differences) > 0 {
		r.Add(diag.New(diag.NameTaken, diag.Blocker, fmt.Sprintf("A %s named %s exists, and differs in %s.", what, r.Copy, text.List(c.Differences, 5)),
			"Choose another name with --name, or delete that one."))
	}
}

var unreadTags = diag.New(diag.Unchecked, diag.Note, "Google may not show a template's resource manager tags, and a copy cannot have what is not shown.",
	"If the template was made with any, check the copy.")

// betaSettings blocks a copy that would lack some of its source's settings.
func betaSettings(fields fleet.Reading[[]string]) diag.Findings {
	switch {
	case fields.Err != nil:
		return diag.Findings{diag.New(diag.BetaSettings, diag.Warning,
			"The copy would lack any setting that only the beta API shows, and that could not be read: "+fields.Err.Error(),
			"`gcloud beta` describes the source. If it has such a setting, make the copy by hand.")}
	case len(fields.Value) > 0:
		return diag.Findings{diag.New(diag.BetaSettings, diag.Blocker,
			"The copy would lack "+text.List(fields.Value, 5)+", which only the beta API has.",
			"Make the copy with `gcloud beta`, with the node affinities, and give its name with --name.")}
	}
	return nil
}

// actsAs names the role that no test shows, for making VMs that run as the service account.
func actsAs(serviceAccount string) diag.Findings {
	switch serviceAccount {
	case "":
		return nil
	case "default":
		serviceAccount = "the default service account"
	}
	return diag.Findings{diag.New(diag.Permission, diag.Note,
		fmt.Sprintf("Its VMs run as %s, so whoever makes them needs %s on that account.", serviceAccount, fleet.RoleServiceAccountUser),
		"This is not tested. Without it Google refuses, with SERVICE_ACCOUNT_ACCESS_DENIED.")}
}

// Template plans the copy of a template.
func Template(m VMPrototype, r *plan.Resource, source *fleet.Template, copied Copied) {
	r.Action = plan.None
	copied.check(r, "template")
	if !copied.Exists {
		r.Action = plan.Create
		m.fit(r, nil, false)
		r.Add(rules.OwnedTemplate(source.Prototype.Ownership)...)
		r.Add(unreadTags)
		r.Add(betaSettings(copied.BetaSettings)...)
		r.Add(actsAs(source.ServiceAccount)...)
	}
}

// Drifted blocks a fresh plan of a resource that is not what the saved one approved.
func Drifted(fresh, saved *plan.Resource) {
	if (fresh.Action == plan.None || fresh.Action == plan.Restore) && fresh.ID == saved.ID {
		return
	}
	for _, change := range []struct {
		what string
		same bool
	}{
		{"it was deleted and created again", fresh.ID == saved.ID},
		{"its template is another", fresh.TemplateID == saved.TemplateID},
		{"its settings or machine type differ", fresh.Before.Equal(saved.Before) && fresh.After.Equal(saved.After) && fresh.MachineType == saved.MachineType},
		{"it has become stateful, or stateless", cmp.Or(fresh.Group, &plan.GroupChange{}).Stateful == cmp.Or(saved.Group, &plan.GroupChange{}).Stateful},
		{"it needs more than the plan showed", fresh.Action == saved.Action},
	} {
		if !change.same {
			fresh.Add(diag.New(diag.Drift, diag.Blocker, saved.Name+" has changed: "+change.what+".",
				"If a run of this plan was cut short, use `soletenant resume`, or `soletenant apply PLAN --recover` if its journal is lost. Otherwise plan again."))
			fresh.Action = plan.Blocked
			return
		}
	}
}
