package compute_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const (
	globalTemplates = "projects/" + simtest.Project + "/global/instanceTemplates/"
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

func fixed(n int64) *computeapi.FixedOrPercent {
	return &computeapi.FixedOrPercent{Fixed: n, ForceSendFields: []string{"Fixed"}, NullFields: []string{"Percent"}}
}

func rollTo(template, method string, surge, unavailable *computeapi.FixedOrPercent) *computeapi.InstanceGroupManager {
	return &computeapi.InstanceGroupManager{
		Versions: []*computeapi.InstanceGroupManagerVersion{{InstanceTemplate: globalTemplates + template}},
		UpdatePolicy: &computeapi.InstanceGroupManagerUpdatePolicy{
			Type: "PROACTIVE", ReplacementMethod: method, MaxSurge: surge, MaxUnavailable: unavailable,
		},
	}
}

func surgeTo(template string) *computeapi.InstanceGroupManager {
	return rollTo(template, "SUBSTITUTE", fixed(1), fixed(0))
}

func pauseRoll() *computeapi.InstanceGroupManager {
	return &computeapi.InstanceGroupManager{UpdatePolicy: &computeapi.InstanceGroupManagerUpdatePolicy{Type: "OPPORTUNISTIC"}}
}

func patch(c *simtest.Cloud, body *computeapi.InstanceGroupManager) error {
	return c.Settle(c.API.InstanceGroupManagers.Patch(simtest.Project, simtest.Zone, "m", body).Do())
}

func manager(c *simtest.Cloud) *computeapi.InstanceGroupManager {
	return simtest.Must(c.API.InstanceGroupManagers.Get(simtest.Project, simtest.Zone, "m").Do())
}

func managed(c *simtest.Cloud) compute.ManagedGroupState {
	state, _ := c.ManagedGroup("m")
	return state
}

func TestTemplatesAreInsertedOnceAndFoundByID(t *testing.T) {
	simtest.InWorld(t, "templates: [{name: a, minCpuPlatform: Intel Ice Lake}]", func(c *simtest.Cloud) {
		clone := simtest.Must(c.API.InstanceTemplates.Get(simtest.Project, "a").Do())
		c.Refused(simtest.ErrorOf(c.API.InstanceTemplates.Insert(simtest.Project, clone).Do()), "409 alreadyExists")
		clone.Name = "Bad"
		c.Refused(simtest.ErrorOf(c.API.InstanceTemplates.Insert(simtest.Project, clone).Do()), "400 invalid")
		clone.Name = "b"
		for range 2 {
			c.OK(c.Settle(c.API.InstanceTemplates.Insert(simtest.Project, clone).RequestId(simtest.SomeID).Do()))
		}
		all := simtest.Must(c.API.InstanceTemplates.List(simtest.Project).Do()).Items
		simtest.Equal(c, len(all), 2)
		simtest.Equal(c, simtest.Must(c.API.InstanceTemplates.Get(simtest.Project, strconv.FormatUint(all[1].Id, 10)).Do()).Name, "b")

		c.OK(c.Settle(c.API.RegionInstanceTemplates.Insert(simtest.Project, simtest.Region, clone).Do()))
		simtest.Equal(c, simtest.Must(c.API.RegionInstanceTemplates.Get(simtest.Project, simtest.Region, "b").Do()).Properties.MinCpuPlatform, "Intel Ice Lake")
		simtest.Equal(c, len(simtest.Must(c.API.RegionInstanceTemplates.List(simtest.Project, simtest.Region).Do()).Items), 1)
		clone.Name, clone.Properties.Scheduling.MinNodeCpus = "c", 2
		c.Refused(simtest.ErrorOf(c.API.InstanceTemplates.Insert(simtest.Project, clone).Do()), "only be specified for sole-tenant")
	})
}

func TestTemplatesKeepUnknownFieldsAndMayRefuseOutputOnlyOnes(t *testing.T) {
	for behaviour, want := range map[string]int{"": http.StatusOK, "behaviour: {refuseOutputOnly: true}": http.StatusBadRequest} {
		simtest.InWorld(t, "templates: [{name: a, properties: {futureKnob: 7}}]\n"+behaviour, func(c *simtest.Cloud) {
			source, _ := c.Template("a")
			var parts struct{ Properties json.RawMessage }
			c.OK(json.Unmarshal(source, &parts))
			body := strings.NewReader(`{"name":"b","properties":` + string(parts.Properties) + `}`)
			response, err := c.Transport().RoundTrip(simtest.Must(http.NewRequest(http.MethodPost, simtest.Endpoint+strings.TrimSuffix(globalTemplates, "/"), body)))
			c.OK(err)
			c.OK(response.Body.Close())
			simtest.Equal(c, response.StatusCode, want)
			clone, _ := c.Template("b")
			simtest.Equal(c, strings.Contains(string(clone), `"futureKnob":7`), want == http.StatusOK)
		})
	}
}

func TestRollsHonourTheirLimits(t *testing.T) {
	for name, test := range map[string]struct {
		patch        *computeapi.InstanceGroupManager
		takes        time.Duration
		leastServing int
		seats        string
	}{
		"surge":        {surgeTo("new"), 210 * time.Second, 3, "m-4@g m-5@g m-6@g"},
		"wide surge":   {rollTo("new", "SUBSTITUTE", fixed(3), fixed(0)), 70 * time.Second, 3, "m-4@g m-5@g m-6@g"},
		"omitted zero": {rollTo("new", "SUBSTITUTE", fixed(3), &computeapi.FixedOrPercent{}), 70 * time.Second, 2, "m-4@g m-5@g m-6@g"},
		"no surge":     {rollTo("new", "SUBSTITUTE", fixed(0), fixed(1)), 210 * time.Second, 2, "m-4@g m-5@g m-6@g"},
		"recreate":     {rollTo("new", "RECREATE", fixed(0), fixed(2)), 2 * time.Minute, 1, "m-1@g m-2@g m-3@g"},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.InWorld(t, zonalGroup, func(c *simtest.Cloud) {
				c.OK(patch(c, test.patch))
				time.Sleep(test.takes - 11*time.Second)
				status := manager(c).Status
				simtest.Equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{true, false})
				time.Sleep(11 * time.Second)
				simtest.Equal(c, manager(c).Status.IsStable, true)
				simtest.Equal(c, managed(c).LeastServing, test.leastServing)
				simtest.Equal(c, c.Seats(managed(c).Members), test.seats)
			})
		})
	}
}

