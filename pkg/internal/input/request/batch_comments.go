package request

import (
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// commentFinder finds the rows of a table that begin with a #, whichever column is first.
type commentFinder struct {
	columns []Column
	// first is the first column that has a heading.
	first int
	// numbered has the lines that begin like #1234 or #CHG-12 in a column that is not ours. They are tickets, unless others begin without a #.
	numbered  []int
	hasOthers bool
}

var hashedNumber = regexp.MustCompile(`^#([A-Z]+-?)?\d+$`)

func (c *commentFinder) finds(r *batchReader, line int, cells []string) bool {
	at := slices.IndexFunc(cells[:min(len(cells), len(c.columns))], func(cell string) bool { return text.Trim(cell) != "" })
	if at < 0 || at > c.first && c.columns[at] == "" {
		return false
	}
	cell, nameAt := text.Trim(cells[at]), slices.IndexFunc(c.columns, Column.names)
	hasName := nameAt > at && nameAt < len(cells) && text.Trim(cells[nameAt]) != ""
	isOurs := c.columns[at] != "" && !c.columns[at].incidental()
	switch {
	case !isComment(cell):
		c.hasOthers = c.hasOthers || at <= c.first && !slices.Contains(blanks, cell)
		return false
	case hasName && isOurs && strings.HasPrefix(cell, "###") && strings.Trim(cell, "#") == "":
		// That is how a spreadsheet shows a value that is too wide.
		return false
	case hasName && !isOurs && hashedNumber.MatchString(cell):
		c.numbered = append(c.numbered, line)
		return false
	case hasName:
		r.commentedLines = append(r.commentedLines, describeLine(line, text.Line(text.Trim(cells[nameAt]))))
	}
	return true
}

// settle refuses the numbered rows if they could be either.
func (c *commentFinder) settle(r *batchReader) {
	if !c.hasOthers {
		return
	}
	for _, line := range c.numbered {
		r.add(line, "the # could make this row a comment, or be part of its first cell. Delete the row, or the #.")
	}
}
