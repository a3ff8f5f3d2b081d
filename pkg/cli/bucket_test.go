package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	// farBucket takes 100 ms for each call, and restart is what a VM's three steps take.
	farBucket = withBucket + "timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, storage: 100ms}\n" + prod
	restart   = 61 * time.Second
)

// onMachine is another machine with the same cloud, and nothing else in common.
func (s *stage) onMachine(name string) *stage {
	other := *s
	other.host, other.env = fleet.Host{Name: name}, append(slices.Clone(s.env), "HOME="+s.t.TempDir())
	return &other
}

// storageOutage fails a machine's calls to Cloud Storage, from some call on.
type storageOutage struct {
	next        http.RoundTripper
	from, calls atomic.Int64
	hangs       bool
}

func (s *stage) storageFailsFrom(call int, hangs bool) *storageOutage {
	outage := &storageOutage{next: s.transport, hangs: hangs}
	outage.from.Store(int64(call))
	s.transport = outage
	return outage
}

const never = 1 << 30

func (o *storageOutage) begin()       { o.from.Store(0) }
func (o *storageOutage) end()         { o.from.Store(never) }
func (o *storageOutage) struck() bool { return o.calls.Load() >= o.from.Load() }

func (o *storageOutage) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isStorageCall(request) || o.calls.Add(1) < o.from.Load() {
		return o.next.RoundTrip(request)
	}
	if o.hangs {
		<-request.Context().Done()
	}
	return nil, errors.New("no route to host")
}

// network is a transport that a test writes as a function.
type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(request *http.Request) (*http.Response, error) { return n(request) }

func isStorageWrite(request *http.Request) bool {
	return isStorageCall(request) && request.Method == http.MethodPost
}

func (s *stage) storageCalls() int {
	return len(slices.DeleteFunc(s.Calls(), func(call core.Call) bool { return !strings.HasPrefix(call.Method, "objects.") }))
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func TestEveryCommandWorksFromAnotherMachine(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a}, {name: b}]\ndenied: [{permission: storage.objects.delete}]", func(s *stage) {
		s.onMachine("one").do(0, "migrate a b --node-group prod --out $DIR/plan").Gave("a=moved b=moved")
		s.onMachine("two").run(0, "status").Says(s.latestRun(), "finished")
		s.onMachine("three").do(0, "verify $DIR/plan")
		s.onMachine("four").do(0, "resume $DIR/plan")
		s.onMachine("five").do(0, "rollback $DIR/plan").Gave("a=rolled-back b=rolled-back")
		if _, err := os.Stat(s.dir + "/state"); err == nil || strings.Contains(s.storedUnder(""), "secret-test-token") {
			t.Error("a folder was made, or the bucket has the token")
		}
		if slices.ContainsFunc(s.Calls(), func(call core.Call) bool { return call.Status == http.StatusTooManyRequests }) {
			t.Error("a name was written to twice within a second")
		}
	})
}

func TestAnUnusableBucketIsAnErrorBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	const move = "migrate a --node-group prod"
	for _, permission := range []string{"create", "list", "get"} {
		play(t, farBucket+"vms: [{name: a}]\ndenied: [{permission: storage.objects."+permission+"}]", func(s *stage) {
			s.do(1, move).Says("roles/storage.objectUser", bucketURL)
			if s.Wrote("", ""); s.latestRun() != "" {
				t.Errorf("without %s, a run was begun", permission)
			}
		})
	}
	play(t, farBucket+"vms: [{name: a}]", func(s *stage) {
		for _, line := range []string{move, "status", "resume", "verify", "rollback latest"} {
			s.do(1, line+" --state-dir gs://typo/state").Says("bucket does not exist", "gs://typo")
			s.do(2, line+" --state-dir s3://team/state").Says("gs://BUCKET/PREFIX")
		}
		s.do(0, move+" --dry-run --state-dir gs://typo/state").Says("cannot tell what other runs hold")
		s.do(2, "list --state-dir gs:/team")
		s.env = append(s.env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE=")
		s.do(2, move).Says("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE")
		s.Wrote("", "")
	})
}

func TestClaimsHoldAcrossMachines(t *testing.T) {
	t.Parallel()
	const world = farBucket + "vms: [{name: a, labels: {ha: db}}, {name: b, labels: {ha: db}}]"
	for lead := time.Duration(0); lead < 2*time.Second; lead += 70 * time.Millisecond {
		play(t, world, func(s *stage) {
			first := s.onMachine("one").inBackground("migrate a --node-group prod --ha-group-label ha")
			time.Sleep(lead)
			second := s.onMachine("two").inBackground("migrate b --node-group prod --ha-group-label ha")
			codes := []int{first().Code, second().Code}
			if slices.Min(codes) != 0 || s.Named("a").Stops+s.Named("b").Stops != 1 {
				t.Errorf("with a lead of %s they exit %v", lead, codes)
			}
		})
	}
}

