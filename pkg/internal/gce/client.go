// Package gce adapts Google's compute/v1 client: inventory, writes and operations.
package gce

import (
	"context"
	"encoding/json"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/budget"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// DefaultEndpoint is Google's own Compute API.
const DefaultEndpoint = "https://compute.googleapis.com/compute/v1/"

// Client is safe for concurrent use.
type Client struct {
	wire.Caller
	KMS KMS
	// PoolOf reads, from GKE, the pool that a VM serves. One that does not exist is nil.
	PoolOf func(ctx context.Context, project string, node fleet.GKENode) (*fleet.Pool, error)
	api    *compute.Service
}

// New returns a client for the endpoint, which must end in a slash.
func New(ctx context.Context, endpoint string, transport *wire.Transport) (*Client, error) {
	api, err := compute.NewService(ctx,
		option.WithEndpoint(endpoint), option.WithHTTPClient(transport.HTTPClient()), option.WithLogger(wire.Silent))
	if err != nil {
		return nil, err
	}
	return &Client{Caller: wire.Caller{Transport: transport}, api: api}, nil
}

// WithPatience returns a client on the same transport that tries each call for that long.
func (c *Client) WithPatience(patience time.Duration) *Client {
	patient := *c
	patient.Patience = patience
	return &patient
}

// WithPromise returns a client on the same transport for which the calls of one move are kept.
func (c *Client) WithPromise(need budget.Need) *Client {
	promised := *c
	promised.Caller = c.Promised(need)
	return &promised
}

func get[R wire.Request[R, Reply], Reply any](ctx context.Context, c *Client, request R) (Reply, error) {
	return getRaw(ctx, c, request, nil)
}

// getRaw is get that also keeps the reply's JSON.
func getRaw[R wire.Request[R, Reply], Reply any](ctx context.Context, c *Client, request R, body *json.RawMessage) (Reply, error) {
	return wire.Do(ctx, c.Caller, wire.Call{Kind: wire.Read, Reply: body}, request)
}

type pagedRequest[Self, Page any] interface {
	Context(context.Context) Self
	Do(...googleapi.CallOption) (Page, error)
	MaxResults(int64) Self
	PageToken(string) Self
}

// eachPage retries page by page, which the generated Pages method cannot. use
// returns the next page's token.
func eachPage[R pagedRequest[R, Page], Page any](ctx context.Context, c *Client, request R, use func(Page) string) error {
	return eachRawPage(ctx, c, request, nil, use)
}

// eachRawPage is eachPage that also keeps each page's JSON while use runs.
func eachRawPage[R pagedRequest[R, Page], Page any](
	ctx context.Context, c *Client, request R, body *json.RawMessage, use func(Page) string,
) error {
	const pageSize = 500
	request = request.MaxResults(pageSize)
	for {
		page, err := wire.Do(ctx, c.Caller, wire.Call{Kind: wire.List, Reply: body}, request)
		if err != nil {
			return err
		}
		token := use(page)
		if token == "" {
			return nil
		}
		request = request.PageToken(token)
	}
}
