package gce

import (
	"regexp"
	"strings"
	"testing"
)

// Google matches the pattern against the whole name.
func TestANameFilterMatchesOnlyItsOwnNames(t *testing.T) {
	for rest, want := range map[string]string{"": "db a.b", ".*": "db db-1 a.b"} {
		pattern := strings.Trim(strings.TrimPrefix(nameFilter([]string{"db", "a.b"}, rest), "name eq "), "'")
		var matched []string
		for _, name := range []string{"db", "db-1", "old-db", "a.b", "axb"} {
			if regexp.MustCompile("^(?:" + pattern + ")$").MatchString(name) {
				matched = append(matched, name)
			}
		}
		if got := strings.Join(matched, " "); got != want {
			t.Errorf("followed by %q, it matches %q, want %q", rest, got, want)
		}
	}
}
