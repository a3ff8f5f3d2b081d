package fleet

import (
	"encoding/json"
	"strings"
	"time"
)

// Path is the link from "projects/" on, which is the same under any host and API version.
func (l Link) Path() Link {
	return l[max(0, strings.Index(string(l), "projects/")):]
}

// Sibling is the link with another name at its end.
func (l Link) Sibling(name string) Link {
	return l[:strings.LastIndex(string(l), "/")+1] + Link(name)
}

// Collection is the path of a resource in a zone, a region, or with no location globally.
func (p Place) Collection(collection, name string) Link {
	scope := "global"
	if p.IsZone() {
		scope = "zones/" + p.Location
	} else if p.Location != "" {
		scope = "regions/" + p.Location
	}
	return Link("projects/" + p.Project + "/" + scope + "/" + collection + "/" + name)
}

// Template is an instance template.
type Template struct {
	Link Link
	ID   string
	// Prototype is a VM as the template would make it, with no zone.
	Prototype VM
	// Unrepeatable says why a second VM could not be made beside, or in place of, the first.
	Unrepeatable string
	ImageFamily  bool
	// ServiceAccount is the one that its VMs run as, if any.
	ServiceAccount string
	Created        time.Time
	// Body contains metadata, so it is never stored or printed.
	Body json.RawMessage
}

// MayBeCopyOf reports whether the template, which has the name of the source's copy, is taken for our work.
// Templates never change, so a later one under a name that we derive was made from this source.
func (t *Template) MayBeCopyOf(source *Template, namedByUser bool) bool {
	return !namedByUser && t.Created.After(source.Created)
}

// ManagedGroup is a managed instance group.
type ManagedGroup struct {
	Link Link
	ID   string
	// Templates has two entries during a canary.
	Templates []Link
	Zones     []string
	// Size includes standby VMs; MaxSize is the autoscaler's limit, if that is higher.
	Size, MaxSize             int
	Shape                     string
	Flexible, Stable, Reached bool
	Stateful, PendingConfigs  bool
	Proactive                 bool
	Members                   []Member
	UpdatePolicy              json.RawMessage
	VersionName, Fingerprint  string
	AutoscalerLink            Link
	// MemberLabels are what the group adds to its template's.
	MemberLabels map[string]string
}

// Member is a VM of a managed group.
type Member struct {
	Ref
	// Template is the one that the VM is meant to have, not always the one that it has yet.
	Template Link
	// Settled is set if the group is doing nothing to the VM.
	Settled bool
	Error   string
	// VM is read for a plan only, and is nil if that failed.
	VM *VM
}

// Ownership says who else manages the group, by the marks of its template, its own, or its members'.
func (g *ManagedGroup) Ownership(ofTemplate Ownership) Ownership {
	found := ofTemplate.or(Marks{Labels: g.MemberLabels}.Ownership())
	for _, member := range g.Members {
		if member.VM != nil {
			found = found.or(member.VM.Ownership)
		}
	}
	return found
}

// GroupError is an entry of a managed group's own log of errors.
type GroupError struct {
	At      time.Time
	Message string
}

// Cluster is a GKE cluster.
type Cluster struct {
	Autopilot, AutoProvisioning bool
	Endpoints                   []string
	CACertificate               string
	Zones                       []string
	Pools                       []string
	// Confidential is the type of confidential computing that all its pools have, if any.
	Confidential string
	// Owner is the service that manages the cluster, if any.
	Owner *Service
}

// Pool is a GKE node pool.
type Pool struct {
	Name, Status, Message, Version string
	Prototype                      VM
	Zones                          []string
	Managers                       []Link
	// ServiceAccount is the one that its nodes run as.
	ServiceAccount string
	// Automatic is set for a pool that Autopilot or auto-provisioning manages.
	Automatic bool
	// Autoscaling is as read, and nil if it is off. MaxPerZone is its limit.
	Autoscaling json.RawMessage
	MaxPerZone  int
	// PodRangeUse is the share of the Pod address range that is taken.
	PodRangeUse float64
	// Body contains metadata, so it is never stored or printed.
	Body json.RawMessage
}

// KubeNode is a pool's node as Kubernetes sees it.
type KubeNode struct {
	Name            string
	Ready, Cordoned bool
	// Pods are those that a drain has to evict.
	Pods []Pod
}

// Pod is a workload on a node.
type Pod struct {
	// Name is namespace/name.
	Name string
	// Bare Pods have no controller to recreate them.
	Bare bool
	// Pinned Pods select their pool by name.
	Pinned bool
}

// PodNames lists the Pods on the nodes that meet a condition.
func PodNames(nodes []KubeNode, wanted func(Pod) bool) (names []string) {
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if wanted == nil || wanted(pod) {
				names = append(names, pod.Name)
			}
		}
	}
	return names
}

// MadeIn is what a template, group or pool makes of this prototype in one zone. It is stopped, so that
// no rule about stopping applies. It has no owner, since that is reported of the resource as a whole.
func (vm *VM) MadeIn(project, zone string) *VM {
	made := *vm
	made.Ref, made.Status, made.Labels, made.Policies = Ref{Project: project, Zone: zone}, Stopped, nil, nil
	made.Ownership = Ownership{}
	for _, policy := range vm.Policies {
		made.Policies = append(made.Policies, made.RegionPlace().Collection("resourcePolicies", policy.Name()))
	}
	return &made
}

// PoolLabel is the Kubernetes label that names a node's pool.
const PoolLabel = "cloud.google.com/gke-nodepool"

// DrainFlags have kubectl evict, so that disruption budgets hold, and never force a bare Pod.
var DrainFlags = []string{"--ignore-daemonsets", "--delete-emptydir-data"}

// ManagedMembers is a managed group, and what its template makes.
type ManagedMembers struct {
	Group     *ManagedGroup
	Prototype VM
}

// MostInZone is each zone's share of the group at its largest, rounded up.
func (g *ManagedGroup) MostInZone() int {
	return (max(g.Size, g.MaxSize) + len(g.Zones) - 1) / len(g.Zones)
}
