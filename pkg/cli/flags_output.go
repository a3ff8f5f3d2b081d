package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/output/projection"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

// format is the value of --format: one of our formats, or a projection.
type format struct {
	named      report.Format
	projection *projection.Projection
	typed      string
}

func (f *format) flag() *flagValue {
	choice := choiceInto(&f.named, "FORMAT", report.Formats...)
	return &flagValue{kind: choice.kind, choices: choice.choices, set: func(value string) (err error) {
		*f = format{typed: value}
		if strings.ContainsAny(value, "([") || value == string(projection.Value) {
			f.projection, err = projection.Parse(value)
			return err
		}
		if err := choice.set(value); err != nil {
			return fmt.Errorf("%w, or a projection such as 'value(name,zone)'", err)
		}
		return nil
	}}
}

// declareView adds gcloud's flags for listings.
func declareView(command *cobra.Command, view *report.View) {
	flags := under(command, "Output")
	flags.Var(parsedInto(&view.SortBy, "[~]FIELD,...", projection.ParseOrder), "sort-by", "sort by these JSON fields; ~ reverses one")
	flags.Var(parsedInto(&view.Limit, "N", parseLimit), "limit", "show the first N only, after sorting")
}

func parseLimit(value string) (int, error) {
	if value == "unlimited" {
		return 0, nil
	}
	if limit, err := strconv.Atoi(value); err == nil && limit > 0 {
		return limit, nil
	}
	return 0, errors.New("give a whole number, 1 or more")
}
