package livetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
)

const (
	nodeType = "n2-node-80-640"
	// This is the smallest type that can be overcommitted to 2 vCPUs.
	machineType = "n2-standard-4"
	// patience is what one creation or deletion may take.
	patience = 7 * time.Minute
	// haLabel is the VM's own label, which declares it an HA group of one.
	haLabel = "smoke-ha"
)

// site is a node template, a one-node group, and a VM behind a load balancer, all of one name.
type site struct {
	// ctx ends the test's work, but not its cleaning up.
	ctx                         context.Context
	api                         *compute.Service
	project, region, zone, name string
	// subnet is in the site's region. If it is empty the default network serves.
	subnet string
}

func newName() string { return "soletenant-smoke-" + strings.ToLower(rand.Text()[:8]) }

func newSite(ctx context.Context, api *compute.Service, project, zone, name string) *site {
	return &site{ctx: ctx, api: api, project: project, zone: zone, region: zone[:max(0, strings.LastIndex(zone, "-"))], name: name}
}

type write func(ctx context.Context) (*compute.Operation, error)

type resource struct {
	kind string
	// delete is nil for what goes with another resource.
	insert, delete write
}

// resources are in order of creation, and are deleted in reverse.
func (s *site) resources() []resource {
	template := &compute.NodeTemplate{Name: s.name, NodeType: nodeType, CpuOvercommitType: "ENABLED"}
	group := &compute.NodeGroup{Name: s.name, NodeTemplate: fmt.Sprintf("projects/%s/regions/%s/nodeTemplates/%s", s.project, s.region, s.name)}
	nic := &compute.NetworkInterface{Network: "global/networks/default"}
	if s.subnet != "" {
		nic = &compute.NetworkInterface{Subnetwork: "regions/" + s.region + "/subnetworks/" + s.subnet}
	}
	vm := &compute.Instance{
		Name: s.name, MachineType: "zones/" + s.zone + "/machineTypes/" + machineType,
		NetworkInterfaces: []*compute.NetworkInterface{nic},
		Labels:            map[string]string{haLabel: s.name}, Tags: &compute.Tags{Items: []string{s.name}},
		Disks: []*compute.AttachedDisk{{Boot: true, AutoDelete: true, InitializeParams: &compute.AttachedDiskInitializeParams{
			SourceImage: "projects/debian-cloud/global/images/family/debian-12",
		}}},
	}
	return []resource{{
		kind: "node template",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NodeTemplates.Insert(s.project, s.region, template).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NodeTemplates.Delete(s.project, s.region, s.name).Context(ctx).Do()
		},
	}, {
		kind: "node group",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NodeGroups.Insert(s.project, s.zone, 1, group).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NodeGroups.Delete(s.project, s.zone, s.name).Context(ctx).Do()
		},
	}, {
		kind: "VM",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.Instances.Insert(s.project, s.zone, vm).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.Instances.Delete(s.project, s.zone, s.name).Context(ctx).Do()
		},
	}}
}

// tester is the part of testing.T that a site needs, so that its failures can be tested.
type tester interface {
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// create arranges for each deletion first, since an insert can take effect and
// still be reported as failed.
func (s *site) create(t tester) {
	// The load balancer is deleted last, so that trouble with it cannot keep the node billed.
	var begun []resource
	t.Cleanup(func() {
		for _, r := range slices.Backward(begun) {
			s.cleanUp(t, r)
		}
	})
	for _, r := range s.resources() {
		t.Cleanup(func() { s.cleanUp(t, r) })
		s.insert(t, r)
	}
	vm := s.instance(t)
	for _, r := range slices.Concat(s.balancer(vm), s.globalService(vm)) {
		begun = append(begun, r)
		s.insert(t, r)
	}
}

func (s *site) insert(t tester, r resource) {
	t.Logf("creating %s %s", r.kind, s.name)
	if err := s.ctx.Err(); err != nil {
		t.Fatalf("stopped: %v", err)
	}
	// An insert that was cut short could land after its deletion had found nothing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), patience)
	defer cancel()
	if err := s.complete(ctx, r.insert); err != nil {
		t.Fatalf("creating the %s: %v", r.kind, err)
	}
}

func (s *site) cleanUp(t tester, r resource) {
	if r.delete == nil {
		return
	}
	t.Logf("deleting %s %s", r.kind, s.name)
	if err := s.remove(r); err != nil {
		t.Errorf("DELETE BY HAND, or it may go on costing money: %s %s in project %s, %s: %v", r.kind, s.name, s.project, s.zone, err)
	}
}

// remove keeps trying, since a resource refuses deletion while it is busy.
func (s *site) remove(r resource) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), patience)
	defer cancel()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 15*time.Second) {
		err := s.complete(ctx, r.delete)
		refusal, _ := errors.AsType[*googleapi.Error](err)
		switch {
		case err == nil || refusal != nil && refusal.Code == http.StatusNotFound:
			return nil
		case refusal != nil && refusal.Code == http.StatusUnauthorized:
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (s *site) complete(ctx context.Context, do write) error {
	op, err := do(ctx)
	for err == nil && op.Status != "DONE" {
		switch {
		case op.Zone != "":
			op, err = s.api.ZoneOperations.Wait(s.project, s.zone, op.Name).Context(ctx).Do()
		case op.Region != "":
			op, err = s.api.RegionOperations.Wait(s.project, s.region, op.Name).Context(ctx).Do()
		default:
			op, err = s.api.GlobalOperations.Wait(s.project, op.Name).Context(ctx).Do()
		}
	}
	if err == nil && op.Error != nil {
		details, _ := op.Error.MarshalJSON()
		return fmt.Errorf("operation %s failed: %s", op.Name, details)
	}
	return err
}

func (s *site) instance(t tester) *compute.Instance {
	vm, err := s.api.Instances.Get(s.project, s.zone, s.name).Context(s.ctx).Do()
	if err != nil {
		t.Fatalf("reading the VM: %v", err)
	}
	return vm
}

func (s *site) standing(t *testing.T) standing {
	t.Helper()
	vm := s.instance(t)
	now := standing{Status: vm.Status, Minimum: vm.Scheduling.MinNodeCpus, Labels: strings.Join(slices.Sorted(maps.Keys(vm.Labels)), ",")}
	for _, affinity := range vm.Scheduling.NodeAffinities {
		now.Affinity += strings.Join(affinity.Values, ",")
	}
	nodes, err := s.api.NodeGroups.ListNodes(s.project, s.zone, s.name).Context(s.ctx).Do()
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes.Items {
		now.OnNode = now.OnNode || slices.ContainsFunc(node.Instances, func(link string) bool { return path.Base(link) == s.name })
	}
	return now
}
