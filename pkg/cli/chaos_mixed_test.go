package cli

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestChaosOfEverything mixes hooks, partial applies, purchases, drains and changes of type, from two state folders, among kills, a
// proxy's pages and a second person's changes. After every command an oracle judges from the simulator's side.
// To repeat one seed: go test ./pkg/cli -run 'TestChaosOfEverything/^17$' -seeds 18.
func TestChaosOfEverything(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newMixture(t, uint64(seed)).play() })
		})
	}
}

// desk is one operator's machine, with a state folder and a saved plan of its own.
type desk struct {
	*stage
	// planMayBuy is the consent of the saved plan, and planRun its latest run.
	planMayBuy int
	planRun    string
}

type mixture struct {
	*dice
	desks    []*desk
	replicas *replicas
	proxy    *proxy
	oracle   *oracle
	names    []string
}

const mixedHooks = " --pre-stop fail-over --health-check check --health-timeout 20s"

func newMixture(t *testing.T, seed uint64) *mixture {
	m := &mixture{dice: &dice{random: rand.New(rand.NewPCG(seed, 24))}}
	server, err := sim.New(m.drawWorld(seed))
	if err != nil {
		t.Fatal(err)
	}
	m.proxy = &proxy{next: server.Transport()}
	for i := range 2 {
		s := newStage(t, server)
		if s.transport = m.proxy; i == 0 {
			s.useBackendFor(seed)
			m.replicas = s.withReplicas()
		}
		s.shell, m.desks = m.replicas.run, append(m.desks, &desk{stage: s})
	}
	m.oracle = newOracle(m.desks[0].stage, m.dice, m.replicas)
	return m
}

func (m *mixture) drawWorld(seed uint64) sim.World {
	world := sim.World{
		Seed: seed, Buckets: []string{testBucket},
		Timing:    core.Timing{Stop: 20 * time.Second, SetScheduling: time.Second, Start: 8 * time.Second, Update: 20 * time.Second, Other: 5 * time.Second},
		Behaviour: core.Behaviour{ListStoppedVMs: m.oneIn(3), LastNodeWinsTies: m.oneIn(2), ReplaceScheduling: m.oneIn(2)},
		Groups:    []compute.Group{{Name: "prod", Nodes: 1 + m.random.IntN(3)}, {Name: "old", Nodes: 2}},
	}
	for i := range 3 + m.random.IntN(3) {
		vm := compute.VM{
			Name: fmt.Sprint("vm-", i), MachineType: pick(m.random, "n2-standard-8", "n2-standard-16", "n2-standard-32"),
			Labels: map[string]string{"wave": fmt.Sprint(1 + i%2)}, OnHostMaintenance: pick(m.random, compute.Migrate, compute.Terminate),
		}
		if i < 2 {
			vm.Labels["ha"] = "db"
		}
		switch m.random.IntN(5) {
		case 0:
			vm.MachineType, vm.OnHostMaintenance = "e2-standard-16", compute.Migrate
		case 1, 2:
			if i < 4 {
				vm.NodeGroup = "old"
			}
		}
		world.VMs, m.names = append(world.VMs, vm), append(m.names, vm.Name)
	}
	if m.oneIn(2) {
		world.VMs = append(world.VMs, compute.VM{Name: "idle", NodeGroup: "prod", Status: compute.Terminated, MachineType: "n2-standard-48"})
	}
	m.tell("%+v", world.Groups)
	for _, vm := range world.VMs {
		m.tell("%s: %s %s %s in %q", vm.Name, vm.MachineType, vm.OnHostMaintenance, vm.Status, vm.NodeGroup)
	}
	return world
}

func (m *mixture) play() {
	t := m.oracle.t
	defer m.tellIfFailed(t)
	for left := 5 + m.random.IntN(5); left > 0 && !t.Failed(); left-- {
		m.meanwhile()
		at := pick(m.random, m.desks[0], m.desks[0], m.desks[0], m.desks[1])
		f := &fuse{losesWrites: m.oneIn(2)}
		if m.oneIn(3) {
			f.at = 20 + m.random.IntN(pick(m.random, 60, 160))
		}
		m.give(at, m.nextLine(at), f)
	}
	if !t.Failed() {
		m.bringEverythingUp()
	}
}

func (m *mixture) give(at *desk, line string, f *fuse) {
	command := &mortal{line: line, fuse: f}
	m.tell("at desk %d", slices.Index(m.desks, at))
	m.oracle.before(at, command)
	m.together(at.stage, command)
	m.proxy.stop()
	if at.inBucket {
		// Until its lease has lapsed, nobody can tell a run that has died from one that is going.
		time.Sleep(2 * time.Minute)
	}
	m.oracle.after()
}

func (m *mixture) someNames() string {
	names := slices.Clone(m.names)
	m.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return strings.Join(names[:pick(m.random, len(names), 1+m.random.IntN(len(names)))], " ")
}

