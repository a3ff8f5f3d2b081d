package core

import (
	"cmp"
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
	InternalError      FaultKind = "500"
	Unavailable        FaultKind = "503"
	TooManyRequests    FaultKind = "429"
	RateLimit          FaultKind = "rate-limit" // 403 rateLimitExceeded
	Forbidden          FaultKind = "forbidden"
	LacksScope         FaultKind = "lacks-scope" // 403 ACCESS_TOKEN_SCOPE_INSUFFICIENT
	Unauthenticated    FaultKind = "401"
	NotReady           FaultKind = "not-ready"
	BadRequest         FaultKind = "bad-request"
	NotFound           FaultKind = "404"
	QuotaExceeded      FaultKind = "quota-exceeded"       // 429 QUOTA_EXCEEDED
	OrgPolicy          FaultKind = "org-policy"           // 412, in the form that the service gives it
	QuotaProjectDenied FaultKind = "quota-project-denied" // 403 USER_PROJECT_DENIED
	Reset              FaultKind = "reset"
	LostReply          FaultKind = "lost-reply"
	Truncated          FaultKind = "truncated"
	Hang               FaultKind = "hang" // until the client gives up, or for Delay and then a reset
)

// Replies of a proxy, in place of Google's. The request has no effect.
const (
	ProxyNotFound  FaultKind = "proxy-404"  // an HTML page
	ProxyForbidden FaultKind = "proxy-403"  // likewise
	ProxySignIn    FaultKind = "proxy-200"  // likewise
	ProxyNull      FaultKind = "proxy-null" // 200, with the JSON null
)

const proxyPage = "<html><body><h1>The gateway cannot serve this request.</h1></body></html>"

var proxyReplies = map[FaultKind]reply{
	ProxyNotFound:  {status: http.StatusNotFound, contentType: "text/html", body: []byte(proxyPage)},
	ProxyForbidden: {status: http.StatusForbidden, contentType: "text/html", body: []byte(proxyPage)},
	ProxySignIn:    {status: http.StatusOK, contentType: "text/html", body: []byte(proxyPage)},
	ProxyNull:      {status: http.StatusOK, body: []byte("null")},
}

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
		InternalError, Unavailable, TooManyRequests, RateLimit, Forbidden, LacksScope, Unauthenticated,
		NotReady, BadRequest, NotFound, QuotaExceeded, OrgPolicy, QuotaProjectDenied, Reset, LostReply, Truncated, Hang,
		ProxyNotFound, ProxyForbidden, ProxySignIn, ProxyNull,
	}
	outcomeFaults   = []FaultKind{NoFeasibleNodes, Stockout, OpInternalError, OpNotReady, NoEffect, StartDies}
	placementFaults = []FaultKind{NoFeasibleNodes, Stockout, StartDies}
)

func (k FaultKind) strikesRequests() bool   { return slices.Contains(requestFaults, k) }
func (k FaultKind) strikesOutcomes() bool   { return slices.Contains(outcomeFaults, k) }
func (k FaultKind) is(other FaultKind) bool { return k == other }

func (k FaultKind) requestError(r *Request) *Refusal {
	switch k {
	case InternalError:
		return serverFault(http.StatusInternalServerError)
	case Unavailable:
		return serverFault(http.StatusServiceUnavailable)
	case TooManyRequests:
		return cmp.Or(r.api.TooManyRequests, rateLimited(http.StatusTooManyRequests, ProjectNumber(r.Project)))
	case RateLimit:
		return rateLimited(http.StatusForbidden, ProjectNumber(r.Project))
	case Forbidden:
		return forbidden(r.requiredPermission(), r.Resource())
	case LacksScope:
		if r.api.Name == "storage" {
			return errStorageScope
		}
		return errLacksScope
	case QuotaExceeded:
		return OverLimit(http.StatusTooManyRequests, "quotaExceeded", "QUOTA_EXCEEDED",
			"Quota 'N2_CPUS' exceeded.  Limit: 8.0 in region us-central1.")
	case OrgPolicy:
		return breaksPolicy(r.api, ProjectNumber(r.Project))
	case QuotaProjectDenied:
		return errQuotaProjectDenied
	case Unauthenticated:
		return errUnauthenticated
	case NotReady:
		return NotReadyError(r.Resource())
	case BadRequest:
		return BadRequestError("The request was refused.")
	case NotFound:
		return NotFoundError(r.Resource())
	}
	return nil
}

