package compute_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const (
	project   = simtest.Project
	inProject = "projects/" + project
	inZone    = inProject + "/zones/" + simtest.Zone

	pair = `
timing: {stop: 4s, start: 4s}
vms: [{name: a}, {name: b}]
instanceGroups: [{name: ig, members: [a, b]}]
`
	web = pair + "backendServices: [{name: web, backends: [{group: ig}]}]\n"

	estate = `
groups: [{name: g, nodes: 1}]
projectMetadata: {acme-prod: {enable-wsfc: "true"}}
vms:
- {name: a, sharedDisks: [{name: quorum}, {name: media, readOnly: true}], extra: {canIpForward: true}}
- {name: b, sharedDisks: [{name: quorum}], extra: {canIpForward: true}}
- {name: c, zone: us-central1-b}
managedGroups: [{name: mig, region: us-central1, size: 2}]
instanceGroups: [{name: ig, members: [a]}, {name: ig, zone: us-central1-b, members: [c]}]
endpointGroups:
- {name: neg, members: [b, a, a], bareNames: true}
- {name: run, type: SERVERLESS}
- {name: far, type: INTERNET_FQDN_PORT}
- {name: hybrid, type: NON_GCP_PRIVATE_IP_PORT}
backendServices:
- {name: web, interval: 10s, backends: [{group: neg}, {group: mig, drained: true}, {group: hybrid}]}
- {name: edge, backends: [{group: run}, {group: far}]}
- {name: db, region: us-central1, cluster: true, backends: [{group: ig}, {group: ig, zone: us-central1-b, failover: true}]}
- {name: ha, region: us-central1, haPolicy: true, active: a, backends: [{group: neg}]}
targetPools: [{name: pool, members: [a, us-central1-b/c, gone], backupPool: spare}, {name: spare, members: [b], unprobed: true}]
routes:
- {name: r1, nextHop: a, destRange: 10.9.0.0/16, priority: 0, tags: [t]}
- {name: r2, nextHop: b, destRange: 10.9.0.0/16, byAddress: true}
- {name: r3, nextHop: b}
`
)

func summary(entries []*computeapi.HealthStatus) string {
	var states []string
	for _, entry := range entries {
		states = append(states, path.Base(entry.Instance)+":"+entry.HealthState)
	}
	return strings.Join(states, " ")
}

func groupHealth(c *simtest.Cloud, group string) (*computeapi.BackendServiceGroupHealth, error) {
	return c.API.BackendServices.GetHealth(project, "web", &computeapi.ResourceGroupReference{Group: compute.Link(group)}).Do()
}

func expectHealth(c *simtest.Cloud, after time.Duration, want string) {
	c.T.Helper()
	time.Sleep(after)
	simtest.Equal(c, summary(simtest.Must(groupHealth(c, inZone+"/instanceGroups/ig")).HealthStatus), want)
}

func poolHealth(c *simtest.Cloud, pool, vm string) (*computeapi.TargetPoolInstanceHealth, error) {
	return c.API.TargetPools.GetHealth(project, simtest.Region, pool, &computeapi.InstanceReference{Instance: inZone + "/instances/" + vm}).Do()
}

func TestHealthLagsBehindTheApplication(t *testing.T) {
	for _, delay := range []time.Duration{0, 7 * time.Second} {
		simtest.InWorld(t, web+"behaviour: {healthDelay: "+delay.String()+"}", func(c *simtest.Cloud) {
			c.OK(c.SetServing(simtest.Key("a"), false))
			expectHealth(c, delay+14*time.Second, "a:HEALTHY b:HEALTHY")
			expectHealth(c, time.Second, "a:UNHEALTHY b:HEALTHY")
			c.OK(c.SetServing(simtest.Key("a"), true))
			expectHealth(c, delay+9*time.Second, "a:UNHEALTHY b:HEALTHY")
			expectHealth(c, time.Second, "a:HEALTHY b:HEALTHY")
		})
	}
}

