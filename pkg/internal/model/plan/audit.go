package plan

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Audit is what was found of some VMs and their node groups, at one moment.
type Audit struct {
	Time time.Time
	// Caller is empty if the credentials do not say whose they are.
	Caller     string
	Endpoint   string
	Instances  []AuditedVM
	NodeGroups []AuditedGroup
	// Licenses are as of now. LicensedCores are those of all the nodes that the licences which are counted by cores may run on.
	Licenses      []LicenseUse
	LicensedCores int
	// Period is nil unless one was asked for.
	Period *AuditedPeriod
	// UnreadProjects were asked for, and denied the read.
	UnreadProjects []string
	// Findings are about the selection as a whole.
	Findings diag.Findings
}

// AuditedPeriod is what the logs add, from some time until the audit's.
type AuditedPeriod struct {
	From time.Time `json:"from"`
	// Licenses lacks those that are in Unknown, since a log that they depend on could not be read.
	Licenses []LicenseUse `json:"-"`
	Unknown  []fleet.Link `json:"unknownLicenses,omitempty"`
	// IsComplete is set if every log was read, and the cores of every server are known.
	IsComplete bool     `json:"complete"`
	Notes      []string `json:"notes,omitempty"`
}

// AuditedVM is a VM with the audit's findings.
type AuditedVM struct {
	LabelledEntry
	// Cores are those of its physical server; 0 if it is on none, or they are not known.
	Cores int
}

// AuditedGroup is a node group with the audit's findings.
type AuditedGroup struct {
	fleet.Ref
	NodeType   string            `json:"nodeType"`
	Policy     fleet.GroupPolicy `json:"maintenancePolicy"`
	Nodes      int               `json:"nodes"`
	EmptyNodes []string          `json:"emptyNodes"`
	// MonthlyEmpty is the list price of those; 0 if it is not known.
	MonthlyEmpty float64       `json:"monthlyEmpty"`
	Findings     diag.Findings `json:"findings"`
}

// LicenseUse counts the physical servers on which the selected VMs with one licence run.
type LicenseUse struct {
	License fleet.Link `json:"license"`
	// Terms is empty for a licence that is not known to cost anything.
	Terms     LicenseTerms `json:"terms,omitempty"`
	VMs       int          `json:"vms"`
	Nodes     int          `json:"nodes"`
	ServerIDs []string     `json:"serverIds"`
	Cores     int          `json:"physicalCores"`
	// Uncounted is how many of the nodes are of a type whose cores are not known.
	Uncounted int `json:"uncountedNodes,omitempty"`
	// Servers is set for a period.
	Servers []ServerUse `json:"servers,omitempty"`
}

// OfDeletedVMs stands for the licences of VMs that have gone, which no log has.
const OfDeletedVMs fleet.Link = "unknown"

// ServerUse is a physical server that a licence has been on within a period.
type ServerUse struct {
	ServerID string `json:"serverId"`
	// Node is set if the server is one today. The type and the cores are absent if they are not known.
	Node     string    `json:"currentNode,omitempty"`
	NodeType string    `json:"nodeType,omitempty"`
	Cores    int       `json:"physicalCores,omitempty"`
	First    time.Time `json:"firstUsed"`
	Last     time.Time `json:"lastUsed"`
}

// LicenseTerms says who is paid for a licence.
type LicenseTerms string

const (
	PayAsYouGo   LicenseTerms = "pay-as-you-go"
	BroughtAlong LicenseTerms = "your-own"
)

func (a *Audit) Count(severity diag.Severity) (count int) {
	add := func(findings diag.Findings) {
		for _, f := range findings {
			if f.Severity == severity {
				count++
			}
		}
	}
	add(a.Findings)
	for i := range a.Instances {
		add(a.Instances[i].Findings)
	}
	for i := range a.NodeGroups {
		add(a.NodeGroups[i].Findings)
	}
	return count
}

// Labelled is the entry of a listing. vm is nil if it does not exist.
func Labelled(entry Entry, vm *fleet.VM) LabelledEntry {
	listed := LabelledEntry{Entry: entry}
	if vm != nil {
		listed.Labels = vm.Labels
		for _, license := range vm.Licenses {
			listed.Licenses = append(listed.Licenses, license.Path())
		}
	}
	return listed
}

// AuditForecast is what an audit would say once a plan has run, if every VM lands where it is expected.
type AuditForecast struct {
	Passes   bool           `json:"passes"`
	Failures []AuditFailure `json:"failures,omitempty"`
}

// AuditFailure is one kind of blocker that the audit would find.
type AuditFailure struct {
	Code diag.Code   `json:"code"`
	VMs  []fleet.Ref `json:"instances"`
}
