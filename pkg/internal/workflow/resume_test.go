package workflow_test

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const threeHalves = "vms: [{name: vm, count: 3, machineType: n2-standard-32}]\n"

func TestResumeBuysNothingAfterARollback(t *testing.T) {
	t.Parallel()
	scene.Play(t, threeHalves+"faults: [{call: nodeGroups.insert, kind: stockout, times: 1}]", func(s *scene.Stage) {
		s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod"), scene.Parallel(10), scene.Buying(plan.Buying{NodeType: "n2-node-80-640", Limit: 2}))
		s.Do(workflow.AsAsked, scene.RollBack)
		s.Do(workflow.AsAsked, scene.Resume)
		s.HasGroups("")
	})
}
