package gce

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Disk reads a zonal or regional disk.
func (c *Client) Disk(ctx context.Context, link fleet.Link) (fleet.Disk, error) {
	var in *compute.Disk
	var err error
	if scope := ScopeOf(link); scope.IsZone() {
		in, err = get(ctx, c, c.api.Disks.Get(scope.Project, scope.Location, link.Name()))
	} else {
		in, err = get(ctx, c, c.api.RegionDisks.Get(scope.Project, scope.Location, link.Name()))
	}
	if err != nil {
		return fleet.Disk{}, err
	}
	return toDisk(link.Part("projects"), in), nil
}

// Disks lists a zone's disks, by name.
func (c *Client) Disks(ctx context.Context, zone fleet.Place) (map[string]fleet.Disk, error) {
	disks := map[string]fleet.Disk{}
	err := eachPage(ctx, c, c.api.Disks.List(zone.Project, zone.Location), func(page *compute.DiskList) {
		for _, in := range page.Items {
			disks[in.Name] = toDisk(zone.Project, in)
		}
	})
	return disks, err
}

func toDisk(project string, in *compute.Disk) fleet.Disk {
	disk := fleet.Disk{
		Type: fleet.Link(in.Type).Name(), Architecture: architectureOf(in.Architecture),
		MultiWriter: in.AccessMode == "READ_WRITE_MANY", KeyVersion: keyName(in.DiskEncryptionKey),
	}
	for _, user := range in.Users {
		disk.Users = append(disk.Users, inProject(project, user).Ref())
	}
	return disk
}

func architectureOf(shown string) string {
	if shown == "ARCHITECTURE_UNSPECIFIED" {
		return ""
	}
	return shown
}

// KMS is where the keys of disks are read.
type KMS struct {
	Transport *transport.Transport
	// Endpoint ends in a slash. Its error says why Cloud KMS may not be called.
	Endpoint fleet.Reading[string]
}

// KeyVersion reads the state of a disk's key. It gives up soon, since many who move VMs have no way to reach their keys.
func (c *Client) KeyVersion(ctx context.Context, key fleet.DiskKey) (fleet.KeyVersion, error) {
	const patience = 5 * time.Second
	if err := c.KMS.Endpoint.Err; err != nil {
		return fleet.KeyVersion{}, err
	}
	if key.Version == "" {
		disk, err := c.Disk(ctx, key.Disk)
		if err != nil {
			return fleet.KeyVersion{}, err
		}
		key.Version = disk.KeyVersion
		if key.Version.Part("cryptoKeyVersions") == "" {
			return fleet.KeyVersion{}, errors.New("disk " + key.Disk.Name() + " does not name the version of its key")
		}
	}
	caller := transport.Caller{Transport: c.KMS.Transport, Patience: patience}
	body, err := caller.GetJSON(ctx, strings.TrimSuffix(c.KMS.Endpoint.Value, "v1/")+"v1/"+string(key.Version))
	version := fleet.KeyVersion{Name: key.Version, State: gjson.GetBytes(body, "state").Str}
	if err == nil && version.State == "" {
		err = errors.New("the reply does not give the state of the key")
	}
	return version, err
}

func keyName(key *compute.CustomerEncryptionKey) fleet.Link {
	if key == nil || key.KmsKeyName == "" {
		return ""
	}
	return fleet.Link(key.KmsKeyName).Path()
}
