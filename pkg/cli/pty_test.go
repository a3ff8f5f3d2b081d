//go:build linux

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The keys of a list.
const enter, down, space, ctrlA, ctrlC = "\r", "\x1b[B", " ", "\x01", "\x03"

// terminal runs the real command in a pseudo-terminal, and keeps what a person would see of it.
type terminal struct {
	t       *testing.T
	command *exec.Cmd
	device  *os.File
	before  *term.State

	mu sync.Mutex
	// changed is signalled with each piece of output, and at its end.
	changed  *sync.Cond
	emulator *vt.Emulator
	raw      strings.Builder
	hasEnded bool
	// seen is how much of raw earlier waits have used up.
	seen int
}

// terminalBed serves a world to commands that get a terminal of the kind.
func terminalBed(t *testing.T, world string, variables ...string) *testbed.Bed {
	bed := testbed.New(t, world, discovery)
	bed.Env = slices.Concat(bed.Env, []string{"GORACE=atexit_sleep_ms=0", "TERM=xterm-256color"}, variables)
	return bed
}

func installed(t *testing.T) string {
	program, err := exec.LookPath("soletenant")
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func openTerminal(t *testing.T, bed *testbed.Bed, columns int, line string) *terminal {
	return startInTerminal(t, bed.Command(installed(t), strings.Fields(line)...), columns)
}

func startInTerminal(t *testing.T, command *exec.Cmd, columns int) *terminal {
	const rows = 24
	device, inner, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	s := &terminal{t: t, command: command, device: device, emulator: vt.NewEmulator(columns, rows)}
	s.changed = sync.NewCond(&s.mu)
	s.before, err = term.GetState(int(inner.Fd()))
	command.Stdin, command.Stdout, command.Stderr = inner, inner, inner
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	size := &pty.Winsize{Rows: rows, Cols: uint16(columns)}
	if err := errors.Join(err, pty.Setsize(device, size), command.Start(), inner.Close()); err != nil {
		t.Fatal(err)
	}
	// Without this, a text that never comes would hang the test rather than fail it.
	limit := time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() })
	t.Cleanup(func() {
		limit.Stop()
		_ = command.Process.Kill()
		_ = device.Close()
	})
	// The emulator's answers to queries are dropped, as an old terminal would give none.
	go func() { _, _ = io.Copy(io.Discard, s.emulator) }()
	go s.follow()
	return s
}

func (s *terminal) follow() {
	buffer := make([]byte, 1<<16)
	for ended := false; !ended; {
		n, err := s.device.Read(buffer)
		ended = err != nil
		s.mu.Lock()
		s.raw.Write(buffer[:n])
		_, _ = s.emulator.Write(buffer[:n])
		s.hasEnded = ended
		s.changed.Broadcast()
		s.mu.Unlock()
	}
}

func (s *terminal) until(what string, holds func() bool) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !holds() {
		if s.hasEnded {
			s.t.Fatalf("%s never came:\n%s", what, s.history())
		}
		s.changed.Wait()
	}
}

// shows waits until the screen has all the texts.
func (s *terminal) shows(texts ...string) *terminal {
	s.t.Helper()
	s.until(fmt.Sprintf("%q", texts), func() bool {
		screen := squeezed(s.emulator.String())
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
	return s
}

// answer waits for a question in plain lines, which must have the texts, and types a line.
func (s *terminal) answer(typed string, texts ...string) {
	s.t.Helper()
	var question string
	s.until("a question", func() bool {
		question = s.raw.String()[s.seen:]
		return regexp.MustCompile(`(Please enter .*: |\(y/N\)\? )$`).MatchString(question)
	})
	s.seen += len(question)
	for _, text := range texts {
		if !strings.Contains(squeezed(question), text) {
			s.t.Fatalf("the question lacks %q:\n%s", text, question)
		}
	}
	s.press(typed + "\n")
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func (s *terminal) press(keys ...string) {
	if _, err := s.device.WriteString(strings.Join(keys, "")); err != nil {
		s.t.Fatal(err)
	}
}

func (s *terminal) resize(columns, rows int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emulator.Resize(columns, rows)
	if err := pty.Setsize(s.device, &pty.Winsize{Rows: uint16(rows), Cols: uint16(columns)}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *terminal) screen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emulator.String()
}

// history is the screen below all that has scrolled off it. The caller holds the lock.
func (s *terminal) history() string {
	var out strings.Builder
	for _, line := range s.emulator.Scrollback().Lines() {
		out.WriteString(line.String() + "\n")
	}
	return strings.TrimRight(out.String()+s.emulator.String(), " \n")
}

// exits gives all that the command has left on the terminal, which must be as it was in every other way.
func (s *terminal) exits(code int) string {
	s.t.Helper()
	s.until("the end", func() bool { return s.hasEnded })
	_ = s.command.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.command.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("exit %d, want %d:\n%s", got, code, s.history())
	}
	after, err := term.GetState(int(s.device.Fd()))
	if err != nil || *after != *s.before || s.emulator.CursorHidden() || s.emulator.IsAltScreen() {
		s.t.Errorf("the terminal is not as it was: %v; its cursor is hidden: %t", err, s.emulator.CursorHidden())
	}
	return s.history()
}

// printedCommand is the one that needs no answers.
func (s *terminal) printedCommand() string {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	match := regexp.MustCompile(`it asks nothing:\r\n  (soletenant .*)\r\n`).FindStringSubmatch(s.raw.String())
	if match == nil {
		s.t.Fatalf("no command was printed:\n%s", s.history())
	}
	return match[1]
}

func requireNoWrites(t *testing.T, bed *testbed.Bed) {
	t.Helper()
	journals, _ := os.ReadDir(filepath.Join(bed.Dir, "state"))
	if slices.ContainsFunc(bed.Calls(), func(call core.Call) bool { return call.Write }) || len(journals) > 0 {
		t.Errorf("something was written; the state folder has %v", journals)
	}
}

func mustShow(t *testing.T, shown string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(squeezed(shown), text) {
			t.Errorf("%q is not in:\n%s", text, shown)
		}
	}
}

func mustNotShow(t *testing.T, shown string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(squeezed(shown), text) {
			t.Errorf("%q is in:\n%s", text, shown)
		}
	}
}
