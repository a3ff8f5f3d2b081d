package bucket

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// log is a run's lease, with the packs and the marks that make the run quick to read.
type log struct {
	*lease
	bucket Bucket
	id     string

	// unpacked has the content of the segments since the last pack. It belongs to the lease's writing goroutine.
	unpacked []byte
	// canPack is set if this log has written them all.
	canPack bool
	packing sync.WaitGroup

	lineMu   sync.Mutex
	lastLine []byte
}

// begin writes a run's next segment, or fails with errTaken.
func (b Bucket) begin(ctx context.Context, id string, number int64, content []byte) (*log, error) {
	held, err := b.run(id).take(ctx, number, content)
	if err != nil {
		return nil, err
	}
	l := &log{lease: held, bucket: b, id: id, lastLine: content}
	l.pack(ctx, number, content)
	held.afterSegment = func(ctx context.Context, stored segment, content []byte, previous time.Time) error {
		l.pack(ctx, stored.number, content)
		return b.checkNoClaimsWereLost(ctx, previous, stored.Created)
	}
	held.keep(ctx)
	return l, nil
}

// announce marks the run as one that others have to look at. No claim is made before that.
func (l *log) announce(ctx context.Context, number int64) (journal.Log, error) {
	if err := l.bucket.mark(ctx, l.id, number, nil); err != nil {
		_ = l.release(context.WithoutCancel(ctx))
		return nil, err
	}
	return l, nil
}

// Continue cannot drop anything. It never has to, since an object is stored whole or not at all.
func (l *log) Continue(_ context.Context, length int64) error {
	end := l.bucket.endOf(l.id)
	if length != end.length {
		return fmt.Errorf("the last line of %s is damaged", l.bucket.Where(l.id))
	}
	l.setLastLine(end.lastLine)
	return nil
}

func (l *log) Append(line []byte) error {
	l.setLastLine(line)
	return l.lease.Append(line)
}

func (l *log) setLastLine(line []byte) {
	l.lineMu.Lock()
	defer l.lineMu.Unlock()
	l.lastLine = line
}

func (l *log) Close(ctx context.Context) error {
	err := l.release(ctx)
	if err == nil {
		// Without the mark the run is read each time, and is no less whole.
		_ = l.bucket.isUrgent().mark(ctx, l.id, l.last.number, endMark(l.lastLine))
	}
	l.packing.Wait()
	return err
}
