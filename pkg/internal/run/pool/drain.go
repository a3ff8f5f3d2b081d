package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

// shift opens one pool to workloads, and drains the other into it.
func (m *mover) shift(ctx context.Context, from, to string) error {
	if err := m.open(ctx, to); err != nil {
		return fmt.Errorf("pool %s is not drained: %w", from, err)
	}
	err := m.empty(ctx, from)
	_, closed := m.BorrowedSettings.Cordons[from]
	if err != nil && closed && !engine.IsUnknown(err) && !resource.IsDrift(err) {
		return fmt.Errorf("%w; pool %s stays cordoned, with its autoscaling off, until the run is resumed or rolled back", err, from)
	}
	return err
}

// open gives a pool back what was borrowed from it, and waits until it can take
// workloads: its VMs may be running before Kubernetes has them as ready nodes.
func (m *mover) open(ctx context.Context, pool string) error {
	if err := m.giveAutoscalingBack(ctx, pool); err != nil {
		return err
	}
	if err := m.giveCordonsBack(ctx, pool); err != nil {
		return err
	}
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Within: m.StepTimeout()}) {
		nodes, err := m.cluster.Kube.Nodes(ctx, pool)
		if err != nil || slices.ContainsFunc(nodes, func(n fleet.KubeNode) bool { return n.Ready && !n.Cordoned }) {
			return err
		}
		if len(nodes) == 0 {
			if idle, err := m.scaledToZero(ctx, pool); err != nil || idle {
				return err
			}
		}
		if err := m.MayGoOn(ctx); err != nil {
			return err
		}
		// Waiting cannot help when its owner has cordoned every node.
		if allCordoned(nodes) {
			break
		}
	}
	return engine.Because(journal.Stalled, "no node of pool %s is ready for workloads", pool)
}

// scaledToZero reports whether a pool is meant to have no nodes: it has no VMs,
// and either grows when Pods need it to or was planned empty.
func (m *mover) scaledToZero(ctx context.Context, name string) (bool, error) {
	pool, err := m.cluster.GKE.Pool(ctx, name)
	if err != nil {
		return false, err
	}
	if pool == nil {
		return false, fmt.Errorf("pool %s no longer exists", name)
	}
	for _, manager := range pool.Managers {
		members, err := m.Compute.Members(ctx, manager.Part("projects"), manager)
		if err != nil || len(members) > 0 {
			return false, err
		}
	}
	return pool.Autoscaling != nil || m.Planned.Pool.Size == 0, nil
}

func (m *mover) empty(ctx context.Context, pool string) error {
	if err := m.borrowAutoscaling(ctx, pool); err != nil {
		return err
	}
	// New nodes have been known to appear even with autoscaling off, so each
	// round lists the pool again.
	drained := map[string]bool{}
	for {
		nodes, err := m.borrowCordons(ctx, pool)
		next := slices.IndexFunc(nodes, func(n fleet.KubeNode) bool { return len(n.Pods) > 0 })
		if err != nil || next < 0 {
			return err
		}
		node := nodes[next].Name
		if drained[node] {
			return engine.Because(journal.Stalled, "%s came back to node %s after it was drained", text.List(podsOn(nodes, node), 10), node)
		}
		drained[node] = true
		if err := m.drain(ctx, pool, node); err != nil {
			return err
		}
	}
}

func podsOn(nodes []fleet.KubeNode, node string) []string {
	return fleet.PodNames(slices.DeleteFunc(slices.Clone(nodes), func(n fleet.KubeNode) bool { return n.Name != node }), nil)
}

func (m *mover) drain(ctx context.Context, pool, node string) error {
	failure := m.kubectl(ctx, plan.DrainNode, node, func(ctx context.Context) error { return m.cluster.Kube.Drain(ctx, node, m.StepTimeout()) })
	if engine.CauseOf(failure) != journal.StepFailed {
		return failure
	}
	nodes, _ := m.cluster.Kube.Nodes(ctx, pool)
	if stuck := podsOn(nodes, node); len(stuck) > 0 {
		return engine.Because(journal.Stalled, "node %s still has %s: %w", node, text.List(stuck, 10), failure)
	}
	return failure
}

// setCordon changes the nodes named, and returns all of the pool's as they then are.
func (m *mover) setCordon(ctx context.Context, pool string, names []string, cordon bool) ([]fleet.KubeNode, error) {
	step := plan.Uncordon
	if cordon {
		step = plan.Cordon
	}
	if len(names) > 0 {
		command := func(ctx context.Context) error { return m.cluster.Kube.SetCordon(ctx, names, cordon) }
		if err := m.kubectl(ctx, step, pool, command); err != nil {
			return nil, err
		}
	}
	return m.cluster.Kube.Nodes(ctx, pool)
}

// kubectl journals a command that is over by the time it returns.
func (m *mover) kubectl(ctx context.Context, name plan.Step, detail string, command func(context.Context) error) error {
	// The grace lets kubectl's own timeout come first, with its account of what is stuck.
	step := engine.Step{Name: name, Detail: detail, Grace: 30 * time.Second, Rescues: name == plan.Uncordon}
	step.Send = func(ctx context.Context, _ transport.Intent) (fleet.Operation, error) {
		return fleet.Operation{Done: true, Failure: command(ctx)}, nil
	}
	return m.Perform(ctx, step)
}
