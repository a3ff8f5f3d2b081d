package cli

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfControllerSequences is TestChaosOfSequences for a managed group or a pool. In the
// end the owner must have every setting as they last left it.
func TestChaosOfControllerSequences(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := &dice{random: rand.New(rand.NewPCG(uint64(seed), 4))}
			world, newSubject := poolWorld(""), newJudgedPool
			if seed%2 == 1 {
				policyType := pick(d.random, "OPPORTUNISTIC", "PROACTIVE")
				world = zonalNodes + "managedGroups: [{name: web, size: 3, updatePolicy: {type: " + policyType + ", maxUnavailable: {fixed: 1}}}]"
				newSubject = newJudgedGroup
			}
			play(t, backendFor(seed)+world, func(s *stage) {
				defer d.tellIfFailed(s.t)
				s.transport = s.Transport()
				s.faultsAreOptional()
				(&controllerSequence{stage: s, dice: d, subject: newSubject(s, d)}).play()
			})
		})
	}
}

// judgedController is a managed group or a pool, and what its owner expects of it.
type judgedController interface {
	move() string
	// meddle has the owner change a setting, and obstruct makes the move stall, or lets it go on.
	meddle()
	obstruct(stalls bool)
	// check holds it to a finished move, or to a finished rollback.
	check(moved bool)
}

type controllerSequence struct {
	*stage
	*dice
	subject judgedController
}

func (q *controllerSequence) play() {
	for left := 4 + q.random.IntN(5); left > 0 && !q.t.Failed(); {
		q.meanwhile()
		commands := []*mortal{q.nextCommand()}
		if q.oneIn(6) {
			commands = append(commands, q.nextCommand())
		}
		q.give(commands...)
		left -= len(commands)
	}
	q.tell("the faults end")
	q.ClearFaults()
	q.subject.obstruct(false)
	time.Sleep(time.Hour)
	q.reachTheGoal()
}

func (q *controllerSequence) give(commands ...*mortal) {
	ours := func() int {
		return len(slices.DeleteFunc(q.Writes(""), func(c core.Call) bool { return c.Token == ownersToken }))
	}
	writes := ours()
	q.together(q.stage, commands...)
	only := commands[0]
	if len(commands) > 1 || only.killed() {
		return
	}
	isMove := strings.HasPrefix(only.line, q.subject.move())
	switch late := strings.Contains(only.line, "--deadline 1999"); {
	case late && isMove && ours() != writes:
		q.t.Error("it wrote after its deadline")
	case only.Code == 0 && (isMove || strings.HasPrefix(only.line, "apply")):
		q.subject.check(true)
	}
}

func (q *controllerSequence) nextCommand() *mortal {
	f := &fuse{losesWrites: q.oneIn(2)}
	if q.oneIn(2) {
		f.at = 10 + q.random.IntN(pick(q.random, 60, 140))
	}
	runs := q.runIDs()
	var line string
	switch choice := q.random.IntN(10); {
	case len(runs) == 0, choice < 3:
		line = q.subject.move() + " --out $DIR/plan" + pick(q.random, "", "", "", "", " --deadline 1999-12-31T00:00:00Z")
	case choice < 4:
		line = "apply $DIR/plan --recover --deadline 999h"
	case choice < 7:
		line = "resume " + pick(q.random, runs[len(runs)-1], pick(q.random, runs...)) + " --deadline 999h"
	default:
		line = "rollback " + pick(q.random, runs[len(runs)-1], pick(q.random, runs...)) + pick(q.random, " --allow-replace", " --allow-replace", "")
	}
	return &mortal{line: line + " --step-timeout 5m", fuse: f}
}

func (q *controllerSequence) meanwhile() {
	switch q.random.IntN(8) {
	case 0, 1:
		// An operation of ours that is still going would race the owner's.
		time.Sleep(time.Minute)
		q.subject.meddle()
	case 2:
		stalls := q.oneIn(2)
		q.tell("stalls: %t", stalls)
		q.subject.obstruct(stalls)
	case 3:
		q.tell("an hour passes")
		time.Sleep(time.Hour)
	case 4:
		call := pick(q.random, "instanceGroupManagers.patch", "instanceGroupManagers.get", "nodePools.create", "nodePools.setAutoscaling")
		fault := core.Fault{Call: call, Kind: pick(q.random, core.Unavailable, core.RateLimit, core.Reset), Times: 1 + q.random.IntN(2)}
		q.tell("fault %+v", fault)
		q.Must(q.AddFault(fault))
	}
}

