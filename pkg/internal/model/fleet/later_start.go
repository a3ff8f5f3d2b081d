package fleet

// LaterStartKind says why a VM that is on no node will need room on one.
type LaterStartKind int

const (
	// ForStopped is a stopped VM's, which its owner may start at any time.
	ForStopped LaterStartKind = iota
	// ForDeferredWave is that of a VM whose wave has been approved and not yet applied.
	ForDeferredWave
	// ForMove is that of a VM which some run is moving, or may yet put back.
	ForMove
	// ForAutoscaler is that of a member which a managed group may add. Its Ref is the group's name in the member's zone.
	ForAutoscaler
)

// LaterStart is room that is spoken for, though nothing takes it yet.
type LaterStart struct {
	Ref
	Kind        LaterStartKind
	Shape       Shape
	MachineType string
	Affinities  Affinities
	// Run is set for a deferred wave of another run than the one that is planned for.
	Run string
	// Before has the affinities that the VM had when its move was planned.
	Before Affinities
}

// Describe names the later start in a sentence.
func (e LaterStart) Describe() string {
	switch {
	case e.Kind == ForAutoscaler:
		return "what the autoscaler of " + e.Name + " may add"
	case e.Kind == ForDeferredWave && e.Run != "":
		return e.Name + " (of a deferred wave of run " + e.Run + ")"
	case e.Kind == ForDeferredWave:
		return e.Name + " (of a deferred wave)"
	case e.Kind == ForStopped:
		return e.Name + " (stopped)"
	}
	return e.Name
}

// Suits reports whether some node of the group, if it were empty, would take the VM.
func (g *NodeGroup) Suits(e LaterStart) bool {
	isOtherSeries := g.NodeType != "" && e.MachineType != "" && Series(g.NodeType) != Series(e.MachineType)
	return g.MayHost(e.Ref, e.Affinities) && !isOtherSeries && (g.NodeType == "" || g.Size.Holds(e.Shape))
}
