package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfSequences gives four to eight random commands to the same VMs, among kills, faults, sick
// replicas, lagging reads and an owner who acts in between. A referee judges from the simulator's side.
// To repeat one seed: go test ./pkg/cli -run 'TestChaosOfSequences/^17$' -seeds 18.
func TestChaosOfSequences(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newSequence(t, uint64(seed)).play() })
		})
	}
}

// dice makes the random choices of one seed, and keeps the story for when it fails.
type dice struct {
	random *rand.Rand

	mu    sync.Mutex
	story []string
}

func (d *dice) oneIn(n int) bool { return d.random.IntN(n) == 0 }

func (d *dice) tell(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.story = append(d.story, time.Now().UTC().Format(time.TimeOnly)+" == "+fmt.Sprintf(format, args...))
}

func (d *dice) tellIfFailed(t *testing.T) {
	if t.Failed() {
		t.Log("\n" + strings.Join(d.story, "\n"))
	}
}

// mortal is a command that may be killed.
type mortal struct {
	line string
	fuse *fuse
	result
}

func (m mortal) killed() bool { return m.fuse.blown() }

// together runs commands side by side, each with its own fuse.
func (d *dice) together(s *stage, commands ...*mortal) {
	var all sync.WaitGroup
	for _, command := range commands {
		own := *s
		own.arm(command.fuse)
		all.Go(func() {
			d.tell("%s", command.line)
			command.result = own.try(command.line + " --quiet --format json")
			var log []string
			for line := range strings.Lines(command.Stderr) {
				if strings.HasPrefix(line, "2000-") || strings.HasPrefix(line, "ERROR") || strings.HasPrefix(line, "blocker") {
					log = append(log, line)
				}
			}
			d.tell("exit %d (killed: %t) from %s\n%s", command.Code, command.killed(), command.line, strings.Join(log, ""))
		})
	}
	all.Wait()
}

func (s *stage) hasPlan() bool {
	_, err := os.Stat(filepath.Join(s.dir, "plan"))
	return err == nil
}

type sequence struct {
	*stage
	*dice
	replicas *replicas
	referee  *referee
	names    []string
	lag      time.Duration
	// listsOperations is false where the server has no list of operations.
	listsOperations bool
	// spreads is set unless the plans are made with --no-ha-spread.
	spreads bool
	// rolledBack has the runs that a rollback has been given, each with the newest run of that moment.
	rolledBack   map[string]string
	lostJournals bool
}

const sequenceFlags = " --health-check check --health-timeout 20s --step-timeout 4m"

func newSequence(t *testing.T, seed uint64) *sequence {
	d := &dice{random: rand.New(rand.NewPCG(seed, 3))}
	q := &sequence{dice: d, rolledBack: map[string]string{}, listsOperations: !d.oneIn(10), spreads: spreadsFor(seed)}
	q.lag = pick(d.random, 0, 0, 300*time.Millisecond, 5*time.Second, 45*time.Second)
	world := sim.World{
		Seed:      seed,
		Buckets:   []string{testBucket},
		Timing:    core.Timing{Stop: 20 * time.Second, SetScheduling: time.Second, Start: 8 * time.Second, Update: 20 * time.Second, Jitter: 10 * time.Second},
		Behaviour: core.Behaviour{ReadLag: q.lag, NoOperationList: !q.listsOperations, RefuseWhileBusy: d.oneIn(4), ListStoppedVMs: d.oneIn(3)},
		Groups:    []compute.Group{{Name: "prod", Nodes: 3}, {Name: "other", Nodes: 1}},
	}
	haGroups := []string{"db", "db", pick(d.random, "", "db", "web"), pick(d.random, "", "web")}[:2+d.random.IntN(3)]
	for i, haGroup := range haGroups {
		vm := compute.VM{Name: fmt.Sprint("vm-", i), Labels: map[string]string{"ha": haGroup}}
		vm.Labels["wave"] = waveOf(vm.Name)
		if haGroup == "" && d.oneIn(3) {
			vm.Status = compute.Terminated
		}
		if d.oneIn(6) {
			vm.MinCpuPlatform = "Intel Cascade Lake"
		}
		world.VMs, q.names = append(world.VMs, vm), append(q.names, vm.Name)
	}
	server, err := sim.New(world)
	if err != nil {
		t.Fatal(err)
	}
	q.stage = newStage(t, server)
	q.useBackendFor(seed)
	q.transport = slowNetwork{server.Transport(), pick(d.random, 0, 0, 150*time.Millisecond)}
	q.replicas = q.withReplicas()
	q.referee = newReferee(q.stage, d, q.replicas, haGroups, q.listsOperations)
	d.tell("lag %s, HA groups %q, %+v", q.lag, haGroups, world.Behaviour)
	return q
}

