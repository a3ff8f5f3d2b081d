package sim

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/billing"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/container"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/storage"
)

// Server is the simulated API. It serves paths under /compute/, /storage/v1/ and /upload/ and, for
// GKE, Cloud KMS and the price catalog, /v1/. It is safe for concurrent use.
type Server struct {
	core      *core.Server
	compute   *compute.Service
	container *container.Service
	storage   *storage.Service
}

// New builds a server, or says what is impossible about the world.
func New(world World) (*Server, error) {
	s := &Server{}
	var err error
	if s.core, err = core.New(world.config()); err != nil {
		return nil, err
	}
	// Services draw serials as they are built, so their order decides names and ids. A new one goes last.
	if s.compute, err = compute.New(s.core, world.computeWorld()); err != nil {
		return nil, err
	}
	if s.container, err = container.New(s.core, s.compute, world.Clusters); err != nil {
		return nil, err
	}
	billing.New(s.core, world.PriceFactors)
	s.storage = storage.New(s.core, world.Buckets)
	s.compute.ServeKeys()
	// Faults and lag come afterwards, so that they spare what the world starts with.
	for _, fault := range world.Faults {
		if err := s.AddFault(fault); err != nil {
			return nil, err
		}
	}
	if world.Behaviour.ReadLag > 0 {
		s.SetReadLag(world.Behaviour.ReadLag)
	}
	return s, nil
}

// ProjectNumber is the number that the simulator gives to a project ID.
func ProjectNumber(id string) string { return core.ProjectNumber(id) }

// ServeHTTP answers over a real connection.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.core.ServeHTTP(w, r) }

// Transport answers in memory, so it works under testing/synctest.
func (s *Server) Transport() http.RoundTripper { return s.core.Transport() }

// Calls returns every call so far, in order of arrival.
func (s *Server) Calls() []Call { return s.core.Calls() }

// OnCall sets the one hook, or removes it if nil. The hook may use the server.
func (s *Server) OnCall(hook func(Call, Phase)) { s.core.OnCall(hook) }

// AddFault adds a fault, or refuses one that could never strike.
func (s *Server) AddFault(fault Fault) error { return s.core.AddFault(fault) }

// ClearFaults removes every fault. Operations already struck stay so.
func (s *Server) ClearFaults() { s.core.ClearFaults() }

// UnusedFaults lists the faults that have never struck, cleared ones too.
func (s *Server) UnusedFaults() []Fault { return s.core.UnusedFaults() }

// Idle is a time by which every operation accepted so far will have ended.
func (s *Server) Idle() time.Time { return s.core.Idle() }

// ExpireOperations forgets the finished operations and their request ids.
func (s *Server) ExpireOperations() { s.core.ExpireOperations() }

// Took is how long the finished operation of a write to the default project lasted.
func (s *Server) Took(write Call) time.Duration {
	s.core.Lock()
	defer s.core.Unlock()
	operation := s.core.OperationFor(DefaultProject, write.RequestID)
	return operation.Ended.Sub(operation.Inserted)
}

// SetReadLag makes gets and lists of VMs show them as they were that long ago.
func (s *Server) SetReadLag(lag time.Duration) { s.compute.SetReadLag(lag) }

// VM returns the VM whose key is "project/zone/name".
func (s *Server) VM(key string) (VMState, bool) { return s.compute.VM(key) }

// VMs returns every VM, sorted by key.
func (s *Server) VMs() []VMState { return s.compute.VMs() }

// NodeGroups returns every node group, sorted by key.
func (s *Server) NodeGroups() []NodeGroupState { return s.compute.NodeGroups() }

// NodeTemplates returns every node template as the API shows it, by path.
func (s *Server) NodeTemplates() map[string]json.RawMessage { return s.compute.NodeTemplates() }

// CouldStart reports whether the stopped VMs would all find a host. It changes nothing.
func (s *Server) CouldStart(keys ...string) bool { return s.compute.CouldStart(keys...) }

// ManagedGroup returns the group of that name, in whichever project and place.
func (s *Server) ManagedGroup(name string) (ManagedGroupState, bool) {
	return s.compute.ManagedGroup(name)
}

// Template returns the instance template of that name or path, as the API shows it.
func (s *Server) Template(name string) (json.RawMessage, bool) { return s.compute.Template(name) }

// Pool returns a node pool of the named cluster, in whichever project and location.
func (s *Server) Pool(cluster, name string) (PoolState, bool) { return s.container.Pool(cluster, name) }

// Objects returns the contents of a bucket's objects whose names begin with a prefix, by name.
func (s *Server) Objects(bucket, prefix string) map[string][]byte {
	return s.storage.Objects(bucket, prefix)
}

// The rest are someone else's acts. They take effect at once, leave no Call
// behind, and are safe from faults.

// AddVM creates VMs, or says why one cannot exist.
func (s *Server) AddVM(spec VM) error { return s.compute.AddVM(spec) }

// AddNodes gives the node group whose key is "project/zone/name" more nodes.
func (s *Server) AddNodes(key string, count int) error { return s.compute.AddNodes(key, count) }

// ReplaceServer moves the node whose key is "project/zone/name" to another physical server.
func (s *Server) ReplaceServer(key string) error { return s.compute.ReplaceServer(key) }

// DeleteObjects deletes a bucket's objects whose names begin with a prefix.
func (s *Server) DeleteObjects(bucket, prefix string) { s.storage.DeleteObjects(bucket, prefix) }

// Deny withholds a permission from now on.
func (s *Server) Deny(denied Denied) { s.core.Deny(denied) }

// SetKeyState changes the Cloud KMS key of a project's disks.
func (s *Server) SetKeyState(project string, state compute.KeyState) {
	s.compute.SetKeyState(project, state)
}

// StartVM starts a VM. It fails if the VM has nowhere to run.
func (s *Server) StartVM(key string) error { return s.compute.StartVM(key) }

// StopVM stops a VM.
func (s *Server) StopVM(key string) error { return s.compute.StopVM(key) }

// Operate is StartVM or StopVM as done through the API, so that an operation tells of it.
func (s *Server) Operate(key string, verb Verb, requestID string) error {
	return s.compute.Operate(key, verb, requestID)
}

// DeleteVM deletes a VM. A group that made it makes another.
func (s *Server) DeleteVM(key string) error { return s.compute.DeleteVM(key) }

// RecreateVM replaces a VM with one as it was first described, under a new id.
func (s *Server) RecreateVM(key string) error { return s.compute.RecreateVM(key) }

// EditVM applies a JSON merge patch to a VM, and moves it if the patch calls for that.
func (s *Server) EditVM(key, mergePatchJSON string) error {
	return s.compute.EditVM(key, mergePatchJSON)
}
