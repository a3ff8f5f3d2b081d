package journal

import (
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// fromVersion1 translates a record into those that this build would have written.
// Version 1 had no claims, causes or borrowed settings, and did not record a resource's attempt.
func (r *Run) fromVersion1(record Record) []Record {
	switch record.Kind {
	case Invoked:
		claims := ClaimsOf(r.Plan, r.Plan.Items())
		record.Claims = &claims
	case Reversing:
		record.Cause = causeOfVersion1(record.Error)
	case Concluded:
		// Only a --skip-blocked that the rollback did not inherit excuses an item.
		skips := r.Session().Pace.SkipBlocked && !r.Plan.Pace.SkipBlocked
		record.Result.Excused = record.Direction == Back && record.Result.Outcome == Blocked && skips
	}
	if kind, planned := r.kinds[record.Subject]; planned && kind != plan.KindVM {
		// A plan of version 1 has one resource at most.
		return r.resourceFromVersion1(record, r.Plan.Resources()[0])
	}
	return []Record{record}
}

func causeOfVersion1(reason string) Cause {
	switch {
	case strings.HasPrefix(reason, "the health check did not pass"):
		return Unhealthy
	case reason == "the run was rolled back":
		return RollbackAsked
	}
	return Unrecorded
}

func (r *Run) resourceFromVersion1(record Record, planned *plan.Resource) []Record {
	track := r.Track(record.Subject)
	borrowed := BorrowedSettings{}.Clone()
	if track.BorrowedSettings != nil {
		borrowed = track.BorrowedSettings.Clone()
	}
	borrowing := Record{Seq: record.Seq, Time: record.Time, Kind: Borrowed, Subject: record.Subject, BorrowedSettings: &borrowed}
	switch {
	case record.Kind == Begun:
		record.Resource = attemptOfVersion1(planned, record.Direction)
		return []Record{record}
	case record.Kind == Intended && record.Step == plan.BeginRoll:
		// Version 1 rolled back only with consent, so the step is evidence of that.
		rolling := track.Resource.Clone()
		rolling.Action = plan.Replace
		begun := Record{Seq: record.Seq, Time: record.Time, Kind: Begun, Subject: record.Subject, Direction: track.Direction, Resource: &rolling}
		borrowed.Policy = PresumedBorrowed(planned).Policy
		borrowed.Policy.Rolling = true
		return []Record{begun, borrowing, record}
	case record.Kind == Intended && record.Step == plan.RestorePolicy && borrowed.Policy == nil:
		borrowed.Policy = PresumedBorrowed(planned).Policy
	case record.Kind == Intended && planned.Kind == plan.KindPool && !planned.Pool.Retire:
		borrowPoolOfVersion1(&borrowed, record, planned, track.Direction)
	case record.Kind == Concluded && record.Result.Outcome == record.Direction.Success():
		giveBackOfVersion1(&borrowed, planned, record.Direction)
	default:
		return []Record{record}
	}
	return []Record{borrowing, record}
}

func attemptOfVersion1(planned *plan.Resource, direction Direction) *plan.Resource {
	attempt := planned.Clone()
	if direction == Back {
		attempt.Before, attempt.After = attempt.After, attempt.Before
		if attempt.Kind == plan.KindManagedGroup {
			attempt.Action = plan.Repoint
		}
	}
	return &attempt
}

func borrowPoolOfVersion1(borrowed *BorrowedSettings, intent Record, planned *plan.Resource, direction Direction) {
	drained, ownersCordons := planned.Name, planned.Pool.Cordoned
	if direction == Back {
		drained, ownersCordons = planned.Copy, nil
	}
	switch {
	case intent.Detail != drained:
	case intent.Step == plan.Cordon:
		borrowed.Cordons[drained] = ownersCordons
	case intent.Step == plan.SetAutoscaling && planned.Pool.Autoscaling != nil:
		borrowed.Autoscaling[drained] = planned.Pool.Autoscaling
	}
}

// giveBackOfVersion1 drops what an attempt that ended well had given back.
func giveBackOfVersion1(borrowed *BorrowedSettings, planned *plan.Resource, direction Direction) {
	opened := planned.Copy
	if direction == Back {
		opened = planned.Name
	}
	delete(borrowed.Autoscaling, opened)
	delete(borrowed.Cordons, opened)
	if direction == Back || planned.Action == plan.Replace {
		borrowed.Policy = nil
	}
}
