// Package backendtest is the one suite that every journal.Backend has to pass.
package backendtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Place is an empty place for journals. Each call gives the backend of another process that uses it.
type Place func() journal.Backend

// Run runs each test through inPlace, which makes a new place for it.
func Run(t *testing.T, inPlace func(t *testing.T, test func(*testing.T, Place))) {
	t.Helper()
	for name, test := range map[string]func(*testing.T, Place){
		"an empty place": anEmptyPlace, "a journal outlives its writer": aJournalOutlivesItsWriter, "a run has one holder": aRunHasOneHolder,
		"exclusion": exclusion, "many writers": manyWriters, "a long journal": aLongJournal, "heads": heads,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inPlace(t, test)
		})
	}
}

// Must ends the test if there is an error.
func Must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Create starts a run whose first line is "first". It is closed when the test ends, if it has not been before.
func Create(t *testing.T, backend journal.Backend, id string) journal.Log {
	t.Helper()
	release, err := backend.Exclude(t.Context())
	Must(t, err)
	log, err := backend.Create(t.Context(), id, []byte("first\n"))
	Must(t, err, release())
	return closedAtTheEnd(t, log)
}

// Continue takes a run, and makes it ready to be added to.
func Continue(t *testing.T, backend journal.Backend, id string) journal.Log {
	t.Helper()
	log, err := backend.Take(t.Context(), id)
	Must(t, err)
	closedAtTheEnd(t, log)
	Must(t, log.Continue(t.Context(), int64(len(Content(t, backend, id)))))
	return log
}

func closedAtTheEnd(t *testing.T, log journal.Log) journal.Log {
	t.Cleanup(func() { _ = log.Close(t.Context()) })
	return log
}

// Write adds a line, and waits until it is durable.
func Write(t *testing.T, log journal.Log, line string) error {
	return errors.Join(log.Append([]byte(line+"\n")), log.Sync(t.Context(), journal.UsualWait))
}

// Content is a whole journal.
func Content(t *testing.T, backend journal.Backend, id string) string {
	t.Helper()
	source, err := backend.Read(t.Context(), id)
	Must(t, err)
	content, err := io.ReadAll(source)
	Must(t, err, source.Close())
	return string(content)
}

func isHeld(t *testing.T, backend journal.Backend, id string) bool {
	t.Helper()
	held, err := backend.Held(t.Context(), id)
	Must(t, err)
	return held
}

func anEmptyPlace(t *testing.T, place Place) {
	backend := place()
	if ids, err := backend.List(t.Context()); err != nil || len(ids) > 0 || isHeld(t, backend, "a") {
		t.Errorf("it has %v, %v", ids, err)
	}
	if _, err := backend.Read(t.Context(), "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing journal gives %v", err)
	}
}

func aJournalOutlivesItsWriter(t *testing.T, place Place) {
	log := Create(t, place(), "a")
	Must(t, Write(t, log, "second"))
	if content := Content(t, place(), "a"); content != "first\nsecond\n" {
		t.Errorf("while it is written, another process reads %q", content)
	}
	Must(t, log.Append([]byte("third\n")), log.Close(t.Context()))
	log = Continue(t, place(), "a")
	Must(t, Write(t, log, "fourth"), log.Close(t.Context()))
	if content := Content(t, place(), "a"); content != "first\nsecond\nthird\nfourth\n" {
		t.Errorf("it ends as %q", content)
	}
}

func aRunHasOneHolder(t *testing.T, place Place) {
	log := Create(t, place(), "a")
	refusals := make([]error, 2)
	var both sync.WaitGroup
	both.Go(func() { _, refusals[0] = place().Take(t.Context(), "a") })
	both.Go(func() { refusals[1] = place().AwaitFree(t.Context(), "a") })
	both.Wait()
	for _, refusal := range refusals {
		if _, refused := errors.AsType[*journal.HeldError](refusal); !refused || !isHeld(t, place(), "a") {
			t.Errorf("a second writer gets %v", refusal)
		}
	}
	Must(t, Write(t, log, "the first still writes"), log.Close(t.Context()), place().AwaitFree(t.Context(), "a"))
	if isHeld(t, place(), "a") {
		t.Error("a closed run is held")
	}

	logs := make([]journal.Log, 4)
	var all sync.WaitGroup
	for i := range logs {
		all.Go(func() { logs[i], _ = place().Take(t.Context(), "a") })
	}
	all.Wait()
	logs = slices.DeleteFunc(logs, func(log journal.Log) bool { return log == nil })
	for _, log := range logs {
		Must(t, log.Close(t.Context()))
	}
	if len(logs) != 1 {
		t.Errorf("%d of those who raced for the run got it", len(logs))
	}
}

func exclusion(t *testing.T, place Place) {
	release, err := place().Exclude(t.Context())
	Must(t, err)
	soon, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := place().Exclude(soon); err == nil {
		t.Error("two have excluded each other at once")
	}
	Must(t, release())

	var inside atomic.Int64
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			backend := place()
			release, err := backend.Exclude(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			crowded := inside.Add(1) > 1
			_, err = backend.List(t.Context())
			inside.Add(-1)
			if err = errors.Join(err, release()); err != nil || crowded {
				t.Errorf("with others inside: %t; %v", crowded, err)
			}
		})
	}
	all.Wait()
}

func manyWriters(t *testing.T, place Place) {
	log, reader := Create(t, place(), "a"), place()
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			line := fmt.Sprintf("line %d.", i)
			if err := Write(t, log, line); err != nil || strings.Count(Content(t, reader, "a"), line) != 1 {
				t.Errorf("%q is not there once, although it has been synced: %v", line, err)
			}
		})
	}
	all.Wait()
}

func aLongJournal(t *testing.T, place Place) {
	want := "first\n"
	log := Create(t, place(), "a")
	for session, lines := range []int{130, 190} {
		for i := range lines {
			line := fmt.Sprint(session, " ", i)
			Must(t, Write(t, log, line))
			want += line + "\n"
		}
		Must(t, log.Close(t.Context()))
		log = Continue(t, place(), "a")
	}
	if content := Content(t, place(), "a"); content != want {
		t.Errorf("it reads\n%s", content)
	}
}

func heads(t *testing.T, place Place) {
	for _, id := range []string{"c", "a"} {
		log := Create(t, place(), id)
		Must(t, Write(t, log, "end of "+id), log.Close(t.Context()))
	}
	Create(t, place(), "b")
	Continue(t, place(), "c")
	// A command that adds nothing leaves the last line as it was.
	Must(t, Continue(t, place(), "a").Close(t.Context()))

	heads, err := place().Heads(t.Context())
	ids, listErr := place().List(t.Context())
	Must(t, err, listErr)
	var got []string
	for _, head := range heads {
		if head.Held {
			head.LastLine = []byte("held")
		}
		got = append(got, head.ID+": "+string(head.LastLine))
	}
	if !slices.Equal(got, []string{"a: end of a\n", "b: held", "c: held"}) || !slices.Equal(ids, []string{"a", "b", "c"}) {
		t.Errorf("the runs are %q, with heads %q", ids, got)
	}
}
