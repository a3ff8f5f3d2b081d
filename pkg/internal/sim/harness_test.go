package sim_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
)

const (
	project  = sim.DefaultProject
	zone     = sim.DefaultZone
	region   = "us-central1"
	endpoint = "http://127.0.0.1/compute/v1/"
	someID   = "5b3f0c1e-7a52-4d0b-9c11-2f6e8a4d7b90"
	timing   = "timing: {stop: 30s, setScheduling: 2s, start: 10s, update: 20s}\n"
)

var checker *conformance.Checker

func TestMain(m *testing.M) {
	var err error
	if checker, err = conformance.Load("container/v1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// cloud is a simulator with the generated client attached.
type cloud struct {
	*sim.Server
	t   *testing.T
	api *compute.Service
	gke *container.ProjectsLocationsService
}

// inWorld runs a test on virtual time, and fails it if the traffic breaks the API.
func inWorld(t *testing.T, description string, test func(c *cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := must(sim.New(must(sim.ParseWorld([]byte(description)))))
		test(connect(t, server, endpoint, checker.Transport(server.Transport(), func(err error) { t.Error(err) })))
	})
}

func connect(t *testing.T, server *sim.Server, endpoint string, transport http.RoundTripper) *cloud {
	gke := must(container.NewService(t.Context(),
		option.WithEndpoint(strings.TrimSuffix(endpoint, "compute/v1/")), option.WithHTTPClient(&http.Client{Transport: transport})))
	return &cloud{server, t, newClient(t, endpoint, transport), gke.Projects.Locations}
}

func newClient(t testing.TB, endpoint string, transport http.RoundTripper) *compute.Service {
	return must(compute.NewService(t.Context(), option.WithEndpoint(endpoint), option.WithHTTPClient(&http.Client{Transport: transport})))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func key(name string) string { return project + "/" + zone + "/" + name }

func (c *cloud) vm(name string) sim.VMState {
	state, _ := c.VM(key(name))
	return state
}

// settle waits for a write, and returns its refusal from whichever stage.
func (c *cloud) settle(op *compute.Operation, err error) error {
	for err == nil && op.Status != "DONE" {
		switch {
		case op.Region != "":
			op, err = c.api.RegionOperations.Wait(project, region, op.Name).Do()
		case op.Zone != "":
			op, err = c.api.ZoneOperations.Wait(project, zone, op.Name).Do()
		default:
			op, err = c.api.GlobalOperations.Wait(project, op.Name).Do()
		}
	}
	if err == nil && op.Error != nil {
		return fmt.Errorf("operation %s: %s", op.Error.Errors[0].Code, op.Error.Errors[0].Message)
	}
	return err
}

func (c *cloud) stop(name string) error {
	return c.settle(c.api.Instances.Stop(project, zone, name).Do())
}

func (c *cloud) start(name string) error {
	return c.settle(c.api.Instances.Start(project, zone, name).Do())
}

func (c *cloud) schedule(name string, scheduling *compute.Scheduling) error {
	return c.settle(c.api.Instances.SetScheduling(project, zone, name, scheduling).Do())
}

func (c *cloud) move(name, group string) error {
	return errors.Join(c.stop(name), c.schedule(name, onGroup(group)), c.start(name))
}

func (c *cloud) get(name string) *compute.Instance {
	return must(c.api.Instances.Get(project, zone, name).Do())
}

func (c *cloud) nodes(group string) []*compute.NodeGroupNode {
	return must(c.api.NodeGroups.ListNodes(project, zone, group).Do()).Items
}

// sendRaw bypasses the generated client and the conformance check.
func (c *cloud) sendRaw(verb, path, body string) int {
	url := endpoint + "projects/" + project + "/zones/" + zone + "/instances/" + path
	response, err := c.Transport().RoundTrip(must(http.NewRequest(verb, url, strings.NewReader(body))))
	c.ok(err)
	c.ok(response.Body.Close())
	time.Sleep(time.Until(c.Idle()))
	return response.StatusCode
}

func onGroup(name string) *compute.Scheduling {
	return &compute.Scheduling{NodeAffinities: []*compute.SchedulingNodeAffinity{{Key: sim.GroupKey, Operator: "IN", Values: []string{name}}}}
}

func (c *cloud) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// refused looks for want in "STATUS reason: message", or in "operation CODE: message".
// An empty want stands for success.
func (c *cloud) refused(err error, want string) {
	c.t.Helper()
	got := fmt.Sprint(err)
	if apiError, ok := errors.AsType[*googleapi.Error](err); ok {
		got = fmt.Sprintf("%d %s: %s", apiError.Code, apiError.Errors[0].Reason, apiError.Message)
	}
	if (err == nil) != (want == "") || !strings.Contains(got, want) {
		c.t.Errorf("got %s, want %q", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](c *cloud, got, want T) {
	c.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Errorf("-want +got:\n%s", diff)
	}
}
