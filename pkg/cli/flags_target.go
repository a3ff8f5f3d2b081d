package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// wantFlags are the flags that say where VMs go, how, and at what cost.
type wantFlags struct {
	command      *cobra.Command
	want         plan.Want
	affinityFile string
}

func (w *wantFlags) option(column request.Column, kind string, choices ...string) *flagValue {
	return &flagValue{kind: kind, choices: choices, set: func(value string) error {
		if earlier := w.want.NodeGroups; column == request.NodeGroup && len(earlier) > 0 {
			value = strings.Join(earlier, ",") + "," + value
		}
		if column == request.Node && w.want.Node != "" {
			return errors.New("give one node; a batch file can give each VM its own")
		}
		return request.SetOption(&w.want, column, value)
	}}
}

func (w *wantFlags) declareTarget(command *cobra.Command) {
	w.command = command
	flags := under(command, "Target")
	flags.Var(w.option(request.NodeGroup, "G[,G...]"), "node-group", "node group; of several, each VM takes one in its zone that fits it")
	flags.Var(w.option(request.Node, "NODE"), "node", "one node")
	flags.Var(onceInto(&w.affinityFile, "FILE"), "node-affinity-file", "affinities in gcloud's JSON or YAML format")
	flags.BoolVar(&w.want.SharedHosts, "clear-node-affinities", "move to shared hosts; also clears the minimum")
	flags.Var(w.option(request.NodeProject, "ID"), "node-project", "project that owns a shared group")
	flags.Var(w.option(request.MinNodeCPUs, "N|half|measured", "half", "measured"), "min-node-cpu",
		"vCPUs to reserve on an overcommitted node; half is each VM's lowest legal value, and measured goes by 30 days of its use")
	flags.BoolVar(&w.want.Minimum.Clear, "clear-min-node-cpu", "reserve all of the VM's vCPUs again")
	flags.Var(w.option(request.Maintenance, "P", "TERMINATE", "MIGRATE"), "maintenance-policy", "TERMINATE or MIGRATE; groups that restart in place need TERMINATE")
}

func (w *wantFlags) declareConversion(command *cobra.Command, convertFrom *[]string) {
	w.command = command
	flags := under(command, "Machine type")
	flags.Var(w.option(request.NewMachineSeries, "S", "n2", "n2d", "n1", "c2"), "machine-series",
		"give each VM of another series the smallest type of this one with its vCPUs and memory")
	flags.Var(w.option(request.NewMachineType, "TYPE"), "machine-type", "give each VM this type")
	flags.Var(listInto(convertFrom, "S[,S...]", request.ParseSeries), "convert-from", "change only the VMs of these series")
}

func (w *wantFlags) declareSpread(command *cobra.Command, heading string) {
	under(command, heading).BoolVar(&w.want.Spread, "ha-spread", "keep guessed partners on different nodes too, as the others are")
}

func (w *wantFlags) declareNoSpread(command *cobra.Command) {
	under(command, consentHeading).BoolVar(&w.want.NoSpread, "no-ha-spread", "let partners share a node")
}

func (w *wantFlags) declareMethod(command *cobra.Command, usage string) {
	flags := under(command, "How")
	flags.Var(w.option(request.Method, "METHOD", "restart", "live", "auto"), "method", usage)
}

const consentHeading = "Consent, one flag for each loss"

func (w *wantFlags) declareStopConsent(command *cobra.Command) {
	flags := under(command, consentHeading)
	flags.Var(w.option(request.DiscardLocalSSD, "BOOL", "true", "false"), "discard-local-ssd", "true loses local SSD data at the stop; false has Google keep it")
	flags.Var(w.option(request.EphemeralIP, "CHOICE", "release", "promote"), "ephemeral-ip", "release lets the address go; promote reserves it first")
	declareAllowStop(command, &w.want.AllowStop)
}

