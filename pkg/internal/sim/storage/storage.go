// Package storage simulates the objects of Cloud Storage's JSON API: their
// generations, the conditions on them, and the limit on writes to one name.
package storage

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	storageapi "google.golang.org/api/storage/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const largestPage = 1000

// Service holds the buckets.
type Service struct {
	core    *core.Server
	buckets map[string]*bucket
	// generation is the latest that any object has had.
	generation int64
}

type bucket struct {
	objects map[string]*object
	// names are those of the objects, sorted.
	names []string
	// written has when each name was last written to or deleted.
	written map[string]time.Time
}

type object struct {
	resource *storageapi.Object
	content  []byte
}

// New adds Cloud Storage to a server, with these buckets, all empty.
func New(server *core.Server, buckets []string) *Service {
	s := &Service{core: server, buckets: map[string]*bucket{}}
	for _, name := range buckets {
		s.buckets[name] = &bucket{objects: map[string]*object{}, written: map[string]time.Time{}}
	}
	server.Register(core.API{
		Name: "storage", Title: "Cloud Storage", Root: "/storage/v1/",
		Latency: server.Timing.Storage, ClockAhead: server.Behaviour.StorageClockAhead,
		Routes: []core.Route{
			core.Post("objects.insert", "/upload/storage/v1/b/{bucket}/o", core.On(s.bucketOf, s.insert)).Needs("objects.create"),
			core.Get("objects.list", "/storage/v1/b/{bucket}/o", core.On(s.bucketOf, s.list)),
			core.Get("objects.get", "/storage/v1/b/{bucket}/o/{object}", s.get),
			core.Delete("objects.delete", "/storage/v1/b/{bucket}/o/{object}", s.delete),
		},
	})
	return s
}

// Objects returns the contents of a bucket's objects whose names begin with a prefix, by name.
func (s *Service) Objects(bucketName, prefix string) map[string][]byte {
	s.core.Lock()
	defer s.core.Unlock()
	contents := map[string][]byte{}
	for name, o := range cmp.Or(s.buckets[bucketName], &bucket{}).objects {
		if strings.HasPrefix(name, prefix) {
			contents[name] = o.content
		}
	}
	return contents
}

// DeleteObjects deletes a bucket's objects whose names begin with a prefix.
func (s *Service) DeleteObjects(bucketName, prefix string) {
	s.core.Lock()
	defer s.core.Unlock()
	b := s.buckets[bucketName]
	maps.DeleteFunc(b.objects, func(name string, _ *object) bool { return strings.HasPrefix(name, prefix) })
	maps.DeleteFunc(b.written, func(name string, _ time.Time) bool { return strings.HasPrefix(name, prefix) })
	b.names = slices.Sorted(maps.Keys(b.objects))
}

var (
	errNoBucket  = core.Refuse(http.StatusNotFound, "notFound", "", "The specified bucket does not exist.")
	errCondition = core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "",
		"At least one of the pre-conditions you specified did not hold.")
)

func (s *Service) bucketOf(r *core.Request) (*bucket, error) {
	if b := s.buckets[r.PathValue("bucket")]; b != nil {
		return b, nil
	}
	return nil, errNoBucket
}

func (s *Service) objectOf(r *core.Request) (*bucket, *object, error) {
	b, err := s.bucketOf(r)
	if err != nil {
		return nil, nil, err
	}
	o := b.objects[r.PathValue("object")]
	if o == nil {
		return nil, nil, core.Refuse(http.StatusNotFound, "notFound", "", "No such object: "+r.PathValue("bucket")+"/"+r.PathValue("object"))
	}
	return b, o, nil
}

// checkCondition holds an object, which is nil if there is none, to the request's ifGenerationMatch.
func checkCondition(r *core.Request, o *object) error {
	generation := "0"
	if o != nil {
		generation = strconv.FormatInt(o.resource.Generation, 10)
	}
	if r.Query.Has("ifGenerationMatch") && r.Query.Get("ifGenerationMatch") != generation {
		return errCondition
	}
	return nil
}

