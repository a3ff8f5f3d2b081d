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

// consent is one kind of loss, and the ways to accept it.
type consent struct {
	// flag is what the blockers name as removing them.
	flag     string
	question string
	ways     []answer
	// unless has the flags with which the user has decided this already. An answer would override them, for every VM.
	unless []string
	// mayBeBought is set if more nodes could spare the loss.
	mayBeBought bool
}

func way(label string, words ...string) answer { return answer{label: label, words: words} }

// onlyWay is a consent that its flag gives just as the blockers name it.
func onlyWay(flag, question, label string, unless ...string) consent {
	return consent{flag: flag, question: question, ways: []answer{way(label, strings.Fields(flag)...)}, unless: unless}
}

func (c consent) orPurchase() consent {
	c.mayBeBought = true
	return c
}

const machineSeries = "--machine-series"

// consents has those about a VM by itself first, since a VM takes no room until it has them.
var consents = []consent{
	{flag: machineSeries, question: "Should the machine type change?", unless: []string{machineSeries, "--machine-type"}},
	onlyWay("--maintenance-policy TERMINATE", "Should they stop during host maintenance?",
		"Set every selected VM to TERMINATE: about an hour down at each host maintenance", "--maintenance-policy"),
	onlyWay("--clear-min-cpu-platform", "Should the minimum CPU platform be cleared?", "Clear it: the VM gets its node's processor"),
	{flag: "--discard-local-ssd", question: "What should become of the data on local SSD?", unless: []string{"--discard-local-ssd"},
		ways: []answer{
			way("Have Google keep it (Preview; have a backup)", "--discard-local-ssd=false"),
			way("Lose it for good: no rollback brings it back", "--discard-local-ssd=true"),
		}},
	{flag: "--ephemeral-ip", question: "What should become of the external address?", unless: []string{"--ephemeral-ip"},
		ways: []answer{
			way("Keep it, as a static address that is billed until you release it", "--ephemeral-ip", "promote"),
			way("Lose it for good: the VM gets another", "--ephemeral-ip", "release"),
		}},
	onlyWay("--allow-stop service-owned", "Should a VM that another service manages be stopped?", "Stop it, whatever that service does"),
	onlyWay("--allow-stop own-vm", "Is that VM this very machine?", "No, the names match by chance: stop it"),
	onlyWay("--allow-stop service-outage", "May the service go down?", "Have it down while its last healthy member restarts"),
	onlyWay(diag.AllowUnchecked, "Should the move go ahead unchecked?", "Go ahead without any check that cannot be made"),
	onlyWay("--allow-license-move", "May your own licences change servers?",
		"Let them: each new server may need licences of its own").orPurchase(),
	onlyWay("--no-ha-spread", "May partners share a node?",
		"Let them: one node's failure takes them down together, and an audit fails", "--ha-spread").orPurchase(),
	onlyWay("--ignore-stopped-vms", "May the move take room that others need to start?",
		"Take it: those may then fail to start").orPurchase(),
}

// isHopeless reports whether a VM has a blocker that neither an answer nor other nodes would remove.
func isHopeless(e *plan.Entry) bool {
	return slices.ContainsFunc(e.Findings, func(f diag.Finding) bool {
		return f.Severity == diag.Blocker && f.RemovedBy == "" && !slices.Contains(aboutTheGroup, f.Code)
	})
}

// obstacle is a VM with those of its blockers that a question is about.
type obstacle struct {
	*plan.Entry
	blockers diag.Findings
}

// obstaclesIn leaves out the VMs that the user has agreed to go without.
func (g *guide) obstaclesIn(p *plan.Plan, isMeant func(*plan.Entry, diag.Finding) bool) (obstacles []obstacle) {
	for i := range p.Instances {
		e := &p.Instances[i]
		isOther := func(f diag.Finding) bool { return f.Severity != diag.Blocker || !isMeant(e, f) }
		if blockers := slices.DeleteFunc(slices.Clone(e.Findings), isOther); len(blockers) > 0 && !g.isLeftOut[e.Ref] {
			obstacles = append(obstacles, obstacle{e, blockers})
		}
	}
	return obstacles
}

func (g *guide) consentQuestion(ctx context.Context, p *plan.Plan, kind consent) *question {
	obstacles := g.obstaclesIn(p, func(e *plan.Entry, f diag.Finding) bool {
		isOfKind := f.RemovedBy == kind.flag || kind.flag == machineSeries && strings.HasPrefix(f.RemovedBy, machineSeries)
		return isOfKind && !isHopeless(e)
	})
	if len(obstacles) == 0 || g.isSettled[topic(kind.flag)] || slices.ContainsFunc(kind.unless, g.line.Has) {
		return nil
	}
	g.isSettled[topic(kind.flag)] = true
	if kind.flag == machineSeries {
		obstacles, kind.ways = conversionFor(p, obstacles)
	}
	answers := []answer{g.goWithout(p, obstacles)}
	if kind.mayBeBought {
		answers = append(answers, g.buyFor(ctx, obstacles)...)
	}
	return &question{facts: describeObstacles(obstacles, false), text: kind.question, answers: append(answers, kind.ways...)}
}

