package gce

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// seriesOfCommitments has the types whose names do not end in their series.
var seriesOfCommitments = map[string]string{
	"": "n1", "GENERAL_PURPOSE": "n1", "MEMORY_OPTIMIZED": "m1", "MEMORY_OPTIMIZED_M4_6TB": "m4",
	"COMPUTE_OPTIMIZED": "c2", "GRAPHICS_OPTIMIZED": "g2", "ACCELERATOR_OPTIMIZED": "a2",
}

// Commitments lists a project's commitments for vCPUs and memory that are paid for, or about to be.
func (c *Client) Commitments(ctx context.Context, project string) (commitments []fleet.Commitment, err error) {
	var unreachable []string
	err = eachPage(ctx, c, c.api.RegionCommitments.AggregatedList(project), func(page *compute.CommitmentAggregatedList) {
		unreachable = append(unreachable, page.Unreachables...)
		for scope, listed := range page.Items {
			for _, in := range listed.Commitments {
				if in.Category != "LICENSE" && slices.Contains([]string{"ACTIVE", "NOT_YET_ACTIVE", "CREATING"}, in.Status) {
					commitments = append(commitments, toCommitment(project, fleet.Link(scope).Name(), in))
				}
			}
		}
	})
	if err == nil && len(unreachable) > 0 {
		return nil, Unreachable("commitments", project, zoneNames(unreachable))
	}
	slices.SortFunc(commitments, func(a, b fleet.Commitment) int {
		return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name))
	})
	return commitments, err
}

func toCommitment(project, region string, in *compute.Commitment) fleet.Commitment {
	series := cmp.Or(seriesOfCommitments[in.Type], strings.ToLower(in.Type[strings.LastIndex(in.Type, "_")+1:]))
	commitment := fleet.Commitment{
		CommitmentScope: fleet.CommitmentScope{Project: project, Region: region, Series: series},
		Name:            in.Name, IsThreeYears: in.Plan == "THIRTY_SIX_MONTH",
	}
	commitment.Ends, _ = time.Parse(time.RFC3339, in.EndTimestamp)
	for _, resource := range in.Resources {
		switch resource.Type {
		case "VCPU":
			commitment.CPUs += float64(resource.Amount)
		case "MEMORY":
			commitment.MemoryGB += float64(resource.Amount) / 1024
		}
	}
	return commitment
}
