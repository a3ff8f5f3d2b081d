package compute_test

import (
	"strings"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMoveTakesOnlyItsOperationsTime(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
		began, before := time.Now(), c.State("a")
		c.OK(c.Move("a", "g"))
		after := c.State("a")
		simtest.Equal(c, after.ID, before.ID)
		simtest.Equal(c, after.Node, "g-1")
		simtest.Equal(c, doneByCalls(after.History), compute.History{Stops: 1, Outages: []compute.Outage{{From: began, To: began.Add(42 * time.Second)}}})
		simtest.Equal(c, time.Since(began), 42*time.Second)
		simtest.Equal(c, c.Get("a").CpuPlatform, "Intel Cascade Lake")
	})
}

func TestOperationsQueueAndPassThroughTheStatuses(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
		simtest.Equal(c, simtest.Must(c.API.Instances.Start(simtest.Project, simtest.Zone, "a").Do()).Status, "DONE")
		simtest.Equal(c, simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do()).Status, "RUNNING")
		simtest.Equal(c, simtest.Must(c.API.Instances.Start(simtest.Project, simtest.Zone, "a").Do()).Status, "PENDING")
		simtest.Equal(c, time.Until(c.Idle()), 40*time.Second)
		for _, then := range []struct {
			after time.Duration
			want  compute.Status
		}{{0, compute.Stopping}, {30 * time.Second, compute.Provisioning}, {5 * time.Second, compute.Staging}, {5 * time.Second, compute.Running}} {
			time.Sleep(then.after)
			simtest.Equal(c, c.State("a").Status, then.want)
		}
	})
	simtest.InWorld(t, simtest.OneVM+"behaviour: {refuseWhileBusy: true}", func(c *simtest.Cloud) {
		simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		c.Refused(c.Start("a"), "400 resourceNotReady")
	})
}

func TestGracefulShutdownOutlastsAWaitAndCanBeCutShort(t *testing.T) {
	simtest.InWorld(t, simtest.Timing+`vms: [{name: a, scheduling: {gracefulShutdown: {enabled: true, maxDuration: {seconds: "3600"}}}}]`, func(c *simtest.Cloud) {
		began := time.Now()
		op := simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		simtest.Equal(c, simtest.Must(c.API.ZoneOperations.Wait(simtest.Project, simtest.Zone, op.Name).Do()).Status, "RUNNING")
		simtest.Equal(c, c.Get("a").Status, "PENDING_STOP")
		c.Refused(c.Start("a"), "resourceNotReady")
		time.AfterFunc(time.Second, func() {
			simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").NoGracefulShutdown(true).Do())
		})
		c.OK(c.Settle(op, nil))
		simtest.Equal(c, time.Since(began), 2*time.Minute+31*time.Second)
		simtest.Equal(c, c.State("a").Stops, 1)
	})
}

func TestRequestIDsReplayUntilTheyExpire(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
		stop := c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").RequestId(simtest.SomeID)
		found := func(filter string) int {
			return len(simtest.Must(c.API.ZoneOperations.List(simtest.Project, simtest.Zone).Filter(filter).Do()).Items)
		}
		first := simtest.Must(stop.Do())
		c.ExpireOperations()
		simtest.Equal(c, found("status != DONE"), 1)
		c.OK(c.Settle(first, nil))
		c.OK(c.Start("a"))
		simtest.Equal(c, found("status != DONE"), 0)
		simtest.Equal(c, found(`clientOperationId = "`+simtest.SomeID+`"`), 1)
		simtest.Equal(c, found(`(status = DONE) AND (operationType = start)`), 1)
		simtest.Equal(c, simtest.Must(stop.Do()).Name, first.Name)
		simtest.Equal(c, c.State("a").Status, compute.Running)

		c.ExpireOperations()
		c.Refused(simtest.ErrorOf(c.API.ZoneOperations.Get(simtest.Project, simtest.Zone, first.Name).Do()), "404 notFound")
		c.OK(c.Settle(stop.Do()))
		simtest.Equal(c, c.State("a").Stops, 2)
		c.Refused(simtest.ErrorOf(stop.RequestId("7").Do()), "400 invalid")
		c.Refused(simtest.ErrorOf(c.API.ZoneOperations.List(simtest.Project, simtest.Zone).Filter("status ~ x").Do()), "Invalid list filter")
	})
}

func TestSetSchedulingMergesOrReplaces(t *testing.T) {
	const vms = "groups: [{name: g, nodes: 1}]\nvms: [{name: a, status: TERMINATED, scheduling: {automaticRestart: false, futureKnob: 7}}]\n"
	for behaviour, kept := range map[string]bool{"": true, "behaviour: {replaceScheduling: true}": false} {
		simtest.InWorld(t, vms+behaviour, func(c *simtest.Cloud) {
			c.OK(c.Schedule("a", simtest.OnGroup("g")))
			simtest.Equal(c, strings.Contains(string(c.State("a").Scheduling), `"automaticRestart":false,"futureKnob":7`), kept)
			c.OK(c.Schedule("a", &computeapi.Scheduling{}))
			simtest.Equal(c, len(c.State("a").Affinities) == 1, kept)
		})
	}
}

