package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	. "github.com/soletenant/soletenant/pkg/internal/sim/simtest"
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
			InWorld(t, Timing+"vms: [{name: a, status: TERMINATED}]\nfaults: [{call: instances.start, times: 1, kind: "+kind+"}]", func(c *Cloud) {
				ctx, cancel := context.WithTimeout(c.T.Context(), time.Minute)
				defer cancel()
				c.Refused(c.Settle(c.API.Instances.Start(Project, Zone, "a").Context(ctx).Do()), want.refusal)
				time.Sleep(time.Until(c.Idle()))
				Equal(c, c.State("a").Status == sim.Running, want.applied)
				Equal(c, c.Calls()[0].Fault, sim.FaultKind(kind))
				c.OK(c.Start("a"))
				Equal(c, c.State("a").Status, sim.Running)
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
		"vm: " + Key("a"):          "xxxxx",
		"call: instances.list":     ".....",
		"when: on-node":            ".....",
		"when: on-shared, for: 1s": "x....",
	} {
		InWorld(t, OneVM+"faults: [{kind: 503, "+fault+"}]", func(c *Cloud) {
			got := ""
			for range want {
				got += map[bool]string{true: ".", false: "x"}[ErrorOf(c.API.Instances.Get(Project, Zone, "a").Do()) == nil]
				time.Sleep(time.Second)
			}
			Equal(c, fault+": "+got, fault+": "+want)
		})
	}
}

func TestQueuedStopLeavesTheVMRunningMeanwhile(t *testing.T) {
	InWorld(t, OneVM+"faults: [{kind: queued, delay: 26s}, {vm: a, call: zoneOperations.wait, kind: 404}]", func(c *Cloud) {
		began := time.Now()
		op := Must(c.API.Instances.Stop(Project, Zone, "a").Do())
		Equal(c, []string{op.Status, c.Get("a").Status}, []string{"PENDING", "RUNNING"})
		c.Refused(c.Settle(op, nil), "404")
		c.ClearFaults()
		c.OK(c.Settle(op, nil))
		Equal(c, time.Since(began), 56*time.Second)
		Equal(c, c.State("a").Outages, []sim.Outage{{From: began}})
	})
}

func TestHookCanCutTheClientOffOnEitherSide(t *testing.T) {
	for phase, stops := range map[sim.Phase]int{sim.Before: 0, sim.After: 1} {
		InWorld(t, OneVM, func(c *Cloud) {
			ctx, cancel := context.WithCancel(c.T.Context())
			defer cancel()
			c.OnCall(func(call sim.Call, at sim.Phase) {
				if _, known := c.VM(call.VM); known && call.Write && call.RequestID == SomeID && at == phase {
					cancel()
				}
			})
			c.Refused(ErrorOf(c.API.Instances.Stop(Project, Zone, "a").RequestId(SomeID).Context(ctx).Do()), "canceled")
			Equal(c, c.State("a").Stops, stops)
		})
	}
}

func TestAccess(t *testing.T) {
	InWorld(t, "vms: [{name: a, count: 2}]\ndenied: [{vm: a-1, permission: compute.instances.start}]", func(c *Cloud) {
		asked := &compute.TestPermissionsRequest{Permissions: []string{"compute.instances.stop", "compute.instances.start"}}
		Equal(c, Must(c.API.Instances.TestIamPermissions(Project, Zone, "a-1", asked).Do()).Permissions, asked.Permissions[:1])
		Equal(c, Must(c.API.Instances.TestIamPermissions(Project, Zone, "a-2", asked).Do()).Permissions, asked.Permissions)
		c.Refused(c.Start("a-1"), "403 forbidden")
		c.OK(c.Start("a-2"))
	})
	InWorld(t, "token: secret", func(c *Cloud) {
		call := c.API.Projects.Get(Project)
		c.Refused(ErrorOf(call.Do()), "401")
		call.Header().Set("Authorization", "Bearer secret")
		c.OK(ErrorOf(call.Do()))
	})
	InWorld(t, "behaviour: {apiDisabled: true}", func(c *Cloud) { c.Refused(c.Stop("a"), "403 accessNotConfigured") })
}

func TestFaultsOnASocket(t *testing.T) {
	server := Must(sim.New(sim.World{VMs: []sim.VM{{Name: "a"}}}))
	listener := httptest.NewServer(Checker.Handler(server, func(err error) { t.Error(err) }))
	defer listener.Close()
	c := Connect(t, server, listener.URL+"/compute/v1/", listener.Client().Transport)
	for _, fault := range []struct {
		kind  sim.FaultKind
		want  error
		stops int
	}{{sim.Reset, io.EOF, 0}, {sim.LostReply, io.EOF, 1}, {sim.Truncated, io.ErrUnexpectedEOF, 2}} {
		c.OK(c.AddFault(sim.Fault{Call: "instances.stop", Kind: fault.kind, Times: 1}))
		err := c.Stop("a")
		Equal(c, fmt.Sprint(fault.kind, errors.Is(err, fault.want), c.State("a").Stops), fmt.Sprint(fault.kind, true, fault.stops))
		c.OK(c.Start("a"))
	}
}
