package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about what a gcloud user types.

const twoProjects = `
projects: [acme-dev]
groups: [{name: prod, nodes: 2, sharedWith: [acme-dev]}]
vms:
- {name: web, labels: {wave: "2"}}
- {name: db, zone: us-east1-b}
- {name: old, machineType: e2-standard-4, status: TERMINATED}
- {name: web, project: acme-dev}
- {name: guest, project: acme-dev, nodeGroup: prod, nodeProject: acme-prod}
`

func printed(r result, want string) {
	r.T.Helper()
	if r.Stdout != want {
		r.T.Errorf("printed\n%s\nwant\n%s\n%s", r.Stdout, want, r.Stderr)
	}
}

func TestProjectionsOfAListing(t *testing.T) {
	t.Parallel()
	const root = "https://www.googleapis.com/compute/v1/projects/acme-prod/zones/"
	play(t, twoProjects, func(s *stage) {
		for flags, want := range map[string]string{
			"--sort-by name --format value(name,zone,canMove)":                  "db\tus-east1-b\tTrue\nold\tus-central1-a\tFalse\nweb\tus-central1-a\tTrue\n",
			"--sort-by ~ZONE,~name --limit 2 --format csv(name,machineType)":    "name,machine_type\ndb,n2-standard-4\nweb,n2-standard-4\n",
			"old --format csv[no-heading](name,findings.code)":                  "old,machine-type\n",
			"old web --format table(name:sort=1:reverse,status:label=Power)":    "NAME  Power\nweb   RUNNING\nold   TERMINATED\n",
			"old --format table[no-heading](name,status)":                       "old  TERMINATED\n",
			"old --format table[box](name)":                                     "┌──────┐\n│ NAME │\n├──────┤\n│ old  │\n└──────┘\n",
			"db --format json(name)":                                            "[\n  {\n    \"name\": \"db\"\n  }\n]\n",
			"db --format yaml(name,canMove)":                                    "---\ncanMove: true\nname: db\n",
			"--sort-by ~labels.wave --limit 1 --format value(name,labels.wave)": "web\t2\n",
			"--format none":                  "",
			"--uri --sort-by name --limit 2": root + "us-east1-b/instances/db\n" + root + "us-central1-a/instances/old\n",
		} {
			printed(s.run(0, "list "+flags), want)
		}
		printed(s.run(0, "list db --format value(name,zome)").Says(`no field "zome". Did you mean zone?`), "db\t\n")
		s.run(2, "list --sort-by nmae").Says("Did you mean name?")
		s.run(2, "list --limit 0").Says("1 or more")
		s.run(2, "list --uri --format csv").Says("selfLink")
		printed(s.run(0, "nodes --format value(name,nodes.len())"), "prod\t2\n")
		s.run(2, "nodes --node-group missing --node-group prod").Says("no node group missing")
		printed(s.run(0, "size web --format value(nodeType,nodes)"), "n2-node-80-640\t1\n")
	})
}

func TestProjectionsOfARun(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.run(2, "migrate a --node-group prod -q --format value(name").Says("is missing at the end")
		s.Wrote("", "")
		printed(s.run(0, "migrate a b --node-group prod -q --format value(name,outcome,reason)", "--reason", "CHG-1"), "a\tmoved\t\nb\tmoved\t\n")
		const id = "20000101-000000-0000"
		printed(s.run(0, "status latest --format value(runId,state)"), id+"\tfinished\n")
		printed(s.run(0, "status latest --sort-by ~name --limit 1 --format value(runId,name,outcomes.moved)"), id+"\tb\t2\n")
		printed(s.run(0, "migrate a --clear-node-affinities -q --format none"), "")
		printed(s.run(0, "status --sort-by began --limit 1 --format value(runId)"), id+"\n")
	})
}

func TestALimitNeverHidesAStrandedVM(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.killAtCall(core.After, "instances.stop", "b", "migrate a b --node-group prod")
		s.run(0, "status latest --limit 1").Says("b is unknown", "instances start b")
	})
}

func TestProjectedTextStaysText(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.write("batch.json", `[{"name": "a", "wave": "=1+\"x\",\u001b[2J\ty"}]`)
		printed(s.run(0, "list --from-file $DIR/batch.json --format csv[no-heading](wave,name)"), `"'=1+""x"",\x1b[2j y",a`+"\n")
	})
}

func TestSelectingAcrossProjectsAndZones(t *testing.T) {
	t.Parallel()
	const names = " --sort-by project,name --format value[terminator=;,separator=/](project,name)"
	play(t, twoProjects, func(s *stage) {
		printed(s.run(0, "list --projects acme-prod,acme-dev --filter name=web"+names), "acme-dev/web;acme-prod/web;")
		printed(s.run(0, "list --zones us-east1-b,europe-west1-b"+names), "acme-prod/db;")
		printed(s.run(0, "list --projects acme-dev,acme-prod guest db"+names), "acme-dev/guest;acme-prod/db;")
		s.run(2, "list --projects acme-dev,acme-prod web").Says("projects/PROJECT/zones/ZONE/instances/web")
		s.do(0, "migrate --filter name=web --projects acme-dev,acme-prod --node-project acme-prod --node-group prod").Gave("web=moved web=moved")
	})
}

