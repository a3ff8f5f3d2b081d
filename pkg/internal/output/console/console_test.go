package console

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

func noVariables(string) string { return "" }

func TestChooseWithASearchWord(t *testing.T) {
	var options []string
	for i := range 300 {
		options = append(options, fmt.Sprintf("%s-%03d", []string{"web", "SQL", "app"}[i%3], i))
	}
	for typed, want := range map[string]struct{ picked, shown string }{
		"2,300\n":           {"[1 299]", "... and 282 more"},
		"sql\n1-2\n":        {"[1 4]", "100 of 300 match"},
		"sql 29\nall\n":     {"[229 292 295 298]", " [4] SQL-298"},
		"/299\n2\n1\n":      {"[299]", "Enter a number from 1 to 1"},
		"web\nnone\n/\n2\n": {"[1]", `Nothing matches "none"`},
		"list\n\n":          {"[]", " [300] app-299"},
	} {
		var screen strings.Builder
		c := New(strings.NewReader(typed), io.Discard, &screen, noVariables)
		picked, _ := c.Ask(t.Context(), prompt.Prompt{Question: "Which?", Answers: options, TakesSeveral: true})
		if c.Close(); fmt.Sprint(picked) != want.picked || !strings.Contains(screen.String(), want.shown) {
			t.Errorf("%q picked %v, want %s and %q in:\n%s", typed, picked, want.picked, want.shown, &screen)
		}
	}
}

func TestHookOutputBehindAStalledReaderIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		c := New(nil, io.Discard, writer, noVariables)
		line := strings.Repeat("x", 64<<10)
		for range 2 * longestBacklog / len(line) {
			c.LogOutput(line)
		}
		c.Log("our own line")
		if backlog := c.messages.backlog(); backlog > longestBacklog+2*len(line) {
			t.Errorf("%d bytes are waiting", backlog)
		}
		go func() {
			c.Close()
			_ = writer.Close()
		}()
		all, _ := io.ReadAll(reader)
		if end := string(all[len(all)-200:]); !strings.Contains(end, "our own line") || !strings.Contains(end, "dropped 511 lines of hook output") {
			t.Errorf("it ends with %q", end)
		}
	})
}
