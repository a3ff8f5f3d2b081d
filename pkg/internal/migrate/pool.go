package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/text"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

func (j *job) readPool(ctx context.Context, name string) (*fleet.Pool, error) {
	return within(ctx, j, func(ctx context.Context) (*fleet.Pool, error) { return j.cluster.GKE.Pool(ctx, name) })
}

func (j *job) runPool(ctx context.Context) (remark string, err error) {
	r, back := j.resource, j.direction == journal.Back
	old, err := j.readPool(ctx, r.Name)
	switch {
	case err != nil, old == nil && r.Pool.Retire && !back:
		return "", err
	case old == nil:
		return "", driftError("it no longer exists")
	case !old.Prototype.Settings.Equal(r.Before) || old.Prototype.MachineType != r.MachineType:
		return "", driftError("its settings or machine type differ")
	}
	if !r.Pool.SkipDrain {
		cluster, err := within(ctx, j, j.cluster.GKE.Cluster)
		if err == nil {
			err = j.cluster.Confirm(ctx, j.Cloud, cluster, old)
		}
		if err != nil {
			return "", err
		}
	}
	switch {
	case r.Pool.Retire:
		return "", j.retire(ctx)
	case back && r.Pool.SkipDrain:
		return "pool " + r.Copy + " is left in place", nil
	case back:
		return "pool " + r.Copy + " is drained, and left in place", j.shift(ctx, r.Copy, r.Name, r.Pool.Cordoned)
	}
	if err := j.createPool(ctx, old); err != nil || r.Pool.SkipDrain {
		return "", err
	}
	return "", j.shift(ctx, r.Name, r.Copy, nil)
}

// gkeStep has no request id: GKE takes none, so its requests are made safe to repeat.
func (j *job) gkeStep(name journal.StepName, pool string, send func(context.Context) (fleet.Operation, error), shows func(*fleet.Pool) bool) step {
	return step{
		name: name, detail: pool, await: j.cluster.GKE.Wait,
		send: func(ctx context.Context, _ string) (fleet.Operation, error) { return send(ctx) },
		took: func(ctx context.Context) (bool, error) {
			read, err := j.cluster.GKE.Pool(ctx, pool)
			return err == nil && shows(read), err
		},
	}
}

func (j *job) createPool(ctx context.Context, old *fleet.Pool) error {
	r := j.resource
	create := func(ctx context.Context) (fleet.Operation, error) {
		return j.cluster.GKE.CopyPool(ctx, old, r.Copy, r.After, r.Pool.Size)
	}
	if err := j.ensure(ctx, j.gkeStep(journal.CreatePool, r.Copy, create, func(p *fleet.Pool) bool { return p != nil })); err != nil {
		return err
	}
	deadline := time.Now().Add(j.stepTimeout())
	for pauses := wire.NewBackoff(time.Second); ; {
		switch made, err := j.readPool(ctx, r.Copy); {
		case err != nil:
			return err
		case made == nil || !made.Prototype.Settings.Equal(r.After):
			return fmt.Errorf("pool %s does not read back with (%s)", r.Copy, r.After.Affinities)
		case made.Status == "RUNNING":
			return nil
		case made.Status != "PROVISIONING" && made.Status != "RECONCILING", time.Now().After(deadline), wire.Sleep(ctx, pauses.NextBackOff()) != nil:
			return fmt.Errorf("pool %s is %s, so the old one is left alone. %s", r.Copy, made.Status, made.Message)
		}
	}
}

func (j *job) setAutoscaling(ctx context.Context, pool string, autoscaling json.RawMessage) error {
	send := func(ctx context.Context) (fleet.Operation, error) {
		return j.cluster.GKE.SetAutoscaling(ctx, pool, autoscaling)
	}
	return j.ensure(ctx, j.gkeStep(journal.SetAutoscaling, pool, send, func(p *fleet.Pool) bool { return p == nil || (p.Autoscaling == nil) == (autoscaling == nil) }))
}

// kubectl journals a command that is over by the time it returns.
func (j *job) kubectl(ctx context.Context, name journal.StepName, detail string, command func(context.Context) error) error {
	if reason := j.haltReason(); reason != "" {
		return errors.New(reason)
	}
	// The grace lets kubectl's own timeout come first, with its account of what is stuck.
	return j.perform(ctx, step{name: name, detail: detail, grace: 30 * time.Second, send: func(ctx context.Context, _ string) (fleet.Operation, error) {
		return fleet.Operation{Done: true, Failure: command(ctx)}, nil
	}})
}

