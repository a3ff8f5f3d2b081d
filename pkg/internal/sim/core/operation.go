package core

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

// Step is one change that an operation makes, some time after the one before.
// An error ends the operation.
type Step struct {
	After time.Duration
	Run   func(*Operation) error
}

// ErrNothingToDo ends an operation early and well.
var ErrNothingToDo = errors.New("nothing to do")

// Operation is a write that has been accepted.
type Operation struct {
	Name       string
	ID         uint64
	Verb       string
	Place      *Location
	TargetPath string
	TargetID   uint64
	// VMKey is the key of the VM that the operation concerns, if any.
	VMKey     string
	RequestID string
	Fault     FaultKind
	// SystemEvent marks what the service did by itself, and says what that was.
	SystemEvent string
	// Render gives the operation as its service shows it.
	Render func(*Operation) any

	Inserted, Started, Ended time.Time
	Err                      error

	serial     int
	targetGone func() bool
	observe    func(*Operation)
	queue      *Queue
	steps      []Step
}

// Queue holds one resource's unfinished operations, of which only the first runs.
type Queue struct {
	operations []*Operation
	due        time.Time // of the first operation's next step
	accepted   int
	// hurried is closed when due moves earlier, to wake those who sleep until then.
	hurried chan struct{}
}

func (q *Queue) Busy() bool { return len(q.operations) > 0 }

// First is the operation whose turn it is in a busy queue.
func (q *Queue) First() *Operation { return q.operations[0] }

// agenda is a heap of the busy queues, by due time.
type agenda []*Queue

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(q any)   { *a = append(*a, q.(*Queue)) }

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
		q := heap.Pop(&s.agenda).(*Queue)
		s.now = q.due
		s.runStep(q)
	}
	s.now = now
}

// runStep runs the next step of a queue that is off the agenda, and puts it back.
func (s *Server) runStep(q *Queue) {
	op := q.operations[0]
	if op.Started.IsZero() {
		op.Started = s.now
	}
	next := op.steps[0]
	op.steps = op.steps[1:]
	var err error
	if op.targetGone != nil && op.targetGone() {
		err = NotFoundError(op.TargetPath)
	} else {
		err = next.Run(op)
	}
	if err != nil || len(op.steps) == 0 {
		s.finish(op, err)
		q.operations = q.operations[1:]
	}
	s.schedule(q)
}

func (s *Server) schedule(q *Queue) {
	if q.Busy() {
		q.due = s.now.Add(q.operations[0].steps[0].After)
		heap.Push(&s.agenda, q)
	}
}

// Later runs a controller's own work after a delay, as an operation that is in no location.
func (s *Server) Later(delay time.Duration, run func()) {
	timer := &Operation{serial: s.NextSerial(), steps: []Step{{After: delay, Run: func(*Operation) error {
		run()
		return nil
	}}}}
	s.schedule(&Queue{operations: []*Operation{timer}})
}

// Hurry runs a busy queue's next step now.
func (s *Server) Hurry(q *Queue) {
	q.due = s.now
	heap.Fix(&s.agenda, slices.Index(s.agenda, q))
	if q.hurried != nil {
		close(q.hurried)
		q.hurried = nil
	}
	s.advance(s.now)
}

func (s *Server) finish(op *Operation, err error) {
	op.Ended, op.steps = s.now, nil
	if !errors.Is(err, ErrNothingToDo) {
		op.Err = err
	}
	if op.observe != nil {
		op.observe(op)
	}
	if op.Place == nil {
		return
	}
	log := &op.Place.operations
	log.unfinished = RemoveSorted(log.unfinished, operationName, op)
	s.inFlight[op.quotaKey()]--
}

func (op *Operation) Done() bool { return !op.Ended.IsZero() }

func (op *Operation) quotaKey() string {
	return op.Place.Project.ID + "/" + op.Place.RegionName() + "/" + op.Verb
}

func replayKey(projectID, requestID string) string { return projectID + "/" + requestID }

// Work is what a write asks for.
type Work struct {
	TargetPath string
	// TargetID defaults to the id that TargetPath gives.
	TargetID uint64
	// TargetGone, if set, is asked before each step. The operation fails once it is true.
	TargetGone func() bool
	// Queue orders the writes to the target. Without one, none waits.
	Queue *Queue
	Takes time.Duration
	// Steps spreads the work over its duration, jitter included. The first step is at once.
	Steps func(takes time.Duration) []Step
	// ActsOut lists the faults that Steps deals with itself. Any other replaces the steps.
	ActsOut []FaultKind
	// Observe, if set, is called when the operation is accepted and when it has ended, whatever the faults.
	Observe func(*Operation)
	// Render gives the operation as the service shows it.
	Render func(*Operation) any
}

