package compute

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	serialBufferSize = 1_000_000
	serialPorts      = 4
)

func (s *Service) getSerialPortOutput(r *core.Request) (any, error) {
	vm := s.instances[r.Target]
	if vm == nil {
		return nil, core.NotFoundError(strings.TrimSuffix(r.Path, "/serialPort"))
	}
	port, err := strconv.Atoi(cmp.Or(r.Query.Get("port"), "1"))
	if err != nil || port < 1 || port > serialPorts {
		return nil, core.InvalidField("port", r.Query.Get("port"), "Must be between 1 and 4.")
	}
	start, err := strconv.Atoi(cmp.Or(r.Query.Get("start"), "0"))
	if err != nil {
		return nil, core.InvalidField("start", r.Query.Get("start"), "Must be a whole number.")
	}
	if err := s.checkSerialPortOpen(vm); err != nil {
		return nil, err
	}
	output := s.serialOutput(vm, port)
	if start > len(output) && s.core.Behaviour.SerialBeyondEnd == core.BeyondEndRefused {
		return nil, core.InvalidField("start", start, "Must not be beyond the end of the output.")
	}
	if start < 0 {
		start += len(output)
	}
	start = min(max(start, len(output)-serialBufferSize, 0), len(output))
	return &computeapi.SerialPortOutput{
		Kind: "compute#serialPortOutput", SelfLink: Link(vm.path + "/serialPortOutput"),
		Contents: strings.ReplaceAll(output[start:], rawByte, `\xff`), Start: int64(start), Next: int64(len(output)),
		ForceSendFields: []string{"Contents", "Start", "Next"},
	}, nil
}

func (s *Service) checkSerialPortOpen(vm *instance) error {
	switch behaviour := &s.core.Behaviour; {
	case behaviour.SerialDisabled:
		return core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
			"Constraint constraints/compute.disableInstanceDataAccessApis violated for project "+vm.zone.Project.Number+".")
	case vm.status() == Stopping && behaviour.SerialFailsWhileStopping:
		return core.ErrUnavailable
	case vm.status() != Running, s.sinceStart(vm) < behaviour.SerialNotReadyAfterStart:
		return core.NotReadyError(vm.path)
	}
	return nil
}

// sinceStart is for a VM that is running.
func (s *Service) sinceStart(vm *instance) time.Duration {
	return s.core.Now().Sub(vm.guest.powered[len(vm.guest.powered)-1].from)
}

// serialOutput is all that a running VM has printed on a port, including what has left the buffer.
func (s *Service) serialOutput(vm *instance, port int) string {
	boots := vm.guest.boots
	lastStart := len(boots) - 1
	for boots[lastStart].fromInside {
		lastStart--
	}
	first, end := lastStart, len(boots)
	if s.core.Behaviour.SerialKeepsOldBoot {
		first = 0
	}
	if s.sinceStart(vm) < s.core.Behaviour.SerialSilentAfterStart {
		end = lastStart
	}
	var output strings.Builder
	for _, b := range boots[first:end] {
		b.print(&output, vm.name, port, s.core.Now())
	}
	return output.String()
}
