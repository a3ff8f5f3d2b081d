package sim

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"

	compute "google.golang.org/api/compute/v1"
)

// instanceTemplate never changes once it is stored.
type instanceTemplate struct {
	name, id, path string
	place          *location
	doc            object
	settings       settings
}

// A disk's architecture is also marked output only, but Terraform sends it.
var templateOutputOnly = []string{
	"kind", "id", "creationTimestamp", "selfLink", "region", "properties.metadata.kind",
	"properties.disks.kind", "properties.disks.index", "properties.disks.licenses", "properties.disks.savedState",
	"properties.disks.shieldedInstanceInitialState", "properties.disks.diskEncryptionKey.sha256",
	"properties.disks.initializeParams.sourceImageEncryptionKey.sha256",
	"properties.disks.initializeParams.sourceSnapshotEncryptionKey.sha256",
	"properties.networkInterfaces.kind", "properties.networkInterfaces.name", "properties.networkInterfaces.ipv6AccessType",
	"properties.networkInterfaces.accessConfigs.kind", "properties.networkInterfaces.ipv6AccessConfigs.kind",
}

func instanceTemplateName(t *instanceTemplate) string { return t.name }

func (t *instanceTemplate) properties() object { return child(t.doc, "properties") }

func (l *location) instanceTemplate(nameOrID string) *instanceTemplate {
	i := slices.IndexFunc(l.instanceTemplates, func(t *instanceTemplate) bool { return t.name == nameOrID || t.id == nameOrID })
	if i < 0 {
		return nil
	}
	return l.instanceTemplates[i]
}

// Template returns an instance template as the API shows it. It takes a name,
// or a path such as "projects/P/global/instanceTemplates/N".
func (s *Server) Template(name string) (json.RawMessage, bool) {
	s.lock()
	defer s.mu.Unlock()
	t := lookUp(s, func(l *location) *instanceTemplate {
		if t := l.instanceTemplate(path.Base(name)); t != nil && (t.name == name || t.path == pathOf(name)) {
			return t
		}
		return nil
	})
	if t == nil {
		return nil, false
	}
	return encode(t.doc), true
}

func (s *Server) addInstanceTemplate(spec Template) (*instanceTemplate, error) {
	place := s.global(spec.Project)
	if spec.Region != "" {
		place = s.region(spec.Project, spec.Region)
	}
	properties := object{
		"machineType": cmp.Or(spec.MachineType, DefaultMachineType),
		"scheduling":  VM{NodeGroup: spec.NodeGroup, MinNodeCpus: spec.MinNodeCpus}.scheduling(),
		"disks": []any{object{
			"boot": true, "autoDelete": true, "deviceName": bootDevice, "type": "PERSISTENT", "mode": "READ_WRITE",
			"initializeParams": object{"sourceImage": "projects/debian-cloud/global/images/family/debian-12", "diskSizeGb": "50"},
		}},
		"networkInterfaces": []any{object{"network": link(place.project.path() + "/global/networks/default")}},
	}
	if spec.MinCpuPlatform != "" {
		properties["minCpuPlatform"] = spec.MinCpuPlatform
	}
	properties, err := patched(properties, spec.Properties)
	if err != nil {
		return nil, err
	}
	t, err := s.readInstanceTemplate(place, object{"name": spec.Name, "properties": properties})
	if err != nil {
		return nil, err
	}
	return t, t.store(s.created)
}

// readInstanceTemplate checks a document, and adds to it what the server does.
func (s *Server) readInstanceTemplate(place *location, doc object) (*instanceTemplate, error) {
	t := &instanceTemplate{name: text(doc, "name"), place: place, doc: doc}
	t.path = place.path + "/instanceTemplates/" + t.name
	t.id = strconv.FormatUint(s.idOf(t.path), 10)
	if !namePattern.MatchString(t.name) {
		return nil, invalidName(t.name)
	}
	if place.instanceTemplate(t.name) != nil {
		return nil, alreadyExists(t.path)
	}
	properties := t.properties()
	for _, field := range []string{"disks", "networkInterfaces"} {
		if len(elements[object](properties, field)) == 0 {
			return nil, invalidField("resource.properties."+field, "", "At least one is required.")
		}
	}
	c, err := s.readSettings(properties)
	if err != nil {
		return nil, err
	}
	scheduling := overlayScheduling(nil, child(properties, "scheduling"))
	if c.maintenance == "" && !c.canMigrate() {
		scheduling["onHostMaintenance"] = string(Terminate)
	}
	properties["scheduling"] = scheduling
	if t.settings, err = s.checkedSettings(properties, "resource.properties.scheduling."); err != nil {
		return nil, err
	}
	t.addOutputOnly()
	return t, nil
}

