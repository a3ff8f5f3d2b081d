package core

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"testing/iotest"
)

func (r reply) describeIn(header http.Header) {
	header.Set("Content-Type", cmp.Or(r.contentType, "application/json; charset=UTF-8"))
	header.Set("Date", r.date.UTC().Format(http.TimeFormat))
	header.Set("Content-Length", strconv.Itoa(len(r.body)))
	if r.fromProxy {
		header.Set("Via", "1.1 proxy")
	}
}

// ServeHTTP answers over a real connection.
func (s *Server) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	answer := s.exchange(incoming)
	if answer.mishap == Reset || answer.mishap == LostReply {
		panic(http.ErrAbortHandler)
	}
	answer.describeIn(w.Header())
	w.WriteHeader(answer.status)
	// Errors are dropped: a client that has gone cannot be told.
	if answer.mishap == Truncated {
		_, _ = w.Write(answer.body[:len(answer.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(answer.body)
}

// Transport answers in memory, whatever the URL's host. Sockets would stop
// the virtual clock of testing/synctest.
func (s *Server) Transport() http.RoundTripper { return memoryTransport{s} }

type memoryTransport struct{ server *Server }

func (t memoryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	answer := t.server.exchange(req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	var body io.Reader = bytes.NewReader(answer.body)
	switch answer.mishap {
	case Reset:
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	case LostReply:
		return nil, io.EOF
	case Truncated:
		body = io.MultiReader(io.LimitReader(body, int64(len(answer.body)/2)), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	response := &http.Response{
		Status:        fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)),
		StatusCode:    answer.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{},
		Body:          io.NopCloser(body),
		ContentLength: int64(len(answer.body)),
		Request:       req,
	}
	answer.describeIn(response.Header)
	return response, nil
}
