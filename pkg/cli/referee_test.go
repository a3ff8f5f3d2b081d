package cli

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// referee holds a sequence of commands to the promises. It knows only what the simulator and the hooks have seen.
type referee struct {
	*stage
	dice            *dice
	listsOperations bool
	// inWaves is set where an apply continues a run.
	inWaves bool

	mu  sync.Mutex
	vms map[string]*judgedVM
	// accepted has the request ids that have taken effect, whose repeats are harmless.
	accepted map[string]bool
	edits    int
	// callsSeen is how many calls had been made when the latest commands began.
	callsSeen int
}

type judgedVM struct {
	original compute.VMState
	haGroup  string
	// wellAfter is how many times we had restarted or moved it when it last passed the health check.
	wellAfter int
	// forgottenAfter is that count when the journals were last lost.
	forgottenAfter int
	// owedStatus is the power state that its owner last wanted.
	owedStatus compute.Status
	// keptStopped is set while its owner has it stopped, and stopOnRecord while an operation shows that.
	keptStopped, stopOnRecord bool
	// ownersGroups are the affinity that its owner has set, until a new move is asked for.
	ownersGroups string
	meddledWith  bool
	// lastWriter is the run that last wrote to it, or "?" if that was its owner or cannot be told.
	lastWriter string
}

func newReferee(s *stage, d *dice, replicas *replicas, haGroups []string, listsOperations bool) *referee {
	r := &referee{stage: s, dice: d, listsOperations: listsOperations, vms: map[string]*judgedVM{}, accepted: map[string]bool{}}
	for i, vm := range s.VMs() {
		r.vms[vm.Name] = &judgedVM{original: vm, haGroup: haGroups[i], owedStatus: vm.Status}
	}
	replicas.passed = func(name string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.vms[name].wellAfter = disruptions(s.Named(name))
	}
	s.OnCall(r.watch)
	return r
}

func disruptions(vm compute.VMState) int { return vm.Stops + vm.LiveMoves }

func groupOf(vm compute.VMState) string {
	if len(vm.Affinities) == 0 {
		return ""
	}
	return strings.Join(vm.Affinities[0].Values, ",")
}

func (r *referee) foul(format string, args ...any) {
	r.dice.tell("FOUL: "+format, args...)
	r.T.Errorf(format, args...)
}

func (r *referee) watch(call core.Call, phase core.Phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !call.Write || r.accepted[call.RequestID] {
		return
	}
	if phase == core.After {
		r.accepted[call.RequestID] = call.Status == http.StatusOK
		return
	}
	name := path.Base(call.VM)
	judged := r.vms[name]
	if judged.ownersGroups != "" && call.Method != "instances.start" {
		r.foul("%s was sent to %s, which its owner has moved since", call.Method, name)
	}
	switch call.Method {
	case "instances.start":
		if judged.keptStopped && judged.stopOnRecord {
			r.foul("%s was started, although its owner had stopped it", name)
		}
		if judged.keptStopped {
			judged.keptStopped, judged.owedStatus = false, compute.Running
		}
	case "instances.stop", "instances.update":
		r.checkPartners(name)
	}
}

func (r *referee) checkPartners(name string) {
	for other, judged := range r.vms {
		if other == name || judged.haGroup == "" || judged.haGroup != r.vms[name].haGroup {
			continue
		}
		if partner := r.Named(other); partner.Status != compute.Running {
			r.foul("%s was disrupted while its partner %s was %s", name, other, partner.Status)
		} else if judged.owesHealthCheck(partner) {
			r.foul("%s was disrupted although %s had not been healthy since we restarted or moved it", name, other)
		}
	}
}

// owesHealthCheck excuses a VM that is off the target once the journals are lost: nothing shows any more that we restarted it.
func (j *judgedVM) owesHealthCheck(vm compute.VMState) bool {
	return disruptions(vm) > j.wellAfter && (disruptions(vm) > j.forgottenAfter || groupOf(vm) == "prod")
}

func (r *referee) checkNoPartnersWereDownTogether() {
	byHAGroup := map[string][]compute.VMState{}
	for name, judged := range r.vms {
		if judged.haGroup != "" {
			byHAGroup[judged.haGroup] = append(byHAGroup[judged.haGroup], r.Named(name))
		}
	}
	for haGroup, members := range byHAGroup {
		if testbed.MostDownAtOnce(members...) > 1 {
			r.foul("we had two of %s down together", haGroup)
		}
	}
}

func (r *referee) ownerActed(name, what string) *judgedVM {
	r.dice.tell("the owner %s %s", what, name)
	judged := r.vms[name]
	judged.meddledWith, judged.lastWriter = true, "?"
	return judged
}

func (r *referee) ownerStops(name string) {
	judged := r.ownerActed(name, "stops")
	r.owner(compute.Stop, name)
	judged.keptStopped, judged.stopOnRecord, judged.owedStatus = true, r.listsOperations, compute.Terminated
}