func (q *controllerSequence) reachTheGoal() {
	if q.t.Failed() {
		return
	}
	if q.oneIn(2) {
		q.give(&mortal{line: q.subject.move(), fuse: &fuse{}})
		q.subject.check(true)
		return
	}
	runs := q.runIDs()
	slices.Reverse(runs)
	// A run that came later has to be rolled back first, and a resume can have made an older one the later.
	for range len(runs) + 1 {
		runs = slices.DeleteFunc(runs, func(run string) bool {
			command := &mortal{line: "rollback " + run + " --allow-replace", fuse: &fuse{}}
			q.give(command)
			return command.Code == 0
		})
	}
	if len(runs) > 0 {
		q.t.Errorf("%v cannot be rolled back", runs)
	}
	q.subject.check(false)
}

type judgedGroup struct {
	*stage
	dice   *dice
	owners policy
}

func newJudgedGroup(s *stage, d *dice) judgedController { return &judgedGroup{s, d, s.policy()} }

func (g *judgedGroup) move() string { return rollGroup }

func (g *judgedGroup) meddle() {
	// A surge of 1 is our own, which nobody could tell from the owner's.
	surge := 2 + g.dice.random.IntN(2)
	if g.asOwner(http.MethodPatch, groupPath, fmt.Sprintf(`{"updatePolicy": {"maxSurge": {"fixed": %d}}}`, surge)) {
		g.dice.tell("the owner sets maxSurge to %d", surge)
		g.owners.MaxSurge.Fixed = surge
	}
}

func (g *judgedGroup) obstruct(stalls bool) {
	if g.ClearFaults(); stalls {
		g.Must(g.AddFault(core.Fault{Kind: core.MemberFails, Skip: 1}))
	}
}

func (g *judgedGroup) check(moved bool) {
	g.hasPolicy(g.owners)
	g.hasMembersOnNodes(map[bool]int{true: 3, false: 0}[moved])
	if state, _ := g.ManagedGroup("web"); state.LeastServing < 3 {
		g.t.Errorf("only %d members were serving at one time", state.LeastServing)
	}
}

type judgedPool struct {
	*stage
	dice    *dice
	cluster *fakeCluster
	// maxNodes and cordoned are as the owner last set them.
	maxNodes int
	cordoned map[string]bool
}

func newJudgedPool(s *stage, d *dice) judgedController {
	return &judgedPool{stage: s, dice: d, cluster: s.withCluster(), maxNodes: 5, cordoned: map[string]bool{}}
}

func (p *judgedPool) move() string { return drainPool }

func (p *judgedPool) meddle() {
	// A node that we have cordoned already shows no sign of its owner's doing the same.
	if first := p.cluster.nodes("apps")[0]; p.dice.oneIn(2) && !p.cluster.cordoned[first] && len(p.runIDs()) == 0 {
		p.dice.tell("the owner cordons %s", first)
		p.cluster.cordoned[first], p.cordoned[first] = true, true
		return
	}
	maxNodes := p.maxNodes + 1
	if p.asOwner(http.MethodPost, poolsPath+"apps:setAutoscaling", fmt.Sprintf(`{"autoscaling": {"enabled": true, "maxNodeCount": %d}}`, maxNodes)) {
		p.dice.tell("the owner lets the pool grow to %d", maxNodes)
		p.maxNodes = maxNodes
	}
}

func (p *judgedPool) obstruct(stalls bool) {
	if p.cluster.protected = ""; stalls {
		p.cluster.protected = p.cluster.nodes("apps")[1]
	}
}

func (p *judgedPool) check(moved bool) {
	state, _ := p.Pool("main", "apps")
	autoscales := strings.Contains(string(state.Pool), fmt.Sprintf(`"maxNodeCount":%d`, p.maxNodes)) && strings.Contains(string(state.Pool), `"enabled":true`)
	if autoscales == moved {
		p.t.Errorf("moved: %t, and the pool is %s", moved, state.Pool)
	}
	for _, node := range p.cluster.nodes("apps") {
		if p.cluster.cordoned[node] != (moved || p.cordoned[node]) || moved && !p.cluster.drained[node] {
			p.t.Errorf("moved: %t, with %v cordoned and %v drained", moved, p.cluster.cordoned, slices.Collect(maps.Keys(p.cluster.drained)))
		}
	}
}
