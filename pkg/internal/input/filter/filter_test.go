package filter_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/filter"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/rig/filtertest"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// confirmedFleet holds what filters read of each VM, in order of name.
func confirmedFleet(t testing.TB) (vms []*fleet.VM) {
	for _, simulated := range testbed.Simulate(t, filtertest.Fleet).VMs() {
		var shown struct {
			Zone, MachineType fleet.Link
			Labels            map[string]string
			Tags              struct{ Items []string }
			Disks             []struct{ Licenses []string }
			Scheduling        struct{ NodeAffinities fleet.Affinities }
		}
		if err := json.Unmarshal(simulated.Instance, &shown); err != nil {
			t.Fatal(err)
		}
		vm := &fleet.VM{
			Ref: fleet.Ref{Zone: shown.Zone.Name(), Name: simulated.Name}, Status: fleet.Status(simulated.Status),
			Labels: shown.Labels, Tags: shown.Tags.Items, Scheduling: simulated.Scheduling,
			ZoneLink: shown.Zone, MachineTypeLink: shown.MachineType,
		}
		vm.MachineType, vm.Affinities = shown.MachineType.Name(), shown.Scheduling.NodeAffinities
		for _, disk := range shown.Disks {
			vm.DiskLicenses = append(vm.DiskLicenses, disk.Licenses)
		}
		vms = append(vms, vm)
	}
	slices.SortFunc(vms, func(a, b *fleet.VM) int { return strings.Compare(a.Name, b.Name) })
	return vms
}

func parse(t *testing.T, expression string) *filter.Filter {
	t.Helper()
	f, err := filter.Parse(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return f
}

func TestSelectsWhatGcloudSelected(t *testing.T) {
	vms := confirmedFleet(t)
	for _, c := range filtertest.Selections() {
		f := parse(t, c.Expression)
		var selected []string
		for _, vm := range vms {
			if f.Matches(vm) {
				selected = append(selected, vm.Name)
			}
		}
		if !slices.Equal(selected, c.Names) {
			t.Errorf("%s selects %v, want %v", c.Expression, selected, c.Names)
		}
	}
}

func TestRefusesWhatItCannotMatchExactly(t *testing.T) {
	for expression, want := range map[string]string{
		"":                              "a term such as",
		"web":                           "needs an operator",
		"name.len()=3":                  "name.len()",
		"nmae=a":                        "did you mean name?",
		"creationTimestamp>2020-01-01":  "not a supported key",
		"labels.Env=prod":               "lower case",
		`"labels.env"=prod`:             `"labels.env"`,
		"name[]=a":                      "name[]",
		"name==a":                       "not an operator",
		"name=":                         "a value is expected",
		"name=AND":                      "a value is expected",
		"name=a AND":                    "a term such as",
		"NOT NOT name=a":                "a term such as",
		"-(name=a)":                     "a term such as",
		"name=a AND name=b OR name=c":   "need parentheses",
		"(name=a":                       "( is not closed",
		"name=a)":                       ") with no (",
		`name="a`:                       "quote is not closed",
		"name!=(a b)":                   "goes with = or :",
		"name=(a AND b)":                "cannot be used in it",
		"name=()":                       "a value is expected",
		`name=("" a)`:                   "empty value in a list",
		"name:*a*":                      "only one *",
		"name~[[:alpha:]]":              "reads [: differently",
		"name~a{,2}":                    "reads {, differently",
		`name~\pL`:                      `reads \p differently`,
		`name~"a(?i)b"`:                 "differently",
		`name~"a(?=b)"`:                 "error parsing regexp",
		"scheduling.nodeAffinities:key": "compare scheduling.nodeAffinities.key",
		strings.Repeat("(", 100):        "nested too deeply",
	} {
		if _, err := filter.Parse(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", expression, err, want)
		}
	}
}

func TestSurprisesNameOnlyUnintendedMatches(t *testing.T) {
	vms := confirmedFleet(t)
	for expression, want := range map[string]string{
		"labels.env:prod":           "labels.env:prod also matches preprod. Write labels.env=",
		"name:web":                  "name:web also matches myweb.",
		"machineType:n2-standard-4": "also matches n2-standard-48. Write machineType.basename()=",
		"labels.tier:l":             "also matches (not set).",
		"NOT disks.licenses~byol":   "never matches disks.licenses, which is a list. Write disks.licenses:WORD",
		"disks.licenses:byol":       "",
		"name~web":                  "",
		"labels.env=prod":           "",
		"labels.env:*prod":          "",
		"labels.tier:web":           "",
		"name:db":                   "",
		"zone:us-central1":          "",
	} {
		got := strings.Join(parse(t, expression).Surprises(vms), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range filtertest.Selections() {
		f.Add(c.Expression)
	}
	vms := confirmedFleet(f)
	f.Fuzz(func(t *testing.T, expression string) {
		parsed, err := filter.Parse(expression)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "--filter: ") {
				t.Fatalf("the refusal does not name the flag: %v", err)
			}
			return
		}
		parsed.Surprises(vms)
		// Wrapping can pass the depth limit, and a final backslash would escape the space.
		opposite, err := filter.Parse("NOT (" + expression + " )")
		if err != nil || strings.HasSuffix(expression, `\`) {
			return
		}
		for _, vm := range vms {
			if parsed.Matches(vm) == opposite.Matches(vm) {
				t.Fatalf("%q and its negation agree on %s", expression, vm.Name)
			}
		}
	})
}
