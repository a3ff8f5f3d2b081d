package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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
	SchemaVersion int                 `json:"schemaVersion"`
	Time          time.Time           `json:"time"`
	Caller        string              `json:"caller"`
	Endpoint      string              `json:"endpoint"`
	Passed        bool                `json:"passed"`
	Instances     []auditedVM         `json:"instances"`
	NodeGroups    []plan.AuditedGroup `json:"nodeGroups"`
	Licenses      []plan.LicenseUse   `json:"coresByLicense"`
	LicensedCores int                 `json:"currentLicensedCores"`
	// With a period, Licenses covers that, and LicensesNow is as of today.
	Period         *plan.AuditedPeriod `json:"period,omitempty"`
	LicensesNow    []plan.LicenseUse   `json:"currentCoresByLicense,omitempty"`
	UnreadProjects []string            `json:"unreadProjects,omitempty"`
	Findings       diag.Findings       `json:"findings,omitempty"`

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
		LicensedCores: audit.LicensedCores, Period: audit.Period, UnreadProjects: audit.UnreadProjects,
		Findings: audit.Findings, audit: audit,
	}
	if r.Period != nil {
		r.Licenses, r.LicensesNow = r.Period.Licenses, audit.Licenses
	}
	for i, vm := range audit.Instances {
		listed := listVM(vm.LabelledEntry)
		r.Instances[i] = auditedVM{LabelledEntry: vm.LabelledEntry, Tenancy: listed.Tenancy, SelfLink: listed.SelfLink, Cores: vm.Cores}
	}
	return &Document{
		title: "Audit", event: "audit", data: marshal(r), records: r.records, sections: r.sections,
		rows:    rowSource{lists: []string{"instances"}, fields: fieldsOf[auditedVM]()},
		summary: ifMany(len(r.Instances), r.largeAuditSections),
	}
}

// records repeat what is about the whole audit in each row, so that any row is evidence by itself.
func (r *auditResult) records() [][]string {
	ofGroups := map[fleet.Ref][]string{}
	for _, group := range r.NodeGroups {
		for _, f := range group.Findings {
			ofGroups[group.Ref] = append(ofGroups[group.Ref], string(f.Code))
		}
	}
	records := [][]string{batchHeader(
		"tenancy", "licenses", "current_physical_cores", "current_cores_by_license", "audited_at", "audited_by", "audited_as", "group_findings",
		"period_from", "period_cores_by_license",
	)}
	for i := range r.Instances {
		vm := &r.Instances[i]
		var groupFindings []string
		for _, group := range vm.Room.Groups {
			groupFindings = append(groupFindings, ofGroups[group]...)
		}
		var periodFrom, periodCores string
		if r.Period != nil {
			periodFrom, periodCores = r.Period.From.Format(time.RFC3339), coresByLicense(vm.Licenses, r.Period.Licenses)
		}
		records = append(records, batchRecord(&vm.Entry, vm.Tenancy, licenseNames(vm.Licenses, " "),
			numberCellIfKnown(vm.Cores).Text, coresByLicense(vm.Licenses, r.audit.Licenses), r.Time.Format(time.RFC3339), r.Caller,
			worstOf(vm.Findings), strings.Join(groupFindings, " "), periodFrom, periodCores))
	}
	return records
}

func coresByLicense(licenses []fleet.Link, uses []plan.LicenseUse) string {
	var words []string
	for _, license := range licenses {
		cores := "unknown"
		at := slices.IndexFunc(uses, func(use plan.LicenseUse) bool { return use.License == license })
		if at >= 0 && (uses[at].Cores > 0 || uses[at].Uncounted == 0) {
			cores = strconv.Itoa(uses[at].Cores)
			if uses[at].Uncounted > 0 {
				cores += "+"
			}
		}
		words = append(words, license.Name()+"="+cores)
	}
	return strings.Join(words, " ")
}

// asPlan has the VMs as entries, for the tables and findings that a plan has too.
func (r *auditResult) asPlan() *plan.Plan {
	p := &plan.Plan{}
	for i := range r.Instances {
		p.Instances = append(p.Instances, r.Instances[i].Entry)
	}
	return p
}

func (r *auditResult) sections(review bool) []section {
	p := r.asPlan()
	if review {
		return slices.Concat(r.summary(review), r.concerns(p), r.vms(p, review), r.cores())
	}
	// A terminal has no room for a review's columns, and evidence must not give way.
	return slices.Concat(r.vms(p, review), r.servers(), r.licenses(newLabeller(p.Instances)), r.cores(), r.concerns(p), r.summary(review))
}

