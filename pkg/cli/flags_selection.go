package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/filter"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

// selectionFlags are the flags that say which VMs are meant.
type selectionFlags struct {
	zoneFlags
	projects, convertFrom []string
	parents               []fleet.Parent
	file, state, filter   string
	waveLabel, haLabel    string
	on                    request.NodeNames
	all                   bool
	// chosen has the answers about names that are in several places.
	chosen map[string]fleet.Ref
}

// zoneFlags are --zone, and --zones as gcloud's listings have it.
type zoneFlags struct {
	zone  string
	zones []string
}

func (z *zoneFlags) declareZones(flags flagGroup) {
	flags.Var(parsedInto(&z.zone, "ZONE", fleet.ParseZone), "zone", "narrow to one zone")
	flags.Var(listInto(&z.zones, "ZONE[,ZONE...]", fleet.ParseZone), "zones", "narrow to these zones")
}

// chosenZones gives the zones, and the flag that named them.
func (z *zoneFlags) chosenZones() (zones []string, flag string, err error) {
	switch {
	case z.zone == "":
		return z.zones, "--zones", nil
	case len(z.zones) > 0:
		return nil, "", diag.BadInput("--zone and --zones both narrow the selection. Give one or the other.")
	}
	return []string{z.zone}, "--zone", nil
}

func (s *selectionFlags) declare(command *cobra.Command) {
	flags := under(command, "Which VMs, besides names, ZONE/NAME or URLs")
	flags.Var(onceInto(&s.file, "FILE"), "from-file", "CSV, .xlsx, YAML, JSON, a list of names, or gcloud's listing; - is standard input")
	flags.Var(onceInto(&s.state, "FILE"), "terraform-state", "the VMs of a Terraform state; beside another selection it only marks them")
	flags.Var(onceInto(&s.filter, "EXPRESSION"), "filter", "gcloud's filter language; also narrows the others")
	flags.BoolVar(&s.all, "all", "every VM of the project")
	flags.Var(listInto(&s.on.Nodes, "NODE[,NODE...]", fleet.ParseName), "on-node",
		"the VMs on these nodes, of whatever project; also narrows the others")
	flags.Var(listInto(&s.on.Groups, "G[,G...]", fleet.ParseName), "on-node-group",
		"the same for whole node groups, with the stopped VMs that can start only there")
	flags.Var(listInto(&s.projects, "ID[,ID...]", fleet.ParseProject), "projects", "select in these projects, not in gcloud's one")
	flags.Var(s.parentFlag("folder"), "folder", "select in every active project beneath these folders")
	flags.Var(s.parentFlag("organization"), "organization", "the same for a whole organisation")
	s.declareZones(flags)
}

func (s *selectionFlags) parentFlag(kind string) *flagValue {
	return &flagValue{kind: "ID[,ID...]", set: func(value string) error {
		for id := range strings.SplitSeq(value, ",") {
			parent, err := fleet.ParseParent(kind, id)
			if err != nil {
				return err
			}
			s.parents = append(s.parents, parent)
		}
		return nil
	}}
}

func (s *selectionFlags) declareOrder(command *cobra.Command) {
	flags := under(command, "Order")
	flags.Var(stringInto(&s.waveLabel, "KEY"), "wave-label", "label whose value is the VM's wave; waves run one after another")
	s.declareHALabel(command, "Order", "label whose value is the VM's HA group; its members go one at a time, to different nodes")
}

func (s *selectionFlags) declareHALabel(command *cobra.Command, heading, usage string) {
	under(command, heading).Var(stringInto(&s.haLabel, "KEY"), "ha-group-label", usage)
}

func (s *selectionFlags) selects(args []string) bool {
	return len(args) > 0 || s.all || s.file != "" || s.state != "" || s.filter != "" || s.on.IsSet()
}

