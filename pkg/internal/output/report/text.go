package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

var ansiColours = map[tone]string{good: "32", caution: "33", bad: "31"}

func firstWord(cell string) string {
	word, _, _ := strings.Cut(cell, " ")
	return word
}

func (s Screen) paint(cell string, t tone) string {
	if !s.Colour || t == "" {
		return cell
	}
	return "\x1b[" + ansiColours[t] + "m" + cell + "\x1b[0m"
}

// textWriter collects paragraphs, which it separates with empty lines.
type textWriter struct {
	Screen
	// brevity is nil unless it writes a summary.
	brevity *brevity
	lines   []string
}

func (t *textWriter) gap() {
	if len(t.lines) > 0 && t.lines[len(t.lines)-1] != "" {
		t.lines = append(t.lines, "")
	}
}

// wrap keeps prose to a readable width even on a wide terminal.
func (t *textWriter) wrap(indent, s string, colour tone) {
	for _, line := range text.Wrap(text.Line(s), min(t.Width, 100)-len(indent)) {
		t.lines = append(t.lines, indent+t.paint(line, colour))
	}
}

func (t *textWriter) write(sections []section) (lines []string, err error) {
	for _, s := range sections {
		t.gap()
		for _, f := range s.Facts {
			t.wrap("", f.Name+": "+f.Value, "")
		}
		if s.Table != nil && len(s.Table.Rows) > 0 {
			if err := t.table(*s.Table); err != nil {
				return nil, err
			}
		}
		for _, group := range s.Findings {
			t.findings(group)
		}
		for _, paragraph := range s.Text {
			colour := tone("")
			if s.Alarm {
				colour = bad
			}
			t.wrap("", paragraph, colour)
		}
		// A command stays on one line, to be copied.
		for _, command := range s.Commands {
			t.lines = append(t.lines, "  "+text.Line(command))
		}
	}
	return strings.Split(strings.TrimRight(strings.Join(t.lines, "\n"), "\n"), "\n"), nil
}

func (t *textWriter) findings(group findingGroup) {
	if t.brevity != nil {
		t.briefFindings(group)
		return
	}
	mostCases, mostNames := 12, 12
	if t.Details {
		mostCases, mostNames = math.MaxInt, math.MaxInt
	}
	t.gap()
	t.lines = append(t.lines, t.paint(text.Line(group.Title()), tones[group.Severity]))
	for i, c := range group.Cases {
		if i == mostCases {
			t.wrap("  ", fmt.Sprintf("... and %d more; --details shows them all.", len(group.Cases)-i), "")
			break
		}
		t.wrap("  ", text.List(c.Names, mostNames)+": "+c.Message, "")
		// Cases that share a remedy print it once, after the last of them.
		if last := i+1 == min(len(group.Cases), mostCases); c.Remedy != "" && (last || group.Cases[i+1].Remedy != c.Remedy) {
			t.wrap("    ", c.Remedy, "")
		}
	}
}
