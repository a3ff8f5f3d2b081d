package move

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// DescribeLaterStarts names some in a sentence.
func DescribeLaterStarts(laterStarts []plan.LaterStart) string {
	var names []string
	for _, laterStart := range laterStarts {
		if name := laterStart.Describe(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.List(names, 5)
}

// KeptRoomFinding is about room that is taken from stopped VMs and the like. Consent makes a warning of it.
func KeptRoomFinding(message, remedy string, isAccepted bool) diag.Finding {
	if isAccepted {
		return diag.New(diag.NoCapacity, diag.Warning, message, "Add nodes before the room is needed.").Accepted("--ignore-stopped-vms")
	}
	return diag.New(diag.NoCapacity, diag.Blocker, message, remedy+" Or pass --ignore-stopped-vms.").UnlessGiven("--ignore-stopped-vms")
}

// CrowdingFinding is for a move that would take room which others count on.
func CrowdingFinding(lost []plan.LaterStart, mayBuy, isAccepted bool) diag.Finding {
	remedy := "Add a node."
	if mayBuy {
		remedy = "Add a node; a new plan with --create-nodes N buys what is missing."
	}
	return KeptRoomFinding("With this move, "+DescribeLaterStarts(lost)+" would have no room to start.", remedy, isAccepted)
}

// LaterStartsUnread tells where a move may take room that is spoken for. It blocks if planning again could find out.
func LaterStartsUnread(snapshot *fleet.Snapshot, groups []fleet.Ref, consent plan.Consent) diag.Findings {
	for _, group := range groups {
		what := "which stopped VMs and autoscalers need room in group " + group.Name
		if err := snapshot.LaterStartsInDoubt[group]; err != nil && !consent.IgnoreStoppedVMs {
			return diag.MustCheck(what, err, fleet.RoleViewer, consent.AllowUnchecked)
		}
		if err := snapshot.LaterStartsUnread[group]; err != nil {
			findings := diag.NotChecked(what, err, fleet.RoleViewer)
			findings[0].Severity = diag.Note
			return findings
		}
	}
	return nil
}

var doubtfulFit = diag.Finding{Code: diag.FitNotGuaranteed, Severity: diag.Warning,
	Message: "The fit is tight, and depends on how Google picks a node: how it weighs vCPUs against memory, and which of equal nodes it takes.",
	Remedy:  "A VM that turns out to have no room is skipped, not stopped, unless an autoscaler adds a node. One more node, or a node for each row of a batch file, makes it certain."}

// AutoscaleFinding warns that a move counts on a node which is yet to be added.
func AutoscaleFinding(group fleet.Ref) diag.Finding {
	return diag.New(diag.WillAutoscale, diag.Warning,
		"The autoscaler of group "+group.Name+" has to add a node, which is billed, takes time and needs CPU quota.",
		"Raise the group's --min-nodes first to have the node ready in advance.")
}

func shortageFinding(shape fleet.Shape, s *placement.Shortage, hadChoice, mayBuy bool) diag.Finding {
	verdict := "The search found no fit for " + text.Count(s.Left, "VM") + ", though one may exist."
	// A proof covers only the groups and nodes that were chosen.
	if s.Certain && !hadChoice {
		verdict = text.Count(s.Left, "VM") + " cannot fit."
	}
	remedy := "Choose another node, or larger ones; `soletenant size` says which."
	if s.MoreNodes > 0 {
		remedy = fmt.Sprintf("%s in group %s would do. ", text.Count(s.MoreNodes, "more node"), s.Group.Name)
		if mayBuy {
			remedy += "A new plan with --create-nodes N buys what is missing. "
		}
		remedy += "Or pass --skip-blocked to move the VMs that fit."
	}
	return diag.Finding{Code: diag.NoCapacity, Severity: diag.Blocker, Remedy: remedy,
		Message: fmt.Sprintf("%s This one needs %s; %s.", verdict, shape.Describe(), s.Closest.Describe(shape))}
}
