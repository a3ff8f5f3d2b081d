package inventory

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func TestAFailedReadIsExplainedOnce(t *testing.T) {
	denied := &fleet.CallError{Class: fleet.Forbidden, Message: "denied"}
	inner := Explain(denied, "list the node groups of", "acme", "a role")
	outer := Explain(inner, "read node group prod of", "acme", "a role")
	const want = "cannot list the node groups of project acme: denied (ask for a role)"
	if outer.Error() != want || fleet.ClassOf(outer) != fleet.Forbidden {
		t.Errorf("got %q of class %q, want %q", outer, fleet.ClassOf(outer), want)
	}
}
