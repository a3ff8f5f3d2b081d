package sim

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	container "google.golang.org/api/container/v1"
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
	p, ok := find(c.pools, poolName, name)
	if !ok {
		return nil, gkeNotFound(c.path + "/nodePools/" + name)
	}
	return p, nil
}

func (s *Server) getPool(r *request) (any, error) {
	c, err := clusterOf(r)
	if err != nil {
		return nil, err
	}
	p, err := c.pool(r.name)
	if err != nil {
		return nil, err
	}
	return p.render(), nil
}

func (s *Server) listPools(r *request) (any, error) {
	c, err := clusterOf(r)
	if err != nil {
		return nil, err
	}
	return c.poolList(), nil
}

func (s *Server) createPool(r *request) (any, error) {
	c, err := s.writableCluster(r)
	if err != nil {
		return nil, err
	}
	body, err := r.document(&container.CreateNodePoolRequest{})
	if err != nil {
		return nil, err
	}
	sent := child(body, "nodePool")
	if err := s.dropOutputOnly(sent, poolOutputOnly, func(path string) error { return gkeInvalid("Node_pool.%s is output only.", path) }); err != nil {
		return nil, err
	}
	if err := c.checkNewPool(sent); err != nil {
		return nil, err
	}
	p, err := s.readPool(c, sent)
	if err != nil {
		return nil, err
	}
	return s.submitToPool(r, p, work{gkeType: createsPool, takes: s.timing.Replace, steps: func(takes time.Duration) []step {
		return []step{
			{0, func(*operation) error { return s.openPool(p, number(p.doc, "initialNodeCount")) }},
			{takes, func(*operation) error { return s.fillPool(p) }},
		}
	}})
}

// checkNewPool refuses what an existing pool may show but a new one may not ask for.
func (c *cluster) checkNewPool(sent object) error {
	if child(child(sent, "config"), "labels")[sandboxKey] != nil {
		return gkeInvalid("Node labels with key %q are managed by GKE or Kubernetes and must not be manually specified.", sandboxKey)
	}
	version := text(sent, "version")
	if version != "" && flag(child(sent, "management"), "autoUpgrade") && minorOf(version) < minorOf(c.Version)-1 {
		return gkeInvalid("Node version %q must not be more than one minor version behind the master's %q with auto-upgrade on.", version, c.Version)
	}
	return nil
}

func minorOf(version string) int {
	_, rest, _ := strings.Cut(version, ".")
	digits, _, _ := strings.Cut(rest, ".")
	minor, _ := strconv.Atoi(digits)
	return minor
}

func (s *Server) writablePool(r *request) (*pool, error) {
	c, err := s.writableCluster(r)
	if err != nil {
		return nil, err
	}
	p, err := c.pool(r.name)
	if err == nil && flag(child(p.doc, "autopilotConfig"), "enabled") {
		return nil, gkeInvalid("Autopilot node pools cannot be accessed or modified.")
	}
	return p, err
}

func (s *Server) deletePool(r *request) (any, error) {
	p, err := s.writablePool(r)
	if err != nil {
		return nil, err
	}
	return s.submitToPool(r, p, work{gkeType: deletesPool, takes: s.timing.Replace, steps: func(takes time.Duration) []step {
		return []step{
			{0, func(*operation) error {
				p.status = poolStopping
				return nil
			}},
			{takes, func(*operation) error {
				s.removePool(p)
				return nil
			}},
		}
	}})
}

func (s *Server) updatePool(r *request) (any, error) {
	p, err := s.writablePool(r)
	if err != nil {
		return nil, err
	}
	sent, err := r.document(&container.UpdateNodePoolRequest{})
	if err != nil {
		return nil, err
	}
	if etag := text(sent, "etag"); etag != "" && etag != p.etag() {
		return nil, gkeRefusal(http.StatusConflict, "aborted", "ABORTED", "The etag does not match the node pool's.")
	}
	for _, field := range slices.Sorted(maps.Keys(sent)) {
		if !slices.Contains([]string{"name", "etag", "nodeDrainConfig"}, field) {
			return nil, gkeInvalid("Only updates of nodeDrainConfig are simulated, not of %s.", field)
		}
	}
	return s.submitPoolField(r, p, upgradesNodes, sent, "nodeDrainConfig")
}

func (s *Server) setPoolAutoscaling(r *request) (any, error) {
	p, err := s.writablePool(r)
	if err != nil {
		return nil, err
	}
	sent, err := r.document(&container.SetNodePoolAutoscalingRequest{})
	if err != nil {
		return nil, err
	}
	if err := checkAutoscaling(child(sent, "autoscaling")); err != nil {
		return nil, err
	}
	return s.submitPoolField(r, p, updatesCluster, sent, "autoscaling")
}

// submitPoolField replaces one block of a pool with the one sent.
func (s *Server) submitPoolField(r *request, p *pool, gkeType gkeOperationType, sent object, field string) (any, error) {
	if sent[field] == nil {
		return nil, gkeInvalid("The request must have %s.", field)
	}
	return s.submitToPool(r, p, work{gkeType: gkeType, takes: s.timing.Other, steps: atEnd(func(*operation) error {
		p.doc[field] = sent[field]
		return nil
	})})
}