func TestSetSchedulingRefusals(t *testing.T) {
	simtest.InWorld(t, "groups: [{name: g, nodes: 1, overcommit: true}]\nvms: [{name: a, machineType: n2-standard-8, nodeGroup: g}]", func(c *simtest.Cloud) {
		c.Refused(c.Schedule("a", &computeapi.Scheduling{MinNodeCpus: 4}), "minNodeCpus cannot be changed while")
		c.Refused(c.Schedule("a", simtest.OnGroup("h")), "nodeAffinities cannot be changed while")
		c.OK(c.Schedule("a", &computeapi.Scheduling{OnHostMaintenance: "TERMINATE"}))
		c.OK(c.Stop("a"))
		for minimum, want := range map[int64]string{2: "[~2.0] times", 5: "must be even", 10: "greater than the guest", 4: ""} {
			c.Refused(c.Schedule("a", &computeapi.Scheduling{MinNodeCpus: minimum}), want)
		}
		out := &computeapi.Scheduling{ForceSendFields: []string{"NodeAffinities"}}
		c.Refused(c.Schedule("a", out), "only be specified for sole-tenant")
		out.NullFields = []string{"MinNodeCpus"}
		c.OK(c.Schedule("a", out))
		simtest.Equal(c, string(c.State("a").Scheduling), `{"automaticRestart":true,"onHostMaintenance":"TERMINATE","preemptible":false,"provisioningModel":"STANDARD"}`)
	})
}

func TestTerraformsBodiesAreCleanedUp(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, status: TERMINATED}]", func(c *simtest.Cloud) {
		before := string(c.State("a").Scheduling)
		body := `{"instanceTerminationAction":"","nodeAffinities":[null,{"key":"env","operator":"IN","values":["x"]}]}`
		simtest.Equal(c, c.SendRaw("POST", "a/setScheduling", body), 200)
		simtest.Equal(c, c.Get("a").Scheduling.NodeAffinities, []*computeapi.SchedulingNodeAffinity{{Key: "env", Operator: "IN", Values: []string{"x"}}})
		simtest.Equal(c, c.SendRaw("POST", "a/setScheduling", `{"nodeAffinities":[null]}`), 200)
		simtest.Equal(c, string(c.State("a").Scheduling), before)
		for _, bad := range []string{"", "null", "[", `{"minNodeCpus":"x"}`, `{"nodeAffinities":[{"key":"k","operator":"NOT"}]}`} {
			simtest.Equal(c, c.SendRaw("POST", "a/setScheduling", bad), 400)
		}
	})
}

func TestMinCPUPlatformClearsOnAStoppedVM(t *testing.T) {
	for behaviour, want := range map[string]string{"": "", "behaviour: {automaticPlatform: true}": "Automatic"} {
		simtest.InWorld(t, "groups: [{name: g, nodes: 1}]\nvms: [{name: a, minCpuPlatform: Intel Ice Lake}]\n"+behaviour, func(c *simtest.Cloud) {
			unpin := c.API.Instances.SetMinCpuPlatform(simtest.Project, simtest.Zone, "a", &computeapi.InstancesSetMinCpuPlatformRequest{MinCpuPlatform: "AUTOMATIC"})
			c.Refused(c.Settle(unpin.Do()), "starting or running")
			c.Refused(c.Move("a", "g"), "property compatibility")
			c.OK(c.Settle(unpin.Do()))
			c.OK(c.Start("a"))
			simtest.Equal(c, c.State("a").MinCpuPlatform, want)
		})
	}
}

func TestStopNeedsAChoiceAboutLocalSSD(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, localSSDs: 1}]", func(c *simtest.Cloud) {
		c.Refused(c.Stop("a"), "discard-local-ssd")
		c.OK(c.Settle(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").DiscardLocalSsd(false).Do()))
		simtest.Equal(c, c.Get("a").Disks[1].SavedState, "PRESERVED")
	})
}

