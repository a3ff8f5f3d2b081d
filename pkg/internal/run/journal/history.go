package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Query says whose history is wanted, and how far back.
type Query struct {
	Endpoint string
	// Own is the run that asks; nil before it exists.
	Own *Run
	// About has the items that matter. Without it, only templates, managed groups and pools do.
	About *plan.Plan
	// IncludeEnded also reads the runs that had ended cleanly before. Only borrowed settings need that.
	IncludeEnded bool
	// Pins also reads every run that has steered VMs off nodes.
	Pins bool
	// Recovers is nil unless the caller takes the place of a lost run. It has the approved entry of each VM.
	Recovers map[string]plan.Entry
}

// takesOver reports whether the caller will finish what a dead run has left open. Only a restart brings a VM up.
func (q Query) takesOver(subject string, left *plan.Entry) bool {
	return q.Recovers[subject].Action == plan.Restart || q.Recovers[subject].Action == left.Action
}

// recognises reports whether a recovery can tell from the VM and its operations how far a dead run's attempt got.
// It cannot if the attempt led elsewhere without a stop, since a read may not show that yet.
func (q Query) recognises(subject string, left *plan.Entry) bool {
	return left.Action == plan.Restart || q.Recovers[subject].After.Equal(left.After)
}

// History is what the other runs of a store say about the items, by subject.
type History struct {
	Claims map[string]fleet.Claim
	// TakenBy names a run that has changed the item after the asking run did, and has not put it back.
	TakenBy map[string]string
	// WrittenBy names a run that has written to the item after the asking run did.
	WrittenBy map[string]string
	// RolledBackBy names a run whose rollback has covered the item, and that began, or wrote to it, after the asking one.
	RolledBackBy map[string]string
	// Outages has the VMs that runs which have ended have asked to stop, and have not seen come up.
	Outages []Outage
	// Out has the VMs that runs have asked to stop, and have not seen pass their checks.
	Out map[string]Absence
	// Unaccounted has the VMs of runs that have ended, and whose journals cannot be read.
	Unaccounted []fleet.Ref
	// PartnersMidway lists the VMs that a run has left in mid-move, under each of their partners in that run.
	PartnersMidway map[string][]fleet.Ref
	// UnderWay has the VMs that a live run is going to move, and LeftOpen those that any other has left in mid-move.
	UnderWay, LeftOpen []plan.Entry
	// DeferredStarts has the VMs whose waves other runs have yet to apply.
	DeferredStarts []fleet.LaterStart
	// Pins has the pin that the latest drain of a VM has left on it. It is whole only if the query asks for it.
	Pins map[string]fleet.Pin
	// Blind is set if some run may hold anything at all. No claim is granted then.
	Blind error

	query         Query
	borrowed      map[string]*Track
	latestAttempt map[string]*Track
	lastDrained   map[string]time.Time
	leftWrites    map[string][]LeftWrite
}

// Absence is a VM's time out of service by another run's doing.
type Absence struct {
	Run    string
	IsLive bool
	// Baseline says what it takes for the VM to be back.
	Baseline fleet.Baseline
}

// closedAbsenceLasts is how long a VM counts as out once its attempt has been closed, since no command of that run may look at it again.
const closedAbsenceLasts = 24 * time.Hour

// NoHistory is the history of a store that cannot be used, for the reason given.
func NoHistory(reason error) *History {
	return &History{
		Claims: map[string]fleet.Claim{}, TakenBy: map[string]string{}, WrittenBy: map[string]string{}, RolledBackBy: map[string]string{},
		PartnersMidway: map[string][]fleet.Ref{}, leftWrites: map[string][]LeftWrite{},
		Out: map[string]Absence{}, Pins: map[string]fleet.Pin{}, lastDrained: map[string]time.Time{},
		Blind: reason, borrowed: map[string]*Track{}, latestAttempt: map[string]*Track{},
	}
}

// History reads the other runs. It fails closed: what cannot be read counts as held.
func (s Store) History(ctx context.Context, query Query) *History {
	heads, err := s.Heads(ctx)
	switch {
	case errors.Is(err, ErrUnavailable):
		return NoHistory(fmt.Errorf("cannot tell what other runs hold: %w", err))
	case err != nil:
		return NoHistory(fmt.Errorf("cannot tell what other runs hold: %w. Name a usable folder with --state-dir", err))
	}
	h := NoHistory(nil)
	h.query = query
	about := query.fingerprints()
	heads = slices.DeleteFunc(heads, func(head Head) bool { return !query.needs(head, about) })
	for head, listed := range s.replayEach(ctx, heads) {
		h.consult(s, head, listed.Run, listed.Err)
	}
	return h
}

