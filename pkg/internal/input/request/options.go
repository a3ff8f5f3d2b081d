package request

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Column names a column of a batch file.
type Column string

// The columns. Those from NodeGroup to NewMachineType are also flags.
const (
	Name             Column = "name"
	Zone             Column = "zone"
	Project          Column = "project"
	Wave             Column = "wave"
	HAGroup          Column = "ha_group"
	NodeGroup        Column = "node_group"
	Node             Column = "node"
	NodeProject      Column = "node_project"
	MinNodeCPUs      Column = "min_node_cpus"
	Maintenance      Column = "maintenance_policy"
	Method           Column = "method"
	DiscardLocalSSD  Column = "discard_local_ssd"
	EphemeralIP      Column = "ephemeral_ip"
	ClearCPUPlatform Column = "clear_min_cpu_platform"
	NewMachineSeries Column = "new_machine_series"
	NewMachineType   Column = "new_machine_type"
	OwnLicense       Column = "own_license"
)

// Columns lists them all.
var Columns = []Column{
	Name, Zone, Project, Wave, HAGroup, NodeGroup, Node, NodeProject, MinNodeCPUs, Maintenance, Method,
	DiscardLocalSSD, EphemeralIP, ClearCPUPlatform, NewMachineSeries, NewMachineType, OwnLicense,
}

// SetOption reads one per-VM option, from a flag or a cell, into a request.
func SetOption(want *plan.Want, option Column, value string) (err error) {
	switch value = text.Trim(value); option {
	case NodeGroup:
		want.Destination = plan.Destination{}
		want.NodeGroups, err = ParseNames(value)
	case Node:
		want.Destination = plan.Destination{}
		want.Node, err = fleet.ParseName(value)
	case NodeProject:
		want.NodeProject, err = fleet.ParseProject(value)
	case MinNodeCPUs:
		want.Minimum, err = parseMinimum(value)
	case Maintenance:
		want.Maintenance, err = OneOf(value, fleet.Terminate, fleet.Migrate)
	case Method:
		want.Method, err = OneOf(value, plan.MethodRestart, plan.MethodLive, plan.MethodAuto)
	case EphemeralIP:
		want.EphemeralIP, err = OneOf(value, plan.Release, plan.Promote)
	case DiscardLocalSSD:
		want.DiscardLocalSSD = new(false)
		*want.DiscardLocalSSD, err = parseBool(value)
	case ClearCPUPlatform:
		want.ClearMinCPUPlatform, err = parseBool(value)
	case NewMachineSeries:
		want.Conversion = plan.Conversion{}
		want.MachineSeries, err = ParseSeries(value)
	case NewMachineType:
		want.Conversion = plan.Conversion{}
		want.MachineType, err = parseMachineType(value)
	case OwnLicense:
		want.OwnLicense, err = parseOwnLicense(value)
	}
	return err
}

// Cell is the reverse of SetOption; it is empty for what was not asked.
func Cell(want plan.Want, option Column) string {
	switch {
	case option == NodeGroup:
		return strings.Join(want.NodeGroups, ",")
	case option == Node:
		return want.Node
	case option == NewMachineSeries:
		return want.MachineSeries
	case option == NewMachineType:
		return want.MachineType
	case option == OwnLicense:
		return string(want.OwnLicense)
	case option == NodeProject:
		return want.NodeProject
	case option == MinNodeCPUs && want.Minimum.Half:
		return "half"
	case option == MinNodeCPUs && want.Minimum.Clear:
		return "clear"
	case option == MinNodeCPUs && want.Minimum.CPUs > 0:
		return strconv.Itoa(want.Minimum.CPUs)
	case option == MinNodeCPUs && want.Minimum.Measured:
		return "measured"
	case option == Maintenance:
		return string(want.Maintenance)
	case option == Method:
		return string(want.Method)
	case option == EphemeralIP:
		return string(want.EphemeralIP)
	case option == DiscardLocalSSD && want.DiscardLocalSSD != nil:
		return strconv.FormatBool(*want.DiscardLocalSSD)
	case option == ClearCPUPlatform && want.ClearMinCPUPlatform:
		return "true"
	}
	return ""
}

var (
	seriesName      = regexp.MustCompile(`^[a-z]\d[a-z]?$`)
	machineTypeName = regexp.MustCompile(`^([a-z]\d[a-z]?|custom)(-[a-z0-9]{1,12}){1,5}$`)
)

