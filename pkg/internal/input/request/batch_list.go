package request

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads lists that have no headings: a VM to a line, with whatever gcloud printed beside it.

var (
	// spacedValue matches the values that have a space or a # in them.
	spacedValue = regexp.MustCompile(`custom \([^)]*\)|compute#instance|(Intel \w+( Lake| Rapids| Bridge)?|AMD \w+|Unknown CPU Platform)\b`)
	machineType = regexp.MustCompile(`^([a-z]\d[a-z]{0,2}-(micro|small|medium|(standard|custom|(high|mega|ultra|hyper|edge)(mem|cpu|gpu))-\d[-\w]*)|custom-\d+-\d+(-ext)?)$`)
	// printedValue matches states, booleans, ids, times and labels.
	printedValue = regexp.MustCompile(`^(RUNNING|STOPPING|SUSPENDED|SUSPENDING|STAGING|PROVISIONING|REPAIRING|PENDING(_STOP)?|` +
		`STANDARD|SPOT|[Tt]rue|[Ff]alse|\d{15,}|\d{4}-\d\d-\d\d(T[-+:.\dZ]+)?|[-\w]+=[-\w]*)$`)
)

func splitWords(line string) []string {
	line, _, _ = strings.Cut(spacedValue.ReplaceAllString(line, " "), "#")
	return strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(`,;"'|│`, c) || text.Trim(string(c)) == "" })
}

// meaningOf says which column a word must be from; "" if it says nothing that matters.
// A word that could be anything, such as a target, counts as a name, so that the line is refused.
func meaningOf(word string) Column {
	address, addressErr := netip.ParseAddr(word)
	link := fleet.Link(word)
	switch isLink := strings.Contains(word, "projects/"); {
	case googleZone.MatchString(word), isLink && link.Part("zones") == link.Name():
		return Zone
	case assetTypeName.MatchString(word):
		return assetType
	case word == "projects/"+link.Name():
		return Project
	case isLink && link.Part("machineTypes")+link.Part("disks") != "" && !strings.HasPrefix(word, "//"):
		// A disk's URL says as much as a machine type's.
		return typeLink
	case isLink && link.Part("networks")+link.Part("subnetworks") != "" && !strings.HasPrefix(word, "//"):
		return ""
	case longID.MatchString(word):
		return listedID
	case strings.Contains(word, "=") && slices.Contains(Columns, columnOf(word[:strings.Index(word, "=")])):
		// It looks like a label, but may be meant as an option.
		return Name
	case addressErr == nil:
		return addressColumn(address)
	case machineType.MatchString(word):
		return typeLink
	case word == "TERMINATED" || word == "STOPPED":
		return status
	case printedValue.MatchString(word):
		return ""
	}
	return Name
}

// classify reads a line by the look of its words, if that leaves no doubt.
func classify(words []string) (cells record, clear bool) {
	if len(words) == 1 {
		return record{Name: words[0]}, true
	}
	cells, clear = record{}, true
	otherAsset := ""
	for _, word := range words {
		column := meaningOf(word)
		switch earlier := cells[column]; {
		case column == "", column == typeLink && strings.Contains(earlier, "/"):
		case column == typeLink:
			cells[column] = word
		case column == internalIP, column == externalIP:
			cells[column] += " " + word
		case (record{Name: word}).isOtherAsset():
			otherAsset = cmp.Or(otherAsset, word)
		case earlier != "" && !sayTheSame(earlier, word):
			clear = false
		case len(word) > len(earlier):
			cells[column] = word
		}
	}
	// Beside a VM's full name, another asset is only its parent.
	if otherAsset != "" && !vmAssetName.MatchString(cells[Name]) && cells[assetType] != vmAssetType {
		return record{Name: otherAsset}, true
	}
	if clear && cells[Name] != "" || cells.isOtherAsset() {
		return cells, true
	}
	// After a name, a zone need not look like one of Google's.
	if len(words) == 2 && fleet.ZonePattern.MatchString(fleet.Link(words[1]).Name()) {
		return record{Name: words[0], Zone: words[1]}, true
	}
	return nil, false
}

// sayTheSame reports whether one word is the other, or the end of its path.
func sayTheSame(a, b string) bool {
	return a == b || strings.HasSuffix(a, "/"+b) || strings.HasSuffix(b, "/"+a)
}

// isRule reports whether a line is only the border of a table.
func isRule(line string) bool {
	return !strings.ContainsFunc(line, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }) && strings.ContainsAny(line, "─+")
}

func (r *batchReader) readList(content string) {
	if line, headings := likelyHeadings(content); line > 0 {
		r.lacksNameColumn(line, headings)
		return
	}
	r.readLines(content, r.listLine)
}

func (r *batchReader) readLines(content string, read func(number int, line string)) {
	number := 0
	for line := range strings.Lines(content) {
		number++
		if len(line) > maxRowBytes {
			r.rowTooLong(number)
		}
		if r.full() {
			return
		}
		line = text.Trim(line)
		if formulaError.MatchString(line) {
			r.row(number, record{Name: line})
		} else if line != "" && !isComment(line) && !isRule(line) {
			read(number, line)
		}
	}
}

func (r *batchReader) listLine(number int, line string) {
	words := splitWords(line)
	if cells, clear := classify(words); clear {
		r.row(number, cells)
	} else if len(words) > 0 {
		r.count++
		r.add(number, "%s is not one VM, and there is no header row with a name column. Add one such as `name,zone,node_group`.", text.Quote(line))
	}
}

// likelyHeadings finds the first of the rows with the most cells. Unless that row is
// plainly a VM, the file is a sheet whose every row would be refused. If there is none, line is 0.
func likelyHeadings(content string) (line int, headings []string) {
	number, most, widest := 0, 1, ""
	for row := range strings.Lines(content) {
		number++
		if number > headerSearchLines || len(row) > maxRowBytes {
			break
		}
		for _, separator := range slices.Concat(usualSeparators, []rune{' '}) {
			cells := filledCells(row, separator)
			if len(cells) > most && !isComment(row) {
				line, headings, most, widest = number, cells, len(cells), row
			}
		}
	}
	if _, clear := classify(splitWords(widest)); clear {
		return 0, nil
	}
	return line, headings
}
