package request

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func piped(content string) Input {
	return Input{name: "standard input", content: content, limit: MaxFileBytes}
}

func read(content string) (File, error) { return piped(content).Text() }

func parse(content string) (string, error) {
	batch, err := ReadBatch(piped(content), plan.Want{Destination: plan.Destination{NodeGroups: []string{"flag"}}})
	var rows []string
	for _, row := range batch.Rows {
		rows = append(rows, strings.Join(strings.Fields(row.String()+" "+Cell(row.Want, NodeGroup)+" "+Cell(row.Want, Node)+" "+Cell(row.Want, MinNodeCPUs)+" "+row.Wave), " "))
	}
	return strings.Join(rows, "; "), err
}

func utf16Of(s string, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, mark).NewEncoder().String(s)
	return encoded
}

const (
	cleanCSV = "name,zone,node_group,min_node_cpus\napp-1,us-east1-b,gold,\ndb-1,us-east1-b,gold,4\n"
	clean    = "/us-east1-b/app-1 gold; /us-east1-b/db-1 gold 4"
	link     = "https://www.googleapis.com/compute/v1/projects/p/zones/us-east1-b"
)

var batches = map[string]string{
	cleanCSV: clean,
	"\uFEFF" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"):                                                                   clean,
	strings.ReplaceAll(cleanCSV, "\n", "\r"):                                                                                clean,
	utf16Of(strings.ReplaceAll(cleanCSV, ",", "\t"), unicode.UseBOM):                                                        clean,
	utf16Of("#TYPE Selected.Object\n"+cleanCSV, unicode.UseBOM):                                                             clean,
	"sep=|\n" + strings.ReplaceAll(cleanCSV, ",", "|"):                                                                      clean,
	cleanCSV + "db-1,us-east1-b,gold,4.00E+00\n" + cleanCSV:                                                                 clean,
	"Change window:\n\n" + cleanCSV:                                                                                         clean,
	`"Name" , "Zone","NodeGroup","MinNodeCpu"` + "\n" + `"app-1" ,us-east1-b,"gold"` + "\n" + `="db-1",us-east1-b,gold,"4"`: clean,
	"Wave 3, v2;;;;\n;;;;\n NAME ;Zone;Node Group;Min. node CPUs;Note\nAPP-1\u00a0;us-east1-b;Gold;;5\" disk\n;;;;\ndb-1;us-east1-b;gold;4,0;caf\xe9\n":    clean,
	"| name | zone | node_group | min_node_cpus |\n|---|---|---|---|\n| app-1 | us-east1-b | gold | - |\n| db-1 | us-east1-b | gold | 4 |":                 clean,
	"- &base {name: app-1, zone: us-east1-b, nodeGroup: gold}\n- {<<: *base, name: db-1, min-node-cpus: 4.0}":                                              clean,
	"vms:\n  - name: app-1\n    zone: us-east1-b\n    node_group: [gold]\n  - {name: us-east1-b/db-1, node_group: gold, min_node_cpus: 4}":                 clean,
	`[{"name": "app-1", "zone": "us-east1-b", "node_group": "gold", "node": null}, {"name": "us-east1-b/db-1", "node_group": "gold", "min_node_cpus": 4}]`: clean,

	"# mine\napp-1\n\n" + link + "/instances/db-1 # old\n":                                                                                  "//app-1 flag; p/us-east1-b/db-1 flag",
	"NAME   ZONE        MACHINE_TYPE              PREEMPTIBLE  STATUS\napp-1  us-east1-b  custom (4 vCPU, 8.00 GiB)              RUNNING\n": "/us-east1-b/app-1 flag",
	`[{"name": "app-1", "zone": "` + link + `", "selfLink": "` + link + `/instances/app-1", "labels": {"node": "x"}}]`:                      "p/us-east1-b/app-1 flag",
	"name,node,current_node_group,wave\napp-1,gold-1,other,01\ndb-1,N/A,other,2.0":                                                          "//app-1 gold-1 1; //db-1 flag 2",
}

