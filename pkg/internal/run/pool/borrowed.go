package pool

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file borrows a pool's autoscaling and cordons, and gives them back.

// ownersAutoscaling is the pool's own if it is on, and otherwise whatever we turned off.
func (m *mover) ownersAutoscaling(pool *fleet.Pool) json.RawMessage {
	if pool.Autoscaling != nil {
		return pool.Autoscaling
	}
	return m.BorrowedSettings.Autoscaling[pool.Name]
}

func (m *mover) borrowAutoscaling(ctx context.Context, name string) error {
	var owners json.RawMessage
	step := m.gkeStep(plan.SetAutoscaling, name, func(p *fleet.Pool) bool {
		if p != nil {
			owners = m.ownersAutoscaling(p)
		}
		return p == nil || p.Autoscaling == nil
	})
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return m.cluster.GKE.SetAutoscaling(ctx, name, nil, intent)
	}
	return m.Ensure(ctx, step, func() {
		if owners != nil {
			m.BorrowedSettings.Autoscaling[name] = owners
			m.RecordBorrowed()
		}
	})
}

// giveAutoscalingBack leaves alone a pool whose owner has turned it on again.
func (m *mover) giveAutoscalingBack(ctx context.Context, name string) error {
	if m.BorrowedSettings.Autoscaling[name] == nil {
		return nil
	}
	var owners json.RawMessage
	step := m.gkeStep(plan.SetAutoscaling, name, func(p *fleet.Pool) bool {
		if p != nil {
			owners = m.ownersAutoscaling(p)
		}
		return p == nil || p.Autoscaling != nil
	})
	step.Rescues = true
	step.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return m.cluster.GKE.SetAutoscaling(ctx, name, owners, intent)
	}
	if err := m.Ensure(ctx, step, nil); err != nil {
		return err
	}
	delete(m.BorrowedSettings.Autoscaling, name)
	m.RecordBorrowed()
	return nil
}

// borrowCordons cordons all of a pool's nodes, and returns them as they then are.
func (m *mover) borrowCordons(ctx context.Context, pool string) ([]fleet.KubeNode, error) {
	nodes, err := m.cluster.Kube.Nodes(ctx, pool)
	open := uncordoned(nodes)
	if err != nil || len(open) == 0 {
		return nodes, err
	}
	owners, borrowed := m.BorrowedSettings.Cordons[pool]
	if !borrowed {
		owners = cordoned(nodes)
	}
	// A node that its owner has opened since is no longer theirs to keep closed.
	m.BorrowedSettings.Cordons[pool] = slices.DeleteFunc(slices.Clone(owners), func(node string) bool { return slices.Contains(open, node) })
	m.RecordBorrowed()
	return m.setCordon(ctx, pool, open, true)
}

func (m *mover) giveCordonsBack(ctx context.Context, pool string) error {
	owners, borrowed := m.BorrowedSettings.Cordons[pool]
	if !borrowed {
		return nil
	}
	nodes, err := m.cluster.Kube.Nodes(ctx, pool)
	if err != nil {
		return err
	}
	ours := slices.DeleteFunc(cordoned(nodes), func(node string) bool { return slices.Contains(owners, node) })
	if _, err := m.setCordon(ctx, pool, ours, false); err != nil {
		return err
	}
	delete(m.BorrowedSettings.Cordons, pool)
	m.RecordBorrowed()
	return nil
}

// presumeCopyWasDrained takes a copy that is wholly cordoned, when no journal here knows
// of the move, for the work of a rollback whose journal is elsewhere.
func (m *mover) presumeCopyWasDrained(ctx context.Context, old *fleet.Pool) error {
	name := m.Planned.Copy
	madeByThisRun := slices.ContainsFunc(m.Track().Steps, func(s journal.Step) bool { return s.Name == plan.CreatePool })
	if madeByThisRun || m.Track().BorrowedSettings != nil || m.History.HasWorkedOn(m.Subject) {
		return nil
	}
	nodes, err := m.cluster.Kube.Nodes(ctx, name)
	if err != nil || !allCordoned(nodes) {
		return err
	}
	m.BorrowedSettings.Cordons[name] = nil
	if owners := m.ownersAutoscaling(old); owners != nil && m.BorrowedSettings.Autoscaling[name] == nil {
		m.BorrowedSettings.Autoscaling[name] = owners
	}
	m.RecordBorrowed()
	return nil
}

func allCordoned(nodes []fleet.KubeNode) bool { return len(nodes) > 0 && len(uncordoned(nodes)) == 0 }

func cordoned(nodes []fleet.KubeNode) []string   { return namesWhere(nodes, true) }
func uncordoned(nodes []fleet.KubeNode) []string { return namesWhere(nodes, false) }

func namesWhere(nodes []fleet.KubeNode, isCordoned bool) (names []string) {
	for _, node := range nodes {
		if node.Cordoned == isCordoned {
			names = append(names, node.Name)
		}
	}
	return names
}
