// Package gce adapts Google's compute/v1 client: inventory, writes and operations.
package gce

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Client is safe for concurrent use.
type Client struct {
	transport.Caller
	KMS KMS
	// PoolOf reads, from GKE, the pool that a VM serves. One that does not exist is nil.
	PoolOf func(ctx context.Context, project string, node fleet.GKENode) (*fleet.Pool, error)
	// CPUUse reads, from Cloud Monitoring, what a project's VMs have used before a moment.
	CPUUse func(ctx context.Context, project string, now time.Time) (map[string]fleet.CPUUse, error)
	api    *compute.Service
}

// New returns a client for the endpoint, which must end in a slash.
func New(ctx context.Context, endpoint string, connection *transport.Transport) (*Client, error) {
	api, err := compute.NewService(ctx,
		option.WithEndpoint(endpoint), option.WithHTTPClient(connection.HTTPClient()), option.WithLogger(transport.Silent))
	if err != nil {
		return nil, err
	}
	return &Client{Caller: transport.Caller{Transport: connection}, api: api}, nil
}

// WithPatience returns a client on the same connection that tries each call for that long.
func (c *Client) WithPatience(patience time.Duration) *Client {
	patient := *c
	patient.Patience = patience
	return &patient
}

// Polling returns a client on the same connection that tries each call once.
func (c *Client) Polling() *Client {
	polling := c.WithPatience(0)
	polling.IsPolling = true
	return polling
}

// WithPromise returns a client on the same transport for which the calls of one move are kept.
func (c *Client) WithPromise(need budget.Need) *Client {
	promised := *c
	promised.Caller = c.Promised(need)
	return &promised
}

func get[R transport.Request[R, Reply], Reply any](ctx context.Context, c *Client, request R) (Reply, error) {
	return getRaw(ctx, c, request, nil)
}

// getRaw is get that also keeps the reply's JSON.
func getRaw[R transport.Request[R, Reply], Reply any](ctx context.Context, c *Client, request R, body *json.RawMessage) (Reply, error) {
	return transport.Do(ctx, c.Caller, transport.Call{Kind: transport.Read, Reply: body}, request)
}

type pagedRequest[Self, Page any] interface {
	transport.Request[Self, Page]
	MaxResults(int64) Self
	PageToken(string) Self
}

// eachPage retries page by page, which the generated Pages method cannot.
func eachPage[R pagedRequest[R, Page], Page any](ctx context.Context, c *Client, request R, use func(Page)) error {
	return eachRawPage(ctx, c, request, func(page Page, _ json.RawMessage) { use(page) })
}

// eachRawPage is eachPage that also gives each page's JSON.
func eachRawPage[R pagedRequest[R, Page], Page any](
	ctx context.Context, c *Client, request R, use func(Page, json.RawMessage),
) error {
	const pageSize = 500
	request = request.MaxResults(pageSize)
	for {
		var body json.RawMessage
		page, err := transport.Do(ctx, c.Caller, transport.Call{Kind: transport.List, Reply: &body}, request)
		if err != nil {
			return err
		}
		use(page, body)
		// The token comes from the JSON, since the generated page types share no method that gives it.
		token := gjson.GetBytes(body, "nextPageToken").Str
		if token == "" {
			return nil
		}
		request = request.PageToken(token)
	}
}
