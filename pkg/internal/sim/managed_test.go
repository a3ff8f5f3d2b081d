package sim_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

const (
	globalTemplates = "projects/" + project + "/global/instanceTemplates/"
	twoTemplates    = `
timing: {replace: 1m, stop: 10s}
groups: [{name: g, nodes: 1}, {name: g, nodes: 1, zone: us-central1-b}, {name: g, nodes: 1, zone: us-central1-c}]
templates:
- {name: old}
- {name: new, nodeGroup: g}
- {name: huge, nodeGroup: g, machineType: n2-standard-48}
- {name: far, region: us-east1}
- {name: apart, properties: {networkInterfaces: [{network: global/networks/other}]}}
`
	zonalGroup = twoTemplates + "managedGroups: [{name: m, template: old, size: 3}]\n"
)

func fixed(n int64) *compute.FixedOrPercent {
	return &compute.FixedOrPercent{Fixed: n, ForceSendFields: []string{"Fixed"}, NullFields: []string{"Percent"}}
}

func rollTo(template, method string, surge, unavailable *compute.FixedOrPercent) *compute.InstanceGroupManager {
	return &compute.InstanceGroupManager{
		Versions: []*compute.InstanceGroupManagerVersion{{InstanceTemplate: globalTemplates + template}},
		UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{
			Type: "PROACTIVE", ReplacementMethod: method, MaxSurge: surge, MaxUnavailable: unavailable,
		},
	}
}

func surgeTo(template string) *compute.InstanceGroupManager {
	return rollTo(template, "SUBSTITUTE", fixed(1), fixed(0))
}

func pauseRoll() *compute.InstanceGroupManager {
	return &compute.InstanceGroupManager{UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{Type: "OPPORTUNISTIC"}}
}

func (c *cloud) patch(body *compute.InstanceGroupManager) error {
	return c.settle(c.api.InstanceGroupManagers.Patch(project, zone, "m", body).Do())
}

func (c *cloud) manager() *compute.InstanceGroupManager {
	return must(c.api.InstanceGroupManagers.Get(project, zone, "m").Do())
}

func (c *cloud) managed() sim.ManagedGroupState {
	state, _ := c.ManagedGroup("m")
	return state
}

// seats gives each VM's name, and after an @ its node group.
func (c *cloud) seats(keys []string) string {
	var seats []string
	for _, key := range keys {
		vm, _ := c.VM(key)
		seats = append(seats, strings.TrimSuffix(vm.Name+"@"+vm.NodeGroup, "@"))
	}
	return strings.Join(seats, " ")
}

func TestTemplatesAreInsertedOnceAndFoundByID(t *testing.T) {
	inWorld(t, "templates: [{name: a, minCpuPlatform: Intel Ice Lake}]", func(c *cloud) {
		clone := must(c.api.InstanceTemplates.Get(project, "a").Do())
		c.refused(errorOf(c.api.InstanceTemplates.Insert(project, clone).Do()), "409 alreadyExists")
		clone.Name = "Bad"
		c.refused(errorOf(c.api.InstanceTemplates.Insert(project, clone).Do()), "400 invalid")
		clone.Name = "b"
		for range 2 {
			c.ok(c.settle(c.api.InstanceTemplates.Insert(project, clone).RequestId(someID).Do()))
		}
		all := must(c.api.InstanceTemplates.List(project).Do()).Items
		equal(c, len(all), 2)
		equal(c, must(c.api.InstanceTemplates.Get(project, strconv.FormatUint(all[1].Id, 10)).Do()).Name, "b")

		c.ok(c.settle(c.api.RegionInstanceTemplates.Insert(project, region, clone).Do()))
		equal(c, must(c.api.RegionInstanceTemplates.Get(project, region, "b").Do()).Properties.MinCpuPlatform, "Intel Ice Lake")
		equal(c, len(must(c.api.RegionInstanceTemplates.List(project, region).Do()).Items), 1)
		clone.Name, clone.Properties.Scheduling.MinNodeCpus = "c", 2
		c.refused(errorOf(c.api.InstanceTemplates.Insert(project, clone).Do()), "only be specified for sole-tenant")
	})
}

func TestTemplatesKeepUnknownFieldsAndMayRefuseOutputOnlyOnes(t *testing.T) {
	for behaviour, want := range map[string]int{"": http.StatusOK, "behaviour: {refuseOutputOnly: true}": http.StatusBadRequest} {
		inWorld(t, "templates: [{name: a, properties: {futureKnob: 7}}]\n"+behaviour, func(c *cloud) {
			source, _ := c.Template("a")
			var parts struct{ Properties json.RawMessage }
			c.ok(json.Unmarshal(source, &parts))
			body := strings.NewReader(`{"name":"b","properties":` + string(parts.Properties) + `}`)
			response, err := c.Transport().RoundTrip(must(http.NewRequest(http.MethodPost, endpoint+strings.TrimSuffix(globalTemplates, "/"), body)))
			c.ok(err)
			c.ok(response.Body.Close())
			equal(c, response.StatusCode, want)
			clone, _ := c.Template("b")
			equal(c, strings.Contains(string(clone), `"futureKnob":7`), want == http.StatusOK)
		})
	}
}