func (q *sequence) play() {
	defer q.tellIfFailed(q.t)
	for left := 4 + q.random.IntN(5); left > 0 && !q.t.Failed(); {
		q.meanwhile()
		commands := []*mortal{q.command(q.nextVerb)}
		if q.oneIn(6) {
			commands = append(commands, q.command(q.nextVerb))
		}
		q.give(commands...)
		left -= len(commands)
	}
	if !q.t.Failed() {
		q.reachTheGoal()
	}
	q.referee.checkNoPartnersWereDownTogether()
}

func (q *sequence) give(commands ...*mortal) {
	for _, command := range commands {
		q.referee.beforeCommand(command.line)
	}
	q.together(q.stage, commands...)
	q.referee.afterCommands(commands)
}

func (q *sequence) command(verb func() string) *mortal {
	f := &fuse{losesWrites: q.oneIn(2)}
	if q.oneIn(2) {
		f.at = 10 + q.random.IntN(pick(q.random, 40, 160))
	}
	pace := fmt.Sprintf(" --parallel %d --canary %d --max-failures %d", 1+q.random.IntN(3), q.random.IntN(2), q.random.IntN(3))
	return &mortal{line: verb() + pace + pick(q.random, "", " --skip-blocked") + sequenceFlags, fuse: f}
}

func (q *sequence) nextVerb() string {
	runs := q.runIDs()
	choice := q.random.IntN(10)
	switch {
	case len(runs) == 0 && !q.lostJournals, choice < 3, len(runs) == 0 && !q.hasPlan():
		names := slices.Clone(q.names)
		q.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:pick(q.random, len(names), len(names), 1+q.random.IntN(len(names)))]
		return "migrate " + strings.Join(names, " ") + " --node-group prod --ha-group-label ha --clear-min-cpu-platform --out $DIR/plan --method " +
			pick(q.random, "restart", "restart", "auto") + spreadFlag(q.spreads)
	case choice < 4 || len(runs) == 0:
		return "apply $DIR/plan" + pick(q.random, " --recover", " --recover", "")
	}
	run := pick(q.random, runs[len(runs)-1], pick(q.random, runs...))
	if choice < 7 {
		return "resume " + run + pick(q.random, "", " --retry-failed")
	}
	q.rolledBack[run] = runs[len(runs)-1]
	return "rollback " + run + pick(q.random, "", "", " --only "+pick(q.random, q.names...))
}

// meanwhile is what happens between two commands.
func (q *sequence) meanwhile() {
	name := pick(q.random, q.names...)
	switch q.random.IntN(14) {
	case 0, 1, 2:
		q.tell("%s falls sick", name)
		q.replicas.fallSickWhen(name, pick(q.random, always, onANode, offNodes))
	case 3:
		q.tell("all recover")
		q.replicas.recover()
	case 4, 5, 6, 7:
		q.ownerActs(name)
	case 8:
		q.tell("two hours pass, and the operations expire")
		time.Sleep(2 * time.Hour)
		q.ExpireOperations()
		q.referee.forgetOperations()
	case 9, 10:
		fault := pick(q.random,
			core.Fault{Kind: core.NoFeasibleNodes, When: core.OnNode, Times: 1},
			core.Fault{Kind: core.Stockout, Call: "instances.start", Times: 1 + q.random.IntN(60)},
			core.Fault{Kind: core.Queued, Call: "instances.stop", Delay: pick(q.random, time.Minute, 5*time.Minute), Times: 1},
			core.Fault{Kind: pick(q.random, core.LostReply, core.RateLimit, core.Unavailable), Call: pick(q.random, "instances.stop", "instances.start"), Times: 3},
			core.Fault{Kind: core.Forbidden, Call: "instances.setScheduling", Times: 1})
		fault.VM = name
		q.tell("fault %+v", fault)
		q.Must(q.AddFault(fault))
	case 11:
		// With neither a journal nor operations, nothing could tell of a stop that is queued.
		if q.listsOperations && q.hasPlan() && !q.referee.inWaves {
			q.tell("the journals are lost")
			q.loseJournals()
			q.lostJournals = true
			if q.referee.forgetJournals() {
				// Only a read can tell of that VM, so the reads have to catch up.
				time.Sleep(q.lag)
			}
			q.give(&mortal{line: "apply $DIR/plan --recover" + sequenceFlags, fuse: &fuse{}})
		}
	}
}