func TestTheBucketFailsAtAnyCall(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		t.Run(fmt.Sprint("it hangs: ", hangs), func(t *testing.T) {
			t.Parallel()
			sweep(t, farBucket+"vms: [{name: a, minCpuPlatform: Intel Ice Lake}, {name: b}]", func(s *stage, call int) bool {
				outage := s.storageFailsFrom(call, hangs)
				r := s.try("migrate a b --node-group prod --clear-min-cpu-platform --quiet --format json")
				struck, stored := outage.struck(), s.storedUnder("state/runs/")
				outage.end()
				for _, write := range s.Writes("") {
					if write.Method == "instances.stop" && !strings.Contains(stored, write.RequestID) {
						t.Errorf("%s was stopped without a record", write.VM)
					}
				}
				for _, vm := range s.VMs() {
					s.checkWasNotKeptDown(vm, restart+2*time.Second)
				}
				if s.latestRun() == "" {
					s.Wrote("", "")
					return r.Says("cannot be used").Code == 1
				}
				if len(s.Writes("")) > 0 && r.Entry("a").Outcome != "moved" {
					t.Errorf("the report has a %s", r.Entry("a").Outcome)
				}
				s.do(0, "resume latest --retry-failed").Gave("a=moved b=moved")
				if s.do(0, "verify"); s.Named("a").Stops != 1 || s.Named("b").Stops != 1 {
					t.Error("a VM was stopped twice")
				}
				return struck
			})
		})
	}
}

// checkWasNotKeptDown allows five seconds for the bucket, and the usual pauses between reads.
func (s *stage) checkWasNotKeptDown(vm compute.VMState, steps time.Duration) {
	s.t.Helper()
	for _, outage := range vm.Outages {
		if down := outage.To.Sub(outage.From); outage.To.IsZero() || down > steps+5*time.Second {
			s.t.Errorf("%s is %s, and was down for %s", vm.Name, vm.Status, down)
		}
	}
}

func TestARescueWaitsOnceForABucketThatFails(t *testing.T) {
	t.Parallel()
	rescues := 0
	for call := 1; call < 25; call++ {
		play(t, farBucket+"vms: [{name: a}]", func(s *stage) {
			s.killAtCall(core.Before, "instances.setScheduling", "a", "migrate a --node-group prod")
			time.Sleep(time.Minute)
			s.storageFailsFrom(call, true)
			began := time.Now()
			if r := s.try("resume latest --quiet"); r.Code == 1 {
				// It could not read the journal, and so knew of no VM.
				return
			}
			rescues++
			const callsBefore, steps = 2 * time.Second, 11 * time.Second
			if a := s.Named("a"); a.Status != compute.Running || a.Outages[0].To.Sub(began) > callsBefore+steps+5*time.Second {
				t.Errorf("failing from call %d, a is %s after %s", call, a.Status, a.Outages[0].To.Sub(began))
			}
		})
	}
	if rescues < 10 {
		t.Errorf("only %d got as far as the rescue", rescues)
	}
}

func TestABucketThatComesBackGetsTheWholeJournal(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a}, {name: b}]", func(s *stage) {
		outage := s.storageFailsFrom(never, false)
		s.OnCall(func(call core.Call, _ core.Phase) {
			switch call.Method {
			case "instances.stop":
				outage.begin()
			case "instances.start":
				outage.end()
			}
		})
		s.do(4, "migrate a b --node-group prod").Gave("a=moved b=skipped").Says("cannot be used")
		s.do(0, "status latest").Gave("a=moved b=skipped")
	})
}

func TestADeadRunsVMsComeUpWhileTheBucketTakesNoWrites(t *testing.T) {
	t.Parallel()
	for next, want := range map[string]string{"resume latest": "RUNNING prod", "rollback latest": "RUNNING"} {
		play(t, farBucket+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(core.Before, "instances.setScheduling", "a", "migrate a b --node-group prod")
			time.Sleep(time.Minute)
			onCall := s.onMachine("on-call")
			onCall.transport = network(func(request *http.Request) (*http.Response, error) {
				if isStorageWrite(request) {
					return nil, errors.New("connection reset")
				}
				return s.transport.RoundTrip(request)
			})
			onCall.do(4, next).Says(map[string]string{
				"resume latest": "`soletenant resume " + s.latestRun() + " --state-dir " + bucketURL + "` settles", "rollback latest": "this rollback again",
			}[next])
			s.Is("a", want)
			s.Wrote("b", "")
			s.do(0, next)
			s.stopped("a", 1)
		})
	}
}

