package compute

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

var (
	managerOutputOnly = []string{
		"kind", "id", "creationTimestamp", "selfLink", "zone", "region", "instanceGroup", "status", "currentActions",
		"updatePolicy.maxSurge.calculated", "updatePolicy.maxUnavailable.calculated", "versions.targetSize.calculated",
	}
	errStaleManager = core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Supplied fingerprint does not match current instance group manager fingerprint.")
)

// patchManager tries the patch on arrival and stores it when the operation
// ends. The roll only begins then.
func (s *Service) patchManager(r *core.Request, m *manager) (any, error) {
	sent, err := r.Document(&computeapi.InstanceGroupManager{})
	if err != nil {
		return nil, err
	}
	if err := s.core.DropOutputOnly(sent, managerOutputOnly, outputOnly); err != nil {
		return nil, err
	}
	if _, err := s.tryPatch(m, sent); err != nil {
		return nil, err
	}
	steps := core.AtEnd(func(*core.Operation) error {
		next, err := s.tryPatch(m, sent)
		if err == nil {
			err = s.checkActsAs(r, next.template)
		}
		if err == nil {
			s.pursue(m, next, m.sizeAfter(sent))
		}
		return err
	})
	return s.submit(r, core.Work{TargetPath: m.path, Queue: &m.queue, Takes: s.core.Timing.Other, Steps: steps})
}

// applyUpdates recreates the members that it names, whatever the update policy and however many are down.
func (s *Service) applyUpdates(r *core.Request, m *manager) (any, error) {
	var sent computeapi.RegionInstanceGroupManagersApplyUpdatesRequest
	if err := r.Decode(&sent); err != nil {
		return nil, err
	}
	steps := core.AtEnd(func(*core.Operation) error {
		for _, mb := range m.members {
			isNamed := slices.ContainsFunc(sent.Instances, func(link string) bool { return strings.HasSuffix(mb.path(), link) })
			switch {
			case !isNamed, !m.outdated(mb) && sent.MinimalAction != "REPLACE":
			case cmp.Or(sent.MostDisruptiveAllowedAction, "REPLACE") != "REPLACE":
				return errTooDisruptive
			default:
				s.rebuild(m, mb)
			}
		}
		s.reconcile(m)
		return nil
	})
	return s.submit(r, core.Work{TargetPath: m.path, Queue: &m.queue, Takes: s.core.Timing.Other, Steps: steps})
}

func (m *manager) sizeAfter(sent object) int {
	if sent["targetSize"] != nil {
		return jsondoc.Number(sent, "targetSize")
	}
	return m.targetSize()
}

func (s *Service) pursue(m *manager, next intent, size int) {
	m.intent = next
	m.revision++
	if size != m.targetSize() {
		m.spread(size, Shape(jsondoc.Text(jsondoc.Child(m.doc, "distributionPolicy"), "targetShape")))
	}
	for _, mb := range m.members {
		if m.policy.proactive && !m.policy.mayReplace && m.outdated(mb) {
			s.logFailure(m, mb, recreating, errTooDisruptive)
		}
	}
	s.reconcile(m)
}

func (s *Service) tryPatch(m *manager, sent object) (intent, error) {
	if err := m.checkPatch(sent); err != nil {
		return intent{}, err
	}
	doc := jsondoc.MergePatch(m.doc, sent)
	// A client that omits a zero sends an empty limit, which asks for the default.
	for _, field := range []string{"maxSurge", "maxUnavailable"} {
		if sentLimit := jsondoc.Child(jsondoc.Child(sent, "updatePolicy"), field); sentLimit != nil && !holdsLimit(sentLimit) {
			delete(jsondoc.Child(doc, "updatePolicy"), field)
		}
	}
	if err := s.foldTemplate(m, doc, sent); err != nil {
		return intent{}, err
	}
	next, err := s.readIntent(m, doc, m.sizeAfter(sent))
	if err == nil && next.template.network() != m.template.network() {
		err = core.InvalidField("resource.versions", Link(next.template.path), "The template must use the group's network and subnetwork.")
	}
	return next, err
}

