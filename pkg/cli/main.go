// Package cli is the soletenant command line. It parses flags, prints results and
// maps them to exit codes; every decision about a run is workflow's.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/kube"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
	"github.com/soletenant/soletenant/pkg/internal/output/console"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
)

const collectHarderAbove = 1280 << 20

// Main runs the command that os.Args names, and returns its exit code.
func Main() int {
	// Left alone, Go lets garbage double the memory that a very large input file needs.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(collectHarderAbove)
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Once SIGPIPE is asked for, a closed pipe is a write error and not death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return int(run(system{
		args: os.Args[1:], environ: os.Environ(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		signals: signals, transport: transport.NewNetwork(), kubectl: kube.Installed(os.Environ()), shell: guard.SystemShell, host: thisHost(),
	}))
}

// system is everything that a command gets from outside.
type system struct {
	args, environ  []string
	stdin          io.Reader
	stdout, stderr io.Writer
	signals        <-chan os.Signal
	transport      http.RoundTripper
	kubectl        kube.Runner
	shell          guard.Shell
	wrapJournal    func(*os.File) folder.File
	host           fleet.Host
}

func (s system) lookupEnv(name string) (value string, isSet bool) {
	for _, variable := range s.environ {
		if key, v, _ := strings.Cut(variable, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			value, isSet = v, true
		}
	}
	return value, isSet
}

func (s system) getenv(name string) string {
	value, _ := s.lookupEnv(name)
	return value
}

// exitCode is the process's exit code. As an error, it means that all has been said.
type exitCode int

const (
	exitOK          exitCode = 0
	exitError       exitCode = 1
	exitUsage       exitCode = 2
	exitBlocked     exitCode = 3
	exitNotAsAsked  exitCode = 4
	exitStranded    exitCode = 5
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func run(sys system) exitCode {
	a := &app{system: sys, console: console.New(sys.stdin, sys.stdout, sys.stderr, sys.getenv), interrupts: newInterrupts()}
	defer a.console.Close()
	ctx, leave := context.WithCancel(context.Background())
	defer leave()

	done := make(chan error, 1)
	go func() { done <- a.execute(ctx) }()
	err := a.interrupts.watch(sys.signals, done, leave, a.console)
	a.console.EndProgress()

	code, said := errors.AsType[exitCode](err)
	switch _, badInput := errors.AsType[*diag.InputError](err); {
	case err == nil || said:
	case ctx.Err() != nil, errors.Is(err, console.ErrInterrupted):
		a.console.Say("Interrupted. Nothing was changed.")
		code = exitInterrupted
	case errors.Is(err, prompt.ErrDeclined):
		code = a.complain(err, exitError)
		if a.line.hasAnswers {
			a.sayNextCommand(err, "To go on from your answers: "+a.line.again())
		}
	case badInput:
		code = a.complain(err, exitUsage)
		a.sayNextCommand(err, "See `"+a.commandPath+" --help`.")
	default:
		code = a.complain(err, exitError)
		if a.line != nil {
			a.sayNextCommand(err, "Once that is put right, try again: "+a.line.again())
		}
	}
	a.soundAlarm()
	return code
}

func (a *app) complain(err error, code exitCode) exitCode {
	for line := range strings.Lines(diag.TextOf(err).Render(a.reportOptions().Flags)) {
		a.console.Say("ERROR: %s", strings.TrimSuffix(line, "\n"))
	}
	return code
}

// sayNextCommand ends an error that names no command of its own, unless an alarm is to follow with a more urgent one.
func (a *app) sayNextCommand(err error, next string) {
	if !text.HasCommand(err.Error()) && a.alarm.Load() == nil {
		a.console.Say("%s", next)
	}
}

// execute runs the command line.
func (a *app) execute(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	root := a.rootCommand()
	root.SetArgs(append([]string{}, a.args...))
	command, err := root.ExecuteContextC(ctx)
	if err != nil && a.commandPath == "" {
		return diag.BadInput("%s. See `%s --help`.", strings.TrimSuffix(strings.Join(strings.Fields(err.Error()), " "), "."), command.CommandPath())
	}
	return err
}

// pretendedHost is set only where tests run the command as a process. The machine
// that runs them may share a name or an address with one of their simulated VMs.
var pretendedHost string

// thisHost asks only the operating system, never a metadata server. What it does not tell is left empty.
func thisHost() (host fleet.Host) {
	if pretendedHost != "" {
		return fleet.Host{Name: pretendedHost}
	}
	host.Name, _ = os.Hostname()
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, is := address.(*net.IPNet); is {
			host.Addresses = append(host.Addresses, network.IP.String())
		}
	}
	return host
}
