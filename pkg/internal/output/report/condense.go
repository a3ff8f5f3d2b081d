package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file has ways to say the same in less room.

// clip ends a text with an ellipsis if it has more characters than width.
func clip(s string, width int) string {
	characters := []rune(text.Line(s))
	if len(characters) <= width {
		return string(characters)
	}
	return string(characters[:width-1]) + "…"
}

// clipWords is clip for a sentence, which it ends after a whole word.
func clipWords(sentence string, width int) string {
	clipped := clip(sentence, width)
	if lastSpace := strings.LastIndex(clipped, " "); clipped != text.Line(sentence) && lastSpace > 0 {
		return clipped[:lastSpace] + " …"
	}
	return clipped
}

// listWithin names the items that fit a width, and at least the first. It counts the rest.
func listWithin(items []string, width int) string {
	var named []string
	for used := 0; len(named) < len(items); {
		item := clip(items[len(named)], width)
		used += utf8.RuneCountInString(item) + len(", ")
		if used > width && len(named) > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), len(items)-len(named))
		}
		named = append(named, item)
	}
	return strings.Join(named, ", ")
}

// sharedColumns are ever fewer columns that a table of VMs can be brought down to.
// START is no column there, but follows each name.
var sharedColumns = [][]string{
	{"WAVE", "ACTION", "PROJECT", "ZONE", "TO", "NEW TYPE", "START", "OUT"},
	{"WAVE", "ACTION", "OUTCOME", "NOW", "PROJECT", "ZONE", "TO", "FROM", "NEW TYPE", "DOWNTIME", "TYPE", "NODE"},
	{"WAVE", "ACTION", "OUTCOME", "NOW", "PROJECT", "ZONE", "TO", "FROM", "NEW TYPE"},
	{"WAVE", "ACTION", "OUTCOME", "NOW", "PROJECT"},
	{"WAVE", "ACTION", "OUTCOME", "NOW"},
	{"ACTION", "OUTCOME", "NOW"},
}

// sharedTable has one row for all the VMs that agree in its columns.
type sharedTable struct {
	// ownColumns are the others.
	columns, ownColumns []string
	rows                []sharedRow
}

type sharedRow struct{ cells, names []string }

// sharing keeps the wanted columns of a table of VMs, and any that tell namesakes apart.
func (tb table) sharing(wanted []string) (shared sharedTable) {
	if tb.hasNamesakes() {
		wanted = append(slices.Clip(wanted), "PROJECT", "ZONE")
	}
	isWanted := func(c int) bool { return slices.Contains(wanted, tb.Columns[c].Name) }
	startAt := slices.Index(tb.columnNames(), "START")
	keepsStart := startAt > 0 && isWanted(startAt)
	part := func(row []string) (common, own []string) {
		for c := 1; c < len(row); c++ {
			if keepsStart && c == startAt {
				continue
			}
			if isWanted(c) {
				common = append(common, row[c])
			} else if row[c] != "" {
				own = append(own, row[c])
			}
		}
		return common, own
	}
	commonCells := func(row []string) string {
		common, _ := part(row)
		return fmt.Sprintf("%q", common)
	}
	shared.columns, shared.ownColumns = part(tb.columnNames())
	for _, alike := range gather(tb.texts(), commonCells) {
		var row sharedRow
		row.cells, _ = part(alike[0])
		for _, vm := range alike {
			name := vm[0]
			if keepsStart && vm[startAt] != "" {
				name += " (" + vm[startAt] + ")"
			}
			row.names = append(row.names, name)
		}
		shared.rows = append(shared.rows, row)
	}
	return shared
}

// punctuation around a word that differs stays in the sentence.
const punctuation = "().,;:"

// mergeSimilar makes one case of many that differ in a few words, such as an address. Each name takes its own words along.
func mergeSimilar(cases []findingCase) (merged []findingCase) {
	type shape struct {
		firstWord string
		words     int
	}
	shapeOf := func(c findingCase) shape { return shape{firstWord(c.Message), len(strings.Fields(c.sentences()))} }
	for _, similar := range gather(cases, shapeOf) {
		common, gaps := commonWords(similar)
		if len(similar) <= mostUnfolded || len(gaps) == 0 || len(gaps) > len(common)/3 {
			merged = append(merged, similar...)
			continue
		}
		one := findingCase{Message: strings.Join(common, " ")}
		for _, c := range similar {
			words := strings.Fields(c.sentences())
			var own []string
			for _, gap := range gaps {
				own = append(own, strings.Trim(words[gap], punctuation))
			}
			for _, name := range c.Names {
				one.Names = append(one.Names, name+" ("+strings.Join(own, ", ")+")")
			}
		}
		merged = append(merged, one)
	}
	return merged
}

// commonWords takes cases of equally many words. It has an ellipsis wherever they differ, and gaps lists those places.
func commonWords(cases []findingCase) (common []string, gaps []int) {
	const ellipsis = "…"
	common = strings.Fields(cases[0].sentences())
	for _, c := range cases[1:] {
		for i, word := range strings.Fields(c.sentences()) {
			if word != common[i] && !slices.Contains(gaps, i) {
				common[i], gaps = strings.Replace(word, strings.Trim(word, punctuation), ellipsis, 1), append(gaps, i)
			}
		}
	}
	slices.Sort(gaps)
	return common, gaps
}
