package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

// TestChaosOfWaves is TestChaosOfSequences for one plan that is applied and rolled back by waves, with partners in different ones.
func TestChaosOfWaves(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { (&nights{sequence: newSequence(t, uint64(seed))}).play() })
		})
	}
}

func waveOf(name string) string {
	return map[string]string{"vm-0": "1", "vm-1": "2", "vm-2": "2", "vm-3": "3"}[name]
}

// wavesIn is nil for a command with no --wave.
func wavesIn(line string) []string {
	if list := firstGroups(`--wave (\S+)`, line); list != nil {
		return strings.Split(list[0], ",")
	}
	return nil
}

type nights struct {
	*sequence
	// asked has the waves that some apply has named.
	asked []string
}

func (n *nights) play() {
	defer n.tellIfFailed(n.t)
	n.referee.inWaves = true
	n.do(0, "plan --all --node-group prod --ha-group-label ha --wave-label wave --clear-min-cpu-platform --out $DIR/plan --method "+
		pick(n.random, "restart", "restart", "auto")+spreadFlag(n.spreads))
	for left := 5 + n.random.IntN(5); left > 0 && !n.t.Failed(); left-- {
		n.meanwhile()
		commands := []*mortal{n.command(n.nextVerb)}
		if n.oneIn(6) {
			commands = append(commands, n.command(n.nextVerb))
		}
		n.give(commands...)
		n.checkWaves(commands)
	}
	if !n.t.Failed() && n.latestRun() != "" {
		n.reachTheGoal()
	}
	n.referee.checkNoPartnersWereDownTogether()
}

func (n *nights) nextVerb() string {
	wave := waveOf(pick(n.random, n.names...))
	switch choice := n.random.IntN(10); {
	case n.latestRun() == "":
		wave = pick(n.random, "1", "1", "1,2")
	case choice < 2:
		return "resume $DIR/plan" + pick(n.random, "", " --retry-failed")
	case choice < 4:
		return "rollback $DIR/plan" + pick(n.random, "", " --wave "+wave, " --wave "+wave)
	}
	n.asked = append(n.asked, strings.Split(wave, ",")...)
	return "apply $DIR/plan --wave " + wave
}

// checkWaves holds that no VM goes before its partial apply, and that a partial apply that ends well has moved its own.
func (n *nights) checkWaves(commands []*mortal) {
	for _, name := range n.names {
		if !slices.Contains(n.asked, waveOf(name)) {
			n.Wrote(name, "")
		}
	}
	for _, command := range commands {
		if command.killed() || command.Code != 0 || !strings.HasPrefix(command.line, "apply") {
			continue
		}
		for _, e := range command.Entries() {
			isOwners := e.Outcome == "incomplete" && (n.referee.vms[e.Name].meddledWith || e.Cause == "another-run")
			excused := (e.Outcome == "blocked" || isOwners) && strings.Contains(command.line, "--skip-blocked")
			if slices.Contains(wavesIn(command.line), waveOf(e.Name)) && e.Outcome != "moved" && e.Outcome != "unchanged" && !excused {
				n.referee.foul("exit 0 from %s with %s %s", command.line, e.Name, e.Outcome)
			}
		}
	}
}

// reachTheGoal rolls everything back, or applies the rest. A rollback that has begun is finished first.
func (n *nights) reachTheGoal() {
	n.endTheFaults()
	calmly := func(verb string) {
		for range 2 {
			n.give(&mortal{line: verb + " --max-failures 100% --canary 0 --skip-blocked" + sequenceFlags, fuse: &fuse{}})
		}
	}
	want := pick(n.random, "", "prod")
	if want == "" || mentionsARollback(n.do(0, "status latest")) {
		calmly("rollback $DIR/plan")
	}
	if want == "prod" {
		calmly("apply $DIR/plan")
	}
	n.settle()
	for _, name := range n.names {
		vm, judged := n.Named(name), n.referee.vms[name]
		if vm.Status != judged.owedStatus || !n.anyMeddling() && groupOf(vm) != want {
			n.t.Errorf("%s ends %s in %q, want %s in %q", name, vm.Status, groupOf(vm), judged.owedStatus, want)
		}
	}
}

func mentionsARollback(r result) bool { return strings.Contains(r.Stdout, `"command": "rollback"`) }

func (n *nights) anyMeddling() bool {
	return slices.ContainsFunc(n.names, func(name string) bool { return n.referee.vms[name].meddledWith })
}
