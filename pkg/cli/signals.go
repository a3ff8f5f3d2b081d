package cli

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/output/console"
)

// interrupts turns signals into a gentle stop and, on a second Ctrl-C, a hard one.
type interrupts struct {
	// gentle is ended by the first signal.
	gentle    context.Context
	interrupt context.CancelFunc

	mu sync.Mutex
	// held is set once the command has something to finish.
	held bool
}

func newInterrupts() *interrupts {
	gentle, interrupt := context.WithCancel(context.Background())
	return &interrupts{gentle: gentle, interrupt: interrupt}
}

func (i *interrupts) happened() bool { return i.gentle.Err() != nil }

// hold makes the first signal wait for the command, unless it has come already.
func (i *interrupts) hold() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.happened() {
		return context.Canceled
	}
	i.held = true
	return nil
}

func (i *interrupts) note() (first, held bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	first = !i.happened()
	i.interrupt()
	return first, i.held
}

// watch handles signals until the command is done, and returns its error.
func (i *interrupts) watch(signals <-chan os.Signal, done <-chan error, leave context.CancelFunc, out *console.Console) error {
	var abandon <-chan time.Time
	for ctrlCs := 0; ; {
		select {
		case err := <-done:
			return err
		case <-abandon:
			return context.Canceled
		case signal := <-signals:
			if signal == os.Interrupt {
				ctrlCs++
			}
			switch first, held := i.note(); {
			case !held:
				leave()
				// A read of standard input cannot be cancelled.
				abandon = time.After(500 * time.Millisecond)
			case first:
				out.Log("interrupted: nothing new begins, and what is in flight is finished. A second Ctrl-C leaves at once.")
			case ctrlCs > 1:
				leave()
			}
		}
	}
}
