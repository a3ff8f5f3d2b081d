package request

import (
	"net/netip"
	"regexp"
	"strings"
)

// This file reads rows that were copied from the Console's list of VMs. Their columns vary, but begin with name and zone.

var (
	consoleMark = regexp.MustCompile(`(?m)\(nic\d+\)|\t(SSH|RDP)[ \t]*$`)
	// runOn is a line on which a row goes on.
	runOn = regexp.MustCompile(`(?m)^(?:[ \t]|[0-9a-f]*[.:][0-9a-f.:/]+|\(nic\d+\)|SSH|RDP|None)+$`)
)

func isFromConsole(content string) bool {
	const enough = 64 << 10
	top := content[:min(len(content), enough)]
	return strings.Contains(top, "\t") && consoleMark.MatchString(top)
}

// withoutRunOns keeps the numbers of the lines.
func withoutRunOns(content string) string {
	if !isFromConsole(content) {
		return content
	}
	return runOn.ReplaceAllString(content, "")
}

func (r *batchReader) consoleLine(number int, line string) {
	cells := filledCells(line, '\t')
	if len(cells) < 2 || !googleZone.MatchString(trim(cells[1])) {
		r.listLine(number, line)
		return
	}
	filled := record{Name: trim(cells[0]), Zone: trim(cells[1])}
	for _, word := range ipv4Address.FindAllString(line, -1) {
		if address, err := netip.ParseAddr(word); err == nil {
			filled[addressColumn(address)] += " " + word
		}
	}
	r.row(number, filled)
}
