package gce

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Lacking lists the permissions on the VM, among those given, that the caller does not have.
func (c *Client) Lacking(ctx context.Context, vm fleet.Ref, permissions []fleet.Permission) ([]fleet.Permission, error) {
	asked := &compute.TestPermissionsRequest{}
	for _, permission := range permissions {
		asked.Permissions = append(asked.Permissions, string(permission))
	}
	granted, err := get(ctx, c, c.api.Instances.TestIamPermissions(vm.Project, vm.Zone, vm.Name, asked))
	if err != nil {
		return nil, err
	}
	isGranted := func(p fleet.Permission) bool { return slices.Contains(granted.Permissions, string(p)) }
	return slices.DeleteFunc(slices.Clone(permissions), isGranted), nil
}

// MayReserve tests the permission to create an address of this name. Compute has no
// test for a whole project, and the address does not exist yet, so only a yes proves anything.
func (c *Client) MayReserve(ctx context.Context, region fleet.Place, name string) (bool, error) {
	asked := &compute.TestPermissionsRequest{Permissions: []string{"compute.addresses.create"}}
	granted, err := get(ctx, c, c.api.Addresses.TestIamPermissions(region.Project, region.Location, name, asked))
	return err == nil && len(granted.Permissions) > 0, fleet.UnlessNotFound(err)
}

// Addresses lists the reserved addresses of a region.
func (c *Client) Addresses(ctx context.Context, region fleet.Place) (addresses []fleet.Address, err error) {
	err = eachPage(ctx, c, c.api.Addresses.List(region.Project, region.Location), func(page *compute.AddressList) {
		for _, in := range page.Items {
			addresses = append(addresses, fleet.Address{Name: in.Name, Address: canonicalAddress(in.Address)})
		}
	})
	return addresses, err
}

// AddressQuota is how many more static addresses a region allows.
func (c *Client) AddressQuota(ctx context.Context, region fleet.Place) (int, error) {
	quotas, err := c.Quotas(ctx, region)
	if left, limited := quotas["STATIC_ADDRESSES"]; limited || err != nil {
		return left, err
	}
	return math.MaxInt32, nil
}

// Policy says what a resource policy does.
func (c *Client) Policy(ctx context.Context, link fleet.Link) (fleet.PolicyKind, error) {
	switch in, err := get(ctx, c, c.api.ResourcePolicies.Get(link.Part("projects"), link.Part("regions"), link.Name())); {
	case err != nil:
		return "", err
	case in.GroupPlacementPolicy != nil || in.WorkloadPolicy != nil:
		return fleet.PlacementPolicy, nil
	case in.InstanceSchedulePolicy != nil:
		return fleet.InstanceSchedule, nil
	}
	return fleet.OtherPolicy, nil
}

// License says where a licence may run. One that no longer exists restricts nothing.
func (c *Client) License(ctx context.Context, link fleet.Link) (fleet.License, error) {
	in, err := get(ctx, c, c.api.Licenses.Get(link.Part("projects"), link.Name()))
	if err != nil {
		return fleet.License{}, fleet.UnlessNotFound(err)
	}
	return fleet.License{SoleTenantOnly: in.SoleTenantOnly, MultiTenantOnly: in.MultiTenantOnly}, nil
}

// ProjectNumbers returns the numbers by which a share setting may name a project.
func (c *Client) ProjectNumbers(ctx context.Context, project string) ([]string, error) {
	in, err := get(ctx, c, c.api.Projects.Get(project))
	if err != nil {
		return nil, err
	}
	number, _, _ := strings.Cut(in.DefaultServiceAccount, "-")
	return []string{cmp.Or(number, project), strconv.FormatUint(in.Id, 10)}, nil
}

// ProjectID gives the id of a project that is known by its number.
func (c *Client) ProjectID(ctx context.Context, number string) (string, error) {
	in, err := get(ctx, c, c.api.Projects.Get(number))
	if err != nil {
		return "", err
	}
	return in.Name, nil
}

func (c *Client) managedInstances(ctx context.Context, project string, manager fleet.Link) (members []*compute.ManagedInstance, err error) {
	if region := manager.Part("regions"); region != "" {
		err = eachPage(ctx, c, c.api.RegionInstanceGroupManagers.ListManagedInstances(project, region, manager.Name()),
			func(page *compute.RegionInstanceGroupManagersListInstancesResponse) {
				members = append(members, page.ManagedInstances...)
			})
		return members, err
	}
	err = eachPage(ctx, c, c.api.InstanceGroupManagers.ListManagedInstances(project, manager.Part("zones"), manager.Name()),
		func(page *compute.InstanceGroupManagersListManagedInstancesResponse) {
			members = append(members, page.ManagedInstances...)
		})
	return members, err
}

// Members lists the VMs of a managed group. A group that is gone has none.
func (c *Client) Members(ctx context.Context, project string, manager fleet.Link) ([]fleet.Ref, error) {
	members, err := c.managedInstances(ctx, project, manager)
	refs := make([]fleet.Ref, len(members))
	for i, member := range members {
		refs[i] = memberRef(project, member)
	}
	return refs, fleet.UnlessNotFound(err)
}
