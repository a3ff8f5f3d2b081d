package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/soletenant/soletenant/pkg/internal/base/process"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file keeps a few lines that change below all that has been written.

// liveBlock leaves the cursor at its own top, on an empty line. A terminal that is resized may wrap the lines
// below that as it likes, and erasing from the cursor down still removes the block and nothing else.
// The cursor is never hidden, so a kill leaves nothing to restore.
type liveBlock struct {
	// source gives the lines. It is nil while there is no block.
	source  atomic.Pointer[func() []string]
	started sync.Once
	closed  chan struct{}

	// mu is held while writing, so a stalled terminal may hold it. Only the writers take it.
	mu    sync.Mutex
	drawn string
}

const redrawEvery = 250 * time.Millisecond

// Animated reports whether a live block shows.
func (c *Console) Animated() bool { return terminal(c.err) != nil && c.takesCodes() }

// showBlock has the lines asked for again and again, until EndProgress. It never waits for the terminal.
func (c *Console) showBlock(source func() []string) {
	c.reading.Store(nil)
	if !c.Animated() {
		return
	}
	c.block.source.Store(&source)
	c.block.started.Do(func() { go c.keepRedrawing() })
}

func (c *Console) keepRedrawing() {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.writeAboveBlock(c.err, "")
		case <-c.block.closed:
			return
		}
	}
}

// EndProgress removes the live block.
func (c *Console) EndProgress() {
	c.reading.Store(nil)
	if c.block.source.Swap(nil) != nil {
		// Any write erases it, and this one adds nothing.
		c.messages.put("\r")
	}
}

func (c *Console) writeAboveBlock(stream io.Writer, s string) {
	c.block.mu.Lock()
	defer c.block.mu.Unlock()
	drawing := c.drawing()
	if drawing+c.block.drawn != "" && process.IsInBackground(terminal(c.err)) {
		// What is below the cursor now belongs to the shell, or to another job.
		drawing, c.block.drawn = "", ""
	}
	if s == "" && drawing == c.block.drawn {
		return
	}
	erasure := ""
	if c.block.drawn != "" {
		erasure = "\r" + ansi.EraseScreenBelow
	}
	// One write, so that nothing flickers.
	_, _ = io.WriteString(stream, erasure+s+drawing)
	c.block.drawn = drawing
}

// drawing is the block within the terminal's size as it is now, and the way back to its top.
func (c *Console) drawing() string {
	source := c.block.source.Load()
	if source == nil {
		return ""
	}
	screen, lines := c.ErrScreen(), (*source)()
	lines = lines[:min(len(lines), screen.Height-1)]
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString("\n" + ansi.Truncate(text.Line(line), screen.Width-1, ""))
	}
	return out.String() + ansi.CursorUp(len(lines)) + "\r"
}

// spinner turns with the time, to show that the command lives.
func spinner() string {
	const frames = `|/-\`
	return string(frames[time.Now().UnixMilli()/redrawEvery.Milliseconds()%int64(len(frames))])
}

// reading is a wait for the cloud.
type reading struct {
	what  string
	began time.Time
	calls atomic.Int64
	// logged counts the intervals that have had their line in a log.
	logged atomic.Int64
}

func (r *reading) String() string {
	return fmt.Sprintf("%s: %s in %s", r.what, text.Count(int(r.calls.Load()), "call"), time.Since(r.began).Round(time.Second))
}

// Reading shows what is being read, until something else is shown.
func (c *Console) Reading(what string) {
	r := &reading{what: what, began: time.Now()}
	c.showBlock(func() []string { return []string{spinner() + " Reading " + r.String()} })
	c.reading.Store(r)
}

// CountCall adds to the calls of what is being read. With no live block, a long read has a line in the log now and then.
func (c *Console) CountCall() {
	const manyCalls, logEvery = 100, 10 * time.Second
	c.calls.Add(1)
	r := c.reading.Load()
	if r == nil || r.calls.Add(1) < manyCalls || c.Animated() {
		return
	}
	if due := int64(time.Since(r.began) / logEvery); r.logged.Swap(due) < due {
		c.Log("reading " + r.String())
	}
}
