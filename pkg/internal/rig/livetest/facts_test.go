package livetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
)

// This file asks the API what its documentation leaves open. An answer that the product copes with is
// logged, and one that it does not fails the test. Serial output can hold secrets, so it is only compared.

// These begin rows of docs/assumptions.md.
const (
	rowUnprobed      = "What `getHealth` says of a VM that is not probed"
	rowStoppedHealth = "How long a stopped VM can read as healthy"
	rowOldOutput     = "Whether a start clears the serial output"
	rowNoOutput      = "What the serial port answers around a stop"
	rowLabels        = "That `setLabels` needs no stop"
)

func answer(t tester, row string, isAsAssumed bool, format string, args ...any) {
	if seen := fmt.Sprintf(format, args...); isAsAssumed {
		t.Logf("Seen: %s: %s", row, seen)
	} else {
		t.Errorf("REFUTED: %s: %s", row, seen)
	}
}

// statusOf is 0 for a call that got no answer.
func statusOf(err error) int {
	if refusal, isRefusal := errors.AsType[*googleapi.Error](err); isRefusal {
		return refusal.Code
	}
	if err == nil {
		return http.StatusOK
	}
	return 0
}

// await gives up after the site's patience.
func (s *site) await(t tester, what string, isSo func() bool) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	for pause := 100 * time.Millisecond; !isSo(); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			t.Fatalf("waiting until %s: %v", what, ctx.Err())
		case <-time.After(pause):
		}
	}
}

func stateIn(entries []*compute.HealthStatus) string {
	if len(entries) == 0 {
		return "no entry"
	}
	return cmp.Or(entries[0].HealthState, "an entry with no state")
}

func (s *site) healthOf(group string) (state string, err error) {
	about := &compute.ResourceGroupReference{Group: s.groupLink(group)}
	reply, err := s.api.RegionBackendServices.GetHealth(s.project, s.region, s.name, about).Context(s.ctx).Do()
	if err != nil {
		return fmt.Sprint("status ", statusOf(err)), err
	}
	return stateIn(reply.HealthStatus), nil
}

func (s *site) isHealthy() bool {
	state, _ := s.healthOf(s.name)
	return state == "HEALTHY"
}

func (s *site) serialOutput() (string, error) {
	reply, err := s.api.Instances.GetSerialPortOutput(s.project, s.zone, s.name).Port(1).Start(0).Context(s.ctx).Do()
	if err != nil {
		return "", err
	}
	return reply.Contents, nil
}

// awaitServing gives the checks a finished boot and a healthy backend to compare with.
func (s *site) awaitServing(t tester) {
	s.await(t, "the serial output shows that the startup scripts have ended", func() bool {
		output, err := s.serialOutput()
		if status := statusOf(err); status == http.StatusForbidden || status == http.StatusPreconditionFailed {
			t.Fatalf("the serial port may not be read: %v", err)
		}
		return strings.Contains(output, "Finished running startup scripts") || strings.Contains(output, "No startup scripts to run")
	})
	s.await(t, "the load balancer finds the VM healthy", s.isHealthy)
}

// askAboutStrangers asks for the health of what nothing probes, and for the routes, which a plan reads only for a VM that forwards.
func (s *site) askAboutStrangers(t tester) {
	state, err := s.healthOf(s.emptyGroup())
	status := statusOf(err)
	isNoEvidence := state == "no entry" || status == http.StatusBadRequest || status == http.StatusNotFound
	answer(t, rowUnprobed, isNoEvidence, "a group that is no backend: %s", state)

	endpoints := &compute.ResourceGroupReference{Group: s.endpointGroupLink()}
	unused, err := s.api.BackendServices.GetHealth(s.project, s.globalName(), endpoints).Context(s.ctx).Do()
	if state = fmt.Sprintf("status %d", statusOf(err)); err == nil {
		state = stateIn(unused.HealthStatus)
	}
	answer(t, rowUnprobed, err == nil, "in a global service that nothing uses: %s", state)
	pool, err := s.api.TargetPools.GetHealth(s.project, s.region, s.name, &compute.InstanceReference{Instance: s.vmLink()}).Context(s.ctx).Do()
	if state = fmt.Sprint("status ", statusOf(err)); err == nil {
		state = stateIn(pool.HealthStatus)
	}
	answer(t, rowUnprobed, true, "a target pool with no check: %s", state)

	if _, err := s.api.Routes.List(s.project).Context(s.ctx).Do(); err != nil {
		t.Errorf("listing the routes: %v", err)
	}
}