func TestHealthOfAStoppedVMUnderEachBehaviour(t *testing.T) {
	for report, want := range map[string]string{"omitted": "", "unhealthy": "a:UNHEALTHY ", "stateless": "a: ", "stale": "a:HEALTHY "} {
		simtest.InWorld(t, web+"behaviour: {stoppedHealth: "+report+"}", func(c *simtest.Cloud) {
			c.OK(c.SetGuest(simtest.Key("a"), compute.Guest{Boot: time.Minute}))
			c.OK(c.Stop("a"))
			expectHealth(c, 0, want+"b:HEALTHY")
			c.OK(c.Start("a"))
			// The restart was quicker than the probes, so this is the state from before it.
			expectHealth(c, 0, "a:HEALTHY b:HEALTHY")
			expectHealth(c, 7*time.Second, "a:UNHEALTHY b:HEALTHY")
			expectHealth(c, 63*time.Second, "a:HEALTHY b:HEALTHY")
		})
	}
}

func TestClusterFailsOverAndNotBack(t *testing.T) {
	simtest.InWorld(t, pair+"backendServices: [{name: web, cluster: true, active: b, backends: [{group: ig}]}]", func(c *simtest.Cloud) {
		expectHealth(c, 0, "a:UNHEALTHY b:HEALTHY")
		c.OK(c.StopVM(simtest.Key("b")))
		c.OK(c.StartVM(simtest.Key("b")))
		expectHealth(c, 39*time.Second, "a:UNHEALTHY b:UNHEALTHY")
		expectHealth(c, time.Second, "a:HEALTHY b:UNHEALTHY")
		expectHealth(c, time.Hour, "a:HEALTHY b:UNHEALTHY")

		c.OK(c.Stop("b"))
		c.OK(c.Stop("a"))
		expectHealth(c, time.Hour, "")
		c.OK(c.Start("b"))
		expectHealth(c, 10*time.Second, "b:HEALTHY")
	})
}

func TestHealthWithoutEvidence(t *testing.T) {
	for _, setting := range []string{"unprobed", "haPolicy"} {
		simtest.InWorld(t, pair+"backendServices: [{name: web, "+setting+": true, backends: [{group: ig}]}]", func(c *simtest.Cloud) {
			expectHealth(c, 0, "")
		})
	}
	for behaviour, want := range map[string][]string{
		"": {"400 invalid", "", "", ""},
		`behaviour: {unknownGroupHealth: 404, uncheckedPoolHealth: healthy, refuseHAPolicyHealth: true, aggregateNeedsRegional: true}`: {
			"404 notFound", "b:HEALTHY", "400 badRequest", "403 forbidden",
		},
	} {
		simtest.InWorld(t, estate+"denied: [{permission: regionBackendServices.list}]\n"+behaviour, func(c *simtest.Cloud) {
			c.Refused(simtest.ErrorOf(groupHealth(c, inZone+"/instanceGroups/ig")), want[0])
			c.Refused(simtest.ErrorOf(poolHealth(c, "pool", "b")), want[0])
			c.Refused(simtest.ErrorOf(poolHealth(c, "pool", "gone")), "404 notFound")
			simtest.Equal(c, summary(simtest.Must(poolHealth(c, "spare", "b")).HealthStatus), want[1])
			neg := &computeapi.ResourceGroupReference{Group: inZone + "/networkEndpointGroups/neg"}
			c.Refused(simtest.ErrorOf(c.API.RegionBackendServices.GetHealth(project, simtest.Region, "ha", neg).Do()), want[2])
			c.Refused(simtest.ErrorOf(c.API.BackendServices.AggregatedList(project).Do()), want[3])
		})
	}
}