func TestOnlyStaticAddressesSurviveAStop(t *testing.T) {
	simtest.InWorld(t, "addressQuota: 2\nvms: [{name: a, externalIPs: [reserved, ephemeral/STANDARD, ephemeral]}]", func(c *simtest.Cloud) {
		before := c.State("a").ExternalIPs
		reserve := func(name, ip, tier string) error {
			return c.Settle(c.API.Addresses.Insert(simtest.Project, simtest.Region, &computeapi.Address{Name: name, Address: ip, NetworkTier: tier}).Do())
		}
		c.Refused(reserve("Kept", before[1], "STANDARD"), "resource.name")
		c.Refused(reserve("kept", before[1], ""), "tier must match")
		c.Refused(reserve("kept", before[0], ""), "already reserved")
		c.Refused(reserve("kept", "192.0.2.1", ""), "not allocated")
		c.OK(reserve("kept", before[1], "STANDARD"))
		c.Refused(reserve("kept", before[2], ""), "409 alreadyExists")
		c.Refused(reserve("more", before[2], ""), "operation QUOTA_EXCEEDED")
		simtest.Equal(c, simtest.Must(c.API.Addresses.Get(simtest.Project, simtest.Region, "kept").Do()).Status, "IN_USE")
		simtest.Equal(c, simtest.Must(c.API.Regions.Get(simtest.Project, simtest.Region).Do()).Quotas[0].Usage, 2)

		c.OK(c.Stop("a"))
		simtest.Equal(c, c.State("a").ExternalIPs, before[:2])
		c.OK(c.Start("a"))
		simtest.Equal(c, c.State("a").ExternalIPs[2] == before[2], false)
	})
}

func TestManagedGroupRecreatesAStoppedMember(t *testing.T) {
	simtest.InWorld(t, `
managedGroups: [{name: wide, region: us-central1}]
vms: [{name: a, managedBy: m}, {name: b, abandonedBy: m}, {name: c, managedBy: wide}]`, func(c *simtest.Cloud) {
		before := c.State("a").ID
		c.OK(c.Stop("a"))
		members := simtest.Must(c.API.InstanceGroupManagers.ListManagedInstances(simtest.Project, simtest.Zone, "m").Do()).ManagedInstances
		simtest.Equal(c, len(members), 1)
		simtest.Equal(c, members[0].InstanceStatus, "RUNNING")
		simtest.Equal(c, members[0].Id == before, false)
		simtest.Equal(c, *c.Get("b").Metadata.Items[0].Value, "projects/"+core.ProjectNumber(simtest.Project)+"/zones/"+simtest.Zone+"/instanceGroupManagers/m")
		simtest.Equal(c, simtest.Must(c.API.RegionInstanceGroupManagers.ListManagedInstances(simtest.Project, simtest.Region, "wide").Do()).ManagedInstances[0].Name, "c")
	})
}

func TestSomeoneElsesActs(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
		c.OK(c.EditVM(simtest.Key("a"), `{"scheduling":{"nodeAffinities":[{"key":"`+compute.NodeKey+`","operator":"IN","values":["g-2"]}]}}`))
		simtest.Equal(c, c.State("a").Node, "g-2")
		c.OK(c.StopVM(simtest.Key("a")))
		c.OK(c.AddVM(compute.VM{Name: "big", MachineType: "n2-standard-80", Node: "g-2"}))
		c.Refused(c.StartVM(simtest.Key("a")), "No feasible nodes")
		c.OK(c.DeleteVM(simtest.Key("big")))
		c.OK(c.StartVM(simtest.Key("a")))

		before := c.State("a")
		simtest.Equal(c, doneByCalls(before.History), compute.History{})
		op := simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		c.OK(c.RecreateVM(simtest.Key("a")))
		c.Refused(c.Settle(op, nil), "RESOURCE_NOT_FOUND")
		simtest.Equal(c, c.State("a").ID == before.ID, false)
		simtest.Equal(c, len(c.Nodes("g")[1].Instances), 0)
		c.Refused(c.StopVM(simtest.Key("big")), "no VM")
	})
}

func TestReadsCanLagBehindOperations(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM+"behaviour: {readLag: 1m}", func(c *simtest.Cloud) {
		stop := simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		simtest.Equal(c, simtest.Must(c.API.ZoneOperations.Wait(simtest.Project, simtest.Zone, stop.Name).Do()).Status, "DONE")
		for _, want := range []string{"RUNNING", "STOPPING", "TERMINATED"} {
			simtest.Equal(c, c.Get("a").Status, want)
			simtest.Equal(c, simtest.Must(c.API.Instances.List(simtest.Project, simtest.Zone).Do()).Items[0].Status, want)
			time.Sleep(30 * time.Second)
		}
	})
}

func TestSomeoneElsesStopCanLeaveAnOperation(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
		simtest.Equal(c, c.Operate(simtest.Key("a"), compute.Stop, ""), nil)
		stop := simtest.Must(c.API.ZoneOperations.List(simtest.Project, simtest.Zone).Do()).Items[0]
		simtest.Equal(c, []string{stop.OperationType, stop.Status, stop.ClientOperationId}, []string{"stop", "DONE", ""})
		simtest.Equal(c, c.State("a").Status, compute.Terminated)
		simtest.Equal(c, c.State("a").Stops, 0)
	})
}

// doneByCalls leaves out the guest's part of a history.
func doneByCalls(history compute.History) compute.History {
	history.Boots, history.Absences = nil, nil
	return history
}
