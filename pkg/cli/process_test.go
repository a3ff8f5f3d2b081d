//go:build unix

package cli

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const twoVMs = withBucket + prod + "timing: {stop: 250ms}\nvms: [{name: a}, {name: b}]"

var moveBoth = []string{"migrate", "a", "b", "--node-group", "prod", "--quiet"}

// served returns a served simulator, and the path of the command.
func served(t *testing.T) (*testbed.Bed, string) {
	t.Parallel()
	program, err := exec.LookPath("soletenant")
	if err != nil {
		t.Fatal(err)
	}
	bed := testbed.New(t, twoVMs, discovery)
	bed.Env = append(bed.Env, "GORACE=atexit_sleep_ms=0")
	return bed, program
}

// atFirstStop starts a command, and acts while the server holds the reply to its first stop.
func atFirstStop(t *testing.T, bed *testbed.Bed, command *exec.Cmd, act func()) {
	var once sync.Once
	started := make(chan struct{})
	bed.OnCall(func(call core.Call, phase core.Phase) {
		if phase == core.After && call.Method == "instances.stop" {
			once.Do(func() { <-started; act() })
		}
	})
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	close(started)
	// The callers judge the exit by the process's state.
	_ = command.Wait()
	// The server's goroutine acts, and a process's exit does not order its writes before the caller's reads. This does.
	once.Do(func() { t.Error("the command ended without stopping a VM") })
}

func onNodes(bed *testbed.Bed) (names string) {
	for _, vm := range bed.VMs() {
		if vm.Node != "" {
			names += vm.Name
		}
	}
	return names
}

func TestRealKill(t *testing.T) {
	bed, program := served(t)
	command := bed.Command(program, moveBoth...)
	atFirstStop(t, bed, command, func() { _ = command.Process.Kill() })
	if r := bed.Run(0, program, "status", "latest"); !strings.Contains(r.Stdout, "a is unknown") {
		t.Error(r.Stdout)
	}
	bed.Run(0, program, "resume", "--quiet")
	if a, _ := bed.VM(testbed.Key("a")); onNodes(bed) != "ab" || a.Stops != 1 {
		t.Errorf("%q are on nodes, and a was stopped %d times", onNodes(bed), a.Stops)
	}
}

func TestRealSignal(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			bed, program := served(t)
			command := bed.Command(program, moveBoth...)
			atFirstStop(t, bed, command, func() { _ = command.Process.Signal(signal) })
			if code := command.ProcessState.ExitCode(); code != 130 || onNodes(bed) != "a" {
				t.Errorf("exit %d, with %q on nodes", code, onNodes(bed))
			}
		})
	}
}

func TestClosedPipe(t *testing.T) {
	bed, program := served(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writer.Close() }()
	command := bed.Command(program, append(moveBoth, "--format", "ndjson")...)
	command.Stdout, command.Stderr = writer, writer
	atFirstStop(t, bed, command, func() { _ = reader.Close() })
	if code := command.ProcessState.ExitCode(); code != 0 || onNodes(bed) != "ab" {
		t.Errorf("exit %d, with %q on nodes", code, onNodes(bed))
	}
}

func TestOneWriterForEachRunAndVM(t *testing.T) {
	bed, program := served(t)
	var said []string
	atFirstStop(t, bed, bed.Command(program, moveBoth...), func() {
		for _, args := range [][]string{{"resume", "latest", "-q"}, {"migrate", "b", "--node-group", "prod", "-q"}, {"status", "latest"}} {
			other := bed.Command(program, args...)
			output, _ := other.CombinedOutput()
			said = append(said, other.ProcessState.String()+" "+strings.Join(strings.Fields(string(output)), " "))
		}
	})
	for i, want := range [][]string{{"exit status 1", "is locked by `soletenant migrate` (pid "}, {"exit status 3", "is still working on it"}, {"exit status 0", "2 pending"}} {
		if !strings.HasPrefix(said[i], want[0]) || !strings.Contains(said[i], want[1]) {
			t.Errorf("got %s, want %q", said[i], want)
		}
	}
}

func TestARealPauseAndATakeOver(t *testing.T) {
	bed, program := served(t)
	bed.Env = append(bed.Env, "SOLETENANT_STATE_DIR="+bucketURL)
	command := bed.Command(program, moveBoth...)
	var woke int
	var onCall sync.WaitGroup
	atFirstStop(t, bed, command, func() {
		_ = command.Process.Signal(syscall.SIGSTOP)
		onCall.Go(func() {
			if output, err := bed.Command(program, "rollback", "latest", "--take-over", "--quiet").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
			woke = len(bed.Calls())
			_ = command.Process.Signal(syscall.SIGCONT)
		})
	})
	onCall.Wait()
	wrote := slices.ContainsFunc(bed.Calls()[woke:], func(call core.Call) bool { return call.Write })
	if a, _ := bed.VM(testbed.Key("a")); wrote || a.Status != compute.Running || onNodes(bed) != "" || command.ProcessState.ExitCode() != 4 {
		t.Errorf("exit %d; it wrote after waking: %t; a is %s, and %q are on nodes", command.ProcessState.ExitCode(), wrote, a.Status, onNodes(bed))
	}
}
