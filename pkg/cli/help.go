package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

const headingKey = "heading"

// flagGroup declares flags that help lists together, under a heading.
type flagGroup struct {
	all     *pflag.FlagSet
	heading string
}

func under(command *cobra.Command, heading string) flagGroup {
	command.Flags().SortFlags = false
	return flagGroup{all: command.Flags(), heading: heading}
}

func (g flagGroup) Var(value pflag.Value, name, usage string) {
	g.all.Var(value, name, usage)
	_ = g.all.SetAnnotation(name, headingKey, []string{g.heading})
}

func (g flagGroup) BoolVar(target *bool, name, usage string) {
	g.all.BoolVar(target, name, false, usage)
	_ = g.all.SetAnnotation(name, headingKey, []string{g.heading})
}

const leadingHeading = "Most runs need only these"

// leadWith has help list these flags first, and not again.
func leadWith(command *cobra.Command, names ...string) {
	for _, name := range names {
		_ = command.Flags().SetAnnotation(name, headingKey, []string{leadingHeading})
	}
	command.Annotations = map[string]string{resourcesKey: command.Annotations[resourcesKey], leadingHeading: strings.Join(names, " ")}
}

// usage is a command's help after its description.
func usage(command *cobra.Command, width int) string {
	var headings []string
	bodies := map[string]string{}
	add := func(heading, term, description string, column int) {
		if _, known := bodies[heading]; !known {
			headings = append(headings, heading)
		}
		term = "  " + term
		if len(term) >= column-1 {
			bodies[heading] += term + "\n"
			term = ""
		}
		for _, line := range text.Wrap(description, max(20, width-column)) {
			bodies[heading] += fmt.Sprintf("%-*s%s\n", column, term, line)
			term = ""
		}
	}
	for _, group := range append(command.Groups(), &cobra.Group{Title: "Commands:"}) {
		for _, sub := range command.Commands() {
			if sub.GroupID == group.ID && sub.IsAvailableCommand() {
				add(group.Title, sub.Name(), sub.Short, 22)
			}
		}
	}
	addFlag := func(heading string, flag *pflag.Flag) {
		term := "--" + flag.Name
		if flag.Value.Type() != "bool" {
			term += " " + flag.Value.Type()
		}
		if flag.Shorthand != "" {
			term += ", -" + flag.Shorthand
		}
		if flag.Name != "help" {
			add(heading+":", term, flag.Usage, 30)
		}
	}
	for name := range strings.FieldsSeq(command.Annotations[leadingHeading]) {
		addFlag(leadingHeading, command.Flags().Lookup(name))
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if heading := flag.Annotations[headingKey]; heading != nil && heading[0] != leadingHeading {
			addFlag(heading[0], flag)
		}
	})
	command.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) { addFlag("Everywhere", flag) })

	line := strings.TrimSuffix(command.UseLine(), " [flags]")
	if command.HasAvailableSubCommands() && len(headings) > 2 && command.HasParent() {
		// It has flags of its own, and so does something by itself.
		line += " [COMMAND]"
	} else if command.HasAvailableSubCommands() {
		line += " COMMAND"
	}
	out := "Usage:\n  " + line + " [flags]\n\nExamples:\n" + command.Example + "\n"
	for _, heading := range headings {
		out += "\n" + heading + "\n" + bodies[heading]
	}
	return out
}

// parent is a command that only holds others. Cobra would answer an unknown
// subcommand with help and exit code 0.
func parent(command *cobra.Command, children ...*cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(children...)
	return command
}

// takes checks the number of arguments, and shows the usage if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(command.UseLine(), " [flags]")
		if len(args) < least {
			return fmt.Errorf("an argument is missing: write `%s`", usage)
		} else if len(args) > most {
			return fmt.Errorf("%q is one argument too many: write `%s`", args[most], usage)
		}
		return nil
	}
}
