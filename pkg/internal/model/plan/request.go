package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file has what a planner is asked, and what it asks to have read.

// Subject is one VM to plan for.
type Subject struct {
	fleet.Ref
	Want     Want
	Stage    int
	Wave     string
	WaveRank int
	// HAGroup names the set of partners that the user has declared for it. PartnerSets has that and any others.
	HAGroup          string
	PartnerSets      PartnerSets
	TerraformAddress string
	// Where starts a message about the line of a file that asked for the VM.
	Where string
	// Elsewhere lists, for a VM that does not exist, the zones that have one of its name.
	Elsewhere []string
	// Prior is the approved entry that is being checked again, or rolled back.
	Prior *Entry
	// Owed is the power state to return the VM to, if a run left it in mid-move.
	Owed fleet.Status
	// MovedAt is when the run that is being rolled back last wrote to the VM.
	MovedAt time.Time
	// Objections block the VM if it has to move. Findings apply even if it is as asked.
	Objections, Findings diag.Findings

	// Eviction is set for a VM that is to leave its node.
	Eviction *Eviction
	// Pinned is set if the run has seen it with its pin, and HasLeft if it needs no more than that taken off.
	Pinned, HasLeft bool
	// Unpins is set where a rollback takes such a pin off, and UnpinsMove if the run has seen that move a VM.
	Unpins, UnpinsMove bool

	// NamedGroups are the node groups as the user gave them, if nodes may be bought. Want then has the related ones too.
	NamedGroups []string
	// IsLicensed is set, with NamedGroups, if it has a licence that is counted by cores. Such VMs get groups of their own.
	IsLicensed bool
	// HasNoGroup is set if no group exists or will be bought for the VM. Its Objections say why, unless its own findings do.
	HasNoGroup bool
}

// Missing blocks a subject that does not exist, or could not be read.
func (s Subject) Missing(snapshot *fleet.Snapshot) diag.Finding {
	if err := snapshot.Unread[s.Ref]; err != nil {
		return UnreadFinding(err)
	}
	finding := NotFoundFinding()
	if len(s.Elsewhere) > 0 {
		finding.Message = fmt.Sprintf("There is no such VM in %s, but there is one in %s.",
			cmp.Or(s.Zone, "the zones given"), strings.Join(s.Elsewhere, " and "))
		finding.Remedy = "If that is the one, write ZONE/NAME, or add a zone column. A bare name means gcloud's default zone."
	}
	return finding
}

// Purpose says how subjects relate to their prior entries.
type Purpose int

const (
	// Fresh plans from what the user asked.
	Fresh Purpose = iota
	// Recheck holds each VM to its prior entry.
	Recheck
	// Reverse undoes each prior entry.
	Reverse
	// Eligibility asks whether each VM could move to any nodes.
	Eligibility
)

// Request is everything that a plan depends on besides the snapshot.
type Request struct {
	Purpose  Purpose
	Subjects []Subject
	// ForRun makes missing permissions block; a dry run only warns of them.
	ForRun bool
	// SkipsEstimate saves the time for that, in a plan that will not be shown.
	SkipsEstimate bool
	// Header supplies the plan's endpoint, pace, hooks, reason and partners, and the nodes to be bought or emptied.
	Header Plan

	// Buy is set until the purchases have been chosen.
	Buy *Buying
	// SpareNodes is how many of its fullest nodes each target group of a fresh plan must be able to empty.
	SpareNodes int
	// AutoscalerLimits has the most nodes of each autoscaled group that the plan grows itself. It does not count on those autoscalers.
	AutoscalerLimits map[fleet.Ref]int
	// BlocksForGood is set if no later command of the run will take up a VM that this plan blocks.
	BlocksForGood bool
	// BoughtBefore has the groups in which an earlier partial apply has made its purchase, and that have shrunk since.
	BoughtBefore map[fleet.Ref]bool
}

// Buying is the user's consent to buy nodes.
type Buying struct {
	// Limit is the most nodes in all.
	Limit int
	// NodeType and Policy are for new groups. Empty, they are the cheapest, and that of the group named.
	NodeType string
	Policy   fleet.GroupPolicy
	// LicensePolicy is for the new groups of licences that are counted by cores. It may be empty too.
	LicensePolicy fleet.GroupPolicy
}

// PolicyAskedForLicenses is empty if the user has given none, or only one for all groups that does not keep servers.
func (b Buying) PolicyAskedForLicenses() fleet.GroupPolicy {
	if b.LicensePolicy == "" && b.Policy.KeepsServers() {
		return b.Policy
	}
	return b.LicensePolicy
}

// Needs are the reads that depend on which VMs turn out to move, and how.
type Needs struct {
	// Permissions lists the VMs on which the caller's are to be tested.
	Permissions []fleet.Ref
	// Addresses has, by region, the name of one address that is to be reserved there.
	Addresses map[fleet.Place]string
	Quotas    []fleet.Place
	// VMs are others to be read.
	VMs []fleet.Ref
	// Targets are the nodes whose room is taken, which others may be counting on.
	Targets []Target
}

// Target is the nodes that some affinities choose for the VMs of a project's zone.
type Target struct {
	Zone       fleet.Place
	Affinities fleet.Affinities
}

type Auditing struct {
	Subjects []Subject
	Sets     Sets
	// Groups are audited besides those that the subjects use.
	Groups []fleet.Ref
	// Unlisted says, by group, why some VMs that were asked for may be missing.
	Unlisted map[fleet.Ref]error
	// UnreadProjects denied the read, and were left out by consent.
	UnreadProjects []string
	AllowUnchecked bool
	// History is nil unless a period was asked for.
	History *fleet.ServerHistory
}

func RefsOf(subjects []Subject) []fleet.Ref {
	refs := make([]fleet.Ref, len(subjects))
	for i := range subjects {
		refs[i] = subjects[i].Ref
	}
	return refs
}
