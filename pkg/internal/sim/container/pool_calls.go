package container

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	containerapi "google.golang.org/api/container/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

var poolOutputOnly = []string{
	"selfLink", "status", "statusMessage", "conditions", "etag", "instanceGroupUrls", "podIpv4CidrSize", "updateInfo", "kubeletCertInfo",
	"config.effectiveCgroupMode", "management.upgradeOptions",
	"config.kubeletConfig.reservedResourcesConfig.effectiveCpuReservedMillicore",
	"config.kubeletConfig.reservedResourcesConfig.effectiveMemoryReservedMib",
	"maintenancePolicy.exclusionUntilEndOfSupport.startTime", "maintenancePolicy.exclusionUntilEndOfSupport.endTime",
	"networkConfig.networkTierConfig", "networkConfig.podIpv4RangeUtilization",
}

func (c *cluster) pool(name string) (*pool, error) {
	p, ok := core.FindSorted(c.pools, poolName, name)
	if !ok {
		return nil, notFound(c.path + "/nodePools/" + name)
	}
	return p, nil
}

func (s *Service) poolOf(r *core.Request) (*pool, error) {
	c, err := s.clusterOf(r)
	if err != nil {
		return nil, err
	}
	return c.pool(r.Name)
}

func (s *Service) getPool(_ *core.Request, p *pool) (any, error) {
	return p.render(), nil
}

func (s *Service) getBetaPool(_ *core.Request, p *pool) (any, error) {
	doc, err := jsondoc.Parse(p.render())
	return jsondoc.MergePatch(doc, object{"config": jsondoc.MergePatch(jsondoc.Child(doc, "config"), p.beta)}), err
}

func (s *Service) listPools(_ *core.Request, c *cluster) (any, error) {
	return c.poolList(), nil
}

func (s *Service) createPool(r *core.Request, c *cluster) (any, error) {
	body, err := r.Document(&containerapi.CreateNodePoolRequest{})
	if err != nil {
		return nil, err
	}
	sent := jsondoc.Child(body, "nodePool")
	outputOnly := func(path string) error { return invalid("Node_pool.%s is output only.", path) }
	if err := s.core.DropOutputOnly(sent, poolOutputOnly, outputOnly); err != nil {
		return nil, err
	}
	if err := c.checkNewPool(sent); err != nil {
		return nil, err
	}
	config := jsondoc.Child(sent, "config")
	if s.core.Behaviour.RefuseNodeImageConfig && config["nodeImageConfig"] != nil && !strings.HasPrefix(jsondoc.Text(config, "imageType"), "CUSTOM") {
		return nil, invalid("Node_config.node_image_config is only for custom image types.")
	}
	p, err := s.readPool(c, sent)
	if err != nil {
		return nil, err
	}
	return s.submitToPool(r, p, createsPool, core.Work{Takes: s.core.Timing.Replace, Steps: func(takes time.Duration) []core.Step {
		return []core.Step{
			{After: 0, Run: func(*core.Operation) error { return s.openPool(p, jsondoc.Number(p.doc, "initialNodeCount")) }},
			{After: takes, Run: func(*core.Operation) error { return s.fillPool(p) }},
		}
	}})
}

// checkNewPool refuses what an existing pool may show but a new one may not ask for.
func (c *cluster) checkNewPool(sent object) error {
	if jsondoc.Child(jsondoc.Child(sent, "config"), "labels")[sandboxKey] != nil {
		return invalid("Node labels with key %q are managed by GKE or Kubernetes and must not be manually specified.", sandboxKey)
	}
	version := jsondoc.Text(sent, "version")
	if slices.Contains(c.Withdrawn, version) {
		return invalid("Node version %q is unsupported.", version)
	}
	if version != "" && jsondoc.Flag(jsondoc.Child(sent, "management"), "autoUpgrade") && minorOf(version) < minorOf(c.Version)-1 {
		return invalid("Node version %q must not be more than one minor version behind the master's %q with auto-upgrade on.", version, c.Version)
	}
	return nil
}

func minorOf(version string) int {
	_, rest, _ := strings.Cut(version, ".")
	digits, _, _ := strings.Cut(rest, ".")
	minor, _ := strconv.Atoi(digits)
	return minor
}

func (s *Service) writablePool(r *core.Request) (*pool, error) {
	c, err := s.writableCluster(r)
	if err != nil {
		return nil, err
	}
	p, err := c.pool(r.Name)
	if err == nil && jsondoc.Flag(jsondoc.Child(p.doc, "autopilotConfig"), "enabled") {
		return nil, invalid("Autopilot node pools cannot be accessed or modified.")
	}
	return p, err
}

func (s *Service) deletePool(r *core.Request, p *pool) (any, error) {
	return s.submitToPool(r, p, deletesPool, core.Work{Takes: s.core.Timing.Replace, Steps: func(takes time.Duration) []core.Step {
		return []core.Step{
			{After: 0, Run: func(*core.Operation) error {
				p.status = poolStopping
				return nil
			}},
			{After: takes, Run: func(*core.Operation) error {
				s.removePool(p)
				return nil
			}},
		}
	}})
}

func (s *Service) updatePool(r *core.Request, p *pool) (any, error) {
	sent, err := r.Document(&containerapi.UpdateNodePoolRequest{})
	if err != nil {
		return nil, err
	}
	if etag := jsondoc.Text(sent, "etag"); etag != "" && etag != p.etag() {
		return nil, refuse(http.StatusConflict, "aborted", "ABORTED", "The etag does not match the node pool's.")
	}
	for _, field := range slices.Sorted(maps.Keys(sent)) {
		if !slices.Contains([]string{"name", "etag", "nodeDrainConfig"}, field) {
			return nil, invalid("Only updates of nodeDrainConfig are simulated, not of %s.", field)
		}
	}
	return s.submitPoolField(r, p, upgradesNodes, sent, "nodeDrainConfig")
}

func (s *Service) setPoolAutoscaling(r *core.Request, p *pool) (any, error) {
	sent, err := r.Document(&containerapi.SetNodePoolAutoscalingRequest{})
	if err != nil {
		return nil, err
	}
	if err := checkAutoscaling(jsondoc.Child(sent, "autoscaling")); err != nil {
		return nil, err
	}
	return s.submitPoolField(r, p, updatesCluster, sent, "autoscaling")
}

// submitPoolField replaces one block of a pool with the one sent.
func (s *Service) submitPoolField(r *core.Request, p *pool, opType operationType, sent object, field string) (any, error) {
	if sent[field] == nil {
		return nil, invalid("The request must have %s.", field)
	}
	return s.submitToPool(r, p, opType, core.Work{Takes: s.core.Timing.Other, Steps: core.AtEnd(func(*core.Operation) error {
		p.doc[field] = sent[field]
		return nil
	})})
}