func TestBatchFormats(t *testing.T) {
	for content, want := range batches {
		if got, err := parse(content); got != want || err != nil {
			t.Errorf("%q:\ngot  %s (%v)\nwant %s", content, got, err, want)
		}
	}
}

func TestBatchFaults(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for content, want := range map[string][]string{
		"":                                     {"names no VMs"},
		"name,note\napp-1,caf\xe9\ndb-1\xa0,x": {"line 3: name is", "not UTF-8", "CSV UTF-8"},
		"name,wave\napp-1,\xe9t\xe9":           {"line 2: wave is", "CSV UTF-8"},
		"display_name,location\ncaf\xe9,us-east1-b":                 {"line 2: name is", "CSV UTF-8"},
		utf16Of(cleanCSV, unicode.IgnoreBOM):                        {"unmarked UTF-16", "CSV UTF-8"},
		"name,zone\n":                                               {"names no VMs"},
		"name,node_group\na,gold\na,silver":                         {"line 3: a is also on line 2"},
		"name,node_gruop\na,gold":                                   {"line 1", "Did you mean node_group"},
		"b-1,gold\nname,node_group\na,gold":                         {"line 1: \"b-1\" looks like a VM"},
		"name,Target Node Group\na,gold":                            {"Did you mean node_group"},
		"name,zone,Zone\na,,":                                       {"two zone columns"},
		"host,zone,node_group\na,us-east1-b,g":                      {`no name column, only "host", "zone"`},
		"name,node,node_group\na,gold-1,gold":                       {"line 2: node_group and node"},
		"name,node_group\na,gold,silver":                            {"line 2: the row has 3 cells"},
		"name,note\na,\"open\nb,x\n":                                {"line 2: a quote is not closed"},
		"name,zone\nus-east1-b/a,us-east1-c":                        {"both us-east1-b and us-east1-c"},
		"name,min_node_cpus,method\na,4.5,\nb,4.000,\n,2,\nd,,fast": {"line 2", "line 3", "line 4: the row has no name", "line 5: method"},
		"- name: a\n  node_group: [x\n":                             {"line"},
		"[\n{\"name\": \"a\",\n\"name\": \"b\"}]":                   {"line 2: name is given twice"},
		"node_group: gold\nvms: [a]":                                {"outside the list"},
		"PK\x03\x04":                                                {"the sheet as CSV"},
		strings.Repeat("[", 100):                                    {"nesting"},
		bomb:                                                        {"aliases"},
		"- &a [*a]":                                                 {"nesting"},
		strings.Repeat("a\n", maxRows+1000):                         {"limit of 250000 rows"},
	} {
		_, err := parse(content)
		for _, phrase := range want {
			if _, isInput := errors.AsType[*diag.InputError](err); !isInput || !strings.Contains(err.Error(), phrase) {
				t.Errorf("%.60q: got %v, want %q", content, err, phrase)
			}
		}
	}
	if _, err := Load("-", strings.NewReader(strings.Repeat(" ", MaxAffinityBytes+1)), MaxAffinityBytes); err == nil {
		t.Error("a file past its limit was read")
	}
}

var affinityFiles = map[string]string{
	"[\n\t{\"key\": \"tier\",\t\"operator\": \"NOT_IN\", \"values\": [\"007\", \"b\"]},\n]": "tier NOT_IN [007,b]",
	"- Key: tier\n  operator: not in\n  values: [007, b]":                                   "tier NOT_IN [007,b]",
	"{“nodeAffinities”: [{key: tier, operator: in, values: yes}]}":                          "tier IN [yes]",
	"key: tier\noperator: IN\nvalues: 1.10":                                                 "tier IN [1.10]",

	"- key: tier\n  operator: NOT\n  values: [a]": "line 2: operator \"NOT\" is not one that Google accepts. Write IN or NOT_IN.",
	"- {key: tier, operator: IN, value: a}":       "Did you mean values?",
	"- {key: tier, values: [a]}":                  "needs a key, an operator",
	"- key: tier\n  operator: IN\n  values: a, b": "line 3: \"a, b\" is one value",
	"[]":                      "no affinities",
	"- key: a\n operator: IN": "not valid YAML",
}