// AtEnd is work that changes nothing until it ends.
func AtEnd(run func(*Operation) error) func(time.Duration) []Step {
	return func(takes time.Duration) []Step {
		return []Step{{Run: func(*Operation) error { return nil }}, {After: takes, Run: run}}
	}
}

// Submit turns a valid write into an operation, and returns its first state.
func (s *Server) Submit(r *Request, w Work) (any, error) {
	_, verb, _ := strings.Cut(r.route.id, ".")
	op := &Operation{
		Verb: verb, Place: r.Place, TargetPath: w.TargetPath, TargetID: cmp.Or(w.TargetID, s.IDOf(w.TargetPath)),
		VMKey: r.Target, RequestID: r.requestID(), Render: w.Render, Inserted: s.now,
		targetGone: w.TargetGone, observe: w.Observe, queue: cmp.Or(w.Queue, &Queue{}),
	}
	if s.inFlight[op.quotaKey()] >= maxOperationsInFlight {
		return nil, errTooManyOperations
	}
	if op.queue.Busy() && s.Behaviour.RefuseWhileBusy {
		return nil, NotReadyError(op.TargetPath)
	}
	op.queue.accepted++
	s.planSteps(r, op, w)
	s.logOperation(op)
	if op.observe != nil {
		op.observe(op)
	}

	q := op.queue
	q.operations = append(q.operations, op)
	switch {
	case len(q.operations) > 1:
	case op.steps[0].After == 0:
		s.runStep(q)
	default:
		s.schedule(q)
	}
	return op.Render(op), nil
}

func (s *Server) planSteps(r *Request, op *Operation, w Work) {
	outcome := s.strike(r, FaultKind.strikesOutcomes)
	slow, queued := s.strike(r, Slow.is), s.strike(r, Queued.is)
	op.Fault = outcome.Kind
	r.fault = cmp.Or(r.fault, outcome.Kind, slow.Kind, queued.Kind)

	takes := w.Takes + slow.Delay
	if s.Timing.Jitter > 0 {
		takes += time.Duration(s.Draw(op.TargetPath, op.queue.accepted) % uint64(s.Timing.Jitter))
	}
	if op.Fault != "" && !slices.Contains(w.ActsOut, op.Fault) {
		w.Steps = AtEnd((*Operation).FaultError)
	}
	op.steps = w.Steps(takes)
	op.steps[0].After += queued.Delay
}

// Record logs an operation that someone else has just finished without a call.
func (s *Server) Record(op *Operation) {
	op.Inserted, op.Started = s.now, s.now
	s.logOperation(op)
	s.finish(op, nil)
}

func (s *Server) logOperation(op *Operation) {
	op.serial = s.NextSerial()
	op.ID = s.Draw("operation", op.serial) >> 1
	prefix := "operation"
	if op.SystemEvent != "" {
		prefix = "systemevent"
	}
	op.Name = fmt.Sprintf("%s-%013d-%013x-%08x-%08x", prefix, s.now.UnixMilli(), op.serial, op.ID>>32, uint32(op.ID))
	log := &op.Place.operations
	log.all = InsertSorted(log.all, operationName, op)
	log.unfinished = InsertSorted(log.unfinished, operationName, op)
	if op.RequestID != "" {
		s.replays[replayKey(op.Place.Project.ID, op.RequestID)] = op
	}
	s.inFlight[op.quotaKey()]++
}

// Idle is a time by which every operation accepted so far will have ended. A
// group's roll outlasts the operation that began it.
func (s *Server) Idle() time.Time {
	s.Lock()
	defer s.Unlock()
	quiet := s.now
	for _, q := range s.agenda {
		end := q.due.Add(-q.operations[0].steps[0].After)
		for _, op := range q.operations {
			for _, remaining := range op.steps {
				end = end.Add(remaining.After)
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
	s.Lock()
	defer s.Unlock()
	for _, place := range s.locations {
		place.operations.all = slices.Clone(place.operations.unfinished)
	}
	for key, op := range s.replays {
		if op.Done() {
			delete(s.replays, key)
		}
	}
}