// setCordon changes the pool's nodes that need it, and returns them all as they then are.
func (j *job) setCordon(ctx context.Context, pool string, cordoned bool, except []string) ([]fleet.KubeNode, error) {
	nodes, err := j.cluster.Kube.Nodes(ctx, pool)
	var names []string
	for _, node := range nodes {
		if node.Cordoned != cordoned && !slices.Contains(except, node.Name) {
			names = append(names, node.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return nodes, err
	}
	name := map[bool]journal.StepName{true: journal.Cordon, false: journal.Uncordon}[cordoned]
	if err := j.kubectl(ctx, name, pool, func(ctx context.Context) error { return j.cluster.Kube.SetCordon(ctx, names, cordoned) }); err != nil {
		return nil, err
	}
	return j.cluster.Kube.Nodes(ctx, pool)
}

// open uncordons a pool, and waits until it can take workloads: its VMs may be
// running before Kubernetes has them as ready nodes.
func (j *job) open(ctx context.Context, pool string, stayCordoned []string) error {
	deadline := time.Now().Add(j.stepTimeout())
	for pauses := wire.NewBackoff(500 * time.Millisecond); ; {
		nodes, err := j.setCordon(ctx, pool, false, stayCordoned)
		if err != nil || slices.ContainsFunc(nodes, func(n fleet.KubeNode) bool { return n.Ready && !n.Cordoned }) {
			return err
		}
		if len(nodes) == 0 {
			if idle, err := j.scaledToZero(ctx, pool); err != nil || idle {
				return err
			}
		}
		if reason := j.haltReason(); reason != "" {
			return errors.New(reason)
		}
		// Waiting cannot help when every node is to stay cordoned.
		closed := len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n fleet.KubeNode) bool { return !n.Cordoned })
		if closed || time.Now().After(deadline) || wire.Sleep(ctx, min(pauses.NextBackOff(), time.Until(deadline))) != nil {
			return fmt.Errorf("no node of pool %s is ready for workloads", pool)
		}
	}
}

// scaledToZero reports whether a pool is meant to have no nodes: it has no VMs,
// and either grows when Pods need it to or was planned empty.
func (j *job) scaledToZero(ctx context.Context, name string) (bool, error) {
	pool, err := j.readPool(ctx, name)
	if err != nil {
		return false, err
	}
	if pool == nil {
		return false, fmt.Errorf("pool %s no longer exists", name)
	}
	for _, manager := range pool.Managers {
		members, err := within(ctx, j, func(ctx context.Context) ([]fleet.Ref, error) {
			return j.Cloud.Members(ctx, manager.Part("projects"), manager)
		})
		if err != nil || len(members) > 0 {
			return false, err
		}
	}
	return pool.Autoscaling != nil || j.resource.Pool.Size == 0, nil
}

// shift opens one pool to workloads, and drains the other into it.
func (j *job) shift(ctx context.Context, from, to string, stayCordoned []string) error {
	if own := j.resource.Pool.Autoscaling; own != nil {
		if err := j.setAutoscaling(ctx, to, own); err != nil {
			return err
		}
	}
	if err := j.open(ctx, to, stayCordoned); err != nil {
		return fmt.Errorf("pool %s is not drained: %w", from, err)
	}
	if err := j.setAutoscaling(ctx, from, nil); err != nil {
		return err
	}
	// New nodes have been known to appear even with autoscaling off, so each
	// round lists the pool again.
	for drained := map[string]bool{}; ; {
		nodes, err := j.setCordon(ctx, from, true, nil)
		next := slices.IndexFunc(nodes, func(n fleet.KubeNode) bool { return len(n.Pods) > 0 })
		if err != nil || next < 0 {
			return err
		}
		node := nodes[next]
		if drained[node.Name] {
			return fmt.Errorf("%s came back to node %s after it was drained", text.List(fleet.PodNames(nodes[next:next+1], nil), 10), node.Name)
		}
		if drained[node.Name] = true; !j.Deadline.IsZero() && time.Now().After(j.Deadline) {
			return errors.New("the deadline has passed")
		}
		if err := j.drain(ctx, from, node.Name); err != nil {
			return err
		}
	}
}

func (j *job) drain(ctx context.Context, pool, node string) error {
	failure := j.kubectl(ctx, journal.Drain, node, func(ctx context.Context) error { return j.cluster.Kube.Drain(ctx, node, j.stepTimeout()) })
	if failure == nil {
		return nil
	}
	nodes, _ := j.cluster.Kube.Nodes(ctx, pool)
	if stuck := fleet.PodNames(slices.DeleteFunc(nodes, func(n fleet.KubeNode) bool { return n.Name != node }), nil); len(stuck) > 0 {
		return fmt.Errorf("node %s still has %s: %w", node, text.List(stuck, 10), failure)
	}
	return failure
}

// retire cordons first, so that nothing can arrive between the last look and the deletion.
func (j *job) retire(ctx context.Context) error {
	name := j.resource.Name
	nodes, err := j.setCordon(ctx, name, true, nil)
	if err != nil {
		return err
	}
	if pods := fleet.PodNames(nodes, nil); len(pods) > 0 {
		return fmt.Errorf("workloads have arrived on the pool, which is cordoned and not deleted: %s", text.List(pods, 10))
	}
	send := func(ctx context.Context) (fleet.Operation, error) { return j.cluster.GKE.DeletePool(ctx, name) }
	return j.ensure(ctx, j.gkeStep(journal.DeletePool, name, send, func(p *fleet.Pool) bool { return p == nil }))
}
