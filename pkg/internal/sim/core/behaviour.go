package core

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Weighing says which spare capacity best fit keeps smallest.
type Weighing string

// The weighings. WeighSum adds the spare fractions of CPU and memory.
const (
	WeighCPU    Weighing = "cpu"
	WeighMemory Weighing = "memory"
	WeighSum    Weighing = "sum"
)

// HealthReport is what getHealth says of a VM that is not being probed.
type HealthReport string

// The reports. HealthStale keeps the last state until the probes would have changed it.
const (
	HealthOmitted   HealthReport = "omitted"
	HealthUnhealthy HealthReport = "unhealthy"
	HealthStateless HealthReport = "stateless"
	HealthStale     HealthReport = "stale"
	HealthHealthy   HealthReport = "healthy"
)

// BeyondEnd is the answer to a read that starts past the end of a serial port's output.
type BeyondEnd string

// The answers to such a read.
const (
	BeyondEndEmpty   BeyondEnd = "empty"
	BeyondEndRefused BeyondEnd = "refused"
)

// Behaviour chooses a side where Google's behaviour is not known, and sets the
// state of the service. The zero value is the likelier side of each.
type Behaviour struct {
	// ReplaceScheduling makes setScheduling reset omitted fields, not keep them.
	ReplaceScheduling bool `yaml:"replaceScheduling"`
	// RefuseZeroMinimum refuses "minNodeCpus": 0, which otherwise clears it.
	RefuseZeroMinimum bool `yaml:"refuseZeroMinimum"`
	// CheckMinimumAtStart lets setScheduling store an illegal minimum.
	CheckMinimumAtStart bool `yaml:"checkMinimumAtStart"`
	// AutomaticPlatform makes a cleared minCpuPlatform read "Automatic".
	AutomaticPlatform bool `yaml:"automaticPlatform"`
	// RefuseOutputOnly refuses the output-only fields of a new template, a new
	// pool or a group's patch, which are otherwise ignored.
	RefuseOutputOnly bool `yaml:"refuseOutputOnly"`
	// FillTemplateDefaults has a new template gain the defaults that its request left out.
	FillTemplateDefaults bool `yaml:"fillTemplateDefaults"`
	// RefuseNodeImageConfig refuses a new pool that has one, unless its image type is custom.
	RefuseNodeImageConfig bool `yaml:"refuseNodeImageConfig"`

	// Weighing defaults to WeighCPU.
	Weighing Weighing `yaml:"weighing"`
	// LastNodeWinsTies makes best fit take the last of equal nodes, not the first.
	LastNodeWinsTies bool `yaml:"lastNodeWinsTies"`
	// NotInNeedsLabel keeps NOT_IN from matching a node that lacks the key.
	NotInNeedsLabel bool `yaml:"notInNeedsLabel"`
	// RefuseSeveralGroups refuses an affinity that names several DEFAULT groups.
	RefuseSeveralGroups bool `yaml:"refuseSeveralGroups"`
	// RefuseSpecificReservation keeps a VM with such a reservation off the nodes.
	RefuseSpecificReservation bool `yaml:"refuseSpecificReservation"`
	// NoLiveScaleOut keeps a live move from triggering the autoscaler.
	NoLiveScaleOut bool `yaml:"noLiveScaleOut"`

	// LiveUpdateMoves has a change of affinities move a running VM to another node with room, although its own still matches.
	LiveUpdateMoves bool `yaml:"liveUpdateMoves"`
	// ScaleInAfter is how long an autoscaler in mode ON leaves a node empty. With zero it removes none.
	ScaleInAfter time.Duration `yaml:"scaleInAfter"`
	// ListStoppedVMs keeps a stopped VM among its last node's instances, though it takes no room.
	ListStoppedVMs bool `yaml:"listStoppedVMs"`
	// DoubledTotals doubles totalResources.guestCpus under overcommit.
	DoubledTotals bool `yaml:"doubledTotals"`
	// OmitMinNodeCpus reports no minNodeCpus for the VMs that do not set one.
	OmitMinNodeCpus bool `yaml:"omitMinNodeCpus"`
	// OmitConsumptionData leaves all three resource blocks out of listNodes.
	OmitConsumptionData bool `yaml:"omitConsumptionData"`
	// ShareByNumber lists a shared group's consumers by project number.
	ShareByNumber bool `yaml:"shareByNumber"`

	// RefuseWhileBusy answers "not ready" to a write that would otherwise queue.
	RefuseWhileBusy bool `yaml:"refuseWhileBusy"`
	// WaitReturnsAtOnce makes wait act as get.
	WaitReturnsAtOnce bool `yaml:"waitReturnsAtOnce"`
	// NoOperationList answers 404 to every list of operations.
	NoOperationList bool `yaml:"noOperationList"`
	// ReadLag makes reads of VMs lag behind their operations by this long.
	ReadLag time.Duration `yaml:"readLag"`
	// CheckTypeAtStart lets setMachineType store a type that the VM's disks or features rule out.
	CheckTypeAtStart bool `yaml:"checkTypeAtStart"`
	// KeysLackVersions has a VM name its disk's key without the version, which only the disk then shows.
	KeysLackVersions bool `yaml:"keysLackVersions"`
	// PartialAddNodes has an addNodes that meets a stockout keep half of its nodes.
	PartialAddNodes bool `yaml:"partialAddNodes"`
	// NodeDelay is how long a new node is CREATING once its operation has ended.
	NodeDelay time.Duration `yaml:"nodeDelay"`
	// TestNeedsAddress answers 404 to testIamPermissions on an address, node group or node template that does not exist.
	TestNeedsAddress bool `yaml:"testNeedsAddress"`
	// TestOfMissingIsEmpty answers that test with no permissions instead.
	TestOfMissingIsEmpty bool `yaml:"testOfMissingIsEmpty"`
	// IgnoreNameFilter lists every VM, whatever names a filter asks for, and RefuseNameFilter answers 400 instead.
	IgnoreNameFilter bool `yaml:"ignoreNameFilter"`
	RefuseNameFilter bool `yaml:"refuseNameFilter"`
	// PageSize caps pages below what the caller asks for.
	PageSize int `yaml:"pageSize"`

	// StoppedHealth is the report on a stopped VM. It defaults to HealthOmitted.
	StoppedHealth HealthReport `yaml:"stoppedHealth"`
	// UncheckedPoolHealth is the report on a member of a target pool without a check: HealthOmitted, the default, or HealthHealthy.
	UncheckedPoolHealth HealthReport `yaml:"uncheckedPoolHealth"`
	// HealthDelay makes the API report health as it was this long ago.
	HealthDelay time.Duration `yaml:"healthDelay"`
	// UnknownGroupHealth is the status of getHealth for a group or VM that is no backend: 400, the default, or 404.
	UnknownGroupHealth int `yaml:"unknownGroupHealth"`
	// RefuseHAPolicyHealth answers 400 to getHealth on a service with an haPolicy, which otherwise has no entries.
	RefuseHAPolicyHealth bool `yaml:"refuseHAPolicyHealth"`
	// PoolsDropDeletedVMs keeps a target pool's entries from outliving their VMs.
	PoolsDropDeletedVMs bool `yaml:"poolsDropDeletedVMs"`
	// AggregateNeedsRegional makes the aggregated list of backend services need regionBackendServices.list too.
	AggregateNeedsRegional bool `yaml:"aggregateNeedsRegional"`

	// SerialKeepsOldBoot has a start add to the serial output, and not reset it.
	SerialKeepsOldBoot bool `yaml:"serialKeepsOldBoot"`
	// SerialNotReadyAfterStart is how long the serial port of a started VM answers "not ready".
	SerialNotReadyAfterStart time.Duration `yaml:"serialNotReadyAfterStart"`
	// SerialSilentAfterStart is how long it shows nothing of the new boot, not even the firmware's banner.
	SerialSilentAfterStart time.Duration `yaml:"serialSilentAfterStart"`
	// SerialFailsWhileStopping answers 503, and not "not ready", for a VM that is STOPPING.
	SerialFailsWhileStopping bool `yaml:"serialFailsWhileStopping"`
	// SerialBeyondEnd defaults to BeyondEndEmpty.
	SerialBeyondEnd BeyondEnd `yaml:"serialBeyondEnd"`
	// SerialDisabled refuses every read of a serial port, as an organisation policy can.
	SerialDisabled bool `yaml:"serialDisabled"`
	// LabelsNeedStop refuses setLabels unless the VM is stopped.
	LabelsNeedStop bool `yaml:"labelsNeedStop"`

	// ThrottleBeforeConditions answers 429, not 412, to a second write of an object within a second.
	ThrottleBeforeConditions bool `yaml:"throttleBeforeConditions"`
	// StorageClockAhead sets Cloud Storage's clock apart from the caller's. It may be negative.
	StorageClockAhead time.Duration `yaml:"storageClockAhead"`

	// PartialMetrics adds executionErrors to every list of time series. No data is left out.
	PartialMetrics bool `yaml:"partialMetrics"`
	// EmptyLogPages is how many empty pages with a token come before each page of log entries.
	EmptyLogPages int `yaml:"emptyLogPages"`
	// PlacementsInOwnersLog logs a placement on a shared group in the group's project, and not in the VM's.
	PlacementsInOwnersLog bool `yaml:"placementsInOwnersLog"`
	// LiveMovesAreNotLogged leaves out the placement of a running VM that moves to another node.
	LiveMovesAreNotLogged bool `yaml:"liveMovesAreNotLogged"`

	// Unreachable zones answer 503 and are missing from aggregated lists.
	Unreachable []string `yaml:"unreachable"`
	// APIDisabled refuses every call as a project without the API does.
	APIDisabled bool `yaml:"apiDisabled"`
	// ComputeDisabledIn lists the projects in which Compute Engine alone does that.
	ComputeDisabledIn []string `yaml:"computeDisabledIn"`
	// DisabledConsumer is the project that such a refusal names, as when quota is charged to another. By default it is the request's.
	DisabledConsumer string `yaml:"disabledConsumer"`
	// DisabledLacksMetadata leaves the project to the message of such a refusal.
	DisabledLacksMetadata bool `yaml:"disabledLacksMetadata"`
}

