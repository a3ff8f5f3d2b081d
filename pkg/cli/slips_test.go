package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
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
			"labels.wave<=1", "NOT scheduling.preemptible=true", "scheduling.onHostMaintenance!=TERMINATE",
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

// writeSheet saves rows of CSV as a workbook whose last row is hidden.
func (s *stage) writeSheet(name string, rows ...string) {
	book := excelize.NewFile()
	for i, row := range rows {
		s.must(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), new(strings.Split(row, ","))))
	}
	s.must(book.SetRowVisible("Sheet1", len(rows), false))
	content, err := book.WriteToBuffer()
	s.must(err)
	s.write(name, content.String())
}

func TestAHiddenRowIsStillAPartner(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b, zone: us-central1-b, status: TERMINATED}, {name: c}]", func(s *stage) {
		const move = "migrate --from-file $DIR/fleet.xlsx --node-group prod"
		for _, hidden := range []string{"b,sql,us-central1-b", "b,sql,us-central1-f", "b,sql,,TBD", "b,sql,,,10.9.9.9"} {
			s.writeSheet("fleet.xlsx", "name,ha_group,zone,method,internal ip", "a,sql", hidden)
			s.do(4, move+" --zones us-central1-a").gave("a=skipped")
		}
		s.wrote("", "")
		s.writeSheet("fleet.xlsx", "name,ha_group,project", "a,sql", "b,other,TBD")
		s.do(0, "plan --from-file $DIR/fleet.xlsx --node-group prod")
		s.writeSheet("fleet.xlsx", "name,ha_group", "a,sql", "gone,sql")
		s.do(0, move).gave("a=moved")
		s.writeSheet("fleet.xlsx", "name,ha_group", "a,sql", "c,sql")
		s.do(0, move+" c").gave("a=unchanged c=moved")
	})
}

func TestAVMThatCannotBeReadMayBeAPartner(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, labels: {ha: sql}}, {name: alone}, {name: b, project: other, labels: {ha: sql}, status: TERMINATED}]
denied: [{project: other}]`, func(s *stage) {
		const move = "migrate --from-file $DIR/rows.csv --ha-group-label ha --node-group prod --skip-blocked"
		for _, zone := range []string{"us-central1-a", ""} {
			s.write("rows.csv", "name,project,zone\na,acme-prod,\nalone,acme-prod,\nb,other,"+zone+"\n")
			s.do(0, move).found("a", "unchecked")
			s.wrote("a", "")
			s.is("alone", "RUNNING prod")
		}
		s.write("rows.csv", "name,project,ha_group\nalone,acme-prod,\na,acme-prod,sql\nb,other,sql\n")
		s.do(4, "migrate --from-file $DIR/rows.csv --node-group prod --skip-blocked").gave("a=skipped alone=unchanged b=blocked")
		if r := s.do(0, "audit --projects acme-prod,other --filter name=alone --allow-unchecked"); !strings.Contains(r.Stdout, `"other"`) {
			t.Errorf("the audit does not name the project that it left out: %s", r.Stdout)
		}
	})
}