func TestBackendServicesAndTheirChecks(t *testing.T) {
	simtest.InWorld(t, estate+"behaviour: {pageSize: 1}", func(c *simtest.Cloud) {
		var listed []string
		c.OK(c.API.BackendServices.AggregatedList(project).Pages(c.T.Context(), func(page *computeapi.BackendServiceAggregatedList) error {
			for scope, list := range page.Items {
				for _, service := range list.BackendServices {
					listed = append(listed, fmt.Sprint(scope, "/", service.Name, " ", len(service.HealthChecks)))
				}
			}
			return nil
		}))
		simtest.Equal(c, listed, []string{"global/edge 0", "global/web 1", "regions/us-central1/db 1", "regions/us-central1/ha 0"})

		backends := simtest.Must(c.API.BackendServices.Get(project, "web").Do()).Backends
		simtest.Equal(c, backends[0].CapacityScaler-backends[1].CapacityScaler, 1)
		for i, want := range []string{"a:HEALTHY a:HEALTHY b:HEALTHY", "mig-1:HEALTHY mig-2:HEALTHY", ".:HEALTHY"} {
			simtest.Equal(c, summary(simtest.Must(groupHealth(c, strings.TrimPrefix(backends[i].Group, compute.Link("")))).HealthStatus), want)
		}
		simtest.Equal(c, simtest.Must(c.API.RegionBackendServices.Get(project, simtest.Region, "ha").Do()).HaPolicy.Leader.NetworkEndpoint.Instance, "a")
		simtest.Equal(c, simtest.Must(c.API.RegionBackendServices.List(project, simtest.Region).Do()).Items[0].Backends[1].Failover, true)
		simtest.Equal(c, path.Dir(simtest.Must(c.API.BackendServices.List(project).Do()).Items[0].Backends[1].Group),
			path.Clean(compute.Link(inProject+"/global/networkEndpointGroups")))
		simtest.Equal(c, simtest.Must(c.API.HealthChecks.Get(project, "web-check").Do()).CheckIntervalSec, 10)
		simtest.Equal(c, simtest.Must(c.API.RegionHealthChecks.Get(project, simtest.Region, "db-check").Do()).UnhealthyThreshold, 2)
		simtest.Equal(c, len(simtest.Must(c.API.HealthChecks.AggregatedList(project).Do()).Items["global"].HealthChecks), 1)
	})
}

func TestGroupsListTheirMembers(t *testing.T) {
	simtest.InWorld(t, estate, func(c *simtest.Cloud) {
		c.OK(c.Stop("b"))
		show := &computeapi.NetworkEndpointGroupsListEndpointsRequest{HealthStatus: "SHOW"}
		var endpoints []string
		for _, item := range simtest.Must(c.API.NetworkEndpointGroups.ListNetworkEndpoints(project, simtest.Zone, "neg", show).Do()).Items {
			endpoints = append(endpoints, fmt.Sprint(item.NetworkEndpoint.Instance, ":", item.NetworkEndpoint.Port, len(item.Healths)))
		}
		simtest.Equal(c, endpoints, []string{"a:80 1", "a:81 1", "b:80 0"})
		simtest.Equal(c, len(simtest.Must(c.API.NetworkEndpointGroups.List(project, simtest.Zone).Do()).Items), 2)
		scopes := simtest.Must(c.API.NetworkEndpointGroups.AggregatedList(project).Do()).Items
		simtest.Equal(c, scopes["global"].NetworkEndpointGroups[0].Name+scopes["regions/us-central1"].NetworkEndpointGroups[0].Name, "farrun")

		simtest.Equal(c, simtest.Must(c.API.InstanceGroups.Get(project, simtest.Zone, "ig").Do()).Size, 1)
		simtest.Equal(c, simtest.Must(c.API.InstanceGroups.AggregatedList(project).Do()).Items["regions/us-central1"].InstanceGroups[0].Size, 2)
		c.OK(c.StopVM(simtest.Key("mig-1")))
		for state, want := range map[string]int{"ALL": 2, "RUNNING": 1} {
			asked := &computeapi.RegionInstanceGroupsListInstancesRequest{InstanceState: state}
			simtest.Equal(c, len(simtest.Must(c.API.RegionInstanceGroups.ListInstances(project, simtest.Region, "mig", asked).Do()).Items), want)
		}
	})
}

func TestTargetPoolEntriesOutliveTheirVMs(t *testing.T) {
	for behaviour, entries := range map[string]int{"": 3, "behaviour: {poolsDropDeletedVMs: true}": 2} {
		simtest.InWorld(t, estate+behaviour, func(c *simtest.Cloud) {
			pool := simtest.Must(c.API.TargetPools.Get(project, simtest.Region, "pool").Do())
			simtest.Equal(c, len(pool.Instances), entries)
			simtest.Equal(c, path.Base(pool.BackupPool), "spare")
			simtest.Equal(c, simtest.Must(c.API.HttpHealthChecks.Get(project, path.Base(pool.HealthChecks[0])).Do()).TimeoutSec, 5)
			simtest.Equal(c, summary(simtest.Must(poolHealth(c, "pool", "a")).HealthStatus), "a:HEALTHY")
			simtest.Equal(c, len(simtest.Must(c.API.TargetPools.List(project, simtest.Region).Do()).Items), 2)
			simtest.Equal(c, len(simtest.Must(c.API.TargetPools.AggregatedList(project).Do()).Items["regions/us-central1"].TargetPools), 2)
		})
	}
}

