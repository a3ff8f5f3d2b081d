package controllers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// LongestPoolName is GKE's limit.
const LongestPoolName = 39

// PoolFacts is what was read about a pool and its cluster.
type PoolFacts struct {
	Cluster *fleet.Cluster
	// Copy is nil until it has been created.
	Pool, Copy *fleet.Pool
	// Nodes are those of the pool that would be drained, or why kubectl cannot show them.
	Nodes fleet.Reading[[]fleet.KubeNode]
	// Versions are those that a new pool may have, and BetaSettings the pool's. They are read only if there is no copy yet.
	Versions, BetaSettings fleet.Reading[[]string]
}

// owner is the service that manages the pool, or else its cluster.
func (facts PoolFacts) owner() fleet.Ownership {
	return fleet.Ownership{Owner: cmp.Or(facts.Pool.Prototype.Owner, facts.Cluster.Owner)}
}

func unsafePool(message, remedy string) diag.Finding {
	return diag.New(diag.GKENode, diag.Blocker, message, remedy)
}

// Pool plans the move of a pool.
func Pool(m VMPrototype, r *plan.Resource, facts PoolFacts) []plan.NodeLoad {
	pool, nodes := facts.Pool, facts.Nodes.Value
	r.Action, r.Pool.Autoscaling = plan.Replace, pool.Autoscaling
	for _, node := range nodes {
		if node.Cordoned {
			r.Pool.Cordoned = append(r.Pool.Cordoned, node.Name)
		}
	}
	if r.Pool.SkipDrain {
		r.Action = plan.Create
	}
	if made := facts.Copy; made != nil && made.Name != pool.Name {
		copied := Copied{Exists: true}
		if !made.Prototype.Settings.Equal(r.After) || made.Prototype.MachineType != r.MachineType {
			copied.Differences = []string{"its affinities or machine type"}
		}
		copied.check(r, "pool")
		if made.Status == "ERROR" || made.Status == "STOPPING" {
			r.Add(unsafePool(fmt.Sprintf("Pool %s, from an earlier attempt, is %s. %s", made.Name, made.Status, made.Message), "Delete it with `soletenant node-pools retire`, and plan again."))
		}
	}
	drained := facts.Nodes.Err == nil && pool.Autoscaling == nil && len(r.Pool.Cordoned) == len(nodes) && len(fleet.PodNames(nodes, nil)) == 0
	moved := facts.Copy != nil && facts.Copy.Status == "RUNNING" && (r.Pool.SkipDrain || drained)
	if !r.Findings.Block() && (r.Copy == r.Name || moved) {
		r.Action = plan.None
		return nil
	}
	for _, unsafe := range []struct {
		applies bool
		diag.Finding
	}{
		{facts.Cluster.Autopilot || pool.Automatic, unsafePool("Autopilot or auto-provisioning manages the pool, and does not support sole-tenant nodes.", "Use a pool of your own in a Standard cluster.")},
		{facts.Cluster.AutoProvisioning && r.After.SoleTenant(), unsafePool("The cluster has node auto-provisioning, which cannot be combined with sole-tenant nodes.",
			"Turn it off with `gcloud container clusters update --no-enable-autoprovisioning`.")},
		{r.After.MinNodeCPUs > 0 && olderThan(pool.Version, 1, 33, 1, 1545000), diag.New(diag.MinNodeCPUs, diag.Blocker,
			"A minimum needs GKE 1.33.1-gke.1545000 or later; the pool has "+pool.Version+".", "Upgrade the pool first, or leave out --min-node-cpu.")},
		{len(r.After.Affinities.Wanted(fleet.KeyNodeGroup)) > 1 || m.mixedPolicies(r), diag.New(diag.GroupPolicy, diag.Blocker,
			"A pool needs a node group of one name and maintenance policy in each of its zones.", "Create such groups, or use one pool for each zone.")},
		{len(pool.Prototype.Policies) > 0 && r.After.SoleTenant(), diag.New(diag.PlacementPolicy, diag.Blocker,
			"The pool has a placement policy, which sole-tenant VMs may not have.", "Create a pool without one, and move that.")},
		{facts.Copy == nil && pool.PodRangeUse > 0.5, diag.New(diag.GKENode, diag.Warning,
			fmt.Sprintf("%.0f%% of the Pod address range is in use, and both pools draw on it at once.", 100*pool.PodRangeUse), "Add a Pod range if the new pool would not fit.")},
	} {
		if unsafe.applies {
			r.Add(unsafe.Finding)
		}
	}
	if !r.Pool.SkipDrain {
		checkDrain(r, r.Name, facts.Nodes, m.Snapshot.Host)
	}
	r.Add(rules.ServiceOwned(facts.owner(), "the pool", r.Want)...)
	if facts.Copy != nil {
		return nil
	}
	r.Add(withdrawnVersion(pool.Version, facts.Versions)...)
	r.Add(betaSettings(facts.BetaSettings)...)
	r.Add(actsAs(pool.ServiceAccount)...)
	m.VM.Policies = nil
	m.VM.Confidential = cmp.Or(m.VM.Confidential, facts.Cluster.Confidential)
	needs := []need{{r.Pool.Size, "the pool's size", diag.Blocker}}
	if pool.MaxPerZone > r.Pool.Size {
		needs = append(needs, need{pool.MaxPerZone, "its autoscaler's maximum", diag.Warning})
	}
	return m.fit(r, nil, true, needs...)
}

