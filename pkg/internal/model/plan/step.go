package plan

import "slices"

// Step names one write.
type Step string

// The steps of a VM's move. Package change says when each is needed.
const (
	Reserve        Step = "reserveAddress"
	Stop           Step = "stop"
	SetPlatform    Step = "setMinCpuPlatform"
	SetMachineType Step = "setMachineType"
	SetScheduling  Step = "setScheduling"
	Start          Step = "start"
	MoveLive       Step = "update"
	SetLabels      Step = "setLabels"
)

// IsAside reports whether a VM's step changes neither its power state nor its settings.
func (s Step) IsAside() bool { return s == Reserve || s == SetLabels }

// The steps of a template's, managed group's or pool's move.
const (
	CopyTemplate   Step = "copyTemplate"
	BeginRoll      Step = "beginRoll"
	RecreateMember Step = "recreateMember"
	RestorePolicy  Step = "setTemplateAndPolicy"
	CreatePool     Step = "createPool"
	SetAutoscaling Step = "setAutoscaling"
	Cordon         Step = "cordon"
	Uncordon       Step = "uncordon"
	DrainNode      Step = "drain"
	DeletePool     Step = "deletePool"
)

// The steps of a node group's change.
const (
	CreateNodeTemplate Step = "createNodeTemplate"
	CreateNodeGroup    Step = "createNodeGroup"
	AddNodes           Step = "addNodes"
	SetMinNodes        Step = "setMinNodes"
	DeleteNodes        Step = "deleteNodes"
	DeleteNodeGroup    Step = "deleteNodeGroup"
	DeleteNodeTemplate Step = "deleteNodeTemplate"
)

// shownBy lists the steps that disrupt, with the actions that tell the user of each.
var shownBy = map[Step][]Action{
	Stop:            {Restart},
	MoveLive:        {Live},
	BeginRoll:       {Replace},
	RecreateMember:  {Replace},
	Cordon:          {Replace, Delete},
	DrainNode:       {Replace},
	DeletePool:      {Delete},
	DeleteNodes:     {Shrink, Delete},
	DeleteNodeGroup: {Delete},
}

// Disrupts reports whether the step takes something down, or may.
func (s Step) Disrupts() bool { return shownBy[s] != nil }

// Shows reports whether someone who approves the action has been told of the step.
func (a Action) Shows(step Step) bool { return !step.Disrupts() || slices.Contains(shownBy[step], a) }
