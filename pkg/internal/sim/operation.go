package sim

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const maxOperationsInFlight = 500

// step is one change that an operation makes, some time after the one before.
// An error ends the operation.
type step struct {
	after time.Duration
	run   func(*operation) error
}

// errNothingToDo ends an operation early and well.
var errNothingToDo = errors.New("nothing to do")

type operation struct {
	name       string
	id         uint64
	serial     int
	verb       string
	place      *location
	targetPath string
	targetID   uint64
	vm         *instance // nil unless the target is one
	vmKey      string
	requestID  string
	fault      FaultKind
	gkeType    gkeOperationType // empty for Compute Engine's

	queue *queue
	steps []step

	inserted, started, ended time.Time
	err                      error
}

// queue holds one resource's unfinished operations, of which only the first runs.
type queue struct {
	operations []*operation
	due        time.Time // of the first operation's next step
	accepted   int
	// hurried is closed when due moves earlier, to wake those who sleep until then.
	hurried chan struct{}
}

func (q *queue) busy() bool { return len(q.operations) > 0 }

// agenda is a heap of the busy queues, by due time.
type agenda []*queue

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(q any)   { *a = append(*a, q.(*queue)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(a[i].due.Compare(a[j].due), a[i].operations[0].serial-a[j].operations[0].serial) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// advance runs every step that is due, each at its own time.
func (s *Server) advance(now time.Time) {
	for len(s.agenda) > 0 && !s.agenda[0].due.After(now) {
		q := heap.Pop(&s.agenda).(*queue)
		s.now = q.due
		s.runStep(q)
	}
	s.now = now
}

// runStep runs the next step of a queue that is off the agenda, and puts it back.
func (s *Server) runStep(q *queue) {
	op := q.operations[0]
	if op.started.IsZero() {
		op.started = s.now
	}
	next := op.steps[0]
	op.steps = op.steps[1:]
	var err error
	if op.vm != nil && op.vm.deleted {
		err = notFound(op.targetPath)
	} else {
		err = next.run(op)
	}
	if err != nil || len(op.steps) == 0 {
		s.finish(op, err)
		q.operations = q.operations[1:]
	}
	s.schedule(q)
}

func (s *Server) schedule(q *queue) {
	if q.busy() {
		q.due = s.now.Add(q.operations[0].steps[0].after)
		heap.Push(&s.agenda, q)
	}
}

// later runs a controller's own work after a delay, as an operation that is in no location.
func (s *Server) later(delay time.Duration, run func()) {
	timer := &operation{serial: s.nextSerial(), steps: []step{{delay, func(*operation) error {
		run()
		return nil
	}}}}
	s.schedule(&queue{operations: []*operation{timer}})
}

// hurry makes a busy queue's next step due now.
func (s *Server) hurry(q *queue) {
	q.due = s.now
	heap.Fix(&s.agenda, slices.Index(s.agenda, q))
	if q.hurried != nil {
		close(q.hurried)
		q.hurried = nil
	}
}

func (s *Server) finish(op *operation, err error) {
	op.ended, op.steps = s.now, nil
	if !errors.Is(err, errNothingToDo) {
		op.err = err
	}
	if op.place == nil {
		return
	}
	log := &op.place.operations
	log.unfinished = remove(log.unfinished, operationName, op)
	s.inFlight[op.quotaKey()]--
}

func (op *operation) done() bool { return !op.ended.IsZero() }

func (op *operation) quotaKey() string {
	return op.place.project.id + "/" + op.place.regionName() + "/" + op.verb
}

func replayKey(projectID, requestID string) string { return projectID + "/" + requestID }

// work is what a write asks for.
type work struct {
	// vm is the target. If it is nil, targetPath is.
	vm         *instance
	targetPath string
	// queue orders the writes to a target that is not a VM. Without one, none waits.
	queue   *queue
	gkeType gkeOperationType
	takes   time.Duration
	// steps spreads the work over its duration, jitter included. The first step is at once.
	steps func(takes time.Duration) []step
}

// atEnd is work that changes nothing until it ends.
func atEnd(run func(*operation) error) func(time.Duration) []step {
	return func(takes time.Duration) []step {
		return []step{{run: func(*operation) error { return nil }}, {takes, run}}
	}
}

// submit turns a valid write into an operation, and returns its first state.
func (s *Server) submit(r *request, w work) (any, error) {
	_, verb, _ := strings.Cut(r.route.id, ".")
	op := &operation{
		verb: verb, place: r.place, targetPath: w.targetPath, targetID: s.idOf(w.targetPath),
		vmKey: r.target, requestID: r.requestID(), queue: cmp.Or(w.queue, &queue{}), inserted: s.now, gkeType: w.gkeType,
	}
	if w.vm != nil {
		op.vm, op.targetPath, op.targetID, op.queue = w.vm, w.vm.path, w.vm.id, &w.vm.queue
	}
	if s.inFlight[op.quotaKey()] >= maxOperationsInFlight {
		return nil, errTooManyOperations
	}
	if op.queue.busy() && s.behaviour.RefuseWhileBusy {
		return nil, notReady(op.targetPath)
	}
	op.queue.accepted++
	s.planSteps(r, op, w)
	s.register(op)

	q := op.queue
	q.operations = append(q.operations, op)
	switch {
	case len(q.operations) > 1:
	case op.steps[0].after == 0:
		s.runStep(q)
	default:
		s.schedule(q)
	}
	return op.render(), nil
}

func (s *Server) planSteps(r *request, op *operation, w work) {
	outcome := s.strike(r, FaultKind.strikesOutcomes)
	slow, queued := s.strike(r, Slow.is), s.strike(r, Queued.is)
	op.fault = outcome.Kind
	r.fault = cmp.Or(r.fault, outcome.Kind, slow.Kind, queued.Kind)

	takes := w.takes + slow.Delay
	if s.timing.Jitter > 0 {
		takes += time.Duration(s.draw(op.targetPath, op.queue.accepted) % uint64(s.timing.Jitter))
	}
	// A start acts these out itself, to pass through the statuses on the way.
	actedOut := r.route.id == startCall && slices.Contains([]FaultKind{NoFeasibleNodes, Stockout, StartDies}, op.fault)
	if op.fault != "" && !actedOut {
		w.steps = atEnd(op.fault.operationError)
	}
	op.steps = w.steps(takes)
	op.steps[0].after += queued.Delay
}

func (s *Server) register(op *operation) {
	op.serial = s.nextSerial()
	op.id = s.draw("operation", op.serial) >> 1
	op.name = fmt.Sprintf("operation-%013d-%013x-%08x-%08x", s.now.UnixMilli(), op.serial, op.id>>32, uint32(op.id))
	log := &op.place.operations
	log.all = insert(log.all, operationName, op)
	log.unfinished = insert(log.unfinished, operationName, op)
	if op.requestID != "" {
		s.replays[replayKey(op.place.project.id, op.requestID)] = op
	}
	s.inFlight[op.quotaKey()]++
}

// Idle is a time by which every operation accepted so far will have ended. A
// group's roll outlasts the operation that began it.
func (s *Server) Idle() time.Time {
	s.lock()
	defer s.mu.Unlock()
	quiet := s.now
	for _, q := range s.agenda {
		end := q.due.Add(-q.operations[0].steps[0].after)
		for _, op := range q.operations {
			for _, remaining := range op.steps {
				end = end.Add(remaining.after)
			}
		}
		if end.After(quiet) {
			quiet = end
		}
	}
	return quiet
}

// ExpireOperations forgets the finished operations and their request ids.
func (s *Server) ExpireOperations() {
	s.lock()
	defer s.mu.Unlock()
	for _, place := range s.locations {
		place.operations.all = slices.Clone(place.operations.unfinished)
	}
	for key, op := range s.replays {
		if op.done() {
			delete(s.replays, key)
		}
	}
}
