package compute

import (
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// guest is the life of the system inside a VM. A start plans it ahead and a
// stop cuts the plan short, so nothing has to run in between.
type guest struct {
	spec        Guest
	faultyBoots int
	created     time.Time
	boots       []*guestBoot
	// powered has the VM's times from RUNNING until it is off, and serving its application's.
	powered, serving periods
}

// guestBoot is one boot. Its times may lie ahead, and are zero for what will not happen.
type guestBoot struct {
	// spec has its defaults filled in, and a Fault only if that strikes this boot.
	spec                           Guest
	began, finished, served, ended time.Time
	// withWorld marks the boot that the world starts with, and fromInside a reboot.
	withWorld, fromInside bool
}

func newBoot(spec Guest, began time.Time) *guestBoot {
	b := &guestBoot{spec: spec, began: began}
	if spec.Fault.letsBootFinish() {
		b.finished = began.Add(spec.Boot)
	}
	return b
}

func (b *guestBoot) faultTime() time.Time { return b.began.Add(b.spec.FaultAfter) }

func (b *guestBoot) endAt(moment time.Time) {
	b.ended, b.finished = moment, ifReached(b.finished, moment)
}

// installGuest gives a new VM its guest. A VM that replaces another carries on its record.
func (s *Service) installGuest(vm *instance) {
	if s.guests[vm.key] == nil {
		s.guests[vm.key] = &guest{created: s.core.Created}
		if s.worldIsBuilt {
			s.guests[vm.key].created = s.core.Now()
		}
	}
	vm.guest = s.guests[vm.key]
	vm.guest.spec = vm.spec.Guest
	switch {
	case vm.status() != Running:
	case s.worldIsBuilt:
		s.powerOn(vm)
	default:
		vm.guest.beginWithWorld(s.core.Timing)
	}
}

func (g *guest) beginWithWorld(timing core.Timing) {
	spec := g.spec.withDefaults(timing)
	spec.Fault, spec.Boot, spec.Serve = "", 0, 0
	first := newBoot(spec, g.created)
	first.withWorld = true
	g.boots, g.powered = []*guestBoot{first}, periods{{from: g.created}}
	if !spec.Down {
		g.planServing(g.created)
	}
}

// powerOn plans the boot of a VM that has just become RUNNING.
func (s *Service) powerOn(vm *instance) {
	g, now := vm.guest, s.core.Now()
	g.powerOff(now)
	spec := g.spec.withDefaults(s.core.Timing)
	isInPlace := spec.When == WhenAlways || (spec.When == WhenOnNode) == vm.soleTenant()
	isUsedUp := spec.Times > 0 && g.faultyBoots >= spec.Times
	if spec.Fault != "" && isInPlace && !isUsedUp {
		g.faultyBoots++
	} else {
		spec.Fault = ""
	}
	b := newBoot(spec, now)
	g.boots, g.powered = append(g.boots, b), append(g.powered, period{from: now})
	switch spec.Fault {
	case GuestSick:
		return
	case GuestReboots:
		b.endAt(b.faultTime())
		spec.Fault = ""
		again := newBoot(spec, b.ended)
		again.fromInside = true
		g.boots = append(g.boots, again)
	case GuestPowerOff:
		s.core.Later(spec.FaultAfter, func() {
			if b.ended.IsZero() {
				s.terminateFromInside(vm)
			}
		})
	}
	g.planServing(now)
}

func (s *Service) terminateFromInside(vm *instance) {
	s.halt(vm)
	op := &core.Operation{
		Verb: string(AuditGuestTerminate), SystemEvent: "Instance terminated by guest OS shutdown.",
		Place: vm.zone.Location, TargetPath: vm.path, TargetID: vm.id, VMKey: vm.key, Render: renderOperation,
	}
	s.core.Record(op)
	s.auditGuestTerminate(vm, op)
}

// followStatus keeps the guest in step with a status that was set by an edit.
func (s *Service) followStatus(vm *instance) {
	now := s.core.Now()
	switch status := vm.status(); {
	case status == Running && vm.guest.bootAt(now) == nil:
		s.powerOn(vm)
	case status == Stopping || status == PendingStop:
		vm.guest.shutDown(now, time.Time{})
	case status != Running:
		vm.guest.powerOff(now)
	}
}

// bootAt is nil unless the guest is running at that moment.
func (g *guest) bootAt(now time.Time) *guestBoot {
	for _, b := range slices.Backward(g.boots) {
		if reached(b.began, now) && !reached(b.ended, now) {
			return b
		}
	}
	return nil
}

func (g *guest) isBooting(now time.Time) bool {
	b := g.bootAt(now)
	if b == nil {
		return false
	}
	hasFailed := b.spec.Fault.failsVisibly() && reached(b.faultTime(), now)
	return !hasFailed && !reached(b.finished, now)
}

// planServing has the application serve whenever a boot allows it, from now on.
func (g *guest) planServing(now time.Time) {
	for _, b := range g.boots {
		from := later(now, b.finished.Add(b.spec.Serve))
		if b.finished.IsZero() || reached(b.ended, from) {
			continue
		}
		g.serving = append(g.serving, period{from: from, to: b.ended})
		if b.served.IsZero() {
			b.served = from
		}
	}
}

func (g *guest) resumeServing(now time.Time) error {
	if b := g.bootAt(now); b == nil || !b.spec.Fault.letsBootFinish() {
		return errors.New("the guest is not running, or cannot finish its boot")
	}
	if !g.serving.covers(now) {
		g.stopServing(now, time.Time{})
		g.planServing(now)
	}
	return nil
}

// stopServing also drops what was planned. stopAsked is zero unless a stop request is the cause.
func (g *guest) stopServing(now, stopAsked time.Time) {
	g.serving = g.serving.begunBy(now)
	if g.serving.covers(now) {
		last := &g.serving[len(g.serving)-1]
		last.to, last.stopAsked = now, stopAsked
	}
	for _, b := range g.boots {
		b.served = ifReached(b.served, now)
	}
}

// shutDown ends the present boot. The VM keeps its power until powerOff.
func (g *guest) shutDown(now, stopAsked time.Time) {
	g.stopServing(now, stopAsked)
	g.boots = slices.DeleteFunc(g.boots, func(b *guestBoot) bool { return b.began.After(now) })
	if b := g.bootAt(now); b != nil {
		b.endAt(now)
	}
}

func (g *guest) powerOff(now time.Time) {
	g.shutDown(now, time.Time{})
	if g.powered.covers(now) {
		g.powered[len(g.powered)-1].to = now
	}
}

func (g *guest) bootsUntil(now time.Time) (boots []Boot) {
	for _, b := range g.boots {
		if !b.withWorld && reached(b.began, now) {
			boots = append(boots, Boot{Running: b.began, Finished: ifReached(b.finished, now), Serving: ifReached(b.served, now)})
		}
	}
	return boots
}

// absencesUntil gives the gaps between the periods of serving.
func (g *guest) absencesUntil(now time.Time) (absences []Absence) {
	served := g.serving.begunBy(now)
	if len(served) == 0 {
		return []Absence{{From: g.created}}
	}
	if served[0].from.After(g.created) {
		absences = append(absences, Absence{From: g.created, To: served[0].from})
	}
	for i, p := range served {
		if !reached(p.to, now) {
			break
		}
		absence := Absence{From: p.to}
		if !p.stopAsked.IsZero() {
			// A stop can wait in the queue behind the start that brought the application up.
			absence = Absence{From: later(p.stopAsked, p.from), ByAPI: true}
		}
		if i+1 < len(served) {
			absence.To = served[i+1].from
		}
		absences = append(absences, absence)
	}
	return absences
}
