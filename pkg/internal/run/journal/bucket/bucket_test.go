package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/rig/backendtest"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// cloud is a simulated bucket, 100 ms away.
type cloud struct {
	*sim.Server
	t *testing.T
}

func inCloud(t *testing.T, behaviour string, test func(c cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(cloud{testbed.Simulate(t, "buckets: [team]\ntiming: {storage: 100ms}\nbehaviour: {"+behaviour+"}"), t})
	})
}

// machine is one process's way to the bucket, which can be cut.
type machine struct {
	Bucket
	next  http.RoundTripper
	isCut atomic.Bool
}

func (m *machine) RoundTrip(request *http.Request) (*http.Response, error) {
	if m.isCut.Load() {
		return nil, errors.New("no route to host")
	}
	return m.next.RoundTrip(request)
}

func (c cloud) machine(name string) *machine {
	m := &machine{next: c.Transport()}
	client, err := gcs.New(c.t.Context(), "http://localhost/storage/v1/", &http.Client{Transport: m}, "team")
	backendtest.Must(c.t, err)
	m.Bucket = New(Config{Location: Location{Bucket: "team", Prefix: "a b/ü?#%/"}, Client: client, Holder: name, Notice: func(string) {}})
	return m
}

func (c cloud) usurper() *machine {
	m := c.machine("the usurper")
	m.TakeOver = true
	return m
}

func (c cloud) callsOf(do func()) (calls int, took time.Duration) {
	before, began := len(c.Calls()), time.Now()
	do()
	return len(c.Calls()) - before, time.Since(began)
}

func TestABucketIsABackend(t *testing.T) {
	for _, behaviour := range []string{"", "pageSize: 3, throttleBeforeConditions: true", "storageClockAhead: 1h", "storageClockAhead: -1h"} {
		t.Run(behaviour, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T, test func(*testing.T, backendtest.Place)) {
				inCloud(t, behaviour, func(c cloud) {
					test(c.t, func() journal.Backend { return c.machine("someone") })
					for _, call := range c.Calls() {
						if call.Method == "objects.delete" || call.Method == "objects.insert" && call.Query.Get("ifGenerationMatch") != "0" {
							t.Errorf("%s %s could replace an object", call.Method, call.Query)
						}
					}
				})
			})
		})
	}
}

func TestADeadHoldersLeaseLapsesByTheServersClock(t *testing.T) {
	for _, behaviour := range []string{"", "storageClockAhead: 1h", "storageClockAhead: -1h"} {
		inCloud(t, behaviour, func(c cloud) {
			dead := c.machine("the runner")
			backendtest.Create(c.t, dead, "a")
			time.Sleep(time.Minute)
			var held *journal.HeldError
			if _, err := c.machine("b").Take(c.t.Context(), "a"); !errors.As(err, &held) || held.Holder != "the runner" {
				t.Errorf("with %q, an idle holder gives %v", behaviour, err)
			}
			dead.isCut.Store(true)
			if _, took := c.callsOf(func() { backendtest.Continue(c.t, c.machine("b"), "a") }); took < 15*time.Second || took > 25*time.Second {
				t.Errorf("with %q, the run was taken after %s", behaviour, took)
			}
		})
	}
}

func TestATakeOverFencesOutABusyHolder(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		log, told := backendtest.Create(c.t, c.machine("the runner"), "a"), make(chan error, 1)
		log.WhenTakenOver(func(err error) { told <- err })
		synced := make(chan string)
		go func() {
			content := "first\n"
			for i := 0; backendtest.Write(c.t, log, fmt.Sprint(i)) == nil; i++ {
				content += fmt.Sprintln(i)
			}
			synced <- content
		}()
		time.Sleep(time.Second)
		var taken journal.Log
		if _, took := c.callsOf(func() { taken = backendtest.Continue(c.t, c.usurper(), "a") }); took > 10*time.Second {
			t.Errorf("it took %s", took)
		}
		backendtest.Must(c.t, backendtest.Write(c.t, taken, "mine"))
		if want, got := <-synced+"mine\n", backendtest.Content(c.t, c.machine("b"), "a"); got != want {
			t.Errorf("the journal is\n%s\nand what was synced is\n%s", got, want)
		}
		if err := <-told; !strings.Contains(err.Error(), "the usurper") || !journal.IsTakenOver(log.Close(c.t.Context())) {
			t.Errorf("the former holder was told %v", err)
		}
	})
}

