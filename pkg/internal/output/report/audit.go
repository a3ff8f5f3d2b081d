package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

type auditedVM struct {
	plan.LabelledEntry
	Tenancy  string `json:"tenancy"`
	SelfLink string `json:"selfLink,omitempty"`
	Cores    int    `json:"physicalCores,omitempty"`
}

type auditResult struct {
	SchemaVersion  int                 `json:"schemaVersion"`
	Time           time.Time           `json:"time"`
	Caller         string              `json:"caller"`
	Endpoint       string              `json:"endpoint"`
	Passed         bool                `json:"passed"`
	Instances      []auditedVM         `json:"instances"`
	NodeGroups     []plan.AuditedGroup `json:"nodeGroups"`
	Licenses       []plan.LicenseUse   `json:"coresByLicense"`
	UnreadProjects []string            `json:"unreadProjects,omitempty"`

	audit *plan.Audit
}

// unnamedCaller stands where a bare token does not say whose it is.
const unnamedCaller = "an unnamed caller"

// Audit reports an audit.
func Audit(audit *plan.Audit) *Document {
	r := &auditResult{
		SchemaVersion: SchemaVersion, Time: audit.Time.Truncate(time.Second), Caller: cmp.Or(audit.Caller, unnamedCaller),
		Endpoint: audit.Endpoint, Passed: audit.Count(diag.Blocker) == 0,
		Instances: make([]auditedVM, len(audit.Instances)), NodeGroups: audit.NodeGroups, Licenses: audit.Licenses,
		UnreadProjects: audit.UnreadProjects, audit: audit,
	}
	for i, vm := range audit.Instances {
		listed := listVM(vm.LabelledEntry)
		r.Instances[i] = auditedVM{LabelledEntry: vm.LabelledEntry, Tenancy: listed.Tenancy, SelfLink: listed.SelfLink, Cores: vm.Cores}
	}
	return &Document{
		title: "Audit", event: "audit", data: marshal(r), records: r.records, sections: r.sections,
		rows: rowSource{lists: []string{"instances"}, fields: fieldsOf[auditedVM]()},
	}
}

// records repeat what is about the whole audit in each row, so that any row is evidence by itself.
func (r *auditResult) records() [][]string {
	cores := map[fleet.Link]int{}
	for _, use := range r.Licenses {
		cores[use.License] = use.Cores
	}
	ofGroups := map[fleet.Ref][]string{}
	for _, group := range r.NodeGroups {
		for _, f := range group.Findings {
			ofGroups[group.Ref] = append(ofGroups[group.Ref], string(f.Code))
		}
	}
	records := [][]string{batchHeader(
		"tenancy", "licenses", "current_physical_cores", "current_cores_by_license", "audited_at", "audited_by", "audited_as", "group_findings",
	)}
	for i := range r.Instances {
		vm := &r.Instances[i]
		var byLicense, groupFindings []string
		for _, group := range vm.Room.Groups {
			groupFindings = append(groupFindings, ofGroups[group]...)
		}
		for _, license := range vm.Licenses {
			byLicense = append(byLicense, fmt.Sprint(license.Name(), "=", cores[license]))
		}
		records = append(records, batchRecord(&vm.Entry, vm.Tenancy, licenseNames(vm.Licenses, " "),
			numberCellIfKnown(vm.Cores).Text, strings.Join(byLicense, " "), r.Time.Format(time.RFC3339), r.Caller,
			worstOf(vm.Findings), strings.Join(groupFindings, " ")))
	}
	return records
}

func (r *auditResult) sections(review bool) []section {
	p := &plan.Plan{}
	for i := range r.Instances {
		p.Instances = append(p.Instances, r.Instances[i].Entry)
	}
	findings := groupFindings(p)
	for _, group := range r.NodeGroups {
		findings.add("group "+group.Zone+"/"+group.Name, group.Findings...)
	}
	concerns := findings.section("Findings", diag.Blocker, diag.Warning)
	summary := []section{{Heading: "Summary", Opening: review, Facts: []fact{
		{"Result", r.verdict()}, {"Time", stamp(r.Time)}, {"Caller", r.Caller},
	}}}
	columns := []column{{Name: "STATUS", Spare: true}, {Name: "AUDIT", Toned: true}, {Name: "NODE"}}
	if review {
		columns = append(columns, column{Name: "SERVER ID"}, column{Name: "LICENCES"})
	}
	vms := []section{{Heading: "VMs", Table: vmTable(p, columns, func(i int) []cell {
		vm := &r.Instances[i]
		return textCells(string(vm.Status), worstOf(vm.Findings), vm.Node, vm.ServerID, licenseNames(vm.Licenses, ", "))[:len(columns)]
	})}}
	if review {
		return slices.Concat(summary, concerns, vms, r.cores())
	}
	// A terminal has no room for these columns, and evidence must not give way.
	return slices.Concat(vms, r.servers(), r.licenses(newLabeller(p.Instances)), r.cores(), concerns, summary)
}

func worstOf(findings diag.Findings) string {
	for _, severity := range []diag.Severity{diag.Blocker, diag.Warning} {
		if slices.ContainsFunc(findings, func(f diag.Finding) bool { return f.Severity == severity }) {
			return string(severity)
		}
	}
	return "ok"
}

func (r *auditResult) verdict() string {
	word := "FAILED"
	if r.Passed {
		word = "Passed"
	}
	return fmt.Sprintf("%s, with %s and %s in %s and %s.", word, text.Count(r.audit.Count(diag.Blocker), "blocker"),
		text.Count(r.audit.Count(diag.Warning), "warning"), text.Count(len(r.Instances), "VM"), text.Count(len(r.NodeGroups), "node group"))
}

func (r *auditResult) servers() []section {
	t := &table{Columns: []column{{Name: "NODE"}, {Name: "ZONE"}, {Name: "SERVER ID"}, {Name: "CORES"}}}
	onNodes := slices.DeleteFunc(slices.Clone(r.Instances), func(vm auditedVM) bool { return vm.Node == "" })
	for _, vms := range gather(onNodes, func(vm auditedVM) fleet.Ref { return vm.NodeRef(vm.Before, vm.Node) }) {
		t.add(textCell(vms[0].Node), textCell(vms[0].Zone), textCell(vms[0].ServerID), numberCellIfKnown(vms[0].Cores))
	}
	slices.SortStableFunc(t.Rows, func(a, b []cell) int { return fleet.CompareNames(a[0].Text, b[0].Text) })
	return []section{{Table: t}}
}

func (r *auditResult) licenses(names labeller) []section {
	const heading = "licences"
	licenses := &grouper{}
	for i := range r.Instances {
		for _, license := range r.Instances[i].Licenses {
			licenses.add(names.label(&r.Instances[i].Entry), diag.Finding{Severity: heading, Message: license.Name()})
		}
	}
	return licenses.section("", heading)
}

func (r *auditResult) cores() []section {
	t := &table{Columns: []column{{Name: "LICENCE"}, {Name: "TERMS"}, {Name: "VMs"}, {Name: "SERVERS"}, {Name: "PHYSICAL CORES"}}}
	for _, use := range r.Licenses {
		cores := numberCell(use.Cores)
		if use.Uncounted > 0 {
			cores.Text += " and " + text.Count(use.Uncounted, "server") + " not known"
		}
		t.add(textCell(use.License.Name()), textCell(use.Terms), numberCell(use.VMs), numberCell(use.Nodes), cores)
	}
	return []section{{Heading: "Physical cores in use, by licence", Table: t}}
}
