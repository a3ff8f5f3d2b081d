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
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// job is the work on a template, managed group or pool. Each step is skipped if
// its effect is there already, so a job is resumed by running it again. Nothing
// is undone unasked, since going back replaces VMs or evicts Pods once more.
type job struct {
	worker
	// resource is as the run planned it, in a rollback too.
	resource  *plan.Resource
	direction journal.Direction
	cluster   survey.Cluster
	// fenced is set in the rollback of a write that was never seen to end, and could
	// still land. Its undo is then sent although the resource reads as it was.
	fenced bool
	log    func(format string, args ...any)
}

// driftError means that the resource is at no point of its planned move.
type driftError string

func (e driftError) Error() string { return string(e) }

// RunResource moves the run's template, group or pool, or puts it back.
func (e *Engine) RunResource(ctx context.Context, direction journal.Direction, cluster survey.Cluster, log func(string)) {
	r := e.Journal.Run().Plan.Resource()
	j := &job{worker: worker{e, string(r.Link)}, resource: r, direction: direction, cluster: cluster,
		log: func(format string, args ...any) { log(r.Name + ": " + fmt.Sprintf(format, args...)) }}
	e.Conclude(j.subject, direction, e.guarded(func() journal.Result { return j.run(ctx) }))
}

func (j *job) run(ctx context.Context) journal.Result {
	earlier := j.track()
	if err := j.closeInFlight(ctx); err != nil {
		return journal.Result{Outcome: journal.Unknown, Reason: err.Error()}
	}
	j.fenced = j.direction == journal.Back && slices.ContainsFunc(j.track().Steps, func(s journal.Step) bool { return s.Unseen })
	j.record(journal.Record{Kind: journal.Begun, Direction: j.direction})
	var remark string
	var err error
	switch r := j.resource; {
	case r.Pool != nil:
		remark, err = j.runPool(ctx)
	case r.Group != nil:
		remark, err = j.runGroup(ctx)
	case j.direction == journal.Back:
		remark = "the copy, " + r.Copy + ", is left in place: something may use it by now"
	default:
		err = j.ensureCopy(ctx)
	}
	track := j.track()
	wrote := slices.ContainsFunc(track.Steps[track.FirstStep:], func(s journal.Step) bool { return s.Succeeded() || s.Name == journal.CreatePool && s.Operation != "" })
	switch drift, drifted := errors.AsType[driftError](err); {
	case err == nil && j.direction == journal.Back:
		return journal.Result{Outcome: journal.RolledBack, Reason: remark}
	case err == nil:
		return journal.Result{Outcome: journal.Moved, Reason: remark}
	case isUnknown(err):
		return journal.Result{Outcome: journal.Unknown, Reason: err.Error()}
	case wrote || earlier.Changed:
		return journal.Result{Outcome: journal.Incomplete, Reason: err.Error(), Unfinished: !drifted}
	case drifted:
		return *blocked(plan.Finding{Code: plan.Drift, Severity: plan.Blocker, Message: j.resource.Name + " has changed: " + string(drift) + ".", Remedy: "It was not touched. Plan again."})
	}
	return *failed(err)
}

// closeInFlight waits for a step that an earlier command left. If it was never
// sent, the job sends it anew.
func (j *job) closeInFlight(ctx context.Context) error {
	track := j.track()
	left, inFlight := track.InFlight()
	if !inFlight {
		return nil
	}
	s := step{name: left.Name, scope: j.resource.Place()}
	if left.Name == journal.CopyTemplate {
		s.scope = gce.ScopeOf(j.resource.Template)
	} else if j.resource.Pool != nil {
		s.await = j.cluster.GKE.Wait
	}
	if left.Operation != "" {
		ctx, cancel := context.WithTimeout(ctx, j.stepTimeout())
		defer cancel()
		operation, err := j.await(ctx, s, fleet.Operation{Name: left.Operation, Scope: s.scope})
		if err == nil {
			// A failure is recorded, and the step is tried again.
			_ = j.finish(s, operation.Failure)
			return nil
		} else if fleet.ClassOf(err) != fleet.NotFound {
			return s.unseen(err)
		}
	}
	j.record(journal.Record{Kind: journal.Finished, Step: left.Name, Unseen: true})
	return nil
}

// within runs a read under the step timeout.
func within[T any](ctx context.Context, j *job, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, j.stepTimeout())
	defer cancel()
	return read(ctx)
}

// ensure takes a step unless its effect is there, and reads the effect back.
func (j *job) ensure(ctx context.Context, s step) error {
	const mostTries = 5
	var failure error
	for tries, pauses := 0, wire.NewBackoff(500*time.Millisecond); ; tries++ {
		if took, err := within(ctx, j, s.took); err != nil || took && (tries > 0 || !j.fenced) {
			return err
		}
		class := fleet.ClassOf(failure)
		switch {
		case failure != nil && (tries == mostTries || class != fleet.Stale && class != fleet.Exists && class != fleet.NotReady):
			return failure
		case tries == mostTries:
			return fmt.Errorf("%s reported success, but its effect does not read back", s.name)
		case tries > 0 && wire.Sleep(ctx, pauses.NextBackOff()) != nil:
			return s.unseen(ctx.Err())
		case tries > 0 && failure == nil:
			continue
		case !s.rescue && j.haltReason() != "":
			return errors.New(j.haltReason())
		}
		// A failed operation can leave half an effect, such as a pool with no nodes.
		if failure = j.perform(ctx, s); isUnknown(failure) || fleet.ClassOf(failure) == fleet.Refused {
			return failure
		}
	}
}

func (j *job) ensureCopy(ctx context.Context) error {
	r := j.resource
	if r.CopyLink() == r.Template {
		return nil
	}
	source, err := within(ctx, j, func(ctx context.Context) (*fleet.Template, error) { return j.Cloud.Template(ctx, r.Template) })
	if err != nil {
		return err
	}
	if source.ID != r.TemplateID {
		return driftError("template " + r.Template.Name() + " was deleted and created again")
	}
	return j.ensure(ctx, step{
		name: journal.CopyTemplate, detail: r.Copy, scope: gce.ScopeOf(r.Template),
		send: func(ctx context.Context, id string) (fleet.Operation, error) {
			return j.Cloud.CopyTemplate(ctx, source, r.Copy, r.After, id)
		},
		took: func(ctx context.Context) (bool, error) {
			made, err := j.Cloud.Template(ctx, r.CopyLink())
			if err != nil {
				return false, fleet.UnlessNotFound(err)
			}
			if differences := gce.TemplateDifferences(made, source, r.After); len(differences) > 0 {
				return false, fmt.Errorf("template %s differs from its source in %s", r.Copy, strings.Join(differences, ", "))
			}
			return true, nil
		},
	})
}
