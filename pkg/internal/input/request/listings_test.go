package request

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

const (
	assetPrefix = "//compute.googleapis.com/projects/p/zones/us-east1-b"
	inZone      = "/us-east1-b/app-1 flag; /us-east1-b/db-1 flag"
	inProject   = "p/us-east1-b/app-1 flag; p/us-east1-b/db-1 flag"
)

// forBoth repeats a piece of a listing for two VMs.
func forBoth(piece string) string {
	return strings.ReplaceAll(piece, "@vm", "app-1") + strings.ReplaceAll(piece, "@vm", "db-1")
}

const cloudShellBlock = "NAME: @vm\nZONE: us-east1-b\nMACHINE_TYPE: custom (n2, 4 vCPU, 8.00 GiB)\nPREEMPTIBLE: \nSTATUS: RUNNING\n"

var listings = map[string]struct{ content, want string }{
	"Cloud Shell":                  {forBoth(cloudShellBlock + "\n"), inZone},
	"Cloud Shell, no empty lines":  {forBoth(cloudShellBlock), inZone},
	"Cloud Shell, with its prompt": {"me@cloudshell:~ (p)$ gcloud compute instances list\n" + forBoth(cloudShellBlock+"\n") + "me@cloudshell:~ (p)$ ", inZone},
	"Cloud Shell, one VM":          {strings.ReplaceAll(cloudShellBlock, "@vm", "app-1"), "/us-east1-b/app-1 flag"},
	"table, zone first":            {"ZONE        STATUS   NAME\n" + forBoth("us-east1-b  RUNNING  @vm\n"), inZone},
	"table, no heading":            {forBoth("@vm  us-east1-b  n2-standard-4  true  10.0.0.2  34.1.2.3  RUNNING\n"), inZone},
	"box":                          {"┌──────────┐\n│   VMs    │\n├────┬─────┤\n│  NAME  │  ZONE  │\n├────┼─────┤\n" + forBoth("│ @vm  │ us-east1-b │\n") + "└────┴─────┘\n", inZone},
	"box in ASCII":                 {"+----+----+\n|  NAME  |  ZONE  |\n+----+----+\n" + forBoth("| @vm  | us-east1-b |\n+----+----+\n"), inZone},
	"value, any order":             {forBoth("us-east1-b\tTERMINATED\t@vm\t2755518519645435621\t2026-11-26T15:46:21.644-08:00\t10.0.0.5;10.0.0.6\tFalse\n"), inZone},
	"csv, no heading":              {forBoth("us-east1-b,@vm,\"custom (n2, 4 vCPU, 8.00 GiB)\"\n"), inZone},
	"csv of links":                 {"self_link,status\n" + forBoth(link+"/instances/@vm,RUNNING\n"), inProject},
	"list":                         {forBoth(" - name: @vm\n   selfLink: " + link + "/instances/@vm\n"), inProject},
	"flattened":                    {forBoth("---\ndisks[0].boot:  True\nname:           @vm\nselfLink:       " + link + "/instances/@vm\n"), inProject},
	"JSON Lines":                   {forBoth(`{"name": "@vm", "zone": "us-east1-b"}` + "\n"), inZone},
	"JSON listings, joined":        {forBoth(`[{"name": "@vm", "zone": "` + link + `"}]` + "\n"), inProject},
	"assets": {forBoth("---\nassetType: compute.googleapis.com/Instance\nlabels:\n  node: x\nname: " + assetPrefix + "/instances/@vm\nproject: projects/42\n" +
		"---\nassetType: compute.googleapis.com/Disk\nname: " + assetPrefix + "/disks/@vm\n"), inProject},
	"assets by name":         {forBoth(assetPrefix + "/instances/@vm\n" + assetPrefix + "/disks/@vm\n"), inProject},
	"assets by display name": {"display_name,project,location\n" + forBoth("@vm,projects/42,us-east1-b\n"), "42/us-east1-b/app-1 flag; 42/us-east1-b/db-1 flag"},
	"our nodes": {
		"project,zone,node_group,node,free_cpus,instances\nhosts,us-east1-b,gold,gold-1,8,app-1 projects/p/zones/us-east1-b/instances/db-1\n",
		"hosts/us-east1-b/app-1 flag; p/us-east1-b/db-1 flag",
	},
	"a machine type's URL":                {forBoth("---\nmachineType: " + link + "/machineTypes/n2-standard-4\nname: @vm\n"), inProject},
	"a disk's URL":                        {forBoth("@vm\t2026-11-26\t" + link + "/disks/boot\n"), inProject},
	"links cut to their scope":            {forBoth("us-east1-b/instances/@vm\n"), inZone},
	"Cloud Shell, with a target typed in": {"NAME: app-1\n\nNODE_GROUP: gold\nNAME: db-1\n", "//app-1 flag; //db-1 gold"},
	"flat YAML, with null":                {forBoth("---\nselfLink: " + link + "/instances/@vm\nnode_group: null\nwave: ~\n"), inProject},
	"assets with their parent":            {forBoth(assetPrefix + "/instances/@vm\t//cloudresourcemanager.googleapis.com/projects/p\n"), inProject},
	"a location in capitals":              {"name,location\n" + forBoth("@vm,US-EAST1-B\n"), inZone},
	"a wave with an exponent":             {"name,wave\napp-1,1.0e+01\n", "//app-1 flag 10"},
}

