package plan

import "slices"

// The stages put new nodes before the VMs that need them, and drained nodes after the VMs that leave them.
const NodeStage, VMStage, DrainedStage = 0, 1, 2

// The clean-up stages follow all others, even after failures. The items of each are checked afresh when it begins.
const (
	// UnpinStage follows the deletion of nodes. Taking a pin off may move its VM again, but not to a node that has gone.
	UnpinStage = 100 + iota
	// EmptyCheckStage reads whether the nodes that still stand have ended empty.
	EmptyCheckStage
)

// CleanUpStages lists them in order.
var CleanUpStages = []int{UnpinStage, EmptyCheckStage}

// CleansUp reports whether the item is of a clean-up stage.
func (item Item) CleansUp() bool { return slices.Contains(CleanUpStages, item.Stage) }

// CleanUpItem is an item of a clean-up stage.
type CleanUpItem struct {
	Item
	// FollowsMove is set if it is needed only once its VM's move has put the pin on.
	FollowsMove bool
}

// CleanUp lists the items of a clean-up stage. The unpinning of a VM has the subject of its
// move, since the journal has to see all that is done to one VM in order.
func (p *Plan) CleanUp(stage int) (items []CleanUpItem) {
	for i := range p.Instances {
		if unpin := p.Instances[i].Unpin(); unpin != nil {
			items = append(items, CleanUpItem{Item: unpin.Item(), FollowsMove: !p.Instances[i].OnlyUnpins()})
		}
	}
	for i := range p.NodeGroups {
		items = append(items, CleanUpItem{Item: p.NodeGroups[i].Item()})
	}
	return slices.DeleteFunc(items, func(item CleanUpItem) bool { return item.Stage != stage })
}