func TestRollsHonourTheirLimits(t *testing.T) {
	for name, test := range map[string]struct {
		patch        *compute.InstanceGroupManager
		takes        time.Duration
		leastServing int
		seats        string
	}{
		"surge":        {surgeTo("new"), 210 * time.Second, 3, "m-4@g m-5@g m-6@g"},
		"wide surge":   {rollTo("new", "SUBSTITUTE", fixed(3), fixed(0)), 70 * time.Second, 3, "m-4@g m-5@g m-6@g"},
		"omitted zero": {rollTo("new", "SUBSTITUTE", fixed(3), &compute.FixedOrPercent{}), 70 * time.Second, 2, "m-4@g m-5@g m-6@g"},
		"no surge":     {rollTo("new", "SUBSTITUTE", fixed(0), fixed(1)), 210 * time.Second, 2, "m-4@g m-5@g m-6@g"},
		"recreate":     {rollTo("new", "RECREATE", fixed(0), fixed(2)), 2 * time.Minute, 1, "m-1@g m-2@g m-3@g"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, zonalGroup, func(c *cloud) {
				c.ok(c.patch(test.patch))
				time.Sleep(test.takes - 11*time.Second)
				status := c.manager().Status
				equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{true, false})
				time.Sleep(11 * time.Second)
				equal(c, c.manager().Status.IsStable, true)
				equal(c, c.managed().LeastServing, test.leastServing)
				equal(c, c.seats(c.managed().Members), test.seats)
			})
		})
	}
}

func TestARollWithoutRoomStallsAndCanBePausedAndUndone(t *testing.T) {
	inWorld(t, zonalGroup, func(c *cloud) {
		c.ok(c.patch(surgeTo("huge")))
		time.Sleep(24 * time.Hour)
		equal(c, c.seats(c.managed().Members), "m-2 m-3 m-4@g")
		members := must(c.api.InstanceGroupManagers.ListManagedInstances(project, zone, "m").Do()).ManagedInstances
		equal(c, members[3].CurrentAction, "CREATING")
		logged := must(c.api.InstanceGroupManagers.ListErrors(project, zone, "m").Do()).Items
		equal(c, len(logged), 500)
		equal(c, logged[0].Error.Message, members[3].LastAttempt.Errors.Errors[0].Message)

		c.ok(c.patch(pauseRoll()))
		status := c.manager().Status
		equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{false, true})
		c.ok(c.patch(surgeTo("old")))
		time.Sleep(time.Hour)
		equal(c, c.seats(c.managed().Members), "m-2 m-3 m-6")
		equal(c, c.managed().LeastServing, 3)
	})
}

func TestAPausedRollFinishesOnlyWhatItBegan(t *testing.T) {
	inWorld(t, zonalGroup, func(c *cloud) {
		c.ok(c.patch(surgeTo("new")))
		c.ok(c.patch(pauseRoll()))
		time.Sleep(time.Hour)
		c.ok(c.stop("m-2"))
		equal(c, c.seats(c.managed().Members), "m-2 m-3 m-4@g")
		c.ok(c.DeleteVM(key("m-3")))
		time.Sleep(time.Hour)
		equal(c, c.seats(c.managed().Members), "m-2 m-4@g m-5@g")
	})
}

func TestMemberFailsStallsARollUntilItIsCleared(t *testing.T) {
	inWorld(t, zonalGroup+"faults: [{kind: member-fails, when: on-node, skip: 1}]", func(c *cloud) {
		c.ok(c.patch(rollTo("new", "RECREATE", fixed(0), fixed(1))))
		time.Sleep(time.Hour)
		equal(c, c.seats(c.managed().Members), "m-1@g m-3")
		c.ClearFaults()
		time.Sleep(time.Hour)
		equal(c, c.seats(c.managed().Members), "m-1@g m-2@g m-3@g")
	})
}