func withdrawnVersion(version string, offered fleet.Reading[[]string]) diag.Findings {
	if offered.Err != nil {
		return diag.NotChecked("that GKE still offers version "+version, offered.Err, fleet.RoleClusterViewer)
	}
	if len(offered.Value) == 0 || slices.Contains(offered.Value, version) {
		return nil
	}
	return diag.Findings{unsafePool("GKE no longer offers the pool's version, "+version+", so it would refuse the copy.",
		"Upgrade the pool first, with `gcloud container clusters upgrade --node-pool`. `gcloud container get-server-config` lists the versions.")}
}

func (m VMPrototype) mixedPolicies(r *plan.Resource) bool {
	policies := map[fleet.GroupPolicy]bool{}
	for _, g := range m.Snapshot.AllGroups() {
		if slices.Contains(m.Zones, g.Zone) && slices.Contains(r.After.Affinities.Wanted(fleet.KeyNodeGroup), g.Name) && g.MaySelect(r.After.Affinities) {
			policies[g.Policy] = true
		}
	}
	return len(policies) > 1
}

var versionNumber = regexp.MustCompile(`\d+`)

func olderThan(version string, least ...int) bool {
	var numbers []int
	for _, digits := range versionNumber.FindAllString(version, -1) {
		n, _ := strconv.Atoi(digits)
		numbers = append(numbers, n)
	}
	return len(numbers) > 0 && slices.Compare(numbers, least) < 0
}

// kubectlFinding blocks whatever the consent: a drain in the wrong cluster is an outage.
func kubectlFinding(err error) diag.Finding {
	return diag.New(diag.Unchecked, diag.Blocker, fmt.Sprintf("The pool's Pods could not be checked: %v.", err),
		"Install kubectl and run `gcloud container clusters get-credentials`, or name the context with --kube-context. A move can also leave the drain to you, with --skip-drain.")
}

func checkDrain(r *plan.Resource, pool string, nodes fleet.Reading[[]fleet.KubeNode], host fleet.Host) {
	r.Add(rules.DrainsOwnNode(host, r.Project, nodes.Value)...)
	if nodes.Err != nil {
		r.Add(kubectlFinding(nodes.Err))
	}
	if pinned := fleet.PodNames(nodes.Value, func(p fleet.Pod) bool { return p.Pinned }); len(pinned) > 0 {
		r.Add(unsafePool(fmt.Sprintf("These Pods select pool %s by name, and could run nowhere after a drain: %s.", pool, text.List(pinned, 10)), "Have them select a label that both pools carry."))
	}
	if bare := fleet.PodNames(nodes.Value, func(p fleet.Pod) bool { return p.Bare }); len(bare) > 0 {
		r.Add(diag.New(diag.GKENode, diag.Warning, "Nothing would recreate these Pods, so the drain will stop at them: "+text.List(bare, 10)+".", "Move or delete them yourself."))
	}
	message := fmt.Sprintf("Pool %s will be cordoned and drained, with its autoscaling off. Its Pods are evicted within their disruption budgets, and lose their emptyDir data. "+
		"Cordoning can cut off Services whose externalTrafficPolicy is Local.", pool)
	if r.Want.AllowReplace {
		r.Add(diag.New(diag.Replaces, diag.Warning, message, "The drained pool stays until `soletenant node-pools retire`.").Accepted("--allow-replace"))
	} else {
		r.Add(diag.New(diag.Replaces, diag.Blocker, message, "Pass --allow-replace. For a move, --skip-drain only creates the new pool."))
	}
}

// Retire plans the deletion of a pool that has no workloads left.
func Retire(r *plan.Resource, facts PoolFacts, host fleet.Host) {
	r.Action, r.Findings = plan.Delete, diag.Findings{}
	r.MachineType, r.Before, r.After = facts.Pool.Prototype.MachineType, facts.Pool.Prototype.Settings, facts.Pool.Prototype.Settings
	if facts.Nodes.Err != nil {
		r.Add(kubectlFinding(facts.Nodes.Err))
	}
	if pods := fleet.PodNames(facts.Nodes.Value, nil); len(pods) > 0 {
		r.Add(unsafePool("Workloads remain on the pool: "+text.List(pods, 10)+".", "Drain it first, as `soletenant node-pools migrate` does."))
	}
	r.Add(rules.OwnNode(host, r.Want, r.Project, facts.Nodes.Value)...)
	r.Add(rules.ServiceOwned(facts.owner(), "the pool", r.Want)...)
	r.Add(diag.New(diag.Replaces, diag.Warning, "Deleting a pool cannot be undone, and ends the chance to roll back to it.", "Check first that its workloads are well where they now run."))
}

// ReversePool plans the return of workloads to the old pool. The nodes are the copy's.
func ReversePool(r *plan.Resource, facts PoolFacts, host fleet.Host) {
	r.Before, r.After, r.Action, r.Findings = r.After, r.Before, plan.Replace, diag.Findings{}
	switch {
	case facts.Pool == nil || facts.Pool.Status == "STOPPING":
		r.Add(diag.New(diag.NotFound, diag.Blocker, "Pool "+r.Name+" has been retired, so there is nothing to go back to.", "Move the new pool with `soletenant node-pools migrate`."))
	case r.Pool.Retire:
		r.Action = plan.Restore
	case r.Pool.SkipDrain:
		r.Action = plan.None
	default:
		checkDrain(r, r.Copy, facts.Nodes, host)
		r.Add(rules.ServiceOwned(facts.owner(), "the pool", r.Want)...)
	}
}
