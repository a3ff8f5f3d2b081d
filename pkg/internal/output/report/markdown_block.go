package report

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file has the block: a table, list or script in Markdown that can be folded, and cut to any length.

// mostUnfolded is the number of rows or findings above which they are folded away.
const mostUnfolded = 20

// block is already escaped, apart from its heading.
type block struct {
	// section tells apart the sections that have the same heading.
	section int
	heading string
	part    part
	// title is always shown. head and foot stand around the lines, if there are any.
	title, head, foot string
	lines             []line
	// unit is what one line is or, where lines have names, one name.
	unit string
	// fuller has longer forms of the same content, the longest first.
	fuller []block
}

// line is shown whole or not at all, except that its names can end early.
type line struct {
	before string
	names  []string
	after  string
}

func (l line) units() int { return max(1, len(l.names)) }

// showing gives the line with its first names.
func (l line) showing(names int) string { return l.before + text.List(l.names, names) + l.after + "\n" }

// within gives as much of the line as fits, and how many units that has.
func (l line) within(room int) (shown string, units int) {
	if whole := l.showing(len(l.names)); len(whole) <= room {
		return whole, l.units()
	}
	room -= len(l.showing(0))
	for _, name := range l.names {
		room -= len(name) + len(", ")
		if room < 0 {
			break
		}
		units++
	}
	if units == 0 {
		return "", 0
	}
	return l.showing(units), units
}

func (b block) units() (total int) {
	for _, l := range b.lines {
		total += l.units()
	}
	return total
}

func (b block) whole() string {
	var body strings.Builder
	for _, l := range b.lines {
		body.WriteString(l.showing(len(l.names)))
	}
	return b.around(body.String(), 0)
}

// within gives the fullest form that fits so many bytes, or else cuts the block. It is longer only if there is no room even to say what was left out.
func (b block) within(room int) string {
	for _, form := range b.fuller {
		if whole := form.whole(); len(whole) <= room {
			return whole
		}
	}
	whole, missing := b.whole(), b.units()
	if len(whole) <= max(room, len(b.around("", missing))) {
		return whole
	}
	room -= len(b.around("\n", missing))
	var body strings.Builder
	for _, l := range b.lines {
		shown, units := l.within(room - body.Len())
		body.WriteString(shown)
		missing -= units
		if units < l.units() {
			break
		}
	}
	return b.around(body.String(), missing)
}

// around puts the block's title, fold and word of what is missing around some of its lines.
func (b block) around(body string, missing int) string {
	total := text.Count(b.units(), b.unit)
	if body != "" {
		body = "\n" + b.head + body + b.foot
		if b.folds() {
			body = "\n<details><summary>" + total + "</summary>\n" + body + "\n</details>\n"
		}
	}
	if missing > 0 {
		body += fmt.Sprintf("\n_Left out: %d of %s. `--format html` has them all._\n", missing, total)
	}
	return b.title + body
}

func (b block) folds() bool { return b.part != essential && b.units() > mostUnfolded }

func (b block) headingLine() string {
	if b.heading == "" {
		return ""
	}
	return "\n## " + escapeMarkdown(b.heading) + "\n"
}

// underHeadings joins the texts of blocks, with each section's heading before the first of its own.
func underHeadings(blocks []block, texts []string) string {
	var out strings.Builder
	current := -1
	for i, b := range blocks {
		if texts[i] == "" {
			continue
		}
		if b.section != current {
			out.WriteString(b.headingLine())
			current = b.section
		}
		out.WriteString(texts[i])
	}
	return out.String()
}
