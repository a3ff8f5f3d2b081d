package managedgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

// roll has the group replace its members. One that stalls is paused: left alone
// it would retry for ever, and nobody would be watching when it succeeded.
func (m mover) roll(ctx context.Context, g *fleet.ManagedGroup, target fleet.Link) error {
	began := time.Now()
	pointed := m.uses(g.Templates[0], target)
	if done, _ := m.progress(g, target); pointed && done == len(g.Members) && g.Stable {
		return nil
	}
	if err := m.beginRoll(ctx, g, target); err != nil {
		return err
	}
	stall := m.watch(ctx, target)
	if stall == nil || resource.IsDrift(stall) {
		return stall
	}
	if err := m.giveBack(ctx, target, true); resource.IsDrift(err) {
		return err
	} else if err != nil {
		return engine.Unknown(stall.Error()+"; and the roll could not be paused, so it goes on", err)
	}
	remark := m.borrowedRemark()
	if complaints := m.groupErrors(ctx, began); len(complaints) > 0 {
		remark += ". The group reports: " + strings.Join(complaints, " ")
	}
	return fmt.Errorf("%w, so the roll is paused%s", stall, remark)
}

// goesMemberByMember reports whether the group's own roll would take several members of a stateful service down at once.
func goesMemberByMember(g *fleet.ManagedGroup) bool { return g.Stateful && len(g.Zones) > 1 }

func (m mover) beginRoll(ctx context.Context, g *fleet.ManagedGroup, target fleet.Link) error {
	isRolling := g.Proactive && m.BorrowedSettings.Policy != nil && m.BorrowedSettings.Policy.Rolling
	switch {
	case goesMemberByMember(g):
		return m.giveBack(ctx, target, true)
	case isRolling && m.uses(g.Templates[0], target):
		// A roll that is under way is only watched, so that whatever its owner has tuned meanwhile stays.
		return nil
	}
	return m.apply(ctx, patch{step: plan.BeginRoll, template: target, policy: func(g *fleet.ManagedGroup, _ rawjson.Object) rawjson.Object {
		return rollingPolicy(g.Stateful, len(g.Zones))
	}})
}

// nextMember picks one that lacks the template: one that is down already, or any while all are up.
func (m mover) nextMember(g *fleet.ManagedGroup, target fleet.Link) (next fleet.Ref, found bool) {
	allAreUp := g.Stable && !slices.ContainsFunc(g.Members, func(member fleet.Member) bool { return !member.Settled })
	for _, member := range g.Members {
		isBehind := member.Template != "" && !m.uses(member.Template, target)
		if isBehind && (allAreUp || member.Error != "" && !member.Settled) {
			return member.Ref, true
		}
	}
	return fleet.Ref{}, false
}

var errMembersChanged = engine.Because(journal.PartnerNotReady, "another member has gone down meanwhile")

// recreateNext takes one member through the gate, if it is any member's turn.
func (m mover) recreateNext(ctx context.Context, g *fleet.ManagedGroup, target fleet.Link) error {
	next, found := m.nextMember(g, target)
	if !found {
		return nil
	}
	step := engine.Step{Name: plan.RecreateMember, Detail: next.Name, Scope: m.Planned.Place()}
	step.Took = func(ctx context.Context) (bool, error) {
		g, err := m.read(ctx)
		isBehind := func(member fleet.Member) bool { return member.Ref == next && !m.uses(member.Template, target) }
		return err == nil && !slices.ContainsFunc(g.Members, isBehind), err
	}
	// With no request id, only a fresh read keeps a retry from recreating the member twice.
	step.Check = func(ctx context.Context) error {
		g, err := m.read(ctx)
		if err != nil {
			return err
		}
		if now, _ := m.nextMember(g, target); now != next {
			return errMembersChanged
		}
		return nil
	}
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.RecreateMember(ctx, m.Planned.Link, next, intent)
	}
	if err := m.Ensure(ctx, step, nil); !errors.Is(err, errMembersChanged) {
		return err
	}
	return nil
}

func (m mover) watch(ctx context.Context, target fleet.Link) error {
	furthest, advanced := -1, time.Now()
	told := map[string]bool{}
	for range poll.Tries(ctx, poll.Schedule{First: 300 * time.Millisecond, Longest: min(8*time.Second, m.StepTimeout()/2)}) {
		g, err := m.read(ctx)
		if err != nil {
			return err
		}
		if !m.uses(g.Templates[0], target) {
			return m.Drift("someone has given it template " + g.Templates[0].Name())
		}
		done, _ := m.progress(g, target)
		if done > furthest {
			furthest, advanced = done, time.Now()
			m.Logf("%d of %d members have the template", min(done, g.Size), g.Size)
		}
		for _, member := range g.Members {
			if member.Error != "" && !told[member.Error] {
				told[member.Error] = true
				m.Logf("%s: %s", member.Name, member.Error)
			}
		}
		// isReached alone is already true while new members are being created.
		if g.Reached && g.Stable && done == len(g.Members) {
			return nil
		}
		if err := cmp.Or(m.refuseToReplaceHost(g, target), m.MayGoOn(ctx)); err != nil {
			return err
		}
		if goesMemberByMember(g) {
			if err := m.recreateNext(ctx, g, target); err != nil {
				return err
			}
		}
		if time.Since(advanced) > m.StepTimeout() {
			return engine.Because(journal.Stalled, "%d of %d members have the template, and none has been added for %s", done, g.Size, text.Duration(m.StepTimeout()))
		}
	}
	return ctx.Err()
}

// groupErrors leaves out what was logged before this roll; the log goes back days.
func (m mover) groupErrors(ctx context.Context, since time.Time) (messages []string) {
	const clockSkew, most = time.Minute, 3
	log, _ := m.Compute.GroupErrors(ctx, m.Planned.Link)
	for _, entry := range log {
		if entry.At.After(since.Add(-clockSkew)) && !slices.Contains(messages, entry.Message) && len(messages) < most {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

// verifyMembers keeps reading for a while, since a VM's read may lag behind its group's.
func (m mover) verifyMembers(ctx context.Context, settings fleet.Settings) (err error) {
	var strays []string
	for range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: min(m.StepTimeout(), time.Minute)}) {
		if strays, err = inventory.New(m.Compute).Strays(ctx, m.Planned.Link, settings); err != nil || len(strays) == 0 {
			return err
		}
	}
	return fmt.Errorf("the roll has ended, but %s do not have (%s)", text.List(strays, 10), settings.Affinities)
}
