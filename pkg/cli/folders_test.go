package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// organisation has a group that its projects share, and a folder within a folder.
const organisation = `
groups: [{name: prod, nodes: 2, sharedWith: [acme-web, acme-hr]}]
folders:
- {name: organizations/1, projects: [acme-prod]}
- {name: folders/10, parent: organizations/1, projects: [acme-web, acme-bare], deletedProjects: [acme-gone]}
- {name: folders/11, parent: folders/10, projects: [acme-hr]}
- {name: folders/12, parent: organizations/1}
vms: [{name: top}, {name: web, project: acme-web}, {name: hr, project: acme-hr}]
`

const toProd = " --node-group prod --node-project acme-prod"

func (s *stage) listed(selection string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.run(0, "list --format value(name) --sort-by name "+selection).Stdout), " ")
}

func TestAFolderSelectsEveryActiveProjectBeneath(t *testing.T) {
	t.Parallel()
	play(t, organisation+"behaviour: {computeDisabledIn: [acme-bare], pageSize: 1}", func(s *stage) {
		for selection, want := range map[string]string{
			"--organization 1": "hr top web", "--folder folders/10": "hr web", "--folder 11,10 --organization organizations/1": "hr top web",
			"--folder 11 --projects acme-prod": "hr top", "--folder 10 web": "web",
			"--folder 10 --zone us-central1-a --filter name=hr": "hr",
		} {
			if got := s.listed(selection); got != want {
				t.Errorf("%s selects %q, want %q", selection, got, want)
			}
		}
		s.run(2, "migrate --all --folder 12 --quiet"+toProd).Says("no active project beneath folder 12")
		s.run(1, "list --folder 99").Says("cannot list what is in folder 99", "roles/browser")
		s.run(2, "list --folder sales").Says("gcloud resource-manager folders list")
		s.run(1, "list --folder 11 --projects acme-bare").Says("an API is disabled for project acme-bare")
		s.run(0, "size --all --folder 10").Says("migrate --all --folder 10 --node-project")
		s.run(0, "migrate --all --folder 10 --quiet --health-check true"+toProd).Says("acme-hr/hr: stopping", "acme-web/web: moved")
		s.run(0, "audit --folder 10")
	})
}

func TestWhatAFolderHidesIsNamedAndBlocksAWrite(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ world, named string }{
		"a project": {organisation + "denied: [{project: acme-hr}]", "1 project (acme-hr)"},
		"a folder":  {strings.Replace(organisation, "projects: [acme-hr]", "projects: [acme-hr], denied: true", 1), "folder 11"},
		// That the project which pays for the quota has no Compute Engine says nothing of this one's VMs.
		"another's API": {organisation + "behaviour: {computeDisabledIn: [acme-hr], disabledConsumer: acme-quota}", "1 project (acme-hr)"},
		"in words alone": {
			organisation + "behaviour: {computeDisabledIn: [acme-hr], disabledConsumer: acme-quota, disabledLacksMetadata: true}", "acme-hr",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				s.run(0, "list --folder 10").Says(c.named)
				s.run(0, "size --all --folder 10").Says(c.named, "--allow-unchecked")
				s.run(4, "audit --folder 10").Says(c.named)
				s.run(3, "migrate --all --folder 10 --quiet"+toProd).Says(c.named)
				s.run(3, "migrate --all --folder 10 --quiet --skip-blocked"+toProd).Says(c.named)
				if slices.ContainsFunc(s.Calls(), func(call core.Call) bool { return call.Write }) {
					t.Error("something was written")
				}
				s.run(0, "migrate --all --folder 10 --quiet --allow-unchecked"+toProd).Says(c.named, "1 moved")
				s.run(4, "audit --folder 10")
				s.run(0, "audit --folder 10 --allow-unchecked").Says(c.named)
			})
		})
	}
}

func TestASavedPlanHoldsTheVMsThatItFound(t *testing.T) {
	t.Parallel()
	play(t, organisation+"behaviour: {computeDisabledIn: [acme-bare], disabledLacksMetadata: true}", func(s *stage) {
		s.run(0, "plan --all --folder 10 --out $DIR/plan.json"+toProd)
		before := len(s.Calls())
		s.run(0, "apply $DIR/plan.json --quiet").Says("2 moved")
		if slices.ContainsFunc(s.Calls()[before:], func(call core.Call) bool { return call.Method == "folders.list" }) {
			t.Error("apply has looked for projects")
		}
	})
}