func TestOneWhoMayOnlyReadTheBucketIsToldWhatIsDown(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a}]", func(s *stage) {
		s.killAtCall(core.Before, "instances.setScheduling", "a", "migrate a --node-group prod")
		time.Sleep(time.Minute)
		s.Must(s.AddFault(core.Fault{Call: "objects.insert", Kind: core.Forbidden}))
		s.do(1, "resume latest").Says("roles/storage.objectUser", "ATTENTION: a is unknown")
		s.Is("a", "TERMINATED")
	})
}

func TestPartnersAreReadAgainAfterAWaitForTheBucket(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a, labels: {ha: db}}, {name: b, labels: {ha: db}}, {name: c}]", func(s *stage) {
		next := slowNetwork{s.transport, 100 * time.Millisecond}
		var failsUntil atomic.Int64
		intentOfA := regexp.MustCompile(`.*("intent".*/a"|/a".*"intent")`)
		s.transport = network(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/c/serialPort") {
				// c is late, so that its intent is still to be written when a has passed the gate again.
				time.Sleep(1500 * time.Millisecond)
			}
			if !isStorageWrite(request) {
				return next.RoundTrip(request)
			}
			if time.Now().UnixNano() < failsUntil.Load() {
				return nil, errors.New("no route to host")
			}
			body, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(body))
			if intentOfA.Match(body) && failsUntil.Load() == 0 {
				// This write outlasts the clearance, and the next ones fail while b's owner stops it.
				time.Sleep(1500 * time.Millisecond)
				failsUntil.Store(time.Now().Add(12 * time.Second).UnixNano())
				time.AfterFunc(4*time.Second, func() { s.owner(compute.Stop, "b") })
			}
			return next.RoundTrip(request)
		})
		s.do(4, "migrate a c --node-group prod --ha-group-label ha --parallel 2 --canary 0")
		s.stopped("a", 0)
	})
}

func TestManyRefusedStartsDoNotAddUpToAnOutage(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a}]\nfaults: [{call: instances.start, kind: stockout, times: 50}]", func(s *stage) {
		defer s.arm(&fuse{})()
		if r := s.try("migrate a --node-group prod --step-timeout 1h --quiet"); len(s.Writes("a")) < 50 || strings.Contains(r.Stderr, "journal") {
			t.Errorf("after %d writes:\n%s", len(s.Writes("a")), r.Stderr)
		}
	})
}

func TestDowntimeEndsAtAStartThatWasNotRecorded(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: a}]", func(s *stage) {
		outage := s.storageFailsFrom(never, false)
		s.OnCall(func(call core.Call, _ core.Phase) {
			if call.Method == "zoneOperations.wait" {
				outage.begin()
			}
		})
		s.do(4, "migrate a --node-group prod")
		s.OnCall(nil)
		outage.end()
		time.Sleep(30 * time.Minute)
		down := s.Named("a").Outages[0]
		if got, want := s.do(0, "resume latest").Entry("a").DowntimeSeconds, down.To.Sub(down.From).Seconds(); math.Abs(got-want) > 1 {
			t.Errorf("it was down for %v s, and is reported with %v", want, got)
		}
	})
}

func TestOldRunsDoNotSlowNewOnes(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: old}, {name: a, count: 2, labels: {ha: a}}, {name: b, count: 2, labels: {ha: b}}]", func(s *stage) {
		s.withReplicas()
		reads := func(names string) int {
			before := len(s.Calls())
			s.do(0, "migrate "+names+" --node-group prod --ha-group-label ha --health-check check")
			s.do(2, "resume")
			return len(slices.DeleteFunc(s.Calls()[before:], func(c core.Call) bool { return c.Method != "objects.get" && c.Method != "objects.list" }))
		}
		first := reads("a-1 a-2")
		for range 20 {
			s.do(0, "migrate old --node-group prod")
			s.do(0, "rollback latest")
		}
		if later := reads("b-1 b-2"); later != first {
			t.Errorf("the first run made %d reads, and a later one %d", first, later)
		}
	})
}

func TestALongRunIsReadInFewCalls(t *testing.T) {
	t.Parallel()
	play(t, farBucket+"vms: [{name: vm, count: 30}]", func(s *stage) {
		s.do(0, "migrate --all --node-group prod")
		links, before := len(s.Objects(testBucket, "state/runs/")), s.storageCalls()
		took := timed(func() { s.do(0, "status latest") })
		if calls := s.storageCalls() - before; links < 500 || calls > 100 || took > time.Second {
			t.Errorf("%d objects took %d calls and %s of virtual time", links, calls, took)
		}
	})
}
