package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file gives the gcloud commands that would do what a plan does.

// mostSpeltOut is the number of VMs, or of kinds of move, above which their commands are too many to read.
const mostSpeltOut = 20

// example is commands that belong together.
type example struct {
	comment  string
	commands []string
}

// Script has the comment and each command on one line, whatever is in them.
func (e example) Script() string {
	lines := []string{"# " + text.Line(e.comment)}
	for _, command := range e.commands {
		lines = append(lines, text.Line(command))
	}
	return strings.Join(lines, "\n")
}

// equivalentCommands is a whole script for a few VMs. For many it has each kind of move once.
func equivalentCommands(p *plan.Plan) section {
	var moving []*plan.Entry
	var onVMs, unpins []string
	for i := range p.Instances {
		if e := &p.Instances[i]; e.ItemAction().Moves() {
			moving, onVMs = append(moving, e), append(onVMs, change.Of(e).Commands(e)...)
			unpins = append(unpins, change.UnpinCommands(e)...)
		}
	}
	s := section{Heading: "Equivalent gcloud commands"}
	onNodes := change.NodeCommands(p.NodeGroups)
	if len(moving) <= mostSpeltOut {
		s.Commands = append(inTurn(p, onNodes, onVMs), unpins...)
		return s
	}
	kinds, differences := gather(moving, change.Pattern), "name, project, zone and addresses"
	if len(kinds) > mostSpeltOut {
		kinds = gather(moving, func(e *plan.Entry) string { return change.Outline(change.Pattern(e)) })
		differences = "name, project, zone, addresses, target, minimum and machine type"
	}
	s.Text = []string{"Each kind of move is given once, for its first VM. The others differ only in " + differences +
		". Their commands are left out here, and are at the end of `--format html`."}
	s.Examples, s.AllCommands = inTurn(p, nodeExamples(onNodes), examplesOf(kinds)), append(inTurn(p, onNodes, onVMs), unpins...)
	return s
}

// inTurn buys nodes before the VMs move, and deletes them afterwards.
func inTurn[Step any](p *plan.Plan, onNodes, onVMs []Step) []Step {
	if p.NodesToBuy() > 0 {
		return slices.Concat(onNodes, onVMs)
	}
	return slices.Concat(onVMs, onNodes)
}

// examplesOf puts the commonest kinds first, where a cut reaches them last.
func examplesOf(kinds [][]*plan.Entry) (examples []example) {
	const width = 70
	for _, alike := range largestFirst(kinds) {
		first := alike[0]
		comment := fmt.Sprintf("%s, %s: %s", first.Action, text.Count(len(alike), "VM"), listWithin(namesOf(alike), width))
		commands := append(change.Of(first).Commands(first), change.UnpinCommands(first)...)
		examples = append(examples, example{comment: comment, commands: commands})
	}
	return examples
}

// nodeExamples has every command for a few node groups, and for many each kind once.
func nodeExamples(commands []string) (examples []example) {
	const mostInFull = 8
	switch {
	case len(commands) == 0:
		return nil
	case len(commands) <= mostInFull:
		return []example{{comment: "node groups", commands: commands}}
	}
	for _, alike := range gather(commands, change.Outline) {
		comment := "node groups, " + text.Count(len(alike), "command") + " like this"
		examples = append(examples, example{comment: comment, commands: alike[:1]})
	}
	return examples
}

func namesOf(entries []*plan.Entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
