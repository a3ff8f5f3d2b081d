package managedgroup

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// A policy here is the fields of an update policy that a roll sets, in the form of a patch.

const (
	typeField     = "type"
	proactive     = "PROACTIVE"
	opportunistic = "OPPORTUNISTIC"
)

// rollingPolicy replaces every member. A stateless group surges, so that none
// is removed before its replacement runs; a stateful one must keep its names,
// and takes one down. Google allows no fewer than one for each zone, so see goesMemberByMember.
func rollingPolicy(stateful bool, zones int) rawjson.Object {
	method, surge, unavailable := "SUBSTITUTE", zones, 0
	if stateful {
		method, surge, unavailable = "RECREATE", 0, zones
	}
	return rawjson.Object{
		typeField: proactive, "minimalAction": "REPLACE", "mostDisruptiveAllowedAction": "REPLACE", "replacementMethod": method,
		"maxSurge": map[string]any{"fixed": surge, "percent": nil}, "maxUnavailable": map[string]any{"fixed": unavailable, "percent": nil},
	}
}

// parsePolicy gives the patch that leads to an update policy as it was read.
func parsePolicy(read json.RawMessage) (rawjson.Object, error) {
	whole, err := rawjson.Parse(read)
	if err != nil {
		return nil, err
	}
	policy := rawjson.Object{}
	for field := range rollingPolicy(false, 0) {
		policy[field] = whole[field]
	}
	for _, field := range []string{"maxSurge", "maxUnavailable"} {
		if whole[field] == nil {
			continue
		}
		amount := map[string]any{"fixed": whole.Child(field)["fixed"], "percent": whole.Child(field)["percent"]}
		if amount["fixed"] == nil && amount["percent"] == nil {
			amount["fixed"] = 0
		}
		policy[field] = amount
	}
	if policy[typeField] == nil {
		policy[typeField] = opportunistic
	}
	return policy, nil
}

func sameField(a, b rawjson.Object, field string) bool {
	// Numbers that were read and numbers of our own have different types.
	first, _ := json.Marshal(a[field])
	second, _ := json.Marshal(b[field])
	return bytes.Equal(first, second)
}

// hasPolicy reports whether a group's update policy is as a patch would make it.
func hasPolicy(g *fleet.ManagedGroup, patch rawjson.Object) bool {
	current, err := parsePolicy(g.UpdatePolicy)
	if err != nil {
		return false
	}
	for field, wanted := range patch {
		// What a patch clears, the server fills in with its default.
		if wanted != nil && !sameField(current, patch, field) {
			return false
		}
	}
	return true
}

// ownersPolicy is the group's policy without our values. A field that holds
// anything else has been set by the owner since, and stays as it is.
func ownersPolicy(g *fleet.ManagedGroup, setting *journal.BorrowedPolicy) (rawjson.Object, error) {
	policy, err := parsePolicy(g.UpdatePolicy)
	if err != nil || setting == nil || setting.GroupID != g.ID {
		return policy, err
	}
	original, err := parsePolicy(setting.Owners)
	if err != nil {
		return nil, err
	}
	rolling := rollingPolicy(setting.Stateful, len(g.Zones))
	// A roll is paused even if the journal cannot say so. An owner's pause leaves our other values in place.
	pausedUnrecorded := setting.Rolling && hasPolicy(g, paused(original)) && !hasPolicy(g, paused(rolling))
	pausedByUs := setting.Paused || pausedUnrecorded
	stillRolling := setting.Rolling && (!setting.Presumed || isMostlyOurs(policy, rolling, original))
	for field := range policy {
		fromRoll := stillRolling && sameField(policy, rolling, field)
		fromPause := pausedByUs && field == typeField && policy[field] == opportunistic
		if fromRoll || fromPause {
			policy[field] = original[field]
		}
	}
	return policy, nil
}

// isMostlyOurs tells a roll's policy, which an owner may have edited, from an owner's that has come
// to share a value with it. A roll sets all its fields at once, so most of them should still be there.
func isMostlyOurs(policy, rolling, original rawjson.Object) bool {
	ours, theirs := 0, 0
	for field := range policy {
		if sameField(policy, rolling, field) {
			ours++
		}
		if sameField(policy, original, field) {
			theirs++
		}
	}
	return ours >= theirs
}

// paused is a policy that replaces nobody.
func paused(policy rawjson.Object) rawjson.Object {
	policy = maps.Clone(policy)
	policy[typeField] = opportunistic
	return policy
}
