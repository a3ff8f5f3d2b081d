package gce

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// ScopeOf is the project of a link, and its zone or region if it has one.
func ScopeOf(link fleet.Link) fleet.Place {
	return fleet.Place{Project: link.Part("projects"), Location: link.Part("zones") + link.Part("regions")}
}

// Template reads a global or regional template. Its link may end in an id.
func (c *Client) Template(ctx context.Context, link fleet.Link) (*fleet.Template, error) {
	var body json.RawMessage
	var in *compute.InstanceTemplate
	var err error
	scope := ScopeOf(link)
	if scope.Location == "" {
		in, err = getRaw(ctx, c, c.api.InstanceTemplates.Get(scope.Project, link.Name()), &body)
	} else {
		in, err = getRaw(ctx, c, c.api.RegionInstanceTemplates.Get(scope.Project, scope.Location, link.Name()), &body)
	}
	if err != nil {
		return nil, err
	}
	t := &fleet.Template{Link: scope.Collection("instanceTemplates", in.Name), ID: strconv.FormatUint(in.Id, 10), Body: body}
	if in.Properties == nil {
		return t, nil
	}
	readProperties(&t.Prototype, in.Properties)
	t.Created, _ = time.Parse(time.RFC3339, in.CreationTimestamp)
	if accounts := in.Properties.ServiceAccounts; len(accounts) > 0 {
		t.ServiceAccount = accounts[0].Email
	}
	for _, policy := range in.Properties.ResourcePolicies {
		t.Prototype.Policies = append(t.Prototype.Policies, fleet.Link(policy))
	}
	for _, disk := range in.Properties.Disks {
		switch {
		case disk.Source != "" && disk.AutoDelete:
			t.Unrepeatable = "the existing disk " + fleet.Link(disk.Source).Name() + " would be deleted with the first member that is replaced"
		case disk.Source != "" && disk.Mode != "READ_ONLY":
			t.Unrepeatable = "the existing disk " + fleet.Link(disk.Source).Name() + " can be attached to only one VM"
		case disk.InitializeParams != nil && strings.Contains(disk.InitializeParams.SourceImage, "family/"):
			t.ImageFamily = true
		}
	}
	if t.Prototype.InternalIP != "" || slices.ContainsFunc(t.Prototype.ExternalIPs, func(ip fleet.ExternalIP) bool { return ip.Address != "" }) {
		t.Unrepeatable = "its fixed address can be held by only one VM"
	}
	return t, nil
}

// templateProperties are a template's properties with the given settings, and
// without what only the server may set.
func templateProperties(template *fleet.Template, settings fleet.Settings) (body, properties rawjson.Object, err error) {
	if body, err = rawjson.Parse(template.Body); err != nil {
		return nil, nil, err
	}
	properties = body.Child("properties")
	properties.Drop("disks.kind", "disks.index", "disks.licenses", "disks.savedState", "disks.shieldedInstanceInitialState",
		"disks.diskEncryptionKey.sha256", "disks.initializeParams.sourceImageEncryptionKey.sha256", "disks.initializeParams.sourceSnapshotEncryptionKey.sha256",
		"metadata.kind", "networkInterfaces.kind", "networkInterfaces.name", "networkInterfaces.ipv6AccessType",
		"networkInterfaces.accessConfigs.kind", "networkInterfaces.ipv6AccessConfigs.kind")
	scheduling := properties.Child("scheduling")
	scheduling.Drop("nodeAffinities", "minNodeCpus")
	if settings.SoleTenant() {
		setScheduling(scheduling, settings)
	}
	setOrClear(scheduling, "onHostMaintenance", settings.Maintenance)
	if settings.MinCPUPlatform != template.Prototype.MinCPUPlatform {
		properties.Drop("minCpuPlatform")
	}
	return body, properties, nil
}

// CopyTemplate inserts a template that differs from its source only in the settings.
func (c *Client) CopyTemplate(
	ctx context.Context, source *fleet.Template, name string, settings fleet.Settings, intent transport.Intent,
) (fleet.Operation, error) {
	body, _, err := templateProperties(source, settings)
	if err != nil {
		return fleet.Operation{}, err
	}
	body.Drop("id", "kind", "creationTimestamp", "selfLink", "selfLinkWithId", "region", "sourceInstance", "sourceInstanceParams")
	body["name"] = name
	scope := ScopeOf(source.Link)
	if scope.Location == "" {
		call := c.api.InstanceTemplates.Insert(scope.Project, &compute.InstanceTemplate{})
		return writeRaw(ctx, c, intent, scope, call.RequestId(intent.RequestID), body)
	}
	call := c.api.RegionInstanceTemplates.Insert(scope.Project, scope.Location, &compute.InstanceTemplate{})
	return writeRaw(ctx, c, intent, scope, call.RequestId(intent.RequestID), body)
}
