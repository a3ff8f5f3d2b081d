//go:build peers

package peers

import (
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/filtertest"
)

func TestFilterSelectsWhatGcloudLists(t *testing.T) {
	t.Parallel()
	for _, c := range filtertest.Selections() {
		t.Run(c.Expression, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, filtertest.Fleet)
			theirs := strings.Fields(b.instances("list", "--format=value(name)", "--filter="+c.Expression))
			slices.Sort(theirs)
			if !slices.Equal(theirs, c.Names) {
				t.Errorf("the record is wrong; gcloud gives: %s -> %s", c.Expression, strings.Join(theirs, " "))
			}
			// The simulator ignores such a filter, so the comparison would prove nothing.
			for _, call := range b.Calls() {
				same(t, "the filter that gcloud left to the service", "", call.Query.Get("filter"))
			}

			if len(theirs) == 0 {
				// A refused filter exits 2 as well.
				if said := b.ours(2, "list", "--filter="+c.Expression).Stderr; strings.Contains(said, "gcloud topic filters") {
					t.Error(said)
				}
				return
			}
			var ours []string
			for _, vm := range b.ours(0, "list", "--format=json", "--filter="+c.Expression).Report(t).Instances {
				ours = append(ours, vm.Name)
			}
			slices.Sort(ours)
			same(t, "our selection against gcloud's", theirs, ours)
		})
	}
}
