package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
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
	name, path string
	cluster    *cluster
	doc        object
	status     poolStatus
	managers   []*manager // one for each zone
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
func (s *Server) Pool(clusterName, name string) (PoolState, bool) {
	s.lock()
	defer s.mu.Unlock()
	c := lookUp(s, func(l *location) *cluster { return l.clusters[clusterName] })
	if c == nil {
		return PoolState{}, false
	}
	p, ok := find(c.pools, poolName, name)
	if !ok {
		return PoolState{}, false
	}
	state := PoolState{Pool: p.render()}
	for _, m := range p.managers {
		state.Members = append(state.Members, m.vmKeys()...)
	}
	slices.Sort(state.Members)
	return state, true
}

func (s *Server) addPool(c *cluster, spec Pool) error {
	config := object{"machineType": cmp.Or(spec.MachineType, DefaultMachineType)}
	if spec.NodeGroup != "" {
		config["soleTenantConfig"] = object{"nodeAffinities": VM{NodeGroup: spec.NodeGroup}.scheduling()["nodeAffinities"]}
	}
	doc := object{"name": spec.Name, "config": config, "initialNodeCount": cmp.Or(spec.InitialNodeCount, spec.Size)}
	doc["management"] = object{"autoRepair": true, "autoUpgrade": true}
	if spec.MaxNodes > 0 {
		doc["autoscaling"] = object{"enabled": true, "minNodeCount": spec.MinNodes, "maxNodeCount": spec.MaxNodes, "locationPolicy": "BALANCED"}
	}
	doc, err := patched(doc, spec.Extra)
	if err != nil {
		return err
	}
	p, err := s.readPool(c, doc)
	if err != nil {
		return err
	}
	if err := s.openPool(p, cmp.Or(spec.Size, spec.InitialNodeCount)); err != nil {
		return err
	}
	return s.fillPool(p)
}

// readPool checks a document, and adds to it what the server does.
func (s *Server) readPool(c *cluster, sent object) (*pool, error) {
	p := &pool{name: text(sent, "name"), cluster: c, status: poolProvisioning}
	p.path = c.path + "/nodePools/" + p.name
	p.doc = mergePatch(c.defaultPool(), sent)
	config := child(p.doc, "config")
	_, taken := find(c.pools, poolName, p.name)
	switch {
	case len(p.name) > longestPoolName:
		return nil, gkeInvalid("Node_pool.name must be less than 40 characters.")
	case !namePattern.MatchString(p.name):
		return nil, gkeInvalid("Node_pool.name must match %s.", namePattern)
	case taken:
		return nil, gkeRefusal(http.StatusConflict, "alreadyExists", "ALREADY_EXISTS", "Already exists: "+p.path+".")
	case number(p.doc, "initialNodeCount") < 0:
		return nil, gkeInvalid("Node_pool.initial_node_count must not be negative.")
	}
	for _, zone := range elements[string](p.doc, "locations") {
		if !slices.Contains(s.zones, zone) || regionOf(zone) != regionOf(c.Zones[0]) {
			return nil, gkeInvalid("Location %q is not a zone of the cluster's region.", zone)
		}
	}
	if err := checkAutoscaling(child(p.doc, "autoscaling")); err != nil {
		return nil, err
	}
	if _, err := s.readInstanceTemplate(s.global(c.Project), object{"name": p.baseName(""), "properties": p.nodeProperties()}); err != nil {
		return nil, gkeInvalid("%v", err)
	}
	if text(child(config, "sandboxConfig"), "type") != "" {
		config["labels"] = mergePatch(child(config, "labels"), object{sandboxKey: "gvisor"})
		taints := slices.DeleteFunc(elements[object](config, "taints"), func(taint object) bool { return text(taint, "key") == sandboxKey })
		config["taints"] = list(append(taints, object{"key": sandboxKey, "value": "gvisor", "effect": "NO_SCHEDULE"}))
	}
	return p, nil
}

