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
		if key.Version = disk.KeyVersion; key.Version.Part("cryptoKeyVersions") == "" {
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
