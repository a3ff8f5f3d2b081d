package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file asks about what blocks a plan's VMs, one kind at a time.

// isHopeless reports whether a VM has a blocker that neither an answer nor other nodes would remove.
func isHopeless(e *plan.Entry) bool {
	return slices.ContainsFunc(e.Findings, func(f diag.Finding) bool {
		return f.Severity == diag.Blocker && f.RemovedBy == "" && !slices.Contains(aboutTheGroup, f.Code)
	})
}

// loss is one kind of finding about one VM.
type loss struct {
	vm   fleet.Ref
	code diag.Code
}

// affectedVM is a VM with those of its findings that a question is about.
type affectedVM struct {
	*plan.Entry
	findings diag.Findings
}

func affectedIn(p *plan.Plan, isMeant func(*plan.Entry, diag.Finding) bool) (affected []affectedVM) {
	for i := range p.Instances {
		e := &p.Instances[i]
		if findings := slices.DeleteFunc(slices.Clone(e.Findings), func(f diag.Finding) bool { return !isMeant(e, f) }); len(findings) > 0 {
			affected = append(affected, affectedVM{e, findings})
		}
	}
	return affected
}

// accepting is an answer that also notes which losses it was given for.
func accepting(offered answer, affected []affectedVM) answer {
	for _, c := range affected {
		for _, f := range c.findings {
			offered.accepts = append(offered.accepts, loss{c.Ref, f.Code})
		}
	}
	return offered
}

// hasAnswered reports whether an answer has given a flag, which may have its value after a space.
func (g *guide) hasAnswered(flag string) bool {
	return strings.Contains(strings.Join(g.answered, " "), flag)
}

func (g *guide) consentQuestion(ctx context.Context, p *plan.Plan, kind consent) *question {
	affected := affectedIn(p, func(e *plan.Entry, f diag.Finding) bool {
		isOfKind := f.RemovedBy == kind.flag || kind.flag == machineSeries && strings.HasPrefix(f.RemovedBy, machineSeries)
		return f.Severity == diag.Blocker && isOfKind && !isHopeless(e)
	})
	if len(affected) == 0 || g.hasAnswered(kind.flag) || slices.ContainsFunc(kind.unless, g.line.Has) {
		return nil
	}
	q, accepted := &question{text: kind.question}, affected
	if kind.flag == machineSeries {
		affected, accepted, kind.ways = conversionFor(p, affected)
	}
	q.facts, q.answers = describeAffected(p, accepted, false), []answer{goWithout(p, affected)}
	if kind.mayBeBought {
		q.answers = append(q.answers, g.buyFor(ctx, affected)...)
	}
	for _, offered := range kind.ways {
		q.answers = append(q.answers, accepting(offered, accepted))
	}
	return q
}

// conversionFor offers the series that the first VM needs, since a command has only one. Its flags spare VMs only by their
// series, so changed has those that need no change too.
func conversionFor(p *plan.Plan, affected []affectedVM) (helped, changed []affectedVM, ways []answer) {
	flag := affected[0].findings[0].RemovedBy
	helped = slices.DeleteFunc(affected, func(c affectedVM) bool { return c.findings[0].RemovedBy != flag })
	words := strings.Fields(flag)
	into, from, isHelped := words[1], map[string]bool{}, map[fleet.Ref]bool{}
	for _, c := range helped {
		from[fleet.Series(c.MachineType)], isHelped[c.Ref] = true, true
	}
	changed = slices.Clone(helped)
	alongside := diag.Findings{{Code: diag.MachineType, Message: "It is of the same series, so it would change too."}}
	sparesAny := false
	for i := range p.Instances {
		e := &p.Instances[i]
		series := fleet.Series(e.MachineType)
		sparesAny = sparesAny || series != into && !from[series]
		if from[series] && !isHelped[e.Ref] {
			changed = append(changed, affectedVM{e, alongside})
		}
	}
	series := strings.Join(slices.Sorted(maps.Keys(from)), ",")
	if sparesAny {
		words = append(words, "--convert-from", series)
	}
	return helped, changed, []answer{way("Change "+series+" to "+into+" during the same stop; a rollback changes it back", words...)}
}

// widerLossQuestion is about the losses that an answer's flag accepts although its question did not show them,
// as when a later purchase lets another VM move.
func (g *guide) widerLossQuestion(p *plan.Plan) *question {
	affected := affectedIn(p, func(e *plan.Entry, f diag.Finding) bool {
		flag, _, _ := strings.Cut(f.AcceptedBy, "=")
		return e.Action.Moves() && flag != "" && g.hasAnswered(flag) && !g.accepted[loss{e.Ref, f.Code}]
	})
	if len(affected) == 0 {
		return nil
	}
	return &question{
		facts: describeAffected(p, affected, false), text: "An earlier answer would hold for these too. Should it?",
		answers: []answer{goWithout(p, affected), accepting(answer{label: "Accept that too"}, affected)},
	}
}

