// Package simtest is the harness for the simulator's own tests. It attaches
// Google's generated clients to a simulator, and checks the traffic between them.
package simtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	computeapi "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
)

const (
	Project     = sim.DefaultProject
	Zone        = sim.DefaultZone
	Region      = "us-central1"
	GKELocation = "projects/" + Project + "/locations/" + Region
	Endpoint    = "http://127.0.0.1/compute/v1/"
	SomeID      = "5b3f0c1e-7a52-4d0b-9c11-2f6e8a4d7b90"
	Timing      = "timing: {stop: 30s, setScheduling: 2s, start: 10s, update: 20s}\n"
	OneVM       = Timing + "groups: [{name: g, nodes: 2, overcommit: true}]\nvms: [{name: a}]\n"
)

// Checker knows the APIs that are simulated. Main loads it.
var Checker *conformance.Checker

// Main is the TestMain of a package that uses InWorld or Checker.
func Main(m *testing.M) {
	var err error
	if Checker, err = conformance.Load("container/v1", "cloudbilling/v1", "monitoring/v3", "logging/v2"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// Cloud is a simulator with the generated client attached.
type Cloud struct {
	*sim.Server
	T   *testing.T
	API *computeapi.Service
	GKE *container.ProjectsLocationsService
}

// InWorld runs a test on virtual time, and fails it if the traffic breaks the API.
func InWorld(t *testing.T, description string, test func(c *Cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := Must(sim.New(Must(sim.ParseWorld([]byte(description)))))
		test(Connect(t, server, Endpoint, Checker.Transport(server.Transport(), func(err error) { t.Error(err) })))
	})
}

func Connect(t *testing.T, server *sim.Server, endpoint string, transport http.RoundTripper) *Cloud {
	gke := Must(container.NewService(t.Context(),
		option.WithEndpoint(strings.TrimSuffix(endpoint, "compute/v1/")), option.WithHTTPClient(&http.Client{Transport: transport})))
	return &Cloud{server, t, NewClient(t, endpoint, transport), gke.Projects.Locations}
}

func NewClient(t testing.TB, endpoint string, transport http.RoundTripper) *computeapi.Service {
	return Must(computeapi.NewService(t.Context(), option.WithEndpoint(endpoint), option.WithHTTPClient(&http.Client{Transport: transport})))
}

func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Key(name string) string { return Project + "/" + Zone + "/" + name }

func (c *Cloud) State(name string) compute.VMState {
	state, _ := c.VM(Key(name))
	return state
}

// Settle waits for a write, and returns its refusal from whichever stage.
func (c *Cloud) Settle(op *computeapi.Operation, err error) error {
	for err == nil && op.Status != "DONE" {
		switch {
		case op.Region != "":
			op, err = c.API.RegionOperations.Wait(Project, Region, op.Name).Do()
		case op.Zone != "":
			op, err = c.API.ZoneOperations.Wait(Project, Zone, op.Name).Do()
		default:
			op, err = c.API.GlobalOperations.Wait(Project, op.Name).Do()
		}
	}
	if err == nil && op.Error != nil {
		return fmt.Errorf("operation %s: %s", op.Error.Errors[0].Code, op.Error.Errors[0].Message)
	}
	return err
}

// SettleGKE is Settle for GKE, which has no call that waits.
func (c *Cloud) SettleGKE(op *container.Operation, err error) error {
	for err == nil && op.Status != "DONE" {
		time.Sleep(5 * time.Second)
		op, err = c.GKE.Operations.Get(GKELocation + "/operations/" + op.Name).Do()
	}
	if err == nil && op.Error != nil {
		return errors.New(op.Error.Message)
	}
	return err
}

func (c *Cloud) Stop(name string) error {
	return c.Settle(c.API.Instances.Stop(Project, Zone, name).Do())
}

func (c *Cloud) Start(name string) error {
	return c.Settle(c.API.Instances.Start(Project, Zone, name).Do())
}

func (c *Cloud) Schedule(name string, scheduling *computeapi.Scheduling) error {
	return c.Settle(c.API.Instances.SetScheduling(Project, Zone, name, scheduling).Do())
}

func (c *Cloud) Move(name, group string) error {
	return errors.Join(c.Stop(name), c.Schedule(name, OnGroup(group)), c.Start(name))
}

func (c *Cloud) Get(name string) *computeapi.Instance {
	return Must(c.API.Instances.Get(Project, Zone, name).Do())
}

func (c *Cloud) Nodes(group string) []*computeapi.NodeGroupNode {
	return Must(c.API.NodeGroups.ListNodes(Project, Zone, group).Do()).Items
}

// Exchange calls an API whose generated client is too large to import, under the conformance check.
// It decodes the reply into another value, or returns the refusal as a generated client would.
func (c *Cloud) Exchange(verb, path string, body, into any) error {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(Must(json.Marshal(body)))
	}
	transport := Checker.Transport(c.Transport(), func(err error) { c.T.Error(err) })
	response, err := transport.RoundTrip(Must(http.NewRequest(verb, "http://127.0.0.1"+path, content)))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := googleapi.CheckResponse(response); err != nil {
		return err
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// SendRaw bypasses the generated client and the conformance check.
func (c *Cloud) SendRaw(verb, path, body string) int {
	url := Endpoint + "projects/" + Project + "/zones/" + Zone + "/instances/" + path
	response, err := c.Transport().RoundTrip(Must(http.NewRequest(verb, url, strings.NewReader(body))))
	c.OK(err)
	c.OK(response.Body.Close())
	time.Sleep(time.Until(c.Idle()))
	return response.StatusCode
}

func OnGroup(name string) *computeapi.Scheduling {
	return &computeapi.Scheduling{NodeAffinities: []*computeapi.SchedulingNodeAffinity{{Key: compute.GroupKey, Operator: "IN", Values: []string{name}}}}
}

func (c *Cloud) OK(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Refused looks for want in "STATUS reason: message", or in "operation CODE: message".
// An empty want stands for success.
func (c *Cloud) Refused(err error, want string) {
	c.T.Helper()
	got := fmt.Sprint(err)
	if apiError, ok := errors.AsType[*googleapi.Error](err); ok {
		got = fmt.Sprintf("%d %s: %s", apiError.Code, apiError.Errors[0].Reason, apiError.Message)
	}
	if (err == nil) != (want == "") || !strings.Contains(got, want) {
		c.T.Errorf("got %s, want %q", got, want)
	}
}

func ErrorOf[T any](_ T, err error) error { return err }

func Equal[T any](c *Cloud, got, want T) {
	c.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.T.Errorf("-want +got:\n%s", diff)
	}
}

// Seats gives each VM's name, and after an @ its node group.
func (c *Cloud) Seats(keys []string) string {
	var seats []string
	for _, key := range keys {
		vm, _ := c.VM(key)
		seats = append(seats, strings.TrimSuffix(vm.Name+"@"+vm.NodeGroup, "@"))
	}
	return strings.Join(seats, " ")
}

func (c *Cloud) Update(vm *computeapi.Instance, most string) (*computeapi.Operation, error) {
	return c.API.Instances.Update(Project, Zone, vm.Name, vm).MostDisruptiveAllowedAction(most).Do()
}

func (c *Cloud) AimedAt(name, group string) *computeapi.Instance {
	vm := c.Get(name)
	vm.Scheduling.NodeAffinities = OnGroup(group).NodeAffinities
	return vm
}
