// Package diag owns what the tool has to tell the user: findings, their codes, errors of input and advised commands.
// Whatever code needs to know of them is a field, so that no sentence is ever parsed.
package diag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type Severity string

// The severities. Consent turns a blocker into a warning.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Finding is one thing that the user should know about an item.
type Finding struct {
	Code     Code
	Severity Severity
	// Message says what was found, and Remedy what to do about it.
	Message, Remedy string
	// AcceptedBy is the flag that has made a warning of a blocker.
	AcceptedBy string
	// RemovedBy is a flag that would remove a blocker, for a question or a command that is being advised. It is not saved.
	RemovedBy string
	// Commands are those that the remedy names.
	Commands []Command
}

// New builds a finding from whole sentences.
func New(code Code, severity Severity, message, remedy string) Finding {
	return Finding{Code: code, Severity: severity, Message: message, Remedy: remedy}
}

// WithRemedy gives the finding a remedy. Any Command among the arguments is kept as words too.
func (f Finding) WithRemedy(format string, args ...any) Finding {
	remedy := Textf(format, args...)
	f.Remedy, f.Commands = remedy.Words, remedy.Commands
	return f
}

// WithRunToFinish gives the finding the remedy for a run that has ended in mid-move.
func (f Finding) WithRunToFinish(run string) Finding {
	return f.WithRemedy("Finish it with %s, or undo it with %s.", Ours("resume", run), Ours("rollback", run))
}

// Accepted makes a warning of a finding whose risk the flag has accepted.
func (f Finding) Accepted(flag string) Finding {
	f.Severity, f.AcceptedBy, f.RemovedBy = Warning, flag, ""
	return f
}

// UnlessGiven names the flag that would remove a blocker.
func (f Finding) UnlessGiven(flag string) Finding {
	f.RemovedBy = flag
	return f
}

// FullRemedy begins with the flag that accepted the risk, if one did.
func (f Finding) FullRemedy() string {
	if f.AcceptedBy == "" {
		return f.Remedy
	}
	return strings.TrimSpace(acceptance(f.AcceptedBy) + " " + f.Remedy)
}

func acceptance(flag string) string { return "Accepted with " + flag + "." }

// Key is equal for findings that say the same.
type Key struct {
	code                        Code
	severity                    Severity
	message, remedy, acceptedBy string
}

// Key is for comparing findings, and for maps of them.
func (f Finding) Key() Key { return Key{f.Code, f.Severity, f.Message, f.Remedy, f.AcceptedBy} }

// Equal reports whether two findings say the same.
func (f Finding) Equal(other Finding) bool { return f.Key() == other.Key() }

// Findings are the findings about one item.
type Findings []Finding

// Block reports whether any finding forbids the move.
func (fs Findings) Block() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Severity == Blocker })
}

// BlockWith reports whether a finding of the code forbids the move.
func (fs Findings) BlockWith(code Code) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Severity == Blocker && f.Code == code })
}

// FirstBlocker is the zero Finding if none blocks.
func (fs Findings) FirstBlocker() Finding {
	for _, f := range fs {
		if f.Severity == Blocker {
			return f
		}
	}
	return Finding{}
}

// Has reports whether any finding has the code.
func (fs Findings) Has(code Code) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Code == code })
}

// Contains reports whether one of the findings says the same.
func (fs Findings) Contains(f Finding) bool { return slices.ContainsFunc(fs, f.Equal) }

// Compact drops each finding that repeats the one before it.
func (fs Findings) Compact() Findings { return slices.CompactFunc(fs, Finding.Equal) }

// Blockers lists the distinct codes that forbid the move.
func (fs Findings) Blockers() []string {
	var codes []string
	for _, f := range fs {
		if f.Severity == Blocker && !slices.Contains(codes, string(f.Code)) {
			codes = append(codes, string(f.Code))
		}
	}
	return codes
}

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

// AllowUnchecked is the flag that accepts going without such a check.
const AllowUnchecked = "--allow-unchecked"

// MustCheck is NotChecked for a check without which a VM could be stranded or destroyed.
func MustCheck(what string, err error, role string, isAccepted bool) Findings {
	finding := NotChecked(what, err, role)[0]
	if isAccepted {
		return Findings{finding.Accepted(AllowUnchecked)}
	}
	finding.Severity = Blocker
	finding.Remedy += " Pass --allow-unchecked to go ahead without the check."
	return Findings{finding.UnlessGiven(AllowUnchecked)}
}
