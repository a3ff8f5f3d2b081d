package compute

import (
	"regexp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These are the kinds of filter on VMs that are applied.
var (
	// The pattern may be quoted.
	nameExpression   = regexp.MustCompile(`^name eq (?:'([^']*)'|"([^"]*)"|([^ '"]+))$`)
	statusExpression = regexp.MustCompile(`^status != "([A-Z_]+)"$`)
)

// listFilter returns what keeps the VMs that the request's filter asks for.
func (s *Service) listFilter(r *core.Request) (func([]*instance) []*instance, error) {
	filter := r.Query.Get("filter")
	name, status := nameExpression.FindStringSubmatch(filter), statusExpression.FindStringSubmatch(filter)
	refusal := core.InvalidField("filter", filter, "Invalid list filter expression.")
	isLeftOut := func(*instance) bool { return false }
	switch {
	case name == nil && status == nil, s.core.Behaviour.IgnoreNameFilter:
	case s.core.Behaviour.RefuseNameFilter:
		return nil, refusal
	case status != nil:
		isLeftOut = func(vm *instance) bool { return string(vm.status()) == status[1] }
	default:
		pattern, err := regexp.Compile("^(?:" + name[1] + name[2] + name[3] + ")$")
		if err != nil {
			return nil, refusal
		}
		isLeftOut = func(vm *instance) bool { return !pattern.MatchString(vm.name) }
	}
	return func(all []*instance) []*instance { return slices.DeleteFunc(slices.Clone(all), isLeftOut) }, nil
}
