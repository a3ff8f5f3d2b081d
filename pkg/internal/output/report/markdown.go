package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// This file turns sections into blocks of Markdown.

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;")

func escapeMarkdown(s string) string { return markdownEscapes.Replace(text.Line(s)) }

// ownCommand is a command that our own prose puts in backticks. Its characters
// are limited, so that nobody else's backticks can open anything.
var ownCommand = regexp.MustCompile("`((?:soletenant|gcloud|kubectl|--)[-\\pL0-9_ .,:/='@+~\\\\]*)`")

// prose escapes a sentence, and shows the commands in it as code.
func prose(s string, escape func(string) string, opening, closing string) string {
	var out strings.Builder
	last := 0
	for _, span := range ownCommand.FindAllStringSubmatchIndex(s, -1) {
		out.WriteString(escape(s[last:span[0]]) + opening + s[span[2]:span[3]] + closing)
		last = span[1]
	}
	return out.String() + escape(s[last:])
}

func markdownTitle(title string) string { return "# " + escapeMarkdown(title) + "\n" }

func wholeMarkdown(title string, sections []section) string {
	blocks := markdownWriter{}.blocks(sections)
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		texts[i] = b.whole()
	}
	return markdownTitle(title) + underHeadings(blocks, texts)
}

// markdownWriter makes blocks. A tight one is for a report that is too long as it is.
type markdownWriter struct{ tight bool }

// bounded keeps one endless value from taking the room of everything after it.
func (m markdownWriter) bounded(s string) string {
	const longestValue = 1000
	if !m.tight || len(s) <= longestValue {
		return s
	}
	kept := strings.ToValidUTF8(s[:longestValue], "")
	return fmt.Sprintf("%s… (%s left out; see --format html)", kept, text.Count(len([]rune(s[len(kept):])), "character"))
}

func (m markdownWriter) plain(s string) string { return escapeMarkdown(m.bounded(s)) }
func (m markdownWriter) prose(s string) string { return prose(m.bounded(s), escapeMarkdown, "`", "`") }

func (m markdownWriter) each(values []string) []string {
	escaped := make([]string, len(values))
	for i, value := range values {
		escaped[i] = m.plain(value)
	}
	return escaped
}

// blocks leaves out a timeline, since the table of operations has what it shows.
func (m markdownWriter) blocks(sections []section) (blocks []block) {
	for i, s := range sections {
		parts := []block{m.facts(s.Facts), m.table(cmp.Or(s.Table, loadTable(s.Nodes)))}
		for _, group := range s.Findings {
			parts = append(parts, m.findings(group))
		}
		parts = append(parts, m.paragraphs(s.Text), commandBlock(s.Commands), exampleBlock(s.Examples))
		for _, b := range parts {
			b.section, b.heading = i, s.Heading
			if s.Opening || s.Alarm {
				b.part = essential
			}
			if len(b.lines) > 0 {
				blocks = append(blocks, b)
			}
		}
	}
	return blocks
}

func (m markdownWriter) facts(facts []fact) block {
	b := block{part: essential, unit: "line"}
	for _, f := range facts {
		b.lines = append(b.lines, line{before: "- **" + m.plain(f.Name) + ":** " + m.plain(f.Value)})
	}
	return b
}

func (m markdownWriter) paragraphs(paragraphs []string) block {
	b := block{part: essential, unit: "paragraph"}
	for i, paragraph := range paragraphs {
		gap := strings.Repeat("\n", min(i, 1))
		b.lines = append(b.lines, line{before: gap + m.prose(paragraph)})
	}
	return b
}

func (m markdownWriter) row(cells []string) string {
	return "| " + strings.Join(m.each(cells), " | ") + " |"
}

func (m markdownWriter) header(names []string) string {
	return m.row(names) + "\n|" + strings.Repeat(" --- |", len(names)) + "\n"
}

func (m markdownWriter) table(t *table) block {
	b := block{part: appendix, unit: "row", head: m.header(t.columnNames())}
	for _, row := range t.texts() {
		b.lines = append(b.lines, line{before: m.row(row)})
	}
	if t.OfChanges {
		b.part = changes
	}
	saysWhatHappens := t.OfVMs && slices.ContainsFunc(t.Columns, func(c column) bool { return c.Toned })
	if !m.tight || !saysWhatHappens {
		return b
	}
	b.part, b.unit = changes, "VM"
	for _, kept := range sharedColumns {
		if slices.Contains(kept, "START") && !slices.Contains(t.columnNames(), "START") {
			continue
		}
		if form := m.sharedRows(t.sharing(kept)); len(form.whole()) < len(b.whole()) {
			form.fuller = append(b.fuller, b)
			b = form
		}
	}
	return b
}

// sharedRows leaves out what the VMs of a row do not share.
func (m markdownWriter) sharedRows(t sharedTable) block {
	b := block{part: changes, unit: "VM", head: m.header(append(t.columns, "VMs")), title: "\n_VMs that are alike share a row."}
	if len(t.ownColumns) > 0 {
		b.title += " Left out: the columns " + strings.Join(t.ownColumns, ", ") + ". `--format html` has them."
	}
	b.title += "_\n"
	for _, row := range t.rows {
		b.lines = append(b.lines, line{before: m.row(row.cells) + " ", names: m.each(row.names), after: " |"})
	}
	return b
}

func (m markdownWriter) findings(group findingGroup) block {
	// A run files what went wrong under its outcomes, and those rank with the blockers.
	b := block{part: blockers, unit: "finding", title: "\n**" + m.plain(group.Title()) + "**\n"}
	switch diag.Severity(group.Severity) {
	case accepted:
		b.part = acceptedRisks
	case diag.Warning:
		b.part = warnings
	case diag.Note:
		b.part = appendix
	}
	cases := group.Cases
	if m.tight {
		cases = mergeSimilar(cases)
	}
	for _, c := range cases {
		if c.Crowded() {
			b.lines = append(b.lines, line{before: "- " + m.prose(c.sentences()) + "\n  - ", names: m.each(c.Names)})
		} else {
			b.lines = append(b.lines, line{before: "- ", names: m.each(c.Names), after: ": " + m.prose(c.sentences())})
		}
	}
	return b
}

// No command or comment starts with a backtick or spans lines, so none can close the fence.
const openFence, closeFence = "```sh\n", "```\n"

func commandBlock(commands []string) block {
	b := block{part: scripts, unit: "command", head: openFence, foot: closeFence}
	for _, command := range commands {
		b.lines = append(b.lines, line{before: text.Line(command)})
	}
	return b
}

// exampleBlock keeps each example in one piece, so that no cut leaves a stop without its start.
func exampleBlock(examples []example) block {
	b := block{part: scripts, unit: "example", head: openFence, foot: closeFence}
	for _, e := range examples {
		b.lines = append(b.lines, line{before: e.Script()})
	}
	return b
}
