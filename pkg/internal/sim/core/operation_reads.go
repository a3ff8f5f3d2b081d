package core

import (
	"context"
	"time"
)

const longestWait = 2 * time.Minute

// operationLog holds a location's operations, sorted by name.
type operationLog struct {
	all, unfinished []*Operation
}

func operationName(op *Operation) string { return op.Name }

func (op *Operation) Status() string {
	switch {
	case op.Done():
		return "DONE"
	case op.Started.IsZero():
		return "PENDING"
	}
	return "RUNNING"
}

// Operations lists a location's operations by name. The caller must not change the list.
func (l *Location) Operations() []*Operation { return l.operations.all }

// UnfinishedOperations is Operations without those that are done.
func (l *Location) UnfinishedOperations() []*Operation { return l.operations.unfinished }

// OperationFor returns the operation that a request id began, or nil.
func (s *Server) OperationFor(projectID, requestID string) *Operation {
	return s.replays[replayKey(projectID, requestID)]
}

// GetOperation is the Handler for a path that ends in {operation}, in any service.
func (s *Server) GetOperation(r *Request) (any, error) {
	op := r.operation()
	if op == nil {
		return nil, NotFoundError(r.Resource())
	}
	return op.Render(op), nil
}

// awaitOperation sleeps from step to step, since no goroutine would announce the end.
func (s *Server) awaitOperation(ctx context.Context, r *Request) {
	deadline := time.Now().Add(longestWait)
	for ctx.Err() == nil && time.Now().Before(deadline) {
		due, hurried := s.nextChange(r)
		if hurried == nil {
			return
		}
		pause(ctx, min(time.Until(due), time.Until(deadline)), hurried)
	}
}

// nextChange returns a nil channel if there is nothing to wait for.
func (s *Server) nextChange(r *Request) (due time.Time, hurried <-chan struct{}) {
	s.Lock()
	defer s.Unlock()
	op := r.operation()
	if op == nil || op.Done() {
		return time.Time{}, nil
	}
	if op.queue.hurried == nil {
		op.queue.hurried = make(chan struct{})
	}
	return op.queue.due, op.queue.hurried
}