func (t *instanceTemplate) addOutputOnly() {
	t.doc["kind"], t.doc["id"], t.doc["selfLink"] = "compute#instanceTemplate", t.id, link(t.path)
	if t.place.isRegion() {
		t.doc["region"] = link(t.place.path)
	}
	properties := t.properties()
	properties["metadata"] = mergePatch(child(properties, "metadata"), object{"kind": "compute#metadata"})
	for i, disk := range elements[object](properties, "disks") {
		disk["kind"], disk["index"] = "compute#attachedDisk", i
	}
	for i, nic := range elements[object](properties, "networkInterfaces") {
		nic["kind"], nic["name"] = "compute#networkInterface", "nic"+strconv.Itoa(i)
		for _, access := range elements[object](nic, "accessConfigs") {
			access["kind"] = "compute#accessConfig"
		}
	}
}

func (t *instanceTemplate) store(created string) error {
	if t.place.instanceTemplate(t.name) != nil {
		return alreadyExists(t.path)
	}
	t.doc["creationTimestamp"] = created
	t.place.instanceTemplates = insert(t.place.instanceTemplates, instanceTemplateName, t)
	return nil
}

func (s *Server) insertInstanceTemplate(r *request) (any, error) {
	doc, err := r.document(&compute.InstanceTemplate{})
	if err != nil {
		return nil, err
	}
	if err := s.dropOutputOnly(doc, templateOutputOnly, outputOnly); err != nil {
		return nil, err
	}
	t, err := s.readInstanceTemplate(r.place, doc)
	if err != nil {
		return nil, err
	}
	return s.submit(r, work{targetPath: t.path, takes: s.timing.Other, steps: atEnd(func(*operation) error {
		return t.store(timestamp(s.now))
	})})
}

func (s *Server) getInstanceTemplate(r *request) (any, error) {
	t := r.place.instanceTemplate(r.name)
	if t == nil {
		return nil, notFound(r.path)
	}
	return t.doc, nil
}

func (s *Server) listInstanceTemplates(r *request) (any, error) {
	render := func(t *instanceTemplate) any { return t.doc }
	return collection[*instanceTemplate]{"instanceTemplateList", instanceTemplateName, render}.list(s, r, r.place.instanceTemplates)
}

var templateURL = regexp.MustCompile(`(?:^|projects/([^/]+)/)(global|regions/[^/]+)/instanceTemplates/([^/]+)$`)

// resolveTemplate follows a whole or partial URL, and also returns it made whole.
func (s *Server) resolveTemplate(from *project, url string) (t *instanceTemplate, whole string, err error) {
	match := templateURL.FindStringSubmatch(url)
	if match == nil {
		return nil, "", invalidField("resource.instanceTemplate", url, "The URL is malformed.")
	}
	owner, scope, nameOrID := s.projects[cmp.Or(match[1], from.id)], match[2], match[3]
	if owner != nil {
		t = s.location(owner.id, scope).instanceTemplate(nameOrID)
	}
	if t == nil {
		return nil, "", notFound(pathOf(url))
	}
	return t, link(t.place.path + "/instanceTemplates/" + nameOrID), nil
}

// network is the first interface's network and subnetwork.
func (t *instanceTemplate) network() [2]string {
	nic := elements[object](t.properties(), "networkInterfaces")[0]
	return [2]string{path.Base(text(nic, "network")), path.Base(text(nic, "subnetwork"))}
}

// vm describes a VM made from the template.
func (t *instanceTemplate) vm(zone *location, name string) VM {
	properties, c := t.properties(), t.settings
	spec := VM{
		Project: zone.project.id, Zone: zone.name, Name: name, MachineType: c.machine.name, MinCpuPlatform: c.minCPUPlatform,
		GPUs: c.gpus, GPUType: c.gpuType, LocalSSDs: c.localSSDs, Confidential: c.confidential,
		Labels: texts(properties, "labels"), Tags: elements[string](child(properties, "tags"), "items"),
		Metadata:   map[string]string{"instance-template": t.place.project.byNumber(t.path)},
		Scheduling: child(properties, "scheduling"),
		Extra:      object{"reservationAffinity": properties["reservationAffinity"]},
	}
	for _, item := range elements[object](child(properties, "metadata"), "items") {
		spec.Metadata[text(item, "key")] = text(item, "value")
	}
	for _, policy := range elements[string](properties, "resourcePolicies") {
		spec.Policies = append(spec.Policies, path.Base(policy))
	}
	for _, nic := range elements[object](properties, "networkInterfaces") {
		external := NoExternalIP
		if len(elements[object](nic, "accessConfigs")) > 0 {
			external = Ephemeral
		}
		spec.ExternalIPs = append(spec.ExternalIPs, external)
	}
	return spec
}
