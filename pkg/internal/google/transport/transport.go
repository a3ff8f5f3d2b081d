// Package transport carries calls to Google's APIs, and adds what the generated
// clients lack: retries, time limits, a call budget, and access to raw JSON.
package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Silent replaces the generated clients' logger, which an environment variable
// could otherwise make print whole bodies.
var Silent = slog.New(slog.DiscardHandler)

// Credentials supply access tokens.
type Credentials interface {
	Token(ctx context.Context) (string, error)
	// Refused drops a token that the server turned down, and reports whether
	// another could be had.
	Refused(token string) bool
	// EnsureValidFor returns an error if the token will expire within that time, and cannot be renewed.
	EnsureValidFor(ctx context.Context, needed time.Duration) error
}

// Transport is one process's connection to Google. It is safe for concurrent use.
type Transport struct {
	Credentials  Credentials
	Network      http.RoundTripper
	QuotaProject string
	UserAgent    string
	// Notice is told when a call has to be retried, and Debug of every request.
	Notice, Debug func(message string)
	// Called, if set, is told of each request that has ended.
	Called func()

	mu     sync.Mutex
	budget budget.Budget
	// hasWaited is set once the user has been told of a wait for the budget.
	hasWaited bool
	// retrying counts the calls that are being retried, and urgent those of them that may not wait.
	retrying, urgent int
	lastNotice       time.Time
	refusedSince     time.Time
	renewable        bool
}

// HTTPClient returns a client to give to a generated API client.
func (t *Transport) HTTPClient() *http.Client {
	return &http.Client{
		Transport: t,
		// A redirect would carry the token to a host that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// callKey carries a Call through the generated client, which has no other way
// to hand anything to its transport.
type callKey struct{}

// RoundTrip authorises one request, and reads its reply whole.
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	ctx := original.Context()
	call, _ := ctx.Value(callKey{}).(Call)
	token, err := t.Credentials.Token(ctx)
	if err != nil {
		t.noteCredentials(false, true)
		return nil, &fleet.CallError{Class: fleet.Unauthorized, Message: err.Error()}
	}
	request := original.Clone(ctx)
	request.Header.Set("Authorization", "Bearer "+token)
	// Google compresses replies only for agents that name gzip.
	request.Header.Set("User-Agent", t.UserAgent+" (gzip)")
	if t.QuotaProject != "" {
		request.Header.Set("X-Goog-User-Project", t.QuotaProject)
	}
	if body := call.Body; body != nil {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}

	began := time.Now()
	response, body, err := t.exchange(request)
	if t.Called != nil {
		t.Called()
	}
	if t.Debug != nil {
		result := fmt.Sprint(err)
		if err == nil {
			result = fmt.Sprint(response.StatusCode)
		}
		t.Debug(fmt.Sprintf("%s %s: %s in %s", request.Method, request.URL.Redacted(), result, time.Since(began).Round(time.Millisecond)))
	}
	if err == nil {
		err = checkSender(request, call, response, body)
	}
	if err != nil {
		return nil, err
	}
	refused := response.StatusCode == http.StatusUnauthorized
	t.noteCredentials(!refused, refused && t.Credentials.Refused(token))
	if call.Reply != nil {
		*call.Reply = body
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (t *Transport) exchange(request *http.Request) (*http.Response, []byte, error) {
	response, err := t.Network.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

func (t *Transport) noteCredentials(accepted, renewable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewable = renewable
	if accepted {
		t.refusedSince = time.Time{}
	} else if t.refusedSince.IsZero() {
		t.refusedSince = time.Now()
	}
}

// NewNetwork returns an HTTP transport that keeps a connection for each of many
// concurrent waits, and notices when one has died.
func NewNetwork() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 1024
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 20 * time.Second}
	return transport
}
