// Package conformance checks HTTP traffic against Google's discovery
// documents, so that a client and a simulator cannot agree on an API that does
// not exist. It is for tests: it runs the go command to find the documents.
//
// It checks paths, verbs, parameters, field names, types and enums. Fields
// whose names start with "future" pass unchecked, so that tests can use them
// as fields that the client does not know.
package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing/iotest"
)

// Checker holds the methods of one or more APIs. It is safe for concurrent use.
type Checker struct {
	methods []*method
}

// Load returns a Checker for compute/v1 and for any further APIs of the module
// google.golang.org/api, such as "container/v1". Each document is read once
// per process. The first call must be made with the working directory inside
// this module, and is best made from TestMain.
func Load(further ...string) (*Checker, error) {
	checker := &Checker{}
	for _, api := range append([]string{"compute/v1"}, further...) {
		methods, err := loadOnce(api)
		if err != nil {
			return nil, fmt.Errorf("loading the discovery document of %s: %w", api, err)
		}
		checker.methods = append(checker.methods, methods...)
	}
	return checker, nil
}

// Transport passes traffic through unchanged, and calls report, on the
// request's goroutine, for each request or reply that breaks the API.
func (c *Checker) Transport(next http.RoundTripper, report func(error)) http.RoundTripper {
	return &transport{c, next, report}
}

type transport struct {
	checker *Checker
	next    http.RoundTripper
	report  func(error)
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req, checkReply := t.checker.inspect(req, t.report)
	response, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	var body []byte
	var whole bool
	body, response.Body, whole = peek(response.Body)
	if whole && !isProxys(response.Header) {
		checkReply(response.StatusCode, body)
	}
	return response, nil
}

// Handler is Transport for the server's side. A reply that is aborted goes unchecked.
func (c *Checker) Handler(next http.Handler, report func(error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req, checkReply := c.inspect(req, report)
		tap := &tappedWriter{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(tap, req)
		if !isProxys(w.Header()) {
			checkReply(tap.status, tap.body.Bytes())
		}
	})
}

// isProxys reports whether a reply stands for a proxy's, which the documents do not describe.
func isProxys(header http.Header) bool { return header.Get("Via") != "" }

type tappedWriter struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (w *tappedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *tappedWriter) Write(data []byte) (int, error) {
	w.body.Write(data)
	return w.ResponseWriter.Write(data)
}

// Unwrap lets http.ResponseController flush.
func (w *tappedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// inspect checks a request, and returns a copy to send on and the check for its reply.
func (c *Checker) inspect(req *http.Request, report func(error)) (*http.Request, func(status int, body []byte)) {
	complain := func(side string, problems ...error) {
		if err := errors.Join(problems...); err != nil {
			report(fmt.Errorf("%s %s: %s: %w", req.Method, req.URL.Path, side, err))
		}
	}
	m, pathValues := c.find(req.Method, req.URL.EscapedPath())
	if m == nil {
		complain("request", errors.New("the API has no such method"))
		return req, func(int, []byte) {}
	}
	query := req.URL.Query()
	// The documents list alt=media as a property of the method, and not as a value of the parameter.
	downloads := m.SupportsMediaDownload && query.Get("alt") == "media"
	if downloads {
		query.Del("alt")
	}
	complain("request", m.checkParameters(pathValues, query)...)

	var body []byte
	whole := true
	if req.Body != nil && req.Body != http.NoBody {
		req = req.Clone(req.Context())
		body, req.Body, whole = peek(req.Body)
	}
	if whole && m.uploads {
		complain("request", m.checkUpload(req, body)...)
	} else if whole {
		complain("request", m.document.checkBody(m.Request, body)...)
	}
	return req, func(status int, body []byte) {
		if status >= http.StatusBadRequest {
			complain("reply", checkErrorBody(status, body))
		} else if !downloads {
			complain("reply", m.document.checkBody(m.Response, body)...)
		}
	}
}

// peek reads a body, and returns another that gives the same bytes and the same error.
func peek(body io.ReadCloser) (data []byte, replay io.ReadCloser, whole bool) {
	data, err := io.ReadAll(body)
	_ = body.Close()
	if err != nil {
		return data, io.NopCloser(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(err))), false
	}
	return data, io.NopCloser(bytes.NewReader(data)), true
}
