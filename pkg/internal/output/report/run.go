package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// runResult is a run as JSON shows it.
type runResult struct {
	SchemaVersion     int                     `json:"schemaVersion"`
	RunID             string                  `json:"runId"`
	State             string                  `json:"state"`
	Digest            string                  `json:"digest"`
	Endpoint          string                  `json:"endpoint"`
	Caller            string                  `json:"caller,omitempty"`
	Reason            string                  `json:"reason,omitempty"`
	Began             time.Time               `json:"began"`
	Updated           time.Time               `json:"updated"`
	Sessions          []journal.Session       `json:"sessions"`
	Outcomes          map[journal.Outcome]int `json:"outcomes"`
	DeferredWaves     []string                `json:"deferredWaves,omitempty"`
	Instances         []instanceResult        `json:"instances"`
	InstanceTemplates []resourceResult        `json:"instanceTemplates,omitempty"`
	InstanceGroups    []resourceResult        `json:"instanceGroups,omitempty"`
	NodePools         []resourceResult        `json:"nodePools,omitempty"`

	NodeGroups []nodeGroupResult `json:"nodeGroups,omitempty"`
	Cost       *plan.Cost        `json:"cost,omitempty"`
	Drain      *plan.Drain       `json:"drain,omitempty"`

	// others has the templates, managed groups and pools.
	others []resourceResult
	// recovery has the commands for every stranded VM, shown or not.
	recovery []string
	run      *journal.Run
	options  RunOptions
}

// progress is what the results of every kind have in common.
type progress struct {
	Outcome   journal.Outcome   `json:"outcome"`
	Direction journal.Direction `json:"direction,omitempty"`
	Cause     journal.Cause     `json:"cause,omitempty"`
	Reason    string            `json:"reason,omitempty"`
	Steps     []journal.Step    `json:"steps,omitempty"`
}

type instanceResult struct {
	plan.Entry
	progress
	DowntimeSeconds float64           `json:"downtimeSeconds"`
	ReadySeconds    float64           `json:"readySeconds,omitempty"`
	Health          []checkResult     `json:"health,omitempty"`
	PostMoveOwed    bool              `json:"postMoveOwed,omitempty"`
	Hooks           []journal.HookRun `json:"hooks,omitempty"`
	guardRuns       []journal.HookRun
	ReadBack        *journal.Observation `json:"readBack,omitempty"`
	AddressChanges  []addressChange      `json:"addressChanges,omitempty"`
	Reserved        []plan.Promotion     `json:"reservedAddresses,omitempty"`
	Recovery        []string             `json:"recoveryCommands,omitempty"`
	Unpin           []string             `json:"liftCommands,omitempty"`
	Verified        *bool                `json:"verified,omitempty"`
}

type addressChange struct {
	Interface string `json:"interface"`
	Old       string `json:"old"`
	New       string `json:"new"`
}

// RunOptions add to a run's report what its journal does not hold.
type RunOptions struct {
	// Flags are added to each command of ours that the report prints.
	Flags []string
	// Store is where the journals are.
	Store string
	// PlanPath is the plan's file, if the command was given it.
	PlanPath string
	// Throwaway leaves out advice about a run that will not be kept.
	Throwaway bool
	// Checks is set by verify, by subject.
	Checks map[string]plan.Check
	// EveryRow has a table list the VMs that were passed over too.
	EveryRow bool
	// Shown is the plan that the reader of a table has just seen, whose findings are not repeated.
	Shown *plan.Plan
}

// Run reports a run, as far as it has got.
func Run(run *journal.Run, options RunOptions) *Document {
	return newRunResult(run, options).document()
}

// RunInView is Run with its VMs sorted and limited. Its counts, and its alarm, are still of them all.
func RunInView(run *journal.Run, options RunOptions, view View) (*Document, error) {
	r := newRunResult(run, options)
	var err error
	r.Instances, err = arranged(r.Instances, view)
	document := r.document()
	if view.Limit > 0 || len(view.SortBy) > 0 {
		// Whoever sorts or limits rows wants to see them.
		document.summary = nil
	}
	return document, err
}

func (r *runResult) document() *Document {
	return &Document{
		title: "Run " + r.RunID, event: "result", data: marshal(r), records: r.records, sections: r.sections, resources: r.resources,
		rows:    rowSource{lists: itemLists, fields: itemFields(), wholeFields: fieldsOf[runResult]()},
		summary: ifMany(len(r.Instances), r.largeRunSections),
	}
}

func itemFields() []string {
	return slices.Concat(fieldsOf[instanceResult](), fieldsOf[resourceResult]())
}