// ownerActs waits for what is in flight, and afterwards for the reads, since no client can heed what it cannot yet see.
func (q *sequence) ownerActs(name string) {
	q.settle()
	switch status := q.Named(name).Status; {
	case q.oneIn(3):
		q.referee.ownerMoves(name)
	case status == compute.Running:
		q.referee.ownerStops(name)
	default:
		q.referee.ownerStarts(name)
	}
	time.Sleep(q.lag + time.Second)
}

func (q *sequence) endTheFaults() {
	q.tell("the faults end")
	q.ClearFaults()
	q.replicas.recover()
	q.settle()
	for _, name := range q.names {
		if q.referee.vms[name].keptStopped || q.lostJournals && q.Named(name).Status != q.referee.vms[name].original.Status {
			q.referee.ownerStarts(name)
		}
	}
	time.Sleep(q.lag + time.Second)
}

// reachTheGoal finishes every run, or rolls every run back.
func (q *sequence) reachTheGoal() {
	q.endTheFaults()
	forward := q.oneIn(2)
	runs := q.runIDs()
	slices.Reverse(runs)
	// One run may hold another up, so each is tried until all have ended well.
	for range len(runs) + 1 {
		runs = slices.DeleteFunc(runs, func(run string) bool {
			verb := "rollback " + run
			if forward {
				verb = "resume " + run + " --retry-failed"
			}
			command := &mortal{line: verb + " --max-failures 100% --canary 0 --skip-blocked" + sequenceFlags, fuse: &fuse{}}
			q.give(command)
			return command.Code == 0 && command.Count("blocked") == 0
		})
	}
	q.settle()
	for _, name := range q.names {
		q.checkGoal(name, forward)
	}
}

func (q *sequence) checkGoal(name string, forward bool) {
	vm, judged := q.Named(name), q.referee.vms[name]
	if vm.Status != judged.owedStatus {
		q.t.Errorf("%s ends %s", name, vm.Status)
	}
	if judged.meddledWith {
		return
	}
	if !forward && !q.lostJournals && groupOf(vm) != "" {
		q.t.Errorf("every run was rolled back, and %s ends in %q", name, groupOf(vm))
	}
	if forward && groupOf(vm) != "prod" && q.someRunWants(name) {
		q.t.Errorf("every run was resumed, and %s ends in %q", name, groupOf(vm))
	}
}

// someRunWants reports whether a run set out to move the VM, and no rollback has called that off: its own,
// that of a later run that has the VM, or that of an earlier run that has put the VM back since.
func (q *sequence) someRunWants(name string) (wanted bool) {
	calledOffUpTo := ""
	for _, run := range q.runIDs() {
		for _, e := range q.do(0, "status "+run).Entries() {
			switch {
			case e.Name != name:
			case q.rolledBack[run] != "":
				wanted = false
				if e.Outcome == "rolled-back" {
					calledOffUpTo = max(calledOffUpTo, q.rolledBack[run])
				}
			case run <= calledOffUpTo:
			case e.Action != "blocked" && e.Action != "none" && (len(q.rolledBack) == 0 || e.ReadBack == nil):
				wanted = true
			}
		}
	}
	return wanted
}
