//go:build live

package livetest

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
)

const cost = `This test creates a sole-tenant node (` + nodeType + `, with overcommit), a VM (` + machineType + `),
an internal load balancer, a target pool, and a firewall rule that lets Google's health checks
reach that VM's port 22. It deletes them again. The node costs about $7 an hour at Google's example rates.
It uses Application Default Credentials, and the default network unless
SOLETENANT_LIVE_SUBNET names a subnet. Ctrl-C ends it early, and it still cleans up.`

func TestOnGoogleCloud(t *testing.T) {
	t.Log(cost)
	project, zone := os.Getenv("SOLETENANT_LIVE_PROJECT"), os.Getenv("SOLETENANT_LIVE_ZONE")
	if project == "" || zone == "" {
		t.Fatal("Nothing was created. Set SOLETENANT_LIVE_PROJECT and SOLETENANT_LIVE_ZONE.")
	}
	if os.Getenv("SOLETENANT_LIVE_ACCEPT_COST") != "yes" {
		t.Fatal("Nothing was created. Set SOLETENANT_LIVE_ACCEPT_COST=yes to accept the cost.")
	}

	// Neither a signal nor go test's own timeout would run the cleanups.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	if deadline, limited := t.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-4*patience))
		t.Cleanup(cancel)
	}
	if ctx.Err() != nil {
		t.Fatal("Nothing was created. Pass -timeout 60m, which leaves time to clean up.")
	}

	env, folder := os.Environ(), os.Getenv("SOLETENANT_LIVE_RECORD")
	var options []option.ClientOption
	if folder != "" {
		// The test runs in its package's folder, which is not where the user is.
		if !filepath.IsAbs(folder) {
			t.Fatal("Nothing was created. Give SOLETENANT_LIVE_RECORD as an absolute path.")
		}
		endpoint := record(t, "https://compute.googleapis.com", folder).endpoint
		env, options = append(env, computeOverride+"="+endpoint), append(options, option.WithEndpoint(endpoint))
	}
	api, err := compute.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		t.Fatal(err)
	}
	s := newSite(ctx, api, project, zone, newName())
	s.subnet = os.Getenv("SOLETENANT_LIVE_SUBNET")
	smokeTest(t, s, env)
	if folder != "" {
		s.probe(t)
	}
}
