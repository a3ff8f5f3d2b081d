package gce

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads what tells of a VM's guest: its serial output, and the marks of a failover cluster.

// SerialOutput is part of what a guest has printed. It can hold secrets, so it is never stored or printed.
type SerialOutput struct {
	Text string
	// Start is above zero if the first bytes are gone.
	Start int64
}

// SerialOutput reads all that a port still has.
func (c *Client) SerialOutput(ctx context.Context, vm fleet.Ref, port int64) (SerialOutput, error) {
	in, err := get(ctx, c, c.api.Instances.GetSerialPortOutput(vm.Project, vm.Zone, vm.Name).Port(port).Start(0))
	if err != nil {
		return SerialOutput{}, err
	}
	return SerialOutput{Text: in.Contents, Start: in.Start}, nil
}

// ProjectClusterMarks reads those that a project's metadata gives all its Windows VMs.
func (c *Client) ProjectClusterMarks(ctx context.Context, project string) (fleet.ClusterMarks, error) {
	in, err := get(ctx, c, c.api.Projects.Get(project))
	if err != nil {
		return fleet.ClusterMarks{}, err
	}
	return clusterMarksIn(metadataOf(in.CommonInstanceMetadata)), nil
}

func clusterMarksIn(metadata map[string]string) (marks fleet.ClusterMarks) {
	if enabled, err := strconv.ParseBool(strings.TrimSpace(metadata["enable-wsfc"])); err == nil {
		marks.Enabled = &enabled
	}
	if addresses := strings.Fields(strings.ReplaceAll(metadata["wsfc-addrs"], ",", " ")); len(addresses) > 0 {
		marks.Addresses = addresses
	}
	return marks
}

func runsWindows(disk *compute.AttachedDisk) bool {
	isFeature := func(feature *compute.GuestOsFeature) bool { return feature != nil && feature.Type == "WINDOWS" }
	isLicense := func(license string) bool { return strings.HasPrefix(fleet.Link(license).Name(), "windows") }
	return slices.ContainsFunc(disk.GuestOsFeatures, isFeature) || slices.ContainsFunc(disk.Licenses, isLicense)
}
