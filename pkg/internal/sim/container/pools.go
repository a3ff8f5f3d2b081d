package container

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	longestPoolName = 39
	sandboxKey      = "sandbox.gke.io/runtime"
)

// poolStatus is a node pool's status.
type poolStatus string

const (
	poolProvisioning poolStatus = "PROVISIONING"
	poolRunning      poolStatus = "RUNNING"
	poolStopping     poolStatus = "STOPPING"
	poolFailed       poolStatus = "ERROR"
)

type pool struct {
	// beta has the fields of its config that only the beta API shows.
	beta       object
	name, path string
	cluster    *cluster
	doc        object
	status     poolStatus
	groups     []compute.OwnedGroup // one for each zone
}

func poolName(p *pool) string { return p.name }

// PoolState is the truth about a node pool at one moment.
type PoolState struct {
	// Pool is as the API shows it.
	Pool json.RawMessage
	// Members holds the sorted keys of the pool's VMs.
	Members []string
}

// Pool returns a node pool of the named cluster, in whichever project and location.
func (s *Service) Pool(clusterName, name string) (PoolState, bool) {
	s.core.Lock()
	defer s.core.Unlock()
	i := slices.IndexFunc(s.clusters, func(c *cluster) bool { return c.Name == clusterName })
	if i < 0 {
		return PoolState{}, false
	}
	p, ok := core.FindSorted(s.clusters[i].pools, poolName, name)
	if !ok {
		return PoolState{}, false
	}
	state := PoolState{Pool: p.render()}
	for _, group := range p.groups {
		state.Members = append(state.Members, group.VMKeys()...)
	}
	slices.Sort(state.Members)
	return state, true
}

func (s *Service) addPool(c *cluster, spec Pool) error {
	config := object{"machineType": cmp.Or(spec.MachineType, compute.DefaultMachineType)}
	if spec.NodeGroup != "" {
		config["soleTenantConfig"] = object{"nodeAffinities": compute.SchedulingOn(spec.NodeGroup)["nodeAffinities"]}
	}
	doc := object{"name": spec.Name, "config": config, "initialNodeCount": cmp.Or(spec.InitialNodeCount, spec.Size)}
	doc["management"] = object{"autoRepair": true, "autoUpgrade": true}
	if spec.MaxNodes > 0 {
		doc["autoscaling"] = object{"enabled": true, "minNodeCount": spec.MinNodes, "maxNodeCount": spec.MaxNodes, "locationPolicy": "BALANCED"}
	}
	doc, err := jsondoc.Patched(doc, spec.Extra)
	if err != nil {
		return err
	}
	p, err := s.readPool(c, doc)
	if err != nil {
		return err
	}
	p.beta = spec.Beta
	if err := s.openPool(p, cmp.Or(spec.Size, spec.InitialNodeCount)); err != nil {
		return err
	}
	return s.fillPool(p)
}

// readPool checks a document, and adds to it what the server does.
func (s *Service) readPool(c *cluster, sent object) (*pool, error) {
	p := &pool{name: jsondoc.Text(sent, "name"), cluster: c, status: poolProvisioning}
	p.path = c.path + "/nodePools/" + p.name
	p.doc = jsondoc.MergePatch(c.defaultPool(), sent)
	config := jsondoc.Child(p.doc, "config")
	_, taken := core.FindSorted(c.pools, poolName, p.name)
	switch {
	case len(p.name) > longestPoolName:
		return nil, invalid("Node_pool.name must be less than 40 characters.")
	case !core.NamePattern.MatchString(p.name):
		return nil, invalid("Node_pool.name must match %s.", core.NamePattern)
	case taken:
		return nil, refuse(http.StatusConflict, "alreadyExists", "ALREADY_EXISTS", "Already exists: "+p.path+".")
	case jsondoc.Number(p.doc, "initialNodeCount") < 0:
		return nil, invalid("Node_pool.initial_node_count must not be negative.")
	}
	for _, zone := range jsondoc.Elements[string](p.doc, "locations") {
		if !slices.Contains(s.core.Zones(), zone) || core.RegionOf(zone) != core.RegionOf(c.Zones[0]) {
			return nil, invalid("Location %q is not a zone of the cluster's region.", zone)
		}
	}
	if err := checkAutoscaling(jsondoc.Child(p.doc, "autoscaling")); err != nil {
		return nil, err
	}
	if err := s.compute.CheckTemplate(c.Project, p.baseName(""), p.nodeProperties()); err != nil {
		return nil, invalid("%v", err)
	}
	if jsondoc.Text(jsondoc.Child(config, "sandboxConfig"), "type") != "" {
		config["labels"] = jsondoc.MergePatch(jsondoc.Child(config, "labels"), object{sandboxKey: "gvisor"})
		isSandbox := func(taint object) bool { return jsondoc.Text(taint, "key") == sandboxKey }
		taints := slices.DeleteFunc(jsondoc.Elements[object](config, "taints"), isSandbox)
		config["taints"] = jsondoc.List(append(taints, object{"key": sandboxKey, "value": "gvisor", "effect": "NO_SCHEDULE"}))
	}
	return p, nil
}

