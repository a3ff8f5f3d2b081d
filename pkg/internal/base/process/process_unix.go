//go:build unix

package process

import (
	"context"
	"os/exec"
	"syscall"
)

// Shell runs a command line that the user typed.
func Shell(ctx context.Context, line string) *exec.Cmd { return Command(ctx, "/bin/sh", "-c", line) }

func isolate(command *exec.Cmd) {
	// With no terminal, a program that would prompt fails instead of hanging.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
