package gce

import (
	"context"

	"google.golang.org/api/compute/v1"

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
	return toDisk(in), nil
}

// Disks lists a zone's disks, by name.
func (c *Client) Disks(ctx context.Context, zone fleet.Place) (map[string]fleet.Disk, error) {
	disks := map[string]fleet.Disk{}
	err := eachPage(ctx, c, c.api.Disks.List(zone.Project, zone.Location), func(page *compute.DiskList) string {
		for _, in := range page.Items {
			disks[in.Name] = toDisk(in)
		}
		return page.NextPageToken
	})
	return disks, err
}

func toDisk(in *compute.Disk) fleet.Disk {
	return fleet.Disk{
		Type: fleet.Link(in.Type).Name(), Architecture: architectureOf(in.Architecture),
		MultiWriter: in.AccessMode == "READ_WRITE_MANY", KeyVersion: keyName(in.DiskEncryptionKey),
	}
}

func architectureOf(shown string) string {
	if shown == "ARCHITECTURE_UNSPECIFIED" {
		return ""
	}
	return shown
}