func (q Query) fingerprints() map[uint32]bool {
	fingerprints := map[uint32]bool{}
	if q.About != nil {
		for _, item := range q.About.Items() {
			fingerprints[fingerprint(item.Subject)] = true
		}
		for _, member := range q.About.Sets.Members() {
			fingerprints[fingerprint(member.String())] = true
		}
	}
	return fingerprints
}

// needs reports whether a run has to be read. Few of those that have settled do, so that old runs do not slow new ones.
func (q Query) needs(head Head, about map[uint32]bool) bool {
	end, _ := head.end()
	switch {
	case q.Own != nil && head.ID == q.Own.ID:
		return false
	case !head.settled(), end.Summary != nil && (q.Pins && end.Summary.Pins || end.Summary.mayHaveDeferredWaves()):
		return true
	case end.Summary != nil && end.Summary.LeftOut && time.Since(end.Time) < closedAbsenceLasts:
		return true
	case !q.IncludeEnded && (q.Own == nil || end.Time.Before(q.Own.Began)):
		return false
	case end.Summary == nil:
		return true
	case q.About == nil || len(q.About.Resources()) > 0:
		return end.Summary.Resources
	}
	return end.Summary.mayHaveTouched(about)
}

// settled reports whether the run's last command has ended, and has left no attempt open.
func (h Head) settled() bool {
	end, ended := h.end()
	return ended && end.Stranded == 0
}

// consult adds a run, as far as it could be read.
func (h *History) consult(s Store, head Head, run *Run, err error) {
	own := h.query.Own
	// A run that began in spite of a damaged journal has taken that one's place.
	replaced := !head.Held && (h.query.Recovers != nil || own != nil && head.ID < own.ID)
	switch {
	case run.Plan != nil && run.Plan.Endpoint != h.query.Endpoint:
	case err == nil:
		h.add(run)
	case errors.Is(err, ErrUnavailable):
		h.Blind = fmt.Errorf("cannot tell what run %s holds: %w", head.ID, err)
	case errors.Is(err, fs.ErrNotExist), head.settled():
	case run.Plan != nil:
		h.addUnreadable(run, replaced)
	case !replaced:
		h.Blind = fmt.Errorf("cannot tell what run %s holds: %w. "+
			"Once nothing of that run is left in mid-move, moving its journal out of %s lets others go ahead", head.ID, err, s)
	}
}

func (h *History) claim(subject string, claim fleet.Claim) {
	if claim.Reason >= h.Claims[subject].Reason {
		h.Claims[subject] = claim
	}
}

func (h *History) claimAll(run *Run, claims Claims, items, partners fleet.ClaimReason) {
	for _, subject := range claims.Items {
		h.claim(subject, fleet.Claim{Run: run.ID, Reason: items})
	}
	for _, subject := range claims.Partners {
		h.claim(subject, fleet.Claim{Run: run.ID, Reason: partners})
	}
}

// addUnreadable takes a run to hold all that its plan could need, unless another has replaced it.
func (h *History) addUnreadable(run *Run, isReplaced bool) {
	claims := ClaimsOf(run.Plan, run.Plan.Items())
	if run.Live {
		h.claimAll(run, claims, fleet.BeingMoved, fleet.HeldAsPartner)
		return
	}
	h.Unaccounted = append(h.Unaccounted, run.Plan.VMs()...)
	if !isReplaced {
		h.claimAll(run, claims, fleet.JournalUnreadable, fleet.JournalUnreadable)
	}
}

func (h *History) add(run *Run) {
	if run.Live && run.claims != nil {
		h.claimAll(run, *run.claims, fleet.BeingMoved, fleet.HeldAsPartner)
	}
	if len(run.DeferredWaves()) > 0 {
		h.DeferredStarts = append(h.DeferredStarts, run.DeferredStarts()...)
	}
	for _, e := range run.Plan.Instances {
		h.addPin(run, &e)
		claim := h.Claims[e.String()]
		if claim.Run == run.ID && claim.Reason == fleet.BeingMoved {
			h.UnderWay = append(h.UnderWay, e)
		} else if run.Track(e.String()).Phase.Open() {
			h.LeftOpen = append(h.LeftOpen, e)
		}
	}
	for subject, track := range run.tracks {
		if track.Phase.Open() && track.Attempt != nil {
			h.addOpenAttempt(run, subject, track)
		}
		h.addAbsence(run, subject, track)
		if _, inFlight := track.InFlight(); inFlight && track.Purchased.Order != nil {
			h.claim(subject, fleet.Claim{Run: run.ID, Reason: fleet.LeftMidway})
		}
		if track.Resource != nil && !run.Live {
			h.leftWrites[subject] = append(h.leftWrites[subject], leftWritesOf(run.ID, track.Steps)...)
		}
		if outage, isOut := run.outageOf(subject); isOut && !run.Live {
			h.Outages = append(h.Outages, outage)
		}
		if h.query.Own != nil {
			h.compareWithOwn(run, subject, track)
		}
		if track.hasBorrowedLaterThan(h.borrowed[subject]) {
			h.borrowed[subject] = track
		}
		if latest := h.latestAttempt[subject]; track.Resource != nil && (latest == nil || !track.Began.Before(latest.Began)) {
			h.latestAttempt[subject] = track
		}
	}
}

