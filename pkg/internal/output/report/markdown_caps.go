package report

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file fits a report into a pull-request comment, by giving each of its parts a cap.

// commentRoom is in bytes, which are never fewer than characters. A comment takes 65,536,
// and the difference is for what a pipeline writes around the report.
const commentRoom = 65_000

// part is the sections of a report that share a cap.
type part int

// The parts, in the order in which they are served. Each also gets what those before it have not used.
const (
	// essential is the opening screen, alarms, and the few lines of prose.
	essential part = iota
	scripts
	blockers
	acceptedRisks
	changes
	warnings
	appendix
)

// caps add up to less than commentRoom, which leaves room for the title and the two notices.
var caps = [...]int{essential: 9000, scripts: 3000, blockers: 21_000, acceptedRisks: 21_000, changes: 6000, warnings: 2500, appendix: 1500}

const shortenedNotice = "\n_Shortened to fit a comment. Each cut is marked. " +
	"`--format html` and `--format json` are whole, and `--format csv` has every VM._\n"

func cappedMarkdown(title string, sections []section) string {
	blocks := markdownWriter{tight: true}.blocks(sections)
	texts, room := make([]string, len(blocks)), 0
	for p, limit := range caps {
		room = fill(blocks, texts, part(p), room+limit)
	}
	return markdownTitle(title) + shortenedNotice + underHeadings(blocks, texts) + noticeOfMissing(blocks, texts)
}

// fill shares the room equally among the blocks of one part, and returns what is left.
// The short ones go first, so that the long ones get what those do not need.
func fill(blocks []block, texts []string, p part, room int) (left int) {
	// With less than this a block could show nothing, so of very many only the first get a share.
	const leastShare = 400
	var sharers []int
	lengths := map[int]int{}
	for i, b := range blocks {
		if b.part == p {
			sharers, lengths[i] = append(sharers, i), len(b.whole())
		}
	}
	slices.SortStableFunc(sharers, func(a, b int) int { return lengths[a] - lengths[b] })
	for served, i := range sharers {
		heading, share := len(blocks[i].headingLine()), min(room, max(leastShare, room/(len(sharers)-served)))
		if shown := blocks[i].within(share - heading); heading+len(shown) <= room {
			texts[i], room = shown, room-heading-len(shown)
		}
	}
	return room
}

// noticeOfMissing accounts for the blocks that got no room at all.
func noticeOfMissing(blocks []block, texts []string) string {
	var headings []string
	missing := 0
	for i, b := range blocks {
		if texts[i] != "" {
			continue
		}
		missing++
		if b.heading != "" && !slices.Contains(headings, b.heading) {
			headings = append(headings, b.heading)
		}
	}
	if missing == 0 {
		return ""
	}
	const width = 60
	where := escapeMarkdown(listWithin(headings, width))
	return fmt.Sprintf("\n_Left out: %s of %s. `--format html` has them all._\n", text.Count(missing, "more part"), where)
}
