package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// These tests are about slips in what selects or orders VMs.

func TestWavesThatAreNamedAfterTheirDates(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3}]", func(s *stage) {
		s.write("rows.csv", "name,wave\nvm-1,10/2/2026\nvm-2,9/30/2026\nvm-3,\"October 3, 2026\"\n")
		s.do(0, "plan --from-file $DIR/rows.csv --node-group prod --out $DIR/plan")
		s.do(2, applyWave+"10/2/2026").Says("wave 9/30/2026 comes before")
		s.do(0, applyWave+"9/30/2026").Gave("vm-1=deferred vm-2=moved vm-3=deferred")
		s.do(0, "apply $DIR/plan", "--wave", "10/2/2026,October 3, 2026").Gave("vm-1=moved vm-2=moved vm-3=moved")
		s.do(0, "rollback latest", "--wave", "October 3, 2026").Gave("vm-1=moved vm-2=moved vm-3=rolled-back")
	})
}

func TestAnotherProjectsListingStopsNoNamesake(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: web-1}]", func(s *stage) {
		s.write("listing", "NAME   ZONE           MACHINE_TYPE   INTERNAL_IP  STATUS\nweb-1  us-central1-a  n2-standard-4  10.99.0.7    RUNNING\n")
		s.do(2, "migrate --from-file $DIR/listing --node-group prod").Says("line 2", "10.99.0.7", "--project")
		s.Wrote("", "")
	})
}

// writeSheet saves rows of CSV as a workbook whose last row is hidden.
func (s *stage) writeSheet(name string, rows ...string) {
	book := excelize.NewFile()
	for i, row := range rows {
		s.Must(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), new(strings.Split(row, ","))))
	}
	s.Must(book.SetRowVisible("Sheet1", len(rows), false))
	content, err := book.WriteToBuffer()
	s.Must(err)
	s.write(name, content.String())
}

func TestAHiddenRowIsStillAPartner(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b, zone: us-central1-b, status: TERMINATED}, {name: c}]", func(s *stage) {
		const move = "migrate --from-file $DIR/fleet.xlsx --node-group prod"
		for _, hidden := range []string{"b,sql,us-central1-b", "b,sql,us-central1-f", "b,sql,,TBD", "b,sql,,,10.9.9.9"} {
			s.writeSheet("fleet.xlsx", "name,ha_group,zone,method,internal ip", "a,sql", hidden)
			s.do(4, move+" --zones us-central1-a").Gave("a=skipped")
		}
		s.Wrote("", "")
		s.writeSheet("fleet.xlsx", "name,ha_group,project", "a,sql", "b,other,TBD")
		s.do(0, "plan --from-file $DIR/fleet.xlsx --node-group prod")
		s.writeSheet("fleet.xlsx", "name,ha_group", "a,sql", "gone,sql")
		s.do(0, move).Gave("a=moved")
		s.writeSheet("fleet.xlsx", "name,ha_group", "a,sql", "c,sql")
		s.do(0, move+" c --no-ha-spread").Gave("a=unchanged c=moved")
	})
}

func TestAVMThatCannotBeReadMayBeAPartner(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, labels: {ha: sql}}, {name: alone}, {name: b, project: other, labels: {ha: sql}, status: TERMINATED}]
denied: [{project: other}]`, func(s *stage) {
		const move = "migrate --from-file $DIR/rows.csv --ha-group-label ha --node-group prod --skip-blocked"
		for _, zone := range []string{"us-central1-a", ""} {
			s.write("rows.csv", "name,project,zone\na,acme-prod,\nalone,acme-prod,\nb,other,"+zone+"\n")
			s.do(0, move).Found("a", "unchecked")
			s.Wrote("a", "")
			s.Is("alone", "RUNNING prod")
		}
		s.write("rows.csv", "name,project,ha_group\nalone,acme-prod,\na,acme-prod,sql\nb,other,sql\n")
		s.do(4, "migrate --from-file $DIR/rows.csv --node-group prod --skip-blocked").Gave("a=skipped alone=unchanged b=blocked")
		if r := s.do(0, "audit --projects acme-prod,other --filter name=alone --allow-unchecked"); !strings.Contains(r.Stdout, `"other"`) {
			t.Errorf("the audit does not name the project that it left out: %s", r.Stdout)
		}
	})
}
