//go:build linux

package cli

import (
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// fiveVMs have no nodes. One is an e2, one has an ephemeral address, and two look like a pair.
const fiveVMs = `vms:
- {name: app, count: 2}
- {name: db, machineType: n2-highmem-8}
- {name: gateway, externalIPs: [ephemeral]}
- {name: wiki, machineType: e2-standard-4}
`

const plain = "TERM=dumb"

var digestLine = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// answerForFive goes through the lists, up to the last confirmation.
func (s *terminal) answerForFive(beforeLastList func()) {
	s.t.Helper()
	s.shows("Which VMs should move?", "wiki needs an answer: machine-type us-central1-a e2-standard-4").press(ctrlA, enter)
	s.shows("app-1 and app-2 may be replicas", "> No, or not sure", "enter go on").press(enter)
	s.shows("> Cancel", "Buy 1 node for $4,208 a month: fits 5 of 5").press(down, enter)
	s.shows("gateway: External address", "> Leave gateway out").press(down)
	s.shows("> Keep it")
	beforeLastList()
	s.press(enter)
	s.shows("(y/N)?")
}

func TestFiveVMsMoveWithOneCommandAndNoFlags(t *testing.T) {
	t.Parallel()
	colour := regexp.MustCompile(`\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])[;m]`)
	for columns, noColour := range map[int]string{80: "", 120: "1"} {
		bed := terminalBed(t, fiveVMs, "NO_COLOR="+noColour)
		s := openTerminal(t, bed, columns, "migrate")
		s.answerForFive(func() {})
		requireNoWrites(t, bed)
		s.press("y", enter)
		shown := s.exits(0)
		mustShow(t, shown, "5 moved.", "> Keep it, as a static address")
		mustNotShow(t, shown, "enter go on", "done,", "stopping")
		if warnings := strings.Count(shown, "warning: ephemeral-ip") + strings.Count(shown, "warning: ha-shared-node"); warnings != 2 {
			t.Errorf("two warnings were printed %d times:\n%s", warnings, shown)
		}
		if isColoured := colour.MatchString(s.raw.String()); isColoured != (noColour == "") {
			t.Errorf("with NO_COLOR=%q, colour: %t", noColour, isColoured)
		}
		bed.Run(0, installed(t), "audit")
		bed.Run(0, installed(t), "rollback", "latest", "--delete-nodes", "--quiet")
	}
}

// runsAsPrinted gives the printed command to a shell with no terminal. It must make the very plan that was shown.
func runsAsPrinted(t *testing.T, bed *testbed.Bed, s *terminal) {
	t.Helper()
	s.exits(1)
	requireNoWrites(t, bed)
	line := strings.Replace(s.printedCommand(), "soletenant", installed(t), 1)
	r := bed.Run(0, "/bin/sh", "-c", line)
	if asked, scripted := digestLine.FindString(s.raw.String()), digestLine.FindString(r.Stderr); asked == "" || asked != scripted {
		t.Errorf("the answers made plan %s, and %s made %s", asked, line, scripted)
	}
}

func TestEachAnswerIsTheFlagThatAScriptWouldGive(t *testing.T) {
	t.Parallel()
	const oneNode = "groups: [{name: prod, nodes: 1}]\n"
	type exchange struct{ typed, question string }
	for name, c := range map[string]struct {
		world, line string
		exchanges   []exchange
		flags       string
	}{
		"from nothing": {fiveVMs, "migrate", []exchange{
			{"all", "[5] wiki"}, {"2", "Are they replicas"}, {"2", "[2] Buy 2 nodes for $8,416 a month"}, {"3", "[3] Lose it for good"},
		}, "--ha-spread --node-group sole-tenant --machine-series n2 --create-nodes 2 --ephemeral-ip release --project acme-prod --quiet"},
		"a group that fits": {prod + fiveVMs, "migrate db wiki gateway", []exchange{
			{"", "[1] Group prod: fits 3 of 3; 160 vCPUs"}, {"2", "[2] Change e2 to n2"}, {"", "[1] Leave gateway out"},
		}, "migrate db wiki --node-group prod --machine-series n2 --zone us-central1-a"},
		"a search": {prod + fiveVMs, "migrate --node-group prod", []exchange{{"highmem", "[1] app-1"}, {"all", "1 of 5 match"}},
			"migrate db --node-group prod --zone us-central1-a"},
		"one that cannot move": {prod + "vms: [{name: a}, {name: b, status: SUSPENDED}]", "migrate --all --node-group prod",
			[]exchange{{"", "1 VM cannot move. Should the others? [1] Leave b out"}}, "--skip-blocked"},
		"each loss by itself": {
			"groups: [{name: prod, nodes: 1, localSSDs: 16}]\nvms: [{name: a, localSSDs: 1}, {name: b, minCpuPlatform: Intel Cascade Lake}]",
			"migrate a b --node-group prod",
			[]exchange{{"2", "b: The VM asks for minimum CPU platform"}, {"3", "a: The VM has 1 local SSD"}},
			"--clear-min-cpu-platform --discard-local-ssd true"},
		"too few nodes": {oneNode + "vms: [{name: big, count: 4, machineType: n2-standard-32}]", "migrate --all --node-group prod",
			[]exchange{{"2", "Should nodes be bought? [1] Leave 2 VMs out of this move [2] Buy 1 node for $4,208"}}, "--create-nodes 1"},
		"partners on one node": {oneNode + "vms: [{name: sql, count: 2, labels: {ha: sql}}]",
			"migrate --all --node-group prod --ha-group-label ha",
			[]exchange{{"3", "May partners share a node? [1] Cancel [2] Buy 1 node"}}, "--no-ha-spread"},
		"one that is left out stays out": {
			oneNode + "vms: [{name: web, machineType: n1-standard-4, externalIPs: [ephemeral]}, {name: web-gw, externalIPs: [ephemeral]}, " +
				"{name: huge, machineType: n2-standard-80}]",
			"migrate --filter status=RUNNING --node-group prod",
			[]exchange{{"", "[1] Leave web out"}, {"3", "web-gw: External address"}, {"2", "[2] Buy 1 node for $4,208"}},
			"--filter '(status=RUNNING) AND NOT name=(web)' --ephemeral-ip release --create-nodes 1 --project acme-prod --quiet " +
				"In project acme-prod: 1 node will be bought",
		},
		"its namesake does not": {
			"groups: [{name: prod, nodes: 1}, {name: prod, nodes: 1, zone: us-central1-b}]\n" +
				"vms: [{name: a, externalIPs: [ephemeral]}, {name: a, zone: us-central1-b}]",
			"migrate --all --node-group prod", []exchange{{"", "us-central1-a/a: External address"}}, "1 VM will be stopped",
		},
		"a flag that reaches further": {
			prod + "vms: [{name: sql, count: 3, labels: {ha: sql}}, {name: dc, count: 2, labels: {ha: dc}}]",
			"migrate --all --node-group prod --ha-group-label ha",
			[]exchange{{"3", "Let all partners of this move share"}, {"", "dc-1, dc-2: Partners dc-1 and dc-2 are expected on one node"}},
			"--no-ha-spread --filter 'NOT name=(dc-1 dc-2)'",
		},
		"local SSD that needs other nodes": {
			"groups: [{name: prod, nodes: 1, localSSDs: 16}, {name: prod, zone: us-central1-b, nodes: 1}]\n" +
				"vms: [{name: scratch, localSSDs: 1}, {name: ledger, zone: us-central1-b, localSSDs: 1}]",
			"migrate --all --node-group prod",
			[]exchange{{"3", "scratch, ledger: The VM has 1 local SSD"}, {"2", "[2] Buy 1 node for $4,928"}},
			"--discard-local-ssd true --create-nodes 1",
		},
		"an autoscaler buys too": {
			"groups: [{name: prod, nodes: 1, maxNodes: 5}]\nvms: [{name: big, count: 5, machineType: e2-standard-32}]", "migrate --all",
			[]exchange{{"2", "[1] Cancel [2] Group prod: fits 5 of 5, once its autoscaler"}, {"2", "Change e2 to n2"}},
			"an autoscaler will add nodes, which are billed",
		},
		"nodes that end empty": {
			"groups: [{name: prod, nodes: 1}, {name: new, nodes: 1}]\nvms: [{name: a, node: prod-1}]", "migrate a",
			[]exchange{{"2", "[1] Cancel [2] Group new: fits 1 of 1, taking 1 off other nodes"}}, "--node-group new",
		},
		"a purchase that empties them": {
			oneNode + "vms: [{name: a, machineType: n2-standard-64, node: prod-1}, {name: b, machineType: n2-standard-64}]", "migrate --all",
			[]exchange{{"2", "are billed until you delete them. Where should they go? [1] Cancel [2] Buy"}},
			"The nodes that the whole plan leaves empty cost $4,208 a month now",
		},
		"nodes that are named in two zones": {
			"groups: [{name: old, nodes: 1}, {name: far, nodes: 1, zone: us-central1-b}, {name: prod, nodes: 1}, " +
				"{name: prod, nodes: 1, zone: us-central1-b}]\n" +
				"vms: [{name: a, nodeGroup: old, externalIPs: [ephemeral]}, {name: b, nodeGroup: far, zone: us-central1-b}]",
			"migrate a b --on-node-group old,far --node-group prod",
			[]exchange{{"", "[1] Leave a out"}}, "migrate us-central1-b/b --on-node-group",
		},
		"a group that gcloud's project shares": {
			"groups: [{name: prod, nodes: 1, sharedWith: [acme-web]}]\nvms: [{name: a, project: acme-web}]",
			"migrate --all --projects acme-web",
			[]exchange{{"", "[1] Group prod of acme-prod: fits 1 of 1"}}, "--node-group prod --node-project acme-prod",
		},
		"a name in two zones": {prod + "vms: [{name: a}, {name: a, zone: us-central1-b}]", "migrate a --node-group prod",
			[]exchange{{"1", "Which a is meant? [1] us-central1-a"}}, "migrate projects/acme-prod/zones/us-central1-a/instances/a"},
		"a project that is denied": {
			prod + "vms: [{name: a}]\nfolders: [{name: folders/1, projects: [acme-prod, acme-hr]}]\ndenied: [{project: acme-hr}]",
			"migrate --all --folder 1 --node-group prod",
			[]exchange{{"2", "1 project (acme-hr) could not be read"}}, "--allow-unchecked --quiet"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := terminalBed(t, c.world, plain)
			s := openTerminal(t, bed, 80, c.line)
			for _, e := range c.exchanges {
				s.answer(e.typed, e.question)
			}
			s.answer("", c.flags)
			runsAsPrinted(t, bed, s)
			mustNotShow(t, s.raw.String(), "\x1b")
		})
	}
}

