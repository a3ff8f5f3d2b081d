package storage_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

// bucket is Google's generated client on a simulated bucket.
type bucket struct {
	t       *testing.T
	name    string
	objects *storage.ObjectsService
}

func inBucket(t *testing.T, world string, test func(b bucket)) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: testbed.Simulate(t, "buckets: [team]\n"+world).Transport()}
		api := simtest.Must(storage.NewService(t.Context(), option.WithEndpoint("http://localhost/storage/v1/"), option.WithHTTPClient(client)))
		test(bucket{t, "team", api.Objects})
	})
}

func (b bucket) write(name, content string, generation int64) (*storage.Object, error) {
	return b.objects.Insert(b.name, &storage.Object{Name: name}).Media(strings.NewReader(content)).IfGenerationMatch(generation).Do()
}

func (b bucket) read(name string) string {
	response, err := b.objects.Get(b.name, name).Download()
	if err != nil {
		b.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return string(simtest.Must(io.ReadAll(response.Body)))
}

func (b bucket) refused(err error, want string) {
	b.t.Helper()
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok || fmt.Sprint(refusal.Code, " ", refusal.Errors[0].Reason) != want {
		b.t.Errorf("got %v, want %s", err, want)
	}
}

func TestConditions(t *testing.T) {
	inBucket(t, "", func(b bucket) {
		first := simtest.Must(b.write("a/b", "first", 0))
		time.Sleep(time.Second)
		b.refused(simtest.ErrorOf(b.write("a/b", "again", 0)), "412 conditionNotMet")
		second := simtest.Must(b.write("a/b", "second", first.Generation))
		time.Sleep(time.Second)
		b.refused(simtest.ErrorOf(b.write("a/b", "stale", first.Generation)), "412 conditionNotMet")
		b.refused(b.objects.Delete(b.name, "a/b").IfGenerationMatch(first.Generation).Do(), "412 conditionNotMet")
		if content := b.read("a/b"); content != "second" {
			t.Errorf("it holds %q", content)
		}
		if err := b.objects.Delete(b.name, "a/b").IfGenerationMatch(second.Generation).Do(); err != nil {
			t.Error(err)
		}
		b.refused(simtest.ErrorOf(b.objects.Get(b.name, "a/b").Do()), "404 notFound")
	})
}

func TestOneWriteASecondToAName(t *testing.T) {
	for behaviour, toALoser := range map[string]string{"": "412 conditionNotMet", "throttleBeforeConditions: true": "429 rateLimitExceeded"} {
		inBucket(t, "behaviour: {"+behaviour+"}", func(b bucket) {
			first := simtest.Must(b.write("a", "", 0))
			simtest.Must(b.write("another", "", 0))
			time.Sleep(999 * time.Millisecond)
			b.refused(simtest.ErrorOf(b.write("a", "", first.Generation)), "429 rateLimitExceeded")
			b.refused(simtest.ErrorOf(b.write("a", "", 0)), toALoser)
			time.Sleep(time.Millisecond)
			simtest.Must(b.write("a", "", first.Generation))
		})
	}
}

func TestWhatIsRefused(t *testing.T) {
	inBucket(t, "denied: [{permission: storage.objects.delete}]", func(b bucket) {
		first := simtest.Must(b.write("a", "", 0))
		time.Sleep(time.Second)
		b.refused(simtest.ErrorOf(b.write("a", "", first.Generation)), "403 forbidden")
		b.refused(simtest.ErrorOf(b.write(strings.Repeat("n", 1025), "", 0)), "400 invalid")
		b.name = "missing"
		b.refused(simtest.ErrorOf(b.write("a", "", 0)), "404 notFound")
		b.refused(simtest.ErrorOf(b.objects.List(b.name).Do()), "404 notFound")
	})
}

func TestListing(t *testing.T) {
	inBucket(t, "behaviour: {pageSize: 2}", func(b bucket) {
		for _, name := range []string{"p/c", "q", "p/b/2", "p/a", "o", "p/b/1"} {
			simtest.Must(b.write(name, "", 0))
		}
		for want, request := range map[string]*storage.ObjectsListCall{
			"p/a p/b/1 | p/b/2 p/c |": b.objects.List(b.name).Prefix("p/"),
			"p/b/2 p/c |":             b.objects.List(b.name).Prefix("p/").StartOffset("p/b/2"),
			"p/a p/b/ | p/c |":        b.objects.List(b.name).Prefix("p/").Delimiter("/"),
			"p/b/1 | p/b/2 |":         b.objects.List(b.name).Prefix("p/b").MaxResults(1),
		} {
			var listed []string
			err := request.Pages(t.Context(), func(page *storage.Objects) error {
				for _, object := range page.Items {
					listed = append(listed, object.Name)
				}
				listed = append(append(listed, page.Prefixes...), "|")
				return nil
			})
			if got := strings.Join(listed, " "); err != nil || got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
	})
}