func TestAProjectsNumberNamesTheSameVM(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		s.write("assets.csv", "display_name,project,location\nweb,projects/"+core.ProjectNumber("acme-dev")+",us-central1-a\n")
		printed(s.run(0, "list --from-file $DIR/assets.csv --format value(project,name,canMove)"), "acme-dev\tweb\tTrue\n")
	})
}

func TestABareNameOutsideTheDefaultZoneIsPointedTo(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		s.env = append(s.env, "CLOUDSDK_COMPUTE_ZONE=us-central1-a")
		s.write("names", "web\ndb\n")
		s.do(3, "plan --from-file $DIR/names --node-group prod").Found("db", "not-found").Says("there is one in us-east1-b")
	})
}

func TestNodesFedBackKeepTheirProjects(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		s.write("nodes.csv", s.run(0, "nodes --format csv").Stdout)
		printed(s.run(0, "plan --from-file $DIR/nodes.csv --clear-node-affinities --format value(project,name,action)"), "acme-dev\tguest\trestart\n")
	})
}

func TestGcloudsOtherFlagsGetAdvice(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		s.run(2, "migrate web --node-group prod --async").Says("status latest")
		s.run(2, "list --log-http").Says("--verbosity debug")
		s.run(2, "plan --flags-file=x.yaml").Says("--from-file")
		s.run(2, "migrate --all --limit 1").Says("Only list and status take it")
	})
}

func TestCompletionOfResources(t *testing.T) {
	t.Parallel()
	const world = twoProjects + "templates: [{name: web-v1}]\nmanagedGroups: [{name: web, template: web-v1, size: 1}]\nclusters: [{name: main, pools: [{name: apps}]}]"
	play(t, world, func(s *stage) {
		for line, want := range map[string]string{
			"migrate --node":           "prod-2",
			"list --projects acme-dev": "guest",
			"size --node-type":         "n2-node-80-640",
			"instance-templates clone": "web-v1",
			"instance-groups migrate":  "web",
			"node-pools migrate --cluster main --location us-central1-a": "apps",
		} {
			offered := s.run(0, "__complete "+line, "").Stdout
			if !regexp.MustCompile(`(?m)^` + want + `(\t|$)`).MatchString(offered) {
				t.Errorf("%s offers %s, not %s", line, strings.Fields(offered), want)
			}
		}
	})
}

func TestAListingOfAnotherProjectDoesNotMoveANamesake(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		s.write("listing", s.run(0, "list web --project acme-dev --format csv(name,zone,id)").Stdout)
		s.do(2, "migrate --from-file $DIR/listing --node-group prod").Says("line 2: web of project acme-prod has the id", "pass --project")
		s.Wrote("", "")
		printed(s.run(0, "list --from-file $DIR/listing --project acme-dev --format value(project)"), "acme-dev\n")
	})
}

func TestABlockedRunSaysSoWhateverItsProjection(t *testing.T) {
	t.Parallel()
	play(t, twoProjects, func(s *stage) {
		for _, format := range []string{"none", "value(name,outcome)"} {
			if r := s.run(3, "migrate old --node-group prod -q --format "+format).Says("1 blocked"); strings.Contains(r.Stderr, "no field") {
				t.Error(r.Stderr)
			}
		}
	})
}

func TestHelpLeadsWithTenFlags(t *testing.T) {
	t.Parallel()
	play(t, prod, func(s *stage) {
		_, flags, _ := strings.Cut(s.run(0, "migrate --help").Stdout, "\nMost runs need only these:\n")
		leading, others, _ := strings.Cut(flags, "\n\n")
		if names := firstGroups(`(?m)^  (--[a-z-]+)`, leading); len(names) != 10 || strings.Contains(others, "\n  --node-group ") {
			t.Errorf("it leads with %v, and goes on:\n%s", names, others)
		}
	})
}

func TestAnErrorEndsWithTheNextCommand(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]\ndenied: [{project: acme-hr}]\nprojects: [acme-hr]", func(s *stage) {
		for line, next := range map[string]string{
			"migrate":                              "`soletenant list`",
			"migrate a":                            "`soletenant size --all`",
			"migrate a --all --node-group prod":    "`soletenant migrate --help`",
			"migrate a --node-group=prod":          "`soletenant migrate a --node-group prod --quiet`",
			"list --project acme-hr":               "`soletenant list --project acme-hr`",
			"migrate a --node prod-1 --pre-stop x": "with the same hooks, `soletenant migrate a --node prod-1 --quiet`",
		} {
			lines := strings.Split(strings.TrimSpace(s.try(line).Stderr), "\n")
			if last := lines[len(lines)-1]; !strings.Contains(last, next) {
				t.Errorf("%s ends with %q", line, last)
			}
		}
	})
}
