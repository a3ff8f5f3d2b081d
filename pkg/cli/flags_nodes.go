package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// newNodeFlags say what new node groups are like, and how many nodes may be bought.
type newNodeFlags struct {
	plan.Buying
	spareNodes int
}

func policyInto(target *fleet.GroupPolicy) *flagValue {
	policy := choiceInto(target, "POLICY", fleet.DefaultPolicy, fleet.RestartInPlace, fleet.MigrateWithinGroup)
	asInGcloud := func(value string) error { return policy.set(strings.ReplaceAll(value, "-", "_")) }
	return &flagValue{kind: policy.kind, choices: policy.choices, set: asInGcloud}
}

func (n *newNodeFlags) declare(flags flagGroup) {
	flags.Var(parsedInto(&n.NodeType, "TYPE", fleet.ParseName), "node-type",
		"node type of new groups (default: the cheapest, or for your own licences the fewest cores)")
	flags.Var(policyInto(&n.Policy), "group-policy",
		"their maintenance policy: default, restart-in-place, or migrate-within-node-group, which holds nodes back")
	flags.Var(policyInto(&n.LicensePolicy), "byol-group-policy",
		"that of the groups for your own Windows Server licences (default: --group-policy if it keeps servers, else migrate-within-node-group)")
	flags.Var(countInto(&n.spareNodes), "spare-nodes", "each group must be able to empty its N fullest nodes; a holdback counts")
}

func (n *newNodeFlags) declareBuying(command *cobra.Command) {
	flags := under(command, "New nodes")
	flags.Var(countInto(&n.Limit), "create-nodes", "buy the fewest nodes that the VMs need, and at most N, in the groups of --node-group")
	n.declare(flags)
}

// buying is nil unless nodes may be bought.
func (n *newNodeFlags) buying(command *cobra.Command, sel request.Selection) (*plan.Buying, error) {
	if !command.Flags().Changed("create-nodes") {
		if stray := given(command, "node-type", "group-policy", "byol-group-policy"); len(stray) > 0 {
			return nil, diag.BadInput("%s is about new groups. Pass --create-nodes N as well, or leave it out.", stray[0])
		}
		return nil, nil
	}
	namesGroup := func(row request.Row) bool { return len(row.Want.NodeGroups) > 0 }
	if len(sel.Want.NodeGroups) == 0 && !slices.ContainsFunc(sel.Rows, namesGroup) {
		return nil, diag.BadInput("--create-nodes has to know which group to create or grow. Pass --node-group, with a name that may be new.")
	}
	return &n.Buying, nil
}