func TestARollWithoutRoomStallsAndCanBePausedAndUndone(t *testing.T) {
	simtest.InWorld(t, zonalGroup, func(c *simtest.Cloud) {
		c.OK(patch(c, surgeTo("huge")))
		time.Sleep(24 * time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-4@g")
		members := simtest.Must(c.API.InstanceGroupManagers.ListManagedInstances(simtest.Project, simtest.Zone, "m").Do()).ManagedInstances
		simtest.Equal(c, members[3].CurrentAction, "CREATING")
		logged := simtest.Must(c.API.InstanceGroupManagers.ListErrors(simtest.Project, simtest.Zone, "m").Do()).Items
		simtest.Equal(c, len(logged), 500)
		simtest.Equal(c, logged[0].Error.Message, members[3].LastAttempt.Errors.Errors[0].Message)

		c.OK(patch(c, pauseRoll()))
		status := manager(c).Status
		simtest.Equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{false, true})
		c.OK(patch(c, surgeTo("old")))
		time.Sleep(time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-6")
		simtest.Equal(c, managed(c).LeastServing, 3)
	})
}

func TestAPausedRollFinishesOnlyWhatItBegan(t *testing.T) {
	simtest.InWorld(t, zonalGroup, func(c *simtest.Cloud) {
		c.OK(patch(c, surgeTo("new")))
		c.OK(patch(c, pauseRoll()))
		time.Sleep(time.Hour)
		c.OK(c.Stop("m-2"))
		simtest.Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-4@g")
		c.OK(c.DeleteVM(simtest.Key("m-3")))
		time.Sleep(time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-2 m-4@g m-5@g")
	})
}

func TestMemberFailsStallsARollUntilItIsCleared(t *testing.T) {
	simtest.InWorld(t, zonalGroup+"faults: [{kind: member-fails, when: on-node, skip: 1}]", func(c *simtest.Cloud) {
		c.OK(patch(c, rollTo("new", "RECREATE", fixed(0), fixed(1))))
		time.Sleep(time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-1@g m-3")
		c.ClearFaults()
		time.Sleep(time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-1@g m-2@g m-3@g")
	})
}

func TestRegionalPatchesAreChecked(t *testing.T) {
	simtest.InWorld(t, twoTemplates+"managedGroups: [{name: m, region: us-central1, template: old, size: 4, maxReplicas: 9}]", func(c *simtest.Cloud) {
		api := c.API.RegionInstanceGroupManagers
		before := simtest.Must(api.Get(simtest.Project, simtest.Region, "m").Do())
		edited := func(edit func(*computeapi.InstanceGroupManager)) *computeapi.InstanceGroupManager {
			body := rollTo("new", "SUBSTITUTE", fixed(3), fixed(0))
			edit(body)
			return body
		}
		for want, body := range map[string]*computeapi.InstanceGroupManager{
			"at least equal to the number of zones": surgeTo("new"),
			"maxSurge must be equal to 0":           rollTo("new", "RECREATE", &computeapi.FixedOrPercent{}, fixed(3)),
			"cannot both be 0":                      rollTo("new", "RECREATE", fixed(0), fixed(0)),
			"Only one of fixed and percent":         rollTo("new", "", &computeapi.FixedOrPercent{Percent: 20}, nil),
			"with size at least 10":                 rollTo("new", "", &computeapi.FixedOrPercent{Percent: 20, NullFields: []string{"Fixed"}}, nil),
			"404 notFound":                          rollTo("nonesuch", "", nil, nil),
			"the group's network":                   rollTo("apart", "", nil, nil),
			"the group's region":                    {InstanceTemplate: "regions/us-east1/instanceTemplates/far"},
			"412 conditionNotMet":                   {Fingerprint: "c3RhbGU="},
			"different new values":                  edited(func(m *computeapi.InstanceGroupManager) { m.InstanceTemplate = globalTemplates + "huge" }),
			"Exactly one version":                   edited(func(m *computeapi.InstanceGroupManager) { m.Versions[0].TargetSize = fixed(1) }),
			"less disruptive":                       edited(func(m *computeapi.InstanceGroupManager) { m.UpdatePolicy.MostDisruptiveAllowedAction = "RESTART" }),
		} {
			c.Refused(simtest.ErrorOf(api.Patch(simtest.Project, simtest.Region, "m", body).Do()), want)
		}
		body := edited(func(m *computeapi.InstanceGroupManager) { m.Fingerprint = before.Fingerprint })
		for range 2 {
			c.OK(c.Settle(api.Patch(simtest.Project, simtest.Region, "m", body).RequestId(simtest.SomeID).Do()))
		}
		c.Refused(simtest.ErrorOf(api.Patch(simtest.Project, simtest.Region, "m", body).Do()), "412")
		time.Sleep(time.Hour)
		simtest.Equal(c, strings.Count(c.Seats(managed(c).Members), "@g"), 4)
		simtest.Equal(c, managed(c).LeastServing, 4)
		simtest.Equal(c, len(simtest.Must(api.ListErrors(simtest.Project, simtest.Region, "m").Do()).Items), 0)
		simtest.Equal(c, simtest.Must(c.API.RegionAutoscalers.Get(simtest.Project, simtest.Region, "m").Do()).AutoscalingPolicy.MaxNumReplicas, 9)
	})
}

func TestSpecialGroupsShowWhatTheyAre(t *testing.T) {
	simtest.InWorld(t, twoTemplates+`
managedGroups:
- {name: m, template: old, size: 2, pendingConfig: true}
- {name: trial, template: old, canaryTemplate: new, size: 2, maxReplicas: 3}
- {name: mixed, region: us-central1, flexible: true, extra: {futureKnob: 1}}`, func(c *simtest.Cloud) {
		configs := simtest.Must(c.API.InstanceGroupManagers.ListPerInstanceConfigs(simtest.Project, simtest.Zone, "m").Do()).Items
		simtest.Equal(c, []string{configs[0].Status, configs[1].Status}, []string{"UNAPPLIED", "EFFECTIVE"})
		simtest.Equal(c, manager(c).Status.Stateful.HasStatefulConfig, true)
		c.Refused(patch(c, surgeTo("new")), "must be updated with RECREATE")

		simtest.Equal(c, simtest.Must(c.API.InstanceGroupManagers.Get(simtest.Project, simtest.Zone, "trial").Do()).InstanceTemplate, "")
		simtest.Equal(c, c.Seats([]string{simtest.Key("trial-1"), simtest.Key("trial-2")}), "trial-1@g trial-2")
		c.OK(simtest.ErrorOf(c.API.Autoscalers.Get(simtest.Project, simtest.Zone, "trial").Do()))

		regional := c.API.RegionInstanceGroupManagers
		simtest.Equal(c, simtest.Must(regional.Get(simtest.Project, simtest.Region, "mixed").Do()).DistributionPolicy.TargetShape, "BALANCED")
		c.OK(simtest.ErrorOf(regional.ListPerInstanceConfigs(simtest.Project, simtest.Region, "mixed").Do()))
		c.Refused(simtest.ErrorOf(regional.Patch(simtest.Project, simtest.Region, "mixed", rollTo("new", "", nil, nil)).Do()), "flexibility")
	})
}

func TestARollThatMayNotReplaceOnlyLogsErrors(t *testing.T) {
	simtest.InWorld(t, zonalGroup, func(c *simtest.Cloud) {
		body := surgeTo("new")
		body.UpdatePolicy.MinimalAction, body.UpdatePolicy.MostDisruptiveAllowedAction = "REFRESH", "RESTART"
		c.OK(patch(c, body))
		time.Sleep(time.Hour)
		simtest.Equal(c, c.Seats(managed(c).Members), "m-1 m-2 m-3")
		simtest.Equal(c, len(simtest.Must(c.API.InstanceGroupManagers.ListErrors(simtest.Project, simtest.Zone, "m").Do()).Items), 3)
	})
}
