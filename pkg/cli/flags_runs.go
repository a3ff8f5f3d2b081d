package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// This file reads which run is meant, which of its waves, and where it is kept.

func (a *app) state() workflow.State {
	dir := cmp.Or(a.stateDir, a.getenv("SOLETENANT_STATE_DIR"), a.ownFolder("XDG_STATE_HOME", filepath.Join(".local", "state")))
	return workflow.State{Dir: dir, Command: a.commandPath, TakeOver: a.takeOver, WrapFile: a.wrapJournal}
}

func (a *app) declareTakeOver(command *cobra.Command) {
	flags := under(command, "A run in a bucket")
	flags.BoolVar(&a.takeOver, "take-over", "take a run in a bucket from its holder at once, even if that is alive")
}

func wavesInto(waves *[]string) *flagValue {
	return listInto(waves, "W[,W...]", func(wave string) (string, error) { return request.NormalLabel(wave), nil })
}

var runID = regexp.MustCompile(`^(latest|\d{8}-\d{6}-[0-9a-z]+)$`)

// runNamed reads a RUN argument: an id, "latest", or a plan's file. What is none of them is taken for a mistyped id.
func (a *app) runNamed(typed string) (workflow.RunName, error) {
	_, missing := os.Stat(typed)
	isFile := missing == nil || typed == "-" || strings.ContainsAny(typed, `./\`)
	if runID.MatchString(typed) || !isFile {
		return workflow.RunName{Typed: typed}, nil
	}
	saved, name, err := a.readPlan(typed)
	if err != nil {
		return workflow.RunName{}, err
	}
	return workflow.RunName{Typed: name, Digest: saved.Digest}, nil
}

// readPlan also gives the file's name for messages.
func (a *app) readPlan(path string) (saved *plan.Plan, name string, err error) {
	file, err := a.readFile(path, request.MaxFileBytes)
	if err != nil {
		return nil, "", err
	}
	if path != "-" {
		a.planPath = path
	}
	saved, err = plan.Parse(file.Name, []byte(file.Text))
	return saved, file.Name, err
}
