package compute

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	recreateMethod      = "RECREATE"
	leastSizeForPercent = 10
)

var groupActions = []string{"NONE", "REFRESH", "RESTART", "REPLACE"}

// updatePolicy is what a roll reads from a group's document.
type updatePolicy struct {
	proactive, mayReplace, keepsNames bool
	surge, unavailable                limit
}

// limit is the API's FixedOrPercent.
type limit struct {
	value   int
	percent bool
}

func readLimit(o object) limit {
	if o["percent"] != nil {
		return limit{jsondoc.Number(o, "percent"), true}
	}
	return limit{value: jsondoc.Number(o, "fixed")}
}

func (l limit) roundedUp(size int) int {
	if l.percent {
		return (l.value*size + 99) / 100
	}
	return l.value
}

func (m *manager) surgeIn(zone *location) int {
	if surge := m.policy.surge; surge.percent {
		return surge.roundedUp(m.wanted[zone])
	}
	return share(m.policy.surge.value, slices.Index(m.zones, zone), len(m.zones))
}

func (m *manager) unavailableIn(zone *location) int {
	unavailable := share(m.policy.unavailable.value, slices.Index(m.zones, zone), len(m.zones))
	if m.policy.unavailable.percent {
		unavailable = m.policy.unavailable.value * m.wanted[zone] / 100
	}
	if unavailable == 0 && m.surgeIn(zone) == 0 {
		return 1
	}
	return unavailable
}

func holdsLimit(o object) bool { return o["fixed"] != nil || o["percent"] != nil }

// completePolicy fills in the server's defaults.
func (m *manager) completePolicy(sent object) object {
	policy := object{"type": "OPPORTUNISTIC", "minimalAction": "REPLACE", "replacementMethod": "SUBSTITUTE"}
	if m.place.IsRegion() {
		policy["instanceRedistributionType"] = "PROACTIVE"
	}
	policy = jsondoc.MergePatch(policy, sent)
	for _, field := range []string{"maxSurge", "maxUnavailable"} {
		if !holdsLimit(jsondoc.Child(policy, field)) {
			policy[field] = object{"fixed": max(len(m.zones), 1)}
		}
	}
	return policy
}

func (m *manager) readPolicy(doc object, size int) (updatePolicy, error) {
	for _, enum := range []struct {
		field  string
		values []string
	}{
		{"type", []string{"OPPORTUNISTIC", "PROACTIVE"}},
		{"minimalAction", groupActions},
		{"mostDisruptiveAllowedAction", groupActions},
		{"replacementMethod", []string{"SUBSTITUTE", recreateMethod}},
		{"instanceRedistributionType", []string{"PROACTIVE", "NONE"}},
	} {
		if doc[enum.field] != nil && !slices.Contains(enum.values, jsondoc.Text(doc, enum.field)) {
			return updatePolicy{}, invalidPolicy(enum.field, doc[enum.field], fmt.Sprintf("Must be one of %v.", enum.values))
		}
	}
	for _, field := range []string{"maxSurge", "maxUnavailable"} {
		if err := m.checkLimit(field, jsondoc.Child(doc, field), size); err != nil {
			return updatePolicy{}, err
		}
	}
	most := jsondoc.Text(doc, "mostDisruptiveAllowedAction")
	p := updatePolicy{
		proactive: jsondoc.Text(doc, "type") == "PROACTIVE", mayReplace: most == "" || most == "REPLACE",
		keepsNames: jsondoc.Text(doc, "replacementMethod") == recreateMethod,
		surge:      readLimit(jsondoc.Child(doc, "maxSurge")), unavailable: readLimit(jsondoc.Child(doc, "maxUnavailable")),
	}
	switch {
	case !p.mayReplace && slices.Index(groupActions, most) < slices.Index(groupActions, jsondoc.Text(doc, "minimalAction")):
		return p, invalidPolicy("mostDisruptiveAllowedAction", most, "Must not be less disruptive than minimalAction.")
	case p.keepsNames && p.surge.value != 0:
		return p, invalidPolicy("maxSurge", string(jsondoc.Encode(doc["maxSurge"])),
			"maxSurge must be equal to 0 when replacement method is set to RECREATE")
	case p.surge.value == 0 && p.unavailable.value == 0:
		return p, invalidPolicy("maxUnavailable", string(jsondoc.Encode(doc["maxUnavailable"])),
			"maxSurge and maxUnavailable cannot both be 0.")
	}
	return p, nil
}

func (m *manager) checkLimit(field string, doc object, size int) error {
	kind := "managed instance group"
	if m.place.IsRegion() {
		kind = "regional " + kind
	}
	switch l := readLimit(doc); {
	case l.percent && doc["fixed"] != nil:
		return invalidPolicy(field, string(jsondoc.Encode(doc)), "Only one of fixed and percent may be set.")
	case l.value < 0 || l.percent && l.value > 100:
		return invalidPolicy(field, l.value, "The value is out of range.")
	case l.percent && size < leastSizeForPercent:
		return invalidPolicy(field+".percent", l.value,
			fmt.Sprintf("Percent updatePolicy.%s for %s is only allowed for %[2]ss with size at least %d.", field, kind, leastSizeForPercent))
	case !l.percent && l.value != 0 && l.value < len(m.zones):
		return invalidPolicy(field+".fixed", l.value,
			fmt.Sprintf("Fixed updatePolicy.%s for %s has to be either 0 or at least equal to the number of zones.", field, kind))
	}
	return nil
}

func invalidPolicy(field string, value any, why string) error {
	return core.InvalidField("resource.updatePolicy."+field, value, why)
}