func (h *History) addAbsence(run *Run, subject string, track *Track) {
	_, isKnown := h.Out[subject]
	switch {
	case !track.IsOut():
	case track.Phase.Open():
		h.Out[subject] = Absence{Run: run.ID, IsLive: run.Live, Baseline: track.Baseline}
	case !isKnown && time.Since(track.Ended) < closedAbsenceLasts:
		h.Out[subject] = Absence{Run: run.ID, Baseline: track.Baseline}
	}
}

func (h *History) compareWithOwn(run *Run, subject string, track *Track) {
	wroteLater := h.query.Own.cameBefore(subject, track)
	if wroteLater {
		h.WrittenBy[subject] = run.ID
	}
	// Two runs can each have nodes of their own in one group.
	isShared := track.NodeGroup != nil
	// A drain's pin only narrows what a move gave the VM, and goes with that.
	onlyPinned := track.eviction != nil && !track.Phase.Open() && h.query.Own.Plan.Drain == nil
	onlyRelabelled := track.Attempt != nil && track.Attempt.OnlyRelabels() && !track.Attempt.Adopted
	if wroteLater && track.Changed && !isShared && !onlyPinned && !onlyRelabelled {
		h.TakenBy[subject] = run.ID
	}
	if track.Covered && (wroteLater || run.ID > h.query.Own.ID) && !h.query.Own.appliedSince(subject, run) {
		h.RolledBackBy[subject] = run.ID
	}
}

func (h *History) addOpenAttempt(run *Run, subject string, track *Track) {
	takenOver := h.query.takesOver(subject, track.Attempt)
	if takenOver && h.query.recognises(subject, track.Attempt) {
		return
	}
	// A VM that stays stopped was not left down, so only a write in doubt counts.
	claim := fleet.Claim{Run: run.ID, Reason: fleet.LeftMidway, LeftDown: track.Attempt.Item().InService() && !takenOver}
	step, stepped := track.LastStep()
	if stepped && step.MayHaveActed() && track.Phase != Checking && !step.Name.IsAside() {
		claim.LastWrite = &fleet.Write{
			RequestID: step.RequestID, Accepted: step.Operation != "" || step.Succeeded(),
			Stops: step.Name == plan.Stop, Settings: track.GoalOf(step), Since: step.Mark(),
		}
	}
	if claim.LeftDown || claim.LastWrite != nil {
		h.claim(subject, claim)
	}
	if claim.LeftDown {
		for _, partner := range run.Plan.Sets.MembersOf(track.Attempt.PartnerSets, plan.Declared, plan.Shown) {
			if partner != track.Attempt.Ref {
				h.PartnersMidway[partner.String()] = append(h.PartnersMidway[partner.String()], track.Attempt.Ref)
			}
		}
	}
}

// cameBefore reports whether this run's last write to the item, or else its plan, is older than another run's write.
func (r *Run) cameBefore(subject string, others *Track) bool {
	own, planned := r.tracks[subject]
	if !planned {
		return false
	}
	latest := r.Began
	if n := len(own.Steps); n > 0 {
		latest = own.Steps[n-1].Began
	}
	return others.lastWrite().After(latest)
}

// UnfinishedMove gives the plan of the latest attempt on a resource, if that was a move and is still open.
func (h *History) UnfinishedMove(subject string) *plan.Resource {
	if latest := h.latestAttempt[subject]; latest != nil && latest.Phase.Open() && latest.Direction == Forward {
		return latest.Resource
	}
	return nil
}

// HasWorkedOn reports whether another run has made an attempt on a resource.
func (h *History) HasWorkedOn(subject string) bool { return h.latestAttempt[subject] != nil }