// FaultError is the error that the operation's fault ends it with, if any.
func (op *Operation) FaultError() error {
	switch op.Fault {
	case NoFeasibleNodes:
		return ErrNoFeasibleNodes
	case Stockout:
		return stockout(op.Place.Path)
	case OpInternalError:
		return serverFault(http.StatusServiceUnavailable)
	case OpNotReady:
		return NotReadyError(op.TargetPath)
	}
	return nil
}

type armedFault struct {
	Fault
	skipped, strikes int
	firstStrike      time.Time
	cleared          bool
}

// AddFault adds a fault, or refuses one that could never strike.
func (s *Server) AddFault(fault Fault) error {
	if err := s.checkFault(fault); err != nil {
		return fmt.Errorf("fault: %w", err)
	}
	s.Lock()
	defer s.Unlock()
	s.faults = append(s.faults, &armedFault{Fault: fault})
	return nil
}

// ClearFaults removes every fault. Operations already struck stay so.
func (s *Server) ClearFaults() {
	s.Lock()
	defer s.Unlock()
	for _, f := range s.faults {
		f.cleared = true
	}
}

// UnusedFaults lists the faults that have never struck, cleared ones too.
func (s *Server) UnusedFaults() (unused []Fault) {
	s.Lock()
	defer s.Unlock()
	for _, f := range s.faults {
		if f.strikes == 0 {
			unused = append(unused, f.Fault)
		}
	}
	return unused
}

func (s *Server) checkFault(f Fault) error {
	if err := OneOf("kind", f.Kind, slices.Concat(requestFaults, outcomeFaults, []FaultKind{Slow, Queued, MemberFails})...); err != nil {
		return err
	}
	if f.Call != "" {
		route, known := s.routeNamed(f.Call)
		if !known {
			return fmt.Errorf("there is no call %q", f.Call)
		}
		lacksOperation := !f.Kind.strikesRequests() && !route.write
		lacksStart := f.Kind == StartDies && !slices.Contains(route.proneTo, StartDies)
		if lacksOperation || lacksStart || f.Kind == MemberFails {
			return fmt.Errorf("%s cannot strike %s", f.Kind, f.Call)
		}
	}
	return OneOf("when", f.When, "", OnNode, OnShared)
}

// strike returns the fault of the given class that strikes r, or the zero Fault.
func (s *Server) strike(r *Request, class func(FaultKind) bool) Fault {
	var tenancy Tenancy
	if r.api.TenancyOf != nil {
		tenancy = r.api.TenancyOf(r.Target)
	}
	return s.strikeVM(r.route, r.Target, tenancy, class)
}

// Strikes reports whether a fault of that kind strikes a VM outside any call.
// The VM need not exist yet.
func (s *Server) Strikes(kind FaultKind, key string, tenancy Tenancy) bool {
	return s.strikeVM(Route{}, key, tenancy, kind.is).Kind != ""
}

func (s *Server) strikeVM(route Route, key string, tenancy Tenancy, class func(FaultKind) bool) Fault {
	var struck Fault
	for _, f := range s.faults {
		if f.cleared || !f.matches(route, key, tenancy) || !class(f.Kind) {
			continue
		}
		if f.skipped < f.Skip {
			f.skipped++
			continue
		}
		if struck.Kind != "" || f.spent(s.now) {
			continue
		}
		f.strikes++
		if f.strikes == 1 {
			f.firstStrike = s.now
		}
		struck = f.Fault
	}
	return struck
}

func (f *armedFault) spent(now time.Time) bool {
	return f.Times > 0 && f.strikes >= f.Times || f.For > 0 && f.strikes > 0 && now.Sub(f.firstStrike) >= f.For
}

func (f Fault) matches(route Route, key string, tenancy Tenancy) bool {
	switch {
	case !namesVM(f.VM, key), f.When != "" && f.When != tenancy:
		return false
	case f.Call != "":
		return f.Call == route.id
	case slices.Contains(placementFaults, f.Kind):
		return slices.Contains(route.proneTo, f.Kind)
	}
	return true
}

func namesVM(nameOrKey, key string) bool {
	return nameOrKey == "" || nameOrKey == key || nameOrKey == path.Base(key)
}