// read does all that can be done without the cloud, so that a bad file is
// reported before credentials are looked for.
func (s *selectionFlags) read(ctx context.Context, a *app, args []string, want plan.Want) (sel request.Selection, err error) {
	sel = request.Selection{Projects: s.projects, Want: want, WaveLabel: s.waveLabel, HALabel: s.haLabel, Note: a.note}
	sel.ConvertFrom, sel.All, sel.On, sel.Parents = s.convertFrom, s.all, s.on, s.parents
	if sel.Zones, sel.ZoneFlag, err = s.chosenZones(); err != nil {
		return sel, err
	}
	if a.mayAsk() {
		sel.ChoosePlace = func(row request.Row, namesakes []fleet.Ref, places []string) (fleet.Ref, error) {
			return s.choosePlace(ctx, a, row, namesakes, places)
		}
	}
	if s.all && (len(args) > 0 || s.file != "") {
		return sel, diag.BadInput("--all selects every VM, so naming some as well is ambiguous. Give one or the other.")
	}
	for _, arg := range args {
		ref, err := request.ParseRef(arg)
		if err != nil && filepath.Ext(arg) != "" {
			return sel, diag.BadInput("%v. A file of VMs goes after --from-file.", err)
		}
		if err != nil {
			return sel, diag.BadInput("%v.", err)
		}
		sel.Rows = append(sel.Rows, request.Row{Ref: ref, Want: want})
	}
	if s.filter != "" {
		if sel.Filter, err = filter.Parse(s.filter); err != nil {
			return sel, err
		}
	}
	if s.file != "" {
		rows, err := a.readBatch(s.file, want)
		if err != nil {
			return sel, err
		}
		sel.Rows = append(sel.Rows, rows...)
	}
	converts := func(row request.Row) bool { return row.Want.Conversion != plan.Conversion{} }
	if len(s.convertFrom) > 0 && !converts(request.Row{Want: want}) && !slices.ContainsFunc(sel.Rows, converts) {
		return sel, diag.BadInput("--convert-from says only which VMs change. Say into what, with --machine-series or --machine-type.")
	}
	if sel.Terraform, err = a.readState(s.state); err != nil || s.state == "" || len(sel.Rows) > 0 || s.all {
		return sel, err
	}
	for _, ref := range sel.Terraform.VMs {
		sel.Rows = append(sel.Rows, request.Row{Ref: ref, Want: want, File: s.state})
	}
	if len(sel.Rows) == 0 {
		return sel, diag.BadInput("%s manages no VMs. Check that it is the right workspace's state.", s.state)
	}
	return sel, nil
}

// choosePlace asks once about each row, and writes the answer into the command line where that has the name.
func (s *selectionFlags) choosePlace(
	ctx context.Context, a *app, row request.Row, namesakes []fleet.Ref, places []string,
) (fleet.Ref, error) {
	key := row.Where() + row.String()
	if vm, wasAsked := s.chosen[key]; wasAsked {
		return vm, nil
	}
	picked, err := a.console.Ask(ctx, prompt.Prompt{Question: "Which " + row.Name + " is meant?", Answers: places, IsOpen: true})
	if err != nil {
		return fleet.Ref{}, err
	}
	vm := namesakes[picked[0]]
	if s.chosen == nil {
		s.chosen = map[string]fleet.Ref{}
	}
	s.chosen[key] = vm
	a.line.spellOut(row, vm)
	return vm, nil
}

func (a *app) readBatch(path string, want plan.Want) ([]request.Row, error) {
	input, err := a.load(path, request.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	batch, err := request.ReadBatch(input, want)
	for _, note := range batch.Notes {
		a.note(note)
	}
	return batch.Rows, err
}

func (a *app) readState(path string) (request.State, error) {
	if path == "" {
		return request.State{}, nil
	}
	file, err := a.readFile(path, request.MaxFileBytes)
	if err != nil {
		return request.State{}, err
	}
	return request.ParseState(file)
}
