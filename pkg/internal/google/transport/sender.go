package transport

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file tells Google's replies from those of whatever stands in between. A proxy's 404 says nothing about a VM.

// checkSender returns an error unless the reply has the form that Google gives to one of its status.
func checkSender(request *http.Request, call Call, response *http.Response, body []byte) error {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	var isGoogles bool
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		// Whoever asks for a slower pace gets it.
		isGoogles = true
	case response.StatusCode >= http.StatusMultipleChoices:
		isGoogles = isGooglesError(body)
	case request.URL.Query().Get("alt") == "media":
		isGoogles = mediaType != "text/html"
	case call.Kind == Write || call.Kind == Await || call.Kind == Read && request.Method == http.MethodGet:
		isGoogles = isResource(body)
	default:
		isGoogles = isObject(body)
	}
	if isGoogles {
		return nil
	}
	// The body is left out: it may be a whole page.
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if mediaType != "" {
		status += ", " + text.Line(mediaType)
	}
	return notGoogles(response.StatusCode, status)
}

func notGoogles(code int, status string) error {
	return &fleet.CallError{
		Status:  code,
		Class:   fleet.NotGoogles,
		Message: "the reply (" + status + ") is not Google's; a proxy or a firewall may be answering in its place",
	}
}

const longestRefusal = 4 << 10

func noKnownField() error {
	return notGoogles(http.StatusOK, "HTTP 200 OK, with none of the fields that were asked for")
}

// isForeign reports whether a reply says something, yet nothing that its type has a field for. It would pass for an empty list.
func isForeign[Reply any](body []byte, decoded Reply) bool {
	if len(body) > longestRefusal || !isObject(body) || gjson.GetBytes(body, "kind").Exists() {
		return false
	}
	understood, _ := json.Marshal(decoded)
	return isObject(understood) && len(filledFields(understood)) == 0 && len(filledFields(body)) > 0
}

// filledFields leaves out the id, which a list and a proxy's refusal may both have.
func filledFields(object []byte) (names []string) {
	for name, value := range gjson.ParseBytes(object).Map() {
		if name != "id" && !slices.Contains([]string{`""`, "null", "[]", "{}"}, value.Get("@ugly").Raw) {
			names = append(names, name)
		}
	}
	return names
}

func isGooglesError(body []byte) bool {
	failure := gjson.GetBytes(body, "error")
	return isObject(body) && failure.Get("code").Type == gjson.Number && (failure.Get("message").Exists() || failure.Get("errors").Exists())
}

// isResource reports whether a body is that of one resource or operation, which always says what it is.
func isResource(body []byte) bool {
	return isObject(body) && (gjson.GetBytes(body, "name").Exists() || gjson.GetBytes(body, "kind").Exists())
}

// isObject looks only at the beginning. Whoever decodes the rest finds out if that is cut short.
func isObject(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) }