func (c *cluster) defaultPool() object {
	return object{
		"version": c.Version, "locations": jsondoc.List(c.Zones), "podIpv4CidrSize": 24,
		"config": object{
			"machineType": "e2-medium", "diskSizeGb": 100, "diskType": "pd-balanced", "imageType": "COS_CONTAINERD",
			"serviceAccount": "default", "oauthScopes": []any{"https://www.googleapis.com/auth/cloud-platform"},
			"metadata":            object{"disable-legacy-endpoints": "true"},
			"resourceLabels":      object{"goog-gke-node-pool-provisioning-model": "on-demand"},
			"effectiveCgroupMode": "EFFECTIVE_CGROUP_MODE_V2",
		},
		"maxPodsConstraint": object{"maxPodsPerNode": "110"},
		"networkConfig":     object{"podRange": "gke-" + c.Name + "-pods", "podIpv4CidrBlock": "10.4.0.0/14", "podIpv4RangeUtilization": 0.01},
		"upgradeSettings":   object{"strategy": "SURGE", "maxSurge": 1},
	}
}

func checkAutoscaling(autoscaling object) error {
	least, most := jsondoc.Number(autoscaling, "minNodeCount"), jsondoc.Number(autoscaling, "maxNodeCount")
	leastInAll, mostInAll := jsondoc.Number(autoscaling, "totalMinNodeCount"), jsondoc.Number(autoscaling, "totalMaxNodeCount")
	switch {
	case least+most > 0 && leastInAll+mostInAll > 0:
		return invalid("Node_pool_autoscaling cannot have both per-zone and total limits.")
	case jsondoc.Flag(autoscaling, "enabled") && most+mostInAll < max(least+leastInAll, 1):
		return invalid("Node_pool_autoscaling needs a positive maximum that is not below its minimum.")
	}
	return nil
}

// baseName begins the names of what the pool has in a zone. GKE cuts long names short too.
func (p *pool) baseName(zone string) string {
	return fmt.Sprintf("gke-%.16s-%.16s-%08x", p.cluster.Name, p.name, uint32(core.Hash(p.path+zone)))
}

