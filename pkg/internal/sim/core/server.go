// Package core owns what the simulated services share: the lock and the clock,
// projects and locations, routing, access checks, refusals, faults, the log of
// calls, and the queues in which operations run.
//
// It holds no service's resources. A service plugs in with [Server.Register].
package core

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// Config is the part of a World that concerns every service.
type Config struct {
	Seed  uint64
	Token string
	// Project and Zone are what an empty name stands for.
	Project, Zone string
	Projects      []string
	Timing        Timing
	Behaviour     Behaviour
	Denied        []Denied
}

// Server answers requests for the services that have registered with it.
//
// One lock guards it and every service. ServeHTTP, Transport, Calls, OnCall,
// AddFault, ClearFaults, UnusedFaults, Idle and ExpireOperations take the lock themselves.
// The other methods are for services, which hold it or are still being built.
type Server struct {
	Timing    Timing
	Behaviour Behaviour
	// Created is when the things that the World starts with were made.
	Created time.Time

	seed           uint64
	token          string
	defaultProject string
	defaultZone    string
	denied         []Denied
	apis           []*API

	mu     sync.Mutex
	now    time.Time
	agenda agenda
	serial int

	projects  map[string]*Project // by ID and by number
	zones     []string
	locations map[string]*Location // by path

	replays  map[string]*Operation // by project and request id
	inFlight map[string]int        // by project, region and operation type
	faults   []*armedFault
	calls    []Call
	hook     func(Call, Phase)
}

// New builds a server that has projects and zones, and no services yet.
func New(config Config) (*Server, error) {
	if err := config.Behaviour.check(); err != nil {
		return nil, err
	}
	now := time.Now()
	s := &Server{
		Timing:         config.Timing,
		Behaviour:      config.Behaviour,
		Created:        now.AddDate(0, -1, 0),
		seed:           config.Seed,
		token:          config.Token,
		defaultProject: config.Project,
		defaultZone:    config.Zone,
		denied:         slices.Clone(config.Denied),
		now:            now,
		projects:       map[string]*Project{},
		zones:          slices.Clone(standardZones),
		locations:      map[string]*Location{},
		replays:        map[string]*Operation{},
		inFlight:       map[string]int{},
	}
	for _, id := range append([]string{s.defaultProject}, config.Projects...) {
		s.Zone(id, s.defaultZone)
	}
	for _, zone := range s.Behaviour.Unreachable {
		s.Zone(s.defaultProject, zone)
	}
	return s, nil
}

// Lock takes the mutex and brings the state up to the present.
func (s *Server) Lock() {
	s.mu.Lock()
	s.advance(time.Now())
}

func (s *Server) Unlock() { s.mu.Unlock() }

// Now is the moment being simulated: a step's due time while it runs, else the clock.
func (s *Server) Now() time.Time { return s.now }

// Hash is the same in every run, whatever the seed.
func Hash(subject string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(subject))
	return h.Sum64()
}

// Draw is a random number that depends only on the seed and its arguments, so
// that the order in which requests arrive does not change it.
func (s *Server) Draw(subject string, n int) uint64 {
	return rand.NewPCG(s.seed^Hash(subject), uint64(n)).Uint64()
}

// IDOf is the numeric id of the resource at a path.
func (s *Server) IDOf(path string) uint64 { return s.Draw(path, 0)>>1 | 1 }

// NextSerial counts for all services together. Names and ids derive from it,
// so an extra call changes every later one.
func (s *Server) NextSerial() int {
	s.serial++
	return s.serial
}

// DropOutputOnly deletes the fields at the dotted paths, or refuses one that
// is there if the Behaviour says so.
func (s *Server) DropOutputOnly(doc jsondoc.Object, paths []string, refusal func(path string) error) error {
	for _, path := range paths {
		if jsondoc.DropField(doc, path) && s.Behaviour.RefuseOutputOnly {
			return refusal(path)
		}
	}
	return nil
}
