package cli

import (
	"encoding"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
)

// flagValue checks a flag as it is parsed. An empty value is always refused:
// it is an unset shell variable more often than a wish.
type flagValue struct {
	kind    string
	set     func(string) error
	choices []string
	// given is the last value, as it was typed.
	given string
}

func (v *flagValue) Type() string   { return v.kind }
func (v *flagValue) String() string { return "" }

func (v *flagValue) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("the value is empty; give one, or leave the flag out")
	}
	v.given = value
	return v.set(value)
}

func parsedInto[T any](target *T, kind string, parse func(string) (T, error)) *flagValue {
	return &flagValue{kind: kind, set: func(value string) (err error) {
		*target, err = parse(value)
		return err
	}}
}

func stringInto(target *string, kind string) *flagValue {
	return parsedInto(target, kind, func(value string) (string, error) { return value, nil })
}

// onceInto is for flags of which a second would silently replace the first.
func onceInto(target *string, kind string) *flagValue {
	return parsedInto(target, kind, func(value string) (string, error) {
		// Completion parses the command line twice.
		if *target != "" && *target != value {
			return "", errors.New("the flag can be given only once")
		}
		return value, nil
	})
}

// listInto adds to the list each time that the flag is given.
func listInto(target *[]string, kind string, parse func(string) (string, error)) *flagValue {
	return &flagValue{kind: kind, set: func(value string) (err error) {
		*target, err = request.ParseList(strings.Join(append(*target, value), ","), parse)
		return err
	}}
}

func choiceInto[T ~string](target *T, kind string, choices ...T) *flagValue {
	v := parsedInto(target, kind, func(value string) (T, error) { return request.OneOf(value, choices...) })
	for _, choice := range choices {
		v.choices = append(v.choices, string(choice))
	}
	return v
}

func textInto(target encoding.TextUnmarshaler, kind string) *flagValue {
	return &flagValue{kind: kind, set: func(value string) error { return target.UnmarshalText([]byte(value)) }}
}

func countInto(target *int) *flagValue {
	return parsedInto(target, "N", func(value string) (int, error) {
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return 0, errors.New("give a whole number, 0 or more")
		}
		return n, nil
	})
}

func flagAliases(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "min-node-cpus" {
		name = "min-node-cpu"
	}
	return pflag.NormalizedName(name)
}
