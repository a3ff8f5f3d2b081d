package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "=1+1 <script>x</script> | [a](b) `$(id)` \x1b[31m\u009b\u202e'\"\n# next"
	play(t, `groups: [{name: prod, nodes: 1, labels: {env: prod}}]`+"\nvms: [{name: vm}]", func(s *stage) {
		rows, _ := json.Marshal([]map[string]string{{"name": "vm", "wave": hostile, "ha_group": hostile}})
		affinities, _ := json.Marshal([]map[string]string{{"key": "env", "operator": "NOT_IN", "values": hostile}})
		s.write("rows", string(rows))
		s.write("affinities", strings.ReplaceAll(string(affinities), "\u009b", `\u009b`))
		const move = " --from-file $DIR/rows --node-affinity-file $DIR/affinities --quiet --format "
		outputs := map[report.Format][]string{}
		for _, command := range []string{"plan", "migrate"} {
			for _, format := range report.Formats {
				r := s.run(0, command+move+string(format), "--reason", hostile)
				if strings.ContainsAny(r.Stdout+r.Stderr, "\x1b\u009b\u202e") || format != report.Table && strings.Contains(r.Stdout, "\n# next") {
					t.Errorf("%s --format %s lets control characters through:\n%q", command, format, r.Stdout+r.Stderr)
				}
				outputs[format] = append(outputs[format], r.Stdout)
			}
		}
		for _, page := range outputs[report.HTML] {
			// The one script is the page's own.
			if strings.Count(page, "<script") != 1 || !strings.Contains(page, "&lt;script&gt;") {
				t.Errorf("HTML:\n%s", page)
			}
		}
		for _, page := range outputs[report.Markdown] {
			prose, commands, _ := strings.Cut(page, "```sh")
			if strings.Contains(prose, "<script") || strings.Contains(prose, "> | [a]") || !strings.Contains(prose, `\| \[a\](b)`) {
				t.Errorf("Markdown:\n%s", page)
			}
			// A shell would run part of the text as a command, unless it is quoted.
			if script, _, _ := strings.Cut(commands, "\n```"); script != "" {
				file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
				s.Must(err)
				syntax.Walk(file, func(node syntax.Node) bool {
					_, runs := node.(*syntax.CmdSubst)
					_, redirects := node.(*syntax.Redirect)
					if runs || redirects || !strings.Contains(script, "$(id)") {
						t.Errorf("the commands do not keep it one word:\n%s", script)
					}
					return true
				})
			}
		}
		for _, sheet := range outputs[report.CSV] {
			if records, err := csv.NewReader(strings.NewReader(sheet)).ReadAll(); err != nil || !strings.HasPrefix(records[1][3], "'=1+1") {
				t.Errorf("CSV: %v\n%s", err, sheet)
			}
		}
		var fromJSON, fromYAML struct{ Reason, Digest string }
		s.Must(json.Unmarshal([]byte(outputs[report.JSON][0]), &fromJSON))
		s.Must(yaml.Unmarshal([]byte(outputs[report.YAML][0]), &fromYAML))
		if fromJSON.Reason != hostile || !reflect.DeepEqual(fromJSON, fromYAML) {
			t.Errorf("JSON has %q, and YAML %q", fromJSON, fromYAML)
		}
	})
}

func TestTablesFitAndCutNoName(t *testing.T) {
	t.Parallel()
	for _, length := range []int{8, 30, 45, 63} {
		name := strings.Repeat("n", length)
		play(t, prod+"vms: [{name: "+name+"}, {name: b, machineType: e2-standard-4, zone: europe-west4-a}]", func(s *stage) {
			for _, line := range []string{"list", "plan --all --node-group prod --min-node-cpu 2 --skip-blocked", "migrate " + name + " --node-group prod -q", "nodes", "verify"} {
				r := s.run(0, line).Says(name)
				for row := range strings.Lines(r.Stdout) {
					if len(row) > 81 {
						t.Errorf("%s prints %d columns: %s", line, len(row)-1, row)
					}
				}
			}
		})
	}
}

