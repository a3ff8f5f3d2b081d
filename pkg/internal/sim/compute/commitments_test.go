package compute_test

import (
	"fmt"
	"path"
	"slices"
	"testing"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestCommitmentsAreListedByProjectOverPages(t *testing.T) {
	simtest.InWorld(t, `
behaviour: {pageSize: 2}
denied: [{project: other, permission: compute.commitments.list}]
commitments:
- {name: a, cpus: 80, memoryGB: 320.25}
- {name: b, type: GENERAL_PURPOSE_E2, plan: THIRTY_SIX_MONTH, cpus: 4, memoryGB: 16, endsIn: 720h}
- {name: c, region: asia-east1, category: LICENSE, status: EXPIRED}
- {name: d, project: other, cpus: 2}
`, func(c *simtest.Cloud) {
		var got []string
		pages := 0
		list := c.API.RegionCommitments.AggregatedList
		c.OK(list(simtest.Project).Pages(c.T.Context(), func(page *computeapi.CommitmentAggregatedList) error {
			pages++
			for _, scope := range page.Items {
				for _, one := range scope.Commitments {
					line := fmt.Sprintf("%s %s %s %.13s %.13s",
						one.Name, path.Base(one.Region), one.Status, one.StartTimestamp, one.EndTimestamp)
					for _, resource := range one.Resources {
						line += fmt.Sprint(" ", resource.Type, "=", resource.Amount)
					}
					if one.LicenseResource != nil {
						line += " licence"
					}
					got = append(got, line)
				}
			}
			return nil
		}))
		slices.Sort(got)
		simtest.Equal(c, pages, 2)
		simtest.Equal(c, got, []string{
			"a us-central1 ACTIVE 1999-12-31T00 2000-12-31T00 VCPU=80 MEMORY=327936",
			"b us-central1 ACTIVE 1997-01-31T00 2000-01-31T00 VCPU=4 MEMORY=16384",
			"c asia-east1 EXPIRED 1998-12-31T00 1999-12-31T00 licence",
		})
		c.Refused(simtest.ErrorOf(list("other").Do()), "403 forbidden: Required 'compute.commitments.list'")
	})
}