func TestEnterLosesAndBuysNothing(t *testing.T) {
	t.Parallel()
	for line, enters := range map[string]int{"migrate": 1, "migrate --all": 2, "migrate gateway --node-group g --create-nodes 1": 1} {
		for _, kind := range []string{plain, "TERM=xterm"} {
			bed := terminalBed(t, fiveVMs, kind)
			s := openTerminal(t, bed, 80, line)
			for _, question := range []string{"> No, or not sure", "> "}[2-enters:] {
				if kind == plain {
					s.answer("")
				} else {
					// An Enter that was typed ahead arrives as a line feed.
					s.shows(question, "enter go on").press("\n")
					s.until("the list's end", func() bool { return s.hasEnded || strings.Contains(s.emulator.String(), "> Cancel") })
				}
			}
			mustShow(t, s.exits(1), "cancelled; nothing was changed")
			requireNoWrites(t, bed)
		}
	}
}

func TestAnAnswerNeverOverridesAFlag(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, "groups: [{name: prod, nodes: 1}]\n"+fiveVMs, plain)
	s := openTerminal(t, bed, 80, "migrate app-1 app-2 db --node-group prod --ha-spread")
	s.answer("", "Should nodes be bought?")
	s.answer("n", "soletenant migrate db --node-group prod")
	mustNotShow(t, s.exits(1), "Are they replicas", "May partners share")
}

