package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// fuse stands for kill -9 on virtual time. It counts the moments before and after
// each API call and journal write; from the chosen one on, nothing that the
// command does reaches the cloud or the disk. As in a power cut, what had not
// been synced can be lost too.
type fuse struct {
	stage        *stage
	next         http.RoundTripper
	losesWrites  bool
	diskFullFrom int
	hasBlown     atomic.Bool

	mu             sync.Mutex
	moments, at    int
	writes         int
	file           *os.File
	length, synced int64
	bucketFailed   bool
}

var errKilled = errors.New("killed")

// arm puts a fuse between a stage's commands and the world, until it is removed.
func (s *stage) arm(f *fuse) (remove func()) {
	wrap := s.wrapJournal
	f.stage, f.next = s, s.transport
	s.transport, s.wrapJournal = f, func(file *os.File) folder.File {
		f.mu.Lock()
		defer f.mu.Unlock()
		info, err := file.Stat()
		s.Must(err)
		f.file, f.length, f.synced = file, info.Size(), info.Size()
		return fusedFile{f, file}
	}
	return func() { s.transport, s.wrapJournal = f.next, wrap }
}

func (f *fuse) blown() bool { return f.hasBlown.Load() }

// pass counts a moment, and reports whether the command lives to see it.
func (f *fuse) pass() bool {
	if f.moments++; f.moments == f.at {
		f.hasBlown.Store(true)
		if f.losesWrites && f.file != nil {
			_ = f.file.Truncate(f.synced)
		}
		f.stage.signals <- os.Interrupt
		f.stage.signals <- os.Interrupt
	}
	return !f.blown()
}

func (f *fuse) RoundTrip(request *http.Request) (*http.Response, error) {
	f.mu.Lock()
	alive := f.pass()
	if alive {
		f.checkWrittenDown(request)
	}
	f.mu.Unlock()
	if !alive {
		return nil, errKilled
	}
	response, err := f.next.RoundTrip(request)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.pass() {
		return nil, errKilled
	}
	failed := err != nil || response.StatusCode > http.StatusBadRequest && response.StatusCode != http.StatusPreconditionFailed
	isProxys := err == nil && response.Header.Get("Content-Type") == "text/html"
	if (failed || isProxys) && isStorageCall(request) {
		f.bucketFailed = true
	}
	return response, err
}

// checkWrittenDown holds each write to the promise that its intent is on disk.
// With a full disk or a failing bucket, only those that bring a VM up may go without.
func (f *fuse) checkWrittenDown(request *http.Request) {
	id := request.URL.Query().Get("requestId")
	disrupts := strings.HasSuffix(request.URL.Path, "/stop") || request.Method == http.MethodPut
	if id == "" || (f.diskFull() || f.bucketFailed) && !disrupts {
		return
	}
	if !strings.Contains(f.durableJournal(), id) {
		f.stage.t.Errorf("%s went out before its intent was synced", request.URL.Path)
	}
}

func (f *fuse) durableJournal() string {
	if f.file == nil {
		return f.stage.storedUnder("")
	}
	content, _ := os.ReadFile(f.file.Name())
	return string(content[:min(int64(len(content)), f.synced)])
}

// blow kills the command now.
func (f *fuse) blow() {
	f.mu.Lock()
	if !f.blown() {
		f.at = f.moments + 1
		f.pass()
	}
	f.mu.Unlock()
	// The command sees its signals before whoever called goes on.
	time.Sleep(time.Millisecond)
}

// killAtCall runs a command until a call about a VM, or with "" about anything, and kills it there.
func (s *stage) killAtCall(phase core.Phase, method, name, line string) {
	s.t.Helper()
	s.killWhen(line, func(kill func()) { s.when(phase, method, name, kill) })
	s.OnCall(nil)
}

// killWhen runs a command that arrange must have killed before it ends.
func (s *stage) killWhen(line string, arrange func(kill func())) {
	s.t.Helper()
	f := &fuse{}
	defer s.arm(f)()
	arrange(f.blow)
	if r := s.try(line + " --quiet"); !f.blown() {
		s.t.Fatalf("%s was never killed; exit %d\n%s", line, r.Code, r.Stderr)
	}
}

func (f *fuse) diskFull() bool { return f.diskFullFrom > 0 && f.writes >= f.diskFullFrom }

type fusedFile struct {
	fuse *fuse
	file *os.File
}

func (w fusedFile) Close() error { return w.file.Close() }

func (w fusedFile) Write(line []byte) (int, error) {
	f := w.fuse
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.pass() {
		return 0, errKilled
	}
	if f.writes++; f.diskFull() {
		n, _ := w.file.Write(line[:len(line)/2])
		return n, syscall.ENOSPC
	}
	n, err := w.file.Write(line)
	f.length += int64(n)
	f.pass()
	return n, err
}

func (w fusedFile) Sync() error {
	w.fuse.mu.Lock()
	defer w.fuse.mu.Unlock()
	if w.fuse.blown() {
		return errKilled
	}
	w.fuse.synced = w.fuse.length
	return nil
}