func TestARetryThatMeetsItsOwnWriteSucceeds(t *testing.T) {
	for _, behaviour := range []string{"", "throttleBeforeConditions: true"} {
		for _, kind := range []core.FaultKind{core.LostReply, core.Truncated, core.Unavailable, core.TooManyRequests, core.Reset, core.Hang} {
			for skip := range 11 {
				inCloud(t, behaviour, func(c cloud) {
					backendtest.Must(c.t, c.AddFault(core.Fault{Call: "objects.insert", Kind: kind, Skip: skip, Times: 1}))
					log := backendtest.Create(c.t, c.machine("a"), "a")
					backendtest.Must(c.t, backendtest.Write(c.t, log, "second"), log.Close(c.t.Context()))
					log = backendtest.Continue(c.t, c.machine("b"), "a")
					backendtest.Must(c.t, backendtest.Write(c.t, log, "third"), log.Close(c.t.Context()))
					struck := slices.ContainsFunc(c.Calls(), func(call core.Call) bool { return call.Fault == kind })
					if content := backendtest.Content(c.t, c.machine("c"), "a"); content != "first\nsecond\nthird\n" || !struck {
						t.Errorf("%s at write %d (struck: %t) leaves %q", kind, skip, struck, content)
					}
				})
			}
		}
	}
}

func TestAnOutageIsWaitedForOnceAndLosesNothing(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		m := c.machine("a")
		log := backendtest.Create(c.t, m, "a")
		m.isCut.Store(true)
		_, took := c.callsOf(func() {
			for _, line := range []string{"second\n", "third\n"} {
				backendtest.Must(c.t, log.Append([]byte(line)))
				if err := log.Sync(c.t.Context(), journal.LongestWait); !errors.Is(err, journal.ErrUnavailable) {
					t.Errorf("a sync gives %v", err)
				}
			}
		})
		m.isCut.Store(false)
		backendtest.Must(c.t, log.Close(c.t.Context()))
		if content := backendtest.Content(c.t, c.machine("b"), "a"); content != "first\nsecond\nthird\n" || took > 5*time.Second {
			t.Errorf("after waiting %s, it reads %q", took, content)
		}
	})
}

func TestAProcessThatWasPausedTriesAfresh(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		m := c.machine("the laptop")
		held := backendtest.Create(c.t, m, "a")
		m.isCut.Store(true)
		if err := backendtest.Write(c.t, held, "lost"); !errors.Is(err, journal.ErrUnavailable) {
			t.Fatalf("a write gives %v", err)
		}
		backendtest.Continue(c.t, c.usurper(), "a")
		// Virtual time cannot freeze a process, so its last look at the clock is put back instead.
		paused := held.(*log)
		paused.mu.Lock()
		paused.pauses.looked = paused.pauses.looked.Add(-time.Minute)
		paused.mu.Unlock()
		m.isCut.Store(false)
		if err := held.Sync(c.t.Context(), 0); !journal.IsTakenOver(err) {
			t.Errorf("with no patience left, it learns %v", err)
		}
	})
}

func TestALapsedLeaseIsTrustedOnlyIfNobodyCouldHaveClaimed(t *testing.T) {
	for _, othersClaim := range []bool{false, true} {
		inCloud(t, "", func(c cloud) {
			m := c.machine("a")
			log := backendtest.Create(c.t, m, "a")
			m.isCut.Store(true)
			time.Sleep(time.Minute)
			if othersClaim {
				backendtest.Create(c.t, c.machine("b"), "b")
			}
			m.isCut.Store(false)
			time.Sleep(2 * time.Second)
			if err := backendtest.Write(c.t, log, "second"); errors.Is(err, journal.ErrLapsed) != othersClaim || err != nil && !othersClaim {
				t.Errorf("others claim: %t, and a write gives %v", othersClaim, err)
			}
			if content := backendtest.Content(c.t, m, "a"); content != "first\nsecond\n" {
				t.Errorf("it reads %q", content)
			}
		})
	}
}

