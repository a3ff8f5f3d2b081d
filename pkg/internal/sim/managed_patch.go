package sim

import (
	"maps"
	"net/http"
	"path"
	"slices"

	compute "google.golang.org/api/compute/v1"
)

var (
	managerOutputOnly = []string{
		"kind", "id", "creationTimestamp", "selfLink", "zone", "region", "instanceGroup", "status", "currentActions",
		"updatePolicy.maxSurge.calculated", "updatePolicy.maxUnavailable.calculated", "versions.targetSize.calculated",
	}
	errStaleManager = refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Supplied fingerprint does not match current instance group manager fingerprint.")
)

// patchManager tries the patch on arrival and stores it when the operation
// ends. The roll only begins then.
func (s *Server) patchManager(r *request) (any, error) {
	m, err := managerOf(r)
	if err != nil {
		return nil, err
	}
	sent, err := r.document(&compute.InstanceGroupManager{})
	if err != nil {
		return nil, err
	}
	if err := s.dropOutputOnly(sent, managerOutputOnly, outputOnly); err != nil {
		return nil, err
	}
	if _, err := s.tryPatch(m, sent); err != nil {
		return nil, err
	}
	return s.submit(r, work{targetPath: m.path, queue: &m.queue, takes: s.timing.Other, steps: atEnd(func(*operation) error {
		next, err := s.tryPatch(m, sent)
		if err == nil {
			s.pursue(m, next, m.sizeAfter(sent))
		}
		return err
	})})
}

func (m *manager) sizeAfter(sent object) int {
	if sent["targetSize"] != nil {
		return number(sent, "targetSize")
	}
	return m.targetSize()
}

func (s *Server) pursue(m *manager, next intent, size int) {
	m.intent = next
	m.revision++
	if size != m.targetSize() {
		m.spread(size, Shape(text(child(m.doc, "distributionPolicy"), "targetShape")))
	}
	for _, mb := range m.members {
		if m.policy.proactive && !m.policy.mayReplace && m.outdated(mb) {
			s.logFailure(m, mb, recreating, errTooDisruptive)
		}
	}
	s.reconcile(m)
}

func (s *Server) tryPatch(m *manager, sent object) (intent, error) {
	if err := m.checkPatch(sent); err != nil {
		return intent{}, err
	}
	doc := mergePatch(m.doc, sent)
	// A client that omits a zero sends an empty limit, which asks for the default.
	for _, field := range []string{"maxSurge", "maxUnavailable"} {
		if sentLimit := child(child(sent, "updatePolicy"), field); sentLimit != nil && !holdsLimit(sentLimit) {
			delete(child(doc, "updatePolicy"), field)
		}
	}
	if err := s.foldTemplate(m, doc, sent); err != nil {
		return intent{}, err
	}
	next, err := s.readIntent(m, doc, m.sizeAfter(sent))
	if err == nil && next.template.network() != m.template.network() {
		err = invalidField("resource.versions", link(next.template.path), "The template must use the group's network and subnetwork.")
	}
	return next, err
}

func (m *manager) checkPatch(sent object) error {
	var zones []string
	for _, entry := range elements[object](child(sent, "distributionPolicy"), "zones") {
		zones = append(zones, path.Base(text(entry, "zone")))
	}
	omitsZone := slices.ContainsFunc(m.zones, func(zone *location) bool { return !slices.Contains(zones, zone.name) })
	switch stamp, name := text(sent, "fingerprint"), text(sent, "name"); {
	case stamp != "" && stamp != m.fingerprint():
		return errStaleManager
	case name != "" && name != m.name:
		return invalidField("resource.name", name, "The name cannot be changed.")
	case m.sizeAfter(sent) < 0:
		return invalidField("resource.targetSize", m.sizeAfter(sent), "Must be greater than or equal to 0.")
	case len(zones) > 0 && (omitsZone || len(zones) != len(m.zones)):
		return invalidField("resource.distributionPolicy.zones", zones, "The zones cannot be changed.")
	}
	return nil
}

// foldTemplate turns a new top-level instanceTemplate into the versions, which alone are stored.
func (s *Server) foldTemplate(m *manager, doc, sent object) error {
	url := text(sent, "instanceTemplate")
	if url == "" {
		return nil
	}
	t, _, err := s.resolveTemplate(m.place.project, url)
	if err != nil || t == m.template && m.canary == nil {
		return err
	}
	for _, version := range elements[object](sent, "versions") {
		named, _, err := s.resolveTemplate(m.place.project, text(version, "instanceTemplate"))
		if err != nil {
			return err
		}
		if named != t && named != m.template && named != m.canary {
			return invalidField("resource.instanceTemplate", url, "instanceTemplate and versions cannot be set to different new values.")
		}
	}
	doc["versions"] = []any{object{"instanceTemplate": url}}
	return nil
}

// readIntent checks a group's document, and completes it.
func (s *Server) readIntent(m *manager, doc object, size int) (intent, error) {
	next := intent{doc: doc, stateful: withoutZeros(doc["statefulPolicy"]) != nil}
	if err := s.readVersions(m, &next); err != nil {
		return next, err
	}
	delete(doc, "instanceTemplate")
	policy := m.completePolicy(child(doc, "updatePolicy"))
	doc["updatePolicy"] = policy
	var err error
	if next.policy, err = m.readPolicy(policy, size); err != nil {
		return next, err
	}
	switch flexible := withoutZeros(doc["instanceFlexibilityPolicy"]) != nil; {
	case next.stateful && next.policy.proactive && !next.policy.keepsNames:
		err = invalidPolicy("replacementMethod", policy["replacementMethod"], "A stateful group must be updated with RECREATE.")
	case next.stateful && text(policy, "instanceRedistributionType") == "PROACTIVE":
		err = invalidPolicy("instanceRedistributionType", "PROACTIVE", "A stateful group cannot redistribute its instances.")
	case flexible && (next.policy.proactive || next.canary != nil):
		err = invalidField("resource.instanceFlexibilityPolicy", "", "Instance flexibility allows neither proactive updates nor canaries.")
	}
	return next, err
}

func (s *Server) readVersions(m *manager, next *intent) error {
	versions := elements[object](next.doc, "versions")
	if len(versions) > 2 {
		return invalidField("resource.versions", len(versions), "At most 2 versions are allowed.")
	}
	unsized := 0
	for i, version := range versions {
		t, url, err := s.resolveTemplate(m.place.project, text(version, "instanceTemplate"))
		if err != nil {
			return err
		}
		if t.place.isRegion() && t.place.name != m.place.regionName() {
			return invalidField("resource.versions", url, "A regional template must be in the group's region.")
		}
		versions[i] = maps.Clone(version)
		versions[i]["instanceTemplate"] = url
		if size := child(version, "targetSize"); holdsLimit(size) {
			next.canary, next.canarySize = t, readLimit(size)
		} else {
			next.template = t
			unsized++
		}
	}
	if unsized != 1 {
		return invalidField("resource.versions", "", "Exactly one version must leave targetSize unset.")
	}
	next.doc["versions"] = list(versions)
	return nil
}
