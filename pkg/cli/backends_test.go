package cli

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// This file lets a test keep its journals in a folder or in a bucket, and look at them either way.

const (
	// testBucket is also the one that the manual uses.
	testBucket = "acme-migrations"
	bucketURL  = "gs://" + testBucket + "/state"
	// withBucket, in a world, has its stage keep journals there.
	withBucket = "buckets: [" + testBucket + "]\n"
)

// onBothBackends runs a test twice. It puts what it is given before each of its worlds.
func onBothBackends(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for name, backend := range map[string]string{"folder": "", "bucket": withBucket} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

// backendFor puts every third seed's journals in a bucket.
func backendFor(seed int) string {
	if seed%3 == 2 {
		return withBucket
	}
	return ""
}

func (s *stage) useBackendFor(seed uint64) {
	if backendFor(int(seed)) == withBucket {
		s.useBucket()
	}
}

func (s *stage) useBucket() {
	s.inBucket, s.env = true, append(s.env, "SOLETENANT_STATE_DIR="+bucketURL)
	// A command that is interrupted before its question is left behind, still trying to release its run. A real process has exited by then.
	s.t.Cleanup(func() { time.Sleep(time.Minute) })
}

func isStorageCall(request *http.Request) bool {
	return strings.Contains(request.URL.Path, "/storage/v1/")
}

func (s *stage) runIDs() (ids []string) {
	if s.inBucket {
		for name := range s.Objects(testBucket, "state/index/") {
			ids = append(ids, strings.Split(name, "/")[2])
		}
		return slices.Compact(slices.Sorted(slices.Values(ids)))
	}
	paths, _ := filepath.Glob(filepath.Join(s.dir, "state", "runs", "*.jsonl"))
	for _, path := range paths {
		ids = append(ids, strings.TrimSuffix(filepath.Base(path), ".jsonl"))
	}
	return ids
}

// latestRun is "" if there is none.
func (s *stage) latestRun() string { return slices.Max(append(s.runIDs(), "")) }

// journalPath is that of the latest run in a folder.
func (s *stage) journalPath() string {
	return filepath.Join(s.dir, "state", "runs", s.latestRun()+".jsonl")
}

// journalText is the latest run's.
func (s *stage) journalText() string {
	if s.inBucket {
		return s.storedUnder("state/runs/" + s.latestRun())
	}
	return s.read(strings.TrimPrefix(s.journalPath(), s.dir))
}

func (s *stage) storedUnder(prefix string) string {
	var content strings.Builder
	objects := s.Objects(testBucket, prefix)
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		content.Write(objects[name])
	}
	return content.String()
}

func (s *stage) loseJournals() {
	if s.inBucket {
		s.DeleteObjects(testBucket, "")
	}
	s.Must(os.RemoveAll(filepath.Join(s.dir, "state")))
}
