package compute

import (
	"slices"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	shortestRetry = 100 * time.Millisecond
	longestRetry  = time.Minute
	errorsKept    = 500
)

var errTooDisruptive = core.BadRequestError("The update needs the action REPLACE, which is more disruptive than allowed.")

func (m *manager) upToDate(mb *member) bool {
	return mb.template == m.template || mb.template == m.canary
}

func (m *manager) onTarget(mb *member) bool { return mb.staying() && m.upToDate(mb) }
func (m *manager) outdated(mb *member) bool { return mb.staying() && !m.upToDate(mb) }
func (mb *member) staying() bool            { return mb.action != deleting }
func (mb *member) available() bool          { return mb.action == idle && mb.running() }

// reached looks only at intentions, so it holds while the last VMs are still being made.
func (m *manager) reached() bool { return count(m.members, m.onTarget) >= m.targetSize() }

func (m *manager) stable() bool {
	return !slices.ContainsFunc(m.members, func(mb *member) bool { return mb.action != idle })
}

// reconcile begins whatever the group's intent and policy now allow. Each
// action calls it again when it ends.
func (s *Service) reconcile(m *manager) {
	for _, zone := range m.zones {
		if m.policy.proactive && m.policy.mayReplace && slices.ContainsFunc(m.membersIn(zone), m.outdated) {
			s.roll(m, zone)
		} else {
			s.trim(m, zone)
		}
		for range m.wanted[zone] - max(count(m.membersIn(zone), (*member).staying), len(m.membersIn(zone))-m.surgeIn(zone)) {
			s.build(m, s.addMember(m, zone))
		}
	}
}

// resumeRoll is for a VM that serves again, which its group may have been waiting for.
func (s *Service) resumeRoll(vm *instance) {
	if vm.manager != nil {
		s.reconcile(vm.manager)
	}
}

// roll takes down as many outdated members as may be missed, and surges.
func (s *Service) roll(m *manager, zone *location) {
	spare := count(m.membersIn(zone), (*member).available) - m.wanted[zone] + m.unavailableIn(zone)
	for _, mb := range m.membersIn(zone) {
		if !m.outdated(mb) || mb.available() && spare <= 0 {
			continue
		}
		if mb.available() {
			spare--
		}
		if m.policy.keepsNames {
			s.rebuild(m, mb)
		} else {
			s.retire(m, mb)
		}
	}
	members := m.membersIn(zone)
	for range min(m.wanted[zone]-count(members, m.onTarget), m.wanted[zone]+m.surgeIn(zone)-len(members)) {
		s.build(m, s.addMember(m, zone))
	}
}

// trim removes what a paused roll or a smaller size leaves over, but never an
// available member in favour of one that is still being made.
func (s *Service) trim(m *manager, zone *location) {
	failing := func(mb *member) bool { return mb.failure != nil }
	for _, expendable := range []func(*member) bool{failing, m.outdated, (*member).available} {
		members := m.membersIn(zone)
		surplus := count(members, (*member).staying) - m.wanted[zone]
		spare := count(members, (*member).available) - m.wanted[zone]
		for _, mb := range members {
			if surplus <= 0 || !expendable(mb) || mb.available() && spare <= 0 {
				continue
			}
			surplus--
			if mb.available() {
				spare--
			}
			s.retire(m, mb)
		}
	}
}

func (s *Service) retire(m *manager, mb *member) {
	if mb.vm == nil {
		m.drop(mb)
		return
	}
	mb.action = deleting
	mb.vm.setStatus(Stopping)
	mb.vm.guest.shutDown(s.core.Now(), time.Time{})
	s.afterwards(m, mb, s.core.Timing.Stop, func() {
		s.deleteVM(mb.vm)
		m.drop(mb)
	})
}

// rebuild replaces a member under its own name.
func (s *Service) rebuild(m *manager, mb *member) {
	mb.template, mb.pendingConfig = m.nextTemplate(), false
	// Without a VM an attempt is already due, and will use the new template.
	if mb.vm != nil {
		s.deleteVM(mb.vm)
		mb.action = recreating
		s.build(m, mb)
	}
}

func (s *Service) build(m *manager, mb *member) {
	s.afterwards(m, mb, s.core.Timing.Replace, func() { s.attempt(m, mb, s.firstRetry()) })
}

// afterwards runs the end of a member's action, unless the member has gone by then.
func (s *Service) afterwards(m *manager, mb *member, delay time.Duration, run func()) {
	s.core.Later(delay, func() {
		if m.member(mb.key) == mb {
			run()
			s.reconcile(m)
		}
	})
}

func (s *Service) firstRetry() time.Duration { return max(s.core.Timing.Replace, shortestRetry) }

// attempt makes a member's VM. It retries without end, backing off so that a
// long stall is cheap to simulate.
func (s *Service) attempt(m *manager, mb *member, retry time.Duration) {
	var err error = core.ErrNoFeasibleNodes
	if !s.core.Strikes(core.MemberFails, mb.key, mb.template.settings.tenancy()) {
		spec := mb.template.vm(mb.zone, mb.name)
		spec.ManagedBy = m.name
		spec.Extra["creationTimestamp"], spec.Extra["lastStartTimestamp"] = Timestamp(s.core.Now()), Timestamp(s.core.Now())
		_, err = s.addVM(spec)
	}
	if err == nil {
		mb.action, mb.failure = idle, nil
		return
	}
	mb.failure = core.AsRefusal(err)
	s.logFailure(m, mb, mb.action, mb.failure)
	s.afterwards(m, mb, retry, func() { s.attempt(m, mb, min(2*retry, longestRetry)) })
}

func (s *Service) logFailure(m *manager, mb *member, action memberAction, failure *core.Refusal) {
	m.errors = append(m.errors[max(0, len(m.errors)+1-errorsKept):], &computeapi.InstanceManagedByIgmError{
		Timestamp: Timestamp(s.core.Now()),
		Error:     &computeapi.InstanceManagedByIgmErrorManagedInstanceError{Code: failure.Code, Message: failure.Message},
		InstanceActionDetails: &computeapi.InstanceManagedByIgmErrorInstanceActionDetails{
			Action: string(action), Instance: Link(mb.path()), Version: mb.version(),
		},
	})
}