func (m *mixture) nextLine(at *desk) string {
	const partners = " --ha-group-label ha"
	toProd := " --node-group prod --machine-series n2" + partners + pick(m.random, "", "", " --create-nodes 1", " --create-nodes 2")
	manner := fmt.Sprintf(" --parallel %d --canary 0 --max-failures %d --step-timeout 4m", 1+m.random.IntN(3), m.random.IntN(3)) +
		pick(m.random, "", "", " --skip-blocked")
	runs, choice := at.runIDs(), m.random.IntN(20)
	if len(runs) == 0 {
		choice = m.random.IntN(11)
	}
	switch {
	case choice < 3:
		return "migrate " + m.someNames() + toProd + manner + mixedHooks
	case choice < 4:
		return "migrate --on-node-group old" + toProd + manner + mixedHooks
	case choice < 5:
		return "migrate " + m.someNames() + " --clear-node-affinities" + partners + manner + mixedHooks
	case choice < 9 && !at.hasPlan():
		return "plan " + strings.Join(m.names, " ") + toProd + " --wave-label wave --out $DIR/plan" + manner + mixedHooks
	case choice < 9:
		return "apply $DIR/plan --wave " + pick(m.random, "1", "1", "2", "1,2") + manner + pick(m.random, mixedHooks, mixedHooks, mixedHooks, "")
	case choice < 11:
		group := pick(m.random, at.NodeGroups()...)
		what := pick(m.random, "consolidate --node-group "+group.Name, "drain "+pick(m.random, append(group.NodeNames, "old-1")...))
		return "nodes " + what + pick(m.random, "", " --delete-nodes") + partners + manner + mixedHooks
	}
	run := pick(m.random, runs[len(runs)-1], runs[len(runs)-1], pick(m.random, runs...))
	switch {
	case choice < 14:
		return "resume " + run + pick(m.random, "", " --retry-failed") + manner + mixedHooks
	case choice < 19:
		return "rollback " + run + pick(m.random, "", "", " --only "+pick(m.random, m.names...)) + pick(m.random, "", " --delete-nodes") + manner + mixedHooks
	}
	return "verify " + run
}

// meanwhile is what a second person does between two commands, and what is arranged to go wrong in the next.
func (m *mixture) meanwhile() {
	name, s := pick(m.random, m.names...), m.desks[0]
	switch m.random.IntN(16) {
	case 0, 1:
		m.tell("%s falls sick", name)
		m.replicas.fallSickWhen(name, pick(m.random, always, onANode, offNodes))
	case 2:
		m.tell("all recover")
		m.replicas.recover()
	case 3, 4:
		m.oracle.ownerSwitches(name)
	case 5:
		stranger := compute.VM{
			Name: fmt.Sprint("stranger-", len(s.VMs())), NodeGroup: pick(m.random, "prod", "old"),
			MachineType: pick(m.random, "n2-standard-32", "n2-standard-64"), Status: pick(m.random, compute.Running, compute.Terminated),
		}
		m.tell("someone adds %s, %s and %s, to %s: %v", stranger.Name, stranger.MachineType, stranger.Status, stranger.NodeGroup, s.AddVM(stranger))
	case 6:
		m.oracle.someoneAddsANode()
	case 7, 8, 9:
		page := pick(m.random, page{http.StatusNotFound, "<html>"}, page{http.StatusForbidden, "<html>"}, page{http.StatusOK, "null"})
		after, lasts := 10+m.random.IntN(50), pick(m.random, 2*time.Second, 8*time.Second, time.Hour)
		m.tell("after %d calls a proxy answers %v for %s", after, page, lasts)
		m.proxy.arrange(page, after, lasts)
	case 10, 11, 12:
		fault := pick(m.random,
			core.Fault{VM: name, Kind: core.NoFeasibleNodes, When: core.OnNode, Times: 1},
			core.Fault{VM: name, Kind: core.Stockout, Call: "instances.start", When: core.OnShared, For: 10 * time.Minute},
			core.Fault{VM: name, Kind: core.Forbidden, Call: pick(m.random, "instances.stop", "instances.setMachineType"), Times: 1},
			core.Fault{Kind: core.Stockout, Call: "nodeGroups.addNodes", Times: 1})
		m.tell("fault %+v", fault)
		s.Must(s.AddFault(fault))
	}
}

// bringEverythingUp follows the manual: whatever has happened, resume starts each VM that we stopped, if that has anywhere to go.
func (m *mixture) bringEverythingUp() {
	m.tell("the faults end")
	m.desks[0].ClearFaults()
	m.replicas.recover()
	for _, at := range m.desks {
		for _, run := range slices.Backward(at.runIDs()) {
			if len(m.oracle.leftOff()) > 0 {
				m.give(at, "resume "+run+" --skip-blocked --step-timeout 4m"+mixedHooks, &fuse{})
			}
		}
	}
	for _, name := range m.oracle.leftOff() {
		if m.desks[0].CouldStart(testbed.Key(name)) {
			m.oracle.foul(staysOff, "%s could start, and no resume has started it", name)
		}
	}
}

// proxy answers in Google's place for a while.
type proxy struct {
	next http.RoundTripper

	mu        sync.Mutex
	page      page
	callsLeft int
	lasts     time.Duration
	until     time.Time
}

type page struct {
	status int
	body   string
}

func (p *proxy) arrange(answer page, afterCalls int, lasts time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.page, p.callsLeft, p.lasts, p.until = answer, afterCalls, lasts, time.Time{}
}

func (p *proxy) stop() { p.arrange(page{}, 0, 0) }

func (p *proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	p.mu.Lock()
	if p.callsLeft--; p.callsLeft == 0 {
		p.until = time.Now().Add(p.lasts)
	}
	answer, answers := p.page, time.Now().Before(p.until)
	p.mu.Unlock()
	if !answers {
		return p.next.RoundTrip(request)
	}
	header := http.Header{"Content-Type": {"text/html"}}
	return &http.Response{StatusCode: answer.status, Header: header, Body: io.NopCloser(strings.NewReader(answer.body)), Request: request}, nil
}
