package compute

import (
	"cmp"
	"errors"
	"math"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// CommitmentPlan is the length of a commitment's term.
type CommitmentPlan string

// The plans.
const (
	TwelveMonths    CommitmentPlan = "TWELVE_MONTH"
	ThirtySixMonths CommitmentPlan = "THIRTY_SIX_MONTH"
)

// CommitmentStatus says whether a commitment is in force.
type CommitmentStatus string

// The statuses of a commitment.
const (
	CommitmentActive       CommitmentStatus = "ACTIVE"
	CommitmentNotYetActive CommitmentStatus = "NOT_YET_ACTIVE"
	CommitmentCreating     CommitmentStatus = "CREATING"
	CommitmentExpired      CommitmentStatus = "EXPIRED"
	CommitmentCancelled    CommitmentStatus = "CANCELLED"
)

// CommitmentCategory says what a commitment buys.
type CommitmentCategory string

// The categories.
const (
	MachineCommitment CommitmentCategory = "MACHINE"
	LicenseCommitment CommitmentCategory = "LICENSE"
)

// Commitment describes a committed use discount.
type Commitment struct {
	Project string `yaml:"project"`
	Region  string `yaml:"region"`
	Name    string `yaml:"name"`
	// Type, Plan, Status and Category default to GENERAL_PURPOSE_N2, TwelveMonths, CommitmentActive and MachineCommitment.
	Type     string             `yaml:"type"`
	Plan     CommitmentPlan     `yaml:"plan"`
	Status   CommitmentStatus   `yaml:"status"`
	Category CommitmentCategory `yaml:"category"`
	CPUs     int                `yaml:"cpus"`
	MemoryGB float64            `yaml:"memoryGB"`
	// EndsIn counts from the server's creation, and is lengthened to a midnight of US Pacific time. It may be negative.
	// Without it the plan's term began today, or ended today if the commitment has expired.
	EndsIn time.Duration `yaml:"endsIn"`
}

func commitmentName(c *computeapi.Commitment) string { return c.Name }

func (spec Commitment) check() error {
	switch {
	case !core.NamePattern.MatchString(spec.Name):
		return core.ErrBadName
	case spec.CPUs < 0 || spec.MemoryGB < 0 || math.Mod(spec.MemoryGB, 0.25) != 0:
		return errors.New("cpus and memoryGB cannot be negative, and memory comes in steps of 0.25 GB")
	}
	return errors.Join(
		core.OneOf("plan", spec.Plan, TwelveMonths, ThirtySixMonths),
		core.OneOf("status", spec.Status,
			CommitmentActive, CommitmentNotYetActive, CommitmentCreating, CommitmentExpired, CommitmentCancelled),
		core.OneOf("category", spec.Category, MachineCommitment, LicenseCommitment),
	)
}

func (s *Service) addCommitment(spec Commitment) error {
	spec.Plan, spec.Status = cmp.Or(spec.Plan, TwelveMonths), cmp.Or(spec.Status, CommitmentActive)
	spec.Type, spec.Category = cmp.Or(spec.Type, "GENERAL_PURPOSE_N2"), cmp.Or(spec.Category, MachineCommitment)
	if err := spec.check(); err != nil {
		return err
	}
	region := s.region(spec.Project, spec.Region)
	path := region.Path + "/commitments/" + spec.Name
	if _, taken := core.FindSorted(region.commitments, commitmentName, spec.Name); taken {
		return core.AlreadyExists(path)
	}
	start, end := spec.term(s.core.Now())
	shown := &computeapi.Commitment{
		Kind: "compute#commitment", Id: s.core.IDOf(path), Name: spec.Name, SelfLink: Link(path), Region: Link(region.Path),
		Type: spec.Type, Plan: string(spec.Plan), Status: string(spec.Status), Category: string(spec.Category),
		CreationTimestamp: Timestamp(start.AddDate(0, 0, -1)), StartTimestamp: Timestamp(start), EndTimestamp: Timestamp(end),
		ForceSendFields: []string{"AutoRenew"},
	}
	if spec.Category == LicenseCommitment {
		shown.LicenseResource = &computeapi.LicenseResourceCommitment{
			License: Link("projects/suse-sap-cloud/global/licenses/sles-sap-15"), Amount: 1, CoresPerLicense: "1-2",
		}
	} else {
		shown.Resources = []*computeapi.ResourceCommitment{
			{Type: "VCPU", Amount: int64(spec.CPUs)}, {Type: "MEMORY", Amount: int64(spec.MemoryGB * 1024)},
		}
	}
	region.commitments = core.InsertSorted(region.commitments, commitmentName, shown)
	s.commitmentRegions = append(s.commitmentRegions, region.Name)
	return nil
}

func (spec Commitment) term(now time.Time) (start, end time.Time) {
	years := 1
	if spec.Plan == ThirtySixMonths {
		years = 3
	}
	latestStart := lastMidnight(now)
	if spec.Status == CommitmentNotYetActive || spec.Status == CommitmentCreating {
		latestStart = latestStart.AddDate(0, 0, 1)
	}
	switch {
	case spec.EndsIn > 0:
		end = lastMidnight(now.Add(spec.EndsIn-time.Nanosecond)).AddDate(0, 0, 1)
	case spec.EndsIn < 0 || spec.Status == CommitmentExpired:
		end = lastMidnight(now.Add(spec.EndsIn))
	default:
		end = latestStart.AddDate(years, 0, 0)
	}
	// A term that ends later than its plan allows has been extended.
	return earlier(end.AddDate(-years, 0, 0), latestStart), end
}

func lastMidnight(t time.Time) time.Time {
	year, month, day := t.In(pacific).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, pacific)
}

func (s *Service) aggregateCommitments(r *core.Request) (any, error) {
	commitments := collection[*computeapi.Commitment]{"commitmentList", commitmentName, func(c *computeapi.Commitment) any { return c }}
	regions := sortedSet(s.regionNames(), s.commitmentRegions)
	return aggregateOver(s, r, "commitments", regions, func(region string) (collection[*computeapi.Commitment], []*computeapi.Commitment) {
		return commitments, s.region(r.Project, region).commitments
	})
}
