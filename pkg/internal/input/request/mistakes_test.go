package request

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// These tests are about files that could be read otherwise than their authors see them.

func describeRows(content string) string {
	batch, err := ReadBatch(piped(content), plan.Want{})
	if err != nil {
		return err.Error()
	}
	var rows []string
	for _, row := range batch.Rows {
		rows = append(rows, strings.Join(strings.Fields(row.Name+" "+row.Zone+" "+row.Wave+" "+row.HAGroup), " "))
	}
	return strings.Join(rows, "; ")
}

func TestFilesAreReadAsTheyAreSeen(t *testing.T) {
	for content, want := range map[string]string{
		"wave,name\n# 1,a\n2,b\n":             "b 2",
		"wave,name\n#1,a\n,b\n":               "b",
		"owner,name\n# ann,a\nbob,b\n":        "b",
		",wave,name\n#,1,a\n,2,b\n":           "b 2",
		"ticket,name\n#12,a\n,b\n#13,c\n":     "a; b; c",
		"ticket,name\n#CHG-1,a\n#CHG-2,b\n":   "a; b",
		"owner,wave,name\n,# 1,a\n,2,b\n":     "b 2",
		"name,ha_group,HA Partner\na,sql,b\n": "a sql",
		"wave,name\n１,a\n":                    "a 1",
		`[{"name": "a", "ha_group": NaN}]`:    "a",
		"name,wave,ha_group\na,NaN,None\n":    "a",
		"NAME: a\nZONE: us-east1-b\nINTERNAL_IP: 10.0.0.2\n10.1.0.2\nEXTERNAL_IP: 34.1.2.3\n2600:1900:4000:0:0:0:0:0/96\nSTATUS: RUNNING\n": "a us-east1-b",
		" a\tus-east1-b\tSave $12 / mo\tweb-group\t10.0.0.2 (nic0)\n10.1.0.2 (nic1)\t\n\tSSH\nb\tus-east1-c\t\t\t10.0.0.3 (nic0)\t\tRDP\n":  "a us-east1-b; b us-east1-c",
		"Name\tZone\tInternal IP\tConnect\na\tus-east1-b\t10.0.0.2 (nic0)\n10.1.0.2 (nic1)\tSSH\n":                                          "a us-east1-b",
	} {
		if got := describeRows(content); got != want {
			t.Errorf("%q gave %q, want %q", content, got, want)
		}
	}
}

func TestARefusalNamesTheRealCause(t *testing.T) {
	for content, want := range map[string]string{
		"// the first wave\n[{\"name\": \"a\"}]\n":           "line 1: JSON and the other formats have no comments that begin with //",
		"[\n  // {\"name\": \"a\"},\n  {\"name\": \"b\"}\n]": "line 2: JSON and the other formats have no comments",
		"```json\n[{\"name\": \"a\"}]\n```\n":                "line 1: this is a Markdown fence",
		"no,name\n1,a\n#2,b\n":                               "line 3: the # could make this row a comment",
		"wave,name\n# 1,a\n":                                 "which are comments",
		"name,HA Pair\na,sql\nb,sql\n":                       "head it ha_group",
		"wave,name\n####,a\n":                                "a spreadsheet's error",
		"a\tus-east1-b\tprod\n":                              "no name column",
	} {
		if got := describeRows(content); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", content, got, want)
		}
	}
}

func TestARowThatContradictsItsVM(t *testing.T) {
	vm := &fleet.VM{
		Ref: fleet.Ref{Project: "acme-prod-471108", Zone: "us-east1-b", Name: "a"}, Status: fleet.Running, InternalIP: "10.0.0.2",
		Traits: fleet.Traits{MachineType: "n2-standard-4"}, Interfaces: []fleet.Interface{{Address: "10.0.0.2"}},
		ExternalIPs: []fleet.ExternalIP{{Address: "34.1.2.3"}},
	}
	const table = "NAME  ZONE        MACHINE_TYPE   PREEMPTIBLE  INTERNAL_IP  EXTERNAL_IP  STATUS\na     us-east1-b  %s               %s     %s     %s\n"
	for content, want := range map[string]string{
		fmt.Sprintf(table, "n2-standard-4", "10.0.0.2", "34.1.2.3", "RUNNING"):    "",
		fmt.Sprintf(table, "e2-standard-4", "10.0.0.2", "34.1.2.3", "RUNNING"):    "is of type n2-standard-4",
		fmt.Sprintf(table, "n2-standard-4", "10.9.0.2", "34.1.2.3", "RUNNING"):    "has the internal address 10.0.0.2",
		fmt.Sprintf(table, "n2-standard-4", "10.0.0.2", "34.9.9.9", "RUNNING"):    "external address",
		fmt.Sprintf(table, "n2-standard-4", "10.0.0.2", "        ", "TERMINATED"): "is running",
		"a us-east1-b 10.9.0.2\n":                                    "has the internal address",
		"name,Project Name\na,acme-dev\n":                            `its project is "acme-dev"`,
		"name,Project Name\na,Acme Prod\n":                           "",
		"name,Project Name\na,acme-prod-4711\n":                      "its project is",
		"name,status\na,Stopped\n":                                   "is running",
		"a\tus-east1-b\t\n10.9.0.2 (nic0)\tSSH\n":                    "has the internal address",
		"name,networkInterfaces[0].networkIP\na,10.9.0.2\n":          "has the internal address",
		"name,region\na,europe-west1\n":                              "is in us-east1-b",
		"name,region,status\na,EMEA,approved\n":                      "",
		"name,machine_type,new_machine_series\na,e2-standard-4,n2\n": "",
		"name,project,machine_type\na,acme-prod-471108,e2-small\n":   "",
	} {
		batch, err := ReadBatch(piped(content), plan.Want{})
		if err == nil {
			err = batch.Rows[0].Contradiction(vm, false)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
