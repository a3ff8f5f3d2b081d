package report

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// LeftOff tells of the VMs that other runs have stopped, with the commands that bring them up.
func LeftOff(vms []fleet.LeftOff, options RunOptions) *Document {
	names, byHand := map[string][]string{}, []string{}
	for _, vm := range vms {
		if names[vm.Run] = append(names[vm.Run], vm.Name); vm.Run == "" {
			byHand = append(byHand, diag.StartByHand(vm.Ref).Line())
		}
	}
	var sections []section
	for _, run := range slices.Sorted(maps.Keys(names)) {
		const mostNamed = 100
		who, commands := "run "+run, []string{diag.Ours("resume", run).WithFlags(options.Flags).Line()}
		if run == "" {
			who, commands = "a run of soletenant that cannot be resumed from here", byHand
		}
		message := "ATTENTION: " + who + " has left " + text.List(names[run], mostNamed) + " stopped. To recover, run:"
		sections = append(sections, section{Alarm: true, Text: []string{message}, Commands: commands})
	}
	return &Document{sections: func(bool) []section { return sections }}
}