// sendStaleLabels changes the labels twice under one fingerprint.
func (s *site) sendStaleLabels(t tester) {
	fingerprint := s.instance(t).LabelFingerprint
	set := func(value string) error {
		return s.complete(s.ctx, func(ctx context.Context) (*compute.Operation, error) {
			labels := &compute.InstancesSetLabelsRequest{Labels: map[string]string{haLabel: value}, LabelFingerprint: fingerprint}
			return s.api.Instances.SetLabels(s.project, s.zone, s.name, labels).Context(ctx).Do()
		})
	}
	err := set("first")
	answer(t, rowLabels, err == nil, "on a running VM: status %d", statusOf(err))
	status := statusOf(set("second"))
	answer(t, rowLabels, status == http.StatusPreconditionFailed, "with a stale fingerprint: status %d", status)
}

// watchRestart keeps the VM stopped until its load balancer has noticed, which a move never does.
func (s *site) watchRestart(t tester) {
	service, err := s.api.RegionBackendServices.Get(s.project, s.region, s.name).Context(s.ctx).Do()
	if err != nil {
		t.Fatalf("reading the backend service: %v", err)
	}
	check, err := s.api.RegionHealthChecks.Get(s.project, s.region, path.Base(service.HealthChecks[0])).Context(s.ctx).Do()
	if err != nil {
		t.Fatalf("reading the health check: %v", err)
	}
	lag := time.Duration(check.CheckIntervalSec*check.UnhealthyThreshold+check.TimeoutSec) * time.Second
	earlier, err := s.serialOutput()
	if err != nil {
		t.Fatalf("reading the serial port: %v", err)
	}

	if err := s.complete(s.ctx, func(ctx context.Context) (*compute.Operation, error) {
		return s.api.Instances.Stop(s.project, s.zone, s.name).Context(ctx).Do()
	}); err != nil {
		t.Fatalf("stopping the VM: %v", err)
	}
	stopped, healthyFor, state := time.Now(), time.Duration(0), ""
	s.await(t, "the stopped VM is not healthy", func() bool {
		asked := time.Since(stopped)
		if state, err = s.healthOf(s.name); state == "HEALTHY" {
			healthyFor = asked
		}
		return state != "HEALTHY" && (err == nil || statusOf(err) == http.StatusBadRequest)
	})
	answer(t, rowStoppedHealth, healthyFor <= lag, "%.1f s, where %s is allowed for; then, while stopped: %s", healthyFor.Seconds(), lag, state)
	_, err = s.serialOutput()
	// Only a refusal has the boot check look whether the guest has powered off.
	answer(t, rowNoOutput, statusOf(err) >= http.StatusBadRequest, "while stopped: status %d", statusOf(err))

	if err := s.complete(s.ctx, func(ctx context.Context) (*compute.Operation, error) {
		return s.api.Instances.Start(s.project, s.zone, s.name).Context(ctx).Do()
	}); err != nil {
		t.Fatalf("starting the VM: %v", err)
	}
	output, err := s.serialOutput()
	answer(t, rowNoOutput, true, "just after the start: status %d, with %d bytes", statusOf(err), len(output))
	s.await(t, "the load balancer finds the VM healthy again", s.isHealthy)
	if output, err = s.serialOutput(); err != nil {
		t.Fatalf("reading the serial port: %v", err)
	}
	if len(output) > len(earlier) && strings.HasPrefix(output, earlier) {
		answer(t, rowOldOutput, true, "it still has the earlier boot")
	} else {
		answer(t, rowOldOutput, true, "it begins afresh")
	}
	hasBanner := strings.Contains(output, "BdsDxe: loading Boot") || strings.Contains(output, "UEFI: Attempting to start image")
	answer(t, rowOldOutput, hasBanner, "the firmware's banner, which tells boots apart, is there: %t", hasBanner)
}