func TestReviewReports(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, externalIPs: [ephemeral]}]", func(s *stage) {
		const move = " vm --node-group prod --ephemeral-ip release --reason CHG-42 --quiet --format "
		s.run(0, "plan"+move+"markdown").Says("## What changes", "~1m27s", "## Risks accepted", "## The way back", "gcloud compute instances set-scheduling vm", "sha256:")
		s.run(0, "migrate"+move+"html").Says("CHG-42", "operation-", "migrate by "+caller(s), "sha256:", "<svg", "0 → 4 of 80", `class="start"`, s.do(0, "status latest").Entry("vm").ServerID)
		for _, line := range []string{"nodes", "size --all", "list", "status"} {
			for _, format := range []report.Format{report.JSON, report.YAML, report.CSV, report.Markdown, report.HTML} {
				s.run(0, fmt.Sprint(line, " --format ", format)).Says(map[bool]string{true: "20000101", false: "us-central1-a"}[line == "status"])
			}
		}
	})
}

func TestTerraformState(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, scheduling: {automaticRestart: false}}, {name: b}]", func(s *stage) {
		s.write("tfstate", `{"version": 4, "resources": [{"mode": "managed", "type": "google_compute_instance", "name": "vm", "module": "module.app",
			"instances": [{"index_key": "x", "attributes": {"id": "projects/acme-prod/zones/us-central1-a/instances/a", "metadata": {"password": "hunter2"}}}]}]}`)
		s.do(0, "plan --all --terraform-state $DIR/tfstate --node-group prod").Found("a", "terraform-managed?").Found("b", "")
		r := s.run(0, "migrate --terraform-state $DIR/tfstate --node-group prod --min-node-cpu 2 --quiet --format terraform").
			Says(`# module.app.google_compute_instance.vm["x"] scheduling { automatic_restart = false`, "min_node_cpus = 2", `values = ["prod"]`)
		if s.Wrote("b", ""); strings.Contains(r.Stdout+r.Stderr+s.journalText(), "hunter2") {
			t.Error("the state's content was kept")
		}
	})
}

func TestDemo(t *testing.T) {
	t.Parallel()
	play(t, "", func(s *stage) {
		r := s.run(0, "demo --format json").Says("simulated", `"action": "live"`).
			Gave("batch-1=rolled-back cache-1=moved legacy-1=moved report-1=moved spot-1=blocked sql-1=moved sql-2=moved web-1=moved web-2=moved")
		if converted := r.Entry("legacy-1"); converted.ReadBack.Settings.MachineType != "n2-standard-4" {
			t.Errorf("the e2 was read back as %+v", converted.ReadBack)
		}
		for _, pair := range []string{"sql", "web"} {
			first, second := r.Entry(pair+"-1"), r.Entry(pair+"-2")
			if first.CurrentNode == second.CurrentNode || second.Steps[0].Began.Before(first.Steps[len(first.Steps)-1].Ended) {
				t.Errorf("partners share a node, or were down together: %+v and %+v", first, second)
			}
		}
		r.Says(`"evidence": "backend service storefront"`)
		if reason := r.Entry("batch-1").Reason; !strings.Contains(reason, "Kernel panic") {
			t.Errorf("batch-1 was put back because %s", reason)
		}
		if left, _ := os.ReadDir(s.dir); len(left) > 0 || len(s.Calls()) > 0 {
			t.Errorf("it left %v, and made %d calls to the user's endpoint", left, len(s.Calls()))
		}
	})
}

// caller is whom the last run's operations name.
func caller(s *stage) string {
	var run struct {
		Instances []struct{ Steps []struct{ User string } }
	}
	s.Must(json.Unmarshal([]byte(s.do(0, "status latest").Stdout), &run))
	return run.Instances[0].Steps[0].User + "; parallel"
}
