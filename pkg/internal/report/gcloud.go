package report

import (
	"encoding/json"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// This file writes the plain gcloud commands that do what a step of ours does.

func gcloud(verb string, vm fleet.Ref, flags ...string) string {
	return text.Command(append([]string{"gcloud", "compute", "instances", verb, vm.Name, "--project", vm.Project, "--zone", vm.Zone}, flags...)...)
}

// withAffinities pipes in a file where no flag can say the affinities.
func withAffinities(verb string, vm fleet.Ref, affinities fleet.Affinities, flags ...string) string {
	if len(affinities) == 0 {
		return gcloud(verb, vm, append([]string{"--clear-node-affinities"}, flags...)...)
	}
	only := affinities[0]
	flag := map[string]string{fleet.KeyNodeGroup: "--node-group", fleet.KeyNode: "--node"}[only.Key]
	if flag != "" && len(affinities) == 1 && only.Operator == fleet.In && len(only.Values) == 1 {
		return gcloud(verb, vm, append([]string{flag, only.Values[0]}, flags...)...)
	}
	file, _ := json.Marshal(affinities)
	return text.Command("printf", "%s", string(file)) + " | " + gcloud(verb, vm, append([]string{"--node-affinity-file=-"}, flags...)...)
}

// settingsCommands take a stopped VM from one set of settings to another. gcloud
// sends only what its flags name, and the service may reset the rest, so they
// also name what must stay.
func settingsCommands(e *plan.Entry, from, to fleet.Settings) []string {
	vm := e.Ref
	var before, after []string
	if from.MinCPUPlatform != to.MinCPUPlatform && to.MinCPUPlatform == "" {
		before = append(before, gcloud("update", vm, "--min-cpu-platform", "AUTOMATIC"))
	} else if from.MinCPUPlatform != to.MinCPUPlatform {
		after = append(after, gcloud("update", vm, "--min-cpu-platform", to.MinCPUPlatform))
	}
	if from.SameScheduling(to) {
		return append(before, after...)
	}
	var flags []string
	if to.MinNodeCPUs > 0 {
		flags = append(flags, "--min-node-cpu", strconv.Itoa(to.MinNodeCPUs))
	} else if from.MinNodeCPUs > 0 {
		flags = append(flags, "--clear-min-node-cpu")
	}
	if to.Maintenance == fleet.Terminate || from.Maintenance != to.Maintenance && to.Maintenance != "" {
		flags = append(flags, "--maintenance-policy", string(to.Maintenance))
	}
	if e.NoAutomaticRestart {
		flags = append(flags, "--no-restart-on-failure")
	}
	return append(append(before, withAffinities("set-scheduling", vm, to.Affinities, flags...)), after...)
}

func moveCommands(e *plan.Entry) (commands []string) {
	if e.Action == plan.Live {
		return []string{withAffinities("update", e.Ref, e.After.Affinities)}
	}
	for _, p := range e.Reserve {
		words := []string{"gcloud", "compute", "addresses", "create", p.Name, "--project", e.Project, "--region", e.Region(), "--addresses", p.Address}
		if p.Tier != "" {
			words = append(words, "--network-tier", p.Tier)
		}
		commands = append(commands, text.Command(words...))
	}
	if discard := e.Want.DiscardLocalSSD; e.Stops() && e.LocalSSDs > 0 && discard != nil {
		commands = append(commands, gcloud("stop", e.Ref, "--discard-local-ssd="+strconv.FormatBool(*discard)))
	} else if e.Stops() {
		commands = append(commands, gcloud("stop", e.Ref))
	}
	if commands = append(commands, settingsCommands(e, e.Before, e.After)...); e.Action == plan.Restart {
		commands = append(commands, gcloud("start", e.Ref))
	}
	return commands
}

// recoveryCommands put a stopped VM back as it was, from any point of its move.
func recoveryCommands(e *plan.Entry) []string {
	commands := settingsCommands(e, e.After, e.Before)
	if e.Status == fleet.Running {
		commands = append(commands, gcloud("start", e.Ref))
	}
	return commands
}
