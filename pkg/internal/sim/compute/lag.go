package compute

import (
	"encoding/json"
	"time"
)

// lagClock tells VMs how far their reads lag, and what time it is.
type lagClock struct {
	lag time.Duration
	now func() time.Time
}

// version is a VM as it was from one moment on.
type version struct {
	since   time.Time
	encoded json.RawMessage
}

// SetReadLag makes gets and lists of VMs show them as they were that long ago.
// Operations do not lag. A VM that is created or deleted shows so at once.
func (s *Service) SetReadLag(lag time.Duration) {
	s.core.Lock()
	defer s.core.Unlock()
	if s.lagClock.lag == 0 {
		for _, vm := range s.instances {
			vm.versions = []version{{encoded: vm.encoding()}}
		}
	}
	s.lagClock.lag = lag
}

func (vm *instance) keepVersion() {
	if vm.lagClock != nil && vm.lagClock.lag > 0 {
		vm.versions = append(vm.versions, version{vm.lagClock.now(), vm.encoding()})
	}
}

// asRead is the VM as a get or a list shows it.
func (vm *instance) asRead() json.RawMessage {
	if vm.lagClock.lag == 0 || len(vm.versions) == 0 {
		return vm.encoding()
	}
	shown := vm.lagClock.now().Add(-vm.lagClock.lag)
	for len(vm.versions) > 1 && !vm.versions[1].since.After(shown) {
		vm.versions = vm.versions[1:]
	}
	return vm.versions[0].encoded
}
