package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/console"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// app is one invocation: its global flags, and what its commands share.
type app struct {
	system
	console    *console.Console
	interrupts *interrupts

	project, configuration, account, impersonate, billingProject, stateDir string
	format                                                                 format
	verbosity                                                              verbosity
	quiet, takeOver                                                        bool

	// commandPath is the command without its arguments. It is set once the command line has been understood.
	commandPath string
	// planPath is the plan that the command has read, if any.
	planPath string

	simulated bool
	hasDryRun bool
	// inputs are the files that were read, which nothing may overwrite.
	inputs []os.FileInfo
	// loaded keeps their bytes by path. It is nil unless they may be needed again.
	loaded map[string]request.Input
	// line is the command line with the user's answers, once it has been understood.
	line *commandLine
	// noted has the notes that have been given, and shown is the plan that has been.
	noted sync.Map
	shown *plan.Plan
	// progress is the display of the run, once that has begun.
	progress *console.Progress
	// alarm is what the last lines must say: who is down, and how to recover.
	alarm atomic.Pointer[report.Document]
	// leftOff is the same for VMs that other runs have stopped.
	leftOff atomic.Pointer[[]fleet.LeftOff]
}

type verbosity string

const (
	verbosityDebug   verbosity = "debug"
	verbosityInfo    verbosity = "info"
	verbosityWarning verbosity = "warning"
)

var verbosities = []verbosity{verbosityDebug, verbosityInfo, verbosityWarning, "error", "critical", "none"}

// describesResources marks the commands that --format terraform applies to.
var describesResources = map[string]string{resourcesKey: "yes"}

const resourcesKey = "resources"

func (a *app) rootCommand() *cobra.Command {
	a.format, a.verbosity = format{named: report.Table, typed: string(report.Table)}, verbosityWarning
	root := &cobra.Command{
		Use:   "soletenant",
		Short: "Move Compute Engine VMs onto sole-tenant nodes",
		Long: `Move Compute Engine VMs onto sole-tenant nodes.

Everything that can be known is checked before a VM is stopped. A VM whose move
fails is put back and started again, and a journal lets any run be resumed or
rolled back. Project, zone and credentials come from gcloud's configuration.`,
		Example: `  soletenant migrate
  soletenant demo
  soletenant plan web-1 sql-1 --node-group prod
  soletenant migrate web-1 sql-1 --node-group prod --min-node-cpu 4`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			a.line = newCommandLine(command, args, a.args)
			a.hasDryRun = command.Flags().Lookup("dry-run") != nil
			a.commandPath = command.CommandPath()
			if a.format.named == report.Terraform && command.Annotations[resourcesKey] == "" {
				return diag.BadInput("--format terraform is for plans and runs. Use table, json, yaml, csv, markdown or html.")
			}
			return a.state().Check()
		},
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetGlobalNormalizationFunc(flagAliases)
	flags := root.PersistentFlags()
	flags.Var(parsedInto(&a.project, "ID", fleet.ParseProject), "project", "project (default: gcloud's core/project)")
	flags.Var(stringInto(&a.configuration, "NAME"), "configuration", "gcloud configuration to use")
	flags.Var(stringInto(&a.account, "EMAIL"), "account", "gcloud account to use (default: core/account)")
	flags.Var(stringInto(&a.impersonate, "EMAIL"), "impersonate-service-account", "make every call as this service account")
	flags.Var(parsedInto(&a.billingProject, "ID", fleet.ParseProject), "billing-project", "project to charge API quota to")
	flags.Var(stringInto(&a.stateDir, "DIR"), "state-dir", "folder for journals, or gs://BUCKET/PREFIX (or SOLETENANT_STATE_DIR)")
	flags.Var(a.format.flag(), "format", "table (default), json, ndjson, yaml, csv, markdown, html, terraform, none, or a projection such as 'value(name,zone)'")
	flags.Var(choiceInto(&a.verbosity, "LEVEL", verbosities...), "verbosity", "debug, info, warning (default), error, critical or none")
	flags.BoolVar(&a.console.Details, "details", a.console.Details, "at a terminal, show every row and step in place of a summary")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "do not ask; this accepts no loss")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Move VMs:", []*cobra.Command{a.planCommand(), a.migrateCommand(), a.applyCommand()}},
		{"Move what a controller owns:", []*cobra.Command{a.templatesCommand(), a.groupsCommand(), a.poolsCommand()}},
		{"After a run:", []*cobra.Command{a.statusCommand(), a.resumeCommand(), a.rollbackCommand(), a.verifyCommand()}},
		{"Look around, and keep the nodes in order:", []*cobra.Command{a.listCommand(), a.sizeCommand(), a.nodesCommand(), a.auditCommand()}},
		{"Try it without Google Cloud:", []*cobra.Command{a.demoCommand(), a.simulateCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand(), completionCommand())
	// Cobra keeps these in a global, and with them everything that this invocation touches.
	if len(a.args) > 0 && strings.HasPrefix(a.args[0], cobra.ShellCompRequestCmd) {
		a.addCompletions(root)
	}
	root.SetUsageFunc(func(command *cobra.Command) error {
		_, err := io.WriteString(command.OutOrStderr(), usage(command, min(100, a.console.OutScreen().Width)))
		return err
	})
	return root
}

