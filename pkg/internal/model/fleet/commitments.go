package fleet

import "time"

// Resources are what a commitment is for. Shared-core types count as parts of a vCPU.
type Resources struct {
	CPUs     float64 `json:"cpus"`
	MemoryGB float64 `json:"memoryGb"`
}

// Resources are the shape's vCPUs and memory.
func (s Shape) Resources() Resources { return Resources{float64(s.CPUs), float64(s.MemoryMB) / 1024} }

func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPUs + o.CPUs, r.MemoryGB + o.MemoryGB}
}

func (r Resources) Times(factor float64) Resources {
	return Resources{r.CPUs * factor, r.MemoryGB * factor}
}

// Within holds each amount between nothing and the limit's.
func (r Resources) Within(limit Resources) Resources {
	return Resources{max(0, min(r.CPUs, limit.CPUs)), max(0, min(r.MemoryGB, limit.MemoryGB))}
}

// CommitmentScope is what a resource commitment can cover, unless its billing account shares it among projects.
type CommitmentScope struct {
	Project, Region string
	// Series is m1 for m2 too, since one commitment serves both.
	Series string
}

// ScopeOfUse is the one in which a machine type or a node type is billed to a project.
func ScopeOfUse(at Ref, typeName string) CommitmentScope {
	scope := CommitmentScope{Project: at.Project, Region: at.Region(), Series: Series(typeName)}
	if scope.Series == "m2" {
		scope.Series = "m1"
	}
	return scope
}

// Commitment is a resource commitment that is in force, or about to be.
type Commitment struct {
	CommitmentScope
	Resources
	Name         string
	IsThreeYears bool
	Ends         time.Time
}

// ProjectCommitments has a project's commitments, and all that it uses now of what they could cover.
type ProjectCommitments struct {
	All  []Commitment
	Used map[CommitmentScope]Resources
}
