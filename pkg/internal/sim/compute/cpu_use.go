package compute

import (
	"cmp"
	"errors"
	"time"
)

const defaultDaysOfData = 42

// CPUUse describes a VM's daily load, in fractions of its vCPUs.
type CPUUse struct {
	Base float64 `yaml:"base"`
	// Peak is the load from 20 to 40 minutes past each peak hour.
	Peak float64 `yaml:"peak"`
	// PeakHour is the first of them, from 0 to 23 in UTC. PeakHours defaults to 1.
	PeakHour  int `yaml:"peakHour"`
	PeakHours int `yaml:"peakHours"`
	// Stagger is the hours added to PeakHour for each further VM of a Count.
	Stagger int `yaml:"stagger"`
	// Noise is the most that is added to Base. The amount is drawn for each VM and hour.
	Noise float64 `yaml:"noise"`
	// Days is how long the VM ran before the server's creation, whatever its status then. It defaults to 42.
	Days int `yaml:"days"`
}

// check accepts nil, as does staggered.
func (u *CPUUse) check() error {
	switch {
	case u == nil:
	case min(u.Base, u.Peak, u.Noise) < 0 || min(u.Stagger, u.Days) < 0:
		return errors.New("cpuUse has a negative value")
	case u.PeakHour < 0 || u.PeakHour > 23 || u.PeakHours < 0 || u.PeakHours > 24:
		return errors.New("cpuUse needs a peakHour from 0 to 23, and at most 24 peakHours")
	}
	return nil
}

// staggered is the use of the next VM of a Count.
func (u *CPUUse) staggered() *CPUUse {
	if u == nil {
		return nil
	}
	next := *u
	next.PeakHour = (u.PeakHour + u.Stagger) % 24
	return &next
}

// MeasuredVM is a VM that has a CPUUse. It outlives the VM, as metrics do.
type MeasuredVM struct {
	Key, Name, Zone string
	ID              uint64
	// Use has its defaults filled in.
	Use CPUUse

	vm        *instance
	made      time.Time
	withWorld bool
}

// Run is a time in which a VM was running.
type Run struct {
	From, To time.Time
}

func (s *Service) measure(vm *instance) {
	if vm.spec.CPUUse == nil {
		return
	}
	m := &MeasuredVM{
		Key: vm.key, Name: vm.name, Zone: vm.zone.Name, ID: vm.id, Use: *vm.spec.CPUUse,
		vm: vm, made: s.core.Now(), withWorld: !s.worldIsBuilt,
	}
	m.Use.PeakHours, m.Use.Days = cmp.Or(m.Use.PeakHours, 1), cmp.Or(m.Use.Days, defaultDaysOfData)
	project := vm.zone.Project.ID
	s.measuredByProject[project] = append(s.measuredByProject[project], m)
	s.measuredByKey[vm.key] = append(s.measuredByKey[vm.key], m)
}

// MeasuredIn lists a project's measured VMs. A new one goes last, and none is removed. The caller holds the lock.
func (s *Service) MeasuredIn(projectID string) []*MeasuredVM { return s.measuredByProject[projectID] }

// MeasuredAs lists the measured VMs that have had a key. The caller holds the lock.
func (s *Service) MeasuredAs(key string) []*MeasuredVM { return s.measuredByKey[key] }

// Runs lists the VM's runs until now, in order. The caller holds the lock.
func (m *MeasuredVM) Runs(now time.Time) []Run {
	var runs []Run
	if m.withWorld {
		runs = append(runs, Run{From: m.made.Add(-time.Duration(m.Use.Days) * 24 * time.Hour), To: m.made})
	}
	// The guest's record also covers the VMs that had the name before and afterwards.
	end := cmp.Or(m.vm.deletedAt, now)
	for _, powered := range m.vm.guest.powered {
		run := Run{From: later(powered.from, m.made), To: earlier(cmp.Or(powered.to, end), end)}
		if run.From.Before(run.To) {
			runs = append(runs, run)
		}
	}
	return runs
}
