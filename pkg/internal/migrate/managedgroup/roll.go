package managedgroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/migrate/resource"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/poll"
	"github.com/soletenant/soletenant/pkg/internal/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// roll has the group replace its members. One that stalls is paused: left alone
// it would retry for ever, and nobody would be watching when it succeeded.
func (m mover) roll(ctx context.Context, g *fleet.ManagedGroup, target fleet.Link) error {
	began := time.Now()
	pointed := m.uses(g.Templates[0], target)
	if done, _ := m.progress(g, target); pointed && done == len(g.Members) && g.Stable {
		return nil
	}
	wasRolling := g.Proactive && m.Loans.Policy != nil && m.Loans.Policy.Rolling
	// A roll that is under way is only watched, so that whatever its owner has tuned meanwhile stays.
	if !pointed || !wasRolling {
		err := m.apply(ctx, patch{step: plan.BeginRoll, template: target, policy: func(g *fleet.ManagedGroup, _ rawjson.Object) rawjson.Object {
			return rollingPolicy(g.Stateful, len(g.Zones))
		}})
		if err != nil {
			return err
		}
	}
	stall := m.watch(ctx, target)
	if stall == nil || resource.IsDrift(stall) {
		return stall
	}
	if err := m.giveBack(ctx, target, true); resource.IsDrift(err) {
		return err
	} else if err != nil {
		return migrate.Unknown(stall.Error()+"; and the roll could not be paused, so it goes on", err)
	}
	remark := m.loanRemark()
	if complaints := m.groupErrors(ctx, began); len(complaints) > 0 {
		remark += ". The group reports: " + strings.Join(complaints, " ")
	}
	return fmt.Errorf("%w, so the roll is paused%s", stall, remark)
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
		if time.Since(advanced) > m.StepTimeout() {
			return migrate.Because(journal.Stalled, "%d of %d members have the template, and none has been added for %s", done, g.Size, text.Duration(m.StepTimeout()))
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
		if strays, err = survey.New(m.Compute).Strays(ctx, m.Planned.Link, settings); err != nil || len(strays) == 0 {
			return err
		}
	}
	return fmt.Errorf("the roll has ended, but %s do not have (%s)", text.List(strays, 10), settings.Affinities)
}
