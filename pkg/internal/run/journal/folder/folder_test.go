package folder

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/soletenant/soletenant/pkg/internal/rig/backendtest"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// unsynced spares the tests the wait for a real disk.
type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

func TestAFolderIsABackend(t *testing.T) {
	backendtest.Run(t, func(t *testing.T, test func(*testing.T, backendtest.Place)) {
		synctest.Test(t, func(t *testing.T) {
			folder := Folder{Dir: filepath.Join(t.TempDir(), "not yet made"), Wrap: func(file *os.File) File { return unsynced{file} }}
			test(t, func() journal.Backend { return folder })
		})
	})
}

func TestATornLineIsCutOff(t *testing.T) {
	folder := Folder{Dir: t.TempDir()}
	log := backendtest.Create(t, folder, "a")
	backendtest.Must(t, log.Append([]byte("torn")), log.Close(t.Context()))
	log, err := folder.Take(t.Context(), "a")
	backendtest.Must(t, err)
	backendtest.Must(t, log.Continue(t.Context(), int64(len("first\n"))), backendtest.Write(t, log, "second"), log.Close(t.Context()))
	if content := backendtest.Content(t, folder, "a"); content != "first\nsecond\n" {
		t.Errorf("it reads %q", content)
	}
}
