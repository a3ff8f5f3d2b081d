package compute_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	. "github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const (
	globalTemplates = "projects/" + Project + "/global/instanceTemplates/"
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

func patch(c *Cloud, body *compute.InstanceGroupManager) error {
	return c.Settle(c.API.InstanceGroupManagers.Patch(Project, Zone, "m", body).Do())
}

func manager(c *Cloud) *compute.InstanceGroupManager {
	return Must(c.API.InstanceGroupManagers.Get(Project, Zone, "m").Do())
}

func managed(c *Cloud) sim.ManagedGroupState {
	state, _ := c.ManagedGroup("m")
	return state
}

func TestTemplatesAreInsertedOnceAndFoundByID(t *testing.T) {
	InWorld(t, "templates: [{name: a, minCpuPlatform: Intel Ice Lake}]", func(c *Cloud) {
		clone := Must(c.API.InstanceTemplates.Get(Project, "a").Do())
		c.Refused(ErrorOf(c.API.InstanceTemplates.Insert(Project, clone).Do()), "409 alreadyExists")
		clone.Name = "Bad"
		c.Refused(ErrorOf(c.API.InstanceTemplates.Insert(Project, clone).Do()), "400 invalid")
		clone.Name = "b"
		for range 2 {
			c.OK(c.Settle(c.API.InstanceTemplates.Insert(Project, clone).RequestId(SomeID).Do()))
		}
		all := Must(c.API.InstanceTemplates.List(Project).Do()).Items
		Equal(c, len(all), 2)
		Equal(c, Must(c.API.InstanceTemplates.Get(Project, strconv.FormatUint(all[1].Id, 10)).Do()).Name, "b")

		c.OK(c.Settle(c.API.RegionInstanceTemplates.Insert(Project, Region, clone).Do()))
		Equal(c, Must(c.API.RegionInstanceTemplates.Get(Project, Region, "b").Do()).Properties.MinCpuPlatform, "Intel Ice Lake")
		Equal(c, len(Must(c.API.RegionInstanceTemplates.List(Project, Region).Do()).Items), 1)
		clone.Name, clone.Properties.Scheduling.MinNodeCpus = "c", 2
		c.Refused(ErrorOf(c.API.InstanceTemplates.Insert(Project, clone).Do()), "only be specified for sole-tenant")
	})
}

func TestTemplatesKeepUnknownFieldsAndMayRefuseOutputOnlyOnes(t *testing.T) {
	for behaviour, want := range map[string]int{"": http.StatusOK, "behaviour: {refuseOutputOnly: true}": http.StatusBadRequest} {
		InWorld(t, "templates: [{name: a, properties: {futureKnob: 7}}]\n"+behaviour, func(c *Cloud) {
			source, _ := c.Template("a")
			var parts struct{ Properties json.RawMessage }
			c.OK(json.Unmarshal(source, &parts))
			body := strings.NewReader(`{"name":"b","properties":` + string(parts.Properties) + `}`)
			response, err := c.Transport().RoundTrip(Must(http.NewRequest(http.MethodPost, Endpoint+strings.TrimSuffix(globalTemplates, "/"), body)))
			c.OK(err)
			c.OK(response.Body.Close())
			Equal(c, response.StatusCode, want)
			clone, _ := c.Template("b")
			Equal(c, strings.Contains(string(clone), `"futureKnob":7`), want == http.StatusOK)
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
			InWorld(t, zonalGroup, func(c *Cloud) {
				c.OK(patch(c, test.patch))
				time.Sleep(test.takes - 11*time.Second)
				status := manager(c).Status
				Equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{true, false})
				time.Sleep(11 * time.Second)
				Equal(c, manager(c).Status.IsStable, true)
				Equal(c, managed(c).LeastServing, test.leastServing)
				Equal(c, c.Seats(managed(c).Members), test.seats)
			})
		})
	}
}

