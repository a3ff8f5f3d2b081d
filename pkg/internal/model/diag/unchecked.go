package diag

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// NotChecked reports a check that could not be made and does not block. role grants the read that failed.
func NotChecked(what string, err error, role string) Findings {
	remedy := "Plan again, or check it by hand."
	switch fleet.ClassOf(err) {
	case fleet.Forbidden:
		remedy = role + " grants the read."
	case fleet.LacksScope:
		remedy = "Use credentials that have the scope."
	}
	return Findings{New(Unchecked, Warning, fmt.Sprintf("Could not check %s: %v", what, err), remedy)}
}

// MustCheck is NotChecked for a check without which a VM could be stranded or destroyed.
func MustCheck(what string, err error, role string, isAccepted bool) Findings {
	finding := NotChecked(what, err, role)[0]
	if isAccepted {
		return Findings{finding.Accepted("--allow-unchecked")}
	}
	finding.Severity = Blocker
	finding.Remedy += " Pass --allow-unchecked to go ahead without the check."
	return Findings{finding}
}
