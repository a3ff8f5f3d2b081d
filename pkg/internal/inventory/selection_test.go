package inventory_test

import (
	"context"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"
const sharedGroup = `groups: [{name: old, nodes: 2, sharedWith: [other]}, {name: else, nodes: 1}]
vms:
- {name: a, node: old-1, labels: {tier: db}}
- {name: b, node: old-2}
- {name: asleep, nodeGroup: old, status: TERMINATED}
- {name: guest, project: other, nodeProject: acme-prod, nodeGroup: old, node: old-1, labels: {tier: db}}
- {name: elsewhere, node: else-1}
- {name: shared}
`

const tiers = prod + `vms:
- {name: db-1, labels: {tier: db, cluster: sql, wave: "2"}, tags: [keep]}
- {name: web-1, labels: {tier: web, wave: "1"}}
- {name: plain}
`

// list gives the selected VMs as a plan.
func list(ctx context.Context, w *workflow.Workflow, r scene.Request) (workflow.Result, error) {
	entries, err := w.List(ctx, r.Selected(), true)
	listed := &plan.Plan{}
	for _, entry := range entries {
		listed.Instances = append(listed.Instances, entry.Entry)
	}
	return workflow.Result{Plan: listed}, err
}

func onNodes(names ...string) scene.Ask { return func(r *scene.Request) { r.On.Nodes = names } }

func onGroup(name string) scene.Ask { return func(r *scene.Request) { r.On.Groups = []string{name} } }

func labelled(ha, wave string) scene.Ask {
	return func(r *scene.Request) { r.HALabel, r.WaveLabel = ha, wave }
}

func TestSelectingByNode(t *testing.T) {
	t.Parallel()
	inOther := func(r *scene.Request) { r.Projects = []string{"other"} }
	wholeProject := func(r *scene.Request) { r.All = true }
	scene.Play(t, sharedGroup, func(s *scene.Stage) {
		selects := func(want string, asks ...scene.Ask) {
			t.Helper()
			var names []string
			for _, entry := range s.Do(workflow.AsAsked, list, asks...).Entries() {
				names = append(names, entry.Name)
			}
			if got := strings.Join(names, " "); got != want {
				t.Errorf("selected %q, want %q", got, want)
			}
		}
		selects("a guest", onNodes("old-1"))
		selects("b elsewhere", onNodes("old-2", "else-1"))
		selects("a asleep b guest", onGroup("old"))
		selects("b", onGroup("old"), onNodes("old-2"))
		selects("a guest", onGroup("old"), scene.Filter("labels.tier=db"))
		selects("guest", onGroup("old"), inOther)
		selects("a asleep b", onGroup("old"), wholeProject)
		selects("a", onNodes("old-1"), scene.Named("a b shared"))
		s.Rejects(list, onGroup("odl")).Says("Did you mean old")
		s.Rejects(list, onNodes("old-1"), scene.Named("shared")).Says("no selected VM is on those nodes")
		s.Env = append(s.Env, "CLOUDSDK_CORE_PROJECT=other")
		selects("guest", onNodes("old-1"), scene.Named("guest"))
	})
}

func TestWhatMatchesNothingIsRefused(t *testing.T) {
	t.Parallel()
	scene.Play(t, tiers, func(s *scene.Stage) {
		s.Rejects(scene.Migrate, scene.To("prod"), labelled("clutser", "")).Says("Did you mean cluster?")
		s.Rejects(scene.Migrate, scene.To("prod"), labelled("", "wvae")).Says("no waves")
		for filter, says := range map[string]string{
			"NOT labels.teir=db":                    "Did you mean tier?",
			"labels.tier!=bd":                       "no VM has labels.tier=bd",
			"NOT labels.tier=(web dbb)":             "labels.tier=dbb",
			"NOT (name=db-l OR name=plain)":         "Did you mean db-1?",
			"-tags.items=kep":                       "keep",
			"labels.wvae<=1":                        "Did you mean wave?",
			"labels.teir=null":                      "Did you mean tier?",
			"NOT scheduling.automaticRestart=flase": "flase",
			"status!=TERMINATD":                     "TERMINATD",
			"NOT machineType=n2-standard-4":         "machineType.basename()",
		} {
			s.Rejects(scene.Migrate, scene.To("prod"), scene.Filter(filter)).Says(says)
		}
		s.Wrote("", "")
	})
}

func TestOrdinaryFiltersAndLabelsAreNotRefused(t *testing.T) {
	t.Parallel()
	scene.Play(t, tiers, func(s *scene.Stage) {
		notDatabases := scene.Filter("NOT labels.tier=db")
		const misspelt = "NOT labels.teir=db"
		for _, filter := range []string{
			"NOT status=TERMINATED", "NOT scheduling.nodeAffinities:*", "-labels.goog-gke-node:*", "NOT machineType~n2d-", "labels.tier=(web api)",
			"labels.wave<=1", "NOT scheduling.preemptible=true", "scheduling.onHostMaintenance!=TERMINATE",
		} {
			s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), scene.Filter(filter))
		}
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("plain"), scene.To("prod"), labelled("cluster", "wave"), notDatabases).Gave("plain=restart")
		s.Do(workflow.AsAsked, list, scene.Filter(misspelt)).Says(`no VM has the label "teir"`)
	})
}
