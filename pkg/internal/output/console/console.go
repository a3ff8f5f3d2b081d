// Package console owns the standard streams: results, log lines, the live
// block and questions. A stream that is closed or stalled never holds up a run.
package console

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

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

	// Details is set if a terminal is to get every row and log line, as a pipe does.
	Details bool

	block   liveBlock
	reading atomic.Pointer[reading]
	calls   atomic.Int64
}

// New wraps the streams. Close must be called.
func New(in io.Reader, out, err io.Writer, getenv func(string) string) *Console {
	c := &Console{in: in, out: out, err: err, getenv: getenv}
	writeResult := func(s string) { _, _ = io.WriteString(out, s) }
	if terminal(out) != nil {
		writeResult = func(s string) { c.writeAboveBlock(out, s) }
	}
	c.results, c.messages = newQueue(writeResult), newQueue(func(s string) { c.writeAboveBlock(err, s) })
	c.block.closed = make(chan struct{})
	return c
}

// Close waits until everything has been written.
func (c *Console) Close() {
	c.EndProgress()
	c.tellOfDropped()
	c.results.drain(0)
	c.messages.drain(0)
	close(c.block.closed)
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
	Height   int
}

func (c *Console) screen(stream io.Writer) Screen {
	screen := Screen{Screen: report.Screen{Width: 80, Details: c.Details}, Height: 24}
	if columns, _ := strconv.Atoi(c.getenv("COLUMNS")); columns > 0 {
		screen.Width = columns
	}
	if file := terminal(stream); file != nil {
		screen.Terminal, screen.Colour = true, c.getenv("NO_COLOR") == "" && c.takesCodes()
		screen.Summarises = !c.Details
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			screen.Width, screen.Height = width, height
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

// SharesOneStream reports whether whoever reads the results has the messages before them.
func (c *Console) SharesOneStream() bool {
	out, isOutAFile := c.out.(*os.File)
	messages, isErrAFile := c.err.(*os.File)
	if !isOutAFile || !isErrAFile {
		return false
	}
	outInfo, outErr := out.Stat()
	messagesInfo, messagesErr := messages.Stat()
	return outErr == nil && messagesErr == nil && os.SameFile(outInfo, messagesInfo)
}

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

// SayWrapped is Say for a paragraph.
func (c *Console) SayWrapped(paragraph string) {
	const readable = 100
	c.Say("%s", strings.Join(text.Wrap(text.Line(paragraph), min(readable, c.ErrScreen().Width)), "\n"))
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
