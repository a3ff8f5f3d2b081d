package move_test

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

func TestMaintenanceThatOverlapsTheRunIsWarnedOf(t *testing.T) {
	t.Parallel()
	for startsIn, want := range map[string]string{"-1h": "node-maintenance?", "1m": "node-maintenance?", "48h": "", "-7h": ""} {
		world := "groups: [{name: prod, nodes: 2, maintenance: [{node: prod-2, startsIn: " + startsIn + "}]}]\nvms: [{name: a}, {name: off, status: TERMINATED}]"
		scene.Play(t, world, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Plan, scene.To("prod")).Found("a", want).Found("off", "")
			s.Do(workflow.AsAsked, scene.Plan, scene.With(request.Node, "prod-1")).Found("a", "")
		})
	}
}
