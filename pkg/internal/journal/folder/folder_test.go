package folder

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/journal"
)

func TestAFolderIsABackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		var backend journal.Backend = Folder{Dir: filepath.Join(t.TempDir(), "not yet made")}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		held := func() bool {
			held, err := backend.Held(ctx, "a")
			must(err)
			return held
		}
		if ids, err := backend.List(ctx); err != nil || len(ids) > 0 || held() {
			t.Fatalf("an empty place has %v, %v", ids, err)
		}
		if _, err := backend.Read(ctx, "a"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing journal gives %v", err)
		}

		release, err := backend.Exclude(ctx)
		must(err)
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if _, err := backend.Exclude(soon); err == nil {
			t.Error("two have excluded each other at once")
		}
		log, err := backend.Create(ctx, "a", []byte("first\n"))
		must(err)
		release()
		must(log.Append([]byte("torn")))
		if _, err := backend.Take(ctx, "a"); !errors.Is(err, journal.ErrHeld) || !held() {
			t.Errorf("a second writer gets %v", err)
		}
		must(log.Close(ctx))
		if held() {
			t.Error("a closed run is held")
		}

		log, err = backend.Take(ctx, "a")
		must(err)
		must(errors.Join(log.Continue(ctx, int64(len("first\n"))), log.Append([]byte("second\n")), log.Sync(ctx), log.Close(ctx)))
		source, err := backend.Read(ctx, "a")
		must(err)
		content, err := io.ReadAll(source)
		must(errors.Join(err, source.Close()))
		last, err := backend.LastLine(ctx, "a")
		must(err)
		if ids, _ := backend.List(ctx); string(content) != "first\nsecond\n" || string(last) != "second\n" || len(ids) != 1 {
			t.Errorf("%v: %q, ending %q", ids, content, last)
		}
	})
}