func TestWhatLacksNothingOrMayNotAskIsAskedNothing(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, prod+fiveVMs)
	for line, code := range map[string]int{
		"plan --all --node-group prod": 3, "migrate --all --node-group prod --dry-run": 3, "migrate --all --node-group prod --quiet": 3,
		"migrate --quiet": 2, "migrate --all --quiet": 2, "migrate app-1 --clear-node-affinities": 0,
	} {
		mustNotShow(t, openTerminal(t, bed, 80, line).exits(code), "asks nothing")
	}
}

func TestAPipedFileServesEveryQuestion(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, prod+fiveVMs, plain)
	s := startInTerminal(t, bed.Command("/bin/sh", "-c", `printf 'db\ngateway\n' | "$0" migrate --from-file -`, installed(t)), 80)
	s.answer("", "Group prod: fits 2 of 2")
	s.answer("2", "gateway: External address")
	s.answer("y", "migrate --from-file - --node-group prod --ephemeral-ip promote")
	mustShow(t, s.exits(0), "2 moved.")
}

func TestTheCommandThatSizeAdvisesAsksForWhatItLacks(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, fiveVMs, plain)
	lines := strings.Split(strings.TrimSpace(bed.Run(0, installed(t), "size", "--all").Stdout), "\n")
	if len(lines) > 30 || !strings.HasPrefix(lines[0], "Advice: e2 folded into n2, on 1 node, for $4,208 a month.") {
		t.Errorf("it is not one screen that begins with the advice:\n%s", strings.Join(lines, "\n"))
	}
	mustShow(t, strings.Join(lines[len(lines)-3:], " "), "still needs your consent, and asks for it", "--ephemeral-ip (gateway)")
	s := openTerminal(t, bed, 80, strings.TrimPrefix(lines[len(lines)-1], "  soletenant"))
	s.answer("", "Are they replicas")
	s.answer("2", "external address")
	s.answer("y")
	mustShow(t, s.exits(0), "5 moved.")
}

