package transport

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"google.golang.org/api/googleapi"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
)

// This file calls the few methods for which a whole generated client would be too much to compile in.

// GetJSON reads one resource.
func (c Caller) GetJSON(ctx context.Context, url string) (json.RawMessage, error) {
	return Do(ctx, c, Call{Kind: Read}, plainRequest{client: c.HTTPClient(), method: http.MethodGet, url: url})
}

// ListJSON reads one page of a list, which has some of the fields or nothing but a token. A body, if there is one, is posted.
func (c Caller) ListJSON(ctx context.Context, url string, body json.RawMessage, fields ...string) (json.RawMessage, error) {
	request := plainRequest{client: c.HTTPClient(), method: http.MethodGet, url: url}
	if body != nil {
		request.method = http.MethodPost
	}
	page, err := Do(ctx, c, Call{Kind: List, Body: body}, request)
	if err != nil || len(page) > longestRefusal {
		return page, err
	}
	isKnown := func(name string) bool { return name == "nextPageToken" || slices.Contains(fields, name) }
	if filled := filledFields(page); len(filled) > 0 && !slices.ContainsFunc(filled, isKnown) {
		return nil, noKnownField()
	}
	return page, nil
}

// PutJSON replaces one resource.
func (c Caller) PutJSON(ctx context.Context, intent Intent, url string, body rawjson.Object) (json.RawMessage, error) {
	return Send(ctx, c, intent, plainRequest{client: c.HTTPClient(), method: http.MethodPut, url: url}, body)
}

// plainRequest is a Request. Its body comes from the Call.
type plainRequest struct {
	ctx         context.Context
	client      *http.Client
	method, url string
}

func (r plainRequest) Context(ctx context.Context) plainRequest {
	r.ctx = ctx
	return r
}

func (r plainRequest) Do(...googleapi.CallOption) (json.RawMessage, error) {
	request, err := http.NewRequestWithContext(r.ctx, r.method, r.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, err
	}
	return io.ReadAll(response.Body)
}