func TestALockThatWasBrokenSaysSoOnRelease(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		m := c.machine("a")
		release, err := m.Exclude(c.t.Context())
		backendtest.Must(c.t, err)
		m.isCut.Store(true)
		backendtest.Create(c.t, c.machine("b"), "b")
		m.isCut.Store(false)
		if err := release(); !errors.Is(err, journal.ErrLapsed) {
			t.Errorf("the release gives %v", err)
		}
	})
}

func TestATakeOverDoesNotWaitForItsPredecessorsLock(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		dead, usurper := c.machine("a"), c.usurper()
		backendtest.Create(c.t, dead, "a")
		release, err := dead.Exclude(c.t.Context())
		backendtest.Must(c.t, err)
		defer func() { _ = release() }()
		dead.isCut.Store(true)
		if _, took := c.callsOf(func() { backendtest.Continue(c.t, usurper, "a"); backendtest.Create(c.t, usurper, "b") }); took > 3*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestALongJournalIsReadFromItsPacks(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		m, want := c.machine("a"), "first\n"
		log := backendtest.Create(c.t, m, "a")
		for i := range 1010 {
			backendtest.Must(c.t, backendtest.Write(c.t, log, fmt.Sprint(i)))
			want += fmt.Sprintln(i)
		}
		backendtest.Must(c.t, log.Close(c.t.Context()))
		check := func() {
			if backendtest.Content(c.t, c.machine("b"), "a") != want {
				t.Error("it is not as written")
			}
		}
		if calls, _ := c.callsOf(check); calls > 30 {
			t.Errorf("it took %d calls", calls)
		}
		c.DeleteObjects("team", m.packs("a").name(300))
		check()
		c.DeleteObjects("team", m.run("a").name(250))
		if _, err := m.Read(c.t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "0000000250.jsonl has been deleted") {
			t.Errorf("with an object missing: %v", err)
		}
	})
}

func TestHurriedCallsShareOneWait(t *testing.T) {
	inCloud(t, "", func(c cloud) {
		backendtest.Must(c.t, c.AddFault(core.Fault{Kind: core.Hang}))
		hurried := c.machine("a").Urgent()
		_, took := c.callsOf(func() {
			_, lockErr := hurried.Exclude(context.WithoutCancel(c.t.Context()))
			if _, err := hurried.Heads(c.t.Context()); !errors.Is(err, journal.ErrUnavailable) || !errors.Is(lockErr, journal.ErrUnavailable) {
				t.Errorf("they give %v, and %v", lockErr, err)
			}
		})
		if took > 5*time.Second {
			t.Errorf("they took %s", took)
		}
	})
}

func TestLocations(t *testing.T) {
	const local, refused = "a folder", "refused"
	for place, want := range map[string]string{
		"gs://team": "gs://team", "gs://team/": "gs://team", "gs://te.am_1//a//b c/": "gs://te.am_1/a/b c",
		"state": local, "./gs:/team": local, `C:\state`: local, "C://state": local, "/a/b://c": local,
		"gs://": refused, "gs:///a": refused, "gs:/team": refused, "gs:team": refused, "GS://team": refused, " gs://team": refused,
		"gs//team":  refused,
		"gs://Team": refused, "gs://team/../a": refused, "gs://team/a\nb": refused, "gs://team/" + strings.Repeat("a", 901): refused,
		"s3://team/a": refused, "https://storage.googleapis.com/team": refused, "file:///state": refused,
	} {
		location, err := ParseLocation(place)
		got := location.String()
		if !IsURL(place) {
			got = local
		} else if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%q is %s, want %s", place, got, want)
		}
	}
}
