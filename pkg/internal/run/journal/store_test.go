package journal

import (
	"testing"
	"time"
)

func TestANewRunSortsLastWhateverTheClocks(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, 0, 999_999 * time.Microsecond, 5 * time.Minute} {
		latest := newID(start.Add(ahead))
		if id := idAfter([]string{latest}, start); id <= latest {
			t.Errorf("after a clock that is %s ahead, %s follows %s", ahead, id, latest)
		}
	}
	// One machine with a wildly wrong clock must not date all later runs.
	if id := idAfter([]string{newID(start), newID(start.AddDate(1, 0, 0))}, start); id != newID(start.Add(time.Microsecond)) {
		t.Errorf("after a clock that is a year ahead comes %s", id)
	}
}
