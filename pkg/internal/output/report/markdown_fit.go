package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file shares the room of a pull-request comment among a report's blocks.

// commentRoom is in bytes, which are never fewer than characters. A comment takes 65,536,
// and the difference is for what a pipeline writes around the report.
const commentRoom = 65_000

// rank is a block's place in the queue for room.
type rank int

const (
	// essential is the opening screen, alarms, and the few lines of prose.
	essential rank = iota
	blockers
	acceptedRisks
	// moves is the list of what changes, and the commands.
	moves
	warnings
	appendix
)

const shortenedNotice = "\n_Shortened to fit a comment. Each cut is marked. " +
	"`--format html` and `--format json` are whole, and `--format csv` has every VM._\n"

// fitting is a report that grows, block by block, while there is room.
type fitting struct {
	blocks []block
	// texts has what is shown of each block. It is empty for one that has no place at all.
	texts []string
	// queue has the indexes of the blocks that have a place, by rank.
	queue []int
	room  int
}

// fittedMarkdown is never longer than room, since nothing is added without being paid for.
func fittedMarkdown(title string, sections []section, room int) string {
	const roomForLastWord = 500
	top := markdownTitle(title) + shortenedNotice
	blocks := markdownWriter{tight: true}.blocks(sections)
	f := &fitting{blocks: blocks, texts: make([]string, len(blocks)), room: room - len(top) - roomForLastWord}
	f.place()
	f.share(essential)
	roomForBeginnings := f.room / 5
	// Where blockers and accepted risks can be whole, nothing else takes a byte that they need.
	if f.need(f.ranked(blockers)...)+f.need(f.ranked(acceptedRisks)...) <= f.room {
		f.share(blockers)
		f.share(acceptedRisks)
	}
	f.beginAll(min(roomForBeginnings, f.room))
	for _, r := range []rank{blockers, acceptedRisks, moves, warnings} {
		f.share(r)
	}
	f.useFullerForms()
	f.share(appendix)
	return top + underHeadings(f.blocks, f.texts) + f.lastWord()
}

// place gives each block its heading, and the words that say that it was cut. Those may take half of the room.
func (f *fitting) place() {
	byRank := make([]int, len(f.blocks))
	for i := range byRank {
		byRank[i] = i
	}
	slices.SortStableFunc(byRank, func(a, b int) int { return cmp.Compare(f.blocks[a].rank, f.blocks[b].rank) })
	kept := f.room / 2
	for _, i := range byRank {
		least := f.blocks[i].within(0)
		if left := f.room - len(f.blocks[i].headingLine()) - len(least); left >= kept {
			f.texts[i], f.queue, f.room = least, append(f.queue, i), left
		}
	}
}

// beginAll gives every block a little, so that short ones are whole and long ones show what they are like.
func (f *fitting) beginAll(room int) {
	const mostForAShare, sharesOfMoves = 1000, 5
	shares, total := make([]int, len(f.blocks)), 0
	for _, i := range f.queue {
		switch {
		case f.need(i) == 0:
		case f.blocks[i].rank == moves:
			shares[i] = sharesOfMoves
		default:
			shares[i] = 1
		}
		total += shares[i]
	}
	each := min(mostForAShare, room/max(1, total))
	for _, i := range f.queue {
		f.grow(i, each*shares[i])
	}
}

// share divides the room equally among the blocks of a rank. The short ones go first, and leave what they do not need.
func (f *fitting) share(r rank) {
	sharers, needs := f.ranked(r), map[int]int{}
	for _, i := range sharers {
		needs[i] = f.need(i)
	}
	slices.SortStableFunc(sharers, func(a, b int) int { return cmp.Compare(needs[a], needs[b]) })
	for served, i := range sharers {
		f.grow(i, f.room/(len(sharers)-served))
	}
}

func (f *fitting) ranked(r rank) []int {
	return slices.DeleteFunc(slices.Clone(f.queue), func(i int) bool { return f.blocks[i].rank != r })
}

// need is how much more room the blocks would take if they were whole.
func (f *fitting) need(indexes ...int) (bytes int) {
	for _, i := range indexes {
		bytes += len(f.blocks[i].whole()) - len(f.texts[i])
	}
	return bytes
}

func (f *fitting) grow(i, extra int) { f.offer(i, f.blocks[i].within(len(f.texts[i])+extra)) }

// offer takes a longer text for a block, if there is room for it.
func (f *fitting) offer(i int, longer string) {
	if extra := len(longer) - len(f.texts[i]); extra >= 0 && extra <= f.room {
		f.texts[i], f.room = longer, f.room-extra
	}
}

func (f *fitting) useFullerForms() {
	for _, i := range f.queue {
		for _, form := range f.blocks[i].fuller {
			f.offer(i, form.whole())
		}
	}
}

// lastWord accounts for the blocks that have no place.
func (f *fitting) lastWord() string {
	var headings []string
	parts := 0
	for i, b := range f.blocks {
		if f.texts[i] != "" {
			continue
		}
		parts++
		if b.heading != "" && !slices.Contains(headings, b.heading) {
			headings = append(headings, b.heading)
		}
	}
	if parts == 0 {
		return ""
	}
	const width = 60
	where := escapeMarkdown(listWithin(headings, width))
	return fmt.Sprintf("\n_Left out: %s of %s. `--format html` has them all._\n", text.Count(parts, "more part"), where)
}