// killAt runs a command with a fuse, and reports whether it was still going at that moment.
func (s *stage) killAt(moment int, line string) bool {
	f := &fuse{at: moment, losesWrites: moment%3 == 0}
	defer s.arm(f)()
	s.try(line + " --quiet")
	return f.blown()
}

const (
	crashWorld = prod + "vms: [{name: a, minCpuPlatform: Intel Ice Lake, externalIPs: [ephemeral]}, {name: b, status: TERMINATED}]\n"
	crashMove  = " a b --node-group prod --min-node-cpu 2 --clear-min-cpu-platform --ephemeral-ip promote"
)

func TestKilledAtAnyMoment(t *testing.T) { onBothBackends(t, killedAtAnyMoment) }

func killedAtAnyMoment(t *testing.T, backend string) {
	for _, next := range []string{"resume", "rollback latest --ephemeral-ip promote"} {
		for _, meanwhile := range []string{"at once", "operations expired", "operations cannot be listed"} {
			t.Run(next+", "+meanwhile, func(t *testing.T) {
				t.Parallel()
				world := backend + crashWorld + fmt.Sprintf("behaviour: {noOperationList: %t}", meanwhile == "operations cannot be listed")
				isPlainest := backend == "" && next == "resume" && meanwhile == "at once"
				sweepWhollyIf(isPlainest, t, world, func(s *stage, moment int) bool {
					address := fmt.Sprint(s.Named("a").ExternalIPs)
					killed := s.killAt(moment, "migrate"+crashMove)
					if s.latestRun() == "" {
						s.Wrote("", "")
						return killed
					}
					if meanwhile == "operations expired" {
						s.settle()
						s.ExpireOperations()
					}
					stopsAllowed := 1
					if next == "resume" {
						s.do(0, "resume latest").Gave("a=moved b=moved")

						s.settle()
						s.Is("a", "RUNNING prod min 2")
						s.Is("b", "TERMINATED prod min 2")
					} else {
						if s.Named("a").Stops == 0 && meanwhile != "operations cannot be listed" && len(s.Writes("a")) == 0 {
							stopsAllowed = 0
						} else if strings.Contains(s.journalText(), `"step":"start"`) {
							stopsAllowed = 2
						}
						s.do(0, next)
						s.settle()
						s.Is("a", "RUNNING")
						s.Is("b", "TERMINATED")
						if s.Named("a").MinCpuPlatform != "Intel Ice Lake" {
							s.t.Error("the platform was not restored")
						}
					}
					if a := s.Named("a"); a.Stops > stopsAllowed || fmt.Sprint(a.ExternalIPs) != address {
						s.t.Errorf("stopped %d times; the address was %s and is %s", a.Stops, address, a.ExternalIPs)
					}
					return killed
				})
			})
		}
	}
}

func TestKilledRollbackIsFinishedByRunningItAgain(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		sweep(t, backend+crashWorld, func(s *stage, moment int) bool {
			s.do(0, "migrate"+crashMove)
			killed := s.killAt(moment, "rollback latest")
			s.do(0, "rollback latest").Gave("a=rolled-back b=rolled-back")
			writes := len(s.Writes(""))
			s.do(0, "rollback latest")
			s.do(0, "resume latest")
			if s.Is("a", "RUNNING"); s.Named("a").Stops != 2 || len(s.Writes("")) != writes {
				s.t.Errorf("stopped %d times, and %d more writes", s.Named("a").Stops, len(s.Writes(""))-writes)
			}
			return killed
		})
	})
}

func TestKilledWithTheJournalLost(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		sweep(t, backend+crashWorld, func(s *stage, moment int) bool {
			s.do(0, "plan"+crashMove+" --out $DIR/plan")
			killed := s.killAt(moment, "apply $DIR/plan")
			s.loseJournals()
			if s.Named("a").Status != "RUNNING" {
				s.do(3, "apply $DIR/plan").Found("a", "drift").Says("--recover")
			}
			s.do(0, "apply $DIR/plan --recover")
			s.Is("a", "RUNNING prod min 2")
			s.Is("b", "TERMINATED prod min 2")
			if s.Named("a").Stops != 1 {
				s.t.Errorf("stopped %d times", s.Named("a").Stops)
			}
			s.do(0, "rollback latest").Gave("a=rolled-back b=rolled-back")
			s.Is("a", "RUNNING")
			return killed
		})
	})
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for write := 1; write <= 15; write++ {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			remove := s.arm(&fuse{diskFullFrom: write})
			r := s.try("migrate a b --node-group prod --quiet").Says("no space left")
			remove()
			if a := s.Named("a"); a.Status != "RUNNING" || s.Named("b").Stops > 0 || r.Code != map[bool]int{true: 1, false: 4}[write == 1] {
				t.Errorf("full from write %d: exit %d, a is %s, b was stopped %d times", write, r.Code, a.Status, s.Named("b").Stops)
			}
			if write > 1 {
				s.do(0, "resume --retry-failed").Gave("a=moved b=moved")
			}
		})
	}
}