// shown is a plan of the VMs that are reported, in their order.
func (r *runResult) shown() *plan.Plan {
	p := &plan.Plan{Instances: make([]plan.Entry, len(r.Instances))}
	for i := range r.Instances {
		p.Instances[i] = r.Instances[i].Entry
	}
	return p
}

func stateOf(run *journal.Run) string {
	switch {
	case run.Live:
		return "running"
	case run.Unfinished(false), run.AwaitsRollback(), len(run.DeferredWaves()) > 0:
		return "unfinished"
	}
	return "finished"
}

// countOutcomes leaves out node groups, which are a means and not what was to be moved.
func countOutcomes(run *journal.Run) map[journal.Outcome]int {
	counts := map[journal.Outcome]int{}
	for _, item := range run.Plan.Items() {
		if item.Kind != plan.KindNodeGroup {
			counts[run.Outcome(item.Subject)]++
		}
	}
	return counts
}

func progressOf(run *journal.Run, subject string) (progress, journal.Track) {
	track := run.Track(subject)
	p := progress{Outcome: run.Outcome(subject), Direction: track.Direction, Steps: track.Steps}
	switch step, inFlight := track.InFlight(); {
	case p.Outcome == journal.Incomplete && track.HasPin() && track.Cause != journal.PinStays:
		p.Cause = journal.PinStays
		p.Reason = "it has left its node, but still has its pin: " + cmp.Or(track.Why(), "the run ended before that was removed")
	case p.Outcome == journal.Incomplete && track.HasPin(), p.Outcome == track.Outcome:
		p.Cause, p.Reason = track.Cause, track.Reason
	case p.Outcome == journal.Unknown && inFlight:
		p.Cause, p.Reason = journal.NotSeen, "the run ended during "+string(step.Name)
	case p.Outcome == journal.Unknown:
		p.Cause, p.Reason = journal.NotSeen, "the run ended in mid-move"
	case p.Outcome == journal.Skipped:
		p.Cause, p.Reason = journal.Interrupted, "the run ended before its turn"
	}
	// The VM is untouched, but whatever the hook did, such as a failover, may still stand.
	if track.LeftPreStopRun() && p.Outcome != journal.Pending && p.Cause != journal.PreStopFailed {
		p.Reason = strings.TrimPrefix(strings.TrimSuffix(p.Reason, ".")+"; the --pre-stop hook ran for it, and no stop followed", "; ")
	}
	if track.OwesUndo && p.Outcome != journal.Pending {
		p.Reason = strings.TrimPrefix(strings.TrimSuffix(p.Reason, ".")+"; its --post-move hook has not passed, and is owed", "; ")
	}
	return p, track
}

func newRunResult(run *journal.Run, options RunOptions) *runResult {
	r := &runResult{
		SchemaVersion: SchemaVersion, RunID: run.ID, State: stateOf(run), Digest: run.Plan.Digest, Endpoint: run.Plan.Endpoint,
		Reason: run.Plan.Reason, Began: run.Began, Updated: run.Latest, Sessions: []journal.Session{}, Outcomes: countOutcomes(run),
		Instances: make([]instanceResult, len(run.Plan.Instances)), run: run, options: options, Cost: run.Plan.Cost,
		DeferredWaves: run.DeferredWaves(), Drain: run.Plan.Drain,
	}
	for _, session := range run.Sessions {
		session.Subjects, session.Caller = nil, cmp.Or(session.Caller, callerSince(run, session.Began))
		r.Sessions, r.Caller = append(r.Sessions, session), cmp.Or(r.Caller, session.Caller)
	}
	for _, resource := range run.Plan.Resources() {
		r.addResource(*resource)
	}
	for i, entry := range run.Plan.Instances {
		r.Instances[i] = r.instance(entry)
		r.recovery = append(r.recovery, r.Instances[i].Recovery...)
	}
	r.addSharedNodes()
	r.addNodeGroups()
	return r
}

// addSharedNodes warns of the partners that were last seen on one node, whatever their outcomes.
func (r *runResult) addSharedNodes() {
	nodes := map[fleet.Ref]fleet.Ref{}
	for _, partner := range r.run.Plan.PartnersOnNodes {
		nodes[partner.Ref] = partner.Node
	}
	for i := range r.Instances {
		in := &r.Instances[i]
		settings := in.Before
		if in.ReadBack != nil {
			settings = in.ReadBack.Settings
		}
		nodes[in.Ref] = in.NodeRef(settings, in.Node)
	}
	shared := r.run.Plan.Sets.SharedNodes(nodes, nil)
	for i := range r.Instances {
		in := &r.Instances[i]
		crowding, shares := shared[in.Ref]
		if warning := crowding.Given(in.Want); shares && !in.Findings.Contains(warning) {
			in.Findings = append(in.Findings, warning)
		}
	}
}

