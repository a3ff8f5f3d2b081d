package compute

import (
	"regexp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// nameExpression is the one kind of filter on VMs that is applied. Its pattern may be quoted.
var nameExpression = regexp.MustCompile(`^name eq (?:'([^']*)'|"([^"]*)"|([^ '"]+))$`)

// nameFilter returns what keeps the VMs whose whole names match the request's pattern.
func (s *Service) nameFilter(r *core.Request) (func([]*instance) []*instance, error) {
	filter := r.Query.Get("filter")
	parts := nameExpression.FindStringSubmatch(filter)
	if parts == nil || s.core.Behaviour.IgnoreNameFilter {
		return func(all []*instance) []*instance { return all }, nil
	}
	pattern, err := regexp.Compile("^(?:" + parts[1] + parts[2] + parts[3] + ")$")
	if err != nil || s.core.Behaviour.RefuseNameFilter {
		return nil, core.InvalidField("filter", filter, "Invalid list filter expression.")
	}
	return func(all []*instance) []*instance {
		return slices.DeleteFunc(slices.Clone(all), func(vm *instance) bool { return !pattern.MatchString(vm.name) })
	}, nil
}