// note tells of something that the user may not have meant.
func (a *app) note(message string) { a.notef("%s", message) }

func (a *app) notef(format string, args ...any) {
	words := diag.Textf(format, args...).Render(a.reportOptions().Flags)
	_, isRepeat := a.noted.LoadOrStore(words, true)
	if !isRepeat && (a.verbosity == verbosityDebug || a.verbosity == verbosityInfo || a.verbosity == verbosityWarning) {
		a.console.Say("Note: %s", words)
	}
}

// mayAsk reports whether a question can be put to the user.
func (a *app) mayAsk() bool { return !a.quiet && a.console.Interactive() }

// print writes the command's result. A reader that has gone away is no error.
func (a *app) print(document *report.Document) error {
	document.Simulated, document.Flags = a.simulated, a.reportOptions().Flags
	var notes []string
	var err error
	if a.format.projection == nil {
		err = document.Write(a.console.Out(), a.format.named, a.console.OutScreen().Screen)
	} else {
		notes, err = document.Project(a.console.Out(), a.format.projection)
	}
	for _, note := range notes {
		a.note("--format: " + note)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("cannot write the result: %w", err)
	}
	return nil
}

// show writes a document to standard error, for the person who is watching.
func (a *app) show(document *report.Document) {
	a.console.EndProgress()
	document.Flags = a.reportOptions().Flags
	_ = document.Write(a.console, report.Table, a.console.ErrScreen().Screen)
}

// workflow gives the command's surroundings. kubeContext, if not empty, replaces the one in a pool's plan.
func (a *app) workflow(kubeContext string) *workflow.Workflow {
	options := google.Options{
		Project: a.project, Configuration: a.configuration, Account: a.account, Impersonate: a.impersonate,
		BillingProject: a.billingProject, KubeContext: kubeContext, CacheDir: a.ownFolder("XDG_CACHE_HOME", ".cache"),
		Env: a.lookupEnv, Network: a.transport, Kubectl: a.kubectl, UserAgent: "soletenant/" + version(), Notice: a.console.Log,
		Login: &google.Login{}, Called: a.console.CountCall,
	}
	if a.verbosity == verbosityDebug {
		options.Debug = func(message string) { a.console.Log("debug: " + message) }
	}
	return &workflow.Workflow{Cloud: options, Host: a.host, State: a.state(), User: user{a}, Interrupted: a.interrupts.gentle.Done()}
}

// ownFolder is ours within the folder that a variable names, or else within one of the home folder's; "" if there is neither.
func (a *app) ownFolder(variable, inHome string) string {
	base := a.getenv(variable)
	if home := a.getenv("HOME"); runtime.GOOS == "windows" {
		base = a.getenv("LOCALAPPDATA")
	} else if base == "" && home != "" {
		base = filepath.Join(home, inHome)
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, "soletenant")
}

// reportOptions make the commands in a report work when they are pasted.
func (a *app) reportOptions() report.RunOptions {
	options := report.RunOptions{Throwaway: a.simulated, PlanPath: a.planPath, Store: a.state().Dir, EveryRow: a.console.Details}
	stateDir := a.stateDir
	// The report of a run in a bucket is read on other machines, which lack this one's variables.
	if state := a.state(); state.InBucket() {
		stateDir = state.Dir
	}
	for _, flag := range [][]string{
		{"--state-dir", stateDir}, {"--configuration", a.configuration}, {"--account", a.account},
		{"--impersonate-service-account", a.impersonate}, {"--billing-project", a.billingProject},
	} {
		if flag[1] != "" {
			options.Flags = append(options.Flags, flag...)
		}
	}
	return options
}

// watchOver makes the last lines tell of the run's stranded VMs, however the command ends.
func (a *app) watchOver(run *journal.Run) { a.alarm.Store(report.Alarm(run, a.reportOptions())) }

func (a *app) soundAlarm() {
	if leftOff := a.leftOff.Load(); leftOff != nil && len(*leftOff) > 0 {
		a.console.Say("")
		a.show(report.LeftOff(*leftOff, a.reportOptions()))
	}
	if alarm := a.alarm.Load(); alarm != nil {
		a.console.Say("")
		a.show(alarm)
	}
}

// printRun writes a run's report, and leaves the alarm to standard error unless
// the report has just put it on the terminal.
func (a *app) printRun(run *journal.Run, options report.RunOptions) error {
	a.watchOver(run)
	if a.console.SharesOneStream() {
		options.Shown = a.shown
	}
	if a.format.named == report.Table && a.console.OutScreen().Terminal {
		a.alarm.Store(nil)
	}
	return a.print(report.Run(run, options))
}