// admitWrite checks the condition and the rate, and counts the write if it may go ahead.
func (s *Service) admitWrite(r *core.Request, b *bucket, name string) error {
	last, wasWritten := b.written[name]
	tooSoon := wasWritten && s.core.Now().Sub(last) < time.Second
	unmet := checkCondition(r, b.objects[name])
	if tooSoon && (unmet == nil || s.core.Behaviour.ThrottleBeforeConditions) {
		return core.Refuse(http.StatusTooManyRequests, "rateLimitExceeded", "", fmt.Sprintf(
			"The object %s/%s exceeded the rate limit for object mutation operations (create, update, and delete).", r.PathValue("bucket"), name))
	}
	if unmet == nil {
		b.written[name] = s.core.Now()
	}
	return unmet
}

func (s *Service) insert(r *core.Request, b *bucket) (any, error) {
	o, err := readUpload(r)
	if err != nil {
		return nil, err
	}
	name := o.resource.Name
	if err := s.admitWrite(r, b, name); err != nil {
		return nil, err
	}
	at, exists := slices.BinarySearch(b.names, name)
	if exists && !s.core.Permitted(r, "storage.objects.delete") {
		return nil, core.Refuse(http.StatusForbidden, "forbidden", "", "The caller does not have storage.objects.delete access to the object.")
	}
	if !exists {
		b.names = slices.Insert(b.names, at, name)
	}
	now := s.core.Now().Add(s.core.Behaviour.StorageClockAhead)
	s.generation = max(s.generation+1, now.UnixMicro())
	stamp := now.UTC().Format("2006-01-02T15:04:05.000Z")
	o.resource.Kind, o.resource.Bucket, o.resource.Size = "storage#object", r.PathValue("bucket"), uint64(len(o.content))
	o.resource.Generation, o.resource.Metageneration, o.resource.TimeCreated, o.resource.Updated = s.generation, 1, stamp, stamp
	o.resource.ForceSendFields = []string{"Size"}
	b.objects[name] = o
	return o.resource, nil
}

func (s *Service) get(r *core.Request) (any, error) {
	_, o, err := s.objectOf(r)
	if err == nil {
		err = checkCondition(r, o)
	}
	switch {
	case err != nil:
		return nil, err
	case r.Query.Get("alt") == "media":
		return core.Media{Type: cmp.Or(o.resource.ContentType, "application/octet-stream"), Content: o.content}, nil
	}
	return o.resource, nil
}

func (s *Service) delete(r *core.Request) (any, error) {
	b, o, err := s.objectOf(r)
	if err == nil {
		err = s.admitWrite(r, b, o.resource.Name)
	}
	if err != nil {
		return nil, err
	}
	delete(b.objects, o.resource.Name)
	at, _ := slices.BinarySearch(b.names, o.resource.Name)
	b.names = slices.Delete(b.names, at, at+1)
	return core.Media{}, nil
}

// list's page token is the next name to look at.
func (s *Service) list(r *core.Request, b *bucket) (any, error) {
	prefix, delimiter := r.Query.Get("prefix"), r.Query.Get("delimiter")
	asked, _ := strconv.Atoi(r.Query.Get("maxResults"))
	size := min(cmp.Or(max(asked, 0), largestPage), cmp.Or(s.core.Behaviour.PageSize, largestPage), largestPage)
	from, _ := slices.BinarySearch(b.names, max(prefix, r.Query.Get("startOffset"), r.Query.Get("pageToken")))
	page := &storageapi.Objects{Kind: "storage#objects"}
	for _, name := range b.names[from:] {
		rest, matches := strings.CutPrefix(name, prefix)
		folder, _, isNested := strings.Cut(rest, delimiter)
		folder, isNested = prefix+folder+delimiter, isNested && delimiter != ""
		switch {
		case !matches:
			return page, nil
		case isNested && slices.Contains(page.Prefixes, folder):
		case len(page.Items)+len(page.Prefixes) == size:
			page.NextPageToken = name
			return page, nil
		case isNested:
			page.Prefixes = append(page.Prefixes, folder)
		default:
			page.Items = append(page.Items, b.objects[name].resource)
		}
	}
	return page, nil
}