func (w *wantFlags) declareTargetConsent(command *cobra.Command) {
	flags := under(command, consentHeading)
	flags.BoolVar(&w.want.ClearMinCPUPlatform, "clear-min-cpu-platform", "clear a minimum CPU platform, which nodes refuse")
	w.declareLicenseConsent(command)
	declareRoomConsent(command, &w.want.Consent)
}

func (w *wantFlags) declareLicenseConsent(command *cobra.Command) {
	under(command, consentHeading).BoolVar(&w.want.AllowLicenseMove, "allow-license-move",
		"let your own Windows Server licences go to servers that change or have none yet, or to shared hosts")
}

func (w *wantFlags) declareAllowReplace(command *cobra.Command) {
	flags := under(command, consentHeading)
	flags.BoolVar(&w.want.AllowReplace, "allow-replace", "replace a managed group's members, or drain a pool")
}

func declareAllowStop(command *cobra.Command, target *[]diag.Code) {
	value := &flagValue{kind: "CODE[,CODE]", set: func(value string) error {
		for word := range strings.SplitSeq(value, ",") {
			code, err := request.OneOf(strings.TrimSpace(word), plan.StopCodes...)
			if err != nil {
				return err
			}
			*target = slices.Compact(slices.Sorted(slices.Values(append(*target, code))))
		}
		return nil
	}}
	for _, code := range plan.StopCodes {
		value.choices = append(value.choices, string(code))
	}
	flags := under(command, consentHeading)
	flags.Var(value, "allow-stop", "go ahead in spite of own-vm, service-owned or service-outage")
}

// declareRoomConsent declares the flags of every command that takes room on nodes, or takes nodes away.
func declareRoomConsent(command *cobra.Command, consent *plan.Consent) {
	flags := under(command, consentHeading)
	flags.BoolVar(&consent.AllowUnchecked, "allow-unchecked", "go ahead where capacity, group membership or permissions could not be read")
	flags.BoolVar(&consent.IgnoreStoppedVMs, "ignore-stopped-vms",
		"leave no room for stopped VMs to start, nor for deferred waves or a managed group's autoscaler")
}

// given lists which of the flags were set, to something other than false.
func given(command *cobra.Command, names ...string) []string {
	var set []string
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() != "false" {
			set = append(set, "--"+name)
		}
	}
	return set
}

// resolve checks the flags against each other, and reads the affinity file.
func (w *wantFlags) resolve(a *app) (plan.Want, error) {
	want := w.want
	if targets := given(w.command, "node-group", "node", "node-affinity-file", "clear-node-affinities"); len(targets) > 1 {
		return want, diag.BadInput("%s are two targets. Give one.", strings.Join(targets[:2], " and "))
	}
	for _, pair := range [][]string{
		{"min-node-cpu", "clear-min-node-cpu"}, {"min-node-cpu", "clear-node-affinities"}, {"node-project", "clear-node-affinities"},
		{"ha-spread", "clear-node-affinities"}, {"ha-spread", "no-ha-spread"}, {"machine-series", "machine-type"},
	} {
		if both := given(w.command, pair...); len(both) == 2 {
			return want, diag.BadInput("%s and %s contradict each other. Give one.", both[0], both[1])
		}
	}
	if w.affinityFile == "" {
		return want, nil
	}
	file, err := a.readFile(w.affinityFile, request.MaxAffinityBytes)
	if err != nil {
		return want, err
	}
	if want.Affinities, err = request.ParseAffinities(file); err != nil {
		return want, err
	}
	if owners := want.Affinities.Wanted(fleet.KeyProject); want.NodeProject != "" && len(owners) > 0 && !slices.Contains(owners, want.NodeProject) {
		return want, diag.BadInput("%s names project %s, and --node-project %s. Give one.", file.Name, owners[0], want.NodeProject)
	}
	return want, nil
}

var errNoTarget = diag.BadInput("no target was given. Pass --node-group, --node, --node-affinity-file or --clear-node-affinities; " +
	"--min-node-cpu or --machine-type alone changes VMs that are on nodes already. " +
	"`soletenant nodes` shows the groups, and `soletenant size --all` which to buy.")
