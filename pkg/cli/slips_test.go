package cli

import (
	"testing"
)

// These tests are about slips in what selects or orders VMs.

const tiers = prod + `vms:
- {name: db-1, labels: {tier: db, cluster: sql, wave: "2"}, tags: [keep]}
- {name: web-1, labels: {tier: web, wave: "1"}}
- {name: plain}
`

func TestWhatMatchesNothingIsRefused(t *testing.T) {
	t.Parallel()
	play(t, tiers, func(s *stage) {
		const move = "migrate --all --node-group prod"
		s.do(2, move+" --ha-group-label clutser").says("Did you mean cluster?")
		s.do(2, move+" --wave-label wvae").says("no waves")
		for filter, says := range map[string]string{
			"NOT labels.teir=db":            "Did you mean tier?",
			"labels.tier!=bd":               "no VM has labels.tier=bd",
			"NOT labels.tier=(web dbb)":     "labels.tier=dbb",
			"NOT (name=db-l OR name=plain)": "Did you mean db-1?",
			"-tags.items=kep":               "keep",
			"status!=TERMINATD":             "TERMINATD",
			"NOT machineType=n2-standard-4": "machineType.basename()",
		} {
			s.do(2, move, "--filter", filter).says(says)
		}
		s.wrote("", "")
	})
}

func TestOrdinaryFiltersAndLabelsAreNotRefused(t *testing.T) {
	t.Parallel()
	play(t, tiers, func(s *stage) {
		const plan = "plan --node-group prod"
		for _, filter := range []string{
			"NOT status=TERMINATED", "NOT scheduling.nodeAffinities:*", "-labels.goog-gke-node:*", "NOT machineType~n2d-", "labels.tier=(web api)",
		} {
			s.do(0, plan, "--filter", filter)
		}
		s.do(0, plan+" plain --ha-group-label cluster --wave-label wave", "--filter", "NOT labels.tier=db").gave("plain=restart")
		s.do(0, "list", "--filter", "NOT labels.teir=db").says(`no VM has the label "teir"`)
	})
}

func TestNightsThatAreNamedAfterTheirDates(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3}]", func(s *stage) {
		s.write("rows.csv", "name,wave\nvm-1,10/2/2026\nvm-2,9/30/2026\nvm-3,\"October 3, 2026\"\n")
		s.do(0, "plan --from-file $DIR/rows.csv --node-group prod --out $DIR/plan")
		s.do(2, applyWave+"10/2/2026").says("wave 9/30/2026 comes before")
		s.do(0, applyWave+"9/30/2026").gave("vm-1=deferred vm-2=moved vm-3=deferred")
		s.do(0, "apply $DIR/plan", "--wave", "10/2/2026,October 3, 2026").gave("vm-1=moved vm-2=moved vm-3=moved")
		s.do(0, "rollback latest", "--wave", "October 3, 2026").gave("vm-1=moved vm-2=moved vm-3=rolled-back")
	})
}

func TestAnotherProjectsListingStopsNoNamesake(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web-1}]", func(s *stage) {
		s.write("listing", "NAME   ZONE           MACHINE_TYPE   INTERNAL_IP  STATUS\nweb-1  us-central1-a  n2-standard-4  10.99.0.7    RUNNING\n")
		s.do(2, "migrate --from-file $DIR/listing --node-group prod").says("line 2", "10.99.0.7", "--project")
		s.wrote("", "")
	})
}
