package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// replicas stands in for the user's hooks, on virtual time. Every command line is a
// health check, except "fail-over", which is a pre-stop hook.
type replicas struct {
	stage *stage
	// during, if set, is called inside each run of a hook.
	during func(ctx context.Context, line, name string)
	// passed, if set, is told of each health check that passes.
	passed func(name string)

	mu sync.Mutex
	// unhealthy says when each VM fails the check, besides whenever it is not running.
	unhealthy map[string]func(compute.VMState) bool
	runs      []string
}

func (s *stage) withReplicas() *replicas {
	r := &replicas{stage: s, unhealthy: map[string]func(compute.VMState) bool{}}
	s.shell = r.run
	return r
}

func always(compute.VMState) bool      { return true }
func onANode(vm compute.VMState) bool  { return vm.Node != "" }
func offNodes(vm compute.VMState) bool { return vm.Node == "" }

func (r *replicas) fallSick(name string) { r.fallSickWhen(name, always) }

func (r *replicas) fallSickWhen(name string, when func(compute.VMState) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unhealthy[name] = when
}

func (r *replicas) recover() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.unhealthy)
}

// count is how often a hook has been run for a VM.
func (r *replicas) count(line, name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.runs), func(run string) bool { return run != line+" "+name }))
}

func (r *replicas) run(ctx context.Context, line string, environ []string, _ io.Writer) error {
	var name string
	for _, variable := range environ {
		if value, found := strings.CutPrefix(variable, "SOLETENANT_INSTANCE="); found {
			name = value
		}
	}
	if r.during != nil {
		r.during(ctx, line, name)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.mu.Lock()
	r.runs = append(r.runs, line+" "+name)
	unhealthy := r.unhealthy[name]
	r.mu.Unlock()
	if line == "fail-over" {
		return nil
	}
	if vm, _ := r.stage.VM(testbed.Key(name)); vm.Status != compute.Running || unhealthy != nil && unhealthy(vm) {
		return errors.New("exit status 1")
	}
	if r.passed != nil {
		r.passed(name)
	}
	return nil
}
