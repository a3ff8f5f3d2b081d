package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestEachKindOfFault(t *testing.T) {
	for kind, want := range map[string]struct {
		refusal string
		applied bool
	}{
		"500":               {refusal: "500 backendError"},
		"503":               {refusal: "503 backendError"},
		"429":               {refusal: "429 rateLimitExceeded"},
		"rate-limit":        {refusal: "403 rateLimitExceeded"},
		"forbidden":         {refusal: "403 forbidden: Required 'compute.instances.start'"},
		"401":               {refusal: "401 authError"},
		"not-ready":         {refusal: "400 resourceNotReady"},
		"bad-request":       {refusal: "400 badRequest"},
		"404":               {refusal: "404 notFound"},
		"reset":             {refusal: "connection reset"},
		"hang":              {refusal: "deadline exceeded"},
		"lost-reply":        {refusal: "EOF", applied: true},
		"truncated":         {refusal: "unexpected EOF", applied: true},
		"no-feasible-nodes": {refusal: "No feasible nodes"},
		"stockout":          {refusal: "operation ZONE_RESOURCE_POOL_EXHAUSTED"},
		"op-internal-error": {refusal: "operation INTERNAL_ERROR"},
		"op-not-ready":      {refusal: "operation RESOURCE_NOT_READY"},
		"no-effect":         {},
		"start-dies":        {},
	} {
		t.Run(kind, func(t *testing.T) {
			simtest.InWorld(t, simtest.Timing+"vms: [{name: a, status: TERMINATED}]\nfaults: [{call: instances.start, times: 1, kind: "+kind+"}]", func(c *simtest.Cloud) {
				ctx, cancel := context.WithTimeout(c.T.Context(), time.Minute)
				defer cancel()
				c.Refused(c.Settle(c.API.Instances.Start(simtest.Project, simtest.Zone, "a").Context(ctx).Do()), want.refusal)
				time.Sleep(time.Until(c.Idle()))
				simtest.Equal(c, c.State("a").Status == compute.Running, want.applied)
				simtest.Equal(c, c.Calls()[0].Fault, core.FaultKind(kind))
				c.OK(c.Start("a"))
				simtest.Equal(c, c.State("a").Status, compute.Running)
			})
		})
	}
}

func TestWhichCallsAFaultStrikes(t *testing.T) {
	for fault, want := range map[string]string{
		"":                         "xxxxx",
		"skip: 1, times: 2":        ".xx..",
		"skip: 1, for: 3s":         ".xxx.",
		"vm: b":                    ".....",
		"vm: " + simtest.Key("a"):  "xxxxx",
		"call: instances.list":     ".....",
		"when: on-node":            ".....",
		"when: on-shared, for: 1s": "x....",
	} {
		simtest.InWorld(t, simtest.OneVM+"faults: [{kind: 503, "+fault+"}]", func(c *simtest.Cloud) {
			got := ""
			for range want {
				got += map[bool]string{true: ".", false: "x"}[simtest.ErrorOf(c.API.Instances.Get(simtest.Project, simtest.Zone, "a").Do()) == nil]
				time.Sleep(time.Second)
			}
			simtest.Equal(c, fault+": "+got, fault+": "+want)
		})
	}
}

func TestQueuedStopLeavesTheVMRunningMeanwhile(t *testing.T) {
	simtest.InWorld(t, simtest.OneVM+"faults: [{kind: queued, delay: 26s}, {vm: a, call: zoneOperations.wait, kind: 404}]", func(c *simtest.Cloud) {
		began := time.Now()
		op := simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		simtest.Equal(c, []string{op.Status, c.Get("a").Status}, []string{"PENDING", "RUNNING"})
		c.Refused(c.Settle(op, nil), "404")
		c.ClearFaults()
		c.OK(c.Settle(op, nil))
		simtest.Equal(c, time.Since(began), 56*time.Second)
		simtest.Equal(c, c.State("a").Outages, []compute.Outage{{From: began}})
	})
}

func TestHookCanCutTheClientOffOnEitherSide(t *testing.T) {
	for phase, stops := range map[core.Phase]int{core.Before: 0, core.After: 1} {
		simtest.InWorld(t, simtest.OneVM, func(c *simtest.Cloud) {
			ctx, cancel := context.WithCancel(c.T.Context())
			defer cancel()
			c.OnCall(func(call core.Call, at core.Phase) {
				if _, known := c.VM(call.VM); known && call.Write && call.RequestID == simtest.SomeID && at == phase {
					cancel()
				}
			})
			c.Refused(simtest.ErrorOf(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").RequestId(simtest.SomeID).Context(ctx).Do()), "canceled")
			simtest.Equal(c, c.State("a").Stops, stops)
		})
	}
}

func TestAccess(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, count: 2}]\ndenied: [{vm: a-1, permission: compute.instances.start}]", func(c *simtest.Cloud) {
		asked := &computeapi.TestPermissionsRequest{Permissions: []string{"compute.instances.stop", "compute.instances.start"}}
		simtest.Equal(c, simtest.Must(c.API.Instances.TestIamPermissions(simtest.Project, simtest.Zone, "a-1", asked).Do()).Permissions, asked.Permissions[:1])
		simtest.Equal(c, simtest.Must(c.API.Instances.TestIamPermissions(simtest.Project, simtest.Zone, "a-2", asked).Do()).Permissions, asked.Permissions)
		c.Refused(c.Start("a-1"), "403 forbidden")
		c.OK(c.Start("a-2"))
	})
	simtest.InWorld(t, "token: secret", func(c *simtest.Cloud) {
		call := c.API.Projects.Get(simtest.Project)
		c.Refused(simtest.ErrorOf(call.Do()), "401")
		call.Header().Set("Authorization", "Bearer secret")
		c.OK(simtest.ErrorOf(call.Do()))
	})
	simtest.InWorld(t, "behaviour: {apiDisabled: true}", func(c *simtest.Cloud) { c.Refused(c.Stop("a"), "403 accessNotConfigured") })
}

func TestFaultsOnASocket(t *testing.T) {
	server := simtest.Must(sim.New(sim.World{VMs: []compute.VM{{Name: "a"}}}))
	listener := httptest.NewServer(simtest.Checker.Handler(server, func(err error) { t.Error(err) }))
	defer listener.Close()
	c := simtest.Connect(t, server, listener.URL+"/compute/v1/", listener.Client().Transport)
	for _, fault := range []struct {
		kind  core.FaultKind
		want  error
		stops int
	}{{core.Reset, io.EOF, 0}, {core.LostReply, io.EOF, 1}, {core.Truncated, io.ErrUnexpectedEOF, 2}} {
		c.OK(c.AddFault(core.Fault{Call: "instances.stop", Kind: fault.kind, Times: 1}))
		err := c.Stop("a")
		simtest.Equal(c, fmt.Sprint(fault.kind, errors.Is(err, fault.want), c.State("a").Stops), fmt.Sprint(fault.kind, true, fault.stops))
		c.OK(c.Start("a"))
	}
}
