package sim

import (
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/container"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These names spare the rest of the project from importing the packages below.
// Each is documented where it is defined.

// The types that every service shares.
type (
	Behaviour = core.Behaviour
	Call      = core.Call
	Denied    = core.Denied
	Fault     = core.Fault
	FaultKind = core.FaultKind
	Phase     = core.Phase
	Tenancy   = core.Tenancy
	Timing    = core.Timing
	Weighing  = core.Weighing
)

// The values of FaultKind, Tenancy, Phase and Weighing.
const (
	InternalError      = core.InternalError
	Unavailable        = core.Unavailable
	TooManyRequests    = core.TooManyRequests
	RateLimit          = core.RateLimit
	Forbidden          = core.Forbidden
	Unauthenticated    = core.Unauthenticated
	NotReady           = core.NotReady
	BadRequest         = core.BadRequest
	NotFound           = core.NotFound
	LacksScope         = core.LacksScope
	QuotaExceeded      = core.QuotaExceeded
	OrgPolicy          = core.OrgPolicy
	QuotaProjectDenied = core.QuotaProjectDenied
	ProxyNotFound      = core.ProxyNotFound
	ProxyForbidden     = core.ProxyForbidden
	ProxySignIn        = core.ProxySignIn
	ProxyNull          = core.ProxyNull
	Reset              = core.Reset
	LostReply          = core.LostReply
	Truncated          = core.Truncated
	Hang               = core.Hang

	NoFeasibleNodes = core.NoFeasibleNodes
	Stockout        = core.Stockout
	OpInternalError = core.OpInternalError
	OpNotReady      = core.OpNotReady
	NoEffect        = core.NoEffect
	StartDies       = core.StartDies
	Slow            = core.Slow
	Queued          = core.Queued
	MemberFails     = core.MemberFails

	OnNode   = core.OnNode
	OnShared = core.OnShared

	Before = core.Before
	After  = core.After

	WeighCPU    = core.WeighCPU
	WeighMemory = core.WeighMemory
	WeighSum    = core.WeighSum
)

// The types of Compute Engine.
type (
	Affinity          = compute.Affinity
	DiskKey           = compute.DiskKey
	ExternalIP        = compute.ExternalIP
	Group             = compute.Group
	GroupPolicy       = compute.GroupPolicy
	History           = compute.History
	InstanceGroup     = compute.InstanceGroup
	License           = compute.License
	Maintenance       = compute.Maintenance
	ManagedGroup      = compute.ManagedGroup
	ManagedGroupState = compute.ManagedGroupState
	NodeGroupState    = compute.NodeGroupState
	Operator          = compute.Operator
	Outage            = compute.Outage
	Policy            = compute.Policy
	PolicyKind        = compute.PolicyKind
	Route             = compute.Route
	Shape             = compute.Shape
	Status            = compute.Status
	Template          = compute.Template
	Verb              = compute.Verb
	VM                = compute.VM
	VMState           = compute.VMState
)

// The constants of Compute Engine.
const (
	DefaultMachineType = compute.DefaultMachineType
	DefaultNodeType    = compute.DefaultNodeType

	Provisioning = compute.Provisioning
	Staging      = compute.Staging
	Running      = compute.Running
	PendingStop  = compute.PendingStop
	Stopping     = compute.Stopping
	Terminated   = compute.Terminated
	Suspended    = compute.Suspended

	Migrate   = compute.Migrate
	Terminate = compute.Terminate

	In    = compute.In
	NotIn = compute.NotIn

	GroupKey   = compute.GroupKey
	NodeKey    = compute.NodeKey
	ProjectKey = compute.ProjectKey

	CustomerKey = compute.CustomerKey
	KMSKey      = compute.KMSKey

	Ephemeral    = compute.Ephemeral
	Reserved     = compute.Reserved
	NoExternalIP = compute.NoExternalIP

	DefaultPolicy      = compute.DefaultPolicy
	RestartInPlace     = compute.RestartInPlace
	MigrateWithinGroup = compute.MigrateWithinGroup
	Organization       = compute.Organization

	PlacementPolicy = compute.PlacementPolicy
	SchedulePolicy  = compute.SchedulePolicy

	Even          = compute.Even
	Balanced      = compute.Balanced
	AnyShape      = compute.AnyShape
	AnySingleZone = compute.AnySingleZone

	Start = compute.Start
	Stop  = compute.Stop
)

// The types of GKE.
type (
	Cluster   = container.Cluster
	Pool      = container.Pool
	PoolState = container.PoolState
)

// DefaultClusterVersion is what a Cluster's empty Version stands for.
const DefaultClusterVersion = container.DefaultClusterVersion