func TestListings(t *testing.T) {
	for name, listing := range listings {
		if got, err := parse(listing.content); got != listing.want || err != nil {
			t.Errorf("%s:\ngot  %s (%v)\nwant %s", name, got, err, listing.want)
		}
	}
}

func TestAFaultOfTheWholeFileIsOneMessage(t *testing.T) {
	for content, want := range map[string]string{
		"Server,Owner,Site\n" + forBoth("@vm,ann,east\n"):   `line 1: there is no name column, only "Server", "Owner", "Site"`,
		forBoth(`{"host": "@vm", "site": "east"}` + "\n"):   `line 1: there is no name column, only "host", "site"`,
		forBoth("@vm\tgold\n"):                              `there is no name column, only "app-1", "gold"`,
		"Name,Target,\n,Node group,Wave\napp-1,gold,1\n":    "line 2: the header goes on",
		"name,wave\napp-1,1\ndb-1,#REF!\n":                  `line 3: wave is "#REF!", a spreadsheet's error`,
		"{\"name\": \"app-1\"}\n{\"name\": \"db-1\",,}\n":   "line 2: not valid JSON",
		"name,note\napp-1," + strings.Repeat("x", 2<<20):    "line 2: the row is longer than the limit",
		"\xd0\xcf\x11\xe0 is how an .xls workbook begins\n": "old .xls workbook",
	} {
		if _, err := parse(content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got %v, want only %q", content, err, want)
		}
	}
}

func TestALineWithoutHeadingsIsNotGuessedAt(t *testing.T) {
	for _, line := range []string{
		"web-1 node_group=prod min_node_cpus=2",
		"web-1,us-central1-a,n2-highmem-nodes",
		"n2-highmem-db,us-central1-a,prod",
		"us-central1-a/web-1,us-central1-b/web-1",
		link + "/instances/web-1 projects/q/zones/us-east1-b/instances/web-1",
		"name,DisplayName\n,web-1\n",
	} {
		if got, err := parse(line); err == nil {
			t.Errorf("%q was read as %s", line, got)
		}
	}
}

func TestOtherAssetsAreLeftOutWithANote(t *testing.T) {
	batch, err := ReadBatch(piped(listings["assets"].content), plan.Want{})
	if err != nil || len(batch.Notes) != 1 || !strings.Contains(batch.Notes[0], "2 resources besides VMs") {
		t.Errorf("got %q (%v)", batch.Notes, err)
	}
}

func TestAnAffinityFileOfAliasesIsRefusedUnexpanded(t *testing.T) {
	content := "- &a {key: k, operator: IN, values: [" + strings.Repeat("v,", 4000) + "]}\n" + strings.Repeat("- *a\n", 4000)
	if _, err := ParseAffinities(File{Name: "f", Text: content}); err == nil || !strings.Contains(err.Error(), "added by aliases") {
		t.Errorf("got %v", err)
	}
}

func TestALongYAMLListKeepsItsLineNumbers(t *testing.T) {
	const rows = 1500
	var content strings.Builder
	for i := range rows {
		fmt.Fprintf(&content, "- name: vm-%d\n  disks:\n  - %s\n", i, strings.Repeat("x", 3000))
	}
	batch, err := ReadBatch(piped("# mine\n---\n"+content.String()), plan.Want{})
	if err != nil || len(batch.Rows) != rows || batch.Rows[rows-1].Line != 3*rows {
		t.Fatalf("got %d rows (%v)", len(batch.Rows), err)
	}
}
