package requestid

import (
	"testing"

	"github.com/google/uuid"
)

func TestOurIDsAreOrdinaryUUIDsThatWeRecognise(t *testing.T) {
	ours := New()
	if id, err := uuid.Parse(ours); err != nil || id.Version() != 4 || id.Variant() != uuid.RFC4122 || !IsOurs(ours) || ours == New() {
		t.Errorf("%s: %v", ours, err)
	}
	for _, other := range []string{"", "not an id", "5b3f0c1e-7a52-4d0b-9c11-2f6e8a4d7b90"} {
		if IsOurs(other) {
			t.Errorf("%q is taken for ours", other)
		}
	}
	// A later release has to recognise the ids of this one.
	if !IsOurs("5b3f0c1e-7a52-4d0b-9c11-a2b1fd0d6c08") {
		t.Error("the checksum has changed")
	}
}
