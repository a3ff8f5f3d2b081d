package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file judges, from the simulator's side, what the commands do to guests and their services.

// checkServiceStayedUp holds that we never took the last serving member away. diedAt has when applications died by themselves.
func (s *stage) checkServiceStayedUp(members []string, diedAt ...time.Time) {
	s.t.Helper()
	var vms []compute.VMState
	for _, name := range members {
		vms = append(vms, s.Named(name))
	}
	for _, vm := range vms {
		for _, absence := range vm.Absences {
			served := func(other compute.VMState) bool { return servedAt(other, absence.From) }
			isOurs := absence.ByAPI || !slices.ContainsFunc(diedAt, absence.From.Equal)
			if isOurs && !slices.ContainsFunc(vms, served) {
				s.t.Errorf("none of %v served once %s was taken out at %s", members, vm.Name, absence.From.UTC().Format(time.TimeOnly))
			}
		}
	}
}

func servedAt(vm compute.VMState, moment time.Time) bool {
	return !slices.ContainsFunc(vm.Absences, func(a compute.Absence) bool {
		return !a.From.After(moment) && (a.To.IsZero() || a.To.After(moment))
	})
}

// checkSecretIsKept looks for the guests' secret in what was printed, and in all that is stored.
func (s *stage) checkSecretIsKept(printed ...string) {
	s.t.Helper()
	texts := map[string]string{"the output": strings.Join(printed, "\n")}
	if s.inBucket {
		texts["the bucket"] = s.storedUnder("")
	}
	s.Must(filepath.WalkDir(s.dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(file)
		texts[file] = string(content)
		return err
	}))
	for place, text := range texts {
		if strings.Contains(text, compute.GuestSecret) {
			s.t.Errorf("the guest's secret is in %s", place)
		}
	}
}

// The command lines that a rotation understands.
const (
	rotationHooks = " --pre-stop take-out --post-move put-back"
	servesHook    = " --health-check serves"
)

// rotation stands in for hooks that take a VM out of service and put it back, and knows which VMs are owed the second.
type rotation struct {
	stage *stage
	// takesOut has the pre-stop hook end the VM's serving. Otherwise the hooks only leave a trace.
	takesOut bool

	mu sync.Mutex
	// isOwed has each VM whose pre-stop hook or move has begun. It is false once the post-move hook has followed.
	isOwed            map[string]bool
	bootsWhenTakenOut map[string]int
	// failuresLeft is how many post-move hooks are yet to fail.
	failuresLeft int
	accepted     map[string]bool
}

func newRotation(s *stage, takesOut bool) *rotation {
	return &rotation{stage: s, takesOut: takesOut, isOwed: map[string]bool{}, bootsWhenTakenOut: map[string]int{}, accepted: map[string]bool{}}
}

// watch sees the moves begin. A live one may only take a drain's pin off, which no hook follows.
func (r *rotation) watch(call core.Call, phase core.Phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if phase != core.After || !call.Write || call.Status != http.StatusOK || r.accepted[call.RequestID] {
		return
	}
	r.accepted[call.RequestID] = true
	name := path.Base(call.VM)
	_, hasBegun := r.isOwed[name]
	if call.Method == "instances.stop" || call.Method == "instances.start" || call.Method == "instances.update" && !hasBegun {
		r.isOwed[name] = true
	}
}

// shellFor runs the hooks of one command. Each has a moment before and after its effect at which the fuse may blow.
func (r *rotation) shellFor(f *fuse) guard.Shell {
	survives := func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.pass()
	}
	return func(ctx context.Context, line string, environ []string, _ io.Writer) error {
		if ctx.Err() != nil || !survives() {
			return errKilled
		}
		err := r.run(line, variableIn(environ, "SOLETENANT_INSTANCE"), variableIn(environ, "SOLETENANT_OUTCOME"))
		if !survives() {
			return errKilled
		}
		return err
	}
}

func variableIn(environ []string, name string) string {
	for _, variable := range slices.Backward(environ) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (r *rotation) run(line, name, outcome string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure, key := errors.New("exit status 1"), testbed.Key(name)
	vm, _ := r.stage.VM(key)
	switch {
	case line == "serves" && !vm.Serving:
		return failure
	case line == "take-out":
		r.isOwed[name] = true
		if r.takesOut && vm.Serving {
			r.bootsWhenTakenOut[name] = len(vm.Boots)
			return r.stage.SetServing(key, false)
		}
	case line == "put-back" && r.failuresLeft > 0:
		r.failuresLeft--
		return failure
	case line == "put-back":
		// A restart ends what the first hook did, and a guest that is stopped cannot be put back.
		if boots, wasTakenOut := r.bootsWhenTakenOut[name]; wasTakenOut && boots == len(vm.Boots) {
			_ = r.stage.SetServing(key, true)
		}
		r.isOwed[name] = false
		delete(r.bootsWhenTakenOut, name)
		if outcome == "" {
			r.stage.t.Errorf("the post-move hook of %s was given no outcome", name)
		}
	}
	return nil
}

func (r *rotation) checkNothingIsOwed() {
	r.stage.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, isOwed := range r.isOwed {
		if isOwed {
			r.stage.t.Errorf("%s never had its post-move hook", name)
		}
	}
}
