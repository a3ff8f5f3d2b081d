// Package wire carries calls to Google's APIs, and adds what the generated
// clients lack: retries, time limits, a call budget, and access to raw JSON.
package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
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
}

// Line is one process's connection to Google. It is safe for concurrent use.
type Line struct {
	Credentials  Credentials
	Transport    http.RoundTripper
	QuotaProject string
	UserAgent    string
	// Notice is told when a call has to be retried, and Debug of every request.
	Notice, Debug func(message string)

	mu     sync.Mutex
	budget budget
	// struggling counts the calls that are being retried, by whether they may wait.
	struggling   map[bool]int
	lastNotice   time.Time
	refusedSince time.Time
	renewable    bool
}

// HTTPClient returns a client to give to a generated API client.
func (l *Line) HTTPClient() *http.Client {
	return &http.Client{
		Transport: l,
		// A redirect would carry the token to a host that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type bodyKey struct{}
type replyKey struct{}

// WithBody makes calls under the context send this JSON instead of the generated
// struct's, which drops unknown fields and zero values.
func WithBody(ctx context.Context, body json.RawMessage) context.Context {
	return context.WithValue(ctx, bodyKey{}, body)
}

// WithReply makes calls under the context keep their last reply's JSON.
func WithReply(ctx context.Context, reply *json.RawMessage) context.Context {
	return context.WithValue(ctx, replyKey{}, reply)
}

// RoundTrip authorises one request, and reads its reply whole.
func (l *Line) RoundTrip(original *http.Request) (*http.Response, error) {
	ctx := original.Context()
	// Fetching a token may be a call of its own, which must not get our body.
	token, err := l.Credentials.Token(context.WithValue(context.WithValue(ctx, bodyKey{}, nil), replyKey{}, nil))
	if err != nil {
		l.noteCredentials(false, true)
		return nil, &fleet.CallError{Class: fleet.Unauthorized, Message: err.Error()}
	}
	request := original.Clone(ctx)
	request.Header.Set("Authorization", "Bearer "+token)
	// Google compresses replies only for agents that name gzip.
	request.Header.Set("User-Agent", l.UserAgent+" (gzip)")
	if l.QuotaProject != "" {
		request.Header.Set("X-Goog-User-Project", l.QuotaProject)
	}
	if body, replaced := ctx.Value(bodyKey{}).(json.RawMessage); replaced {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}

	began := time.Now()
	response, body, err := l.exchange(request)
	if l.Debug != nil {
		result := fmt.Sprint(err)
		if err == nil {
			result = fmt.Sprint(response.StatusCode)
		}
		l.Debug(fmt.Sprintf("%s %s: %s in %s", request.Method, request.URL.Redacted(), result, time.Since(began).Round(time.Millisecond)))
	}
	if err != nil {
		return nil, err
	}
	refused := response.StatusCode == http.StatusUnauthorized
	l.noteCredentials(!refused, refused && l.Credentials.Refused(token))
	if reply, wanted := ctx.Value(replyKey{}).(*json.RawMessage); wanted {
		*reply = body
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (l *Line) exchange(request *http.Request) (*http.Response, []byte, error) {
	response, err := l.Transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

func (l *Line) noteCredentials(accepted, renewable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewable = renewable
	if accepted {
		l.refusedSince = time.Time{}
	} else if l.refusedSince.IsZero() {
		l.refusedSince = time.Now()
	}
}

// NewTransport returns a transport that keeps a connection for each of many
// concurrent waits, and notices when one has died.
func NewTransport() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 1024
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 20 * time.Second}
	return transport
}
