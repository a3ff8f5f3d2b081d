package fleet

import "slices"

// MeasuredDays is how far back a VM's use of its vCPUs is read.
const MeasuredDays = 30

// CPUUse has a VM's highest use in each of those hours, the latest first, as a share of its vCPUs. An hour with no data is negative.
type CPUUse []float32

// NewCPUUse has no data yet.
func NewCPUUse() CPUUse { return slices.Repeat(CPUUse{-1}, MeasuredDays*24) }