// higherPriceQuestion is asked if later answers have made the nodes dearer than they were offered for.
func (g *guide) higherPriceQuestion(p *plan.Plan) *question {
	if g.agreedCost == nil || p.Cost == nil || p.Cost.MonthlyAfter <= g.agreedCost.MonthlyAfter {
		return nil
	}
	return &question{
		facts: []string{"With your later answers, the nodes cost more than the " + g.agreedCost.PriceOfNodes() + " a month that you chose."},
		text:  "Should they still be bought?", answers: []answer{cancelling, purchaseAnswer(p.Cost, "")},
	}
}

// roomQuestion offers a purchase to the VMs that nothing but more nodes would help.
func (g *guide) roomQuestion(ctx context.Context, p *plan.Plan) *question {
	affected := affectedIn(p, func(e *plan.Entry, f diag.Finding) bool {
		return f.Severity == diag.Blocker && slices.Contains(aboutTheGroup, f.Code) && !isHopeless(e)
	})
	purchases := g.buyFor(ctx, affected)
	if purchases == nil {
		return nil
	}
	answers := append([]answer{goWithout(p, affected)}, purchases...)
	return &question{facts: describeAffected(p, affected, false), text: "Should nodes be bought?", answers: answers}
}

// buyFor offers the smallest purchase, if that lets some of the VMs move. It never goes past a limit that was given.
func (g *guide) buyFor(ctx context.Context, affected []affectedVM) []answer {
	namesGroup := func(c affectedVM) bool { return len(c.Want.NodeGroups) > 0 }
	if g.asked.Buy != nil || !slices.ContainsFunc(affected, namesGroup) {
		return nil
	}
	buying := g.planWithPurchase(ctx, g.survey, g.survey.planRequest(g.selected, g.asked, g.options))
	if buying == nil {
		return nil
	}
	planned, helped := buying.EntriesByRef(), 0
	for _, c := range affected {
		if planned[c.Ref].Action.Moves() {
			helped++
		}
	}
	if helped == 0 {
		return nil
	}
	fit := fmt.Sprintf(": fits %d of these %d", helped, len(affected))
	return []answer{purchaseAnswer(buying.Cost, fit, "--create-nodes", strconv.Itoa(buying.NodesToBuy()))}
}

// skipQuestion is the last, about the VMs that no answer has helped. If no other would move, the plan says all that there is to say.
func (g *guide) skipQuestion(p *plan.Plan) *question {
	if !p.Refused() || p.PacedMoves() == 0 {
		return nil
	}
	affected := affectedIn(p, func(_ *plan.Entry, f diag.Finding) bool { return f.Severity == diag.Blocker })
	if len(affected) == 0 || g.hasAnswered(skipBlocked) {
		return nil
	}
	return &question{
		facts: describeAffected(p, affected, true), text: text.Count(len(affected), "VM") + " cannot move. Should the others?",
		answers: []answer{way(goWithout(p, affected).label, skipBlocked), cancelling},
	}
}

const skipBlocked = "--skip-blocked"

// goWithout leaves the VMs where they are. With no others to move, that is the end of the command.
func goWithout(p *plan.Plan, affected []affectedVM) answer {
	var vms []fleet.Ref
	isAmong := map[fleet.Ref]bool{}
	for _, c := range affected {
		vms, isAmong[c.Ref] = append(vms, c.Ref), true
	}
	mayYetMove := func(e plan.Entry) bool { return e.ItemAction() != plan.None && !isAmong[e.Ref] && !isHopeless(&e) }
	if !slices.ContainsFunc(p.Instances, mayYetMove) {
		return cancelling
	}
	who := text.Count(len(vms), "VM")
	if len(vms) == 1 {
		who = vms[0].Name
	}
	return answer{label: "Leave " + who + " out of this move", leavesOut: vms}
}

// describeAffected has a fact for each thing that is said, with the VMs that it is said of. Of many it only names the VMs.
func describeAffected(p *plan.Plan, affected []affectedVM, withRemedies bool) (facts []string) {
	const mostSaid, mostNamed = 6, 40
	var sayings, others []string
	names, namer := map[string][]string{}, p.Namer()
	for _, c := range affected {
		for _, f := range c.findings {
			saying := f.Message
			if withRemedies {
				saying += " " + f.Remedy
			}
			if names[saying] == nil && len(sayings) == mostSaid {
				others = append(others, namer.VM(c.Ref))
				continue
			}
			if names[saying] == nil {
				sayings = append(sayings, saying)
			}
			names[saying] = append(names[saying], namer.VM(c.Ref))
		}
	}
	for _, saying := range sayings {
		facts = append(facts, text.List(names[saying], mostNamed/len(sayings))+": "+saying)
	}
	if others = slices.Compact(others); len(others) > 0 {
		facts = append(facts, "It also concerns "+text.List(others, mostNamed)+".")
	}
	return facts
}
