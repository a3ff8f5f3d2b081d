package compute

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// forwardingIP is the address in a pool's health entries, which is not the VM's.
const forwardingIP = "203.0.113.80"

// TargetPool describes a target pool. Its Region defaults to that of its Zone.
type TargetPool struct {
	Project string `yaml:"project"`
	Region  string `yaml:"region"`
	Name    string `yaml:"name"`
	// Members are "zone/name", or names in Zone. They need not exist.
	Zone    string   `yaml:"zone"`
	Members []string `yaml:"members"`
	// BackupPool names another pool of the region.
	BackupPool string `yaml:"backupPool"`
	// Unprobed leaves it without a health check.
	Unprobed bool `yaml:"unprobed"`
}

type targetPool struct {
	name, backup string
	region       *location
	members      []poolMember
	// check is nil if it has none.
	check *healthCheck
}

type poolMember struct{ key, path string }

func targetPoolName(p *targetPool) string { return p.name }

func (l *location) targetPoolPath(name string) string { return l.Path + "/targetPools/" + name }

func (p *targetPool) vmKeys() (keys []string) {
	for _, member := range p.members {
		keys = append(keys, member.key)
	}
	return keys
}

func (s *Service) addTargetPools(specs []TargetPool) error {
	var pools []*targetPool
	for _, spec := range specs {
		pool, err := s.addTargetPool(spec)
		if err != nil {
			return fmt.Errorf("target pool %q: %w", spec.Name, err)
		}
		pools = append(pools, pool)
	}
	for _, pool := range pools {
		if _, found := core.FindSorted(pool.region.targetPools, targetPoolName, pool.backup); pool.backup != "" && !found {
			return fmt.Errorf("target pool %q: there is no backup pool %q", pool.name, pool.backup)
		}
	}
	return nil
}

func (s *Service) addTargetPool(spec TargetPool) (*targetPool, error) {
	region := s.region(spec.Project, cmp.Or(spec.Region, s.zone(spec.Project, spec.Zone).RegionName()))
	pool := &targetPool{name: spec.Name, backup: spec.BackupPool, region: region}
	for _, member := range spec.Members {
		zoneName, name := path.Split(member)
		zone := s.zone(spec.Project, cmp.Or(strings.TrimSuffix(zoneName, "/"), spec.Zone))
		if zone.RegionName() != region.Name {
			return nil, fmt.Errorf("VM %q is outside %s", member, region.Name)
		}
		pool.members = append(pool.members, poolMember{key: zone.instanceKey(name), path: zone.Path + "/instances/" + name})
	}
	if !spec.Unprobed {
		// Legacy checks are global, so pools of one name in several regions share theirs.
		global := s.global(spec.Project)
		pool.check = defaultCheck(global.Path+"/httpHealthChecks", spec.Name)
		global.poolChecks = core.InsertSorted(global.poolChecks, healthCheckName, pool.check)
	}
	return pool, addNamed(&region.targetPools, targetPoolName, pool)
}

func (s *Service) renderTargetPool(pool *targetPool) any {
	self := pool.region.targetPoolPath(pool.name)
	shown := &computeapi.TargetPool{
		Kind: "compute#targetPool", Id: s.core.IDOf(self), Name: pool.name, SelfLink: Link(self), CreationTimestamp: s.created,
		Region: Link(pool.region.Path), SessionAffinity: "NONE",
	}
	for _, member := range pool.members {
		if s.instances[member.key] != nil || !s.core.Behaviour.PoolsDropDeletedVMs {
			shown.Instances = append(shown.Instances, Link(member.path))
		}
	}
	if pool.backup != "" {
		shown.BackupPool, shown.ForceSendFields = Link(pool.region.targetPoolPath(pool.backup)), []string{"FailoverRatio"}
	}
	if pool.check != nil {
		shown.HealthChecks = []string{Link(pool.check.path)}
	}
	return shown
}

func (s *Service) targetPoolOf(r *core.Request) (*targetPool, error) {
	return findNamed(r, s.placeOf(r).targetPools, targetPoolName)
}

func (s *Service) getTargetPool(_ *core.Request, pool *targetPool) (any, error) {
	return s.renderTargetPool(pool), nil
}

func (s *Service) targetPoolsIn(l *location) (collection[*targetPool], []*targetPool) {
	return collection[*targetPool]{"targetPoolList", targetPoolName, s.renderTargetPool}, l.targetPools
}

func (s *Service) listTargetPools(r *core.Request) (any, error) {
	c, pools := s.targetPoolsIn(s.placeOf(r))
	return c.list(s, r, pools)
}

func (s *Service) aggregateTargetPools(r *core.Request) (any, error) {
	return aggregateOver(s, r, "targetPools", s.regionNames(), func(region string) (collection[*targetPool], []*targetPool) {
		return s.targetPoolsIn(s.region(r.Project, region))
	})
}

func (s *Service) getPoolHealth(r *core.Request, pool *targetPool) (any, error) {
	var asked computeapi.InstanceReference
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pool.members, func(member poolMember) bool { return member.path == pathOf(asked.Instance) })
	if i < 0 {
		return nil, s.notABackend("resource.instance", asked.Instance)
	}
	member := pool.members[i]
	if s.instances[member.key] == nil {
		return nil, core.NotFoundError(member.path)
	}
	state, listed := healthy, s.core.Behaviour.UncheckedPoolHealth == core.HealthHealthy
	if pool.check != nil {
		state, listed = prober{service: s, subject: pool.region.targetPoolPath(pool.name), check: pool.check}.stateOf(member.key)
	}
	health := &computeapi.TargetPoolInstanceHealth{Kind: "compute#targetPoolInstanceHealth"}
	if listed {
		health.HealthStatus = []*computeapi.HealthStatus{{Instance: Link(member.path), HealthState: string(state), IpAddress: forwardingIP}}
	}
	return health, nil
}
