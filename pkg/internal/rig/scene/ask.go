package scene

import (
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/input/filter"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// Request is what a command is given. With no names and no filter, every VM is selected.
type Request struct {
	request.Selection
	Options     workflow.RunOptions
	Buy         *plan.Buying
	RetryFailed bool
	SpareNodes  int
	// Since is the period of an audit.
	Since time.Duration
}

// Selected gives each named VM what is wanted of all.
func (r Request) Selected() request.Selection {
	for i := range r.Rows {
		r.Rows[i].Want = r.Want
	}
	return r.Selection
}

// Ask adds to a request.
type Ask func(*Request)

// And asks for all of these. Any may be nil.
func And(asks ...Ask) Ask {
	return func(r *Request) {
		for _, ask := range asks {
			if ask != nil {
				ask(r)
			}
		}
	}
}

// A request that does not parse is a mistake in its test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Named selects VMs, whose names have spaces between them.
func Named(names string) Ask {
	return func(r *Request) {
		for name := range strings.FieldsSeq(names) {
			r.Rows = append(r.Rows, request.Row{Ref: must(request.ParseRef(name))})
		}
	}
}

// Filter selects by gcloud's filter language.
func Filter(expression string) Ask {
	return func(r *Request) { r.Filter = must(filter.Parse(expression)) }
}

// With asks of every VM what a batch file's column asks of one.
func With(column request.Column, value string) Ask {
	return func(r *Request) { must(r, request.SetOption(&r.Want, column, value)) }
}

// To names the target groups.
func To(groups string) Ask { return With(request.NodeGroup, groups) }

// Buying lets nodes be bought.
func Buying(buying plan.Buying) Ask { return func(r *Request) { r.Buy = &buying } }

// Parallel sets how many VMs may be in flight.
func Parallel(vms int) Ask {
	return func(r *Request) { r.Options.Pace.Parallel = &plan.Amount{Value: vms} }
}

// MaxFailures sets how many failures a run goes on after.
func MaxFailures(vms int) Ask {
	return func(r *Request) { r.Options.Pace.MaxFailures = &plan.Amount{Value: vms} }
}

// The requests that take no value. Partners and waves are in the labels "ha" and "wave".
var (
	NoCanary       Ask = func(r *Request) { r.Options.Pace.Canary = new(0) }
	SkipBlocked    Ask = func(r *Request) { r.Options.Pace.SkipBlocked = new(true) }
	RetryFailed    Ask = func(r *Request) { r.RetryFailed = true }
	AllowUnchecked Ask = func(r *Request) { r.Want.AllowUnchecked = true }
	ToSharedHosts  Ask = func(r *Request) { r.Want.SharedHosts = true }
	InWaves        Ask = func(r *Request) { r.WaveLabel = "wave" }
	WithPartners   Ask = func(r *Request) { r.HALabel = "ha" }
	Spread         Ask = func(r *Request) { r.HALabel, r.Want.Spread = "ha", true }
)
