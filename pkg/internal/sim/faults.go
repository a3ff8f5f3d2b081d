package sim

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"
)

// Fault makes matching calls go wrong. Where several match, the first one added
// strikes, except that Slow and Queued add to any other.
type Fault struct {
	// VM is a name or a key; empty matches any call. A call on an operation
	// matches the operation's target.
	VM string `yaml:"vm"`
	// Call is a method id such as "instances.start"; empty matches any.
	Call string `yaml:"call"`
	// Skip lets this many matching calls pass first.
	Skip int `yaml:"skip"`
	// Times limits the strikes; 0 is no limit.
	Times int `yaml:"times"`
	// For limits how long the fault lasts from its first strike; 0 is no limit.
	For  time.Duration `yaml:"for"`
	When Tenancy       `yaml:"when"`
	Kind FaultKind     `yaml:"kind"`
	// Delay is the length of Slow and Queued. A fault of the request waits this
	// long before it strikes.
	Delay time.Duration `yaml:"delay"`
}

// Tenancy narrows a Fault to VMs that have, or do not have, node affinities.
type Tenancy string

// The tenancies.
const (
	OnNode   Tenancy = "on-node"
	OnShared Tenancy = "on-shared"
)

// FaultKind says what goes wrong.
type FaultKind string

// Faults of the request. Only LostReply and Truncated let it take effect.
const (
	InternalError   FaultKind = "500"
	Unavailable     FaultKind = "503"
	TooManyRequests FaultKind = "429"
	RateLimit       FaultKind = "rate-limit" // 403 rateLimitExceeded
	Forbidden       FaultKind = "forbidden"
	Unauthenticated FaultKind = "401"
	NotReady        FaultKind = "not-ready"
	BadRequest      FaultKind = "bad-request"
	NotFound        FaultKind = "404"
	Reset           FaultKind = "reset"
	LostReply       FaultKind = "lost-reply"
	Truncated       FaultKind = "truncated"
	Hang            FaultKind = "hang" // until the client gives up, or for Delay and then a reset
)

// Faults of the operation. They match only writes that create one, so not replays.
const (
	NoFeasibleNodes FaultKind = "no-feasible-nodes" // without a Call, of starts and updates
	Stockout        FaultKind = "stockout"          // likewise
	OpInternalError FaultKind = "op-internal-error"
	OpNotReady      FaultKind = "op-not-ready"
	NoEffect        FaultKind = "no-effect"  // DONE without an error, and nothing changed
	StartDies       FaultKind = "start-dies" // DONE without an error, and the VM is TERMINATED
	Slow            FaultKind = "slow"       // takes Delay longer
	Queued          FaultKind = "queued"     // waits Delay as PENDING
)

// MemberFails makes a managed group's or a pool's attempt to create a VM find no
// feasible nodes. It takes no Call; VM and When describe the VM to be made.
const MemberFails FaultKind = "member-fails"

var (
	requestFaults = []FaultKind{
		InternalError, Unavailable, TooManyRequests, RateLimit, Forbidden, Unauthenticated,
		NotReady, BadRequest, NotFound, Reset, LostReply, Truncated, Hang,
	}
	outcomeFaults = []FaultKind{NoFeasibleNodes, Stockout, OpInternalError, OpNotReady, NoEffect, StartDies}
)

func (k FaultKind) strikesRequests() bool   { return slices.Contains(requestFaults, k) }
func (k FaultKind) strikesOutcomes() bool   { return slices.Contains(outcomeFaults, k) }
func (k FaultKind) is(other FaultKind) bool { return k == other }

func (k FaultKind) requestError(r *request) *refusal {
	switch k {
	case InternalError:
		return serverFault(http.StatusInternalServerError)
	case Unavailable:
		return serverFault(http.StatusServiceUnavailable)
	case TooManyRequests:
		return rateLimited(http.StatusTooManyRequests, ProjectNumber(r.project))
	case RateLimit:
		return rateLimited(http.StatusForbidden, ProjectNumber(r.project))
	case Forbidden:
		return forbidden(r.route.requiredPermission(), r.resource())
	case Unauthenticated:
		return errUnauthenticated
	case NotReady:
		return notReady(r.resource())
	case BadRequest:
		return badRequest("The request was refused.")
	case NotFound:
		return notFound(r.resource())
	}
	return nil
}

func (k FaultKind) operationError(op *operation) error {
	switch k {
	case NoFeasibleNodes:
		return errNoFeasibleNodes
	case Stockout:
		return stockout(op.place.path)
	case OpInternalError:
		return serverFault(http.StatusServiceUnavailable)
	case OpNotReady:
		return notReady(op.targetPath)
	}
	return nil
}

type armedFault struct {
	Fault
	skipped, strikes int
	firstStrike      time.Time
}

// AddFault adds a fault, or refuses one that could never strike.
func (s *Server) AddFault(fault Fault) error {
	if err := fault.check(); err != nil {
		return fmt.Errorf("fault: %w", err)
	}
	s.lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &armedFault{Fault: fault})
	return nil
}

// ClearFaults removes every fault. Operations already struck stay so.
func (s *Server) ClearFaults() {
	s.lock()
	defer s.mu.Unlock()
	s.faults = nil
}

func (f Fault) check() error {
	if err := oneOf("kind", f.Kind, slices.Concat(requestFaults, outcomeFaults, []FaultKind{Slow, Queued, MemberFails})...); err != nil {
		return err
	}
	if f.Call != "" {
		i := slices.IndexFunc(routes, func(r route) bool { return r.id == f.Call })
		if i < 0 {
			return fmt.Errorf("there is no call %q", f.Call)
		}
		if !f.Kind.strikesRequests() && !routes[i].write || f.Kind == StartDies && f.Call != startCall || f.Kind == MemberFails {
			return fmt.Errorf("%s cannot strike %s", f.Kind, f.Call)
		}
	}
	return oneOf("when", f.When, "", OnNode, OnShared)
}

// strike returns the fault of the given class that strikes r, or the zero Fault.
func (s *Server) strike(r *request, class func(FaultKind) bool) Fault {
	return s.strikeVM(r, s.instances[r.target], class)
}

// strikeVM is strike for a target that need not exist yet.
func (s *Server) strikeVM(r *request, vm *instance, class func(FaultKind) bool) Fault {
	var struck Fault
	for _, f := range s.faults {
		if !f.matches(r, vm) || !class(f.Kind) {
			continue
		}
		if f.skipped < f.Skip {
			f.skipped++
			continue
		}
		if struck.Kind != "" || f.spent(s.now) {
			continue
		}
		if f.strikes++; f.strikes == 1 {
			f.firstStrike = s.now
		}
		struck = f.Fault
	}
	return struck
}

func (f *armedFault) spent(now time.Time) bool {
	return f.Times > 0 && f.strikes >= f.Times || f.For > 0 && f.strikes > 0 && now.Sub(f.firstStrike) >= f.For
}

func (f Fault) matches(r *request, vm *instance) bool {
	if !namesVM(f.VM, r.target) {
		return false
	}
	if f.When != "" && (vm == nil || vm.soleTenant() != (f.When == OnNode)) {
		return false
	}
	switch {
	case f.Call != "":
		return f.Call == r.route.id
	case f.Kind == StartDies:
		return r.route.id == startCall
	case f.Kind == NoFeasibleNodes || f.Kind == Stockout:
		return r.route.id == startCall || r.route.id == updateCall
	}
	return true
}

func namesVM(nameOrKey, key string) bool {
	return nameOrKey == "" || nameOrKey == key || nameOrKey == path.Base(key)
}
