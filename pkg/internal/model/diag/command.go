package diag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Command is one that the user is advised to give, as words.
type Command []string

const program = "soletenant"

// Ours builds a command of this program.
func Ours(words ...string) Command { return append(Command{program}, words...) }

// StartByHand is gcloud's command that starts a VM.
func StartByHand(vm fleet.Ref) Command {
	return Command{"gcloud", "compute", "instances", "start", vm.Name, "--project", vm.Project, "--zone", vm.Zone}
}

// Line is the command as a shell reads it.
func (c Command) Line() string { return text.Command(c...) }

// String is the command as it stands in a sentence.
func (c Command) String() string { return "`" + c.Line() + "`" }

// WithFlags adds to a command of ours the flags that it needs to work when it is pasted, such as --state-dir.
func (c Command) WithFlags(flags []string) Command {
	if len(c) == 0 || c[0] != program {
		return c
	}
	return slices.Concat(c, flags)
}

// Text is one or more sentences, and the commands that they name.
type Text struct {
	Words    string
	Commands []Command
}

// Textf is fmt.Sprintf that keeps any Command among the arguments.
func Textf(format string, args ...any) Text {
	return Text{Words: fmt.Sprintf(format, args...), Commands: commandsAmong(args)}
}

func commandsAmong(args []any) (commands []Command) {
	for _, arg := range args {
		switch arg := arg.(type) {
		case Command:
			commands = append(commands, arg)
		case error:
			commands = append(commands, commandsIn(arg)...)
		}
	}
	return commands
}

// Render gives the sentences, with the flags added to their commands.
func (t Text) Render(flags []string) string {
	words := t.Words
	for _, command := range t.Commands {
		words = strings.ReplaceAll(words, command.String(), command.WithFlags(flags).String())
	}
	return words
}