func (m *manager) checkPatch(sent object) error {
	var zones []string
	for _, entry := range jsondoc.Elements[object](jsondoc.Child(sent, "distributionPolicy"), "zones") {
		zones = append(zones, path.Base(jsondoc.Text(entry, "zone")))
	}
	omitsZone := slices.ContainsFunc(m.zones, func(zone *location) bool { return !slices.Contains(zones, zone.Name) })
	switch stamp, name := jsondoc.Text(sent, "fingerprint"), jsondoc.Text(sent, "name"); {
	case stamp != "" && stamp != m.fingerprint():
		return errStaleManager
	case name != "" && name != m.name:
		return core.InvalidField("resource.name", name, "The name cannot be changed.")
	case m.sizeAfter(sent) < 0:
		return core.InvalidField("resource.targetSize", m.sizeAfter(sent), "Must be greater than or equal to 0.")
	case len(zones) > 0 && (omitsZone || len(zones) != len(m.zones)):
		return core.InvalidField("resource.distributionPolicy.zones", zones, "The zones cannot be changed.")
	}
	return nil
}

// foldTemplate turns a new top-level instanceTemplate into the versions, which alone are stored.
func (s *Service) foldTemplate(m *manager, doc, sent object) error {
	url := jsondoc.Text(sent, "instanceTemplate")
	if url == "" {
		return nil
	}
	t, _, err := s.resolveTemplate(m.place.Project, url)
	if err != nil || t == m.template && m.canary == nil {
		return err
	}
	for _, version := range jsondoc.Elements[object](sent, "versions") {
		named, _, err := s.resolveTemplate(m.place.Project, jsondoc.Text(version, "instanceTemplate"))
		if err != nil {
			return err
		}
		if named != t && named != m.template && named != m.canary {
			return core.InvalidField("resource.instanceTemplate", url,
				"instanceTemplate and versions cannot be set to different new values.")
		}
	}
	doc["versions"] = []any{object{"instanceTemplate": url}}
	return nil
}

// readIntent checks a group's document, and completes it.
func (s *Service) readIntent(m *manager, doc object, size int) (intent, error) {
	next := intent{doc: doc, stateful: jsondoc.WithoutZeros(doc["statefulPolicy"]) != nil}
	if err := s.readVersions(m, &next); err != nil {
		return next, err
	}
	delete(doc, "instanceTemplate")
	policy := m.completePolicy(jsondoc.Child(doc, "updatePolicy"))
	doc["updatePolicy"] = policy
	var err error
	if next.policy, err = m.readPolicy(policy, size); err != nil {
		return next, err
	}
	switch flexible := jsondoc.WithoutZeros(doc["instanceFlexibilityPolicy"]) != nil; {
	case next.stateful && next.policy.proactive && !next.policy.keepsNames:
		err = invalidPolicy("replacementMethod", policy["replacementMethod"], "A stateful group must be updated with RECREATE.")
	case next.stateful && jsondoc.Text(policy, "instanceRedistributionType") == "PROACTIVE":
		err = invalidPolicy("instanceRedistributionType", "PROACTIVE", "A stateful group cannot redistribute its instances.")
	case flexible && (next.policy.proactive || next.canary != nil):
		err = core.InvalidField("resource.instanceFlexibilityPolicy", "",
			"Instance flexibility allows neither proactive updates nor canaries.")
	}
	return next, err
}

func (s *Service) readVersions(m *manager, next *intent) error {
	versions := jsondoc.Elements[object](next.doc, "versions")
	if len(versions) > 2 {
		return core.InvalidField("resource.versions", len(versions), "At most 2 versions are allowed.")
	}
	unsized := 0
	for i, version := range versions {
		t, url, err := s.resolveTemplate(m.place.Project, jsondoc.Text(version, "instanceTemplate"))
		if err != nil {
			return err
		}
		if t.place.IsRegion() && t.place.Name != m.place.RegionName() {
			return core.InvalidField("resource.versions", url, "A regional template must be in the group's region.")
		}
		versions[i] = maps.Clone(version)
		versions[i]["instanceTemplate"] = url
		if size := jsondoc.Child(version, "targetSize"); holdsLimit(size) {
			next.canary, next.canarySize = t, readLimit(size)
		} else {
			next.template = t
			unsized++
		}
	}
	if unsized != 1 {
		return core.InvalidField("resource.versions", "", "Exactly one version must leave targetSize unset.")
	}
	next.doc["versions"] = jsondoc.List(versions)
	return nil
}
