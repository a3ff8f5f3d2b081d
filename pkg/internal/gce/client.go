// Package gce adapts Google's compute/v1 client: inventory, writes and operations.
package gce

import (
	"context"
	"sync/atomic"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// DefaultEndpoint is Google's own Compute API.
const DefaultEndpoint = "https://compute.googleapis.com/compute/v1/"

// Client is safe for concurrent use.
type Client struct {
	*wire.Line
	api *compute.Service
	// waits and awaited count the calls of operations.wait, and the operations that they saw end.
	waits, awaited atomic.Int64
}

// New returns a client for the endpoint, which must end in a slash.
func New(ctx context.Context, endpoint string, line *wire.Line) (*Client, error) {
	api, err := compute.NewService(ctx, option.WithEndpoint(endpoint), option.WithHTTPClient(line.HTTPClient()), option.WithLogger(wire.Silent))
	if err != nil {
		return nil, err
	}
	return &Client{Line: line, api: api}, nil
}

func get[R wire.Request[R, Reply], Reply any](ctx context.Context, c *Client, request R) (Reply, error) {
	return wire.Do(ctx, c.Line, wire.Read, request)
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
	const pageSize = 500
	request = request.MaxResults(pageSize)
	for {
		page, err := wire.Do(ctx, c.Line, wire.List, request)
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
