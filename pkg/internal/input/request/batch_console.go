package request

import (
	"net/netip"
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// This file reads rows that were copied from the Console's list of VMs. Their columns vary, but begin with name and zone.

var (
	consoleMark = regexp.MustCompile(`(?m)\(nic\d+\)|\t(SSH|RDP)[ \t]*$`)
	// runOn is a line on which a row goes on.
	runOn = regexp.MustCompile(`(?m)^(?:[ \t]|[0-9a-f]*[.:][0-9a-f.:/]+|\(nic\d+\)|SSH|RDP|None)+$`)
)

// mostAddresses is more than a VM has.
const mostAddresses = 40

func isFromConsole(content string) bool {
	const enough = 64 << 10
	top := content[:min(len(content), enough)]
	return strings.Contains(top, "\t") && consoleMark.MatchString(top)
}

// withoutRunOns keeps the numbers of the lines, and remembers each for the row that it belongs to.
func (r *batchReader) withoutRunOns(content string) string {
	if !isFromConsole(content) {
		return content
	}
	r.runOns = map[int][]string{}
	var rows strings.Builder
	number, rowLine := 0, 0
	for line := range strings.Lines(content) {
		number++
		if runOn.MatchString(line) {
			r.runOns[rowLine], line = append(r.runOns[rowLine], line), "\n"
		} else if text.Trim(line) != "" {
			rowLine = number
		}
		rows.WriteString(line)
	}
	return rows.String()
}

func (cells record) addAddresses(text string) {
	for _, word := range ipv4Address.FindAllString(text, mostAddresses) {
		if address, err := netip.ParseAddr(word); err == nil {
			cells[addressColumn(address)] += " " + word
		}
	}
}

func (r *batchReader) consoleLine(number int, line string) {
	cells := filledCells(line, '\t')
	if len(cells) < 2 || !googleZone.MatchString(text.Trim(cells[1])) {
		r.listLine(number, line)
		return
	}
	filled := record{Name: text.Trim(cells[0]), Zone: text.Trim(cells[1])}
	filled.addAddresses(line)
	r.row(number, filled)
}
