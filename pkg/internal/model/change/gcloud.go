package change

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file writes the plain gcloud commands that do what a step of ours does.

func gcloud(verb string, vm fleet.Ref, flags ...string) string {
	words := []string{"gcloud", "compute", "instances", verb, vm.Name, "--project", vm.Project, "--zone", vm.Zone}
	return text.Command(append(words, flags...)...)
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

func reserveCommands(e *plan.Entry, m Move) (commands []string) {
	for _, p := range m.Reserve {
		words := []string{
			"gcloud", "compute", "addresses", "create", p.Name,
			"--project", e.Project, "--region", e.Region(), "--addresses", p.Address,
		}
		if p.IsIPv6() {
			words = append(words, "--prefix-length", strconv.Itoa(fleet.IPv6PrefixLength))
		}
		if p.Tier != "" {
			words = append(words, "--network-tier", p.Tier)
		}
		commands = append(commands, text.Command(words...))
	}
	return commands
}

func liveCommands(e *plan.Entry, m Move) []string {
	return []string{withAffinities("update", e.Ref, m.To.Affinities)}
}

func stopCommands(e *plan.Entry, _ Move) []string {
	if discard := e.DiscardLocalSSD(); discard != nil {
		return []string{gcloud("stop", e.Ref, "--discard-local-ssd="+strconv.FormatBool(*discard))}
	}
	return []string{gcloud("stop", e.Ref)}
}

func platformCommands(e *plan.Entry, m Move) []string {
	return []string{gcloud("update", e.Ref, "--min-cpu-platform", cmp.Or(m.To.MinCPUPlatform, "AUTOMATIC"))}
}

func typeCommands(e *plan.Entry, m Move) []string {
	return []string{gcloud("set-machine-type", e.Ref, "--machine-type", m.To.Type)}
}

// schedulingCommands also name what must stay: gcloud sends only what its flags
// name, and the service may reset the rest.
func schedulingCommands(e *plan.Entry, m Move) []string {
	from, to := m.From, m.To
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
	return []string{withAffinities("set-scheduling", e.Ref, to.Affinities, flags...)}
}

func startCommands(e *plan.Entry, _ Move) []string { return []string{gcloud("start", e.Ref)} }

func labelCommands(e *plan.Entry, _ Move) []string { return []string{LabelCommand(e)} }

// LabelCommand makes the entry's change to the label of its HA group.
func LabelCommand(e *plan.Entry) string {
	if e.Relabel.To == "" {
		return gcloud("remove-labels", e.Ref, "--labels", fleet.HAGroupLabel)
	}
	return gcloud("add-labels", e.Ref, "--labels", fleet.HAGroupLabel+"="+e.Relabel.To)
}

// Pattern is equal for two entries if their commands differ only in the VM's name, project, zone and addresses.
func Pattern(e *plan.Entry) string {
	anonymous := *e
	anonymous.Ref, anonymous.Reserve = fleet.Ref{}, make([]plan.Promotion, len(e.Reserve))
	return strings.Join(append(Of(&anonymous).Commands(&anonymous), UnpinCommands(&anonymous)...), "\n")
}

// UnpinCommands take off the pin that an entry's move puts on for a while, if there is one.
func UnpinCommands(e *plan.Entry) []string {
	unpin := e.Unpin()
	if unpin == nil || e.OnlyUnpins() {
		return nil
	}
	return Of(unpin).Commands(unpin)
}

var verbOrFlag = regexp.MustCompile(`gcloud compute \S+ \S+| --maintenance-policy \S+| --\S+`)

// Outline keeps the verbs and flags of commands, and drops values such as targets, minimums and machine types.
func Outline(commands string) string { return strings.Join(verbOrFlag.FindAllString(commands, -1), "") }
