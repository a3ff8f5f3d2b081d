package fleet

import "errors"

// Class says what can be done about a failed call.
type Class string

const (
	// Refused is final: the request was understood and turned down.
	Refused   Class = "refused"
	NotFound  Class = "not-found"
	Exists    Class = "exists"
	Forbidden Class = "forbidden"
	// LacksScope means that the token does not cover the call, whatever the caller's roles.
	LacksScope   Class = "lacks-scope"
	APIDisabled  Class = "api-disabled"
	UnknownZone  Class = "unknown-zone"
	Stale        Class = "stale"
	Stockout     Class = "stockout"
	NotReady     Class = "not-ready"
	RateLimited  Class = "rate-limited"
	Unauthorized Class = "unauthorized"
	ServerFault  Class = "server-fault"
	// Vetoed means that the caller gave up on a write that had not been seen to be accepted.
	Vetoed Class = "vetoed"
	// NotGoogles means that something else answered, such as a proxy. That is no evidence of anything, and may pass.
	NotGoogles Class = "not-googles"
	// NoAnswer means that no whole reply arrived.
	NoAnswer Class = "no-answer"
)

// CallError is a failed call or operation.
type CallError struct {
	Class   Class
	Message string
	// Status is that of the reply, if there was one.
	Status int
	// MayHaveApplied is set when some attempt at a write got no clear answer.
	MayHaveApplied bool
	// ComputeDisabledIn is the id or number of the project, if the reply says that one has Compute Engine disabled.
	ComputeDisabledIn string
}

func (e *CallError) Error() string { return e.Message }

// ClassOf returns the class of a failed call, and "" for any other error.
func ClassOf(err error) Class {
	if call, ok := errors.AsType[*CallError](err); ok {
		return call.Class
	}
	return ""
}

// MayPass reports whether a call failed in a way that says nothing about the next.
func MayPass(err error) bool {
	class := ClassOf(err)
	return class == ServerFault || class == NoAnswer || class == NotGoogles || class == RateLimited
}

// UnlessNotFound drops the error of a read that found nothing.
func UnlessNotFound(err error) error {
	if ClassOf(err) == NotFound {
		return nil
	}
	return err
}

// MayHaveApplied reports whether a write that returned err could still take effect.
func MayHaveApplied(err error) bool {
	call, ok := errors.AsType[*CallError](err)
	return !ok || call.MayHaveApplied
}

// The roles that grant what the tool needs.
const (
	RoleViewer             = "roles/compute.viewer"
	RoleNodeViewer         = "roles/compute.soleTenantViewer"
	RoleAdmin              = "roles/compute.instanceAdmin.v1"
	RoleNodeAdmin          = "roles/compute.admin"
	RoleNetworkAdmin       = "roles/compute.publicIpAdmin"
	RoleServiceAccountUser = "roles/iam.serviceAccountUser"
	RoleMetricsViewer      = "roles/monitoring.viewer"
	RoleLogViewer          = "roles/logging.viewer"
	RoleBrowser            = "roles/browser"
	RoleKeyViewer          = "roles/cloudkms.viewer"
	RoleClusterViewer      = "roles/container.clusterViewer"
)

// Permission is an IAM permission.
type Permission string

// The permissions that moves use.
const (
	MayGet           Permission = "compute.instances.get"
	MayStop          Permission = "compute.instances.stop"
	MayStart         Permission = "compute.instances.start"
	MaySetScheduling Permission = "compute.instances.setScheduling"
	MaySetPlatform   Permission = "compute.instances.setMinCpuPlatform"
	MaySetType       Permission = "compute.instances.setMachineType"
	MayUpdate        Permission = "compute.instances.update"
	MaySetLabels     Permission = "compute.instances.setLabels"
)

// The permissions that buying and deleting nodes uses.
const (
	MayGetGroup       Permission = "compute.nodeGroups.get"
	MayCreateGroup    Permission = "compute.nodeGroups.create"
	MayAddNodes       Permission = "compute.nodeGroups.addNodes"
	MayUpdateGroup    Permission = "compute.nodeGroups.update"
	MayDeleteNodes    Permission = "compute.nodeGroups.deleteNodes"
	MayDeleteGroup    Permission = "compute.nodeGroups.delete"
	MayGetTemplate    Permission = "compute.nodeTemplates.get"
	MayCreateTemplate Permission = "compute.nodeTemplates.create"
)