// nodeProperties is the instance template that GKE derives from the pool.
func (p *pool) nodeProperties() object {
	c, config := p.cluster, jsondoc.Child(p.doc, "config")
	scheduling := jsondoc.MergePatch(compute.SchedulingOn(jsondoc.Text(config, "nodeGroup")), jsondoc.Child(config, "soleTenantConfig"))
	if jsondoc.Flag(config, "spot") {
		scheduling["provisioningModel"] = "SPOT"
	}
	if jsondoc.Flag(config, "flexStart") {
		scheduling["provisioningModel"] = "FLEX_START"
	}
	scheduling["preemptible"] = jsondoc.Flag(config, "preemptible")

	nodeLabels := []string{"cloud.google.com/gke-nodepool=" + p.name}
	for key, value := range jsondoc.Texts(config, "labels") {
		nodeLabels = append(nodeLabels, key+"="+value)
	}
	slices.Sort(nodeLabels)
	metadata := jsondoc.Texts(config, "metadata")
	maps.Copy(metadata, map[string]string{
		"cluster-name": c.Name, "cluster-location": c.Location, "cluster-uid": c.uid(),
		"kube-env": "CLUSTER_NAME: " + c.Name + "\n", "kube-labels": strings.Join(nodeLabels, ","),
	})
	disks := []any{object{"boot": true, "autoDelete": true, "deviceName": compute.BootDevice, "type": "PERSISTENT"}}
	for range jsondoc.Number(config, "localSsdCount") {
		disks = append(disks, object{"autoDelete": true, "type": "SCRATCH"})
	}
	var gpus []any
	for _, gpu := range jsondoc.Elements[object](config, "accelerators") {
		gpus = append(gpus, object{
			"acceleratorType": jsondoc.Text(gpu, "acceleratorType"), "acceleratorCount": jsondoc.Number(gpu, "acceleratorCount"),
		})
	}
	// GKE passes a cluster's labels on to its VMs.
	labels := jsondoc.MergePatch(nil, jsondoc.Child(config, "resourceLabels"))
	for key, value := range c.Labels {
		labels[key] = value
	}
	properties := jsondoc.MergePatch(nil, object{
		"machineType": config["machineType"], "minCpuPlatform": config["minCpuPlatform"], "scheduling": scheduling, "disks": disks,
		"networkInterfaces": []any{object{"network": compute.Link(c.place.Project.Path() + "/global/networks/default")}},
		"metadata":          object{"items": compute.MetadataItems(metadata)},
		"tags":              object{"items": config["tags"]},
		"labels": jsondoc.MergePatch(labels, object{
			"goog-gke-node": "", "goog-k8s-cluster-name": c.Name, "goog-k8s-cluster-location": c.Location, "goog-k8s-node-pool-name": p.name,
		}),
	})
	if len(gpus) > 0 {
		properties["guestAccelerators"] = gpus
	}
	return properties
}

// openPool makes a pool visible, with an empty group in each of its zones.
func (s *Service) openPool(p *pool, size int) error {
	c := p.cluster
	c.pools = core.InsertSorted(c.pools, poolName, p)
	for _, zone := range jsondoc.Elements[string](p.doc, "locations") {
		name := p.baseName(zone)
		if err := s.compute.AddTemplate(compute.Template{Project: c.Project, Name: name, Properties: p.nodeProperties()}); err != nil {
			return p.fail(err)
		}
		group, err := s.compute.AddOwnedGroup(compute.ManagedGroup{
			Project: c.Project, Zone: zone, Name: name + "-grp", Template: name, Size: size, Extra: object{"baseInstanceName": name},
		})
		if err != nil {
			return p.fail(err)
		}
		p.groups = append(p.groups, group)
	}
	return nil
}

// fillPool makes as many of the pool's VMs as it can.
func (s *Service) fillPool(p *pool) error {
	var first error
	for _, group := range p.groups {
		first = cmp.Or(first, group.Fill())
	}
	if first != nil {
		return p.fail(fmt.Errorf("not all instances are running: %w", first))
	}
	p.status = poolRunning
	return nil
}

func (p *pool) fail(err error) error {
	p.status, p.doc["statusMessage"] = poolFailed, err.Error()
	return err
}

func (s *Service) removePool(p *pool) {
	for _, group := range p.groups {
		group.Delete()
	}
	for _, zone := range jsondoc.Elements[string](p.doc, "locations") {
		s.compute.RemoveTemplate(p.cluster.Project, p.baseName(zone))
	}
	p.cluster.pools = core.RemoveSorted(p.cluster.pools, poolName, p)
}

func (p *pool) etag() string { return fmt.Sprintf("%016x", core.Hash(string(jsondoc.Encode(p.doc)))) }

func (p *pool) render() json.RawMessage {
	shown := object{"selfLink": link(p.path), "etag": p.etag(), "status": p.status}
	var groups []string
	for _, group := range p.groups {
		groups = append(groups, group.Link())
	}
	if len(groups) > 0 {
		shown["instanceGroupUrls"] = groups
	}
	// A World's Extra may overrule the status.
	return jsondoc.Encode(jsondoc.MergePatch(shown, p.doc))
}

func (c *cluster) poolList() object {
	if len(c.pools) == 0 {
		return object{}
	}
	var pools []json.RawMessage
	for _, p := range c.pools {
		pools = append(pools, p.render())
	}
	return object{"nodePools": pools}
}