// callerSince is whom Google names on the first operation from a moment on. A
// bare token does not say whose it is.
func callerSince(run *journal.Run, began time.Time) string {
	var first journal.Step
	for _, item := range run.Plan.Items() {
		for _, step := range run.Track(item.Subject).Steps {
			if step.User != "" && !step.Began.Before(began) && (first.User == "" || step.Began.Before(first.Began)) {
				first = step
			}
		}
	}
	return first.User
}

func (r *runResult) instance(entry plan.Entry) instanceResult {
	soFar, track := progressOf(r.run, entry.String())
	in := instanceResult{Entry: entry, progress: soFar}
	in.guardRuns, in.Health, in.PostMoveOwed = track.Hooks, checksOf(track), track.OwesUndo
	in.Hooks = slices.DeleteFunc(slices.Clone(track.Hooks), isBuiltInCheck)
	in.ReadySeconds = track.UntilReady.Round(time.Millisecond).Seconds()
	in.DowntimeSeconds, in.ReadBack = track.Downtime.Round(time.Millisecond).Seconds(), track.Seen
	in.Findings = slices.Concat(entry.Findings, track.Findings)
	wentBack := track.Attempt != nil && track.Direction == journal.Back
	if wentBack {
		in.Findings = slices.Concat(track.Attempt.Findings, track.Findings)
	}
	// What the plan expected of the partners' nodes gives way to what was seen.
	if !entry.IsSpread() || wentBack {
		in.Findings = slices.DeleteFunc(in.Findings, func(f diag.Finding) bool { return f.Code == diag.HASharedNode && f.Severity != diag.Blocker })
	}
	if in.Findings == nil {
		in.Findings = diag.Findings{}
	}
	if track.Seen != nil {
		in.NodeLocation = track.Seen.NodeLocation
		for i, old := range entry.ExternalIPs {
			if i < len(track.Seen.ExternalIPs) && old.Address != "" && old.Address != track.Seen.ExternalIPs[i].Address {
				in.AddressChanges = append(in.AddressChanges, addressChange{old.Interface, old.Address, track.Seen.ExternalIPs[i].Address})
			}
		}
	}
	for _, promotion := range track.Promotions {
		if slices.ContainsFunc(track.Steps, func(s journal.Step) bool { return s.Detail == promotion.Name && s.Succeeded() }) {
			in.Reserved = append(in.Reserved, promotion)
		}
	}
	if in.Outcome.Stranded() {
		in.NodeLocation, in.Recovery = plan.NodeLocation{}, recoveryCommands(&entry, track)
	} else if track.WasSeenPinned() {
		in.Unpin = change.Unpin(&entry).Commands(&entry)
	}
	if len(in.Unpin) == 0 && track.Seen != nil {
		in.Findings = slices.DeleteFunc(in.Findings, func(f diag.Finding) bool { return f.Code == diag.PinStays })
	}
	if check, checked := r.options.Checks[entry.String()]; checked {
		in.NodeLocation, in.Findings, in.Verified = check.NodeLocation, append(diag.Findings{}, check.Findings...), new(!check.Differs())
	}
	return in
}

// recoveryCommands put a stopped VM back as it was before the run, from any point of a move or its rollback.
func recoveryCommands(planned *plan.Entry, track journal.Track) []string {
	if planned.Eviction != nil {
		planned = planned.Pinning()
	}
	back := change.Move{Action: plan.Offline, From: planned.After, To: planned.Before}
	// The latest attempt knows the power state that is owed: the VM may have been started since it was moved.
	attempt := cmp.Or(track.Attempt, planned)
	if attempt.Status == fleet.Running {
		back.Action = plan.Restart
	}
	if track.Attempt != nil && track.Direction == journal.Back {
		back.To = attempt.After
	}
	return back.Commands(attempt)
}

// records has the VMs, or for a run without any its other items.
func (r *runResult) records() [][]string {
	if len(r.Instances) == 0 && len(r.others) > 0 {
		records := [][]string{resourceHeader}
		for _, result := range r.others {
			records = append(records, resourceRecord(&result.Resource, result.Outcome))
		}
		return records
	}
	records := [][]string{batchHeader("outcome", "downtime_seconds", "reason", "current_machine_type", "ready_seconds", "checks")}
	for i := range r.Instances {
		in := &r.Instances[i]
		downtime := strconv.FormatFloat(in.DowntimeSeconds, 'f', 1, 64)
		var ready string
		if in.ReadySeconds > 0 {
			ready = strconv.FormatFloat(in.ReadySeconds, 'f', 1, 64)
		}
		records = append(records, batchRecord(&in.Entry, string(in.Outcome), downtime, in.Reason, in.lastSeenType(), ready, describeChecks(in.Health)))
	}
	return records
}
