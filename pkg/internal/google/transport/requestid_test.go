package transport

import (
	"testing"

	"github.com/google/uuid"
)

func TestOurIDsAreOrdinaryUUIDsThatWeRecognise(t *testing.T) {
	ours := NewRequestID()
	if id, err := uuid.Parse(ours); err != nil || id.Version() != 4 || id.Variant() != uuid.RFC4122 || !IsOurRequestID(ours) || ours == NewRequestID() {
		t.Errorf("%s: %v", ours, err)
	}
	for _, other := range []string{"", "not an id", "5b3f0c1e-7a52-4d0b-9c11-2f6e8a4d7b90"} {
		if IsOurRequestID(other) {
			t.Errorf("%q is taken for ours", other)
		}
	}
	// A later release has to recognise the ids of this one.
	if !IsOurRequestID("5b3f0c1e-7a52-4d0b-9c11-a2b1fd0d6c08") {
		t.Error("the checksum has changed")
	}
}
