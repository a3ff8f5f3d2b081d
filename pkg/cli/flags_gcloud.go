package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

const onlySelections = "Only a selection of VMs takes it. Give this command one project at a time, with --project."

// insteadOf says what to do in place of a flag that gcloud has, and this command has not.
var insteadOf = map[string]string{
	"--async":      "A move has several steps, so something must stay to see it through. Run it in tmux or with nohup, and follow it with `soletenant status latest`.",
	"--log-http":   "Use --verbosity debug, which logs each request's method, URL and status. Bodies are never logged, since they hold metadata.",
	"--flags-file": "Put each VM's options in a batch file, for --from-file, or save them all in a plan with `soletenant plan --out FILE`.",
	"--flatten":    "A projection already gives a row for each VM, and joins a list's values. For more, pipe --format json to jq.",
	"--page-size":  "Every page is always read. On list and status, --limit shortens the output.",
	"--limit":      "Only list and status take it. Elsewhere, narrow the selection with names, --zone or --filter.",
	"--sort-by":    "Only list and status take it. To order a move, use --wave-label, or the order of a batch file.",
	"--uri":        "Only list takes it. Elsewhere, use a projection, such as --format 'value(name,zone)'.",
	"--wave":       "Save a plan with `soletenant plan --out FILE`, and run its waves with `soletenant apply FILE --wave WAVE`.",
	"--regexp":     "Use --filter 'name~PATTERN'.",
	"--no-async":   "A command always waits for its end. Leave it out.",
	"--region":     "Use --zones, or --filter 'zone~REGION'.",
	"--regions":    "Use --zones, or --filter 'zone~REGION'.",

	"--projects":     onlySelections,
	"--folder":       onlySelections,
	"--organization": onlySelections,

	"--trace-token":            "No trace token is sent. Use --verbosity debug to see each request.",
	"--access-token-file":      "Set CLOUDSDK_AUTH_ACCESS_TOKEN_FILE, which gcloud reads too.",
	"--user-output-enabled":    "Results go to standard output, and all else to standard error. Leave it out.",
	"--no-user-output-enabled": "Use --format none, and redirect standard error.",
	"--no-graceful-shutdown":   "A graceful shutdown is always waited for. To skip it, stop the VM with gcloud first: it then stays stopped.",
}

// suggestFlag adds the way out to the error for an unknown flag.
func suggestFlag(command *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	typed := "--" + unknown.GetSpecifiedName()
	if advice, known := insteadOf[typed]; known {
		return fmt.Errorf("%w. %s", err, strings.TrimSuffix(advice, "."))
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	if near := text.Near(typed, names); len(near) > 0 {
		return fmt.Errorf("%w (did you mean %s?)", err, near[0])
	}
	return err
}