// ParseSeries reads the name of a machine series.
func ParseSeries(value string) (string, error) {
	if series := strings.ToLower(text.Trim(value)); seriesName.MatchString(series) {
		return series, nil
	}
	return "", fmt.Errorf("%s is not a machine series, such as n2 or n2d", text.Quote(value))
}

// parseMachineType also takes a type's URL, as gcloud does.
func parseMachineType(value string) (string, error) {
	name := strings.ToLower(fleet.Link(value).Name())
	if !machineTypeName.MatchString(name) {
		return "", fmt.Errorf("%s is not a machine type, such as n2-standard-4 or n2-custom-6-24576", text.Quote(value))
	}
	// Google shows N1's custom types without their series.
	if strings.HasPrefix(name, "n1-custom-") {
		return strings.TrimPrefix(name, "n1-"), nil
	}
	return name, nil
}

// parseOwnLicense takes a name as people write it, such as "Windows Server 2019". It is empty for a cell that says that there is none.
func parseOwnLicense(value string) (catalog.CoreLicense, error) {
	words := strings.FieldsFunc(NormalLabel(value), func(r rune) bool { return r == ' ' || r == '_' || r == '-' })
	name := strings.Join(words, "-")
	switch license := catalog.CoreLicense(name); {
	case slices.Contains(noGroup, name) || slices.Contains(falseWords, name):
		return "", nil
	case license.Product() != "" && fleet.NamePattern.MatchString(name):
		return license, nil
	}
	return "", fmt.Errorf("%s is not %s or %s, which an edition may follow. Leave it empty for a licence that is not counted by cores",
		text.Quote(value), catalog.WindowsServerCores, catalog.SQLServerCores)
}

// OneOf matches a value against choices, in any case.
func OneOf[T ~string](value string, choices ...T) (T, error) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if strings.EqualFold(value, names[i]) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%s is not one of %s", text.Quote(value), strings.Join(names, ", "))
}

var (
	// Three decimals are left out: 4.000 is four thousand in much of the world.
	decimalNumber  = regexp.MustCompile(`^\+?\d+([.,](0{1,2}|0{4,}))?$`)
	exponentNumber = regexp.MustCompile(`^\+?\d+([.,]\d+)?[eE][-+]?\d{1,3}$`)
)

// wholeNumber reads a number in any spelling that a spreadsheet or a program gives it.
func wholeNumber(value string) (int, bool) {
	if !decimalNumber.MatchString(value) && !exponentNumber.MatchString(value) {
		return 0, false
	}
	number, err := strconv.ParseFloat(strings.Replace(value, ",", ".", 1), 64)
	return int(number), err == nil && number < 1e9 && number == math.Trunc(number)
}

func parseMinimum(value string) (plan.Minimum, error) {
	if cpus, is := wholeNumber(value); is && cpus > 0 {
		return plan.Minimum{CPUs: cpus}, nil
	}
	word, err := OneOf(value, "half", "measured", "clear")
	if err != nil {
		return plan.Minimum{}, fmt.Errorf("%s is not a whole number above 0, half, measured or clear", text.Quote(value))
	}
	return plan.Minimum{Half: word == "half", Measured: word == "measured", Clear: word == "clear"}, nil
}

// Spreadsheets write booleans in their own language.
var (
	trueWords  = []string{"true", "yes", "y", "1", "wahr", "vrai", "verdadero", "vero"}
	falseWords = []string{"false", "no", "n", "0", "falsch", "faux", "falso"}
)

func parseBool(value string) (bool, error) {
	word := NormalLabel(value)
	if slices.Contains(trueWords, word) || slices.Contains(falseWords, word) {
		return slices.Contains(trueWords, word), nil
	}
	return false, fmt.Errorf("%s is not true or false", text.Quote(value))
}

// NormalLabel gives one spelling to a wave or an HA group, so that "DB" and "db",
// or 1 and 1.0, are not taken for two.
func NormalLabel(value string) string {
	value = norm.NFC.String(width.Fold.String(value))
	if number, is := wholeNumber(text.Trim(value)); is {
		return strconv.Itoa(number)
	}
	return strings.Join(strings.Fields(strings.ToLower(text.Trim(value))), " ")
}
