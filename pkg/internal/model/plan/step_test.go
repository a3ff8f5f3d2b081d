package plan

import "testing"

func TestNodesAreDeletedOnlyUnderAnActionThatShowsIt(t *testing.T) {
	for _, action := range []Action{None, Create, Grow, Empty, Restart} {
		if action.Shows(DeleteNodes) || action.Shows(DeleteNodeGroup) {
			t.Errorf("%s passes for a deletion", action)
		}
	}
	if !Shrink.Shows(DeleteNodes) || !Delete.Shows(DeleteNodeGroup) || Shrink.Shows(DeleteNodeGroup) {
		t.Error("shrink is to show the deletion of nodes alone, and delete that of their group")
	}
}