// largeAuditSections have the counts of cores, without the servers behind them.
func (r *auditResult) largeAuditSections() []section {
	p := r.asPlan()
	counts := slices.DeleteFunc(r.cores(), func(s section) bool { return s.Heading == "" })
	sections := slices.Concat(r.vms(p, false), counts, r.concerns(p), []section{stoppedLine(p)}, r.summary(false))
	sections[len(sections)-1].Text = []string{seeDetails}
	return sections
}

func (r *auditResult) summary(review bool) []section {
	return []section{{Heading: "Summary", Opening: review, Facts: []fact{
		{"Result", r.verdict()}, {"Time", stamp(r.Time)}, {"Caller", r.Caller},
	}}}
}

func (r *auditResult) concerns(p *plan.Plan) []section {
	findings := groupFindings(p)
	findings.add("the selection", r.Findings...)
	for _, group := range r.NodeGroups {
		findings.add("group "+group.Zone+"/"+group.Name, group.Findings...)
	}
	return findings.section("Findings", diag.Blocker, diag.Warning)
}

func (r *auditResult) vms(p *plan.Plan, review bool) []section {
	columns := []column{{Name: "STATUS", Spare: true}, {Name: "AUDIT", Toned: true}, {Name: "NODE"}}
	if review {
		columns = append(columns, column{Name: "SERVER ID"}, column{Name: "LICENCES"})
	}
	return []section{{Heading: "VMs", Table: vmTable(p, columns, func(i int) []cell {
		vm := &r.Instances[i]
		return textCells(string(vm.Status), worstOf(vm.Findings), vm.Node, vm.ServerID, licenseNames(vm.Licenses, ", "))[:len(columns)]
	})}}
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
	now := section{Heading: "Physical cores in use, by licence", Table: coresTable(r.audit.Licenses)}
	if r.LicensedCores > 0 {
		now.Text = []string{fmt.Sprintf("The VMs whose licences are counted by cores may come to use %d, "+
			"on all the nodes that their affinities allow.",
			r.LicensedCores)}
	}
	if r.Period == nil {
		return []section{now}
	}
	since := "since " + r.Period.From.Format(time.DateOnly)
	now.Text = append(now.Text, "That is today. What follows is "+since+".")
	period := section{Heading: "Physical cores used " + since + ", by licence", Table: coresTable(r.Period.Licenses), Text: r.Period.Notes}
	for _, license := range r.Period.Unknown {
		period.Table.add(textCells(license.Name(), "", "", "not known", "not known")...)
	}
	sections := []section{now, period}
	// The user's own come first, since those are what the period is asked for.
	for _, isOwn := range []bool{true, false} {
		for _, use := range r.Period.Licenses {
			if isOwn == (use.Terms == plan.BroughtAlong) {
				sections = append(sections, serversUsed(use, since)...)
			}
		}
	}
	return sections
}

// serversUsed names the licence in a line of its own, which leaves a terminal room for the table.
func serversUsed(use plan.LicenseUse, since string) []section {
	if len(use.Servers) == 0 {
		return nil
	}
	t := &table{Columns: []column{{Name: "SERVER ID"}, {Name: "CORES"}, {Name: "FIRST USED"}, {Name: "LAST USED"}, {Name: "NODE TODAY"}}}
	for _, server := range use.Servers {
		t.add(textCell(server.ServerID), numberCellIfKnown(server.Cores),
			textCell(server.First.Format(time.DateOnly)), textCell(server.Last.Format(time.DateOnly)), textCell(server.Node))
	}
	return []section{{Text: []string{"Servers of " + licenseLabel(use.License) + ", " + since + ":"}}, {Table: t}}
}

func licenseLabel(license fleet.Link) string {
	if license == plan.OfDeletedVMs {
		return "unknown (deleted VMs)"
	}
	return license.Name()
}

func coresTable(uses []plan.LicenseUse) *table {
	t := &table{Columns: []column{{Name: "LICENCE"}, {Name: "TERMS"}, {Name: "VMs"}, {Name: "SERVERS"}, {Name: "PHYSICAL CORES"}}}
	for _, use := range uses {
		t.add(textCell(licenseLabel(use.License)), textCell(use.Terms), numberCell(use.VMs), numberCell(use.Nodes),
			coresCell(use.Cores, use.Uncounted))
	}
	return t
}