func TestRegionalPatchesAreChecked(t *testing.T) {
	inWorld(t, twoTemplates+"managedGroups: [{name: m, region: us-central1, template: old, size: 4, maxReplicas: 9}]", func(c *cloud) {
		api := c.api.RegionInstanceGroupManagers
		before := must(api.Get(project, region, "m").Do())
		edited := func(edit func(*compute.InstanceGroupManager)) *compute.InstanceGroupManager {
			body := rollTo("new", "SUBSTITUTE", fixed(3), fixed(0))
			edit(body)
			return body
		}
		for want, body := range map[string]*compute.InstanceGroupManager{
			"at least equal to the number of zones": surgeTo("new"),
			"maxSurge must be equal to 0":           rollTo("new", "RECREATE", &compute.FixedOrPercent{}, fixed(3)),
			"cannot both be 0":                      rollTo("new", "RECREATE", fixed(0), fixed(0)),
			"Only one of fixed and percent":         rollTo("new", "", &compute.FixedOrPercent{Percent: 20}, nil),
			"with size at least 10":                 rollTo("new", "", &compute.FixedOrPercent{Percent: 20, NullFields: []string{"Fixed"}}, nil),
			"404 notFound":                          rollTo("nonesuch", "", nil, nil),
			"the group's network":                   rollTo("apart", "", nil, nil),
			"the group's region":                    {InstanceTemplate: "regions/us-east1/instanceTemplates/far"},
			"412 conditionNotMet":                   {Fingerprint: "c3RhbGU="},
			"different new values":                  edited(func(m *compute.InstanceGroupManager) { m.InstanceTemplate = globalTemplates + "huge" }),
			"Exactly one version":                   edited(func(m *compute.InstanceGroupManager) { m.Versions[0].TargetSize = fixed(1) }),
			"less disruptive":                       edited(func(m *compute.InstanceGroupManager) { m.UpdatePolicy.MostDisruptiveAllowedAction = "RESTART" }),
		} {
			c.refused(errorOf(api.Patch(project, region, "m", body).Do()), want)
		}
		body := edited(func(m *compute.InstanceGroupManager) { m.Fingerprint = before.Fingerprint })
		for range 2 {
			c.ok(c.settle(api.Patch(project, region, "m", body).RequestId(someID).Do()))
		}
		c.refused(errorOf(api.Patch(project, region, "m", body).Do()), "412")
		time.Sleep(time.Hour)
		equal(c, strings.Count(c.seats(c.managed().Members), "@g"), 4)
		equal(c, c.managed().LeastServing, 4)
		equal(c, len(must(api.ListErrors(project, region, "m").Do()).Items), 0)
		equal(c, must(c.api.RegionAutoscalers.Get(project, region, "m").Do()).AutoscalingPolicy.MaxNumReplicas, 9)
	})
}

func TestSpecialGroupsShowWhatTheyAre(t *testing.T) {
	inWorld(t, twoTemplates+`
managedGroups:
- {name: m, template: old, size: 2, pendingConfig: true}
- {name: trial, template: old, canaryTemplate: new, size: 2, maxReplicas: 3}
- {name: mixed, region: us-central1, flexible: true, extra: {futureKnob: 1}}`, func(c *cloud) {
		configs := must(c.api.InstanceGroupManagers.ListPerInstanceConfigs(project, zone, "m").Do()).Items
		equal(c, []string{configs[0].Status, configs[1].Status}, []string{"UNAPPLIED", "EFFECTIVE"})
		equal(c, c.manager().Status.Stateful.HasStatefulConfig, true)
		c.refused(c.patch(surgeTo("new")), "must be updated with RECREATE")

		equal(c, must(c.api.InstanceGroupManagers.Get(project, zone, "trial").Do()).InstanceTemplate, "")
		equal(c, c.seats([]string{key("trial-1"), key("trial-2")}), "trial-1@g trial-2")
		c.ok(errorOf(c.api.Autoscalers.Get(project, zone, "trial").Do()))

		regional := c.api.RegionInstanceGroupManagers
		equal(c, must(regional.Get(project, region, "mixed").Do()).DistributionPolicy.TargetShape, "BALANCED")
		c.ok(errorOf(regional.ListPerInstanceConfigs(project, region, "mixed").Do()))
		c.refused(errorOf(regional.Patch(project, region, "mixed", rollTo("new", "", nil, nil)).Do()), "flexibility")
	})
}

func TestARollThatMayNotReplaceOnlyLogsErrors(t *testing.T) {
	inWorld(t, zonalGroup, func(c *cloud) {
		body := surgeTo("new")
		body.UpdatePolicy.MinimalAction, body.UpdatePolicy.MostDisruptiveAllowedAction = "REFRESH", "RESTART"
		c.ok(c.patch(body))
		time.Sleep(time.Hour)
		equal(c, c.seats(c.managed().Members), "m-1 m-2 m-3")
		equal(c, len(must(c.api.InstanceGroupManagers.ListErrors(project, zone, "m").Do()).Items), 3)
	})
}