func TestSharedDisksRoutesAndProjectMetadata(t *testing.T) {
	simtest.InWorld(t, estate, func(c *simtest.Cloud) {
		c.OK(c.Move("b", "g"))
		simtest.Equal(c, c.Get("a").Disks[1].Source, c.Get("b").Disks[1].Source)
		simtest.Equal(c, c.Get("a").Disks[2].Mode, "READ_ONLY")
		simtest.Equal(c, len(simtest.Must(c.API.Disks.Get(project, simtest.Zone, "quorum").Do()).Users), 2)
		c.OK(c.DeleteVM(simtest.Key("b")))
		disks := simtest.Must(c.API.Disks.List(project, simtest.Zone).Do()).Items
		simtest.Equal(c, disks[len(disks)-1].Users, []string{c.Get("a").SelfLink})

		c.OK(c.Stop("a"))
		route := simtest.Must(c.API.Routes.List(project).Do()).Items[0]
		simtest.Equal(c, fmt.Sprintln(route.DestRange, route.Priority, route.Tags, route.Warnings[0].Code), "10.9.0.0/16 0 [t] NEXT_HOP_NOT_RUNNING\n")
		simtest.Equal(c, simtest.Must(c.API.Projects.Get(project).Do()).CommonInstanceMetadata.Items[0].Key, "enable-wsfc")
	})
}

func TestServicesTellWhoServesTogether(t *testing.T) {
	simtest.InWorld(t, estate, func(c *simtest.Cloud) {
		var got []string
		for _, service := range c.Services() {
			got = append(got, fmt.Sprintf("%s %s %t: %s", service.Kind, service.Name, service.Cluster, c.Seats(service.Members)))
		}
		slices.Sort(got)
		simtest.Equal(c, got, []string{
			"backendService db true: a c", "backendService edge false: ", "backendService ha false: a b",
			"backendService web false: a b mig-1 mig-2", "instanceGroup ig false: a", "instanceGroup ig false: c",
			"route 0.0.0.0/0 false: b", "route 10.9.0.0/16 false: a b", "sharedDisk quorum false: a b",
			"targetPool pool false: a c", "targetPool spare false: b",
		})
	})
}

func TestImpossibleLoadBalancersAreRefused(t *testing.T) {
	expectImpossible(t, map[string]string{
		pair + "backendServices: [{name: s, backends: [{group: other}]}]":         "no group",
		pair + "backendServices: [{name: s, active: z, backends: [{group: ig}]}]": "not a member",
		pair + "backendServices: [{name: s, timeout: 6s}]":                        "exceed",
		pair + "backendServices: [{name: s}, {name: s}]":                          "already exists",
		pair + "endpointGroups: [{name: n, type: SERVERLESS, members: [a]}]":      "has no VMs",
		pair + "endpointGroups: [{name: n, type: OTHER}]":                         "type",
		pair + "targetPools: [{name: p, members: [us-east1-b/a]}]":                "outside",
		pair + "targetPools: [{name: p, backupPool: q}]":                          "no backup pool",
	})
}

func BenchmarkHealthOfAThousandServices(b *testing.B) {
	var world sim.World
	for i := range 1000 {
		name := fmt.Sprint("s", i)
		group := compute.InstanceGroup{Name: name}
		for member := range 10 {
			group.Members = append(group.Members, fmt.Sprint(name, "-", member+1))
		}
		world.VMs = append(world.VMs, compute.VM{Name: name, Count: 10})
		world.InstanceGroups = append(world.InstanceGroups, group)
		world.BackendServices = append(world.BackendServices, compute.BackendService{Name: name, Backends: []compute.Backend{{Group: name}}})
	}
	api := simtest.NewClient(b, simtest.Endpoint, simtest.Must(sim.New(world)).Transport())
	for b.Loop() {
		for _, service := range world.BackendServices {
			group := &computeapi.ResourceGroupReference{Group: inZone + "/instanceGroups/" + service.Name}
			simtest.Must(api.BackendServices.GetHealth(project, service.Name, group).Do())
			simtest.Must(api.Instances.GetSerialPortOutput(project, simtest.Zone, service.Name+"-1").Do())
		}
	}
}
