// Package gcs calls Cloud Storage for one bucket's objects. Each method makes one
// attempt, since only its caller knows how long a VM can wait. Every error is a *fleet.CallError.
package gcs

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Client is safe for concurrent use.
type Client struct {
	objects *storage.ObjectsService
	bucket  string
}

// New makes no call.
func New(ctx context.Context, endpoint string, client *http.Client, bucket string) (*Client, error) {
	api, err := storage.NewService(ctx, option.WithEndpoint(endpoint), option.WithHTTPClient(client), option.WithLogger(transport.Silent))
	if err != nil {
		return nil, err
	}
	return &Client{objects: api.Objects, bucket: bucket}, nil
}

// Object is what is known of an object without its content.
type Object struct {
	Name     string
	Size     int
	Metadata map[string]string
	// Created is by the server's clock.
	Created time.Time
	// Age is set in a listing. It is by the server's clock too, and errs on the young side.
	Age time.Duration
}

func objectOf(o *storage.Object) Object {
	created, _ := time.Parse(time.RFC3339, cmp.Or(o.TimeCreated, o.Updated))
	return Object{Name: o.Name, Size: int(o.Size), Metadata: o.Metadata, Created: created}
}

// Create writes an object unless its name is taken, which is an error of class fleet.Stale.
func (c *Client) Create(ctx context.Context, name, contentType string, metadata map[string]string, content []byte) (Object, error) {
	created, err := c.objects.Insert(c.bucket, &storage.Object{Name: name, Metadata: metadata, ContentType: contentType}).
		// Without a chunk size it is one request, and needs no buffer of 16 MiB.
		Media(bytes.NewReader(content), googleapi.ContentType(contentType), googleapi.ChunkSize(0)).
		IfGenerationMatch(0).Context(ctx).Do()
	if err != nil {
		return Object{}, transport.Classify(err)
	}
	return objectOf(created), nil
}

// Describe reads an object's metadata.
func (c *Client) Describe(ctx context.Context, name string) (Object, error) {
	found, err := c.objects.Get(c.bucket, name).Context(ctx).Do()
	if err != nil {
		return Object{}, transport.Classify(err)
	}
	return objectOf(found), nil
}

// Download reads an object's content.
func (c *Client) Download(ctx context.Context, name string) ([]byte, error) {
	response, err := c.objects.Get(c.bucket, name).Context(ctx).Download()
	if fleet.ClassOf(err) == fleet.NotGoogles {
		// Google refuses a download in plain text, as a proxy might. It explains itself in JSON when asked for the metadata.
		if _, refusal := c.Describe(ctx, name); refusal != nil {
			return nil, refusal
		}
	}
	if err != nil {
		return nil, transport.Classify(err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, transport.Classify(err)
	}
	return content, nil
}

// Query says which objects to list. They come in the order of their names.
type Query struct {
	Prefix string
	// From, if set, is the first name that may be listed.
	From string
	// OnlyFirst asks for no more than one.
	OnlyFirst bool
}

// Page lists some objects, and gives the token of the next page; "" after the last.
func (c *Client) Page(ctx context.Context, query Query, token string) (objects []Object, next string, err error) {
	request := c.objects.List(c.bucket).Prefix(query.Prefix).Fields("nextPageToken", "items(name,size,metadata,timeCreated,updated)")
	if query.From != "" {
		request.StartOffset(query.From)
	}
	if query.OnlyFirst {
		request.MaxResults(1)
	}
	if token != "" {
		request.PageToken(token)
	}
	began := time.Now()
	page, err := request.Context(ctx).Do()
	if err != nil {
		return nil, "", transport.Classify(err)
	}
	answered, err := http.ParseTime(page.Header.Get("Date"))
	if err != nil {
		answered = time.Now()
	}
	// The list may be as old as the request.
	asOf := answered.Add(-time.Since(began))
	for _, item := range page.Items {
		object := objectOf(item)
		object.Age = asOf.Sub(object.Created)
		objects = append(objects, object)
	}
	return objects, page.NextPageToken, nil
}
