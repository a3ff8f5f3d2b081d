//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Shell runs a command line that the user typed.
func Shell(ctx context.Context, line string) *exec.Cmd { return Command(ctx, "/bin/sh", "-c", line) }

func isolate(command *exec.Cmd) {
	// With no terminal, a program that would prompt fails instead of hanging.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}

// IsInBackground reports whether a shell has given this terminal to another job.
func IsInBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != syscall.Getpgrp()
}
