package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/process"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file makes guards of the user's own commands. A VM's details reach them as
// environment variables, never by substitution into the command.

// Shell runs a command line with the given environment, and writes its output.
type Shell func(ctx context.Context, line string, environ []string, output io.Writer) error

// SystemShell is the Shell of this machine.
func SystemShell(ctx context.Context, line string, environ []string, output io.Writer) error {
	command := process.Shell(ctx, line)
	command.Env, command.Stdout, command.Stderr = environ, output, output
	err := command.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		// The hook succeeded, and left a child running.
		return nil
	}
	return err
}

// Commands are the hooks of one invocation. The zero value runs nothing.
type Commands struct {
	PreStop, HealthCheck, PostMove string
	HealthTimeout                  time.Duration
	Shell                          Shell
	Environ                        []string
	// Log receives the hooks' output, line by line.
	Log   func(line string)
	Names plan.Namer
}

// Given says which hooks there are.
func (c Commands) Given() plan.Hooks {
	return plan.Hooks{PreStop: c.PreStop != "", HealthCheck: c.HealthCheck != "", PostMove: c.PostMove != ""}
}

// Guards has one for each hook that was given. Those before and after a move may take as long as a step.
func (c Commands) Guards(stepTimeout time.Duration) (guards List) {
	once := func(name journal.Hook, line string) Call {
		return func(ctx context.Context, d Details) (Report, error) {
			if err := c.run(ctx, line, d, stepTimeout); err != nil {
				return Report{}, fmt.Errorf("the %s hook failed: %w", name, err)
			}
			return Report{}, nil
		}
	}
	if c.PreStop != "" {
		guards = append(guards, Guard{Name: journal.PreStop, Before: once(journal.PreStop, c.PreStop)})
	}
	if c.HealthCheck != "" {
		check := func(ctx context.Context, d Details) (Report, error) { return Report{}, c.awaitHealth(ctx, d) }
		guards = append(guards, Guard{Name: journal.HealthCheck, After: check})
	}
	if c.PostMove != "" {
		guards = append(guards, Guard{Name: journal.PostMove, Undo: once(journal.PostMove, c.PostMove)})
	}
	return guards
}

// longestCheck keeps one hung check from using up the whole health timeout.
const longestCheck = 2 * time.Minute

// awaitHealth repeats the health check until it passes or its time is up.
func (c Commands) awaitHealth(ctx context.Context, d Details) (err error) {
	deadline := time.Now().Add(c.HealthTimeout)
	for range poll.Tries(ctx, poll.Schedule{First: 250 * time.Millisecond, Longest: 4 * time.Second, Within: c.HealthTimeout}) {
		if err = c.run(ctx, c.HealthCheck, d, min(longestCheck, max(time.Until(deadline), time.Second))); err == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return errors.New("the health check was cut short")
	}
	return fmt.Errorf("the health check did not pass within %s: %w", c.HealthTimeout, err)
}

func (c Commands) run(ctx context.Context, line string, d Details, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	vm := d.VM
	environ := append(slices.Clip(c.Environ),
		"SOLETENANT_PROJECT="+vm.Project, "SOLETENANT_ZONE="+vm.Zone, "SOLETENANT_INSTANCE="+vm.Name, "SOLETENANT_INTERNAL_IP="+vm.InternalIP,
		"SOLETENANT_WAVE="+d.Wave, "SOLETENANT_HA_GROUP="+d.HAGroup, "SOLETENANT_RUN="+d.Run, "SOLETENANT_DIRECTION="+string(d.Direction),
		"SOLETENANT_OUTCOME="+string(d.Outcome))
	output := &lineWriter{emit: func(line string) { c.Log(c.Names.VM(vm.Ref) + " | " + line) }}
	err := c.Shell(ctx, line, environ, output)
	output.flush()
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it was ended after %s", limit.Round(time.Millisecond))
	case err != nil && ctx.Err() != nil:
		return errors.New("it was cut short")
	}
	return err
}

// lineWriter keeps the output of hooks that run side by side from mixing.
type lineWriter struct {
	emit    func(string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(w.partial) > longestLine {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.emit(string(bytes.TrimRight(w.partial, "\r\n")))
		w.partial = nil
	}
}
