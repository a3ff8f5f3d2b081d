// Package console owns the standard streams: results, log lines, the progress
// line and questions. A stream that is closed or stalled never holds up a run.
package console

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briandowns/spinner"
	"golang.org/x/term"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

// Console is safe for concurrent use.
type Console struct {
	in       io.Reader
	out, err io.Writer
	getenv   func(string) string

	results, messages *queue
	answers           *bufio.Reader
	// dropped counts lines of hook output that nobody has been told of yet.
	dropped atomic.Int64

	mu      sync.Mutex
	spinner *spinner.Spinner
}

// New wraps the streams. Close must be called.
func New(in io.Reader, out, err io.Writer, getenv func(string) string) *Console {
	c := &Console{in: in, out: out, err: err, getenv: getenv}
	c.results = newQueue(func(s string) { _, _ = io.WriteString(out, s) })
	c.messages = newQueue(c.writeAboveProgress)
	return c
}

// Close waits until everything has been written.
func (c *Console) Close() {
	c.EndProgress()
	c.tellOfDropped()
	c.results.drain(0)
	c.messages.drain(0)
}

// terminal returns a stream's file if it is a terminal.
func terminal(stream any) *os.File {
	if file, isFile := stream.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// Screen describes where text is going.
type Screen struct {
	report.Screen
	Terminal bool
}

func (c *Console) screen(stream io.Writer) Screen {
	screen := Screen{Screen: report.Screen{Width: 80}}
	if columns, _ := strconv.Atoi(c.getenv("COLUMNS")); columns > 0 {
		screen.Width = columns
	}
	if file := terminal(stream); file != nil {
		screen.Terminal, screen.Colour = true, c.getenv("NO_COLOR") == "" && c.takesCodes()
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			screen.Width = width
		}
	}
	return screen
}

// takesCodes reports whether the terminal understands escape codes. The old
// Windows console prints them as they are.
func (c *Console) takesCodes() bool {
	kind := c.getenv("TERM")
	return kind != "dumb" && (runtime.GOOS != "windows" || kind != "" || c.getenv("WT_SESSION") != "")
}

// OutScreen describes standard output.
func (c *Console) OutScreen() Screen { return c.screen(c.out) }

// ErrScreen describes standard error.
func (c *Console) ErrScreen() Screen { return c.screen(c.err) }

// Out is standard output, once all earlier output has been written.
func (c *Console) Out() io.Writer {
	c.EndProgress()
	c.messages.drain(stallLimit)
	c.results.drain(0)
	return c.out
}

// Event writes a line to standard output while a run goes.
func (c *Console) Event(line []byte) { c.results.put(string(line) + "\n") }

// Write sends text that is already safe to print to standard error.
func (c *Console) Write(rendered []byte) (int, error) {
	c.messages.put(string(rendered))
	return len(rendered), nil
}

// Say writes a message to standard error.
func (c *Console) Say(format string, args ...any) {
	c.messages.put(text.Lines(fmt.Sprintf(format, args...)) + "\n")
}

// Log writes one line with the time to standard error.
func (c *Console) Log(line string) {
	layout, now := time.RFC3339, time.Now().UTC()
	if terminal(c.err) != nil {
		layout, now = time.TimeOnly, time.Now()
	}
	c.messages.put(now.Format(layout) + " " + text.Line(line) + "\n")
}

// longestBacklog is how much may wait for a reader of standard error before hooks' output is dropped.
const longestBacklog = 32 << 20

// LogOutput is Log for the output of hooks, which has no bound of its own.
func (c *Console) LogOutput(line string) {
	if c.messages.backlog() > longestBacklog {
		c.dropped.Add(1)
		return
	}
	c.tellOfDropped()
	c.Log(line)
}

func (c *Console) tellOfDropped() {
	if lines := c.dropped.Swap(0); lines > 0 {
		c.Log("dropped " + text.Count(int(lines), "line") + " of hook output, because standard error was not being read")
	}
}

// Animated reports whether Progress shows anything.
func (c *Console) Animated() bool { return terminal(c.err) != nil && c.takesCodes() }

// Progress sets the spinner's line.
func (c *Console) Progress(line string) {
	if !c.Animated() {
		return
	}
	// The spinner counts bytes, against standard input's width, and erases the
	// lines above when it thinks that its own has wrapped.
	width := c.ErrScreen().Width
	if in := terminal(os.Stdin); in != nil {
		width = min(width, c.screen(in).Width)
	}
	line = " " + text.Line(line)
	line = strings.ToValidUTF8(line[:max(0, min(len(line), width-6))], "")

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spinner != nil {
		c.spinner.Lock()
		c.spinner.Suffix = line
		c.spinner.Unlock()
		return
	}
	c.spinner = spinner.New(spinner.CharSets[9], 100*time.Millisecond,
		spinner.WithWriterFile(terminal(c.err)), spinner.WithHiddenCursor(false), spinner.WithSuffix(line))
	_ = c.spinner.Color("reset")
	c.spinner.Start()
}

// EndProgress removes the spinner's line.
func (c *Console) EndProgress() {
	// With no spinner possible the lock is not taken, since a stalled write may hold it.
	if !c.Animated() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spinner != nil {
		c.spinner.Stop()
		c.spinner = nil
	}
}

func (c *Console) writeAboveProgress(s string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spinner != nil {
		c.spinner.Lock()
		defer c.spinner.Unlock()
		s = "\r\x1b[K" + s
	}
	_, _ = io.WriteString(c.err, s)
}
