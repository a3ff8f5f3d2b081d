package query

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const tokenLifetime = 24 * time.Hour

type token[Position any] struct {
	Request uint64
	Issued  time.Time
	Next    Position
}

// Token says where the next page begins. It is good only for the same request, which is given as any text without its token.
func Token[Position any](request string, now time.Time, next Position) string {
	return base64.RawURLEncoding.EncodeToString(jsondoc.Encode(token[Position]{core.Hash(request), now.UTC(), next}))
}

// ReadToken gives the zero Position for an empty token.
func ReadToken[Position any](request string, now time.Time, text string) (Position, error) {
	var t token[Position]
	if text == "" {
		return t.Next, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	switch {
	case err != nil || json.Unmarshal(data, &t) != nil:
		return t.Next, Invalid("The page token is not valid.")
	case t.Request != core.Hash(request):
		return t.Next, Invalid("The page token does not match the other parameters of the request.")
	case now.Sub(t.Issued) > tokenLifetime:
		return t.Next, Invalid("The page token has expired.")
	}
	return t.Next, nil
}
