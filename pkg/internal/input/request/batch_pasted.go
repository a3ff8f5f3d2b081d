package request

import (
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// This file is about what is copied along with a listing, from a terminal, a program or a page.

// prompt matches a shell's, which is copied with a listing: "me@cloudshell:~ (project)$ gcloud ...".
var prompt = regexp.MustCompile(`^(\w[-\w.]*@\S+( \(\S+\))?)?\$( |$)`)

func isPrompt(line string) bool { return strings.Contains(line, "$") && prompt.MatchString(line) }

// withoutPrompts cuts off the prompts before and after a listing, and keeps the numbers of its lines.
func withoutPrompts(content string) string {
	if first, _, _ := strings.Cut(content, "\n"); isPrompt(first) {
		content = content[len(first):]
	}
	lastStart := strings.LastIndex(strings.TrimRight(content, "\n "), "\n") + 1
	if isPrompt(text.Trim(content[lastStart:])) {
		content = content[:lastStart]
	}
	return content
}

var (
	foreignComment = regexp.MustCompile(`^(//([^a-z]|[a-z]+( |$)|$)|/\*)`)
	markdownFence  = regexp.MustCompile("^(```|~~~)")
)

// strayMarkup finds the real cause of a failure in what was copied from a program or a page.
func strayMarkup(file File) error {
	number := 0
	for line := range strings.Lines(file.Text) {
		number++
		switch line = text.Trim(line); {
		case markdownFence.MatchString(line):
			return diag.BadInput("%s, line %d: this is a Markdown fence. Keep only what is between the fences.", file.Name, number)
		case foreignComment.MatchString(line):
			return diag.BadInput("%s, line %d: JSON and the other formats have no comments that begin with %s. Delete the comment.", file.Name, number, line[:2])
		}
	}
	return nil
}
