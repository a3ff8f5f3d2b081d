// Package hook runs the user's own commands around a move. A VM's details reach
// them as environment variables, never by substitution into the command.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/process"
)

// Commands are the hooks of one invocation. The zero value runs nothing.
type Commands struct {
	PreStop, HealthCheck string
	HealthTimeout        time.Duration
	Environ              []string
	// Log receives the hooks' output, line by line.
	Log func(line string)
}

// Given says which hooks there are.
func (c Commands) Given() plan.Hooks {
	return plan.Hooks{PreStop: c.PreStop != "", HealthCheck: c.HealthCheck != ""}
}

// Details describe the VM to a hook.
type Details struct {
	Entry                      *plan.Entry
	InternalIP, Run, Direction string
}

// RunPreStop runs the pre-stop hook once.
func (c Commands) RunPreStop(ctx context.Context, d Details, limit time.Duration) error {
	if err := c.run(ctx, c.PreStop, d, limit); err != nil {
		return fmt.Errorf("the pre-stop hook failed: %w", err)
	}
	return nil
}

// Unhealthy begins the error of a health check that never passed.
const Unhealthy = "the health check did not pass"

// longestCheck keeps one hung check from using up the whole health timeout.
const longestCheck = 2 * time.Minute

// AwaitHealth repeats the health check until it passes or its time is up.
func (c Commands) AwaitHealth(ctx context.Context, d Details) error {
	deadline := time.Now().Add(c.HealthTimeout)
	for pause := 250 * time.Millisecond; ; pause = min(pause*3/2, 5*time.Second) {
		err := c.run(ctx, c.HealthCheck, d, min(longestCheck, max(time.Until(deadline), time.Second)))
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return fmt.Errorf("%s within %s: %w", Unhealthy, c.HealthTimeout, err)
		}
		select {
		case <-time.After(min(pause, time.Until(deadline))):
		case <-ctx.Done():
		}
	}
}

func (c Commands) run(ctx context.Context, line string, d Details, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	e := d.Entry
	command := process.Shell(ctx, line)
	command.Env = append(slices.Clip(c.Environ),
		"SOLETENANT_PROJECT="+e.Project, "SOLETENANT_ZONE="+e.Zone, "SOLETENANT_INSTANCE="+e.Name, "SOLETENANT_INTERNAL_IP="+d.InternalIP,
		"SOLETENANT_WAVE="+e.Wave, "SOLETENANT_HA_GROUP="+e.HAGroup, "SOLETENANT_RUN="+d.Run, "SOLETENANT_DIRECTION="+d.Direction)
	output := &lineWriter{emit: func(line string) { c.Log(e.Name + " | " + line) }}
	command.Stdout, command.Stderr = output, output
	err := command.Run()
	output.flush()
	switch {
	case errors.Is(err, exec.ErrWaitDelay):
		// The hook succeeded, and left a child running.
		return nil
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("it was ended after %s", limit.Round(time.Millisecond))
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
		if w.partial = append(w.partial, piece...); piece[len(piece)-1] == '\n' || len(w.partial) > longestLine {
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