func (b Behaviour) check() error {
	if allowed := []int{0, http.StatusBadRequest, http.StatusNotFound}; !slices.Contains(allowed, b.UnknownGroupHealth) {
		return fmt.Errorf("unknownGroupHealth %d is not one of %d", b.UnknownGroupHealth, allowed)
	}
	return errors.Join(
		OneOf("weighing", b.Weighing, "", WeighCPU, WeighMemory, WeighSum),
		OneOf("stoppedHealth", b.StoppedHealth, "", HealthOmitted, HealthUnhealthy, HealthStateless, HealthStale),
		OneOf("uncheckedPoolHealth", b.UncheckedPoolHealth, "", HealthOmitted, HealthHealthy),
		OneOf("serialBeyondEnd", b.SerialBeyondEnd, "", BeyondEndEmpty, BeyondEndRefused),
	)
}

// Timing says how long operations take.
type Timing struct {
	Stop          time.Duration `yaml:"stop"`
	SetScheduling time.Duration `yaml:"setScheduling"`
	Start         time.Duration `yaml:"start"`
	Update        time.Duration `yaml:"update"`
	Other         time.Duration `yaml:"other"`
	// Boot is how long a guest takes to boot once its VM is RUNNING, unless it has a time of its own.
	Boot time.Duration `yaml:"boot"`
	// Replace is how long a managed group takes to make a member, and GKE to
	// create or delete a pool. A group takes Stop to delete a member.
	Replace time.Duration `yaml:"replace"`
	// Storage is how long each call to Cloud Storage takes.
	Storage time.Duration `yaml:"storage"`
	// Call is how long each call to any other service takes.
	Call time.Duration `yaml:"call"`
	// Jitter is the most that is added to each operation, so that starts overtake each other.
	Jitter time.Duration `yaml:"jitter"`
}
