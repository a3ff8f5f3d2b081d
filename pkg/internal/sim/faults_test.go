package sim_test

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
			inWorld(t, timing+"vms: [{name: a, status: TERMINATED}]\nfaults: [{call: instances.start, times: 1, kind: "+kind+"}]", func(c *cloud) {
				ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
				defer cancel()
				c.refused(c.settle(c.api.Instances.Start(project, zone, "a").Context(ctx).Do()), want.refusal)
				time.Sleep(time.Until(c.Idle()))
				equal(c, c.vm("a").Status == sim.Running, want.applied)
				equal(c, c.Calls()[0].Fault, sim.FaultKind(kind))
				c.ok(c.start("a"))
				equal(c, c.vm("a").Status, sim.Running)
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
		"vm: " + key("a"):          "xxxxx",
		"call: instances.list":     ".....",
		"when: on-node":            ".....",
		"when: on-shared, for: 1s": "x....",
	} {
		inWorld(t, oneVM+"faults: [{kind: 503, "+fault+"}]", func(c *cloud) {
			got := ""
			for range want {
				got += map[bool]string{true: ".", false: "x"}[errorOf(c.api.Instances.Get(project, zone, "a").Do()) == nil]
				time.Sleep(time.Second)
			}
			equal(c, fault+": "+got, fault+": "+want)
		})
	}
}

func TestQueuedStopLeavesTheVMRunningMeanwhile(t *testing.T) {
	inWorld(t, oneVM+"faults: [{kind: queued, delay: 26s}, {vm: a, call: zoneOperations.wait, kind: 404}]", func(c *cloud) {
		began := time.Now()
		op := must(c.api.Instances.Stop(project, zone, "a").Do())
		equal(c, []string{op.Status, c.get("a").Status}, []string{"PENDING", "RUNNING"})
		c.refused(c.settle(op, nil), "404")
		c.ClearFaults()
		c.ok(c.settle(op, nil))
		equal(c, time.Since(began), 56*time.Second)
		equal(c, c.vm("a").Outages, []sim.Outage{{From: began}})
	})
}

func TestHookCanCutTheClientOffOnEitherSide(t *testing.T) {
	for phase, stops := range map[sim.Phase]int{sim.Before: 0, sim.After: 1} {
		inWorld(t, oneVM, func(c *cloud) {
			ctx, cancel := context.WithCancel(c.t.Context())
			defer cancel()
			c.OnCall(func(call sim.Call, at sim.Phase) {
				if _, known := c.VM(call.VM); known && call.Write && call.RequestID == someID && at == phase {
					cancel()
				}
			})
			c.refused(errorOf(c.api.Instances.Stop(project, zone, "a").RequestId(someID).Context(ctx).Do()), "canceled")
			equal(c, c.vm("a").Stops, stops)
		})
	}
}

func TestAccess(t *testing.T) {
	inWorld(t, "vms: [{name: a, count: 2}]\ndenied: [{vm: a-1, permission: compute.instances.start}]", func(c *cloud) {
		asked := &compute.TestPermissionsRequest{Permissions: []string{"compute.instances.stop", "compute.instances.start"}}
		equal(c, must(c.api.Instances.TestIamPermissions(project, zone, "a-1", asked).Do()).Permissions, asked.Permissions[:1])
		equal(c, must(c.api.Instances.TestIamPermissions(project, zone, "a-2", asked).Do()).Permissions, asked.Permissions)
		c.refused(c.start("a-1"), "403 forbidden")
		c.ok(c.start("a-2"))
	})
	inWorld(t, "token: secret", func(c *cloud) {
		call := c.api.Projects.Get(project)
		c.refused(errorOf(call.Do()), "401")
		call.Header().Set("Authorization", "Bearer secret")
		c.ok(errorOf(call.Do()))
	})
	inWorld(t, "behaviour: {apiDisabled: true}", func(c *cloud) { c.refused(c.stop("a"), "403 accessNotConfigured") })
}

func TestFaultsOnASocket(t *testing.T) {
	server := must(sim.New(sim.World{VMs: []sim.VM{{Name: "a"}}}))
	listener := httptest.NewServer(checker.Handler(server, func(err error) { t.Error(err) }))
	defer listener.Close()
	c := connect(t, server, listener.URL+"/compute/v1/", listener.Client().Transport)
	for _, fault := range []struct {
		kind  sim.FaultKind
		want  error
		stops int
	}{{sim.Reset, io.EOF, 0}, {sim.LostReply, io.EOF, 1}, {sim.Truncated, io.ErrUnexpectedEOF, 2}} {
		c.ok(c.AddFault(sim.Fault{Call: "instances.stop", Kind: fault.kind, Times: 1}))
		err := c.stop("a")
		equal(c, fmt.Sprint(fault.kind, errors.Is(err, fault.want), c.vm("a").Stops), fmt.Sprint(fault.kind, true, fault.stops))
		c.ok(c.start("a"))
	}
}
