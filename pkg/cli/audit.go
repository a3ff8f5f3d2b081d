package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

type auditOptions struct {
	selection selectionFlags
	want      plan.Want
	since     time.Duration
}

func (a *app) auditCommand() *cobra.Command {
	o := &auditOptions{}
	command := &cobra.Command{
		Use:   "audit [VM...]",
		Short: "Check that VMs are on nodes, and print the evidence",
		Long: `Check that VMs are on nodes, apart from their partners, and have room to start.
It prints each VM's physical server and licences, and the cores in use. It only
reads, and needs no journal. With no selection it covers the whole project. The
exit code is 4 if it finds a blocker.`,
		Example: `  soletenant audit --filter labels.tier=db --ha-group-label ha
  soletenant audit --on-node-group prod --format html > audit.html
  soletenant audit --since 90d`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.audit(command.Context(), o, args) },
	}
	o.selection.declare(command)
	o.selection.declareHALabel(command, "Checks", "label whose value is the VM's HA group; no two of one may share a node")
	flags := under(command, "Checks")
	flags.BoolVar(&o.want.AllowUnchecked, "allow-unchecked", "pass although a VM's node could not be read")
	flags.Var(parsedInto(&o.since, "DURATION", parsePeriod), "since",
		"count the servers that each licence has used in that time, such as 90d")
	return command
}

// parsePeriod takes days and weeks besides the usual units.
func parsePeriod(value string) (time.Duration, error) {
	const day = 24 * time.Hour
	period, err := time.ParseDuration(value)
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if count, hasSuffix := strings.CutSuffix(value, suffix); hasSuffix {
			var units int64
			units, err = strconv.ParseInt(count, 10, 16)
			period = time.Duration(min(units, 1000)) * unit
		}
	}
	switch {
	case err != nil || period <= 0:
		return 0, errors.New("give a length of time with its unit, such as 90d or 12h")
	case period > fleet.LogsAreKept:
		return 0, fmt.Errorf("the logs go back %d days; give at most that", fleet.LogsAreKept/day)
	}
	return period, nil
}

func (a *app) audit(ctx context.Context, o *auditOptions, args []string) error {
	sel, err := o.selection.read(ctx, a, args, o.want)
	if err != nil {
		return err
	}
	result, err := a.workflow("").Audit(ctx, sel, o.since)
	if err != nil {
		return err
	}
	a.leftOff.Store(&result.LeftOff)
	if err := a.print(report.Audit(result.Audit)); err != nil {
		return err
	}
	return exitCodes[result.Verdict]
}
