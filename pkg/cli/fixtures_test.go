package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The files under testdata/v1 and testdata/v2 were written by the releases of those format versions,
// and are never regenerated. Each run's folder has the world that it ran on, and the writes that it had
// made when it ended. A journal in a bucket is among those writes; one in a folder is beside them.

// playStoredRun brings a world to where a release left it.
func playStoredRun(t *testing.T, dir string, scenario func(s *stage, cluster *fakeCluster)) {
	play(t, readFile(t, filepath.Join(dir, "world.yaml")), func(s *stage) {
		cluster := s.withCluster()
		for line := range strings.Lines(readFile(t, filepath.Join(dir, "writes.ndjson"))) {
			s.repeatWrite(line)
		}
		s.Must(os.CopyFS(filepath.Join(s.dir, "state", "runs"), os.DirFS(dir)))
		var cut struct{ Updated time.Time }
		s.Must(json.Unmarshal([]byte(s.do(0, "status latest").Stdout), &cut))
		time.Sleep(time.Until(cut.Updated))
		scenario(s, cluster)
	})
}

func (s *stage) repeatWrite(line string) {
	var write struct {
		At          time.Time
		Method, URL string
		Body        json.RawMessage
		// Type and Upload stand for the body of a write to a bucket.
		Type, Upload string
		Kubectl      []string
	}
	s.Must(json.Unmarshal([]byte(line), &write))
	time.Sleep(time.Until(write.At))
	if write.Kubectl != nil {
		_, err := s.kubectl(s.t.Context(), write.Kubectl...)
		s.Must(err)
		return
	}
	body := append(write.Body, write.Upload...)
	request, err := http.NewRequestWithContext(s.t.Context(), write.Method, write.URL, bytes.NewReader(body))
	s.Must(err)
	request.Header.Set("Content-Type", write.Type)
	response, err := s.Transport().RoundTrip(request)
	s.Must(err)
	s.Must(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: status %d", write.URL, response.StatusCode)
	}
}

// atOnceAndLater runs a scenario with the last operation still going, and again when it is long forgotten.
func atOnceAndLater(t *testing.T, dir string, scenario func(s *stage, cluster *fakeCluster)) {
	for _, later := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s, later %t", strings.TrimPrefix(filepath.ToSlash(dir), "testdata/"), later), func(t *testing.T) {
			t.Parallel()
			playStoredRun(t, dir, func(s *stage, cluster *fakeCluster) {
				if later {
					time.Sleep(30 * 24 * time.Hour)
					s.ExpireOperations()
				}
				scenario(s, cluster)
			})
		})
	}
}
