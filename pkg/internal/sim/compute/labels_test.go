package compute_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const labelled = "timing: {other: 2s}\nvms: [{name: a, labels: {team: web}}]\n"

type labels = map[string]string

func setLabels(c *simtest.Cloud, fingerprint string, set labels) *computeapi.InstancesSetLabelsCall {
	return c.API.Instances.SetLabels(simtest.Project, simtest.Zone, "a", &computeapi.InstancesSetLabelsRequest{Labels: set, LabelFingerprint: fingerprint})
}

func TestSetLabelsReplacesTheWholeSetOnce(t *testing.T) {
	simtest.InWorld(t, labelled, func(c *simtest.Cloud) {
		before := c.Get("a")
		call := setLabels(c, before.LabelFingerprint, labels{"größe": ""}).RequestId(simtest.SomeID)
		first := simtest.Must(call.Do())
		c.Refused(c.Settle(setLabels(c, before.LabelFingerprint, nil).Do()), "operation CONDITION_NOT_MET")
		simtest.Equal(c, simtest.Must(call.Do()).Name, first.Name)
		simtest.Equal(c, c.State("a").Labels, labels{"größe": ""})
		simtest.Equal(c, c.Get("a").Fingerprint == before.Fingerprint, false)
		c.Refused(c.Settle(setLabels(c, before.LabelFingerprint, nil).Do()), "412 conditionNotMet")
		c.OK(c.Settle(setLabels(c, c.Get("a").LabelFingerprint, nil).Do()))
		simtest.Equal(c, c.State("a").Labels, nil)
	})
}

func TestLabelFingerprintFollowsOnlyTheLabels(t *testing.T) {
	simtest.InWorld(t, labelled, func(c *simtest.Cloud) {
		first := c.Get("a").LabelFingerprint
		c.OK(c.Stop("a"))
		vm := c.Get("a")
		simtest.Equal(c, vm.LabelFingerprint, first)
		vm.Labels["team"] = "db"
		c.OK(c.Settle(c.Update(vm, "REFRESH")))
		second := c.Get("a").LabelFingerprint
		c.OK(c.EditVM(simtest.Key("a"), `{"labels": {"tier": "1"}}`))
		simtest.Equal(c, first != second && second != c.Get("a").LabelFingerprint, true)
	})
}

func TestSetLabelsRefusals(t *testing.T) {
	tooMany := labels{}
	for i := range 65 {
		tooMany["k"+strconv.Itoa(i)] = ""
	}
	simtest.InWorld(t, labelled, func(c *simtest.Cloud) {
		for _, set := range []labels{tooMany, {"": ""}, {"1a": ""}, {"A": ""}, {"a": "12:00"}, {"a": strings.Repeat("v", 64)}} {
			c.Refused(c.Settle(setLabels(c, c.Get("a").LabelFingerprint, set).Do()), "400 invalid")
		}
	})
	for setting, want := range map[string]string{
		"behaviour: {labelsNeedStop: true}":           "400 badRequest",
		"denied: [{permission: instances.setLabels}]": "403 forbidden",
	} {
		simtest.InWorld(t, labelled+setting, func(c *simtest.Cloud) {
			c.Refused(c.Settle(setLabels(c, c.Get("a").LabelFingerprint, nil).Do()), want)
			asked := &computeapi.TestPermissionsRequest{Permissions: []string{"compute.instances.setLabels"}}
			granted := simtest.Must(c.API.Instances.TestIamPermissions(simtest.Project, simtest.Zone, "a", asked).Do())
			simtest.Equal(c, len(granted.Permissions) == 0, want == "403 forbidden")
		})
	}
}

func TestReadsOfLabelsLag(t *testing.T) {
	simtest.InWorld(t, labelled+"behaviour: {readLag: 5s}", func(c *simtest.Cloud) {
		c.OK(c.Settle(setLabels(c, c.Get("a").LabelFingerprint, nil).Do()))
		c.Refused(c.Settle(setLabels(c, c.Get("a").LabelFingerprint, nil).Do()), "412")
		time.Sleep(5 * time.Second)
		simtest.Equal(c, c.Get("a").Labels, nil)
	})
}
