package managedgroup

import (
	"context"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

type mover struct{ *resource.Job }

// read gets the group, and an error as well if it is at no point of its planned move.
func (m mover) read(ctx context.Context) (*fleet.ManagedGroup, error) {
	g, err := m.Compute.ManagedGroup(ctx, m.Planned.Link)
	if fleet.ClassOf(err) == fleet.NotFound {
		return nil, m.Drift("it no longer exists")
	}
	if err != nil {
		return nil, err
	}
	if drift := controllers.GroupDrift(m.Approved, g); drift != "" {
		return g, m.Drift(drift)
	}
	return g, nil
}

func (m mover) Inspect(ctx context.Context) error {
	g, err := m.read(ctx)
	if err != nil || m.Action != plan.Replace {
		return err
	}
	target := m.Planned.CopyLink()
	if m.Direction == journal.Back {
		target = m.Planned.Template
	}
	return m.refuseToReplaceHost(g, target)
}

// refuseToReplaceHost is for a roll that goes on without a fresh plan, perhaps from another machine.
func (m mover) refuseToReplaceHost(g *fleet.ManagedGroup, target fleet.Link) error {
	if rules.OwnMember(m.Host, m.Consented(), g, target).Block() {
		return engine.Because(journal.NotApproved, "soletenant is running on one of its members (use another machine, or --allow-stop own-vm)")
	}
	return nil
}

// uses reports whether a link means the template, which it may name by id.
func (m mover) uses(link, template fleet.Link) bool {
	return link == template || template == m.Planned.Template && link == template.Sibling(m.Planned.TemplateID)
}

func (m mover) Move(ctx context.Context) (remark string, err error) {
	remark, err = m.move(ctx)
	if !resource.IsDrift(err) || m.BorrowedSettings.Policy == nil {
		return remark, err
	}
	// The roll is abandoned, and the policy is not ours to keep.
	if failure := m.giveBack(ctx, keepTemplate, false); failure != nil {
		return "", engine.Unknown(err.Error()+"; and its update policy could not be given back", failure)
	}
	return "", fmt.Errorf("%w%s", err, m.borrowedRemark())
}

var errNeedsRoll = engine.Because(journal.NotApproved, "members have the new template, and going back replaces them: use `soletenant rollback` with --allow-replace")

func (m mover) move(ctx context.Context) (remark string, err error) {
	r, back := m.Planned, m.Direction == journal.Back
	g, err := m.read(ctx)
	if err != nil {
		return "", err
	}
	target, settings := r.CopyLink(), r.After
	if back {
		target, settings = r.Template, r.Before
	}
	if m.Continues && m.hasPointed() && !m.uses(g.Templates[0], target) {
		return "", m.Drift("someone has given it template " + g.Templates[0].Name())
	}
	if !back {
		if err := resource.EnsureTemplateCopy(ctx, m.Job); err != nil {
			return "", err
		}
	}
	rolls := m.Action == plan.Replace
	if rolls {
		if err := m.roll(ctx, g, target); err != nil {
			return "", err
		}
	}
	if err := m.giveBack(ctx, target, false); err != nil {
		return "", err
	}
	switch {
	case rolls, !back && r.Group.Rollout == plan.RolloutReplace:
		return "", m.verifyMembers(ctx, settings)
	case !back:
		return "its members are as they were" + m.borrowedRemark(), nil
	}
	// A roll that nobody saw begin may have reached some members.
	if g, err = m.read(ctx); err == nil && controllers.NeedsRollingBack(r, g) {
		err = errNeedsRoll
	}
	return "", err
}

// hasPointed reports whether an earlier command has set the template that this direction leads to.
func (m mover) hasPointed() bool {
	return slices.ContainsFunc(m.Track().Steps, func(s journal.Step) bool {
		return s.Name != plan.CopyTemplate && s.Succeeded() && s.Undo == (m.Direction == journal.Back)
	})
}

func (m mover) borrowedRemark() string {
	if m.BorrowedSettings.Policy == nil {
		return ""
	}
	return ", and its update policy is kept OPPORTUNISTIC, since its own, PROACTIVE, would replace members unwatched"
}

// keepTemplate stands for whatever templates the group has.
const keepTemplate fleet.Link = ""

// patch is a write of a group's policy, and perhaps of its template.
type patch struct {
	step     plan.Step
	template fleet.Link
	// policy works out what to write from the owner's policy.
	policy func(g *fleet.ManagedGroup, owners rawjson.Object) rawjson.Object
}

// apply makes a patch, and keeps the borrowed setting on record before and after.
func (m mover) apply(ctx context.Context, p patch) error {
	var g *fleet.ManagedGroup
	var owners, wanted rawjson.Object
	var original []byte
	step := engine.Step{Name: p.step, Detail: p.template.Name(), Scope: m.Planned.Place()}
	step.Rescues = p.step == plan.RestorePolicy && (m.BorrowedSettings.Policy != nil && m.BorrowedSettings.Policy.Rolling || p.template == keepTemplate)
	step.Took = func(ctx context.Context) (took bool, err error) {
		if g, err = m.read(ctx); err != nil && (p.template != keepTemplate || !resource.IsDrift(err)) {
			return false, err
		}
		if g == nil || g.ID != m.Planned.ID {
			// The group that the policy belonged to is gone.
			g = nil
			return true, nil
		}
		if owners, err = ownersPolicy(g, m.BorrowedSettings.Policy); err != nil {
			return false, err
		}
		wanted = p.policy(g, owners)
		original, err = owners.JSON()
		return (p.template == keepTemplate || m.uses(g.Templates[0], p.template)) && hasPolicy(g, wanted), err
	}
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		// A link that means the template is kept as it is written, or the group would see a new version.
		if m.uses(g.Templates[0], p.template) {
			return m.Compute.PatchGroup(ctx, g, g.Templates[0], wanted, intent)
		}
		return m.Compute.PatchGroup(ctx, g, p.template, wanted, intent)
	}
	// record notes what the patch borrows. Until it has been read back, the group may also have what an earlier one set.
	record := func(earlier *journal.BorrowedPolicy) {
		setting := journal.BorrowedPolicy{GroupID: m.Planned.ID, Owners: original, Stateful: m.Approved.Group.Stateful}
		if g != nil {
			setting.Rolling = p.step == plan.BeginRoll
			setting.Paused = !setting.Rolling && wanted[typeField] != owners[typeField]
		}
		if earlier != nil && earlier.Rolling && !setting.Rolling {
			setting.Rolling, setting.Stateful = true, earlier.Stateful
		}
		setting.Paused = setting.Paused || earlier != nil && earlier.Paused
		m.BorrowedSettings.Policy = nil
		if setting.Rolling || setting.Paused {
			m.BorrowedSettings.Policy = &setting
		}
		m.RecordBorrowed()
	}
	err := m.Ensure(ctx, step, func() { record(m.BorrowedSettings.Policy) })
	if err == nil {
		record(nil)
	}
	return err
}

// giveBack points the group at a template, with its owner's policy. That stays
// paused where it would replace members with one of our templates unwatched.
func (m mover) giveBack(ctx context.Context, target fleet.Link, pause bool) error {
	policy := func(g *fleet.ManagedGroup, owners rawjson.Object) rawjson.Object {
		wanted := target
		if target == keepTemplate && len(g.Templates) == 1 && g.Templates[0] == m.Planned.CopyLink() {
			wanted = g.Templates[0]
		}
		if _, behind := m.progress(g, wanted); pause || wanted != keepTemplate && behind > 0 {
			return paused(owners)
		}
		return owners
	}
	return m.apply(ctx, patch{step: plan.RestorePolicy, template: target, policy: policy})
}

// progress counts the members that are running with the template, and those that are not meant to have it yet.
func (m mover) progress(g *fleet.ManagedGroup, template fleet.Link) (done, behind int) {
	for _, member := range g.Members {
		if !m.uses(member.Template, template) {
			behind++
		} else if member.Settled {
			done++
		}
	}
	return done, behind
}
