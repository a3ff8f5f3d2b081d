package fleet

// This file has what shows whether a VM serves: its load balancers, and its boot.

// Probe is one question to a load balancer.
type Probe struct {
	// Service is a backend service, and Target one of its groups. For a target pool, Target is one VM.
	Service Link `json:"service"`
	Target  Link `json:"target"`
	// Check is the health check, whose timing says how long an answer can be out of date.
	Check Link `json:"healthCheck,omitempty"`
}

// Health counts each VM's healthy endpoints. A VM that is not listed has none.
type Health map[Ref]int

// BootStage is how far a guest's serial output shows that it has got.
type BootStage int

// The stages, in order. Journals store the numbers.
const (
	NoSignOfLife BootStage = iota
	// AgentStarted shows that the system is up, and no more.
	AgentStarted
	LoginOffered
	SystemStarted
	ScriptsFinished
)

// IsAnEnd reports whether some guests print nothing further as they boot.
func (s BootStage) IsAnEnd() bool { return s >= LoginOffered }

// Baseline is how a VM was before its stop, and so what to expect after its start. It holds no serial output.
type Baseline struct {
	Boot BootStage `json:"boot,omitempty"`
	// IsSilent is set if the whole of that boot's output was there, and showed no end.
	IsSilent bool `json:"silent,omitempty"`
	// OutputSum is a checksum, by which output that has outlived its boot is recognised.
	OutputSum uint32   `json:"outputSum,omitempty"`
	Served    []Served `json:"served,omitempty"`
}

// Served is what one load balancer said before a VM's stop.
type Served struct {
	// Service names it for people.
	Service string  `json:"service"`
	Probes  []Probe `json:"probes"`
	// Healthy counts the VM's healthy endpoints or, if FailsOver is set, the healthy members of its cluster.
	Healthy   int  `json:"healthy"`
	FailsOver bool `json:"failsOver,omitempty"`
	// TakenOut is set if the VM was healthy only until its pre-stop hook ran.
	TakenOut bool `json:"takenOut,omitempty"`
}

// HealthyIn is the count that Healthy stands for, in another reading.
func (s Served) HealthyIn(health Health, vm Ref) (count int) {
	if !s.FailsOver {
		return health[vm]
	}
	for _, endpoints := range health {
		count += min(1, endpoints)
	}
	return count
}

// HealthOf adds up the answers to some probes. The error is the first that failed.
func HealthOf(probes []Probe, answer func(Probe) Reading[Health]) (Health, error) {
	all := Health{}
	for _, probe := range probes {
		reading := answer(probe)
		if reading.Err != nil {
			return nil, reading.Err
		}
		for vm, endpoints := range reading.Value {
			all[vm] += endpoints
		}
	}
	return all, nil
}

// Or fills in what an earlier baseline had. A VM that has not come back from its last stop would otherwise be held to too little.
func (b Baseline) Or(earlier Baseline) Baseline {
	if earlier.Boot > b.Boot {
		b.Boot, b.IsSilent = earlier.Boot, earlier.IsSilent
	}
	if len(b.Served) < len(earlier.Served) {
		b.Served = earlier.Served
	}
	return b
}
