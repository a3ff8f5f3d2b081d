package sim_test

import (
	"strings"
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

const oneVM = timing + "groups: [{name: g, nodes: 2, overcommit: true}]\nvms: [{name: a}]\n"

func TestMoveTakesOnlyItsOperationsTime(t *testing.T) {
	inWorld(t, oneVM, func(c *cloud) {
		began, before := time.Now(), c.vm("a")
		c.ok(c.move("a", "g"))
		after := c.vm("a")
		equal(c, after.ID, before.ID)
		equal(c, after.Node, "g-1")
		equal(c, after.History, sim.History{Stops: 1, Outages: []sim.Outage{{From: began, To: began.Add(42 * time.Second)}}})
		equal(c, time.Since(began), 42*time.Second)
		equal(c, c.get("a").CpuPlatform, "Intel Cascade Lake")
	})
}

func TestOperationsQueueAndPassThroughTheStatuses(t *testing.T) {
	inWorld(t, oneVM, func(c *cloud) {
		equal(c, must(c.api.Instances.Start(project, zone, "a").Do()).Status, "DONE")
		equal(c, must(c.api.Instances.Stop(project, zone, "a").Do()).Status, "RUNNING")
		equal(c, must(c.api.Instances.Start(project, zone, "a").Do()).Status, "PENDING")
		equal(c, time.Until(c.Idle()), 40*time.Second)
		for _, then := range []struct {
			after time.Duration
			want  sim.Status
		}{{0, sim.Stopping}, {30 * time.Second, sim.Provisioning}, {5 * time.Second, sim.Staging}, {5 * time.Second, sim.Running}} {
			time.Sleep(then.after)
			equal(c, c.vm("a").Status, then.want)
		}
	})
	inWorld(t, oneVM+"behaviour: {refuseWhileBusy: true}", func(c *cloud) {
		must(c.api.Instances.Stop(project, zone, "a").Do())
		c.refused(c.start("a"), "400 resourceNotReady")
	})
}

func TestGracefulShutdownOutlastsAWaitAndCanBeCutShort(t *testing.T) {
	inWorld(t, timing+`vms: [{name: a, scheduling: {gracefulShutdown: {enabled: true, maxDuration: {seconds: "3600"}}}}]`, func(c *cloud) {
		began := time.Now()
		op := must(c.api.Instances.Stop(project, zone, "a").Do())
		equal(c, must(c.api.ZoneOperations.Wait(project, zone, op.Name).Do()).Status, "RUNNING")
		equal(c, c.get("a").Status, "PENDING_STOP")
		c.refused(c.start("a"), "resourceNotReady")
		time.AfterFunc(time.Second, func() { must(c.api.Instances.Stop(project, zone, "a").NoGracefulShutdown(true).Do()) })
		c.ok(c.settle(op, nil))
		equal(c, time.Since(began), 2*time.Minute+31*time.Second)
		equal(c, c.vm("a").Stops, 1)
	})
}

func TestRequestIDsReplayUntilTheyExpire(t *testing.T) {
	inWorld(t, oneVM, func(c *cloud) {
		stop := c.api.Instances.Stop(project, zone, "a").RequestId(someID)
		found := func(filter string) int {
			return len(must(c.api.ZoneOperations.List(project, zone).Filter(filter).Do()).Items)
		}
		first := must(stop.Do())
		c.ExpireOperations()
		equal(c, found("status != DONE"), 1)
		c.ok(c.settle(first, nil))
		c.ok(c.start("a"))
		equal(c, found("status != DONE"), 0)
		equal(c, found(`clientOperationId = "`+someID+`"`), 1)
		equal(c, found(`(status = DONE) AND (operationType = start)`), 1)
		equal(c, must(stop.Do()).Name, first.Name)
		equal(c, c.vm("a").Status, sim.Running)

		c.ExpireOperations()
		c.refused(errorOf(c.api.ZoneOperations.Get(project, zone, first.Name).Do()), "404 notFound")
		c.ok(c.settle(stop.Do()))
		equal(c, c.vm("a").Stops, 2)
		c.refused(errorOf(stop.RequestId("7").Do()), "400 invalid")
		c.refused(errorOf(c.api.ZoneOperations.List(project, zone).Filter("status ~ x").Do()), "Invalid list filter")
	})
}

func TestSetSchedulingMergesOrReplaces(t *testing.T) {
	const vms = "groups: [{name: g, nodes: 1}]\nvms: [{name: a, status: TERMINATED, scheduling: {automaticRestart: false, futureKnob: 7}}]\n"
	for behaviour, kept := range map[string]bool{"": true, "behaviour: {replaceScheduling: true}": false} {
		inWorld(t, vms+behaviour, func(c *cloud) {
			c.ok(c.schedule("a", onGroup("g")))
			equal(c, strings.Contains(string(c.vm("a").Scheduling), `"automaticRestart":false,"futureKnob":7`), kept)
			c.ok(c.schedule("a", &compute.Scheduling{}))
			equal(c, len(c.vm("a").Affinities) == 1, kept)
		})
	}
}

func TestSetSchedulingRefusals(t *testing.T) {
	inWorld(t, "groups: [{name: g, nodes: 1, overcommit: true}]\nvms: [{name: a, machineType: n2-standard-8, nodeGroup: g}]", func(c *cloud) {
		c.refused(c.schedule("a", &compute.Scheduling{MinNodeCpus: 4}), "minNodeCpus cannot be changed while")
		c.refused(c.schedule("a", onGroup("h")), "nodeAffinities cannot be changed while")
		c.ok(c.schedule("a", &compute.Scheduling{OnHostMaintenance: "TERMINATE"}))
		c.ok(c.stop("a"))
		for minimum, want := range map[int64]string{2: "[~2.0] times", 5: "must be even", 10: "greater than the guest", 4: ""} {
			c.refused(c.schedule("a", &compute.Scheduling{MinNodeCpus: minimum}), want)
		}
		out := &compute.Scheduling{ForceSendFields: []string{"NodeAffinities"}}
		c.refused(c.schedule("a", out), "only be specified for sole-tenant")
		out.NullFields = []string{"MinNodeCpus"}
		c.ok(c.schedule("a", out))
		equal(c, string(c.vm("a").Scheduling), `{"automaticRestart":true,"onHostMaintenance":"TERMINATE","preemptible":false,"provisioningModel":"STANDARD"}`)
	})
}

func TestTerraformsBodiesAreCleanedUp(t *testing.T) {
	inWorld(t, "vms: [{name: a, status: TERMINATED}]", func(c *cloud) {
		before := string(c.vm("a").Scheduling)
		body := `{"instanceTerminationAction":"","nodeAffinities":[null,{"key":"env","operator":"IN","values":["x"]}]}`
		equal(c, c.sendRaw("POST", "a/setScheduling", body), 200)
		equal(c, c.get("a").Scheduling.NodeAffinities, []*compute.SchedulingNodeAffinity{{Key: "env", Operator: "IN", Values: []string{"x"}}})
		equal(c, c.sendRaw("POST", "a/setScheduling", `{"nodeAffinities":[null]}`), 200)
		equal(c, string(c.vm("a").Scheduling), before)
		for _, bad := range []string{"", "null", "[", `{"minNodeCpus":"x"}`, `{"nodeAffinities":[{"key":"k","operator":"NOT"}]}`} {
			equal(c, c.sendRaw("POST", "a/setScheduling", bad), 400)
		}
	})
}

func TestMinCPUPlatformClearsOnAStoppedVM(t *testing.T) {
	for behaviour, want := range map[string]string{"": "", "behaviour: {automaticPlatform: true}": "Automatic"} {
		inWorld(t, "groups: [{name: g, nodes: 1}]\nvms: [{name: a, minCpuPlatform: Intel Ice Lake}]\n"+behaviour, func(c *cloud) {
			unpin := c.api.Instances.SetMinCpuPlatform(project, zone, "a", &compute.InstancesSetMinCpuPlatformRequest{MinCpuPlatform: "AUTOMATIC"})
			c.refused(c.settle(unpin.Do()), "starting or running")
			c.refused(c.move("a", "g"), "property compatibility")
			c.ok(c.settle(unpin.Do()))
			c.ok(c.start("a"))
			equal(c, c.vm("a").MinCpuPlatform, want)
		})
	}
}

func TestStopNeedsAChoiceAboutLocalSSD(t *testing.T) {
	inWorld(t, "vms: [{name: a, localSSDs: 1}]", func(c *cloud) {
		c.refused(c.stop("a"), "discard-local-ssd")
		c.ok(c.settle(c.api.Instances.Stop(project, zone, "a").DiscardLocalSsd(false).Do()))
		equal(c, c.get("a").Disks[1].SavedState, "PRESERVED")
	})
}

func TestOnlyStaticAddressesSurviveAStop(t *testing.T) {
	inWorld(t, "addressQuota: 2\nvms: [{name: a, externalIPs: [reserved, ephemeral/STANDARD, ephemeral]}]", func(c *cloud) {
		before := c.vm("a").ExternalIPs
		reserve := func(name, ip, tier string) error {
			return c.settle(c.api.Addresses.Insert(project, region, &compute.Address{Name: name, Address: ip, NetworkTier: tier}).Do())
		}
		c.refused(reserve("Kept", before[1], "STANDARD"), "resource.name")
		c.refused(reserve("kept", before[1], ""), "tier must match")
		c.refused(reserve("kept", before[0], ""), "already reserved")
		c.refused(reserve("kept", "192.0.2.1", ""), "not allocated")
		c.ok(reserve("kept", before[1], "STANDARD"))
		c.refused(reserve("kept", before[2], ""), "409 alreadyExists")
		c.refused(reserve("more", before[2], ""), "operation QUOTA_EXCEEDED")
		equal(c, must(c.api.Addresses.Get(project, region, "kept").Do()).Status, "IN_USE")
		equal(c, must(c.api.Regions.Get(project, region).Do()).Quotas[0].Usage, 2)

		c.ok(c.stop("a"))
		equal(c, c.vm("a").ExternalIPs, before[:2])
		c.ok(c.start("a"))
		equal(c, c.vm("a").ExternalIPs[2] == before[2], false)
	})
}

func TestManagedGroupRecreatesAStoppedMember(t *testing.T) {
	inWorld(t, `
managedGroups: [{name: wide, region: us-central1}]
vms: [{name: a, managedBy: m}, {name: b, abandonedBy: m}, {name: c, managedBy: wide}]`, func(c *cloud) {
		before := c.vm("a").ID
		c.ok(c.stop("a"))
		members := must(c.api.InstanceGroupManagers.ListManagedInstances(project, zone, "m").Do()).ManagedInstances
		equal(c, len(members), 1)
		equal(c, members[0].InstanceStatus, "RUNNING")
		equal(c, members[0].Id == before, false)
		equal(c, *c.get("b").Metadata.Items[0].Value, "projects/"+sim.ProjectNumber(project)+"/zones/"+zone+"/instanceGroupManagers/m")
		equal(c, must(c.api.RegionInstanceGroupManagers.ListManagedInstances(project, region, "wide").Do()).ManagedInstances[0].Name, "c")
	})
}

func TestSomeoneElsesActs(t *testing.T) {
	inWorld(t, oneVM, func(c *cloud) {
		c.ok(c.EditVM(key("a"), `{"scheduling":{"nodeAffinities":[{"key":"`+sim.NodeKey+`","operator":"IN","values":["g-2"]}]}}`))
		equal(c, c.vm("a").Node, "g-2")
		c.ok(c.StopVM(key("a")))
		c.ok(c.AddVM(sim.VM{Name: "big", MachineType: "n2-standard-80", Node: "g-2"}))
		c.refused(c.StartVM(key("a")), "No feasible nodes")
		c.ok(c.DeleteVM(key("big")))
		c.ok(c.StartVM(key("a")))

		before := c.vm("a")
		equal(c, before.History, sim.History{})
		op := must(c.api.Instances.Stop(project, zone, "a").Do())
		c.ok(c.RecreateVM(key("a")))
		c.refused(c.settle(op, nil), "RESOURCE_NOT_FOUND")
		equal(c, c.vm("a").ID == before.ID, false)
		equal(c, len(c.nodes("g")[1].Instances), 0)
		c.refused(c.StopVM(key("big")), "no VM")
	})
}

func TestReadsCanLagBehindOperations(t *testing.T) {
	inWorld(t, oneVM+"behaviour: {readLag: 1m}", func(c *cloud) {
		stop := must(c.api.Instances.Stop(project, zone, "a").Do())
		equal(c, must(c.api.ZoneOperations.Wait(project, zone, stop.Name).Do()).Status, "DONE")
		for _, want := range []string{"RUNNING", "STOPPING", "TERMINATED"} {
			equal(c, c.get("a").Status, want)
			equal(c, must(c.api.Instances.List(project, zone).Do()).Items[0].Status, want)
			time.Sleep(30 * time.Second)
		}
	})
}

func TestSomeoneElsesStopCanLeaveAnOperation(t *testing.T) {
	inWorld(t, oneVM, func(c *cloud) {
		equal(c, c.Operate(key("a"), sim.Stop, ""), nil)
		stop := must(c.api.ZoneOperations.List(project, zone).Do()).Items[0]
		equal(c, []string{stop.OperationType, stop.Status, stop.ClientOperationId}, []string{"stop", "DONE", ""})
		equal(c, c.vm("a").Status, sim.Terminated)
		equal(c, c.vm("a").Stops, 0)
	})
}
