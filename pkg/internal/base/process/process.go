// Package process starts other programs apart from the terminal's signals, so
// that a first Ctrl-C lets them finish and a time limit ends their children too.
// It also tells whether this process has the terminal.
package process

import (
	"context"
	"os/exec"
	"time"
)

// Command is exec.CommandContext in a process group of its own.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	// A child that outlives the command must not hold its output open forever.
	command.WaitDelay = time.Second
	isolate(command)
	return command
}
