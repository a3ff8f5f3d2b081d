package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

// This file asks for what a move lacks. An answer is only ever some words for the command line, which is then read
// and planned again, so that questions and flags cannot come to mean different things.

// CommandLine is the one that the user gave, with the answers so far.
type CommandLine interface {
	// Read gives the request, as it would for a command that asks nothing.
	Read(ctx context.Context) (Move, RunOptions, error)
	// Add takes VMs and flags.
	Add(words []string) error
	// ReplaceVMs is Add that first takes away the VMs which are named, and Narrow adds a term to --filter.
	ReplaceVMs(words []string) error
	Narrow(term string)
	// Has reports whether a flag is there, such as "--node-group".
	Has(flag string) bool
}

// answer is one that a question offers.
type answer struct {
	label string
	words []string
	// cancels ends the command, and leavesOut takes those VMs out of the selection.
	cancels   bool
	leavesOut []fleet.Ref
	// accepts has the losses that the question has shown, and buys the price that it has given.
	accepts []loss
	buys    *plan.Cost
}

var cancelling = answer{label: "Cancel", cancels: true}

type guide struct {
	*Workflow
	line   CommandLine
	survey *survey
	// These three are what the command line says now.
	asked    Move
	options  RunOptions
	selected plan.Request

	hasAsked, hasAskedOfPartners bool
	// answered has the words that answers have added, and accepted the losses that their questions have shown.
	answered []string
	accepted map[loss]bool
	// agreedCost is that of the purchase that was chosen, if one was.
	agreedCost *plan.Cost
}

// Guide is ProposeVMs for a user who can answer questions. It writes nothing.
func (w *Workflow) Guide(ctx context.Context, line CommandLine) (*Proposal, error) {
	g := &guide{Workflow: w, line: line, accepted: map[loss]bool{}}
	if err := g.read(ctx); err != nil {
		return nil, err
	}
	if g.asked.LacksVMs {
		if err := g.askForVMs(ctx); err != nil {
			return nil, err
		}
	}
	if g.lacksTarget() {
		if err := g.askForTarget(ctx); err != nil {
			return nil, err
		}
	}
	for {
		// A plan is priced with the commitments that have been read, and an earlier question may have needed more.
		clear(g.survey.Inventory.Commitments)
		proposal, err := w.propose(ctx, g.survey, g.selected, g.asked, g.options)
		// A dry run that lacked nothing is given to see what is in the way.
		if err != nil || g.options.DryRun && !g.hasAsked {
			return proposal, err
		}
		next := g.nextQuestion(ctx, proposal.Plan)
		if next == nil {
			return proposal, nil
		}
		if err := g.ask(ctx, *next); err != nil {
			return nil, err
		}
	}
}

// read finds the VMs of the command line as it is now. No answer adds a project, so one survey serves.
func (g *guide) read(ctx context.Context) (err error) {
	if g.asked, g.options, err = g.line.Read(ctx); err != nil {
		return err
	}
	if g.survey == nil {
		if g.survey, err = g.beginSurvey(ctx, g.asked.Selection, g.options.Pace.Over(plan.DefaultPace())); err != nil {
			return err
		}
	}
	g.selected, err = g.survey.findSome(ctx, g.asked.Selection)
	return err
}

// lacksTarget reports whether no VM is told where to go. A minimum, a type or --ha-spread will do for VMs that are on nodes.
func (g *guide) lacksTarget() bool {
	asksForChange := g.asked.HasTarget() || g.asked.Selection.Want.Spread
	changesInPlace := asksForChange && g.survey.hasAnyOnNodes(g.selected.Subjects)
	return !slices.ContainsFunc(g.asked.wants(), plan.Want.IsSet) && !changesInPlace
}

// question has the answer that loses and buys nothing first, since Enter takes that.
type question struct {
	facts   []string
	text    string
	answers []answer
}

func (g *guide) ask(ctx context.Context, q question) error {
	shown := prompt.Prompt{Facts: q.facts, Question: q.text}
	for _, offered := range q.answers {
		shown.Answers = append(shown.Answers, offered.label)
	}
	picked, err := g.User.Ask(ctx, shown)
	if err != nil {
		return err
	}
	return g.take(ctx, q.answers[picked[0]])
}

func (g *guide) take(ctx context.Context, chosen answer) error {
	if chosen.cancels {
		return prompt.ErrDeclined
	}
	g.hasAsked, g.answered = true, append(g.answered, chosen.words...)
	g.agreedCost = cmp.Or(chosen.buys, g.agreedCost)
	for _, accepted := range chosen.accepts {
		g.accepted[accepted] = true
	}
	err := g.line.Add(chosen.words)
	if err == nil && len(chosen.leavesOut) > 0 {
		err = g.leaveOut(chosen.leavesOut)
	}
	if err != nil || len(chosen.words)+len(chosen.leavesOut) == 0 {
		return err
	}
	return g.read(ctx)
}

// nextQuestion is nil once the plan needs nothing that an answer could give.
func (g *guide) nextQuestion(ctx context.Context, p *plan.Plan) *question {
	var arriving []fleet.Ref
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action != plan.None && !isHopeless(e) && e.After.SoleTenant() && e.Want.Node == "" {
			arriving = append(arriving, e.Ref)
		}
	}
	if q := g.partnersQuestion(arriving); q != nil {
		return q
	}
	if q := g.widerLossQuestion(p); q != nil {
		return q
	}
	for _, kind := range consents {
		if q := g.consentQuestion(ctx, p, kind); q != nil {
			return q
		}
	}
	if q := g.roomQuestion(ctx, p); q != nil {
		return q
	}
	return cmp.Or(g.higherPriceQuestion(p), g.skipQuestion(p))
}

// partnersQuestion asks about the guessed sets of which two members could come to share a node. The others take turns, and that is all.
func (g *guide) partnersQuestion(arriving []fleet.Ref) *question {
	if g.hasAskedOfPartners || g.line.Has("--ha-spread") || g.line.Has("--no-ha-spread") {
		return nil
	}
	isArriving := map[fleet.Ref]bool{}
	for _, vm := range arriving {
		isArriving[vm] = true
	}
	var facts []string
	names := plan.NewNamer(plan.RefsOf(g.selected.Subjects))
	for _, set := range g.selected.Header.Sets.InOrder() {
		members := g.survey.Inventory.VMsOf(set.Members)
		mayMeet := func(vm *fleet.VM) bool {
			return isArriving[vm.Ref] && slices.ContainsFunc(members, func(other *fleet.VM) bool {
				return other != vm && other.Zone == vm.Zone && (isArriving[other.Ref] || other.SoleTenant())
			})
		}
		if set.Kind == plan.Guessed && slices.ContainsFunc(members, mayMeet) {
			facts = append(facts, plan.NamePartners(names.VMs(set.Members))+" may be replicas, going by "+set.Evidence+".")
		}
	}
	if facts == nil {
		return nil
	}
	g.hasAskedOfPartners = true
	return &question{facts: facts, text: "Are they replicas of each other?", answers: []answer{
		{label: "No, or not sure: move them one at a time, perhaps to the same node"},
		{label: "Yes: keep them on different nodes, which may take more nodes", words: []string{"--ha-spread"}},
	}}
}
