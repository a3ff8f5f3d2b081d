package diag

import (
	"fmt"
	"slices"
	"strings"
)

// advisingError names commands in its message.
type advisingError struct {
	error
	commands []Command
}

func (e advisingError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf that keeps any Command among the arguments.
func Errorf(format string, args ...any) error {
	return advisingError{fmt.Errorf(format, args...), commandsAmong(args)}
}

// TextOf gives an error's message, and the commands of every error that it wraps.
func TextOf(err error) Text { return Text{Words: err.Error(), Commands: commandsIn(err)} }

func commandsIn(err error) (commands []Command) {
	switch wrapper := err.(type) { //nolint:errorlint // This walks the chain itself, to find every match.
	case advisingError:
		return slices.Concat(wrapper.commands, commandsIn(wrapper.error))
	case interface{ Unwrap() error }:
		return commandsIn(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, wrapped := range wrapper.Unwrap() {
			commands = append(commands, commandsIn(wrapped)...)
		}
	}
	return commands
}

// InputError is a mistake in the command line or in an input file.
type InputError struct{ error }

func (e *InputError) Unwrap() error { return e.error }

// BadInput builds an InputError. The text should end with the way out.
func BadInput(format string, args ...any) error { return &InputError{Errorf(format, args...)} }

// BadInputs is one InputError with a line for each fault.
func BadInputs(faults []string) error { return BadInput("%s", strings.Join(faults, "\n")) }
