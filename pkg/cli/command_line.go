package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// commandLine is what the user typed and has answered, in a form that can be printed and given again.
type commandLine struct {
	command *cobra.Command
	args    []string
	flags   []givenFlag
	// project is the one that the command has turned out to be in.
	project string
	// hasAnswers is set once anything has been added, and lacksAnswer if some answer has no words.
	hasAnswers, lacksAnswer bool
}

// givenFlag is one use of a flag, as words.
type givenFlag struct {
	name  string
	words []string
}

// newCommandLine takes the words that the command has understood, and those of them that are its arguments.
func newCommandLine(command *cobra.Command, args, typed []string) *commandLine {
	line := &commandLine{command: command, args: slices.Clone(args)}
	// They have been parsed without an error once.
	_ = command.Flags().ParseAll(typed, func(flag *pflag.Flag, value string) error {
		line.record(flag, value)
		return nil
	})
	return line
}

func (l *commandLine) record(flag *pflag.Flag, value string) {
	words := []string{"--" + flag.Name, value}
	if isSwitch := flag.NoOptDefVal != ""; isSwitch && value == flag.NoOptDefVal {
		words = words[:1]
	} else if isSwitch {
		words = []string{words[0] + "=" + value}
	}
	l.flags = append(l.flags, givenFlag{name: flag.Name, words: words})
}

// Add parses more arguments and flags, as if they had been typed at the end.
func (l *commandLine) Add(words []string) error {
	flags := l.command.Flags()
	err := flags.ParseAll(words, func(flag *pflag.Flag, value string) error {
		l.record(flag, value)
		return flags.Set(flag.Name, value)
	})
	if len(words) > 0 {
		l.args = append(l.args, flags.Args()...)
	}
	l.hasAnswers = true
	return err
}

// ReplaceVMs is Add that first takes the arguments away.
func (l *commandLine) ReplaceVMs(words []string) error {
	l.args = nil
	return l.Add(words)
}

// replace changes what the line says of a flag.
func (l *commandLine) replace(name, value string) {
	l.flags = slices.DeleteFunc(l.flags, func(flag givenFlag) bool { return flag.name == name })
	l.record(l.command.Flags().Lookup(name), value)
}

// spellOut puts a VM's whole path in place of an argument that could mean others too. A row of a file cannot be changed.
func (l *commandLine) spellOut(row request.Row, vm fleet.Ref) {
	l.hasAnswers, l.lacksAnswer = true, l.lacksAnswer || row.File != ""
	for i, arg := range l.args {
		if named, err := request.ParseRef(arg); err == nil && named == row.Ref {
			l.args[i] = string(vm.InstanceLink())
		}
	}
}

// Has reports whether a flag was given, with whatever value.
func (l *commandLine) Has(flag string) bool {
	return l.command.Flags().Changed(strings.TrimPrefix(flag, "--"))
}

// words gives the arguments, and the flags but for those named.
func (l *commandLine) words(without ...string) []string {
	words := slices.Clone(l.args)
	for _, flag := range l.flags {
		if !slices.Contains(without, flag.name) {
			words = append(words, flag.words...)
		}
	}
	return words
}

// with is the whole command, with more flags.
func (l *commandLine) with(flags ...string) diag.Command {
	return slices.Concat(strings.Fields(l.command.CommandPath()), l.words(), flags)
}

var hookFlags = []string{"pre-stop", "health-check", "post-move"}

// again is with for a message that may end up in a log, where no hook's text belongs.
func (l *commandLine) again(flags ...string) string {
	command := diag.Command(slices.Concat(strings.Fields(l.command.CommandPath()), l.words(hookFlags...), flags))
	if slices.ContainsFunc(hookFlags, l.Has) {
		return "with the same hooks, " + command.String()
	}
	return command.String()
}
