package transport

import (
	"bytes"
	"crypto/sha256"

	"github.com/google/uuid"
)

// This file makes the request ids of our writes. Google echoes an id in its operation,
// so one that can be recognised shows who stopped a VM even when the journal is lost.

// An id is a UUID of version 4 whose bytes from here on are a checksum of those before.
const checksumFrom = 10

// NewRequestID returns an id that has not been used before.
func NewRequestID() string {
	id := uuid.New()
	copy(id[checksumFrom:], checksum(id))
	return id.String()
}

// IsOurRequestID reports whether NewRequestID made the id.
func IsOurRequestID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && bytes.Equal(id[checksumFrom:], checksum(id))
}

func checksum(id uuid.UUID) []byte {
	sum := sha256.Sum256(append([]byte("soletenant"), id[:checksumFrom]...))
	return sum[:len(id)-checksumFrom]
}