func TestAffinityFiles(t *testing.T) {
	for content, want := range affinityFiles {
		affinities, err := ParseAffinities(File{Name: "f", Text: content})
		if err == nil && affinities.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v (%v), want %s", content, affinities, err, want)
		}
	}
}

const vmID = `"id": "projects/p/zones/us-east1-b/instances/`

var states = []string{
	`{"version": 4, "resources": [
		{"mode": "data", "type": "google_compute_instance", "name": "d", "instances": [{"attributes": {` + vmID + `d"}}]},
		{"mode": "managed", "type": "other_thing", "name": "o", "instances": [{"attributes": {"id": 7}}]},
		{"mode": "managed", "type": "google_compute_instance", "name": "n", "instances": [
			{"index_key": 0, "attributes": {` + vmID + `a"}}, {"index_key": 0, "deposed": "x", "attributes": {` + vmID + `old"}}]},
		{"module": "module.m[\"eu.1\"]", "mode": "managed", "type": "google_compute_instance", "name": "k", "instances": [{"index_key": "x", "attributes": {` + vmID + `b"}}]}]}`,
	`{"format_version": "1.0", "values": {"root_module": {
		"resources": [{"address": "data.google_compute_instance.d", "mode": "data", "type": "google_compute_instance", "values": {` + vmID + `d"}},
			{"address": "google_compute_instance.n[0]", "mode": "managed", "type": "google_compute_instance", "values": {` + vmID + `a"}}],
		"child_modules": [{"child_modules": [{"resources": [
			{"address": "module.m[\"eu.1\"].google_compute_instance.k[\"x\"]", "mode": "managed", "type": "google_compute_instance", "values": {` + vmID + `b"}}]}]}]}}}`,
}

func TestBothStateFormats(t *testing.T) {
	const want = `[a=google_compute_instance.n[0] b=module.m["eu.1"].google_compute_instance.k["x"]]`
	for _, content := range states {
		state, err := ParseState(File{Text: content})
		var got []string
		for _, vm := range state.VMs {
			got = append(got, vm.Name+"="+state.VMAddress(vm))
		}
		if fmt.Sprint(got) != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
	for _, content := range []string{`{"password": hunter2}`, `{"version": 4, "resources": "hunter2"}`, `{"format_version": "1.2", "planned_values": {}}`} {
		if _, err := ParseState(File{Text: content}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", content, err)
		}
	}
}

// fuzz holds a reader to giving either a usable result or a message about the input.
func fuzz(f *testing.F, seeds []string, usable func(File) (bool, error)) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		file, err := read(content)
		ok := false
		if err == nil {
			ok, err = usable(file)
		}
		if _, isInput := errors.AsType[*diag.InputError](err); err == nil && !ok || err != nil && !isInput {
			t.Errorf("usable: %t, error: %v", ok, err)
		}
	})
}

func FuzzBatch(f *testing.F) {
	seeds := slices.Sorted(maps.Keys(batches))
	for _, name := range slices.Sorted(maps.Keys(listings)) {
		seeds = append(seeds, listings[name].content)
	}
	fuzz(f, seeds, func(file File) (bool, error) {
		batch, err := ReadBatch(piped(file.Text), plan.Want{})
		return len(batch.Rows) > 0 && !slices.ContainsFunc(batch.Rows, func(row Row) bool { return !fleet.NamePattern.MatchString(row.Name) || row.Line < 1 }), err
	})
}

func FuzzAffinities(f *testing.F) {
	fuzz(f, slices.Sorted(maps.Keys(affinityFiles)), func(file File) (bool, error) {
		affinities, err := ParseAffinities(file)
		return len(affinities) > 0 && !slices.ContainsFunc(affinities, func(a fleet.Affinity) bool { return a.Key == "" || a.Operator == "" || len(a.Values) == 0 }), err
	})
}

func FuzzState(f *testing.F) {
	fuzz(f, states, func(file File) (bool, error) {
		state, err := ParseState(file)
		return !slices.ContainsFunc(state.VMs, func(vm fleet.Ref) bool { return vm.Project == "" || vm.Zone == "" }), err
	})
}