func (r *referee) ownerStarts(name string) {
	judged := r.ownerActed(name, "starts")
	r.owner(compute.Start, name)
	judged.keptStopped, judged.owedStatus = false, compute.Running
}

// ownerMoves gives the VM an affinity that no plan has seen.
func (r *referee) ownerMoves(name string) {
	judged := r.ownerActed(name, "moves")
	r.edits++
	affinity := fmt.Sprintf(`{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["other", "edit-%d"]}`, r.edits)
	r.Must(r.EditVM(testbed.Key(name), `{"minCpuPlatform": null, "scheduling": {"nodeAffinities": [`+affinity+`]}}`))
	judged.ownersGroups = groupOf(r.Named(name))
}

// forgetOperations excuses the start of a VM whose owner's stop has left no trace.
func (r *referee) forgetOperations() {
	for _, judged := range r.vms {
		judged.stopOnRecord = false
	}
}

// forgetJournals reports whether a VM has been stopped, or moved live, in a way that the plan file does not account for.
func (r *referee) forgetJournals() (unaccounted bool) {
	r.settle()
	for name, judged := range r.vms {
		judged.forgottenAfter = disruptions(r.Named(name))
	}
	// The plan file is the latest command's. If that does not restart a VM which is down, nothing says that it is owed a start.
	planned := testbed.Result{Stdout: r.read("plan")}.Report(r.T).Instances
	for name, judged := range r.vms {
		isPlanned := func(action string) bool {
			return slices.ContainsFunc(planned, func(e testbed.Entry) bool { return e.Name == name && e.Action == action })
		}
		vm := r.Named(name)
		// Nor does it account for one that its owner has given other settings meanwhile.
		if (!isPlanned("restart") || judged.ownersGroups != "") && vm.Status != judged.owedStatus {
			judged.owedStatus, judged.meddledWith, unaccounted = vm.Status, true, true
		}
		if !isPlanned("live") && vm.LiveMoves > 0 {
			unaccounted = true
		}
	}
	return unaccounted
}

func (r *referee) beforeCommand(line string) {
	r.callsSeen = len(r.Calls())
	words := strings.Fields(line)
	for name, judged := range r.vms {
		if words[0] == "migrate" && slices.Contains(words, name) {
			judged.ownersGroups = ""
		}
	}
}

func (r *referee) afterCommands(commands []*mortal) {
	only := commands[0]
	run := "?"
	if len(commands) == 1 && !only.killed() && strings.Contains(only.Stdout, `"runId"`) {
		run = only.Report(r.T).RunID
	}
	for _, call := range r.Calls()[r.callsSeen:] {
		if call.Write && call.Status != http.StatusPreconditionFailed {
			r.vms[path.Base(call.VM)].lastWriter = run
		}
	}
	if run != "?" && only.Code == 0 {
		r.checkExit0(only, run)
	}
}

// checkExit0 holds the world to the report. A run that is continued answers only for the VMs that it wrote to last.
func (r *referee) checkExit0(command *mortal, run string) {
	r.settle()
	verb := strings.Fields(command.line)[0]
	isNew := verb == "migrate" || verb == "apply" && !r.inWaves
	for _, e := range command.Entries() {
		vm, judged := r.Named(e.Name), r.vms[e.Name]
		if e.Outcome == "blocked" || !isNew && judged.lastWriter != run {
			continue
		}
		want := e.Before
		if e.Outcome == "moved" || e.Outcome == "unchanged" {
			want = e.After
		}
		wantGroups := ""
		if len(want.NodeAffinities) > 0 {
			wantGroups = strings.Join(want.NodeAffinities[0].Values, ",")
		}
		leftOut := strings.Contains(command.line, "--only") && !strings.Contains(command.line, "--only "+e.Name)
		if waves := wavesIn(command.line); waves != nil && !slices.Contains(waves, waveOf(e.Name)) {
			leftOut = true
		}
		switch {
		case vm.Status != judged.owedStatus:
			r.foul("exit 0 with %s %s, which is %s", e.Name, e.Outcome, vm.Status)
		case leftOut:
		case e.Outcome == "incomplete" && strings.Contains(groupOf(vm), "edit-"):
			if !strings.Contains(command.line, "--skip-blocked") {
				r.foul("exit 0 with %s incomplete, and its owner's settings", e.Name)
			}
		case groupOf(vm) != wantGroups && judged.ownersGroups == "":
			r.foul("exit 0 with %s %s, which is in %q", e.Name, e.Outcome, groupOf(vm))
		case verb == "rollback" && e.Outcome == "moved", isNew && e.Outcome != "moved" && e.Outcome != "unchanged":
			r.foul("exit 0 from %s with %s %s", verb, e.Name, e.Outcome)
		}
	}
}
