package measured

import (
	"cmp"
	"math"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// tenant is a VM that will be on some node of a pool.
type tenant struct {
	// subject is nil unless its minimum may be chosen.
	subject       *plan.Subject
	cpus, minimum int
	// use is nil if it is not known. It is a share of measuredCPUs, which the VM had before any change of its type.
	use          fleet.CPUUse
	measuredCPUs int
	peak         float32
}

func newTenant(cpus, measuredCPUs int, use fleet.CPUUse) *tenant {
	t := &tenant{cpus: cpus, measuredCPUs: measuredCPUs, use: use}
	if use != nil {
		t.peak = slices.Max(use)
	}
	return t
}

// need is the vCPUs that it used in an hour, with the headroom. An hour with no data counts as its busiest.
func (t *tenant) need(hour int) float64 {
	if t.use == nil {
		return float64(t.cpus)
	}
	share := t.use[hour]
	if share < 0 {
		share = t.peak
	}
	return min(float64(t.cpus), headroom*float64(share)*float64(t.measuredCPUs))
}

// usualNeed is the mean over the hours that have data.
func (t *tenant) usualNeed() float64 {
	total, hours := 0.0, 0
	for hour, share := range t.use {
		if share >= 0 {
			total, hours = total+t.need(hour), hours+1
		}
	}
	return total / float64(hours)
}

// rounding keeps a need that is a whole number from passing for more.
const rounding = 1e-4

// reserve raises the minimum to at least so many vCPUs. It stays even, as Google demands.
func (t *tenant) reserve(cpus float64) {
	t.minimum = min(t.cpus, max(t.minimum, 2*int(math.Ceil(cpus/2-rounding))))
}

// pool is the VMs that may come to share a node.
type pool struct {
	tenants []*tenant
	groups  []*fleet.NodeGroup
	// nodeCPUs is 0 if no node is known.
	nodeCPUs int
	// loads is kept for its memory.
	loads []load
}

type load struct{ need, reserved float64 }

func (p *pool) add(t *tenant) {
	if t.minimum > 0 {
		p.tenants = append(p.tenants, t)
	}
}

func (p *pool) allowNode(cpus int) { p.nodeCPUs = min(cmp.Or(p.nodeCPUs, cpus), cpus) }

// raiseMinimums goes through the hours. Where a node could be short, the VMs that were busy then reserve ever more of their need.
// It reports whether that was enough, which it may not be where other VMs' minimums are too low.
func (p *pool) raiseMinimums() (isSafe bool) {
	isSafe = true
	for hour := range fleet.MeasuredDays * 24 {
		mayBeShort := p.mayBeShort(hour)
		for percent := 60; percent <= 100 && mayBeShort; percent += 10 {
			for _, t := range p.tenants {
				if t.subject != nil {
					t.reserve(t.need(hour) * float64(percent) / 100)
				}
			}
			mayBeShort = p.mayBeShort(hour)
		}
		isSafe = isSafe && !mayBeShort
	}
	return isSafe
}

// mayBeShort fills a node with the VMs that needed the most for what they reserve, the last of them in part. No real node is worse.
// VMs that would not fill a node are held to what they reserve together, since others may take the rest.
func (p *pool) mayBeShort(hour int) bool {
	p.loads = p.loads[:0]
	reserved, needsMore := 0.0, false
	for _, t := range p.tenants {
		l := load{t.need(hour), float64(t.minimum)}
		p.loads, reserved, needsMore = append(p.loads, l), reserved+l.reserved, needsMore || l.need > l.reserved+2*rounding
	}
	if !needsMore || p.nodeCPUs == 0 {
		return needsMore
	}
	slices.SortFunc(p.loads, func(a, b load) int { return cmp.Compare(b.need*a.reserved, a.need*b.reserved) })
	capacity := min(float64(p.nodeCPUs), reserved)
	left, needed := capacity, 0.0
	for _, l := range p.loads {
		taken := min(left, l.reserved)
		left, needed = left-taken, needed+l.need*taken/l.reserved
	}
	return needed > capacity+rounding
}