func (c *cluster) defaultPool() object {
	return object{
		"version": c.Version, "locations": list(c.Zones), "podIpv4CidrSize": 24,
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
	least, most := number(autoscaling, "minNodeCount"), number(autoscaling, "maxNodeCount")
	leastInAll, mostInAll := number(autoscaling, "totalMinNodeCount"), number(autoscaling, "totalMaxNodeCount")
	switch {
	case least+most > 0 && leastInAll+mostInAll > 0:
		return gkeInvalid("Node_pool_autoscaling cannot have both per-zone and total limits.")
	case flag(autoscaling, "enabled") && most+mostInAll < max(least+leastInAll, 1):
		return gkeInvalid("Node_pool_autoscaling needs a positive maximum that is not below its minimum.")
	}
	return nil
}

// baseName begins the names of what the pool has in a zone. GKE cuts long names short too.
func (p *pool) baseName(zone string) string {
	return fmt.Sprintf("gke-%.16s-%.16s-%08x", p.cluster.Name, p.name, uint32(hash(p.path+zone)))
}

// nodeProperties is the instance template that GKE derives from the pool.
func (p *pool) nodeProperties() object {
	c, config := p.cluster, child(p.doc, "config")
	scheduling := mergePatch(VM{NodeGroup: text(config, "nodeGroup")}.scheduling(), child(config, "soleTenantConfig"))
	if flag(config, "spot") {
		scheduling["provisioningModel"] = "SPOT"
	}
	scheduling["preemptible"] = flag(config, "preemptible")

	nodeLabels := []string{"cloud.google.com/gke-nodepool=" + p.name}
	for key, value := range texts(config, "labels") {
		nodeLabels = append(nodeLabels, key+"="+value)
	}
	slices.Sort(nodeLabels)
	metadata := texts(config, "metadata")
	maps.Copy(metadata, map[string]string{
		"cluster-name": c.Name, "cluster-location": c.Location, "cluster-uid": c.uid(),
		"kube-env": "CLUSTER_NAME: " + c.Name + "\n", "kube-labels": strings.Join(nodeLabels, ","),
	})
	disks := []any{object{"boot": true, "autoDelete": true, "deviceName": bootDevice, "type": "PERSISTENT"}}
	for range number(config, "localSsdCount") {
		disks = append(disks, object{"autoDelete": true, "type": "SCRATCH"})
	}
	var gpus []any
	for _, gpu := range elements[object](config, "accelerators") {
		gpus = append(gpus, object{"acceleratorType": text(gpu, "acceleratorType"), "acceleratorCount": number(gpu, "acceleratorCount")})
	}
	properties := mergePatch(nil, object{
		"machineType": config["machineType"], "minCpuPlatform": config["minCpuPlatform"], "scheduling": scheduling, "disks": disks,
		"networkInterfaces": []any{object{"network": link(c.place.project.path() + "/global/networks/default")}},
		"metadata":          object{"items": metadataItems(metadata)},
		"tags":              object{"items": config["tags"]},
		"labels": mergePatch(child(config, "resourceLabels"), object{
			"goog-gke-node": "", "goog-k8s-cluster-name": c.Name, "goog-k8s-cluster-location": c.Location, "goog-k8s-node-pool-name": p.name,
		}),
	})
	if len(gpus) > 0 {
		properties["guestAccelerators"] = gpus
	}
	return properties
}

// openPool makes a pool visible, with an empty group in each of its zones.
func (s *Server) openPool(p *pool, size int) error {
	c := p.cluster
	c.pools = insert(c.pools, poolName, p)
	for _, zone := range elements[string](p.doc, "locations") {
		name := p.baseName(zone)
		if _, err := s.addInstanceTemplate(Template{Project: c.Project, Name: name, Properties: p.nodeProperties()}); err != nil {
			return p.fail(err)
		}
		m, err := s.addManager(ManagedGroup{
			Project: c.Project, Zone: zone, Name: name + "-grp", Template: name, Size: size, Extra: object{"baseInstanceName": name},
		})
		if err != nil {
			return p.fail(err)
		}
		p.managers = append(p.managers, m)
	}
	return nil
}

// fillPool makes as many of the pool's VMs as it can.
func (s *Server) fillPool(p *pool) error {
	var first error
	for _, m := range p.managers {
		first = cmp.Or(first, s.fill(m))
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

func (s *Server) removePool(p *pool) {
	for _, m := range p.managers {
		s.deleteManager(m)
	}
	global := s.global(p.cluster.Project)
	for _, zone := range elements[string](p.doc, "locations") {
		if t := global.instanceTemplate(p.baseName(zone)); t != nil {
			global.instanceTemplates = remove(global.instanceTemplates, instanceTemplateName, t)
		}
	}
	p.cluster.pools = remove(p.cluster.pools, poolName, p)
}

func (p *pool) etag() string { return fmt.Sprintf("%016x", hash(string(encode(p.doc)))) }

func (p *pool) render() json.RawMessage {
	shown := object{"selfLink": gkeLink(p.path), "etag": p.etag(), "status": p.status}
	var groups []string
	for _, m := range p.managers {
		groups = append(groups, link(m.path))
	}
	if len(groups) > 0 {
		shown["instanceGroupUrls"] = groups
	}
	// A World's Extra may overrule the status.
	return encode(mergePatch(shown, p.doc))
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
