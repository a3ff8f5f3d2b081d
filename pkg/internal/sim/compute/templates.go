package compute

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// instanceTemplate never changes once it is stored.
type instanceTemplate struct {
	name, id, path string
	place          *location
	// doc is what v1 shows, and beta has the further properties of the beta API.
	doc, beta object
	settings  settings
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

func (t *instanceTemplate) properties() object { return jsondoc.Child(t.doc, "properties") }

func (l *location) instanceTemplate(nameOrID string) *instanceTemplate {
	i := slices.IndexFunc(l.instanceTemplates, func(t *instanceTemplate) bool { return t.name == nameOrID || t.id == nameOrID })
	if i < 0 {
		return nil
	}
	return l.instanceTemplates[i]
}

// Template returns an instance template as the API shows it. It takes a name,
// or a path such as "projects/P/global/instanceTemplates/N".
func (s *Service) Template(name string) (json.RawMessage, bool) {
	s.core.Lock()
	defer s.core.Unlock()
	t := lookUp(s, func(l *location) *instanceTemplate {
		if t := l.instanceTemplate(path.Base(name)); t != nil && (t.name == name || t.path == pathOf(name)) {
			return t
		}
		return nil
	})
	if t == nil {
		return nil, false
	}
	return jsondoc.Encode(t.doc), true
}

// AddTemplate adds an instance template at once. The caller holds the server's lock.
func (s *Service) AddTemplate(spec Template) error {
	place := s.global(spec.Project)
	if spec.Region != "" {
		place = s.region(spec.Project, spec.Region)
	}
	properties := object{
		"machineType": cmp.Or(spec.MachineType, DefaultMachineType),
		"scheduling":  VM{NodeGroup: spec.NodeGroup, MinNodeCpus: spec.MinNodeCpus}.scheduling(),
		"disks": []any{object{
			"boot": true, "autoDelete": true, "deviceName": BootDevice, "type": "PERSISTENT", "mode": "READ_WRITE",
			"initializeParams": object{"sourceImage": "projects/debian-cloud/global/images/family/debian-12", "diskSizeGb": "50"},
		}},
		"networkInterfaces": []any{object{"network": Link(place.Project.Path() + "/global/networks/default")}},
	}
	if spec.MinCpuPlatform != "" {
		properties["minCpuPlatform"] = spec.MinCpuPlatform
	}
	properties, err := jsondoc.Patched(properties, spec.Properties)
	if err != nil {
		return err
	}
	t, err := s.readInstanceTemplate(place, object{"name": spec.Name, "properties": properties})
	if err != nil {
		return err
	}
	t.beta = spec.Beta
	return t.store(s.created)
}

// readInstanceTemplate checks a document, and adds to it what the server does.
func (s *Service) readInstanceTemplate(place *location, doc object) (*instanceTemplate, error) {
	t := &instanceTemplate{name: jsondoc.Text(doc, "name"), place: place, doc: doc}
	t.path = place.Path + "/instanceTemplates/" + t.name
	t.id = strconv.FormatUint(s.core.IDOf(t.path), 10)
	if !core.NamePattern.MatchString(t.name) {
		return nil, invalidName(t.name)
	}
	if place.instanceTemplate(t.name) != nil {
		return nil, core.AlreadyExists(t.path)
	}
	properties := t.properties()
	for _, field := range []string{"disks", "networkInterfaces"} {
		if len(jsondoc.Elements[object](properties, field)) == 0 {
			return nil, core.InvalidField("resource.properties."+field, "", "At least one is required.")
		}
	}
	c, err := s.readSettings(properties)
	if err != nil {
		return nil, err
	}
	scheduling := overlayScheduling(nil, jsondoc.Child(properties, "scheduling"))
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
	t.doc["kind"], t.doc["id"], t.doc["selfLink"] = "compute#instanceTemplate", t.id, Link(t.path)
	if t.place.IsRegion() {
		t.doc["region"] = Link(t.place.Path)
	}
	properties := t.properties()
	properties["metadata"] = jsondoc.MergePatch(jsondoc.Child(properties, "metadata"), object{"kind": "compute#metadata"})
	for i, disk := range jsondoc.Elements[object](properties, "disks") {
		disk["kind"], disk["index"] = "compute#attachedDisk", i
	}
	for i, nic := range jsondoc.Elements[object](properties, "networkInterfaces") {
		nic["kind"], nic["name"] = "compute#networkInterface", "nic"+strconv.Itoa(i)
		for _, access := range jsondoc.Elements[object](nic, "accessConfigs") {
			access["kind"] = "compute#accessConfig"
		}
	}
}

func (t *instanceTemplate) fillDefaults() {
	properties := jsondoc.MergePatch(object{
		"canIpForward": false, "scheduling": object{"provisioningModel": "STANDARD"},
		"shieldedInstanceConfig": object{"enableVtpm": true, "enableIntegrityMonitoring": true},
	}, t.properties())
	for _, nic := range jsondoc.Elements[object](properties, "networkInterfaces") {
		nic["stackType"] = cmp.Or(jsondoc.Text(nic, "stackType"), "IPV4_ONLY")
	}
	t.doc["properties"] = properties
}

func (t *instanceTemplate) store(created string) error {
	if t.place.instanceTemplate(t.name) != nil {
		return core.AlreadyExists(t.path)
	}
	t.doc["creationTimestamp"] = created
	t.place.instanceTemplates = core.InsertSorted(t.place.instanceTemplates, instanceTemplateName, t)
	return nil
}

func (s *Service) insertInstanceTemplate(r *core.Request) (any, error) {
	doc, err := r.Document(&computeapi.InstanceTemplate{})
	if err != nil {
		return nil, err
	}
	if err := s.core.DropOutputOnly(doc, templateOutputOnly, outputOnly); err != nil {
		return nil, err
	}
	t, err := s.readInstanceTemplate(s.placeOf(r), doc)
	if err != nil {
		return nil, err
	}
	if s.core.Behaviour.FillTemplateDefaults {
		t.fillDefaults()
	}
	return s.submit(r, core.Work{TargetPath: t.path, Takes: s.core.Timing.Other, Steps: core.AtEnd(func(*core.Operation) error {
		return t.store(Timestamp(s.core.Now()))
	})})
}

func (s *Service) getInstanceTemplate(r *core.Request) (any, error) {
	t := s.placeOf(r).instanceTemplate(r.Name)
	if t == nil {
		return nil, core.NotFoundError(r.Path)
	}
	return t.doc, nil
}

func (s *Service) listInstanceTemplates(r *core.Request) (any, error) {
	render := func(t *instanceTemplate) any { return t.doc }
	return collection[*instanceTemplate]{"instanceTemplateList", instanceTemplateName, render}.list(s, r, s.placeOf(r).instanceTemplates)
}

var templateURL = regexp.MustCompile(`(?:^|projects/([^/]+)/)(global|regions/[^/]+)/instanceTemplates/([^/]+)$`)

// resolveTemplate follows a whole or partial URL, and also returns it made whole.
func (s *Service) resolveTemplate(from *core.Project, url string) (t *instanceTemplate, whole string, err error) {
	match := templateURL.FindStringSubmatch(url)
	if match == nil {
		return nil, "", core.InvalidField("resource.instanceTemplate", url, "The URL is malformed.")
	}
	owner, scope, nameOrID := s.core.FindProject(cmp.Or(match[1], from.ID)), match[2], match[3]
	if owner != nil {
		t = s.at(s.core.Location(owner.ID, scope)).instanceTemplate(nameOrID)
	}
	if t == nil {
		return nil, "", core.NotFoundError(pathOf(url))
	}
	return t, Link(t.place.Path + "/instanceTemplates/" + nameOrID), nil
}

// network is the first interface's network and subnetwork.
func (t *instanceTemplate) network() [2]string {
	nic := jsondoc.Elements[object](t.properties(), "networkInterfaces")[0]
	return [2]string{path.Base(jsondoc.Text(nic, "network")), path.Base(jsondoc.Text(nic, "subnetwork"))}
}

// vm describes a VM made from the template.
func (t *instanceTemplate) vm(zone *location, name string) VM {
	properties, c := t.properties(), t.settings
	spec := VM{
		Project: zone.Project.ID, Zone: zone.Name, Name: name, MachineType: c.machine.name, MinCpuPlatform: c.minCPUPlatform,
		GPUs: c.gpus, GPUType: c.gpuType, LocalSSDs: c.localSSDs, Confidential: c.confidential,
		Labels: jsondoc.Texts(properties, "labels"), Tags: jsondoc.Elements[string](jsondoc.Child(properties, "tags"), "items"),
		Metadata:   map[string]string{"instance-template": t.place.Project.ByNumber(t.path)},
		Scheduling: jsondoc.Child(properties, "scheduling"),
		Extra:      object{"reservationAffinity": properties["reservationAffinity"]},
	}
	for _, item := range jsondoc.Elements[object](jsondoc.Child(properties, "metadata"), "items") {
		spec.Metadata[jsondoc.Text(item, "key")] = jsondoc.Text(item, "value")
	}
	for _, policy := range jsondoc.Elements[string](properties, "resourcePolicies") {
		spec.Policies = append(spec.Policies, path.Base(policy))
	}
	for _, nic := range jsondoc.Elements[object](properties, "networkInterfaces") {
		external := NoExternalIP
		if len(jsondoc.Elements[object](nic, "accessConfigs")) > 0 {
			external = Ephemeral
		}
		spec.ExternalIPs = append(spec.ExternalIPs, external)
	}
	return spec
}
