package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

func (j *job) readGroup(ctx context.Context) (*fleet.ManagedGroup, error) {
	g, err := within(ctx, j, func(ctx context.Context) (*fleet.ManagedGroup, error) {
		return j.Cloud.ManagedGroup(ctx, j.resource.Link)
	})
	if err != nil {
		return nil, err
	}
	if change := planner.GroupDrift(j.resource, g); change != "" {
		return nil, driftError(change)
	}
	return g, nil
}

// uses reports whether a link means the template, which it may name by id.
func (j *job) uses(link, template fleet.Link) bool {
	return link == template || template == j.resource.Template && link == template.Sibling(j.resource.TemplateID)
}

func (j *job) runGroup(ctx context.Context) (remark string, err error) {
	r := j.resource
	g, err := j.readGroup(ctx)
	if err != nil {
		return "", err
	}
	template, settings, rolls := r.CopyLink(), r.After, r.Group.Rollout == plan.RolloutReplace
	if j.direction == journal.Back {
		template, settings, rolls = r.Template, r.Before, planner.NeedsRollingBack(r, g)
	} else if err := j.ensureCopy(ctx); err != nil {
		return "", err
	}
	// Left PROACTIVE, a group that is only repointed would roll by itself.
	paused := !rolls && j.direction == journal.Forward
	if rolls && j.direction == journal.Back && !j.MayRollBack {
		return "", errNeedsRoll
	} else if rolls {
		if err := j.roll(ctx, g, template); err != nil {
			return "", err
		}
	}
	if err := j.restorePolicy(ctx, template, paused); err != nil {
		return "", err
	}
	if paused {
		return "its members are as they were, and its update policy is OPPORTUNISTIC", nil
	} else if rolls {
		return "", j.verifyMembers(ctx, settings)
	}
	if g, err = j.readGroup(ctx); err == nil && planner.NeedsRollingBack(r, g) {
		err = errNeedsRoll
	}
	return "", err
}

var errNeedsRoll = errors.New("members have the new template, and going back replaces them: use `soletenant rollback` with --allow-replace")

func (j *job) patch(ctx context.Context, name journal.StepName, template fleet.Link, policy rawjson.Object) error {
	var g *fleet.ManagedGroup
	return j.ensure(ctx, step{
		name: name, detail: template.Name(), scope: j.resource.Place(), rescue: name == journal.RestorePolicy,
		send: func(ctx context.Context, id string) (fleet.Operation, error) {
			// The link is kept as it is written, or the group would see a new version.
			if j.uses(g.Templates[0], template) {
				return j.Cloud.PatchGroup(ctx, g, g.Templates[0], policy, id)
			}
			return j.Cloud.PatchGroup(ctx, g, template, policy, id)
		},
		took: func(ctx context.Context) (bool, error) {
			read, err := j.readGroup(ctx)
			if err != nil {
				return false, err
			}
			g = read
			return j.uses(g.Templates[0], template) && gce.HasPolicy(g, policy), nil
		},
	})
}

func (j *job) restorePolicy(ctx context.Context, template fleet.Link, paused bool) error {
	policy, err := gce.OwnPolicy(j.resource.Group.UpdatePolicy, paused)
	if err != nil {
		return err
	}
	return j.patch(ctx, journal.RestorePolicy, template, policy)
}

// roll has the group replace its members. One that stalls is paused: left alone
// it would retry for ever, and nobody would be watching when it succeeded.
func (j *job) roll(ctx context.Context, g *fleet.ManagedGroup, template fleet.Link) error {
	began := time.Now()
	if done, all := j.replaced(g, template); j.uses(g.Templates[0], template) && done == all && g.Stable {
		return nil
	}
	if err := j.patch(ctx, journal.BeginRoll, template, gce.RollingPolicy(g)); err != nil {
		return err
	}
	stall := j.watchRoll(ctx, template)
	if _, drifted := errors.AsType[driftError](stall); stall == nil || drifted {
		return stall
	}
	if err := j.restorePolicy(ctx, template, true); err != nil {
		return unknown(stall.Error()+"; and the roll could not be paused, so it goes on", err)
	}
	reason := stall.Error() + ", so the roll is paused"
	if complaints := j.groupErrors(ctx, began); len(complaints) > 0 {
		reason += ". The group reports: " + strings.Join(complaints, " ")
	}
	return errors.New(reason)
}

func (j *job) replaced(g *fleet.ManagedGroup, template fleet.Link) (done, all int) {
	for _, member := range g.Members {
		if member.Settled && j.uses(member.Template, template) {
			done++
		}
	}
	return done, len(g.Members)
}

func (j *job) watchRoll(ctx context.Context, template fleet.Link) error {
	furthest, advanced := -1, time.Now()
	told := map[string]bool{}
	for pauses := wire.NewBackoff(300 * time.Millisecond); ; {
		g, err := j.readGroup(ctx)
		if err != nil {
			return err
		}
		done, all := j.replaced(g, template)
		if done > furthest {
			furthest, advanced = done, time.Now()
			j.log("%d of %d members have the template", min(done, g.Size), g.Size)
		}
		for _, member := range g.Members {
			if member.Error != "" && !told[member.Error] {
				told[member.Error] = true
				j.log("%s: %s", member.Name, member.Error)
			}
		}
		// isReached alone is already true while new members are being created.
		switch {
		case g.Reached && g.Stable && done == all:
			return nil
		case j.haltReason() != "":
			return errors.New(j.haltReason())
		case !j.Deadline.IsZero() && time.Now().After(j.Deadline):
			return errors.New("the deadline has passed")
		case time.Since(advanced) > j.stepTimeout():
			return fmt.Errorf("%d of %d members have the template, and none has been added for %s", done, g.Size, text.Duration(j.stepTimeout()))
		}
		if err := wire.Sleep(ctx, min(pauses.NextBackOff(), j.stepTimeout()/2)); err != nil {
			return err
		}
	}
}

// groupErrors leaves out what was logged before this roll; the log goes back days.
func (j *job) groupErrors(ctx context.Context, since time.Time) (messages []string) {
	const clockSkew, most = time.Minute, 3
	log, _ := within(ctx, j, func(ctx context.Context) ([]fleet.GroupError, error) {
		return j.Cloud.GroupErrors(ctx, j.resource.Link)
	})
	for _, entry := range log {
		if entry.At.After(since.Add(-clockSkew)) && !slices.Contains(messages, entry.Message) && len(messages) < most {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

func (j *job) verifyMembers(ctx context.Context, settings fleet.Settings) error {
	strays, err := within(ctx, j, func(ctx context.Context) ([]string, error) {
		return survey.New(j.Cloud).Strays(ctx, j.resource.Link, settings)
	})
	if err == nil && len(strays) > 0 {
		err = fmt.Errorf("the roll has ended, but %s do not have (%s)", text.List(strays, 10), settings.Affinities)
	}
	return err
}
