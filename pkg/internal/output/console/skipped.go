package console

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// passedOver gathers the items that were skipped because the run is ending, so that hundreds are one line.
type passedOver struct {
	// reasons are in the order in which they first came.
	reasons []string
	names   map[string][]string
}

func (p *passedOver) add(name string, track journal.Track) {
	reason := strings.TrimSuffix(track.Reason, ".")
	if p.names == nil {
		p.names = map[string][]string{}
	}
	if p.names[reason] == nil {
		p.reasons = append(p.reasons, reason)
	}
	p.names[reason] = append(p.names[reason], name)
}

// take gives a line for each reason, and forgets them.
func (p *passedOver) take() (lines []string) {
	for _, reason := range p.reasons {
		if names := p.names[reason]; len(names) == 1 {
			lines = append(lines, fmt.Sprintf("%s: skipped: %s", names[0], reason))
		} else {
			lines = append(lines, fmt.Sprintf("%d VMs skipped: %s", len(names), reason))
		}
	}
	*p = passedOver{}
	return lines
}