func TestAListSurvivesASearchAResizeAndASignal(t *testing.T) {
	t.Parallel()
	for _, ending := range []func(*terminal){
		func(s *terminal) { s.press(ctrlC) },
		func(s *terminal) { _ = s.command.Process.Signal(syscall.SIGTERM) },
	} {
		bed := terminalBed(t, prod+"vms: [{name: web, count: 200}, {name: sql}]")
		s := openTerminal(t, bed, 120, "migrate")
		// Moving down in a search that has found nothing must leave the cursor on a row.
		s.shows("Which VMs should move?").press("/zzz", down, down, enter, space)
		s.shows("[•] sql")
		s.resize(60, 12)
		s.press("/web-199", space)
		s.shows("> [•] web-199").press(enter)
		s.shows("> 2 of 201", "> Group prod: fits 2 of 2")
		ending(s)
		mustShow(t, s.exits(130), "Interrupted. Nothing was changed.")
		requireNoWrites(t, bed)
	}
}

// holdStops keeps every stop from being answered until the returned function is called.
func holdStops(t *testing.T, bed *testbed.Bed) (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	bed.OnCall(func(call core.Call, _ core.Phase) {
		if call.Method == "instances.stop" {
			<-released
		}
	})
	return release
}

func TestTheLiveBlockLeavesOnlyTheExceptions(t *testing.T) {
	t.Parallel()
	for _, columns := range []int{80, 120} {
		bed := terminalBed(t, prod+"vms: [{name: a}, {name: b, guest: {fault: panic}}, {name: c}, {name: d}]", "NO_COLOR=1")
		release := holdStops(t, bed)
		s := openTerminal(t, bed, columns, "migrate --all --node-group prod --parallel 2 --canary 0 --quiet")
		s.shows("0 done, 4 left, 2 down, about 4m", "to go", "a stopping", "b stopping")
		s.resize(columns-30, 24)
		s.press(ctrlC)
		s.shows("INTERRUPTED: finishing these")
		if blocks := strings.Count(s.screen(), "0 done"); blocks != 1 {
			t.Errorf("there are %d blocks:\n%s", blocks, s.screen())
		}
		s.resize(columns, 24)
		release()
		shown := s.exits(130)
		mustShow(t, shown, "b: putting it back", "2 VMs skipped", "1 moved")
		mustNotShow(t, shown, "done,", "stopping", "a: moved", "INTERRUPTED")
	}
}

func TestAJobInTheBackgroundDrawsNothing(t *testing.T) {
	t.Parallel()
	bed := terminalBed(t, prod+"timing: {stop: 600ms}\nvms: [{name: a}]")
	const script = `set -m; "$0" migrate a --node-group prod --quiet & wait`
	s := startInTerminal(t, bed.Command("/bin/sh", "-c", script, installed(t)), 80)
	mustShow(t, s.exits(0), "1 moved.")
	mustNotShow(t, s.raw.String(), "\x1b[J", "done,")
}
