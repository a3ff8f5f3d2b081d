package fleet

import (
	"cmp"
	"slices"
	"strings"
)

// Service is a Google service or a cluster manager that creates VMs of its own.
type Service struct {
	Name string
	// Harm says what goes wrong if its VMs are moved behind its back. It is empty if no harm is known.
	Harm string
	// Instead says how to deal with its VMs.
	Instead string

	// Any one of these marks shows that a VM, or a template, is the service's.
	labels       []string
	labelPrefix  string
	networkTag   string
	metadataKeys []string
	description  string
}

// GKE is the one service whose VMs we move, by their pool.
var GKE = &Service{Name: "GKE", labels: []string{"goog-gke-node"}, metadataKeys: []string{"kube-env"}}

// Services is the table of owners. docs/findings.md gives the source of each mark.
var Services = []*Service{
	GKE,
	{
		Name: "Cloud Composer", labels: []string{"goog-composer-environment"},
		Harm:    "It runs Airflow on these nodes, and looks after their cluster itself.",
		Instead: "Leave the environment out.",
	},
	{
		Name: "Dataproc", labels: []string{"goog-dataproc-cluster-name"},
		Harm:    "Google advises against stopping single nodes of a cluster, whose tenancy is chosen when it is created.",
		Instead: "Create the cluster again with `gcloud dataproc clusters create --node-group`.",
	},
	{
		Name: "Dataflow", labels: []string{"dataflow_job_id"},
		Harm:    "Changing a job's workers, template or group is unsupported.",
		Instead: "Leave the job out.",
	},
	{
		Name: "Batch", labels: []string{"batch-node", "batch-job-uid", "batch-job-id"},
		Harm:    "A stop ends the tasks that are running, and the VM is deleted with its job.",
		Instead: "Leave the job out.",
	},
	{
		Name: "Cloud Workstations", networkTag: "cloud-workstations-instance",
		Harm:    "A stop ends someone's session, and the next one gets a new VM.",
		Instead: "Leave the workstation out.",
	},
	{
		Name: "Slurm", labels: []string{"slurm_cluster_name"},
		Harm:    "A stop ends the jobs on a node, and Slurm creates nodes afresh from its own templates.",
		Instead: "Drain the node in Slurm first, and put the affinity in the cluster's templates.",
	},
	{
		Name: "OpenShift", labelPrefix: "kubernetes-io-cluster-",
		Harm:    "A stop would not drain the node, and the cluster may replace it on shared hosts.",
		Instead: "Drain the node with the cluster's own tools first.",
	},
	{
		Name: "kOps or Charmed Kubernetes", labels: []string{"k8s-io-cluster-name"},
		Harm:    "A stop would not drain the node, and the cluster may replace it on shared hosts.",
		Instead: "Drain the node with the cluster's own tools first.",
	},
	{
		Name: "Cluster API", labels: []string{"capg-role"}, labelPrefix: "capg-cluster-",
		Harm:    "Its controller marks a stopped machine as failed, and a health check may replace it on shared hosts.",
		Instead: "Pause the cluster's reconciliation and drain the node first.",
	},
	{
		Name: "BOSH", description: "Instance managed by BOSH",
		Harm:    "Its resurrector recreates a VM whose agent falls silent.",
		Instead: "Put the node group in the deployment's cloud properties, and let BOSH recreate the VM.",
	},
	{
		Name: "Vertex AI Workbench", labels: []string{"notebooks-product"},
		Instead: "Warn its user, and check the notebook afterwards.",
	},
}

// Marks are what a service leaves on a VM or a template.
type Marks struct {
	Labels, Metadata map[string]string
	Tags             []string
	Description      string
}

func (s *Service) recognises(marks Marks) bool {
	for label := range marks.Labels {
		if slices.Contains(s.labels, label) || s.labelPrefix != "" && strings.HasPrefix(label, s.labelPrefix) {
			return true
		}
	}
	for _, key := range s.metadataKeys {
		if _, present := marks.Metadata[key]; present {
			return true
		}
	}
	hasTag := s.networkTag != "" && slices.Contains(marks.Tags, s.networkTag)
	return hasTag || s.description != "" && marks.Description == s.description
}

// GKENode says which pool a VM serves, as far as its marks tell.
type GKENode struct{ Cluster, Location, Pool string }

// Ownership says who else manages a VM, or the VMs of a template.
type Ownership struct {
	// GKE is set for a GKE node, and Owner for any other service's VM. Composer's VMs have both.
	GKE   *GKENode
	Owner *Service
}

func (o Ownership) or(other Ownership) Ownership {
	return Ownership{GKE: cmp.Or(o.GKE, other.GKE), Owner: cmp.Or(o.Owner, other.Owner)}
}

// Ownership looks the marks up in the table of owners.
func (marks Marks) Ownership() (ownership Ownership) {
	for _, service := range Services {
		switch {
		case !service.recognises(marks):
		case service == GKE:
			ownership.GKE = marks.gkeNode()
		case ownership.Owner == nil:
			ownership.Owner = service
		}
	}
	return ownership
}

// gkeNode reads the labels, and for nodes older than those the metadata.
func (marks Marks) gkeNode() *GKENode {
	_, fromPool, _ := strings.Cut(marks.Metadata["kube-labels"], PoolLabel+"=")
	pool, _, _ := strings.Cut(fromPool, ",")
	return &GKENode{
		Cluster:  cmp.Or(marks.Labels["goog-k8s-cluster-name"], marks.Metadata["cluster-name"]),
		Location: cmp.Or(marks.Labels["goog-k8s-cluster-location"], marks.Metadata["cluster-location"]),
		Pool:     cmp.Or(marks.Labels["goog-k8s-node-pool-name"], pool),
	}
}
