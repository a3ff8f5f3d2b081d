package process

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Shell runs a command line that the user typed.
func Shell(ctx context.Context, line string) *exec.Cmd {
	command := Command(ctx, "cmd.exe")
	// cmd.exe has its own quoting rules, so the line must reach it as typed.
	command.SysProcAttr.CmdLine = `cmd.exe /d /s /c "` + line + `"`
	return command
}

func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	command.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(command.Process.Pid)).Run()
	}
}

// IsInBackground is false, since a console has no jobs.
func IsInBackground(*os.File) bool { return false }