func TestARollWithoutRoomStallsAndCanBePausedAndUndone(t *testing.T) {
	InWorld(t, zonalGroup, func(c *Cloud) {
		c.OK(patch(c, surgeTo("huge")))
		time.Sleep(24 * time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-4@g")
		members := Must(c.API.InstanceGroupManagers.ListManagedInstances(Project, Zone, "m").Do()).ManagedInstances
		Equal(c, members[3].CurrentAction, "CREATING")
		logged := Must(c.API.InstanceGroupManagers.ListErrors(Project, Zone, "m").Do()).Items
		Equal(c, len(logged), 500)
		Equal(c, logged[0].Error.Message, members[3].LastAttempt.Errors.Errors[0].Message)

		c.OK(patch(c, pauseRoll()))
		status := manager(c).Status
		Equal(c, []bool{status.VersionTarget.IsReached, status.IsStable}, []bool{false, true})
		c.OK(patch(c, surgeTo("old")))
		time.Sleep(time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-6")
		Equal(c, managed(c).LeastServing, 3)
	})
}

func TestAPausedRollFinishesOnlyWhatItBegan(t *testing.T) {
	InWorld(t, zonalGroup, func(c *Cloud) {
		c.OK(patch(c, surgeTo("new")))
		c.OK(patch(c, pauseRoll()))
		time.Sleep(time.Hour)
		c.OK(c.Stop("m-2"))
		Equal(c, c.Seats(managed(c).Members), "m-2 m-3 m-4@g")
		c.OK(c.DeleteVM(Key("m-3")))
		time.Sleep(time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-2 m-4@g m-5@g")
	})
}

func TestMemberFailsStallsARollUntilItIsCleared(t *testing.T) {
	InWorld(t, zonalGroup+"faults: [{kind: member-fails, when: on-node, skip: 1}]", func(c *Cloud) {
		c.OK(patch(c, rollTo("new", "RECREATE", fixed(0), fixed(1))))
		time.Sleep(time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-1@g m-3")
		c.ClearFaults()
		time.Sleep(time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-1@g m-2@g m-3@g")
	})
}

func TestRegionalPatchesAreChecked(t *testing.T) {
	InWorld(t, twoTemplates+"managedGroups: [{name: m, region: us-central1, template: old, size: 4, maxReplicas: 9}]", func(c *Cloud) {
		api := c.API.RegionInstanceGroupManagers
		before := Must(api.Get(Project, Region, "m").Do())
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
			c.Refused(ErrorOf(api.Patch(Project, Region, "m", body).Do()), want)
		}
		body := edited(func(m *compute.InstanceGroupManager) { m.Fingerprint = before.Fingerprint })
		for range 2 {
			c.OK(c.Settle(api.Patch(Project, Region, "m", body).RequestId(SomeID).Do()))
		}
		c.Refused(ErrorOf(api.Patch(Project, Region, "m", body).Do()), "412")
		time.Sleep(time.Hour)
		Equal(c, strings.Count(c.Seats(managed(c).Members), "@g"), 4)
		Equal(c, managed(c).LeastServing, 4)
		Equal(c, len(Must(api.ListErrors(Project, Region, "m").Do()).Items), 0)
		Equal(c, Must(c.API.RegionAutoscalers.Get(Project, Region, "m").Do()).AutoscalingPolicy.MaxNumReplicas, 9)
	})
}

func TestSpecialGroupsShowWhatTheyAre(t *testing.T) {
	InWorld(t, twoTemplates+`
managedGroups:
- {name: m, template: old, size: 2, pendingConfig: true}
- {name: trial, template: old, canaryTemplate: new, size: 2, maxReplicas: 3}
- {name: mixed, region: us-central1, flexible: true, extra: {futureKnob: 1}}`, func(c *Cloud) {
		configs := Must(c.API.InstanceGroupManagers.ListPerInstanceConfigs(Project, Zone, "m").Do()).Items
		Equal(c, []string{configs[0].Status, configs[1].Status}, []string{"UNAPPLIED", "EFFECTIVE"})
		Equal(c, manager(c).Status.Stateful.HasStatefulConfig, true)
		c.Refused(patch(c, surgeTo("new")), "must be updated with RECREATE")

		Equal(c, Must(c.API.InstanceGroupManagers.Get(Project, Zone, "trial").Do()).InstanceTemplate, "")
		Equal(c, c.Seats([]string{Key("trial-1"), Key("trial-2")}), "trial-1@g trial-2")
		c.OK(ErrorOf(c.API.Autoscalers.Get(Project, Zone, "trial").Do()))

		regional := c.API.RegionInstanceGroupManagers
		Equal(c, Must(regional.Get(Project, Region, "mixed").Do()).DistributionPolicy.TargetShape, "BALANCED")
		c.OK(ErrorOf(regional.ListPerInstanceConfigs(Project, Region, "mixed").Do()))
		c.Refused(ErrorOf(regional.Patch(Project, Region, "mixed", rollTo("new", "", nil, nil)).Do()), "flexibility")
	})
}

func TestARollThatMayNotReplaceOnlyLogsErrors(t *testing.T) {
	InWorld(t, zonalGroup, func(c *Cloud) {
		body := surgeTo("new")
		body.UpdatePolicy.MinimalAction, body.UpdatePolicy.MostDisruptiveAllowedAction = "REFRESH", "RESTART"
		c.OK(patch(c, body))
		time.Sleep(time.Hour)
		Equal(c, c.Seats(managed(c).Members), "m-1 m-2 m-3")
		Equal(c, len(Must(c.API.InstanceGroupManagers.ListErrors(Project, Zone, "m").Do()).Items), 3)
	})
}
