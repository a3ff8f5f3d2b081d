package report

import (
	"bufio"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;")

func escapeMarkdown(s string) string { return markdownEscapes.Replace(text.Line(s)) }

// ownCommand is a command that our own prose puts in backticks. Its characters
// are limited, so that nobody else's backticks can open anything.
var ownCommand = regexp.MustCompile("`((?:soletenant|gcloud|kubectl|--)[-A-Za-z0-9_ .,:/=]*)`")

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

func markdownProse(s string) string { return prose(s, escapeMarkdown, "`", "`") }

func (s section) empty() bool {
	return len(s.Facts)+len(s.Findings)+len(s.Text)+len(s.Commands)+len(s.Nodes) == 0 && (s.Table == nil || len(s.Table.Rows) == 0) && s.Timeline == nil
}

func writeMarkdown(w *bufio.Writer, title string, sections []section) {
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) }
	line("# %s", escapeMarkdown(title))
	for _, s := range sections {
		// The table of operations has what a timeline shows.
		if s.Timeline = nil; s.empty() {
			continue
		}
		if s.Heading != "" {
			line("\n## %s", escapeMarkdown(s.Heading))
		}
		for i, f := range s.Facts {
			if i == 0 {
				line("")
			}
			line("- **%s:** %s", escapeMarkdown(f.Name), escapeMarkdown(f.Value))
		}
		if t := cmp.Or(s.Table, loadTable(s.Nodes)); len(t.Rows) > 0 {
			var header []string
			for _, c := range t.Columns {
				header = append(header, c.Name)
			}
			line("\n%s\n|%s", markdownRow(header), strings.Repeat(" --- |", len(header)))
			for _, row := range t.Rows {
				line("%s", markdownRow(row))
			}
		}
		for _, group := range s.Findings {
			line("\n**%s**\n", escapeMarkdown(group.Title()))
			for _, c := range group.Cases {
				line("- %s: %s", escapeMarkdown(strings.Join(c.Names, ", ")), markdownProse(strings.TrimSpace(c.Message+" "+c.Remedy)))
			}
		}
		for _, paragraph := range s.Text {
			line("\n%s", markdownProse(paragraph))
		}
		// No command starts with a backtick or spans lines, so none can close the fence.
		if len(s.Commands) > 0 {
			line("\n```sh\n%s\n```", text.Lines(strings.Join(s.Commands, "\n")))
		}
	}
}

func markdownRow(cells []string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + escapeMarkdown(cell) + " |"
	}
	return row
}

func nodeName(load plan.NodeLoad) string { return cmp.Or(load.Name, "(to be added)") }

func loadTable(loads []plan.NodeLoad) *table {
	t := &table{Columns: []column{{Name: "GROUP"}, {Name: "NODE"}, {Name: "vCPUs"}, {Name: "MEMORY (GB)"}}}
	for _, l := range loads {
		t.Rows = append(t.Rows, []string{l.Group.Name, nodeName(l),
			describeLoad(l.Before.CPUs, l.After.CPUs, l.Size.CPUs), describeLoad(l.Before.MemoryMB/1024, l.After.MemoryMB/1024, l.Size.MemoryMB/1024)})
	}
	return t
}

func describeLoad(before, after, size int) string {
	if before == after {
		return fmt.Sprintf("%d of %d", after, size)
	}
	return fmt.Sprintf("%d → %d of %d", before, after, size)
}