// conversionFor offers the series that the first VM needs, since a command has only one, and spares the VMs of series that fit.
func conversionFor(p *plan.Plan, obstacles []obstacle) (helped []obstacle, ways []answer) {
	flag := obstacles[0].blockers[0].RemovedBy
	helped = slices.DeleteFunc(obstacles, func(o obstacle) bool { return o.blockers[0].RemovedBy != flag })
	words := strings.Fields(flag)
	into, from := words[1], map[string]bool{}
	for _, o := range helped {
		from[fleet.Series(o.MachineType)] = true
	}
	series := strings.Join(slices.Sorted(maps.Keys(from)), ",")
	isSpared := func(e plan.Entry) bool {
		return fleet.Series(e.MachineType) != into && !from[fleet.Series(e.MachineType)]
	}
	if slices.ContainsFunc(p.Instances, isSpared) {
		words = append(words, "--convert-from", series)
	}
	return helped, []answer{way("Change "+series+" to "+into+" during the same stop; a rollback changes it back", words...)}
}

// roomQuestion offers a purchase to the VMs that nothing but more nodes would help.
func (g *guide) roomQuestion(ctx context.Context, p *plan.Plan) *question {
	obstacles := g.obstaclesIn(p, func(e *plan.Entry, f diag.Finding) bool {
		return !isHopeless(e) && slices.Contains(aboutTheGroup, f.Code)
	})
	purchases := g.buyFor(ctx, obstacles)
	if purchases == nil {
		return nil
	}
	answers := append([]answer{g.goWithout(p, obstacles)}, purchases...)
	return &question{facts: describeObstacles(obstacles, false), text: "Should nodes be bought?", answers: answers}
}

// buyFor offers the smallest purchase, if that lets some of the VMs move. It does so once, and never past a limit that was given.
func (g *guide) buyFor(ctx context.Context, obstacles []obstacle) []answer {
	namesGroup := func(o obstacle) bool { return len(o.Want.NodeGroups) > 0 }
	if g.asked.Buy != nil || g.isSettled[aboutPurchase] || !slices.ContainsFunc(obstacles, namesGroup) {
		return nil
	}
	buying := g.planWithPurchase(ctx, g.survey, g.survey.planRequest(g.selected, g.asked, g.options))
	if buying == nil {
		return nil
	}
	planned, helped := buying.EntriesByRef(), 0
	for _, o := range obstacles {
		if planned[o.Ref].Action.Moves() {
			helped++
		}
	}
	if helped == 0 {
		return nil
	}
	g.isSettled[aboutPurchase] = true
	label := describePurchase(buying.Cost) + fmt.Sprintf(": fits %d of these %d", helped, len(obstacles))
	return []answer{way(label, "--create-nodes", strconv.Itoa(buying.NodesToBuy()))}
}

// leaveOutQuestion is about the VMs that are still blocked. If no other would move, the plan says all that there is to say.
func (g *guide) leaveOutQuestion(p *plan.Plan) *question {
	obstacles := g.obstaclesIn(p, func(*plan.Entry, diag.Finding) bool { return true })
	if len(obstacles) == 0 || g.skipsBlocked || p.PacedMoves() == 0 {
		return nil
	}
	return &question{
		facts: describeObstacles(obstacles, true), text: text.Count(len(obstacles), "VM") + " cannot move. Should the others?",
		answers: []answer{g.goWithout(p, obstacles), cancelling},
	}
}

// goWithout leaves the VMs where they are. With no others to move, that is the end of the command.
func (g *guide) goWithout(p *plan.Plan, obstacles []obstacle) answer {
	var vms []fleet.Ref
	isAmong := map[fleet.Ref]bool{}
	for _, o := range obstacles {
		vms, isAmong[o.Ref] = append(vms, o.Ref), true
	}
	mayYetMove := func(e plan.Entry) bool {
		return e.Action != plan.None && !isAmong[e.Ref] && !g.isLeftOut[e.Ref] && !isHopeless(&e)
	}
	if !slices.ContainsFunc(p.Instances, mayYetMove) {
		return cancelling
	}
	who := text.Count(len(vms), "VM")
	if len(vms) == 1 {
		who = vms[0].Name
	}
	return answer{label: "Leave " + who + " out of this move", leavesOut: vms}
}

// describeObstacles has a fact for each thing that is said, with the VMs that it is said of. Of many it only names the VMs.
func describeObstacles(obstacles []obstacle, withRemedies bool) (facts []string) {
	const mostSaid, mostNamed = 6, 40
	var sayings, others []string
	names := map[string][]string{}
	for _, o := range obstacles {
		for _, f := range o.blockers {
			saying := f.Message
			if withRemedies {
				saying += " " + f.Remedy
			}
			if names[saying] == nil && len(sayings) == mostSaid {
				others = append(others, o.Name)
				continue
			}
			if names[saying] == nil {
				sayings = append(sayings, saying)
			}
			names[saying] = append(names[saying], o.Name)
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
